//! Ends long evaluations once the run that they belong to is to be over.
//!
//! A tracer is a process of its own with one run, and hears of that run's end on other threads
//! than the one that evaluates.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// An evaluation that is under way at the end gets this long, so that an ordinary one still counts.
const GRACE: Duration = Duration::from_millis(500);

static DEADLINE: Mutex<Option<Instant>> = Mutex::new(None);

/// Says that the run ends at `end`, or earlier. Soon after that, long evaluations are unknown.
pub fn cut_off_after(end: Instant) {
    let mut deadline = DEADLINE.lock().unwrap_or_else(PoisonError::into_inner);
    *deadline = deadline.iter().copied().chain(end.checked_add(GRACE)).min();
}

pub(super) fn is_cut_off() -> bool {
    DEADLINE.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|it| it < Instant::now())
}
