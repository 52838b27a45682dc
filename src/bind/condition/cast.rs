//! `value as Type`.

use reqprobe_probes::plan::{self, BinaryOp, UnaryOp};
use reqprobe_probes::types::{Era, Kind, Object, Type};
use reqprobe_requirements::condition::{Expr, TypeName};
use reqprobe_requirements::did_you_mean;

use super::globals::last_segment;
use super::integers::for_cast;
use super::lower::Lowering;
use super::operators::pointee;
use super::term::{Class, Operand, Term, class_of};
use super::{Checked, Problem};

impl<'a> Lowering<'a> {
    pub fn cast(&mut self, value: &'a Expr, to: &TypeName) -> Checked<Term> {
        let (value, name) = (self.lower(value), to.name.text.as_str());
        let (binary, scope) = (self.module.binary(), self.scope());
        if name == "char" && to.pointers == 0 && scope.is_rust() {
            return Ok(Term::Value(Class::Character, value.as_whole()?));
        }
        let Some(named) = scope.type_named(name)? else {
            if self.module.sources.has_constant(binary, scope.function, last_segment(name)) {
                return Ok(Term::unknown(format!(
                    "the type `{name}` is in the source, but not in the debug information"
                )));
            }
            let problem = Problem::new(format!("there is no type `{name}`"))
                .help(did_you_mean(name, binary.type_names()));
            return Ok(self.checked(&to.name.range, Err(problem)));
        };
        let ty = (0..to.pointers).fold(named, |ty, _| ty.pointer());
        let width = ty.size().filter(|_| !matches!(ty.kind(), Kind::Float(_)));
        for_cast(value, width).with(&mut |operand| {
            let cannot = || Problem::new(format!("cannot cast {} to `{ty}`", operand.describe()));
            match ty.kind() {
                Kind::Pointer(_) => to_pointer(&operand, &ty, self.era).ok_or_else(cannot),
                _ if ty.is_scalar() => to_number(&operand, &ty, self.era).ok_or_else(cannot),
                _ => Err(cannot().help(format!("cast its address, as in `*(&x as *{ty})`"))),
            }
        })
    }
}

fn to_pointer(operand: &Operand, ty: &Type, era: Era) -> Option<Term> {
    let address = operand.address()?;
    let Some((source, _)) = pointee(operand).filter(|(source, _)| !source.ty.is_same(ty.target()))
    else {
        return Some(Term::Object(Object::computed(ty.clone(), address, era)));
    };
    // Between a class and its base, the address moves as in a `static_cast`.
    let moved = source.base(ty.target()).map(|base| base.place.address()).or_else(|| {
        let derived = Object::computed(ty.clone(), plan::Expr::integer(1), era).receiver();
        let distance = derived.base(&source.ty)?.place.address().offset(-1);
        let distance = distance.as_integer().map_or_else(
            || plan::Expr::unknown("a virtual base cannot be cast down"),
            plan::Expr::integer,
        );
        Some(address.clone().binary(BinaryOp::Subtract, distance))
    });
    let address = moved.map_or(address.clone(), |moved| address.clone().select(moved, address));
    Some(Term::Object(Object::computed(ty.clone(), address, era)))
}

fn to_number(operand: &Operand, ty: &Type, era: Era) -> Option<Term> {
    let (class, plan) =
        operand.number().ok().or_else(|| Some((Class::Integer, pointee(operand)?.1)))?;
    let width = u8::try_from(ty.size()?.saturating_mul(8)).ok()?;
    let wrapped = || {
        let whole =
            if class.is_float() { plan.clone().unary(UnaryOp::Truncate) } else { plan.clone() };
        let wrapped = whole.clone().bits(0, width, ty.is_signed());
        // The languages disagree on a float that does not fit.
        match class.is_float() {
            true => wrapped
                .clone()
                .only_if(wrapped.equals(whole), format!("the number does not fit in `{ty}`")),
            false => wrapped,
        }
    };
    Some(match ty.kind() {
        Kind::Bool => Term::truth(plan.is_set()),
        Kind::Float(format) => {
            Term::Value(Class::of_float(format), plan.unary(UnaryOp::rounding_to(format)))
        }
        Kind::Enumeration { .. } | Kind::Integer { .. } => {
            Term::Object(Object::computed(ty.clone(), wrapped(), era))
        }
        _ => Term::Value(class_of(ty), wrapped()),
    })
}
