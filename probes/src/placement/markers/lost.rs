//! Finds what a statement may have been merged with, if it has left neither a marker nor an instruction.
//!
//! gcc sends a way through several decisions straight to its end, or makes one test of them. If it also
//! merges that end with another, the branch that is left seems to lead to one of its own arms.

use std::collections::HashSet;

use super::proof::Judge;
use crate::placement::code::Set;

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
        for &twin in beside.iter().filter(is_twin) {
            let ways = search(&before[twin], false);
            let is_own = |it: &usize| beside.contains(it) && !leading.contains(it);
            let seen: Vec<_> = ways.iter().copied().filter(is_own).chain([twin]).collect();
            let unseen: Vec<_> =
                leading.iter().copied().filter(|it| is_passed(*it) && !ways.contains(it)).collect();
            let end = judge.meetings.common(lost, twin);
            judge.confuse(&unseen, &seen, end);
        }
    }
}
