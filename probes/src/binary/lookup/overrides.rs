//! Which methods of its base classes a C++ method overrides.

use std::collections::HashSet;

use gimli::AttributeValue;

use super::parameters::Signature;
use crate::binary::Die;
use crate::binary::dwarf::MAX_LINKS;

#[derive(Default)]
pub(super) struct Overridden<'b> {
    pub methods: Vec<Die<'b>>,
    /// Bases whose members the debug information leaves out, such as `std::exception`.
    pub opaque_bases: Vec<Die<'b>>,
}

fn is_virtual(die: Die<'_>) -> bool {
    matches!(die.attr(gimli::DW_AT_virtuality), Some(AttributeValue::Virtuality(kind)) if kind != gimli::DW_VIRTUALITY_none)
}

/// The direct bases of a class, each as its definition if there is one.
fn bases<'b>(class: Die<'b>) -> impl Iterator<Item = Die<'b>> {
    class.children().filter(|child| child.tag() == gimli::DW_TAG_inheritance).filter_map(
        |inheritance| {
            let mut types =
                std::iter::successors(inheritance.type_of(), |die| die.type_of()).take(MAX_LINKS);
            let base = types.find(|die| {
                !matches!(die.tag(), gimli::DW_TAG_typedef | gimli::DW_TAG_const_type)
            })?;
            Some(base.definition().unwrap_or(base))
        },
    )
}

/// A destructor overrides nothing here: it calls that of its base, which would count twice.
pub(super) fn overridden<'b>(method: Die<'b>) -> Overridden<'b> {
    let mut found = Overridden::default();
    if !is_virtual(method) || method.name().is_some_and(|name| name.starts_with('~')) {
        return found;
    }
    let shape = |method: Die<'b>| {
        let signature = Signature::of(method);
        (signature.canonical(), signature.constant)
    };
    let wanted = shape(method);
    let mut seen = HashSet::new();
    let mut pending: Vec<_> =
        method.parent().and_then(Die::definition).into_iter().flat_map(bases).collect();
    while let Some(base) = pending.pop() {
        if !seen.insert(base.id()) {
            continue;
        }
        if base.is_declaration() {
            found.opaque_bases.push(base);
            continue;
        }
        let namesakes = base.children().filter(|member| member.name() == method.name());
        found
            .methods
            .extend(namesakes.filter(|member| is_virtual(*member) && shape(*member) == wanted));
        pending.extend(bases(base));
    }
    if !found.methods.is_empty() {
        found.opaque_bases.clear();
    }
    found
}
