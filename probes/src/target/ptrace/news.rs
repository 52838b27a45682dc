//! Gets news of threads from the kernel.
//!
//! Waking a sleeping core costs more than all the rest of a hit, so while hits come thick and fast
//! we poll for a moment before we sleep.
//!
//! If we die, a thread gets the signal at which it stands only if we have not taken that news. So
//! where the process is to outlive us, a signal is only looked at. One of the program's is left
//! until it is passed on, and a trap of ours until the thread's registers are right without it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use nix::libc::WNOHANG;

use super::PtraceTarget;
use super::error::{PtraceError, Result, unless_gone};
use super::sys::{self, Resume, Status, Tid};
use super::task::Task;

pub const POLLING_TIME: Duration = Duration::from_micros(100);
/// On a busy machine, polling can cost a whole time slice.
const LONGEST_ABSTENTION: u32 = 4096;
const ANY: Tid = -1;

pub type News = (Tid, Status);

#[derive(Default)]
pub struct Waiter {
    /// How many waits are still to go without polling.
    abstention: u32,
    /// Grows when polling fails, and shrinks when it pays.
    penalty: u32,
    /// The threads whose signal has only been looked at.
    untaken: BTreeSet<Tid>,
}

impl PtraceTarget {
    /// News of any thread.
    pub(super) fn wait(&mut self) -> Result<News> {
        if self.waiter.abstention > 0 {
            self.waiter.abstention -= 1;
            return self.wait_for_news_of(ANY);
        }
        let start = Instant::now();
        let news = self.poll_until(start + POLLING_TIME)?;
        let Waiter { abstention, penalty, .. } = &mut self.waiter;
        if start.elapsed() < POLLING_TIME {
            *penalty -= penalty.div_ceil(64);
        } else {
            *penalty = (*penalty * 2 + 1).min(LONGEST_ABSTENTION);
            *abstention = *penalty;
        }
        news.map_or_else(|| self.wait_for_news_of(ANY), Ok)
    }

    /// News of any thread, or nothing once `deadline` has passed.
    pub(super) fn wait_until(&mut self, deadline: Instant) -> Result<Option<News>> {
        let start = Instant::now();
        let mut news = self.poll_until(start + POLLING_TIME)?;
        while news.is_none() && Instant::now() < deadline {
            std::thread::sleep((start.elapsed() / 4).min(Duration::from_millis(5)));
            news = self.poll()?;
        }
        Ok(news)
    }

    /// News of any thread, if there is some already.
    pub(super) fn poll(&mut self) -> Result<Option<News>> {
        self.news(ANY, WNOHANG)
    }

    pub(super) fn wait_for_news_of(&mut self, tid: Tid) -> Result<News> {
        self.news(tid, 0)?.ok_or(PtraceError::Gone)
    }

    /// Lets a thread run that may stand at a signal.
    pub(super) fn resume_thread(&mut self, tid: Tid, how: Resume, signal: i32) -> Result<()> {
        self.waiter.untaken.remove(&tid);
        sys::resume(tid, how, signal)
    }

    /// News of any thread before an `end` that is too near to sleep until.
    pub(super) fn poll_until(&mut self, end: Instant) -> Result<Option<News>> {
        loop {
            let news = self.poll()?;
            if news.is_some() || Instant::now() >= end {
                return Ok(news);
            }
            // The thread that we wait for may need this very core.
            std::thread::yield_now();
        }
    }

    fn news(&mut self, whose: Tid, flags: i32) -> Result<Option<News>> {
        if self.launched {
            return sys::take_news(whose, flags);
        }
        // A paused thread may stand for long, and there is no waiting for all others but one.
        let is_soon_passed_on = |task: &Task| !task.signals.is_empty() && !task.paused;
        let is_to_take = |tid: &Tid| !self.tasks.get(tid).is_some_and(is_soon_passed_on);
        for tid in self.waiter.untaken.iter().copied().filter(is_to_take).collect::<Vec<_>>() {
            if whose != ANY && whose != tid {
                continue;
            }
            self.waiter.untaken.remove(&tid);
            unless_gone(self.task(tid).and_then(|task| task.registers.flush(tid)))?;
            // It has other news if it was killed meanwhile.
            let taken = sys::take_news(tid, WNOHANG)?;
            if taken.is_some_and(|(_, status)| !matches!(status, Status::Signal(_))) {
                return Ok(taken);
            }
        }
        if whose != ANY || self.waiter.untaken.is_empty() {
            return self.look(whose, flags);
        }
        // Asked for any news, the kernel would only tell of those signals again.
        loop {
            for tid in self.tasks_where(|_| true) {
                if let Some(news) = self.look(tid, WNOHANG)? {
                    return Ok(Some(news));
                }
            }
            if flags & WNOHANG != 0 {
                return Ok(None);
            }
            std::thread::sleep(POLLING_TIME);
        }
    }

    fn look(&mut self, whose: Tid, flags: i32) -> Result<Option<News>> {
        match sys::peek_news(whose, flags)? {
            Some((tid, Some(signal))) => {
                Ok(self.waiter.untaken.insert(tid).then_some((tid, Status::Signal(signal))))
            }
            Some((tid, None)) => {
                self.waiter.untaken.remove(&tid);
                sys::take_news(tid, 0)
            }
            None => Ok(None),
        }
    }
}
