//! Whether the code has something that may be all that is left of an inlined call.
//!
//! LLVM takes the position from a call or a store that it merges with another, so such remains show.
//! gcc leaves them the position of the other statement.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use super::host::Host;
use super::memory::Impact;
use super::project::Outlined;
use super::{Placer, witnesses};
use crate::binary::Function;

/// A call by its callee's name, or a store.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Deed {
    Call(Option<Box<[u8]>>),
    Store,
}

/// By source file, what is merged in its functions, if that can be told.
pub(super) type Cache = RefCell<HashMap<PathBuf, Option<Rc<HashSet<Deed>>>>>;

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

    /// Whether any function of `files` may hold the remains of `host`, whose callers are not known.
    pub(super) fn may_have_remains(&self, host: &Host, files: &[Rc<Outlined>]) -> bool {
        // What never returns cannot share its code with a statement that does.
        if (0..host.code.len()).all(|index| host.code.final_role(index).is_none()) {
            return false;
        }
        let Some(own) = self.deeds_within(host).filter(|_| witnesses::apply_to(host)) else {
            return true;
        };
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

    fn merged_in_file(&self, file: &Outlined) -> Option<Rc<HashSet<Deed>>> {
        let find = || {
            let mut all =
                self.binary.functions_in_lines(&file.path.to_string_lossy(), 1..=u32::MAX);
            all.retain(|it| {
                !it.inlined && self.binary.die(it.die).is_some_and(|it| it.is_optimised())
            });
            let each: Option<Vec<_>> = all.iter().map(|it| self.merged_in(it)).collect();
            Some(Rc::new(each?.into_iter().flatten().collect()))
        };
        self.merged.borrow_mut().entry(file.path.clone()).or_insert_with(find).clone()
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
