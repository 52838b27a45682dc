//! Ends long work once the run that it belongs to is to be over.
//!
//! A tracer is a process of its own with one run, and hears of that run's end on other threads
//! than the one that evaluates.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// An evaluation that is under way at the end gets this long, so that an ordinary one still counts.
const GRACE: Duration = Duration::from_millis(500);

static EARLIEST_END: Mutex<Option<Instant>> = Mutex::new(None);
static IS_CUT_OFF: AtomicBool = AtomicBool::new(false);

/// Says that the run ends at `end`, or earlier. Soon after that, long evaluations are unknown.
pub fn cut_off_after(end: Instant) {
    let mut earliest = EARLIEST_END.lock().unwrap_or_else(PoisonError::into_inner);
    if earliest.is_some_and(|earliest| earliest <= end) {
        return;
    }
    *earliest = Some(end);
    std::thread::spawn(move || {
        std::thread::sleep(end.saturating_duration_since(Instant::now()).saturating_add(GRACE));
        IS_CUT_OFF.store(true, Ordering::Relaxed);
    });
}

/// Whether long work is to be given up. It reads no clock, so it can be asked at each event.
#[inline]
pub fn is_cut_off() -> bool {
    IS_CUT_OFF.load(Ordering::Relaxed)
}
