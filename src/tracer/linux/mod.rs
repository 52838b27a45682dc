//! The back end for processes of this machine. `elsewhere.rs` has the same functions for other hosts.

mod attach;
mod constructor;
mod fatal;
mod inherited;
mod launch;

use std::fs::File;
use std::io;
use std::path::PathBuf;

use nix::sys::signal::{SigHandler, Signal, signal};
use reqprobe_probes::target::Target;
use reqprobe_requirements::Diagnostic;

use super::job::Opened;
pub(crate) use attach::{attach, files_of_process, find_process};
pub(super) use fatal::caught as fatal_signal;
pub(crate) use launch::{executable, launch, new_launch};

/// Fails on a host whose own processes cannot be verified.
pub(crate) fn require() -> Result<(), Diagnostic> {
    Ok(())
}

/// A path to the running executable that still holds after a build has replaced the file.
pub(super) fn own_executable() -> io::Result<PathBuf> {
    // A use from here keeps the constructor in whatever can start a tracer.
    std::hint::black_box(&constructor::CONSTRUCTOR);
    Ok("/proc/self/exe".into())
}

/// To be called in the tracer, after it has begun to catch the signals that end a run.
pub(super) fn prepare_signals() -> io::Result<()> {
    fatal::catch()?;
    // SAFETY: the default action is no handler. An ignored SIGCHLD would hide the target's end.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
    Ok(())
}

fn opened(pid: i32, process: impl Target + 'static) -> Result<Opened, Diagnostic> {
    let_go_of_standard_streams().map_err(diagnose)?;
    Ok(Opened { pid: Some(pid.cast_unsigned()), target: Box::new(process) })
}

/// Whoever reads or feeds the target must see it close its streams.
fn let_go_of_standard_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    nix::unistd::dup2_stdin(&null)?;
    Ok(nix::unistd::dup2_stdout(&null)?)
}

fn diagnose(error: impl ToString) -> Diagnostic {
    Diagnostic::error(error.to_string())
}
