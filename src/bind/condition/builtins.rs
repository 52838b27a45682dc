//! `len`, `abs`, `min`, `max`, `contains` and the other functions that every condition may call.

use reqprobe_probes::plan::{self, BinaryOp, UnaryOp};
use reqprobe_probes::types::{Entries, Sequence, View};
use reqprobe_requirements::condition::{Builtin, Expr};

use super::access::container;
use super::access::wanted_key;
use super::duration;
use super::integers;
use super::lower::Lowering;
use super::operators::{arithmetic, signed};
use super::term::{Class, Operand, Term};
use super::{Checked, Problem};

impl<'a> Lowering<'a> {
    pub fn builtin(&mut self, function: Builtin, arguments: &'a [Expr]) -> Checked<Term> {
        let lacking = || Problem::new(format!("`{}` lacks an argument", function.name()));
        let first = self.lower(arguments.first().ok_or_else(lacking)?);
        let second = || arguments.get(1).ok_or_else(lacking);
        match function {
            Builtin::Len => {
                let is_array = matches!(&first, Term::Object(it) if it.is_standard_array());
                first.with(&mut |operand| length(container(operand), is_array).map(Term::integer))
            }
            Builtin::Text | Builtin::Bytes => spelled(function, &first),
            Builtin::Held => held(&first),
            Builtin::IsFinite | Builtin::IsNan | Builtin::Sqrt => {
                first.with(&mut |operand| Ok(of_float(function, operand.number()?)))
            }
            Builtin::Seconds => duration::of(&first, 1_000_000_000),
            Builtin::Milliseconds => duration::of(&first, 1_000_000),
            Builtin::Microseconds => duration::of(&first, 1_000),
            Builtin::Nanoseconds => duration::of(&first, 1),
            Builtin::Abs => signed(&first, UnaryOp::Abs),
            Builtin::Min | Builtin::Max => {
                let op = if function == Builtin::Min { BinaryOp::Min } else { BinaryOp::Max };
                integers::computed(op, [&first, &self.lower(second()?)], |left, right| {
                    left.with_both(right, &mut |left, right| arithmetic(op, left, right))
                })
            }
            Builtin::StartsWith | Builtin::EndsWith => {
                let op = if function == Builtin::StartsWith {
                    BinaryOp::StartsWith
                } else {
                    BinaryOp::EndsWith
                };
                first.with_both(&self.lower(second()?), &mut |text, part| {
                    search_text(op, text, part)
                })
            }
            Builtin::Contains => {
                let element = first.with(&mut |operand| {
                    Ok(entries(&container(operand)).map_or_else(
                        || Term::integer(plan::Expr::integer(0)),
                        |entries| Term::Object(entries.key),
                    ))
                })?;
                let wanted = self.lower_like(second()?, &element);
                self.check_literal(&element, second()?, &wanted).or_else(|problem| {
                    // Text is searched for a character as a whole, whatever its code units are.
                    first.plan(|operand| container(operand).text()).map(drop).map_err(|_| problem)
                })?;
                first.with(&mut |operand| contains(&container(operand), &wanted))
            }
        }
    }
}

fn held(lock: &Term) -> Checked<Term> {
    match lock {
        Term::Object(it) | Term::Address(it) if let Some(is_held) = it.is_held() => {
            Ok(Term::truth(is_held))
        }
        Term::Choice(options) => Term::each(options, held),
        Term::Object(it) if let (_, View::Either(options)) = it.held() => {
            held(&Term::either(options))
        }
        _ => lock.with(&mut |operand| Err(operand.is_not("a lock that reqprobe knows"))),
    }
}

/// `isfinite(x)`, `isnan(x)` or `sqrt(x)`.
fn of_float(function: Builtin, (class, number): (Class, plan::Expr)) -> Term {
    match (function, class) {
        (Builtin::IsNan, _) => Term::truth(number.clone().binary(BinaryOp::NotEqual, number)),
        (Builtin::IsFinite, _) => Term::truth(
            number.unary(UnaryOp::Abs).binary(BinaryOp::Less, plan::Expr::float(f64::INFINITY)),
        ),
        (_, Class::Extended) => {
            Term::unknown("`sqrt` takes no `long double`; write `sqrt(x as double)`")
        }
        (_, Class::Single) => {
            Term::Value(class, number.unary(UnaryOp::Sqrt).unary(UnaryOp::ToSingle))
        }
        (_, Class::Decimal) => Term::Value(class, number.unary(UnaryOp::Sqrt)),
        _ => Term::Value(Class::Double, number.unary(UnaryOp::Sqrt)),
    }
}

/// `text(x)` or `bytes(x)`.
pub fn spelled(function: Builtin, value: &Term) -> Checked<Term> {
    value.with(&mut |operand| {
        let operand = container(operand);
        let text = match (&operand, function) {
            (Operand::Compound(_, View::Sequence(run)), Builtin::Bytes) => run.bytes(),
            (Operand::Compound(_, View::Sequence(run)), _) => run.terminated(),
            (Operand::Pointer { .. }, Builtin::Bytes) => None,
            _ => Some(operand.text()?),
        };
        let text = text.ok_or_else(|| operand.is_not("a run of bytes with a length"))?;
        Ok(Term::Value(Class::Text, text))
    })
}

/// `is_array` says that it is a `std::array`, whose own size counts every element.
pub fn length(operand: Operand, is_array: bool) -> Checked<plan::Expr> {
    match &operand {
        Operand::Compound(
            _,
            View::Sequence(run @ Sequence { length: Some(all), text: Some(_), .. }),
        ) if is_array => {
            let reason = "the `array<char>` holds a zero; write `len(bytes(a))` for its size, or `len(text(a))`";
            Ok(run.len().agreeing(all.clone(), reason))
        }
        Operand::Compound(_, View::Sequence(sequence)) => Ok(sequence.len()),
        Operand::Compound(_, View::Keyed(entries)) => Ok(entries.walk.count.clone()),
        _ => operand
            .text()
            .map(|text| text.unary(UnaryOp::Length))
            .map_err(|_| operand.is_not("something that has a length")),
    }
}

fn entries(operand: &Operand) -> Option<Entries> {
    match operand {
        Operand::Compound(_, View::Sequence(sequence)) => Some(sequence.entries()),
        Operand::Compound(_, View::Keyed(entries)) => Some(entries.clone()),
        _ => None,
    }
}

fn search_text(op: BinaryOp, text: &Operand, part: &Operand) -> Checked<Term> {
    let part = match part {
        Operand::Value(Class::Character, code) => code.clone().unary(UnaryOp::Character),
        Operand::Value(Class::Byte, byte) => byte.clone().unary(UnaryOp::Byte),
        _ => part.text()?,
    };
    Ok(Term::truth(text.text()?.binary(op, part)))
}

fn contains(whole: &Operand, wanted: &Term) -> Checked<Term> {
    let in_text = || wanted.with(&mut |part| search_text(BinaryOp::Contains, whole, &part));
    match entries(whole) {
        Some(entries) => {
            let as_element = || {
                let found = entries.has(&wanted_key(&entries, wanted)?);
                let doubt = entries.doubt_of_absence().map(plan::Expr::unknown);
                Ok(Term::truth(doubt.into_iter().fold(found, plan::Expr::or)))
            };
            match whole.is_text() {
                true => in_text(),
                false => as_element().or_else(|problem| in_text().map_err(|_| problem)),
            }
        }
        None if whole.text().is_ok() => in_text(),
        None => Err(whole.is_not("text or a container")),
    }
}
