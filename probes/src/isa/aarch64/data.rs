//! The data flow of AArch64 instructions.

use super::operation::{Access, Control, FIRST_VECTOR, Operation, Source, Word, members};
use super::{flow, memory, next, operation_at};
use crate::address::{Address, FileAddress};
use crate::architecture::Architecture;
use crate::isa::{self, Given, Image, Move, ShortCopy, Step, Sum, Terms, Update, Usage};
use crate::machine::{Machine, Register};

/// The registers that a call may change: `x0` to `x18`, `x30`, and all vectors but `v8` to `v15`.
pub const SCRATCH: u128 = 0x4007_ffff | 0xffff_00ff << FIRST_VECTOR;

fn register(number: u8) -> Register {
    Register(number.into())
}

fn address(access: Access, offset: i64) -> Terms {
    let index = access.index.map(|(index, is_scaled)| (register(index), is_scaled));
    Terms { base: access.base.map(register), index, ..Terms::constant(offset) }
}

/// The value, if it may be a pointer.
fn terms(source: Source) -> Option<Terms> {
    Some(match source {
        Source::Constant(value) | Source::Page(value) | Source::Near(value) => {
            Terms::constant(value.cast_signed())
        }
        Source::Offset(from, by) => Terms::of(register(from), by),
        Source::Sum { base, index, shift, is_signed } => {
            let index = Some((register(index), shift != 0 || is_signed));
            Terms { index, ..Terms::of(register(base), 0) }
        }
        Source::ThreadPointer => Terms { is_thread_local: true, ..Terms::default() },
        Source::Low(_) | Source::Float(_) => return None,
    })
}

pub fn steps(operation: &Operation) -> Vec<Step> {
    if flow(operation) != isa::Flow::Next {
        return Vec::new();
    }
    let (mut steps, mut others) = (Vec::new(), operation.writes & u128::from(u32::MAX));
    let mut sets = |number: u8| {
        others &= !(1 << number);
        register(number)
    };
    if let Some(access) = operation.access {
        for (offset, whole) in access.elements() {
            let (at, width) = (address(access, offset), access.size.into());
            steps.extend(access.loads.then(|| Step::Load {
                to: whole.map(&mut sets),
                from: at,
                width,
            }));
            steps.extend(access.stores.then(|| Step::Store {
                from: whole.map(register),
                to: at,
                width,
            }));
        }
        let moved = access.base.zip(access.write_back);
        steps.extend(
            moved.map(|(base, by)| Step::Set {
                to: sets(base),
                from: Terms::of(register(base), by),
            }),
        );
    }
    let result = operation.result.and_then(|(to, source)| Some((to, terms(source)?)));
    steps.extend(result.map(|(to, from)| Step::Set { to: sets(to), from }));
    steps.extend(members(others).map(|number| Step::Clobber(register(number))));
    steps
}

pub fn short_copy(operation: &Operation) -> Option<ShortCopy> {
    match (operation.result, operation.access) {
        (Some((_, Source::Low(from))), _) => Some(ShortCopy::Register(register(from))),
        (_, Some(access @ Access { is_pair: false, registers: [Some(copied), _], .. })) => {
            Some(if access.loads {
                ShortCopy::Memory
            } else {
                ShortCopy::Register(register(copied))
            })
        }
        _ => None,
    }
}

pub fn moves(operation: &Operation) -> Vec<Move> {
    if let Control::Call(_) | Control::CallTo(_) = operation.control {
        let result = Move::Fill(Sum::of(Architecture::Aarch64.abi().result_pointer, 0));
        let others = Move::of_call(Register(0), members(SCRATCH).map(u16::from));
        return [vec![result], others].concat();
    }
    let sum = |terms: Terms| {
        let index = terms.index.map(|(index, _)| index);
        let is_plain =
            !terms.is_thread_local && !terms.index.is_some_and(|(_, is_scaled)| is_scaled);
        is_plain.then_some(Sum { registers: [terms.base, index], offset: terms.offset })
    };
    let mut moves: Vec<_> = members(operation.reads).map(|it| Move::Use(register(it))).collect();
    moves.extend(steps(operation).into_iter().filter_map(|step| match step {
        Step::Load { to, from, .. } => {
            to.map(|to| sum(from).map_or(Move::Clobber(to), |it| Move::Load(to, it)))
        }
        Step::Store { from, to, width } => Some(Move::Store(sum(to)?, width.bytes.into(), from)),
        Step::Set { to, from } => Some(sum(from).map_or(Move::Clobber(to), |it| Move::Set(to, it))),
        Step::Clobber(to) => Some(Move::Clobber(to)),
    }));
    // Moves take place in order, so the base of a pair must be the last to change.
    let base = operation.access.and_then(|access| access.base).map(register);
    moves.sort_by_key(|it| base.is_some() && it.target() == base);
    let vectors = members(operation.writes).filter(|&number| number >= FIRST_VECTOR);
    moves.extend(vectors.map(|number| Move::Clobber(register(number))));
    moves
}

pub fn usage(image: &dyn Image, at: FileAddress, Register(number): Register) -> Option<Usage> {
    let (operation, number) = (operation_at(image, at)?, u8::try_from(number).ok()?);
    let before = operation_at(image, at.offset(-4)).and_then(|before| before.result);
    let in_page = |base, offset| match before {
        Some((to, Source::Page(page))) if to == base => {
            Some(Given::At(page.wrapping_add_signed(offset)))
        }
        _ => None,
    };
    let given = match (operation.result.map(|(_, source)| source), operation.access) {
        (Some(Source::Constant(value)), _) => Some(Given::Number(value)),
        (Some(Source::Float(code)), _) => Some(Given::Number(code.into())),
        (Some(Source::Near(address)), _) => Some(Given::At(address)),
        (Some(Source::Offset(from, 0) | Source::Low(from)), _) if in_page(from, 0).is_none() => {
            Some(Given::Argument(register(from)))
        }
        (Some(Source::Offset(from, by)), _) => in_page(from, by),
        // A floating-point constant may be loaded, or come by way of a general register.
        (_, Some(load)) if number >= FIRST_VECTOR => {
            load.base.and_then(|it| in_page(it, load.offset))
        }
        (None, None) if number >= FIRST_VECTOR => match before {
            Some((to, Source::Constant(bits))) if operation.reads == 1 << to => {
                Some(Given::Number(bits))
            }
            _ => None,
        },
        _ => None,
    };
    Some(Usage {
        flow: flow(&operation),
        is_conditional: operation.guard.is_some(),
        next: next(at),
        reads: operation.reads >> number & 1 == 1,
        writes: operation.changes(number),
        given,
    })
}

/// A watchpoint also fires for a compare-and-swap that then leaves the memory alone.
pub fn failed_swap(word: Word, machine: &mut dyn Machine) -> Option<Update> {
    let bytes = memory::is_compare_and_swap(word).then(|| 1 << word.bits(30, 2))?;
    let update = Update { bytes, found: None, operation: isa::Operation::Nothing };
    let mut read = |number: Option<u8>| {
        number.map_or(Some(0), |it| Some(machine.register(register(it)).ok()? as u64))
    };
    let (found, new) = (read(Some(word.register(16)?))?, read(word.register(0))?);
    let (place, mut now) = (Address(read(Some(word.register_or_sp(5)))?), [0; 8]);
    machine.read(place, &mut now[..bytes]).ok()?;
    (u64::from_le_bytes(now) == found && update.truncate(new) != found)
        .then_some(Update { found: Some(found), ..update })
}
