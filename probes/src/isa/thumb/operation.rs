//! What an instruction does to control and to the general registers, and no more.

use crate::isa::Guard;

pub const FP: u8 = 7;
pub const SP: u8 = 13;
pub const LR: u8 = 14;
pub const PC: u8 = 15;

#[derive(Clone, Debug, Default)]
pub struct Operation {
    pub control: Control,
    /// The condition in the instruction itself, not that of an `IT` block around it.
    pub guard: Option<Guard>,
    /// A register that gets a value which can be followed.
    pub result: Option<(u8, Source)>,
    /// The registers that get any other value, as bits.
    pub clobbers: u16,
    /// A base register, and what is added to it after the access.
    pub write_back: Option<(u8, i32)>,
    /// The base register of a store.
    pub store: Option<u8>,
    /// The address and size of a constant that is loaded from among the code.
    pub literal: Option<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Control {
    #[default]
    Next,
    /// No effect at all.
    Padding,
    /// Changes the state of the system, or waits for it.
    System,
    /// `IT`, with its first condition and its mask.
    IfThen(u8),
    Jump(u32),
    Call(u32),
    JumpTo(Source),
    CallTo(u8),
    /// `TBB` or `TBH`, with the size of an entry.
    TableBranch(u32),
    /// `ADD PC, Rm`
    JumpBy(u8),
    /// Loads the program counter from the top of the stack.
    Pop,
    Trap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Constant(u32),
    /// The word at this address.
    Literal(u32),
    Offset(u8, i32),
    Sum(u8, u8),
    Difference(u8, u8),
    /// The register plus some multiple of another.
    Indexed(u8),
    Shifted(u8, u32),
    /// The register with this upper half.
    Top(u8, u32),
    /// So many bytes from memory, at the sum of one or two registers and a constant.
    Load {
        size: u32,
        base: u8,
        index: Option<u8>,
    },
    Unknown,
}

impl Operation {
    pub fn control(control: Control) -> Self {
        Self { control, ..Self::default() }
    }

    /// An instruction that computes into the program counter jumps.
    pub fn assign(register: u8, source: Source) -> Self {
        match register {
            PC => Self::control(Control::JumpTo(source)),
            _ => Self { result: Some((register, source)), ..Self::default() },
        }
    }

    /// Where a field names the program counter, it stands for no register.
    pub fn clobber(registers: &[u8]) -> Self {
        let clobbers = registers.iter().fold(0, |bits, register| bits | 1 << register);
        Self { clobbers: clobbers & !(1 << PC), ..Self::default() }
    }

    pub fn store(base: u8) -> Self {
        Self { store: Some(base), ..Self::default() }
    }

    /// Loads or stores a list of registers, and moves `base` by `step` for each.
    pub fn multiple(base: u8, list: u16, loads: bool, step: Option<i32>) -> Self {
        let write_back = step.map(|step| (base, step * list.count_ones() as i32));
        let control = match (loads && list >> PC == 1, write_back) {
            (false, _) => Control::Next,
            (true, Some((SP, 1..))) => Control::Pop,
            (true, _) => Control::JumpTo(Source::Unknown),
        };
        let (clobbers, store) = if loads { (list & !(1 << PC), None) } else { (0, Some(base)) };
        Self { control, clobbers, write_back, store, ..Self::default() }
    }

    /// Whether it takes registers off the stack.
    pub fn pops(&self) -> bool {
        matches!(self.write_back, Some((SP, 1..))) && self.store.is_none()
    }
}

/// `count` bits of `value`, from bit `low` up.
pub fn bits(value: u16, low: u32, count: u32) -> u32 {
    u32::from(value) >> low & ((1 << count) - 1)
}

/// The address at a signed distance of `width` bits from `pc`.
pub fn relative(pc: u32, distance: u32, width: u32) -> u32 {
    pc.wrapping_add_signed(((distance << (32 - width)) as i32) >> (32 - width))
}
