//! Whether a function does more than work out its result, and if not, whether it still has all its calls.

use std::collections::BTreeMap;

use super::callee::Callee;
use super::code::{Code, members};
use super::error::Refusal;
use super::host::Host;
use super::sources::Annotated;
use super::{Placer, cached};
use crate::address::FileAddress;
use crate::binary::{Die, Function};
use crate::isa::Effect;
use crate::source::{Kind, Node, Part};

/// A function whose calls nest deeper is taken to have an effect.
const MAX_DEPTH: usize = 32;

/// Whether the call at `index` has sunk below a later decision, or has left its loop.
fn has_moved(source: &Annotated, index: usize) -> bool {
    let (code, Some(call)) = (&source.host.code, source.node(index)) else { return false };
    let turns = |it: &Node<'_>| {
        let is_once =
            it.words().rev().take(4).any(|word| word == b"0") && it.words().next() == Some(b"do");
        let is_before =
            call.lineage().any(|up| up.part() == Part::Initialiser && up.parent() == Some(*it));
        it.kind() == Kind::Loop && !is_once && !is_before
    };
    let around = call.enclosing().find(turns);
    let statement = call.lineage().find(|it| it.is_statement()).unwrap_or(call);
    // A call in a condition comes before the arms of its own statement.
    let arms = statement.children().find(|it| it.part() == Part::Branch && !it.contains(call));
    let end = arms.map_or(statement.span().end, |it| it.span().start).max(call.span().end);
    let is_later = |branch: usize| source.offsets[branch].is_some_and(|at| at >= end);
    let before = code.backward(code.predecessors[index].iter().copied(), |it| !code.is_branch(it));
    let first = code.straight_back(index).last().unwrap_or(index);
    // Where ways meet in a loop, a later decision may be one of the turn before.
    let may_be_turn = |branch: usize| {
        around.is_some_and(|it| source.is_in(branch, it)) && code.predecessors[first].len() > 1
    };
    let stays_in = |around: Node<'_>| {
        code.is_in_cycle(index, |it| {
            !code.is_branch(it) || source.offsets[it].is_none() || source.is_in(it, around)
        })
    };
    members(&before).any(|it| code.is_branch(it) && is_later(it) && !may_be_turn(it))
        || around.is_some_and(|it| !stays_in(it))
}

impl Placer {
    /// Whether an optimiser must keep each call of `callee`. One that has no name may be any function.
    pub(super) fn has_effect(&self, callee: Option<&Callee>) -> bool {
        self.has_effect_within(callee, MAX_DEPTH)
    }

    /// Whether the function stores outside its frame, or calls one that has an effect.
    pub(super) fn code_has_effect(&self, code: &Code) -> bool {
        self.code_has_effect_within(code, MAX_DEPTH)
    }

    /// Why a function that is not inlined here may be called more often than its code runs: it
    /// has no effect, and an optimised caller does without one of its calls or has moved it.
    pub(super) fn removed_call(&self, host: &Host) -> Option<Refusal> {
        let die = self.binary.die(host.function.die).filter(|_| !host.function.inlined)?;
        let check = || {
            if self.code_has_effect(&host.code)
                || self.has_attribute(die, &[b"noipa"]) == Some(true)
            {
                return Ok(());
            }
            let name = host.name.as_bytes();
            let lacks_call = |copy: &Function| {
                self.binary.die(copy.die).is_some_and(Die::is_optimised)
                    && self.has_every_call(copy, name, true) == Some(false)
            };
            let callers = self
                .uses_of(host.function.entry)
                .into_iter()
                .filter_map(|at| self.binary.function_at(at));
            let callers: BTreeMap<_, _> = callers.map(|it| (it.entry, it)).collect();
            if let Some(caller) =
                callers.into_values().find(|it| self.has_moved_call(it, host.function.entry))
            {
                return Err(Refusal::CallRemoved(caller.path));
            }
            for file in self.possible_callers(die) {
                let copies =
                    file.outline.callers(name).flat_map(|it| self.copies_of(&file.path, &it));
                if let Some(caller) = copies.into_iter().find(lacks_call) {
                    return Err(Refusal::CallRemoved(caller.path));
                }
            }
            Ok(())
        };
        cached(&self.called, die.id(), check).err()
    }

    /// Whether the optimised `caller` has moved a call of the function at `entry`.
    fn has_moved_call(&self, caller: &Function, entry: FileAddress) -> bool {
        let Some(code) = self.code(caller).ok().filter(|it| it.optimised) else { return false };
        let is_call =
            |index: &usize| code.callees[*index].as_ref().is_some_and(|it| it.entry == Some(entry));
        (0..code.len()).filter(is_call).any(|index| {
            let scopes = self.binary.scopes_at(code.instructions[index].address).into_iter();
            let functions = scopes
                .filter(|it| !it.is_standard())
                .filter_map(|it| self.binary.function(it.id()));
            functions
                .filter_map(|it| self.annotated(&it).ok())
                .any(|source| has_moved(&source, index))
        })
    }

    fn code_has_effect_within(&self, code: &Code, depth: usize) -> bool {
        (0..code.len()).any(|index| match code.is_call(index) {
            true => {
                code.is_source_call(index)
                    && self.has_effect_within(code.callees[index].as_deref(), depth)
            }
            false => code.effect(index) == Effect::Memory,
        })
    }

    fn has_effect_within(&self, callee: Option<&Callee>, depth: usize) -> bool {
        let Some((callee, depth)) = callee.zip(depth.checked_sub(1)) else { return true };
        if !callee.may_be_pure || !callee.returns {
            return true;
        }
        let Some(function) = callee.entry.and_then(|entry| self.binary.function_at(entry)) else {
            return false;
        };
        if let Some(&known) = self.effects.borrow().get(&function.entry) {
            return known;
        }
        // A recursive call adds no effect.
        self.effects.borrow_mut().insert(function.entry, false);
        let found =
            self.code(&function).is_ok_and(|code| self.code_has_effect_within(&code, depth));
        self.effects.borrow_mut().insert(function.entry, found);
        found
    }
}
