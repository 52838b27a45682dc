//! Wraps a monitor, to record its events and to switch it off. A headless run has no such wrapper.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqprobe_channel::{Action, Effect, Event, Part};
use reqprobe_requirements::Place;
use reqprobe_requirements::monitor::{
    Datum, Execution, Exit, Lag, Monitor, Outcome, Process, Reply, Routine, Ticket, Time,
    Unfinished, Watch,
};
use reqprobe_requirements::report::{
    Evidence, StepReport, StubReport, Truth, Verdict, VerificationReport,
};

use super::journal::Journal;
use crate::engine::check::CheckId;

/// A value that monitors share with their owner. They are `Send`, although one thread uses them all.
#[derive(Default)]
pub(super) struct Shared<T>(Arc<Mutex<T>>);

impl<T> Shared<T> {
    pub fn get(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn share(&self) -> Self {
        Self(self.0.clone())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Switch {
    #[default]
    Installed,
    /// It only sees the ends of executions that had begun.
    Removed,
    /// Another monitor has taken its place, or none.
    Retired,
}

/// What can be changed about a monitor from outside.
#[derive(Default)]
pub(super) struct Controls {
    pub switch: Switch,
    pub part: Part,
    /// Where the verification is written by now, and then each of its steps.
    pub places: Vec<Option<Place>>,
}

pub(super) struct Observed {
    monitor: Box<dyn Monitor>,
    id: CheckId,
    controls: Shared<Controls>,
    journal: Shared<Journal>,
    /// The report after the event before, from which the next one's effect is told.
    before: VerificationReport,
}

impl Observed {
    pub fn new(
        monitor: Box<dyn Monitor>,
        id: CheckId,
        controls: Shared<Controls>,
        journal: Shared<Journal>,
    ) -> Self {
        Self { before: monitor.report(), monitor, id, controls, journal }
    }

    fn switch(&self) -> Switch {
        self.controls.get().switch
    }

    fn part(&self, step: Option<usize>) -> Part {
        Part { step, ..self.controls.get().part.clone() }
    }

    fn witness<'a>(&self, watch: usize, execution: &'a mut dyn Execution) -> Witness<'a> {
        let gathers = self.journal.get().steps_to(&self.part(Some(watch)));
        Witness { execution, gathers, judged: Vec::new() }
    }

    /// Gives the report before the latest event.
    fn advance(&mut self) -> VerificationReport {
        self.journal.get().changed.insert(self.id);
        std::mem::replace(&mut self.before, self.monitor.report())
    }

    /// Records what the monitor has just seen, unless it took no notice of it.
    fn record(&mut self, watch: usize, action: Action, stubbed: bool, witness: Witness) {
        let before = self.advance();
        let (after, unseen) = (&self.before, StepReport::default());
        let [old, new] = [&before, after].map(|report| report.steps.get(watch).unwrap_or(&unseen));
        let Witness { execution, judged, gathers } = witness;
        let questions = &self.monitor.watches()[watch].questions;
        let came_out = |label: &str, outcome: Truth| {
            judged.iter().any(|(question, evidence)| {
                evidence.outcome == outcome
                    && questions.get(*question).is_some_and(|asked| asked.label == label)
            })
        };
        let effect = if after.failures > before.failures {
            Effect::Failed
        } else if new.unknowns > old.unknowns {
            Effect::Unknown
        } else if stubbed {
            Effect::Stubbed
        } else if (new.entered, new.left, new.thrown) == (old.entered, old.left, old.thrown) {
            return;
        } else if new.verdict == Verdict::Passed && old.verdict != Verdict::Passed {
            Effect::Passed
        } else if came_out("pre", Truth::False) {
            Effect::Waits
        } else if ["pre", "post", "throws"].iter().any(|label| came_out(label, Truth::True)) {
            Effect::Held
        } else {
            Effect::None
        };
        // A write is entered and left at once, and samples that hold would crowd out all else.
        let node = &self.monitor.watches()[watch].node;
        let is_half = action == Action::Entered && self.monitor.watches()[watch].follows;
        let is_dull = node.interval().is_some() && effect == Effect::Held && !gathers;
        if !node.is_code() && (is_dull || is_half && effect == Effect::None) {
            return;
        }
        let action = if node.is_code() { action } else { Action::Came };
        let mut evidence = new_failures(&before, after);
        if gathers && evidence.is_empty() {
            evidence.extend(judged.into_iter().filter_map(|(question, evidence)| {
                let asked = questions.get(question)?;
                Some(Evidence {
                    condition: asked.label.clone(),
                    text: Some(asked.condition.to_string()),
                    failure: effect == Effect::Failed && evidence.outcome == Truth::False,
                    ..evidence
                })
            }));
        }
        let event = Event {
            time: execution.time().map(|time| time.least),
            part: self.part(Some(watch)),
            task: execution.task(),
            node: node.to_string(),
            action,
            effect,
            evidence,
            ..Event::default()
        };
        self.journal.get().record(event);
    }

    /// Records a failure that no execution caused.
    fn record_failure(&mut self, action: Action, time: Option<Duration>) {
        let before = self.advance();
        let after = &self.before;
        if after.failures > before.failures {
            let mut steps = before.steps.iter().zip(&after.steps);
            let step = steps.position(|(old, new)| new.failures > old.failures);
            let event = Event {
                time,
                part: self.part(step),
                node: step.map_or(after.kind.to_string(), |at| after.steps[at].node.to_string()),
                action,
                effect: Effect::Failed,
                evidence: new_failures(&before, after),
                ..Event::default()
            };
            self.journal.get().record(event);
        }
    }
}

fn new_failures(before: &VerificationReport, after: &VerificationReport) -> Vec<Evidence> {
    fn failures(report: &VerificationReport) -> impl Iterator<Item = &Evidence> {
        let of_steps = report.steps.iter().flat_map(|step| &step.evidence);
        of_steps.chain(&report.evidence).filter(|evidence| evidence.failure)
    }
    if after.failures == before.failures {
        return Vec::new();
    }
    failures(after).filter(|new| failures(before).all(|old| old != *new)).cloned().collect()
}

#[deny(clippy::missing_trait_methods, reason = "a default would hide the monitor's own")]
impl Monitor for Observed {
    fn watches(&self) -> &[Watch] {
        self.monitor.watches()
    }

    fn wants(&self, watch: usize) -> bool {
        self.switch() == Switch::Installed && self.monitor.wants(watch)
    }

    fn may_want(&self, watch: usize, lagging: &[bool]) -> bool {
        self.switch() == Switch::Installed && self.monitor.may_want(watch, lagging)
    }

    fn awaits_end(&self) -> bool {
        self.monitor.awaits_end()
    }

    fn generation(&self) -> u64 {
        self.monitor.generation() << 1 | u64::from(self.switch() == Switch::Installed)
    }

    fn entered(&mut self, watch: usize, execution: &mut dyn Execution) -> Reply {
        let mut witness = self.witness(watch, execution);
        let reply = self.monitor.entered(watch, &mut witness);
        let stubbed = reply.returns.is_some() || !reply.assignments.is_empty();
        self.record(watch, Action::Entered, stubbed, witness);
        reply
    }

    fn exited(&mut self, watch: usize, ticket: Ticket, exit: Exit, execution: &mut dyn Execution) {
        if self.switch() == Switch::Retired {
            return;
        }
        let action = match exit {
            Exit::Left => Action::Left,
            Exit::Threw => Action::Threw,
            Exit::Lost(_) => Action::Lost,
        };
        let mut witness = self.witness(watch, execution);
        self.monitor.exited(watch, ticket, exit, &mut witness);
        self.record(watch, action, false, witness);
    }

    /// The target must stand at the event for which it pauses, so nothing is told late.
    fn routine(&self, watch: usize) -> Option<Routine> {
        let is_stepped = self.journal.get().steps_to(&self.part(Some(watch)));
        let routine = self.monitor.routine(watch).filter(|_| !is_stepped)?;
        Some(Routine { lag: Lag::Never, ..routine })
    }

    fn count(&mut self, watch: usize, entered: u64, left: u64) {
        if self.switch() == Switch::Installed {
            self.monitor.count(watch, entered, left);
            self.advance();
        }
    }

    fn ticket(&self, watch: usize, age: Option<u64>) -> Ticket {
        self.monitor.ticket(watch, age)
    }

    fn unobservable(&mut self, watch: usize, reason: String) {
        self.monitor.unobservable(watch, reason);
        self.advance();
    }

    fn incomplete(&mut self, watch: usize, reason: String) {
        self.monitor.incomplete(watch, reason);
        self.advance();
    }

    fn unfinished(&mut self, watch: usize, ticket: Ticket, how: Unfinished) {
        if self.switch() != Switch::Retired {
            self.monitor.unfinished(watch, ticket, how);
            self.advance();
        }
    }

    fn found(&mut self, watch: usize, execution: &mut dyn Execution) {
        self.monitor.found(watch, execution);
        self.record_failure(Action::Came, execution.time().map(|time| time.least));
    }

    fn reset(&mut self) {
        self.monitor.reset();
        self.advance();
    }

    fn join_late(&mut self) {
        self.monitor.join_late();
    }

    fn forked(&mut self, parent: Process, child: Process) {
        self.monitor.forked(parent, child);
    }

    fn process_ended(&mut self, process: Process) {
        self.monitor.process_ended(process);
    }

    fn deadline(&self) -> Option<Duration> {
        self.monitor.deadline().filter(|_| self.switch() == Switch::Installed)
    }

    fn tick(&mut self, now: Time) {
        self.monitor.tick(now);
        self.record_failure(Action::Late, Some(now.least));
    }

    fn finish(&mut self, complete: bool) {
        let switch = self.switch();
        if switch != Switch::Retired {
            self.monitor.finish(complete && switch == Switch::Installed);
            self.record_failure(Action::Ended, None);
        }
    }

    fn verdict(&self) -> Verdict {
        self.monitor.verdict()
    }

    fn report(&self) -> VerificationReport {
        let mut report = self.monitor.report();
        let of_steps = report.steps.iter_mut().map(|step| &mut step.written);
        let written = [&mut report.written].into_iter().chain(of_steps);
        written.zip(&self.controls.get().places).for_each(|(old, new)| old.clone_from(new));
        report
    }

    /// What a retired monitor has changed stays in the report.
    fn stubs(&self) -> Vec<(usize, StubReport)> {
        let mut stubs = self.monitor.stubs();
        stubs.retain(|(_, stub)| stub.stubbed > 0 || self.switch() != Switch::Retired);
        stubs
    }
}

/// Passes a monitor's questions on, and notes the answers.
struct Witness<'a> {
    execution: &'a mut dyn Execution,
    /// Whether to note values too, which is slow. Monitors keep only a sample of those.
    gathers: bool,
    judged: Vec<(usize, Evidence)>,
}

#[deny(clippy::missing_trait_methods, reason = "a default would hide the execution's own")]
impl Execution for Witness<'_> {
    fn test(&mut self, question: usize, variables: &[Option<Datum>]) -> Outcome {
        let answer = self.execution.test(question, variables);
        let (outcome, reason) = match &answer {
            Outcome::True => (Truth::True, None),
            Outcome::False => (Truth::False, None),
            Outcome::Unknown(reason) => (Truth::Unknown, Some(reason.clone())),
        };
        let seen = self.gathers.then(|| self.execution.evidence(question, variables, false));
        self.judged.push((question, Evidence { outcome, reason, ..seen.unwrap_or_default() }));
        answer
    }

    fn value(&mut self, question: usize, variables: &[Option<Datum>]) -> Result<Datum, String> {
        self.execution.value(question, variables)
    }

    fn evidence(
        &mut self,
        question: usize,
        variables: &[Option<Datum>],
        backtrace: bool,
    ) -> Evidence {
        self.execution.evidence(question, variables, backtrace)
    }

    fn time(&mut self) -> Option<Time> {
        self.execution.time()
    }

    fn task(&mut self) -> Option<String> {
        self.execution.task()
    }

    fn process(&self) -> Process {
        self.execution.process()
    }

    fn is_cut_off(&self) -> bool {
        self.execution.is_cut_off()
    }

    fn serial(&self) -> u64 {
        self.execution.serial()
    }

    fn is_last(&self) -> bool {
        self.execution.is_last()
    }
}
