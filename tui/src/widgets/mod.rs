//! The parts that all screens are made of.

pub mod chrome;
pub mod field;
pub mod list;
pub mod source;
mod syntax;
pub mod text;
pub mod theme;
