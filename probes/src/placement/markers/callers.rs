//! Whether every call of a function has left a copy or a call instruction.
//!
//! gcc records nothing of a copy whose code it merged with other code, so only the source shows one.

use std::collections::HashSet;
use std::rc::Rc;

use super::expand::direct_copies;
use crate::binary::{Die, Function, is_standard_source};
use crate::placement::callee::Callee;
use crate::placement::error::Refusal;
use crate::placement::host::{Host, plain_name};
use crate::placement::project::{Outlined, language_of};
use crate::placement::{Placer, cached};
use crate::source::{Language, Node, Position};

impl Placer {
    /// Why a function that is inlined here may also run where nothing shows it.
    pub(in crate::placement) fn untraced_call(&self, host: &Host) -> Option<Refusal> {
        let die = self.binary.die(host.function.die).filter(|_| host.function.inlined)?;
        let check = || {
            let class = die.origin().parent().map(plain_name);
            let is_implicit = host.name.starts_with("operator") || class == Some(&host.name);
            let is_traced =
                !is_implicit && self.is_traced(host.name.as_bytes(), &self.possible_callers(die));
            if is_traced { Ok(()) } else { Err(Refusal::InlinedWithoutTrace) }
        };
        cached(&self.traced, die.origin().id(), check).err()
    }

    /// The files from which a call of `function` can have been inlined.
    pub(in crate::placement) fn possible_callers(&self, function: Die<'_>) -> Vec<Rc<Outlined>> {
        let (unit, mut files) = (function.definition_unit(), self.project(function).files.clone());
        let name = unit.root().name().unwrap_or_default();
        let is_in_header = function.declared_at().is_none_or(|at| !at.file.ends_with(name));
        if is_in_header || unit != function.unit() {
            let all =
                self.binary.source_files("").into_iter().filter(|it| !is_standard_source(&it.path));
            files.extend(all.filter_map(|file| self.outlined(&file.path, language_of(unit)?)));
        }
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(file.path.clone()));
        files
    }

    /// A caller that is inlined itself may have vanished too, so its calls are checked in turn.
    fn is_traced(&self, name: &[u8], files: &[Rc<Outlined>]) -> bool {
        let (mut pending, mut seen) = (vec![name], HashSet::from([name]));
        while let Some(name) = pending.pop() {
            for file in files {
                if file.outline.has_macro_with(name) {
                    return false;
                }
                let mut checked = HashSet::new();
                for caller in
                    file.outline.callers(name).filter(|it| checked.insert(it.extent.span.start))
                {
                    let copies = self.copies_of(&file.path, &caller);
                    if !copies
                        .iter()
                        .all(|copy| self.has_every_call(copy, name, false) == Some(true))
                    {
                        return false;
                    }
                    let may_vanish = copies.is_empty() || copies.iter().any(|copy| copy.inlined);
                    pending.extend(
                        Some(caller.name()).filter(|name| may_vanish && seen.insert(*name)),
                    );
                }
            }
        }
        true
    }

    /// Whether `assert` may evaluate its argument in `function`.
    fn has_assertions(&self, function: &Function) -> bool {
        let is_linked = |name: &str| {
            self.binary.symbol(name).is_some() || self.binary.imports().any(|it| it == name)
        };
        let project = self.binary.die(function.die).map(|die| self.project(die));
        ["__assert_fail", "__assert_func", "__assert"].into_iter().any(is_linked)
            || project.is_none_or(|it| it.macros(b"assert").next().is_some())
    }

    /// With `in_doubt`, a call counts as made if it may go through a pointer, or stands in a closure.
    pub(in crate::placement) fn has_every_call(
        &self,
        caller: &Function,
        name: &[u8],
        in_doubt: bool,
    ) -> Option<bool> {
        let source = self.annotated(caller).ok()?;
        let (code, syntax) = (&source.host.code, &source.syntax);
        let copies = direct_copies(self.binary.die(caller.die)?).into_iter();
        let copies =
            copies.filter(|it| plain_name(*it).as_bytes() == name).filter_map(Die::called_at);
        let copies = copies.filter_map(|at| {
            source.file.text.offset(Position { line: at.line, column: at.column })
        });
        let is_whole_call = |&index: &usize| {
            let is_named =
                |it: &Callee| it.name.as_bytes() == name && !it.symbol.contains(".part.");
            code.callees[index].as_deref().map_or(in_doubt && code.is_call(index), is_named)
                && !source.host.is_inlined(index)
        };
        let calls = (0..code.len()).filter(is_whole_call).filter_map(|index| source.offsets[index]);
        // gcc may give a call the position of an expression around it.
        let statement = |node: Node<'_>| {
            node.lineage().find(|it| it.is_statement()).map(|it| it.whole().index())
        };
        let mut traces: Vec<_> =
            copies.chain(calls).filter_map(|at| statement(syntax.node_at(at)?)).collect();
        let calls = |node: Node<'_>, name: &[u8]| node.callee().is_some_and(|it| it.0 == name);
        let is_left_out = |call: Node<'_>| {
            in_doubt && call.callable() != syntax.root()
                || syntax.language != Language::Rust
                    && call.lineage().any(|it| calls(it, b"assert"))
                    && !self.has_assertions(caller)
        };
        let mut written =
            syntax.root().subtree().filter(|it| calls(*it, name) && !is_left_out(*it));
        Some(written.all(|call| {
            let found = traces.iter().position(|&it| Some(it) == statement(call));
            found.map(|at| traces.swap_remove(at)).is_some()
        }))
    }
}
