//! Statics, types and enumerators by name, and the definitions of declarations.

use std::collections::{BTreeSet, HashSet};

use super::index::Names;
use super::pattern::Pattern;
use crate::binary::dwarf::MAX_LINKS;
use crate::binary::names::{base_name, same_but_for_spaces, split_path};
use crate::binary::{Binary, Die, Language};

impl Binary {
    fn find_in<'b>(&'b self, names: &Names, name: &str) -> Vec<Die<'b>> {
        let pattern = Pattern::parse(name.trim());
        names
            .named(pattern.last())
            .filter_map(|id| self.die(id))
            .filter(|die| pattern.matches(&die.steps()))
            .collect()
    }

    /// The statics and thread-locals whose path ends in `name`, those inside functions too.
    ///
    /// Those with a place or a constant value, each once; if there are none, the declarations.
    pub fn find_statics(&self, name: &str) -> Vec<Die<'_>> {
        let declared = self.find_in(&self.index().statics, name);
        let ids: BTreeSet<_> =
            declared.iter().filter_map(|die| Some(die.own_definition()?.id())).collect();
        let mut seen = HashSet::new();
        let mut defined: Vec<_> = ids.into_iter().filter_map(|id| self.die(id)).collect();
        // An inline variable is defined by every unit that uses it.
        defined.retain(|die| {
            let address = die.static_address().or_else(|| die.thread_local_offset());
            address.is_none_or(|address| seen.insert((address, die.path())))
        });
        defined.iter().for_each(|die| die.check_static());
        if defined.is_empty() { declared } else { defined }
    }

    /// The definitions of the types whose path ends in `name`, one for each unit that has it.
    ///
    /// Generic arguments on the last name must be those that the compiler wrote.
    pub fn find_types(&self, name: &str) -> Vec<Die<'_>> {
        let all = self.find_in(&self.index().types, name);
        let last = split_path(name).pop().unwrap_or_default();
        if base_name(last) == last {
            return all;
        }
        all.into_iter()
            .filter(|die| die.name().is_some_and(|name| same_but_for_spaces(name, last)))
            .collect()
    }

    /// The enumerators whose path ends in `name`, with or without the name of their enumeration.
    pub fn find_enumerators(&self, name: &str) -> Vec<Die<'_>> {
        self.find_in(&self.index().enumerators, name)
    }

    /// The last names of all statics, sorted.
    pub fn static_names(&self) -> Vec<&str> {
        self.index().statics.distinct()
    }

    /// The last names of all types, sorted, without generic arguments.
    pub fn type_names(&self) -> Vec<&str> {
        self.index().types.distinct()
    }

    /// The names of all enumerators, sorted.
    pub fn enumerator_names(&self) -> Vec<&str> {
        self.index().enumerators.distinct()
    }
}

impl Die<'_> {
    /// The entry that defines this type or variable: itself, or one in any unit.
    ///
    /// `None` if there is none, or if units define types of that name that differ.
    pub fn definition(self) -> Option<Self> {
        let die = self.behind_signature();
        if !die.is_declaration() {
            return Some(die);
        }
        let known = &self.binary().index().definitions;
        let cached = known.borrow().get(&die.id()).copied();
        let found = cached.unwrap_or_else(|| {
            let found = match die.tag() {
                gimli::DW_TAG_variable | gimli::DW_TAG_member => die.variable_definition(),
                _ => die.type_definition(),
            };
            *known.borrow_mut().entry(die.id()).or_insert(found.map(Die::id))
        });
        self.binary().die(found?)
    }

    pub(super) fn is_in_anonymous_namespace(self) -> bool {
        self.scopes().any(|scope| scope.tag() == gimli::DW_TAG_namespace && scope.name().is_none())
    }

    /// The entries of `names` that have the same path, and could be what this one means.
    fn namesakes(self, names: &Names) -> Vec<Self> {
        let Some(name) = self.name() else { return Vec::new() };
        let (path, private) = (self.path(), self.is_in_anonymous_namespace());
        let named = names.named(base_name(name)).filter_map(|id| self.binary().die(id));
        // Compilers space template arguments differently.
        named
            .filter(|die| die.name().is_some_and(|other| same_but_for_spaces(other, name)))
            .filter(|die| {
                (!private || die.unit() == self.unit()) && same_but_for_spaces(&die.path(), &path)
            })
            .collect()
    }

    fn type_definition(self) -> Option<Self> {
        let is_enumeration = |die: Self| die.tag() == gimli::DW_TAG_enumeration_type;
        let mut found = self.namesakes(&self.binary().index().types);
        found.retain(|die| {
            die.tag() != gimli::DW_TAG_typedef && is_enumeration(*die) == is_enumeration(self)
        });
        if let Some(nearby) = found.iter().copied().find(|die| die.unit() == self.unit()) {
            return Some(nearby);
        }
        // In C, each file may have a struct of its own by that name.
        let is_c = self.unit().language() == Language::C;
        found.retain(|die| !is_c || die.may_leave_its_unit());
        let first = *found.first()?;
        let shape = |die: &Self| {
            let members = die.children().filter(|_| is_c).map(Die::name);
            (die.unsigned(gimli::DW_AT_byte_size), members.collect::<Vec<_>>())
        };
        found.iter().all(|die| shape(die) == shape(&first)).then_some(first)
    }

    /// Whether a header defines this type, or its unit has an external name whose type leads to it.
    fn may_leave_its_unit(self) -> bool {
        let root = self.unit().root();
        // A unit without a name holds types for other units.
        let Some(file) = root.name().map(crate::binary::last_name) else { return true };
        let leads_here = |user: Self| {
            let mut types =
                std::iter::successors(user.type_of(), |it| it.type_of()).take(MAX_LINKS);
            types.any(|ty| ty == self)
        };
        let mut external = root.children().filter(|die| die.flag(gimli::DW_AT_external));
        self.declared_at().is_none_or(|at| !at.file.ends_with(file))
            || external.any(|die| {
                let mut parameters =
                    die.children().filter(|it| it.tag() == gimli::DW_TAG_formal_parameter);
                leads_here(die) || parameters.any(leads_here)
            })
    }

    fn variable_definition(self) -> Option<Self> {
        self.own_definition().or_else(|| {
            let others = self.namesakes(&self.binary().index().statics);
            others
                .into_iter()
                .filter(|die| die.flag(gimli::DW_AT_external))
                .find_map(Die::own_definition)
        })
    }

    /// The entry among a variable's completions that has its place, or else its constant value.
    pub fn own_definition(self) -> Option<Self> {
        let completions = self.completions();
        let placed = completions
            .iter()
            .find(|die| die.has_own(gimli::DW_AT_location) && !die.is_discarded());
        placed
            .or_else(|| completions.iter().find(|die| die.has_own(gimli::DW_AT_const_value)))
            .or_else(|| completions.iter().find(|die| die.thread_local_offset().is_some()))
            .copied()
    }

    fn static_address(self) -> Option<u64> {
        self.fixed_expression(gimli::DW_AT_location)?.static_address()
    }

    fn is_discarded(self) -> bool {
        let binary = self.binary();
        let tombstone = u64::MAX >> (64 - 8 * u32::from(binary.address_size()));
        let location = self.fixed_expression(gimli::DW_AT_location);
        let thread_local = location.is_some_and(|it| {
            it.operations().map_while(Result::ok).any(|it| it == gimli::Operation::TLS)
        });
        match self.static_address() {
            _ if thread_local => false,
            // Firmware may have its vector table there.
            Some(0) => !binary
                .symbols_starting_at(crate::address::FileAddress(0))
                .iter()
                .any(|symbol| Some(symbol.name) == self.linkage_name().or_else(|| self.name())),
            address => address.is_some_and(|address| address >= tombstone - 1),
        }
    }
}
