//! Why a command did nothing.

use std::error::Error;
use std::process::ExitCode;

use reqprobe_requirements::Diagnostic;

use super::console;

/// Ends a command with exit status 2.
pub(super) struct Failure(Vec<Diagnostic>);

impl Failure {
    /// A failure whose `message` says what is wrong, and `help` the way out.
    pub(super) fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self(vec![Diagnostic::error(message).help(help)])
    }

    /// A failure that lists several faults at once.
    pub(super) fn all(diagnostics: Vec<Diagnostic>) -> Self {
        Self(diagnostics)
    }

    pub(super) fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.0
    }

    pub(super) fn report(self) -> ExitCode {
        console::diagnostics(&self.0);
        ExitCode::from(2)
    }
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let diagnostic = (&error as &dyn Error).downcast_ref::<Diagnostic>().cloned();
        Self(vec![diagnostic.unwrap_or_else(|| Diagnostic::error(error.to_string()))])
    }
}
