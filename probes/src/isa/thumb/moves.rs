//! The [`Move`]s of an instruction: its operation, with the addresses of its loads and stores.

use super::operation::{Control, LR, Operation, Source, bits};
use super::transfer::{Shape, Transfer, register};
use super::values::{array, word};
use super::wide;
use crate::isa::{Image, Move, Sum, Terms};
use crate::machine::Register;

/// The DWARF numbers of the floating-point registers that pass arguments.
const FLOATS: std::ops::Range<u16> = 64..80;

/// What the AAPCS lets a call change.
fn scratch() -> impl Iterator<Item = u16> {
    [0, 1, 2, 3, 12, 14].into_iter().chain(FLOATS)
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
    let transfer = Transfer::at(image, address).filter(|it| it.shape != Shape::Exclusive);
    let transfer = transfer.as_ref().and_then(|it| Some((it, start_of(it)?)));
    let single = transfer.filter(|(it, _)| it.shape == Shape::Single).and_then(|(it, start)| {
        let &(size, data) = it.elements.first()?;
        Some((start, size, register(data?)))
    });
    let storing = transfer.filter(|_| operation.store.is_some());
    let mut moves = storing.map(|(it, start)| stores(it, start)).unwrap_or_default();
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

/// Where a transfer starts, unless its index is scaled.
fn start_of(transfer: &Transfer) -> Option<Sum> {
    let Terms { base, index, offset, .. } = transfer.start;
    let is_scaled = index.is_some_and(|(_, is_scaled)| is_scaled);
    (!is_scaled).then_some(Sum { registers: [base, index.map(|(index, _)| index)], offset })
}

fn stores(transfer: &Transfer, mut address: Sum) -> Vec<Move> {
    let store = |&(size, from): &(u32, Option<u8>)| {
        let store = Move::Store(address, size.into(), from.filter(|_| size == 4).map(register));
        address.offset += i64::from(size);
        store
    };
    transfer.elements.iter().map(store).collect()
}
