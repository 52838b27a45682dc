//! Source files, the syntax of one function at a time, and the patterns that name its nodes.

mod extent;
mod grammar;
mod lexer;
mod locals;
mod macro_rewrite;
mod outline;
mod parse;
mod pattern;
mod preprocessor;
#[cfg(test)]
mod tests;
mod text;
mod tree;

pub(crate) use extent::Extent;
pub(crate) use lexer::Lexer;
pub use locals::Local;
pub(crate) use outline::{Definition, Outline};
pub(crate) use pattern::Pattern;
pub(crate) use text::SourceText;
pub use text::{Position, SourceSpan};
pub(crate) use tree::{Jump, Kind, Node, Part, Syntax};

/// A language whose nodes can be named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    C,
    Cpp,
    Rust,
}
