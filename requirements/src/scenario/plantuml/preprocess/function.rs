//! Procedures, functions and the macros of `!define`: their declarations and their calls.

use std::rc::Rc;

use foldhash::HashMap;

use super::expression::{eat, expected, quoted};
use super::value::Value;
use super::{Flow, LINE_COST, Outcome, Preprocessor, builtin, directive, name_at};
use crate::scenario::plantuml::source::Line;
use crate::{Diagnostic, Span};

/// How many functions may share a name.
const MAX_OVERLOADS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Its arguments are bare text, and its result is the lines that it makes.
    Macro,
    /// Its result is the lines that it makes.
    Procedure { unquoted: bool },
    /// Its result is what it returns.
    Function { unquoted: bool },
}

pub(super) struct Function {
    kind: Kind,
    /// Each with its default.
    parameters: Vec<(String, Option<Value>)>,
    body: Vec<Line>,
}

#[derive(Default)]
pub(super) struct Arguments {
    pub(super) positional: Vec<Value>,
    named: HashMap<String, Value>,
}

impl Function {
    /// Its variables for a call, if the arguments fit.
    fn bind(&self, arguments: &Arguments) -> Option<HashMap<String, Value>> {
        let mut positional = arguments.positional.iter();
        let values = self.parameters.iter().map(|(name, default)| {
            let value =
                arguments.named.get(name).or_else(|| positional.next()).or(default.as_ref())?;
            Some((name.clone(), value.clone()))
        });
        let variables: HashMap<_, _> = values.collect::<Option<_>>()?;
        let all_are_used = positional.next().is_none()
            && arguments.named.keys().all(|name| variables.contains_key(name));
        all_are_used.then_some(variables)
    }
}

impl Preprocessor<'_> {
    /// A declaration that begins with `word`, and whose body is among the following lines.
    pub(super) fn declare<'a>(
        &mut self,
        mut word: &'a str,
        mut rest: &'a str,
        span: &Span,
        following: &mut &[Line],
    ) -> Outcome<()> {
        let mut unquoted = false;
        while matches!(word, "unquoted" | "final") {
            unquoted |= word == "unquoted";
            word = name_at(rest);
            rest = rest[word.len()..].trim_start();
        }
        let kind = match word {
            "definelong" => Kind::Macro,
            "procedure" => Kind::Procedure { unquoted },
            "function" => Kind::Function { unquoted },
            _ => return Err(expected("`procedure` or `function`", rest)),
        };
        self.add_function(rest, kind, |tail| {
            if let Some(value) = tail.trim_start_matches('!').strip_prefix("return") {
                return Ok(vec![Line { text: format!("!return {value}"), span: span.clone() }]);
            }
            let end = following.iter().position(|line| ends_function(&line.text));
            let end = end
                .ok_or_else(|| Diagnostic::error(format!("this `!{word}` has no `!end{word}`")))?;
            let body = following[..end].to_vec();
            *following = &following[end + 1..];
            Ok(body)
        })
    }

    /// `body` is given what follows the name and the parameters in `heading`.
    pub(super) fn add_function(
        &mut self,
        heading: &str,
        kind: Kind,
        body: impl FnOnce(&str) -> Outcome<Vec<Line>>,
    ) -> Outcome<()> {
        let name = name_at(heading);
        let (mut rest, mut parameters) = (&heading[name.len()..], Vec::new());
        if eat(&mut rest, "(") {
            while !eat(&mut rest, ")") {
                rest = rest.trim_start();
                let parameter = name_at(rest);
                if parameter.is_empty() {
                    return Err(expected("a parameter", rest));
                }
                rest = &rest[parameter.len()..];
                let default =
                    eat(&mut rest, "=").then(|| self.expression(&mut rest)).transpose()?;
                parameters.push((parameter.to_owned(), default));
                eat(&mut rest, ",");
            }
        }
        let body = body(rest.trim())?;
        self.charge(body.iter().map(|line| line.text.len() + LINE_COST).sum())?;
        let namesakes = self.functions.entry(name.to_owned()).or_default();
        namesakes.retain(|other| other.parameters.len() != parameters.len());
        namesakes.push(Rc::new(Function { kind, parameters, body }));
        if namesakes.len() > MAX_OVERLOADS {
            return Err(Diagnostic::error(format!(
                "`{name}` has more than {MAX_OVERLOADS} declarations"
            )));
        }
        Ok(())
    }

    pub(super) fn is_function(&self, name: &str) -> bool {
        self.functions.contains_key(name) || builtin::NAMES.contains(&name)
    }

    pub(super) fn is_procedure(&self, name: &str) -> bool {
        matches!(self.kind_of(name), Some(Kind::Procedure { .. }))
    }

    fn kind_of(&self, name: &str) -> Option<Kind> {
        Some(self.functions.get(name)?.last()?.kind)
    }

    /// Takes the arguments in parentheses from `input`, and calls `name`. `None` if there is no such function.
    pub(super) fn call(&mut self, name: &str, input: &mut &str) -> Outcome<Option<Value>> {
        self.nested(|this| {
            let arguments = this.arguments(this.kind_of(name), input)?;
            match this.functions.contains_key(name) {
                true => this.invoke(name, &arguments).map(Some),
                false => this.builtin(name, arguments),
            }
        })
    }

    fn arguments(&mut self, kind: Option<Kind>, input: &mut &str) -> Outcome<Arguments> {
        let is_text = matches!(
            kind,
            Some(
                Kind::Macro
                    | Kind::Procedure { unquoted: true }
                    | Kind::Function { unquoted: true }
            )
        );
        let mut arguments = Arguments::default();
        if eat(input, "(") && eat(input, ")") {
            return Ok(arguments);
        }
        loop {
            let name = (kind != Some(Kind::Macro)).then(|| argument_name(input)).flatten();
            *input = input.trim_start();
            let value = match is_text {
                true => Value::Text(self.substitute(text_argument(input)?)?),
                false => self.expression(input)?,
            };
            match name {
                Some(name) => drop(arguments.named.insert(name.to_owned(), value)),
                None => arguments.positional.push(value),
            }
            if eat(input, ")") {
                return Ok(arguments);
            }
            if !eat(input, ",") {
                return Err(expected("`,` or `)`", input));
            }
        }
    }

    pub(super) fn invoke(&mut self, name: &str, arguments: &Arguments) -> Outcome<Value> {
        let namesakes = self.functions.get(name).into_iter().flatten();
        let fitting = namesakes.filter_map(|function| Some((function, function.bind(arguments)?)));
        let Some((function, variables)) =
            fitting.min_by_key(|(function, _)| function.parameters.len())
        else {
            return Err(Diagnostic::error(format!(
                "no declaration of `{name}` takes these arguments"
            )));
        };
        let function = Rc::clone(function);
        self.charge(variables.values().map(|value| value.size() + LINE_COST).sum())?;
        let (outer, first) = (self.locals.replace(variables), self.expanded.lines.len());
        let flow = self.run(&function.body)?;
        self.locals = outer;
        let made: Vec<_> = self.expanded.lines.drain(first..).map(|line| line.text).collect();
        match (flow, function.kind) {
            (Flow::Returned(value), _) => Ok(value),
            (_, Kind::Function { .. }) => {
                Err(Diagnostic::error(format!("the function `{name}` ends without `!return`")))
            }
            _ => Ok(Value::Text(made.join("\n"))),
        }
    }
}

fn ends_function(line: &str) -> bool {
    let (word, rest) = directive(line).unwrap_or_default();
    let what =
        word.strip_prefix("end").map(|what| if what.is_empty() { name_at(rest) } else { what });
    matches!(what, Some("function" | "procedure" | "definelong"))
}

/// Takes `NAME =` if it comes next.
fn argument_name<'a>(input: &mut &'a str) -> Option<&'a str> {
    let text = input.trim_start();
    let name = name_at(text);
    let value = text[name.len()..].trim_start().strip_prefix('=')?;
    (!name.is_empty() && !value.starts_with('=')).then(|| *input = value).map(|()| name)
}

/// Takes a text in quotes, or else all up to a comma or a parenthesis that ends the argument.
fn text_argument<'a>(input: &mut &'a str) -> Outcome<&'a str> {
    if let Some(text) = quoted(input)? {
        return Ok(text);
    }
    let mut open = 0;
    let end = input.find(|character| {
        open += i32::from(character == '(') - i32::from(character == ')');
        open < 0 || (open == 0 && character == ',')
    });
    let (text, rest) = input.split_at(end.ok_or_else(|| expected("`)`", ""))?);
    *input = rest;
    Ok(text.trim_end())
}
