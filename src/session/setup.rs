//! What to verify, and on which program.

use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use reqprobe_requirements::report::ExpectedStatus;

use super::error::Fault;
use super::output::Output;
use super::{Error, Session};
use crate::engine::Options;
use crate::tracer::{Entry, Job, Launch, Streams, TargetSpec, Tracer, TracerError, local};

/// The requirements and options for a [`Session`]. Each method stands for an option of `reqprobe run`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Setup {
    options: Options,
    program: Option<PathBuf>,
    expected_status: Option<ExpectedStatus>,
}

impl Setup {
    /// Verifies a requirement file, or every `*.req.toml` in a folder (`-r`).
    pub fn new(requirements: impl Into<PathBuf>) -> Self {
        Self { options: Options::default(), program: None, expected_status: None }
            .requirements(requirements)
    }

    /// Adds another file or folder.
    pub fn requirements(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.requirements.push(path.into());
        self
    }

    /// Verifies only this requirement, and those of further calls (`--only`).
    pub fn only(mut self, id: impl Into<String>) -> Self {
        self.options.only.push(id.into());
        self
    }

    /// Places nodes in optimised code as well as can be, and marks them approximate (`--trust-optimised`).
    pub fn trust_optimised(mut self) -> Self {
        self.options.trust_optimised = true;
        self
    }

    /// Looks under `new` for sources that were compiled under `old` (`--source-map`).
    pub fn source_map(mut self, old: impl Into<PathBuf>, new: impl Into<PathBuf>) -> Self {
        self.options.source_map.push((old.into(), new.into()));
        self
    }

    /// Lets stubs, mocks and queries change a process that was attached to (`--allow-changes`).
    pub fn allow_changes(mut self) -> Self {
        self.options.allow_changes = true;
        self
    }

    /// Names the binary to probe when the command is a wrapper that starts it (`--program`).
    pub fn program(mut self, elf: impl Into<PathBuf>) -> Self {
        self.program = Some(elf.into());
        self
    }

    /// Expects the program to exit with one of these statuses instead of 0 (`--expect-status`).
    pub fn expect_status(mut self, statuses: impl IntoIterator<Item = i32>) -> Self {
        self.expected_status = Some(ExpectedStatus::Listed(statuses.into_iter().collect()));
        self
    }

    /// Lets the program exit with any status (`--expect-status any`).
    pub fn expect_any_status(mut self) -> Self {
        self.expected_status = Some(ExpectedStatus::Any);
        self
    }

    /// Starts a program with its probes in place.
    ///
    /// Of `command`, the program, the arguments, the directory and the variables given to `env` and
    /// `env_remove` count. The standard streams are the session's.
    pub fn launch(&self, command: &Command) -> Result<Session, Error> {
        let launch = Launch {
            program: self.program.clone(),
            directory: command.get_current_dir().map(PathBuf::from),
            environment: command
                .get_envs()
                .map(|(name, value)| (name.into(), value.map(Into::into)))
                .collect(),
            ..local::new_launch(
                [command.get_program()]
                    .into_iter()
                    .chain(command.get_args())
                    .map(Into::into)
                    .collect(),
            )
            .map_err(Fault::refused)?
        };
        let start = || {
            let ((programs_input, input), (output, programs_output)) = (io::pipe()?, io::pipe()?);
            let error = programs_output.try_clone()?.into();
            let streams =
                Streams { input: programs_input.into(), output: programs_output.into(), error };
            Ok::<_, TracerError>((self.start(TargetSpec::Launch(launch), streams)?, input, output))
        };
        let (tracer, input, output) = start()?;
        Session::start(tracer, Some(input), Output::collect(output))
    }

    /// Attaches to a running process. The probes are in place when this returns.
    pub fn attach(&self, pid: u32) -> Result<Session, Error> {
        local::require().map_err(Fault::refused)?;
        let streams =
            Streams { input: Stdio::null(), output: Stdio::null(), error: Stdio::inherit() };
        Session::start(self.start(TargetSpec::Attach { pid }, streams)?, None, Output::default())
    }

    fn start(&self, target: TargetSpec, streams: Streams) -> Result<Tracer, TracerError> {
        let (options, expected_status) = (self.options.clone(), self.expected_status.clone());
        let job = Job {
            options,
            target,
            expected_status,
            timeout: None,
            until_passed: false,
            interactive: false,
        };
        Tracer::start_by(Entry::Constructor, &job, streams)
    }
}
