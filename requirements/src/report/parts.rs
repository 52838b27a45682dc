//! The parts of a verification that a run never put to the test.

use serde::{Deserialize, Serialize};

use super::{Kind, StepReport, Truth, Verdict, VerificationReport};

/// A part of a condition on which its outcome can turn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    /// The key of its condition, such as `post`.
    pub condition: String,
    /// The part as written.
    pub text: String,
    /// What it is to its condition.
    pub role: PartRole,
    /// The index of the part that must decide before this one can.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<usize>,
    /// Whether it was ever reached and true. It is unknown if not every execution was examined for that.
    pub decided: Truth,
}

/// The kinds of [`Part`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PartRole {
    /// The left side of `==>`.
    #[default]
    Premise,
    /// An arm of `||`.
    Alternative,
}

impl StepReport {
    /// The outermost parts that are known never to have decided anything, although the node ran.
    fn idle_parts(&self) -> impl Iterator<Item = &Part> {
        let is_idle = |part: &&Part| self.entered > 0 && part.decided == Truth::False;
        let outer = |part: &Part| self.parts.get(part.within?);
        self.parts.iter().filter(move |part| is_idle(part) && outer(part).filter(is_idle).is_none())
    }
}

impl VerificationReport {
    /// A sentence for each part of a pass that was never put to the test.
    pub fn untested(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for step in self.steps.iter().filter(|_| self.verdict == Verdict::Passed) {
            if let (Kind::Protocol, 0, Some(label)) = (self.kind, step.entered, &step.label) {
                sentences.push(format!("{label} was never seen to be taken by {}", step.node));
            }
            sentences.extend(step.idle_parts().map(|Part { condition, text, role, .. }| {
                let place = format!("in `{condition}` of {}", step.node);
                match role {
                    PartRole::Premise => {
                        format!(
                            "{place}, `{text}` was never true, so what it implies was not checked"
                        )
                    }
                    PartRole::Alternative => format!("{place}, the arm `{text}` never decided"),
                }
            }));
        }
        sentences
    }
}
