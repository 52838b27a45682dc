//! Arithmetic and logic.

use reqprobe_probes::plan::{self, BinaryOp as Op};
use reqprobe_probes::types::{Kind, Object, View};
use reqprobe_requirements::condition::{BinaryOp, Expr, ExprKind, UnaryOp};

use super::access::{address_of, dereference, sized};
use super::bytes::meeting;
use super::duration;
use super::integers;
use super::lower::Lowering;
use super::term::{Class, Operand, Term};
use super::{Checked, Problem};

impl<'a> Lowering<'a> {
    pub fn unary(&mut self, op: UnaryOp, operand: &'a Expr) -> Checked<Term> {
        match op {
            // Where Rust's `!` gives a value, as in `flags & !MASK`, it flips an integer's bits.
            UnaryOp::Not if self.scope().is_rust() => {
                let value = self.lower(operand);
                let flipped = value.with(&mut |operand| match operand {
                    Operand::Value(Class::Integer, _) => integers::complement(&value, true),
                    _ => Ok(Term::truth(value.as_truth()?.negated())),
                });
                Ok(self.checked(&operand.range, flipped))
            }
            UnaryOp::Not => Ok(Term::truth(self.truth(operand).negated())),
            UnaryOp::Complement => {
                let flipped = integers::complement(&self.lower(operand), self.scope().is_rust());
                Ok(self.checked(&operand.range, flipped))
            }
            UnaryOp::Negate => {
                let terms = [&Term::integer(plan::Expr::integer(0)), &self.lower(operand)];
                integers::computed(Op::Subtract, terms, |_, it| signed(it, plan::UnaryOp::Negate))
            }
            UnaryOp::Deref => dereference(&self.quietly(operand)),
            UnaryOp::AddressOf => {
                let named = self.linker_symbol(operand).or_else(|| self.function_named(operand));
                named.map_or_else(|| address_of(&self.quietly(operand)), Ok)
            }
        }
    }

    pub fn binary(&mut self, op: BinaryOp, left: &'a Expr, right: &'a Expr) -> Checked<Term> {
        let op = match op {
            BinaryOp::And => return Ok(Term::truth(self.truth(left).and(self.truth(right)))),
            BinaryOp::Or => return Ok(Term::truth(self.truth(left).or(self.truth(right)))),
            BinaryOp::Implies => {
                return Ok(Term::truth(self.truth(left).negated().or(self.truth(right))));
            }
            _ if let Some(op) = on_integers(op) => op,
            _ => return self.comparison(op, left, right),
        };
        let on_bits = matches!(op, Op::BitAnd | Op::BitXor | Op::BitOr);
        let (left, right) = (self.lower(left), self.lower(right));
        let mut on_operands = |left: &Operand, right: &Operand| match op {
            Op::ShiftLeft | Op::ShiftRight => {
                Ok(Term::integer(left.whole()?.binary(op, right.whole()?)))
            }
            Op::Add if left.is_text() && right.is_text() => {
                Err(Problem::new("texts cannot be joined")
                    .help("use `starts_with`, `ends_with` and `len`".to_owned()))
            }
            _ if on_bits => bitwise(op, left, right),
            _ => pointer_arithmetic(op, left, right).unwrap_or_else(|| arithmetic(op, left, right)),
        };
        match on_bits {
            true => {
                Ok(integers::of_bits(left.with_both(&right, &mut on_operands)?, [&left, &right]))
            }
            false => integers::computed(op, [&left, &right], |left, right| {
                left.with_both(right, &mut { on_operands })
            }),
        }
    }

    /// The address of the function that `expr` names, unless it names a value.
    pub fn function_named(&mut self, expr: &Expr) -> Option<Term> {
        let ExprKind::Name(name) = &expr.kind else { return None };
        self.name(name, &[]).err().and_then(|_| self.scope().function_address(name))
    }
}

/// The plan's operation for one of arithmetic or on bits.
pub fn on_integers(op: BinaryOp) -> Option<Op> {
    Some(match op {
        BinaryOp::Add => Op::Add,
        BinaryOp::Subtract => Op::Subtract,
        BinaryOp::Multiply => Op::Multiply,
        BinaryOp::Divide => Op::Divide,
        BinaryOp::Remainder => Op::Remainder,
        BinaryOp::ShiftLeft => Op::ShiftLeft,
        BinaryOp::ShiftRight => Op::ShiftRight,
        BinaryOp::BitAnd => Op::BitAnd,
        BinaryOp::BitXor => Op::BitXor,
        BinaryOp::BitOr => Op::BitOr,
        _ => return None,
    })
}

/// `-x` or `abs(x)`.
pub fn signed(term: &Term, op: plan::UnaryOp) -> Checked<Term> {
    term.with(&mut |operand| {
        let (class, plan) = match duration::time(&operand).filter(|time| time.scale.clock.is_none())
        {
            Some(time) => (Class::Time(time.scale), time.count),
            None => operand.number()?,
        };
        Ok(Term::Value(if class.is_whole() { Class::Integer } else { class }, plan.unary(op)))
    })
}

fn bitwise(op: Op, left: &Operand, right: &Operand) -> Checked<Term> {
    let are_truths =
        matches!((left, right), (Operand::Value(Class::Bool, _), Operand::Value(Class::Bool, _)));
    Ok(Term::Value(
        if are_truths { Class::Bool } else { Class::Integer },
        meeting(left.whole()?, right).binary(op, meeting(right.whole()?, left)),
    ))
}

/// Two numbers, with a written one rounded to the precision of the other, and the class of their sum.
pub fn balanced(left: &Operand, right: &Operand) -> Checked<(Class, plan::Expr, plan::Expr)> {
    let number = |own: &Operand, other| {
        let (class, plan) = own.number()?;
        Ok((class, if class.is_whole() { meeting(plan, other) } else { plan }))
    };
    let (left, right) = (number(left, right)?, number(right, left)?);
    let is_either = |class: &Class| left.0 == *class || right.0 == *class;
    let class = [Class::Extended, Class::Double, Class::Single, Class::Decimal]
        .into_iter()
        .find(is_either)
        .unwrap_or(Class::Integer);
    let rounded = |(own, plan): (Class, plan::Expr)| match (class, own) {
        (Class::Single, Class::Decimal) => plan.unary(plan::UnaryOp::ToSingle),
        (Class::Single, Class::Integer) if plan.as_integer().is_some() => {
            plan.unary(plan::UnaryOp::ToSingle)
        }
        _ => plan,
    };
    Ok((class, rounded(left), rounded(right)))
}

pub fn arithmetic(op: Op, left: &Operand, right: &Operand) -> Checked<Term> {
    duration::arithmetic(op, left, right).map_or_else(|| on_numbers(op, left, right), Ok)
}

pub fn on_numbers(op: Op, left: &Operand, right: &Operand) -> Checked<Term> {
    let (class, left, right) = balanced(left, right)?;
    let rounded = |plan: plan::Expr| match class {
        Class::Single => plan.unary(plan::UnaryOp::ToSingle),
        _ => plan,
    };
    Ok(Term::Value(class, rounded(rounded(left).binary(op, rounded(right)))))
}

/// The first element of an array, or what a pointer points to, and its address.
pub fn pointee(operand: &Operand) -> Option<(Object, plan::Expr)> {
    match operand {
        Operand::Pointer { pointer, .. } => Some((pointer.target.clone(), pointer.address.clone())),
        Operand::Compound(array, View::Sequence(elements))
            if matches!(array.ty.kind(), Kind::Array { .. }) =>
        {
            Some((elements.first.clone(), array.place.address()))
        }
        _ => None,
    }
}

/// As in C: in steps of what the pointer points to.
fn pointer_arithmetic(op: Op, left: &Operand, right: &Operand) -> Option<Checked<Term>> {
    let ((target, address), other) = match (op, pointee(left)) {
        (Op::Add | Op::Subtract, Some(found)) => (found, right),
        (Op::Add, None) => (pointee(right)?, left),
        _ => return None,
    };
    let step = sized(&target).unwrap_or(Some(1)).map(plan::Expr::integer);
    let step = step.unwrap_or_else(|| {
        plan::Expr::unknown(format!("the size of `{}` is not known", target.ty))
    });
    Some(match (op, pointee(other)) {
        (Op::Subtract, Some((_, start))) => {
            Ok(Term::integer(address.binary(op, start).binary(Op::Divide, step)))
        }
        (_, Some(_)) => Err(Problem::new("two pointers cannot be added")),
        (_, None) => other.whole().map(|count| {
            let moved = address.binary(op, count.binary(Op::Multiply, step));
            Term::Address(Object::computed(target.ty.pointer(), moved, target.era))
        }),
    })
}
