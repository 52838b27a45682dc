mod shifts;

use std::collections::VecDeque;

use super::record::{Record, Scene, calls};
use super::stub::Change;
use super::{Execution, Monitor, Outcome, Reply, Wants, Watch};
use crate::Span;
use crate::model::Mock;
use crate::report::{Evidence, Kind, StepReport, StubReport, Truth, Verdict, VerificationReport};
use shifts::Shifts;

const TURNS_ON_PAST: &str = "the calls since the attach would be right if others had come before it; \
    verify the program from its start";

/// How many calls a failure shows before the faulty one, and after it.
const CALLS_BEFORE: usize = 8;
const CALLS_AFTER: usize = 3;

/// Checks that exactly the listed calls are made, in order.
pub(super) struct MockMonitor {
    name: String,
    span: Span,
    watches: Vec<Watch>,
    calls: Vec<Expected>,
    /// The call that is expected next.
    next: usize,
    /// The latest calls: the one that was expected, and the one that was made.
    history: VecDeque<(usize, usize)>,
    entering: Entering,
    shifts: Shifts,
    /// Set once a call may have been missed. After that, order proves nothing.
    lost_track: bool,
}

struct Expected {
    when: Option<usize>,
    pre: Option<usize>,
    times: u64,
    change: Change,
    reached: u64,
    made: u64,
    record: Record,
}

/// What is known of the execution that the watches are being told of.
#[derive(Default)]
struct Entering {
    was_expected: bool,
    /// The calls that it may be, as far as their `when` and `pre` go. Only a late attach needs them.
    fits: Vec<usize>,
    /// Whether any call's `when` lets it count.
    counts: bool,
    /// A call that it is, but not the expected one.
    stray: Option<usize>,
    /// A call that it may be, and why that is not known.
    doubtful: Option<(usize, String)>,
}

impl MockMonitor {
    pub fn new(mock: &Mock) -> Self {
        let (watches, calls) = (mock.calls.iter())
            .map(|call| {
                let mut watch = Watch::new(&call.node);
                let expected = Expected {
                    when: watch.ask_on_entering("when", call.when.as_ref(), Wants::Truth),
                    pre: watch.ask_on_entering("pre", call.pre.as_ref(), Wants::Truth),
                    times: call.times,
                    change: Change::ask(&mut watch, call.returns.as_ref(), &call.set),
                    reached: 0,
                    made: 0,
                    record: Record::default(),
                };
                (watch, expected)
            })
            .unzip();
        Self {
            name: mock.name.clone().unwrap_or_default(),
            span: mock.span.clone(),
            watches,
            calls,
            next: 0,
            history: VecDeque::new(),
            entering: Entering::default(),
            shifts: Shifts::default(),
            lost_track: false,
        }
    }

    fn remember(&mut self, made: usize) {
        if self.history.len() > CALLS_BEFORE {
            self.history.pop_front();
        }
        self.history.push_back((self.next, made));
    }

    /// Notes whether the execution could be the call at `index`, wherever the mock stands.
    fn try_fit(&mut self, index: usize, execution: &mut dyn Execution) {
        let mut may_hold = |question: Option<usize>| {
            question.is_none_or(|question| execution.test(question, &[None]) != Outcome::False)
        };
        if may_hold(self.calls[index].when) {
            self.entering.counts = true;
            self.entering.fits.extend(may_hold(self.calls[index].pre).then_some(index));
        }
    }

    fn consider(&mut self, index: usize, execution: &mut dyn Execution) -> Reply {
        let call = &mut self.calls[index];
        call.reached += 1;
        if self.entering.was_expected {
            return Reply::default();
        }
        let variables = [calls(call.reached)];
        let mut scene = Scene {
            watch: &self.watches[index],
            execution,
            variables: &variables,
            number: call.made + 1,
        };
        match scene.test(call.when) {
            Outcome::False => {}
            Outcome::Unknown(reason) if index == self.next => {
                call.record.unknown(&mut scene, call.when, reason);
                self.lost_track = true;
            }
            Outcome::Unknown(reason) => self.entering.doubtful = Some((index, reason)),
            Outcome::True if index == self.next => return self.accept(index, execution),
            Outcome::True => {
                self.entering.stray =
                    Some(self.entering.stray.filter(|&stray| stray > self.next).unwrap_or(index))
            }
        }
        Reply::default()
    }

    fn accept(&mut self, index: usize, execution: &mut dyn Execution) -> Reply {
        self.entering.was_expected = true;
        self.remember(index);
        let call = &mut self.calls[index];
        call.made += 1;
        call.record.entered += 1;
        let variables = [calls(call.reached)];
        let mut scene = Scene {
            watch: &self.watches[index],
            execution,
            variables: &variables,
            number: call.made,
        };
        if self.shifts.remain() && !self.lost_track && scene.test(call.pre) == Outcome::False {
            call.record.doubt(TURNS_ON_PAST);
            self.lost_track = true;
        }
        if let Some(pre) = call.pre.filter(|_| !self.lost_track) {
            let explain = |evidence| Evidence {
                details: side_by_side(&self.watches, &self.history),
                ..evidence
            };
            call.record.demand(&mut scene, pre, explain);
        }
        self.next += usize::from(call.made == call.times);
        call.change.make(&variables)
    }

    fn reject(&mut self, index: usize, execution: &mut dyn Execution) {
        self.remember(index);
        let record = &mut self.calls[index].record;
        record.entered += 1;
        let mut scene = Scene {
            watch: &self.watches[index],
            execution,
            variables: &[None],
            number: record.entered,
        };
        record.fail(|| {
            let made = &self.watches[index].node;
            let message = match self.watches.get(self.next) {
                Some(expected) => format!("{made} was called, but {} was expected", expected.node),
                None => format!("{made} was called after the last expected call"),
            };
            Evidence {
                condition: "order".into(),
                message: Some(message),
                details: side_by_side(&self.watches, &self.history),
                ..scene.evidence(None, Truth::False, true)
            }
        });
    }

    fn step_report(&self, index: usize) -> StepReport {
        let (watch, call) = (&self.watches[index], &self.calls[index]);
        let verdict = call.record.verdict(call.made == call.times);
        let waiting_for = match call.times - call.made {
            _ if index > self.next => format!("call {index} to be made"),
            1 => format!("a call of {}", watch.node),
            missing => format!("{missing} calls of {}", watch.node),
        };
        StepReport {
            label: (call.times > 1).then(|| format!("{} times", call.times)),
            waiting_for: (verdict == Verdict::Pending).then_some(waiting_for),
            ..call.record.report(watch, verdict)
        }
    }
}

/// The expected calls beside the actual ones. The last of `history` is the faulty one; past the last watch stands for
/// no call.
fn side_by_side(watches: &[Watch], history: &VecDeque<(usize, usize)>) -> Vec<String> {
    let name = |index: usize, none: &str| {
        watches.get(index).map_or(none.into(), |watch| watch.node.to_string())
    };
    let mut rows = vec![(' ', "expected".to_owned(), "actual".to_owned())];
    for (row, &(expected, made)) in history.iter().enumerate() {
        let mark = if expected != made || row + 1 == history.len() { '>' } else { ' ' };
        rows.push((mark, name(expected, "(no more calls)"), name(made, "(the program ended)")));
    }
    let later = watches
        .iter()
        .skip(history.back().map_or(0, |(expected, _)| expected + 1))
        .take(CALLS_AFTER);
    rows.extend(later.map(|watch| (' ', watch.node.to_string(), String::new())));
    let width = rows.iter().map(|(_, expected, _)| expected.chars().count()).max().unwrap_or(0);
    let line = |(mark, expected, made): (char, String, String)| {
        let padding = " ".repeat(width - expected.chars().count());
        format!("{mark} {expected}{padding}   {made}").trim_end().to_owned()
    };
    rows.into_iter().map(line).collect()
}

impl Monitor for MockMonitor {
    fn watches(&self) -> &[Watch] {
        &self.watches
    }

    fn entered(&mut self, watch: usize, execution: &mut dyn Execution) -> Reply {
        if self.shifts.remain() {
            self.try_fit(watch, execution);
        }
        let reply = self.consider(watch, execution);
        if execution.is_last() {
            if self.entering.counts {
                self.shifts.advance(&self.entering.fits);
            }
            match std::mem::take(&mut self.entering) {
                Entering { was_expected: true, .. } => {}
                Entering { stray: Some(index), .. } if self.shifts.remain() => {
                    self.calls[index].record.doubt(TURNS_ON_PAST)
                }
                Entering { stray: Some(index), .. } if !self.lost_track => {
                    self.reject(index, execution)
                }
                Entering { doubtful: Some((index, reason)), .. } => {
                    self.calls[index].record.doubt(&reason)
                }
                Entering { .. } => {}
            }
        }
        reply
    }

    fn unobservable(&mut self, watch: usize, reason: String) {
        self.calls[watch].record.go_blind(reason);
        self.lost_track = true;
    }

    fn join_late(&mut self) {
        self.shifts = Shifts::anywhere(self.calls.iter().map(|call| call.times).collect());
    }

    fn reset(&mut self) {
        (self.next, self.history, self.shifts) = Default::default();
        self.calls.iter_mut().for_each(|call| call.made = 0);
    }

    fn finish(&mut self, complete: bool) {
        if complete && !self.lost_track && self.next < self.calls.len() {
            if self.shifts.may_end() {
                return self.calls[self.next].record.doubt(TURNS_ON_PAST);
            }
            self.remember(self.calls.len());
            let Expected { times, made, record, .. } = &mut self.calls[self.next];
            let node = &self.watches[self.next].node;
            let message = match made {
                0 => format!("the program ended before it called {node}"),
                _ => format!("the program ended after {made} of {times} calls of {node}"),
            };
            record.fail(|| Evidence {
                condition: "order".into(),
                outcome: Truth::False,
                message: Some(message),
                details: side_by_side(&self.watches, &self.history),
                ..Evidence::default()
            });
        }
    }

    fn verdict(&self) -> Verdict {
        Verdict::worst(self.calls.iter().map(|call| call.record.verdict(call.made == call.times)))
    }

    fn report(&self) -> VerificationReport {
        VerificationReport {
            kind: Kind::Mock,
            name: self.name.clone(),
            written: Some(self.span.place()),
            verdict: self.verdict(),
            failures: self.calls.iter().map(|call| call.record.failures).sum(),
            steps: (0..self.calls.len()).map(|index| self.step_report(index)).collect(),
            ..VerificationReport::default()
        }
    }

    fn stubs(&self) -> Vec<(usize, StubReport)> {
        let changing = self
            .watches
            .iter()
            .zip(&self.calls)
            .enumerate()
            .filter(|(_, (watch, _))| watch.changes_target());
        let report = |watch, call: &Expected| {
            call.change.report(
                watch,
                call.reached,
                call.record.reason.clone().filter(|_| call.record.blind),
            )
        };
        changing.map(|(index, (watch, call))| (index, report(watch, call))).collect()
    }
}
