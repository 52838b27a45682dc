//! What an instruction does to control, to the registers and to memory, and no more.

use crate::isa::Guard;

// DWARF's numbers. The zero register, which shares its code with the stack pointer, has none.
pub const FP: u8 = 29;
pub const LR: u8 = 30;
pub const SP: u8 = 31;
pub const FIRST_VECTOR: u8 = 64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Operation {
    pub control: Control,
    pub guard: Option<Guard>,
    /// The register that gets a value that can be followed.
    pub result: Option<(u8, Source)>,
    pub access: Option<Access>,
    /// Every register that it may write, a bit for each number.
    pub writes: u128,
    /// The registers that it is sure to read. For an integer instruction, these are all.
    pub reads: u128,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Control {
    #[default]
    Next,
    /// A hint, which changes nothing that the source can see.
    Padding,
    /// A barrier, a system call, or anything else whose effects are not listed.
    System,
    Trap,
    Jump(u64),
    Call(u64),
    JumpTo(u8),
    CallTo(u8),
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Constant(u64),
    /// `adrp`: the page of an address, whose rest a later instruction adds.
    Page(u64),
    /// `adr`.
    Near(u64),
    /// All of a register, plus a constant.
    Offset(u8, i64),
    /// The lower half of a register.
    Low(u8),
    /// `base + (index << shift)`, where the index may first be extended with its sign.
    Sum {
        base: u8,
        index: u8,
        shift: u8,
        is_signed: bool,
    },
    ThreadPointer,
    /// A floating-point constant, known by the instruction that makes it.
    Float(u32),
}

/// A load or a store of consecutive memory, or both.
#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    pub loads: bool,
    pub stores: bool,
    /// Without it, `offset` is the whole address.
    pub base: Option<u8>,
    /// A second register, and whether it is extended or multiplied, which a pointer never is.
    pub index: Option<(u8, bool)>,
    pub offset: i64,
    /// The size of each element.
    pub size: u32,
    pub is_pair: bool,
    /// The register that each element comes from or goes to, where it is only copied.
    pub registers: [Option<u8>; 2],
    pub is_signed: bool,
    /// What is added to the base afterwards.
    pub write_back: Option<i64>,
    pub is_exclusive: bool,
}

impl Operation {
    pub fn of(control: Control) -> Self {
        Self { control, ..Self::default() }
    }

    pub fn writing(mut self, register: Option<u8>) -> Self {
        self.writes |= register.map_or(0, |number| 1 << number);
        self
    }

    pub fn reading(mut self, register: Option<u8>) -> Self {
        self.reads |= register.map_or(0, |number| 1 << number);
        self
    }

    /// Writes a register, with a value that can be followed if it has a `source`.
    pub fn setting(self, register: Option<u8>, source: Option<Source>) -> Self {
        Self { result: register.zip(source), ..self.writing(register) }
    }

    pub fn changes(&self, register: u8) -> bool {
        self.writes >> register & 1 == 1
    }

    /// The register from which, and the constant by which, it computes `register`.
    pub fn offset_of(&self, register: u8) -> Option<(u8, i64)> {
        match (self.result, self.access) {
            (Some((to, Source::Offset(from, by))), _) if to == register => Some((from, by)),
            (_, Some(access)) if access.base == Some(register) => {
                Some((register, access.write_back?))
            }
            _ => None,
        }
    }

    /// Whether it takes a frame down, or a part of one.
    pub fn raises_stack(&self) -> bool {
        matches!(self.offset_of(SP), Some((SP, 1..) | (FP, _)))
    }
}

impl Access {
    /// Each element's offset from the base, with the general register that it fills wholly.
    pub fn elements(self) -> impl Iterator<Item = (i64, Option<u8>)> {
        let registers = self.registers.into_iter().take(1 + usize::from(self.is_pair));
        (0..).zip(registers).map(move |(position, register)| {
            let whole = register.filter(|&number| number < SP && self.size == 8);
            (self.offset.wrapping_add(position * i64::from(self.size)), whole)
        })
    }
}

/// The numbers of the registers in a mask.
pub fn members(mut mask: u128) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as u8)?;
        mask &= mask - 1;
        Some(lowest)
    })
}

/// The 32 bits of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word(pub u32);

impl Word {
    /// `count` bits, from bit `low` up.
    pub fn bits(self, low: u32, count: u32) -> u32 {
        self.0 >> low & ((1 << count) - 1)
    }

    pub fn flag(self, bit: u32) -> bool {
        self.bits(bit, 1) == 1
    }

    pub fn signed(self, low: u32, count: u32) -> i64 {
        ((self.0 << (32 - low - count)).cast_signed() >> (32 - count)).into()
    }

    /// Whether the bits of `mask` are those of `pattern`.
    pub fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    /// The general register in the field at `low`, unless it is the zero register.
    pub fn register(self, low: u32) -> Option<u8> {
        Some(self.register_or_sp(low)).filter(|&number| number != SP)
    }

    pub fn register_or_sp(self, low: u32) -> u8 {
        self.bits(low, 5) as u8
    }

    pub fn vector(self, low: u32) -> Option<u8> {
        Some(FIRST_VECTOR + self.bits(low, 5) as u8)
    }

    /// The address that a field of instructions away from `pc` means.
    pub fn relative(self, pc: u64, low: u32, count: u32) -> u64 {
        pc.wrapping_add_signed(4 * self.signed(low, count))
    }
}
