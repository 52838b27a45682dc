//! Which addresses are memory. Reading any other could clear a flag or drain a FIFO.

use std::ops::Range;

use super::link::Access;
use super::system::PERIPHERALS;

/// What a null pointer leads to is the vector table, and never a variable.
const NULL_PAGE_END: u64 = 0x40;

pub struct MemoryMap {
    /// Sorted, and apart from each other.
    known: Vec<Range<u64>>,
    /// Whether `known` is all that the chip has.
    complete: bool,
}

impl MemoryMap {
    /// `chip` is empty when the chip's memories are not known.
    pub fn new(chip: &[Range<u64>], firmware: impl Iterator<Item = Range<u64>>) -> Self {
        // A linker script may place a block of registers as if it were a variable.
        let firmware = firmware.filter(|range| !matches!(range.start >> 29, 2 | 5..));
        let mut ranges: Vec<_> = chip.iter().cloned().chain(firmware).collect();
        ranges.sort_by_key(|range| range.start);
        let mut known: Vec<Range<u64>> = Vec::new();
        for range in ranges {
            match known.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => known.push(range),
            }
        }
        Self { known, complete: !chip.is_empty() }
    }

    /// How to read what a pointer leads to, if at all.
    pub fn access(&self, address: u64, length: usize) -> Option<Access> {
        let end = address.checked_add(length as u64).filter(|_| address >= NULL_PAGE_END)?;
        if self.known.iter().any(|range| range.start <= address && end <= range.end) {
            Some(Access::Bulk)
        } else {
            (!self.complete && end <= PERIPHERALS.into()).then_some(Access::Exact)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_chips_memories_are_read() {
        let chip = [0..0x1000, 0x2000_0000..0x2000_1000, 0x2000_1000..0x2000_2000];
        let map =
            MemoryMap::new(&chip, [0x4000_0000..0x4000_0100, 0x6000_0000..0x6000_0100].into_iter());
        assert_eq!(map.access(0x2000_0ffe, 4), Some(Access::Bulk));
        assert_eq!(map.access(0x6000_0000, 4), Some(Access::Bulk));
        for address in [0, 4, 0xffe, 0x2000_2000, 0x4000_0000, 0xe000_e010, u64::MAX] {
            assert_eq!(map.access(address, 4), None, "{address:#x}");
        }
    }

    #[test]
    fn an_unknown_chip_is_read_warily_and_below_its_peripherals() {
        let map = MemoryMap::new(&[], std::iter::once(0x2000_0000..0x2000_0100));
        assert_eq!(map.access(0x2000_0000, 4), Some(Access::Bulk));
        assert_eq!(map.access(0x2000_0100, 4), Some(Access::Exact));
        assert_eq!(map.access(0x3fff_fffe, 4), None);
    }
}
