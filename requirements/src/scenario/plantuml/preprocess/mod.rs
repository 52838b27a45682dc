//! PlantUML's preprocessor: variables, conditions, loops, procedures and includes.
//!
//! It reads no environment, clock or network. What would need one is a [`Value::Unknown`], which
//! may stand in a text but cannot decide a condition.

mod builtin;
mod expression;
mod function;
mod include;
mod substitute;
#[cfg(test)]
mod tests;
mod value;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::source::{Block, Line};
use crate::{Diagnostic, Span};
use function::{Function, Kind};
pub(in crate::scenario) use include::Files;
use value::Value;

/// Of text that is read or made. A line counts each time that a loop, a call or an include runs it.
const MAX_MEGABYTES: usize = 32;
/// What a line costs beyond its text, so that empty work counts too.
const LINE_COST: usize = 32;
/// Of calls, includes, loops and parentheses within one another.
const MAX_DEPTH: usize = 100;

type Outcome<T> = Result<T, Diagnostic>;

/// A diagram's lines once the preprocessor has run.
#[derive(Debug, Default)]
pub(in crate::scenario) struct Expanded {
    pub(super) lines: Vec<Line>,
    /// A warning for each include that was not fetched.
    pub(super) skipped: Vec<Diagnostic>,
}

pub(super) fn expand(block: &Block, files: &mut Files) -> Outcome<Expanded> {
    let mut preprocessor = Preprocessor {
        files,
        path: block.body.file().path(),
        expanded: Expanded::default(),
        globals: HashMap::default(),
        locals: None,
        functions: HashMap::default(),
        subs: HashMap::default(),
        included: HashSet::default(),
        depth: 0,
        bytes: 0,
    };
    preprocessor.run(&block.lines()?)?;
    Ok(preprocessor.expanded)
}

struct Preprocessor<'a> {
    files: &'a mut Files,
    /// The diagram's own file.
    path: &'a Path,
    expanded: Expanded,
    globals: HashMap<String, Value>,
    /// Those of the function that is running.
    locals: Option<HashMap<String, Value>>,
    /// A name may have several, with different numbers of parameters.
    functions: HashMap<String, Vec<Rc<Function>>>,
    subs: HashMap<String, Rc<[Line]>>,
    /// What `!include_once` has brought in.
    included: HashSet<PathBuf>,
    depth: usize,
    bytes: usize,
}

/// How some lines came to an end.
enum Flow {
    Finished,
    Returned(Value),
    Exited,
}

/// How far an `!if` has come.
#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Waiting,
    Taking,
    Past,
}

impl Preprocessor<'_> {
    fn run(&mut self, mut lines: &[Line]) -> Outcome<Flow> {
        let mut choices = Vec::new();
        while let [line, rest @ ..] = lines {
            lines = rest;
            match self
                .step(line, &mut lines, &mut choices)
                .map_err(|error| error.or_at(&line.span))?
            {
                Flow::Finished => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Finished)
    }

    /// Runs `line`, which may take more from the lines that follow it.
    fn step(
        &mut self,
        line: &Line,
        following: &mut &[Line],
        choices: &mut Vec<Choice>,
    ) -> Outcome<Flow> {
        self.charge(line.text.len() + LINE_COST)?;
        let (word, rest) = directive(&line.text).unwrap_or_default();
        if self.choose(word, rest, choices)? {
            return Ok(Flow::Finished);
        }
        match word {
            "=" => self.assign(rest, following)?,
            "define" => self.define(rest, &line.span)?,
            "definelong" | "procedure" | "function" | "unquoted" | "final" => {
                self.declare(word, rest, &line.span, following)?;
            }
            "undef" => self.undefine(rest),
            "while" => return self.repeat(rest, following),
            "foreach" => return self.for_each(rest, following),
            "return" if self.locals.is_some() => return self.evaluate(rest).map(Flow::Returned),
            "exit" => return Ok(Flow::Exited),
            "startsub" => self.start_sub(rest, following)?,
            "includesub" => self.include_sub(rest, &line.span)?,
            "include" | "includeurl" | "include_once" | "include_many" => {
                self.include(rest, word == "include_once", &line.span)?;
            }
            "endsub" | "theme" | "log" | "dump_memory" | "option" | "assert" | "endfunction"
            | "endprocedure" => {}
            _ => {
                let text = self.substitute(&line.text)?;
                let made = text.lines().map(str::trim).filter(|text| !text.is_empty());
                let made = made.map(|text| Line { text: text.to_owned(), span: line.span.clone() });
                self.expanded.lines.extend(made);
            }
        }
        Ok(Flow::Finished)
    }

    /// Follows `!if` and its relatives. Tells whether the line is one of them, or is left out by one.
    fn choose(&mut self, word: &str, condition: &str, choices: &mut Vec<Choice>) -> Outcome<bool> {
        let is_taken = choices.last().is_none_or(|&choice| choice == Choice::Taking);
        let before = match word {
            "if" | "ifdef" | "ifndef" if is_taken => Choice::Waiting,
            "if" | "ifdef" | "ifndef" => Choice::Past,
            "elseif" | "else" | "endif" => choices
                .pop()
                .ok_or_else(|| Diagnostic::error(format!("this `!{word}` has no `!if`")))?,
            _ => return Ok(!is_taken),
        };
        let holds = match word {
            "endif" => return Ok(true),
            _ if before != Choice::Waiting => None,
            "else" => Some(true),
            "ifdef" | "ifndef" => Some(self.is_defined(condition)? == (word == "ifdef")),
            _ => Some(self.evaluate(condition)?.truth()?),
        };
        choices.push(
            holds.map_or(Choice::Past, |yes| if yes { Choice::Taking } else { Choice::Waiting }),
        );
        Ok(true)
    }

    /// The condition of `!ifdef`: names, joined by `!`, `&&` and `||`.
    fn is_defined(&self, condition: &str) -> Outcome<bool> {
        let term = |term: &str| {
            let name = term.trim().trim_start_matches('!').trim_start();
            if name.is_empty() || name_at(name) != name {
                let error = Diagnostic::error(format!("`{name}` is not a name"));
                return Err(error.help("write the condition with `!if` and `%variable_exists`"));
            }
            let is_defined = self.variable(name).is_some() || self.functions.contains_key(name);
            Ok(is_defined != term.trim().starts_with('!'))
        };
        let all = |terms: &str| terms.split("&&").try_fold(true, |all, it| Ok(term(it)? && all));
        condition.split("||").try_fold(false, |any, terms| all(terms).map(|all| all || any))
    }

    fn repeat(&mut self, condition: &str, following: &mut &[Line]) -> Outcome<Flow> {
        let body = self.enclosed(following, "while", "endwhile")?;
        while self.evaluate(condition)?.truth()? {
            match self.nested(|this| this.run(body))? {
                Flow::Finished => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Finished)
    }

    fn for_each(&mut self, heading: &str, following: &mut &[Line]) -> Outcome<Flow> {
        let body = self.enclosed(following, "foreach", "endfor")?;
        let name = name_at(heading);
        let list = heading[name.len()..].trim_start().strip_prefix("in");
        let list = list.ok_or_else(|| Diagnostic::error("write `!foreach $item in LIST`"))?;
        let list = self.evaluate(list)?;
        self.charge(list.to_string().len())?;
        for item in list.items()? {
            self.set(name, item, None);
            match self.nested(|this| this.run(body))? {
                Flow::Finished => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Finished)
    }

    fn assign(&mut self, assignment: &str, following: &mut &[Line]) -> Outcome<()> {
        let (target, value) = assignment.split_once('=').unwrap_or_default();
        let mut words = target.trim_end_matches('?').split_whitespace().rev();
        let (name, scope) = (words.next().unwrap_or_default(), words.next());
        let mut value = value.trim().to_owned();
        // A JSON value goes on until its brackets are closed.
        let opened = |text: &str| {
            text.matches(['{', '[']).count() as isize - text.matches(['}', ']']).count() as isize
        };
        let mut open = if value.starts_with(['{', '[']) { opened(&value) } else { 0 };
        while let Some(next) = (open > 0).then(|| following.split_off_first()).flatten() {
            open += opened(&next.text);
            value += &next.text;
        }
        if !target.ends_with('?') || self.variable(name).is_none() {
            let value = self.evaluate(&value)?;
            self.set(name, value, scope);
        }
        Ok(())
    }

    fn define(&mut self, definition: &str, span: &Span) -> Outcome<()> {
        let name = name_at(definition);
        if definition[name.len()..].starts_with('(') {
            return self.add_function(definition, Kind::Macro, |text| {
                Ok(vec![Line { text: text.to_owned(), span: span.clone() }])
            });
        }
        let text = self.substitute(definition[name.len()..].trim())?;
        self.globals.insert(name.to_owned(), Value::Text(text));
        Ok(())
    }

    fn variable(&self, name: &str) -> Option<&Value> {
        self.locals.as_ref().and_then(|locals| locals.get(name)).or(self.globals.get(name))
    }

    /// Without a `scope`, a function sets a global variable only if that exists already.
    fn set(&mut self, name: &str, value: Value, scope: Option<&str>) {
        let is_local = |locals: &&mut HashMap<_, _>| match scope {
            Some(scope) => scope == "local",
            None => locals.contains_key(name) || !self.globals.contains_key(name),
        };
        let locals = self.locals.as_mut().filter(is_local);
        locals.unwrap_or(&mut self.globals).insert(name.to_owned(), value);
    }

    fn undefine(&mut self, name: &str) {
        if self.locals.as_mut().and_then(|locals| locals.remove(name)).is_none() {
            self.globals.remove(name);
        }
    }

    /// Takes the lines up to the `closing` directive that matches an `opening` one just before them.
    fn enclosed<'a>(
        &mut self,
        following: &mut &'a [Line],
        opening: &str,
        closing: &str,
    ) -> Outcome<&'a [Line]> {
        let mut open = 1;
        let end = following.iter().position(|line| {
            let (word, _) = directive(&line.text).unwrap_or_default();
            open += i32::from(word == opening) - i32::from(word == closing);
            open == 0
        });
        let end =
            end.ok_or_else(|| Diagnostic::error(format!("this `!{opening}` has no `!{closing}`")))?;
        let body = &following[..end];
        *following = &following[end + 1..];
        self.charge(body.iter().map(|line| line.text.len() + LINE_COST).sum())?;
        Ok(body)
    }

    /// Does `work` one level deeper.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == MAX_DEPTH {
            let message = format!(
                "calls, includes and parentheses nest deeper than the limit of {MAX_DEPTH}"
            );
            return Err(
                Diagnostic::error(message).help("look for a macro or a file that uses itself")
            );
        }
        self.charge(LINE_COST)?;
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn charge(&mut self, bytes: usize) -> Outcome<()> {
        self.bytes += bytes;
        if self.bytes <= MAX_MEGABYTES << 20 {
            return Ok(());
        }
        let message = format!("the diagram expands to more than the limit of {MAX_MEGABYTES} MiB");
        Err(Diagnostic::error(message)
            .help("look for a `!while` that never ends, or check the diagram in parts"))
    }
}

/// The word after the `!` that begins a line, and the rest. The word of an assignment is `=`.
fn directive(line: &str) -> Option<(&str, &str)> {
    let text = line.trim().strip_prefix('!')?.trim_start();
    let word = name_at(text);
    let rest = text[word.len()..].trim_start();
    let after_name = if matches!(word, "local" | "global") {
        rest[name_at(rest).len()..].trim_start()
    } else {
        rest
    };
    let assigns = !word.is_empty() && (after_name.starts_with('=') || after_name.starts_with("?="));
    Some(if assigns { ("=", text) } else { (word, rest) })
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The name that `text` begins with, which may be empty.
fn name_at(text: &str) -> &str {
    let word = text.strip_prefix(['$', '%']).unwrap_or(text);
    &text[..text.len() - word.trim_start_matches(is_word_character).len()]
}
