//! Trace sessions for tests: the library's public API.

mod error;
mod output;
mod report;
mod setup;
mod verdicts;

use std::io::{PipeWriter, Write};
use std::time::{Duration, Instant};

use reqprobe_channel::{Command, Update};
use reqprobe_requirements::report::Report as Results;

use crate::tracer::{Tracer, TracerError};
pub use error::Error;
use error::Fault;
use output::Output;
pub use report::{Report, Verdict};
pub use setup::Setup;
use verdicts::Verdicts;

/// A program under verification. Dropping it ends the run as [`Session::finish`] does.
pub struct Session {
    tracer: Tracer,
    pid: u32,
    input: Option<PipeWriter>,
    output: Output,
    verdicts: Verdicts,
    /// Set once the run is over.
    results: Option<Results>,
}

impl Session {
    fn start(tracer: Tracer, input: Option<PipeWriter>, output: Output) -> Result<Self, Error> {
        loop {
            match tracer.update()? {
                Update::Refused(diagnostics) => return Err(Fault::Refused(diagnostics).into()),
                Update::Started { pid, report } => {
                    let (pid, verdicts) = (pid.unwrap_or_default(), Verdicts::of(&report));
                    return Ok(Self { tracer, pid, input, output, verdicts, results: None });
                }
                _ => {}
            }
        }
    }

    /// The program's process id.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Writes to the standard input of a launched program. Blocks while that pipe is full.
    pub fn send(&mut self, input: impl AsRef<[u8]>) -> Result<(), Error> {
        let pipe = self.input.as_mut().ok_or(Fault::NoInput)?;
        Ok(pipe.write_all(input.as_ref()).map_err(Fault::Input)?)
    }

    /// Closes the program's standard input, so that it reads an end of file.
    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Waits until a launched program prints `text`, after whatever was waited for before.
    ///
    /// Standard output and error share one pipe, so the program must flush what it prints.
    pub fn wait_for_output(&mut self, text: &str, timeout: Duration) -> Result<(), Error> {
        if self.output.skip_past(text, timeout) {
            return Ok(());
        }
        Err(self.missed(format!("the output {text:?}"), timeout))
    }

    /// Waits until the requirement `id` has this verdict.
    ///
    /// Fails, with the report so far, when the time is up or the program ends without it.
    pub fn wait_for(&mut self, id: &str, verdict: Verdict, timeout: Duration) -> Result<(), Error> {
        if self.verdicts.get(id).is_none() {
            return Err(Fault::no_such_requirement(id, self.verdicts.ids()).into());
        }
        // What was queued may be outdated; a snapshot puts an end to it.
        self.snapshot()?;
        if self.wait_until(timeout, |session| {
            session.verdicts.get(id).map(Verdict::of) == Some(verdict)
        })? {
            return Ok(());
        }
        Err(self.missed(format!("{id} to be {verdict}"), timeout))
    }

    /// The results so far. The run goes on.
    pub fn report(&mut self) -> Result<Report, Error> {
        Ok(Report::new(self.snapshot()?, self.output.text()))
    }

    /// Closes the program's standard input, and waits for the program to end by itself.
    pub fn wait(mut self, timeout: Duration) -> Result<Report, Error> {
        self.close_input();
        if self.wait_until(timeout, |session| session.results.is_some())? {
            return self.finish();
        }
        Err(self.missed("the program to end".to_owned(), timeout))
    }

    /// Ends the run now. A launched program is stopped, and one that was attached to runs on.
    pub fn finish(mut self) -> Result<Report, Error> {
        self.tracer.commands().send(&Command::Finish);
        loop {
            if let Some(results) = self.results.take() {
                drop(self.tracer);
                return Ok(Report::new(results, self.output.complete_text()));
            }
            self.take_in(self.tracer.update()?);
        }
    }

    fn snapshot(&mut self) -> Result<Results, TracerError> {
        self.tracer.commands().send(&Command::Snapshot);
        loop {
            if let Some(results) = &self.results {
                return Ok(results.clone());
            }
            match self.tracer.update()? {
                Update::Snapshot(results) => return Ok(results),
                update => self.take_in(update),
            }
        }
    }

    fn wait_until(
        &mut self,
        timeout: Duration,
        done: impl Fn(&Self) -> bool,
    ) -> Result<bool, TracerError> {
        let deadline = Instant::now() + timeout.min(Duration::from_secs(u32::MAX.into()));
        while !done(self) && self.results.is_none() {
            let Some(update) = self.tracer.update_before(deadline)? else { break };
            self.take_in(update);
        }
        Ok(done(self))
    }

    fn take_in(&mut self, update: Update) {
        match update {
            Update::Verdict { id, verdict } => self.verdicts.set_own(&id, verdict),
            Update::Finished(results) => {
                self.verdicts = Verdicts::of(&results);
                self.results = Some(results);
            }
            _ => {}
        }
    }

    fn missed(&mut self, awaited: String, timeout: Duration) -> Error {
        match self.report() {
            Ok(report) if self.results.is_some() => Fault::EndedFirst { awaited, report }.into(),
            Ok(report) => Fault::TimedOut { awaited, timeout, report }.into(),
            Err(error) => error,
        }
    }
}
