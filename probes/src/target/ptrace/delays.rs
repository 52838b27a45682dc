//! Tells the clock what our stops have cost a process.
//!
//! On a busy machine that is mostly time spent waiting for a processor: ours before we hear of a
//! stop, and the thread's after it was let go. The kernel keeps count of both.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::proc;
use super::sys::Tid;
use crate::target::Time;
use crate::target::clock::Clock;

/// What the kernel takes to pass a stop to us and the thread back, with room to spare.
const LATENCY: Duration = Duration::from_micros(100);

pub struct ProcessClock {
    pub clock: Clock,
    stopped: usize,
    /// Whether any thread has been stopped since the last reading.
    has_stopped: bool,
    /// Whether it was read since the threads that are stopped last ran.
    was_read: bool,
    /// The threads that were let go since the last reading.
    resumed: BTreeSet<Tid>,
    /// How long each thread had waited for a processor when we last looked.
    waited: BTreeMap<Tid, Duration>,
}

impl ProcessClock {
    pub fn start() -> Self {
        let (resumed, waited) = Default::default();
        let mut clock = Self {
            clock: Clock::start(LATENCY),
            stopped: 0,
            has_stopped: false,
            was_read: false,
            resumed,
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
        let threads = std::mem::take(&mut self.resumed).into_iter().chain([own_thread()]);
        let delays = threads.map(|tid| self.delay_of(tid)).sum();
        (self.was_read, self.has_stopped) = (self.stopped > 0, self.stopped > 0);
        delays
    }

    /// The thread's waiting for a processor is to count at the next reading, as after a stop.
    pub fn mind(&mut self, tid: Tid) {
        self.resumed.insert(tid);
    }

    /// No stop is waiting to be noticed. If there has been none either, our own waiting cost nothing.
    pub fn note_quiet(&mut self) {
        if !self.has_stopped {
            self.delay_of(own_thread());
        }
    }

    pub fn thread_stopped(&mut self) {
        self.stopped += 1;
        self.has_stopped = true;
        self.clock.stop();
    }

    pub fn thread_resumed(&mut self, tid: Tid) {
        self.resumed.insert(tid);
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
        self.resumed.remove(&tid);
        self.waited.remove(&tid);
    }

    /// How long the thread has waited for a processor since this was last asked.
    pub fn delay_of(&mut self, tid: Tid) -> Duration {
        let Some(waited) = proc::time_waited(tid) else { return Duration::ZERO };
        waited.saturating_sub(self.waited.insert(tid, waited).unwrap_or_default())
    }
}

fn own_thread() -> Tid {
    nix::unistd::gettid().as_raw()
}
