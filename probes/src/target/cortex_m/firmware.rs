//! What an ELF file says that a chip should hold.

use std::ops::Range;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile32, ProgramHeader};
use object::{
    Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind,
};

use super::BoardError;
use super::system::{HARD_FAULT, RESET};
use super::tasks::TaskNames;

/// The architecture aligns a vector table to this at least.
const TABLE_ALIGNMENT: u64 = 128;
/// No boot loader's header before the table is longer.
const LONGEST_HEADER: u64 = 0x4000;

/// A firmware image.
pub struct Firmware {
    pub(crate) path: PathBuf,
    pub(super) sections: Vec<Section>,
    /// Sorted, and apart from each other.
    functions: Vec<Range<u64>>,
    pub(crate) vector_table: Option<u32>,
    pub(super) main: Option<u32>,
    /// CMSIS's variable for the frequency of the core's clock.
    pub(super) clock_variable: Option<u32>,
    pub(super) task_names: Option<TaskNames>,
}

pub(super) struct Section {
    pub name: String,
    /// Where it is at run time.
    pub addresses: Range<u64>,
    /// Where it is programmed.
    pub stored_at: u32,
    pub bytes: Vec<u8>,
    writable: bool,
    executable: bool,
    /// Whether the start-up code copies it from where it is programmed.
    copied: bool,
}

impl Firmware {
    /// Reads the ELF file at `path`.
    pub fn read(path: &Path) -> Result<Self, BoardError> {
        let unusable = |reason: String| BoardError::Firmware { path: path.to_owned(), reason };
        let bytes = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
        let elf = ElfFile32::<LittleEndian>::parse(&*bytes)
            .ok()
            .filter(|elf| elf.architecture() == Architecture::Arm)
            .ok_or_else(|| unusable("it is no ELF file for a little-endian 32-bit ARM".into()))?;
        let symbol =
            |name: &str| elf.symbol_by_name(name).map(|symbol| symbol.address() as u32 & !1);
        let sections = sections(&elf);
        let mut firmware = Self {
            path: path.to_owned(),
            functions: functions(&elf, &sections),
            sections,
            vector_table: None,
            main: symbol("main"),
            clock_variable: symbol("SystemCoreClock"),
            task_names: TaskNames::find(path, symbol),
        };
        firmware.vector_table = firmware.find_vectors(elf.entry() as u32);
        // The first instruction cannot have been copied. If it runs at another address than it is
        // programmed at, the flash shows at both, and that goes for all that is moved as far.
        let first = firmware.entry().unwrap_or(elf.entry() as u32);
        let alias = firmware.section(first).map(Section::displacement);
        for section in &mut firmware.sections {
            let stays = [Some(0), alias].contains(&Some(section.displacement()));
            section.copied = !stays && !section.bytes.is_empty();
        }
        Ok(firmware)
    }

    /// Where the firmware starts after a reset.
    pub(super) fn entry(&self) -> Option<u32> {
        self.handler(RESET)
    }

    pub(super) fn handler(&self, exception: u32) -> Option<u32> {
        Some(self.vector(self.vector_table?, exception).filter(|&at| at != 0)? & !1)
    }

    /// Whether the vector table comes after a header that is yet to be filled in.
    pub(super) fn has_blank_header(&self) -> bool {
        let header = self.vector_table.and_then(|table| {
            let section = self.section(table)?;
            section.bytes.get(..(u64::from(table) - section.addresses.start) as usize)
        });
        header.is_some_and(|header| {
            !header.is_empty() && header.iter().all(|byte| matches!(byte, 0 | 0xff))
        })
    }

    pub(super) fn bytes<const N: usize>(&self, address: u32) -> Option<[u8; N]> {
        let section = self.section(address)?;
        let offset = (u64::from(address) - section.addresses.start) as usize;
        section.bytes.get(offset..)?.first_chunk().copied()
    }

    pub(super) fn holds(&self, address: u32) -> bool {
        self.section(address).is_some()
    }

    pub(super) fn is_in_function(&self, address: u64) -> bool {
        let index = self.functions.partition_point(|function| function.end <= address);
        self.functions.get(index).is_some_and(|function| function.start <= address)
    }

    /// Some place in the code that holds this instruction from the reset on.
    pub(super) fn find_instruction(&self, instruction: [u8; 2]) -> Option<u32> {
        let stays = |section: &&Section| section.executable && !section.copied;
        self.sections.iter().filter(stays).find_map(|section| {
            let index = section.bytes.chunks_exact(2).position(|pair| pair == instruction)?;
            u32::try_from(section.addresses.start + 2 * index as u64).ok().filter(|at| at % 2 == 0)
        })
    }

    /// Whether the start-up code copies what is at `address` from somewhere else.
    pub(super) fn is_copied(&self, address: u32) -> bool {
        self.section(address).is_some_and(|section| section.copied)
    }

    /// Where its bytes are programmed.
    pub(crate) fn stored(&self) -> impl Iterator<Item = Range<u64>> {
        let sections = self.sections.iter().filter(|section| !section.bytes.is_empty());
        sections.map(|it| it.stored_at.into()..u64::from(it.stored_at) + it.bytes.len() as u64)
    }

    /// The memory that the firmware is known to use.
    pub(super) fn memory(&self) -> impl Iterator<Item = Range<u64>> {
        self.sections.iter().map(|section| section.addresses.clone()).chain(self.ram())
    }

    /// The part of it that must be RAM: what it writes to, and up to the top of its stack.
    pub(super) fn ram(&self) -> impl Iterator<Item = Range<u64>> {
        let written = || {
            let sections = self.sections.iter().filter(|it| it.writable || it.copied);
            sections.map(|section| section.addresses.clone())
        };
        // Memories are far apart, so what lies within a mebibyte of the stack's top is on its RAM.
        let stack = self.vector_table.and_then(|table| {
            let top = u64::from(self.vector(table, 0)?);
            let starts = written().map(|addresses| addresses.start);
            Some(starts.filter(|&start| start < top && top - start <= 1 << 20).min()?..top)
        });
        written().chain(stack)
    }

    fn section(&self, address: u32) -> Option<&Section> {
        let holds = |it: &&Section| !it.bytes.is_empty() && it.addresses.contains(&address.into());
        self.sections.iter().find(holds)
    }

    fn vector(&self, table: u32, index: u32) -> Option<u32> {
        self.bytes(table.checked_add(4 * index)?).map(u32::from_le_bytes)
    }

    /// The table starts a section, whose name differs between vendors, or follows a header there.
    /// One that leads to the file's entry is the best guess, then the lowest that starts a section.
    fn find_vectors(&self, entry: u32) -> Option<u32> {
        let places = self.sections.iter().flat_map(|section| {
            let Range { start, end } = section.addresses;
            let later = (start + 1).next_multiple_of(TABLE_ALIGNMENT);
            let later = (later..end.min(start + LONGEST_HEADER)).step_by(TABLE_ALIGNMENT as usize);
            [start].into_iter().chain(later).map(move |at| (at as u32, at != start, section))
        });
        let tables = places.filter_map(|(table, is_later, section)| {
            let handler = |exception| {
                self.vector(table, exception).filter(|&at| at & 1 == 1 && self.holds(at & !1))
            };
            // Small firmware may leave out the handlers of faults.
            let reset =
                handler(RESET).filter(|&at| at == entry | 1 || handler(HARD_FAULT).is_some())?;
            let stack = self.vector(table, 0)?;
            (!is_later || stack != 0 && stack % 4 == 0).then_some((
                (reset != entry | 1, is_later, table.wrapping_sub(section.displacement())),
                table,
            ))
        });
        tables.min().map(|(_, table)| table)
    }
}

impl Section {
    /// Whether the chip holds its bytes as they were programmed, however long the firmware has run.
    pub fn is_constant(&self) -> bool {
        !self.writable || self.copied
    }

    fn displacement(&self) -> u32 {
        (self.addresses.start as u32).wrapping_sub(self.stored_at)
    }
}

/// Sorts ranges, and joins those that touch.
pub fn joined(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = ranges.collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    ranges
}

/// Without symbols, all of each section that has code counts.
fn functions(elf: &ElfFile32<'_, LittleEndian>, sections: &[Section]) -> Vec<Range<u64>> {
    let symbols = elf.symbols().filter(|it| it.kind() == SymbolKind::Text && it.size() > 0);
    let named = joined(symbols.map(|it| it.address() & !1..(it.address() & !1) + it.size()));
    let code = sections.iter().filter(|section| section.executable);
    if named.is_empty() { joined(code.map(|section| section.addresses.clone())) } else { named }
}

fn sections(elf: &ElfFile32<'_, LittleEndian>) -> Vec<Section> {
    let loads = elf.elf_program_headers().iter();
    let loads: Vec<_> =
        loads.filter(|header| header.p_type(LittleEndian) == object::elf::PT_LOAD).collect();
    let section = |section: object::read::elf::ElfSection32<'_, '_, LittleEndian>| {
        let flags = section.elf_section_header().sh_flags.get_u64(LittleEndian);
        if !flags.contains(object::elf::SHF_ALLOC) {
            return None;
        }
        let stored_at = section.file_range().and_then(|(offset, _)| {
            loads.iter().find_map(|load| {
                let (start, size) = load.file_range(LittleEndian);
                let within = offset.checked_sub(start).filter(|&within| within < size)?;
                Some(load.p_paddr(LittleEndian).wrapping_add(within as u32))
            })
        });
        let has_bytes = stored_at.is_some() && section.kind() != SectionKind::UninitializedData;
        Some(Section {
            name: section.name().unwrap_or_default().to_owned(),
            addresses: section.address()..section.address() + section.size(),
            stored_at: stored_at.unwrap_or_default(),
            bytes: if has_bytes { section.data().ok()?.to_vec() } else { Vec::new() },
            writable: flags.contains(object::elf::SHF_WRITE),
            executable: flags.contains(object::elf::SHF_EXECINSTR),
            copied: false,
        })
    };
    elf.sections().filter_map(section).collect()
}
