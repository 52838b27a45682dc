//! The [`Move`]s of an instruction: its operation, with the addresses of its loads and stores.

use super::operation::{Control, LR, Operation, PC, SP, Source, bits};
use super::values::{array, word};
use super::wide;
use crate::isa::{Image, Move, Sum};
use crate::machine::Register;

/// The DWARF numbers of the floating-point registers that pass arguments.
const FLOATS: std::ops::Range<u16> = 64..80;

/// What the AAPCS lets a call change.
fn scratch() -> impl Iterator<Item = u16> {
    [0, 1, 2, 3, 12, 14].into_iter().chain(FLOATS)
}

fn register(number: impl Into<u32>) -> Register {
    Register(number.into() as u16)
}

fn pair(first: Register, second: Register) -> Sum {
    Sum { registers: [Some(first), Some(second)], offset: 0 }
}

/// Those of the instruction at `address`.
pub(super) fn decode(image: &dyn Image, address: u32) -> Option<Vec<Move>> {
    let (operation, _) = super::decode(image, address)?;
    if matches!(operation.control, Control::Call(_) | Control::CallTo(_)) {
        return Some(Move::of_call(Register(0), scratch()));
    }
    let halfword = |address| array(image, address).map(u16::from_le_bytes);
    let first = halfword(address)?;
    let second = if wide::begins(first) { Some(halfword(address + 2)?) } else { None };
    let single = second.map_or_else(|| narrow_single(first), |second| wide_single(first, second));
    let mut moves = match (operation.store, single) {
        (Some(_), Some((address, size, from))) => {
            vec![Move::Store(address, size, (size == 4).then_some(from))]
        }
        (Some(base), None) => several(first, second, register(base)),
        (None, _) => Vec::new(),
    };
    let stored =
        moves.iter().filter_map(|it| if let Move::Store(.., from) = it { *from } else { None });
    let accessed = single.into_iter().flat_map(|(address, _, data)| {
        address.registers.into_iter().chain([operation.store.map(|_| data)]).flatten()
    });
    let used: Vec<_> = operands(first, second).into_iter().chain(accessed).chain(stored).collect();
    moves.splice(0..0, used.into_iter().map(Move::Use));
    let loaded = single.filter(|(_, size, _)| *size == 4).map(|(address, ..)| address);
    moves.extend(result(image, &operation, loaded));
    moves.extend(
        operation.write_back.map(|(base, offset)| {
            Move::Set(register(base), Sum::of(register(base), offset.into()))
        }),
    );
    let clobbered = (0..=LR).filter(|number| operation.clobbers >> number & 1 == 1);
    moves.extend(clobbered.map(|number| Move::Clobber(register(number))));
    // Which register an instruction of the floating-point unit writes is not decoded.
    if first & 0xec00 == 0xec00 && operation.store.is_none() {
        moves.extend(FLOATS.map(|number| Move::Clobber(Register(number))));
    }
    Some(moves)
}

/// The registers that the common instructions for computing and comparing read.
fn operands(first: u16, second: Option<u16>) -> Vec<Register> {
    let field = |from, count| register(bits(first, from, count));
    match (first >> 8, second) {
        (0x18..=0x1b, None) => vec![field(3, 3), field(6, 3)],
        (0x28..=0x3f, None) => vec![field(8, 3)],
        // `CMP` and `CMN` read both, `CBZ` and `CBNZ` the first.
        (0x42, None) if bits(first, 7, 1) == 1 => vec![field(0, 3), field(3, 3)],
        (0xb1 | 0xb3 | 0xb9 | 0xbb, None) => vec![field(0, 3)],
        (0x00..=0x1f | 0x40..=0x43 | 0xb2 | 0xba, None) => vec![field(3, 3)],
        (0x44..=0x46, None) => vec![field(3, 4)],
        (0xea..=0xeb, Some(second)) => vec![field(0, 4), register(bits(second, 0, 4))],
        (0xf0 | 0xf1 | 0xf4 | 0xf5, Some(second)) if second >> 15 == 0 => vec![field(0, 4)],
        _ => Vec::new(),
    }
}

/// `loaded` is the address of the word that the instruction transfers.
fn result(image: &dyn Image, operation: &Operation, loaded: Option<Sum>) -> Option<Move> {
    let (to, source) = operation.result?;
    let to = register(to);
    let constant = |value: u32| Sum { offset: value.cast_signed().into(), ..Sum::default() };
    let sum = match source {
        Source::Constant(value) => Some(constant(value)),
        Source::Literal(address) => word(image, address).map(constant),
        Source::Offset(from, offset) => Some(Sum::of(register(from), offset.into())),
        Source::Shifted(from, 0) => Some(Sum::of(register(from), 0)),
        Source::Sum(first, second) => Some(pair(register(first), register(second))),
        Source::Load { .. } if let Some(address) = loaded => return Some(Move::Load(to, address)),
        _ => None,
    };
    Some(sum.map_or(Move::Clobber(to), |sum| Move::Set(to, sum)))
}

/// The address, size and register of a 16-bit load or store of one register.
fn narrow_single(code: u16) -> Option<(Sum, u64, Register)> {
    let low = |from| register(bits(code, from, 3));
    let scaled =
        |size: u32| Some((Sum::of(low(3), (size * bits(code, 6, 5)).into()), size.into(), low(0)));
    match code >> 8 {
        0x50..=0x55 | 0x58..=0x5d => Some((pair(low(3), low(6)), 4 >> bits(code, 9, 2), low(0))),
        0x60..=0x6f => scaled(4),
        0x70..=0x7f => scaled(1),
        0x80..=0x8f => scaled(2),
        0x90..=0x9f => Some((Sum::of(register(SP), (4 * bits(code, 0, 8)).into()), 4, low(8))),
        _ => None,
    }
}

/// The same for a 32-bit one.
fn wide_single(first: u16, second: u16) -> Option<(Sum, u64, Register)> {
    let base = register(bits(first, 0, 4));
    if first >> 9 != 0b111_1100 || base == register(PC) {
        return None;
    }
    let short = i64::from(bits(second, 0, 8));
    // Bits 11 to 9 say that the offset is short, that it counts for this access, and that it is added.
    let address = match (bits(first, 7, 1), bits(second, 9, 3)) {
        (1, _) => Sum::of(base, bits(second, 0, 12).into()),
        (_, 0b111) => Sum::of(base, short),
        (_, 0b110) => Sum::of(base, -short),
        (_, 0b100 | 0b101) => Sum::of(base, 0),
        _ if bits(second, 4, 8) == 0 => pair(base, register(bits(second, 0, 4))),
        _ => return None,
    };
    Some((address, 1 << bits(first, 5, 2), register(bits(second, 12, 4))))
}

/// The stores of a list, of a pair, or of floating-point registers.
fn several(first: u16, second: Option<u16>, base: Register) -> Vec<Move> {
    let listed = |list: u32| (0..16u32).filter(|bit| list >> bit & 1 == 1).map(register).collect();
    let flag = |bit| bits(first, bit, 1) == 1;
    let Some(second) = second else {
        return match first >> 8 {
            0xb4..=0xb5 => words(base, None, listed(bits(first, 0, 8) | bits(first, 8, 1) << LR)),
            _ => words(base, Some(0), listed(bits(first, 0, 8))),
        };
    };
    let distance = i64::from(4 * bits(second, 0, 8));
    let offset = i64::from(flag(8)) * if flag(7) { distance } else { -distance };
    match first >> 9 {
        0b111_0100 if !flag(6) => words(base, flag(7).then_some(0), listed(second.into())),
        0b111_0100 if flag(8) || flag(5) => {
            words(base, Some(offset), [12, 8].map(|at| register(bits(second, at, 4))).into())
        }
        0b111_0110 if flag(8) && !flag(5) => {
            vec![Move::Store(Sum::of(base, offset), 4 << bits(second, 8, 1), None)]
        }
        0b111_0110 => vec![Move::Store(Sum::of(base, offset), distance.cast_unsigned(), None)],
        _ => Vec::new(),
    }
}

/// Stores `registers` from `offset` on, or without one so that they end at `base`.
fn words(base: Register, offset: Option<i64>, registers: Vec<Register>) -> Vec<Move> {
    let offsets = (offset.unwrap_or(-4 * registers.len() as i64)..).step_by(4);
    let store = |(offset, from)| Move::Store(Sum::of(base, offset), 4, Some(from));
    offsets.zip(registers).map(store).collect()
}
