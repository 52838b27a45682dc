//! The syntax of one function, reduced to what decides where and how often its parts run.

use std::ops::Range;
use std::rc::Rc;

use super::lexer::Token;
use super::{Language, SourceText};

/// A function as a tree of nodes.
pub(crate) struct Syntax {
    pub text: Rc<SourceText>,
    pub language: Language,
    /// From the function's name to its last brace.
    pub span: Range<usize>,
    /// The tokens of the body that were parsed.
    pub(super) tokens: Vec<Token>,
    /// In source order, parents first. The first is the function.
    pub(super) entries: Vec<Entry>,
    pub(super) locals: Vec<super::locals::Declared>,
}

pub(super) struct Entry {
    pub kind: Kind,
    pub part: Part,
    pub span: Range<usize>,
    pub parent: Option<usize>,
    /// The index after its last descendant.
    pub end: usize,
    /// Of a call or a macro: the last name of what is called.
    pub callee: Option<Token>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The function itself, or a closure, lambda or async block in it.
    Callable,
    Block,
    /// A statement with a label or a `case`.
    Labelled,
    If,
    /// `switch` or `match`.
    Switch,
    /// An arm of a `match`.
    Arm,
    Loop,
    Try,
    Jump(Jump),
    Declaration,
    /// An expression with its semicolon, or another simple statement.
    Statement,
    Call,
    /// A Rust macro. Those of C look like calls or names.
    Macro,
    /// An operator with a side effect: assignment, `++`, `new`, `delete`.
    Effect,
    /// `&&`, `||` or `?:`.
    Choice,
    /// Rust's `?`.
    Question,
    Await,
    Parentheses,
    Expression,
    /// A name or a literal.
    Atom,
    /// A name that a Rust pattern binds.
    Binding,
    /// Text that the grammar did not understand.
    Error,
    /// Anything that is neither statement nor expression.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Jump {
    Return,
    Break,
    Continue,
    Goto,
}

/// What a node is to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// Runs whenever control gets that far.
    Plain,
    /// Decides which of the parent's branches run.
    Condition,
    /// Runs or not, as the parent decides.
    Branch,
    /// Runs once before a loop.
    Initialiser,
    /// The right side of an assignment.
    Assigned,
}

/// One node of a [`Syntax`].
#[derive(Clone, Copy)]
pub(crate) struct Node<'s> {
    pub syntax: &'s Syntax,
    index: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Syntax {
    pub fn root(&self) -> Node<'_> {
        self.node(0)
    }

    /// The node of that [`Node::index`].
    pub fn node(&self, index: usize) -> Node<'_> {
        Node { syntax: self, index }
    }

    /// The innermost node that holds the byte at `offset`.
    pub fn node_at(&self, offset: usize) -> Option<Node<'_>> {
        let last =
            self.entries.partition_point(|entry| entry.span.start <= offset).checked_sub(1)?;
        self.node(last).lineage().find(|node| node.holds(offset))
    }

    /// The parsed token that holds the byte at `offset`.
    pub fn token_at(&self, offset: usize) -> Option<Token> {
        let index = self.tokens.partition_point(|token| token.end <= offset);
        self.tokens.get(index).filter(|token| token.start <= offset).cloned()
    }

    /// The parsed tokens that lie in `span`.
    pub fn tokens_in(&self, span: Range<usize>) -> &[Token] {
        let first = self.tokens.partition_point(|token| token.start < span.start);
        let end = self.tokens.partition_point(|token| token.end <= span.end);
        self.tokens.get(first..end).unwrap_or_default()
    }

    /// Where the body starts, or a constructor's member initialisers.
    pub fn body_start(&self) -> usize {
        self.tokens.first().map_or(self.span.end, |token| token.start)
    }

    /// Whether it is written as an `async fn`, which an attribute macro may turn into a function with an async block.
    pub fn is_async(&self) -> bool {
        let before = self.text.bytes()[..self.span.start].rsplit(u8::is_ascii_whitespace);
        let mut words = before.filter(|word| !matches!(*word, b"" | b"fn" | b"unsafe"));
        // The text starts before the name where that is not on the first line.
        let mut head =
            self.bytes(&(self.span.start..self.body_start())).split(u8::is_ascii_whitespace);
        self.language == Language::Rust
            && (words.next() == Some(b"async") || head.any(|word| word == b"async"))
    }

    pub fn bytes(&self, span: &Range<usize>) -> &[u8] {
        self.text.bytes().get(span.clone()).unwrap_or_default()
    }
}

impl<'s> Node<'s> {
    fn entry(self) -> &'s Entry {
        &self.syntax.entries[self.index]
    }

    /// Its number in its syntax.
    pub fn index(self) -> usize {
        self.index
    }

    pub fn kind(self) -> Kind {
        self.entry().kind
    }

    pub fn part(self) -> Part {
        self.entry().part
    }

    pub fn span(self) -> Range<usize> {
        self.entry().span.clone()
    }

    pub fn holds(self, offset: usize) -> bool {
        self.entry().span.contains(&offset)
    }

    /// Whether `other` is this node or lies in it.
    pub fn contains(self, other: Self) -> bool {
        (self.index..self.entry().end).contains(&other.index)
    }

    pub fn parent(self) -> Option<Self> {
        self.entry().parent.map(|index| self.syntax.node(index))
    }

    /// This node, then its ancestors.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |node| node.parent())
    }

    /// The ancestors, as far as they run in the same frame.
    pub fn enclosing(self) -> impl Iterator<Item = Self> {
        self.lineage().skip(1).take_while(|node| node.kind() != Kind::Callable)
    }

    /// The innermost closure around this node, or the function.
    pub fn callable(self) -> Self {
        self.lineage()
            .skip(1)
            .find(|node| node.kind() == Kind::Callable)
            .unwrap_or(self.syntax.root())
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let within =
            move |index: usize| (index < self.entry().end).then(|| self.syntax.node(index));
        std::iter::successors(within(self.index + 1), move |child| within(child.entry().end))
    }

    /// This node and all that lies in it.
    pub fn subtree(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().end).map(|index| self.syntax.node(index))
    }

    /// The subtree, without what lies in nested closures.
    pub fn same_frame(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), move |node| {
            let skips = node.kind() == Kind::Callable && *node != self;
            let next = if skips { node.entry().end } else { node.index + 1 };
            (next < self.entry().end).then(|| self.syntax.node(next))
        })
    }

    /// The name that a call or a macro calls, and where it stands.
    pub fn callee(self) -> Option<(&'s [u8], usize)> {
        self.entry().callee.as_ref().map(|token| (self.syntax.bytes(token), token.start))
    }

    /// The text of its tokens.
    pub fn words(self) -> impl DoubleEndedIterator<Item = &'s [u8]> {
        self.syntax.tokens_in(self.span()).iter().map(|token| self.syntax.bytes(token))
    }

    /// Whether an `at` can name it.
    pub fn is_selectable(self) -> bool {
        self.index > 0 && !matches!(self.kind(), Kind::Other | Kind::Error | Kind::Binding)
    }

    /// Whether it is written as a statement of its own.
    pub fn is_statement(self) -> bool {
        use Kind::*;
        match self.kind() {
            Statement | Declaration | Labelled | Try | Arm => true,
            Block | If | Switch | Loop | Jump(_) if self.syntax.language != Language::Rust => true,
            _ => self.parent().is_some_and(|parent| parent.kind() == Statement),
        }
    }

    /// Whether it is a `macro_rules!` in the function's body.
    pub fn is_macro_definition(self) -> bool {
        self.kind() == Kind::Other && self.words().next() == Some(b"macro_rules")
    }

    /// Whether parentheses enclose it more closely than a block does.
    pub fn is_in_parentheses(self) -> bool {
        let opens = |outer: Self| outer.words().next().filter(|word| matches!(*word, b"(" | b"{"));
        self.enclosing().find_map(opens) == Some(b"(")
    }

    /// Whether it is text that was not understood, and that may hide where control goes. A type or
    /// a declaration among a macro's arguments is an error to the grammar too, but hides nothing.
    pub fn hides_control(self) -> bool {
        const CONTROL: &str =
            "{ } ; if else for while do switch case default break continue goto return";
        let steers = |word: &[u8]| CONTROL.split(' ').any(|it| it.as_bytes() == word);
        let is_simple = |it: Self| matches!(it.kind(), Kind::Statement | Kind::Declaration);
        self.kind() == Kind::Error
            && !self.is_in_parentheses()
            && (self.words().any(steers)
                || !self.enclosing().take_while(|it| it.kind() != Kind::Block).any(is_simple))
    }

    /// If it is a `case` or a `default`, the `switch` that leads to it.
    pub fn switch_of_label(self) -> Option<Self> {
        let is_case = self.kind() == Kind::Labelled
            && matches!(self.words().next(), Some(b"case" | b"default"));
        self.enclosing().find(|it| is_case && it.kind() == Kind::Switch)
    }

    /// Whether a `goto` or a `switch` outside this node leads to a label in it.
    pub fn has_side_entry(self) -> bool {
        let is_entered = |label: Self| match label.switch_of_label() {
            Some(switch) => !self.contains(switch),
            None => self.callable().same_frame().any(|it| {
                it.kind() == Kind::Jump(Jump::Goto)
                    && !self.contains(it)
                    && it.words().nth(1) == label.words().next()
            }),
        };
        self.same_frame().filter(|it| it.kind() == Kind::Labelled).any(is_entered)
    }

    /// The outermost call that this node is, or is an argument of.
    pub fn outermost_call(self) -> Self {
        self.enclosing()
            .take_while(|outer| outer.kind() != Kind::Block)
            .filter(|outer| outer.kind() == Kind::Call)
            .last()
            .unwrap_or(self)
    }

    /// The node with its semicolon and the parentheses around it.
    pub fn whole(self) -> Self {
        self.lineage().take_while(|outer| outer.core() == self.core()).last().unwrap_or(self)
    }

    /// The node without its semicolon and the parentheses around it.
    pub fn core(self) -> Self {
        let inner = |node: &Self| {
            let mut children = node.children();
            let only = children.next().filter(|_| children.next().is_none());
            only.filter(|_| match node.kind() {
                // These do more than evaluate their operand.
                Kind::Statement if node.syntax.language == Language::Cpp => {
                    !matches!(node.words().next(), Some(b"throw" | b"co_yield" | b"co_return"))
                }
                kind => matches!(kind, Kind::Statement | Kind::Parentheses),
            })
        };
        std::iter::successors(Some(self), inner).last().unwrap_or(self)
    }
}
