//! Finds where indirect jumps and calls go, by following addresses through the registers.

use std::collections::BTreeSet;

use crate::address::FileAddress;
use crate::isa::propagate::{index_of, propagate};
use crate::isa::{Destination, Flow, Image, Instruction};

/// What an instruction does to the general registers.
pub enum Step {
    Move(usize, Operand),
    Address(usize, Operand),
    Add(usize, Operand),
    /// A call or an unconditional jump.
    Transfer(Operand),
    /// Overwrites the registers of this mask.
    Clobber(u16),
}

#[derive(Clone, Copy)]
pub enum Operand {
    Register(usize),
    Constant(u64),
    Memory(Memory),
    Other,
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub base: Option<usize>,
    pub index: Option<usize>,
    pub scale: i32,
    pub displacement: u64,
    pub size: u8,
}

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Unknown,
    Constant(u64),
    /// Loaded from this address.
    Slot(u64),
    /// An entry of the table of 32-bit offsets at this address.
    Offset(u64),
    /// Such an entry, added to the table's address.
    Relative(u64),
    /// An entry of the table of pointers at this address.
    Absolute(u64),
}

type Registers = [Value; 16];

/// What a call is taken to change. Code uses another register after it only if the callee left that
/// alone, and gcc keeps a table's address even in one that the convention does not preserve.
const RESULTS: u16 = 0b11;

/// Replaces each unknown destination that can be worked out.
pub fn resolve(
    image: &dyn Image,
    instructions: &mut [Instruction],
    steps: &[Step],
    entry: FileAddress,
) {
    let is_indirect = |flow: &Flow| {
        matches!(flow, Flow::Call(Destination::Unknown) | Flow::Jump(Destination::Unknown))
    };
    if !instructions.iter().any(|instruction| is_indirect(&instruction.flow)) {
        return;
    }
    let tables = Tables {
        image,
        instructions,
        boundaries: steps.iter().filter_map(Step::fixed_address).collect(),
    };
    let step = |index: usize, state: &mut Registers| {
        let instruction = &tables.instructions[index];
        let successors = match (&instruction.flow, &steps[index]) {
            (Flow::Jump(Destination::Unknown), Step::Transfer(target)) => {
                tables.targets(evaluate(*target, state))
            }
            _ => instruction.successors(),
        };
        steps[index].apply(&instruction.flow, state);
        successors
    };
    let states = propagate(tables.instructions, entry, |_, _| [Value::Unknown; 16], meet, step);
    let mut flows = Vec::new();
    for (index, (step, state)) in steps.iter().zip(&states).enumerate() {
        let (Step::Transfer(target), Some(state)) = (step, state) else { continue };
        let value = evaluate(*target, state);
        let destination = match value {
            Value::Constant(address) => Destination::Direct(FileAddress(address)),
            Value::Slot(address) => Destination::Slot(FileAddress(address)),
            _ => Destination::Unknown,
        };
        flows.push(match (&instructions[index].flow, tables.targets(value)) {
            (Flow::Call(_), _) => (index, Flow::Call(destination)),
            (_, targets) if targets.is_empty() => (index, Flow::Jump(destination)),
            (_, targets) => (index, Flow::Table(targets)),
        });
    }
    for (index, flow) in flows {
        instructions[index].flow = flow;
    }
}

fn meet(a: Registers, b: Registers) -> Registers {
    std::array::from_fn(
        |register| if a[register] == b[register] { a[register] } else { Value::Unknown },
    )
}

fn evaluate(operand: Operand, state: &Registers) -> Value {
    let memory = match operand {
        Operand::Register(register) => return state[register],
        Operand::Constant(value) => return Value::Constant(value),
        Operand::Other => return Value::Unknown,
        Operand::Memory(memory) => memory,
    };
    let constant = |register: Option<usize>| match register.map(|register| state[register]) {
        Some(Value::Constant(value)) => Some(value),
        _ => None,
    };
    let table = match (memory.base, memory.index) {
        (None, None) if memory.size == 8 => return Value::Slot(memory.displacement),
        (None, Some(_)) => Some(0),
        (Some(_), Some(_)) => {
            constant(memory.base).or(constant(memory.index).filter(|_| memory.scale == 1))
        }
        (_, None) => None,
    };
    match (table.map(|table| table.wrapping_add(memory.displacement)), memory.size) {
        (Some(table), 4) => Value::Offset(table),
        (Some(table), 8) => Value::Absolute(table),
        _ => Value::Unknown,
    }
}

impl Step {
    fn apply(&self, flow: &Flow, state: &mut Registers) {
        let clobbered = match *self {
            Self::Move(to, from) => return state[to] = evaluate(from, state),
            Self::Address(
                to,
                Operand::Memory(Memory { base: None, index: None, displacement, .. }),
            ) => {
                return state[to] = Value::Constant(displacement);
            }
            Self::Add(to, from) => match (state[to], evaluate(from, state)) {
                (Value::Offset(table), Value::Constant(base))
                | (Value::Constant(base), Value::Offset(table))
                    if table == base =>
                {
                    return state[to] = Value::Relative(table);
                }
                _ => 1 << to,
            },
            Self::Address(to, _) => 1 << to,
            Self::Transfer(_) if matches!(flow, Flow::Call(_)) => RESULTS,
            Self::Transfer(_) => 0,
            Self::Clobber(mask) => mask,
        };
        for (register, value) in state.iter_mut().enumerate() {
            if clobbered >> register & 1 == 1 {
                *value = Value::Unknown;
            }
        }
    }

    /// The address of a table, or of other data, that the instruction names.
    fn fixed_address(&self) -> Option<u64> {
        match self {
            Self::Move(_, Operand::Memory(memory))
            | Self::Address(_, Operand::Memory(memory))
            | Self::Transfer(Operand::Memory(memory)) => {
                memory.base.is_none().then_some(memory.displacement)
            }
            _ => None,
        }
    }
}

struct Tables<'a> {
    image: &'a dyn Image,
    instructions: &'a [Instruction],
    /// Where other data starts.
    boundaries: BTreeSet<u64>,
}

impl Tables<'_> {
    /// Reads a table for as long as its entries are instructions of this function. The comparison
    /// before the jump is no safe bound: rustc omits it, and another may stand in its place.
    fn targets(&self, value: Value) -> Vec<FileAddress> {
        let (table, size) = match value {
            Value::Relative(table) => (table, 4),
            Value::Absolute(table) => (table, 8),
            _ => return Vec::new(),
        };
        let end =
            self.boundaries.range(table.saturating_add(1)..).next().copied().unwrap_or(u64::MAX);
        let entry = |at: u64| match value {
            Value::Relative(_) => {
                let bytes = self.image.bytes_from(FileAddress(at))?.first_chunk()?;
                Some(FileAddress(table).offset(i32::from_le_bytes(*bytes).into()))
            }
            _ => self.image.pointer_at(FileAddress(at)),
        };
        // LLVM points the cases that cannot occur just past the function.
        let function_end = self.instructions.last().map(Instruction::end);
        let targets = (table..end)
            .step_by(size)
            .map_while(entry)
            .filter(|target| Some(*target) != function_end)
            .take_while(|target| index_of(self.instructions, *target).is_some());
        targets.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
