//! Comparisons, `in` and `is`.

use reqprobe_probes::plan::{self, BinaryOp as Op};
use reqprobe_probes::types::{Kind, Object, View};
use reqprobe_requirements::condition::{BinaryOp, Bounds, Expr, ExprKind, Name};
use reqprobe_requirements::did_you_mean;

use super::bytes;
use super::duration::{self, nanoseconds};
use super::globals::{last_segment, listing};
use super::lower::Lowering;
use super::operators::{balanced, pointee};
use super::term::{Class, Operand, Term};
use super::{Checked, Problem};

impl<'a> Lowering<'a> {
    /// Lowers `expr`, in which a bare name may be a variant of what `other` is.
    pub fn lower_like(&mut self, expr: &'a Expr, other: &Term) -> Term {
        let ExprKind::Name(name) = &expr.kind else { return self.lower(expr) };
        if self.local(name).is_some() {
            return self.lower(expr);
        }
        let variants = self.variants_of(other, name);
        if variants.iter().any(|variant| variant == last_segment(name)) {
            return Term::Variant(last_segment(name).to_owned());
        }
        let is_code = |operand| {
            Ok(plan::Expr::integer(
                matches!(operand, Operand::Pointer { pointer, .. } if matches!(pointer.target.ty.kind(), Kind::Function | Kind::Void)),
            ))
        };
        if other.plan(is_code).is_ok_and(|is_code| is_code.as_integer() == Some(1))
            && let Some(function) = self.function_named(expr)
        {
            return function;
        }
        match self.name(name, &variants) {
            Ok(_) => self.lower(expr),
            // What is not known may be of an enum that the binary does not describe.
            Err(_)
                if matches!(other, Term::Unknown(_))
                    && last_segment(name).starts_with(char::is_uppercase) =>
            {
                other.clone()
            }
            problem => self.checked(&expr.range, problem),
        }
    }

    /// The variants of `term`, unless `path` starts with the name of another type.
    fn variants_of(&self, term: &Term, path: &str) -> Vec<String> {
        let named = path.rsplit_once("::").map(|(qualifier, _)| qualifier);
        let mut variants = Vec::new();
        let _ = term.with(&mut |operand| {
            if let Operand::Enumerator(object) | Operand::Compound(object, _) = &operand {
                let is_other = |qualifier: &str| {
                    let is_own = object
                        .ty
                        .family()
                        .split("::")
                        .any(|segment| segment == last_segment(qualifier));
                    !is_own
                        && self
                            .module
                            .types
                            .named(qualifier)
                            .is_some_and(|named| named.family() != object.ty.family())
                };
                variants.extend(
                    operand.variants().into_iter().filter(|_| !named.is_some_and(is_other)),
                );
            }
            Ok(Term::unknown(""))
        });
        variants
    }

    fn may_be_variant(&mut self, name: &str) -> bool {
        let types = &self.module.types;
        let is_enumerator = || !types.enumerators(name).is_empty();
        self.local(name).is_none()
            && (is_enumerator() || !matches!(self.name(name, &[]), Ok(Term::Object(_))))
    }

    pub fn comparison(&mut self, op: BinaryOp, left: &'a Expr, right: &'a Expr) -> Checked<Term> {
        let is_constant = matches!(&left.kind, ExprKind::Name(name) if self.may_be_variant(name));
        let (left, right) = if is_constant {
            let right = self.lower(right);
            (self.lower_like(left, &right), right)
        } else {
            let left = self.lower(left);
            let right = self.lower_like(right, &left);
            (left, right)
        };
        Ok(Term::truth(match op {
            BinaryOp::Equal => equal(&left, &right)?,
            BinaryOp::NotEqual => equal(&left, &right)?.negated(),
            BinaryOp::Less => ordered(Op::Less, &left, &right)?,
            BinaryOp::LessOrEqual => ordered(Op::LessOrEqual, &left, &right)?,
            BinaryOp::Greater => ordered(Op::Less, &right, &left)?,
            _ => ordered(Op::LessOrEqual, &right, &left)?,
        }))
    }

    pub fn in_range(&mut self, value: &'a Expr, bounds: &'a Bounds) -> Checked<Term> {
        let value = self.lower(value);
        let (start, end) =
            (self.lower_like(&bounds.start, &value), self.lower_like(&bounds.end, &value));
        let value = bytes::between(value, [&start, &end])?;
        let below = if bounds.inclusive { Op::LessOrEqual } else { Op::Less };
        Ok(Term::truth(
            ordered(Op::LessOrEqual, &start, &value)?.and(ordered(below, &value, &end)?),
        ))
    }

    pub fn in_list(&mut self, value: &'a Expr, items: &'a [Expr]) -> Term {
        let value = self.lower(value);
        let each = items.iter().map(|item| {
            let is_equal = equal(&value, &self.lower_like(item, &value)).map(Term::truth);
            self.checked(&item.range, is_equal).into_plan()
        });
        Term::truth(plan::Expr::any_of(each.collect::<Vec<_>>()))
    }

    pub fn is(&mut self, value: &'a Expr, variant: &Name) -> Term {
        let (value, name) = (self.lower(value), last_segment(&variant.text));
        let of_wrapper = || {
            let Term::Object(object) = &value else { return None };
            object.wrappers().iter().flat_map(Object::cases).find(|case| case.name == name)
        };
        let holds = value.with(&mut |operand| is_variant(&operand, name).map(Term::truth));
        let holds = holds
            .or_else(|problem| of_wrapper().map(|case| Term::truth(case.holds)).ok_or(problem));
        self.checked(&variant.range, holds)
    }
}

fn is_variant(operand: &Operand, name: &str) -> Checked<plan::Expr> {
    let found = match operand {
        Operand::Enumerator(object) => {
            enumerator(object, name).map(|value| object.number().equals(value))
        }
        Operand::Compound(_, View::Cases(cases)) => {
            let namesakes: Vec<_> = cases
                .iter()
                .filter(|case| case.name == name)
                .map(|case| case.holds.clone())
                .collect();
            (!namesakes.is_empty()).then(|| plan::Expr::any_of(namesakes))
        }
        _ => return Err(operand.is_not("an enum or an optional")),
    };
    found.ok_or_else(|| no_variant(operand, name))
}

pub fn no_variant(operand: &Operand, name: &str) -> Problem {
    let variants = operand.variants();
    let help = did_you_mean(name, &variants).or_else(|| listing("it has", &variants));
    Problem::new(format!("{} has no variant `{name}`", operand.describe())).help(help)
}

pub fn enumerator(object: &Object, name: &str) -> Option<plan::Expr> {
    object
        .ty
        .enumerators()
        .into_iter()
        .find(|(own, _)| own == name)
        .map(|(_, value)| plan::Expr::integer(value))
}

fn mismatch(left: &Operand, right: &Operand) -> Problem {
    let is_optional = |operand: &Operand| operand.variants().iter().any(|name| name == "Some");
    let help = if is_optional(left) || is_optional(right) {
        Some("write `x is None`, or `x is Some && x.0 == …`".to_owned())
    } else if bytes::is_beside_character(left, right) {
        Some(
            r"that character takes several bytes: use `contains`, or a byte such as '\xc3'"
                .to_owned(),
        )
    } else {
        duration::help(left).or_else(|| duration::help(right))
    };
    Problem::new(format!("cannot compare {} with {}", left.describe(), right.describe())).help(help)
}

pub fn equal(left: &Term, right: &Term) -> Checked<plan::Expr> {
    Ok(left
        .with_both(right, &mut |left, right| equal_operands(left, right).map(Term::truth))?
        .into_plan())
}

fn equal_operands(left: &Operand, right: &Operand) -> Checked<plan::Expr> {
    use Operand::{Compound, Enumerator, Pointer, Value, Variant};
    let plan = match (left, right) {
        (Variant(name), other) | (other, Variant(name)) => {
            if let Compound(_, View::Cases(cases)) = other
                && cases
                    .iter()
                    .any(|case| case.name == *name && !case.payload.ty.members().is_empty())
            {
                return Err(Problem::new(format!("the variant `{name}` has a payload"))
                    .help(format!("write `is {name}`")));
            }
            return is_variant(other, name);
        }
        (Enumerator(a), Enumerator(b)) if a.ty.is_rust() && !a.ty.is_same(&b.ty) => None,
        (Value(Class::Bool, truth), Value(Class::Integer, other))
        | (Value(Class::Integer, other), Value(Class::Bool, truth))
            if other.as_integer().is_none() =>
        {
            Some(truth.clone().equals(other.clone().is_set()))
        }
        (Pointer { object: a, .. }, Pointer { object: b, .. })
            if left.is_text() && right.is_text() =>
        {
            a.equals(b)
        }
        (Compound(a, _), Compound(b, _)) => a.equals(b),
        _ => comparable(left, right).map(|(left, right)| left.equals(right)),
    };
    plan.ok_or_else(|| mismatch(left, right))
}

fn ordered(op: Op, left: &Term, right: &Term) -> Checked<plan::Expr> {
    let truth = left.with_both(right, &mut |left, right| {
        let plans = match (left, right) {
            (Operand::Enumerator(object), Operand::Variant(name)) => {
                enumerator(object, name).map(|value| (object.number(), value))
            }
            (Operand::Variant(name), Operand::Enumerator(object)) => {
                enumerator(object, name).map(|value| (value, object.number()))
            }
            _ => match pointee(left).zip(pointee(right)) {
                Some(((_, left), (_, right))) => Some((left, right)),
                None => comparable(left, right),
            },
        };
        plans
            .map(|(left, right)| Term::truth(left.binary(op, right)))
            .ok_or_else(|| mismatch(left, right))
    });
    Ok(truth?.into_plan())
}

/// Two numbers, two durations, two texts or two addresses.
fn comparable(left: &Operand, right: &Operand) -> Option<(plan::Expr, plan::Expr)> {
    if bytes::is_beside_character(left, right) {
        return None;
    }
    if let Ok((_, left, right)) = balanced(left, right) {
        return Some((left, right));
    }
    if let Some(both) = nanoseconds(left).zip(nanoseconds(right)) {
        return Some(both);
    }
    let is_literal = |operand: &Operand| matches!(operand, Operand::Value(Class::Text, _));
    if is_literal(left) || is_literal(right) || (left.is_text() && right.is_text()) {
        return left.text().ok().zip(right.text().ok());
    }
    match (left, right) {
        (Operand::Pointer { pointer: a, .. }, Operand::Pointer { pointer: b, .. }) => {
            // A pointer to a class equals one to any of its bases.
            let as_base = |derived: &Object, base: &Object, address: &plan::Expr| {
                let part = derived.base(&base.ty).filter(|_| !derived.ty.is_same(&base.ty));
                part.map_or(address.clone(), |part| {
                    address.clone().select(part.place.address(), address.clone())
                })
            };
            Some((
                as_base(&a.target, &b.target, &a.address),
                as_base(&b.target, &a.target, &b.address),
            ))
        }
        (Operand::Pointer { .. }, _) | (_, Operand::Pointer { .. }) => {
            left.address().zip(right.address())
        }
        (Operand::Value(Class::Null, a), Operand::Value(Class::Null, b)) => {
            Some((a.clone(), b.clone()))
        }
        _ => None,
    }
}
