//! From an address or a source line to the units, functions and blocks around it.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use gimli::DwTag;

use super::{Die, DieId, SourceLocation, Unit};
use crate::address::FileAddress;
use crate::binary::Binary;
use crate::binary::range_map::RangeMap;

/// Where the source has a function of which a unit has code.
pub(super) struct Declared {
    die: DieId,
    declared_at: Option<SourceLocation>,
    called_at: Option<SourceLocation>,
}

fn is_function(tag: DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine)
}

impl<'b> Die<'b> {
    /// The function or inlined copy around this entry.
    pub(in crate::binary) fn enclosing_function(self) -> Option<Self> {
        self.ancestors().skip(1).find(|die| is_function(die.tag()))
    }

    /// The out-of-line function that this entry is, or lies in.
    pub(in crate::binary) fn host(self) -> Option<Self> {
        self.ancestors().find(|die| die.tag() == gimli::DW_TAG_subprogram)
    }

    /// Whether it is a copy of a function rather than a declaration or an abstract description.
    pub(in crate::binary) fn states_code(self) -> bool {
        self.has_own(gimli::DW_AT_low_pc) || self.has_own(gimli::DW_AT_ranges)
    }

    /// Adds the blocks and inlined copies below it that hold `address`, outermost first.
    fn push_scopes(self, address: FileAddress, scopes: &mut Vec<Self>) -> bool {
        let is_scope = |tag| {
            use gimli::{
                DW_TAG_catch_block, DW_TAG_inlined_subroutine, DW_TAG_lexical_block,
                DW_TAG_try_block,
            };
            [DW_TAG_lexical_block, DW_TAG_inlined_subroutine, DW_TAG_try_block, DW_TAG_catch_block]
                .contains(&tag)
        };
        for child in self.children().filter(|child| is_scope(child.tag())) {
            let holds = child.contains(address);
            // A block that states no code may still hold scopes that do.
            if holds || !child.states_code() {
                scopes.push(child);
                if child.push_scopes(address, scopes) || holds {
                    return true;
                }
                scopes.pop();
            }
        }
        false
    }
}

impl<'b> Unit<'b> {
    /// Several, if the linker merged them.
    fn subprograms_at(self, address: FileAddress) -> impl Iterator<Item = DieId> {
        let subprograms = self.data.subprograms.get_or_init(|| {
            let all = self.root().descendants(|tag| tag == gimli::DW_TAG_subprogram);
            all.flat_map(|die| die.ranges().into_iter().map(move |range| (range, die.id())))
                .collect()
        });
        subprograms.at(address).copied()
    }

    fn scopes_at(self, address: FileAddress) -> Vec<Die<'b>> {
        let first = self.subprograms_at(address).min().and_then(|id| self.binary.die(id));
        let Some(subprogram) = first else { return Vec::new() };
        let mut scopes = vec![subprogram];
        subprogram.push_scopes(address, &mut scopes);
        scopes
    }

    fn declared(self) -> &'b [Declared] {
        self.data.declared.get_or_init(|| {
            let copies = self.root().descendants(is_function).filter(|die| die.states_code());
            copies
                .map(|die| Declared {
                    die: die.id(),
                    declared_at: die.declared_at(),
                    called_at: die.called_at(),
                })
                .collect()
        })
    }

    fn functions_in_lines(
        self,
        file: &str,
        lines: &RangeInclusive<u32>,
        found: &mut BTreeSet<DieId>,
    ) {
        let files: Vec<_> =
            self.files_ending_with(file).into_iter().map(|(number, _)| number).collect();
        if files.is_empty() {
            return;
        }
        let inside = |place: &Option<SourceLocation>| {
            place
                .as_ref()
                .is_some_and(|place| lines.contains(&place.line) && place.file.ends_with(file))
        };
        for function in self.declared() {
            if inside(&function.declared_at) {
                found.insert(function.die);
            }
            if inside(&function.called_at) {
                found.extend(
                    self.binary.die(function.die).and_then(Die::enclosing_function).map(Die::id),
                );
            }
        }
        for code in self.code_of_lines(&files, lines).into_iter().filter(|code| !code.is_empty()) {
            found.extend(
                self.scopes_at(code.start)
                    .into_iter()
                    .rfind(|die| is_function(die.tag()))
                    .map(Die::id),
            );
        }
    }
}

impl Binary {
    fn units_by_address(&self) -> &RangeMap<u32> {
        self.debug_info().by_address.get_or_init(|| {
            let code = |unit: Unit<'_>| {
                let index = unit.data.index;
                unit.linked_half().root().ranges().into_iter().map(move |range| (range, index))
            };
            self.units().flat_map(code).collect()
        })
    }

    /// The unit with the code at `address`. Of several, the linker kept the first one's.
    pub(in crate::binary) fn unit_at(&self, address: FileAddress) -> Option<Unit<'_>> {
        self.unit(*self.units_by_address().at(address).min()?)
    }

    pub(super) fn units_overlapping(
        &self,
        range: Range<FileAddress>,
    ) -> impl Iterator<Item = Unit<'_>> {
        let indices: BTreeSet<u32> = self.units_by_address().overlapping(range).copied().collect();
        indices.into_iter().filter_map(|index| self.unit(index))
    }

    /// Every out-of-line function that claims the code at `address`.
    pub(in crate::binary) fn subprograms_at(&self, address: FileAddress) -> Vec<Die<'_>> {
        let units = self.units_overlapping(address..address.offset(1));
        units.flat_map(|unit| unit.subprograms_at(address)).filter_map(|id| self.die(id)).collect()
    }

    /// The subprogram, blocks and inlined copies that hold `address`, outermost first.
    pub fn scopes_at(&self, address: FileAddress) -> Vec<Die<'_>> {
        self.unit_at(address).map(|unit| unit.scopes_at(address)).unwrap_or_default()
    }

    /// The subprograms and inlined copies that are declared in those lines, or have code from them.
    pub(in crate::binary) fn entries_in_lines(
        &self,
        file: &str,
        lines: &RangeInclusive<u32>,
    ) -> BTreeSet<DieId> {
        let mut found = BTreeSet::new();
        self.units().for_each(|unit| unit.functions_in_lines(file, lines, &mut found));
        found
    }
}
