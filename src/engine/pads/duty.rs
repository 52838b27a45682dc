//! Turns a watch's questions at one node into the conditions of a pad's lane.

use reqprobe_probes::address::LoadBias;
use reqprobe_probes::pad::{Conditions, Exit, Obstacle, Point, Question, Work};
use reqprobe_probes::placement::{Probe, Role};
use reqprobe_probes::plan::{EntryPlan, EntryState, Expr, Fact, Op};
use reqprobe_probes::watch::{Cover, NodeId};
use reqprobe_requirements::monitor::{Lag, Moment, Routine, Wants, Watch};

use crate::bind::BoundNode;
use crate::bind::condition::Saved;

pub(super) const EVERY_TIME: Obstacle = "a verification must stop at every execution of this node";

/// A way in which a lane can serve a watch. Each passes over the executions whose `when` is false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Mode {
    /// Counts those in which everything holds, and stops at the others.
    Count,
    /// Logs those whose `pre` is false, and stops at the others.
    Wait,
    /// Logs them all.
    Log,
    /// Stops at them all.
    Stop,
}

impl Mode {
    /// Those that can serve a watch, the best first. A forecast assumes that the monitor has the
    /// evidence that it wants.
    pub fn all(routine: Routine, is_forecast: bool) -> &'static [Self] {
        use Mode::{Count, Log, Stop, Wait};
        let lacks_evidence = routine.wants_evidence && !is_forecast;
        match routine.lag {
            Lag::Never if routine.counts && !lacks_evidence => &[Count, Stop],
            Lag::Never => &[Stop],
            // A log is never given up for counting, so it is no way to get the first evidence.
            Lag::Always if lacks_evidence && routine.when.is_none() => &[],
            Lag::Always if lacks_evidence => &[Stop, Log],
            Lag::Always if routine.counts => &[Count, Log, Stop],
            Lag::Always => &[Log, Stop],
            Lag::WhileWaiting if routine.pre.is_some() => &[Wait, Log, Stop],
            Lag::WhileWaiting => &[Stop, Log],
        }
    }
}

/// Where a node is in one address space.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub node: NodeId,
    pub bias: LoadBias,
    pub thread_block: Option<i64>,
}

/// What a pad does for one watch at one node.
pub(super) struct Duty {
    pub mode: Mode,
    routine: Routine,
    /// The probe by which the node is entered, and those of the lane's exits.
    pub entry: usize,
    pub exits: Vec<usize>,
    /// The questions that keep values from the entering, in the order of the lane's lists.
    keeping: Vec<usize>,
}

impl Duty {
    pub fn new(
        mode: Mode,
        routine: Routine,
        watch: &Watch,
        node: &BoundNode,
    ) -> Result<Self, Obstacle> {
        if node.instance.future.is_some() {
            return Err("the node belongs to a future");
        }
        let probes = &node.instance.probes;
        if probes.iter().any(|probe| matches!(probe.role, Role::Approach | Role::LoopBack)) {
            return Err("the node starts with a loop");
        }
        let mut entries = (0..probes.len()).filter(|&index| probes[index].role == Role::Enter);
        let entry = match (entries.next(), entries.next()) {
            (Some(entry), None) if probes[entry].guard.is_none() => entry,
            _ => return Err("the node has more than one way in"),
        };
        let mut duty = Self { mode, routine, entry, exits: Vec::new(), keeping: Vec::new() };
        if !watch.follows || matches!(mode, Mode::Wait | Mode::Stop) {
            return Ok(duty);
        }
        duty.keeping.extend(asked_at(watch, Moment::Leave).chain(asked_at(watch, Moment::Throw)));
        let exits = Cover { entry: false, exits: true };
        duty.exits.extend((0..probes.len()).filter(|&index| exits.takes(&probes[index])));
        if duty.exits.is_empty() || node.instance.exits_unobservable.is_some() {
            return Err("the node has no plain exit");
        }
        let is_at_entry =
            |it: &Probe| it.role != Role::Return && it.address == probes[entry].address;
        if duty.exits.iter().any(|&exit| is_at_entry(&probes[exit])) {
            return Err("the node is left where it is entered");
        }
        Ok(duty)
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

    fn question(
        &self,
        watch: &Watch,
        node: &BoundNode,
        index: usize,
        probe: usize,
    ) -> Result<Question, Obstacle> {
        let Routine { pre, post, lag, .. } = self.routine;
        let stops_if = match self.mode {
            Mode::Wait if pre == Some(index) => Some(true),
            _ => (lag == Lag::Always && [pre, post].contains(&Some(index))).then_some(false),
        };
        let is_explained = !matches!(watch.questions[index].wants, Wants::Identity);
        let plan = self.plans(node, index, probe)?.1.clone();
        Ok(Question { index, plan, stops_if, is_explained })
    }

    /// With `filters`, the pad itself passes over the executions whose `when` is false.
    pub fn conditions(
        &self,
        watch: &Watch,
        node: &BoundNode,
        place: Place,
        filters: bool,
    ) -> Result<Conditions, Obstacle> {
        // `$calls` counts those too.
        let when = self.routine.when.filter(|_| filters && !watch.reads("calls"));
        if self.mode == Mode::Stop && when.is_none() {
            return Err(EVERY_TIME);
        }
        if self.mode == Mode::Count && (watch.reads("calls") || when != self.routine.when) {
            return Err("a condition reads `$calls`");
        }
        let mut questions = Vec::new();
        for index in asked_at(watch, Moment::Enter).filter(|_| self.mode != Mode::Stop) {
            if when != Some(index) {
                questions.push(self.question(watch, node, index, self.entry)?);
            } else if self.mode != Mode::Count {
                let plan = Expr::integer(true);
                questions.push(Question { index, plan, stops_if: None, is_explained: false });
            }
        }
        let probes = &node.instance.probes;
        let point = |it: &Probe| Point { address: place.bias.loaded(it.address), frame: it.frame };
        let exit = |&probe: &usize| {
            let asked = asked_at(watch, Moment::Leave).next();
            let question = asked.map(|it| self.question(watch, node, it, probe)).transpose()?;
            let is_return = probes[probe].role == Role::Return;
            Ok(Exit { point: point(&probes[probe]), is_return, question })
        };
        let saved = self.exits.first().map(|&any_exit| {
            let kept = |&index: &usize| Ok((index, self.plans(node, index, any_exit)?.0.clone()));
            self.keeping.iter().map(kept).collect::<Result<Vec<_>, Obstacle>>()
        });
        let mut conditions = Conditions {
            node: place.node.index(),
            bias: place.bias,
            thread_block: place.thread_block,
            entry: point(&probes[self.entry]),
            when: when
                .map(|it| self.plans(node, it, self.entry))
                .transpose()?
                .map(|it| it.1.clone()),
            work: Work::Stop,
            questions,
            saved: saved.transpose()?,
            exits: self.exits.iter().map(exit).collect::<Result<_, Obstacle>>()?,
        };
        conditions.work = match self.mode {
            Mode::Count => Work::Count,
            Mode::Wait | Mode::Log => {
                Work::Log { is_timed: watch.timed || reads_time(&conditions) }
            }
            Mode::Stop => Work::Stop,
        };
        Ok(conditions)
    }

    /// By question, what the engine would have kept of an entering for which a pad kept `states`.
    pub fn saved(&self, node: &BoundNode, states: Vec<EntryState>) -> Vec<Saved> {
        let mut saved = vec![Saved::default(); node.questions.len()];
        for (&question, state) in self.keeping.iter().zip(states) {
            if let Ok(bound) = &node.questions[question] {
                saved[question] = bound.saved(self.entry, state);
            }
        }
        saved
    }
}

fn asked_at(watch: &Watch, moment: Moment) -> impl Iterator<Item = usize> {
    (0..watch.questions.len()).filter(move |&index| watch.questions[index].moment == moment)
}

fn reads_time(Conditions { questions, saved, exits, .. }: &Conditions) -> bool {
    let questions = questions.iter().chain(exits.iter().filter_map(|exit| exit.question.as_ref()));
    let kept = saved.iter().flatten().flat_map(|(_, plan)| plan.slots.iter().chain(&plan.copies));
    let mut plans = questions.map(|question| &question.plan).chain(kept);
    plans.any(|plan| plan.contains(|op| matches!(op, Op::Ask { fact: Fact::Time, .. })))
}
