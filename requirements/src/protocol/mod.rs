//! Protocols on their own: checking them without a program, and drawing them.

pub(crate) mod automaton;
pub(crate) mod term;
