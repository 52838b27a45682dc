//! Everything that is read from an ELF file: symbols, debug information and call frames.
//!
//! Opening a file reads only its headers. Each table is built when it is first asked for. Damaged
//! data ends a table early, and is noted: from then on [`Binary::require_debug_info`] fails.

mod dwarf;
mod elf;
mod error;
mod frames;
mod lookup;
mod names;
mod range_map;
mod source_path;
mod storage;

use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use dwarf::{
    Compiler, Die, DieId, Expression, Language, LineRow, SourceFile, SourceLocation, Unit,
};
pub use elf::{Library, Segment, Symbol, SymbolKind, TlsSegment};
pub use error::{LookupError, NoDebugInfo, OpenError};
pub use frames::{
    CallSite, CallerFrame, PROCESS_STACK_POINTER, Saved, StackFrame, UnwindError, backtrace,
    frames_of,
};
pub use lookup::{
    CloneKind, Function, FunctionListing, Sought, Unseen, is_installed, is_own_source,
    is_standard_source, may_name,
};
pub use names::{demangle, short_name, symbol_path, written_name};
pub use source_path::{SourceMap, find_as_on_windows, is_windows_path, last_name, path_ends_with};

use crate::address::FileAddress;
pub use crate::architecture::Architecture;

/// How gimli reads every section.
pub type Reader<'b> = gimli::EndianSlice<'b, gimli::LittleEndian>;

/// Pieces of code, each from its first byte up to the one after its last.
pub type Ranges = Vec<Range<FileAddress>>;

/// A program, shared library or firmware image, with the debug information that belongs to it.
pub struct Binary {
    path: PathBuf,
    is_of_system: bool,
    file: object::File<'static>,
    layout: elf::Layout,
    debug_file: OnceCell<dwarf::DebugFile>,
    symbols: OnceCell<elf::SymbolTable>,
    relocations: OnceCell<elf::Relocations>,
    classes: OnceCell<Vec<elf::Class>>,
    debug_info: OnceCell<dwarf::DebugInfo>,
    /// The first thing that could not be read, or that contradicts the rest.
    damage: OnceCell<String>,
    index: OnceCell<lookup::Index>,
    frames: OnceCell<frames::FrameTables>,
    spellings: source_path::Spellings,
    /// Last, so that it is dropped after everything that borrows from it.
    storage: storage::Storage,
}

impl Binary {
    /// Opens an ELF file for x86-64, AArch64 or 32-bit ARM, with or without debug information.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        let path = path.as_ref().to_owned();
        let storage = storage::Storage::default();
        let (file, layout) = elf::open(&path, &storage)?;
        Ok(Self {
            path,
            is_of_system: false,
            file,
            layout,
            debug_file: OnceCell::new(),
            symbols: OnceCell::new(),
            relocations: OnceCell::new(),
            classes: OnceCell::new(),
            debug_info: OnceCell::new(),
            damage: OnceCell::new(),
            index: OnceCell::new(),
            frames: OnceCell::new(),
            spellings: Default::default(),
            storage,
        })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Opens the library that users know as `known_as`, which `path` need not look like.
    pub fn open_library(path: &Path, known_as: &Path) -> Result<Self, OpenError> {
        Ok(Self { is_of_system: is_of_system(known_as), ..Self::open(path)? })
    }

    /// Whether it was opened as a library that came with the system.
    pub fn is_of_system(&self) -> bool {
        self.is_of_system
    }

    /// The value, or else `None` and a note of the damage.
    fn unless_damaged<T>(&self, result: Result<T, impl fmt::Display>) -> Option<T> {
        result.map_err(|error| self.note_damage(error)).ok()
    }

    fn note_damage(&self, reason: impl fmt::Display) {
        self.damage.get_or_init(|| reason.to_string());
    }

    /// The file's path without symbolic links, which is what its companions lie next to.
    fn real_path(&self) -> PathBuf {
        dunce::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone())
    }
}

/// Whether the library at `path` came with the system, rather than with the program.
pub fn is_of_system(path: &Path) -> bool {
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|root| path.starts_with(root))
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Binary").field(&self.path).finish()
    }
}
