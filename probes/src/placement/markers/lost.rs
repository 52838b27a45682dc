//! Finds what a statement may have been merged with, if it has left neither a marker nor an instruction.
//!
//! gcc sends a way through several decisions straight to its end, or makes one test of them. If it also
//! merges that end with another, the branch that is left seems to lead to one of its own arms.

use std::collections::{BTreeSet, HashSet};

use super::proof::Judge;
use crate::placement::code::Set;

/// The statements that have more beside them, as in a large `switch`, are judged together to save time.
const MOST_BESIDE: usize = 256;

pub fn suspect_twins(judge: &mut Judge<'_>) {
    let (walk, before) = (judge.walk, judge.before);
    let vertices = &walk.graph.vertices;
    let mut acts: Set = vec![false; vertices.len()];
    walk.effects.iter().flatten().copied().flatten().for_each(|&owner| acts[owner] = true);
    let is_passed = |vertex: usize| !acts[vertex] || !vertices[vertex].text.has_effects();
    let search = |starts: &[usize], forward: bool| {
        let (mut seen, mut pending) = (HashSet::new(), starts.to_vec());
        while let Some(vertex) = pending.pop() {
            if seen.insert(vertex) && is_passed(vertex) {
                pending.extend(if forward { &vertices[vertex].next } else { &before[vertex] });
            }
        }
        seen
    };
    let is_lost = |&it: &usize| {
        !judge.marked[it]
            && !acts[it]
            && vertices[it].first == it
            && vertices[it].text.has_effects()
            && vertices[it]
                .next
                .iter()
                .all(|&next| vertices[next].body == vertices[it].body || vertices[next].is_inert)
    };
    let mut wide = (BTreeSet::new(), BTreeSet::new());
    for lost in Vec::from_iter((0..vertices.len()).filter(is_lost)) {
        let leading = search(&[lost], false);
        let forks = leading.iter().filter(|&&it| vertices[it].next.len() > 1);
        let arms: Vec<_> = forks
            .flat_map(|&it| &vertices[it].next)
            .copied()
            .filter(|it| !leading.contains(it))
            .collect();
        let (beside, after) = (search(&arms, true), search(&[lost], true));
        let is_twin = |&&it: &&usize| {
            acts[it] && !after.contains(&it) && vertices[it].text.is_like(&vertices[lost].text)
        };
        let twins: Vec<_> = beside.iter().filter(is_twin).copied().collect();
        if twins.is_empty() {
            continue;
        }
        let ways =
            search(&Vec::from_iter(twins.iter().flat_map(|&it| &before[it]).copied()), false);
        let is_own = |it: &usize| beside.contains(it) && !leading.contains(it);
        let seen: Vec<_> =
            ways.iter().copied().filter(is_own).chain(twins.iter().copied()).collect();
        let unseen: Vec<_> = leading
            .iter()
            .copied()
            .filter(|it| is_passed(*it) && !ways.contains(it))
            .chain([lost])
            .collect();
        let end = twins.iter().fold(lost, |end, &twin| judge.meetings.common(end, twin));
        match beside.len() > MOST_BESIDE {
            true => {
                wide.0.extend(unseen);
                wide.1.extend(seen);
            }
            false => judge.confuse(&unseen, &seen, end),
        }
    }
    let (unseen, seen) = (Vec::from_iter(wide.0), Vec::from_iter(wide.1));
    judge.confuse(&unseen, &seen, walk.graph.end());
}
