//! Calls of the target's own functions.

use reqprobe_probes::machine::Register;
use reqprobe_probes::plan::{self, Call, Local, Op, When};
use reqprobe_probes::types::{
    Argument, Convention, Kind, Link, Object, Part, Passing, Piece, Place, Type, View,
};
use reqprobe_requirements::condition::{Builtin, Expr, Name};

use super::callee::Callee;
use super::globals::last_segment;
use super::lower::Lowering;
use super::stub::scalar_bits;
use super::term::{Class, Operand, Term};
use super::{Checked, Problem};

/// The largest result that a query may return in memory.
const MAX_RESULT: u64 = 1 << 16;

impl<'a> Lowering<'a> {
    /// A call that fits no listed function may mean `text` or `bytes`, where those are listed too.
    pub fn query_or_builtin(
        &mut self,
        name: &Name,
        listed: &[String],
        receiver: Option<&'a Expr>,
        arguments: &'a [Expr],
    ) -> Checked<Term> {
        self.query(name, listed, receiver, arguments).or_else(|problem| {
            let builtin =
                [Builtin::Text, Builtin::Bytes].into_iter().find(|it| it.name() == name.text);
            match (builtin, receiver, arguments) {
                (Some(builtin), None, [_]) => self.builtin(builtin, arguments).map_err(|_| problem),
                _ => Err(problem),
            }
        })
    }

    fn query(
        &mut self,
        name: &Name,
        listed: &[String],
        receiver: Option<&'a Expr>,
        arguments: &'a [Expr],
    ) -> Checked<Term> {
        let receiver = receiver.map(|receiver| self.quietly(receiver));
        if let Some(Term::Unknown(reason)) = receiver {
            return Ok(Term::Unknown(reason));
        }
        let this = self.scope().receiver().filter(|_| receiver.is_none()).map(Term::Object);
        let object = match receiver.as_ref().or(this.as_ref()) {
            Some(Term::Object(object) | Term::Address(object)) => Some(referent(object)),
            _ => None,
        };
        if let Some(object) = object.as_ref().filter(|_| arguments.is_empty())
            && let Some(answer) = object.inline_getter(last_segment(&name.text))
        {
            return Ok(Term::truth(answer));
        }
        let class = object.as_ref().map(|object| &object.ty);
        let callees = match self.module.callees(listed, class, self.function()) {
            Ok(Ok(callees)) => callees,
            Ok(Err(reason)) => return Ok(Term::unknown(reason)),
            // A class that the binary does not describe may well have the method.
            Err(problem) => {
                let classes = class.into_iter().flat_map(Type::with_bases);
                return classes.filter_map(Type::lack).next().map(Term::unknown).ok_or(problem);
            }
        };
        let count = arguments.len() + usize::from(receiver.is_some());
        let mut outcome: Option<Checked<Term>> = None;
        let mut lowered = None;
        for callee in &callees {
            let parameters = &callee.signature.parameters;
            let first = match parameters.len().checked_sub(count) {
                Some(0) => receiver.clone(),
                Some(1) if this.is_some() => this.clone(),
                _ => continue,
            };
            let rest: &Vec<_> = lowered.get_or_insert_with(|| {
                let expected = parameters.iter().skip(usize::from(first.is_some()));
                let like = |ty: &Type| {
                    Term::Object(Object::computed(ty.clone(), plan::Expr::integer(0), self.era))
                };
                let likes: Vec<_> = expected.map(like).collect();
                arguments
                    .iter()
                    .zip(likes)
                    .map(|(argument, like)| self.lower_like(argument, &like))
                    .collect()
            });
            let values: Vec<_> = first.into_iter().chain(rest.iter().cloned()).collect();
            let result = self.call(callee, &values);
            if result.as_ref().is_ok_and(|term| !matches!(term, Term::Unknown(_))) {
                return result;
            }
            // The best candidate's fault is the one to report, and one that fits beats one that does not.
            if outcome.as_ref().is_none_or(|best| best.is_err() && result.is_ok()) {
                outcome = Some(result);
            }
        }
        outcome.unwrap_or_else(|| {
            Err(Problem::new(format!("`{}` does not take {count} argument(s)", name.text)))
        })
    }

    fn call(&self, callee: &Callee, values: &[Term]) -> Checked<Term> {
        let Callee { die, signature, .. } = callee;
        let when = self.era.when();
        let places =
            signature.parameters.iter().zip(values).map(|(ty, value)| argument(value, ty, when));
        let places = places.collect::<Checked<Vec<_>>>()?;
        let cannot =
            |why: &str| Ok(Term::unknown(format!("`{}` cannot be called: {why}", die.path())));
        if let Some(obstacle) = callee.obstacle(self.module) {
            return cannot(obstacle);
        }
        let passing = self.module.by_convention(*die, |convention| {
            let result = convention.result(&signature.result)?;
            Ok((convention.arguments(&signature.parameters, &result), result))
        });
        let (parts, result) = match passing {
            Ok(passing) => passing,
            Err(reason) => return cannot(&reason),
        };
        let mut arguments = Vec::new();
        for ((ty, place), parts) in signature.parameters.iter().zip(&places).zip(parts) {
            let Argument::Registers(parts) = parts else {
                return cannot(&format!("its argument of type `{ty}` is passed in memory"));
            };
            arguments.extend(parts.iter().map(|part| (part.register, part.extended(place, ty))));
        }
        let entry = callee.entry(self.module, places.first(), when);
        let call = |arguments: &[_], results: &[Register], result| {
            plan::Expr::new(Op::Call(Call {
                when,
                name: die.path().into(),
                function: entry.clone(),
                arguments: arguments.to_vec(),
                results: results.to_vec(),
                result,
            }))
        };
        let place = match result {
            Passing::Registers(parts) => {
                let results: Vec<_> = parts.iter().map(|part| part.register).collect();
                Part::join(&parts, |index, _| call(&arguments, &results, index))
            }
            Passing::Memory => {
                let Some(size) = signature.result.size().filter(|size| *size <= MAX_RESULT) else {
                    return cannot("its result is too large");
                };
                let room = reserve(when, &vec![0; size as usize]);
                arguments
                    .push((Convention::c(self.module.binary()).result_pointer(), room.clone()));
                Place::Memory(when, room.indexed(call(&arguments, &[], 0), 1))
            }
        };
        Ok(Term::Object(Object { ty: signature.result.clone(), place, era: self.era }))
    }
}

fn reserve(when: When, bytes: &[u8]) -> plan::Expr {
    plan::Expr::new(Op::Reserve { when, id: Local::fresh(), bytes: bytes.into() })
}

/// What a value refers to, through references and one pointer.
fn referent(object: &Object) -> Object {
    match object.held() {
        (_, View::Pointer(pointer)) => pointer.target,
        (object, _) => object,
    }
}

/// The bits of `value` as an argument of type `ty`.
fn argument(value: &Term, ty: &Type, when: When) -> Checked<Place> {
    let object = match value {
        Term::Unknown(reason) => return Ok(Place::Missing(reason.clone())),
        Term::Object(object) | Term::Address(object) => Some(object),
        _ => None,
    };
    let layers = object.map(Object::wrappers).unwrap_or_default();
    if let Kind::Pointer(link) = ty.kind() {
        // A method's receiver, or any reference, is passed by the address of what it stands for.
        let mut candidates = layers.iter().cloned().chain(object.map(referent));
        if let Some(part) = candidates.find_map(|candidate| candidate.base(ty.target())) {
            return Ok(Place::Bits(part.place.address()));
        }
        if let Term::Value(Class::Text, text) = value
            && let Op::Text(text) = text.op()
            && ty.target().is_byte()
        {
            return Ok(Place::Bits(reserve(when, &[text, &[0][..]].concat())));
        }
        if link == Link::Owned {
            return Err(Problem::new("a query cannot take ownership of a `Box`"));
        }
    }
    if ty.is_scalar() {
        return scalar_bits(value, ty).map(Place::Bits);
    }
    if let Some(same) = layers
        .iter()
        .find(|layer| layer.ty.is_same(ty) && (ty.is_plain() || ty.name().starts_with('&')))
    {
        return Ok(same.place.clone());
    }
    let mut slice = None;
    value.with(&mut |operand| {
        slice = match &operand {
            Operand::Value(Class::Text, text) if ty.name() == "&str" => match text.op() {
                Op::Text(text) => {
                    Some((reserve(when, text), plan::Expr::integer(text.len() as u64)))
                }
                _ => None,
            },
            Operand::Compound(_, View::Sequence(run))
                if ty.name()
                    == if operand.is_text() {
                        "&str".to_owned()
                    } else {
                        format!("&[{}]", run.first.ty)
                    } =>
            {
                run.start().map(|start| (start, run.len()))
            }
            _ => None,
        };
        slice
            .as_ref()
            .map(|_| value.clone())
            .ok_or_else(|| Problem::new(format!("cannot pass {} as `{ty}`", operand.describe())))
    })?;
    let width = 8 * u64::from(ty.pointer_size());
    let words = (0..).step_by(width as usize).zip(slice.map(<[_; 2]>::from).into_iter().flatten());
    Ok(Place::Pieces(
        words.map(|(start, word)| Piece { start, width, place: Place::Bits(word) }).collect(),
    ))
}
