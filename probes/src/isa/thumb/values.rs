//! What is known of the registers' contents without running the code.

use super::operation::{Control, LR, Operation, PC, SP, Source};
use crate::address::FileAddress;
use crate::isa::Image;

/// What a call may change: `r0` to `r3`, `r12` and `lr`.
const SCRATCH: u16 = 0x500f;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Unknown,
    Constant(u32),
    /// The frame's address plus this.
    Frame(i32),
    /// Somewhere in the table at this address.
    Within(u32),
    /// A word of the table at this address.
    Entry(u32),
    /// A multiple of something of this size that was loaded, from a table if its address is known.
    Distance(u32, Option<u32>),
    /// Taken off the stack.
    Popped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Values([Value; PC as usize]);

impl Values {
    pub fn at_entry() -> Self {
        let mut values = Self::default();
        values.set(SP, Value::Frame(0));
        values
    }

    pub fn get(&self, register: u8) -> Value {
        self.0.get(usize::from(register)).copied().unwrap_or_default()
    }

    pub fn evaluate(&self, image: &dyn Image, source: Source) -> Value {
        use Value::*;
        let sum = |a, b| match (a, b) {
            (Constant(a), Constant(b)) => Constant(u32::wrapping_add(a, b)),
            (Frame(offset), Constant(b)) | (Constant(b), Frame(offset)) => {
                Frame(offset.wrapping_add(b as i32))
            }
            (Constant(table), _) | (_, Constant(table)) => Within(table),
            _ => Unknown,
        };
        match source {
            Source::Constant(value) => Constant(value),
            Source::Literal(address) => word(image, address).map_or(Unknown, Constant),
            Source::Offset(from, 0) | Source::Shifted(from, 0) => self.get(from),
            Source::Offset(from, offset) => match self.get(from) {
                base @ (Constant(_) | Frame(_)) => sum(base, Constant(offset as u32)),
                _ => Unknown,
            },
            Source::Sum(a, b) => sum(self.get(a), self.get(b)),
            Source::Difference(a, b) => match (self.get(a), self.get(b)) {
                (base @ (Constant(_) | Frame(_)), Constant(b)) => {
                    sum(base, Constant(b.wrapping_neg()))
                }
                _ => Unknown,
            },
            Source::Indexed(base) => sum(self.get(base), Unknown),
            Source::Shifted(from, by) => match self.get(from) {
                Constant(value) => Constant(value << by),
                distance @ Distance(..) => distance,
                _ => Unknown,
            },
            Source::Top(from, top) => match self.get(from) {
                Constant(value) => Constant(top << 16 | value & 0xffff),
                _ => Unknown,
            },
            Source::Load { size: 4, base, index } => {
                match (self.get(base), index.map(|index| self.get(index))) {
                    (Within(table), None) | (Constant(table), Some(Unknown | Distance(..))) => {
                        Entry(table)
                    }
                    (Unknown | Distance(..), Some(Constant(table))) => Entry(table),
                    _ => Unknown,
                }
            }
            Source::Load { size, base, index } => {
                match (self.get(base), index.map(|it| self.get(it))) {
                    (Constant(table), Some(_)) | (_, Some(Constant(table))) => {
                        Distance(size, Some(table))
                    }
                    _ => Distance(size, None),
                }
            }
            Source::Unknown => Unknown,
        }
    }

    /// The values once the operation has taken effect.
    pub fn after(mut self, image: &dyn Image, operation: &Operation) -> Self {
        let result = operation.result.map(|(to, source)| (to, self.evaluate(image, source)));
        if let Some((base, offset)) = operation.write_back {
            self.set(base, self.evaluate(image, Source::Offset(base, offset)));
        }
        let calls = matches!(operation.control, Control::Call(_) | Control::CallTo(_));
        let clobbers = operation.clobbers | if calls { SCRATCH } else { 0 };
        for register in (0..=LR).filter(|register| clobbers >> register & 1 == 1) {
            self.set(register, if operation.pops() { Value::Popped } else { Value::Unknown });
        }
        if let Some((to, value)) = result {
            self.set(to, value);
        }
        self
    }

    /// What holds on both of two paths.
    pub fn common(mut self, other: &Self) -> Self {
        for (value, other) in self.0.iter_mut().zip(other.0) {
            if *value != other {
                *value = Value::Unknown;
            }
        }
        self
    }

    fn set(&mut self, register: u8, value: Value) {
        if let Some(slot) = self.0.get_mut(usize::from(register)) {
            *slot = value;
        }
    }
}

pub fn array<const N: usize>(image: &dyn Image, address: u32) -> Option<[u8; N]> {
    image.bytes_from(FileAddress(address.into()))?.first_chunk().copied()
}

pub fn word(image: &dyn Image, address: u32) -> Option<u32> {
    array(image, address).map(u32::from_le_bytes)
}
