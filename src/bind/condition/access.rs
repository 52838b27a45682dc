//! Fields, indexes, `*` and `&`.

use reqprobe_probes::plan;
use reqprobe_probes::types::{Case, Entries, Kind, Link, Object, Place, Types, View, Wanted};
use reqprobe_requirements::condition::{Expr, ExprKind, Name, UnaryOp};
use reqprobe_requirements::did_you_mean;

use super::comparison::equal;
use super::globals::{listing, static_member};
use super::lower::Lowering;
use super::term::{Operand, Term};
use super::{Checked, Problem};

/// A field is looked for through this many pointers and options.
const MAX_HOPS: usize = 8;

impl<'a> Lowering<'a> {
    pub fn field(&mut self, whole: &'a Expr, base: &'a Expr, field: &Name) -> Term {
        if let Some(captured) = capture_name(whole)
            .filter(|_| self.scope().is_rust())
            .and_then(|name| self.captured_part(&name))
        {
            return captured;
        }
        if matches!(&base.kind, ExprKind::Name(name) if name == "this")
            && let Some(inherited) = self.scope().interface().and_then(|it| it.field(&field.text))
        {
            return Term::Object(inherited);
        }
        let base = self.quietly(base);
        let found = field_of(&self.module.types, &base, &field.text, 0);
        let found = self.or_as_real(found, &base, &field.text, |case| Term::Object(case.payload));
        self.checked(&field.range, found)
    }

    fn captured_part(&mut self, name: &str) -> Option<Term> {
        let is_shadowed =
            matches!(self.scope().local(name.split("__").next()?), Some(Term::Object(_)));
        self.scope().local(name).filter(|term| !is_shadowed && matches!(term, Term::Object(_)))
    }

    pub fn index(&mut self, base: &'a Expr, index: &'a Expr) -> Checked<Term> {
        let base = self.quietly(base);
        let key = base.with(&mut |operand| match container(operand) {
            Operand::Compound(_, View::Keyed(entries)) => Ok(Term::Object(entries.key)),
            _ => Ok(Term::integer(plan::Expr::integer(0))),
        })?;
        let index = self.lower_like(index, &key);
        base.with(&mut |operand| element(operand, &index))
    }
}

/// Rust calls the part `a.b` that a closure captured `a__b`.
fn capture_name(path: &Expr) -> Option<String> {
    match &path.kind {
        ExprKind::Name(name) => Some(name.clone()),
        ExprKind::Field { base, field } => Some(format!("{}__{}", capture_name(base)?, field.text)),
        ExprKind::Unary { op: UnaryOp::Deref, operand } => capture_name(operand),
        _ => None,
    }
}

/// What a pointer to a library's container points to; any other operand as it is.
pub fn container(operand: Operand) -> Operand {
    let Operand::Pointer { pointer, .. } = &operand else { return operand };
    match pointer.target.held() {
        (object, view @ (View::Sequence(_) | View::Keyed(_)))
            if !matches!(pointer.target.ty.kind(), Kind::Array { .. }) =>
        {
            Operand::Compound(object, view)
        }
        _ => operand,
    }
}

/// `key`, for a look-up among `entries`.
pub fn wanted_key(entries: &Entries, key: &Term) -> Checked<Wanted> {
    Ok(Wanted {
        is_it: equal(&Term::Object(entries.key.clone()), key)?,
        integer: key.as_whole().ok(),
        text: key.plan(|operand| operand.text()).ok(),
    })
}

fn element(operand: Operand, index: &Term) -> Checked<Term> {
    let is_raw = matches!(&operand, Operand::Pointer { object, .. } if object.ty.is_scalar());
    let object = match if is_raw { operand } else { container(operand) } {
        Operand::Pointer { pointer, .. } => {
            return Ok(Term::Object(
                sized(&pointer.target)
                    .and(index.as_whole())
                    .map(|index| pointer.elements().element(index))?,
            ));
        }
        Operand::Compound(object, View::Sequence(_) | View::Keyed(_)) => object,
        other => return Err(other.is_not("something that has elements")),
    };
    let (object, shared) = object.share();
    let element = match object.view() {
        View::Sequence(sequence) => sequence.element(index.as_whole()?),
        View::Keyed(entries) => {
            let value = entries.value.as_ref().ok_or_else(|| {
                Problem::new("a set has no values").help("use `contains`".to_owned())
            })?;
            let wanted = wanted_key(&entries, index)?;
            let found = entries.find(value, &wanted, &"the map has no such key".into());
            match entries.keys.repeat {
                true => {
                    let is_alone = entries
                        .count(wanted.is_it)
                        .binary(plan::BinaryOp::Less, plan::Expr::integer(2));
                    found.only_if(&is_alone, &"the map has several values for that key".into())
                }
                false => found,
            }
        }
        _ => object,
    };
    Ok(Term::Object(shared.close_object(element)))
}

/// The size of what a pointer points to.
pub fn sized(target: &Object) -> Checked<Option<u64>> {
    match target.ty.kind() {
        Kind::Void | Kind::Function => {
            Err(Problem::new(format!("a pointer to `{}` points to no value", target.ty))
                .help("cast it first, as in `*(p as *u32)`".to_owned()))
        }
        _ => Ok(target.ty.size()),
    }
}

fn field_of(types: &Types, base: &Term, name: &str, hops: usize) -> Checked<Term> {
    let inner = base.with(&mut |operand| match &operand {
        Operand::Pointer { pointer, .. } if hops < MAX_HOPS => {
            sized(&pointer.target)?;
            field_of(types, &Term::Object(pointer.target.clone()), name, hops + 1)
        }
        Operand::Compound(_, View::Cases(cases)) => {
            payload_field(cases, name).map(Ok).unwrap_or_else(|| {
                let some = cases
                    .iter()
                    .find(|case| case.name == "Some")
                    .and_then(|case| case.payload.field("0"));
                let within = some
                    .filter(|_| hops < MAX_HOPS)
                    .map(|some| field_of(types, &Term::Object(some), name, hops + 1));
                within.unwrap_or_else(|| Err(no_field(&operand, name)))
            })
        }
        Operand::Compound(object, _) => {
            let found = object
                .field(name)
                .or_else(|| static_member(types, &object.ty, name, object.era.beyond()));
            found.map(Term::Object).ok_or_else(|| no_field(&operand, name))
        }
        _ => Err(no_field(&operand, name)),
    });
    inner.or_else(|problem| wrapper_field(base, name).ok_or(problem))
}

/// A field of a wrapper itself, such as the `0` of `Wrapping` or a variant of `Cow`.
fn wrapper_field(base: &Term, name: &str) -> Option<Term> {
    let Term::Object(object) = base else { return None };
    object.wrappers().into_iter().find_map(|wrapper| {
        wrapper.field(name).map(Term::Object).or_else(|| payload_field(&wrapper.cases(), name))
    })
}

fn payload_field(cases: &[Case], name: &str) -> Option<Term> {
    if let Some(case) = cases.iter().find(|case| case.name == name) {
        return Some(Term::Object(case.payload.clone()));
    }
    let mut options: Vec<_> = cases
        .iter()
        .filter_map(|case| Some((case.holds.clone(), case.payload.field(name)?)))
        .collect();
    if options.len() > 1 {
        Some(Term::either(options))
    } else {
        options.pop().map(|(_, only)| Term::Object(only))
    }
}

/// The names that may follow a dot.
pub fn field_names(operand: &Operand) -> Vec<String> {
    match operand {
        Operand::Pointer { pointer, .. } => pointer.target.held().0.ty.field_names(),
        Operand::Compound(object, View::Record) => object.ty.field_names(),
        Operand::Compound(_, View::Cases(cases)) => {
            let mut fields: Vec<_> =
                cases.iter().flat_map(|case| case.payload.ty.field_names()).collect();
            fields.sort();
            fields.dedup();
            [fields, operand.variants()].concat()
        }
        _ => Vec::new(),
    }
}

fn no_field(operand: &Operand, name: &str) -> Problem {
    let names = field_names(operand);
    let is_length = matches!(name, "len" | "size" | "length")
        && matches!(operand, Operand::Compound(_, View::Sequence(_) | View::Keyed(_)));
    let help =
        if is_length { Some("write `len(…)`".to_owned()) } else { did_you_mean(name, &names) };
    Problem::new(format!("{} has no field `{name}`", operand.describe()))
        .help(help.or_else(|| listing("it has", &names)))
}

pub fn dereference(term: &Term) -> Checked<Term> {
    let object = match term {
        Term::Choice(options) => return Term::each(options, dereference),
        Term::Object(object) | Term::Address(object) => Some(object),
        _ => None,
    };
    // Rust's `*` takes one reference off, even from a raw pointer; C++ has no word for that.
    let inner = object.and_then(|object| match object.view() {
        View::Holds(inner) => Some((
            inner,
            object.ty.is_rust()
                && matches!(object.ty.kind(), Kind::Pointer(Link::Shared | Link::Owned)),
        )),
        _ => None,
    });
    if let Some((inner, true)) = inner {
        return Ok(Term::Object(inner));
    }
    term.with(&mut |operand| match (&operand, &inner) {
        (Operand::Pointer { pointer, .. }, _) => {
            sized(&pointer.target).map(|_| Term::Object(pointer.target.clone()))
        }
        (Operand::Compound(object, View::Cases(cases)), _) if !object.ty.is_rust() => {
            let values: Vec<_> = cases.iter().filter(|case| case.name != "Err").cloned().collect();
            payload_field(&values, "0").ok_or_else(|| operand.is_not("a pointer"))
        }
        (Operand::Compound(object, View::Sequence(array)), None) if !object.ty.is_rust() => {
            Ok(Term::Object(array.element(plan::Expr::integer(0))))
        }
        (_, Some(_)) => Ok(term.clone()),
        (Operand::Compound(object, _), None)
            if object.ty.is_rust() && object.ty.name().starts_with(['&', 'B']) =>
        {
            Ok(term.clone())
        }
        _ => Err(operand.is_not("a pointer")),
    })
}

pub fn address_of(term: &Term) -> Checked<Term> {
    match term {
        Term::Unknown(_) => Ok(term.clone()),
        Term::Choice(options) => Term::each(options, address_of),
        Term::Object(object) => {
            // A reference stands for what it refers to.
            let mut referents = object.wrappers().into_iter();
            let object = referents
                .find(|inner| inner.ty.kind() != Kind::Pointer(Link::Shared))
                .unwrap_or_else(|| object.clone());
            let place = match &object.place {
                Place::Memory(_, address) => Place::Bits(address.clone()),
                Place::Missing(_) => object.place.clone(),
                other => Place::PointerTo(other.clone().into()),
            };
            Ok(Term::Address(Object { ty: object.ty.pointer(), place, era: object.era }))
        }
        _ => Err(Problem::new("only a value of the program has an address")),
    }
}
