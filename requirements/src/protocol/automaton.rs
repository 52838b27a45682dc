use std::collections::HashMap;

use super::term::{Names, Term};
use crate::Span;
use crate::condition::Condition;
use crate::model::{INITIAL_STATE, Protocol, States, Transition};

/// A protocol with its names turned into indices.
///
/// A *configuration* is a slice that holds a state's index and then the value of each variable.
pub(crate) struct Automaton {
    pub protocol: Protocol,
    /// The first is the initial one.
    pub states: Vec<State>,
    /// One for each transition.
    pub rules: Vec<Rule>,
    pub invariants: Vec<Term>,
}

pub(crate) struct State {
    pub name: String,
    /// Where it is first named.
    pub span: Span,
    /// Whether a machine may end here.
    pub is_final: bool,
}

pub(crate) struct Rule {
    /// In rising order; `None` for all.
    pub from: Option<Vec<usize>>,
    pub to: Option<usize>,
    pub guard: Option<Term>,
    /// Each with its variable's index.
    pub set: Vec<(usize, Term)>,
}

impl Rule {
    pub fn starts_in(&self, state: usize) -> bool {
        self.from.as_ref().is_none_or(|from| from.binary_search(&state).is_ok())
    }
}

/// The index of a configuration's state.
pub(crate) fn state_of(configuration: &[i64]) -> usize {
    configuration[0] as usize
}

impl Automaton {
    pub fn new(protocol: &Protocol) -> Self {
        let is_final = protocol.final_states.is_empty();
        let mut states =
            vec![State { name: INITIAL_STATE.into(), span: protocol.span.clone(), is_final }];
        let mut indices = HashMap::from([(INITIAL_STATE, 0)]);
        for state in protocol.named_states() {
            indices.entry(state.as_str()).or_insert_with(|| {
                states.push(State {
                    name: state.value.clone(),
                    span: state.span.clone(),
                    is_final,
                });
                states.len() - 1
            });
        }
        for state in &protocol.final_states {
            states[indices[state.as_str()]].is_final = true;
        }
        let variable =
            |name: &str| protocol.variables.iter().position(|variable| *variable.name == name);
        let names = Names { state: &|name| indices.get(name).copied(), variable: &variable };
        let term = |condition: &Condition| Term::new(&condition.expr, &names);
        let rule = |transition: &Transition| {
            let mut from: Vec<_> =
                transition.from.listed().iter().map(|state| indices[state.as_str()]).collect();
            from.sort_unstable();
            from.dedup();
            Rule {
                from: matches!(transition.from, States::Listed(_)).then_some(from),
                to: transition.to.as_ref().map(|state| indices[state.as_str()]),
                guard: transition.when.as_ref().map(term),
                set: transition
                    .set
                    .iter()
                    .filter_map(|set| Some((variable(&set.name)?, term(&set.value))))
                    .collect(),
            }
        };
        Self {
            rules: protocol.transitions.iter().map(rule).collect(),
            invariants: protocol.invariants.iter().map(term).collect(),
            protocol: protocol.clone(),
            states,
        }
    }

    /// The first configuration.
    pub fn start(&self) -> Vec<i64> {
        std::iter::once(0)
            .chain(self.protocol.variables.iter().map(|variable| variable.start))
            .collect()
    }

    pub fn state(&self, configuration: &[i64]) -> &State {
        &self.states[state_of(configuration)]
    }

    /// `value`, if the variable of this index can hold it; else why not.
    pub fn fit(&self, variable: usize, value: i128) -> Result<i64, OutOfRange> {
        let fitting = i64::try_from(value)
            .ok()
            .filter(|value| self.protocol.variables[variable].range.contains(value));
        fitting.ok_or(OutOfRange { variable, value })
    }

    pub fn explain(&self, fault: OutOfRange) -> String {
        let variable = &self.protocol.variables[fault.variable];
        format!("${} would become {}, outside {:?}", *variable.name, fault.value, variable.range)
    }

    /// Each variable's `$name` and value.
    pub fn values(&self, configuration: &[i64]) -> impl Iterator<Item = (String, i64)> {
        let names = self.protocol.variables.iter().map(|variable| format!("${}", *variable.name));
        names.zip(configuration[1..].iter().copied())
    }

    /// `writing ($depth = 1)`
    pub fn describe(&self, configuration: &[i64]) -> String {
        let values: Vec<_> =
            self.values(configuration).map(|(name, value)| format!("{name} = {value}")).collect();
        let state = &self.state(configuration).name;
        if values.is_empty() { state.clone() } else { format!("{state} ({})", values.join(", ")) }
    }
}

/// A value that a variable cannot hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OutOfRange {
    pub variable: usize,
    pub value: i128,
}
