//! DWARF: units, entries, lines and scopes.

mod consistency;
mod debug_file;
mod die;
mod lines;
mod load;
mod location;
mod macros;
mod optimised;
mod scopes;
mod unit;

pub(super) use debug_file::DebugFile;
pub use die::{Die, DieId};
pub use lines::{LineRow, SourceFile, SourceLocation};
pub(super) use load::DebugInfo;
pub use location::Expression;
pub use unit::{Compiler, Language, Unit};

/// Reads bytes that the binary's storage keeps alive.
pub(super) type Stored = super::Reader<'static>;

/// An attribute's value that has not yet been tied to a borrow of the binary.
pub(super) type StoredValue = gimli::AttributeValue<Stored>;

/// How many links are followed from one entry before they are taken for a cycle.
pub(super) const MAX_LINKS: usize = 64;

pub(super) fn reader(bytes: &[u8]) -> super::Reader<'_> {
    gimli::EndianSlice::new(bytes, gimli::LittleEndian)
}
