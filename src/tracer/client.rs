//! The front end's side of the tracer.

use std::io::{self, BufReader, PipeWriter};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use reqprobe_channel::{Command, Update};

use super::process::{self, Channel};
use super::{Entry, Job, wire};

/// The tracer could not do its part.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TracerError {
    #[error("cannot start the tracer process: {0}")]
    Start(#[from] io::Error),
    #[error("the tracer process was killed or crashed, so there is no report")]
    Gone,
}

/// The standard streams of a launched target.
pub(crate) struct Streams {
    pub input: Stdio,
    pub output: Stdio,
    pub error: Stdio,
}

impl Streams {
    pub fn inherited() -> Self {
        Self { input: Stdio::inherit(), output: Stdio::inherit(), error: Stdio::inherit() }
    }
}

/// Sends commands to a tracer, from any thread.
#[derive(Clone)]
pub(crate) struct Commands(Arc<Mutex<Option<PipeWriter>>>);

impl Commands {
    pub fn send(&self, command: &Command) {
        // A tracer that has ended says why in its last update.
        let _ = self.pipe().as_ref().map(|pipe| wire::send(pipe, command));
    }

    /// `None` once it is closed.
    fn pipe(&self) -> MutexGuard<'_, Option<PipeWriter>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A running tracer. Dropping it ends the run, and waits until the target is restored.
pub(crate) struct Tracer {
    process: Child,
    commands: Commands,
    updates: Receiver<Update>,
}

impl Tracer {
    /// Starts one for the command line.
    pub fn start(job: &Job, streams: Streams) -> Result<Self, TracerError> {
        Self::start_by(Entry::Subcommand, job, streams)
    }

    pub fn start_by(entry: Entry, job: &Job, streams: Streams) -> Result<Self, TracerError> {
        let (process, Channel { incoming, outgoing }) = process::spawn(entry, streams)?;
        let mut incoming = BufReader::new(incoming);
        let (sender, updates) = mpsc::channel();
        thread::spawn(move || {
            std::iter::from_fn(|| wire::receive(&mut incoming))
                .try_for_each(|update| sender.send(update).ok())
        });
        let sent = wire::send(&outgoing, job);
        let tracer =
            Self { process, commands: Commands(Arc::new(Mutex::new(Some(outgoing)))), updates };
        sent?;
        Ok(tracer)
    }

    pub fn commands(&self) -> &Commands {
        &self.commands
    }

    /// Waits for the next update.
    pub fn update(&self) -> Result<Update, TracerError> {
        self.updates.recv().map_err(|_| TracerError::Gone)
    }

    /// The next update, unless `deadline` passes first.
    pub fn update_before(&self, deadline: Instant) -> Result<Option<Update>, TracerError> {
        match self.updates.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(update) => Ok(Some(update)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(TracerError::Gone),
        }
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        // Closing alone would go unseen while a child that a test has forked holds the pipe too.
        self.commands.send(&Command::Finish);
        self.commands.pipe().take();
        let _ = self.process.wait();
    }
}
