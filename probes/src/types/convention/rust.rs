//! Rust's own convention. It follows from how rustc represents a type, which DWARF does not say,
//! so that is worked out again here from the layout.

use std::cmp::Ordering;

use super::{Class, Classified, ReprC, Slot, unknown_passing};
use crate::types::{Kind, MAX_NESTING, Member, Type, Variant};

/// How rustc holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Representation {
    Scalar(Slot),
    Pair(Slot, Slot),
    Memory,
}
use Representation::{Memory, Pair, Scalar};

/// The minor versions of rustc against which these rules have been tested.
const TESTED: std::ops::RangeInclusive<u32> = 85..=96;

/// What one version of the compiler does.
#[derive(Clone, Copy)]
pub(super) struct Rustc<'a> {
    is_repr_c: ReprC<'a>,
    /// How it compares with those that were tested.
    age: Ordering,
}

fn sized(ty: &Type) -> Vec<&Member> {
    let mut members: Vec<_> =
        ty.members().iter().filter(|member| member.ty.size() != Some(0)).collect();
    members.sort_by_key(|member| member.offset);
    members
}

/// The pair of two scalars, if `ty` is laid out as that pair would be.
fn pair(ty: &Type, first: Slot, second: Slot) -> Representation {
    let alignment = first.size.max(second.size);
    let is_natural = first.offset == 0
        && second.offset == first.size.next_multiple_of(second.size)
        && ty.size() == Some((second.offset + second.size).next_multiple_of(alignment))
        && ty.alignment().is_none_or(|own| own == alignment);
    if is_natural { Pair(first, second) } else { Memory }
}

/// A byte that can only be zero or one is passed as one bit.
fn tag_class(size: u64, mut values: impl ExactSizeIterator<Item = u128>) -> Class {
    if size == 1 && values.len() == 2 && values.all(|value| value <= 1) {
        Class::Flag
    } else {
        Class::Integer
    }
}

impl<'a> Rustc<'a> {
    pub fn new(producer: &str, is_repr_c: ReprC<'a>) -> Self {
        let version = producer.split_once("rustc version 1.").map(|(_, rest)| rest);
        let minor = version.and_then(|rest| rest.split('.').next()?.parse().ok());
        let minor: u32 = minor.unwrap_or(0);
        Self { is_repr_c, age: minor.cmp(&minor.clamp(*TESTED.start(), *TESTED.end())) }
    }

    pub fn classify(&self, ty: &Type, word: u64) -> Classified {
        let size = ty.size().unwrap_or(0);
        if self.age.is_ne() && self.has_varied(ty, word) {
            return Err(
                format!("how a `{ty}` is passed is not known for this version of rustc").into()
            );
        }
        if size > 2 * word {
            return Ok(None);
        }
        Ok(match self.represent(ty, 0).ok_or_else(|| unknown_passing(ty))? {
            Scalar(only) => Some(vec![only]),
            Pair(first, second) => Some(vec![first, second]),
            Memory => (size <= word).then(|| vec![Slot { offset: 0, size, class: Class::Integer }]),
        })
    }

    /// Whether rustc has passed such a type in another way, or has gone back and forth on it.
    fn has_varied(&self, ty: &Type, word: u64) -> bool {
        let size = ty.size().unwrap_or(0);
        let payloads: Vec<_> = ty.variants().iter().flat_map(|it| sized(&it.payload)).collect();
        let is_huge = |member: &&Member| member.ty.is_scalar() && member.ty.size() > Some(word);
        match self.represent(ty, 0) {
            Some(Memory) if size > word && size <= 2 * word => true,
            _ if self.age.is_gt() => false,
            Some(Pair(..)) if payloads.len() > 1 || size > 2 * word => true,
            _ => payloads.iter().any(is_huge),
        }
    }

    fn represent(&self, ty: &Type, depth: usize) -> Option<Representation> {
        let size = ty.size().filter(|_| depth < MAX_NESTING)?;
        let scalar = |class| Some(Scalar(Slot { offset: 0, size, class }));
        match ty.kind() {
            Kind::Bool => scalar(Class::Flag),
            Kind::Float(_) => scalar(Class::Float),
            Kind::Enumeration { .. } => scalar(tag_class(
                size,
                ty.enumerators().into_iter().map(|(_, value)| value.cast_unsigned()),
            )),
            _ if ty.is_scalar() => scalar(Class::Integer),
            Kind::Array { .. } => Some(Memory),
            Kind::Record => self.record(ty, depth),
            Kind::Union => self.union(ty, depth),
            Kind::Variants => self.variants(ty, depth),
            _ => None,
        }
    }

    /// The representation of a member, at its offset.
    fn member(&self, member: &Member, depth: usize) -> Option<Representation> {
        let moved = |slot: Slot| Slot { offset: slot.offset + member.offset / 8, ..slot };
        Some(match self.represent(&member.ty, depth + 1)? {
            Scalar(only) => Scalar(moved(only)),
            Pair(first, second) => Pair(moved(first), moved(second)),
            Memory => Memory,
        })
    }

    fn record(&self, ty: &Type, depth: usize) -> Option<Representation> {
        Some(match sized(ty).as_slice() {
            [only] if only.ty.size() == ty.size() => {
                let is_packed = ty
                    .alignment()
                    .zip(only.ty.alignment())
                    .is_some_and(|(outer, inner)| outer != inner);
                match self.member(only, depth)? {
                    _ if is_packed => Memory,
                    Scalar(slot) => self.unless_repr_c(ty, slot)?,
                    other => other,
                }
            }
            [first, second] => match (self.member(first, depth)?, self.member(second, depth)?) {
                (Scalar(first), Scalar(second)) => pair(ty, first, second),
                _ => Memory,
            },
            _ => Memory,
        })
    }

    /// A wrapper of one scalar is that scalar, unless it is `repr(C)`.
    fn unless_repr_c(&self, ty: &Type, slot: Slot) -> Option<Representation> {
        let family = ty.family();
        let is_rusts =
            ["core::", "alloc::", "std::", "("].iter().any(|start| family.starts_with(start))
                || family.ends_with('}')
                || family.is_empty();
        match if is_rusts { Some(false) } else { (self.is_repr_c)(ty) } {
            Some(true) => Some(Memory),
            None if slot.class == Class::Float => None,
            _ => Some(Scalar(slot)),
        }
    }

    fn union(&self, ty: &Type, depth: usize) -> Option<Representation> {
        let each: Vec<_> = sized(ty)
            .into_iter()
            .map(|member| self.member(member, depth))
            .collect::<Option<_>>()?;
        let fills = sized(ty).iter().all(|member| member.ty.size() == ty.size());
        Some(
            match each
                .first()
                .copied()
                .filter(|first| fills && each.iter().all(|other| other == first))
            {
                Some(Scalar(slot)) => self.unless_repr_c(ty, any_bits(slot))?,
                Some(Pair(first, second)) => Pair(any_bits(first), any_bits(second)),
                _ => Memory,
            },
        )
    }

    fn variants(&self, ty: &Type, depth: usize) -> Option<Representation> {
        let variants = ty.variants();
        let is_unmarked =
            |variant: &&Variant| variant.tag.as_ref().is_none_or(|tag| tag.value.is_none());
        let Some(dataful) = variants.iter().find(is_unmarked) else {
            return self.tagged(ty, depth);
        };
        if variants
            .iter()
            .any(|variant| !is_unmarked(&variant) && !sized(&variant.payload).is_empty())
        {
            return Some(Memory);
        }
        // The other variants are stored as values that the payload's niche cannot have.
        let niche = dataful.tag.as_ref().map(|tag| tag.member.offset / 8);
        let widened = |slot: Slot| if niche.is_some() { any_bits(slot) } else { slot };
        Some(match sized(&dataful.payload).as_slice() {
            [only] if only.ty.size() == ty.size() => match self.member(only, depth)? {
                Scalar(slot) => Scalar(widened(slot)),
                Pair(first, second) => Pair(widened(first), widened(second)),
                Memory => Memory,
            },
            [_, _] => match self.record(&dataful.payload, depth)? {
                Pair(first, second) => Pair(widened(first), widened(second)),
                _ => Memory,
            },
            _ => Memory,
        })
    }

    /// An enum with a tag of its own is a pair if all its payloads are one scalar, alike in size and place.
    fn tagged(&self, ty: &Type, depth: usize) -> Option<Representation> {
        let tags: Vec<_> =
            ty.variants().iter().filter_map(|variant| variant.tag.as_ref()).collect();
        let size = tags.first()?.member.ty.size().filter(|size| *size > 0)?;
        let class = tag_class(size, tags.iter().map(|tag| tag.value.unwrap_or(0)));
        let tag = Slot { offset: tags.first()?.member.offset / 8, size, class };
        if ty.size() == Some(size) {
            return Some(Scalar(tag));
        }
        let (mut common, mut is_always_set) = (None::<Slot>, true);
        for variant in ty.variants() {
            let slot = match sized(&variant.payload).as_slice() {
                [] => {
                    is_always_set = false;
                    continue;
                }
                [only] => match self.member(only, depth)? {
                    Scalar(slot) => slot,
                    _ => return Some(Memory),
                },
                _ => return Some(Memory),
            };
            common = match common {
                Some(other) if any_bits(other) != any_bits(slot) => return Some(Memory),
                Some(other) if other != slot => Some(any_bits(slot)),
                _ => Some(slot),
            };
        }
        Some(common.map_or(Memory, |slot| {
            pair(ty, tag, if is_always_set { slot } else { any_bits(slot) })
        }))
    }
}

fn any_bits(slot: Slot) -> Slot {
    if slot.class == Class::Flag { Slot { class: Class::Integer, ..slot } } else { slot }
}
