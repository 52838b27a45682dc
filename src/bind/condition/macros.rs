//! The value of a C macro that stands for a constant, computed as the compiler would.

use reqprobe_probes::binary::Unit;
use reqprobe_probes::plan::Expr;
use reqprobe_probes::types::{Kind, Object, Type};

use super::integers;
use super::scope::Scope;
use super::term::{Class, Term};

/// Bounds the expansion, and with it the depth of the evaluation.
const MOST_TOKENS: usize = 512;

/// Binary operators, loosest first.
const LEVELS: [&[&str]; 6] = [&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];

/// An integer with its type in C, or a pointer.
#[derive(Clone)]
struct Value {
    number: i128,
    bits: u32,
    signed: bool,
    pointer: Option<Type>,
}

impl Value {
    /// `number` converted to that type, then promoted to `int` if that is wider.
    fn new(number: i128, bits: u32, signed: bool) -> Self {
        let top = number << (128 - bits);
        let number = if signed {
            top >> (128 - bits)
        } else {
            (top.cast_unsigned() >> (128 - bits)) as i128
        };
        Self { number, bits: bits.max(32), signed: signed || bits < 32, pointer: None }
    }

    fn integer(self) -> Option<Self> {
        self.pointer.is_none().then_some(self)
    }

    fn apply(self, operator: &str, right: Self) -> Option<Self> {
        let (left, right) = (self.integer()?, right.integer()?);
        if let "<<" | ">>" = operator {
            let by = u32::try_from(right.number).ok().filter(|&by| by < left.bits)?;
            let number = if operator == "<<" { left.number << by } else { left.number >> by };
            return Some(Self::new(number, left.bits, left.signed));
        }
        let bits = left.bits.max(right.bits);
        let signed = [&left, &right].iter().all(|it| it.signed || it.bits < bits);
        let [left, right] = [left, right].map(|it| Self::new(it.number, bits, signed).number);
        let number = match operator {
            "|" => left | right,
            "^" => left ^ right,
            "&" => left & right,
            "+" => left + right,
            "-" => left - right,
            "*" => left.wrapping_mul(right),
            "/" => left.checked_div(right)?,
            _ => left.checked_rem(right)?,
        };
        Some(Self::new(number, bits, signed))
    }
}

fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let is_word = |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '.');
        let is_double = ["<<", ">>", "&&", "||"].iter().any(|it| text.starts_with(it));
        let length = match text.chars().next()? {
            '"' | '\'' => text[1..].find(&text[..1]).map_or(text.len(), |end| end + 2),
            first if is_word(first) => text.find(|it| !is_word(it)).unwrap_or(text.len()),
            first => first.len_utf8() + usize::from(is_double),
        };
        let token;
        (token, text) = text.split_at(length);
        Some(token)
    })
}

/// The tokens of a macro with all macros in it replaced, the last one first.
fn expand<'b>(unit: Unit<'b>, text: &'b str) -> Option<Vec<&'b str>> {
    let (mut pending, mut done): (Vec<_>, _) = (tokens(text).collect(), Vec::new());
    for _ in 0..MOST_TOKENS {
        let Some(token) = pending.pop() else { return Some(done) };
        let is_name = token.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_');
        match if is_name { unit.macro_texts(token)? } else { Vec::new() }[..] {
            [] => done.push(token),
            [text] => pending.extend(tokens(text)),
            _ => return None,
        }
    }
    None
}

struct Evaluation<'a, 'b> {
    scope: &'a Scope<'b>,
    /// The next one is the last.
    tokens: Vec<&'b str>,
}

impl Evaluation<'_, '_> {
    fn binary(&mut self, level: usize) -> Option<Value> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let mut value = self.binary(level + 1)?;
        while let Some(operator) = self.tokens.pop_if(|token| operators.contains(token)) {
            value = value.apply(operator, self.binary(level + 1)?)?;
        }
        Some(value)
    }

    fn unary(&mut self) -> Option<Value> {
        match self.tokens.pop()? {
            operator @ ("-" | "+" | "~") => {
                let Value { number, bits, signed, .. } = self.unary()?.integer()?;
                let number = match operator {
                    "-" => -number,
                    "~" => !number,
                    _ => number,
                };
                Some(Value::new(number, bits, signed))
            }
            "(" if let Some(ty) = self.type_name() => {
                let bits =
                    u32::try_from(8 * ty.size().filter(|size| (1..=8).contains(size))?).ok()?;
                let value = Value::new(self.unary()?.number, bits, ty.is_signed());
                match ty.kind() {
                    Kind::Pointer(_) => Some(Value { pointer: Some(ty), ..value }),
                    Kind::Integer { .. } | Kind::Character { .. } | Kind::Enumeration { .. } => {
                        Some(value)
                    }
                    _ => None,
                }
            }
            "(" => self.binary(0).filter(|_| self.tokens.pop() == Some(")")),
            token => self.literal(token).or_else(|| {
                let Term::Object(enumerator) = self.scope.enumerator(token).ok()?? else {
                    return None;
                };
                let number = i32::try_from(enumerator.number().as_integer()?).ok()?;
                Some(Value::new(number.into(), 32, true))
            }),
        }
    }

    /// Takes the rest of a cast.
    fn type_name(&mut self) -> Option<Type> {
        let end = self.tokens.iter().rposition(|&token| token == ")")?;
        let mut words: Vec<_> = self.tokens[end + 1..].iter().rev().copied().collect();
        words.retain(|word| !["const", "volatile", "struct", "enum"].contains(word));
        let stars = words.iter().rev().take_while(|&&word| word == "*").count();
        let named = self.scope.type_named(&words[..words.len() - stars].join(" ")).ok()??;
        self.tokens.truncate(end);
        Some((0..stars).fold(named, |ty, _| ty.pointer()))
    }

    /// An integer has the first type that holds it, of those that its suffix and base allow.
    fn literal(&self, token: &str) -> Option<Value> {
        let token = token.to_ascii_lowercase();
        let digits = token.trim_end_matches(['u', 'l']);
        let suffix = &token[digits.len()..];
        let (radix, digits) = match digits.split_at_checked(2) {
            Some(("0x", digits)) => (16, digits),
            Some(("0b", digits)) => (2, digits),
            _ => (if digits.starts_with('0') { 8 } else { 10 }, digits),
        };
        let number = i128::from(u64::from_str_radix(digits, radix).ok()?);
        let long = 8 * u32::from(self.scope.module.binary().address_size());
        let widths = [32, long, 64].into_iter().skip(suffix.matches('l').count());
        let allows =
            |signed: bool| if suffix.contains('u') { !signed } else { signed || radix != 10 };
        let types = widths.flat_map(|bits| [(bits, true), (bits, false)]);
        let allowed = types.filter(|&(_, signed)| allows(signed));
        allowed
            .map(|(bits, signed)| Value::new(number, bits, signed))
            .find(|it| it.number == number)
    }
}

/// A macro that is one float, character or text without escapes, perhaps negated or in brackets.
fn plain_literal(tokens: &[&str]) -> Option<Term> {
    let text: String =
        tokens.iter().rev().filter(|it| !matches!(**it, "(" | ")")).copied().collect();
    let within = |quote: char| {
        text.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains([quote, '\\']))
    };
    match (within('"'), within('\'').map(str::as_bytes)) {
        (Some(text), _) => Some(Term::text(text)),
        (_, Some(&[byte])) => Some(Term::Value(Class::Character, Expr::integer(byte))),
        _ if !text.contains('.') => None,
        _ => Some(match text.strip_suffix(['f', 'F']) {
            Some(single) => {
                Term::Value(Class::Single, Expr::float(single.parse::<f32>().ok()?.into()))
            }
            None => Term::Value(Class::Decimal, Expr::float(text.parse().ok()?)),
        }),
    }
}

impl Scope<'_> {
    /// What `name` stands for, if the function's unit records a macro of that name.
    pub fn macro_value(&self, name: &str) -> Option<Term> {
        let unit = self.function?.unit();
        let text = match unit.macro_texts(name)?[..] {
            [] => return None,
            [text] => text,
            _ => return Some(Term::unknown(format!("the macro `{name}` has several definitions"))),
        };
        let term = expand(unit, text).and_then(|tokens| {
            plain_literal(&tokens).or_else(|| {
                let mut evaluation = Evaluation { scope: self, tokens };
                let value = evaluation.binary(0).filter(|_| evaluation.tokens.is_empty())?;
                let Value { number, bits, signed, pointer } = value;
                Some(match pointer {
                    Some(ty) => {
                        Term::Address(Object::computed(ty, Expr::integer(number), self.era))
                    }
                    None => integers::constant(number, u8::try_from(bits).ok()?, signed),
                })
            })
        });
        Some(term.unwrap_or_else(|| {
            Term::unknown(format!(
                "the macro `{name}` is no plain constant: it stands for `{text}`"
            ))
        }))
    }
}
