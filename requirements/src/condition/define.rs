//! A file's `[define]`: conditions with a name and parameters.
//!
//! A use is replaced by the definition's text with the arguments written into it, and that text is
//! parsed where the use stands. So `old`, `$result` and a monitor's variables mean what they mean
//! there, and a report can quote `r.charge` for the `robot.charge` of `charged(r)`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::lexer::{self, Token, TokenKind};
use super::parser::Parser;
use super::{Builtin, Condition, Context, Expr, ExprKind, Name, Parsed, SyntaxError};
use crate::{Diagnostic, Located};

/// The most definitions of one file.
const MAX_DEFINITIONS: usize = 1_000;
/// The most bytes that the definitions which one condition uses may add up to.
const MAX_EXPANDED: usize = 64 << 10;

const RESERVED: [&str; 10] =
    ["old", "caller", "all", "any", "true", "false", "null", "in", "is", "as"];

/// The definitions of one file, by name.
#[derive(Clone, Debug, Default)]
pub struct Definitions(BTreeMap<String, Definition>);

#[derive(Clone, Debug)]
pub(super) struct Definition {
    parameters: Vec<String>,
    /// A faulty one has none, and causes no further errors where it is used.
    body: Option<Located<String>>,
}

/// The text that stands for one use of a definition.
#[derive(Clone, Debug)]
pub(super) struct Expansion {
    /// Where it starts, counting on from the end of the condition's own text.
    pub start: usize,
    pub text: String,
    /// The bytes of the use, which may lie in an earlier expansion.
    pub used_at: Range<usize>,
}

/// The words that name a value or a function, as against a field or a part of a path.
fn names<'t>(tokens: &[Token<'t>]) -> Vec<(usize, &'t str)> {
    let symbol = |index: Option<usize>| match tokens.get(index?)?.kind {
        TokenKind::Symbol(symbol) => Some(symbol),
        _ => None,
    };
    let name = |(index, token): (usize, &Token<'t>)| {
        let TokenKind::Word(word) = token.kind else { return None };
        let is_part = matches!(symbol(index.checked_sub(1)), Some("." | "->" | "::"))
            || symbol(Some(index + 1)) == Some("::");
        (!is_part).then_some((index, word))
    };
    tokens.iter().enumerate().filter_map(name).collect()
}

/// The name and the parameters in `charged(robot)`, or in `ready`.
fn head(key: &str) -> Option<(String, Vec<String>)> {
    let (name, list) = match key.trim().strip_suffix(')') {
        Some(call) => call.split_once('(')?,
        None => (key, ""),
    };
    let word = |text: &str| {
        let text = text.trim();
        let is_word = lexer::word_length(text) == text.len();
        (is_word && text.starts_with(|first: char| !first.is_numeric())).then(|| text.to_owned())
    };
    let parameters = list.split(',').filter(|_| !list.trim().is_empty()).map(word);
    Some((word(name)?, parameters.collect::<Option<_>>()?))
}

impl Definitions {
    /// Reads each key with its condition, and adds what is wrong with them to `faults`.
    pub(crate) fn new(
        entries: Vec<(Located<String>, Located<String>)>,
        queries: &[String],
        faults: &mut Vec<Diagnostic>,
    ) -> Self {
        let mut all = Self::default();
        for (key, body) in entries {
            let fault = |message: String| Diagnostic::error(message).at(&key.span);
            if all.0.len() == MAX_DEFINITIONS {
                faults.push(fault(format!("a file can have {MAX_DEFINITIONS} definitions")));
                break;
            }
            let Some((name, parameters)) = head(&key) else {
                let error = fault(format!("`{}` is no name with parameters", key.value));
                faults.push(error.help("write it as \"charged(robot)\", or as `ready`"));
                continue;
            };
            let is_taken = RESERVED.contains(&name.as_str())
                || Builtin::ALL.iter().any(|builtin| builtin.name() == name)
                || queries.contains(&name)
                || all.0.contains_key(&name);
            if is_taken {
                let error = fault(format!("the name `{name}` already has a meaning"));
                faults.push(error.help("give the definition another name"));
            } else if parameters.iter().collect::<BTreeSet<_>>().len() < parameters.len() {
                faults.push(fault(format!("two parameters of `{name}` have the same name")));
            } else {
                all.0.insert(name, Definition { parameters, body: Some(body) });
            }
        }
        all.reject(faults, Self::cycle);
        all.reject(faults, |all, _, body| all.syntax_error(body, queries));
        all
    }

    /// Takes the body from each definition in which `check` finds a fault.
    fn reject(
        &mut self,
        faults: &mut Vec<Diagnostic>,
        check: impl Fn(&Self, &str, &Located<String>) -> Option<Diagnostic>,
    ) {
        let faulty = self.0.iter().filter_map(|(name, definition)| {
            Some((name.clone(), check(self, name, definition.body.as_ref()?)?))
        });
        for (name, fault) in faulty.collect::<Vec<_>>() {
            faults.push(fault);
            self.0.entry(name).and_modify(|definition| definition.body = None);
        }
    }

    /// The definitions that the one called `name` uses directly.
    fn used_by(&self, name: &str) -> Vec<&str> {
        let Some(Definition { parameters, body: Some(body) }) = self.0.get(name) else {
            return Vec::new();
        };
        let words = names(&lexer::tokens(body).unwrap_or_default()).into_iter();
        let is_used =
            |word: &&str| self.0.contains_key(*word) && !parameters.iter().any(|it| it == word);
        words.map(|(_, word)| word).filter(is_used).collect()
    }

    fn cycle(&self, name: &str, body: &Located<String>) -> Option<Diagnostic> {
        let mut seen = BTreeSet::new();
        let through = self.used_by(name).into_iter().find(|&first| {
            let mut pending = vec![first];
            while let Some(next) = pending.pop().filter(|_| !seen.contains(name)) {
                if seen.insert(next) {
                    pending.extend(self.used_by(next));
                }
            }
            seen.contains(name)
        })?;
        let way = if through == name { String::new() } else { format!(", through `{through}`") };
        let error = Diagnostic::error(format!("`{name}` is defined by itself{way}"));
        Some(error.at(&body.span).help("use `all` or `any` in place of recursion"))
    }

    /// What is wrong with `body` wherever it might be used.
    fn syntax_error(&self, body: &Located<String>, queries: &[String]) -> Option<Diagnostic> {
        let definitions = Some(self);
        let context =
            Context { queries, definitions, old: true, result: true, ..Context::default() };
        Condition::parse(body.clone(), Context { any_variable: true, ..context }).err()
    }

    pub(super) fn get(&self, name: &str) -> Option<&Definition> {
        self.0.get(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl Definition {
    pub(super) fn has_parameters(&self) -> bool {
        !self.parameters.is_empty()
    }
}

impl Parser<'_> {
    /// What a use of `definition` with these `arguments` stands for.
    pub fn expand(
        &mut self,
        name: &Name,
        definition: &Definition,
        arguments: &[Expr],
    ) -> Parsed<ExprKind> {
        let used_at = name.range.start..self.taken_end();
        let fault = |message: String| SyntaxError::new(message, used_at.clone());
        let Definition { parameters, body } = definition;
        if arguments.len() != parameters.len() {
            let (wanted, given) = (parameters.len(), arguments.len());
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(fault(format!(
                "`{}` takes {wanted} argument{plural}, not {given}",
                name.text
            ))
            .help(format!(
                "it is defined as `{}({})`",
                name.text,
                parameters.join(", ")
            )));
        }
        let Some(body) = body else { return Ok(ExprKind::Bool(true)) };
        let within = |error: SyntaxError| SyntaxError {
            message: match self.base {
                0 => format!("in `{}`: {}", name.text, error.message),
                _ => error.message,
            },
            range: used_at.clone(),
            ..error
        };
        let text = self.filled_in(body, parameters, arguments).map_err(within)?;
        let start = {
            let mut expansions = self.expansions.borrow_mut();
            let ends = expansions.last().map(|last| last.start + last.text.len());
            let start = ends.unwrap_or(self.text.len()) + 1;
            if start + text.len() - expansions.first().map_or(start, |it| it.start) > MAX_EXPANDED {
                let size = MAX_EXPANDED >> 10;
                return Err(fault(format!(
                    "the definitions that this uses add up to more than {size} KiB"
                )));
            }
            expansions.push(Expansion { start, text: text.clone(), used_at: used_at.clone() });
            start
        };
        let expr = self.parse_expansion(&text, start).map_err(within)?;
        Ok(ExprKind::Defined(Box::new(expr)))
    }

    /// `body` with the arguments in place of its parameters. Its quantifiers get other names where
    /// theirs would hide one of the user's.
    fn filled_in(&self, body: &str, parameters: &[String], arguments: &[Expr]) -> Parsed<String> {
        use ExprKind::{Binary, Cast, InList, InRange, Is, Unary};
        let written = |argument: &Expr| match (self.slice(argument.range.clone()), &argument.kind) {
            (text, Unary { .. } | Binary { .. } | Cast { .. } | Is { .. }) => format!("({text})"),
            (text, InRange { .. } | InList { .. }) => format!("({text})"),
            (text, _) => text.to_owned(),
        };
        let mut replacements: BTreeMap<&str, String> =
            parameters.iter().map(String::as_str).zip(arguments.iter().map(written)).collect();
        let around: Vec<_> = replacements.values().chain(&self.bound).cloned().collect();
        let is_around = |word: &str| {
            let has = |text: &String| {
                names(&lexer::tokens(text).unwrap_or_default()).iter().any(|(_, own)| *own == word)
            };
            around.iter().any(has)
        };
        let tokens = lexer::tokens(body)?;
        let words = names(&tokens);
        for pair in words.windows(2) {
            if let &[(quantifier, "all" | "any"), (index, word)] = pair
                && index == quantifier + 2
                && tokens[quantifier + 1].kind == TokenKind::Symbol("(")
            {
                let mut name = word.to_owned();
                while is_around(&name) || name != word && words.iter().any(|it| it.1 == name) {
                    name.push('_');
                }
                replacements.entry(word).or_insert(name);
            }
        }
        let (mut text, mut done) = (String::new(), 0);
        for (index, word) in words {
            let range = tokens[index].range.clone();
            if let Some(replacement) = replacements.get(word) {
                text.extend([&body[done..range.start], replacement]);
                done = range.end;
            } else if self.bound.iter().any(|bound| bound == word) {
                let message = format!("the quantifier around this hides the program's `{word}`");
                return Err(SyntaxError::new(message, range).help("give its variable another name"));
            }
            if text.len() > MAX_EXPANDED {
                break;
            }
        }
        Ok(text + &body[done..])
    }
}
