//! Knows since when threads have been asleep, and wakes the tracer when a time-out is due.
//!
//! Linux does not tell how much of a call's time-out is left when the call is interrupted. A
//! thread's count of sleeps does, if it is looked at now and then: while that stays the same, the
//! thread is in one and the same sleep.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::time::ClockId;

use super::proc::Facts;
use super::sys::Tid;
use super::wake;

/// How often the threads are looked at, at most.
const PERIOD: Duration = Duration::from_millis(20);
/// With many threads, the looking takes no more than this part of a core.
const SHARE: u32 = 200;

#[derive(Default)]
struct Accounts {
    /// For each thread, how often it had gone to sleep and when that was first seen.
    sleeps: BTreeMap<Tid, Option<(i64, Instant)>>,
    alarm: Option<Instant>,
    is_over: bool,
}

#[derive(Default)]
struct Shared {
    accounts: Mutex<Accounts>,
    changed: Condvar,
    has_rung: AtomicBool,
}

impl Shared {
    fn accounts(&self) -> MutexGuard<'_, Accounts> {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keep_time(&self) {
        let (mut accounts, mut next_look) = (self.accounts(), Instant::now() + PERIOD);
        while !accounts.is_over {
            let now = Instant::now();
            if accounts.alarm.take_if(|alarm| *alarm <= now).is_some() {
                self.has_rung.store(true, Ordering::SeqCst);
                wake::start_brief_child();
            } else if next_look <= now {
                let threads: Vec<_> = accounts.sleeps.keys().copied().collect();
                drop(accounts);
                let before = processor_time();
                threads.into_iter().for_each(|tid| self.look_at(tid));
                let cost = processor_time().saturating_sub(before);
                next_look = Instant::now() + PERIOD.max(cost * SHARE);
                accounts = self.accounts();
            } else {
                let wait = accounts.alarm.map_or(next_look, |alarm| alarm.min(next_look)) - now;
                accounts = self
                    .changed
                    .wait_timeout(accounts, wait)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
            }
        }
    }

    fn look_at(&self, tid: Tid) {
        let Some(count) = sleeps_of(tid) else { return };
        if let Some(known) = self.accounts().sleeps.get_mut(&tid)
            && known.is_none_or(|(known, _)| known != count)
        {
            *known = Some((count, Instant::now()));
        }
    }
}

fn sleeps_of(tid: Tid) -> Option<i64> {
    Some(Facts::of(tid).ok()?.number("voluntary_ctxt_switches"))
}

/// Of this thread. The wall clock would count the time for which a busy machine left it waiting.
fn processor_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from).unwrap_or_default()
}

pub struct Timekeeper(Arc<Shared>);

impl Timekeeper {
    pub fn start() -> Self {
        let shared = Arc::<Shared>::default();
        let own = Arc::clone(&shared);
        // Without this thread, a time-out is counted from its first interruption and ends at a later one.
        let _ = std::thread::Builder::new().spawn(move || own.keep_time());
        Self(shared)
    }

    pub fn follow(&self, tid: Tid) {
        self.0.accounts().sleeps.insert(tid, None);
    }

    pub fn forget(&self, tid: Tid) {
        self.0.accounts().sleeps.remove(&tid);
    }

    /// The earliest moment at which a thread that has just been woken and stopped is known to have been in that sleep.
    pub fn asleep_since(&self, tid: Tid) -> Instant {
        let known = self.0.accounts().sleeps.get(&tid).copied().flatten();
        // The stop counts as one more sleep.
        let same = known.filter(|(count, _)| sleeps_of(tid) == Some(count + 1));
        same.map_or_else(Instant::now, |(_, since)| since)
    }

    /// How long a thread that is stopped is known to have been so, whether or not we had heard of it.
    #[cfg(target_arch = "x86_64")]
    pub fn stopped_for(&self, tid: Tid) -> Duration {
        let known = self.0.accounts().sleeps.get(&tid).copied().flatten();
        let same = known.filter(|&(count, _)| sleeps_of(tid) == Some(count));
        same.map(|(_, since)| since.elapsed()).unwrap_or_default()
    }

    /// Makes sure that the tracer has news no later than `time`.
    pub fn ring_by(&self, time: Instant) {
        let alarm = &mut self.0.accounts().alarm;
        if alarm.is_none_or(|alarm| time < alarm) {
            *alarm = Some(time);
            self.0.changed.notify_one();
        }
    }

    /// Whether it has rung since this was last asked.
    pub fn has_rung(&self) -> bool {
        self.0.has_rung.swap(false, Ordering::SeqCst)
    }
}

impl Drop for Timekeeper {
    fn drop(&mut self) {
        self.0.accounts().is_over = true;
        self.0.changed.notify_one();
    }
}
