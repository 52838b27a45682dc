//! What is certain of the registers and the frame at one instruction, in terms of unknown addresses.

use std::collections::BTreeMap;

use crate::isa::{Move, Sum};
use crate::machine::Register;
use crate::plan::{BinaryOp, Expr, Op};

/// An unknown number, of which only its origin is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    Zero,
    /// What the register with this number held at the function's first instruction.
    Entry(u16),
    /// A word that the caller put in memory.
    Passed,
    /// What the instruction with this index left in that register.
    Result(usize, u16),
    /// What that register holds where paths meet, at the instruction with this index.
    Merged(usize, u16),
}

/// An unknown number plus a constant.
pub type Value = (Base, i64);

/// How a function is called.
pub struct Entry {
    pub word: u8,
    pub stack_pointer: Register,
    /// How far above the stack pointer the caller's part of the stack begins.
    pub caller_stack: i64,
    pub arguments: Vec<u16>,
}

impl Entry {
    /// Whether `address` is in memory that the caller filled.
    pub fn is_passed(&self, (base, offset): Value) -> bool {
        match base {
            Base::Entry(number) if number == self.stack_pointer.0 => offset >= self.caller_stack,
            Base::Entry(number) => self.arguments.contains(&number),
            _ => base == Base::Passed,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    /// The registers that have changed.
    registers: BTreeMap<u16, Value>,
    /// The words that hold a register's value, by their address.
    words: BTreeMap<Value, Value>,
    /// The length of each write, by its address. One whose length is not known has none.
    writes: BTreeMap<Value, Option<u64>>,
}

/// No single store is longer: this is the size of an AVX-512 register.
const LONGEST_STORE: i64 = 64;

impl State {
    pub fn register(&self, Register(number): Register) -> Value {
        self.registers.get(&number).copied().unwrap_or((Base::Entry(number), 0))
    }

    pub fn sum(&self, sum: Sum) -> Option<Value> {
        let mut terms = sum.registers.into_iter().flatten().map(|register| self.register(register));
        terms.try_fold((Base::Zero, sum.offset), add)
    }

    fn load(&self, entry: &Entry, address: Value) -> Option<Value> {
        let passed = entry.is_passed(address).then_some((Base::Passed, 0));
        self.words.get(&address).copied().or(passed)
    }

    /// Does one move of the instruction at `index`.
    pub fn apply(&mut self, entry: &Entry, index: usize, step: Move) {
        let (Register(number), value) = match step {
            Move::Use(_) => return,
            Move::Set(register, sum) => (register, self.sum(sum)),
            Move::Load(register, address) => {
                (register, self.sum(address).and_then(|address| self.load(entry, address)))
            }
            Move::Clobber(register) => (register, None),
            Move::Store(address, size, from) => {
                return self.write(entry, address, Some(size), from);
            }
            Move::Fill(address) => return self.write(entry, address, None, None),
        };
        self.registers.insert(number, value.unwrap_or((Base::Result(index, number), 0)));
    }

    fn write(&mut self, entry: &Entry, address: Sum, size: Option<u64>, from: Option<Register>) {
        let Some(address @ (base, start)) = self.sum(address) else { return };
        let overlapping = start.saturating_sub(i64::from(entry.word) - 1)
            ..start.saturating_add_unsigned(size.unwrap_or(1));
        self.words.retain(|(own, offset), _| *own != base || !overlapping.contains(offset));
        self.words.extend(from.map(|register| (address, self.register(register))));
        let known = self.writes.entry(address).or_insert(size);
        *known = known.zip(size).map(|(known, size)| known.max(size));
    }

    /// What holds on both of two paths that meet at the instruction at `index`.
    pub fn merge(mut self, other: &Self, index: usize) -> Self {
        let changed: Vec<u16> =
            self.registers.keys().chain(other.registers.keys()).copied().collect();
        for number in changed {
            if self.register(Register(number)) != other.register(Register(number)) {
                self.registers.insert(number, (Base::Merged(index, number), 0));
            }
        }
        self.words.retain(|address, value| other.words.get(address) == Some(value));
        self.writes.retain(|address, size| {
            let Some(other) = other.writes.get(address) else { return false };
            *size = size.iter().chain(other).copied().min();
            true
        });
        self
    }

    /// What the plan of a variable's address yields.
    pub fn evaluate(&self, entry: &Entry, plan: &Expr) -> Option<Value> {
        match plan.op() {
            Op::Integer(value) => Some((Base::Zero, i64::try_from(*value).ok()?)),
            Op::Register { register, .. } => Some(self.register(*register)),
            Op::Bits { value, shift: 0, width, .. } if *width == 8 * entry.word => {
                self.evaluate(entry, value)
            }
            Op::Binary(BinaryOp::Add, left, right) => {
                add(self.evaluate(entry, left)?, self.evaluate(entry, right)?)
            }
            Op::Load { address, size, .. } if *size == entry.word => {
                self.load(entry, self.evaluate(entry, address)?)
            }
            _ => None,
        }
    }

    /// Whether the byte `distance` bytes into the object at `address` has been written.
    pub fn has_written(&self, (base, start): Value, distance: u64) -> bool {
        let byte = start.saturating_add_unsigned(distance);
        let nearby = (base, start.min(byte.saturating_sub(LONGEST_STORE)))..=(base, byte);
        self.writes.range(nearby).any(|(&(_, from), size)| match size {
            Some(size) => from.saturating_add_unsigned(*size) > byte,
            None => from >= start,
        })
    }

    /// Whether any of the `size` bytes at `address` has been written.
    pub fn has_touched(&self, address @ (base, start): Value, size: u64) -> bool {
        let within = address..(base, start.saturating_add_unsigned(size));
        self.has_written(address, 0) || self.writes.range(within).next().is_some()
    }

    /// A register that holds `value`, or a register and the offset from it of a word that does.
    pub fn holder(&self, value: Value, registers: u16) -> Option<(Register, Option<i64>)> {
        let all = || (0..registers).map(Register);
        let in_register = all().find(|register| self.register(*register) == value);
        in_register.map(|register| (register, None)).or_else(|| {
            let (&(base, offset), _) = self.words.iter().find(|(_, own)| **own == value)?;
            let register = all().find(|register| self.register(*register).0 == base)?;
            Some((register, Some(offset.wrapping_sub(self.register(register).1))))
        })
    }
}

fn add(left: Value, right: Value) -> Option<Value> {
    match (left.0, right.0) {
        (Base::Zero, base) | (base, Base::Zero) => Some((base, left.1.wrapping_add(right.1))),
        _ => None,
    }
}
