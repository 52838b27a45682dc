use super::record::{Checks, Record, Scene};
use super::{Execution, Exit, Monitor, Reply, Routine, Ticket, Unfinished, Watch};
use crate::condition::ExprKind;
use crate::model::Contract;
use crate::report::{Evidence, Kind, StepReport, Verdict, VerificationReport};

const ESCAPED: &str = "an execution was never left: its thread ended inside it, or ended the \
    process there, as by a crash, `exit` or `exec`";

/// Checks that conditions hold at every execution of a node.
pub(super) struct ContractMonitor {
    name: String,
    message: Option<String>,
    watch: Watch,
    checks: Checks,
    /// Whether its `throws` is plainly `false`, which a return meets.
    forbids_throws: bool,
    /// Whether an execution has met what is asked of its end.
    has_held: bool,
    reached: u64,
    record: Record,
}

impl ContractMonitor {
    pub fn new(contract: &Contract) -> Self {
        let mut watch = Watch::new(&contract.node);
        Self {
            name: contract.name.clone().unwrap_or_default(),
            message: contract.message.clone(),
            checks: Checks::ask(&mut watch, &contract.conditions),
            watch,
            forbids_throws: (contract.conditions.throws.as_ref())
                .is_some_and(|throws| matches!(throws.expr.kind, ExprKind::Bool(false))),
            has_held: false,
            reached: 0,
            record: Record::default(),
        }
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
        let Some(admitted) = self.record.admit(&mut scene, self.checks.when) else {
            return Reply::default();
        };
        let explain = |evidence| Evidence { message: self.message.clone(), ..evidence };
        let judged = admitted
            && self.checks.pre.is_none_or(|pre| self.record.demand(&mut scene, pre, explain));
        let ticket = || Ticket {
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
        if let Exit::Lost(reason) = &exit {
            self.record.doubt(reason);
        } else if let Some(question) = self.checks.at(&exit) {
            let mut scene = Scene {
                watch: &self.watch,
                execution,
                variables: &ticket.variables,
                number: ticket.execution,
            };
            self.has_held |= self.record.demand(&mut scene, question, |evidence| Evidence {
                message: self.message.clone(),
                ..evidence
            });
        } else {
            self.has_held |= exit == Exit::Left && self.forbids_throws;
        }
    }

    fn unfinished(&mut self, _watch: usize, ticket: Ticket, how: Unfinished) {
        self.record.count_unfinished(how);
        if how == Unfinished::Escaped && ticket.judged {
            self.record.doubt(ESCAPED);
        }
    }

    fn routine(&self, _watch: usize) -> Option<Routine> {
        let Checks { when, pre, post, throws } = self.checks;
        // A pad judges no throw, so one return is all that a lone `throws` can hope to be told of.
        let awaits_throw = post.is_none() && self.record.left > 0;
        let wants_evidence = self.verdict() == Verdict::Pending && !awaits_throw;
        Some(Routine { when, counts: true, wants_evidence, pre, post, throws })
    }

    fn count(&mut self, _watch: usize, entered: u64, left: u64) {
        self.record.entered = self.record.entered.saturating_add(entered);
        self.record.left = self.record.left.saturating_add(left);
    }

    fn ticket(&self, _watch: usize, age: u64) -> Ticket {
        let execution = self.record.entered.saturating_sub(age);
        Ticket { variables: vec![None], execution, judged: true, ..Ticket::default() }
    }

    fn unobservable(&mut self, _watch: usize, reason: String) {
        self.record.go_blind(reason);
    }

    fn verdict(&self) -> Verdict {
        self.record.verdict(if self.watch.follows {
            self.has_held
        } else {
            self.record.entered > 0
        })
    }

    fn report(&self) -> VerificationReport {
        let verdict = self.verdict();
        let waiting_for = (verdict == Verdict::Pending).then(|| {
            let Record { entered, left, thrown, .. } = self.record;
            let is_open = entered > 0 && left + thrown == 0;
            self.record.waiting_for(&self.watch, self.checks, self.reached, is_open)
        });
        let mut step = self.record.report(&self.watch, verdict);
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
