//! The variants of C++ constructors and destructors, some of which only call another.
//!
//! The ABI has one for a whole object (1), one for a base (2), and a destructor that also frees
//! the object (0). gcc may add one that holds the body for the others (4). Their symbols differ
//! in that digit alone.

use std::collections::HashSet;

use super::Function;
use crate::binary::names::{base_name, without_suffix};
use crate::binary::{Binary, Compiler, Die, Language};

struct Variant<'b> {
    position: usize,
    die: Die<'b>,
    symbols: Vec<&'b str>,
}

fn is_constructor_or_destructor(die: Die<'_>) -> bool {
    let mut names = die.scopes().map(|scope| scope.name().map(base_name));
    let (own, class) = (names.next().flatten(), names.next().flatten());
    die.unit().language() == Language::Cpp
        && own.is_some_and(|name| name.starts_with('~') || own == class)
}

/// The letter and the two digits, if the symbols are variants of one function.
fn digits(left: &str, right: &str) -> Option<(u8, u8, u8)> {
    let (left, right) = (left.as_bytes(), right.as_bytes());
    let position = left.iter().zip(right).position(|(a, b)| a != b)?;
    let letter = *left.get(position.checked_sub(1)?)?;
    (matches!(letter, b'C' | b'D') && left.get(position + 1..) == right.get(position + 1..))
        .then(|| (letter, left[position], right[position]))
}

fn has_virtual_base(class: Die<'_>) -> bool {
    let mut seen = HashSet::new();
    let mut pending = vec![class];
    while let Some(class) = pending.pop() {
        let Some(class) = class.definition().filter(|class| seen.insert(class.id())) else {
            continue;
        };
        if class.tag() == gimli::DW_TAG_typedef {
            pending.extend(class.type_of());
        }
        for base in class.children().filter(|child| child.tag() == gimli::DW_TAG_inheritance) {
            if base.attr(gimli::DW_AT_virtuality).is_some() {
                return true;
            }
            pending.extend(base.type_of());
        }
    }
    false
}

impl Variant<'_> {
    fn calls(&self, other: &Self) -> bool {
        let clang = self.die.unit().compiler() == Compiler::Clang;
        let out_of_line = other.die.tag() == gimli::DW_TAG_subprogram;
        // gcc names an inlined copy after the declaration, whichever variant it is.
        if !clang && !out_of_line {
            let deleting = self.symbols.iter().any(|symbol| symbol.ends_with("D0Ev"));
            let unnamed = self.die.tag() == gimli::DW_TAG_inlined_subroutine
                && self.die.name().is_some_and(|it| it.starts_with('~'));
            return (deleting || unnamed)
                && other.die.enclosing_function() == Some(self.die)
                && other.die.origin() == self.die.origin();
        }
        let mut pairs = self
            .symbols
            .iter()
            .flat_map(|own| other.symbols.iter().filter_map(move |theirs| digits(own, theirs)));
        let is_alias = self.symbols.iter().any(|symbol| other.symbols.contains(symbol));
        !is_alias
            && pairs.any(|pair| match pair {
                (b'D', b'0', _) | (_, b'1' | b'2', b'4') => true,
                (b'D', b'1', b'2') => clang,
                (b'C', b'1', b'2') => {
                    clang && !self.die.origin().parent().is_some_and(has_virtual_base)
                }
                _ => false,
            })
    }
}

/// Marks each of `functions` that passes its calls on to another of them.
pub(super) fn mark_delegating(binary: &Binary, functions: &mut [Function]) {
    let variant = |(position, function): (usize, &Function)| {
        let die = binary.die(function.die).filter(|die| is_constructor_or_destructor(*die))?;
        let symbols = if function.inlined {
            die.linkage_name().into_iter().collect()
        } else {
            die.entry_symbols()
        };
        Some((
            function.path.clone(),
            Variant { position, die, symbols: symbols.into_iter().map(without_suffix).collect() },
        ))
    };
    let mut variants: Vec<_> = functions.iter().enumerate().filter_map(variant).collect();
    variants.sort_by(|a, b| a.0.cmp(&b.0));
    for namesakes in variants.chunk_by(|a, b| a.0 == b.0) {
        for (_, own) in namesakes {
            functions[own.position].delegates = namesakes
                .iter()
                .any(|(_, other)| other.position != own.position && own.calls(other));
        }
    }
}
