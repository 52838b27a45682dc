//! The results of a run: what `--json` saves, and the snapshot that front ends draw.
//!
//! A saved report opens in every later release, so fields are only ever added, each with a default.

mod code;
mod coverage;
mod evidence;
mod node;
mod parents;
mod parts;
mod plot;
mod provenance;
mod sequence;
mod spread;
mod status;
mod verification;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Place;
pub use code::{CodeSpan, Excerpt};
pub use coverage::{
    Branch, Coverage, FileCoverage, FunctionCoverage, NodeLines, Share, is_declared_in, shares,
};
pub use evidence::{Evidence, Frame, Truth};
pub use node::NodeText;
pub use parents::Child;
pub use parts::{Part, PartRole};
pub use plot::{Plot, Point};
pub use provenance::{Checksum, Provenance};
pub use sequence::{BranchCoverage, Mark, Sequence, SequenceMessage};
pub use spread::{Bins, Spread};
pub(crate) use spread::{Times, nanoseconds};
pub use status::{ExpectedStatus, Tally};
pub use verification::{ConditionText, Covered, StepReport, StubReport, VerificationReport};

/// The `version` of the reports that this release writes.
pub const VERSION: u32 = 1;

/// Everything that is known about one run, during it or at its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The format's version.
    pub version: u32,
    /// The program, and how it ended.
    pub target: Target,
    /// What was verified, and when.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Provenance>,
    /// In the order of their files.
    pub requirements: Vec<RequirementReport>,
    /// What was stubbed, and how often.
    #[serde(default)]
    pub stubs: Vec<StubReport>,
    /// Remarks on the run as a whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What cut the run short, such as a lost connection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The runs that were merged into this report; empty for a single run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<Run>,
    /// Whether `--strict` judges it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    /// Why programs of a suite could not be verified, each as a sentence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unverified: Vec<String>,
    /// Which code ran, if that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
}

/// One of the runs in a merged report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The file that it was saved in.
    pub file: String,
    /// Its program, and how it ended.
    pub target: Target,
    /// What it verified, and when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Provenance>,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            version: VERSION,
            target: Target::default(),
            requirements: Vec::new(),
            stubs: Vec::new(),
            notes: Vec::new(),
            error: None,
            runs: Vec::new(),
            strict: false,
            run: None,
            unverified: Vec::new(),
            coverage: None,
        }
    }
}

/// The program that was verified.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Target {
    /// The name of its file.
    pub program: String,
    /// Its GNU build id, in hexadecimal.
    pub build_id: Option<String>,
    /// How the run ended.
    pub end: End,
    /// The exit status, with [`End::Exited`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<i32>,
    /// The statuses with which it may exit, where that is not just 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_status: Option<ExpectedStatus>,
    /// The signal's name, with [`End::Signalled`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    /// The signal to reqprobe that cut the run of a launched program short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancelled_by: Option<String>,
    /// Whether it could not be left as it was found, so that it may still have breakpoints.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unrestored: bool,
    /// What the run cost a chip.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halts: Option<Halts>,
}

/// The times that a chip's core was halted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halts {
    /// How many there were.
    pub count: u64,
    /// The longest one, in microseconds.
    pub longest_us: u64,
    /// All of them together, in microseconds.
    pub total_us: u64,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum End {
    /// It has not: this is a snapshot.
    #[default]
    Running,
    /// The target exited by itself.
    Exited,
    /// The target was killed by a signal that did not come from us.
    Signalled,
    /// We left the target running.
    Detached,
    /// We ended a target that we had launched.
    Stopped,
}

/// What a run shows about something. Ordered from best to worst, so the worst of several is their `max`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The requirement has no verification.
    Unlinked,
    /// Seen to hold.
    Passed,
    /// Not yet seen.
    #[default]
    Pending,
    /// Could not be told.
    Unknown,
    /// Seen not to hold.
    Failed,
}

impl Verdict {
    /// A requirement's verdict, from those of its verifications.
    pub fn worst(verdicts: impl IntoIterator<Item = Self>) -> Self {
        verdicts.into_iter().max().unwrap_or(Self::Unlinked)
    }

    /// The word for it in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unlinked => "unlinked",
            Self::Passed => "passed",
            Self::Pending => "pending",
            Self::Unknown => "unknown",
            Self::Failed => "failed",
        }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}

/// One requirement and its results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RequirementReport {
    /// Unique in a report.
    pub id: String,
    /// Empty if it has none.
    #[serde(default)]
    pub title: String,
    /// Its longer wording.
    #[serde(default)]
    pub description: Option<String>,
    /// The ids of the requirements that it is a part of.
    #[serde(default)]
    pub parents: Vec<String>,
    /// The requirements of this report that are its parts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Child>,
    /// Where it came from.
    #[serde(default)]
    pub source: Option<Origin>,
    /// Set while a change in the model has not been accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspect: Option<Suspect>,
    /// Its `id` in its requirement file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<Place>,
    /// The worst of its verifications and its children.
    pub verdict: Verdict,
    /// The tests that exercised its own verifications, sorted. Outside any test, the program stands in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    /// Steps, contracts, protocols, mocks, properties and scenarios, in that order.
    #[serde(default)]
    pub verifications: Vec<VerificationReport>,
}

/// The document that a requirement came from: its `source`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct Origin {
    /// A path relative to the requirement file, or any other name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<String>,
    /// The element's id in that document.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element: Option<String>,
    /// A digest of the element as it was last imported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// The elements that were its parents there when it was last imported.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<String>,
}

/// Why a requirement's links are in doubt. Until that is accepted, the requirement itself keeps its old wording.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct Suspect {
    /// What happened in the model: "changed" or "removed".
    pub reason: String,
    /// The model's new title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The model's new description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// The six kinds of verification.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Something happens, in order.
    #[default]
    Steps,
    /// Something always holds.
    Contract,
    /// Calls follow a state machine.
    Protocol,
    /// Exactly these calls are made.
    Mock,
    /// Events follow a temporal property.
    Property,
    /// Events follow a sequence diagram.
    Scenario,
}

impl Kind {
    /// The word for it in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Steps => "steps",
            Self::Contract => "contract",
            Self::Protocol => "protocol",
            Self::Mock => "mock",
            Self::Property => "property",
            Self::Scenario => "scenario",
        }
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}
