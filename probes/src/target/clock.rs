//! Bounds on the time that a process would have taken without us.

use std::collections::VecDeque;
use std::ops::Range;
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
    /// If moments of the past will be read, the spans that have yet to be added to `run`.
    spans: Option<VecDeque<Range<Instant>>>,
    /// Whether we are at work, and so may keep a thread from its processor, or not hear of its stop.
    is_busy: bool,
}

impl Clock {
    pub fn start(latency: Duration) -> Self {
        let (started, least, run) = (Instant::now(), Duration::ZERO, Duration::ZERO);
        Self { started, latency, least, run, runs_from: Some(started), spans: None, is_busy: false }
    }

    /// `delays` is how long, since the last reading, stops have left anyone waiting for a processor.
    pub fn read(&mut self, delays: Duration) -> Time {
        self.read_at(Instant::now(), delays)
    }

    /// Lets [`Self::read_at`] take moments of the past from now on.
    #[cfg_attr(
        not(all(target_os = "linux", target_arch = "x86_64")),
        allow(dead_code, reason = "only pads keep logs")
    )]
    pub fn keep_past(&mut self) {
        self.spans.get_or_insert_default();
    }

    /// The same for a `moment` that is not before that of the last reading.
    pub fn read_at(&mut self, moment: Instant, delays: Duration) -> Time {
        self.run_until(moment);
        while let Some(spans) = &mut self.spans
            && let Some(span) = spans.pop_front_if(|span| span.start < moment)
        {
            self.run += span.end.min(moment) - span.start;
            if moment < span.end {
                spans.push_front(moment..span.end);
            }
        }
        self.least += std::mem::take(&mut self.run).saturating_sub(delays);
        Time { least: self.least, most: moment - self.started }
    }

    /// Says whether we are at work while all threads run.
    pub fn set_busy(&mut self, is_busy: bool) {
        if is_busy != self.is_busy {
            self.run_until(Instant::now());
            self.is_busy = is_busy;
        }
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
            let span = std::mem::replace(from, now)..now;
            match &mut self.spans {
                _ if self.is_busy => {}
                Some(spans) => spans.push_back(span),
                None => self.run += span.end - span.start,
            }
        }
    }
}
