//! Finds damage that leaves the debug information readable, by what it then contradicts.

use gimli::{AttributeValue, Operation};

use super::{Die, MAX_LINKS};
use crate::address::FileAddress;
use crate::binary::names::{base_name, fragment, readable};
use crate::binary::{Compiler, Language, SymbolKind};

impl Die<'_> {
    /// Notes damage if this type cannot be what a compiler wrote.
    pub fn check_type(self) {
        let is_sound = match self.tag() {
            gimli::DW_TAG_base_type => self.has_plausible_size(),
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => self.has_members_apart(),
            gimli::DW_TAG_member
            | gimli::DW_TAG_variable
            | gimli::DW_TAG_formal_parameter
            | gimli::DW_TAG_subprogram
            | gimli::DW_TAG_enumerator
            | gimli::DW_TAG_compile_unit => false,
            _ => true,
        };
        if !is_sound {
            self.binary().note_damage(format_args!("`{}` is no sound type", self.path()));
        }
    }

    /// Whether the name of a C integer type agrees with its size and its sign.
    fn has_plausible_size(self) -> bool {
        let Some(AttributeValue::Encoding(encoding)) = self.attr(gimli::DW_AT_encoding) else {
            return false;
        };
        let name = self.name().unwrap_or_default();
        let words = name.split(' ').filter(|word| !matches!(*word, "signed" | "unsigned" | "int"));
        let size = match words.collect::<Vec<_>>()[..] {
            _ if name.is_empty() => return true,
            _ if matches!(self.unit().language(), Language::Rust | Language::Other) => return true,
            [] => 4,
            ["short"] => 2,
            ["long"] => self.binary().address_size().into(),
            ["long", "long"] => 8,
            _ => return true,
        };
        let sign =
            if name.contains("unsigned") { gimli::DW_ATE_unsigned } else { gimli::DW_ATE_signed };
        self.unsigned(gimli::DW_AT_byte_size) == Some(size) && encoding == sign
    }

    /// Whether the numbers and pointers among its members lie within it, and do not overlap.
    fn has_members_apart(self) -> bool {
        let bytes = |member: Self| {
            let mut types =
                std::iter::successors(member.type_of(), |ty| ty.type_of()).take(MAX_LINKS);
            let is_alias = |ty: &Self| {
                matches!(
                    ty.tag(),
                    gimli::DW_TAG_typedef | gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type
                )
            };
            let size = match types.find(|ty| !is_alias(ty))? {
                ty if ty.tag() == gimli::DW_TAG_pointer_type => self.binary().address_size().into(),
                ty if ty.tag() == gimli::DW_TAG_base_type => ty.unsigned(gimli::DW_AT_byte_size)?,
                _ => return None,
            };
            let start = member.unsigned(gimli::DW_AT_data_member_location)?;
            (!member.has_own(gimli::DW_AT_bit_size)).then(|| start..start.saturating_add(size))
        };
        let members = self.children().filter(|child| child.tag() == gimli::DW_TAG_member);
        let mut spans: Vec<_> = members.filter_map(bytes).collect();
        spans.sort_by_key(|span| span.start);
        // The last member of an unsized Rust type lies beyond the size that is stated.
        let is_sized = self.unit().language() != Language::Rust;
        let size = self.unsigned(gimli::DW_AT_byte_size).filter(|_| is_sized).unwrap_or(u64::MAX);
        spans.windows(2).all(|pair| pair[0].end <= pair[1].start)
            && spans.last().is_none_or(|it| it.end <= size)
    }

    /// Notes damage if the symbol of this external static is somewhere else than it is.
    pub(in crate::binary) fn check_static(self) {
        let location = self
            .fixed_expression(gimli::DW_AT_location)
            .filter(|_| self.flag(gimli::DW_AT_external));
        let is_plain = |operation| {
            matches!(operation, Ok(Operation::Address { .. } | Operation::AddressIndex { .. }))
        };
        let address =
            location.filter(|it| it.operations().all(is_plain)).and_then(|it| it.static_address());
        let Some((address, name)) = address.zip(self.linkage_name().or_else(|| self.name())) else {
            return;
        };
        let binary = self.binary();
        // Another unit's definition may have taken the place of a weak one, which keeps its bytes.
        if binary.symbols_starting_at(FileAddress(address)).is_empty()
            && binary.symbol(name).is_some_and(|it| it.kind == SymbolKind::Data)
            && binary.symbol_at(FileAddress(address)).is_some_and(|it| it.kind == SymbolKind::Data)
        {
            binary.note_damage(format_args!("`{name}` is not where its symbol is"));
        }
    }

    /// The symbol at this out-of-line function, if it has symbols and none can be its own.
    pub(in crate::binary) fn foreign_symbol(self) -> Option<String> {
        let (symbols, own) = (self.entry_symbols(), self.linkage_name());
        let name = fragment(base_name(self.name()?));
        let is_own =
            |symbol: &&str| symbol.contains(name) || own.is_some_and(|own| symbol.starts_with(own));
        let first = symbols.first().filter(|_| self.unit().compiler() != Compiler::Other)?;
        (!symbols.iter().any(is_own)).then(|| readable(first))
    }
}
