//! Which addresses are memory. Reading any other could clear a flag or drain a FIFO.

use std::ops::Range;

use super::Chip;
use super::firmware::joined;
use super::link::Access;
use super::system::PERIPHERALS;
use crate::address::Address;
use crate::machine::ReadError;

/// What a null pointer leads to is the vector table, and never a variable.
const NULL_PAGE_END: u64 = 0x40;
const END: u64 = 1 << 32;

/// Each list is sorted, and its ranges are apart from each other.
pub struct MemoryMap {
    known: Vec<Range<u64>>,
    flash: Vec<Range<u64>>,
    ram: Vec<Range<u64>>,
    /// What the user allows pointers to lead to, although it may be no memory.
    readable: Vec<Range<u64>>,
    /// Whether `known` is all that the chip has.
    complete: bool,
}

impl MemoryMap {
    /// `used` is all the memory that the firmware uses, and `written` the part that it writes to.
    pub fn new(
        chip: &Chip,
        used: impl Iterator<Item = Range<u64>>,
        written: impl Iterator<Item = Range<u64>>,
    ) -> Self {
        // A linker script may place a block of registers as if it were a variable.
        let used = used.filter(|range| !matches!(range.start >> 29, 2 | 5..));
        Self {
            known: joined(chip.flash.iter().chain(&chip.ram).cloned().chain(used)),
            flash: joined(chip.flash.iter().cloned()),
            ram: joined(chip.ram.iter().cloned().chain(written)),
            readable: joined(chip.settings.readable.iter().cloned()),
            complete: !chip.flash.is_empty() || !chip.ram.is_empty(),
        }
    }

    /// How to read or write what a pointer leads to, if that is memory.
    pub fn access(&self, address: u64, length: usize) -> Option<Access> {
        let end = address.checked_add(length as u64).filter(|_| address >= NULL_PAGE_END)?;
        if covers(&self.known, address..end) {
            Some(Access::Bulk)
        } else {
            (!self.complete && end <= PERIPHERALS.into()).then_some(Access::Exact)
        }
    }

    /// How to read what a pointer leads to, or why not to.
    pub fn follow(&self, address: Address, length: usize) -> Result<Access, ReadError> {
        let range = address.0..address.0.saturating_add(length as u64);
        match self.access(address.0, length) {
            _ if range.end > END => Err(ReadError::Memory(address)),
            _ if covers(&self.readable, range.clone()) => Ok(Access::Exact),
            Some(access) => Ok(access),
            None if address.0 < NULL_PAGE_END => Err(ReadError::Memory(address)),
            None => Err(ReadError::NotOpened(address, Address(range.end))),
        }
    }

    pub fn is_flash(&self, address: u32) -> bool {
        covers(&self.flash, address.into()..u64::from(address) + 1)
    }

    pub fn is_ram(&self, address: u32) -> bool {
        !self.is_flash(address) && covers(&self.ram, address.into()..u64::from(address) + 1)
    }
}

/// Whether one of `ranges` holds all of `part`.
pub fn covers(ranges: &[Range<u64>], part: Range<u64>) -> bool {
    ranges.iter().any(|range| range.start <= part.start && part.end <= range.end)
}

#[cfg(test)]
mod tests {
    use std::iter::{empty, once};

    use super::*;

    fn chip() -> Chip {
        let ram = vec![0x2000_0000..0x2000_1000, 0x2000_1000..0x2000_2000];
        Chip { flash: vec![0..0x1000, 0x2800_0000..0x2800_1000], ram, ..Chip::default() }
    }

    #[test]
    fn only_the_chips_memories_are_read() {
        let used = [0x4000_0000..0x4000_0100, 0x6000_0000..0x6000_0100];
        let map = MemoryMap::new(&chip(), used.into_iter(), empty());
        assert_eq!(map.access(0x2000_0ffe, 4), Some(Access::Bulk));
        assert_eq!(map.access(0x6000_0000, 4), Some(Access::Bulk));
        for address in [0, 4, 0xffe, 0x2000_2000, 0x4000_0000, 0xe000_e010, u64::MAX] {
            assert_eq!(map.access(address, 4), None, "{address:#x}");
            assert!(map.follow(Address(address), 4).is_err(), "{address:#x}");
        }
    }

    #[test]
    fn an_unknown_chip_is_read_warily_and_below_its_peripherals() {
        let map = MemoryMap::new(&Chip::default(), once(0x2000_0000..0x2000_0100), empty());
        assert_eq!(map.access(0x2000_0000, 4), Some(Access::Bulk));
        assert_eq!(map.access(0x2000_0100, 4), Some(Access::Exact));
        assert_eq!(map.access(0x3fff_fffe, 4), None);
    }

    #[test]
    fn what_the_user_opens_is_read_exactly_and_never_written() {
        let mut chip = chip();
        chip.settings.readable.push(0x4000_0000..0x4000_0008);
        let map = MemoryMap::new(&chip, empty(), empty());
        assert_eq!(map.follow(Address(0x4000_0004), 4), Ok(Access::Exact));
        assert!(matches!(map.follow(Address(0x4000_0006), 4), Err(ReadError::NotOpened(..))));
        assert_eq!(map.access(0x4000_0004, 4), None);
    }

    #[test]
    fn the_chips_own_map_tells_flash_from_ram() {
        let map = MemoryMap::new(&chip(), empty(), once(0x2800_0000..0x2800_0100));
        assert!(map.is_ram(0x2000_0000) && !map.is_ram(0x2800_0000) && !map.is_ram(0x3000_0000));
    }
}
