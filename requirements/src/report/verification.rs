//! What a run shows of one verification, its steps, and the stubs.

use serde::{Deserialize, Serialize};

use super::{
    BranchCoverage, CodeSpan, Evidence, Excerpt, Kind, NodeText, Part, Plot, Spread, Verdict,
};
use crate::Place;

/// One verification and its results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VerificationReport {
    /// Which of the six it is.
    pub kind: Kind,
    /// Empty if it has none.
    #[serde(default)]
    pub name: String,
    /// Its place in the requirement file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<Place>,
    /// What it asks besides its steps, such as `final idle`. Runs that differ in it are not merged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    /// What the run shows.
    pub verdict: Verdict,
    /// All its failures: those of its steps, and those that belong to no step.
    #[serde(default)]
    pub failures: u64,
    /// Why it is unknown or what it waits for, where no step says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Evidence that belongs to no step, such as what was still owed when the program ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
    /// Its steps, transitions, calls or events. A contract has one.
    #[serde(default)]
    pub steps: Vec<StepReport>,
    /// For a scenario: the branches of its diagram, and which the run took.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub coverage: Vec<BranchCoverage>,
    /// For a scenario: each `ref` that names no diagram, and each include that was not fetched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

/// One node of a verification, and what was seen there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepReport {
    /// What the node is to its verification, where order does not say: `init -> writing`, or an event's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The node as written.
    pub node: NodeText,
    /// Its conditions as written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<ConditionText>,
    /// Its place in the requirement file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Place>,
    /// Its place in the program, as `login.c:42:9`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// That place in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<CodeSpan>,
    /// The functions in which it is probed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<Covered>,
    /// The text of the node's first line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_line: Option<String>,
    /// The lines around the node, so that a saved run can be shown without the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<Excerpt>,
    /// What the run shows.
    pub verdict: Verdict,
    /// Executions that began.
    pub entered: u64,
    /// Executions that were followed to their end or to an early exit.
    pub left: u64,
    /// Executions that were followed to an exception, a panic or a `longjmp`.
    pub thrown: u64,
    /// Executions that were under way when another thread ended the process, or the run ended.
    pub open: u64,
    /// How often something did not hold.
    pub failures: u64,
    /// How often something could not be told.
    pub unknowns: u64,
    /// How long its executions took, for a contract with `takes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub takes: Option<Spread>,
    /// How long it was between its enterings, for one with `every`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<Spread>,
    /// Its results rest on samples, between which anything may have happened.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sampled: bool,
    /// How many samples were judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub samples: Option<u64>,
    /// How many more decided nothing, since the values changed while they were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discarded_samples: Option<u64>,
    /// The longest time without a sample that was judged, in nanoseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub longest_gap_ns: Option<u64>,
    /// The values that were watched or sampled, over time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plots: Vec<Plot>,
    /// The results describe optimised code, as compiled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub optimised: bool,
    /// The node was placed as well as could be, not exactly.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub approximate: bool,
    /// The program has no code for the node, so this run has no say where another has.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub absent: bool,
    /// The parts of its conditions on which their outcomes can turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
    /// Why something could not be told, and what would help.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What a pending step waits for, to follow the words "waits for".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    /// Remarks on its placement.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The first and the latest few observations, oldest first.
    pub evidence: Vec<Evidence>,
}

/// A function in which a node is probed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Covered {
    /// Its path.
    pub function: String,
    /// The node's place in it, as `login.c:42:9`.
    pub location: String,
    /// The name of the program or library that has it.
    pub file: String,
    /// How many copies of it that file has.
    pub copies: usize,
}

impl VerificationReport {
    /// Whether the program has none of its nodes.
    pub fn is_absent(&self) -> bool {
        !self.steps.is_empty() && self.steps.iter().all(|step| step.absent)
    }
}

impl StepReport {
    /// Its durations and periods, each with its key, where any were measured.
    pub fn spreads(&self) -> impl Iterator<Item = (&'static str, &Spread)> {
        let both = [("takes", &self.takes), ("every", &self.every)].into_iter();
        both.filter_map(|(key, spread)| Some((key, spread.as_ref().filter(|it| it.count > 0)?)))
    }
}

/// A condition as written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConditionText {
    /// Its key: `pre`, `post`, `capture.text` and so on.
    pub label: String,
    /// Its value.
    pub text: String,
}

/// A change made to the program: a stub, or a mock's `returns`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StubReport {
    /// The node as written.
    pub node: NodeText,
    /// Its `when`, `returns` and `set`, as written.
    pub conditions: Vec<ConditionText>,
    /// The requirement whose mock it belongs to, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requirement: Option<String>,
    /// Its place in the requirement file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Place>,
    /// Its place in the program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// How often the node was reached.
    pub calls: u64,
    /// How many of those calls were changed.
    pub stubbed: u64,
    /// Why a call may have been left alone although it was to be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
