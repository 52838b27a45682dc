use std::time::Duration;

use schemars::JsonSchema;

use crate::condition::Condition;
use crate::report::NodeText;
use crate::{Located, Span};

/// The keys that name a piece of code. Either `in` or `line` is set, never both.
#[derive(Clone, Debug, JsonSchema)]
pub struct Node {
    /// Its `in` or `line`.
    #[schemars(skip)]
    pub span: Span,
    /// A function, by any `::`-suffix of its path. `*` is a wildcard; parameter types choose an overload.
    #[schemars(rename = "in")]
    pub function: Option<Located<String>>,
    /// The source text of one statement or expression in the function. `...` stands for any balanced text.
    pub at: Option<Located<String>>,
    /// Which match of `at`, from 1.
    #[schemars(range(min = 1))]
    pub nth: Option<Located<usize>>,
    /// A suffix of the source path, to tell apart functions of one name.
    pub file: Option<Located<String>>,
    /// All the code of one line, as "login.c:42", in place of `in` and `at`.
    #[schemars(with = "Option<String>", pattern(r"^.+:[0-9]+$"))]
    pub line: Option<Located<SourceLine>>,
    /// The shared library that holds the code, when that is loaded later.
    pub module: Option<Located<String>>,
    /// What enters it. Only code has `function`, `at`, `nth` or `line`.
    #[schemars(skip)]
    pub trigger: Trigger,
}

/// What enters a node.
#[derive(Clone, Debug, Default)]
pub enum Trigger {
    /// A thread that comes to its code.
    #[default]
    Code,
    /// Each instruction that writes a place.
    Writes(Box<Writes>),
    /// A look at the running target, once in this time.
    Sample(Duration),
    /// A reset of the chip.
    Reset,
}

/// A place in memory, and when it is watched.
#[derive(Clone, Debug)]
pub struct Writes {
    /// The value of `writes`.
    pub place: Condition,
    /// The node on entering which the place is worked out.
    pub since: Option<Node>,
    /// The node on entering which it is let go.
    pub until: Option<Node>,
}

impl Writes {
    /// The `$name`s that conditions on a write have besides those of their monitor.
    pub const VARIABLES: [&str; 2] = ["value", "writer"];
}

/// The value of `line`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// A suffix of the source path.
    pub file: String,
    /// From 1.
    pub line: u32,
}

impl Node {
    /// One that is written at `span`, and has no keys yet.
    pub fn new(span: Span, trigger: Trigger) -> Self {
        let (function, at, nth, file, line, module) = Default::default();
        Self { span, function, at, nth, file, line, module, trigger }
    }

    /// Whether it is a function as a whole.
    pub fn is_function(&self) -> bool {
        self.function.is_some() && self.at.is_none()
    }

    /// Whether it is code, and not data or a reset.
    pub fn is_code(&self) -> bool {
        matches!(self.trigger, Trigger::Code)
    }

    /// The place whose writes it is.
    pub fn writes(&self) -> Option<&Writes> {
        if let Trigger::Writes(writes) = &self.trigger { Some(writes) } else { None }
    }

    /// The time between its samples.
    pub fn interval(&self) -> Option<Duration> {
        if let Trigger::Sample(interval) = self.trigger { Some(interval) } else { None }
    }

    /// The keys without their places.
    pub fn text(&self) -> NodeText {
        let text = |node: &Option<Self>| node.as_ref().map(|node| Box::new(node.text()));
        NodeText {
            writes: self.writes().map(|writes| writes.place.to_string()),
            since: self.writes().and_then(|writes| text(&writes.since)),
            until: self.writes().and_then(|writes| text(&writes.until)),
            sample: self.interval().map(|interval| format!("{interval:?}")),
            reset: matches!(self.trigger, Trigger::Reset),
            function: self.function.as_deref().cloned(),
            at: self.at.as_deref().cloned(),
            nth: self.nth.as_deref().copied(),
            file: self.file.as_deref().cloned(),
            line: self.line.as_deref().map(|SourceLine { file, line }| format!("{file}:{line}")),
            module: self.module.as_deref().cloned(),
        }
    }
}

impl std::fmt::Display for Node {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.text().fmt(formatter)
    }
}
