//! Statics that a caller changes under another name, which the optimiser knows nobody else to use.

use std::collections::HashSet;
use std::rc::Rc;

use super::Memory;
use super::flow::Flow;
use super::order::Order;
use super::pointer::{Place, Root};
use super::shape::{aliases, static_symbol};
use crate::address::FileAddress;
use crate::binary::{Compiler, Die};
use crate::machine::Register;

/// An address is followed through so many functions that hand it on.
const MAX_DEPTH: usize = 4;

/// What the parameter points to, if it is `restrict` or `&mut`.
fn exclusive_target(parameter: Die<'_>) -> Option<&str> {
    let pointer = aliases(parameter.type_of()).last()?;
    let is_exclusive = pointer.name().is_some_and(|it| it.starts_with("&mut "))
        || aliases(parameter.type_of()).any(|it| it.tag() == gimli::DW_TAG_restrict_type);
    let target = aliases(pointer.type_of()).last().and_then(Die::name).unwrap_or_default();
    (is_exclusive && parameter.tag() == gimli::DW_TAG_formal_parameter).then_some(target)
}

impl Memory<'_> {
    /// Whether a function that is running at `index` may hold an exclusive pointer to the static `place`, and
    /// lacks a store to it. LLVM removes those around any call. `flow` itself counts if it `is_under_way`.
    pub(super) fn may_be_borrowed(
        &self,
        flow: &Flow,
        index: usize,
        is_under_way: bool,
        place: &Place,
    ) -> bool {
        if place.start.origin().root != Root::Fixed || self.never_changes_unseen(flow, index, place)
        {
            return false;
        }
        let shape = flow.shape(self.binary, index, &place.start);
        let may_hold = |&(parameter, target): &(Die<'_>, &str)| {
            (!shape.is_complete
                || shape.types.contains(&target)
                || target.is_empty() && shape.array.is_some())
                && self.may_be_given(parameter, place, 0)
        };
        let lacks_store = |at: FileAddress| {
            let holder = self.flow(at);
            let order = holder.and_then(|it| Some(self.order_at(&it, it.code.index(at)?, place)));
            order.is_none_or(|it| it == Order::Doubtful)
        };
        let own = is_under_way.then_some(flow.code.instructions[index].address);
        let above = self.holders_above(flow);
        let mut all = own.into_iter().chain(above.iter().copied());
        all.any(|at| self.targets_at(at).iter().any(may_hold) && lacks_store(at))
    }

    /// The exclusive parameters at `address`, each with the name of its target's type. That of a slice is empty.
    fn targets_at(&self, address: FileAddress) -> Vec<(Die<'_>, &str)> {
        let mut scopes = self.binary.scopes_at(address);
        scopes.retain(|it| {
            it.unit().compiler() != Compiler::Gcc && it.is_optimised() && !it.is_standard()
        });
        // A copy may leave out the parameters that it has no place for.
        let parameters = scopes.into_iter().flat_map(|it| match it.tag() {
            gimli::DW_TAG_subprogram => it.children(),
            _ => it.origin().children(),
        });
        parameters.filter_map(|it| Some((it, exclusive_target(it)?))).collect()
    }

    /// Whether a caller may pass the static `place` for `parameter`.
    fn may_be_given(&self, parameter: Die<'_>, place: &Place, depth: usize) -> bool {
        let find = || {
            let flow = self.flow(parameter.parent()?.ranges().first()?.start)?;
            let is_own = |it: &Register| {
                flow.parameter_in(self.binary, *it).is_some_and(|it| it.0 == parameter)
            };
            let register =
                self.isa.abi().passing_registers().find(is_own).filter(|_| depth < MAX_DEPTH)?;
            let (_, bytes) = static_symbol(self.binary, &place.start)?;
            let passes = |at: FileAddress| {
                let caller = self.flow(at)?;
                let call = caller.code.index(at).filter(|&it| caller.code.is_call(it))?;
                let value = caller.state(call)?.get(register);
                match value.root {
                    Root::Frame => Some(false),
                    Root::Fixed => Some(bytes.contains(&value.offset)),
                    Root::Argument(own) => Some(self.may_be_given(
                        caller.parameter_in(self.binary, own)?.0,
                        place,
                        depth + 1,
                    )),
                    _ => None,
                }
            };
            Some(
                self.placer
                    .uses_of(flow.code.function.entry)
                    .into_iter()
                    .any(|at| passes(at) != Some(false)),
            )
        };
        find() != Some(false)
    }

    /// The calls that lead to the function, however far up, and that are made with an exclusive parameter.
    fn holders_above(&self, flow: &Flow) -> Rc<[FileAddress]> {
        let start = flow.code.function.entry;
        let find = || {
            let (mut holders, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![start]);
            while let Some(entry) = pending.pop() {
                for at in self.placer.uses_of(entry) {
                    holders.extend((!self.targets_at(at).is_empty()).then_some(at));
                    pending.extend(
                        self.binary
                            .function_at(at)
                            .map(|it| it.entry)
                            .filter(|it| seen.insert(*it)),
                    );
                }
            }
            holders.into()
        };
        Rc::clone(self.cache.holders.borrow_mut().entry(start).or_insert_with(find))
    }

    /// Whether gcc lets the function build its result in the static that a caller assigns it to.
    pub(super) fn may_receive_result(&self, flow: &Flow, place: &Place, depth: usize) -> bool {
        let register = self.isa.abi().result_pointer;
        let Some((_, bytes)) = static_symbol(self.binary, place.start.origin()) else {
            return false;
        };
        let hands_over = |(caller, call): (Rc<Flow>, usize)| {
            caller.state(call).map(|it| it.get(register)).is_some_and(|room| match room.root {
                Root::Fixed => bytes.contains(&room.offset),
                Root::Argument(_) => {
                    depth == MAX_DEPTH || self.may_receive_result(&caller, place, depth + 1)
                }
                Root::Frame => false,
                _ => true,
            })
        };
        flow.code.compiler == Compiler::Gcc
            && self.is_in_result(flow, &Root::Argument(register).into())
            && self.seeing_callers(flow).is_none_or(|it| it.into_iter().any(hands_over))
    }
}
