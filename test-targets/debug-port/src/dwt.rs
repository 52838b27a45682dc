//! The comparators of the DWT, as far as they watch writes (ARMv7-M Architecture Reference Manual,
//! C1.8, and its counterpart for ARMv8-M).

use std::ops::Range;

use crate::Board;

const COMP0: u32 = 0xe000_1020;
const DEVARCH: u32 = 0xe000_1fbc;
const V8_DEVARCH: u32 = 0x4770_1a02;
const MATCHED: u32 = 1 << 24;
const LARGEST_MASK: u32 = 15;

#[derive(Clone, Copy, Default)]
struct Comparator {
    address: u32,
    mask: u32,
    function: u32,
}

#[derive(Default)]
pub struct Dwt {
    comparators: Vec<Comparator>,
    is_v8: bool,
}

impl Dwt {
    pub fn new(board: Board) -> Self {
        let comparators = vec![Comparator::default(); board.watchpoints];
        Self { comparators, is_v8: board == Board::CORTEX_M33 }
    }

    /// `NUMCOMP`, in its place in `DWT_CTRL`.
    pub fn count(&self) -> u32 {
        (self.comparators.len() as u32) << 28
    }

    /// `None` for an address that is none of its own.
    pub fn read(&mut self, address: u32) -> Option<u32> {
        if address == DEVARCH {
            return Some(if self.is_v8 { V8_DEVARCH } else { 0 });
        }
        let comparator = self.comparators.get_mut(address.checked_sub(COMP0)? as usize / 16)?;
        Some(match address % 16 {
            0 => comparator.address,
            4 => comparator.mask,
            8 => {
                let function = comparator.function;
                comparator.function &= !MATCHED;
                function
            }
            _ => 0,
        })
    }

    /// `None` for an address that is none of its own.
    pub fn write(&mut self, address: u32, value: u32) -> Option<()> {
        let comparator = self.comparators.get_mut(address.checked_sub(COMP0)? as usize / 16)?;
        match address % 16 {
            0 => comparator.address = value,
            4 if !self.is_v8 => comparator.mask = value & LARGEST_MASK,
            8 => comparator.function = comparator.function & MATCHED | value & 0xfff,
            _ => {}
        }
        Some(())
    }

    /// The addresses at which a write halts the core.
    pub fn watched(&self) -> Vec<Range<u32>> {
        self.comparators.iter().filter_map(|it| it.watched(self.is_v8)).collect()
    }

    /// The core has written to `address`.
    pub fn note_write(&mut self, address: u32) {
        for comparator in &mut self.comparators {
            if comparator.watched(self.is_v8).is_some_and(|range| range.contains(&address)) {
                comparator.function |= MATCHED;
            }
        }
    }
}

impl Comparator {
    fn watched(self, is_v8: bool) -> Option<Range<u32>> {
        let size: u32 = match (is_v8, self.function & 0x3f) {
            (false, 0b00_0110) => 1 << self.mask,
            (true, 0b01_0101) => 1 << (self.function >> 10 & 3).min(2),
            _ => return None,
        };
        let start = self.address & !(size - 1);
        Some(start..start.saturating_add(size))
    }
}
