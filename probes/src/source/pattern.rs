//! The text of an `at`, compared with nodes token by token.

use std::collections::BTreeSet;

use super::lexer::{Lexer, nesting};
use super::{Kind, Language, Node, Syntax};

/// How long a node's text may be before its inner parts are elided.
const SHORT: usize = 72;

pub(crate) struct Pattern {
    /// `None` stands for `...`.
    words: Vec<Option<Vec<u8>>>,
}

impl Pattern {
    pub fn new(text: &str, language: Language) -> Self {
        let bytes = text.as_bytes();
        let (mut words, mut resume) = (Vec::new(), 0);
        for token in Lexer::new(bytes, 0, language) {
            if token.start < resume {
                continue;
            }
            if bytes[token.start..].starts_with(b"...") {
                resume = token.start + 3;
                words.push(None);
            } else {
                words.push(Some(bytes[token].to_vec()));
            }
        }
        if words.last().is_some_and(|word| word.as_deref() == Some(b";")) {
            words.pop();
        }
        Self { words }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The matching nodes in source order. Of nested ones with the same text, only the outermost.
    pub fn find<'s>(&self, syntax: &'s Syntax) -> Vec<Node<'s>> {
        let all = syntax.root().subtree();
        let starts_alike = |node: &Node<'_>| match self.words.first() {
            Some(Some(first)) => syntax.bytes(&node.span()).starts_with(first) || !first.is_ascii(),
            _ => true,
        };
        all.filter(starts_alike)
            .filter(|node| node.is_outermost() && self.matches(&node.own_words()))
            .collect()
    }

    fn matches(&self, words: &[&[u8]]) -> bool {
        // The numbers of words that the pattern so far can take.
        let mut taken = BTreeSet::from([0]);
        for wanted in &self.words {
            taken = match wanted {
                Some(wanted) => {
                    let fits =
                        |at: &usize| words.get(*at).is_some_and(|word| is_same_word(word, wanted));
                    taken.into_iter().filter(fits).map(|at| at + 1).collect()
                }
                None => balanced_ends(words, &taken),
            };
        }
        taken.contains(&words.len())
    }

    /// Where the pattern's first words occur in text that was not parsed into nodes: a branch of
    /// `#if` that was left out, the arguments of a Rust macro, or what the grammar did not understand.
    pub fn occurs_unparsed(&self, syntax: &Syntax) -> Option<usize> {
        let bytes = &syntax.text.bytes()[..syntax.span.end];
        let tokens: Vec<_> = Lexer::new(bytes, syntax.body_start(), syntax.language).collect();
        let wanted: Vec<&[u8]> = self.words.iter().map_while(Option::as_deref).collect();
        let is_unparsed = |node: Node<'_>| {
            let is_in_macro = node.children().next().is_none()
                && node.parent().is_some_and(|parent| parent.kind() == Kind::Macro);
            is_in_macro && node.kind() == Kind::Other
                || node.lineage().any(|outer| outer.kind() == Kind::Error)
        };
        let found = tokens.windows(wanted.len().max(1)).filter(|window| {
            window.iter().map(|token| &bytes[token.clone()]).eq(wanted.iter().copied())
        });
        found.map(|window| window[0].start).find(|&at| {
            syntax.token_at(at).is_none() || syntax.node_at(at).is_some_and(is_unparsed)
        })
    }

    /// The few nodes whose text is most like the pattern.
    pub fn nearest<'s>(&self, syntax: &'s Syntax) -> Vec<Node<'s>> {
        let wanted: Vec<u8> = self.words.iter().flatten().flatten().copied().collect();
        let wanted = String::from_utf8_lossy(&wanted);
        let is_open = self.words.contains(&None);
        let candidates =
            syntax.root().subtree().filter(|node| node.is_outermost() && node.kind() != Kind::Atom);
        let mut scored: Vec<(f64, Node<'s>)> = candidates
            .map(|node| {
                // Past this length a node is only alike by its start.
                let limit = if is_open { wanted.len() + 2 } else { wanted.len() * 2 + 8 };
                let text: Vec<u8> = node.words().flatten().copied().take(limit).collect();
                (strsim::sorensen_dice(&wanted, &String::from_utf8_lossy(&text)), node)
            })
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored
            .into_iter()
            .take(3)
            .filter(|(score, _)| *score >= 0.2)
            .map(|(_, node)| node)
            .collect()
    }
}

/// A pattern is UTF-8, where the source may be Latin-1, and its lines may end differently.
fn is_same_word(source: &[u8], pattern: &[u8]) -> bool {
    let characters = |bytes: &[u8]| -> Vec<char> {
        let text = std::str::from_utf8(bytes)
            .map_or_else(|_| bytes.iter().map(|&byte| char::from(byte)).collect(), String::from);
        text.chars().filter(|&character| character != '\r').collect()
    };
    source == pattern
        || (!source.is_ascii() || source.contains(&b'\r'))
            && characters(source) == characters(pattern)
}

/// Where balanced runs of words end that begin at one of `starts`.
fn balanced_ends(words: &[&[u8]], starts: &BTreeSet<usize>) -> BTreeSet<usize> {
    let mut ends = BTreeSet::new();
    for &start in starts {
        let (mut at, mut depth) = (start, 0);
        while depth > 0 || depth == 0 && ends.insert(at) {
            let Some(word) = words.get(at) else { break };
            (at, depth) = (at + 1, depth + nesting(word));
        }
    }
    ends
}

impl<'s> Node<'s> {
    /// Its words without a final `;`, or the `,` after an arm.
    fn own_words(self) -> Vec<&'s [u8]> {
        let mut words: Vec<_> = self.words().collect();
        words.truncate(self.word_count());
        words
    }

    fn word_count(self) -> usize {
        let has_separator = matches!(self.words().next_back(), Some(b";" | b","));
        self.syntax.tokens_in(self.span()).len() - usize::from(has_separator)
    }

    /// Whether a pattern can name it: no selectable node around it has the same text.
    pub fn is_outermost(self) -> bool {
        let same = |outer: &Self| {
            outer.span().start == self.span().start && outer.word_count() == self.word_count()
        };
        self.is_selectable()
            && self.word_count() > 0
            && !self.lineage().skip(1).take_while(same).any(Node::is_selectable)
    }

    /// A pattern of one line that matches this node, with nested statements and long lists elided.
    pub fn pattern(self) -> String {
        let whole = self.elide(|_| false);
        let core = self.core();
        let is_compound = matches!(core.kind(), Kind::If | Kind::Switch | Kind::Loop | Kind::Try);
        if whole.len() <= SHORT && !whole.contains(['\n', '\r']) && !is_compound {
            return whole;
        }
        let is_nested = |node: Self| {
            matches!(node.kind(), Kind::Block)
                || node.is_statement()
                    && node.part() != super::Part::Initialiser
                    && node.kind() != Kind::Arm
                    && node != core
                || node.part() == super::Part::Branch
                    && node
                        .parent()
                        .is_some_and(|parent| matches!(parent.kind(), Kind::If | Kind::Switch))
        };
        let is_long = |node: Self| {
            node.children().next().is_none()
                && (node.span().len() > SHORT / 2
                    || self.syntax.bytes(&node.span()).contains(&b'\n'))
        };
        self.elide(|node| is_nested(node) || is_long(node))
    }

    /// The node's text with single spaces, and `...` for the parts that `is_elided` picks.
    fn elide(self, is_elided: impl Fn(Self) -> bool) -> String {
        let mut elided =
            self.subtree().skip(1).filter(|node| is_elided(*node)).map(Node::span).peekable();
        let (mut text, mut resume, mut previous_end) = (String::new(), 0, self.span().start);
        for token in &self.syntax.tokens_in(self.span())[..self.word_count()] {
            if token.start < resume {
                continue;
            }
            while elided.next_if(|span| span.start < token.start).is_some() {}
            let gap = if token.start > previous_end { " " } else { "" };
            if let Some(span) = elided.next_if(|span| span.start == token.start) {
                if !text.ends_with("...") {
                    text += if text.ends_with('.') { " " } else { gap };
                    text += "...";
                }
                (resume, previous_end) = (span.end, span.end);
            } else {
                let word = self.syntax.bytes(token);
                text += gap;
                match std::str::from_utf8(word) {
                    Ok(word) => text += word,
                    Err(_) => text.extend(word.iter().map(|&byte| char::from(byte))),
                }
                previous_end = token.end;
            }
        }
        text
    }
}
