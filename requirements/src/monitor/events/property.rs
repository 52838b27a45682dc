//! Runs a property's automaton, once for each value of `per`.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{
    EventMonitor, Faults, Judge, MAX_OBJECTS, Occurrence, TURNS_ON_PAST, for_object,
    too_many_objects,
};
use crate::model::{self, Event, Formula, RequirementFile};
use crate::monitor::{Datum, Time};
use crate::property::{Automaton, Body, Pattern, Progress, Property, State};
use crate::report::{Evidence, Kind, VerificationReport};
use crate::{Diagnostic, Limit};

/// How many of the latest events a failure shows.
const TRAIL: usize = 12;

pub(super) fn monitor(
    file: &RequirementFile,
    written: &model::Property,
    warnings: &mut Vec<Diagnostic>,
) -> Result<EventMonitor, Vec<Diagnostic>> {
    let (text, read) = match &written.formula {
        Formula::Holds(text) => (text, Property::from_pattern(text)),
        Formula::Ltl(text) => (text, Property::from_ltl(text)),
    };
    let names: Vec<_> = file.events.iter().map(|event| event.name.as_str()).collect();
    let property = read.map_err(|error| vec![error]).and_then(|it| it.among(&names, "event"));
    let here = |errors: Vec<Diagnostic>| {
        errors.into_iter().map(|it| it.at(&text.span)).collect::<Vec<_>>()
    };
    let property = property.map_err(here)?;
    if let Some(within) = written.within.as_ref().filter(|_| response(&property).is_none()) {
        let error =
            Diagnostic::error("`within` applies only to `Q responds to P`").at(&within.span);
        return Err(vec![error.help("leave it out, or write the property with `responds`")]);
    }
    let sees =
        |event: &&Event| property.sees_everything() || property.names().contains(&event.name);
    let events: Vec<_> = file.events.iter().filter(sees).collect();
    let heading = VerificationReport {
        kind: Kind::Property,
        rules: (written.name.iter().map(|_| property.to_string()))
            .chain(written.within.iter().map(|within| format!("within {:?}", **within)))
            .collect(),
        name: written.name.clone().unwrap_or_else(|| property.to_string()),
        written: Some(written.span.place()),
        ..VerificationReport::default()
    };
    let within = written.within.as_deref().copied();
    let judge = match PropertyJudge::new(property, &events, within) {
        Ok(judge) => {
            warnings.extend(judge.hopeless().map(|warning| warning.at(&text.span)));
            Ok(Box::new(judge) as Box<dyn Judge>)
        }
        Err(limit) => Err(unfinished(limit)),
    };
    Ok(EventMonitor::new(heading, &events, within.is_some(), judge))
}

fn unfinished(limit: Limit) -> String {
    format!("could not finish: {limit}")
}

fn automaton(property: &Property, within: Option<Duration>) -> Result<Automaton, Limit> {
    if within.is_some() { property.timed_automaton() } else { property.automaton() }
}

fn response(property: &Property) -> Option<&str> {
    match property.pattern() {
        Some(Pattern { body: Body::Responds(response, _), .. }) => Some(response),
        _ => None,
    }
}

/// When a response is due, and a number that tells equal times apart.
type Due = (Time, u64);

#[derive(Clone, Copy)]
struct Machine {
    state: State,
    /// For the oldest trigger that has no response.
    due: Option<Due>,
    progress: Progress,
}

struct PropertyJudge {
    property: Property,
    automaton: Automaton,
    /// The name and the letter of each event.
    events: Vec<(String, usize)>,
    within: Option<Duration>,
    trial: Option<Pattern>,
    /// How near any machine has come to putting the property to the test.
    progress: Progress,
    is_late: bool,
    /// Has seen the events without `per`. A new value starts from here. It is itself judged only
    /// as long as there is no value.
    common: Machine,
    objects: IndexMap<Datum, Machine, RandomState>,
    /// The values whose verdict is in.
    settled: HashSet<Datum>,
    has_objects: bool,
    /// The states in which events without `per` can do no harm. A value that is in the same such
    /// state as `common` need not be remembered.
    safe: Vec<bool>,
    /// The letters of those events.
    shared: Vec<usize>,
    timers: BTreeMap<Due, Option<Datum>>,
    timers_set: u64,
    trail: VecDeque<(usize, Option<Datum>)>,
    reported: bool,
}

/// What moves a machine.
#[derive(Clone, Copy)]
enum Cause {
    Event(usize, Option<Time>),
    Late,
}

impl PropertyJudge {
    fn new(property: Property, events: &[&Event], within: Option<Duration>) -> Result<Self, Limit> {
        let automaton = automaton(&property, within)?;
        let shared = events.iter().filter(|event| event.per.is_none());
        let mut shared: Vec<_> = shared.map(|event| property.letter(&event.name)).collect();
        shared.extend(within.map(|_| property.names().len()));
        let trial = property.trial().map(Cow::into_owned);
        let progress = trial.as_ref().map_or(Progress::Tested, Progress::start);
        Ok(Self {
            events: events
                .iter()
                .map(|it| (it.name.value.clone(), property.letter(&it.name)))
                .collect(),
            within,
            trial,
            progress,
            is_late: false,
            common: Machine { state: Automaton::START, due: None, progress },
            objects: IndexMap::default(),
            settled: HashSet::default(),
            has_objects: false,
            safe: automaton.safe_under(&shared),
            shared,
            timers: BTreeMap::new(),
            timers_set: 0,
            trail: VecDeque::new(),
            reported: false,
            property,
            automaton,
        })
    }

    /// A warning, if no run could pass.
    fn hopeless(&self) -> Option<Diagnostic> {
        let help = match self.property.pattern().map(|pattern| &pattern.body) {
            Some(Body::Responds(response, trigger)) if response == trigger => format!(
                "the last `{trigger}` of a run has no other after it; for something that must \
                 recur, write a contract with every = \"..={:?}\"",
                self.within.unwrap_or(Duration::from_secs(1))
            ),
            _ => "no sequence of events satisfies it and puts it to the test".to_owned(),
        };
        let can_pass = self.property.can_pass(&self.automaton);
        (!can_pass).then(|| Diagnostic::warning("this property can never hold").help(help))
    }

    /// Moves the machine of `object`, or the common one.
    fn step(
        &mut self,
        object: Option<&Datum>,
        cause: Cause,
        faults: &mut Faults,
    ) -> Result<(), String> {
        let place = object.and_then(|object| self.objects.get_index_of(object));
        let before = place.map(|place| self.objects[place]);
        let Machine { state, due, mut progress } = before.unwrap_or(self.common);
        // A new value inherits the deadline of the common machine, which keeps its own timer.
        if let Some(due) = due.filter(|_| before.is_some() || object.is_none()) {
            self.timers.remove(&due);
        }
        let late = self.property.names().len();
        let letter = if let Cause::Event(event, _) = cause { self.events[event].1 } else { late };
        let state = self.automaton.next(state, letter);
        if let (Some(pattern), Cause::Event(event, _)) = (&self.trial, cause) {
            progress = progress.after(&self.events[event].0, pattern);
            self.progress = self.progress.max(progress);
        }
        let mut machine = Machine { state, due: None, progress };
        if let (Some(within), Cause::Event(event, now)) = (self.within, cause) {
            let owes = self.automaton.next(state, late) != state;
            if owes || due.is_some() {
                let now = now.ok_or("`within` needs a clock, and the target has none")?;
                let answered = Some(self.events[event].0.as_str()) == response(&self.property);
                let kept = due.filter(|_| !answered).map(|(time, _)| time);
                let met = due.filter(|_| answered && (object.is_some() || !self.has_objects));
                if let Some(doubt) = met.and_then(|(due, _)| now.doubt_about(due, within)) {
                    faults.suspect(&doubt);
                }
                self.timers_set += 1;
                machine.due = owes.then(|| (kept.unwrap_or(now.after(within)), self.timers_set));
                self.timers.extend(machine.due.map(|due| (due, object.cloned())));
            }
        }
        if self.automaton.settled(state) == Some(false) && (object.is_some() || !self.has_objects) {
            self.reported |= object.is_none();
            self.blame(state, Some(cause), object, faults);
        }
        self.keep(object, place, machine)
    }

    fn blame(
        &self,
        state: State,
        cause: Option<Cause>,
        object: Option<&Datum>,
        faults: &mut Faults,
    ) {
        if self.automaton.turns_on_past(state) {
            faults.suspect(TURNS_ON_PAST);
        } else {
            faults.add(|| self.evidence(cause, object));
        }
    }

    /// `place` is where `objects` has it so far.
    fn keep(
        &mut self,
        object: Option<&Datum>,
        place: Option<usize>,
        machine: Machine,
    ) -> Result<(), String> {
        let Some(object) = object else {
            self.common = machine;
            return Ok(());
        };
        let is_timed = machine.due.or(self.common.due).is_some();
        let is_ahead =
            self.progress != Progress::Tested && machine.progress != self.common.progress;
        let is_as_common = machine.state == self.common.state && !is_timed && !is_ahead;
        if is_as_common && self.safe[machine.state as usize] {
            place.and_then(|place| self.objects.swap_remove_index(place));
        } else if self
            .automaton
            .settled(machine.state)
            .is_some_and(|holds| !holds || self.progress == Progress::Tested)
        {
            place.and_then(|place| self.objects.swap_remove_index(place));
            self.settled.insert(object.clone());
        } else if let Some(place) = place {
            self.objects[place] = machine;
        } else {
            self.objects.insert(object.clone(), machine);
        }
        if self.objects.len() + self.settled.len() > MAX_OBJECTS {
            Err(too_many_objects())
        } else {
            Ok(())
        }
    }

    /// Without a cause, the program ended.
    fn evidence(&self, cause: Option<Cause>, object: Option<&Datum>) -> Evidence {
        let whose = for_object(object);
        let response = response(&self.property).unwrap_or_default();
        let message = match (cause, self.within) {
            (Some(Cause::Event(event, _)), _) => {
                format!("`{}` broke the property{whose}", self.events[event].0)
            }
            (Some(Cause::Late), Some(within)) => {
                format!(
                    "`{response}` did not come within {}{whose}",
                    humantime::format_duration(within)
                )
            }
            _ if !response.is_empty() => {
                format!("the program ended with `{response}` still owed{whose}")
            }
            _ => format!("the program ended before the property was met{whose}"),
        };
        let own =
            self.trail.iter().filter(|(_, other)| other.is_none() || other.as_ref() == object);
        let trail: Vec<_> = own.map(|&(event, _)| self.events[event].0.as_str()).collect();
        Evidence {
            condition: if self.property.pattern().is_some() { "holds" } else { "ltl" }.to_owned(),
            text: Some(self.property.to_string()),
            message: Some(message),
            details: (!trail.is_empty())
                .then(|| format!("latest events: {}", trail.join(", ")))
                .into_iter()
                .collect(),
            ..Evidence::default()
        }
    }

    /// The machines for which the property would not hold if nothing more happened.
    fn owing(&self) -> impl Iterator<Item = (Option<&Datum>, &Machine)> {
        let common = (!self.has_objects).then_some((None, &self.common));
        let all =
            self.objects.iter().map(|(object, machine)| (Some(object), machine)).chain(common);
        all.filter(|(_, machine)| !self.automaton.accepts(machine.state))
    }
}

impl Judge for PropertyJudge {
    fn occurred(&mut self, occurrence: Occurrence, faults: &mut Faults) -> Result<(), String> {
        let Occurrence { event, object, time } = occurrence;
        if self.trail.len() == TRAIL {
            self.trail.pop_front();
        }
        self.trail.push_back((event, object.clone()));
        let cause = Cause::Event(event, time);
        match object {
            Some(object) if self.settled.contains(&object) => Ok(()),
            Some(object) => {
                self.has_objects = true;
                self.step(Some(&object), cause, faults)
            }
            None => {
                self.step(None, cause, faults)?;
                let objects: Vec<_> = self.objects.keys().cloned().collect();
                objects.iter().try_for_each(|object| self.step(Some(object), cause, faults))
            }
        }
    }

    fn join_late(&mut self) -> Result<(), String> {
        self.automaton = self.property.after_unseen_past(&self.automaton).map_err(unfinished)?;
        (self.safe, self.is_late) = (self.automaton.safe_under(&self.shared), true);
        Ok(())
    }

    fn restart(&mut self) -> Result<(), String> {
        if std::mem::take(&mut self.is_late) {
            self.automaton = automaton(&self.property, self.within).map_err(unfinished)?;
            self.safe = self.automaton.safe_under(&self.shared);
        }
        let progress = self.property.pattern().map_or(Progress::Tested, Progress::start);
        self.common = Machine { state: Automaton::START, due: None, progress };
        (self.objects, self.settled, self.timers, self.trail) = Default::default();
        (self.has_objects, self.reported) = (false, false);
        Ok(())
    }

    fn deadline(&self) -> Option<Duration> {
        self.timers.first_key_value().map(|((time, _), _)| time.least)
    }

    fn tick(&mut self, now: Duration, faults: &mut Faults) {
        while self.deadline().is_some_and(|due| due < now)
            && let Some((_, object)) = self.timers.pop_first()
        {
            // This needs no clock and adds no value, so it cannot lose track.
            let _ = self.step(object.as_ref(), Cause::Late, faults);
        }
    }

    fn finish(&mut self, complete: bool, faults: &mut Faults) {
        // A formula that nothing satisfies has failed before any event.
        let hopeless = self.automaton.settled(Automaton::START) == Some(false);
        for (object, &Machine { state, .. }) in self.owing() {
            if complete || hopeless || self.automaton.turns_on_past(state) {
                self.blame(state, None, object, faults);
            }
        }
        if self.is_late && self.progress == Progress::Outside {
            faults.suspect(TURNS_ON_PAST);
        }
    }

    fn is_settled(&self) -> bool {
        let holds = self.automaton.settled(self.common.state) == Some(true);
        self.reported || (holds && self.objects.is_empty() && self.progress == Progress::Tested)
    }

    fn waiting_for(&self) -> Option<String> {
        let owed = self.owing().next().map(|(object, _)| match response(&self.property) {
            Some(response) => format!("`{response}` is still owed{}", for_object(object)),
            None => format!("the property is not met yet{}", for_object(object)),
        });
        owed.or_else(|| self.progress.lack(self.trial.as_ref()?))
    }
}
