//! Whether a function does more than work out its result.

use super::Placer;
use super::callee::Callee;
use super::code::Code;
use crate::isa::Effect;

/// A function whose calls nest deeper is taken to have an effect.
const MAX_DEPTH: usize = 32;

impl Placer {
    /// Whether an optimiser must keep each call of `callee`. One that has no name may be any function.
    pub(super) fn has_effect(&self, callee: Option<&Callee>) -> bool {
        self.has_effect_within(callee, MAX_DEPTH)
    }

    /// Whether the function stores outside its frame, or calls one that has an effect.
    pub(super) fn code_has_effect(&self, code: &Code) -> bool {
        self.code_has_effect_within(code, MAX_DEPTH)
    }

    fn code_has_effect_within(&self, code: &Code, depth: usize) -> bool {
        let acts = |index: usize| match code.is_call(index) {
            true => {
                code.is_source_call(index)
                    && self.has_effect_within(code.callees[index].as_deref(), depth)
            }
            false => code.effect(index) == Effect::Memory,
        };
        (0..code.len()).any(acts) && !self.is_pure_by_attribute(code.function.die)
    }

    fn has_effect_within(&self, callee: Option<&Callee>, depth: usize) -> bool {
        let Some((callee, depth)) = callee.zip(depth.checked_sub(1)) else { return true };
        let function = callee.entry.and_then(|entry| self.binary.function_at(entry));
        if !callee.may_be_pure || !callee.returns {
            return function.is_none_or(|it| !self.is_pure_by_attribute(it.die));
        }
        let Some(function) = function else { return false };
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
