//! Where each object stands in a list of steps.
//!
//! The common walk stands for every object that has no walk of its own. It stops at the first step with `per`, where
//! objects branch off. Without `per` it is the only walk.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::monitor::{Datum, Process, Time};

/// The value of `per`; `None` for the common walk.
pub(super) type Object = Option<Datum>;

fn objects_of(process: Process) -> RangeInclusive<Object> {
    let (first, last) = Datum::objects_of(process).into_inner();
    Some(first)..=Some(last)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Walk {
    /// When its turn at this step began, on a count of all turns.
    pub turn: u64,
    /// `$calls`
    pub calls: u64,
    pub captured: Vec<Option<Datum>>,
    pub deadline: Deadline,
    /// Whether a fork made it at this step.
    pub inherited: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Deadline {
    #[default]
    None,
    At(Time),
    /// As `At`, but letting it pass is no failure: an object that branched off has met it, or it is the parent's to meet.
    Met(Time),
    /// There is one, but the target has no clock.
    Unknown,
}

impl Deadline {
    /// When it is certain to have passed.
    fn time(self) -> Option<Duration> {
        self.due().map(|due| due.least)
    }

    pub fn due(self) -> Option<Time> {
        match self {
            Self::At(time) | Self::Met(time) => Some(time),
            Self::None | Self::Unknown => None,
        }
    }
}

pub(super) struct Walks {
    by_step: Vec<BTreeMap<Object, Walk>>,
    /// The step of each walk that has a deadline, earliest first.
    deadlines: BTreeMap<(Duration, Object), usize>,
    /// The first step with `per`.
    branch: Option<usize>,
    turns: u64,
}

impl Walks {
    pub fn new(steps: usize, branch: Option<usize>) -> Self {
        let mut walks = Self {
            by_step: vec![BTreeMap::new(); steps],
            deadlines: BTreeMap::new(),
            branch,
            turns: 0,
        };
        walks.restart(None, false);
        walks
    }

    /// No turn that has begun is later than this.
    pub fn latest_turn(&self) -> u64 {
        self.turns
    }

    pub fn at(&self, step: usize) -> &BTreeMap<Object, Walk> {
        &self.by_step[step]
    }

    /// The walk that `object` follows, if that waits at `step` since turn `horizon` or earlier.
    pub fn waiting(&self, step: usize, object: &Object, horizon: u64) -> Option<&Walk> {
        let branches = || {
            self.branch == Some(step)
                && !self.by_step.iter().any(|walks| walks.contains_key(object))
        };
        let walks = &self.by_step[step];
        walks
            .get(object)
            .or_else(|| walks.get(&None).filter(|_| branches()))
            .filter(|walk| walk.turn <= horizon)
    }

    pub fn put(&mut self, step: usize, object: Object, walk: Walk) {
        let Some(walks) = self.by_step.get_mut(step) else { return };
        if let Some(time) = walk.deadline.time() {
            self.deadlines.insert((time, object.clone()), step);
        }
        walks.insert(object, walk);
    }

    /// Gives `object` its turn at the step after `step`.
    pub fn advance(
        &mut self,
        step: usize,
        object: Object,
        captured: Vec<Option<Datum>>,
        deadline: Deadline,
    ) {
        self.take_out(step, &object);
        self.turns += 1;
        self.put(
            step + 1,
            object,
            Walk { turn: self.turns, captured, deadline, ..Walk::default() },
        );
    }

    /// Sends `object` back to the first step, since it may have come too late for `step`.
    pub fn give_up(&mut self, step: usize, object: Object, first_open: bool) {
        if self.take_out(step, &object) {
            self.restart(object, first_open);
        }
    }

    /// Ends the turn of `object` at `step`, and says whether it had a walk of its own there.
    fn take_out(&mut self, step: usize, object: &Object) -> bool {
        let walk = self.by_step[step].remove(object);
        if let Some(time) = walk.as_ref().and_then(|walk| walk.deadline.time()) {
            self.deadlines.remove(&(time, object.clone()));
        }
        if self.branch == Some(step)
            && let Some(common) = self.by_step[step].get_mut(&None)
            && let Deadline::At(time) = common.deadline
        {
            common.deadline = Deadline::Met(time);
        }
        walk.is_some()
    }

    pub fn fork(&mut self, parent: Process, child: Process) {
        for step in 0..self.by_step.len() {
            let originals = self.by_step[step].range(objects_of(parent));
            let copies: Vec<_> =
                originals.map(|(object, walk)| (object.clone(), walk.clone())).collect();
            for (object, walk) in copies {
                let deadline = walk.deadline.due().map_or(walk.deadline, Deadline::Met);
                let object = object.map(|object| object.in_process(child));
                self.put(step, object, Walk { deadline, inherited: true, ..walk });
            }
        }
    }

    pub fn forget_inherited(&mut self, process: Process) {
        for walks in &mut self.by_step {
            for (object, walk) in walks.extract_if(objects_of(process), |_, walk| walk.inherited) {
                if let Some(time) = walk.deadline.time() {
                    self.deadlines.remove(&(time, object));
                }
            }
        }
    }

    /// Where objects branch off at once, one at the first step needs a walk only to tell its new turn from
    /// the old one, which matters only if executions of the first step are `open`.
    fn restart(&mut self, object: Object, open: bool) {
        if object.is_none() || self.branch != Some(0) || open {
            self.turns += 1;
            self.put(0, object, Walk { turn: self.turns, ..Walk::default() });
        }
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.deadlines.keys().next().map(|(time, _)| *time)
    }

    /// Restarts one walk whose deadline is before `now`, and tells where it was.
    pub fn expire_one(
        &mut self,
        now: Duration,
        first_open: bool,
    ) -> Option<(usize, Object, Deadline)> {
        let ((_, object), step) =
            self.deadlines.first_entry().filter(|entry| entry.key().0 < now)?.remove_entry();
        let walk = self.by_step[step].remove(&object)?;
        self.restart(object.clone(), first_open);
        Some((step, object, walk.deadline))
    }
}
