//! Rust's `Duration`s, which conditions reckon in nanoseconds.

use reqprobe_probes::plan::{BinaryOp, Expr};

use super::Checked;
use super::term::{Class, Operand, Term};

/// `count` times a unit of that many nanoseconds.
pub fn of(count: &Term, unit: i128) -> Checked<Term> {
    let length = count.as_whole()?.binary(BinaryOp::Multiply, Expr::integer(unit));
    Ok(Term::Value(Class::Duration, length))
}

pub fn nanoseconds(operand: &Operand) -> Option<Expr> {
    match operand {
        Operand::Value(Class::Duration, length) => Some(length.clone()),
        Operand::Compound(duration, _) if duration.ty.family() == "core::time::Duration" => {
            let part = |name| Some(duration.field(name)?.held().0.number());
            Some(part("nanos")?.indexed(part("secs")?, 1_000_000_000))
        }
        _ => None,
    }
}

/// The result, if these are operands for which Rust has `op`.
pub fn arithmetic(op: BinaryOp, left: &Operand, right: &Operand) -> Option<Term> {
    use BinaryOp::{Add, Divide, Max, Min, Multiply, Subtract};
    let (left, right) = match (op, nanoseconds(left), nanoseconds(right)) {
        (Add | Subtract | Min | Max, Some(left), Some(right)) => (left, right),
        (Multiply | Divide, Some(length), None) => (length, right.whole().ok()?),
        (Multiply, None, Some(length)) => (length, left.whole().ok()?),
        _ => return None,
    };
    Some(Term::Value(Class::Duration, left.binary(op, right)))
}

/// The way out, if `operand` is a duration that met something else.
pub fn help(operand: &Operand) -> Option<String> {
    nanoseconds(operand).map(|_| "a duration is written as `Duration::from_millis(250)`".to_owned())
}
