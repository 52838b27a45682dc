//! Chooses among the branches of `#if` without knowing the macros.

use std::ops::Range;

use super::Syntax;
use super::lexer::{Lexer, Token};

pub fn is_directive(token: &[u8]) -> bool {
    token.len() > 1 && token.starts_with(b"#")
}

/// The branches of one `#if`.
struct Group {
    directive: Token,
    branches: Vec<Range<usize>>,
}

impl Syntax {
    fn groups(&self) -> Vec<Group> {
        let (bytes, mut found) = (self.bytes(&(0..self.span.end)), Vec::new());
        // For each open group: its directive, and where its branches start.
        let mut open: Vec<(Token, Vec<usize>)> = Vec::new();
        for token in Lexer::new(bytes, self.span.start, self.language) {
            match bytes[token.clone()].strip_prefix(b"#").unwrap_or_default().trim_ascii() {
                [b'i', b'f', ..] => open.push((token.clone(), vec![token.start])),
                [b'e', b'l', ..] => {
                    open.last_mut().into_iter().for_each(|it| it.1.push(token.start))
                }
                [b'e', b'n', ..] => found.extend(open.pop().map(|(directive, mut borders)| {
                    borders.push(token.start);
                    Group {
                        directive,
                        branches: borders.windows(2).map(|it| it[0]..it[1]).collect(),
                    }
                })),
                _ => {}
            }
        }
        found
    }

    /// The branches of every `#if`.
    pub fn conditional_parts(&self) -> Vec<Range<usize>> {
        self.groups().into_iter().flat_map(|it| it.branches).collect()
    }

    /// The branches of `#if` that were not compiled for certain: those of `#if 0`, those that ask for a
    /// macro which `is_undefined`, and those without code beside one that `has_code`.
    pub fn left_out(
        &self,
        has_code: &dyn Fn(&Range<usize>) -> bool,
        is_undefined: &dyn Fn(&[u8]) -> bool,
    ) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for Group { directive, branches } in self.groups() {
            let words =
                Lexer::new(self.bytes(&(0..directive.end)), directive.start + 1, self.language);
            let is_off = match words.map(|it| self.bytes(&it)).collect::<Vec<_>>()[..] {
                [b"if", b"0"] => true,
                [b"ifdef", name]
                | [b"if", b"defined", name]
                | [b"if", b"defined", b"(", name, b")"] => is_undefined(name),
                _ => false,
            };
            match branches.iter().any(has_code) {
                true => found.extend(branches.into_iter().filter(|it| !has_code(it))),
                false => found.extend(branches.into_iter().next().filter(|_| is_off)),
            }
        }
        found
    }
}

/// The tokens that were compiled, judged by `has_code`. A group in which no branch has code
/// yields its first one, so that what opens in one group and closes in another stays balanced.
pub struct Compiled<'a, I> {
    bytes: &'a [u8],
    tokens: I,
    has_code: &'a dyn Fn(Range<usize>) -> bool,
    /// Tokens of chosen branches, last first.
    pending: Vec<Token>,
}

impl<'a, I: Iterator<Item = Token>> Compiled<'a, I> {
    pub fn new(bytes: &'a [u8], tokens: I, has_code: &'a dyn Fn(Range<usize>) -> bool) -> Self {
        Self { bytes, tokens, has_code, pending: Vec::new() }
    }

    fn take(&mut self) -> Option<Token> {
        self.pending.pop().or_else(|| self.tokens.next())
    }

    /// The directive's name and what follows it.
    fn directive(&self, token: &Token) -> &'a [u8] {
        self.bytes[token.clone()].strip_prefix(b"#").unwrap_or_default().trim_ascii()
    }

    /// Reads the branches up to the `#endif` of the group at hand.
    fn branches(&mut self) -> Vec<Vec<Token>> {
        let (mut branches, mut branch, mut depth) = (Vec::new(), Vec::new(), 0);
        while let Some(token) = self.take() {
            match self.directive(&token) {
                [b'e', b'n', ..] if depth == 0 => break,
                [b'e', b'l', ..] if depth == 0 => {
                    branches.push(std::mem::take(&mut branch));
                    continue;
                }
                [b'e', b'n', ..] => depth -= 1,
                [b'i', b'f', ..] => depth += 1,
                _ => {}
            }
            branch.push(token);
        }
        branches.push(branch);
        branches
    }
}

impl<I: Iterator<Item = Token>> Iterator for Compiled<'_, I> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        loop {
            let token = self.take()?;
            match self.directive(&token) {
                [] if self.bytes[token.start] != b'#' => return Some(token),
                condition @ [b'i', b'f', ..] => {
                    let branches = self.branches();
                    let compiled = branches.iter().position(|branch| {
                        branch
                            .first()
                            .zip(branch.last())
                            .is_some_and(|(a, b)| (self.has_code)(a.start..b.end))
                    });
                    let chosen = compiled.unwrap_or(usize::from(condition.starts_with(b"if 0")));
                    self.pending
                        .extend(branches.into_iter().nth(chosen).into_iter().flatten().rev());
                }
                // The group began before the function's name, so its other branches were not compiled.
                [b'e', b'l', ..] => drop(self.branches()),
                _ => {}
            }
        }
    }
}
