//! What an ELF file says that a chip should hold.

use std::ops::Range;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile32, ProgramHeader};
use object::{Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, SectionKind};

use super::BoardError;
use super::core::Core;
use super::link::Access;
use super::system::{HARD_FAULT, RESET};

/// No Cortex-M has more exceptions.
const MOST_VECTORS: usize = 512;

/// A firmware image.
pub struct Firmware {
    pub(crate) path: PathBuf,
    sections: Vec<Section>,
    /// The initial stack pointer, then each exception's handler. Empty if no table was found.
    vectors: Vec<u32>,
    pub(super) vector_table: Option<u32>,
    pub(super) main: Option<u32>,
    /// CMSIS's variable for the frequency of the core's clock.
    pub(super) clock_variable: Option<u32>,
}

struct Section {
    name: String,
    /// Where it is at run time.
    addresses: Range<u64>,
    /// Where it is programmed.
    stored_at: u32,
    bytes: Vec<u8>,
    writable: bool,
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
        let symbol = |name| elf.symbol_by_name(name).map(|symbol| symbol.address() as u32 & !1);
        let mut firmware = Self {
            path: path.to_owned(),
            sections: sections(&elf),
            vectors: Vec::new(),
            vector_table: None,
            main: symbol("main"),
            clock_variable: symbol("SystemCoreClock"),
        };
        if let Some((address, vectors)) = firmware.find_vectors(elf.entry() as u32) {
            (firmware.vector_table, firmware.vectors) = (Some(address), vectors);
        }
        Ok(firmware)
    }

    /// Fails unless the chip holds every byte that the firmware cannot change.
    pub(super) fn compare(&self, core: &mut Core) -> Result<(), BoardError> {
        let constant = |section: &&Section| !section.writable || section.is_copied();
        for section in self.sections.iter().filter(constant) {
            let chunks = (section.stored_at..=u32::MAX).step_by(1024);
            for (start, expected) in chunks.zip(section.bytes.chunks(1024)) {
                let mut found = vec![0; expected.len()];
                // A file for another chip may lie where this one has nothing, so try a byte first.
                let readable = core.read(start, &mut [0], Access::Exact)?
                    && core.read(start, &mut found, Access::Bulk)?;
                let differs = |(found, expected)| !readable || found != expected;
                if let Some(offset) = found.iter().zip(expected).position(differs) {
                    return Err(BoardError::OtherFirmware {
                        path: self.path.clone(),
                        section: section.name.clone(),
                        address: start.wrapping_add(offset as u32),
                    });
                }
            }
        }
        Ok(())
    }

    pub(super) fn handler(&self, exception: u32) -> Option<u32> {
        self.vectors
            .get(exception as usize)
            .filter(|&&vector| vector != 0)
            .map(|vector| vector & !1)
    }

    pub(super) fn is_handler(&self, address: u32) -> bool {
        self.vectors.iter().skip(1).any(|&vector| vector == address | 1)
    }

    pub(super) fn halfword(&self, address: u32) -> Option<[u8; 2]> {
        self.sections.iter().find_map(|section| {
            let offset = u64::from(address).checked_sub(section.addresses.start)?;
            section.bytes.get(usize::try_from(offset).ok()?..)?.first_chunk().copied()
        })
    }

    /// Some place in the code that holds this instruction.
    pub(super) fn find_instruction(&self, instruction: [u8; 2]) -> Option<u32> {
        let stays = |section: &&Section| !section.writable && !section.is_copied();
        self.sections.iter().filter(stays).find_map(|section| {
            let index = section.bytes.chunks_exact(2).position(|pair| pair == instruction)?;
            u32::try_from(section.addresses.start + 2 * index as u64).ok().filter(|at| at % 2 == 0)
        })
    }

    /// Whether the start-up code copies what is at `address` from somewhere else.
    pub(super) fn is_copied(&self, address: u32) -> bool {
        let holds = |section: &&Section| section.addresses.contains(&address.into());
        self.sections.iter().find(holds).is_some_and(Section::is_copied)
    }

    /// The memory that the firmware is known to use: its sections, and up to the top of its stack.
    pub(super) fn memory(&self) -> impl Iterator<Item = Range<u64>> {
        // Memories are far apart, so what lies within a mebibyte of the stack's top is on its RAM.
        let stack = self.vectors.first().and_then(|&top| {
            let starts = self.sections.iter().filter(|section| section.writable);
            let starts = starts.map(|section| section.addresses.start);
            let top = u64::from(top);
            Some(starts.filter(|&start| start < top && top - start <= 1 << 20).min()?..top)
        });
        self.sections.iter().map(|section| section.addresses.clone()).chain(stack)
    }

    /// The table starts a section, whose name differs between vendors. One that leads to the
    /// file's entry is the best guess, then the lowest that looks like a table.
    fn find_vectors(&self, entry: u32) -> Option<(u32, Vec<u32>)> {
        let is_code = |vector: u32| vector & 1 == 1 && self.halfword(vector & !1).is_some();
        let tables = self.sections.iter().filter_map(|section| {
            let words = section.bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
            let table: Vec<_> = (words.take(MOST_VECTORS).enumerate())
                // The slots that the architecture reserves hold checksums on some chips.
                .take_while(|&(index, word)| index < 16 || word == 0 || is_code(word))
                .map(|(_, word)| word)
                .collect();
            let (&reset, &fault) = (table.get(RESET as usize)?, table.get(HARD_FAULT as usize)?);
            (is_code(reset) && is_code(fault))
                .then_some(((reset != entry | 1, section.stored_at), table))
        });
        tables.min().map(|((_, address), table)| (address, table))
    }
}

impl Section {
    fn is_copied(&self) -> bool {
        !self.bytes.is_empty() && u64::from(self.stored_at) != self.addresses.start
    }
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
        })
    };
    elf.sections().filter_map(section).collect()
}
