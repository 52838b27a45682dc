//! Verify requirements on an unmodified program, from a test.
//!
//! A [`Setup`] names the requirement files and starts a [`Session`] on a program. The test drives
//! that program, waits for verdicts, and ends with a [`Report`].
//!
//! ```no_run
//! use std::process::Command;
//! use std::time::Duration;
//!
//! use reqprobe::{Setup, Verdict};
//!
//! # fn main() -> Result<(), reqprobe::Error> {
//! let mut session = Setup::new("login.req.toml").launch(&Command::new("target/login"))?;
//! session.send("ada\nsteam\n")?;
//! session.wait_for("AUTH-1", Verdict::Passed, Duration::from_secs(10))?;
//! session.finish()?.assert_verdict("AUTH-2", Verdict::Passed);
//! # Ok(())
//! # }
//! ```
//!
//! Sessions need no installed `reqprobe`, may run in parallel, and leave the test's other children
//! alone: each has a tracer process of its own, which is a second copy of the test's executable
//! that never reaches `main`. They need Linux: on other hosts, starting one gives an [`Error`].

mod bind;
#[doc(hidden)]
pub mod cli;
mod engine;
mod project;
mod provenance;
mod relink;
mod report;
mod session;
mod suite;
mod tracer;

pub use session::{Error, Report, Session, Setup, Verdict};
