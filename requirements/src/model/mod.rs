//! What requirement files hold, each value with its place in its file.
//!
//! The JSON Schema is generated from these types, so editors show their comments to users.

mod interface;
mod node;
mod schema;
mod time_range;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;

use crate::condition::Condition;
use crate::report::{Origin, RequirementReport, Suspect, Verdict, VerificationReport};
use crate::{Located, SourceFile, Span};
pub use interface::{
    Assignment, Call, INITIAL_STATE, Mock, Protocol, ProtocolVariable, States, Stub, Transition,
};
pub use node::{Node, SourceLine, Trigger, Writes};
pub use schema::json_schema;
pub use time_range::TimeRange;

/// Requirements, and how each is verified on a running program.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields, title = "reqprobe requirement file")]
pub struct RequirementFile {
    /// The file's path and text.
    #[schemars(skip)]
    pub source: Arc<SourceFile>,
    /// The format's version.
    #[schemars(range(min = 1, max = 1))]
    pub version: Option<u32>,
    /// Functions of the program that conditions may call.
    #[schemars(default)]
    pub queries: Vec<Located<String>>,
    /// Conditions with a name, which others may use: `"charged(robot)" = "robot.charge >= 10"`.
    #[schemars(rename = "define", default, with = "schema::Map<String>")]
    pub definitions: crate::condition::Definitions,
    /// The events that properties and scenarios speak of, by name.
    #[schemars(rename = "event", default, with = "schema::Map<Event>")]
    pub events: Vec<Event>,
    /// Changes to the program, which verify nothing.
    #[schemars(rename = "stub", default)]
    pub stubs: Vec<Stub>,
    /// The requirements.
    #[schemars(rename = "requirement", default)]
    pub requirements: Vec<Requirement>,
}

impl RequirementFile {
    /// The path as the user gave it.
    pub fn path(&self) -> &Path {
        self.source.path()
    }

    /// Where a path that is written in this file leads.
    pub fn resolve(&self, written: impl AsRef<Path>) -> PathBuf {
        self.path().with_file_name("").join(written)
    }

    /// The event of this name.
    pub fn event(&self, name: &str) -> Option<&Event> {
        self.events.iter().find(|event| *event.name == name)
    }
}

/// One requirement, with any number of verifications.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Requirement {
    /// Unique among all the files of a run.
    pub id: Located<String>,
    /// What is wrong with it, which a run of other requirements need not mind.
    #[schemars(skip)]
    pub faults: Vec<crate::Diagnostic>,
    /// The requirement in one sentence.
    pub title: Option<Located<String>>,
    /// Its longer wording.
    pub description: Option<Located<String>>,
    /// The ids of the requirements that it is a part of.
    #[schemars(default, with = "schema::OneOrMany")]
    pub parents: Vec<Located<String>>,
    /// The document that it came from.
    pub source: Option<Origin>,
    /// Written by `reqprobe import` when the source changed; removed by `reqprobe accept`.
    pub suspect: Option<Suspect>,
    /// Lists of steps: something happens, in this order.
    #[schemars(rename = "verification", default)]
    pub verifications: Vec<Steps>,
    /// Contracts: something always holds.
    #[schemars(rename = "contract", default)]
    pub contracts: Vec<Contract>,
    /// Protocols: calls follow a state machine.
    #[schemars(rename = "protocol", default)]
    pub protocols: Vec<Protocol>,
    /// Mocks: exactly these calls are made, in this order.
    #[schemars(rename = "mock", default)]
    pub mocks: Vec<Mock>,
    /// Temporal properties of events.
    #[schemars(rename = "property", default)]
    pub properties: Vec<Property>,
    /// Sequence diagrams that events must follow.
    #[schemars(rename = "scenario", default)]
    pub scenarios: Vec<Scenario>,
}

impl Requirement {
    /// Whether it has a verification of any kind.
    pub fn is_linked(&self) -> bool {
        !(self.verifications.is_empty()
            && self.contracts.is_empty()
            && self.protocols.is_empty()
            && self.mocks.is_empty()
            && self.properties.is_empty()
            && self.scenarios.is_empty())
    }

    /// Its part of a report, given those of its monitors.
    pub fn report(&self, verifications: Vec<VerificationReport>) -> RequirementReport {
        RequirementReport {
            tests: Vec::new(),
            id: self.id.value.clone(),
            title: self.title.as_deref().cloned().unwrap_or_default(),
            description: self.description.as_deref().cloned(),
            parents: self.parents.iter().map(|parent| parent.value.clone()).collect(),
            children: Vec::new(),
            source: self.source.clone(),
            suspect: self.suspect.clone(),
            written: Some(self.id.span.place()),
            verdict: Verdict::worst(verifications.iter().map(|verification| verification.verdict)),
            verifications,
        }
    }
}

/// Steps that must pass in order.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Steps {
    /// Where it is written.
    #[schemars(skip)]
    pub span: Span,
    /// A name for reports.
    pub name: Option<String>,
    /// Each has its turn once the one before it has passed.
    #[schemars(rename = "step", length(min = 1))]
    pub steps: Vec<Step>,
}

/// One thing that must happen.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Step {
    /// The code or the data.
    #[schemars(flatten, with = "schema::CodeOrWrites")]
    pub node: Node,
    /// The conditions on it.
    #[schemars(flatten)]
    pub conditions: Conditions,
    /// Each distinct value of this expression walks the steps on its own.
    pub per: Option<Condition>,
    /// Values to keep, read on entering, which later steps use as `$name`.
    #[schemars(rename = "capture", default, with = "schema::Map<Condition>")]
    pub captures: Vec<Binding>,
    /// A deadline from the passing of the step before, such as "200ms".
    #[schemars(with = "Option<String>")]
    pub within: Option<Located<Duration>>,
}

/// The conditions that steps and contracts share.
#[derive(Clone, Debug, JsonSchema)]
pub struct Conditions {
    /// Executions for which this is false on entering are ignored.
    pub when: Option<Condition>,
    /// Judged on entering.
    pub pre: Option<Condition>,
    /// Judged on leaving; may use `old(...)`, and `$result` of a function.
    pub post: Option<Condition>,
    /// Judged when an exception, a panic or a `longjmp` leaves the node; may use `old(...)`.
    pub throws: Option<Condition>,
}

/// A name and the expression that gives its value.
#[derive(Clone, Debug)]
pub struct Binding {
    /// Without the `$`.
    pub name: Located<String>,
    /// The expression.
    pub value: Condition,
}

/// Conditions that hold at every execution of a node.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Contract {
    /// A name for reports.
    pub name: Option<String>,
    /// The code or the data.
    #[schemars(flatten, with = "schema::CodeOrData")]
    pub node: Node,
    /// The conditions on it.
    #[schemars(flatten)]
    pub conditions: Conditions,
    /// How long each execution may last, such as "..=50us" or "1ms..=2ms".
    #[schemars(with = "Option<String>")]
    pub takes: Option<Located<TimeRange>>,
    /// How long it may be from one entering to the next, such as "9ms..=11ms".
    #[schemars(with = "Option<String>")]
    pub every: Option<Located<TimeRange>>,
    /// `every` holds for each distinct value of this expression.
    pub per: Option<Condition>,
    /// Shown with a failure.
    pub message: Option<String>,
}

/// A named moment in the program.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Event {
    /// Its key in `[event]`.
    #[schemars(skip)]
    pub name: Located<String>,
    /// The code, the data or the reset.
    #[schemars(flatten, with = "schema::CodeOrWrites")]
    pub node: Node,
    /// Executions for which this is false on entering are ignored.
    pub when: Option<Condition>,
    /// Properties must hold for each distinct value of this expression, which is read on entering.
    pub per: Option<Condition>,
    /// Whether the event is the entering of the node, as by default, its leaving, or a reset of the chip.
    #[schemars(default)]
    pub on: On,
}

/// The moment of an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(rename_all = "lowercase", inline)]
pub enum On {
    /// When the node is entered.
    #[default]
    Enter,
    /// When the node is left.
    Leave,
    /// When the chip is reset. Such an event names no node.
    Reset,
}

/// A temporal property of the file's events.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Property {
    /// Where it is written.
    #[schemars(skip)]
    pub span: Span,
    /// A name for reports.
    pub name: Option<String>,
    /// What must hold.
    #[schemars(flatten)]
    pub formula: Formula,
    /// For `responds`: the deadline, such as "50ms".
    #[schemars(with = "Option<String>")]
    pub within: Option<Located<Duration>>,
}

/// The text of a property, not yet parsed.
#[derive(Clone, Debug)]
pub enum Formula {
    /// `holds`
    Holds(Located<String>),
    /// `ltl`
    Ltl(Located<String>),
}

/// A sequence diagram whose messages are the file's events.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Scenario {
    /// Where it is written.
    #[schemars(skip)]
    pub span: Span,
    /// A name for reports.
    pub name: Option<String>,
    /// A PlantUML file, relative to this one.
    pub diagram: Located<String>,
    /// Properties that `reqprobe check` proves on the diagram.
    #[schemars(default, with = "schema::OneOrMany")]
    pub holds: Vec<Located<String>>,
}
