//! Wakes the tracer at a set time.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Instant;

use reqprobe_probes::target::Waker;

pub(super) struct Alarm {
    times: Sender<Instant>,
    set_for: Option<Instant>,
}

impl Alarm {
    pub fn new(waker: Waker) -> Self {
        let (times, received) = mpsc::channel::<Instant>();
        thread::spawn(move || {
            let mut next = received.recv().ok();
            while let Some(time) = next {
                next = match received.recv_timeout(time.saturating_duration_since(Instant::now())) {
                    Err(RecvTimeoutError::Timeout) => {
                        waker();
                        received.recv().ok()
                    }
                    earlier => earlier.ok(),
                };
            }
        });
        Self { times, set_for: None }
    }

    /// Makes sure of a waking no later than `time`. One that comes too early must ask again.
    pub fn ring_by(&mut self, time: Instant) {
        if self.set_for.is_none_or(|set_for| time < set_for || set_for <= Instant::now()) {
            self.set_for = Some(time);
            // The thread lives for as long as this sender.
            let _ = self.times.send(time);
        }
    }
}
