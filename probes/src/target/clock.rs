//! Bounds on the time that a process would have taken without us.

use std::time::{Duration, Instant};

/// Two readings of a target's clock. The time between two moments lies between the differences of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Time {
    /// Without all that we may have cost the target.
    pub least: Duration,
    /// With it.
    pub most: Duration,
}

impl Time {
    /// The reading of a clock that stops with the target.
    pub fn exact(time: Duration) -> Self {
        Self { least: time, most: time }
    }
}

/// The wall clock, and one that stands still while we keep any thread stopped, since all the others
/// may be waiting for that one.
pub(super) struct Clock {
    started: Instant,
    /// What a stop costs before we hear of it and after we have let the thread go.
    latency: Duration,
    least: Duration,
    /// How long all threads have run since `least` was worked out.
    run: Duration,
    /// From when on that grows, unless a thread is stopped.
    runs_from: Option<Instant>,
}

impl Clock {
    pub fn start(latency: Duration) -> Self {
        let (started, least, run) = (Instant::now(), Duration::ZERO, Duration::ZERO);
        Self { started, latency, least, run, runs_from: Some(started) }
    }

    /// `delays` is how long, since the last reading, stops have left anyone waiting for a processor.
    pub fn read(&mut self, delays: Duration) -> Time {
        let now = Instant::now();
        self.run_until(now);
        self.least += std::mem::take(&mut self.run).saturating_sub(delays);
        Time { least: self.least, most: now - self.started }
    }

    /// A thread is stopped.
    pub fn stop(&mut self) {
        self.run_until(Instant::now());
        self.runs_from = None;
    }

    /// No thread is stopped any more.
    pub fn go_on(&mut self) {
        self.runs_from.get_or_insert_with(|| Instant::now() + self.latency);
    }

    fn run_until(&mut self, now: Instant) {
        if let Some(from) = self.runs_from.as_mut().filter(|from| **from < now) {
            self.run += now - std::mem::replace(from, now);
        }
    }
}
