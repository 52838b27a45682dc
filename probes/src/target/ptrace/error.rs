//! What can go wrong in tracing a process.

use std::io;
use std::path::PathBuf;

use crate::machine::ReadError;
use crate::target::TargetError;

pub type Result<T, E = PtraceError> = std::result::Result<T, E>;

/// Why a process could not be started, found or traced.
#[derive(Debug, thiserror::Error)]
pub enum PtraceError {
    /// The program did not start.
    #[error("cannot start {}: {step}{cause}", program.display())]
    Launch {
        /// What was to be started.
        program: PathBuf,
        /// What failed on the way to `exec`, if not `exec` itself.
        step: &'static str,
        /// What the system said.
        cause: io::Error,
    },
    /// No process has this id.
    #[error("there is no process {0}")]
    NoSuchProcess(i32),
    /// No process has this name.
    #[error("no running process is named `{name}`{}", suggestion(similar))]
    NoSuchName {
        /// What was asked for.
        name: String,
        /// The nearest name that a process has.
        similar: Option<String>,
    },
    /// More than one process has this name.
    #[error("several processes are named `{name}`; give the id of one:{}", listing(candidates))]
    SeveralProcesses {
        /// What was asked for.
        name: String,
        /// The id and command line of each.
        candidates: Vec<(i32, String)>,
    },
    /// The process may not be traced.
    #[error("cannot trace process {pid}: {reason}")]
    Refused {
        /// Which process.
        pid: i32,
        /// Who forbids it.
        reason: Refusal,
    },
    /// The thread died while we worked on it.
    #[error("the process is gone")]
    Gone,
    /// A system call of ours failed.
    #[error("{call} failed: {cause}")]
    System {
        /// What we tried.
        call: &'static str,
        /// What the system said.
        cause: io::Error,
    },
}

/// What keeps us from tracing a process, and the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// A thread can have only one tracer.
    #[error("process {pid} ({name}) traces it already; detach that debugger first")]
    Traced {
        /// The other tracer.
        pid: i32,
        /// Its name.
        name: String,
    },
    /// Only its exit status is left.
    #[error("it has ended, and only waits for its parent to collect its status")]
    Ended,
    /// Kernel threads, 32-bit programs and the tracer itself.
    #[error("it is not an {} program that can be probed", super::cpu::ABI.name)]
    Unsuitable,
    /// Yama's scope 1.
    #[error(
        "Yama lets a process trace only its own children; start the program with `reqprobe run`, \
         use sudo, or allow it with `sudo sysctl kernel.yama.ptrace_scope=0`"
    )]
    YamaChildrenOnly,
    /// Yama's scope 2.
    #[error(
        "Yama lets only administrators trace; use sudo, or allow it with \
         `sudo sysctl kernel.yama.ptrace_scope=0`"
    )]
    YamaAdministratorsOnly,
    /// Yama's scope 3.
    #[error(
        "Yama forbids all tracing until the next boot; set kernel.yama.ptrace_scope below 3 in \
         /etc/sysctl.d and restart"
    )]
    YamaDisabled,
    /// It runs under another user id.
    #[error("it belongs to user {0}; run reqprobe as that user, or with sudo")]
    OtherUser(u32),
    /// It changed its credentials or called `prctl(PR_SET_DUMPABLE, 0)`.
    #[error("it has privileges, or has marked itself as not dumpable; use sudo")]
    Protected,
    /// We run in a sandbox.
    #[error(
        "this container or sandbox does not allow it; start the container with \
         `--cap-add=SYS_PTRACE`, and if that is not enough, `--security-opt seccomp=unconfined`"
    )]
    Container,
    /// None of the causes that we can see.
    #[error("a security policy forbids it; look for a denial by SELinux or AppArmor in the log")]
    Policy,
}

fn suggestion(similar: &Option<String>) -> String {
    similar.as_ref().map(|name| format!("; did you mean {name:?}?")).unwrap_or_default()
}

fn listing(candidates: &[(i32, String)]) -> String {
    candidates.iter().map(|(pid, command)| format!("\n  {pid}  {command}")).collect()
}

impl PtraceError {
    pub(super) fn system<E: Into<io::Error>>(call: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::System { call, cause: cause.into() }
    }
}

impl From<PtraceError> for TargetError {
    fn from(error: PtraceError) -> Self {
        match error {
            PtraceError::Gone => ReadError::Gone.into(),
            other => Self::Backend(Box::new(other)),
        }
    }
}

/// Any thread can be killed at any moment. `waitpid` tells of that, so it is no error here.
pub fn unless_gone(result: Result<()>) -> Result<()> {
    match result {
        Err(PtraceError::Gone) => Ok(()),
        other => other,
    }
}
