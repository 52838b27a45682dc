//! Monitors over a file's `[event]`s. This part turns executions into events and keeps the books; a
//! [`Judge`] says what the sequence of events means.

mod property;
mod scenario;
#[cfg(test)]
mod tests;

use std::time::Duration;

use super::record::{Record, Scene, calls};
use super::{
    Datum, Execution, Exit, Lag, Moment, Monitor, NO_QUESTION, Outcome, Reply, Routine, Ticket,
    Time, Unfinished, Wants, Watch,
};
use crate::Diagnostic;
use crate::model::{Event, On, Requirement, RequirementFile, Trigger};
use crate::report::{Evidence, StepReport, Truth, Verdict, VerificationReport};

/// The most values of `per` that one monitor keeps track of.
const MAX_OBJECTS: usize = 1_000_000;
/// The failures whose evidence is kept. The others are counted.
const MAX_EVIDENCE: usize = 5;

const TURNS_ON_PAST: &str = "whether it holds turns on what came before the attach; \
    verify the program from its start";

/// Of its properties, then of its scenarios.
pub(super) fn monitors(
    file: &RequirementFile,
    requirement: &Requirement,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Box<dyn Monitor>> {
    let properties =
        requirement.properties.iter().map(|it| property::monitor(file, it, diagnostics));
    let properties = properties.collect::<Vec<_>>().into_iter();
    let scenarios: Vec<_> =
        requirement.scenarios.iter().map(|it| scenario::monitor(file, it, diagnostics)).collect();
    let made =
        properties.chain(scenarios).map(|made| made.map_err(|errors| diagnostics.extend(errors)));
    made.flatten().map(|monitor| Box::new(monitor) as Box<dyn Monitor>).collect()
}

/// An event, by the index of its watch.
struct Occurrence {
    event: usize,
    /// Its value of `per`. Without one, it goes to all.
    object: Option<Datum>,
    time: Option<Time>,
}

trait Judge: Send {
    /// An error says why nothing more can be told.
    fn occurred(&mut self, occurrence: Occurrence, faults: &mut Faults) -> Result<(), String>;
    /// The first events were not seen. An error says why nothing can be told then.
    fn join_late(&mut self) -> Result<(), String>;
    /// Forgets the events so far, but not what they have shown. An error says why nothing can be told then.
    fn restart(&mut self) -> Result<(), String>;
    fn deadline(&self) -> Option<Duration> {
        None
    }
    fn tick(&mut self, _now: Duration, _faults: &mut Faults) {}
    /// `complete`: no more will happen, so what is owed is a failure.
    fn finish(&mut self, complete: bool, faults: &mut Faults);
    /// Whether no further event can change the verdict.
    fn is_settled(&self) -> bool;
    /// What keeps a run without failures from passing, if it ended here.
    fn waiting_for(&self) -> Option<String>;
    fn add_to(&self, _report: &mut VerificationReport) {}
}

#[derive(Default)]
struct Faults {
    count: u64,
    evidence: Vec<Evidence>,
    /// Why there may have been a failure. The judging goes on, since a later one may be certain.
    suspicion: Option<String>,
}

impl Faults {
    fn suspect(&mut self, reason: &str) {
        self.suspicion.get_or_insert_with(|| reason.to_owned());
    }

    fn add(&mut self, describe: impl FnOnce() -> Evidence) {
        self.count += 1;
        if self.evidence.len() < MAX_EVIDENCE {
            self.evidence.push(Evidence { outcome: Truth::False, failure: true, ..describe() });
        }
    }
}

/// ` for 7`, to follow what is said of one value of `per`.
fn for_object(object: Option<&Datum>) -> String {
    object.map(|object| format!(" for {object}")).unwrap_or_default()
}

fn too_many_objects() -> String {
    format!("`per` has more than {MAX_OBJECTS} values to keep track of")
}

/// What is kept of one event.
struct Source {
    name: String,
    when: Option<usize>,
    /// In place of that, a `when` that reads `$result`.
    when_left: Option<usize>,
    per: Option<usize>,
    reached: u64,
    record: Record,
}

struct EventMonitor {
    /// The parts of the report that never change.
    heading: VerificationReport,
    watches: Vec<Watch>,
    sources: Vec<Source>,
    /// Or why there can be none.
    judge: Result<Box<dyn Judge>, String>,
    faults: Faults,
    /// Why the sequence of events is not known. From then on nothing is judged.
    doubt: Option<String>,
    finished: bool,
}

impl EventMonitor {
    fn new(
        heading: VerificationReport,
        events: &[&Event],
        timed: bool,
        judge: Result<Box<dyn Judge>, String>,
    ) -> Self {
        let watch = |event: &&Event| {
            let mut watch =
                Watch { follows: event.on == On::Leave, timed, ..Watch::new(&event.node) };
            let late = event.when.as_ref().filter(|when| when.uses_result());
            let early = event.when.as_ref().filter(|_| late.is_none());
            let source = Source {
                name: event.name.value.clone(),
                when: watch.ask_on_entering("when", early, Wants::Truth),
                when_left: late.map(|when| watch.ask("when", when, Moment::Leave, Wants::Truth)),
                per: watch.ask_on_entering("per", event.per.as_ref(), Wants::Identity),
                reached: 0,
                record: Record::default(),
            };
            (watch, source)
        };
        let (watches, sources) = events.iter().map(watch).unzip();
        let doubt = judge.as_ref().err().cloned();
        Self { heading, watches, sources, judge, faults: Faults::default(), doubt, finished: false }
    }

    fn is_judging(&self) -> bool {
        self.doubt.is_none() && self.judge.as_ref().is_ok_and(|judge| !judge.is_settled())
    }

    fn lose_track(&mut self, watch: usize) {
        let name = &self.sources[watch].name;
        self.doubt.get_or_insert_with(|| format!("it cannot be told when `{name}` occurred"));
    }

    /// `number` says which of the watch's enterings it is.
    fn occur(
        &mut self,
        watch: usize,
        object: Option<Datum>,
        number: u64,
        execution: &mut dyn Execution,
    ) {
        let time = if self.watches[watch].timed { execution.time() } else { None };
        time.into_iter().for_each(|now| self.tick(now));
        let (true, Ok(judge)) = (self.is_judging(), &mut self.judge) else { return };
        let mut faults = Faults::default();
        let occurrence = Occurrence { event: watch, object, time };
        self.doubt = judge.occurred(occurrence, &mut faults).err();
        if faults.count == 0 && faults.suspicion.is_none() {
            return;
        }
        self.faults.count += faults.count;
        faults.suspicion.iter().for_each(|reason| self.faults.suspect(reason));
        for fault in faults.evidence.into_iter().take(MAX_EVIDENCE - self.faults.evidence.len()) {
            let Evidence { thread, function, location, source_line, backtrace, .. } =
                execution.evidence(NO_QUESTION, &[], true);
            let execution = Some(number);
            let evidence =
                Evidence { execution, thread, function, location, source_line, backtrace, ..fault };
            self.faults.evidence.push(evidence);
        }
    }

    fn waiting_for(&self) -> Option<String> {
        let judge = self.judge.as_ref().ok()?;
        let open = !self.finished && !judge.is_settled();
        judge
            .waiting_for()
            .or(open.then(|| "holds so far, and is settled when the run ends".into()))
    }
}

impl Monitor for EventMonitor {
    fn watches(&self) -> &[Watch] {
        &self.watches
    }

    fn wants(&self, _watch: usize) -> bool {
        self.is_judging()
    }

    fn generation(&self) -> u64 {
        u64::from(!self.is_judging())
    }

    fn entered(&mut self, watch: usize, execution: &mut dyn Execution) -> Reply {
        let source = &mut self.sources[watch];
        source.reached += 1;
        let (variables, number) = ([calls(source.reached)], source.record.entered + 1);
        let mut scene =
            Scene { watch: &self.watches[watch], execution, variables: &variables, number };
        let Some(mut certain) = source.record.admit(&mut scene, source.when) else {
            return Reply::default();
        };
        let object = source.per.filter(|_| certain).map(|per| scene.value(per)).transpose();
        let object = object.unwrap_or_else(|reason| {
            source.record.unknown(&mut scene, source.per, reason);
            certain = false;
            None
        });
        let judged = source.when_left.is_some();
        if !certain {
            self.lose_track(watch);
        } else if self.watches[watch].follows {
            let variables = variables.into();
            let ticket =
                Ticket { variables, execution: number, object, judged, ..Ticket::default() };
            return Reply { follow: Some(ticket), ..Reply::default() };
        } else {
            self.occur(watch, object, number, execution);
        }
        Reply::default()
    }

    fn exited(&mut self, watch: usize, ticket: Ticket, exit: Exit, execution: &mut dyn Execution) {
        let Source { record, when_left, .. } = &mut self.sources[watch];
        let (variables, number) = (&ticket.variables, ticket.execution);
        let mut scene = Scene { watch: &self.watches[watch], execution, variables, number };
        match scene.test(when_left.filter(|_| exit == Exit::Left)) {
            Outcome::True => record.count_exit(&exit),
            Outcome::False => return,
            Outcome::Unknown(reason) => {
                record.unknown(&mut scene, *when_left, reason);
                return self.lose_track(watch);
            }
        }
        match exit {
            Exit::Left => self.occur(watch, ticket.object, number, execution),
            Exit::Lost(reason) if self.is_judging() => {
                self.sources[watch].record.doubt(&reason);
                self.lose_track(watch);
            }
            Exit::Threw | Exit::Lost(_) => {}
        }
    }

    fn unfinished(&mut self, watch: usize, _ticket: Ticket, how: Unfinished) {
        self.sources[watch].record.count_unfinished(how);
    }

    fn join_late(&mut self) {
        if let Ok(judge) = &mut self.judge {
            self.doubt = self.doubt.take().or(judge.join_late().err());
        }
    }

    fn reset(&mut self) {
        let is_event = self.watches.iter().any(|it| matches!(it.node.trigger, Trigger::Reset));
        let is_judging = self.is_judging();
        let (false, None, Ok(judge)) = (is_event, &self.doubt, &mut self.judge) else { return };
        if is_judging {
            judge.finish(false, &mut self.faults);
        }
        self.doubt = judge.restart().err();
    }

    fn routine(&self, watch: usize) -> Option<Routine> {
        Some(Routine { when: self.sources[watch].when, lag: Lag::Always, ..Routine::default() })
    }

    fn unobservable(&mut self, watch: usize, reason: String) {
        self.sources[watch].record.go_blind(reason);
        self.lose_track(watch);
    }

    fn deadline(&self) -> Option<Duration> {
        self.judge.as_ref().ok().filter(|_| self.is_judging())?.deadline()
    }

    fn tick(&mut self, now: Time) {
        if let (true, Ok(judge)) = (self.is_judging(), &mut self.judge) {
            judge.tick(now.least, &mut self.faults);
        }
    }

    fn finish(&mut self, complete: bool) {
        if let (true, Ok(judge)) = (self.is_judging() && !self.finished, &mut self.judge) {
            judge.finish(complete, &mut self.faults);
        }
        self.finished = true;
    }

    fn verdict(&self) -> Verdict {
        if self.faults.count > 0 {
            Verdict::Failed
        } else if self.doubt.is_some() || self.faults.suspicion.is_some() {
            Verdict::Unknown
        } else if self.waiting_for().is_some() {
            Verdict::Pending
        } else {
            Verdict::Passed
        }
    }

    fn report(&self) -> VerificationReport {
        let verdict = self.verdict();
        let step = |(source, watch): (&Source, &Watch)| {
            let Source { record, name, .. } = source;
            let seen = if watch.follows { record.left } else { record.entered } > 0;
            let own = record.verdict(seen || verdict == Verdict::Passed);
            StepReport { label: Some(name.clone()), ..record.report(watch, own) }
        };
        let mut report = VerificationReport {
            verdict,
            failures: self.faults.count,
            reason: match verdict {
                Verdict::Unknown => self.doubt.clone().or_else(|| self.faults.suspicion.clone()),
                Verdict::Pending => self.waiting_for(),
                _ => None,
            },
            evidence: self.faults.evidence.clone(),
            steps: self.sources.iter().zip(&self.watches).map(step).collect(),
            ..self.heading.clone()
        };
        self.judge.iter().for_each(|judge| judge.add_to(&mut report));
        report
    }
}
