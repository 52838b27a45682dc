//! Protocols, mocks and stubs.

use std::ops::RangeInclusive;

use schemars::JsonSchema;

use super::{Binding, Node, schema};
use crate::condition::Condition;
use crate::{Located, Span};

/// The state in which every protocol starts.
pub const INITIAL_STATE: &str = "init";

/// A state machine that calls must follow. It starts in the state "init".
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Protocol {
    /// Where it is written.
    #[schemars(skip)]
    pub span: Span,
    /// A name for reports.
    pub name: Option<String>,
    /// Where every machine must be when the program ends.
    #[schemars(rename = "final", default, with = "schema::OneOrMany")]
    pub final_states: Vec<Located<String>>,
    /// Whether the processes of a run have their machines in common, as for objects in shared memory.
    #[schemars(default)]
    pub shared: bool,
    /// Bounded integers that each machine keeps, read as `$name`.
    #[schemars(rename = "vars", default, with = "schema::Map<ProtocolVariable>")]
    pub variables: Vec<ProtocolVariable>,
    /// What must always hold of the variables and `$state`.
    #[schemars(rename = "invariant", default, with = "schema::OneOrMany")]
    pub invariants: Vec<Condition>,
    /// Entering a node takes its first transition whose `from` and `when` fit. If none fits, that is a failure.
    #[schemars(rename = "transition", length(min = 1))]
    pub transitions: Vec<Transition>,
}

impl Protocol {
    /// Every mention of a state in `from`, `to` and `final`.
    pub fn named_states(&self) -> impl Iterator<Item = &Located<String>> {
        let in_transitions =
            self.transitions.iter().flat_map(|each| each.from.listed().iter().chain(&each.to));
        in_transitions.chain(&self.final_states)
    }
}

/// A bounded integer of a protocol.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ProtocolVariable {
    /// Without the `$`.
    #[schemars(skip)]
    pub name: Located<String>,
    /// The values that it may take, such as "0..=3".
    #[schemars(with = "String")]
    pub range: RangeInclusive<i64>,
    /// Its first value; by default the lowest.
    #[schemars(with = "Option<i64>")]
    pub start: i64,
}

/// One thing that a protocol allows.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Transition {
    /// The code or the data.
    #[schemars(flatten, with = "schema::CodeOrWrites")]
    pub node: Node,
    /// The transition fits only if this holds on entering.
    pub when: Option<Condition>,
    /// There is one machine for each distinct value of this expression.
    pub per: Option<Condition>,
    /// The state or states in which it fits, or "*" for all.
    #[schemars(with = "schema::OneOrMany")]
    pub from: States,
    /// The state that it leads to; without this, the machine stays.
    pub to: Option<Located<String>>,
    /// New values for the protocol's variables, all computed from the old ones.
    #[schemars(default, with = "schema::Map<Condition>")]
    pub set: Vec<Binding>,
}

impl Transition {
    /// Its node and its guard: `write [$depth > 0]`.
    pub fn call(&self) -> String {
        self.when.iter().fold(self.node.to_string(), |node, when| format!("{node} [{when}]"))
    }
}

/// The value of `from`.
#[derive(Clone, Debug)]
pub enum States {
    /// `"*"`
    All,
    /// At least one.
    Listed(Vec<Located<String>>),
}

impl States {
    /// The states that it names.
    pub fn listed(&self) -> &[Located<String>] {
        match self {
            Self::All => &[],
            Self::Listed(states) => states,
        }
    }
}

/// Exactly these calls, in this order.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Mock {
    /// Where it is written.
    #[schemars(skip)]
    pub span: Span,
    /// A name for reports.
    pub name: Option<String>,
    /// The calls that are expected.
    #[schemars(rename = "call", length(min = 1))]
    pub calls: Vec<Call>,
}

/// One expected call.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Call {
    /// The code.
    #[schemars(flatten)]
    pub node: Node,
    /// Calls for which this is false are ignored.
    pub when: Option<Condition>,
    /// What must hold of the arguments.
    pub pre: Option<Condition>,
    /// How many such calls are expected in a row; by default one.
    #[schemars(with = "Option<u64>", range(min = 1))]
    pub times: u64,
    /// Skips the function's body and returns this; "()" for a function without a result.
    pub returns: Option<Condition>,
    /// Places to fill on entering, such as { "*out" = "7" }.
    #[schemars(default, with = "schema::Map<Condition>")]
    pub set: Vec<Assignment>,
}

/// A change to the program, which verifies nothing.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Stub {
    /// The code.
    #[schemars(flatten)]
    pub node: Node,
    /// Calls for which this is false run unchanged.
    pub when: Option<Condition>,
    /// `$calls` counts for each distinct value of this expression.
    pub per: Option<Condition>,
    /// Skips the function's body and returns this; "()" for a function without a result.
    pub returns: Option<Condition>,
    /// Places to fill on entering, such as { "*out" = "7" }.
    #[schemars(default, with = "schema::Map<Condition>")]
    pub set: Vec<Assignment>,
}

/// One entry of a stub's or a call's `set`.
#[derive(Clone, Debug)]
pub struct Assignment {
    /// What is written to.
    pub place: Condition,
    /// What is written.
    pub value: Condition,
}
