//! The conventions of C and C++: System V's for x86-64, and the AAPCS and AAPCS64 for Arm.

use gimli::{AttributeValue, constants as dw};

use super::{Class, Classified, Slot, unknown_passing};
use crate::binary::{Die, Language};
use crate::plan::FloatFormat;
use crate::types::{Kind, MAX_NESTING, Type};

/// No larger aggregate travels in registers under any of these conventions.
const MAX_SIZE: u64 = 32;

/// A scalar within an aggregate.
#[derive(Clone, Copy)]
struct Leaf {
    slot: Slot,
    is_aligned: bool,
}

fn class_of(ty: &Type) -> Class {
    match ty.kind() {
        Kind::Float(FloatFormat::Extended) => Class::X87,
        Kind::Float(_) => Class::Float,
        _ => Class::Integer,
    }
}

fn flatten(ty: &Type, offset: u64, depth: usize, leaves: &mut Vec<Leaf>) -> Option<()> {
    let size = ty.size().or(matches!(ty.kind(), Kind::Array { .. }).then_some(0))?;
    match ty.kind() {
        _ if depth > MAX_NESTING
            || offset.saturating_add(size) > MAX_SIZE
            || leaves.len() > 1_000 =>
        {
            return None;
        }
        Kind::Unsupported | Kind::Incomplete => return None,
        // gcc and clang disagree on how a flexible or empty array changes the struct around it.
        Kind::Array { .. } if size == 0 => return None,
        _ if size == 0 => {}
        _ if ty.is_scalar() => {
            leaves.push(Leaf {
                slot: Slot { offset, size, class: class_of(ty) },
                is_aligned: offset.is_multiple_of(size),
            });
        }
        // Only a vector keeps its entry.
        Kind::Array { length } if ty.die().is_none() => {
            let stride = ty.target().size()?;
            (0..length?).try_for_each(|index| {
                flatten(ty.target(), offset + index * stride, depth + 1, leaves)
            })?;
        }
        Kind::Record | Kind::Union => {
            for member in ty.members() {
                let start = offset.checked_add(member.offset / 8)?;
                match member.width {
                    Some(width) => {
                        let slot = Slot {
                            offset: start,
                            size: width.checked_add(member.offset % 8)?.div_ceil(8),
                            class: Class::Integer,
                        };
                        leaves.push(Leaf { slot, is_aligned: true });
                    }
                    None => flatten(&member.ty, start, depth + 1, leaves)?,
                }
            }
        }
        _ => return None,
    }
    Some(())
}

/// The scalars of a small aggregate, or `None` if C++ keeps it in memory whatever its size.
fn leaves(ty: &Type) -> Result<Option<Vec<Leaf>>, crate::plan::Reason> {
    if !is_trivial_for_calls(ty, 0) {
        return Ok(None);
    }
    let mut leaves = Vec::new();
    flatten(ty, 0, 0, &mut leaves).ok_or_else(|| unknown_passing(ty))?;
    Ok(Some(leaves))
}

pub(super) fn system_v(ty: &Type) -> Classified {
    let size = ty.size().unwrap_or(0);
    if size > 16 && matches!(ty.kind(), Kind::Record | Kind::Union | Kind::Variants) {
        return Ok(None);
    }
    let Some(leaves) = leaves(ty)?.filter(|leaves| leaves.iter().all(|leaf| leaf.is_aligned))
    else {
        return Ok(None);
    };
    if leaves.iter().any(|leaf| leaf.slot.class == Class::X87) {
        return Ok(
            (leaves.len() == 1).then(|| vec![Slot { offset: 0, size: 10, class: Class::X87 }])
        );
    }
    // A bit-field without a name leaves no trace but its room, and with gcc it makes an integer of a float.
    let floats = leaves.iter().filter(|leaf| leaf.slot.class == Class::Float).count() as u64;
    let is_all_floats = floats > 0 && floats == leaves.len() as u64 && ty.alignment() == Some(4);
    if is_all_floats && 4 * floats < size {
        return Err(unknown_passing(ty));
    }
    let eightbyte = |offset: u64| {
        let slots = leaves.iter().map(|leaf| leaf.slot);
        let within = slots.filter(|slot| {
            slot.offset < offset + 8 && offset < slot.offset.saturating_add(slot.size)
        });
        let class =
            within.map(|slot| slot.class).reduce(|a, b| if a == b { a } else { Class::Integer })?;
        Some(Slot { offset, size: (size - offset).min(8), class })
    };
    Ok(Some((0..size).step_by(8).filter_map(eightbyte).collect()))
}

pub(super) fn aapcs(ty: &Type, hard_float: bool, is_result: bool) -> Classified {
    let size = ty.size().unwrap_or(0);
    if ty.is_scalar() {
        return Ok(Some(vec![Slot { offset: 0, size, class: class_of(ty) }]));
    }
    if size > MAX_SIZE {
        return Ok(None);
    }
    let Some(leaves) = leaves(ty)? else { return Ok(None) };
    Ok(match homogeneous(size, &leaves).filter(|_| hard_float) {
        None if is_result && size > 4 => None,
        None => Some(in_units(size, if ty.alignment() >= Some(8) { 8 } else { 4 }, Class::Integer)),
        floats => floats,
    })
}

pub(super) fn aapcs64(ty: &Type) -> Classified {
    let size = ty.size().unwrap_or(0);
    if ty.is_scalar() {
        return Ok(Some(vec![Slot { offset: 0, size, class: class_of(ty) }]));
    }
    if size > MAX_SIZE {
        // Up to four vectors or `long double`s travel in registers, which are not described here.
        let may_be_floats = size <= 64 && is_trivial_for_calls(ty, 0) && has_only_wide_parts(ty, 0);
        return if may_be_floats { Err(unknown_passing(ty)) } else { Ok(None) };
    }
    let Some(leaves) = leaves(ty)? else { return Ok(None) };
    match homogeneous(size, &leaves) {
        None if size > 16 => Ok(None),
        // Only the alignment of a member, not that of the whole, asks for an even register.
        None if leaves.iter().any(|leaf| leaf.slot.size == 16) => {
            Ok(Some(in_units(size, 16, Class::Integer)))
        }
        None if ty.alignment() > Some(8) => Err(unknown_passing(ty)),
        None => Ok(Some(in_units(size, 8, Class::Integer))),
        floats => Ok(floats),
    }
}

/// Whether it is made of nothing but vectors and numbers of kinds that are not supported.
fn has_only_wide_parts(ty: &Type, depth: usize) -> bool {
    let is_wide = |ty| depth < MAX_NESTING && has_only_wide_parts(ty, depth + 1);
    match ty.kind() {
        Kind::Array { .. } => ty.die().is_some() || is_wide(ty.target()),
        Kind::Record | Kind::Union => ty.members().iter().all(|member| is_wide(&member.ty)),
        kind => kind == Kind::Unsupported,
    }
}

fn in_units(size: u64, unit: u64, class: Class) -> Vec<Slot> {
    let starts = (0..size).step_by(unit as usize);
    starts.map(|offset| Slot { offset, size: unit.min(size - offset), class }).collect()
}

/// The slots of an aggregate of up to four floats of one type, which Arm passes each by itself.
fn homogeneous(size: u64, leaves: &[Leaf]) -> Option<Vec<Slot>> {
    let is_homogeneous = |unit| {
        let is_unit = |leaf: &Leaf| leaf.slot.class == Class::Float && leaf.slot.size == unit;
        let is_filled = |offset| leaves.iter().any(|leaf| leaf.slot.offset == offset);
        size <= 4 * unit
            && leaves.iter().all(is_unit)
            && (0..size).step_by(unit as usize).all(is_filled)
    };
    [4, 8]
        .into_iter()
        .find(|unit| is_homogeneous(*unit))
        .map(|unit| in_units(size, unit, Class::Float))
}

/// Whether C++ lets copies of a type be made byte by byte. Clang says so; for gcc it is inferred.
pub(in crate::types) fn is_trivial_for_calls(ty: &Type, depth: usize) -> bool {
    if let Kind::Array { .. } = ty.kind() {
        return depth < MAX_NESTING && is_trivial_for_calls(ty.target(), depth + 1);
    }
    let is_class = matches!(ty.kind(), Kind::Record | Kind::Union | Kind::Incomplete);
    let Some(die) = ty.die().filter(|die| is_class && die.unit().language() == Language::Cpp)
    else {
        return true;
    };
    // Compilers leave out a class whose virtual table or constructors are compiled elsewhere.
    if die.is_declaration() {
        return false;
    }
    if let Some(AttributeValue::CallingConvention(convention)) =
        die.attr(dw::DW_AT_calling_convention)
    {
        return convention != dw::DW_CC_pass_by_reference;
    }
    let own_name = ty.own_name().split('<').next().unwrap_or_default();
    let functions = || die.children().filter(|child| child.tag() == dw::DW_TAG_subprogram);
    let copiers: Vec<_> = functions()
        .filter(|function| function.name() == Some(own_name) && copies(*function, ty))
        .collect();
    let destructors =
        functions().filter(|function| function.name().is_some_and(|name| name.starts_with('~')));
    let is_deleted = |function: &Die| function.flag(dw::DW_AT_deleted);
    let is_default = |function: &Die| {
        function.unsigned(dw::DW_AT_defaulted) == Some(dw::DW_DEFAULTED_in_class.0.into())
    };
    // Of two with one signature, gcc lists the more constrained only where that is chosen.
    let is_replaced = |function: Die| {
        let source = |copier: Die| copier.children().nth(1)?.type_of().map(Die::id);
        copiers.iter().any(|other| is_default(other) && source(*other) == source(function))
    };
    let is_written = |function: Die| {
        let is_implied = is_deleted(&function) || function.flag(dw::DW_AT_artificial);
        !(is_default(&function) || is_implied || is_replaced(function))
    };
    let is_trivial_member = |member: &crate::types::Member| {
        member.virtual_offset.is_none()
            && !member.is_virtual_table()
            && is_trivial_for_calls(&member.ty, depth + 1)
    };
    depth < MAX_NESTING
        && !copiers.iter().copied().chain(destructors).any(is_written)
        && (depth > 0 || copiers.is_empty() || !copiers.iter().all(is_deleted))
        && ty.members().iter().all(is_trivial_member)
}

/// Whether a constructor is the one that copies or moves.
fn copies(constructor: Die, class: &Type) -> bool {
    let mut parameters =
        constructor.children().filter(|child| child.tag() == dw::DW_TAG_formal_parameter).skip(1);
    let (Some(only), None) = (parameters.next(), parameters.next()) else { return false };
    let ty = class.related(only.type_of());
    ty.kind() == Kind::Pointer(crate::types::Link::Shared) && ty.target().is_same(class)
}
