//! Verify requirements on an unmodified program.

#[doc(hidden)]
pub mod cli;
mod report;
