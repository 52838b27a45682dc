//! Temporal properties of finite traces: patterns with scopes, and LTL.
//!
//! A pattern becomes a formula, and a formula becomes an `Automaton`. The same automaton judges
//! a diagram and a running program.

mod automaton;
mod formula;
mod ltl;
mod pattern;
mod progress;
#[cfg(test)]
pub(crate) mod reference;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use crate::{Diagnostic, Limit, did_you_mean};

pub(crate) use automaton::{Automaton, State};
pub(crate) use formula::Formula;
pub use pattern::{Body, Pattern, Scope};
pub(crate) use progress::Progress;

/// A property as the user wrote it, parsed.
#[derive(Clone, Debug)]
pub struct Property {
    text: String,
    /// The letters of its formula, by index.
    names: Vec<String>,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Pattern(Pattern),
    Ltl(Result<Formula, Limit>),
}

impl Property {
    /// Reads `BODY` or `BODY SCOPE`. The error has no place yet.
    pub fn from_pattern(text: &str) -> Result<Self, Diagnostic> {
        Ok(Self { text: text.to_owned(), ..Pattern::parse(text)?.into() })
    }

    /// Reads a formula of LTL on finite traces. The error has no place yet.
    pub fn from_ltl(text: &str) -> Result<Self, Diagnostic> {
        let (formula, names) = ltl::parse(text)?;
        Ok(Self { text: text.to_owned(), names, form: Form::Ltl(formula) })
    }

    /// The pattern, unless it is written in LTL.
    pub fn pattern(&self) -> Option<&Pattern> {
        match &self.form {
            Form::Pattern(pattern) => Some(pattern),
            Form::Ltl(_) => None,
        }
    }

    /// The pattern by whose scope and trigger a trace puts it to the test. `G (a -> …)` asks nothing before an `a`.
    pub(crate) fn trial(&self) -> Option<Cow<'_, Pattern>> {
        match &self.form {
            Form::Pattern(pattern) => Some(Cow::Borrowed(pattern)),
            Form::Ltl(formula) => {
                let trigger = self.names.get(formula.as_ref().ok()?.trigger()?)?;
                let body = Body::Responds(String::new(), trigger.clone());
                Some(Cow::Owned(Pattern { body, scope: Scope::Everywhere }))
            }
        }
    }

    /// Itself, or an error for each name that is not `known`. `noun` says what a name should be.
    pub fn among(self, known: &[impl AsRef<str>], noun: &str) -> Result<Self, Vec<Diagnostic>> {
        const LISTED: usize = 12;
        let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        let help = |name: &str| {
            did_you_mean(name, &known).unwrap_or_else(|| match known.len() {
                0 => format!("there are no {noun}s"),
                1..=LISTED => format!("the {noun}s are: {}", known.join(", ")),
                _ => format!("the {noun}s are: {}, …", known[..LISTED].join(", ")),
            })
        };
        let unknown = self.names.iter().filter(|name| !known.contains(&name.as_str()));
        let errors: Vec<_> = unknown
            .map(|name| Diagnostic::error(format!("no {noun} is named `{name}`")).help(help(name)))
            .collect();
        if errors.is_empty() { Ok(self) } else { Err(errors) }
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    /// The automaton's letter for an event. All that the property does not name share the last one.
    pub(crate) fn letter(&self, name: &str) -> usize {
        self.names.iter().position(|own| own == name).unwrap_or(self.names.len())
    }

    /// Whether it also sees the events that it does not name.
    pub(crate) fn sees_everything(&self) -> bool {
        matches!(self.pattern(), Some(Pattern { body: Body::Always(_), .. }))
    }

    pub(crate) fn formula(&self) -> Result<Formula, Limit> {
        match &self.form {
            Form::Pattern(pattern) => Ok(pattern.formula(&|name| self.letter(name), None)),
            Form::Ltl(formula) => formula.clone(),
        }
    }

    pub(crate) fn automaton(&self) -> Result<Automaton, Limit> {
        Automaton::new(&self.formula()?, self.names.len(), self.sees_everything())
    }

    /// The automaton of a `responds` with a deadline. Its last letter means that the deadline passed.
    pub(crate) fn timed_automaton(&self) -> Result<Automaton, Limit> {
        let Some(pattern) = self.pattern() else { return self.automaton() };
        let late = self.names.len();
        Automaton::new(&pattern.formula(&|name| self.letter(name), Some(late)), late, true)
    }

    /// Whether any trace both puts it to the test and satisfies it.
    pub(crate) fn can_pass(&self, automaton: &Automaton) -> bool {
        let progress = self.pattern().map_or(Progress::Tested, Progress::start);
        let (mut open, mut seen) = (vec![(Automaton::START, progress)], BTreeSet::new());
        while let Some((state, progress)) = open.pop() {
            if progress == Progress::Tested && automaton.accepts(state) {
                return true;
            }
            for (letter, name) in self.names.iter().enumerate() {
                let progress = self.pattern().map_or(progress, |it| progress.after(name, it));
                let next = (automaton.next(state, letter), progress);
                open.extend(seen.insert(next).then_some(next));
            }
        }
        false
    }

    /// Makes one of its automata judge a run whose beginning was not seen. As with a contract, what
    /// was forbidden or called for an answer back then is not held against the part that is seen.
    pub(crate) fn after_unseen_past(&self, automaton: &Automaton) -> Result<Automaton, Limit> {
        let is_harmless = |name: &str| {
            self.pattern().is_none_or(|pattern| match &pattern.body {
                _ if pattern.scope.opening() == Some(name) => true,
                Body::Never(own) | Body::Precedes(_, own) | Body::Responds(_, own) => own != name,
                Body::Eventually(_) | Body::Always(_) => true,
            })
        };
        let letters = (0..self.names.len()).filter(|&letter| is_harmless(&self.names[letter]));
        automaton.after_any(&letters.collect::<Vec<_>>())
    }
}

impl From<Pattern> for Property {
    fn from(pattern: Pattern) -> Self {
        let mut names: Vec<String> = Vec::new();
        for name in pattern.names() {
            if !names.iter().any(|known| known == name) {
                names.push(name.to_owned());
            }
        }
        Self { text: pattern.to_string(), names, form: Form::Pattern(pattern) }
    }
}

/// As it was written.
impl fmt::Display for Property {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// Splits off a name in double quotes, in which `\"` and `\\` are escapes. `text` follows the opening quote.
fn quoted_name(text: &str) -> Result<(String, &str), Diagnostic> {
    let mut name = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => return Ok((name, characters.as_str())),
            '\\' if characters.as_str().starts_with(['"', '\\']) => name.extend(characters.next()),
            _ => name.push(character),
        }
    }
    Err(Diagnostic::error("a name in double quotes is not closed").help("add the closing `\"`"))
}
