//! What is said only in a run that a person steers.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::edit::NewStep;
use reqprobe_requirements::report::{
    CodeSpan, Evidence, Frame, NodeText, Report, RequirementReport,
};

/// From the terminal UI to the tracer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Send the next [`News::Changes`] once there are any. Since each must be asked for, a slow
    /// front end is never flooded.
    Changes,
    /// Let the target run.
    Resume(Until),
    /// Stop all its threads.
    Pause,
    /// Look at another thread or frame of the paused target.
    Inspect {
        /// An index into [`Pause::threads`].
        thread: usize,
        /// An index into [`Pause::frames`], or `None` for the innermost with source.
        frame: Option<usize>,
    },
    /// Evaluate a condition in the frame that is looked at.
    Evaluate(String),
    /// Find the names that the last word of `text` may begin.
    Complete {
        /// What has been typed up to the cursor.
        text: String,
        /// Where the condition will stand, or `None` for the frame that is looked at.
        node: Option<NodeText>,
    },
    /// Put back the probes of the requirement with this id.
    Install(String),
    /// Take its probes out.
    Remove(String),
    /// Forget its results.
    Reset(String),
    /// Read the requirement files again.
    Reload,
    /// List the program's functions.
    Functions,
    /// List the nodes of a function.
    Nodes(Function),
    /// Say what is wrong with a step.
    Vet(Draft),
    /// Write a step to its requirement's file, and arm it.
    Add(Draft),
    /// The user has typed a key that signals the target, such as Ctrl-C.
    Signalled,
}

/// From the tracer to the terminal UI.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum News {
    /// The files were read. Later indices count in this report.
    Loaded {
        /// The results that were kept.
        report: Report,
        /// The files and folders in which a change calls for a [`Request::Reload`].
        watched: Vec<PathBuf>,
        /// The ids of the requirements whose probes are out.
        removed: Vec<String>,
        /// Whether any verification came, went or changed.
        changed: bool,
    },
    /// A request changed nothing, for these reasons.
    Rejected(Vec<Diagnostic>),
    /// What happened since the last of these.
    Changes(Changes),
    /// The target runs.
    Running(Until),
    /// The target stands still. Also the answer to [`Request::Inspect`].
    Paused(Box<Pause>),
    /// The run is over. The tracer still answers what needs no target, until it is told to finish.
    Ended(Report),
    /// The answer to [`Request::Evaluate`].
    Value {
        /// The condition.
        text: String,
        /// Its value, or what is wrong with it.
        value: Result<String, Diagnostic>,
    },
    /// The answer to [`Request::Complete`].
    Completions {
        /// As in the request.
        text: String,
        /// Whole words.
        names: Vec<String>,
    },
    /// The answer to [`Request::Functions`].
    Functions(Vec<Function>),
    /// The answer to [`Request::Nodes`]: the function, then its nodes in source order.
    Nodes(Function, Result<Vec<Node>, Diagnostic>),
    /// The answer to [`Request::Vet`]: each fault with the label of its condition, or an empty one.
    Vetted(Draft, Vec<(String, Diagnostic)>),
    /// [`Request::Add`] has made this step.
    Added(Part),
}

/// When a running target is to pause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Until {
    /// When told to.
    #[default]
    Told,
    /// At the next event of any step.
    Event,
    /// At the next event within this part.
    EventOf(Part),
    /// At the next failure.
    Failure,
}

/// A requirement, one of its verifications, or one step of that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part {
    /// The requirement's id.
    pub id: String,
    /// An index into its verifications.
    pub verification: Option<usize>,
    /// An index into that one's steps.
    pub step: Option<usize>,
}

impl Part {
    /// Whether `other` is this part or lies within it.
    pub fn contains(&self, other: &Self) -> bool {
        self.id == other.id
            && (self.verification.is_none() || self.verification == other.verification)
            && (self.step.is_none() || self.step == other.step)
    }
}

/// New results and events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// Each with its index in the report.
    pub requirements: Vec<(usize, RequirementReport)>,
    /// Oldest first. Of a flood only the latest are sent, which leaves a gap in their numbers.
    pub events: Vec<Event>,
    /// New remarks on the run, such as a fault.
    pub notes: Vec<String>,
}

/// Something that a verification or a stub saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// From 1.
    pub number: u64,
    /// On the target's clock.
    pub time: Option<Duration>,
    /// Who saw it. A stub's id is empty.
    pub part: Part,
    /// On a chip, the handler or the task that ran.
    pub task: Option<String>,
    /// The node, in words.
    pub node: String,
    /// What the program did.
    pub action: Action,
    /// What came of it.
    pub effect: Effect,
    /// The conditions that were judged, if it was a failure or the target was to pause here.
    pub evidence: Vec<Evidence>,
}

/// What the program did at an [`Event`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// It entered the node.
    #[default]
    Entered,
    /// It came to a node that is no code: a write, a sample or a reset.
    Came,
    /// It left the node.
    Left,
    /// It threw out of the node.
    Threw,
    /// It got out of the node unseen.
    Lost,
    /// It let a deadline pass.
    Late,
    /// It ended.
    Ended,
}

/// What came of an [`Event`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// Nothing was decided.
    #[default]
    None,
    /// Its conditions held.
    Held,
    /// A false `pre` keeps the step waiting.
    Waits,
    /// The step has passed now.
    Passed,
    /// It counted a failure.
    Failed,
    /// It counted an unknown.
    Unknown,
    /// The call was changed.
    Stubbed,
}

/// A target that stands still.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// Whether it has yet to run any code.
    pub at_start: bool,
    /// The event that it was to run to.
    pub event: Option<Event>,
    /// The name and id of each thread.
    pub threads: Vec<String>,
    /// Which of them is looked at.
    pub thread: usize,
    /// That thread's frames, innermost first.
    pub frames: Vec<Frame>,
    /// Which of them is looked at.
    pub frame: usize,
    /// Those in scope there.
    pub variables: Vec<Variable>,
}

/// A variable of a paused target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Its type.
    pub type_name: String,
    /// Its value, or why that is unknown.
    pub value: String,
}

/// A function of the program, or a static whose writes can be watched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// A name for `in` or `writes`.
    pub name: String,
    /// Its source file as compiled, or empty.
    pub file: String,
    /// The line of its name.
    pub line: u32,
    /// Whether it is a static.
    pub is_variable: bool,
    /// Whether it comes from a dependency or the system.
    pub is_installed: bool,
}

/// A node that a step could name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// The keys that name it.
    pub text: NodeText,
    /// Where it stands.
    pub code: CodeSpan,
    /// How many nodes it lies in. The function has 0.
    pub depth: usize,
    /// In a word or two, what keeps it from being observed exactly. Empty if nothing does.
    pub limit: String,
}

/// A step that is not in its file yet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draft {
    /// Its requirement.
    pub id: String,
    /// The list of steps that it goes on, or `None` for a new one.
    pub list: Option<usize>,
    /// The step.
    pub step: NewStep,
}
