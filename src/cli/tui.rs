//! Joins the terminal UI to tracers.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::thread::{self, JoinHandle};

use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::Report;
use reqprobe_tui::{CommandSink, Launcher, TargetKind, UpdateSink};

use super::Failure;
use crate::tracer::{Job, Streams, TargetSpec, Tracer};

/// Runs `job` under the terminal UI until the user quits.
pub(super) fn steer(mut job: Job) -> Result<Report, Failure> {
    let kind = match &mut job.target {
        TargetSpec::Launch(launch) => {
            launch.own_terminal = true;
            let variables = reqprobe_tui::TARGET_ENVIRONMENT.iter();
            launch.environment.extend(
                variables.map(|&(name, value)| (OsString::from(name), value.map(OsString::from))),
            );
            TargetKind::Launched
        }
        TargetSpec::Attach { .. } => TargetKind::Attached,
        #[cfg(feature = "swd")]
        TargetSpec::Swd(_) => TargetKind::Remote,
        TargetSpec::Remote(_) => TargetKind::Remote,
    };
    let mut tracers = Tracers { job, listeners: Vec::new() };
    reqprobe_tui::steer(&mut tracers, kind).map_err(Failure::all)
}

/// Dropping this waits until every target is restored.
struct Tracers {
    job: Job,
    listeners: Vec<JoinHandle<()>>,
}

impl Launcher for Tracers {
    fn start(&mut self, terminal: File, updates: UpdateSink) -> Result<CommandSink, Diagnostic> {
        let start = || -> Result<_, Box<dyn std::error::Error>> {
            let stream = || io::Result::Ok(terminal.try_clone()?.into());
            let streams = Streams { input: stream()?, output: stream()?, error: stream()? };
            Ok(Tracer::start(&self.job, streams)?)
        };
        let tracer = start().map_err(|error| Diagnostic::error(error.to_string()))?;
        let commands = tracer.commands().clone();
        self.listeners.push(thread::spawn(move || {
            std::iter::from_fn(|| tracer.update().ok()).for_each(|update| updates(Some(update)));
            updates(None);
        }));
        Ok(Box::new(move |command| commands.send(command)))
    }
}

impl Drop for Tracers {
    fn drop(&mut self) {
        self.listeners.drain(..).for_each(|listener| drop(listener.join()));
    }
}
