//! The values that stubs and mocks write into the target.

use reqprobe_probes::address::Address;
use reqprobe_probes::machine::Register;
use reqprobe_probes::plan::{
    self, BinaryOp, Effect, Evaluated, FloatFormat, Interpreter, Op, UnaryOp, When,
};
use reqprobe_probes::types::{
    Construction, Convention, Era, Kind, Link, Member, Object, Passing, Piece, Place, Scale,
    Signature, Time, Type, View, has_assumed_result, is_declared_noreturn, never_returns,
};
use reqprobe_requirements::condition::{Condition, Expr, ExprKind};

use super::comparison::{enumerator, no_variant};
use super::duration;
use super::globals::last_segment;
use super::lower::Lowering;
use super::operators::pointee;
use super::registers::Registers;
use super::site::Extent;
use super::term::{Class, Operand, Term};
use super::{Checked, Problem};

/// The largest value that is copied whole.
const MAX_COPY: u64 = 4096;

pub(super) const UNOPTIMISED_OR_TRUSTED: &str =
    "pass `--trust-optimised`, or build without optimisation";

/// What to write, and where.
#[derive(Default)]
pub struct Writes {
    pub(super) registers: Vec<(Register, plan::Expr)>,
    /// See [`Effect::borrowed`].
    pub(super) borrowed: Vec<Register>,
    /// Addresses, numbers of bytes, and their bits.
    pub(super) memory: Vec<(plan::Expr, u64, plan::Expr)>,
}

/// Some bytes of a value that is being built: their offset, their number and their bits.
pub(super) type Field = (u64, u64, plan::Expr);

impl Writes {
    fn unknown(reason: impl Into<plan::Reason>) -> Self {
        Self {
            memory: vec![(plan::Expr::unknown(reason), 0, plan::Expr::integer(0))],
            ..Self::default()
        }
    }

    fn at(address: &plan::Expr, fields: Vec<Field>) -> Self {
        let memory = fields
            .into_iter()
            .map(|(offset, size, bits)| (address.clone().offset(offset), size, bits));
        Self { memory: memory.collect(), ..Self::default() }
    }

    pub fn evaluate(&self, interpreter: &mut Interpreter) -> Evaluated<Effect> {
        let mut effect = Effect { borrowed: self.borrowed.clone(), ..Effect::default() };
        for (register, bits) in &self.registers {
            effect.registers.push((*register, interpreter.integer(bits)?.cast_unsigned()));
        }
        for (address, size, bits) in &self.memory {
            let bytes =
                interpreter.integer(bits)?.to_le_bytes().into_iter().take(*size as usize).collect();
            effect.memory.push((Address(interpreter.address(address)?), bytes));
        }
        Ok(effect)
    }
}

impl<'a> Lowering<'a> {
    /// What makes the function return `value`.
    pub fn returning(&mut self, value: &'a Expr) -> Checked<Writes> {
        let function = self.function().filter(|_| matches!(self.site.extent, Extent::Function));
        let function =
            function.ok_or_else(|| Problem::new("only a whole function can be made to return"))?;
        if self.site.is_future {
            let help =
                "stub a function that it calls, or give its arguments other values with `set`";
            return Err(
                Problem::new("an async function cannot be made to return").help(help.to_owned())
            );
        }
        let signature = Signature::of(&self.module.types, function);
        let refused = |why: &str| {
            Problem::new(format!(
                "`{}` cannot be made to return a value: {why}",
                function.name().unwrap_or("the function")
            ))
            .help("build without optimisation".to_owned())
        };
        if let Some(why) = self.module.lost_result(function, &signature) {
            return Err(refused(why));
        }
        if is_declared_noreturn(function) {
            let help = "stub the function that decides to call it".to_owned();
            return Err(refused("it is declared never to return").help(help));
        }
        let is_guard = |ty: &&Type| {
            let name = ty.family().rsplit("::").next().unwrap_or_default();
            ty.is_rust() && (name.ends_with("Guard") || matches!(name, "Ref" | "RefMut"))
        };
        if let Some(guard) = signature.parameters.iter().find(is_guard) {
            let why = format!("it owns a `{guard}`, which would never be dropped");
            return Err(refused(&why).help("stub a function that it calls".to_owned()));
        }
        let (binary, ty) = (self.module.binary(), &signature.result);
        if let Some(code) = binary.function(function.id()).filter(|_| function.is_optimised()) {
            if never_returns(binary, &code) {
                return Err(refused("the optimiser knows that it never returns"));
            }
            if ty.size().is_some_and(|size| size > 0) && has_assumed_result(binary, &code, ty) {
                return Err(refused(
                    "its result is always the same, and the optimiser has a caller do without it",
                ));
            }
        }
        let size = ty.size().unwrap_or(0);
        let obstacle = self
            .site
            .view(false, &[])
            .and_then(|it| self.module.placer.obstacle_to_returning(it, size));
        if let Some(why) = obstacle {
            return Err(refused(why).help(UNOPTIMISED_OR_TRUSTED.to_owned()));
        }
        let mut fields = self.build(value, ty, 0);
        let convention = Convention::c(self.module.binary());
        match self
            .module
            .by_convention(function, |convention| convention.result(ty))
            .map_err(|why| refused(&why).help(None))?
        {
            Passing::Memory => {
                let room = self.result_address(function, When::Now).ok_or_else(|| {
                    refused("the address of its result is lost in its prologue").help(None)
                })?;
                let registers = convention
                    .returned_pointer()
                    .map(|register| (register, room.clone()))
                    .into_iter()
                    .collect();
                Ok(Writes { registers, ..Writes::at(&room, fields) })
            }
            Passing::Registers(parts) => {
                // Padding is zero.
                let is_free = |byte: &u64| {
                    !fields.iter().any(|(offset, size, _)| {
                        (*offset..offset.saturating_add(*size)).contains(byte)
                    })
                };
                let padding: Vec<_> = (0..ty.size().unwrap_or(0))
                    .filter(is_free)
                    .map(|byte| (byte, 1, plan::Expr::integer(0)))
                    .collect();
                fields.extend(padding);
                let pieces = fields.into_iter().map(|(offset, size, bits)| Piece {
                    start: 8 * offset,
                    width: 8 * size,
                    place: Place::Bits(bits),
                });
                let whole = Place::Pieces(pieces.collect());
                Ok(Writes {
                    registers: parts
                        .iter()
                        .map(|part| (part.register, part.extended(&whole, ty)))
                        .collect(),
                    ..Writes::default()
                })
            }
        }
    }

    /// What sets `place` to `value`.
    pub fn assigning(&mut self, place: &'a Condition, value: &'a Expr) -> Writes {
        let (placer, view) = (&self.module.placer, self.site.view(false, &[]));
        let (module, site, mut bytes) = (self.module, self.site, None);
        let target = self.place(place, |term| match term {
            Term::Unknown(_) => Ok(term),
            Term::Object(object) => match object.held().0 {
                held if matches!(held.place, Place::Memory(..) | Place::Missing(_)) => {
                    let (address, size) = (held.place.address(), held.ty.size().unwrap_or(1));
                    match view.and_then(|view| placer.obstacle_to_writing(view, &address, size)) {
                        Some(why) => Err(Problem::new(why).help(UNOPTIMISED_OR_TRUSTED.to_owned())),
                        None => Ok(Term::Object(held)),
                    }
                }
                held => {
                    bytes = Some(Registers::of_argument(module, site, &held)?);
                    Ok(Term::Object(held))
                }
            },
            _ => Err(Problem::new("this is not a place that can be set")),
        });
        match target {
            Term::Object(target) => {
                let fields = self.build(value, &target.ty, 0);
                match bytes {
                    Some(bytes) => {
                        bytes.set(fields, &target.ty, matches!(place.expr.kind, ExprKind::Name(_)))
                    }
                    None => Writes::at(&target.place.address(), fields),
                }
            }
            other => Writes::unknown(other.never_known().unwrap_or_default()),
        }
    }

    /// The bytes of `value` as a `ty` that starts at `offset`.
    fn build(&mut self, value: &'a Expr, ty: &Type, offset: u64) -> Vec<Field> {
        let like = Term::Object(Object::computed(ty.clone(), plan::Expr::integer(0), Era::Present));
        let fields = match &value.kind {
            ExprKind::Unit if ty.size() == Some(0) => Ok(Vec::new()),
            ExprKind::Unit => {
                Err(Problem::new(format!("a value of type `{ty}` is needed here, not `()`")))
            }
            ExprKind::Construct { variant, arguments } => {
                self.variant(last_segment(&variant.text), arguments, ty)
            }
            _ => match self.lower_like(value, &like) {
                Term::Variant(name) if !ty.is_scalar() => self.variant(&name, &[], ty),
                term => fields_of(&term, ty),
            },
        };
        match fields {
            Ok(fields) => fields
                .into_iter()
                .map(|(start, size, bits)| (start.saturating_add(offset), size, bits))
                .collect(),
            Err(problem) => vec![(offset, 1, self.checked(&value.range, Err(problem)).into_plan())],
        }
    }

    fn variant(&mut self, name: &str, arguments: &'a [Expr], ty: &Type) -> Checked<Vec<Field>> {
        let Some(Construction { payload, mark }) = ty.construction(name) else {
            let (object, view) =
                Object::computed(ty.clone(), plan::Expr::integer(0), Era::Present).held();
            return Err(no_variant(&Operand::Compound(object, view), name));
        };
        if payload.len() != arguments.len() {
            return Err(Problem::new(format!("`{name}` takes {} value(s)", payload.len())));
        }
        let mut fields: Vec<_> = mark.into_iter().collect();
        for (member, argument) in payload.iter().zip(arguments) {
            fields.extend(self.build(argument, &member.ty, member.offset / 8));
        }
        Ok(fields)
    }
}

fn fields_of(term: &Term, ty: &Type) -> Checked<Vec<Field>> {
    let size = ty.size().unwrap_or(0);
    match (term, ty.kind()) {
        (_, Kind::Void) => {
            Err(Problem::new("the function returns nothing").help("write `()`".to_owned()))
        }
        (Term::Unknown(reason), _) => Ok(vec![(0, 1, plan::Expr::unknown(reason.clone()))]),
        _ if ty.is_scalar() => Ok(vec![(0, size, scalar_bits(term, ty)?)]),
        _ if let Some(fields) = time_fields(term, ty)? => Ok(fields),
        (Term::Value(Class::Text, text), Kind::Array { .. }) if ty.target().is_byte() => match text
            .op()
        {
            Op::Text(text) if (text.len() as u64) < size => Ok((0..)
                .zip(text.iter().chain(&[0]))
                .map(|(at, byte)| (at, 1, plan::Expr::integer(*byte)))
                .collect()),
            _ => Err(Problem::new(format!("only a written text that fits can be put in `{ty}`"))),
        },
        (Term::Object(object), _)
            if object.held().0.ty.is_same(ty) && ty.is_plain() && size <= MAX_COPY =>
        {
            let source = object.held().0;
            let word = |at: u64| {
                (
                    at,
                    (size - at).min(8),
                    source.place.slice(8 * at, 8 * (size - at).min(8)).integer(
                        0,
                        8 * (size - at).min(8),
                        false,
                    ),
                )
            };
            Ok((0..size).step_by(8).map(word).collect())
        }
        _ => {
            let help = match ty.variants().iter().find(|variant| !variant.payload.members().is_empty()) {
                Some(variant) => format!("name a variant, as in `{}(…)`", variant.name),
                None => "a stub can give numbers, truth values, pointers, enums, and variants that hold these".to_owned(),
            };
            Err(Problem::new(format!("this cannot be made into a value of type `{ty}`")).help(help))
        }
    }
}

/// The bytes of `term` in the unit of `ty`, if that is a duration.
fn time_fields(term: &Term, ty: &Type) -> Checked<Option<Vec<Field>>> {
    let value = Object::computed(ty.clone(), plan::Expr::integer(0), Era::Present);
    let View::Time(Time { scale: scale @ Scale { clock: None, .. }, .. }) = value.view() else {
        return Ok(None);
    };
    let count = term.plan(|operand| match duration::time(&operand) {
        Some(time) if time.scale.clock.is_none() => Ok(time.count_in(scale)),
        _ if scale.is_count => Ok(operand.number()?.1),
        _ => Err(operand.is_not("a duration")),
    })?;
    let field = |(member, count): (Member, plan::Expr)| {
        let bits = scalar_bits(&Term::Value(Class::of_count(scale), count), &member.ty)?;
        Ok((member.offset / 8, member.ty.size().unwrap_or(0), bits))
    };
    value.time_members(&count).map(|members| members.into_iter().map(field).collect()).transpose()
}

/// The bits of `term` as a scalar of type `ty`. What does not fit is a mistake, or unknown at run time.
pub fn scalar_bits(term: &Term, ty: &Type) -> Checked<plan::Expr> {
    term.plan(|operand| {
        let wrong =
            || Problem::new(format!("{} is not a value of type `{ty}`", operand.describe()));
        let number = match (&operand, ty.kind()) {
            (Operand::Variant(name), _) => enumerator(
                &Object::computed(ty.clone(), plan::Expr::integer(0), Era::Present),
                name,
            ),
            (_, Kind::Float(format)) => {
                let (class, number) = operand.number().map_err(|_| wrong())?;
                return match format {
                    _ if class == Class::Bool => Err(wrong()),
                    FloatFormat::Single => Ok(number.unary(UnaryOp::SingleBits)),
                    FloatFormat::Double => Ok(number.unary(UnaryOp::DoubleBits)),
                    FloatFormat::Extended => Err(Problem::new("a `long double` cannot be written")),
                };
            }
            (Operand::Value(Class::Null | Class::Integer, address), Kind::Pointer(Link::Raw)) => {
                Some(address.clone())
            }
            (Operand::Compound(object, View::Record), Kind::Pointer(Link::Shared)) => {
                object.base(ty.target()).map(|base| base.place.address())
            }
            (_, Kind::Pointer(link @ (Link::Raw | Link::Shared))) => {
                pointee(&operand).and_then(|(target, address)| {
                    let is_untyped = link == Link::Raw
                        && [&target.ty, ty.target()]
                            .iter()
                            .any(|ty| matches!(ty.kind(), Kind::Void));
                    let is_same = is_untyped
                        || target.ty.is_same(ty.target())
                        || (target.ty.is_byte() && ty.target().is_byte());
                    let address = if link == Link::Raw {
                        address
                    } else {
                        address.non_null("a reference cannot be null")
                    };
                    if is_same {
                        Some(address)
                    } else {
                        target
                            .base(ty.target())
                            .map(|base| address.clone().select(base.place.address(), address))
                    }
                })
            }
            (_, Kind::Pointer(Link::Owned)) => None,
            (Operand::Enumerator(object), Kind::Enumeration { .. }) => {
                object.ty.is_same(ty).then(|| object.number())
            }
            (_, Kind::Enumeration { .. }) if ty.is_rust() => None,
            (Operand::Value(Class::Bool, _), Kind::Integer { .. }) if ty.is_rust() => None,
            _ => operand.whole().ok(),
        };
        fitted(number.ok_or_else(wrong)?, ty)
    })
}

fn fitted(number: plan::Expr, ty: &Type) -> Checked<plan::Expr> {
    let width = if ty.kind() == Kind::Bool { 1 } else { ty.size().unwrap_or(0).min(16) as u8 * 8 };
    let fits =
        number.clone().bits(0, width, ty.is_signed()).binary(BinaryOp::Equal, number.clone());
    match (fits.as_integer(), number.as_integer()) {
        (Some(0), Some(value)) => Err(Problem::new(format!("{value} does not fit in `{ty}`"))),
        _ => Ok(number.only_if(fits, format!("the value does not fit in `{ty}`"))),
    }
}
