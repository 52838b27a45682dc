//! Values as text, for evidence and for people browsing a frame.

use super::{Entries, Kind, Object, Pointer, Sequence, Type, View};
use crate::plan::{EntryPlan, Evaluated, Expr, FloatFormat, Interpreter, Local, Scalar, Walk};

/// The most bytes of a text, elements of a container, levels of nesting and values in all that are shown.
const MAX_TEXT: u64 = 200;
const MAX_ELEMENTS: usize = 10;
const MAX_DEPTH: usize = 3;
const MAX_VALUES: usize = 40;

/// Shows values at one stop, within fixed bounds.
pub struct Renderer<'a> {
    interpreter: Interpreter<'a>,
    entry: &'a EntryPlan,
    values_left: usize,
}

/// Text in double quotes, escaped and cut to a length that suits a report.
fn quoted(text: &[u8]) -> String {
    let shown = text.get(..MAX_TEXT as usize).unwrap_or(text);
    let mut quoted = String::from('"');
    for chunk in shown.utf8_chunks() {
        quoted.extend(chunk.valid().split('\'').map(|part| part.escape_debug().to_string() + "'"));
        quoted.pop();
        quoted.push_str(&chunk.invalid().escape_ascii().to_string());
    }
    quoted + if shown.len() < text.len() { "\"…" } else { "\"" }
}

impl<'a> Renderer<'a> {
    /// One whose `interpreter` has the state that `entry` saved.
    pub fn new(interpreter: Interpreter<'a>, entry: &'a EntryPlan) -> Self {
        Self { interpreter, entry, values_left: 0 }
    }

    /// What a plan yields that was not hoisted.
    pub fn evaluate(&mut self, plan: &Expr) -> Evaluated {
        self.interpreter.evaluate(&self.entry.reuse(plan))
    }

    /// Gives `local` a value from now on.
    pub fn define(&mut self, local: Local, value: Scalar) {
        self.interpreter.define(local, Ok(value));
    }

    /// Whether a plan's condition holds.
    pub fn holds(&mut self, condition: &Expr) -> Evaluated<bool> {
        Ok(self.integer(condition)? != 0)
    }

    fn integer(&mut self, plan: &Expr) -> Evaluated<i128> {
        self.evaluate(plan)?.integer()
    }

    /// The value as text. Parts that cannot be read show as `?`.
    pub fn show(&mut self, object: &Object) -> Evaluated<String> {
        self.values_left = MAX_VALUES;
        self.object(object, 0)
    }

    fn object(&mut self, object: &Object, depth: usize) -> Evaluated<String> {
        let (object, view) = object.held();
        self.values_left = self.values_left.saturating_sub(1);
        match view {
            View::Scalar => Ok(scalar(&object.ty, &self.evaluate(&object.number())?)),
            View::Time(time) => {
                Ok(time.scale.show(&number(time.scale.format, &self.evaluate(&time.count)?)))
            }
            View::Opaque(reason) => Err(reason),
            View::Holds(inner) => self.object(&inner, depth + 1),
            View::Pointer(pointer) => self.pointer(&pointer),
            View::Sequence(sequence) if sequence.text.is_some() => self.text(&sequence),
            _ if depth > MAX_DEPTH => Ok("…".to_owned()),
            View::Sequence(sequence) => {
                Ok(format!("[{}]", self.entries(&sequence.entries(), depth)?))
            }
            View::Keyed(entries) => Ok(format!("{{{}}}", self.entries(&entries, depth)?)),
            View::Record => self.record("", &object, depth),
            View::Either(options) => {
                let (_, option) = self.first(options, |(holds, _)| holds)?;
                self.object(&option, depth + 1)
            }
            View::Cases(cases) => {
                let case = self.first(cases, |case| &case.holds)?;
                self.record(&case.name, &case.payload, depth)
            }
        }
    }

    fn first<T>(&mut self, options: Vec<T>, holds: impl Fn(&T) -> &Expr) -> Evaluated<T> {
        for option in options {
            if self.holds(holds(&option))? {
                return Ok(option);
            }
        }
        Err("the value is of no variant: it is not initialised".into())
    }

    fn pointer(&mut self, pointer: &Pointer) -> Evaluated<String> {
        let address = self.integer(&pointer.address)?;
        let text = pointer.text.as_ref().filter(|_| address != 0 && pointer.target.ty.is_char());
        Ok(match text.map(|text| self.evaluate(text)) {
            Some(Ok(Scalar::Text(text))) => quoted(&text),
            _ if address == 0 => "null".to_owned(),
            _ => format!("{address:#x}"),
        })
    }

    fn text(&mut self, sequence: &Sequence) -> Evaluated<String> {
        // Only the whole of an old text may have been kept, and only the start of a huge one can be read.
        let plans = [sequence.prefix(Some(MAX_TEXT + 1)), sequence.contents()];
        let mut result = Err("the text cannot be read".into());
        for plan in plans.iter().flatten() {
            result = result.or_else(|_| self.evaluate(plan));
        }
        Ok(quoted(result?.text()?))
    }

    fn record(&mut self, name: &str, object: &Object, depth: usize) -> Evaluated<String> {
        let members: Vec<_> =
            object.ty.members().iter().filter(|member| !member.is_virtual_table()).collect();
        let is_tuple = members.iter().all(|member| member.label() != member.name);
        let (mut parts, mut failures) = (Vec::new(), Vec::new());
        for member in members.iter().filter(|member| !(member.is_base && member.ty.is_empty())) {
            if self.values_left == 0 {
                parts.push("…".to_owned());
                break;
            }
            let value = self.object(&object.member(member), depth + 1).unwrap_or_else(|reason| {
                failures.push(reason);
                "?".to_owned()
            });
            let label = if member.is_base { member.ty.name() } else { member.label() };
            parts.push(if is_tuple || label.is_empty() {
                value
            } else {
                format!("{label}: {value}")
            });
        }
        match (failures.first(), parts.join(", ")) {
            (Some(reason), _) if failures.len() == parts.len() && name.is_empty() => {
                Err(reason.clone())
            }
            _ if parts.is_empty() && !name.is_empty() => Ok(name.to_owned()),
            (_, parts) if is_tuple => Ok(format!("{name}({parts})")),
            (_, parts) => Ok(format!("{name} {{ {parts} }}").trim_start().to_owned()),
        }
    }

    fn entries(&mut self, entries: &Entries, depth: usize) -> Evaluated<String> {
        let Walk { start, extent, count, .. } = &entries.walk;
        let [start, extent, count] = [start, extent, count].map(|plan| self.entry.reuse(plan));
        let total = self.interpreter.integer(&count)?;
        let walk = Walk { start, extent, count, ..entries.walk };
        let mut parts = Vec::new();
        for numbers in self.interpreter.entries(&walk, MAX_ELEMENTS)? {
            if self.values_left == 0 {
                break;
            }
            for (local, number) in entries.entry.into_iter().zip(numbers) {
                self.define(local, Scalar::Integer(number));
            }
            let both = std::iter::once(&entries.key).chain(&entries.value);
            let shown =
                both.map(|part| self.object(part, depth + 1).unwrap_or_else(|_| "?".to_owned()));
            parts.push(shown.collect::<Vec<_>>().join(": "));
        }
        if total > parts.len() as i128 {
            parts.push(format!("… {total} in all"));
        }
        Ok(parts.join(", "))
    }
}

fn scalar(ty: &Type, value: &Scalar) -> String {
    match (ty.kind(), value) {
        (Kind::Bool, Scalar::Integer(value)) => (*value != 0).to_string(),
        (Kind::Character { .. }, Scalar::Integer(code)) => match u32::try_from(*code)
            .ok()
            .and_then(char::from_u32)
        {
            Some(character) if character.is_ascii() || !ty.is_char() => format!("{character:?}"),
            _ => code.to_string(),
        },
        (Kind::Enumeration { .. }, Scalar::Integer(value)) => {
            let named = ty.enumerators().into_iter().find(|(_, own)| own == value);
            named.map_or_else(|| value.to_string(), |(name, _)| name)
        }
        (Kind::Float(format), _) => number(Some(format), value),
        _ => number(None, value),
    }
}

/// A value as text. A float has the digits that its `format` needs.
pub fn number(format: Option<FloatFormat>, value: &Scalar) -> String {
    match value {
        Scalar::Float(value) if format == Some(FloatFormat::Single) => {
            format!("{:?}", *value as f32)
        }
        Scalar::Integer(value) => value.to_string(),
        Scalar::Float(value) => format!("{value:?}"),
        Scalar::Extended(value) => value.to_string(),
        Scalar::Text(text) => quoted(text),
    }
}

#[cfg(test)]
mod tests {
    use super::quoted;

    #[test]
    fn text_is_escaped_and_cut() {
        assert_eq!(quoted(b"it's \"\x1b\n\xff caf\xc3\xa9"), r#""it's \"\u{1b}\n\xff café""#);
        assert_eq!(quoted(&[b'a'; 300]), format!("\"{}\"…", "a".repeat(200)));
    }
}
