//! Random conditions, each written twice: for reqprobe, and in the program's language.

use std::mem::discriminant;

use fastrand::Rng;

use crate::rows::{Form, Language};
use crate::values::{Type, Value, choose, range};

/// The text for reqprobe, and the program's.
pub type Both = [String; 2];

/// A value that both can name.
#[derive(Clone)]
pub struct Place<'a> {
    pub ways: Both,
    pub ty: &'a Type,
    pub value: &'a Value,
}

/// A place, and one of the same type with much the same value.
pub type Twins<'a> = (Place<'a>, Option<Place<'a>>);

pub struct Writer<'a> {
    pub language: &'static Language,
    pub rng: &'a mut Rng,
    pub variables: &'a [Twins<'a>],
}

const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

/// `templates` with `$0`, `$1` and so on filled in, each from its own side of `parts`.
fn both<const N: usize>(templates: [&str; 2], parts: [&Both; N]) -> Both {
    [0, 1].map(|side| crate::values::fill(templates[side], '$', &parts.map(|it| it[side].clone())))
}

fn same(text: impl ToString) -> Both {
    [text.to_string(), text.to_string()]
}

impl<'a> Place<'a> {
    fn text(&self, templates: [&str; 2]) -> Both {
        [0, 1].map(|side| templates[side].replace("$x", &self.ways[side]))
    }

    fn to(&self, templates: [&str; 2], ty: &'a Type, value: &'a Value) -> Self {
        Self { ways: self.text(templates), ty, value }
    }

    /// The same value in its row's form.
    fn opened(&self) -> Self {
        self.to(self.ty.row.path, self.ty, self.value)
    }

    /// The key `key` of a map or a set.
    fn key(&self, language: &Language, key: &Value) -> Both {
        [self.ty.part(0).literal(key), self.ty.part(0).make(language, key)]
    }

    /// The part that `like`, the same place or its twin, has at `index`, if this one has it too.
    fn part(&self, language: &Language, like: &Value, index: usize) -> Option<Self> {
        let indexed = |at: &str, [own, program]: Both, value| {
            let ways = [format!("$x[{own}]"), at.replace("$i", &program)];
            self.to([&ways[0], &ways[1]], self.ty.arguments.last().unwrap(), value)
        };
        Some(match (self.ty.row.form, self.value, like) {
            (Form::Holder, Value::Parts(parts), _) => {
                self.to(["$x", "$x"], self.ty.part(0), &parts[0])
            }
            (Form::Fields(ways), Value::Parts(parts), _) => {
                self.to(ways[index], self.ty.part(index), &parts[index])
            }
            (Form::Sequence(_, _, at), Value::Parts(parts), _) => {
                indexed(at, same(index), parts.get(index)?)
            }
            // Maps differ in which of several values for one key they keep.
            (Form::Map(_, _, at, _), Value::Parts(parts), Value::Parts(like)) => {
                let key = &like[index / 2 * 2];
                let mut entries = parts.chunks(2).filter(|entry| entry[0] == *key);
                let (Some(entry), None) = (entries.next(), entries.next()) else { return None };
                let is_path = self.ty.part(0).row.spelling.contains("Path");
                (!is_path).then(|| indexed(at, self.key(language, key), &entry[1]))?
            }
            (Form::Cases(cases), Value::Variant(own, Some(payload)), Value::Variant(other, _))
                if own == other =>
            {
                let (argument, ways) = cases[*own].payload?;
                self.to(ways, self.ty.part(argument), payload)
            }
            _ => return None,
        })
    }
}

impl<'a> Writer<'a> {
    pub fn condition(&mut self) -> Both {
        let first = self.simple();
        let templates = match self.rng.u8(..20) {
            0 => ["($0) && ($1)", "($0) && ($1)"],
            1 => ["($0) || ($1)", "($0) || ($1)"],
            2 => ["($0) ==> ($1)", "!($0) || ($1)"],
            3 => ["!($0)", "!($0)"],
            _ => return first,
        };
        both(templates, [&first, &self.simple()])
    }

    fn operator(&mut self, count: usize) -> Both {
        same(choose(self.rng, &COMPARISONS[..count]))
    }

    fn compare(&mut self, left: &Both, right: &Both) -> Both {
        both(["$0 $1 $2", "($0) $1 ($2)"], [left, &self.operator(6), right])
    }

    /// One step into `twins`, which are open.
    fn descend(&mut self, (place, twin): &Twins<'a>) -> Option<Twins<'a>> {
        let index = match place.value {
            Value::Parts(parts) if !parts.is_empty() => self.rng.usize(..parts.len()),
            Value::Parts(_) => return None,
            _ => 0,
        };
        let part = |own: &Place<'a>| own.part(self.language, place.value, index);
        Some((part(place)?, twin.as_ref().and_then(part)))
    }

    fn simple(&mut self) -> Both {
        let mut twins = choose(self.rng, self.variables).clone();
        loop {
            if let (place, Some(twin)) = &twins
                && place.ty.has_equality()
                && self.rng.u8(..5) == 0
            {
                let is_equal = self.equality(place, twin);
                return match self.rng.bool() {
                    true => is_equal,
                    false => {
                        [is_equal[0].replacen(" == ", " != ", 1), format!("!({})", is_equal[1])]
                    }
                };
            }
            let open = (twins.0.opened(), twins.1.as_ref().map(Place::opened));
            let must_descend = matches!(open.0.ty.row.form, Form::Holder | Form::Fields(_));
            match self.descend(&open).filter(|_| must_descend || self.rng.u8(..3) > 0) {
                Some(part) => twins = part,
                None => return self.test(&open.0, open.1),
            }
        }
    }

    /// C has no `==` for structs, so there it is spelled out.
    fn equality(&mut self, left: &Place<'a>, right: &Place<'a>) -> Both {
        let whole = both(["$0 == $1", "($0) == ($1)"], [&left.ways, &right.ways]);
        let (own, other) = (left.opened(), right.opened());
        let program = match (own.ty.row.form, own.value) {
            _ if !self.language.is_c() => return whole,
            (Form::Text, _) if own.ways != left.ways => {
                format!("!text_order({}, {})", own.ways[1], other.ways[1])
            }
            (_, Value::Parts(parts)) => {
                let each = (0..parts.len()).map(|index| {
                    let [left, right] =
                        [&own, &other].map(|it| it.part(self.language, it.value, index));
                    let [_, program] = self.equality(&left.unwrap(), &right.unwrap());
                    program
                });
                each.collect::<Vec<_>>().join(" && ")
            }
            _ => format!("({}) == ({})", own.ways[1], other.ways[1]),
        };
        [whole[0].clone(), program]
    }

    /// A place anywhere in the variables that can meet `place`, whatever its type.
    fn other(&mut self, place: &Place<'a>) -> Option<Place<'a>> {
        let fits = |other: &Place| match (place.ty.row.form, other.ty.row.form) {
            (Form::Instant(own), Form::Instant(other)) => own == other,
            (own, other) => discriminant(&own) == discriminant(&other),
        };
        (0..8).find_map(|_| {
            let mut other = choose(self.rng, self.variables).0.opened();
            while let Some((part, _)) = self.descend(&(other.clone(), None)) {
                other = part.opened();
            }
            (fits(&other) && other.ways != place.ways).then_some(other)
        })
    }

    fn test(&mut self, place: &Place<'a>, twin: Option<Place<'a>>) -> Both {
        let rival = place.ty.twin(self.rng, place.value);
        let other = match (self.rng.u8(..4), place.value) {
            (0, _) => twin,
            (1, Value::Number(_)) => self.other(place),
            _ => None,
        };
        match place.ty.row.form {
            Form::Integer(bits, signed) => self.integer(place, other, range(bits, signed)),
            Form::Float(_, suffix) => {
                let literal = place.ty.literal(&rival);
                let literal = [literal.clone(), literal + suffix];
                let value = match other.filter(|it| {
                    !self.language.is_rust() || it.ty.row.spelling == place.ty.row.spelling
                }) {
                    Some(other) if self.rng.bool() => {
                        return self.compare(&place.ways, &other.ways);
                    }
                    Some(other) if other.ty.row.spelling == place.ty.row.spelling => {
                        let op = same(choose(self.rng, &["+", "-", "*"]));
                        both(["$0 $1 $2"; 2], [&place.ways, &op, &other.ways])
                    }
                    _ => place.ways.clone(),
                };
                self.compare(&value, &literal)
            }
            Form::Named(_, program) => {
                let name = place.ty.literal(&rival);
                let name = [name.clone(), program.replace("$v", &name)];
                both(["$0 $1 $2"; 2], [&place.ways, &self.operator(2), &name])
            }
            Form::Text => self.text(place, other, same(place.ty.literal(&rival))),
            Form::Duration(_) | Form::Instant(_) => self.time(place, other),
            Form::Cases(cases) => place.text(choose(self.rng, cases).test),
            _ => self.container(place),
        }
    }

    /// An integer as the program computes with it: in 128 bits, so that nothing wraps.
    fn widened(&self, [own, program]: &Both) -> Both {
        match self.language.is_rust() {
            true => [own.clone(), format!("({program} as i128)")],
            false => [own.clone(), format!("((__int128){program})")],
        }
    }

    /// A literal near `value`, within `range`.
    fn near(&mut self, value: i128, (least, greatest): (i128, i128)) -> Both {
        let value = (value + self.rng.i128(-1..=1)).clamp(least, greatest);
        [value.to_string(), self.language.wide(value)]
    }

    fn integer(
        &mut self,
        place: &Place<'a>,
        other: Option<Place<'a>>,
        limits: (i128, i128),
    ) -> Both {
        const ANY: (i128, i128) = (i128::MIN + 2, i128::MAX - 2);
        let (&Value::Number(number), wide) = (place.value, self.widened(&place.ways)) else {
            panic!()
        };
        if let Some(other @ Place { value: &Value::Number(second), .. }) = other {
            let other = self.widened(&other.ways);
            let (template, result) = match self.rng.u8(..4) {
                0 => ("$0 + $1", number + second),
                1 => ("$0 - $1", number - second),
                _ => return self.compare(&wide, &other),
            };
            let literal = self.near(result, ANY);
            return self.compare(&both([template; 2], [&wide, &other]), &literal);
        }
        let as_byte = if self.language.is_rust() { "(($0 as u8) as i128)" } else { "(uint8_t)$0" };
        let (templates, result, limits) = match self.rng.u8(..14) {
            0 => (["$0 * 3 + 1"; 2], number * 3 + 1, ANY),
            1 => (["$0 / 7"; 2], number / 7, ANY),
            2 => (["$0 % 5"; 2], number % 5, ANY),
            3 => (["($0 >> 2 & 0x3f)"; 2], number >> 2 & 0x3f, ANY),
            4 => (["($0 as u8)", as_byte], number & 0xff, (0, 255)),
            5 => {
                let bounds = [self.near(number - 1, ANY), self.near(number + 1, ANY)];
                return both(
                    ["$0 in $1..$2", "$1 <= $0 && $0 < $2"],
                    [&wide, &bounds[0], &bounds[1]],
                );
            }
            _ => (["$0"; 2], number, limits),
        };
        let literal = self.near(result, limits);
        self.compare(&both(templates, [&wide]), &literal)
    }

    fn text(&mut self, place: &Place<'a>, other: Option<Place<'a>>, literal: Both) -> Both {
        let other = other.map_or(literal, |other| both(["text($0)", "$0"], [&other.ways]));
        match self.rng.u8(..6) {
            0 => {
                let length = self.rng.u8(..5);
                self.compare(&place.text(["len(text($x))", "text_length($x)"]), &same(length))
            }
            1 | 2 => {
                let function = same(choose(self.rng, &["contains", "starts_with", "ends_with"]));
                both(["$0($1, $2)"; 2], [&function, &place.ways, &other])
            }
            _ => both(
                ["$0 $1 $2", "text_order($0, $2) $1 0"],
                [&place.ways, &self.operator(6), &other],
            ),
        }
    }

    /// A duration of about so many nanoseconds.
    fn duration(&mut self, nanoseconds: f64) -> Both {
        let units = [
            ("s", "secs", 1e9),
            ("ms", "millis", 1e6),
            ("us", "micros", 1e3),
            ("ns", "nanos", 1.0),
        ];
        let (unit, name, length) = *choose(self.rng, &units);
        let count = (nanoseconds / length) as u64 + u64::from(self.rng.u8(..4) == 0);
        match self.language.is_rust() {
            true => [format!("{count}{unit}"), format!("Duration::from_{name}({count})")],
            false => same(format!("{count}{unit}")),
        }
    }

    fn time(&mut self, place: &Place<'a>, other: Option<Place<'a>>) -> Both {
        let &Value::Number(count) = place.value else { panic!() };
        let length = if let Form::Duration(unit) = place.ty.row.form { Some(unit) } else { None };
        let literal = self.duration(length.unwrap_or(1e6) * count as f64);
        let (left, right) = match (other, length) {
            (Some(other), _) if self.rng.bool() => (place.ways.clone(), other.ways),
            (Some(other), Some(_)) => (both(["$0 + $1"; 2], [&place.ways, &other.ways]), literal),
            (None, Some(_)) if self.rng.u8(..4) == 0 => (place.text(["$x * 3 / 2"; 2]), literal),
            (None, Some(_)) => (place.ways.clone(), literal),
            // Rust has no negative durations, so the later point comes first.
            (other, None) => {
                let other = other.map_or(place.ways.clone(), |other| other.ways);
                (
                    both(
                        ["$0 + $1 + $2 - $3", "since($0 + $1 + $2, $3)"],
                        [&place.ways, &literal, &self.duration(1e14), &other],
                    ),
                    self.duration(1e14),
                )
            }
        };
        self.compare(&left, &right)
    }

    fn container(&mut self, place: &Place<'a>) -> Both {
        let Value::Parts(parts) = place.value else { panic!() };
        let element = place.ty.part(0);
        match (place.ty.row.form, self.rng.u8(..3)) {
            (Form::Set(_, has) | Form::Map(_, has, ..), 1..) => {
                let key = match parts.first() {
                    Some(first) => element.twin(self.rng, first),
                    None => element.random(self.rng),
                };
                let key = place.key(self.language, &key);
                place.text([&format!("contains($x, {})", key[0]), &has.replace("$i", &key[1])])
            }
            (Form::Sequence(..), 1..)
                if let Form::Integer(..) = element.row.form
                    && let Some(&Value::Number(first)) = parts.first() =>
            {
                let (quantifier, join) = *choose(self.rng, &[("all", " && "), ("any", " || ")]);
                let (op, [own, program]) = (&self.operator(6)[0], self.near(first, (first, first)));
                let each = (0..parts.len()).map(|index| {
                    let part = place.part(self.language, place.value, index).unwrap().opened();
                    format!("{} {op} {program}", self.widened(&part.ways)[1])
                });
                let (range, item) = [("0..len($x)", "$x[i]"), ("$x", "i")][parts.len() % 2];
                let item = element.row.path[0].replace("$x", item);
                let whole = format!("{quantifier}(i in {range}, {item} {op} {own})");
                place.text([&whole, &each.collect::<Vec<_>>().join(join)])
            }
            (Form::Sequence(_, length, _) | Form::Set(length, _) | Form::Map(length, ..), _) => {
                let literal = self.near((parts.len() / place.ty.arguments.len()) as i128, (0, 99));
                // The length of a `char` array is that of its text.
                let is_text = !self.language.is_rust() && element.row.spelling == "char";
                let own = if is_text { "len(bytes($x))" } else { "len($x)" };
                self.compare(&self.widened(&place.text([own, length])), &literal)
            }
            _ => panic!("{} is no container", place.ty.row.spelling),
        }
    }
}
