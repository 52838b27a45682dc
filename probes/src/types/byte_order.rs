//! Values that gcc's `scalar_storage_order` stores big-endian.
//!
//! gcc marks their types, but before version 14 not those of enums. A struct with no other number in
//! it thus looks like any other, and only its source and its values tell.

use gimli::{AttributeValue, constants as dw};

use super::layout::{beneath, is_qualifier};
use super::{Object, Type};
use crate::binary::{Compiler, Die, Language};
use crate::plan::{BinaryOp, Expr};

const FIRST_GCC_TO_MARK_ENUMS: u32 = 14;

/// The byte order of the enums in a struct.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EnumOrder {
    Little,
    /// Nothing says that it is big-endian, but the compiler would not have said so.
    Unmarked,
    /// It is big-endian, or the program's source has such structs.
    Doubtful,
}

pub fn is_big_endian(die: Die) -> bool {
    matches!(die.attr(dw::DW_AT_endianity), Some(AttributeValue::Endianity(dw::DW_END_big)))
}

/// What a member is made of, through its qualifiers and dimensions.
fn element(member: Die) -> Option<Die> {
    beneath(member.type_of()?, |die| is_qualifier(die) || die.tag() == dw::DW_TAG_array_type)
}

pub fn is_of_enums(member: Die) -> bool {
    element(member).is_some_and(|it| it.tag() == dw::DW_TAG_enumeration_type)
}

/// That of `record`, which has these `members`.
pub fn enum_order(record: &Type, members: &[Die]) -> EnumOrder {
    let elements = || members.iter().filter_map(|member| element(*member));
    if elements().any(is_big_endian) {
        return EnumOrder::Doubtful;
    }
    let Some(die) = record.die().filter(|_| members.iter().any(|it| is_of_enums(*it))) else {
        return EnumOrder::Little;
    };
    let unit = die.unit();
    let version =
        unit.producer().split(' ').nth(2).and_then(|it| it.split('.').next()?.parse().ok());
    let would_show = unit.compiler() != Compiler::Gcc
        || unit.language() != Language::C
        || version >= Some(FIRST_GCC_TO_MARK_ENUMS)
        || elements().any(|element| element.tag() == dw::DW_TAG_base_type);
    if would_show {
        EnumOrder::Little
    } else if unit.producer().contains("-fsso-struct=big-endian")
        || record.0.binary.source.has_word(die, "scalar_storage_order")
    {
        EnumOrder::Doubtful
    } else {
        EnumOrder::Unmarked
    }
}

impl Object {
    /// `value`, which this enum has if it is little-endian, unless only the other order makes sense of it.
    pub(super) fn unless_swapped(&self, value: Expr) -> Expr {
        let (size, signed) = (self.ty.size().unwrap_or(0), self.ty.is_signed());
        let values = || self.ty.enumerators().into_iter().map(|(_, value)| value);
        let (Some(least), Some(greatest), 2..=8) = (values().min(), values().max(), size) else {
            return value;
        };
        // An enum of flags may hold any combination of them.
        let limit = greatest.max(0).cast_unsigned().saturating_add(1).next_power_of_two();
        let is_in_range = |value: &Expr| {
            let above = Expr::integer(least.min(0)).binary(BinaryOp::LessOrEqual, value.clone());
            above.and(value.clone().binary(BinaryOp::Less, Expr::integer(limit.cast_signed())))
        };
        let swapped = (0..size as u8).fold(Expr::integer(0), |high, byte| {
            value.clone().bits(8 * byte, 8, false).indexed(high, 256)
        });
        let is_plausible =
            is_in_range(&value).or(is_in_range(&swapped.bits(0, 8 * size as u8, signed)).negated());
        value.only_if(is_plausible, format!("the bytes of a `{}` seem to be swapped", self.ty))
    }
}
