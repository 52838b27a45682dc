//! Reads the layout of types from DWARF.

use std::rc::Rc;

use gimli::{AttributeValue, Operation, constants as dw};

use super::byte_order::{EnumOrder, enum_order, is_big_endian, is_of_enums};
use super::{Kind, Link, MAX_NESTING, Program, Type, TypeData};
use crate::address::FileAddress;
use crate::binary::Die;
use crate::plan::FloatFormat;

/// A data member or a base class.
#[derive(Clone, Debug)]
pub struct Member {
    /// Empty for a base and for an anonymous struct or union. Rust calls a tuple's fields `__0` and so on.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Where it starts, in bits.
    pub offset: u64,
    /// The width of a bit-field.
    pub width: Option<u64>,
    /// The alignment that its declaration asks for.
    pub alignment: Option<u64>,
    /// Whether it is a base class.
    pub is_base: bool,
    /// Whether its type keeps it from other code.
    pub is_private: bool,
    /// For a virtual base: how far below the object's virtual table its offset is stored.
    pub virtual_offset: Option<u64>,
}

/// One variant of a Rust enum.
#[derive(Clone, Debug)]
pub struct Variant {
    /// Its name.
    pub name: String,
    /// A record as large as the enum, with the variant's fields.
    pub payload: Type,
    /// What marks it, unless the enum has no other.
    pub tag: Option<Tag>,
}

/// The part of a Rust enum that tells its variant.
#[derive(Clone, Debug)]
pub struct Tag {
    /// Where it lies.
    pub member: Member,
    /// Its bits for this variant. One variant may have none, and owns all that the others leave.
    pub value: Option<u128>,
}

impl Member {
    pub(super) fn at(name: &str, ty: Type, bytes: u64) -> Self {
        let offset = bytes.saturating_mul(8);
        Self {
            name: name.to_owned(),
            ty,
            offset,
            width: None,
            alignment: None,
            is_base: false,
            is_private: false,
            virtual_offset: None,
        }
    }

    fn unreadable(self) -> Self {
        Self { ty: self.ty.sibling(self.ty.name(), Kind::Unsupported, 0), ..self }
    }

    /// Whether it is the pointer to an object's virtual table.
    pub fn is_virtual_table(&self) -> bool {
        self.name.starts_with("_vptr")
    }

    /// Its name in a condition.
    pub fn label(&self) -> &str {
        let position = self.name.strip_prefix("__").filter(|rest| rest.parse::<u32>().is_ok());
        position.unwrap_or(&self.name)
    }
}

pub(super) fn read(binary: &Rc<Program>, written: Option<Die>) -> Type {
    read_nested(binary, written, 0)
}

fn read_nested(binary: &Rc<Program>, written: Option<Die>, depth: usize) -> Type {
    let die = written.and_then(|die| beneath(die, is_qualifier));
    let die = die.map(|die| die.definition().unwrap_or(die));
    die.inspect(|die| die.check_type());
    let word = u64::from(binary.address_size());
    let size = die.and_then(|die| die.unsigned(dw::DW_AT_byte_size));
    let mut node = match die {
        None => Type::node(binary, Kind::Void, Some(0)),
        Some(_) if depth > MAX_NESTING => Type::node(binary, Kind::Unsupported, None),
        Some(_) if may_be_padded(written, size) => Type::node(binary, Kind::Unsupported, None),
        Some(die) if has_foreign_bits(die, size) => Type::node(binary, Kind::Unsupported, size),
        Some(die) => match die.tag() {
            dw::DW_TAG_base_type => Type::node(binary, base_kind(die, size), size),
            dw::DW_TAG_pointer_type => Type::node(binary, Kind::Pointer(link(die)), Some(word)),
            dw::DW_TAG_unspecified_type => Type::node(binary, Kind::Pointer(Link::Raw), Some(word)),
            dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => {
                Type::node(binary, Kind::Pointer(Link::Shared), Some(word))
            }
            dw::DW_TAG_ptr_to_member_type => Type::node(binary, Kind::Unsupported, size),
            dw::DW_TAG_subroutine_type => Type::node(binary, Kind::Function, None),
            dw::DW_TAG_array_type => return array(binary, die, depth),
            dw::DW_TAG_enumeration_type => enumeration(binary, die, size, depth),
            _ if die.is_declaration() => undefined(binary, die),
            dw::DW_TAG_union_type => Type::node(binary, Kind::Union, size),
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type => Type::node(
                binary,
                if variant_part(die).is_some() { Kind::Variants } else { Kind::Record },
                size,
            ),
            _ => Type::node(binary, Kind::Unsupported, size),
        },
    };
    node.written = written.map(Die::id);
    node.die = die.map(Die::id);
    Type(Rc::new(node))
}

pub(super) fn is_qualifier(die: Die) -> bool {
    matches!(
        die.tag(),
        dw::DW_TAG_typedef
            | dw::DW_TAG_const_type
            | dw::DW_TAG_volatile_type
            | dw::DW_TAG_restrict_type
            | dw::DW_TAG_atomic_type
    )
}

/// What a type stands for, once those layers are off. Nothing stands for `void`.
pub(super) fn beneath<'b>(mut die: Die<'b>, is_layer: impl Fn(Die) -> bool) -> Option<Die<'b>> {
    for _ in 0..MAX_NESTING {
        if !is_layer(die) {
            break;
        }
        die = die.type_of()?;
    }
    Some(die)
}

/// Clang rounds the size of a small atomic up to a power of two, and does not say so.
fn may_be_padded(written: Option<Die>, size: Option<u64>) -> bool {
    let is_atomic = |die: Die| die.tag() == dw::DW_TAG_atomic_type;
    size.is_some_and(|size| size < 16 && !size.is_power_of_two())
        && written
            .and_then(|die| beneath(die, |it| is_qualifier(it) && !is_atomic(it)))
            .is_some_and(is_atomic)
}

/// Whether a number is big-endian, or fills only a part of its bytes.
fn has_foreign_bits(die: Die, size: Option<u64>) -> bool {
    let is_partial = || {
        die.name().is_some_and(|name| name.contains("_BitInt"))
            || die.unsigned(dw::DW_AT_bit_size).is_some_and(|bits| Some(bits / 8) != size)
    };
    is_big_endian(die) || die.tag() == dw::DW_TAG_base_type && is_partial()
}

/// Clang leaves `std::string` to libstdc++'s own debug information. The inline namespace in its name
/// fixes its layout.
fn undefined(binary: &Rc<Program>, die: Die) -> TypeData {
    if !die.path().starts_with(
        "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char>",
    ) {
        return Type::node(binary, Kind::Incomplete, None);
    }
    let word = u64::from(binary.address_size());
    let character = Type::invent(binary, "char", Kind::Character { signed: true }, Some(1));
    let length = character.sibling("size_t", Kind::Integer { signed: false }, word);
    let members = vec![
        Member::at("_M_p", character.pointer(), 0),
        Member::at("_M_string_length", length, word),
    ];
    TypeData { members: members.into(), ..Type::node(binary, Kind::Record, Some(2 * word + 16)) }
}

fn encoding(die: Die) -> Option<gimli::DwAte> {
    match die.attr(dw::DW_AT_encoding)? {
        AttributeValue::Encoding(encoding) => Some(encoding),
        _ => None,
    }
}

fn base_kind(die: Die, size: Option<u64>) -> Kind {
    let name = die.name().unwrap_or_default();
    let has_x87 = || {
        die.binary().architecture().abi().has_x87
            && !die.unit().producer().contains("-mlong-double-128")
    };
    match (encoding(die), size) {
        (_, Some(0)) => Kind::Void,
        (Some(dw::DW_ATE_float), Some(4)) => Kind::Float(FloatFormat::Single),
        (Some(dw::DW_ATE_float), Some(8)) => Kind::Float(FloatFormat::Double),
        (Some(dw::DW_ATE_float), Some(16)) if name == "long double" && has_x87() => {
            Kind::Float(FloatFormat::Extended)
        }
        (Some(encoding), Some(1..=16)) => {
            let signed = matches!(encoding, dw::DW_ATE_signed | dw::DW_ATE_signed_char);
            match encoding {
                dw::DW_ATE_boolean => Kind::Bool,
                _ if encoding == dw::DW_ATE_UTF || matches!(name, "char" | "wchar_t") => {
                    Kind::Character { signed }
                }
                dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char => Kind::Integer { signed },
                _ if signed => Kind::Integer { signed },
                _ => Kind::Unsupported,
            }
        }
        _ => Kind::Unsupported,
    }
}

/// Rust tells its kinds of pointer apart by name alone.
fn link(pointer: Die) -> Link {
    match pointer.name() {
        Some(name) if name.starts_with('&') => Link::Shared,
        Some(name) if name.starts_with("alloc::boxed::Box<") => Link::Owned,
        _ => Link::Raw,
    }
}

fn array(binary: &Rc<Program>, die: Die, depth: usize) -> Type {
    let element = read_nested(binary, die.type_of(), depth + 1);
    let dimensions =
        die.children().filter(|child| child.tag() == dw::DW_TAG_subrange_type).take(MAX_NESTING);
    let lengths: Vec<_> = dimensions.map(length).collect();
    let array = lengths.into_iter().rev().fold(element, |element, length| element.array(length));
    if !die.flag(dw::DW_AT_GNU_vector) {
        return array;
    }
    // Vectors keep their entry, by which the calling conventions know them.
    let node = Type::node(binary, array.kind(), die.unsigned(dw::DW_AT_byte_size).or(array.size()));
    let (spelling, target) = (array.name().to_owned().into(), array.target().clone().into());
    Type(Rc::new(TypeData { die: Some(die.id()), spelling, target, ..node }))
}

fn length(dimension: Die) -> Option<u64> {
    let constant = |name| dimension.attr(name)?.udata_value();
    constant(dw::DW_AT_count).or_else(|| constant(dw::DW_AT_upper_bound)?.checked_add(1))
}

fn enumeration(binary: &Rc<Program>, die: Die, size: Option<u64>, depth: usize) -> TypeData {
    let underlying = die.type_of().map(|ty| read_nested(binary, Some(ty), depth + 1));
    let is_negative =
        |child: Die| matches!(child.attr(dw::DW_AT_const_value), Some(AttributeValue::Sdata(..0)));
    let signed =
        underlying.as_ref().map_or_else(|| die.children().any(is_negative), Type::is_signed);
    match size.or_else(|| underlying?.size()) {
        size @ Some(1..=16) => Type::node(binary, Kind::Enumeration { signed }, size),
        size => Type::node(binary, Kind::Incomplete, size),
    }
}

/// The bits of a constant. Where its form does not say, they are not sign-extended.
pub(super) fn constant(die: Die, name: gimli::DwAt) -> Option<u128> {
    match die.attr(name)? {
        AttributeValue::Sdata(value) => Some(i128::from(value).cast_unsigned()),
        AttributeValue::Data16(value) => Some(value),
        AttributeValue::Block(block) if block.len() <= 16 => Some(little_endian(block.slice())),
        other => other.udata_value().map(u128::from),
    }
}

pub(super) fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |value, byte| value << 8 | u128::from(*byte))
}

/// The integer that a value of this type with these bits is.
fn integer_of(ty: &Type, bits: u128) -> i128 {
    let spare = 128 - 8 * ty.size().unwrap_or(16).clamp(1, 16);
    if ty.is_signed() {
        (bits << spare).cast_signed() >> spare
    } else {
        (bits << spare >> spare).cast_signed()
    }
}

pub(super) fn enumerators(ty: &Type) -> Vec<(String, i128)> {
    let children = ty.die().into_iter().flat_map(Die::children);
    let named = children.filter(|child| child.tag() == dw::DW_TAG_enumerator).filter_map(|child| {
        Some((child.name()?.to_owned(), integer_of(ty, constant(child, dw::DW_AT_const_value)?)))
    });
    named.collect()
}

pub(super) fn members(ty: &Type) -> Vec<Member> {
    let children = ty.die().into_iter().flat_map(Die::children);
    let stored = children.filter(|child| {
        matches!(child.tag(), dw::DW_TAG_member | dw::DW_TAG_inheritance) && !child.is_declaration()
    });
    let stored: Vec<_> = stored.collect();
    let order = enum_order(ty, &stored);
    let read = |child| match (member(ty, child), order) {
        (member, EnumOrder::Doubtful) if is_of_enums(child) => member.unreadable(),
        (member, EnumOrder::Unmarked) if is_of_enums(child) => {
            Member { ty: maybe_swapped(&member.ty), ..member }
        }
        (member, _) => member,
    };
    let mut members: Vec<_> = stored.into_iter().map(read).collect();
    // A base that is only declared, as an allocator often is, takes no room if a field starts where it does.
    let starts: Vec<_> =
        members.iter().filter(|member| !member.is_base).map(|member| member.offset).collect();
    members.retain(|member| {
        !(member.is_base
            && member.ty.kind() == Kind::Incomplete
            && member.virtual_offset.is_none()
            && starts.contains(&member.offset))
    });
    let first_at_end = if ty.kind() == Kind::Union { 0 } else { members.len().saturating_sub(1) };
    members[first_at_end..].iter_mut().for_each(|member| member.ty = at_end(&member.ty));
    members
}

/// The type of a member that ends its struct.
fn at_end(ty: &Type) -> Type {
    if ty.kind() != (Kind::Array { length: Some(1) }) || !ty.target().is_char() {
        return ty.clone();
    }
    let node = Type::node(&ty.0.binary, ty.kind(), ty.size());
    let (spelling, target) = (ty.name().to_owned().into(), ty.target().clone().into());
    let (written, die) = (ty.0.written, ty.0.die);
    Type(Rc::new(TypeData { may_run_on: true, spelling, target, written, die, ..node }))
}

/// An enum, or an array of them, whose byte order is not stated.
fn maybe_swapped(ty: &Type) -> Type {
    if let Kind::Array { length } = ty.kind() {
        return maybe_swapped(ty.target()).array(length);
    }
    let node = Type::node(&ty.0.binary, ty.kind(), ty.size());
    Type(Rc::new(TypeData { may_be_swapped: true, written: ty.0.written, die: ty.0.die, ..node }))
}

fn member(owner: &Type, die: Die) -> Member {
    let mut member = Member::at(die.name().unwrap_or_default(), owner.related(die.type_of()), 0);
    member.is_base = die.tag() == dw::DW_TAG_inheritance;
    member.is_private = match die.attr(dw::DW_AT_accessibility) {
        _ if die.flag(dw::DW_AT_artificial) => false,
        Some(AttributeValue::Accessibility(access)) => access != dw::DW_ACCESS_public,
        _ => owner.die().is_some_and(|owner| owner.tag() == dw::DW_TAG_class_type),
    };
    member.alignment = die.unsigned(dw::DW_AT_alignment).filter(|bytes| *bytes > 0);
    member.width = die.unsigned(dw::DW_AT_bit_size);
    if place_member(&mut member, die).is_some() { member } else { member.unreadable() }
}

fn place_member(member: &mut Member, die: Die) -> Option<()> {
    let bytes = match die.attr(dw::DW_AT_data_member_location) {
        None => 0,
        Some(value) => match value.udata_value() {
            Some(bytes) => bytes,
            None => match operations(die)?.as_slice() {
                [Operation::PlusConstant { value }] => *value,
                [
                    Operation::Pick { index: 0 },
                    Operation::Deref { .. },
                    Operation::UnsignedConstant { value },
                    Operation::Minus,
                    Operation::Deref { .. },
                    Operation::Plus,
                ] => {
                    member.virtual_offset = Some(*value);
                    0
                }
                _ => return None,
            },
        },
    };
    member.offset =
        bytes.checked_mul(8)?.checked_add(die.unsigned(dw::DW_AT_data_bit_offset).unwrap_or(0))?;
    // Before DWARF 4, and in clang since, a bit-field counts from the top of its storage unit.
    if let Some(from_top) = die.attr(dw::DW_AT_bit_offset) {
        let from_top =
            from_top.udata_value().map(u64::cast_signed).or_else(|| from_top.sdata_value())?;
        let unit = die.unsigned(dw::DW_AT_byte_size).or(member.ty.size())?.checked_mul(8)?;
        member.offset = member
            .offset
            .checked_add(unit)?
            .checked_sub_signed(from_top)?
            .checked_sub(member.width?)?;
    }
    Some(())
}

fn operations(member: Die) -> Option<Vec<Operation<crate::binary::Reader>>> {
    let mut iterator =
        member.expression(dw::DW_AT_data_member_location, FileAddress(0))?.operations();
    std::iter::from_fn(|| iterator.next().transpose()).collect::<Result<_, _>>().ok()
}

fn variant_part(die: Die) -> Option<Die> {
    let is_rust = die.unit().language() == crate::binary::Language::Rust;
    is_rust.then(|| die.children().find(|child| child.tag() == dw::DW_TAG_variant_part))?
}

pub(super) fn variants(ty: &Type) -> Vec<Variant> {
    let Some(part) = ty.die().and_then(variant_part) else { return Vec::new() };
    let tag = part.reference(dw::DW_AT_discr).map(|die| member(ty, die));
    let variant = |die: Die| {
        let payload = member(ty, die.children().find(|child| child.tag() == dw::DW_TAG_member)?);
        let tag = tag.clone().map(|member| {
            let spare = 128 - 8 * member.ty.size().unwrap_or(16).clamp(1, 16);
            // A signed tag's value comes in the shortest form that holds it with its sign.
            let signed = die.signed(dw::DW_AT_discr_value).filter(|_| member.ty.is_signed());
            let bits = signed
                .map(|value| i128::from(value).cast_unsigned())
                .or_else(|| constant(die, dw::DW_AT_discr_value));
            Tag { member, value: bits.map(|bits| bits << spare >> spare) }
        });
        Some(Variant { name: payload.name, payload: payload.ty, tag })
    };
    let all = part.children().filter(|child| child.tag() == dw::DW_TAG_variant).filter_map(variant);
    let mut all: Vec<_> = all.collect();
    let is_unmarked =
        |variant: &Variant| variant.tag.as_ref().is_none_or(|tag| tag.value.is_none());
    if all.iter().filter(|variant| is_unmarked(variant)).count() > 1 {
        all.retain(|variant| !is_unmarked(variant) || !is_uninhabited(&variant.payload, 0));
    }
    if all.iter().filter(|variant| is_unmarked(variant)).count() > 1 {
        all.clear();
    }
    all
}

/// Whether a type has no values, as `Infallible` and `!`.
fn is_uninhabited(ty: &Type, depth: usize) -> bool {
    const DEPTH: usize = 4;
    match ty.kind() {
        _ if depth > DEPTH => false,
        Kind::Void => ty.own_name() == "!",
        Kind::Record => ty.members().iter().any(|member| is_uninhabited(&member.ty, depth + 1)),
        Kind::Variants => ty.die().and_then(variant_part).is_some_and(|part| {
            let variants = part.children().filter(|child| child.tag() == dw::DW_TAG_variant);
            let mut payloads = variants.flat_map(Die::children);
            payloads.all(|payload| is_uninhabited(&ty.related(payload.type_of()), depth + 1))
        }),
        _ => false,
    }
}
