//! How much an optimiser would have to rule out to leave nothing of an execution.

use std::collections::VecDeque;

use super::Placer;
use super::code::{Code, Phase};
use super::host::Host;
use crate::isa::Effect;

/// For each instruction, the fewest obstacles on a way to it from one of `starts`, without its own.
fn distances(
    starts: Vec<usize>,
    neighbours: &[Vec<usize>],
    is_obstacle: &[bool],
) -> Vec<Option<usize>> {
    let mut found = vec![None; is_obstacle.len()];
    let mut pending: VecDeque<_> = starts.into_iter().map(|index| (index, 0)).collect();
    while let Some((index, distance)) = pending.pop_front() {
        if found[index].is_some() {
            continue;
        }
        found[index] = Some(distance);
        for &next in &neighbours[index] {
            match is_obstacle[index] {
                true => pending.push_back((next, distance + 1)),
                false => pending.push_front((next, distance)),
            }
        }
    }
    found
}

fn exits(code: &Code) -> Vec<usize> {
    let is_exit = |it: &usize| code.phases[*it] == Phase::Normal && code.final_role(*it).is_some();
    (0..code.len()).filter(is_exit).collect()
}

impl Placer {
    /// The fewest branches, stores and calls with a lasting effect on a way through `host`. If some
    /// instructions are `is_site`, the way leads through one of them, and those do not count. A
    /// function without a lasting effect has no obstacles, since it can be removed as a whole.
    pub(super) fn obstacles(&self, host: &Host, is_site: &dyn Fn(usize) -> bool) -> usize {
        let code = &host.code;
        let mut is_own = vec![false; code.len()];
        host.function.ranges.iter().for_each(|range| is_own[code.indices(range)].fill(true));
        let lasts: Vec<_> = (0..code.len()).map(|it| is_own[it] && self.lasts(code, it)).collect();
        if !lasts.contains(&true) {
            return 0;
        }
        let is_obstacle = |index: usize| {
            let stores = code.instructions[index].effect == Effect::Memory;
            is_own[index] && !is_site(index) && (lasts[index] || stores || code.is_branch(index))
        };
        let is_obstacle: Vec<_> = (0..code.len()).map(is_obstacle).collect();
        let before = distances(vec![code.entry], &code.successors, &is_obstacle);
        let after = distances(exits(code), &code.predecessors, &is_obstacle);
        let mut sites: Vec<_> = (0..code.len()).filter(|&index| is_site(index)).collect();
        sites.extend(sites.is_empty().then_some(code.entry));
        sites.into_iter().filter_map(|it| Some(before[it]? + after[it]?)).min().unwrap_or(0)
    }
}
