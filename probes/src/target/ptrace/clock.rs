//! A clock that stands still while we keep any thread stopped.

use std::time::{Duration, Instant};

pub struct Clock {
    elapsed: Duration,
    running_since: Instant,
    stopped_threads: usize,
}

impl Clock {
    pub fn start() -> Self {
        Self { elapsed: Duration::ZERO, running_since: Instant::now(), stopped_threads: 0 }
    }

    pub fn now(&self) -> Duration {
        match self.stopped_threads {
            0 => self.elapsed + self.running_since.elapsed(),
            _ => self.elapsed,
        }
    }

    pub fn thread_stopped(&mut self) {
        self.elapsed = self.now();
        self.stopped_threads += 1;
    }

    pub fn thread_resumed(&mut self) {
        self.stopped_threads = self.stopped_threads.saturating_sub(1);
        if self.stopped_threads == 0 {
            self.running_since = Instant::now();
        }
    }
}
