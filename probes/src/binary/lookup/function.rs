//! One copy of a function in the code.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;

use super::variants::mark_delegating;
use crate::address::FileAddress;
use crate::binary::names::{demangle_rust, readable};
use crate::binary::{Binary, Compiler, Die, DieId, Ranges, SourceLocation, SymbolKind};

/// One copy of a function: out of line or inlined, and for one set of generic arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Its concrete subprogram or inlined subroutine.
    pub die: DieId,
    /// Its path as the source would write it.
    pub path: String,
    /// Its code, with any cold part. Never empty.
    pub ranges: Ranges,
    /// Its first instruction.
    pub entry: FileAddress,
    /// Whether it lies inside another function.
    pub inlined: bool,
    /// How the compiler changed it, if it did more than optimise its body.
    pub clone: Option<CloneKind>,
    /// Where the source defines it.
    pub declared_at: Option<SourceLocation>,
    /// Whether it is a variant of a constructor or destructor that passes each call on to another
    /// copy in the same list. Counting both would count the call twice.
    pub delegates: bool,
}

/// The kinds of copy that gcc makes of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CloneKind {
    /// Parameters or the result were removed or taken apart.
    Isra,
    /// Parameters were replaced by constants.
    Constprop,
    /// The rest of a function whose start was split off. Entering it does not enter the function.
    Part,
}

impl<'b> Die<'b> {
    /// The function symbols at the start of an out-of-line function.
    pub(in crate::binary) fn entry_symbols(self) -> Vec<&'b str> {
        let start = Some(self)
            .filter(|die| die.tag() == gimli::DW_TAG_subprogram)
            .and_then(|die| die.ranges().into_iter().next());
        let symbols =
            start.map(|range| self.binary().symbols_starting_at(range.start)).unwrap_or_default();
        symbols
            .into_iter()
            .filter(|symbol| symbol.kind == SymbolKind::Function)
            .map(|symbol| symbol.name)
            .collect()
    }

    pub(super) fn clone_kind(self) -> Option<CloneKind> {
        if self.unit().compiler() != Compiler::Gcc {
            return None;
        }
        // A part that is inlined back is "called" from the line of the function's own name.
        let rejoined = self.tag() == gimli::DW_TAG_inlined_subroutine
            && self.enclosing_function().is_some_and(|outer| outer.origin() == self.origin())
            && self.called_at().is_some_and(|place| Some(place) == self.declared_at());
        let symbols = self.entry_symbols();
        let has = |suffix| {
            symbols.iter().any(|symbol| symbol.split('.').skip(1).any(|word| word == suffix))
        };
        [
            (rejoined || has("part"), CloneKind::Part),
            (has("isra"), CloneKind::Isra),
            (has("constprop"), CloneKind::Constprop),
        ]
        .into_iter()
        .find_map(|(applies, kind)| applies.then_some(kind))
    }
}

/// The functions of those entries. Where several units describe the same code, it comes once.
pub(super) fn distinct(binary: &Binary, ids: BTreeSet<DieId>) -> Vec<Function> {
    let mut seen = HashSet::new();
    let mut functions: Vec<_> = ids.into_iter().filter_map(|id| binary.function(id)).collect();
    functions.retain(|function| {
        let Some(die) = binary.die(function.die) else { return false };
        let depth =
            die.ancestors().filter(|die| die.tag() == gimli::DW_TAG_inlined_subroutine).count();
        let call = die.called_at().map(|place| (place.line, place.column));
        let name = function.inlined.then(|| function.path.clone());
        seen.insert((function.ranges.clone(), depth, call, name))
    });
    functions
}

impl Binary {
    /// The function that a concrete subprogram or inlined subroutine describes, if it has code.
    pub fn function(&self, id: DieId) -> Option<Function> {
        let die = self.die(id)?;
        let inlined = die.tag() == gimli::DW_TAG_inlined_subroutine;
        let ranges = die.ranges();
        // Offsets from a discarded host's address 0 may reach into code that is not its own.
        if die.tag() != gimli::DW_TAG_subprogram && (!inlined || die.host()?.ranges().is_empty()) {
            return None;
        }
        let first = if inlined {
            ranges.iter().map(|range| range.start).min()?
        } else {
            ranges.first()?.start
        };
        let stated = die
            .address(gimli::DW_AT_entry_pc)
            .filter(|entry| ranges.iter().any(|range| range.contains(entry)));
        Some(Function {
            die: id,
            path: die.function_path(),
            entry: stated.unwrap_or(first),
            ranges,
            inlined,
            clone: die.clone_kind(),
            declared_at: die.declared_at(),
            delegates: false,
        })
    }

    /// The out-of-line function that holds `address`.
    pub fn function_at(&self, address: FileAddress) -> Option<Function> {
        self.function(self.scopes_at(address).first()?.id())
    }

    /// The functions and inlined copies that are declared in those lines, or have code from them.
    ///
    /// `file` is a path or a suffix of one. Code that is inlined there counts for its caller too.
    pub fn functions_in_lines(&self, file: &str, lines: RangeInclusive<u32>) -> Vec<Function> {
        let mut ids = self.entries_in_lines(file, &lines);
        ids.retain(|&id| self.die(id).is_some_and(|die| !die.is_thunk()));
        let mut functions = distinct(self, ids);
        mark_delegating(self, &mut functions);
        functions
    }

    /// What the compiler merged it with, so that its own calls cannot be counted exactly: identical
    /// functions that share its code, and thunks that hold a copy of which nothing is recorded.
    pub fn folded_with(&self, function: &Function) -> Vec<String> {
        let Some(die) = self.die(function.die) else { return Vec::new() };
        let symbols = die.entry_symbols();
        let mut names: BTreeSet<_> = symbols.iter().copied().map(readable).collect();
        // Instances of a Rust generic differ only in their hashes, and static functions in their units.
        let hashes: BTreeSet<_> = symbols
            .iter()
            .filter(|it| demangle_rust(it).is_some())
            .map(|it| it.split(".llvm.").next())
            .collect();
        let has_namesake =
            hashes.len() > 1 || !function.inlined && self.has_namesakes_at(function.entry);
        if names.len() < 2 && !has_namesake {
            names.clear();
        } else if let Some(own) =
            die.linkage_name().or_else(|| die.name()).filter(|_| names.len() > 1)
        {
            // A function in an anonymous namespace has no linkage name.
            let is_own = |it: &&String| it.split('(').any(|it| it.rsplit("::").next() == Some(own));
            let namesake = names.iter().find(is_own).cloned();
            names.remove(
                &namesake.filter(|_| die.linkage_name().is_none()).unwrap_or_else(|| readable(own)),
            );
        }
        // gold drops the symbols of the static functions that it folds, but not their entries.
        let is_other = |other: &Die<'_>| match (other.linkage_name(), die.linkage_name()) {
            (Some(theirs), Some(own)) => readable(theirs) != readable(own),
            _ => {
                other.path() != die.path()
                    || other.declared_at().map(|it| it.line) != die.declared_at().map(|it| it.line)
            }
        };
        let starts_here =
            |other: &Die<'_>| other.ranges().first().is_some_and(|it| it.start == function.entry);
        let others = self
            .subprograms_at(function.entry)
            .into_iter()
            .filter(|_| !function.inlined && names.is_empty());
        let others: Vec<_> =
            others.filter(|it| starts_here(it) && is_other(it)).map(Die::function_path).collect();
        names.extend(others.into_iter().chain(die.foreign_symbol()));
        names.extend(self.thunks_hiding(function));
        names.into_iter().collect()
    }
}
