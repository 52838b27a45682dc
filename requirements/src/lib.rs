//! What is asked: requirement files, the syntax of conditions, monitors and reports.
//!
//! This crate knows no process and no debug information.

mod atomic;
pub mod condition;
mod diagnostic;
pub mod diff;
pub mod edit;
mod fingerprint;
mod hierarchy;
pub mod import;
mod interner;
mod limit;
mod load;
pub mod merge;
pub mod model;
pub mod monitor;
mod plantuml;
pub mod property;
pub mod protocol;
pub mod report;
pub mod scenario;
mod span;
pub mod terminal;

pub use atomic::write_atomically;
pub use diagnostic::{Diagnostic, Severity, did_you_mean, nearest};
pub use fingerprint::Fingerprints;
pub use hierarchy::Hierarchy;
pub use limit::Limit;
pub use load::{Loaded, MAX_FILE_SIZE, load, load_text, read_text};
pub use span::{Located, Place, SourceFile, Span};

/// Settings that make a property-based test the same on every run.
#[cfg(test)]
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
