//! The tracer's loop for a suite.

use std::path::Path;
use std::time::{Duration, Instant};

use reqprobe_channel::Update;
use reqprobe_probes::target::{End, Stop, Target, TargetError};
use reqprobe_requirements::report::Report;

use super::serve::{Run, Verifier};
use crate::suite::Suite;

impl Verifier for Suite {
    fn next_deadline(&self) -> Option<Duration> {
        self.next_deadline()
    }

    fn snapshot(&mut self, _target: &mut dyn Target) -> Report {
        self.report()
    }

    fn tick(&mut self, target: &mut dyn Target) {
        self.tick(target);
    }

    fn next_sample(&self) -> Option<Instant> {
        self.next_sample()
    }

    fn last_look(&mut self, target: &mut dyn Target) -> Result<(), TargetError> {
        self.last_look(target)
    }
}

impl Run<Suite> {
    pub fn complete_suite(mut self) {
        let watched = self.watch_suite();
        let (end, error) = self.settle(watched);
        let command = self.provenance.command.first().and_then(|it| Path::new(it).file_name());
        let command = command.unwrap_or_default().to_string_lossy().into_owned();
        let mut report = self.engine.finish(&mut *self.target, command, end);
        self.provenance.programs = self.engine.program_files();
        self.provenance.requirement_files = self.engine.requirement_files();
        self.annotate(&mut report, error);
        let last = self.engine.accept(report).map_or_else(Update::Refused, Update::Finished);
        self.close(last);
    }

    fn watch_suite(&mut self) -> Result<End, TargetError> {
        loop {
            match self.next_stop()? {
                Stop::Ended(end) => return Ok(self.attribute(end)),
                Stop::Woken if !self.obey() => {
                    // The command may have ended, and only have left a server running.
                    let own = self.target.processes().and_then(|processes| processes.first_end());
                    return self
                        .end_early()
                        .map(|end| own.filter(|_| end == End::Stopped).unwrap_or(end));
                }
                stop => {
                    if let Some(thread) = self.engine.handle(&mut *self.target, stop)? {
                        self.target.resume(thread.id)?;
                    }
                }
            }
        }
    }
}
