//! What is asked: requirement files, the syntax of conditions, monitors and reports.
//!
//! This crate knows no process and no debug information.

mod atomic;
pub mod channel;
mod diagnostic;
pub mod import;
pub mod report;
mod span;
pub mod terminal;

pub use atomic::write_atomically;
pub use diagnostic::{Diagnostic, Severity, did_you_mean, nearest};
pub use span::{Located, Place, SourceFile, Span};
