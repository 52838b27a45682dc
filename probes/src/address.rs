//! Addresses in a file and addresses in a running target, kept apart by type.

use std::fmt;

/// An address as the ELF file and its debug information give it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileAddress(pub u64);

/// An address in a running target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

/// How far a module was moved when it was loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LoadBias(pub u64);

impl LoadBias {
    /// Where the target has what the file has at `address`.
    pub fn loaded(self, address: FileAddress) -> Address {
        Address(address.0.wrapping_add(self.0))
    }

    /// Where the file has what the target has at `address`.
    pub fn in_file(self, address: Address) -> FileAddress {
        FileAddress(address.0.wrapping_sub(self.0))
    }
}

impl FileAddress {
    /// The address `bytes` further on.
    pub fn offset(self, bytes: i64) -> Self {
        Self(self.0.wrapping_add_signed(bytes))
    }
}

impl Address {
    /// The address `bytes` further on.
    pub fn offset(self, bytes: i64) -> Self {
        Self(self.0.wrapping_add_signed(bytes))
    }
}

impl fmt::Display for FileAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}
