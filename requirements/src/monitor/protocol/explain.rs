//! The words for a protocol's failures.

use super::machines::{Machine, Object};
use crate::model::{States, Transition};
use crate::protocol::automaton::{Automaton, state_of};
use crate::report::{Evidence, Truth};

/// How many of the allowed calls are listed.
const MAX_ALLOWED: usize = 12;

const GUARDS: &str = "a transition's `when` is a guard; to let other calls pass, \
    add one with from = \"*\" and the opposite `when`";

/// One machine, at the moment at which something is wrong with it.
pub(super) struct Situation<'a> {
    pub automaton: &'a Automaton,
    pub object: &'a Object,
    pub machine: &'a Machine,
}

impl Situation<'_> {
    /// `state writing ($depth = 1), for f = 0x7ffe10`
    fn describe(&self) -> String {
        let per = self
            .automaton
            .protocol
            .transitions
            .iter()
            .find_map(|transition| transition.per.as_ref());
        let whose =
            self.object.as_ref().zip(per).map(|(object, per)| format!(", for {per} = {object}"));
        let states = self.machine.guesses.iter().map(|it| &*self.automaton.states[it.state].name);
        let mut states: Vec<_> = states.collect();
        states.dedup();
        let place = match states[..] {
            [] => self.automaton.describe(&self.machine.configuration),
            _ => states.join(" or "),
        };
        format!("state {place}{}", whose.unwrap_or_default())
    }

    /// Whether every transition has a guard on the program's data, as if `when` chose among objects.
    fn is_guarded_by_program(&self) -> bool {
        let transitions = &self.automaton.protocol.transitions;
        let guards: Vec<_> =
            transitions.iter().map(|it| Some(it.when.as_ref()?.to_string())).collect();
        guards.iter().all(Option::is_some) && !guards.iter().flatten().any(|it| it.contains('$'))
    }

    /// A failure of `rule`, saying "`what` in state ..."; `circumstances` brings thread, backtrace and values.
    pub fn failure(&self, rule: &str, what: &str, circumstances: Evidence) -> Evidence {
        Evidence {
            condition: rule.into(),
            outcome: Truth::False,
            message: Some(format!("{what} in {}", self.describe())),
            details: self.machine.story(self.automaton),
            ..circumstances
        }
    }

    /// As [`failure`](Self::failure), with the calls that are allowed in this state.
    pub fn failure_with_choices(
        &self,
        rule: &str,
        what: &str,
        circumstances: Evidence,
    ) -> Evidence {
        let configuration = &self.machine.configuration;
        let state = self.machine.guesses.first().map_or(state_of(configuration), |it| it.state);
        let transitions = self.automaton.protocol.transitions.iter().zip(&self.automaton.rules);
        let here = transitions.filter(|(_, rule)| rule.starts_in(state));
        let mut allowed: Vec<_> =
            here.take(MAX_ALLOWED + 1).map(|(transition, _)| transition.call()).collect();
        if let Some(excess) = allowed.get_mut(MAX_ALLOWED) {
            "...".clone_into(excess);
        }
        let allowed = if allowed.is_empty() { "nothing".to_owned() } else { allowed.join(", ") };
        let mut evidence = self.failure(rule, what, circumstances);
        evidence.details.insert(0, format!("allowed there: {allowed}"));
        if self.is_guarded_by_program() {
            evidence.details.push(GUARDS.to_owned());
        }
        evidence
    }
}

/// `init, closed -> writing`
pub(super) fn label(transition: &Transition) -> String {
    let from = match &transition.from {
        States::All => "*".to_owned(),
        States::Listed(states) => {
            states.iter().map(|state| state.as_str()).collect::<Vec<_>>().join(", ")
        }
    };
    transition.to.iter().fold(from, |from, to| format!("{from} -> {}", to.value))
}
