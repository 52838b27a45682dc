//! Jump tables, in the shapes that GCC and LLVM give them.

use std::collections::BTreeSet;

use super::values::{array, word};
use crate::address::FileAddress;
use crate::isa::Image;

/// Far above what any `switch` has.
const MOST_ENTRIES: u32 = 1 << 14;

/// A table of a function. None of them states its length.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub start: u32,
    pub entries: Entries,
}

#[derive(Clone, Copy, Debug)]
pub enum Entries {
    /// Numbers of so many bytes, which count halfwords from `origin`. Whole words count bytes.
    Distances {
        size: u32,
        signed: bool,
        origin: u32,
    },
    Addresses,
    /// Branch instructions of four bytes, one of which is jumped to.
    Branches,
}

impl Table {
    /// The table after a call to one of libgcc's `__gnu_thumb1_case_*`, which returns through it.
    pub fn after_helper(image: &dyn Image, callee: u32, start: u32) -> Option<Self> {
        let code = array::<12>(image, callee)?;
        let code: Vec<_> =
            code.as_chunks().0.iter().map(|half| u16::from_le_bytes(*half)).collect();
        let (size, signed) = match code[..] {
            [0xb402, 0x4671, 0x0849, 0x0049, load @ (0x5c09 | 0x5609), _] => (1, load == 0x5609),
            [0xb403, 0x4671, 0x0849, 0x0040, 0x0049, load @ (0x5a09 | 0x5e09)] => {
                (2, load == 0x5e09)
            }
            [0xb403, 0x4671, 0x3102, 0x0889, 0x0080, 0x0089] => (4, true),
            _ => return None,
        };
        let start = start.checked_next_multiple_of(size)?;
        Some(Self { start, entries: Entries::Distances { size, signed, origin: start } })
    }

    pub fn entry_size(&self) -> u32 {
        if let Entries::Distances { size, .. } = self.entries { size } else { 4 }
    }

    /// Each entry's address and target, up to the first code that an entry leads to.
    pub fn read(&self, image: &dyn Image) -> impl Iterator<Item = (u32, u32)> {
        let mut end = u32::MAX;
        (0..MOST_ENTRIES).map_while(move |index| {
            let at = self.start.checked_add(index * self.entry_size()).filter(|&at| at < end)?;
            let target = self.target(image, at)?;
            if target > at {
                end = end.min(target);
            }
            Some((at, target))
        })
    }

    /// Where it leads. A table ends where `others` begin, or with an entry that makes no sense.
    pub fn targets(
        &self,
        image: &dyn Image,
        others: &BTreeSet<u32>,
        length_at: impl Fn(u32) -> Option<u8>,
    ) -> Vec<FileAddress> {
        let entries = self.read(image).take_while(|&(at, target)| {
            let is_own = at == self.start || !others.contains(&at);
            is_own
                && match self.entries {
                    Entries::Branches => length_at(at) == Some(4) && is_branch(image, at),
                    _ => length_at(target).is_some() && length_at(at).is_none(),
                }
        });
        let targets: BTreeSet<_> = entries.map(|(_, target)| FileAddress(target.into())).collect();
        targets.into_iter().collect()
    }

    fn target(&self, image: &dyn Image, at: u32) -> Option<u32> {
        let Entries::Distances { size, signed, origin } = self.entries else {
            return match self.entries {
                Entries::Addresses => Some(word(image, at)? & !1),
                _ => Some(at),
            };
        };
        let distance = match (size, signed) {
            (1, false) => 2 * i32::from(u8::from_le_bytes(array(image, at)?)),
            (1, true) => 2 * i32::from(i8::from_le_bytes(array(image, at)?)),
            (2, false) => 2 * i32::from(u16::from_le_bytes(array(image, at)?)),
            (2, true) => 2 * i32::from(i16::from_le_bytes(array(image, at)?)),
            _ => word(image, at)? as i32,
        };
        Some(origin.wrapping_add_signed(distance) & !1)
    }
}

/// Whether the instruction is a `B.W`.
fn is_branch(image: &dyn Image, at: u32) -> bool {
    word(image, at).is_some_and(|code| code & 0xd000_f800 == 0x9000_f000)
}
