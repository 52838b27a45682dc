//! Finds where a door can lead, given that some bytes of its jump are not ours to choose.
//!
//! A byte at which a moved instruction starts must be a breakpoint, and one of an instruction that
//! stays must stay. Such a door leads to a *relay*: a second jump, at an address that fits.

use std::ops::Range;
use std::path::Path;

use super::super::memory::PAGE;
use super::super::proc::Mapping;
use super::patches::Patches;
use crate::pad::layout::JUMP_LENGTH;

/// The usual `vm.mmap_min_addr`.
const LOWEST: u64 = 0x1_0000;
/// More than `brk` will ever be given.
const ROOM_FOR_HEAP: u64 = 1 << 42;
/// How many addresses are tried in one range.
const TRIES: usize = 1024;

/// The addresses that a jump can reach.
pub struct Reach {
    /// The address behind the jump.
    pub end: u64,
    /// The bytes of its displacement that are given, lowest first.
    pub fixed: [Option<u8>; 4],
}

impl Reach {
    /// The `rank`th lowest of them.
    fn address(&self, mut rank: u64) -> i128 {
        let mut bytes = [0; 4];
        for (index, byte) in bytes.iter_mut().enumerate() {
            *byte = self.fixed[index].unwrap_or_else(|| {
                let free = rank as u8;
                rank >>= 8;
                if index == 3 { free ^ 0x80 } else { free }
            });
        }
        i128::from(self.end) + i128::from(i32::from_le_bytes(bytes))
    }

    /// Those that leave room for a jump in `range`, highest first.
    fn within(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        let free = self.fixed.iter().filter(|byte| byte.is_none()).count();
        let (mut low, mut high) = (0, 1u64 << (8 * free));
        while low < high {
            let middle = low.midpoint(high);
            if self.address(middle) + i128::from(JUMP_LENGTH) <= range.end.into() {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        let addresses = (0..low).rev().map_while(|rank| u64::try_from(self.address(rank)).ok());
        addresses.take_while(move |&address| address >= range.start)
    }

    /// A place for a relay: in a page that has others, or else in one that is not mapped yet.
    /// None is in the way of the heap that starts at `heap`.
    pub fn find(&self, patches: &Patches, mappings: &[Mapping], heap: u64) -> Option<u64> {
        let floors = [LOWEST].into_iter().chain(mappings.iter().map(|mapping| mapping.range.end));
        let gaps = floors.zip(mappings).take_while(|(_, above)| above.name != Path::new("[stack]"));
        let (below, above): (Vec<_>, Vec<_>) = gaps
            .map(|(floor, above)| floor..above.range.start)
            .partition(|gap| gap.start < self.end);
        let pages = patches.relay_pages.iter().map(|&page| page..page + PAGE);
        // A page is filled from the top, so it is quickest to look below what it has.
        let lowest = |page: &Range<u64>| patches.stretches.range(page.clone()).next();
        let bottoms = pages.clone().map(|it| it.start..lowest(&it).map_or(it.end, |(&at, _)| at));
        let pages = bottoms.chain(pages);
        let is_free = |&address: &u64| {
            address % PAGE + JUMP_LENGTH <= PAGE
                && address.wrapping_sub(heap) >= ROOM_FOR_HEAP
                && patches.stretch(address).is_none()
                && patches.stretches.range(address..address + JUMP_LENGTH).next().is_none()
        };
        let mut ranges = pages.chain(below.into_iter().rev()).chain(above.into_iter().rev());
        ranges.find_map(|range| self.within(range).take(TRIES).find(is_free))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reaches_only_addresses_with_the_given_bytes() {
        let end = 0x5555_0000_1005;
        let reach = Reach { end, fixed: [None, Some(0xcc), None, Some(0xcc)] };
        let found: Vec<_> = reach.within(0..end).collect();
        assert_eq!(found.len(), 1 << 16);
        assert!(found.is_sorted_by(|higher, lower| higher > lower));
        assert!(found.iter().all(|it| it.wrapping_sub(end) as u32 & 0xff00_ff00 == 0xcc00_cc00));
    }

    #[test]
    fn a_jump_backwards_from_low_code_reaches_nothing() {
        let reach = Reach { end: 0x40_1005, fixed: [None, None, None, Some(0xcc)] };
        assert_eq!(reach.within(0..u64::MAX >> 17).next(), None);
    }
}
