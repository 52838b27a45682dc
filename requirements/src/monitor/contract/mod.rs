//! Checks that conditions and limits of time hold at every execution of a node.

mod every;
mod limit;
mod takes;

use std::time::Duration;

use super::record::{Checks, Record, Scene};
use super::{
    Execution, Exit, Lag, Monitor, Outcome, Process, Reply, Routine, Ticket, Time, Unfinished,
    Wants, Watch,
};
use crate::condition::{ExprKind, Special};
use crate::model::Contract;
use crate::report::{Evidence, Kind, StepReport, Verdict, VerificationReport};
use every::Every;
use limit::{Limit, NO_CLOCK};
use takes::Takes;

const ESCAPED: &str = "an execution was never left: its thread ended inside it, or ended the \
    process there, as by a crash, `exit`, `exec` or a reset";

pub(super) struct ContractMonitor {
    name: String,
    message: Option<String>,
    watch: Watch,
    checks: Checks,
    /// Whether its `throws` is plainly `false`, which a return meets.
    forbids_throws: bool,
    /// Whether an execution has met what is asked of its end.
    has_held: bool,
    takes: Option<Takes>,
    every: Option<Every>,
    /// The latest reading of the clock that it was given.
    now: Time,
    reached: u64,
    record: Record,
}

impl ContractMonitor {
    pub fn new(contract: &Contract) -> Self {
        let mut watch = Watch::new(&contract.node);
        let checks = Checks::ask(&mut watch, &contract.conditions);
        let per = watch.ask_on_entering("per", contract.per.as_ref(), Wants::Identity);
        let limit = |key, range| Limit::new(key, range, contract.message.as_ref());
        let takes = contract.takes.as_ref().map(|range| Takes::new(limit("takes", range)));
        let every = contract.every.as_ref().map(|range| Every::new(limit("every", range), per));
        watch.follows |= takes.is_some();
        watch.timed = takes.is_some() || every.is_some();
        Self {
            takes,
            every,
            now: Time::default(),
            name: contract.name.clone().unwrap_or_default(),
            message: contract.message.clone(),
            checks,
            watch,
            forbids_throws: (contract.conditions.throws.as_ref())
                .is_some_and(|throws| matches!(throws.expr.kind, ExprKind::Bool(false))),
            has_held: false,
            reached: 0,
            record: Record::default(),
        }
    }

    fn limits(&self) -> impl Iterator<Item = &Limit> {
        self.takes.iter().map(|it| &it.limit).chain(self.every.iter().map(|it| &it.limit))
    }

    /// Whether its conditions say nothing of the write itself, and so apply to any value of the place.
    fn is_invariant(&self) -> bool {
        let mut is_of_write = |part: &crate::condition::Expr| match &part.kind {
            ExprKind::Variable(name) => name != "value",
            ExprKind::Special(special) => *special != Special::RequirementId,
            kind => matches!(kind, ExprKind::Old(_) | ExprKind::Query { .. }),
        };
        let asked = [self.checks.when, self.checks.post].into_iter().flatten();
        !asked.map(|it| &self.watch.questions[it]).any(|it| it.condition.expr.any(&mut is_of_write))
    }

    /// Whether its conditions were put to the test, whatever its limits were.
    fn was_judged(&self) -> bool {
        let asks_of_end = self.checks.post.or(self.checks.throws).is_some();
        if asks_of_end { self.has_held } else { self.record.entered > 0 }
    }
}

impl Monitor for ContractMonitor {
    fn watches(&self) -> &[Watch] {
        std::slice::from_ref(&self.watch)
    }

    fn entered(&mut self, _watch: usize, execution: &mut dyn Execution) -> Reply {
        self.reached += 1;
        let (variables, number) = ([self.record.calls(self.reached)], self.record.entered + 1);
        let mut scene = Scene { watch: &self.watch, execution, variables: &variables, number };
        // Read first, since gathering evidence takes time.
        let now = self.watch.timed.then(|| scene.execution.time()).flatten();
        let Some(admitted) = self.record.admit(&mut scene, self.checks.when) else {
            return Reply::default();
        };
        if self.watch.timed && now.is_none() {
            self.record.doubt(NO_CLOCK);
        }
        if let Some(every) = &mut self.every {
            let object = every.per.filter(|_| admitted).map(|per| scene.object(per)).transpose();
            match (object, now.filter(|_| admitted)) {
                (Ok(object), Some(now)) => every.beat(object, now, &mut self.record, &mut scene),
                (Ok(_), None) => every.lose_track(),
                (Err(reason), _) => {
                    self.record.unknown(&mut scene, every.per, reason);
                    every.lose_track();
                }
            }
        }
        let explain = |evidence| Evidence { message: self.message.clone(), ..evidence };
        let judged = admitted
            && self.checks.pre.is_none_or(|pre| self.record.demand(&mut scene, pre, explain));
        let began = now.filter(|_| judged);
        if let Some((takes, began)) = self.takes.as_mut().zip(began) {
            takes.begin(number, began);
        }
        let ticket = || Ticket {
            began,
            variables: variables.into(),
            execution: number,
            judged,
            ..Ticket::default()
        };
        Reply { follow: self.watch.follows.then(ticket), ..Reply::default() }
    }

    fn exited(&mut self, _watch: usize, ticket: Ticket, exit: Exit, execution: &mut dyn Execution) {
        self.record.count_exit(&exit);
        if !ticket.judged {
            return;
        }
        let timing = self.takes.as_mut().zip(ticket.began);
        if let Exit::Lost(reason) = &exit {
            timing.into_iter().for_each(|(takes, began)| _ = takes.forget(ticket.execution, began));
            return self.record.doubt(reason);
        }
        let (watch, variables, number) = (&self.watch, &ticket.variables, ticket.execution);
        let mut scene = Scene { watch, execution, variables, number };
        if let Some((takes, began)) = timing {
            match scene.execution.time() {
                Some(now) => takes.end(began, now, &mut self.record, &mut scene),
                None => {
                    takes.forget(number, began);
                    self.record.doubt(NO_CLOCK);
                }
            }
        }
        let explain = |evidence| Evidence { message: self.message.clone(), ..evidence };
        self.has_held |= match self.checks.at(&exit) {
            Some(question) => self.record.demand(&mut scene, question, explain),
            None => exit == Exit::Left && self.forbids_throws,
        };
    }

    fn found(&mut self, _watch: usize, execution: &mut dyn Execution) {
        let Some(post) = self.checks.post.filter(|_| self.is_invariant()) else { return };
        let mut scene = Scene { watch: &self.watch, execution, variables: &[None], number: 0 };
        let explain = |evidence| Evidence { message: self.message.clone(), ..evidence };
        match scene.test(self.checks.when) {
            Outcome::True => self.has_held |= self.record.demand(&mut scene, post, explain),
            Outcome::False => {}
            Outcome::Unknown(reason) => self.record.unknown(&mut scene, self.checks.when, reason),
        }
    }

    fn unfinished(&mut self, _watch: usize, ticket: Ticket, how: Unfinished) {
        self.record.count_unfinished(how);
        if how == Unfinished::Escaped && ticket.judged {
            self.record.doubt(ESCAPED);
        }
        if let Some((takes, began)) = self.takes.as_mut().zip(ticket.began) {
            takes.abandon(ticket.execution, began, self.now, &mut self.record);
        }
    }

    fn process_ended(&mut self, process: Process) {
        self.every.iter_mut().for_each(|it| it.process_ended(process, self.now, &mut self.record));
    }

    fn forked(&mut self, parent: Process, child: Process) {
        self.every.iter_mut().for_each(|every| every.forked(parent, child));
    }

    fn deadline(&self) -> Option<Duration> {
        let of_takes = self.takes.iter().filter_map(Takes::deadline);
        of_takes.chain(self.every.iter().filter_map(Every::deadline)).min()
    }

    fn tick(&mut self, now: Time) {
        self.now = now;
        self.takes.iter_mut().for_each(|takes| takes.tick(now, &mut self.record));
        self.every.iter_mut().for_each(|every| every.tick(now, &mut self.record));
    }

    fn finish(&mut self, _complete: bool) {
        self.every.iter_mut().for_each(|every| every.finish(self.now, &mut self.record));
    }

    fn routine(&self, _watch: usize) -> Option<Routine> {
        let Checks { when, pre, post, throws } = self.checks;
        let counts = !self.watch.timed;
        // A pad judges no throw, so one return is all that a lone `throws` can hope to be told of.
        let awaits_throw = post.is_none() && self.record.left > 0;
        let wants_evidence = counts && self.verdict() == Verdict::Pending && !awaits_throw;
        Some(Routine { when, counts, wants_evidence, lag: Lag::Always, pre, post, throws })
    }

    fn count(&mut self, _watch: usize, entered: u64, left: u64) {
        self.record.entered = self.record.entered.saturating_add(entered);
        self.record.left = self.record.left.saturating_add(left);
    }

    fn ticket(&self, _watch: usize, age: Option<u64>) -> Ticket {
        let execution = age.map_or(0, |age| self.record.entered.saturating_sub(age));
        Ticket { variables: vec![None], execution, judged: true, ..Ticket::default() }
    }

    fn unobservable(&mut self, _watch: usize, reason: String) {
        self.record.go_blind(reason);
    }

    fn verdict(&self) -> Verdict {
        self.record.verdict(self.was_judged() && self.limits().all(|limit| limit.has_held))
    }

    fn report(&self) -> VerificationReport {
        let verdict = self.verdict();
        let waiting_for = (verdict == Verdict::Pending).then(|| {
            let Record { entered, left, thrown, .. } = self.record;
            let is_open = self.watch.follows && entered > 0 && left + thrown == 0;
            if self.every.is_some() && self.was_judged() && !is_open {
                let verb = if self.watch.node.is_code() { "be entered" } else { "come" };
                return format!("{} to {verb} again", self.watch.node);
            }
            self.record.waiting_for(&self.watch, self.checks, self.reached, is_open)
        });
        let mut step = self.record.report(&self.watch, verdict);
        step.conditions.extend(self.limits().map(Limit::text));
        step.takes = self.takes.as_ref().map(|takes| takes.limit.spread());
        step.every = self.every.as_ref().map(|every| every.limit.spread());
        if self.record.incomplete && verdict == Verdict::Unknown && self.record.entered > 0 {
            step.notes.push(match self.record.entered {
                1 => "it was not broken in the one execution that was seen".to_owned(),
                count => format!("it was not broken in the {count} executions that were seen"),
            });
        }
        VerificationReport {
            kind: Kind::Contract,
            name: self.name.clone(),
            written: Some(self.watch.node.span.place()),
            verdict,
            failures: self.record.failures,
            steps: vec![StepReport { waiting_for, ..step }],
            ..VerificationReport::default()
        }
    }
}
