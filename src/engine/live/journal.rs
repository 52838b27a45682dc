//! The events of a steered run, until the front end takes them.

use std::collections::{BTreeSet, VecDeque};

use reqprobe_channel::{Effect, Event, Part, Until};

use crate::engine::check::CheckId;

/// Of more events than this between two updates, the earliest are dropped.
const MAX_EVENTS: usize = 256;

#[derive(Default)]
pub(super) struct Journal {
    pub until: Until,
    /// The event that `until` asks for, once it has happened.
    pub reached: Option<Event>,
    pub events: VecDeque<Event>,
    /// The checks whose results the front end has yet to see.
    pub changed: BTreeSet<CheckId>,
    count: u64,
}

impl Journal {
    /// Whether any event of `part` pauses the target.
    pub fn steps_to(&self, part: &Part) -> bool {
        match &self.until {
            Until::Told | Until::Failure => false,
            Until::Event => true,
            Until::EventOf(wanted) => wanted.contains(part),
        }
    }

    pub fn record(&mut self, event: Event) {
        self.count += 1;
        let event = Event { number: self.count, ..event };
        let failed = event.effect == Effect::Failed;
        let wanted = self.steps_to(&event.part) || (failed && self.until == Until::Failure);
        // Of the events at one address, the first failure tells the most, and else the first one.
        let tells_more = |earlier: &Event| failed && earlier.effect != Effect::Failed;
        if wanted && self.reached.as_ref().is_none_or(tells_more) {
            self.reached = Some(event.clone());
        }
        if self.events.len() == MAX_EVENTS {
            self.events.pop_front();
        }
        self.events.push_back(event);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_bounded_and_hides_no_failure_that_was_asked_for() {
        let mut journal = Journal { until: Until::Failure, ..Journal::default() };
        for number in 1..=10_000 {
            let effect = if number % 7 == 0 { Effect::Failed } else { Effect::Held };
            journal.record(Event { effect, ..Event::default() });
        }
        assert_eq!(journal.reached.unwrap().number, 7);
        assert_eq!(journal.events.len(), MAX_EVENTS);
        assert_eq!(journal.events.back().unwrap().number, 10_000);
    }
}
