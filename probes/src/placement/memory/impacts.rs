//! What each instruction does that the callers of its function cannot do without.

use super::Memory;
use super::calls::Target;
use super::marked::stores_at;
use super::pointer::{Pointer, Root};
use super::shape::static_symbol;
use crate::binary::{Die, Function};
use crate::placement::Placer;
use crate::placement::code::Code;
use crate::placement::host::plain_name;

/// An effect beyond the objects that a caller hands in, which may be its own and unused.
pub enum Impact {
    /// A volatile store, or a call with an effect that the compiler could not look into.
    Certain,
    /// A plain store to a static, or through a pointer that was loaded. Once it is inlined, a later store can make it needless.
    Static,
    /// A call through a pointer, whose target may be known once it is inlined.
    Indirect,
    /// A call of a function that the compiler could look into.
    Call(Box<Function>),
}

impl Placer {
    /// Whether the second instruction can be a copy of the first, by the addresses that they store to.
    pub(in crate::placement) fn may_store_alike(
        &self,
        one: (&Code, usize),
        other: (&Code, usize),
    ) -> bool {
        let start = |(code, index): (&Code, usize)| {
            let flow = Memory::new(self)?.flow(code.function.entry)?;
            let [only] = stores_at(&flow, index) else { return None };
            Some(only.place.start.clone())
        };
        let Some(own) = start(one).filter(|it| it.exactly_from(&Root::Fixed).is_some()) else {
            return true;
        };
        start(other).is_none_or(|it| match it.root {
            Root::Fixed => it.is_indexed || it == own,
            Root::Frame | Root::Argument(_) => false,
            _ => true,
        })
    }

    /// Whether the code loads from memory that is neither constant nor in its frame.
    pub(in crate::placement) fn reads_variables(&self, code: &Code) -> bool {
        let Some(memory) = Memory::new(self) else { return false };
        let is_variable = |start: &Pointer| match start.root {
            Root::Fixed => {
                !memory.is_constant(start) && static_symbol(&self.binary, start).is_some()
            }
            Root::Argument(_) | Root::Loaded(_) => true,
            _ => false,
        };
        memory
            .flow(code.function.entry)
            .is_some_and(|flow| flow.loads.iter().any(|it| is_variable(&it.place.start)))
    }

    /// By instruction.
    pub(in crate::placement) fn impacts_of(&self, code: &Code) -> Option<Vec<Option<Impact>>> {
        let memory = Memory::new(self)?;
        let (flow, (stores, is_volatile)) =
            (memory.flow(code.function.entry)?, self.stores_of(code)?);
        let unit = self.binary.die(code.function.die)?.unit();
        let is_precompiled = |it: Die<'_>| {
            it.is_standard() && it.unit() != unit && it.name().is_some_and(|it| !it.contains('<'))
        };
        let of_call = |index: usize| {
            let Some(callee) = &code.callees[index] else { return Some(Impact::Indirect) };
            match memory.target(&flow, index) {
                _ if !callee.returns => Some(Impact::Certain),
                Target::Known { .. } | Target::Unclear => None,
                Target::Seen(seen) if !seen.function(&self.binary).is_some_and(is_precompiled) => {
                    Some(Impact::Call(Box::new(seen.code.function.clone())))
                }
                _ => self.has_effect(Some(callee)).then_some(Impact::Certain),
            }
        };
        let writes_volatile = |index: usize| {
            let scopes = self.binary.scopes_at(code.instructions[index].address);
            scopes.into_iter().any(|it| plain_name(it) == "write_volatile" && it.is_standard())
        };
        let impact = |index: usize| match stores_at(&flow, index) {
            _ if code.is_source_call(index) => of_call(index),
            _ if code.is_call(index) || !stores[index] => None,
            _ if is_volatile(index) || writes_volatile(index) => Some(Impact::Certain),
            all => {
                let is_beyond = |start: &Pointer| match start.origin().root {
                    Root::Fixed | Root::Thread => true,
                    Root::Argument(_) => start != start.origin(),
                    _ => false,
                };
                all.iter().all(|it| is_beyond(&it.place.start)).then_some(Impact::Static)
            }
        };
        Some((0..code.len()).map(impact).collect())
    }
}
