//! Stands in for the Linux back end on a host whose own processes cannot be verified.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use reqprobe_requirements::Diagnostic;

use super::job::{Launch, Opened};
use crate::bind::ProgramFile;

fn refusal() -> Diagnostic {
    let (system, processor) = (std::env::consts::OS, std::env::consts::ARCH);
    let system = match system {
        "windows" => "Windows",
        "macos" => "macOS",
        other => other,
    };
    Diagnostic::error(format!(
        "`run`, `attach` and `suite` need Linux on x86-64 or AArch64, and this is {system} on {processor}"
    ))
    .help(
        "for a Linux program, start it there with `gdbserver :2345 PROGRAM`, and use `reqprobe remote HOST:2345 PROGRAM`\n\
         for firmware, use `reqprobe swd` or `reqprobe remote`; every other command works here too",
    )
}

pub(crate) fn new_launch(_command: Vec<OsString>) -> Result<Launch, Diagnostic> {
    Err(refusal())
}

pub(crate) fn require() -> Result<(), Diagnostic> {
    Err(refusal())
}

pub(crate) fn find_process(_id_or_name: &str) -> Result<u32, Diagnostic> {
    Err(refusal())
}

pub(super) fn executable(_: &Launch) -> Result<PathBuf, Diagnostic> {
    Err(refusal())
}

pub(super) fn launch(_: &Launch) -> Result<Opened, Diagnostic> {
    Err(refusal())
}

pub(super) fn files_of_process(_pid: u32) -> Result<ProgramFile, Diagnostic> {
    Err(refusal())
}

pub(super) fn attach(_pid: u32, _only_samples: bool) -> Result<Opened, Diagnostic> {
    Err(refusal())
}

pub(super) fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub(super) fn prepare_signals() -> io::Result<()> {
    Ok(())
}

pub(super) fn fatal_signal() -> Option<String> {
    None
}
