//! Carries what is known along the edges of a function, until nothing changes.

use std::collections::BTreeMap;

use super::{Effect, Flow, Instruction};
use crate::address::FileAddress;

pub fn index_of(instructions: &[Instruction], address: FileAddress) -> Option<usize> {
    instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
}

/// What is known before each instruction.
///
/// The entry starts with what `seed` says, and then so does whatever it has not reached, such as a
/// landing pad. `step` takes a state past the instruction with that index, and lists its successors.
pub fn propagate<State: Copy + PartialEq>(
    instructions: &[Instruction],
    entry: FileAddress,
    seed: impl Fn(usize, &[Option<State>]) -> State,
    meet: impl Fn(State, State) -> State,
    step: impl Fn(usize, &mut State) -> Vec<FileAddress>,
) -> Vec<Option<State>> {
    let mut states: Vec<Option<State>> = vec![None; instructions.len()];
    let is_padding = |index: usize| {
        instructions[index].effect == Effect::Nothing && instructions[index].flow == Flow::Next
    };
    let others = (0..instructions.len()).filter(|&index| !is_padding(index));
    for root in index_of(instructions, entry).into_iter().chain(others) {
        if states[root].is_some() {
            continue;
        }
        let mut pending = BTreeMap::from([(root, seed(root, &states))]);
        while let Some((index, arriving)) = pending.pop_first() {
            let mut state = states[index].map_or(arriving, |known| meet(known, arriving));
            if states[index].replace(state) == Some(state) {
                continue;
            }
            let successors = step(index, &mut state).into_iter();
            for successor in successors.filter_map(|address| index_of(instructions, address)) {
                pending
                    .entry(successor)
                    .and_modify(|other| *other = meet(*other, state))
                    .or_insert(state);
            }
        }
    }
    states
}
