//! The ELF container: headers, segments and sections.

mod classes;
mod imports;
mod libraries;
mod symbols;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use bstr::ByteSlice;
use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Object, ObjectKind, ObjectSection, elf};

pub(super) use classes::{Class, Slot, class_name};
pub(super) use imports::Relocations;
pub use libraries::Library;
pub(super) use symbols::SymbolTable;
pub use symbols::{Symbol, SymbolKind};

use super::storage::Storage;
use super::{Architecture, Binary, OpenError, Ranges};
use crate::address::FileAddress;

/// A part of the file that is loaded into memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// Where the program sees it.
    pub address: FileAddress,
    /// Where it is stored: for firmware's initialised data, in flash.
    pub physical: u64,
    /// Its size in memory.
    pub size: u64,
    /// Where its contents start in the file.
    pub file_offset: u64,
    /// How much of it the file holds; the rest is zero.
    pub file_size: u64,
    /// Whether the program may write to it.
    pub writable: bool,
    /// Whether the program may run it.
    pub executable: bool,
}

/// The pattern of each thread's thread-local variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TlsSegment {
    /// Where the initial values are.
    pub address: FileAddress,
    /// The size of one thread's block.
    pub size: u64,
    /// The alignment of that block.
    pub align: u64,
}

/// What the headers say.
pub(super) struct Layout {
    data: &'static [u8],
    architecture: Architecture,
    hard_float: bool,
    segments: Vec<Segment>,
    tls: Option<TlsSegment>,
    code: Ranges,
    table_starts: OnceCell<BTreeSet<u64>>,
    /// By name. Looking one up in the file would read all their names again.
    sections: Vec<(&'static str, Range<FileAddress>)>,
    interpreter: Option<&'static [u8]>,
    soname: Option<String>,
    needed: Vec<String>,
    rpath: Option<String>,
    runpath: Option<String>,
}

pub(super) fn open(
    path: &Path,
    storage: &Storage,
) -> Result<(object::File<'static>, Layout), OpenError> {
    let path = path.to_owned();
    let data = match storage.map(&path) {
        Ok(data) => data,
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            return Err(OpenError::Missing { path });
        }
        Err(_) if path.is_dir() => return Err(OpenError::Directory { path }),
        Err(cause) => return Err(OpenError::Unreadable { path, cause }),
    };
    if data.starts_with(b"#!") {
        return Err(OpenError::Script { path });
    }
    if !data.starts_with(&elf::ELFMAG) {
        return Err(OpenError::NotElf { path });
    }
    let file = match object::File::parse(data) {
        Ok(file) => file,
        Err(error) => return Err(OpenError::Damaged { path, reason: error.to_string() }),
    };
    if !matches!(file.kind(), ObjectKind::Executable | ObjectKind::Dynamic) {
        return Err(OpenError::NotLinked { path });
    }
    let layout = match (&file, file.architecture(), file.is_little_endian()) {
        (object::File::Elf64(elf), object::Architecture::X86_64, true) => {
            Layout::read(elf, Architecture::X86_64)
        }
        (object::File::Elf64(elf), object::Architecture::Aarch64, true) => {
            Layout::read(elf, Architecture::Aarch64)
        }
        (object::File::Elf32(elf), object::Architecture::Arm, true) => {
            Layout::read(elf, Architecture::Arm)
        }
        (_, other, little_endian) => {
            let architecture =
                format!("{}{other:?}", if little_endian { "" } else { "big-endian " });
            return Err(OpenError::WrongArchitecture { path, architecture });
        }
    };
    Ok((file, layout))
}

impl Layout {
    fn read<Elf: FileHeader>(file: &ElfFile<'static, Elf>, architecture: Architecture) -> Self {
        let endian = file.endian();
        let float_in_registers =
            file.elf_header().e_flags(endian).0 & elf::EF_ARM_ABI_FLOAT_HARD != 0;
        let mut layout = Self {
            data: file.data(),
            architecture,
            hard_float: match architecture {
                Architecture::X86_64 | Architecture::Aarch64 => true,
                Architecture::Arm => float_in_registers,
            },
            segments: Vec::new(),
            tls: None,
            code: Vec::new(),
            table_starts: OnceCell::new(),
            sections: (file.sections())
                .filter_map(|it| Some((it.name().ok()?, span(it.address(), it.size()))))
                .collect(),
            interpreter: None,
            soname: None,
            needed: Vec::new(),
            rpath: None,
            runpath: None,
        };
        for header in file.elf_program_headers() {
            let address = FileAddress(header.p_vaddr(endian).into());
            let size = header.p_memsz(endian).into();
            match header.p_type(endian) {
                elf::PT_LOAD => layout.segments.push(Segment {
                    address,
                    physical: header.p_paddr(endian).into(),
                    size,
                    file_offset: header.p_offset(endian).into(),
                    file_size: header.p_filesz(endian).into(),
                    writable: header.p_flags(endian).contains(elf::PF_W),
                    executable: header.p_flags(endian).contains(elf::PF_X),
                }),
                elf::PT_TLS => {
                    layout.tls =
                        Some(TlsSegment { address, size, align: header.p_align(endian).into() })
                }
                elf::PT_INTERP => {
                    layout.interpreter = header.interpreter(endian, file.data()).ok().flatten()
                }
                _ => {}
            }
        }
        layout.code = file
            .sections()
            .filter(|section| section.kind() == object::SectionKind::Text)
            .map(|section| span(section.address(), section.size()))
            .collect();
        if layout.code.is_empty() {
            let executable = layout.segments.iter().filter(|segment| segment.executable);
            layout.code = executable.map(|segment| span(segment.address.0, segment.size)).collect();
        }
        layout.read_dynamic(file);
        layout
    }

    fn read_dynamic<Elf: FileHeader>(&mut self, file: &ElfFile<'static, Elf>) {
        let Ok(table) = file.elf_dynamic_table() else { return };
        for entry in table.iter() {
            let text = || {
                table.string(entry).ok().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
            };
            match entry.tag {
                elf::DT_NEEDED => self.needed.extend(text()),
                elf::DT_SONAME => self.soname = text(),
                elf::DT_RPATH => self.rpath = text(),
                elf::DT_RUNPATH => self.runpath = text(),
                _ => {}
            }
        }
    }
}

/// The `size` bytes from `start`.
pub(super) fn span(start: u64, size: u64) -> Range<FileAddress> {
    FileAddress(start)..FileAddress(start.saturating_add(size))
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Binary {
    /// The instruction set.
    pub fn architecture(&self) -> Architecture {
        self.layout.architecture
    }

    /// The size of a pointer, in bytes.
    pub fn address_size(&self) -> u8 {
        self.architecture().abi().word
    }

    /// The GNU build id, in hexadecimal.
    pub fn build_id(&self) -> Option<String> {
        self.file.build_id().ok().flatten().map(hex)
    }

    /// The first instruction to run.
    pub fn entry(&self) -> FileAddress {
        self.code_address(self.file.entry())
    }

    /// Whether the loader chooses its address.
    pub fn is_position_independent(&self) -> bool {
        self.file.kind() == ObjectKind::Dynamic
    }

    /// The dynamic loader that it asks for.
    pub fn interpreter(&self) -> Option<&Path> {
        self.layout.interpreter.and_then(|bytes| bytes.to_path().ok())
    }

    /// The name by which programs ask for this library.
    pub fn soname(&self) -> Option<&str> {
        self.layout.soname.as_deref()
    }

    /// The libraries that it names itself.
    pub fn needed(&self) -> &[String] {
        &self.layout.needed
    }

    /// What is loaded into memory.
    pub fn segments(&self) -> &[Segment] {
        &self.layout.segments
    }

    /// Its thread-local variables, if it has any.
    pub fn tls_segment(&self) -> Option<TlsSegment> {
        self.layout.tls
    }

    /// Whether floating-point arguments and results travel in floating-point registers.
    pub fn hard_float(&self) -> bool {
        self.layout.hard_float
    }

    /// Where the section of that name is loaded.
    pub fn section(&self, name: &str) -> Option<Range<FileAddress>> {
        self.layout.sections.iter().find(|(own, _)| *own == name).map(|(_, range)| range.clone())
    }

    /// What the file holds for all of `range`.
    pub fn bytes(&self, range: Range<FileAddress>) -> Option<&[u8]> {
        let length = usize::try_from(range.end.0.checked_sub(range.start.0)?).ok()?;
        self.bytes_from(range.start)?.get(..length)
    }

    /// What the file holds from `address` to the end of its segment.
    pub fn bytes_from(&self, address: FileAddress) -> Option<&[u8]> {
        self.segments().iter().find_map(|segment| {
            let skipped = address
                .0
                .checked_sub(segment.address.0)
                .filter(|&skipped| skipped < segment.file_size)?;
            let start = usize::try_from(segment.file_offset.checked_add(skipped)?).ok()?;
            let end = usize::try_from(segment.file_offset.checked_add(segment.file_size)?).ok()?;
            self.layout.data.get(start..end)
        })
    }

    /// Its sections of instructions.
    pub fn code_ranges(&self) -> &[Range<FileAddress>] {
        &self.layout.code
    }

    /// Where the jump tables of AArch64 code start, as far as that shows at a glance.
    pub(crate) fn table_starts(&self) -> &BTreeSet<u64> {
        let in_section = |range: &Range<FileAddress>| {
            crate::isa::table_starts(range.start, self.bytes(range.clone()).unwrap_or_default())
        };
        self.layout
            .table_starts
            .get_or_init(|| self.layout.code.iter().flat_map(in_section).collect())
    }

    /// Whether `address` lies in a section of instructions.
    pub fn is_code(&self, address: FileAddress) -> bool {
        self.layout.code.iter().any(|range| range.contains(&address))
    }

    /// The instruction that a code pointer means: on ARM, without the Thumb bit.
    pub fn code_address(&self, pointer: u64) -> FileAddress {
        FileAddress(pointer & !self.architecture().abi().code_pointer_bit)
    }

    /// The code from `start` to `end`, unless the linker discarded it.
    ///
    /// Linkers leave the debug information of discarded code at address 0, or at one outside the
    /// program. Firmware may really start at 0, and then has function symbols to show for it.
    pub(super) fn live_code(&self, start: u64, end: u64) -> Option<Range<FileAddress>> {
        let range = self.code_address(start)..self.code_address(end);
        let function_at =
            |address| self.symbol_at(address).filter(|symbol| symbol.kind == SymbolKind::Function);
        let live = !range.is_empty()
            && self.is_code(range.start)
            && self.is_code(range.end.offset(-1))
            && (range.start.0 != 0
                || function_at(range.start).is_some()
                    && function_at(range.end.offset(-1))
                        .is_some_and(|last| last.range().end == range.end));
        live.then_some(range)
    }
}
