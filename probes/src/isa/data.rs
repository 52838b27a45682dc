//! What an instruction does to registers and memory, as far as following pointers needs it.

use crate::address::FileAddress;
use crate::machine::Register;

/// A sum of at most two registers and a constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// The register that is added as it is.
    pub base: Option<Register>,
    /// A second register, and whether it is multiplied, which a pointer never is.
    pub index: Option<(Register, bool)>,
    /// The constant.
    pub offset: i64,
    /// Whether the thread pointer is added too.
    pub is_thread_local: bool,
}

impl Terms {
    /// A register plus a constant.
    pub fn of(base: Register, offset: i64) -> Self {
        Self { base: Some(base), offset, ..Self::default() }
    }

    /// A constant alone.
    pub fn constant(offset: i64) -> Self {
        Self { offset, ..Self::default() }
    }

    /// The address that it is, if no register has a part in it.
    pub fn fixed_address(self) -> Option<FileAddress> {
        (self == Self::constant(self.offset)).then_some(FileAddress(self.offset.cast_unsigned()))
    }
}

/// How many bytes an instruction reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width {
    /// Those of one element.
    pub bytes: u32,
    /// The register that counts the elements, if there can be several.
    pub count: Option<Register>,
}

impl From<u32> for Width {
    fn from(bytes: u32) -> Self {
        Self { bytes, count: None }
    }
}

/// One effect of an instruction. All of them read the registers as they were before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant's comment names its fields")]
pub enum Step {
    /// Reads memory `from` an address. With `to`, that register gets the whole pointer that is there.
    Load { to: Option<Register>, from: Terms, width: Width },
    /// Writes memory. With `from`, it gets the whole pointer that this register holds.
    Store { from: Option<Register>, to: Terms, width: Width },
    /// The register `to` gets a value that may be a pointer.
    Set { to: Register, from: Terms },
    /// The register gets a value that is no pointer, or one that cannot be followed.
    Clobber(Register),
}

/// Where an instruction takes a value from that it only copies, and that is shorter than a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShortCopy {
    /// The low bits of a register, which go to another or to memory.
    Register(Register),
    /// What its one [`Step::Load`] reads.
    Memory,
}
