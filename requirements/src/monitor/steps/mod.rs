//! Checks that steps happen in order.

mod stage;
mod walks;

use std::time::Duration;

use super::record::Scene;
use super::{
    Datum, Execution, Exit, Lag, Monitor, Outcome, Process, Reply, Routine, Ticket, Time,
    Unfinished, Watch,
};
use crate::Span;
use crate::model::Steps;
use crate::report::{Evidence, Kind, StepReport, Truth, Verdict, VerificationReport};
use stage::Stage;
use walks::{Deadline, Object, Walk, Walks};

const NO_CLOCK: &str = "`within` needs the time, and this target has no clock";

/// An execution's bid to pass a step.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    party: Party,
    /// The latest turn that had begun on entering. Later ones are not this execution's to pass.
    horizon: u64,
    variables: Vec<Option<Datum>>,
    captured: Vec<(usize, Option<Datum>)>,
}

/// The walks for which a step's conditions are asked.
#[derive(Clone, Debug)]
enum Party {
    One(Object),
    /// All that wait there, when the step has no `per` and reads nothing in which they differ.
    All,
}

pub(super) struct StepsMonitor {
    name: String,
    span: Span,
    watches: Vec<Watch>,
    stages: Vec<Stage>,
    walks: Walks,
    /// The serial of the latest execution, and its horizon.
    current: Option<(u64, u64)>,
    wanted: Vec<bool>,
    generation: u64,
}

impl StepsMonitor {
    pub fn new(list: &Steps) -> Self {
        let mut captured = Vec::new();
        let (mut watches, stages): (Vec<_>, Vec<_>) = list
            .steps
            .iter()
            .enumerate()
            .map(|(index, step)| Stage::new(index, step, &mut captured))
            .unzip();
        let timed = stages.iter().any(|stage| stage.within.is_some());
        watches.iter_mut().for_each(|watch| watch.timed = timed);
        let mut monitor = Self {
            name: list.name.clone().unwrap_or_default(),
            span: list.span.clone(),
            walks: Walks::new(stages.len(), stages.iter().position(|stage| stage.per.is_some())),
            current: None,
            wanted: vec![false; stages.len()],
            generation: 0,
            watches,
            stages,
        };
        monitor.rearm();
        monitor
    }

    fn is_done(&self) -> bool {
        self.stages.last().is_some_and(|last| last.passed)
    }

    fn rearm(&mut self) {
        for step in 0..self.stages.len() {
            // A deadline can pass unnoticed between two events, and then it is the first step's turn.
            let may_restart = step == 0 && self.walks.next_deadline().is_some();
            let has_turn = may_restart || !self.walks.at(step).is_empty();
            let wanted = has_turn && !self.is_done() && !self.stages[step].record.blind;
            self.generation +=
                u64::from(std::mem::replace(&mut self.wanted[step], wanted) != wanted);
        }
    }

    fn catch_up(&mut self, execution: &mut dyn Execution) {
        if let Some(now) = self.deadline().and_then(|_| execution.time()) {
            self.tick(now);
        }
    }

    fn objects(&self, step: usize, party: &Party, horizon: u64) -> impl Iterator<Item = Object> {
        let (one, all) = match party {
            Party::One(object) => {
                (self.walks.waiting(step, object, horizon).map(|_| object.clone()), None)
            }
            Party::All => (
                None,
                Some(self.walks.at(step).iter().filter(move |(_, walk)| walk.turn <= horizon)),
            ),
        };
        one.into_iter().chain(all.into_iter().flatten().map(|(object, _)| object.clone()))
    }

    /// Whom this execution concerns.
    fn parties(&mut self, step: usize, number: u64, execution: &mut dyn Execution) -> Vec<Party> {
        let (watch, stage) = (&self.watches[step], &mut self.stages[step]);
        let Some(per) = stage.per else {
            let each = || self.walks.at(step).keys().cloned().map(Party::One).collect();
            return if stage.personal { each() } else { vec![Party::All] };
        };
        let mut scene = Scene { watch, execution, variables: &[], number };
        match scene.object(per) {
            Ok(object) => return vec![Party::One(Some(object))],
            Err(_) if scene.test(stage.checks.when) == Outcome::False => {}
            Err(reason) => {
                stage.record.entered = number;
                stage.record.unknown(&mut scene, Some(per), reason);
            }
        }
        Vec::new()
    }

    /// Counts a call for `party` and gives its variables, if it has its turn.
    fn reach(&mut self, step: usize, party: &Party, horizon: u64) -> Option<Vec<Option<Datum>>> {
        let object = self.objects(step, party, horizon).next()?;
        let walk = self.walks.waiting(step, &object, horizon)?;
        let calls = self.stages[step].record.calls(walk.calls + 1);
        let variables = std::iter::once(calls).chain(walk.captured.iter().cloned()).collect();
        self.stages[step].reached += 1;
        if self.stages[step].counts {
            let walk = Walk { calls: walk.calls + 1, ..walk.clone() };
            self.walks.put(step, object, walk);
        }
        Some(variables)
    }

    fn pass(&mut self, step: usize, claim: &Claim, execution: &mut dyn Execution) {
        let next_within = self.stages.get(step + 1).and_then(|next| next.within);
        let now = next_within.or(self.stages[step].within).and_then(|_| execution.time());
        let next_deadline = match (next_within, now) {
            (None, _) => Deadline::None,
            (Some(within), Some(now)) => Deadline::At(now.after(within)),
            (Some(_), None) => Deadline::Unknown,
        };
        for object in self.objects(step, &claim.party, claim.horizon).collect::<Vec<_>>() {
            let Some(walk) = self.walks.waiting(step, &object, claim.horizon) else { continue };
            if walk.deadline == Deadline::Unknown
                || (walk.deadline != Deadline::None && now.is_none())
            {
                self.stages[step].record.doubt(NO_CLOCK);
                continue;
            }
            let limit = now.zip(walk.deadline.due()).zip(self.stages[step].within);
            if let Some(doubt) = limit.and_then(|((now, due), limit)| now.doubt_about(due, limit)) {
                self.stages[step].record.doubt(&doubt);
                self.walks.give_up(step, object, self.stages[0].open > 0);
                continue;
            }
            let mut captured = walk.captured.clone();
            for (slot, value) in &claim.captured {
                captured.resize(captured.len().max(slot + 1), None);
                captured[*slot].clone_from(value);
            }
            self.stages[step].passed = true;
            self.walks.advance(step, object, captured, next_deadline);
        }
        self.rearm();
    }

    fn step_report(&self, step: usize) -> StepReport {
        let (watch, stage) = (&self.watches[step], &self.stages[step]);
        let waiting_for = (stage.verdict() == Verdict::Pending).then(|| {
            if self.stages[..step].last().is_some_and(|before| !before.passed) {
                return format!("step {step} to pass");
            }
            let event =
                stage.record.waiting_for(watch, stage.checks, stage.reached, stage.open > 0);
            let mut objects = self.walks.at(step).keys().flatten();
            match (stage.per, objects.next()) {
                (Some(per), Some(object)) if step > 0 => {
                    let others = if objects.next().is_some() {
                        " or another that came this far"
                    } else {
                        ""
                    };
                    format!("{event}, with `{}` = {object}{others}", watch.questions[per].condition)
                }
                _ => event,
            }
        });
        StepReport { waiting_for, ..stage.report(watch) }
    }
}

impl Monitor for StepsMonitor {
    fn watches(&self) -> &[Watch] {
        &self.watches
    }

    fn wants(&self, watch: usize) -> bool {
        self.wanted[watch]
    }

    fn may_want(&self, step: usize, lagging: &[bool]) -> bool {
        // A step that has passed gives the next its turn, and may start a deadline that brings the first back.
        let may_restart = self.watches[0].timed && lagging.contains(&true);
        let first = lagging[..step].iter().rposition(|&lags| !lags).map_or(0, |before| before + 1);
        let has_turn = self.wanted[first..=step].contains(&true) || first == 0 && may_restart;
        has_turn && !self.is_done() && !self.stages[step].record.blind
    }

    fn generation(&self) -> u64 {
        self.generation
    }

    fn entered(&mut self, step: usize, execution: &mut dyn Execution) -> Reply {
        let horizon = match self.current {
            Some((serial, horizon)) if serial == execution.serial() => horizon,
            _ => {
                self.catch_up(execution);
                self.current.insert((execution.serial(), self.walks.latest_turn())).1
            }
        };
        if !self.wanted[step] {
            return Reply::default();
        }
        let number = self.stages[step].record.entered + 1;
        let mut claims = Vec::new();
        for party in self.parties(step, number, execution) {
            let Some(variables) = self.reach(step, &party, horizon) else { continue };
            let mut scene =
                Scene { watch: &self.watches[step], execution, variables: &variables, number };
            if self.stages[step].admits(&mut scene) {
                let captured = self.stages[step].capture(&mut scene);
                claims.push(Claim { party, horizon, variables, captured });
            }
        }
        let Some(first) = claims.first().filter(|_| self.watches[step].follows) else {
            claims.iter().for_each(|claim| self.pass(step, claim, execution));
            return Reply::default();
        };
        self.stages[step].open += 1;
        let ticket = Ticket {
            variables: first.variables.clone(),
            execution: number,
            judged: true,
            claims,
            ..Ticket::default()
        };
        Reply { follow: Some(ticket), ..Reply::default() }
    }

    fn exited(
        &mut self,
        step: usize,
        mut ticket: Ticket,
        exit: Exit,
        execution: &mut dyn Execution,
    ) {
        self.stages[step].open = self.stages[step].open.saturating_sub(1);
        if !matches!(exit, Exit::Lost(_)) {
            self.catch_up(execution);
        }
        // A child leaves the nodes that its parent had entered, with its own copies of the objects.
        for claim in &mut ticket.claims {
            if let Party::One(object) = &mut claim.party
                && self.stages[step].per.is_some()
            {
                *object = object.take().map(|object| object.in_process(execution.process()));
            }
        }
        ticket
            .claims
            .retain(|claim| self.objects(step, &claim.party, claim.horizon).next().is_some());
        if ticket.claims.is_empty() || !self.wanted[step] {
            return;
        }
        let stage = &mut self.stages[step];
        stage.record.count_exit(&exit);
        if let Exit::Lost(reason) = &exit {
            stage.record.doubt(reason);
        }
        let Some(question) = stage.checks.at(&exit) else { return };
        for claim in &ticket.claims {
            let (watch, number) = (&self.watches[step], ticket.execution);
            let mut scene = Scene { watch, execution, variables: &claim.variables, number };
            if self.stages[step].record.demand(&mut scene, question, |evidence| evidence) {
                self.pass(step, claim, execution);
            }
        }
    }

    fn unfinished(&mut self, step: usize, _ticket: Ticket, how: Unfinished) {
        self.stages[step].record.count_unfinished(how);
    }

    fn routine(&self, step: usize) -> Option<Routine> {
        let Stage { checks, per, passed, .. } = &self.stages[step];
        let (lag, pre) = match (per, passed) {
            (None, false) => (Lag::WhileWaiting, checks.pre),
            _ => (Lag::Always, None),
        };
        Some(Routine { when: checks.when, lag, pre, ..Routine::default() })
    }

    fn unobservable(&mut self, watch: usize, reason: String) {
        if !self.is_done() {
            self.stages[watch].record.go_blind(reason);
            self.rearm();
        }
    }

    fn incomplete(&mut self, watch: usize, reason: String) {
        if !self.is_done() {
            self.stages[watch].record.miss(reason);
        }
    }

    fn forked(&mut self, parent: Process, child: Process) {
        if !self.is_done() {
            self.walks.fork(parent, child);
        }
    }

    fn process_ended(&mut self, process: Process) {
        self.walks.forget_inherited(process);
        self.rearm();
    }

    fn deadline(&self) -> Option<Duration> {
        self.walks.next_deadline().filter(|_| !self.is_done())
    }

    fn tick(&mut self, now: Time) {
        if self.is_done() {
            return;
        }
        let first_open = self.stages[0].open > 0;
        while let Some((step, object, deadline)) = self.walks.expire_one(now.least, first_open) {
            let stage = &mut self.stages[step];
            // A step that cannot be seen may have been in time.
            if let (Deadline::At(due), Some(within), false) =
                (deadline, stage.within, stage.record.incomplete)
            {
                stage.record.fail(|| missed(step, &object, within, due.most));
            }
        }
        self.rearm();
    }

    fn verdict(&self) -> Verdict {
        let Some(blocking) = self.stages.iter().position(|stage| !stage.passed) else {
            return Verdict::Passed;
        };
        // One object has passed the earlier steps, but another may have done so unseen, and gone on.
        // Or the only walk passed one of them earlier than was seen, and a later step meanwhile.
        let strands = |step: usize| {
            let record = &self.stages[step].record;
            record.incomplete && !(record.blind && self.walks.at(step).is_empty())
        };
        let floor = if (0..blocking).any(strands) { Verdict::Unknown } else { Verdict::Pending };
        self.stages[blocking].verdict().max(floor)
    }

    fn report(&self) -> VerificationReport {
        VerificationReport {
            kind: Kind::Steps,
            name: self.name.clone(),
            written: Some(self.span.place()),
            verdict: self.verdict(),
            reason: self
                .stages
                .iter()
                .find(|stage| stage.passed && stage.record.incomplete && !self.is_done())
                .and_then(|stage| stage.record.reason.clone()),
            failures: self.stages.iter().map(|stage| stage.record.failures).sum(),
            steps: (0..self.stages.len()).map(|step| self.step_report(step)).collect(),
            ..VerificationReport::default()
        }
    }
}

fn missed(step: usize, object: &Object, within: Duration, due: Duration) -> Evidence {
    let (start, within) =
        (due.saturating_sub(within).as_secs_f64(), humantime::format_duration(within).to_string());
    let whose = object.as_ref().map(|object| format!(" for {object}")).unwrap_or_default();
    Evidence {
        condition: "within".into(),
        outcome: Truth::False,
        message: Some(format!(
            "step {step} passed{whose} at {start:.3} s, and this one did not follow within {within}"
        )),
        text: Some(within),
        ..Evidence::default()
    }
}
