//! Reads how long a thread has spent in its checks, while it may be running.
//!
//! All times here are ticks of the processor's counter.

use std::arch::x86_64::{_mm_lfence, _rdtsc};
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::pad::lane::SPENT;

pub fn counter() -> u64 {
    // SAFETY: every x86-64 processor has these instructions, and they touch no memory.
    unsafe {
        _mm_lfence();
        let ticks = _rdtsc();
        _mm_lfence();
        ticks
    }
}

/// How much was spent from one reading to a later one. Sums of these do not overflow, whatever a
/// stray pointer has written.
pub fn between(earlier: u64, later: u64) -> u64 {
    later.wrapping_sub(earlier).cast_signed().clamp(0, 1 << 44).cast_unsigned()
}

/// The value of [`SPENT`] if a check that is under way ended `now`.
fn ended(word: u64, now: impl FnOnce() -> u64) -> u64 {
    if word % 2 == 1 { word.wrapping_add(now() | 1) } else { word }
}

/// A reading that is no less than what the thread had spent when this was called.
pub fn at_most(area: &[AtomicU64]) -> u64 {
    ended(area[SPENT].load(Ordering::Acquire), counter)
}

/// Ends the timing of a check that the thread will not complete. It must not be running.
pub fn end_check(area: &[AtomicU64]) {
    area[SPENT].store(at_most(area), Ordering::Relaxed);
}

/// What a thread had spent at least at the last two gatherings of the logs.
#[derive(Default)]
pub struct Meter {
    earlier: Cell<u64>,
    latest: Cell<u64>,
}

impl Meter {
    /// To be called before a gathering takes its time. `now` has been read from the counter before.
    pub fn begin_gathering(&self, area: &[AtomicU64], now: u64) {
        let spent = ended(area[SPENT].load(Ordering::Acquire), || now);
        self.earlier.set(self.latest.replace(spent));
    }

    /// The reading of the gathering before the one that has begun.
    pub fn earlier(&self) -> u64 {
        self.earlier.get()
    }
}
