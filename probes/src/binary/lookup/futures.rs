//! The functions that rustc writes for a future: the one that polls it, and the one that drops it.

use std::collections::BTreeSet;

use super::function::{Function, distinct};
use crate::binary::names::{readable, written_name};
use crate::binary::{Binary, Die};

/// An async closure has a second body, for the call that consumes it.
fn is_of_async_body(name: &str) -> bool {
    name.starts_with("{async_") || name.starts_with("{synthetic#")
}

impl<'b> Die<'b> {
    /// Whether a function is the body of an `async fn`, an async block or an async closure.
    pub fn is_async_body(self) -> bool {
        self.name().is_some_and(is_of_async_body)
    }

    /// A function's path without the names that are made up for async bodies: `a::f` for the body of `async fn f`.
    pub fn written_path(self) -> String {
        let path = self.function_path();
        let mut names: Vec<_> = path.split("::").collect();
        let bodies = self.scopes().map_while(Die::name).take_while(|name| name.starts_with('{'));
        for (index, body) in (0..names.len()).rev().zip(bodies) {
            if is_of_async_body(body) && names[index].starts_with('{') {
                names.remove(index);
            }
        }
        // Embassy also puts a function around a task.
        if let Some(task @ 1..) = names.iter().position(|name| written_name(name) != *name) {
            names[task] = written_name(names[task]);
            names.remove(task - 1);
        }
        names.join("::")
    }

    /// Of a poll function: its parameter, a `Pin<&mut F>`, and the future's type `F`.
    pub fn polled_future(self) -> Option<(Self, Self)> {
        let is_pin = |die: &Self| {
            die.tag() == gimli::DW_TAG_formal_parameter
                && die.type_of().and_then(Die::name).is_some_and(|it| it.starts_with("Pin<"))
        };
        let parameter = self.children().find(is_pin)?;
        let pointer =
            parameter.type_of()?.children().find(|it| it.tag() == gimli::DW_TAG_member)?;
        Some((parameter, pointer.type_of()?.type_of()?))
    }
}

impl Binary {
    /// Each copy of the functions with one of these `names` that are `wanted`.
    fn copies_of(&self, names: &[&str], wanted: impl Fn(Die<'_>) -> bool) -> Vec<Function> {
        let named = names.iter().flat_map(|name| self.index().functions.named(name));
        let declared = named.filter_map(|id| self.die(id)).filter(|die| wanted(*die));
        distinct(self, declared.flat_map(Die::completions).map(Die::id).collect())
    }

    /// The copies of the function that polls the futures of an `async fn`, which have the type `future`.
    pub fn poll_functions(&self, future: Die<'_>) -> Vec<Function> {
        let (owner, path) = (future.parent().and_then(Die::name), future.path());
        self.copies_of(&["{async_fn#0}"], |die| {
            die.parent().and_then(Die::name) == owner
                && die.polled_future().is_some_and(|(_, own)| own.path() == path)
        })
    }

    /// The copies of the function that drops a value of the type `ty`.
    pub fn drop_functions(&self, ty: Die<'_>) -> Vec<Function> {
        let argument = format!("<{}>", ty.path());
        self.copies_of(&["drop_in_place", "drop_glue"], |die| {
            die.name().is_some_and(|name| name.find('<').is_some_and(|at| name[at..] == argument))
        })
    }

    /// Whether a symbol shows a further copy of one of these Rust `functions` that has no debug
    /// information. Each crate that uses a future may compile its own. All have `word` in their names.
    pub fn has_undescribed_copy(&self, functions: &[&Function], word: &str) -> bool {
        let symbols = functions.iter().flat_map(|it| self.symbols_starting_at(it.entry));
        let names: BTreeSet<_> = symbols.map(|symbol| readable(symbol.name)).collect();
        self.symbols().any(|symbol| {
            symbol.name.contains(word)
                && self.function_at(symbol.address).is_none()
                && names.contains(&readable(symbol.name))
        })
    }
}
