//! One monitor, with the code that it watches.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use reqprobe_probes::target::ThreadId;
use reqprobe_probes::watch::{Interest, NodeId};
use reqprobe_requirements::monitor::Monitor;
use reqprobe_requirements::report::{Kind, StubReport, Verdict, VerificationReport};

use super::data::Readings;
use crate::bind::{BoundNode, Link, Scope};

const UNSEARCHED: &str = "its library was neither loaded nor found, so its names may be wrong; \
    give the library's path as `module`";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct CheckId(pub usize);

/// A verification or a stub.
pub(super) struct Check {
    pub monitor: Box<dyn Monitor>,
    pub kind: Kind,
    pub scope: Scope,
    /// One for each watch, as are `nodes` and `interests`.
    pub links: Vec<Link>,
    pub nodes: Vec<Vec<NodeId>>,
    pub interests: Vec<Interest>,
    /// Which watches are told of their executions late, from a pad's log.
    pub lagging: Vec<bool>,
    /// Whether any may be.
    pub may_lag: bool,
    /// Whether the dispatcher has it among those to look at again.
    pub is_touched: bool,
    /// The index of its requirement. A stub has none.
    pub entry: Option<usize>,
    /// What the monitor last said of itself.
    pub seen: Option<Seen>,
    /// The tests that have exercised it. `None` stands for what ran outside any.
    pub tests: BTreeSet<Option<Rc<str>>>,
    pub entrants: Entrants,
    /// By watch, of those on data.
    pub readings: BTreeMap<usize, Readings>,
}

/// Who has entered a check's nodes. A pad counts for each thread and copy of a node apart, so the
/// order of what it has counted is known only while there is one of each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entrants {
    Nobody,
    One(ThreadId, *const BoundNode),
    Several,
}

impl Entrants {
    pub fn add(&mut self, thread: ThreadId, node: &BoundNode) {
        let new = Self::One(thread, node);
        *self = if *self == Self::Nobody || *self == new { new } else { Self::Several };
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Seen {
    pub generation: u64,
    pub verdict: Verdict,
    pub deadline: Option<Duration>,
}

impl Check {
    pub fn new(
        monitor: Box<dyn Monitor>,
        scope: Scope,
        links: Vec<Link>,
        entry: Option<usize>,
    ) -> Self {
        let (nodes, interests) = (vec![Vec::new(); links.len()], vec![Interest::None; links.len()]);
        Self {
            kind: monitor.report().kind,
            lagging: vec![false; links.len()],
            // Watchpoints and samples cannot be armed ahead, nor put in order with a log.
            may_lag: monitor.watches().iter().all(|watch| watch.node.is_code()),
            is_touched: false,
            monitor,
            scope,
            links,
            nodes,
            interests,
            entry,
            seen: None,
            tests: BTreeSet::new(),
            entrants: Entrants::Nobody,
            readings: BTreeMap::new(),
        }
    }

    pub fn state(&self) -> Seen {
        Seen {
            generation: self.monitor.generation(),
            verdict: self.monitor.verdict(),
            deadline: self.monitor.deadline(),
        }
    }

    /// Whether the code of a watch matters now. An object must be known before its watch has its turn.
    pub fn wants_code(&self, watch: usize) -> bool {
        self.links[watch].has_edges() || self.monitor.wants(watch)
    }

    /// Whether it may matter by now, if the logs have news.
    pub fn may_want_code(&self, watch: usize) -> bool {
        self.links[watch].has_edges() || self.monitor.may_want(watch, &self.lagging)
    }

    /// Makes the dispatcher ask again what it wants.
    pub fn forget_wants(&mut self) {
        self.seen = self.seen.map(|seen| Seen { generation: u64::MAX, ..seen });
    }

    /// A step may get its turn at any moment once the one before it has its own.
    pub fn interest(&self, watch: usize) -> Interest {
        match watch.checked_sub(1) {
            _ if self.may_want_code(watch) => Interest::Now,
            Some(before) if self.monitor.may_want(before, &self.lagging) => Interest::Soon,
            _ => Interest::None,
        }
    }

    pub fn finish(&mut self, complete: bool) {
        self.monitor.finish(complete);
        // What says that something never happens would pass for a library that is misspelt.
        if self.kind != Kind::Steps && self.monitor.verdict() == Verdict::Passed {
            for watch in (0..self.links.len()).filter(|&watch| self.links[watch].is_unsearched()) {
                self.monitor.unobservable(watch, UNSEARCHED.to_owned());
            }
        }
    }

    pub fn report(&self) -> VerificationReport {
        let mut report = self.monitor.report();
        self.links.iter().zip(&mut report.steps).for_each(|(link, step)| link.describe(step));
        self.readings
            .iter()
            .for_each(|(&watch, readings)| readings.describe(&mut report.steps[watch]));
        report
    }

    pub fn stubs(&self) -> impl Iterator<Item = StubReport> {
        self.monitor.stubs().into_iter().map(|(watch, stub)| StubReport {
            location: self.links[watch].location(),
            requirement: self.entry.map(|_| self.scope.requirement.clone()),
            ..stub
        })
    }
}
