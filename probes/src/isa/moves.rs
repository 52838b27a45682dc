//! What an instruction does to addresses: how it computes, copies and stores through them.

use crate::machine::Register;

/// One effect of an instruction on the registers or on memory. Those of one instruction
/// take place in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// The register's value is used. Not every use is listed.
    Use(Register),
    /// The register gets the sum.
    Set(Register, Sum),
    /// The register gets the word at that address.
    Load(Register, Sum),
    /// The register gets some other value.
    Clobber(Register),
    /// So many bytes at that address are written; with a register, they are its whole value.
    Store(Sum, u64, Option<Register>),
    /// A copy of unknown length starts at that address.
    Fill(Sum),
}

/// Up to two registers and a constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    /// The registers.
    pub registers: [Option<Register>; 2],
    /// The constant.
    pub offset: i64,
}

impl Sum {
    /// One register and a constant.
    pub fn of(register: Register, offset: i64) -> Self {
        Self { registers: [Some(register), None], offset }
    }
}

impl Move {
    /// The register that it changes.
    pub fn target(self) -> Option<Register> {
        match self {
            Self::Set(register, _) | Self::Load(register, _) | Self::Clobber(register) => {
                Some(register)
            }
            Self::Use(_) | Self::Store(..) | Self::Fill(_) => None,
        }
    }

    /// What a call does, which may copy to its first argument and changes the `scratch` registers.
    pub(super) fn of_call(
        first_argument: Register,
        scratch: impl Iterator<Item = u16>,
    ) -> Vec<Self> {
        let clobbers = scratch.map(|number| Self::Clobber(Register(number)));
        std::iter::once(Self::Fill(Sum::of(first_argument, 0))).chain(clobbers).collect()
    }
}
