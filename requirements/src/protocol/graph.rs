//! The configurations that a search has reached, and the moves between them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::automaton::Automaton;

/// The index of a configuration, in the order of discovery. The start is 0.
pub(super) type Id = u32;

/// A configuration's bits. As two words it takes a quarter less room in the table than a `u128`, which is padded.
type Packed = [u64; 2];

const NO_MOVE: u32 = u32::MAX;

pub(super) struct Graph {
    /// For each slot of a configuration, its lowest value and its number of bits.
    layout: Vec<(i64, u32)>,
    ids: HashMap<Packed, Id>,
    packed: Vec<Packed>,
    /// For each configuration, the one that it was first reached from, and by which transition.
    parents: Vec<(Id, u32)>,
    /// For each configuration, the latest move into it.
    latest_move: Vec<u32>,
    /// Each move's origin, and the previous move into the same configuration.
    moves: Vec<(Id, u32)>,
}

impl Graph {
    /// `None` if a configuration needs more than 128 bits.
    pub fn new(automaton: &Automaton) -> Option<Self> {
        let states = 0..=automaton.states.len() as i64 - 1;
        let ranges = std::iter::once(&states)
            .chain(automaton.protocol.variables.iter().map(|each| &each.range));
        let layout: Vec<_> = ranges
            .map(|range| {
                (*range.start(), u64::BITS - range.end().abs_diff(*range.start()).leading_zeros())
            })
            .collect();
        (layout.iter().map(|(_, bits)| bits).sum::<u32>() <= u128::BITS).then(|| Self {
            layout,
            ids: HashMap::new(),
            packed: Vec::new(),
            parents: Vec::new(),
            latest_move: Vec::new(),
            moves: Vec::new(),
        })
    }

    pub fn len(&self) -> usize {
        self.packed.len()
    }

    /// Adds `configuration` if it is new.
    pub fn reach(&mut self, configuration: &[i64], from: Id, transition: usize) -> Id {
        let slots = configuration.iter().zip(&self.layout);
        let bits = slots.fold(0, |packed: u128, (value, (low, bits))| {
            packed << bits | u128::from(value.abs_diff(*low))
        });
        match self.ids.entry([(bits >> 64) as u64, bits as u64]) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.packed.push(*entry.key());
                self.parents.push((from, transition as u32));
                self.latest_move.push(NO_MOVE);
                *entry.insert(self.packed.len() as Id - 1)
            }
        }
    }

    pub fn unpack(&self, id: Id, configuration: &mut [i64]) {
        let [high, low] = self.packed[id as usize];
        let mut packed = u128::from(high) << 64 | u128::from(low);
        for (slot, (low, bits)) in configuration.iter_mut().zip(&self.layout).rev() {
            *slot = low.wrapping_add_unsigned((packed & ((1 << bits) - 1)) as u64);
            packed >>= bits;
        }
    }

    /// Keeps a move, for [`first_without_way_to`](Self::first_without_way_to).
    pub fn link(&mut self, from: Id, to: Id) {
        let previous =
            std::mem::replace(&mut self.latest_move[to as usize], self.moves.len() as u32);
        self.moves.push((from, previous));
    }

    /// The configuration nearest to the start from which no moves lead to any of `goals`.
    pub fn first_without_way_to(&self, mut goals: Vec<Id>) -> Option<Id> {
        let mut has_way = vec![false; self.len()];
        goals.iter().for_each(|&goal| has_way[goal as usize] = true);
        while let Some(goal) = goals.pop() {
            let mut next = self.latest_move[goal as usize];
            while let Some(&(origin, previous)) = self.moves.get(next as usize) {
                if !std::mem::replace(&mut has_way[origin as usize], true) {
                    goals.push(origin);
                }
                next = previous;
            }
        }
        has_way.iter().position(|has_way| !has_way).map(|id| id as Id)
    }

    /// From the start to `id`: each configuration, with the transition that led to it.
    pub fn path(&self, mut id: Id) -> Vec<(Id, Option<usize>)> {
        let mut path = Vec::new();
        while id != 0 {
            let (parent, transition) = self.parents[id as usize];
            path.push((id, Some(transition as usize)));
            id = parent;
        }
        path.push((0, None));
        path.reverse();
        path
    }
}
