//! Turns a watch's questions at one node into the conditions of a pad's lane.

use reqprobe_probes::address::LoadBias;
use reqprobe_probes::pad::{Conditions, Obstacle, Point};
use reqprobe_probes::placement::{Probe, Role};
use reqprobe_probes::plan::{EntryPlan, EntryState, Expr};
use reqprobe_probes::watch::Cover;
use reqprobe_requirements::monitor::{Monitor, Routine};

use crate::bind::BoundNode;
use crate::bind::condition::Saved;

/// What a pad can do for one watch at one node.
#[derive(Clone)]
pub(super) struct Duty {
    routine: Routine,
    /// The probe by which the node is entered.
    pub entry: usize,
}

impl Duty {
    /// A forecast assumes that the monitor has the evidence that it wants.
    pub fn new(
        monitor: &dyn Monitor,
        watch: usize,
        node: &BoundNode,
        is_forecast: bool,
    ) -> Result<Self, Obstacle> {
        const EVERY_TIME: Obstacle = "a verification must see every execution of this node";
        let mut routine = monitor.routine(watch).ok_or(EVERY_TIME)?;
        routine.counts &= is_forecast || !routine.wants_evidence;
        if !routine.counts && routine.when.is_none() {
            return Err(EVERY_TIME);
        }
        if monitor.watches()[watch].reads("calls") {
            return Err("a condition reads `$calls`");
        }
        if node.instance.future.is_some() {
            return Err("the node belongs to a future");
        }
        let probes = &node.instance.probes;
        if probes.iter().any(|probe| matches!(probe.role, Role::Approach | Role::LoopBack)) {
            return Err("the node starts with a loop");
        }
        let mut entries = (0..probes.len()).filter(|&index| probes[index].role == Role::Enter);
        match (entries.next(), entries.next()) {
            (Some(entry), None) if probes[entry].guard.is_none() => Ok(Self { routine, entry }),
            _ => Err("the node has more than one way in"),
        }
    }

    pub fn counts(&self) -> bool {
        self.routine.counts
    }

    /// The questions that keep values from the entering, in the order of the lane's lists.
    fn keeping(&self) -> impl Iterator<Item = usize> {
        [self.routine.post, self.routine.throws].into_iter().flatten()
    }

    fn plans<'a>(
        &self,
        node: &'a BoundNode,
        question: usize,
        probe: usize,
    ) -> Result<(&'a EntryPlan, &'a Expr), Obstacle> {
        let bound = node.questions[question].as_ref().map_err(|_| "a condition does not fit it")?;
        bound.plans(self.entry, probe).ok_or("a condition reads the calling frame")
    }

    pub fn conditions(&self, node: &BoundNode, bias: LoadBias) -> Result<Conditions, Obstacle> {
        let probes = &node.instance.probes;
        let point =
            |probe: &Probe| Point { address: bias.loaded(probe.address), frame: probe.frame };
        let plan = |question: Option<usize>, probe| {
            question.map(|it| self.plans(node, it, probe).map(|(_, plan)| plan.clone())).transpose()
        };
        let mut conditions = Conditions {
            bias,
            entry: point(&probes[self.entry]),
            when: plan(self.routine.when, self.entry)?,
            only_filters: !self.counts(),
            pre: plan(self.routine.pre.filter(|_| self.counts()), self.entry)?,
            saved: None,
            exits: Vec::new(),
        };
        if !self.counts() || self.keeping().next().is_none() {
            return Ok(conditions);
        }
        let exits = Cover { entry: false, exits: true };
        let exits: Vec<_> = probes.iter().enumerate().filter(|(_, it)| exits.takes(it)).collect();
        let (Some(&(any_exit, _)), None) = (exits.first(), &node.instance.exits_unobservable)
        else {
            return Err("the node has no plain exit");
        };
        for &(index, probe) in &exits {
            if probe.role != Role::Return && probe.address == probes[self.entry].address {
                return Err("the node is left where it is entered");
            }
            conditions.exits.push((point(probe), plan(self.routine.post, index)?));
        }
        let slots = |question| match self.plans(node, question, any_exit)? {
            (EntryPlan { slots, copies }, _) if copies.is_empty() => Ok(slots.clone()),
            _ => Err("`old` needs a copy of more than single values"),
        };
        conditions.saved = Some(self.keeping().map(slots).collect::<Result<_, _>>()?);
        Ok(conditions)
    }

    /// By question, what the engine would have kept of an entering for which a pad kept `states`.
    pub fn saved(&self, node: &BoundNode, states: Vec<EntryState>) -> Vec<Saved> {
        let mut saved = vec![Saved::default(); node.questions.len()];
        for (question, state) in self.keeping().zip(states) {
            if let Ok(bound) = &node.questions[question] {
                saved[question] = bound.saved(self.entry, state);
            }
        }
        saved
    }
}
