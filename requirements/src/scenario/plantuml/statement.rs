//! Sorts the lines of one diagram into those that mean something and those that only decorate.

use super::message::{Activation, Message, Name, message, names, styling};
use super::preprocess::Expanded;
use super::source::Line;
use crate::{Diagnostic, did_you_mean};

const PARTICIPANTS: [&str; 8] =
    ["participant", "actor", "boundary", "control", "entity", "database", "collections", "queue"];

/// Commands of one line that say nothing of messages.
#[rustfmt::skip]
const DECORATIONS: [&str; 19] = [
    "autonewpage", "autonumber", "box", "endbox", "footbox", "hide", "hidefootbox", "ignorenewpage", "link",
    "mainframe", "minwidth", "newpage", "page", "rotate", "scale", "set", "show", "skin", "url",
];

/// Operators of UML and Capella that have no meaning here. PlantUML users write them as `group NAME`.
pub(in crate::scenario) const REFUSED: [&str; 7] =
    ["strict", "neg", "assert", "ignore", "consider", "iter", "unset"];

const SUPPORTED: &str = "the supported operators are `alt`, `opt`, `loop`, `par`, `break`, `critical`, `group` and `ref over`";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Alt,
    /// Also an `alt` with a guard: where that is its only one and is false, no operand runs.
    Opt,
    Loop,
    Par,
    Break,
    Critical,
    Group,
}

#[derive(Debug)]
pub(super) enum Statement<'a> {
    Title(&'a str),
    /// Those that a declaration or a note names.
    Participants(Vec<Name<'a>>),
    Message(Message<'a>),
    Return(&'a str),
    Activation(Activation, Option<Name<'a>>),
    AutoActivate(bool),
    Open(Operator),
    Else,
    End,
    /// The actors that it covers, and its text.
    Ref(Vec<Name<'a>>, String),
}

/// The statements of a diagram, each with its line.
pub(super) struct Statements<'a> {
    lines: std::slice::Iter<'a, Line>,
    /// The first include that was skipped, which may have declared what a line calls.
    skipped: Option<&'a Diagnostic>,
}

impl<'a> Iterator for Statements<'a> {
    type Item = Result<(Statement<'a>, &'a Line), Diagnostic>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let line = self.lines.next()?;
            match self.statement(&line.text) {
                Ok(None) => {}
                Ok(Some(statement)) => return Some(Ok((statement, line))),
                Err(mut error) => {
                    if !line.span.text().contains(&line.text) {
                        error.message += &format!(", in `{:.200}`", line.text);
                    }
                    return Some(Err(error.at(&line.span)));
                }
            }
        }
    }
}

impl<'a> Statements<'a> {
    pub(super) fn new(expanded: &'a Expanded) -> Self {
        // YAML between two lines of dashes says who wrote the diagram, and the like.
        let mut rules = (1..).zip(&expanded.lines).filter(|(_, line)| line.text == "---");
        let header = rules.next().filter(|(number, _)| *number == 1).and(rules.next());
        let lines = expanded.lines[header.map_or(0, |(number, _)| number)..].iter();
        Self { lines, skipped: expanded.skipped.first() }
    }

    /// Takes lines up to one that `closes`. `closing` is such a line, for the error.
    fn block_until(
        &mut self,
        closing: &str,
        mut closes: impl FnMut(&str) -> bool,
    ) -> Result<Vec<&'a str>, Diagnostic> {
        let mut lines = Vec::new();
        for Line { text, .. } in &mut self.lines {
            if closes(text) {
                return Ok(lines);
            }
            lines.push(text.as_str());
        }
        Err(Diagnostic::error("this block is not closed").help(format!("end it with `{closing}`")))
    }

    /// Takes lines up to one that is `closing`, spaces and letter case aside.
    fn block(&mut self, closing: &[&str]) -> Result<Vec<&'a str>, Diagnostic> {
        let squeezed = |text: &str| text.replace([' ', '\t'], "").to_lowercase();
        // A text may hold another diagram between `{{` and `}}`, with blocks of its own.
        let mut embedded = 0_usize;
        self.block_until(closing[0], |line| {
            let opens =
                line.strip_prefix("{{").is_some_and(|kind| kind.chars().all(char::is_alphabetic));
            embedded = (embedded + usize::from(opens)).saturating_sub((line == "}}").into());
            embedded == 0 && closing.iter().any(|it| squeezed(it) == squeezed(line))
        })
    }

    /// The block of a `skinparam` or a `sprite`, whose brace may stand on the next line.
    fn skip_braces(&mut self, first: &str) -> Result<(), Diagnostic> {
        let brace_follows = self.lines.as_slice().first().is_some_and(|next| next.text == "{");
        if !first.ends_with('{') && !brace_follows {
            return Ok(());
        }
        let mut depth = usize::from(first.ends_with('{'));
        let closes = |line: &str| {
            depth = (depth + line.matches('{').count()).saturating_sub(line.matches('}').count());
            depth == 0
        };
        self.block_until("}", closes).map(drop)
    }

    /// Skips up to `closing`, which may end the `first` line.
    fn skip_element(&mut self, first: &str, closing: &str) -> Result<(), Diagnostic> {
        let closes = |line: &str| line.to_lowercase().ends_with(closing);
        if closes(first) { Ok(()) } else { self.block_until(closing, closes).map(drop) }
    }

    fn statement(&mut self, line: &'a str) -> Result<Option<Statement<'a>>, Diagnostic> {
        if let Some(message) = message(line).filter(|_| !is_pointer_guard(line)) {
            return Ok(Some(Statement::Message(message)));
        }
        if let Some(activation) = short_activation(line) {
            return Ok(Some(activation));
        }
        let is_duration = line.starts_with('{') && line.contains("<->");
        let starts = ["'", "==", "...", "…", "||", "!pragma", "!assume", "<style "];
        if is_duration || starts.iter().any(|start| line.starts_with(start)) {
            return Ok(None);
        }
        if line.eq_ignore_ascii_case("<style>") {
            return self.block(&["</style>", "<style>"]).map(|_| None);
        }
        if line.starts_with("<style>") {
            return self.skip_element(line, "</style>").map(|()| None);
        }
        let (word, rest) = first_word(line.trim_start_matches(['/', '&', '@', ' ', '\t']));
        let keyword = word.to_lowercase();
        let first_name = || names(rest).0.into_iter().next();
        let name =
            || first_name().ok_or_else(|| Diagnostic::error(format!("`{word}` needs a name")));
        Ok(Some(match keyword.as_str() {
            "else" | "also" => Statement::Else,
            "end" if rest.eq_ignore_ascii_case("box") => return Ok(None),
            "end" => Statement::End,
            "group" | "partition" => Statement::Open(group_operator(rest)?),
            "return" => Statement::Return(without_colour(rest)),
            "activate" => Statement::Activation(Activation::Begin, Some(name()?)),
            "deactivate" => Statement::Activation(Activation::End, first_name()),
            "destroy" => Statement::Activation(Activation::Other, Some(name()?)),
            "autoactivate" => Statement::AutoActivate(!rest.eq_ignore_ascii_case("off")),
            "title" if rest.is_empty() => {
                Statement::Title(self.block(&["end title"])?.first().copied().unwrap_or_default())
            }
            "title" => Statement::Title(rest.trim_start_matches(':')),
            "ref" => match annotation(rest) {
                (over, Some(text)) => Statement::Ref(over, text.to_owned()),
                (over, None) => Statement::Ref(over, self.block(&["end ref", "end"])?.join(" ")),
            },
            "note" | "hnote" | "rnote" => {
                let (over, text) = annotation(rest);
                if text.is_none() {
                    self.block(&["end note", "end hnote", "end rnote"])?;
                }
                Statement::Participants(over)
            }
            "create" => match first_word(rest) {
                (kind, name)
                    if is_participant(kind)
                        && !names(name).0.is_empty()
                        && !name.starts_with("as ") =>
                {
                    return self.statement(rest);
                }
                _ => Statement::Participants(vec![name()?]),
            },
            kind if is_participant(kind) => {
                if rest.ends_with('[') {
                    self.block_until("]", |line| line.ends_with(']') && !line.contains('['))?;
                }
                Statement::Participants(vec![name()?])
            }
            keyword => match operator(keyword, rest) {
                Some(operator) => Statement::Open(operator),
                None => return self.decoration(keyword, rest, line).map(|()| None),
            },
        }))
    }

    fn decoration(&mut self, keyword: &str, rest: &str, line: &str) -> Result<(), Diagnostic> {
        let skipped = match keyword {
            "legend" if rest.split_whitespace().all(is_position) => self.block(&["end legend"]),
            "header" | "footer" | "caption" if rest.is_empty() => {
                self.block(&[&format!("end {keyword}")])
            }
            "legend" | "header" | "footer" | "caption" => return Ok(()),
            "sprite" if rest.contains("<svg") => return self.skip_element(line, "</svg>"),
            "skinparam" | "skinparamlocked" | "sprite" => return self.skip_braces(line),
            "ignore" if rest.eq_ignore_ascii_case("newpage") => return Ok(()),
            _ if DECORATIONS.contains(&keyword.trim_end_matches(char::is_numeric)) => return Ok(()),
            _ if REFUSED.contains(&keyword) => Err(refused(keyword)),
            _ => match first_word(rest) {
                (part @ ("header" | "footer"), rest) if is_position(keyword) => {
                    return self.decoration(part, rest, line);
                }
                _ => Err(self.unknown(keyword, line)),
            },
        };
        skipped.map(drop)
    }

    fn unknown(&self, keyword: &str, line: &str) -> Diagnostic {
        if let Some(help) = crate::diagnostic::left_by_pasting(line) {
            return Diagnostic::error("this line cannot be read").help(help);
        }
        let (called, after) = first_word(line.trim_start_matches(['$', '%', '!']));
        if line.starts_with('!') {
            return Diagnostic::error(format!("the directive `!{called}` is not supported"));
        }
        // What such a call would have drawn may be a message, so it cannot be left out.
        if !called.is_empty() && after.starts_with('(') {
            let help = self.skipped.and_then(|warning| warning.place.as_ref()).map(|place| {
                format!("the include at {place} is never fetched: save a copy, and include that by its path")
            });
            return Diagnostic::error(format!("no procedure is named `{called}`")).maybe_help(help);
        }
        if keyword.is_empty() || line.contains("->") || line.contains("<-") {
            return Diagnostic::error("this line cannot be read as a message").help(
                "write `SENDER -> RECEIVER : LABEL`; a name with spaces or punctuation goes in double quotes",
            );
        }
        let known = [
            "alt", "else", "opt", "loop", "par", "break", "group", "end", "ref", "note", "activate",
        ];
        let slip = did_you_mean(keyword, known.iter().chain(&PARTICIPANTS));
        Diagnostic::error(format!("unknown operator `{keyword}`"))
            .help(slip.as_deref().unwrap_or(SUPPORTED))
    }
}

fn first_word(line: &str) -> (&str, &str) {
    let end = line.find(|c: char| !(c.is_alphanumeric() || c == '_')).unwrap_or(line.len());
    (&line[..end], line[end..].trim())
}

fn without_styling(mut text: &str) -> &str {
    loop {
        let mut rest = text.trim_start();
        if styling(&mut rest).is_err() {
            return text.trim_start();
        }
        text = rest;
    }
}

/// What follows `note` or `ref`: the actors that it names, and its text if that is on the same line.
fn annotation(heading: &str) -> (Vec<Name<'_>>, Option<&str>) {
    let (_position, rest) = first_word(without_styling(heading));
    let rest = match first_word(rest) {
        (word, name) if word.eq_ignore_ascii_case("of") && !names(name).0.is_empty() => name,
        _ => rest,
    };
    let (over, rest) = names(rest);
    (over, without_styling(rest).split_once(':').map(|(_, text)| text.trim()))
}

/// `B ++` and `B --`.
fn short_activation(line: &str) -> Option<Statement<'_>> {
    let (names, rest) = names(line);
    let (sign, colour) = rest.split_at_checked(2)?;
    let activation = match sign {
        "++" => Activation::Begin,
        "--" => Activation::End,
        _ => return None,
    };
    without_styling(colour)
        .is_empty()
        .then_some(Statement::Activation(activation, Some(*names.first()?)))
}

/// The label of a `return`. A word alone is the label, even if it begins with `#`.
fn without_colour(text: &str) -> &str {
    let rest = text.strip_prefix('#').map_or(text, |colour| first_word(colour).1);
    if rest.is_empty() { text } else { rest }
}

/// `else x->ready` is a guard, although it could be read as a crossed arrow from `else`.
fn is_pointer_guard(line: &str) -> bool {
    let (word, rest) = first_word(line);
    let word = word.to_lowercase();
    (word == "else" || operator(&word, rest).is_some()) && rest.starts_with(['o', 'x', 'O', 'X'])
}

fn is_participant(word: &str) -> bool {
    PARTICIPANTS.iter().any(|kind| kind.eq_ignore_ascii_case(word))
}

fn is_position(word: &str) -> bool {
    ["left", "right", "center", "top", "bottom"].iter().any(|at| at.eq_ignore_ascii_case(word))
}

fn operator(keyword: &str, guard: &str) -> Option<Operator> {
    match keyword {
        "alt" if after_colours(guard).is_empty() => Some(Operator::Alt),
        "alt" | "opt" => Some(Operator::Opt),
        "loop" => Some(Operator::Loop),
        "par" | "par2" => Some(Operator::Par),
        "break" => Some(Operator::Break),
        "critical" => Some(Operator::Critical),
        _ => None,
    }
}

/// A fragment may have two colours before its text.
fn after_colours(heading: &str) -> &str {
    (0..2)
        .fold(heading, |text, _| text.strip_prefix('#').map_or(text, |colour| first_word(colour).1))
}

/// `group loop [guard]` is drawn just as `loop guard` is, so it has to mean the same.
fn group_operator(heading: &str) -> Result<Operator, Diagnostic> {
    let heading = after_colours(heading);
    let (word, guard) = heading.split_at(heading.find('[').unwrap_or(heading.len()));
    let word = word.trim().to_lowercase();
    if REFUSED.contains(&word.as_str()) {
        return Err(refused(&word));
    }
    Ok(operator(&word, guard).unwrap_or(Operator::Group))
}

fn refused(operator: &str) -> Diagnostic {
    Diagnostic::error(format!("the operator `{operator}` is not supported")).help(SUPPORTED)
}
