//! Functions that are defined, but of which an optimiser left no code.

use std::borrow::Cow;

use super::candidate::Candidate;
use super::function::distinct;
use super::parameters::Signature;
use super::pattern::name_matches;
use super::query::Query;
use crate::address::FileAddress;
use crate::binary::names::split_outer;
use crate::binary::{Binary, Compiler, Die, Function};

impl<'b> Die<'b> {
    /// Whether gcc defines this function, and neither emitted nor inlined it. That is all that it
    /// leaves of one that it merged with another.
    fn is_lost(self) -> bool {
        !self.is_declaration()
            // Link-time optimisation repeats the declaration of each function that is called.
            && !self.abstract_origin().is_some_and(Self::is_declaration)
            && !self.states_code()
            && !self.has_own(gimli::DW_AT_inline)
            && self.unit().compiler() == Compiler::Gcc
            && self.unit().is_optimised()
            && !self
                .origin()
                .completions()
                .iter()
                // With link-time optimisation, a clone stands beside the entry that it replaces.
                .any(|it| it.states_code() && (it.lineage_has(self) || it.clone_kind().is_some() || self.refers_to(*it)))
    }

    /// Whether this entry only stands for the code of `other`, in another part of a program that was linked in parts.
    fn refers_to(self, other: Self) -> bool {
        other.tag() == gimli::DW_TAG_subprogram
            && other.unit() != self.unit()
            && self.abstract_origin().is_some_and(|it| other.abstract_origin() == Some(it))
    }

    /// Whether gcc is known to have neither inlined nor cloned this function. It marks each one that
    /// it did, also where no code is left of the copy, except when it optimises while linking.
    pub fn was_left_whole(self) -> bool {
        let is_whole = |it: Self| {
            it.unit().compiler() == Compiler::Gcc
                && it.states_code()
                && it.abstract_origin().is_none()
                && !it.has_own(gimli::DW_AT_inline)
        };
        // Each unit that includes a header has its own entry for a function there.
        let is_same = |it: &Self| !it.is_declaration() && it.declared_at() == self.declared_at();
        let others = || self.binary().entries_called(self.name().unwrap_or_default());
        is_whole(self) && others().filter(is_same).all(is_whole)
    }

    fn lineage_has(self, wanted: Self) -> bool {
        std::iter::successors(Some(self), |die| die.abstract_origin())
            .take(crate::binary::dwarf::MAX_LINKS)
            .any(|die| die == wanted)
    }

    /// The lost functions of this unit, or with `everywhere` those of the whole program.
    pub fn lost_neighbours(self, everywhere: bool) -> Vec<Self> {
        let units = self.binary().units().filter(|unit| everywhere || *unit == self.unit());
        let functions =
            units.flat_map(|unit| unit.root().descendants(|tag| tag == gimli::DW_TAG_subprogram));
        functions
            .filter(|it| it.is_lost() && !it.is_standard() && !it.has_code_elsewhere())
            .collect()
    }

    /// Whether gcc may have merged this function with `other`, by their parameters and result.
    pub fn looks_like(self, other: Self) -> bool {
        let shape = |die: Self| (Signature::of(die.origin()).count(), die.type_of().is_some());
        self.origin() != other.origin() && shape(self) == shape(other)
    }

    /// Whether another unit has the code of this inline function.
    fn has_code_elsewhere(self) -> bool {
        let mut namesakes =
            self.binary().functions_called(self.name().unwrap_or_default()).into_iter();
        self.linkage_name().is_some_and(|own| {
            namesakes.any(|it| {
                !it.inlined && self.binary().die(it.die).and_then(Die::linkage_name) == Some(own)
            })
        })
    }

    /// The copies that are inlined into this function, at any depth.
    pub fn inlined_copies(self) -> impl Iterator<Item = Self> {
        self.descendants(|tag| tag == gimli::DW_TAG_inlined_subroutine)
    }

    /// The function that this function or inlined copy is written in: itself, unless it is a closure.
    pub fn named_function(self) -> Option<Self> {
        if !matches!(self.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine) {
            return None;
        }
        if !self.is_unnamed_in_source() {
            return Some(self);
        }
        // rustc puts a closure in a namespace of its function's name.
        let owner = self.scopes().skip(1).find(|scope| !scope.is_unnamed_in_source())?;
        if owner.tag() == gimli::DW_TAG_subprogram {
            return Some(owner);
        }
        let (line, file) = self.declared_at().map(|at| (at.line, at.file))?;
        let binary = self.binary();
        let namesakes =
            binary.index().functions.named(owner.name()?).filter_map(|id| binary.die(id));
        let above = |die: Self| {
            Some((die.declared_at().filter(|at| at.file == file && at.line <= line)?.line, die))
        };
        namesakes.filter_map(above).max_by_key(|&(line, _)| line).map(|(_, die)| die)
    }

    /// The last name of the type that a Rust method belongs to.
    pub fn self_type(self) -> Option<String> {
        let mut path = self.rust_path()?;
        path.self_type.pop().or_else(|| path.rest.into_iter().nth_back(1))
    }
}

impl Binary {
    /// Whether gcc defines a function of that name, and neither emitted nor inlined it.
    pub fn has_lost_function(&self, name: &str) -> bool {
        self.entries_called(name).any(Die::is_lost)
    }

    /// Every copy of every function whose own name is `name`.
    pub fn functions_called(&self, name: &str) -> Vec<Function> {
        distinct(self, self.copies_called(name).map(Die::id).collect())
    }

    /// Whether there is any, which is much quicker to tell.
    pub fn has_function_called(&self, name: &str) -> bool {
        self.copies_called(name).any(|die| self.function(die.id()).is_some())
    }

    /// Whether a function of that name is described as defined, with or without code.
    pub fn defines_function(&self, name: &str) -> bool {
        self.entries_called(name).any(|die| !die.is_declaration())
    }

    /// Whether no other function that the program defines has the name of `function`.
    pub fn is_only_function(&self, function: Die<'_>) -> bool {
        let mut all = self.entries_called(function.name().unwrap_or_default());
        all.all(|it| it.origin() == function.origin() || it.origin().is_declaration())
    }

    /// The declarations that the callers of functions of that name record.
    pub fn declarations_called(&self, name: &str) -> impl Iterator<Item = Die<'_>> {
        self.entries_called(name).filter(|die| die.is_declaration())
    }

    pub(super) fn entries_called(&self, name: &str) -> impl Iterator<Item = Die<'_>> {
        let declarations = self.index().functions.named(crate::binary::names::base_name(name));
        declarations.filter_map(|id| self.die(id)).flat_map(Die::completions)
    }

    fn copies_called(&self, name: &str) -> impl Iterator<Item = Die<'_>> {
        self.entries_called(name).filter(|die| die.states_code())
    }

    /// How many parameters that are no floating-point numbers a declaration of the function `name`
    /// with that `symbol` has, and whether more may follow.
    pub fn integer_parameters(&self, name: &str, symbol: &str) -> Option<(usize, bool)> {
        let function = self.declaration_of(name, symbol)?;
        let is_float = |ty: Die<'_>| {
            matches!(
                ty.attr(gimli::DW_AT_encoding),
                Some(gimli::AttributeValue::Encoding(gimli::DW_ATE_float))
            )
        };
        let parameters =
            function.children().filter(|it| it.tag() == gimli::DW_TAG_formal_parameter);
        let is_variadic =
            function.children().any(|it| it.tag() == gimli::DW_TAG_unspecified_parameters);
        Some((parameters.filter(|it| !it.type_of().is_some_and(is_float)).count(), is_variadic))
    }

    /// An entry that lists the parameters of the function with that name and symbol.
    pub fn declaration_of(&self, name: &str, symbol: &str) -> Option<Die<'_>> {
        let mut namesakes = self.index().functions.named(name).filter_map(|id| self.die(id));
        namesakes.find(|die| {
            die.linkage_name().or_else(|| die.name()) == Some(symbol)
                && (die.children().next().is_some()
                    || die.flag(gimli::DW_AT_prototyped)
                    || symbol.ends_with('v'))
        })
    }

    /// The functions that `name` means and that gcc merged with another, or inlined to no instruction.
    pub fn lost_functions(&self, name: &str, file: Option<&str>) -> Vec<Die<'_>> {
        let is_empty = |copy: &Die<'_>| {
            copy.tag() == gimli::DW_TAG_inlined_subroutine
                && copy.ranges().is_empty()
                && copy.host().is_some_and(|host| !host.ranges().is_empty() && host.is_optimised())
        };
        let lost = |candidate: Candidate<'_>| {
            let is_merged = candidate.copies.is_empty()
                && candidate.definition.is_some_and(|it| it.is_lost() && !it.has_code_elsewhere());
            candidate
                .definition
                .filter(|_| is_merged || candidate.copies.iter().any(is_empty))
                .map(Die::id)
        };
        let candidates = self.candidates(&Query::parse(name), file, &[]);
        candidates.into_iter().filter_map(lost).filter_map(|id| self.die(id)).collect()
    }

    /// The start of the Rust virtual table that holds `address`, and the type that it is for.
    pub fn rust_table_at(&self, address: FileAddress) -> Option<(FileAddress, String)> {
        // Their names are `<Type as Trait>::{vtable}`, which have nothing before the bracket.
        self.index().statics.named("").filter_map(|id| self.die(id)).find_map(|table| {
            let start =
                FileAddress(table.fixed_expression(gimli::DW_AT_location)?.static_address()?);
            let size = table.type_of()?.unsigned(gimli::DW_AT_byte_size)?;
            let header = table.name()?.strip_prefix('<')?.strip_suffix(">::{vtable}")?;
            let holds = address.0.checked_sub(start.0).is_some_and(|offset| offset < size);
            holds.then(|| (start, split_outer(header, " as ")[0].to_owned()))
        })
    }
}

/// Whether `name`, which means the Rust function `found`, may also mean one that only the source has.
///
/// `context` has the words of the blocks around that one and the names in its file's path. Without
/// it, only the function's `own` name is compared.
pub fn may_name(name: &str, found: Die<'_>, own: &str, context: Option<&[Cow<'_, str>]>) -> bool {
    let query = Query::parse(name);
    let Some(context) = context else { return name_matches(query.path.last(), own) };
    let path = found.rust_path().unwrap_or_default();
    let is_crate = |word: &str| path.by_type().first().is_some_and(|first| first == word);
    let is_there = |wanted: &String| context.iter().any(|word| name_matches(wanted, word));
    let qualifiers = query.qualifiers();
    match qualifiers.is_empty() && !query.path.has_wildcard() {
        true => path.trait_path.last().is_some_and(is_there),
        false => qualifiers.iter().all(|word| is_there(word) || is_crate(word)),
    }
}
