//! Protocols on their own: checking them without a program, and drawing them.

pub(crate) mod automaton;
mod diagram;
mod exclusive;
mod explore;
mod findings;
mod graph;
pub(crate) mod term;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::Place;
use crate::model::Protocol;
use crate::report::Verdict;
pub use diagram::plantuml;

/// Where the checker gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Combinations of a state and the variables' values.
    pub states: u32,
    /// Moves from one of those to another.
    pub moves: u32,
}

impl Limits {
    /// This many states, and as many moves as by default or ten for each state, whichever is more.
    pub fn with_states(states: u32) -> Self {
        Self { states, moves: states.saturating_mul(10).max(Self::default().moves) }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { states: 5_000_000, moves: 50_000_000 }
    }
}

/// Explores all that `protocol` allows. `progress` is told the number of states now and then.
///
/// A guard that reads the program may go either way.
pub fn check(
    protocol: &Protocol,
    limits: Limits,
    progress: &mut dyn FnMut(usize),
) -> ProtocolCheck {
    let automaton = automaton::Automaton::new(protocol);
    findings::summarise(&automaton, &explore::explore(&automaton, limits, progress))
}

/// The table of checks of one protocol.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProtocolCheck {
    /// The protocol's name, or empty.
    pub name: String,
    /// Where it is written.
    pub written: Place,
    /// How many combinations of a state and the variables' values were reached.
    pub states: usize,
    /// Which limit ended the search early. Then no row has passed.
    pub unfinished: Option<String>,
    /// The five built-in checks, then each invariant.
    pub rows: Vec<Row>,
}

impl ProtocolCheck {
    /// The worst of its rows.
    pub fn verdict(&self) -> Verdict {
        Verdict::worst(self.rows.iter().map(|row| row.verdict))
    }
}

/// One check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// What it looks for.
    pub check: String,
    /// Its first finding, its invariant, or else the protocol.
    pub written: Place,
    /// Passed, failed or unknown.
    pub verdict: Verdict,
    /// Why it is unknown, or why there was nothing to check.
    pub note: Option<String>,
    /// The first few of what it found.
    pub findings: Vec<Finding>,
    /// How many more there are.
    pub omitted: usize,
}

/// One fault of a protocol.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What is wrong.
    pub message: String,
    /// The state, transition or condition at fault.
    pub written: Place,
    /// A shortest way from the start to the fault; empty for what never happens. A long one lacks its middle.
    pub trace: Vec<TraceStep>,
}

/// One state on the way to a fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TraceStep {
    /// How many transitions lead here.
    pub number: usize,
    /// The node and guard of the last of them; `None` at the start.
    pub call: Option<String>,
    /// That transition, or at the start the protocol.
    pub written: Place,
    /// The state's name.
    pub state: String,
    /// Each variable's `$name` and value.
    pub values: Vec<(String, i64)>,
}
