//! Where an entry's code and data are: address ranges, expressions and location lists.

use gimli::{AttributeValue, DwAt, Operation};

use super::{Die, StoredValue, Unit, reader};
use crate::address::FileAddress;
use crate::binary::{Ranges, Reader};

/// A DWARF expression, with the unit that gives its operands their meaning.
#[derive(Clone, Copy, Debug)]
pub struct Expression<'b> {
    /// Its encoded operations.
    pub bytes: &'b [u8],
    /// The unit that holds it.
    pub unit: Unit<'b>,
}

impl<'b> Expression<'b> {
    /// Its operations, decoded.
    pub fn operations(self) -> gimli::OperationIter<Reader<'b>> {
        gimli::Expression(reader(self.bytes)).operations(self.unit.encoding())
    }

    /// An expression that is an operand of this one, as in `DW_OP_entry_value`.
    pub fn nested(self, bytes: &'b [u8]) -> Self {
        Self { bytes, unit: self.unit }
    }

    /// The fixed address that it starts from, if it does.
    pub fn static_address(self) -> Option<u64> {
        match self.operations().next().ok()?? {
            Operation::Address { address } => Some(address),
            Operation::AddressIndex { index } => self.unit.indexed_address(index),
            _ => None,
        }
    }
}

impl<'b> Die<'b> {
    fn raw_address(self, value: StoredValue) -> Option<u64> {
        let unit = self.unit().data;
        self.binary().unless_damaged(unit.sections.attr_address(&unit.dwarf, value))?
    }

    /// An attribute of this very entry that is the address of code.
    pub fn address(self, name: DwAt) -> Option<FileAddress> {
        Some(self.binary().code_address(self.raw_address(self.stored_value(name)?)?))
    }

    /// Its code, in the compiler's order; empty if it has none or the linker discarded it.
    pub fn ranges(self) -> Ranges {
        let binary = self.binary();
        if let Some(list) = self.stored_value(gimli::DW_AT_ranges) {
            let unit = self.unit().data;
            let list =
                binary.unless_damaged(unit.sections.attr_ranges(&unit.dwarf, list)).flatten();
            let ranges = list.into_iter().flatten().map_while(|range| binary.unless_damaged(range));
            return ranges.filter_map(|range| binary.live_code(range.begin, range.end)).collect();
        }
        let single = || {
            let start = self.raw_address(self.stored_value(gimli::DW_AT_low_pc)?)?;
            let end = match self.stored_value(gimli::DW_AT_high_pc)? {
                AttributeValue::Udata(size) => start.checked_add(size)?,
                end => self.raw_address(end)?,
            };
            let discarded =
                start == 0 && self.tag() == gimli::DW_TAG_subprogram && !self.has_symbol_at_zero();
            binary.live_code(start, end).filter(|_| !discarded)
        };
        single().into_iter().collect()
    }

    fn has_symbol_at_zero(self) -> bool {
        let name = self.linkage_name().or_else(|| self.name());
        self.binary().is_code(FileAddress(0))
            && self
                .binary()
                .symbols_starting_at(FileAddress(0))
                .iter()
                .any(|symbol| Some(symbol.name) == name)
    }

    /// Whether `address` lies in its code.
    pub fn contains(self, address: FileAddress) -> bool {
        self.ranges().iter().any(|range| range.contains(&address))
    }

    /// The expression that an attribute has for the instruction `at`, if any.
    pub fn expression(self, name: DwAt, at: FileAddress) -> Option<Expression<'b>> {
        let holder = self.holder(name)?;
        let unit = holder.unit();
        let bytes = match holder.stored_value(name)? {
            AttributeValue::Exprloc(expression) => expression.0,
            AttributeValue::Block(bytes) => bytes,
            list => {
                let entries = unit.data.sections.attr_locations(&unit.data.dwarf, list).ok()??;
                entries
                    .map_while(Result::ok)
                    .find(|entry| (entry.range.begin..entry.range.end).contains(&at.0))?
                    .data
                    .0
            }
        };
        Some(Expression { bytes: bytes.slice(), unit })
    }

    /// The attribute's expression, if it has the same one everywhere.
    pub(in crate::binary) fn fixed_expression(self, name: DwAt) -> Option<Expression<'b>> {
        if self.is_location_list(name) { None } else { self.expression(name, FileAddress(0)) }
    }

    /// Whether an attribute's expression changes from one instruction to another.
    pub fn is_location_list(self, name: DwAt) -> bool {
        matches!(
            self.attr(name),
            Some(AttributeValue::LocationListsRef(_) | AttributeValue::DebugLocListsIndex(_))
        )
    }
}
