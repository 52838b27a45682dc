//! From the instructions that are positioned in a node to the region that they form, and its probes.

use super::code::{Code, Phase, Set, members};
use super::error::Refusal;

use super::{Probe, Role};
use crate::isa::Effect;

/// Whose an instruction is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Own,
    /// Nobody's: it joins the region where it lies between the node's own code.
    Neutral,
    Foreign,
}

/// How to grow a region.
#[derive(Clone, Copy, Default)]
pub struct Growth {
    /// An edge back to the head is a turn of the node's own loop, not a new execution.
    pub loops: bool,
    /// The node may handle exceptions.
    pub catches: bool,
    /// Stores of nobody's that only the node leads to complete it.
    pub completes: bool,
}

pub struct Region<'c> {
    pub code: &'c Code,
    pub classes: Vec<Class>,
    /// The node's first own instructions on the ways from the function's entry.
    pub heads: Vec<usize>,
    pub inside: Set,
    growth: Growth,
}

pub fn heads(code: &Code, classes: &[Class]) -> Vec<usize> {
    let reached = code.forward([code.entry], true, |index| classes[index] != Class::Own);
    members(&reached).filter(|&index| classes[index] == Class::Own).collect()
}

/// The one head of a node that can be observed exactly.
pub fn only_head(code: &Code, classes: &[Class]) -> Result<usize, Refusal> {
    match heads(code, classes)[..] {
        [] => Err(Refusal::NoCode),
        [head] => Ok(head),
        _ => Err(Refusal::SeveralEntries),
    }
}

impl<'c> Region<'c> {
    pub fn grow(code: &'c Code, classes: Vec<Class>, heads: Vec<usize>, growth: Growth) -> Self {
        let reached = code.forward(heads.iter().copied(), growth.catches, |index| {
            classes[index] != Class::Foreign
        });
        let is_neutral = |index: usize| reached[index] && classes[index] == Class::Neutral;
        let is_own = |index: usize| reached[index] && classes[index] == Class::Own;
        let mut goals: Vec<usize> = members(&reached)
            .filter(|&index| is_own(index) && (growth.loops || !heads.contains(&index)))
            .collect();
        if growth.completes {
            let is_foreign_way = |index: usize| {
                code.predecessors[index].iter().any(|&from| !is_neutral(from) && !is_own(from))
            };
            let shared = code.forward(
                members(&reached).filter(|&index| is_neutral(index) && is_foreign_way(index)),
                false,
                is_neutral,
            );
            let completes = |index: usize| !shared[index] && code.effect(index) >= Effect::Frame;
            // g++ gives no position to the destructors of a scope that can be left in several ways.
            let ends_scope = |index: usize| is_neutral(index) && code.calls_destructor(index);
            let course = code.forward(heads.iter().copied(), false, |index| {
                classes[index] != Class::Foreign && !ends_scope(index)
            });
            goals.extend(
                members(&course)
                    .filter(|&index| is_neutral(index) && completes(index) && !ends_scope(index)),
            );
        }
        let starts = goals.iter().flat_map(|&goal| code.predecessors[goal].iter().copied());
        let leads_on = code.backward(
            starts.chain(goals.iter().copied().filter(|&goal| is_neutral(goal))),
            is_neutral,
        );
        let inside = (0..code.len())
            .map(|index| is_own(index) || is_neutral(index) && leads_on[index])
            .collect();
        Self { code, classes, heads, inside, growth }
    }

    /// The region that a node's code spans, whatever lies between its pieces.
    pub fn span(code: &'c Code, mut classes: Vec<Class>, growth: Growth) -> Result<Self, Refusal> {
        let heads = heads(code, &classes);
        if heads.is_empty() {
            return Err(Refusal::NoCode);
        }
        classes
            .iter_mut()
            .filter(|class| **class == Class::Foreign)
            .for_each(|class| *class = Class::Neutral);
        Ok(Self::grow(code, classes, heads, Growth { completes: false, ..growth }))
    }

    /// Where control arrives when it leaves.
    pub fn exits(&self) -> Vec<usize> {
        let leaves =
            |to: &usize| !self.inside[*to] || !self.growth.loops && self.heads.contains(to);
        let targets =
            members(&self.inside).flat_map(|from| self.code.successors[from].iter().copied());
        let mut exits: Vec<usize> = targets.filter(leaves).collect();
        exits.sort_unstable();
        exits.dedup();
        exits
    }

    /// Whether the node's own loop turns through a head.
    pub fn repeats_head(&self) -> bool {
        self.growth.loops
            && self
                .heads
                .iter()
                .any(|&head| self.code.predecessors[head].iter().any(|&from| self.inside[from]))
    }

    /// The instructions outside from which control comes in.
    pub fn approaches(&self) -> Vec<usize> {
        let is_lobby = |index: usize| {
            self.inside[index]
                && (self.classes[index] == Class::Neutral || self.heads.contains(&index))
        };
        let before = self.code.backward(self.heads.iter().copied(), is_lobby);
        members(&before).filter(|&index| !self.inside[index]).collect()
    }

    /// The nearest code of others on the ways in. `None` stands for the function's entry.
    pub fn foreign_before(&self) -> Vec<Option<usize>> {
        let is_neutral = |index: usize| self.classes[index] == Class::Neutral;
        let before = self.code.backward(self.approaches(), is_neutral);
        let from_entry =
            self.inside[self.code.entry] || before[self.code.entry] && is_neutral(self.code.entry);
        let foreign =
            members(&before).filter(|&index| self.classes[index] == Class::Foreign).map(Some);
        foreign.chain(from_entry.then_some(None)).collect()
    }

    /// The nearest code of others on the ways on from an exit.
    pub fn foreign_after(&self, exit: usize) -> Vec<usize> {
        let after = self.code.forward([exit], false, |index| self.classes[index] == Class::Neutral);
        members(&after).filter(|&index| self.classes[index] == Class::Foreign).collect()
    }

    /// The node's own instructions that can run after it was left, before it is entered again.
    pub fn detached(&self) -> Vec<usize> {
        let pads = members(&self.inside)
            .filter_map(|index| self.code.pads[index])
            .filter(|&pad| !self.inside[pad]);
        let after = self.code.forward(self.exits().into_iter().chain(pads), true, |index| {
            !self.heads.contains(&index)
        });
        members(&after)
            .filter(|index| self.classes[*index] == Class::Own && !self.heads.contains(index))
            .collect()
    }

    /// `is_gate` tells the jumps that belong to the node, and `is_early` the exits that may not be its normal end.
    pub fn probes(
        &self,
        is_gate: impl Fn(usize) -> bool,
        is_early: impl Fn(usize) -> bool,
    ) -> Result<Vec<Probe>, Refusal> {
        let code = self.code;
        let mut roles: Vec<(usize, Role)> =
            self.heads.iter().map(|&head| (head, Role::Enter)).collect();
        if self.repeats_head() {
            if code.has_unknown_edges {
                return Err(Refusal::IndirectJump);
            }
            match self.approaches()[..] {
                _ if self.inside[code.entry] => return Err(Refusal::SharedLoopHeader),
                // Entering at the jump into a loop saves a stop on each of its turns.
                [gate] if code.is_loosely_positioned(gate) && is_gate(gate) => {
                    roles = vec![(gate, Role::Enter)]
                }
                ref approaches => {
                    roles.extend(approaches.iter().map(|&approach| (approach, Role::Approach)))
                }
            }
        }
        roles.extend(self.exits().into_iter().map(|exit| match code.phases[exit] {
            Phase::Unwinding => (exit, Role::Unwound),
            _ => (exit, Role::Leave { early: is_early(exit) }),
        }));
        let finals = members(&self.inside)
            .filter_map(|index| Some(code.guarded_probe(index, code.final_role(index)?)));
        roles.into_iter().map(|(index, role)| code.probe(index, role)).chain(finals).collect()
    }
}
