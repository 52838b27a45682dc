//! Random types, and random values of them.

use std::rc::Rc;

use fastrand::Rng;

use crate::rows::{Form, Language, Row};

pub const FLOATS: [&str; 9] =
    ["0.0", "0.1", "0.3", "1.0", "-1.5", "2.5", "1e-30", "16777217.0", "-3e20"];
pub const TEXTS: [&str; 10] =
    ["", "a", "ab", "Ab", "b", "Zoë", "a/b", "a//b", "a.b", "too long for a short string"];

pub struct Type {
    pub row: &'static Row,
    /// The alias by which the program knows it.
    pub name: String,
    pub arguments: Vec<Rc<Type>>,
}

#[derive(Clone, PartialEq)]
pub enum Value {
    /// An integer, a count of time, or the index of a float, a text or a name.
    Number(i128),
    /// The elements, fields or keys; for a map, each key and then its value.
    Parts(Vec<Value>),
    Variant(usize, Option<Box<Value>>),
}

/// Makes types, and gathers their definitions.
pub struct Types {
    pub language: &'static Language,
    pub definitions: String,
    count: usize,
}

/// `template`, with each `mark` and its index replaced by the item at that index.
pub fn fill(template: &str, mark: char, items: &[String]) -> String {
    let each = items.iter().enumerate();
    each.fold(template.to_owned(), |text, (index, item)| {
        text.replace(&format!("{mark}{index}"), item)
    })
}

pub fn choose<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

impl Types {
    pub fn new(language: &'static Language) -> Self {
        Self { language, definitions: String::new(), count: 0 }
    }

    /// A type of a row that `fits`, with up to `depth` levels of arguments.
    pub fn random(&mut self, rng: &mut Rng, depth: usize, fits: &dyn Fn(&Row) -> bool) -> Rc<Type> {
        let rows =
            self.language.rows.iter().filter(|row| fits(row) && (depth > 0 || row.arity() == 0));
        let row = *choose(rng, &rows.collect::<Vec<_>>());
        let arguments: Vec<_> = (0..row.arity())
            .map(|index| {
                let is_key = index == 0 && matches!(row.form, Form::Set(..) | Form::Map(..));
                let depth = rng.usize(..depth);
                self.random(rng, depth, &|row| row.nests && (row.is_key || !is_key))
            })
            .collect();
        self.count += 1;
        let ty = Type { row, name: format!("T{}", self.count), arguments };
        let (name, spelling) = (&ty.name, ty.with_types(row.spelling));
        self.definitions += &match self.language.is_rust() {
            true => format!("type {name} = {spelling};\n"),
            false => format!("typedef {spelling} {name};\n"),
        };
        Rc::new(ty)
    }
}

/// The least and the greatest value that an integer type is given. Sums of them must fit 128 bits.
pub fn range(bits: u32, signed: bool) -> (i128, i128) {
    let bits = bits.min(100);
    if signed { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
}

impl Language {
    /// An integer of 128 bits.
    pub fn wide(&self, value: i128) -> String {
        match self.is_rust() {
            true => format!("({value}i128)"),
            false => format!("wide({}, {})", (value >> 64) as u64, value as u64),
        }
    }
}

impl Type {
    fn with_types(&self, template: &str) -> String {
        let names: Vec<_> = self.arguments.iter().map(|argument| argument.name.clone()).collect();
        fill(template, '#', &names).replace("#T", &self.name)
    }

    pub fn has_equality(&self) -> bool {
        self.row.has_equality && self.arguments.iter().all(|argument| argument.has_equality())
    }

    /// The type of the part at `index` of a value that has parts.
    pub fn part(&self, index: usize) -> &Self {
        &self.arguments[index % self.arguments.len()]
    }

    pub fn random(&self, rng: &mut Rng) -> Value {
        let index = |rng: &mut Rng, count: usize| Value::Number(rng.usize(..count) as i128);
        let count = match self.row.form {
            Form::Integer(bits, signed) => {
                let (least, greatest) = range(bits, signed);
                let all =
                    [least, greatest, rng.i128(least..=greatest), rng.i128(-3..9), rng.i128(0..4)];
                return Value::Number(*choose(rng, &all).clamp(&least, &greatest));
            }
            Form::Float(..) => return index(rng, FLOATS.len()),
            Form::Text => return index(rng, TEXTS.len()),
            Form::Named(names, _) => return index(rng, names.len()),
            Form::Duration(_) | Form::Instant(_) => {
                return Value::Number(*choose(rng, &[0, 1, 2, 3, 30, 500, 4096, 60_000]));
            }
            Form::Cases(cases) => {
                let index = rng.usize(..cases.len()).max(rng.usize(..cases.len()));
                let payload = cases[index].payload.map(|(at, _)| self.part(at).random(rng).into());
                return Value::Variant(index, payload);
            }
            Form::Holder | Form::Fields(_) => self.arguments.len(),
            Form::Sequence(Some(length), ..) => length,
            // Only plain elements come in numbers that fill several nodes.
            _ if self.arguments.iter().all(|it| it.arguments.is_empty()) && rng.u8(..8) == 0 => {
                14 * self.arguments.len()
            }
            _ => rng.usize(..4) * self.arguments.len(),
        };
        Value::Parts((0..count).map(|index| self.part(index).random(rng)).collect())
    }

    /// `value`, with few changes or none.
    pub fn twin(&self, rng: &mut Rng, value: &Value) -> Value {
        match (value, self.row.form) {
            (Value::Number(_), _) if rng.u8(..3) == 0 => self.random(rng),
            _ if rng.u8(..10) == 0 => self.random(rng),
            (Value::Parts(parts), form) if !parts.is_empty() => {
                let (mut parts, index) = (parts.clone(), rng.usize(..parts.len()));
                parts[index] = self.part(index).twin(rng, &parts[index]);
                if matches!(form, Form::Set(..) | Form::Map(..)) && rng.bool() {
                    parts.rotate_left(self.arguments.len());
                }
                Value::Parts(parts)
            }
            (Value::Variant(index, Some(payload)), Form::Cases(cases)) => {
                let ty = self.part(cases[*index].payload.unwrap().0);
                Value::Variant(*index, Some(ty.twin(rng, payload).into()))
            }
            _ => value.clone(),
        }
    }

    /// How a condition writes a value that has no parts.
    pub fn literal(&self, value: &Value) -> String {
        let &Value::Number(number) = value else { panic!("{} has parts", self.row.spelling) };
        match self.row.form {
            Form::Float(..) => FLOATS[number as usize].to_owned(),
            Form::Text => format!("\"{}\"", TEXTS[number as usize]),
            Form::Named(names, _) => names[number as usize].to_owned(),
            _ => number.to_string(),
        }
    }

    /// The program's expression for `value`.
    pub fn make(&self, language: &Language, value: &Value) -> String {
        let made = |ty: &Self, value| ty.make(language, value);
        let (inner, parts) = match (value, self.row.form) {
            (Value::Number(number), Form::Integer(..)) => (language.wide(*number), Vec::new()),
            (Value::Number(_), Form::Float(suffix, _)) => {
                (format!("({}{suffix})", self.literal(value)), Vec::new())
            }
            (Value::Number(_), _) => (self.literal(value), Vec::new()),
            (Value::Variant(index, payload), Form::Cases(cases)) => {
                let ty = cases[*index].payload.map(|(at, _)| self.part(at));
                let payload = ty.zip(payload.as_deref()).map(|(ty, value)| made(ty, value));
                (cases[*index].make.to_owned(), payload.into_iter().collect())
            }
            (Value::Parts(parts), form) => {
                let each = parts.iter().enumerate().map(|(at, part)| made(self.part(at), part));
                let each: Vec<_> = each.collect();
                match form {
                    Form::Map(.., entry) => {
                        (String::new(), each.chunks(2).map(|pair| fill(entry, '$', pair)).collect())
                    }
                    _ => (String::new(), each),
                }
            }
            (Value::Variant(..), _) => panic!("{} has no variants", self.row.spelling),
        };
        let template = self.with_types(&self.row.make.replace("$v", &inner));
        fill(&template, '$', &parts).replace("$*", &parts.join(", "))
    }
}
