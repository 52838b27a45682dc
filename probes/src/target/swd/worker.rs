//! Keeps probe-rs on a thread of its own. Its drivers can spin or panic when a probe goes away in
//! mid-transfer, and that must cost us an error, never the report.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use crate::target::cortex_m::LinkError;

/// Longer than connecting, or any operation of a run, takes on the slowest wire.
const PATIENCE: Duration = Duration::from_secs(10);
/// A large sector takes many seconds to erase.
const LONG_PATIENCE: Duration = Duration::from_secs(60);

/// Takes the state, and gives it back unless it was the last job.
type Job<S> = Box<dyn FnOnce(S) -> Option<S> + Send>;

/// A thread that owns an `S`. It ends with this handle, unless it is stuck.
pub struct Worker<S> {
    /// `None` once the thread has finished or failed.
    jobs: Option<Sender<Job<S>>>,
}

impl<S: 'static> Worker<S> {
    pub fn start<E: Send + 'static>(
        create: impl FnOnce() -> Result<S, E> + Send + 'static,
    ) -> Result<Result<Self, E>, LinkError> {
        let (jobs, queue) = mpsc::channel::<Job<S>>();
        let (reply, answer) = mpsc::channel();
        let work = move || match create() {
            Ok(state) => {
                let _ = reply.send(Ok(()));
                queue.iter().try_fold(state, |state, job| job(state));
            }
            Err(error) => drop(reply.send(Err(error))),
        };
        let thread = std::thread::Builder::new().name("probe".into());
        thread.spawn(work).map_err(|error| LinkError::Lost(error.to_string()))?;
        let mut worker = Self { jobs: Some(jobs) };
        Ok(worker.receive(&answer, PATIENCE)?.map(|()| worker))
    }

    pub fn call<R: Send + 'static>(
        &mut self,
        operation: impl FnOnce(&mut S) -> R + Send + 'static,
    ) -> Result<R, LinkError> {
        let (reply, answer) = mpsc::channel();
        self.send(Box::new(move |mut state| {
            let _ = reply.send(operation(&mut state));
            Some(state)
        }));
        self.receive(&answer, PATIENCE)
    }

    /// Waits for as long as the operation keeps reporting progress.
    pub fn call_reporting<P: Send + 'static, R: Send + 'static>(
        &mut self,
        operation: impl FnOnce(&mut S, &dyn Fn(P)) -> R + Send + 'static,
        on_progress: &mut dyn FnMut(P),
    ) -> Result<R, LinkError> {
        let (reply, answer) = mpsc::channel();
        self.send(Box::new(move |mut state| {
            let result = operation(&mut state, &|progress| drop(reply.send(Err(progress))));
            let _ = reply.send(Ok(result));
            Some(state)
        }));
        loop {
            match self.receive(&answer, LONG_PATIENCE)? {
                Ok(result) => return Ok(result),
                Err(progress) => on_progress(progress),
            }
        }
    }

    pub fn finish<R: Send + 'static>(
        &mut self,
        operation: impl FnOnce(S) -> R + Send + 'static,
    ) -> Result<R, LinkError> {
        let (reply, answer) = mpsc::channel();
        self.send(Box::new(move |state| {
            let _ = reply.send(operation(state));
            None
        }));
        self.jobs = None;
        self.receive(&answer, PATIENCE)
    }

    /// Lets the thread drop its state and end.
    pub fn abandon(&mut self) {
        self.jobs = None;
    }

    /// A job that cannot be sent is dropped, which its caller sees as a closed channel.
    fn send(&self, job: Job<S>) {
        if let Some(jobs) = &self.jobs {
            let _ = jobs.send(job);
        }
    }

    fn receive<R>(&mut self, answer: &Receiver<R>, patience: Duration) -> Result<R, LinkError> {
        answer.recv_timeout(patience).map_err(|error| {
            self.jobs = None;
            LinkError::Lost(match error {
                RecvTimeoutError::Timeout => "the probe does not answer".to_owned(),
                RecvTimeoutError::Disconnected => "the probe's driver gave up".to_owned(),
            })
        })
    }
}
