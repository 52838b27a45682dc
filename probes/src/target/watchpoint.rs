//! What targets share about watchpoints.

use super::ThreadId;
use crate::address::Address;
use crate::isa::StorePlace;

/// Some consecutive bytes of a target's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Extent {
    /// The first of them.
    pub start: Address,
    /// Their number.
    pub length: u64,
}

impl Extent {
    /// The address after them.
    pub fn end(self) -> Address {
        Address(self.start.0.saturating_add(self.length))
    }

    /// Whether `address` is one of them.
    pub fn contains(self, address: Address) -> bool {
        (self.start..self.end()).contains(&address)
    }

    /// The bytes that it shares with `other`, if there are any.
    pub fn overlap(self, other: Self) -> Option<Self> {
        let (start, end) = (self.start.max(other.start), self.end().min(other.end()));
        (start < end).then(|| Self { start, length: end.0 - start.0 })
    }

    /// The indices of `part`, which must lie within it, in a copy of its bytes.
    pub fn indices(self, part: Self) -> std::ops::Range<usize> {
        let first = (part.start.0 - self.start.0) as usize;
        first..first + part.length as usize
    }
}

/// The watchpoints that a target has. Each covers an aligned block whose size is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchLimits {
    /// How many can stand at once.
    pub count: usize,
    /// The size of the largest block, in bytes.
    pub widest: u64,
}

impl WatchLimits {
    /// The debug registers of x86-64.
    pub const X86_64: Self = Self { count: 4, widest: 8 };
    /// Those of most AArch64 processors. The architecture asks for at least two.
    pub const AARCH64: Self = Self { count: 4, widest: 8 };
    /// Those of a target that has none.
    pub const NONE: Self = Self { count: 0, widest: 8 };
    /// The DWT of a Cortex-M3, M4 or M7, than which few chips have more.
    pub const ARMV7_M: Self = Self { count: 4, widest: 1 << 15 };

    /// Blocks that cover the `places` and no other byte. Each lies wholly inside or outside each
    /// place, so a watchpoint that fires tells which of them were written.
    pub fn blocks(self, places: &[Extent]) -> Vec<Extent> {
        let mut edges: Vec<_> = places.iter().flat_map(|it| [it.start, it.end()]).collect();
        edges.sort_unstable();
        let parts = edges.windows(2).map(|it| Extent { start: it[0], length: it[1].0 - it[0].0 });
        let parts = parts.filter(|part| places.iter().any(|place| place.contains(part.start)));
        parts.flat_map(|part| self.cover(part)).collect()
    }

    fn cover(self, place: Extent) -> impl Iterator<Item = Extent> {
        let mut start = place.start;
        std::iter::from_fn(move || {
            let fitting = (place.end().0 - start.0).min(self.widest).checked_ilog2()?;
            let block = Extent { start, length: 1 << fitting.min(start.0.trailing_zeros()) };
            start = block.end();
            Some(block)
        })
    }
}

/// An instruction that has run into watchpoints. Its thread has gone no further than `origin` says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    /// Who ran it.
    pub thread: ThreadId,
    /// The watchpoints that are known to have fired.
    pub fired: Vec<Extent>,
    /// Those that may have fired too, where the target names only one.
    pub unsure: Vec<Extent>,
    /// Which instruction it was.
    pub origin: Origin,
}

impl Write {
    /// The last instruction of a thread, of which the target names only one `address` that it wrote.
    /// `has_changed` says whether the block with that index has new contents that are its doing.
    pub(super) fn at(
        thread: ThreadId,
        address: Address,
        blocks: &[Extent],
        has_changed: impl Fn(usize) -> bool,
    ) -> Self {
        const WIDEST_STORE: u64 = 64;
        // AArch64 may name the start of a wide store, which lies before the block that it ran into.
        let first = blocks.iter().filter(|block| block.end() > address).min();
        let (mut fired, mut unsure) = (Vec::new(), Vec::new());
        for (index, block) in blocks
            .iter()
            .enumerate()
            .filter(|(_, it)| it.start.0.abs_diff(address.0) < WIDEST_STORE)
        {
            if Some(block) == first || has_changed(index) { &mut fired } else { &mut unsure }
                .push(*block);
        }
        Self { thread, fired, unsure, origin: Origin::Last }
    }
}

/// The first watched byte that an AArch64 store writes, given the `values` of its registers.
/// Its trap does not prove one: QEMU 7 traps an unaligned store anywhere above a block in its page.
pub(super) fn first_written(
    store: &StorePlace,
    values: &[u128],
    blocks: &[Extent],
) -> Option<Address> {
    /// The processor ignores the top byte of a pointer.
    const UNTAGGED: u64 = u64::MAX >> 8;
    let sum =
        values.iter().fold(store.offset.cast_unsigned(), |sum, it| sum.wrapping_add(*it as u64));
    let written = Extent { start: Address(sum & UNTAGGED), length: store.length };
    blocks.iter().filter_map(|block| Some(block.overlap(written)?.start)).min()
}

/// Why watching ends, where a store cannot be got past.
pub(super) const UNREPEATABLE: &str = "an atomic update by `ldxr` and `stxr` wrote it that cannot be \
    completed under a watchpoint; compile with `-moutline-atomics` or `-march=armv8.1-a`";

/// What a target knows of the instruction that wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It is the last one that the thread ran, as on x86-64.
    Last,
    /// It is the last one, and lies here.
    At(Address),
    /// It is one of the last few, as a DWT halts late. More of them may have written.
    Recent {
        /// Where the thread stood at the stop before, by which time all writes had been told.
        earlier_stop: Option<Address>,
    },
}

/// Whether `maps`, the list of a Linux process's mappings, has a shared one at `address`.
pub(super) fn is_shared(maps: &[u8], address: Address) -> bool {
    let holds = |line: &str| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).ok());
        Some((start?..end?).contains(&address.0) && rest.get(3..4)? == "s")
    };
    String::from_utf8_lossy(maps).lines().any(|line| holds(line) == Some(true))
}

#[test]
fn a_place_is_covered_by_aligned_blocks() {
    let blocks = |places: &[(u64, u64)]| {
        let places = places.iter().map(|&(start, length)| Extent { start: Address(start), length });
        let blocks = WatchLimits::X86_64.blocks(&places.collect::<Vec<_>>());
        blocks.iter().map(|block| (block.start.0, block.length)).collect::<Vec<_>>()
    };
    assert_eq!(blocks(&[(3, 18)]), [(3, 1), (4, 4), (8, 8), (16, 4), (20, 1)]);
    assert_eq!(blocks(&[(0, 16), (0, 4), (0, 4), (32, 1)]), [(0, 4), (4, 4), (8, 8), (32, 1)]);
    assert_eq!(blocks(&[(7, 0)]), []);
}
