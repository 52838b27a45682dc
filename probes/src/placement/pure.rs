//! Functions that are declared to have no effect, so that their callers may drop, move and merge calls.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};

use super::Placer;
use super::host::{Host, plain_name};
use crate::binary::{Compiler, DieId};

#[derive(Default)]
pub(super) struct Cache {
    answers: RefCell<HashMap<DieId, bool>>,
    has_optimised_unit: OnceCell<bool>,
}

/// Whether these words of a declaration have gcc's attribute `pure` or `const`.
fn says_pure(words: &[&[u8]]) -> bool {
    let is_attribute = |it: &&[u8]| it.starts_with(b"__attribute") || *it == b"gnu";
    let rest = &words[words.iter().position(is_attribute).unwrap_or(words.len())..];
    rest.iter().any(|it| matches!(*it, b"__attribute_pure__" | b"__attribute_const__"))
        || rest.windows(3).any(|it| {
            matches!(
                it,
                [
                    b"(" | b"," | b":",
                    b"pure" | b"__pure__" | b"const" | b"__const__",
                    b")" | b"," | b"]"
                ]
            )
        })
}

impl Placer {
    /// Whether a declaration says that the function has no effect. Its callers rely on that, true or not.
    pub(super) fn is_pure_by_attribute(&self, function: DieId) -> bool {
        let Some(die) =
            self.binary.die(function).filter(|it| it.unit().compiler() != Compiler::Rustc)
        else {
            return false;
        };
        let find = || {
            let (project, name) = (self.project(die), plain_name(die).as_bytes());
            let mut declarations =
                project.files.iter().flat_map(|it| it.outline.declarations(name));
            declarations.any(|words| {
                let mut macros = HashSet::new();
                words.iter().for_each(|word| project.expand(word, &mut macros));
                let mut texts = words.iter().chain(&macros).flat_map(|it| project.macros(it));
                says_pure(&words) || texts.any(|it| says_pure(&it))
            })
        };
        *self.pure.answers.borrow_mut().entry(die.origin().id()).or_insert_with(find)
    }

    /// The same for a function that is not optimised itself, in a program of which other parts are.
    pub(super) fn is_pure_to_optimiser(&self, host: &Host) -> bool {
        let find = || {
            self.binary.units().any(|it| {
                it.is_optimised() && it.compiler() != Compiler::Rustc && !it.root().is_standard()
            })
        };
        *self.pure.has_optimised_unit.get_or_init(find)
            && self.is_pure_by_attribute(host.function.die)
    }
}
