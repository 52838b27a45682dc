//! Tells the clock what our stops have cost a process.
//!
//! On a busy machine that is mostly time spent waiting for a processor: ours before we hear of a
//! stop, and the thread's after it was let go. The kernel keeps count of both, but adds a wait only
//! when it is over, and leaves out the waking of an idle processor.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::proc::{self, Schedule};
use super::sys::Tid;
use crate::target::Time;
use crate::target::clock::Clock;

/// What the kernel takes to pass a stop to us and the thread back, with room to spare.
const LATENCY: Duration = Duration::from_micros(100);

/// The latest time that a thread was let go.
struct Release {
    at: Instant,
    schedule: Schedule,
    /// When we heard of its next stop.
    stopped_at: Option<Instant>,
}

pub struct ProcessClock {
    pub clock: Clock,
    stopped: usize,
    /// Whether any thread has been stopped since the last reading.
    has_stopped: bool,
    /// Whether it was read since the threads that are stopped last ran.
    was_read: bool,
    /// Whether it has ever been read. Until then a stop need not pay for exactness.
    is_in_use: bool,
    /// The threads whose delays count at the next reading.
    minded: BTreeSet<Tid>,
    /// The delays that have been found since the last reading.
    owed: Duration,
    releases: BTreeMap<Tid, Release>,
    /// How long each thread had waited for a processor when we last looked.
    waited: BTreeMap<Tid, Duration>,
}

impl ProcessClock {
    pub fn start() -> Self {
        let (minded, releases, waited) = Default::default();
        let mut clock = Self {
            clock: Clock::start(LATENCY),
            stopped: 0,
            has_stopped: false,
            was_read: false,
            is_in_use: false,
            minded,
            owed: Duration::ZERO,
            releases,
            waited,
        };
        clock.delay_of(own_thread());
        clock
    }

    pub fn read(&mut self) -> Time {
        let delays = self.take_delays();
        self.clock.read(delays)
    }

    /// What is to be taken off the time since the last reading.
    pub fn take_delays(&mut self) -> Duration {
        let threads = std::mem::take(&mut self.minded).into_iter().chain([own_thread()]);
        let delays: Duration = threads.map(|tid| self.delay_of(tid)).sum();
        (self.was_read, self.has_stopped) = (self.stopped > 0, self.stopped > 0);
        self.is_in_use = true;
        delays + std::mem::take(&mut self.owed)
    }

    /// The thread's waiting for a processor is to count at the next reading, as after a stop.
    pub fn mind(&mut self, tid: Tid) {
        self.minded.insert(tid);
    }

    /// No stop is waiting to be noticed. If there has been none either, our own waiting cost nothing.
    pub fn note_quiet(&mut self) {
        if !self.has_stopped {
            self.delay_of(own_thread());
        }
    }

    pub fn thread_stopped(&mut self, tid: Tid) {
        self.minded.insert(tid);
        self.releases.entry(tid).and_modify(|release| release.stopped_at = Some(Instant::now()));
        self.stopped += 1;
        self.has_stopped = true;
        self.clock.stop();
    }

    pub fn thread_resumed(&mut self, tid: Tid) {
        self.minded.insert(tid);
        if let Some(schedule) = self.is_in_use.then(|| proc::schedule(tid)).flatten() {
            let delay = self.delay_by(tid, schedule);
            self.owed += delay;
            self.releases.insert(tid, Release { at: Instant::now(), schedule, stopped_at: None });
        }
        self.stopped = self.stopped.saturating_sub(1);
        if self.stopped == 0 {
            // What we have waited since is part of the stop, and would be taken off twice.
            if std::mem::take(&mut self.was_read) {
                self.delay_of(own_thread());
            }
            self.clock.go_on();
        }
    }

    pub fn forget(&mut self, tid: Tid) {
        self.minded.remove(&tid);
        self.releases.remove(&tid);
        self.waited.remove(&tid);
    }

    /// How long the thread has waited for a processor since this was last asked.
    pub fn delay_of(&mut self, tid: Tid) -> Duration {
        proc::schedule(tid).map(|now| self.delay_by(tid, now)).unwrap_or_default()
    }

    fn delay_by(&mut self, tid: Tid, now: Schedule) -> Duration {
        let before = self.waited.insert(tid, now.waited).unwrap_or_default();
        let waited = now.waited.saturating_sub(before);
        let Some(&Release { at, schedule, stopped_at }) = self.releases.get(&tid) else {
            return waited;
        };
        let idle = match (now.turns.saturating_sub(schedule.turns), stopped_at) {
            // It is still waiting for its first turn.
            (0, None) => {
                self.minded.insert(tid);
                at.elapsed()
            }
            // It has not slept from one stop to the next, so whenever it did not run, that was for us.
            (1, Some(end)) => (end - at).saturating_sub(now.ran.saturating_sub(schedule.ran)),
            _ => Duration::ZERO,
        };
        if stopped_at.is_some() {
            self.releases.remove(&tid);
        }
        waited.max(idle.saturating_sub(LATENCY))
    }
}

fn own_thread() -> Tid {
    nix::unistd::gettid().as_raw()
}
