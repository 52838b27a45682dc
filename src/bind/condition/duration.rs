//! Arithmetic on durations and points in time, which carry their unit.

use reqprobe_probes::plan::{BinaryOp, Expr, FloatFormat, UnaryOp};
use reqprobe_probes::types::{Scale, Time};

use super::Checked;
use super::operators::on_numbers;
use super::term::{Class, Operand, Term};

/// `count` times a unit of that many nanoseconds.
pub fn of(count: &Term, unit: i128) -> Checked<Term> {
    Ok(nanoseconds(count.as_whole()?.binary(BinaryOp::Multiply, Expr::integer(unit))))
}

pub fn nanoseconds(count: Expr) -> Term {
    Term::Value(Class::Time(Scale::NANOSECONDS), count)
}

pub fn time(operand: &Operand) -> Option<Time> {
    let Operand::Value(Class::Time(scale), count) = operand else { return None };
    Some(Time::new(count.clone(), *scale))
}

/// The counts of two times in one unit, and their scale.
fn aligned(left: &Time, right: &Time) -> (Expr, Expr, Scale) {
    // Next to a count of the program's, `100ms` is in milliseconds, as it would be in C++.
    let beside = |own: &Time, other: &Time| match !own.scale.is_count && other.scale.is_count {
        true => own.clone().coarsest(),
        false => own.clone(),
    };
    beside(left, right).aligned(&beside(right, left))
}

/// The counts of two durations, or of two points on one clock.
pub fn comparable(left: &Operand, right: &Operand) -> Option<(Expr, Expr)> {
    let (left, right) = (time(left)?, time(right)?);
    let (own, other, _) = aligned(&left, &right);
    (left.scale.clock == right.scale.clock).then_some((own, other))
}

/// The result, if it is a time or both operands are.
pub fn arithmetic(op: BinaryOp, left: &Operand, right: &Operand) -> Option<Term> {
    match (time(left), time(right)) {
        (Some(left), Some(right)) => on_times(op, &left, &right),
        (Some(time), None) => with_number(op, time.scale, [&count(&time), right]),
        (None, Some(time)) if !matches!(op, BinaryOp::Divide | BinaryOp::Remainder) => {
            with_number(op, time.scale, [left, &count(&time)])
        }
        _ => None,
    }
}

fn count(time: &Time) -> Operand {
    Operand::Value(Class::of_count(time.scale), time.count.clone())
}

fn on_times(op: BinaryOp, left: &Time, right: &Time) -> Option<Term> {
    use BinaryOp::{Add, Divide, Max, Min, Remainder, Subtract};
    let clock = match (op, left.scale.clock, right.scale.clock) {
        (Add | Subtract | Min | Max | Divide | Remainder, None, None) => None,
        (Add | Subtract, clock, None) | (Add, None, clock) => clock,
        (Subtract, own, other) if own == other => None,
        (Min | Max, own, other) if own == other => own,
        _ => return None,
    };
    let (own, other, scale) = aligned(left, right);
    // C++ divides the counts, whole as they are. Other durations have no count to go by.
    if op == Divide && !left.scale.is_count && !right.scale.is_count {
        let [own, other] =
            [own, other].map(|it| it.unary(UnaryOp::rounding_to(FloatFormat::Double)));
        return Some(Term::Value(Class::Double, own.binary(op, other)));
    }
    let [own, other] = [own, other].map(|plan| count(&Time::new(plan, scale)));
    let result = on_numbers(op, &own, &other).ok()?;
    Some(match op {
        Divide => result,
        _ => Term::Value(Class::Time(Scale { clock, ..scale }), result.into_plan()),
    })
}

/// A duration is scaled by a number. One that the program knows as a count also adds one.
fn with_number(op: BinaryOp, scale: Scale, [left, right]: [&Operand; 2]) -> Option<Term> {
    let is_scaled = matches!(op, BinaryOp::Multiply | BinaryOp::Divide);
    let is_allowed = scale.clock.is_none() && (is_scaled || scale.is_count);
    let Term::Value(class, count) = on_numbers(op, left, right).ok().filter(|_| is_allowed)? else {
        return None;
    };
    Some(Term::Value(Class::Time(Scale { format: class.format(), ..scale }), count))
}

/// The way out, if `operand` is a time that met something else.
pub fn help(operand: &Operand) -> Option<String> {
    Some(
        match time(operand)?.scale.clock {
            Some(_) => {
                "a point in time compares with another of its clock, and two subtract to a duration"
            }
            None => "a duration is written with its unit: `2s`, `100ms`, `50us` or `10ns`",
        }
        .to_owned(),
    )
}
