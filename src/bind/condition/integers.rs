//! What the types of the program's integers add to their exact values: a second reading of a
//! result that wraps, and literals that can never be equal.

use reqprobe_probes::plan::{BinaryOp, Expr};
use reqprobe_probes::types::{Kind, Object, Type, View};

use super::term::{Class, Term};
use super::{Checked, Problem};

/// The result of arithmetic on the program's integers.
#[derive(Clone, Debug)]
pub struct Computed {
    pub exact: Expr,
    ty: IntegerType,
    /// Set once it has a difference of unsigned values in it, or is modular.
    wrapping: Option<Wrapping>,
}

#[derive(Clone, Debug)]
struct Wrapping {
    /// Whether the program's result is not the exact one.
    occurs: Expr,
    /// The value, if each step wraps.
    value: Expr,
}

/// Ordered so that the greater of two is the type in which C combines them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IntegerType {
    bits: u8,
    is_unsigned: bool,
    /// Whether it is Rust's `Wrapping`, whose every result wraps.
    is_modular: bool,
}

impl IntegerType {
    fn of(ty: &Type) -> Option<Self> {
        let bits = match ty.kind() {
            Kind::Bool => 1,
            Kind::Integer { .. }
            | Kind::Character { .. }
            | Kind::Enumeration { .. }
            | Kind::Pointer(_) => u8::try_from(ty.size()?.checked_mul(8)?).ok()?,
            _ => return None,
        };
        Some(Self { bits, is_unsigned: !ty.is_signed(), is_modular: false })
    }

    fn name(self) -> String {
        format!("{}{}", if self.is_unsigned { 'u' } else { 'i' }, self.bits)
    }

    /// `exact`, as a value of this type.
    pub fn of_value(self, exact: Expr) -> Term {
        Term::Computed(Computed { exact, ty: self, wrapping: None })
    }

    fn wrap(self, value: Expr) -> Expr {
        value.bits(0, self.bits, !self.is_unsigned)
    }
}

/// The type of a scalar of the program. That of a payload counts if all variants agree on it.
fn scalar_type(term: &Term) -> Option<Type> {
    match term {
        Term::Object(object) | Term::Address(object) => match object.held() {
            (object, View::Scalar) => Some(object.ty),
            (_, View::Pointer(pointer)) => Some(pointer.target.ty.pointer()),
            _ => None,
        },
        Term::Choice(options) => {
            let mut types = options.iter().map(|(_, option)| scalar_type(option));
            let first = types.next()??;
            types.all(|ty| ty.is_some_and(|ty| ty.is_same(&first))).then_some(first)
        }
        _ => None,
    }
}

/// The type in which the program would compute with `term`.
pub fn arithmetic_type(term: &Term) -> Option<IntegerType> {
    match term {
        Term::Computed(computed) => Some(computed.ty),
        _ => {
            let ty = scalar_type(term).filter(|it| matches!(it.kind(), Kind::Integer { .. }))?;
            let is_wrapping = |it: &Object| it.ty.family() == "core::num::wrapping::Wrapping";
            let is_modular =
                matches!(term, Term::Object(it) if it.wrappers().iter().any(is_wrapping));
            Some(IntegerType { is_modular, ..IntegerType::of(&ty)? })
        }
    }
}

fn wrapping(term: &Term) -> Option<&Wrapping> {
    if let Term::Computed(computed) = term { computed.wrapping.as_ref() } else { None }
}

/// `term` in the reading in which differences wrap.
fn wrapped(term: &Term) -> Term {
    wrapping(term).map_or_else(|| term.clone(), |it| Term::integer(it.value.clone()))
}

fn wraps(terms: &[&Term]) -> Option<Expr> {
    let each: Vec<_> = terms.iter().filter_map(|it| Some(wrapping(it)?.occurs.clone())).collect();
    (!each.is_empty()).then(|| Expr::any_of(each))
}

/// The operation `op`, which `exactly` does, with the type and the second reading of its result.
pub fn computed(
    op: BinaryOp,
    [left, right]: [&Term; 2],
    exactly: impl Fn(&Term, &Term) -> Checked<Term>,
) -> Checked<Term> {
    let result = exactly(left, right)?;
    let is_shift = matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight);
    let ty = arithmetic_type(left).max(arithmetic_type(right).filter(|_| !is_shift));
    let (Term::Value(Class::Integer, exact), Some(ty)) = (&result, ty) else { return Ok(result) };
    if ty.is_modular {
        let value = ty.wrap(exactly(&wrapped(left), &wrapped(right))?.into_plan());
        let fits = exact.clone().equals(value.clone());
        let exact = exact.clone().only_if(fits.clone(), overflow(ty));
        let wrapping = Some(Wrapping { occurs: fits.negated(), value });
        return Ok(Term::Computed(Computed { exact, ty, wrapping }));
    }
    let is_negative = (op == BinaryOp::Subtract && ty.is_unsigned)
        .then(|| exact.clone().binary(BinaryOp::Less, Expr::integer(0)));
    let wrapping = match wraps(&[left, right]).into_iter().chain(is_negative).reduce(Expr::or) {
        Some(occurs) => {
            let value = exactly(&wrapped(left), &wrapped(right))?.into_plan();
            Some(Wrapping { occurs, value: ty.wrap(value) })
        }
        None => None,
    };
    Ok(Term::Computed(Computed { exact: exact.clone(), ty, wrapping }))
}

/// A constant of the source, which has the width of its type.
pub fn constant(number: i128, bits: u8, signed: bool) -> Term {
    IntegerType { bits, is_unsigned: !signed, is_modular: false }.of_value(Expr::integer(number))
}

/// `result`, which `&`, `|` or `^` has made of `operands`, with their type.
pub fn of_bits(result: Term, operands: [&Term; 2]) -> Term {
    match (result, operands.into_iter().filter_map(arithmetic_type).max()) {
        (Term::Value(Class::Integer, exact), Some(ty)) => ty.of_value(exact),
        (result, _) => result,
    }
}

/// `~value`. An unsigned value of the program has only its own bits flipped, unless C first makes an `int` of it.
pub fn complement(value: &Term, is_rust: bool) -> Checked<Term> {
    let flipped = value.as_whole()?.binary(BinaryOp::BitXor, Expr::integer(-1));
    let keeps_its_type =
        |ty: &IntegerType| ty.is_unsigned && ty.bits < 128 && (is_rust || ty.bits >= 32);
    Ok(match arithmetic_type(value).filter(keeps_its_type) {
        Some(ty) => ty.of_value(ty.wrap(flipped)),
        None => Term::integer(flipped),
    })
}

/// `value`, for a cast to a type of that `size`. Only a cast to its own width chooses between the readings of a negative difference.
pub fn for_cast(value: Term, size: Option<u64>) -> Term {
    let is_wider = |ty: &IntegerType| size.is_none_or(|it| it.saturating_mul(8) > ty.bits.into());
    match &value {
        Term::Computed(Computed { ty, .. }) if ty.is_modular && !is_wider(ty) => wrapped(&value),
        Term::Computed(Computed { exact, ty, wrapping: Some(wrapping) }) if is_wider(ty) => {
            let is_plain = wrapping.occurs.clone().negated();
            Term::integer(exact.clone().only_if(is_plain, two_readings(ty.bits)))
        }
        _ => value,
    }
}

fn overflow(ty: IntegerType) -> String {
    format!(
        "arithmetic on a `Wrapping` overflows; write `a as i128 + b as i128` for the exact result, or `(a + b) as {}` for the wrapped one",
        ty.name()
    )
}

fn two_readings(bits: u8) -> String {
    format!(
        "a difference of unsigned values is negative; write `a as i128 - b` for the exact one, or `(a - b) as u{bits}` for the wrapped one"
    )
}

/// What `compare` makes of `terms`, unless a difference in them is negative and its wrapping matters.
pub fn in_both_readings<const N: usize>(
    terms: [&Term; N],
    compare: impl Fn([&Term; N]) -> Checked<Expr>,
) -> Checked<Expr> {
    let exact = compare(terms)?;
    let Some(occurs) = wraps(&terms) else { return Ok(exact) };
    let unsigned =
        terms.iter().filter(|it| wrapping(it).is_some()).find_map(|it| arithmetic_type(it));
    let reason = two_readings(unsigned.map_or(32, |ty| ty.bits));
    let agreed = exact.clone().agreeing(compare(terms.map(wrapped).each_ref())?, reason);
    Ok(occurs.select(agreed, exact))
}

/// A mistake if `value` is of a type that cannot hold `literal`, which is written as `text`.
pub fn check_literal(value: &Term, literal: &Term, text: &str) -> Checked<()> {
    let Some((ty, integer)) =
        scalar_type(value).and_then(|ty| Some((ty.clone(), IntegerType::of(&ty)?)))
    else {
        return Ok(());
    };
    let number = literal.plan(|operand| match operand.number()? {
        // A byte stands for its bits, and a `char` beside a wider character has a message of its own.
        (Class::Byte | Class::Bool, _) => Ok(Expr::integer(0)),
        (Class::Character, _) if ty.is_char() => Ok(Expr::integer(0)),
        (_, number) => Ok(number),
    });
    let Ok(number) = number else { return Ok(()) };
    let held = integer.wrap(number.clone().unary(reqprobe_probes::plan::UnaryOp::Truncate));
    if held.clone().equals(number.clone()).as_integer() != Some(0)
        && !is_negative_u128(integer, &number)
    {
        return Ok(());
    }
    let cast = integer.name();
    let help = match number.as_integer() {
        Some(byte @ 0x80..=0xff) if ty.is_char() => {
            Some(format!(r"write `'\x{byte:x}'`, which stands for those bits"))
        }
        Some(_) if integer.bits > 1 => {
            Some(format!("for the value with those bits, write `{text} as {cast}`"))
        }
        _ => None,
    };
    Err(Problem::new(format!("a value of type `{ty}` is never {text}")).help(help))
}

/// The value with such bits is beyond the integers of plans.
fn is_negative_u128(ty: IntegerType, number: &Expr) -> bool {
    ty.is_unsigned && number.as_integer().is_some_and(i128::is_negative)
}
