use std::collections::BTreeMap;

use super::record::calls;
use super::{Datum, Execution, Moment, Monitor, Outcome, Process, Reply, Wants, Watch};
use crate::condition::Condition;
use crate::model::{Assignment, Stub};
use crate::report::{StubReport, Verdict, VerificationReport};

/// What a stub or a mock's call does to the program, and how often it has.
pub(super) struct Change {
    returns: Option<usize>,
    assignments: Vec<usize>,
    made: u64,
}

impl Change {
    pub fn ask(watch: &mut Watch, returns: Option<&Condition>, set: &[Assignment]) -> Self {
        let returns = watch.ask_on_entering("returns", returns, Wants::Result);
        let assignments = set.iter().map(|Assignment { place, value }| {
            watch.ask(
                format!("set.{place}"),
                value,
                Moment::Enter,
                Wants::Assignment { place: place.clone() },
            )
        });
        Self { returns, assignments: assignments.collect(), made: 0 }
    }

    pub fn make(&mut self, variables: &[Option<Datum>]) -> Reply {
        self.made += 1;
        Reply {
            follow: None,
            returns: self.returns,
            assignments: self.assignments.clone(),
            variables: variables.into(),
        }
    }

    pub fn report(&self, watch: &Watch, calls: u64, reason: Option<String>) -> StubReport {
        let step = watch.report();
        StubReport {
            node: step.node,
            conditions: step.conditions,
            written: step.written,
            calls,
            stubbed: self.made,
            reason,
            ..StubReport::default()
        }
    }
}

/// Changes the calls that `when` chooses, and verifies nothing.
pub(super) struct StubMonitor {
    watch: Watch,
    when: Option<usize>,
    /// Left out when nothing reads the count that it divides.
    per: Option<usize>,
    change: Change,
    reached: u64,
    reached_by: BTreeMap<Datum, u64>,
    reason: Option<String>,
}

impl StubMonitor {
    pub fn new(stub: &Stub) -> Self {
        let mut watch = Watch::new(&stub.node);
        let when = watch.ask_on_entering("when", stub.when.as_ref(), Wants::Truth);
        let per = watch.ask_on_entering("per", stub.per.as_ref(), Wants::Identity);
        let change = Change::ask(&mut watch, stub.returns.as_ref(), &stub.set);
        let per = per.filter(|_| watch.reads("calls"));
        Self { watch, when, per, change, reached: 0, reached_by: BTreeMap::new(), reason: None }
    }

    fn decide(&mut self, execution: &mut dyn Execution) -> Result<Reply, String> {
        let mut count = self.reached;
        if let Some(per) = self.per {
            let object = execution
                .value(per, &[None])
                .map_err(|reason| format!("`per` was unknown: {reason}"))?
                .in_process(execution.process());
            count = *self.reached_by.entry(object).and_modify(|count| *count += 1).or_insert(1);
        }
        let variables = [calls(count)];
        match self.when.map_or(Outcome::True, |when| execution.test(when, &variables)) {
            Outcome::True => Ok(self.change.make(&variables)),
            Outcome::False => Ok(Reply::default()),
            Outcome::Unknown(reason) => Err(format!("`when` was unknown: {reason}")),
        }
    }
}

impl Monitor for StubMonitor {
    fn watches(&self) -> &[Watch] {
        std::slice::from_ref(&self.watch)
    }

    fn entered(&mut self, watch: usize, execution: &mut dyn Execution) -> Reply {
        self.reached += 1;
        self.decide(execution).unwrap_or_else(|reason| {
            self.unobservable(watch, reason);
            Reply::default()
        })
    }

    fn unobservable(&mut self, _watch: usize, reason: String) {
        self.reason.get_or_insert(reason);
    }

    fn forked(&mut self, parent: Process, child: Process) {
        let counts = self.reached_by.range(Datum::objects_of(parent));
        let copies: Vec<_> =
            counts.map(|(object, &count)| (object.clone().in_process(child), count)).collect();
        self.reached_by.extend(copies);
    }

    fn process_ended(&mut self, process: Process) {
        self.reached_by.extract_if(Datum::objects_of(process), |_, _| true).for_each(drop);
    }

    fn verdict(&self) -> Verdict {
        Verdict::Unlinked
    }

    fn report(&self) -> VerificationReport {
        VerificationReport {
            verdict: self.verdict(),
            steps: vec![self.watch.report()],
            ..VerificationReport::default()
        }
    }

    fn stubs(&self) -> Vec<(usize, StubReport)> {
        vec![(0, self.change.report(&self.watch, self.reached, self.reason.clone()))]
    }
}
