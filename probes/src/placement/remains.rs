//! Whether the code has something that may be all that is left of an inlined call.
//!
//! LLVM takes the position from a call or a store that it merges with another, so such remains show.
//! gcc leaves them the position of the other statement, so any code counts that does what each call must.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use super::host::Host;
use super::markers::may_be_made_up;
use super::memory::Impact;
use super::project::Outlined;
use super::{Placer, witnesses};
use crate::binary::{Compiler, Die, Function};
use crate::isa::Effect;

/// A call by its callee's name, or a store.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Deed {
    Call(Option<Box<[u8]>>),
    Store,
}

/// By source file.
#[derive(Default)]
pub(super) struct Cache {
    functions: RefCell<HashMap<PathBuf, Vec<Function>>>,
    /// What is merged in its functions, if that can be told.
    merged: RefCell<HashMap<PathBuf, Option<Rc<HashSet<Deed>>>>>,
}

fn deed(host: &Host, index: usize) -> Deed {
    match host.code.is_call(index) {
        true => Deed::Call(host.code.callee_name(index).map(Box::from)),
        false => Deed::Store,
    }
}

impl Placer {
    /// Whether `caller` has merged a call or a volatile store. Merged calls of `name` itself hide nothing.
    pub(super) fn may_have_merged(&self, caller: &Function, name: &[u8]) -> Option<bool> {
        let own = Deed::Call(Some(name.into()));
        Some(self.merged_in(caller)?.iter().any(|it| *it != own))
    }

    /// Whether gcc's code for `caller` does all that each execution of `host` does, apart from `host` itself.
    pub(super) fn may_do_the_same(&self, caller: &Function, host: &Host) -> bool {
        let (Ok(caller), Compiler::Gcc) = (self.host(caller), host.code.compiler) else {
            return true;
        };
        let (code, own) = (&caller.code, self.sure_instructions(host));
        let is_alike = |own: usize, theirs: usize| match (
            host.code.callee_name(own),
            code.callee_name(theirs),
        ) {
            _ if host.code.is_call(own) != code.is_call(theirs) => false,
            (Some(one), Some(other)) => {
                one == other || may_be_made_up(one) && may_be_made_up(other)
            }
            _ if code.is_call(theirs) => true,
            _ => {
                code.effect(theirs) == Effect::Memory
                    && self.may_store_alike((&host.code, own), (code, theirs))
            }
        };
        // Another call can only share the code of a copy by a jump into it.
        let is_in_copy = |index: usize| {
            let scopes = self.binary.scopes_at(code.instructions[index].address);
            scopes.into_iter().any(|it| it.declared_at() == host.function.declared_at)
        };
        let is_apart = |&index: &usize| {
            !is_in_copy(index)
                || caller.function.declared_at != host.function.declared_at
                    && code.straight_back(index).all(is_in_copy)
        };
        own.into_iter()
            .all(|own| (0..code.len()).filter(|&it| is_alike(own, it)).any(|it| is_apart(&it)))
    }

    /// Whether any function of `files` may hold the remains of `host`, whose callers are not known.
    pub(super) fn may_have_remains(&self, host: &Host, files: &[Rc<Outlined>]) -> bool {
        // What never returns cannot share its code with a statement that does.
        if (0..host.code.len()).all(|index| host.code.final_role(index).is_none()) {
            return false;
        }
        if !witnesses::apply_to(host) {
            let mut all = files.iter().flat_map(|it| self.optimised_in(it));
            return self.sure_instructions(host).is_empty()
                || all.any(|it| self.may_do_the_same(&it, host));
        }
        let Some(own) = self.deeds_within(host) else { return true };
        let may_be_own = |it: &Deed| match it {
            Deed::Call(Some(name)) if name.starts_with(b"OUTLINED_FUNCTION") => true,
            _ => own.contains(it),
        };
        files
            .iter()
            .any(|file| self.merged_in_file(file).is_none_or(|all| all.iter().any(may_be_own)))
    }

    /// The lasting effects of `host`, and of each function that could be inlined with it.
    fn deeds_within(&self, host: &Host) -> Option<HashSet<Deed>> {
        let (mut deeds, mut seen) = (HashSet::new(), HashSet::new());
        let mut pending = vec![host.function.clone()];
        while let Some(function) = pending.pop() {
            let host = self.host(&function).ok()?;
            for (index, impact) in self.impacts(&host.code)?.iter().enumerate() {
                match impact {
                    Some(Impact::Call(callee)) if seen.insert(callee.die) => {
                        pending.push((**callee).clone())
                    }
                    Some(Impact::Static) | None => continue,
                    Some(_) => {}
                }
                deeds.insert(deed(&host, index));
            }
        }
        Some(deeds)
    }

    /// The optimised machine functions that have code from `file`.
    fn optimised_in(&self, file: &Outlined) -> Vec<Function> {
        let find = || {
            let all = self.binary.functions_in_lines(&file.path.to_string_lossy(), 1..=u32::MAX);
            let hosts = all.into_iter().filter_map(|it| self.binary.function_at(it.entry));
            let hosts: BTreeMap<_, _> = hosts.map(|it| (it.entry, it)).collect();
            let is_optimised =
                |it: &Function| self.binary.die(it.die).is_some_and(Die::is_optimised);
            hosts.into_values().filter(is_optimised).collect()
        };
        self.remains.functions.borrow_mut().entry(file.path.clone()).or_insert_with(find).clone()
    }

    fn merged_in_file(&self, file: &Outlined) -> Option<Rc<HashSet<Deed>>> {
        let find = || {
            let each: Option<Vec<_>> =
                self.optimised_in(file).iter().map(|it| self.merged_in(it)).collect();
            Some(Rc::new(each?.into_iter().flatten().collect()))
        };
        self.remains.merged.borrow_mut().entry(file.path.clone()).or_insert_with(find).clone()
    }

    fn merged_in(&self, function: &Function) -> Option<HashSet<Deed>> {
        let host = self.host(function).ok().filter(|it| witnesses::apply_to(it))?;
        let events = self.events(&host.code).ok()?;
        Some(
            (0..host.code.len())
                .filter(|&it| events.is_merged(it))
                .map(|it| deed(&host, it))
                .collect(),
        )
    }
}
