//! The verdicts of a running session. The tracer tells of each requirement's own, and parents follow here.

use std::collections::HashMap;

use reqprobe_requirements::Hierarchy;
use reqprobe_requirements::report::{Report, RequirementReport, Verdict};

pub(super) struct Verdicts {
    positions: HashMap<String, usize>,
    own: Vec<Verdict>,
    hierarchy: Hierarchy,
}

impl Verdicts {
    pub(super) fn of(report: &Report) -> Self {
        Self {
            positions: report.requirements.iter().map(|it| it.id.clone()).zip(0..).collect(),
            own: report.requirements.iter().map(RequirementReport::own_verdict).collect(),
            hierarchy: report.hierarchy(),
        }
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &String> {
        self.positions.keys()
    }

    pub(super) fn set_own(&mut self, id: &str, verdict: Verdict) {
        if let Some(&at) = self.positions.get(id) {
            self.own[at] = verdict;
        }
    }

    pub(super) fn get(&self, id: &str) -> Option<Verdict> {
        let at = *self.positions.get(id)?;
        match self.hierarchy.children(at) {
            [] => Some(self.own[at]),
            _ => Some(self.hierarchy.rolled_up(self.own.clone())[at]),
        }
    }
}
