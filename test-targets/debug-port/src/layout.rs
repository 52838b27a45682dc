//! Where firmware lies in a board's memories, and what else is programmed there.

use std::io;
use std::ops::Range;
use std::path::Path;

use object::LittleEndian;
use object::read::elf::{ElfFile32, ProgramHeader};

use crate::qemu::Qemu;
use crate::{Board, Quirk, Quirks};

pub const VTOR: u32 = 0xe000_ed08;
const BOOT_ROM_SIZE: u32 = 0x400;
const HEADER_SIZE: u32 = 0x200;
/// The first word of MCUboot's header.
const HEADER_MAGIC: u32 = 0x96f3_b83d;
/// As in `robot/board/link.ld`.
const FLASH_SIZE: u32 = 0x4_0000;
const RAM_SIZE: u32 = 0x4000;
/// A second memory of the M33's board.
const FLASH_AMONG_RAM: u32 = 0x3800_0000;

/// The addresses for which firmware must be linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Where the image runs.
    pub start: u32,
    /// Where it is programmed.
    pub stored_at: u32,
    /// How many bytes of it come before the vector table.
    pub header: u32,
    /// Whether it is in RAM, and so is not started by a reset.
    pub in_ram: bool,
    board: Board,
    has_boot_rom: bool,
}

impl Layout {
    /// A quirk that the board has no memory for is left out.
    pub fn new(board: Board, quirks: Quirks) -> Self {
        let header = if quirks.has(Quirk::SignedImage) { HEADER_SIZE } else { 0 };
        // The M0 has too little RAM, and probe-rs knows none of the M33's.
        let has_room = [Board::CORTEX_M3, Board::CORTEX_M4].contains(&board);
        let in_ram = quirks.has(Quirk::ImageInRam) && has_room;
        let elsewhere = quirks.has(Quirk::FlashElsewhere);
        let among_ram = elsewhere && board == Board::CORTEX_M33;
        let has_boot_rom = quirks.has(Quirk::BootRom) || header > 0 || in_ram || among_ram;
        let offset = if has_boot_rom { BOOT_ROM_SIZE } else { 0 };
        let (start, stored_at) = match board {
            _ if in_ram => (board.ram + RAM_SIZE, board.ram + RAM_SIZE),
            _ if among_ram => (FLASH_AMONG_RAM, FLASH_AMONG_RAM),
            // Its flash also shows at address 0.
            Board::CORTEX_M4 if elsewhere => (offset, board.flash + offset),
            _ => (board.flash + offset, board.flash + offset),
        };
        Self { start, stored_at, header, in_ram, board, has_boot_rom }
    }

    /// The variables that tell `robot/build` of it.
    pub fn environment(&self) -> [(&'static str, String); 3] {
        [("IMAGE_START", self.start), ("IMAGE_STORED_AT", self.stored_at), ("HEADER", self.header)]
            .map(|(name, value)| (name, value.to_string()))
    }

    pub(crate) fn vector_table(&self) -> u32 {
        self.start + self.header
    }

    pub(crate) fn boot_rom_addresses(&self) -> Range<u32> {
        self.board.flash..self.board.flash + if self.has_boot_rom { BOOT_ROM_SIZE } else { 0 }
    }

    pub(crate) fn is_flash(&self, address: u32) -> bool {
        let holds = |start: u32| address.wrapping_sub(start) < FLASH_SIZE;
        (self.board.flash..self.board.ram).contains(&address) || !self.in_ram && holds(self.start)
    }

    /// A vector table and a program, which starts the firmware unless that is in RAM.
    pub(crate) fn boot_rom(&self) -> Option<Vec<u8>> {
        const PROGRAM: [u16; 8] = [
            0x4803, // ldr r0, =VTOR
            0x4904, // ldr r1, =vector_table
            0x6001, // str r1, [r0]
            0x6808, // ldr r0, [r1]
            0x4685, // mov sp, r0
            0x6848, // ldr r0, [r1, #4]
            0x4700, // bx r0
            0xe7fe, // b .
        ];
        let [program, trap, other_program] = [0x41, 0x4f, 0x59].map(|at| self.board.flash + at);
        let mut vectors = [trap; 16];
        vectors[0] = self.board.ram + RAM_SIZE;
        vectors[1] = if self.in_ram { other_program } else { program };
        let mut bytes = vectors.map(u32::to_le_bytes).concat();
        bytes.extend(PROGRAM.map(u16::to_le_bytes).concat());
        bytes.extend([VTOR, self.vector_table()].map(u32::to_le_bytes).concat());
        // The other program: `nop`, then `b .`
        bytes.extend([0x00, 0xbf, 0xfe, 0xe7]);
        self.has_boot_rom.then_some(bytes)
    }

    /// Writes everything through the stub: what QEMU loads itself, it loads again at each reset.
    pub(crate) fn load(&self, qemu: &mut Qemu, firmware: &Path) -> io::Result<()> {
        let file = std::fs::read(firmware)?;
        let elf = ElfFile32::<LittleEndian>::parse(&*file).map_err(io::Error::other)?;
        let segments = elf.elf_program_headers().iter();
        let segments = segments.filter(|it| it.p_type(LittleEndian) == object::elf::PT_LOAD);
        let mut parts: Vec<_> = segments
            .map(|it| (it.p_paddr(LittleEndian), it.data(LittleEndian, &*file).unwrap_or_default()))
            .collect();
        let (boot_rom, magic) = (self.boot_rom(), HEADER_MAGIC.to_le_bytes());
        parts.extend(boot_rom.as_deref().map(|bytes| (self.board.flash, bytes)));
        parts.extend((self.header > 0).then_some((self.stored_at, &magic[..])));
        for (address, bytes) in parts {
            if !qemu.write(address, bytes)? {
                return Err(io::Error::other("the firmware was linked for another board"));
            }
        }
        Ok(())
    }
}
