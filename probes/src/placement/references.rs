//! Where a binary's code and data refer to an address.

use std::ops::Range;

use super::Placer;
use crate::address::FileAddress;
use crate::binary::{Binary, SymbolKind};
use crate::isa;

/// Pairs of a target and a place that refers to it, sorted.
pub struct References(Vec<(FileAddress, FileAddress)>);

impl References {
    fn read(binary: &Binary) -> Self {
        let mut pairs = Vec::new();
        let functions = binary.symbols().filter(|symbol| symbol.kind == SymbolKind::Function);
        let mut starts: Vec<_> = functions.map(|symbol| symbol.address).collect();
        starts.extend(binary.code_ranges().iter().flat_map(|range| [range.start, range.end]));
        starts.sort_unstable();
        starts.dedup();
        for piece in starts.windows(2).filter(|piece| binary.is_code(piece[0])) {
            let found =
                isa::of(binary.architecture()).map(|it| it.references(binary, piece[0]..piece[1]));
            pairs.extend(found.into_iter().flatten());
        }
        for at in binary.data_ranges().into_iter().flat_map(|range| binary.words(range)) {
            let target = binary.pointer_at(at).filter(|target| target.0 != 0);
            pairs.extend(target.map(|target| match binary.code_address(target.0) {
                code if binary.is_code(code) => (code, at),
                _ => (target, at),
            }));
        }
        pairs.sort_unstable();
        Self(pairs)
    }

    pub fn to(&self, targets: Range<FileAddress>) -> impl Iterator<Item = FileAddress> + '_ {
        let first = self.0.partition_point(|&(target, _)| target < targets.start);
        self.0[first..]
            .iter()
            .take_while(move |(target, _)| *target < targets.end)
            .map(|&(_, from)| from)
    }
}

impl Placer {
    pub(super) fn references(&self) -> &References {
        self.references.get_or_init(|| References::read(&self.binary))
    }

    /// Whether anything but a call or a jump refers to the function at `entry`.
    pub(super) fn has_address_taken(&self, entry: FileAddress) -> bool {
        let is_branch = |at| {
            isa::of(self.binary.architecture()).is_none_or(|it| it.is_branch(&*self.binary, at))
        };
        self.uses_of(entry).into_iter().any(|at| !self.binary.is_code(at) || !is_branch(at))
    }

    /// The instructions and data that refer to the function at `entry`, also by way of the
    /// linker's tables.
    pub(super) fn uses_of(&self, entry: FileAddress) -> Vec<FileAddress> {
        let (mut uses, mut pending) = (Vec::new(), vec![entry]);
        while let Some(target) = pending.pop() {
            for from in self.references().to(target..target.offset(1)) {
                match self.binary.linker_table_entry(from) {
                    Some(_) if self.binary.is_code(target) && target != entry => {}
                    Some(entry) => pending.push(entry),
                    None => uses.push(from),
                }
            }
        }
        uses
    }
}
