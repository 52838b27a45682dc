//! Sorts the lines of one diagram into those that mean something and those that only decorate.

use std::ops::Range;

use super::message::{Message, Name, declared, message};
use crate::{Diagnostic, Span, did_you_mean};

const PARTICIPANTS: [&str; 8] =
    ["participant", "actor", "boundary", "control", "entity", "database", "collections", "queue"];

const DECORATIONS: [&str; 16] = [
    "autonumber",
    "box",
    "caption",
    "destroy",
    "endbox",
    "footbox",
    "hide",
    "ignore",
    "link",
    "mainframe",
    "newpage",
    "scale",
    "set",
    "show",
    "skin",
    "url",
];

/// Operators of UML and Capella that have no meaning here. PlantUML users write most of them as `group NAME`.
pub(in crate::scenario) const REFUSED: [&str; 9] =
    ["break", "critical", "strict", "neg", "assert", "ignore", "consider", "iter", "unset"];

const SUPPORTED: &str =
    "the supported operators are `alt`, `opt`, `loop`, `par`, `group` and `ref over`";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Alt,
    Opt,
    Loop,
    Par,
    Group,
}

#[derive(Debug)]
pub(super) enum Statement<'a> {
    Title(&'a str),
    Participant(Name<'a>),
    Message(Message<'a>),
    Return(&'a str),
    Activate(Name<'a>),
    Deactivate(Option<Name<'a>>),
    AutoActivate(bool),
    Open(Operator),
    Else,
    End,
    Ref(String),
    /// `!include`, with a local path.
    Include(&'a str),
}

/// The statements of a diagram, each with its line.
pub(super) struct Statements<'a> {
    body: &'a Span,
    rest: &'a str,
    /// Names that `!define` gave a meaning, which we do not expand.
    macros: Vec<&'a str>,
}

impl<'a> Iterator for Statements<'a> {
    type Item = Result<(Statement<'a>, Span), Diagnostic>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let line = self.line()?;
            let found = line.and_then(|line| {
                let statement = self.statement(line).map_err(|error| error.at(&self.span(line)))?;
                Ok(statement.map(|statement| (statement, self.span(line))))
            });
            if let Some(found) = found.transpose() {
                return Some(found);
            }
        }
    }
}

impl<'a> Statements<'a> {
    pub(super) fn new(body: &'a Span) -> Self {
        Self { body, rest: body.text(), macros: Vec::new() }
    }

    /// Of a slice of the file's text.
    fn span(&self, part: &str) -> Span {
        self.body.file().span(range_in(self.body.file().text(), part))
    }

    fn raw_line(&mut self) -> Option<&'a str> {
        let line = self.rest.split_inclusive('\n').next()?;
        self.rest = &self.rest[line.len()..];
        Some(line.trim())
    }

    /// The next line, without block comments at its start or its end.
    fn line(&mut self) -> Option<Result<&'a str, Diagnostic>> {
        while self.rest.trim_start().starts_with("/'") {
            let comment = self.rest.trim_start();
            let Some((_, after)) = comment[2..].split_once("'/") else {
                let error =
                    Diagnostic::error("this comment is not closed").help("end it with `'/`");
                self.rest = "";
                return Some(Err(error.at(&self.span(&comment[..2]))));
            };
            self.rest = after;
        }
        self.rest = self.rest.trim_start();
        let line = self.raw_line()?;
        let commented = line.strip_suffix("'/").and_then(|line| line.rsplit_once("/'"));
        Some(Ok(commented.map_or(line, |(code, _)| code.trim_end())))
    }

    /// Takes lines up to one that is `closing`, spaces and letter case aside.
    fn block(&mut self, closing: &[&str]) -> Result<Vec<&'a str>, Diagnostic> {
        let squeezed = |text: &str| text.replace([' ', '\t'], "").to_lowercase();
        let mut lines = Vec::new();
        while let Some(line) = self.raw_line() {
            if closing.iter().any(|closing| squeezed(closing) == squeezed(line)) {
                return Ok(lines);
            }
            lines.push(line);
        }
        Err(Diagnostic::error("this block is not closed")
            .help(format!("end it with `{}`", closing[0])))
    }

    fn skip_braces(&mut self, first: &str) -> Result<(), Diagnostic> {
        let mut depth = usize::from(first.ends_with('{'));
        while depth > 0 {
            let unclosed = || Diagnostic::error("this block is not closed").help("end it with `}`");
            let line = self.raw_line().ok_or_else(unclosed)?;
            depth = (depth + line.matches('{').count()).saturating_sub(line.matches('}').count());
        }
        Ok(())
    }

    fn statement(&mut self, line: &'a str) -> Result<Option<Statement<'a>>, Diagnostic> {
        if let Some(message) = message(line).filter(|_| !is_pointer_guard(line)) {
            self.refuse_macros(&message)?;
            return Ok((!message.hidden).then_some(Statement::Message(message)));
        }
        if let Some(directive) = line.strip_prefix('!') {
            return self.directive(directive);
        }
        let is_duration = line.starts_with('{') && line.contains("<->");
        if is_duration || ["'", "==", "...", "…", "||"].iter().any(|start| line.starts_with(start))
        {
            return Ok(None);
        }
        if line.starts_with("<style>") {
            return if line.ends_with("</style>") {
                Ok(None)
            } else {
                self.block(&["</style>"]).map(|_| None)
            };
        }
        let (word, rest) = first_word(line.trim_start_matches(['/', '&', ' ']));
        let keyword = word.to_lowercase();
        let name =
            || declared(rest).ok_or_else(|| Diagnostic::error(format!("`{word}` needs a name")));
        Ok(Some(match keyword.as_str() {
            "else" | "also" => Statement::Else,
            "end" if rest.eq_ignore_ascii_case("box") => return Ok(None),
            "end" => Statement::End,
            "group" => Statement::Open(group_operator(rest)?),
            "return" => Statement::Return(without_colour(rest)),
            "activate" => Statement::Activate(name()?),
            "deactivate" => Statement::Deactivate(declared(rest)),
            "autoactivate" => Statement::AutoActivate(!rest.eq_ignore_ascii_case("off")),
            "title" if rest.is_empty() => {
                Statement::Title(self.block(&["end title"])?.first().copied().unwrap_or_default())
            }
            "title" => Statement::Title(rest.trim_start_matches(':')),
            "ref" => Statement::Ref(match after_colon(rest) {
                Some(target) => target.to_owned(),
                None => self.block(&["end ref", "end"])?.join(" "),
            }),
            "create" => match first_word(rest) {
                (kind, name) if is_participant(kind) && !name.is_empty() => {
                    return self.statement(rest);
                }
                _ => Statement::Participant(name()?),
            },
            kind if is_participant(kind) => {
                if rest.ends_with('[') {
                    self.block(&["]"])?;
                }
                Statement::Participant(name()?)
            }
            keyword => match operator(keyword) {
                Some(operator) => Statement::Open(operator),
                None => return self.decoration(keyword, rest, line).map(|()| None),
            },
        }))
    }

    fn decoration(&mut self, keyword: &str, rest: &str, line: &str) -> Result<(), Diagnostic> {
        let skipped = match keyword {
            "note" | "hnote" | "rnote" if after_colon(rest).is_none() => {
                self.block(&["end note", "end hnote", "end rnote"])
            }
            "legend" if rest.split_whitespace().all(is_position) => self.block(&["end legend"]),
            "header" | "footer" if rest.is_empty() => self.block(&[&format!("end {keyword}")]),
            "note" | "hnote" | "rnote" | "legend" | "header" | "footer" => return Ok(()),
            "skinparam" | "sprite" => return self.skip_braces(line),
            "ignore" if !rest.starts_with("newpage") => Err(refused(keyword)),
            _ if DECORATIONS.contains(&keyword) => return Ok(()),
            _ if REFUSED.contains(&keyword) => Err(refused(keyword)),
            _ => match first_word(rest) {
                (part @ ("header" | "footer"), rest) if is_position(keyword) => {
                    return self.decoration(part, rest, line);
                }
                _ => Err(unknown(keyword, line)),
            },
        };
        skipped.map(drop)
    }

    fn directive(&mut self, directive: &'a str) -> Result<Option<Statement<'a>>, Diagnostic> {
        let (word, rest) = first_word(directive.trim_start_matches('$'));
        match word {
            "theme" | "pragma" | "option" | "undef" | "log" => {}
            // These can only matter through macros, and a line that calls one is refused.
            "include" | "includeurl" if rest.starts_with('<') || rest.contains("://") => {}
            "include" | "include_once" | "include_many" => {
                return Ok(Some(Statement::Include(rest.trim_matches('"'))));
            }
            "define" => self.macros.push(first_word(rest).0),
            _ if rest.starts_with('=') || rest.starts_with("?=") => {
                self.macros.push(if directive.starts_with('$') {
                    &directive[..=word.len()]
                } else {
                    word
                });
            }
            _ => return Err(unexpanded(&format!("!{word}"))),
        }
        Ok(None)
    }

    fn refuse_macros(&self, message: &Message<'_>) -> Result<(), Diagnostic> {
        let ends = message.from.iter().chain(&message.to).map(|name| name.code);
        let words = message.label.split(|c: char| !(c.is_alphanumeric() || "_$".contains(c)));
        let used = ends.chain(words).find(|word| !word.is_empty() && self.macros.contains(word));
        used.map_or(Ok(()), |word| Err(unexpanded(word)))
    }
}

/// Where `part`, a slice of `text`, lies in it.
pub(super) fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr().saturating_sub(text.as_ptr().addr());
    start..start + part.len()
}

fn first_word(line: &str) -> (&str, &str) {
    let end = line.find(|c: char| !(c.is_alphanumeric() || c == '_')).unwrap_or(line.len());
    (&line[..end], line[end..].trim())
}

/// What follows the first colon that is not in quotes.
fn after_colon(text: &str) -> Option<&str> {
    let mut quoted = false;
    let at = text.find(|character| {
        quoted ^= character == '"';
        character == ':' && !quoted
    })?;
    Some(text[at + 1..].trim())
}

fn without_colour(text: &str) -> &str {
    text.strip_prefix('#').map_or(text, |colour| first_word(colour).1)
}

/// `else x->ready` is a guard, although it could be read as a crossed arrow from `else`.
fn is_pointer_guard(line: &str) -> bool {
    let (word, rest) = first_word(line);
    let word = word.to_lowercase();
    (word == "else" || operator(&word).is_some()) && rest.starts_with(['o', 'x'])
}

fn is_participant(word: &str) -> bool {
    PARTICIPANTS.iter().any(|kind| kind.eq_ignore_ascii_case(word))
}

fn is_position(word: &str) -> bool {
    ["left", "right", "center", "top", "bottom"].iter().any(|at| at.eq_ignore_ascii_case(word))
}

fn operator(keyword: &str) -> Option<Operator> {
    match keyword {
        "alt" => Some(Operator::Alt),
        "opt" => Some(Operator::Opt),
        "loop" => Some(Operator::Loop),
        "par" | "par2" => Some(Operator::Par),
        _ => None,
    }
}

/// `group loop [guard]` is drawn just as `loop guard` is, so it has to mean the same.
fn group_operator(heading: &str) -> Result<Operator, Diagnostic> {
    let heading = without_colour(without_colour(heading));
    let word = heading.split('[').next().unwrap_or_default().trim().to_lowercase();
    if REFUSED.contains(&word.as_str()) {
        return Err(refused(&word));
    }
    Ok(operator(&word).unwrap_or(Operator::Group))
}

fn refused(operator: &str) -> Diagnostic {
    Diagnostic::error(format!("the operator `{operator}` is not supported")).help(SUPPORTED)
}

fn unexpanded(word: &str) -> Diagnostic {
    Diagnostic::error(format!("`{word}` needs PlantUML's preprocessor"))
        .help("expand the file with `plantuml -preproc`, and check the result")
}

fn unknown(keyword: &str, line: &str) -> Diagnostic {
    if let Some(help) = crate::diagnostic::left_by_pasting(line) {
        return Diagnostic::error("this line cannot be read").help(help);
    }
    if keyword.is_empty() || line.contains("->") || line.contains("<-") {
        return Diagnostic::error("this line cannot be read as a message").help(
            "write `SENDER -> RECEIVER : LABEL`, with one receiver; a name with spaces or punctuation goes in double quotes",
        );
    }
    let known = ["alt", "else", "opt", "loop", "par", "group", "end", "ref", "note", "activate"];
    let slip = did_you_mean(keyword, known.iter().chain(&PARTICIPANTS));
    Diagnostic::error(format!("unknown operator `{keyword}`"))
        .help(slip.as_deref().unwrap_or(SUPPORTED))
}
