//! Everything that is read from an ELF file: symbols, debug information and call frames.
//!
//! Opening a file reads only its headers. Each table is built when it is first asked for, and
//! damaged data ends a table early instead of failing the whole file.

mod dwarf;
mod elf;
mod error;
mod frames;
mod lookup;
mod names;
mod range_map;
mod storage;

use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use dwarf::{
    Compiler, Die, DieId, Expression, Language, LineRow, SourceFile, SourceLocation, Unit,
};
pub use elf::{Architecture, Library, Segment, Symbol, SymbolKind, TlsSegment};
pub use error::{LookupError, NoDebugInfo, OpenError};
pub use frames::{
    CallSite, CallerFrame, PROCESS_STACK_POINTER, StackFrame, UnwindError, backtrace,
};
pub use lookup::{CloneKind, Function, FunctionListing};
pub use names::{demangle, short_name, symbol_path};

use crate::address::FileAddress;

/// How gimli reads every section.
pub type Reader<'b> = gimli::EndianSlice<'b, gimli::LittleEndian>;

/// Pieces of code, each from its first byte up to the one after its last.
pub type Ranges = Vec<Range<FileAddress>>;

/// A program, shared library or firmware image, with the debug information that belongs to it.
pub struct Binary {
    path: PathBuf,
    file: object::File<'static>,
    layout: elf::Layout,
    debug_file: OnceCell<dwarf::DebugFile>,
    symbols: OnceCell<elf::SymbolTable>,
    relocations: OnceCell<elf::Relocations>,
    debug_info: OnceCell<dwarf::DebugInfo>,
    index: OnceCell<lookup::Index>,
    frames: OnceCell<frames::FrameTables>,
    /// Last, so that it is dropped after everything that borrows from it.
    storage: storage::Storage,
}

impl Binary {
    /// Opens an ELF file for x86-64 or 32-bit ARM, with or without debug information.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        let path = path.as_ref().to_owned();
        let storage = storage::Storage::default();
        let (file, layout) = elf::open(&path, &storage)?;
        Ok(Self {
            path,
            file,
            layout,
            debug_file: OnceCell::new(),
            symbols: OnceCell::new(),
            relocations: OnceCell::new(),
            debug_info: OnceCell::new(),
            index: OnceCell::new(),
            frames: OnceCell::new(),
            storage,
        })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's path without symbolic links, which is what its companions lie next to.
    fn real_path(&self) -> PathBuf {
        self.path.canonicalize().unwrap_or_else(|_| self.path.clone())
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Binary").field(&self.path).finish()
    }
}
