//! Specification patterns: their syntax, their wording as a sentence, and their meaning in LTL.

use std::borrow::Cow;
use std::fmt;

use super::{Formula, quoted_name};
use crate::{Diagnostic, did_you_mean};

const KEYWORDS: [&str; 12] = [
    "never",
    "eventually",
    "always",
    "or",
    "precedes",
    "responds",
    "to",
    "before",
    "after",
    "between",
    "and",
    "until",
];

const FORMS: &str = "\
write `never P`, `eventually P`, `always P or Q`, `P precedes Q` or `Q responds to P`,
then perhaps `before R`, `after Q`, `between Q and R` or `after Q until R`;
a name with spaces goes in double quotes";

/// What must hold, and on which segments of the trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// What must hold on each segment.
    pub body: Body,
    /// The segments.
    pub scope: Scope,
}

/// What must hold on one segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// `never P`
    Never(String),
    /// `eventually P`
    Eventually(String),
    /// `always P or Q`
    Always(Vec<String>),
    /// `P precedes Q`
    Precedes(String, String),
    /// `Q responds to P`, in that order.
    Responds(String, String),
}

/// The segments of a trace, each without its own delimiters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The whole trace.
    Everywhere,
    /// `before R`
    Before(String),
    /// `after Q`
    After(String),
    /// `between Q and R`
    Between(String, String),
    /// `after Q until R`
    AfterUntil(String, String),
}

impl Pattern {
    pub(super) fn parse(text: &str) -> Result<Self, Diagnostic> {
        let mut words = Words::new(text)?;
        let pattern = Self { body: words.body()?, scope: words.scope()? };
        match words.peek(0) {
            Some(_) => Err(words.expected("a scope or the end")),
            None => Ok(pattern),
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let own = match &self.body {
            Body::Never(name) | Body::Eventually(name) => vec![name],
            Body::Always(names) => names.iter().collect(),
            Body::Precedes(first, second) | Body::Responds(first, second) => vec![first, second],
        };
        own.into_iter().map(String::as_str).chain(self.scope.opening()).chain(self.scope.closing())
    }

    /// The event without which the property has not been put to the test.
    pub(super) fn trigger(&self) -> Option<&str> {
        match &self.body {
            Body::Precedes(_, trigger) | Body::Responds(_, trigger) => Some(trigger),
            _ => None,
        }
    }

    /// The property in plain English.
    pub fn sentence(&self) -> String {
        let scope = match &self.scope {
            Scope::Everywhere => "In every execution".to_owned(),
            Scope::Before(end) => format!("Before the first “{end}”, if there is one"),
            Scope::After(start) => format!("After the first “{start}”, if there is one"),
            Scope::Between(start, end) => format!("Between each “{start}” and the next “{end}”"),
            Scope::AfterUntil(start, end) => {
                format!("After each “{start}”, up to the next “{end}” or the end")
            }
        };
        let body = match &self.body {
            Body::Never(name) => format!("“{name}” never occurs"),
            Body::Eventually(name) => format!("“{name}” occurs at least once"),
            Body::Always(names) => format!("nothing but “{}” occurs", names.join("” or “")),
            Body::Precedes(first, second) => {
                format!("“{second}” occurs only after “{first}” has occurred")
            }
            Body::Responds(response, trigger) => {
                format!("every “{trigger}” is followed by “{response}”")
            }
        };
        format!("{scope}, {body}.")
    }

    /// Its meaning. A response does not count after the letter `late`.
    pub(super) fn formula(&self, letter: &dyn Fn(&str) -> usize, late: Option<usize>) -> Formula {
        let is = |name: &str| Formula::Is(letter(name));
        let closes = || self.scope.closing().map_or(Formula::Constant(false), is);
        let in_segment = |name: &str| is(name).and(!closes());
        let body = match &self.body {
            Body::Never(name) => (!is(name)).unless(closes()),
            Body::Eventually(name) => (!closes()).until(in_segment(name)),
            Body::Always(names) => {
                Formula::Any(names.iter().map(|name| is(name)).collect()).unless(closes())
            }
            Body::Precedes(first, second) => (!is(second)).unless(is(first).or(closes())),
            Body::Responds(response, trigger) => {
                let too_late = late.map_or_else(closes, |late| closes().or(Formula::Is(late)));
                let answered = (!too_late).until(in_segment(response));
                is(trigger).implies(answered.next()).unless(closes())
            }
        };
        match &self.scope {
            Scope::Everywhere => body,
            Scope::Before(end) => is(end).eventually().implies(body),
            Scope::After(start) => (!is(start)).unless(is(start).and(body.afterwards())),
            Scope::Between(start, end) => {
                is(start).implies(is(end).eventually().implies(body).afterwards()).always()
            }
            Scope::AfterUntil(start, _) => is(start).implies(body.afterwards()).always(),
        }
    }
}

impl Scope {
    pub(super) fn opening(&self) -> Option<&str> {
        match self {
            Self::After(start) | Self::Between(start, _) | Self::AfterUntil(start, _) => {
                Some(start)
            }
            Self::Everywhere | Self::Before(_) => None,
        }
    }

    pub(super) fn closing(&self) -> Option<&str> {
        match self {
            Self::Before(end) | Self::Between(_, end) | Self::AfterUntil(_, end) => Some(end),
            Self::Everywhere | Self::After(_) => None,
        }
    }
}

/// As it is typed.
impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.body {
            Body::Never(name) => write!(out, "never {}", typed(name)),
            Body::Eventually(name) => write!(out, "eventually {}", typed(name)),
            Body::Always(names) => {
                let names: Vec<_> = names.iter().map(|name| typed(name)).collect();
                write!(out, "always {}", names.join(" or "))
            }
            Body::Precedes(first, second) => {
                write!(out, "{} precedes {}", typed(first), typed(second))
            }
            Body::Responds(response, trigger) => {
                write!(out, "{} responds to {}", typed(response), typed(trigger))
            }
        }?;
        match &self.scope {
            Scope::Everywhere => Ok(()),
            Scope::Before(end) => write!(out, " before {}", typed(end)),
            Scope::After(start) => write!(out, " after {}", typed(start)),
            Scope::Between(start, end) => {
                write!(out, " between {} and {}", typed(start), typed(end))
            }
            Scope::AfterUntil(start, end) => {
                write!(out, " after {} until {}", typed(start), typed(end))
            }
        }
    }
}

/// `name`, in quotes where it needs them.
fn typed(name: &str) -> Cow<'_, str> {
    let plain = !name.is_empty()
        && !name.contains(|character: char| character.is_whitespace() || character == '"')
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(name));
    if plain {
        return name.into();
    }
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")).into()
}

struct Word {
    text: String,
    quoted: bool,
}

impl Word {
    fn is(&self, keyword: &str) -> bool {
        !self.quoted && self.text.eq_ignore_ascii_case(keyword)
    }
}

/// A keyword is one only where the grammar has it, so a message may be called `before` or `to`.
struct Words(std::collections::VecDeque<Word>);

impl Words {
    fn new(text: &str) -> Result<Self, Diagnostic> {
        let mut words = Vec::new();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let quoted = rest.strip_prefix('"').map(quoted_name).transpose()?;
            let (plain, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            let (word, after) = match quoted {
                Some((text, after)) => (Word { text, quoted: true }, after),
                None => (Word { text: plain.to_owned(), quoted: false }, after),
            };
            words.push(word);
            rest = after.trim_start();
        }
        Ok(Self(words.into()))
    }

    fn peek(&self, ahead: usize) -> Option<&Word> {
        self.0.get(ahead)
    }

    fn take(&mut self, keyword: &str) -> bool {
        self.0.pop_front_if(|word| word.is(keyword)).is_some()
    }

    fn require(&mut self, keyword: &str) -> Result<(), Diagnostic> {
        if self.take(keyword) { Ok(()) } else { Err(self.expected(&format!("`{keyword}`"))) }
    }

    fn name(&mut self) -> Result<String, Diagnostic> {
        self.0.pop_front().map(|word| word.text).ok_or_else(|| self.expected("a name"))
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let found = self.peek(0).map_or("the end".to_owned(), |word| format!("`{}`", word.text));
        let slip = self.peek(0).and_then(|word| did_you_mean(&word.text, KEYWORDS));
        Diagnostic::error(format!("expected {what} in the property, found {found}"))
            .help(slip.map_or(FORMS.to_owned(), |slip| format!("{slip}\n{FORMS}")))
    }

    fn body(&mut self) -> Result<Body, Diagnostic> {
        if self.peek(1).is_some_and(|word| word.is("precedes") || word.is("responds")) {
            let first = self.name()?;
            if self.take("precedes") {
                return Ok(Body::Precedes(first, self.name()?));
            }
            self.require("responds")?;
            self.require("to")?;
            Ok(Body::Responds(first, self.name()?))
        } else if self.take("never") {
            Ok(Body::Never(self.name()?))
        } else if self.take("eventually") {
            Ok(Body::Eventually(self.name()?))
        } else if self.take("always") {
            let mut names = vec![self.name()?];
            while self.take("or") {
                names.push(self.name()?);
            }
            Ok(Body::Always(names))
        } else if self.0.len() < 3 {
            Err(self.expected("`never`, `eventually` or `always`"))
        } else {
            let first = self.name()?;
            Err(self.expected(&format!("`precedes` or `responds to` after `{first}`")))
        }
    }

    fn scope(&mut self) -> Result<Scope, Diagnostic> {
        if self.take("before") {
            Ok(Scope::Before(self.name()?))
        } else if self.take("between") {
            let start = self.name()?;
            self.require("and")?;
            Ok(Scope::Between(start, self.name()?))
        } else if self.take("after") {
            let start = self.name()?;
            Ok(if self.take("until") {
                Scope::AfterUntil(start, self.name()?)
            } else {
                Scope::After(start)
            })
        } else {
            Ok(Scope::Everywhere)
        }
    }
}
