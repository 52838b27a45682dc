use schemars::JsonSchema;

use crate::report::NodeText;
use crate::{Located, Span};

/// The keys that name a piece of code. Either `function` or `line` is set, never both.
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
    /// Whether it is a function as a whole.
    pub fn is_function(&self) -> bool {
        self.at.is_none() && self.line.is_none()
    }

    /// The keys without their places.
    pub fn text(&self) -> NodeText {
        NodeText {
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
