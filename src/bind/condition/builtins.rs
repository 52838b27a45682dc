//! `len`, `abs`, `min`, `max`, `contains` and the other functions that every condition may call.

use reqprobe_probes::plan::{self, BinaryOp, UnaryOp};
use reqprobe_probes::types::{Entries, View};
use reqprobe_requirements::condition::{Builtin, Expr};

use super::access::container;
use super::comparison::equal;
use super::duration;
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
                first.with(&mut |operand| length(container(operand)).map(Term::integer))
            }
            Builtin::Seconds => duration::of(&first, 1_000_000_000),
            Builtin::Milliseconds => duration::of(&first, 1_000_000),
            Builtin::Microseconds => duration::of(&first, 1_000),
            Builtin::Nanoseconds => duration::of(&first, 1),
            Builtin::Abs => signed(&first, UnaryOp::Abs),
            Builtin::Min | Builtin::Max => {
                let op = if function == Builtin::Min { BinaryOp::Min } else { BinaryOp::Max };
                first.with_both(&self.lower(second()?), &mut |left, right| {
                    arithmetic(op, left, right)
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
                first.with(&mut |operand| contains(&container(operand), &wanted))
            }
        }
    }
}

fn length(operand: Operand) -> Checked<plan::Expr> {
    match &operand {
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
            let as_element =
                || Ok(Term::truth(entries.any(equal(&Term::Object(entries.key.clone()), wanted)?)));
            match whole.is_text() {
                true => in_text(),
                false => as_element().or_else(|problem| in_text().map_err(|_| problem)),
            }
        }
        None if whole.text().is_ok() => in_text(),
        None => Err(whole.is_not("text or a container")),
    }
}
