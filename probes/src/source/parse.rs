//! Parses the body of one function with tree-sitter.

use std::rc::Rc;

use super::grammar::{self, STANDARD_MACROS};
use super::lexer::{Lexer, Token};
use super::preprocessor::is_directive;
use super::tree::Entry;
use super::{Extent, Kind, Language, Part, SourceText, Syntax, locals, macro_rewrite};

impl Syntax {
    /// Parses a body under a signature of our own, since real ones are full of macros.
    pub fn parse(text: Rc<SourceText>, language: Language, extent: &Extent) -> Option<Self> {
        let start = extent.body.first()?.start;
        let bytes = text.bytes();
        let all = Lexer::new(&bytes[..extent.span.end], start, language);
        let all: Vec<Token> = all.filter(|token| !is_directive(&bytes[token.clone()])).collect();
        // With every branch of `#if` in the tree, `nth` does not depend on the configuration.
        let whole = Draft::new(bytes, language, all)?;
        let draft = if whole.tree.root_node().has_error() && whole.tokens.len() != extent.body.len()
        {
            Draft::new(bytes, language, extent.body.clone())?
        } else {
            whole
        };
        let root = Entry {
            kind: Kind::Callable,
            part: Part::Plain,
            span: extent.span.clone(),
            parent: None,
            end: 1,
            callee: None,
        };
        let mut syntax = Self {
            text: Rc::clone(&text),
            language,
            span: extent.span.clone(),
            tokens: Vec::new(),
            entries: vec![root],
            locals: Vec::new(),
        };
        draft.copy_into(&mut syntax);
        syntax.tokens = draft.tokens;
        Some(syntax)
    }

    /// Whether a Rust macro of that name is known to behave like a function.
    pub fn is_standard_macro(name: &[u8]) -> bool {
        STANDARD_MACROS.contains(&name) || matches!(name, b"matches" | b"cfg")
    }
}

pub(super) struct Draft {
    tokens: Vec<Token>,
    buffer: Vec<u8>,
    tree: tree_sitter::Tree,
    /// The length of the signature in the buffer.
    signature: usize,
    /// The offset in the file of what follows the signature.
    start: usize,
}

impl Draft {
    fn new(bytes: &[u8], language: Language, tokens: Vec<Token>) -> Option<Self> {
        let signature: &[u8] = match language {
            Language::C => b"void f() ",
            Language::Cpp => b"S::S() ",
            Language::Rust => b"fn f() ",
        };
        let start = tokens.first()?.start;
        let mut body = vec![b' '; tokens.last()?.end - start];
        for token in &tokens {
            let (from, to) =
                (&bytes[token.clone()], &mut body[token.start - start..token.end - start]);
            to.copy_from_slice(from);
            if std::str::from_utf8(from).is_err() {
                to.iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'x');
            }
        }
        let mut replace = |span: Token, with: &[u8]| {
            let text = &mut body[span.start - start..span.end - start];
            text.fill(b' ');
            text.iter_mut().zip(with).for_each(|(old, new)| *old = *new);
        };
        match language {
            Language::Rust => {
                macro_rewrite::macros_as_calls(bytes, &tokens, &mut replace);
                macro_rewrite::selects_as_blocks(bytes, &tokens, &mut replace);
            }
            _ => {
                macro_rewrite::macros_as_statements(bytes, &tokens, &mut replace);
                macro_rewrite::macros_as_loops(bytes, &tokens, &mut replace);
            }
        }
        let buffer = [signature, &body].concat();
        let mut parser = tree_sitter::Parser::new();
        parser.set_language(&grammar::grammar(language)).ok()?;
        let tree = parser.parse(&buffer, None)?;
        Some(Self { tokens, buffer, tree, signature: signature.len(), start })
    }

    /// Where a node stands in the file.
    pub fn span(&self, node: tree_sitter::Node<'_>) -> Token {
        let in_file = |offset: usize| offset.saturating_sub(self.signature) + self.start;
        in_file(node.start_byte())..in_file(node.end_byte())
    }

    /// Walks without recursion, since a chain of `else if` or `+` nests as deep as it is long.
    fn copy_into(&self, syntax: &mut Syntax) {
        let mut cursor = self.tree.walk();
        // Each open node of tree-sitter's, with its entry or else the nearest one above it.
        let mut open: Vec<(tree_sitter::Node<'_>, usize)> = Vec::new();
        loop {
            let node = cursor.node();
            let mut index = open.last().map_or(0, |&(_, index)| index);
            let is_in_body = node.start_byte() >= self.signature && !node.byte_range().is_empty();
            if let Some(&(parent, _)) = open.last().filter(|_| node.is_named() && is_in_body) {
                let mut entry = self.entry(node, cursor.field_name(), parent, index, syntax);
                if let Some(declared) =
                    locals::declared(self, node, cursor.field_name(), &open, syntax)
                {
                    entry.kind =
                        if syntax.language == Language::Rust { Kind::Binding } else { Kind::Other };
                    syntax.locals.push(declared);
                }
                index = syntax.entries.len();
                syntax.entries.push(entry);
            }
            open.push((node, index));
            if !(is_in_body && grammar::is_opaque(node, syntax.language))
                && cursor.goto_first_child()
            {
                continue;
            }
            while let Some((_, index)) = open.pop() {
                syntax.entries[index].end = syntax.entries.len();
                if cursor.goto_next_sibling() {
                    break;
                }
                if !cursor.goto_parent() {
                    return;
                }
            }
        }
    }

    fn entry(
        &self,
        node: tree_sitter::Node<'_>,
        field: Option<&str>,
        parent: tree_sitter::Node<'_>,
        parent_index: usize,
        syntax: &Syntax,
    ) -> Entry {
        let mut kind = grammar::kind(node);
        let callee =
            matches!(kind, Kind::Call | Kind::Macro).then(|| grammar::callee(node)).flatten();
        let callee = callee.map(|name| self.span(name));
        let follows =
            |name: &Token| syntax.text.bytes()[name.end..].trim_ascii_start().first().copied();
        if syntax.language == Language::Rust && callee.as_ref().and_then(follows) == Some(b'!') {
            kind = Kind::Macro;
        }
        if callee.as_ref().is_some_and(|name| {
            syntax.language == Language::Cpp && syntax.bytes(name).ends_with(b"_cast")
        }) {
            kind = Kind::Expression;
        }
        if kind == Kind::If && !syntax.bytes(&self.span(node)).starts_with(b"if") {
            kind = Kind::Loop;
        }
        let part =
            grammar::part(node, field, parent, syntax.entries[parent_index].kind, &self.buffer);
        Entry { kind, part, span: self.span(node), parent: Some(parent_index), end: 0, callee }
    }
}
