//! Whether every call of a function has left a copy or a call instruction.
//!
//! gcc records nothing of a copy whose code it merged with other code, so only the source shows one.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::expand::direct_copies;
use crate::binary::{Compiler, Die, Function, is_standard_source};
use crate::placement::Placer;
use crate::placement::callee::Callee;
use crate::placement::host::plain_name;
use crate::placement::project::{Outlined, language_of};
use crate::placement::sources::Annotated;
use crate::source::{Kind, Language, Node, Position};

/// How the calls of one function are written.
pub struct Written<'a> {
    pub name: &'a [u8],
    /// Its name, and the macros that stand for one call of it.
    pub spellings: &'a [&'a [u8]],
    /// Whether a call through a pointer may be one of them.
    pub by_pointer: bool,
}

impl Written<'_> {
    pub fn calls<'s>(&self, source: &'s Annotated) -> impl Iterator<Item = Node<'s>> {
        let is_call = |it: &Node<'_>| it.callee().is_some_and(|it| self.spellings.contains(&it.0));
        source.syntax.root().subtree().filter(is_call)
    }
}

/// gcc may give a call the position of an expression around it, so calls are compared by statement.
fn statement(node: Node<'_>) -> Option<usize> {
    // In Rust, a block's last expression is no statement.
    let ends_block = |it: &Node<'_>| it.parent().is_some_and(|it| it.kind() == Kind::Block);
    let is_rust = node.syntax.language == Language::Rust;
    node.lineage()
        .find(|it| it.is_statement() || is_rust && ends_block(it))
        .map(|it| it.whole().index())
}

impl Placer {
    /// The files whose compiler can have known what `function` does, or with `anywhere` all files.
    pub(in crate::placement) fn possible_callers(
        &self,
        function: Die<'_>,
        anywhere: bool,
    ) -> Vec<Rc<Outlined>> {
        let (unit, mut files) = (function.definition_unit(), self.project(function).files.clone());
        let name = unit.root().name().unwrap_or_default();
        let is_in_header = function.declared_at().is_none_or(|at| !at.file.ends_with(name));
        // LLVM does not record link-time optimisation, but makes external functions local in it.
        let is_made_local = || {
            let own = self.binary.function(function.id()).filter(|it| !it.inlined);
            let symbols = own.map(|it| self.binary.symbols_starting_at(it.entry));
            unit.compiler() == Compiler::Clang
                && function.flag(gimli::DW_AT_external)
                && symbols.is_some_and(|all| all.iter().all(|it| !it.global))
        };
        // A Rust project has all the program's own files already.
        let anywhere = anywhere && unit.compiler() != Compiler::Rustc;
        if anywhere || is_in_header || unit != function.unit() || is_made_local() {
            let all =
                self.binary.source_files("").into_iter().filter(|it| !is_standard_source(&it.path));
            files.extend(all.filter_map(|file| self.outlined(&file.path, language_of(unit)?)));
        }
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(file.path.clone()));
        files
    }

    /// Whether the program defines or imports that symbol.
    pub(in crate::placement) fn is_linked(&self, name: &str) -> bool {
        self.binary.symbol(name).is_some() || self.binary.imports().any(|it| it == name)
    }

    /// Whether `assert` may evaluate its argument in `function`.
    fn has_assertions(&self, function: &Function) -> bool {
        let project = self.binary.die(function.die).map(|die| self.project(die));
        ["__assert_fail", "__assert_func", "__assert"].into_iter().any(|it| self.is_linked(it))
            || project.is_none_or(|it| it.macros(b"assert").next().is_some())
    }

    /// The statement of each call instruction and each inlined copy that `caller` has of the function.
    fn traces(&self, caller: &Function, written: &Written<'_>) -> Option<Vec<usize>> {
        let source = self.annotated(caller).ok()?;
        let code = &source.host.code;
        // A copy without instructions is described at times, but cannot be probed.
        let is_copy = |it: &Die<'_>| {
            plain_name(*it).as_bytes() == written.name && self.binary.function(it.id()).is_some()
        };
        let copies = direct_copies(self.binary.die(caller.die)?).into_iter();
        let copies = copies.filter(is_copy).filter_map(Die::called_at).filter_map(|at| {
            source.file.text.offset(Position { line: at.line, column: at.column })
        });
        let is_whole_call = |&index: &usize| {
            let is_named =
                |it: &Callee| it.name.as_bytes() == written.name && !it.symbol.contains(".part.");
            let may_be_meant = written.by_pointer && code.is_call(index);
            code.callees[index].as_deref().map_or(may_be_meant, is_named)
                && !source.host.is_inlined(index)
        };
        // Copies of one call on different ways count once: only those of the fullest straight line do.
        let calls: Vec<_> = (0..code.len()).filter(is_whole_call).collect();
        let mut most = HashMap::new();
        for (&index, offset) in calls.iter().filter_map(|it| Some((it, source.offsets[*it]?))) {
            let is_alike =
                |it: &usize| source.offsets[*it] == Some(offset) && calls.binary_search(it).is_ok();
            let known = most.entry(offset).or_insert(0);
            *known = code.straight_on(index).filter(is_alike).count().max(*known);
        }
        let calls = most.into_iter().flat_map(|(offset, count)| std::iter::repeat_n(offset, count));
        Some(copies.chain(calls).filter_map(|at| statement(source.syntax.node_at(at)?)).collect())
    }

    /// Whether each call that is written in `caller` has left a trace there, or in one of its `parts`.
    pub(in crate::placement) fn has_every_call(
        &self,
        caller: &Function,
        parts: &[&Function],
        written: &Written<'_>,
    ) -> Option<bool> {
        let (source, mut traces) = (self.annotated(caller).ok()?, self.traces(caller, written)?);
        traces.extend(parts.iter().filter_map(|it| self.traces(it, written)).flatten());
        let (project, language) =
            (self.project(self.binary.die(caller.die)?), source.syntax.language);
        // A macro may evaluate its argument twice, and the optimiser then make one call of two.
        let needed = |call: Node<'_>| {
            let around = || call.enclosing().filter_map(|it| Some(it.callee()?.0));
            match language {
                Language::Rust => 1,
                _ if around().any(|it| it == b"assert") && !self.has_assertions(caller) => 0,
                _ => 1 + usize::from(around().any(|it| project.repeats_argument(it))),
            }
        };
        let left_out = LazyCell::new(|| {
            source.syntax.left_out(
                &|span| source.offsets.iter().flatten().any(|it| span.contains(it)),
                &|name| project.lacks_macro(name),
            )
        });
        let mut calls = written.calls(&source).flat_map(|it| std::iter::repeat_n(it, needed(it)));
        Some(calls.all(|call| {
            let found = traces.iter().position(|&it| Some(it) == statement(call));
            found.map(|at| traces.swap_remove(at)).is_some()
                || left_out.iter().any(|it| it.contains(&call.span().start))
        }))
    }
}
