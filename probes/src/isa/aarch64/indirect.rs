//! Finds where indirect jumps and calls go, by following addresses through the registers.

use std::collections::BTreeSet;

use super::data::SCRATCH;
use super::decode::decode;
use super::operation::{Access, Control, Operation, Source, Word, members};
use super::words;
use crate::address::FileAddress;
use crate::isa::propagate::{index_of, propagate};
use crate::isa::{Destination, Flow, Image, Instruction};

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Unknown,
    Constant(u64),
    /// Loaded from this address.
    Slot(u64),
    /// One of the entries of a table.
    Entry(Table),
    /// `origin + (entry << shift)`.
    Target {
        table: Table,
        origin: u64,
        shift: u8,
    },
}

#[derive(Clone, Copy, PartialEq)]
struct Table {
    start: u64,
    size: u8,
    is_signed: bool,
}

type Registers = [Value; 32];

/// Replaces each unknown destination that can be worked out.
pub fn resolve(
    image: &dyn Image,
    instructions: &mut [Instruction],
    operations: &[Operation],
    entry: FileAddress,
) {
    if !operations.iter().any(|it| matches!(it.control, Control::JumpTo(_) | Control::CallTo(_))) {
        return;
    }
    let step = |index: usize, state: &mut Registers| {
        let mut successors = instructions[index].successors();
        if let Control::JumpTo(register) = operations[index].control {
            successors =
                targets(image, instructions, state[usize::from(register)], &BTreeSet::new());
        }
        apply(&operations[index], state);
        successors
    };
    let meet = |a: Registers, b: Registers| {
        std::array::from_fn(|it| if a[it] == b[it] { a[it] } else { Value::Unknown })
    };
    let states = propagate(instructions, entry, |_, _| [Value::Unknown; 32], meet, step);

    let known = || {
        operations
            .iter()
            .zip(&states)
            .enumerate()
            .filter_map(|(index, (it, state))| Some((index, it, state.as_ref()?)))
    };
    let tables = known().filter_map(|(_, operation, state)| match load(operation.access?, state) {
        Value::Entry(table) => Some(table.start),
        _ => None,
    });
    let tables = tables.collect();
    for (index, operation, state) in known() {
        let (Control::JumpTo(register) | Control::CallTo(register)) = operation.control else {
            continue;
        };
        let value = state[usize::from(register)];
        let destination = match value {
            Value::Constant(address) => Destination::Direct(FileAddress(address)),
            Value::Slot(address) => Destination::Slot(FileAddress(address)),
            _ => Destination::Unknown,
        };
        instructions[index].flow =
            match (operation.control, targets(image, instructions, value, &tables)) {
                (Control::CallTo(_), _) => Flow::Call(destination),
                (_, targets) if targets.is_empty() => Flow::Jump(destination),
                (_, targets) => Flow::Table(targets),
            };
    }
}

fn apply(operation: &Operation, state: &mut Registers) {
    let get = |register: u8| state[usize::from(register)];
    let computed = operation.result.map(|(to, source)| {
        let value = match source {
            Source::Page(address) | Source::Near(address) => Value::Constant(address),
            Source::Offset(from, 0) => get(from),
            Source::Offset(from, by) => match get(from) {
                Value::Constant(address) => Value::Constant(address.wrapping_add_signed(by)),
                _ => Value::Unknown,
            },
            Source::Sum { base, index, shift: shift @ ..=2, is_signed } => {
                match (get(base), get(index), shift) {
                    (Value::Constant(origin), Value::Entry(table), _)
                    | (Value::Entry(table), Value::Constant(origin), 0) => Value::Target {
                        table: Table { is_signed: is_signed || table.is_signed, ..table },
                        origin,
                        shift,
                    },
                    _ => Value::Unknown,
                }
            }
            _ => Value::Unknown,
        };
        (to, value)
    });
    let loaded = operation
        .access
        .filter(|it| it.loads)
        .and_then(|it| Some((it.registers[0]?, load(it, state))));
    let is_call = matches!(operation.control, Control::Call(_) | Control::CallTo(_));
    let unknown = members(operation.writes | if is_call { SCRATCH } else { 0 })
        .map(|it| (it, Value::Unknown));
    for (register, value) in unknown.chain(computed).chain(loaded) {
        state.get_mut(usize::from(register)).into_iter().for_each(|slot| *slot = value);
    }
}

fn load(access: Access, state: &Registers) -> Value {
    let constant = |register: u8| match state[usize::from(register)] {
        Value::Constant(address) => Some(address),
        _ => None,
    };
    let table =
        |start| Value::Entry(Table { start, size: access.size as u8, is_signed: access.is_signed });
    match (access.base.and_then(constant), access.index) {
        (Some(start), None) if access.size == 8 => {
            Value::Slot(start.wrapping_add_signed(access.offset))
        }
        (Some(start), Some(_)) if access.size <= 8 => table(start),
        (None, Some((index, false))) if access.size <= 8 => {
            constant(index).map_or(Value::Unknown, table)
        }
        _ => Value::Unknown,
    }
}

/// Reads a table up to the next one, for as long as its entries are instructions of this function.
/// The comparison before the jump is no safe bound: rustc omits it.
fn targets(
    image: &dyn Image,
    instructions: &[Instruction],
    value: Value,
    own: &BTreeSet<u64>,
) -> Vec<FileAddress> {
    let (Value::Target { table, .. } | Value::Entry(table @ Table { size: 8, .. })) = value else {
        return Vec::new();
    };
    let later = table.start.saturating_add(1)..;
    let ends =
        [own, image.table_starts()].map(|starts| starts.range(later.clone()).next().copied());
    let entry = |at: u64| match value {
        Value::Target { origin, shift, .. } => {
            let bytes = image.bytes_from(FileAddress(at))?.get(..table.size.into())?;
            let is_negative = table.is_signed && bytes.last()?.cast_signed() < 0;
            let distance =
                bytes.iter().rfold(-i64::from(is_negative), |all, &it| all << 8 | i64::from(it));
            Some(FileAddress(origin).offset(distance << shift))
        }
        _ => image.pointer_at(FileAddress(at)),
    };
    // LLVM points the cases that cannot occur just past the function.
    let function_end = instructions.last().map(Instruction::end);
    let targets = (table.start..ends.into_iter().flatten().min().unwrap_or(u64::MAX))
        .step_by(table.size.into())
        .map_while(entry)
        .filter(|target| Some(*target) != function_end)
        .take_while(|target| index_of(instructions, *target).is_some());
    targets.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The jump tables that the code in `bytes`, which lie at `start`, addresses right before it jumps.
///
/// An entry is a distance within its own function, so those of the next function's table look as
/// valid as any. Only that table's start tells where one ends.
pub fn table_starts(start: FileAddress, bytes: &[u8]) -> Vec<u64> {
    /// How many bytes of code before the jump are looked at.
    const LEAD: usize = 40;
    let jumps =
        words(start, bytes).filter(|(_, word): &(u64, Word)| word.is(0xffff_fc1f, 0xd61f_0000));
    let table = |(pc, jump): (u64, Word)| {
        let end = pc.wrapping_sub(start.0) as usize;
        let (first, mut state) = (end.saturating_sub(LEAD), [Value::Unknown; 32]);
        for (pc, word) in words(start.offset(first as i64), &bytes[first..end]) {
            apply(&decode(word, pc), &mut state);
        }
        match state[usize::from(jump.register_or_sp(5))] {
            Value::Target { table, .. } => Some(table.start),
            _ => None,
        }
    };
    jumps.filter_map(table).collect()
}
