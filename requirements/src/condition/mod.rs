//! The syntax of conditions. What their names mean is settled later, against a binary.

mod define;
mod lexer;
mod literal;
mod names;
mod parser;
#[cfg(test)]
mod tests;
mod tree;

use std::ops::Range;

use crate::{Diagnostic, Located, SourceFile, Span};
pub use define::Definitions;
use define::Expansion;
pub use tree::{
    BinaryOp, Bounds, Builtin, CpuRegister, Expr, ExprKind, Name, Quantifier, Special, TypeName,
    UnaryOp,
};

/// The greatest depth of a syntax tree, so that walking one by recursion is safe.
pub const MAX_DEPTH: usize = 128;

/// A condition or other expression: its text, its syntax tree and its place.
#[derive(Clone, Debug)]
pub struct Condition {
    /// The text, and its place in the file.
    pub text: Located<String>,
    /// The tree, whose ranges are bytes of the text, or past its end those of a definition that it uses.
    pub expr: Expr,
    expansions: Box<[Expansion]>,
}

/// What a condition may use where it stands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context<'a> {
    /// The file's `queries`.
    pub queries: &'a [String],
    /// The file's `[define]`.
    pub definitions: Option<&'a Definitions>,
    /// The `$name`s that a monitor supplies, without the `$`.
    pub variables: &'a [String],
    /// Whether every other `$name` passes too, as in a definition that is not used yet.
    pub any_variable: bool,
    /// Whether `old` may be used.
    pub old: bool,
    /// Whether `$result` may be used.
    pub result: bool,
    /// Whether a value may be built: `Some(1)`, `()`.
    pub construct: bool,
}

impl Condition {
    /// Parses `text`. The error points into it.
    pub fn parse(text: Located<String>, context: Context<'_>) -> Result<Self, Diagnostic> {
        match parser::parse(&text, context) {
            Ok((expr, expansions)) => Ok(Self { text, expr, expansions: expansions.into() }),
            Err(error) => Err(Diagnostic::error(error.message)
                .at(&text.part(error.range))
                .maybe_help(error.help)),
        }
    }

    /// Parses text that stands in no file, such as what a user has just typed.
    pub fn parse_text(text: &str, context: Context<'_>) -> Result<Self, Diagnostic> {
        let span = SourceFile::new("condition", text).span(0..text.len());
        Self::parse(Located { value: text.to_owned(), span }, context)
    }

    /// Another condition, whose tree is made of parts of this one's.
    pub fn with_expr(&self, expr: Expr) -> Self {
        Self { expr, ..self.clone() }
    }

    /// The text of one part.
    pub fn quote(&self, part: &Expr) -> &str {
        let Range { start, end } = part.range;
        let (text, base) =
            self.expansion_at(start).map_or((&*self.text, 0), |it| (&it.text, it.start));
        text.get(start - base..end - base).unwrap_or_default()
    }

    /// The place in the file of some bytes of the text. Those of a definition have that of its use.
    pub fn span_of(&self, mut range: Range<usize>) -> Span {
        while let Some(expansion) = self.expansion_at(range.start) {
            range = expansion.used_at.clone();
        }
        self.text.part(range)
    }

    fn expansion_at(&self, offset: usize) -> Option<&Expansion> {
        self.expansions.iter().rfind(|expansion| expansion.start <= offset)
    }

    /// Whether it reads `$result`.
    pub fn uses_result(&self) -> bool {
        self.expr.any(&mut |part| matches!(part.kind, ExprKind::Special(Special::Result)))
    }

    /// Whether it calls a function in the target.
    pub fn has_query(&self) -> bool {
        self.expr.any(&mut |part| matches!(part.kind, ExprKind::Query { .. }))
    }

    /// Whether it reads `$name`, a variable of its monitor.
    pub fn uses_variable(&self, name: &str) -> bool {
        self.expr.any(&mut |part| matches!(&part.kind, ExprKind::Variable(used) if used == name))
    }
}

impl std::fmt::Display for Condition {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// A fault at some bytes of a condition's text.
#[derive(Debug)]
struct SyntaxError {
    message: String,
    range: Range<usize>,
    help: Option<String>,
}

impl SyntaxError {
    fn new(message: impl Into<String>, range: Range<usize>) -> Self {
        Self { message: message.into(), range, help: None }
    }

    fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

type Parsed<T> = Result<T, SyntaxError>;
