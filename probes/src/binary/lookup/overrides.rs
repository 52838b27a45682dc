//! Which methods of its base classes a C++ method overrides.
//!
//! Compilers describe a class only in the file that has its virtual table, so the way from an
//! override to its interface can lead through other files.

use std::collections::HashSet;
use std::rc::Rc;

use gimli::AttributeValue;

use super::parameters::Signature;
use crate::binary::dwarf::MAX_LINKS;
use crate::binary::elf::Class;
use crate::binary::names::same_but_for_spaces;
use crate::binary::{Binary, Die};

#[derive(Default)]
pub(super) struct Overridden<'b> {
    pub methods: Vec<Die<'b>>,
    /// The paths of bases whose members no debug information lists, such as `std::exception`.
    pub opaque_bases: Vec<String>,
    /// Those of them whose own bases are not known either.
    pub dead_ends: Vec<String>,
}

pub(super) fn is_virtual(die: Die<'_>) -> bool {
    matches!(die.attr(gimli::DW_AT_virtuality), Some(AttributeValue::Virtuality(kind)) if kind != gimli::DW_VIRTUALITY_none)
}

/// The direct bases of a class.
fn bases<'b>(class: Die<'b>) -> impl Iterator<Item = Die<'b>> {
    class.children().filter(|child| child.tag() == gimli::DW_TAG_inheritance).filter_map(
        |inheritance| {
            let mut types =
                std::iter::successors(inheritance.type_of(), |die| die.type_of()).take(MAX_LINKS);
            types.find(|die| !matches!(die.tag(), gimli::DW_TAG_typedef | gimli::DW_TAG_const_type))
        },
    )
}

/// The definition of a class in its own file, or else in another of the program's.
fn definition<'b>(class: Die<'b>, files: &'b [Rc<Binary>]) -> Option<Die<'b>> {
    class.definition().or_else(|| {
        let path = class.path();
        let mut types = files
            .iter()
            .filter(|file| !file.is_of_system())
            .flat_map(|file| file.find_types(&path));
        types.find(|it| it.tag() != gimli::DW_TAG_typedef && same_but_for_spaces(&it.path(), &path))
    })
}

/// A destructor overrides nothing here: it calls that of its base, which would count twice.
pub(super) fn overridden<'b>(method: Die<'b>, files: &'b [Rc<Binary>]) -> Overridden<'b> {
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
        if !seen.insert(base.path()) {
            continue;
        }
        let Some(base) = definition(base, files) else {
            found.add_opaque(base.plain_path().join("::"), method, files);
            continue;
        };
        let namesakes = base.children().filter(|member| member.name() == method.name());
        found
            .methods
            .extend(namesakes.filter(|member| is_virtual(*member) && shape(*member) == wanted));
        pending.extend(bases(base));
    }
    found
}

impl Overridden<'_> {
    /// Adds `base`, and the ancestors that run-time type information gives it, unless their virtual
    /// tables show that they lack `method`.
    fn add_opaque(&mut self, base: String, method: Die<'_>, files: &[Rc<Binary>]) {
        let mut pending = vec![base];
        while let Some(name) = pending.pop() {
            if self.opaque_bases.contains(&name) {
                continue;
            }
            let files = std::iter::once(method.binary()).chain(files.iter().map(Rc::as_ref));
            let classes =
                files.flat_map(|file| file.classes().iter().map(move |class| (file, class)));
            let classes: Vec<_> = classes.filter(|(_, class)| class.name == name).collect();
            if classes.is_empty() {
                self.dead_ends.push(name.clone());
            }
            if classes.iter().any(|(file, class)| cannot_have(file, class, method)) {
                continue;
            }
            pending.extend(classes.into_iter().flat_map(|(_, class)| class.bases.iter().cloned()));
            self.opaque_bases.push(name);
        }
    }
}

/// Whether the method's slot lies beyond the virtual table of a class that it has inherited its own from.
fn cannot_have(file: &Binary, class: &Class, method: Die<'_>) -> bool {
    let slot = method.fixed_expression(gimli::DW_AT_vtable_elem_location).and_then(|location| {
        match location.operations().next().ok()?? {
            gimli::Operation::UnsignedConstant { value } => Some(value),
            _ => None,
        }
    });
    // An override gets a new slot too if its result is covariant, or its method is of a later base.
    let may_be_covariant = method.type_of().is_some_and(|result| {
        matches!(
            result.tag(),
            gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_typedef
        )
    });
    let lineage = std::iter::successors(method.parent().and_then(Die::definition), |&class| {
        bases(class).next()?.definition()
    });
    let is_plain = |class: Die<'_>| {
        let mut links = class.children().filter(|child| child.tag() == gimli::DW_TAG_inheritance);
        links.next().is_none_or(|first| !is_virtual(first)) && links.next().is_none()
    };
    slot.zip(file.length_of_only_table(class)).is_some_and(|(slot, length)| slot >= length)
        && !may_be_covariant
        && lineage.take(MAX_LINKS).all(is_plain)
}
