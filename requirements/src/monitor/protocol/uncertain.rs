//! Machines whose past was not seen. Each may be anywhere, until the calls leave only one place.

use super::ProtocolMonitor;
use super::machines::Object;
use crate::monitor::record::{Scene, calls};
use crate::monitor::{Datum, Execution, Outcome};
use crate::protocol::automaton::Automaton;
use crate::report::{Evidence, Truth};

/// How many guesses may be made by trying each value of a variable. Past that, its value is left open.
const MAX_GUESSES: usize = 256;

/// Where a machine may be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Guess {
    pub state: usize,
    /// `None` for a variable that may have any value.
    values: Vec<Option<i64>>,
}

impl Guess {
    /// Everywhere that a machine may be. There are none if that is only its start.
    pub fn all(automaton: &Automaton) -> Vec<Self> {
        let states = 0..automaton.states.len();
        let mut guesses: Vec<_> = states.map(|state| Self { state, values: Vec::new() }).collect();
        for variable in &automaton.protocol.variables {
            let room = MAX_GUESSES / guesses.len().max(1);
            let each: Vec<_> = variable.range.clone().take(room + 1).map(Some).collect();
            let values = if each.len() > room { vec![None] } else { each };
            let extended = guesses.iter().flat_map(|guess| {
                let with = |&value| [guess.values.as_slice(), &[value]].concat();
                values.iter().map(move |value| Self { values: with(value), ..*guess })
            });
            guesses = extended.collect();
        }
        guesses.retain(|guess| guess.is_allowed(automaton));
        if matches!(&guesses[..], [only] if only.configuration() == Some(automaton.start())) {
            guesses.clear();
        }
        guesses
    }

    fn configuration(&self) -> Option<Vec<i64>> {
        [Some(self.state as i64)].iter().chain(&self.values).copied().collect()
    }

    fn is_allowed(&self, automaton: &Automaton) -> bool {
        let breaks = |configuration: Vec<i64>| {
            automaton.invariants.iter().any(|term| matches!(term.holds(&configuration), Ok(false)))
        };
        !self.configuration().is_some_and(breaks)
    }
}

/// What one call does to the guesses of one machine, while its transitions are tried in turn.
pub(super) struct Narrowing {
    /// Those that no transition has fitted for certain.
    waiting: Vec<Guess>,
    moved: Vec<Guess>,
    /// The first transition that may have been taken, or else the first that was tried.
    transition: usize,
    /// Set if the program's data could not be read.
    lost: bool,
}

impl ProtocolMonitor {
    /// Tries transition `index` on each guess of a machine.
    pub(super) fn narrow(&mut self, index: usize, object: Object, execution: &mut dyn Execution) {
        let guesses = &self.machines.get(self.process(execution), &object).guesses;
        let narrowing = self.narrowings.entry(object).or_insert_with(|| Narrowing {
            waiting: guesses.to_vec(),
            moved: Vec::new(),
            transition: index,
            lost: false,
        });
        let (automaton, edge) = (&self.automaton, &mut self.edges[index]);
        let (rule, had_moved) = (&automaton.rules[index], !narrowing.moved.is_empty());
        let mut unreadable = None;
        narrowing.waiting.retain(|guess| {
            if !rule.starts_in(guess.state) {
                return true;
            }
            let state = Datum::Text(automaton.states[guess.state].name.clone());
            let values = guess.values.iter().map(|it| it.map(|it| Datum::Integer(it.into())));
            let variables: Vec<_> =
                [calls(edge.reached), Some(state)].into_iter().chain(values).collect();
            // Only with a value left open is an unknown no fault of the program's data.
            let mut note = |reason: String| {
                if guess.configuration().is_some() {
                    unreadable = Some(reason);
                }
            };
            let fits = edge.when.map_or(Outcome::True, |when| execution.test(when, &variables));
            match &fits {
                Outcome::False => return true,
                Outcome::Unknown(reason) => note(reason.clone()),
                Outcome::True => {}
            }
            let mut next = Guess { state: rule.to.unwrap_or(guess.state), ..guess.clone() };
            let mut is_in_range = true;
            for (&(variable, _), &question) in rule.set.iter().zip(&edge.set) {
                let value = super::integer(execution.value(question, &variables));
                let fitted = value.map_err(&mut note).ok().map(|it| automaton.fit(variable, it));
                is_in_range &= !matches!(fitted, Some(Err(_)));
                next.values[variable] = fitted.and_then(Result::ok);
            }
            narrowing.moved.extend((is_in_range && next.is_allowed(automaton)).then_some(next));
            fits != Outcome::True
        });
        if !had_moved && !narrowing.moved.is_empty() {
            narrowing.transition = index;
        }
        if let Some(reason) = unreadable {
            edge.record.doubt(&reason);
            narrowing.lost = true;
        }
    }

    /// After the last transition of a call, which is `current`: keeps the guesses that allowed it.
    pub(super) fn conclude_narrowings(&mut self, current: usize, execution: &mut dyn Execution) {
        let process = self.process(execution);
        while let Some((object, narrowing)) = self.narrowings.pop_first() {
            let Narrowing { mut moved, transition, lost, .. } = narrowing;
            let record = &mut self.edges[transition].record;
            record.entered += 1;
            if moved.is_empty() && !lost {
                let (watch, number) = (&self.watches[current], record.entered);
                let variables = &vec![None; watch.variables.len()];
                let mut scene = Scene { watch, execution, variables, number };
                let node = &self.watches[transition].node;
                let whose = object.as_ref().map(|it| format!(" for {it}")).unwrap_or_default();
                record.fail(|| Evidence {
                    condition: "transition".into(),
                    message: Some(format!(
                        "{node} is not allowed{whose} in any state that the calls since the attach leave open"
                    )),
                    ..scene.evidence(None, Truth::False, true)
                });
                continue;
            }
            moved.sort_unstable();
            moved.dedup();
            self.machines.change(process, &object, &self.automaton, |machine| {
                machine.lost = lost;
                match moved.first().and_then(Guess::configuration).filter(|_| moved.len() == 1) {
                    Some(certain) => {
                        (machine.configuration, machine.guesses) = (certain, [].into())
                    }
                    None => machine.guesses = moved.into(),
                }
            });
        }
    }
}
