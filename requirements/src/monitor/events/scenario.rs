//! Holds a run to a sequence diagram, once for each value of `per`.

use std::collections::VecDeque;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{
    EventMonitor, Faults, Judge, MAX_OBJECTS, Occurrence, TURNS_ON_PAST, for_object,
    too_many_objects,
};
use crate::model::{RequirementFile, Scenario};
use crate::monitor::Datum;
use crate::property::Property;
use crate::report::{Evidence, Kind, Mark, Sequence, VerificationReport};
use crate::scenario::{Bounds, Check, Checker, Diagram, Follower, Plan, Position};
use crate::{Diagnostic, Limit};

/// How many messages are drawn before the one that did not fit, and how many of those that would have.
const TRAIL: usize = 24;
const MAX_EXPECTED: usize = 12;

pub(super) fn monitor(
    file: &RequirementFile,
    scenario: &Scenario,
    warnings: &mut Vec<Diagnostic>,
) -> Result<EventMonitor, Vec<Diagnostic>> {
    let Plan { diagram, events, properties } = Plan::new(file, scenario)?;
    let faults = faults_of_design(&diagram, &properties);
    warnings.extend_from_slice(diagram.warnings());
    // Events of one execution occur in the order of the file, as they do for a property.
    let mut linked: Vec<_> = events.into_iter().zip(0..).collect();
    linked.sort_unstable();
    let (events, labels): (Vec<_>, _) =
        linked.into_iter().map(|(event, label)| (&file.events[event], label)).unzip();
    let heading = VerificationReport {
        kind: Kind::Scenario,
        rules: properties.iter().map(Property::to_string).chain([diagram.fingerprint()]).collect(),
        name: scenario.name.clone().unwrap_or_else(|| diagram.name().to_owned()),
        written: Some(scenario.span.place()),
        left_out: diagram.left_out(),
        ..VerificationReport::default()
    };
    let judge = Follower::new(diagram).map_err(unfinished).map(|(follower, position)| {
        let common = Run {
            position: Some(position),
            is_shifted: false,
            shifted: None,
            trail: VecDeque::new(),
            skipped: 0,
        };
        let all_have_per = events.iter().all(|event| event.per.is_some());
        let (objects, seen, has_objects, owed) = (IndexMap::default(), false, false, None);
        Box::new(ScenarioJudge {
            follower,
            labels,
            start: common.clone(),
            common,
            objects,
            all_have_per,
            seen,
            was_completed: false,
            has_objects,
            owed,
        }) as Box<dyn Judge>
    });
    Ok(EventMonitor { faults, ..EventMonitor::new(heading, &events, false, judge) })
}

/// To follow a diagram shows only what the diagram itself holds.
fn faults_of_design(diagram: &Diagram, properties: &[Property]) -> Faults {
    let mut faults = Faults::default();
    if properties.is_empty() {
        return faults;
    }
    let mut checker = Checker::new(diagram, Bounds::default());
    for property in properties {
        let outcome = checker.check(Check::Holds(property), &mut |_| {});
        outcome
            .unfinished
            .iter()
            .for_each(|limit| faults.suspect(&format!("`{property}`: {limit}")));
        if let Some(sequence) = outcome.sequence {
            faults.add(|| Evidence {
                condition: "holds".to_owned(),
                text: Some(property.to_string()),
                message: Some(format!("the diagram allows an execution that breaks `{property}`")),
                details: sequence.lines(false),
                drawing: Some(sequence.svg()),
                ..Evidence::default()
            });
        }
    }
    faults
}

fn unfinished(limit: Limit) -> String {
    format!("could not follow the run: {limit}")
}

#[derive(Clone)]
struct Run {
    /// `None` once it has strayed.
    position: Option<Position>,
    /// After a late attach: where it is if it had begun anywhere else in the diagram.
    shifted: Option<Shifted>,
    /// Whether only such a beginning explains it, so that `position` is one of those.
    is_shifted: bool,
    /// The latest arrows, and how many came before.
    trail: VecDeque<u32>,
    skipped: u64,
}

#[derive(Clone, PartialEq)]
enum Shifted {
    At(Position),
    /// The diagram has too many places to follow them all.
    Anywhere,
}

struct ScenarioJudge {
    follower: Follower,
    /// The label of each event.
    labels: Vec<usize>,
    /// Has seen the events without `per`. A new value starts from here. It is itself judged only
    /// as long as there is no value.
    common: Run,
    /// What `common` is before any message.
    start: Run,
    objects: IndexMap<Datum, Run, RandomState>,
    all_have_per: bool,
    seen: bool,
    /// Whether the diagram was followed to its end before a reset.
    was_completed: bool,
    has_objects: bool,
    /// What was still to come when the run was left.
    owed: Option<String>,
}

impl Run {
    /// Tells whether the message fits. If not, the run stays as it was.
    fn take(&mut self, follower: &mut Follower, label: usize) -> Result<bool, String> {
        let Some(position) = &mut self.position else { return Ok(false) };
        let mut arrow = follower.advance(position, label).map_err(unfinished)?;
        match self.shifted.take() {
            Some(Shifted::At(mut other)) => {
                let fitting = follower.advance(&mut other, label).map_err(unfinished)?;
                if arrow.is_none() && fitting.is_some() {
                    (arrow, *position, self.is_shifted) = (fitting, other, true);
                } else {
                    self.shifted = fitting.map(|_| Shifted::At(other));
                }
            }
            Some(Shifted::Anywhere) if arrow.is_none() => return Err(TURNS_ON_PAST.to_owned()),
            other => self.shifted = other,
        }
        let Some(arrow) = arrow else { return Ok(false) };
        if self.trail.len() == TRAIL {
            self.trail.pop_front();
            self.skipped += 1;
        }
        self.trail.push_back(arrow);
        Ok(true)
    }

    /// Whether it is complete, had it begun anywhere else.
    fn may_end_shifted(&self, follower: &Follower) -> bool {
        self.shifted.as_ref().is_some_and(|shifted| match shifted {
            Shifted::At(position) => follower.may_end(position),
            Shifted::Anywhere => true,
        })
    }

    fn positions(&mut self) -> impl Iterator<Item = &mut Position> {
        let shifted = match &mut self.shifted {
            Some(Shifted::At(position)) => Some(position),
            _ => None,
        };
        self.position.iter_mut().chain(shifted)
    }

    fn stray(
        &mut self,
        follower: &mut Follower,
        label: usize,
        object: Option<&Datum>,
        faults: &mut Faults,
    ) {
        let name = &follower.diagram.messages()[label];
        let message = format!("`{name}` does not fit the diagram{}", for_object(object));
        faults.add(|| self.evidence(follower, Some(label), message));
        self.position = None;
    }

    fn evidence(&self, follower: &mut Follower, stray: Option<usize>, message: String) -> Evidence {
        let expected = self.position.as_ref().map(|at| follower.expected(at)).unwrap_or_default();
        let diagram = &follower.diagram;
        let mut arrows = diagram.sites.iter().map(|site| site.arrow);
        let fault = arrows.find(|&arrow| Some(diagram.label_of(arrow)) == stray);
        let note = match (&self.position, expected.len()) {
            (None, _) => Some("the events without `per` had already left the diagram".to_owned()),
            (_, 0) => Some("the diagram allows no further message".to_owned()),
            (_, 1..=MAX_EXPECTED) => None,
            (_, count) => Some(format!("{} more would have fitted", count - MAX_EXPECTED)),
        };
        let arrows = (self.trail.iter().map(|&arrow| (arrow, Mark::Plain)))
            .chain(fault.map(|arrow| (arrow, Mark::Fault)))
            .chain(expected.into_iter().take(MAX_EXPECTED).map(|arrow| (arrow, Mark::Expected)));
        let sequence = Sequence { skipped: self.skipped, note, ..diagram.sequence(arrows) };
        Evidence {
            condition: "diagram".to_owned(),
            message: Some(message),
            details: sequence.lines(false),
            drawing: Some(sequence.svg()),
            ..Evidence::default()
        }
    }
}

impl ScenarioJudge {
    fn for_one(&mut self, object: Datum, label: usize, faults: &mut Faults) -> Result<(), String> {
        self.has_objects = true;
        let is_new = !self.objects.contains_key(&object);
        let run = self.objects.entry(object.clone()).or_insert_with(|| self.common.clone());
        if (is_new || run.position.is_some()) && !run.take(&mut self.follower, label)? {
            run.stray(&mut self.follower, label, Some(&object), faults);
        }
        // A value that is back at the start, where it may also end, is as good as new.
        let may_end = run.position.as_ref().is_some_and(|at| self.follower.may_end(at));
        let is_as_new = run.position == self.common.position && !run.is_shifted;
        if self.all_have_per && may_end && is_as_new && self.common.shifted.is_none() {
            self.objects.swap_remove(&object);
        }
        if self.objects.len() > MAX_OBJECTS { Err(too_many_objects()) } else { Ok(()) }
    }

    fn for_all(&mut self, label: usize, faults: &mut Faults) -> Result<(), String> {
        if !self.common.take(&mut self.follower, label)? {
            if !self.has_objects {
                self.common.stray(&mut self.follower, label, None, faults);
            }
            self.common.position = None;
        }
        for (object, run) in self.objects.iter_mut().filter(|(_, run)| run.position.is_some()) {
            if !run.take(&mut self.follower, label)? {
                run.stray(&mut self.follower, label, Some(object), faults);
            }
        }
        Ok(())
    }
}

impl Judge for ScenarioJudge {
    fn occurred(&mut self, occurrence: Occurrence, faults: &mut Faults) -> Result<(), String> {
        self.seen = true;
        let label = self.labels[occurrence.event];
        match occurrence.object {
            Some(object) => self.for_one(object, label, faults),
            None => self.for_all(label, faults),
        }?;
        let runs = self.objects.values_mut().chain([&mut self.common, &mut self.start]);
        self.follower.sweep(runs.flat_map(Run::positions)).map_err(unfinished)
    }

    fn join_late(&mut self) -> Result<(), String> {
        let anywhere = self.common.position.as_ref().and_then(|it| self.follower.anywhere(it));
        self.common.shifted = Some(anywhere.map_or(Shifted::Anywhere, Shifted::At));
        Ok(())
    }

    fn restart(&mut self) -> Result<(), String> {
        // A diagram that the reset has cut short must still be seen whole.
        let may_end = |run: &Run| run.position.as_ref().is_some_and(|it| self.follower.may_end(it));
        self.was_completed |= match self.has_objects {
            true => self.objects.values().any(may_end) || self.objects.is_empty(),
            false => self.seen && may_end(&self.common),
        };
        self.common = self.start.clone();
        (self.objects, self.seen, self.has_objects, self.owed) = Default::default();
        Ok(())
    }

    fn finish(&mut self, complete: bool, faults: &mut Faults) {
        let common = (self.seen && !self.has_objects).then_some((None, &mut self.common));
        for (object, run) in self.objects.iter_mut().map(|(it, run)| (Some(it), run)).chain(common)
        {
            let may_end_shifted = complete && run.may_end_shifted(&self.follower);
            let Some(position) = &mut run.position else { continue };
            let may_end = self.follower.may_end(position);
            if run.is_shifted && (may_end || !complete) || !may_end && may_end_shifted {
                faults.suspect(TURNS_ON_PAST);
            } else if may_end {
                if complete {
                    self.follower.end(position);
                }
            } else if complete {
                let message =
                    format!("the program ended before the diagram did{}", for_object(object));
                faults.add(|| run.evidence(&mut self.follower, None, message));
            } else if self.owed.is_none() {
                let expected = self.follower.expected(position).into_iter().take(MAX_EXPECTED);
                let diagram = &self.follower.diagram;
                let names: Vec<_> =
                    expected.map(|arrow| &*diagram.messages()[diagram.label_of(arrow)]).collect();
                self.owed =
                    Some(format!("waits for `{}`{}", names.join("` or `"), for_object(object)));
            }
        }
    }

    fn is_settled(&self) -> bool {
        self.common.position.is_none() && !self.has_objects
    }

    fn waiting_for(&self) -> Option<String> {
        match self.seen || self.was_completed {
            true => self.owed.clone(),
            false if self.labels.is_empty() => Some(
                "the file has no [event] to link the diagram's messages to the code".to_owned(),
            ),
            false => Some("none of the diagram's messages was seen".to_owned()),
        }
    }

    fn add_to(&self, report: &mut VerificationReport) {
        report.coverage = self.follower.coverage();
    }
}
