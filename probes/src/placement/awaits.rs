//! Makes the graph of an async body that of its source, in which an `await` is like a call.
//!
//! rustc compiles the body to a poll function. That jumps by the future's state to the start or back
//! into an `await`, and returns from the middle of one that is pending. Without those two kinds of
//! edge, regions are found as in any other function.

use std::collections::BTreeSet;

use super::code::{Code, Set, members};
use crate::binary::Die;
use crate::isa::{Effect, Flow};

/// How an unoptimised poll function waits.
pub struct Awaits {
    /// The first branch, by which every poll finds its place.
    pub dispatch: usize,
    /// For each `await`, the branch that returns if it is pending.
    pub suspensions: Vec<usize>,
    /// Where the result is ready and the frame still stands, unless the body never ends.
    pub completion: Option<usize>,
    /// The instructions that poll what is awaited, and so run again and again.
    pub polling: Set,
}

impl Code {
    /// Removes those edges, if this is a poll function of the expected shape.
    pub(super) fn join_polls(mut self) -> Self {
        if let Some((awaits, edges)) = self.find_awaits() {
            self.remove_edges(&edges);
            self.awaits = Some(awaits);
        }
        self
    }

    /// The branch by which a poll finds its place, which the source does not have.
    pub(super) fn dispatch(&self) -> Option<usize> {
        Some(self.find_awaits()?.0.dispatch)
    }

    fn find_awaits(&self) -> Option<(Awaits, Vec<(usize, usize)>)> {
        let die = self.binary.die(self.function.die);
        let polling =
            self.in_awaitee_scopes(die.filter(|it| it.is_async_body() && !self.optimised)?);
        let body = self.body()?;
        let dispatch = self.straight_from(body).last().filter(|&last| self.is_branch(last))?;

        // The way from the start into an `await` has a call of `into_future`. The way back in has none.
        let lobby = self.forward([body], false, |index| !self.is_call(index) && !polling[index]);
        let branches = members(&lobby).filter(|&index| self.is_branch(index) && !polling[index]);
        let mut edges: Vec<_> = branches
            .flat_map(|from| self.successors[from].iter().map(move |&to| (from, to)))
            .filter(|&(_, to)| self.straight_from(to).any(|index| polling[index]))
            .collect();
        let resumptions: BTreeSet<_> = edges.iter().map(|&(_, to)| to).collect();

        let returns =
            (0..self.len()).filter(|&index| self.instructions[index].flow == Flow::Return);
        let (pending, ready): (Vec<_>, Vec<_>) = returns.partition(|&index| polling[index]);
        let ways_out: Vec<_> =
            pending.iter().map(|&it| self.branch_to(it)).collect::<Option<_>>()?;
        if ways_out.len() != resumptions.len() || ready.len() > 1 {
            return None;
        }
        edges.extend(&ways_out);
        let suspensions = ways_out.into_iter().map(|(branch, _)| branch).collect();
        let completion = ready.first().map(|&last| self.start_of_epilogue(last));
        Some((Awaits { dispatch, suspensions, completion, polling }, edges))
    }

    /// Each `await` keeps what it polls in a variable, whose scope is the loop of polls.
    fn in_awaitee_scopes(&self, function: Die<'_>) -> Set {
        let (mut set, mut scopes) = (vec![false; self.len()], vec![function]);
        while let Some(scope) = scopes.pop() {
            scopes.extend(scope.children().filter(|it| it.tag() == gimli::DW_TAG_lexical_block));
            if scope.children().any(|variable| variable.name() == Some("__awaitee")) {
                scope.ranges().iter().for_each(|range| set[self.indices(range)].fill(true));
            }
        }
        set
    }

    /// `start` and what follows it, up to the first branch or call.
    pub(super) fn straight_from(&self, start: usize) -> impl Iterator<Item = usize> {
        let next = |&index: &usize| match self.successors[index][..] {
            [only] if !self.is_call(index) => Some(only),
            _ => None,
        };
        std::iter::successors(Some(start), next).take(self.len())
    }

    /// The edge from a branch that alone leads to `end`.
    fn branch_to(&self, end: usize) -> Option<(usize, usize)> {
        let edge_to = |to: usize| match self.predecessors[to][..] {
            [from] => Some((from, to)),
            _ => None,
        };
        let edges = std::iter::successors(edge_to(end), |&(from, _)| edge_to(from));
        edges.take(self.len()).find(|&(from, _)| self.is_branch(from))
    }

    fn start_of_epilogue(&self, last: usize) -> usize {
        let is_part = |index: &usize| {
            self.instructions[*index].effect == Effect::Teardown
                && self.predecessors[index + 1] == [*index]
        };
        (0..last).rev().take_while(is_part).last().unwrap_or(last)
    }
}
