//! `every`: how long it is from one entering to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::limit::{Fit, Limit};
use crate::monitor::record::{Record, Scene};
use crate::monitor::{Datum, Process, Time};

/// The most values of `per` that are timed.
const MAX_OBJECTS: usize = 1_000_000;

/// The value of `per`, if there is one.
type Object = Option<Datum>;

/// The latest entering for one object.
#[derive(Clone, Copy)]
struct Beat {
    time: Time,
    execution: u64,
    /// How far our stops may have put the loop behind its own timetable. One that catches up then
    /// comes too soon through no fault of its own.
    lag: Duration,
}

pub(super) struct Every {
    pub limit: Limit,
    pub per: Option<usize>,
    latest: BTreeMap<Object, Beat>,
    /// When each silence is too long, unless it has been counted already.
    timers: BTreeSet<(Duration, Object)>,
    /// The processes that have entered the node, and their children.
    processes: BTreeSet<Process>,
}

fn silence(object: &Object) -> String {
    let whose = object.as_ref().map(|object| format!(" for {object}")).unwrap_or_default();
    format!("it had not come again{whose} after")
}

impl Every {
    pub fn new(limit: Limit, per: Option<usize>) -> Self {
        Self {
            limit,
            per,
            latest: BTreeMap::new(),
            timers: BTreeSet::new(),
            processes: BTreeSet::new(),
        }
    }

    pub fn beat(&mut self, object: Object, now: Time, record: &mut Record, scene: &mut Scene<'_>) {
        let mut lag = Duration::ZERO;
        self.processes.insert(scene.execution.process());
        if let Some(before) = self.latest.get(&object).copied() {
            let due = self.limit.due(before.time);
            let has_failed = due.is_some_and(|due| !self.timers.remove(&(due, object.clone())));
            let interval = now.since(before.time);
            let shortfall =
                self.limit.range.least.unwrap_or_default().saturating_sub(interval.most);
            lag = interval.stopped();
            match self.limit.measure(interval) {
                Fit::Long if has_failed || record.incomplete => {}
                Fit::Short if shortfall <= before.lag => {
                    lag += before.lag - shortfall;
                    let alone = Time { most: interval.most + before.lag, ..interval };
                    self.limit.doubt("it came again after", alone, record);
                }
                fit => self.limit.judge(fit, "it came again after", interval, record, scene),
            }
        } else if self.latest.len() == MAX_OBJECTS {
            return record
                .doubt(&format!("`per` has more than {MAX_OBJECTS} values to keep track of"));
        }
        self.timers.extend(self.limit.due(now).map(|due| (due, object.clone())));
        self.latest.insert(object, Beat { time: now, execution: scene.number, lag });
    }

    /// An entering may or may not have counted, so no interval that is under way can be judged.
    pub fn lose_track(&mut self) {
        self.latest.clear();
        self.timers.clear();
    }

    pub fn forked(&mut self, parent: Process, child: Process) {
        if self.processes.contains(&parent) {
            self.processes.insert(child);
        }
    }

    /// The objects of a process are gone with it. With the last one, a script around it may go on in silence.
    pub fn process_ended(&mut self, process: Process, now: Time, record: &mut Record) {
        if self.processes.remove(&process) && self.processes.is_empty() {
            self.finish(now, record);
            return self.lose_track();
        }
        let (first, last) = Datum::objects_of(process).into_inner();
        for (object, beat) in self.latest.extract_if(Some(first)..=Some(last), |_, _| true) {
            if let Some(due) = self.limit.due(beat.time) {
                self.timers.remove(&(due, object));
            }
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.timers.first().map(|&(due, _)| due)
    }

    pub fn tick(&mut self, now: Time, record: &mut Record) {
        while self.deadline().is_some_and(|due| due < now.least)
            && let Some((_, object)) = self.timers.pop_first()
        {
            // An entering that was missed may have broken the silence.
            if let Some(beat) = self.latest.get(&object).filter(|_| !record.incomplete) {
                self.limit.fail_overdue(&silence(&object), beat.execution, record);
            }
        }
    }

    /// The run ends `now`.
    pub fn finish(&mut self, now: Time, record: &mut Record) {
        for (_, object) in std::mem::take(&mut self.timers) {
            let so_far = self.latest.get(&object).map(|beat| now.since(beat.time));
            if let Some(so_far) = so_far.filter(|&so_far| self.limit.may_be_overdue(so_far)) {
                self.limit.doubt(&silence(&object), so_far, record);
            }
        }
    }
}
