//! What a tracer is asked to do, and how it gets hold of each kind of target.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use reqprobe_probes::target::Target;
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::ExpectedStatus;
use serde::{Deserialize, Serialize};

use super::local;
use crate::bind::ProgramFile;
use crate::engine::Options;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub options: Options,
    pub target: TargetSpec,
    /// Without it, a program that we start must exit with 0, and any other may exit as it likes.
    pub expected_status: Option<ExpectedStatus>,
    pub timeout: Option<Duration>,
    pub until_passed: bool,
    /// A person steers the run, so the monitors record their events, and none is told late.
    pub interactive: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum TargetSpec {
    Launch(Launch),
    Attach {
        pid: u32,
    },
    #[cfg(feature = "swd")]
    Swd(super::Swd),
    Remote(super::Remote),
}

/// A program to start on the tracer's standard streams.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Launch {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The binary to probe, if the command only leads to it.
    pub program: Option<PathBuf>,
    pub directory: Option<PathBuf>,
    /// Variables to set, or to remove.
    pub environment: Vec<(OsString, Option<OsString>)>,
    /// The group that it joins, so that it shares the terminal and its signals with the front end.
    pub process_group: i32,
    /// Whether it starts a session of its own instead, on the terminal that is its standard input.
    pub own_terminal: bool,
    /// What it starts out ignoring, as it would without us: bit `n - 1` is signal `n`.
    pub ignored_signals: u64,
    /// Set if it is a suite, all of whose programs are verified: the names of those that are not.
    pub suite: Option<Vec<String>>,
}

pub(crate) struct Opened {
    pub target: Box<dyn Target>,
    pub pid: Option<u32>,
}

impl TargetSpec {
    /// A program that we start is ours to change.
    pub(super) fn options(&self, options: &Options) -> Options {
        Options {
            allow_changes: options.allow_changes || matches!(self, Self::Launch(_)),
            ..options.clone()
        }
    }

    /// The program that we start, with its arguments.
    pub(super) fn command(&self) -> &[OsString] {
        if let Self::Launch(launch) = self { &launch.command } else { &[] }
    }

    /// Whether the run begins at the program's first instruction.
    pub(super) fn starts_afresh(&self) -> bool {
        match self {
            Self::Launch(_) => true,
            #[cfg(feature = "swd")]
            Self::Swd(swd) => swd.flash || swd.reset,
            Self::Attach { .. } | Self::Remote(_) => false,
        }
    }

    /// Finds the files without touching the target.
    pub(super) fn program(&self) -> Result<ProgramFile, Diagnostic> {
        match self {
            Self::Launch(launch) => {
                let executable = local::executable(launch)?;
                Ok(ProgramFile {
                    path: launch.program.clone().unwrap_or(executable),
                    loaded_libraries: None,
                })
            }
            Self::Attach { pid } => local::files_of_process(*pid),
            #[cfg(feature = "swd")]
            Self::Swd(swd) => {
                Ok(ProgramFile { path: swd.firmware.clone(), loaded_libraries: None })
            }
            Self::Remote(remote) => {
                Ok(ProgramFile { path: remote.program.clone(), loaded_libraries: None })
            }
        }
    }

    /// A process that runs already is not even traced for a run with `only_samples`.
    pub(super) fn open(&self, only_samples: bool) -> Result<Opened, Diagnostic> {
        match self {
            Self::Launch(launch) => local::launch(launch),
            Self::Attach { pid } => local::attach(*pid, only_samples),
            #[cfg(feature = "swd")]
            Self::Swd(swd) => Ok(Opened { target: swd.open()?, pid: None }),
            Self::Remote(remote) => Ok(Opened { target: remote.open()?, pid: None }),
        }
    }
}
