//! Expressions, which are worked out as they are read.

use super::value::Value;
use super::{LINE_COST, Outcome, Preprocessor, name_at};
use crate::Diagnostic;

/// With how tightly each binds. One that begins another comes after it.
const OPERATORS: [(&str, u8); 12] = [
    ("||", 1),
    ("&&", 2),
    ("==", 3),
    ("!=", 3),
    ("<=", 4),
    (">=", 4),
    ("<", 4),
    (">", 4),
    ("+", 5),
    ("-", 5),
    ("*", 6),
    ("/", 6),
];

impl Preprocessor<'_> {
    pub(super) fn evaluate(&mut self, mut text: &str) -> Outcome<Value> {
        let value = self.expression(&mut text)?;
        if text.trim().is_empty() { Ok(value) } else { Err(expected("an operator", text)) }
    }

    /// Takes an expression from the start of `input`.
    pub(super) fn expression(&mut self, input: &mut &str) -> Outcome<Value> {
        self.binding_above(0, input)
    }

    fn binding_above(&mut self, least: u8, input: &mut &str) -> Outcome<Value> {
        let mut value = self.operand(input)?;
        loop {
            self.charge(value.size() + LINE_COST)?;
            *input = input.trim_start();
            let next = OPERATORS.iter().find(|(operator, _)| input.starts_with(operator));
            let Some(&(operator, binding)) = next.filter(|(_, binding)| *binding > least) else {
                return Ok(value);
            };
            *input = &input[operator.len()..];
            let other = self.binding_above(binding, input)?;
            // An operator writes a JSON value out as text.
            self.charge(
                [&value, &other]
                    .into_iter()
                    .filter_map(Value::json)
                    .map(|it| it.to_string().len())
                    .sum(),
            )?;
            value = value.operate(operator, &other)?;
        }
    }

    fn operand(&mut self, input: &mut &str) -> Outcome<Value> {
        *input = input.trim_start();
        if let Some(text) = quoted(input)? {
            return Ok(text.into());
        }
        if eat(input, "(") {
            let value = self.nested(|this| this.expression(input))?;
            return if eat(input, ")") { Ok(value) } else { Err(expected("`)`", input)) };
        }
        if input.starts_with(['{', '[']) {
            return json(input);
        }
        let digits = input.strip_prefix('-').unwrap_or(input);
        let after = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        if let Ok(number) = input[..input.len() - after.len()].parse() {
            *input = after;
            return Ok(Value::Number(number));
        }
        let (name, whole) = (name_at(input), *input);
        if name.is_empty() {
            return Err(expected("a value", input));
        }
        *input = &input[name.len()..];
        if input.trim_start().starts_with('(') {
            let value = self.call(name, input)?;
            return Ok(value
                .unwrap_or_else(|| Value::Unknown(whole[..whole.len() - input.len()].to_owned())));
        }
        if let Some(value) = self.variable(name).cloned() {
            return self.member(value, input);
        }
        // A word that is no variable stands for itself.
        *input = input.trim_start_matches(|c: char| super::is_word_character(c) || c == '.');
        Ok(whole[..whole.len() - input.len()].into())
    }

    /// Follows each `.key` and `[index]` after a JSON value. What is not there is empty.
    pub(super) fn member(&mut self, value: Value, input: &mut &str) -> Outcome<Value> {
        let Value::Json(whole) = &value else { return Ok(value) };
        let (mut part, start) = (Some(&**whole), input.len());
        loop {
            let key = if let Some(key) =
                input.strip_prefix('.').map(name_at).filter(|key| !key.is_empty())
            {
                *input = &input[1 + key.len()..];
                key.to_owned()
            } else if let Some(rest) = input.strip_prefix('[') {
                *input = rest;
                let key = self.nested(|this| this.expression(input))?;
                eat(input, "]").then(|| key.to_string()).ok_or_else(|| expected("`]`", input))?
            } else {
                break;
            };
            part = part
                .and_then(|json| json.get(&key).or_else(|| json.get(key.parse::<usize>().ok()?)));
        }
        if input.len() == start {
            return Ok(value);
        }
        self.charge(part.map_or(0, |json| json.to_string().len()))?;
        Ok(part.cloned().map_or("".into(), Value::of_json))
    }
}

fn json(input: &mut &str) -> Outcome<Value> {
    let mut values = serde_json::Deserializer::from_str(input).into_iter();
    let value = values
        .next()
        .transpose()
        .map_err(|error| Diagnostic::error(format!("this is not valid JSON: {error}")))?;
    *input = &input[values.byte_offset()..];
    Ok(Value::of_json(value.unwrap_or_default()))
}

/// Takes `token` if it comes next, after any white space.
pub(super) fn eat(input: &mut &str, token: &str) -> bool {
    input.trim_start().strip_prefix(token).map(|rest| *input = rest).is_some()
}

/// Takes a text in quotes if one comes next. There are no escapes.
pub(super) fn quoted<'a>(input: &mut &'a str) -> Outcome<Option<&'a str>> {
    let Some(quote) = input.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        return Ok(None);
    };
    let (text, rest) =
        input[1..].split_once(quote).ok_or_else(|| expected("a closing quote", ""))?;
    *input = rest;
    Ok(Some(text))
}

pub(super) fn expected(what: &str, found: &str) -> Diagnostic {
    Diagnostic::error(match found.trim() {
        "" => format!("{what} is missing at the end of this line"),
        found => format!("{what} is missing before `{found:.40}`"),
    })
}
