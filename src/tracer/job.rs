//! What a tracer is asked to do, and how it gets hold of each kind of target.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use procfs::process::{MMPermissions, MMapPath, Process};
use reqprobe_probes::target::Target;
use reqprobe_probes::target::ptrace::{self, PtraceTarget, UntracedProcess};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::ExpectedStatus;
use serde::{Deserialize, Serialize};

use super::Inherited;
use crate::bind::{LibraryFile, ProgramFile};
use crate::engine::Options;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub options: Options,
    pub target: TargetSpec,
    /// Without it, a program that we start must exit with 0, and any other may exit as it likes.
    pub expected_status: Option<ExpectedStatus>,
    pub timeout: Option<Duration>,
    pub until_passed: bool,
    /// A person steers the run, so every event must stop the target and reach the monitors.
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

pub(super) struct Opened {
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
                let executable = launch.executable()?;
                Ok(ProgramFile {
                    path: launch.program.clone().unwrap_or(executable),
                    loaded_libraries: None,
                })
            }
            Self::Attach { pid } => files_of_process(*pid),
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
    pub(super) fn open(
        &self,
        inherited: Inherited,
        only_samples: bool,
    ) -> Result<Opened, Diagnostic> {
        let process = match self {
            Self::Launch(launch) => PtraceTarget::launch(launch.for_ptrace(inherited)?),
            Self::Attach { pid } if only_samples => {
                let process = UntracedProcess::open(pid.cast_signed());
                let process = process.map_err(|error| Diagnostic::error(error.to_string()))?;
                return Ok(Opened {
                    pid: Some(process.pid().cast_unsigned()),
                    target: Box::new(process),
                });
            }
            Self::Attach { pid } => PtraceTarget::attach(pid.cast_signed()),
            #[cfg(feature = "swd")]
            Self::Swd(swd) => return Ok(Opened { target: swd.open()?, pid: None }),
            Self::Remote(remote) => return Ok(Opened { target: remote.open()?, pid: None }),
        };
        let process = process.map_err(|error| Diagnostic::error(error.to_string()))?;
        Ok(Opened { pid: Some(process.pid().cast_unsigned()), target: Box::new(process) })
    }
}

impl Launch {
    /// To be called in the front end, whose process group and ignored signals it takes.
    pub fn new(command: Vec<OsString>) -> Self {
        let process_group = nix::unistd::getpgrp().as_raw();
        Self {
            command,
            program: None,
            directory: None,
            environment: Vec::new(),
            process_group,
            own_terminal: false,
            ignored_signals: super::inherited::ignored_by_caller(),
            suite: None,
        }
    }

    fn variables(&self) -> Vec<(OsString, OsString)> {
        let kept = env::vars_os()
            .filter(|(name, _)| self.environment.iter().all(|(changed, _)| changed != name));
        kept.chain(
            self.environment
                .iter()
                .filter_map(|(name, value)| Some((name.clone(), value.clone()?))),
        )
        .collect()
    }

    /// The file that a shell would run.
    fn executable(&self) -> Result<PathBuf, Diagnostic> {
        let name = Path::new(
            self.command.first().ok_or_else(|| Diagnostic::error("no program was named"))?,
        );
        if name.as_os_str().as_encoded_bytes().contains(&b'/') {
            return Ok(self.directory.as_deref().unwrap_or(Path::new("")).join(name));
        }
        let search_path =
            self.variables().into_iter().find(|(name, _)| name == "PATH").unwrap_or_default().1;
        let can_run = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        };
        env::split_paths(&search_path).map(|folder| folder.join(name)).find(can_run).ok_or_else(
            || {
                Diagnostic::error(format!("there is no program `{}` on the PATH", name.display()))
                    .help(format!("for a file in this folder, write ./{}", name.display()))
            },
        )
    }

    fn for_ptrace(&self, inherited: Inherited) -> Result<ptrace::Launch, Diagnostic> {
        let mut program = self.executable()?;
        if self.directory.is_some() {
            program = std::path::absolute(&program).unwrap_or(program);
        }
        let Inherited { blocked_signals, descriptors, .. } = inherited;
        Ok(ptrace::Launch {
            program,
            name: self.command.first().cloned(),
            args: self.command.iter().skip(1).cloned().collect(),
            env: Some(self.variables()),
            directory: self.directory.clone(),
            descriptors,
            process_group: (!self.own_terminal).then_some(self.process_group),
            controlling_terminal: self.own_terminal,
            ignored_signals: self.ignored_signals,
            blocked_signals,
            awaits_plugins: self.suite.is_some(),
            ..ptrace::Launch::default()
        })
    }
}

fn files_of_process(pid: u32) -> Result<ProgramFile, Diagnostic> {
    let process = Process::new(pid.cast_signed()).map_err(|_| {
        Diagnostic::error(format!("there is no process {pid}")).help("`ps -e` lists those that run")
    })?;
    // Once the first thread has ended, only the others still show the process's files.
    let threads = process.tasks().into_iter().flatten().flatten().map(|thread| thread.tid);
    let mut denied = false;
    for thread in [process.pid].into_iter().chain(threads) {
        let path = PathBuf::from(format!("/proc/{thread}/exe"));
        match path.read_link() {
            Ok(program) => {
                return Ok(ProgramFile {
                    path,
                    loaded_libraries: Some(libraries_of(thread, &program)),
                });
            }
            Err(error) => denied |= error.kind() == io::ErrorKind::PermissionDenied,
        }
    }
    Err(if denied {
        Diagnostic::error(ptrace::explain_refusal(process.pid).to_string())
    } else {
        Diagnostic::error(format!(
            "process {pid} runs no program: it has ended, or is part of the kernel"
        ))
    })
}

fn libraries_of(thread: i32, program: &Path) -> Vec<LibraryFile> {
    let maps = Process::new(thread).and_then(|process| process.maps()).into_iter().flatten();
    let files = maps.filter(|map| map.perms.contains(MMPermissions::EXECUTE)).filter_map(|map| {
        let MMapPath::Path(path) = map.pathname else { return None };
        let (start, end) = map.address;
        match path.to_str().and_then(|path| path.strip_suffix(" (deleted)")) {
            // Compilers that run in the process map their code from such files.
            _ if path == program || path.to_string_lossy().starts_with("/memfd:") => None,
            Some(former) => Some(LibraryFile {
                path: former.into(),
                loaded: format!("/proc/{thread}/map_files/{start:x}-{end:x}").into(),
            }),
            None => Some(LibraryFile { loaded: path.clone(), path }),
        }
    });
    files.collect::<BTreeSet<_>>().into_iter().collect()
}
