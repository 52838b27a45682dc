//! Monitors driven as the engine drives them, by a program that is only a list of events.

mod contract;
mod mock;
mod protocol;
mod steps;
mod timing;

use proptest::prelude::*;

use super::*;
use crate::condition::{BinaryOp, Expr, ExprKind};
use crate::load_text;

/// The program's variables. One that is absent is unknown.
type Data<'a> = &'a [(&'a str, Option<i128>)];

/// False, true or unknown, as a variable's value.
fn truth() -> impl Strategy<Value = Option<i128>> + Clone {
    prop_oneof![3 => Just(Some(0)), 8 => Just(Some(1)), 1 => Just(None)]
}

fn exit() -> impl Strategy<Value = Exit> {
    prop_oneof![8 => Just(Exit::Left), 3 => Just(Exit::Threw), 1 => Just(Exit::Lost("missed".into()))]
}

fn file(body: &str) -> RequirementFile {
    load_text("t", &format!("[[requirement]]\nid = 'R'\n{body}")).into_result().unwrap().remove(0)
}

struct Fake<'a> {
    watch: &'a Watch,
    data: Data<'a>,
    time: Option<Duration>,
    stopped: Duration,
    process: Process,
    serial: u64,
    is_last: bool,
}

impl Fake<'_> {
    fn has_all_or_none(&self, variables: &[Option<Datum>]) -> bool {
        [0, self.watch.variables.len()].contains(&variables.len())
    }

    fn evaluate(&self, expr: &Expr, variables: &[Option<Datum>]) -> Option<i128> {
        let value = |expr| self.evaluate(expr, variables);
        match &expr.kind {
            ExprKind::Integer(integer) => Some(*integer),
            ExprKind::Name(name) => self.data.iter().find(|(known, _)| known == name)?.1,
            ExprKind::Variable(name) => {
                let index = self.watch.variables.iter().position(|each| each.name == *name)?;
                match *variables.get(index).expect("a monitor passes each variable that is read") {
                    Some(Datum::Integer(integer)) => Some(integer),
                    _ => None,
                }
            }
            ExprKind::Binary { op: BinaryOp::Add, left, right } => {
                Some(value(left)? + value(right)?)
            }
            ExprKind::Binary { op: BinaryOp::Less, left, right } => {
                Some((value(left)? < value(right)?).into())
            }
            ExprKind::Binary { op: BinaryOp::Equal, left, right } => {
                Some((value(left)? == value(right)?).into())
            }
            other => panic!("the tests cannot evaluate {other:?}"),
        }
    }
}

impl Execution for Fake<'_> {
    fn test(&mut self, question: usize, variables: &[Option<Datum>]) -> Outcome {
        match self.value(question, variables) {
            Ok(Datum::Integer(0)) => Outcome::False,
            Ok(_) => Outcome::True,
            Err(reason) => Outcome::Unknown(reason),
        }
    }

    fn value(&mut self, question: usize, variables: &[Option<Datum>]) -> Result<Datum, String> {
        assert!(self.has_all_or_none(variables));
        let value = self.evaluate(&self.watch.questions[question].condition.expr, variables);
        value.map(Datum::Integer).ok_or_else(|| "optimised out".into())
    }

    fn evidence(
        &mut self,
        question: usize,
        variables: &[Option<Datum>],
        _backtrace: bool,
    ) -> Evidence {
        assert!(
            question == NO_QUESTION
                || (question < self.watch.questions.len() && self.has_all_or_none(variables))
        );
        Evidence::default()
    }

    fn time(&mut self) -> Option<Time> {
        self.time.map(|least| Time { least, most: least + self.stopped })
    }

    fn process(&self) -> Process {
        self.process
    }

    fn serial(&self) -> u64 {
        self.serial
    }

    fn is_last(&self) -> bool {
        self.is_last
    }
}

/// The replies to one entering, each with its watch.
type Replies = Vec<(usize, Reply)>;

struct Driver<M: Monitor + ?Sized = dyn Monitor> {
    monitor: Box<M>,
    watches: Vec<Watch>,
    /// As of `generation`.
    wanted: Vec<bool>,
    generation: Option<u64>,
    serial: u64,
    time: Option<Duration>,
    /// How far the wall clock is ahead of `time`.
    stopped: Duration,
    process: Process,
}

impl Driver {
    fn new(body: &str) -> Self {
        let file = file(body);
        Self::of(for_requirement(&file, &file.requirements[0], &mut Vec::new()).remove(0))
    }
}

impl<M: Monitor + ?Sized> Driver<M> {
    fn of(monitor: Box<M>) -> Self {
        let watches = monitor.watches().to_vec();
        Self {
            monitor,
            watches,
            wanted: Vec::new(),
            generation: None,
            serial: 0,
            time: Some(Duration::ZERO),
            stopped: Duration::ZERO,
            process: 0,
        }
    }

    fn wanted(&mut self) -> &[bool] {
        if self.generation.replace(self.monitor.generation()) != self.generation {
            self.wanted = (0..self.watches.len()).map(|watch| self.monitor.wants(watch)).collect();
        }
        &self.wanted
    }

    /// Enters `function`, which a node names by any suffix.
    fn enter(&mut self, function: &str, data: Data<'_>) -> Replies {
        self.serial += 1;
        let wanted = self.wanted().to_vec();
        let names = |watch: usize| {
            function.ends_with(self.watches[watch].node.function.as_deref().unwrap())
        };
        let told: Vec<_> =
            (0..wanted.len()).filter(|&watch| wanted[watch] && names(watch)).collect();
        let tell = |&watch: &usize| {
            let is_last = told.last() == Some(&watch);
            let mut fake = Fake {
                watch: &self.watches[watch],
                data,
                time: self.time,
                stopped: self.stopped,
                process: self.process,
                serial: self.serial,
                is_last,
            };
            (watch, self.monitor.entered(watch, &mut fake))
        };
        told.iter().map(tell).collect()
    }

    fn exit(&mut self, replies: Replies, exit: &Exit, data: Data<'_>) {
        for (watch, ticket) in
            replies.into_iter().filter_map(|(watch, reply)| Some((watch, reply.follow?)))
        {
            let mut fake = Fake {
                watch: &self.watches[watch],
                data,
                time: self.time,
                stopped: self.stopped,
                process: self.process,
                serial: 0,
                is_last: true,
            };
            self.monitor.exited(watch, ticket, exit.clone(), &mut fake);
        }
    }

    fn call(&mut self, function: &str, data: Data<'_>) -> Verdict {
        let replies = self.enter(function, data);
        self.exit(replies, &Exit::Left, data);
        self.monitor.verdict()
    }

    fn tick(&mut self) {
        if let Some(least) = self.time {
            self.monitor.tick(Time { least, most: least + self.stopped });
        }
    }

    fn finish(&mut self, complete: bool) -> VerificationReport {
        self.tick();
        self.monitor.finish(complete);
        let report = self.monitor.report();
        assert_eq!(report.verdict, self.monitor.verdict());
        report
    }
}

/// The rule that contracts, protocols and mocks share.
fn plain_verdict(failures: u64, unknowns: u64, seen: bool) -> Verdict {
    match (failures, unknowns, seen) {
        (1.., _, _) => Verdict::Failed,
        (0, 1.., _) => Verdict::Unknown,
        (0, 0, true) => Verdict::Passed,
        (0, 0, false) => Verdict::Pending,
    }
}

#[test]
fn nothing_passes_on_a_node_that_may_have_been_missed() {
    for body in [
        "verification.step = [{ in = 'f' }, { in = 'g' }]",
        "contract = { in = 'f' }",
        "protocol.transition = [{ in = 'f', from = 'init', to = 'on' }, { in = 'g', from = 'on' }]",
        "mock.call = [{ in = 'f' }, { in = 'g' }]",
    ] {
        for calls in [&["f", "g"][..], &["g"], &[]] {
            let mut driver = Driver::new(body);
            driver.monitor.unobservable(0, "inlined".into());
            calls.iter().for_each(|call| _ = driver.call(call, &[]));
            let report = driver.finish(true);
            assert_eq!(
                (report.verdict, report.steps[0].reason.as_deref()),
                (Verdict::Unknown, Some("inlined")),
                "{body}"
            );
        }
    }
}

#[test]
fn what_is_seen_of_an_incomplete_node_can_pass_a_step_and_fail_a_contract() {
    use Verdict::{Failed, Passed, Unknown};
    for (body, values, expected) in [
        ("verification.step = { in = 'f', post = 'x' }", &[1][..], Passed),
        ("verification.step = { in = 'f', post = 'x' }", &[], Unknown),
        ("verification.step = { in = 'f', pre = '$calls == 1' }", &[1], Unknown),
        ("verification.step = [{ in = 'f' }, { in = 'g' }]", &[1], Unknown),
        ("contract = { in = 'f', pre = 'x' }", &[1, 0], Failed),
        ("contract = { in = 'f', pre = 'x' }", &[1, 1], Unknown),
        ("contract = { in = 'f', pre = '$calls == 2' }", &[1], Unknown),
        ("protocol.transition = { in = 'f', from = 'init', to = 'on' }", &[1, 1], Unknown),
        ("mock.call = { in = 'f' }", &[1], Unknown),
    ] {
        let mut driver = Driver::new(body);
        driver.monitor.incomplete(0, "a copy has no debug information".into());
        values.iter().for_each(|&value| _ = driver.call("f", &[("x", Some(value))]));
        assert_eq!(driver.finish(true).verdict, expected, "{body}");
    }
}
