//! What is asked: requirement files, the syntax of conditions, monitors and reports.
//!
//! This crate knows no process and no debug information.
