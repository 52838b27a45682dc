//! Why a command did nothing.

use std::error::Error;
use std::process::ExitCode;

use super::console;

/// Ends a command with exit status 2.
pub(super) struct Failure(String);

impl Failure {
    /// A failure whose `message` says what is wrong, and `help` the way out.
    pub(super) fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self(format!("error: {}\n  help: {}\n", message.into(), help.into()))
    }

    pub(super) fn report(self) -> ExitCode {
        console::err(&self.0);
        ExitCode::from(2)
    }
}

impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(format!("error: {error}\n"))
    }
}
