//! Waits for news from the kernel.
//!
//! Waking a sleeping core costs more than all the rest of a hit, so while hits come thick and fast
//! we poll for a moment before we sleep.

use std::time::{Duration, Instant};

use super::error::Result;
use super::sys::{self, Status, Tid};

const POLLING_TIME: Duration = Duration::from_micros(100);
/// On a busy machine, polling can cost a whole time slice.
const LONGEST_ABSTENTION: u32 = 4096;

#[derive(Default)]
pub struct Waiter {
    /// How many waits are still to go without polling.
    abstention: u32,
    /// Grows when polling fails, and shrinks when it pays.
    penalty: u32,
}

impl Waiter {
    /// News of any thread.
    pub fn wait(&mut self) -> Result<(Tid, Status)> {
        if self.abstention > 0 {
            self.abstention -= 1;
            return sys::wait(-1);
        }
        let start = Instant::now();
        let news = poll_briefly(start)?;
        if start.elapsed() < POLLING_TIME {
            self.penalty -= self.penalty.div_ceil(64);
        } else {
            self.penalty = (self.penalty * 2 + 1).min(LONGEST_ABSTENTION);
            self.abstention = self.penalty;
        }
        news.map_or_else(|| sys::wait(-1), Ok)
    }
}

fn poll_briefly(start: Instant) -> Result<Option<(Tid, Status)>> {
    loop {
        let news = sys::poll()?;
        if news.is_some() || start.elapsed() >= POLLING_TIME {
            return Ok(news);
        }
        // The thread that we wait for may need this very core.
        std::thread::yield_now();
    }
}

/// News of any thread, or nothing once `deadline` has passed.
pub fn wait_until(deadline: Instant) -> Result<Option<(Tid, Status)>> {
    let start = Instant::now();
    let mut news = poll_briefly(start)?;
    while news.is_none() && Instant::now() < deadline {
        std::thread::sleep((start.elapsed() / 4).min(Duration::from_millis(5)));
        news = sys::poll()?;
    }
    Ok(news)
}
