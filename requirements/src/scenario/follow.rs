//! Follows a run through a diagram, one message at a time.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::space::{Reading, Space, Term};
use super::{Bounds, Diagram};
use crate::Limit;
use crate::interner::Interner;
use crate::report::BranchCoverage;

/// The most ways to read one run at a time.
const MAX_READINGS: usize = 10_000;
/// The most places at which a run is followed whose beginning was not seen.
const MAX_BEGINNINGS: usize = 500;
/// The size from which the states that no run is in are thrown away.
const SWEEP_FROM: usize = 50_000;

/// Where a run may be. A label that is written twice can leave several readings open.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Position(Vec<Candidate>);

#[derive(Clone, Debug, PartialEq)]
struct Candidate {
    rest: Term,
    /// The branches that this reading took and that are not yet known to be covered.
    taken: BTreeSet<usize>,
}

pub(crate) struct Follower {
    pub(crate) diagram: Diagram,
    /// The arrow and the branch that each symbol of the space stands for.
    symbols: Vec<(u32, Option<usize>)>,
    space: Space,
    sweep_at: usize,
    covered: Vec<bool>,
}

impl Follower {
    /// With the position of a run that has not begun.
    pub(crate) fn new(diagram: Diagram) -> Result<(Self, Position), Limit> {
        let mut symbols = Interner::default();
        let of_site: Vec<_> =
            diagram.sites.iter().map(|site| symbols.intern((site.arrow, site.branch))).collect();
        let symbols = symbols.into_vec();
        let actors = symbols.iter().map(|&(arrow, _)| diagram.arrows[arrow as usize].actors());
        let mut space = Space::new(actors.collect(), Bounds::default().max_states);
        let reading = Reading { symbol: &|site| Some(of_site[site]), turns: &|_| None };
        let rest = space.build(&diagram.root, &reading)?;
        let covered = vec![false; diagram.branches.len()];
        let start = Position(vec![Candidate { rest, taken: BTreeSet::new() }]);
        Ok((Self { diagram, symbols, space, sweep_at: SWEEP_FROM, covered }, start))
    }

    /// Every position that a run can get to from `start`, unless there are too many.
    pub(crate) fn anywhere(&mut self, start: &Position) -> Option<Position> {
        let mut rests = Interner::default();
        start.0.iter().for_each(|candidate| _ = rests.intern(candidate.rest));
        let mut visited = 0;
        while let Some(&rest) = rests.get(visited) {
            self.space.moves(rest).ok()?.iter().for_each(|step| _ = rests.intern(step.rest));
            visited += 1;
            if rests.len() > MAX_BEGINNINGS {
                return None;
            }
        }
        let candidate = |rest| Candidate { rest, taken: BTreeSet::new() };
        Some(Position(rests.into_vec().into_iter().map(candidate).collect()))
    }

    /// Moves on by the message with this label, and gives its arrow. If it does not fit, nothing changes.
    pub(crate) fn advance(
        &mut self,
        position: &mut Position,
        label: usize,
    ) -> Result<Option<u32>, Limit> {
        let (mut next, mut sent) = (Vec::new(), None);
        for candidate in &position.0 {
            for step in self.space.moves(candidate.rest)? {
                let (arrow, branch) = self.symbols[step.symbol as usize];
                if self.diagram.label_of(arrow) == label {
                    let around =
                        std::iter::successors(branch, |&at| self.diagram.branches[at].parent);
                    let taken = around.chain(candidate.taken.iter().copied());
                    let taken = taken.filter(|&branch| !self.covered[branch]).collect();
                    next.push(Candidate { rest: step.rest, taken });
                    sent.get_or_insert(arrow);
                }
            }
            if next.len() > 10 * MAX_READINGS {
                return Err(Limit::Readings(MAX_READINGS));
            }
        }
        next.sort_by_key(|candidate| candidate.rest);
        // Readings that meet again can never be told apart: only what both took is certain.
        next.dedup_by(|later, kept| {
            let same = later.rest == kept.rest;
            kept.taken.retain(|branch| !same || later.taken.contains(branch));
            same
        });
        if next.len() > MAX_READINGS {
            return Err(Limit::Readings(MAX_READINGS));
        }
        if sent.is_some() {
            position.0 = next;
            self.cover_common(position);
        }
        Ok(sent)
    }

    fn cover_common(&mut self, position: &mut Position) {
        let Position(candidates) = position;
        for &branch in candidates.iter().take(1).flat_map(|first| &first.taken) {
            self.covered[branch] |= candidates.iter().all(|other| other.taken.contains(&branch));
        }
        candidates.iter_mut().for_each(|it| it.taken.retain(|&branch| !self.covered[branch]));
    }

    pub(crate) fn may_end(&self, position: &Position) -> bool {
        position.0.iter().any(|candidate| self.space.may_end(candidate.rest))
    }

    /// The run is over, which rules out the readings that have more to come.
    pub(crate) fn end(&mut self, position: &mut Position) {
        position.0.retain(|candidate| self.space.may_end(candidate.rest));
        self.cover_common(position);
    }

    /// The arrows that may come next.
    pub(crate) fn expected(&mut self, position: &Position) -> BTreeSet<u32> {
        let mut arrows = BTreeSet::new();
        for candidate in &position.0 {
            let moves = self.space.moves(candidate.rest).unwrap_or_default();
            arrows.extend(moves.iter().map(|step| self.symbols[step.symbol as usize].0));
        }
        arrows
    }

    /// Now and then forgets all states but those of `positions`, so that memory does not grow with the run.
    pub(crate) fn sweep<'a>(
        &mut self,
        positions: impl Iterator<Item = &'a mut Position>,
    ) -> Result<(), Limit> {
        if self.space.size() < self.sweep_at {
            return Ok(());
        }
        let (mut fresh, mut copied) = (self.space.fresh(), HashMap::default());
        let mut candidates: Vec<_> = positions.flat_map(|position| &mut position.0).collect();
        let rests = candidates.iter().map(|it| fresh.copy(&self.space, it.rest, &mut copied));
        let rests = rests.collect::<Result<Vec<_>, _>>()?;
        candidates.iter_mut().zip(rests).for_each(|(candidate, rest)| candidate.rest = rest);
        self.sweep_at = SWEEP_FROM + 4 * fresh.size() + candidates.len();
        self.space = fresh;
        Ok(())
    }

    /// A branch without a message cannot be seen, and is left out.
    pub(crate) fn coverage(&self) -> Vec<BranchCoverage> {
        let branches = &self.diagram.branches;
        let mut visible = vec![false; branches.len()];
        for &(_, branch) in &self.symbols {
            let around = std::iter::successors(branch, |&at| branches[at].parent);
            around.for_each(|branch| visible[branch] = true);
        }
        let coverage = |at: usize| BranchCoverage {
            branch: branches[at].text.clone(),
            written: branches[at].span.place(),
            covered: self.covered[at],
        };
        (0..branches.len())
            .filter(|&at| visible[at] && branches[at].is_choice)
            .map(coverage)
            .collect()
    }

    #[cfg(test)]
    pub(crate) fn size(&self) -> usize {
        self.space.size()
    }
}
