//! What each instruction does as a witness, and whether a place is settled at one.

use super::Memory;
use super::calls::Target;
use super::flow::{Access, Flow};
use super::marked::stores_at;
use super::pointer::{Place, Root};
use crate::binary::Die;
use crate::placement::Placer;
use crate::placement::callee::Callee;
use crate::placement::code::Code;
use crate::placement::host::plain_name;
use crate::placement::probe::Witnesses;
use crate::placement::witnesses::Action;

/// A wider store may be that of a vector, which can leave some of its elements out.
const WIDEST_VALUE: u64 = 8;

impl Placer {
    /// By instruction, the calls and the stores outside the frame.
    pub(in crate::placement) fn actions_of(&self, code: &Code) -> Option<Vec<Option<Action>>> {
        let memory = Memory::new(self)?;
        let (flow, (stores, is_volatile)) =
            (memory.flow(code.function.entry)?, self.stores_of(code)?);
        let is_built_in = |call: usize| {
            let entry = code.callees[call].as_ref().and_then(|callee| callee.entry);
            let function = entry.and_then(|entry| self.binary.scopes_at(entry).first().copied());
            matches!(memory.target(&flow, call), Target::Known { .. })
                && function.is_none_or(Die::is_standard)
        };
        let writes_volatile = |index: usize| {
            let scopes = self.binary.scopes_at(code.instructions[index].address);
            scopes.into_iter().any(|it| plain_name(it) == "write_volatile" && it.is_standard())
        };
        let only_computes = |it: &Callee| it.is_outlined() && !self.has_effect(Some(it));
        let is_plain =
            |it: &Access| it.place.start.root != Root::Unknown && it.place.size <= WIDEST_VALUE;
        let action = |index: usize| match stores_at(&flow, index) {
            _ if code.callees[index].as_deref().is_some_and(only_computes) => None,
            _ if code.is_source_call(index) => {
                let is_ordered =
                    !is_built_in(index) && self.has_effect(code.callees[index].as_deref());
                Some(if is_ordered { Action::Ordered } else { Action::Other })
            }
            _ if code.is_call(index) || !stores[index] => None,
            _ if is_volatile(index) || writes_volatile(index) => Some(Action::Ordered),
            all if all.iter().all(is_plain) => Some(Action::Store),
            _ => Some(Action::Other),
        };
        Some((0..code.len()).map(action).collect())
    }
}

impl Memory<'_> {
    /// Whether the place is settled where a node is entered at `entry`, or else is left.
    pub(super) fn is_settled_at_witness(
        &self,
        flow: &Flow,
        witnesses: &Witnesses,
        (entry, is_after): (usize, bool),
        place: &Place,
    ) -> bool {
        // Stores to the frame are no events, so the node may have made some before its probe.
        if place.start.root != Root::Frame && self.never_changes_unseen(flow, entry, place) {
            return true;
        }
        if !is_after {
            return witnesses.starts_with_call && self.is_settled_at_call(flow, entry, place);
        }
        let is_named = matches!(place.start.root, Root::Fixed | Root::Thread | Root::Argument(_))
            && !place.start.is_indexed
            && !flow.shape(self.binary, entry, &place.start).is_bit_field;
        let settles = |&last: &usize| match stores_at(flow, last) {
            _ if flow.code.is_tail_call(last) && place.start.root == Root::Frame => false,
            _ if flow.code.is_call(last) => self.is_settled_after_call(flow, last, place),
            [only] => {
                is_named && only.place == *place && flow.code.instructions[last].guard.is_none()
            }
            _ => false,
        };
        !witnesses.last.is_empty() && witnesses.last.iter().all(settles)
    }
}
