//! Comparisons, `in` and `is`.

use reqprobe_probes::plan::{self, BinaryOp as Op};
use reqprobe_probes::types::{Collation, Kind, Object, Pointer, View};
use reqprobe_requirements::condition::{BinaryOp, Bounds, Expr, ExprKind, Name, Special};
use reqprobe_requirements::did_you_mean;

use super::bytes;
use super::duration;
use super::globals::{last_segment, listing};
use super::integers::{check_literal, in_both_readings};
use super::lower::{Lowering, is_enumerator};
use super::meaning::disputed;
use super::operators::{balanced, pointee};
use super::term::{Class, Operand, Term};
use super::{Checked, Problem};

const LONG_OR_DOUBLE: &str = "the `long double` differs from the literal only past the digits of a `double`; write `x as double` to round it, or `0.1 as long double` to keep it";

/// Whether `term`, which `name` was lowered to, is a macro, a constant or an enumerator.
fn is_fixed(term: &Term, name: &str) -> bool {
    matches!(term, Term::Value(..) | Term::Computed(_)) || is_enumerator(term, name)
}

impl<'a> Lowering<'a> {
    /// Lowers `expr`, in which a bare name may be a variant of what `other` is.
    pub fn lower_like(&mut self, expr: &'a Expr, other: &Term) -> Term {
        let ExprKind::Name(name) = &expr.kind else { return self.lower(expr) };
        if self.local(name).is_some() {
            return self.lower(expr);
        }
        let variants = self.variants_of(other, name);
        if variants.iter().any(|variant| variant == last_segment(name)) {
            return match self.scope().is_own_rust_value(name) {
                true => disputed(name),
                false => Term::Variant(last_segment(name).to_owned()),
            };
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
                        && self.scope().type_named(qualifier).map_or(true, |named| {
                            named.is_some_and(|named| named.family() != object.ty.family())
                        })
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

    pub fn comparison(&mut self, op: BinaryOp, first: &'a Expr, second: &'a Expr) -> Checked<Term> {
        let is_constant = matches!(&first.kind, ExprKind::Name(name) if self.may_be_variant(name));
        let (left, right) = if is_constant {
            let right = self.lower(second);
            (self.lower_like(first, &right), right)
        } else {
            let left = self.lower(first);
            let right = self.lower_like(second, &left);
            (left, right)
        };
        let (op, terms) = match op {
            BinaryOp::Less => (Op::Less, [&left, &right]),
            BinaryOp::LessOrEqual => (Op::LessOrEqual, [&left, &right]),
            BinaryOp::Greater => (Op::Less, [&right, &left]),
            BinaryOp::GreaterOrEqual => (Op::LessOrEqual, [&right, &left]),
            _ => {
                self.check_thread_name(first, second).and(self.check_thread_name(second, first))?;
                self.check_literal(&left, second, &right)?;
                self.check_literal(&right, first, &left)?;
                let is_equal = equal(&left, &right)?;
                return Ok(Term::truth(if op == BinaryOp::Equal {
                    is_equal
                } else {
                    is_equal.negated()
                }));
            }
        };
        in_both_readings(terms, |[left, right]| ordered(op, left, right)).map(Term::truth)
    }

    /// Whether `name` is a macro or an enumerator.
    fn is_constant(&self, name: &str) -> bool {
        let scope = self.scope();
        scope.local(name).is_none()
            && scope.global(name, &[]).is_ok_and(|term| is_fixed(&term, name))
    }

    /// A mistake if `thread` is `$thread`, and `name` is none that Linux would give for it.
    fn check_thread_name(&self, thread: &Expr, name: &Expr) -> Checked<()> {
        const LONGEST: usize = 15;
        let (ExprKind::Special(Special::Thread), ExprKind::Text(name)) = (&thread.kind, &name.kind)
        else {
            return Ok(());
        };
        let binary = self.module.binary();
        if binary.architecture().is_firmware() {
            Ok(())
        } else if name.len() > LONGEST {
            let kept = &name[..name.floor_char_boundary(LONGEST)];
            let problem =
                Problem::new(format!("Linux keeps only {LONGEST} bytes of a thread's name"));
            Err(problem.help(format!("write {kept:?}")))
        } else if name == "main" && self.scope().is_rust() && !binary.path().ends_with("main") {
            let problem = Problem::new("Linux does not know Rust's main thread as `main`");
            Err(problem.help("write the name of the program's file".to_owned()))
        } else {
            Ok(())
        }
    }

    /// A mistake if `written`, which was lowered to `term`, is a constant that `value` cannot be.
    /// A variable is none, even where the optimiser knows its value.
    pub fn check_literal(&self, value: &Term, written: &Expr, term: &Term) -> Checked<()> {
        use ExprKind::{Binary, Char, Float, Integer, Name, Unary};
        let is_literal = match &written.kind {
            Name(name) => is_fixed(term, name),
            _ => !written.any(&mut |part| match &part.kind {
                Name(name) => !self.is_constant(name),
                kind => {
                    !matches!(kind, Integer(_) | Float(_) | Char(_) | Unary { .. } | Binary { .. })
                }
            }),
        };
        let quoted = self.condition.quote(written);
        match &written.kind {
            _ if !is_literal => Ok(()),
            Binary { .. } => check_literal(value, term, &format!("({quoted})")),
            _ => check_literal(value, term, quoted),
        }
    }

    pub fn in_range(&mut self, value: &'a Expr, bounds: &'a Bounds) -> Checked<Term> {
        let value = self.lower(value);
        let (start, end) =
            (self.lower_like(&bounds.start, &value), self.lower_like(&bounds.end, &value));
        let value = bytes::between(value, [&start, &end])?;
        let below = if bounds.inclusive { Op::LessOrEqual } else { Op::Less };
        let is_within = in_both_readings([&start, &value, &end], |[start, value, end]| {
            Ok(ordered(Op::LessOrEqual, start, value)?.and(ordered(below, value, end)?))
        });
        is_within.map(Term::truth)
    }

    pub fn in_list(&mut self, value: &'a Expr, items: &'a [Expr]) -> Term {
        let value = self.lower(value);
        let each = items.iter().map(|item| {
            let term = self.lower_like(item, &value);
            let is_equal =
                self.check_literal(&value, item, &term).and_then(|()| equal(&value, &term));
            self.checked(&item.range, is_equal.map(Term::truth)).into_plan()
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
        let holds = self.or_as_real(holds, &value, &variant.text, |case| Term::truth(case.holds));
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
        _ => {
            return Err(operand
                .is_not(&format!("an enum, an optional or an object that may be a `{name}`")));
        }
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
        (Enumerator(a), Enumerator(b)) => a.equals(b),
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
        (Pointer { pointer, .. }, array) | (array, Pointer { pointer, .. })
            if left.is_text()
                && right.is_text()
                && let Some(start) = decayed(array) =>
        {
            pointer.equals_text(&start)
        }
        (Compound(a, _), Compound(b, _)) => a.equals(b),
        (Compound(function, _), Value(Class::Null, _))
        | (Value(Class::Null, _), Compound(function, _)) => {
            function.has_callee().map(plan::Expr::negated)
        }
        _ => compared(Op::Equal, left, right),
    };
    plan.ok_or_else(|| mismatch(left, right))
}

/// The pointer that an array of C stands for.
fn decayed(operand: &Operand) -> Option<Pointer> {
    let Operand::Compound(array, View::Sequence(elements)) = operand else { return None };
    Pointer::decayed(elements).filter(|_| matches!(array.ty.kind(), Kind::Array { .. }))
}

fn ordered(op: Op, left: &Term, right: &Term) -> Checked<plan::Expr> {
    let truth = left.with_both(right, &mut |left, right| {
        if let (Operand::Enumerator(object), Operand::Enumerator(_) | Operand::Variant(_))
        | (Operand::Variant(_), Operand::Enumerator(object)) = (left, right)
            && object.ty.has_own_order()
        {
            return Ok(Term::unknown(format!(
                "`{}` has an order of its own; compare `x as i64` for that of its numbers, or use a query",
                object.ty
            )));
        }
        let plans = match (left, right) {
            (Operand::Enumerator(object), Operand::Variant(name)) => {
                enumerator(object, name).map(|value| (object.number(), value))
            }
            (Operand::Variant(name), Operand::Enumerator(object)) => {
                enumerator(object, name).map(|value| (value, object.number()))
            }
            (Operand::Pointer { .. }, _) | (_, Operand::Pointer { .. }) => {
                pointee(left).zip(pointee(right)).map(|((_, left), (_, right))| (left, right))
            }
            _ => None,
        };
        let plan = plans.map(|(left, right)| left.binary(op, right));
        plan.or_else(|| compared(op, left, right))
            .map(Term::truth)
            .ok_or_else(|| mismatch(left, right))
    });
    Ok(truth?.into_plan())
}

/// The comparison `op` of two times, two numbers, two texts or two addresses.
fn compared(op: Op, left: &Operand, right: &Operand) -> Option<plan::Expr> {
    if bytes::is_beside_character(left, right) {
        return None;
    }
    if duration::time(left).and(duration::time(right)).is_some() {
        return duration::comparable(left, right).map(|(left, right)| left.binary(op, right));
    }
    if let Ok((class, own, other)) = balanced(left, right) {
        let exact = own.clone().binary(op, other.clone());
        let is_written = |operand: &Operand| matches!(operand, Operand::Value(Class::Decimal, _));
        if class != Class::Extended || !(is_written(left) || is_written(right)) {
            return Some(exact);
        }
        // `0.1` is a `double` in C, and may be meant as `0.1L`.
        let [own, other] = [own, other].map(|plan| plan.unary(plan::UnaryOp::ToDouble));
        return Some(exact.agreeing(own.binary(op, other), LONG_OR_DOUBLE));
    }
    let is_literal = |operand: &Operand| matches!(operand, Operand::Value(Class::Text, _));
    let collation = |operand: &Operand| match operand {
        Operand::Compound(_, View::Sequence(text)) => text.collation,
        _ => Collation::Bytes,
    };
    match (left, right) {
        (
            Operand::Compound(_, View::Sequence(own)),
            Operand::Compound(_, View::Sequence(other)),
        ) if left.is_text() && right.is_text() => own.compare_text(op, other),
        _ if is_literal(left) || is_literal(right) || (left.is_text() && right.is_text()) => {
            let collation = collation(left).max(collation(right));
            Some(collation.compare(op, left.text().ok()?, right.text().ok()?))
        }
        _ => addresses(left, right).map(|(left, right)| left.binary(op, right)),
    }
}

fn addresses(left: &Operand, right: &Operand) -> Option<(plan::Expr, plan::Expr)> {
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
