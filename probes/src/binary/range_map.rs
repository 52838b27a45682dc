//! Finds what covers an address.

use std::ops::Range;

use crate::address::FileAddress;

/// Values by address range. Ranges may overlap.
pub(super) struct RangeMap<T> {
    entries: Vec<Entry<T>>,
}

struct Entry<T> {
    range: Range<FileAddress>,
    /// The highest end among this entry and those before it, which tells a search when to stop.
    reach: FileAddress,
    value: T,
}

impl<T> RangeMap<T> {
    /// Everything that overlaps `range`, from the highest start down.
    pub fn overlapping(&self, range: Range<FileAddress>) -> impl Iterator<Item = &T> {
        let count = self.entries.partition_point(|entry| entry.range.start < range.end);
        self.entries[..count]
            .iter()
            .rev()
            .take_while(move |entry| entry.reach > range.start)
            .filter(move |entry| entry.range.end > range.start)
            .map(|entry| &entry.value)
    }

    /// Everything that covers `address`, from the highest start down.
    pub fn at(&self, address: FileAddress) -> impl Iterator<Item = &T> {
        self.overlapping(address..address.offset(1))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().map(|entry| &entry.value)
    }
}

impl<T> FromIterator<(Range<FileAddress>, T)> for RangeMap<T> {
    fn from_iter<I: IntoIterator<Item = (Range<FileAddress>, T)>>(items: I) -> Self {
        let mut entries: Vec<_> = items
            .into_iter()
            .map(|(range, value)| Entry { reach: range.end, range, value })
            .collect();
        entries.sort_by_key(|entry| entry.range.start);
        let mut reach = FileAddress(0);
        for entry in &mut entries {
            reach = reach.max(entry.range.end);
            entry.reach = reach;
        }
        Self { entries }
    }
}
