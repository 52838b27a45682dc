//! Monitors: pure state machines that take events, say which nodes they want next, and give verdicts.

mod contract;
mod datum;
mod events;
mod log;
mod mock;
mod protocol;
mod record;
mod steps;
mod stub;
#[cfg(test)]
mod tests;
mod time;
mod watch;

use std::time::Duration;

use crate::Diagnostic;
use crate::model::{Requirement, RequirementFile, Stub};
use crate::report::{Evidence, Report, StubReport, Verdict, VerificationReport};
pub use datum::{Datum, Process};
pub use time::{Reading, Time};
pub use watch::{Moment, Question, Variable, VariableKind, Wants, Watch};

/// The monitors of a requirement, in the order of reports. One that cannot be made adds to `diagnostics` instead.
pub fn for_requirement(
    file: &RequirementFile,
    requirement: &Requirement,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Box<dyn Monitor>> {
    fn boxed(monitor: impl Monitor + 'static) -> Box<dyn Monitor> {
        Box::new(monitor)
    }
    let mut monitors = Vec::new();
    monitors.extend(requirement.verifications.iter().map(steps::StepsMonitor::new).map(boxed));
    monitors.extend(requirement.contracts.iter().map(contract::ContractMonitor::new).map(boxed));
    monitors.extend(requirement.protocols.iter().map(protocol::ProtocolMonitor::new).map(boxed));
    monitors.extend(requirement.mocks.iter().map(mock::MockMonitor::new).map(boxed));
    monitors.extend(events::monitors(file, requirement, diagnostics));
    monitors
}

/// The monitor that carries out a stub. Its results are in [`Monitor::stubs`].
pub fn for_stub(stub: &Stub) -> Box<dyn Monitor> {
    Box::new(stub::StubMonitor::new(stub))
}

/// The report of a run in which nothing has been seen yet: every requirement and stub with its nodes and conditions.
pub fn outline(files: &[RequirementFile], diagnostics: &mut Vec<Diagnostic>) -> Report {
    let mut report = Report::default();
    for file in files {
        for requirement in &file.requirements {
            let monitors = for_requirement(file, requirement, diagnostics);
            report.requirements.push(
                requirement.report(monitors.iter().map(|monitor| monitor.report()).collect()),
            );
        }
        report.stubs.extend(
            file.stubs.iter().flat_map(|stub| for_stub(stub).stubs()).map(|(_, stub)| stub),
        );
    }
    report.rolled_up()
}

/// How a condition came out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It holds.
    True,
    /// It does not hold.
    False,
    /// It cannot be told, for this reason.
    Unknown(String),
}

/// One execution of a node, at the moment of an event.
///
/// `question` is an index into [`Watch::questions`]. `variables` holds the values of [`Watch::variables`] in order,
/// `None` where unknown. Those that it lacks are unknown too.
pub trait Execution {
    /// Judges a question that wants [`Wants::Truth`].
    fn test(&mut self, question: usize, variables: &[Option<Datum>]) -> Outcome;

    /// Reads a question that wants [`Wants::Value`] or [`Wants::Identity`], or says why that cannot be done.
    fn value(&mut self, question: usize, variables: &[Option<Datum>]) -> Result<Datum, String>;

    /// The values of the question's parts, with thread, function and location. Slow: only for evidence that is kept.
    ///
    /// With [`NO_QUESTION`] there are no values. The monitor fills in condition, text, outcome and reason.
    fn evidence(
        &mut self,
        question: usize,
        variables: &[Option<Datum>],
        backtrace: bool,
    ) -> Evidence;

    /// The target's clock, if it has one.
    fn time(&mut self) -> Option<Time>;

    /// On a chip, the name of the handler or the task that executes the node.
    fn task(&mut self) -> Option<String> {
        None
    }

    /// The process that executes the node.
    fn process(&self) -> Process {
        0
    }

    /// Whether the run is over, so that long work on this execution is to be given up.
    fn is_cut_off(&self) -> bool {
        false
    }

    /// Distinct for each entering of any node, and equal for all watches that see the same execution of one node.
    fn serial(&self) -> u64;

    /// Whether no later watch of this monitor will be told of this entering.
    fn is_last(&self) -> bool;
}

/// Asks [`Execution::evidence`] for the circumstances alone.
pub const NO_QUESTION: usize = usize::MAX;

/// What a monitor wants after an entering.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// Report this execution's end with this ticket, and save the `old` values now, using the ticket's variables.
    pub follow: Option<Ticket>,
    /// Skip the function's body, and return this question's value.
    pub returns: Option<usize>,
    /// Carry out these questions, which want [`Wants::Assignment`].
    pub assignments: Vec<usize>,
    /// The variables for `returns` and `assignments`.
    pub variables: Vec<Option<Datum>>,
}

/// What a monitor remembers of an open execution. It is kept per thread and frame, and cloned at a fork.
#[derive(Clone, Debug, Default)]
pub struct Ticket {
    pub(crate) variables: Vec<Option<Datum>>,
    /// Which of its watch's enterings this is, from 1, or 0 if that is not known.
    pub(crate) execution: u64,
    /// Whether `post` and `throws` will be asked.
    pub(crate) judged: bool,
    /// The value of an event's `per` on entering.
    pub(crate) object: Option<Datum>,
    /// When it was entered, if its duration is judged.
    pub(crate) began: Option<Time>,
    /// The walks through a list of steps that it may advance.
    pub(crate) claims: Vec<steps::Claim>,
}

impl Ticket {
    /// The values of [`Watch::variables`] on entering.
    pub fn variables(&self) -> &[Option<Datum>] {
        &self.variables
    }

    /// Whether `post` or `throws` may be asked at the end. If not, no `old` value needs saving.
    pub fn is_judged(&self) -> bool {
        self.judged
    }
}

/// Which executions a monitor can be told of after the thread has gone on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lag {
    /// None, as for one that changes the target.
    #[default]
    Never,
    /// All. Those that break [`Routine::pre`] or [`Routine::post`] are better told at once.
    Always,
    /// All. But one that meets `when` and `pre` is rare and changes what is wanted, so it is better told at once.
    WhileWaiting,
}

/// The executions of a watch that need not stop the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Routine {
    /// Those for which this question is false need not be told at all.
    pub when: Option<usize>,
    /// Whether those in which the questions below hold need only be [counted](Monitor::count).
    pub counts: bool,
    /// Whether the next such execution is to be told all the same, as there is no evidence of one yet.
    pub wants_evidence: bool,
    /// Which may be told late.
    pub lag: Lag,
    /// Asked on entering.
    pub pre: Option<usize>,
    /// Asked on leaving.
    pub post: Option<usize>,
    /// Asked on throwing, which is always told.
    pub throws: Option<usize>,
}

/// How an execution ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// By its end or an early exit.
    Left,
    /// By an exception, a panic or a `longjmp`.
    Threw,
    /// The end was missed or cannot be observed, for this reason.
    Lost(String),
}

/// Why an execution that was followed will never be seen to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfinished {
    /// It ended its own thread or process, as by a crash or `exit`.
    Escaped,
    /// It was under way when something else ended its process or the run.
    Open,
}

/// One verification, or one stub.
pub trait Monitor: Send {
    /// The nodes that it may ever want. They never change.
    fn watches(&self) -> &[Watch];

    /// Whether enterings of this watch matter now. It changes only together with [`generation`](Self::generation).
    fn wants(&self, _watch: usize) -> bool {
        true
    }

    /// Whether enterings of this watch may matter by now, although it has not heard why yet.
    /// `lagging` says of each watch whether its executions are told late.
    fn may_want(&self, watch: usize, _lagging: &[bool]) -> bool {
        self.wants(watch)
    }

    /// Changes whenever [`wants`](Self::wants) may have.
    fn generation(&self) -> u64 {
        0
    }

    /// A node was entered.
    ///
    /// If several watches name it, this is called for each that was wanted before the first call, in rising order.
    fn entered(&mut self, watch: usize, execution: &mut dyn Execution) -> Reply;

    /// An execution that [`Reply::follow`] asked for has ended. After [`Exit::Lost`] nothing is asked of `execution`.
    fn exited(
        &mut self,
        _watch: usize,
        _ticket: Ticket,
        _exit: Exit,
        _execution: &mut dyn Execution,
    ) {
    }

    /// An execution that [`Reply::follow`] asked for will never be seen to end.
    fn unfinished(&mut self, _watch: usize, _ticket: Ticket, _how: Unfinished) {}

    /// A watched place holds a value that no write was seen to give it, as when its watching begins.
    fn found(&mut self, _watch: usize, _execution: &mut dyn Execution) {}

    /// The chip was reset, so what was under way will never be completed.
    fn reset(&mut self) {}

    /// Whether it has something to judge when the program ends, although it has passed so far.
    fn awaits_end(&self) -> bool {
        false
    }

    /// The program has run unseen before the first event. Called before any other news.
    fn join_late(&mut self) {}

    /// What it need not be told of this watch's executions, if it has seen the first ones.
    fn routine(&self, _watch: usize) -> Option<Routine> {
        None
    }

    /// So many more [`Routine`] executions were entered, and so many left.
    fn count(&mut self, _watch: usize, _entered: u64, _left: u64) {}

    /// The ticket of an execution that was counted `age` enterings ago, if that is known, and whose end will be told.
    fn ticket(&self, _watch: usize, _age: Option<u64>) -> Ticket {
        Ticket::default()
    }

    /// The node cannot be observed, or an event may have been missed: whatever depends on it is unknown, never passed.
    fn unobservable(&mut self, watch: usize, reason: String);

    /// Executions of the node may be missed, but none that is told is false. What is seen can still
    /// pass a step or fail a contract; whatever needs every execution is unknown.
    fn incomplete(&mut self, watch: usize, reason: String) {
        self.unobservable(watch, reason);
    }

    /// A process was copied with its objects, each of which goes on from where its original stands.
    fn forked(&mut self, _parent: Process, _child: Process) {}

    /// A process is gone, and with it the copies that it inherited and never moved.
    fn process_ended(&mut self, _process: Process) {}

    /// The next reading of [`Time::least`] after which [`tick`](Self::tick) matters.
    fn deadline(&self) -> Option<Duration> {
        None
    }

    /// The clock has reached `now`. Due before [`unfinished`](Self::unfinished) and [`finish`](Self::finish) too.
    fn tick(&mut self, _now: Time) {}

    /// The run is over. `complete`: the program ended by itself, as against a detach or a time-out.
    fn finish(&mut self, _complete: bool) {}

    /// What has been shown so far.
    fn verdict(&self) -> Verdict;

    /// Its steps correspond to the watches by index; their locations, source lines and marks are left to the caller.
    fn report(&self) -> VerificationReport;

    /// What it changes in the program, each with its watch.
    fn stubs(&self) -> Vec<(usize, StubReport)> {
        Vec::new()
    }
}
