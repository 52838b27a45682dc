use serde::{Deserialize, Serialize};

use crate::Place;

/// One execution or run, to be drawn as a sequence diagram.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sequence {
    /// The lifelines, from left to right.
    pub actors: Vec<String>,
    /// How many messages came before those that are kept.
    pub skipped: u64,
    /// From top to bottom.
    pub messages: Vec<SequenceMessage>,
    /// What the drawing shows, in a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// One arrow of a [`Sequence`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SequenceMessage {
    /// The message's label.
    pub label: String,
    /// The sender's index among the actors; `None` if it is outside the diagram.
    pub from: Option<usize>,
    /// The receiver's.
    pub to: Option<usize>,
    /// What the arrow stands for.
    pub mark: Mark,
}

/// What an arrow of a [`Sequence`] stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// A message that was sent.
    #[default]
    Plain,
    /// The message that did not fit.
    Fault,
    /// A message that was not sent, and would have fitted.
    Expected,
}

/// Whether a run went through one branch of its diagram.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchCoverage {
    /// The line that opens the branch, such as `else link lost`.
    pub branch: String,
    /// Where that line is.
    pub written: Place,
    /// Whether the run sent a message that can only belong to this branch.
    pub covered: bool,
}
