//! Holds a run to a sequence diagram, once for each value of `per`.

use std::collections::VecDeque;

use indexmap::IndexMap;

use super::{EventMonitor, Faults, Judge, MAX_OBJECTS, Occurrence, for_object, too_many_objects};
use crate::model::{RequirementFile, Scenario};
use crate::monitor::Datum;
use crate::report::{Evidence, Kind, Mark, Sequence, VerificationReport};
use crate::scenario::{Follower, Plan, Position};
use crate::{Diagnostic, Limit};

/// How many messages are drawn before the one that did not fit, and how many of those that would have.
const TRAIL: usize = 24;
const MAX_EXPECTED: usize = 12;

pub(super) fn monitor(
    file: &RequirementFile,
    scenario: &Scenario,
) -> Result<EventMonitor, Vec<Diagnostic>> {
    let Plan { diagram, events, .. } = Plan::new(file, scenario)?;
    // Events of one execution occur in the order of the file, as they do for a property.
    let mut linked: Vec<_> = events.into_iter().zip(0..).collect();
    linked.sort_unstable();
    let (events, labels): (Vec<_>, _) =
        linked.into_iter().map(|(event, label)| (&file.events[event], label)).unzip();
    let heading = VerificationReport {
        kind: Kind::Scenario,
        name: scenario.name.clone().unwrap_or_else(|| diagram.name().to_owned()),
        written: Some(scenario.span.place()),
        ..VerificationReport::default()
    };
    let judge = Follower::new(diagram).map_err(unfinished).map(|(follower, position)| {
        let common = Run { position: Some(position), trail: VecDeque::new(), skipped: 0 };
        let all_have_per = events.iter().all(|event| event.per.is_some());
        let (objects, seen, has_objects, owed) = (IndexMap::new(), false, false, None);
        Box::new(ScenarioJudge {
            follower,
            labels,
            common,
            objects,
            all_have_per,
            seen,
            has_objects,
            owed,
        }) as Box<dyn Judge>
    });
    Ok(EventMonitor::new(heading, &events, false, judge))
}

fn unfinished(limit: Limit) -> String {
    format!("could not follow the run: {limit}")
}

#[derive(Clone)]
struct Run {
    /// `None` once it has strayed.
    position: Option<Position>,
    /// The latest arrows, and how many came before.
    trail: VecDeque<u32>,
    skipped: u64,
}

struct ScenarioJudge {
    follower: Follower,
    /// The label of each event.
    labels: Vec<usize>,
    /// Has seen the events without `per`. A new value starts from here. It is itself judged only
    /// as long as there is no value.
    common: Run,
    objects: IndexMap<Datum, Run>,
    all_have_per: bool,
    seen: bool,
    has_objects: bool,
    /// What was still to come when the run was left.
    owed: Option<String>,
}

impl Run {
    /// Tells whether the message fits. If not, the run stays as it was.
    fn take(&mut self, follower: &mut Follower, label: usize) -> Result<bool, String> {
        let Some(position) = &mut self.position else { return Ok(false) };
        let Some(arrow) = follower.advance(position, label).map_err(unfinished)? else {
            return Ok(false);
        };
        if self.trail.len() == TRAIL {
            self.trail.pop_front();
            self.skipped += 1;
        }
        self.trail.push_back(arrow);
        Ok(true)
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
        if self.all_have_per && may_end && run.position == self.common.position {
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
        let runs = self.objects.values_mut().chain([&mut self.common]);
        self.follower.sweep(runs.filter_map(|run| run.position.as_mut())).map_err(unfinished)
    }

    fn finish(&mut self, complete: bool, faults: &mut Faults) {
        let common = (self.seen && !self.has_objects).then_some((None, &mut self.common));
        for (object, run) in self.objects.iter_mut().map(|(it, run)| (Some(it), run)).chain(common)
        {
            let Some(position) = &mut run.position else { continue };
            if self.follower.may_end(position) {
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
        match self.seen {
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
