//! A program that the tracer starts.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use reqprobe_probes::target::ptrace::{self, PtraceTarget};
use reqprobe_requirements::Diagnostic;

use super::inherited::{Inherited, ignored_by_caller};
use super::{diagnose, opened};
use crate::tracer::job::{Launch, Opened};

/// To be called in the front end, whose process group and ignored signals it takes.
pub(crate) fn new_launch(command: Vec<OsString>) -> Result<Launch, Diagnostic> {
    Ok(Launch {
        command,
        program: None,
        directory: None,
        environment: Vec::new(),
        process_group: nix::unistd::getpgrp().as_raw(),
        own_terminal: false,
        ignored_signals: ignored_by_caller(),
        suite: None,
    })
}

pub(crate) fn launch(launch: &Launch) -> Result<Opened, Diagnostic> {
    let process = PtraceTarget::launch(for_ptrace(launch)?).map_err(diagnose)?;
    opened(process.pid(), process)
}

fn variables(launch: &Launch) -> Vec<(OsString, OsString)> {
    let kept = env::vars_os()
        .filter(|(name, _)| launch.environment.iter().all(|(changed, _)| changed != name));
    kept.chain(
        launch.environment.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?))),
    )
    .collect()
}

/// The file that a shell would run.
pub(crate) fn executable(launch: &Launch) -> Result<PathBuf, Diagnostic> {
    let name =
        Path::new(launch.command.first().ok_or_else(|| Diagnostic::error("no program was named"))?);
    if name.as_os_str().as_encoded_bytes().contains(&b'/') {
        return Ok(launch.directory.as_deref().unwrap_or(Path::new("")).join(name));
    }
    let search_path =
        variables(launch).into_iter().find(|(name, _)| name == "PATH").unwrap_or_default().1;
    let can_run = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    env::split_paths(&search_path).map(|folder| folder.join(name)).find(can_run).ok_or_else(|| {
        Diagnostic::error(format!("there is no program `{}` on the PATH", name.display()))
            .help(format!("for a file in this folder, write ./{}", name.display()))
    })
}

fn for_ptrace(launch: &Launch) -> Result<ptrace::Launch, Diagnostic> {
    let mut program = executable(launch)?;
    if launch.directory.is_some() {
        program = std::path::absolute(&program).unwrap_or(program);
    }
    let Inherited { blocked_signals, descriptors, .. } = Inherited::now();
    Ok(ptrace::Launch {
        program,
        name: launch.command.first().cloned(),
        args: launch.command.iter().skip(1).cloned().collect(),
        env: Some(variables(launch)),
        directory: launch.directory.clone(),
        descriptors,
        process_group: (!launch.own_terminal).then_some(launch.process_group),
        controlling_terminal: launch.own_terminal,
        ignored_signals: launch.ignored_signals,
        blocked_signals,
        awaits_plugins: launch.suite.is_some(),
        ..ptrace::Launch::default()
    })
}
