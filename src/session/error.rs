//! Why a session could not start, or waited in vain.

use std::time::Duration;
use std::{fmt, io};

use reqprobe_requirements::{Diagnostic, did_you_mean};

use super::Report;
use crate::tracer::TracerError;

/// Why a session could not start, or waited in vain.
///
/// `Debug` prints the same text as `Display`, so `unwrap` and `?` in a test show a readable failure.
pub struct Error(Box<Fault>);

impl Error {
    /// Whether a wait ran out of time.
    pub fn is_timeout(&self) -> bool {
        matches!(*self.0, Fault::TimedOut { .. })
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("nothing was verified\n{}", .0.iter().map(|each| each.render(false)).collect::<Vec<_>>().join("\n"))]
    Refused(Vec<Diagnostic>),
    #[error(transparent)]
    Tracer(TracerError),
    #[error("the program's standard input is closed, or belongs to whoever started it")]
    NoInput,
    #[error("cannot write to the program's standard input: {0}")]
    Input(io::Error),
    #[error("there is no requirement `{id}`{}", .help.iter().map(|help| format!("; {help}")).collect::<String>())]
    NoSuchRequirement { id: String, help: Option<String> },
    #[error("waited {timeout:?} in vain for {awaited}\n{report:?}")]
    TimedOut { awaited: String, timeout: Duration, report: Report },
    #[error("the program ended during the wait for {awaited}\n{report:?}")]
    EndedFirst { awaited: String, report: Report },
}

impl Fault {
    pub fn refused(reason: Diagnostic) -> Self {
        Self::Refused(vec![reason])
    }

    pub fn no_such_requirement<'a>(id: &str, known: impl Iterator<Item = &'a String>) -> Self {
        Self::NoSuchRequirement { id: id.to_owned(), help: did_you_mean(id, known) }
    }
}

#[doc(hidden)]
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self(Box::new(fault))
    }
}

#[doc(hidden)]
impl From<TracerError> for Error {
    fn from(error: TracerError) -> Self {
        Fault::Tracer(error).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Error {}
