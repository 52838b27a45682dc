//! `takes`: how long each execution lasts.

use std::collections::BTreeSet;
use std::time::Duration;

use super::limit::{Fit, Limit};
use crate::monitor::Time;
use crate::monitor::record::{Record, Scene};

pub(super) struct Takes {
    pub limit: Limit,
    /// When each open execution is overdue, and its number.
    timers: BTreeSet<(Duration, u64)>,
    /// The open executions that have failed already.
    overdue: BTreeSet<u64>,
}

impl Takes {
    pub fn new(limit: Limit) -> Self {
        Self { limit, timers: BTreeSet::new(), overdue: BTreeSet::new() }
    }

    pub fn begin(&mut self, execution: u64, now: Time) {
        self.timers.extend(self.limit.due(now).map(|due| (due, execution)));
    }

    /// Stops timing an execution, and says whether it has failed already.
    pub fn forget(&mut self, execution: u64, began: Time) -> bool {
        if let Some(due) = self.limit.due(began) {
            self.timers.remove(&(due, execution));
        }
        self.overdue.remove(&execution)
    }

    pub fn end(&mut self, began: Time, now: Time, record: &mut Record, scene: &mut Scene<'_>) {
        let (has_failed, taken) = (self.forget(scene.number, began), now.since(began));
        let fit = self.limit.measure(taken);
        if !(has_failed && fit == Fit::Long) {
            self.limit.judge(fit, "it took", taken, record, scene);
        }
    }

    /// The execution is still open `now`, and will be followed no further.
    pub fn abandon(&mut self, execution: u64, began: Time, now: Time, record: &mut Record) {
        let so_far = now.since(began);
        if !self.forget(execution, began) && self.limit.may_be_overdue(so_far) {
            self.limit.doubt("it had not ended after", so_far, record);
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.timers.first().map(|&(due, _)| due)
    }

    pub fn tick(&mut self, now: Time, record: &mut Record) {
        while self.deadline().is_some_and(|due| due < now.least)
            && let Some((_, execution)) = self.timers.pop_first()
        {
            self.overdue.insert(execution);
            self.limit.fail_overdue("it had not ended after", execution, record);
        }
    }
}
