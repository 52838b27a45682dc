//! Finds the statements that may run for a twin behind further decisions.
//!
//! gcc sends a way through several decisions straight to its end, or makes one test of them. If it also
//! merges that end with another, the branch that is left seems to lead to one of its own arms. All that
//! shows is a statement without marker and code, or an arm that more than one branch leads to.

use std::collections::{BTreeSet, HashMap};

use super::graph::Vertex;
use super::proof::Judge;
use crate::placement::code::Set;

/// The statements that have more beside them, as in a large `switch`, are judged together to save time.
const MOST_BESIDE: usize = 256;

type Vertices = BTreeSet<usize>;

struct Search<'a> {
    vertices: &'a [Vertex],
    before: &'a [Vec<usize>],
    /// The vertices that have a call or a store, both in their text and in the code.
    acts: Set,
}

impl Search<'_> {
    /// `starts` and what they lead to, or else what leads to them, up to the first vertices that act.
    fn from(&self, starts: impl IntoIterator<Item = usize>, forward: bool) -> Vertices {
        let (mut seen, mut pending) = (Vertices::new(), Vec::from_iter(starts));
        while let Some(vertex) = pending.pop() {
            if seen.insert(vertex) && !self.acts[vertex] {
                pending.extend(if forward {
                    &self.vertices[vertex].next
                } else {
                    &self.before[vertex]
                });
            }
        }
        seen
    }

    fn leading_to(&self, ends: &[usize]) -> Vertices {
        self.from(ends.iter().flat_map(|&it| &self.before[it]).copied(), false)
    }

    fn arms_of<'s>(&'s self, all: &'s Vertices) -> impl Iterator<Item = usize> {
        all.iter().map(|&it| &self.vertices[it].next).filter(|it| it.len() > 1).flatten().copied()
    }

    fn is_twin(&self, one: usize, other: usize) -> bool {
        self.acts[one] && self.vertices[one].text.is_like(&self.vertices[other].text)
    }
}

pub fn suspect_twins(judge: &mut Judge<'_>) {
    let vertices = &judge.walk.graph.vertices;
    let mut acts = vec![false; vertices.len()];
    for &owner in judge.walk.effects.iter().flatten().copied().flatten() {
        acts[owner] = vertices[owner].text.has_effects();
    }
    let search = Search { vertices, before: judge.before, acts };
    of_lost_statements(judge, &search);
    of_joined_arms(judge, &search);
}

fn of_lost_statements(judge: &mut Judge<'_>, search: &Search<'_>) {
    let is_lost = |&index: &usize| {
        let Vertex { body, first, next, text, .. } = &search.vertices[index];
        let is_expanded =
            |&it: &usize| search.vertices[it].body != *body && !search.vertices[it].is_inert;
        !judge.marked[index]
            && !search.acts[index]
            && *first == index
            && text.has_effects()
            && !next.iter().any(is_expanded)
    };
    let mut wide = (Vertices::new(), Vertices::new());
    for lost in Vec::from_iter((0..search.vertices.len()).filter(is_lost)) {
        let (leading, after) = (search.from([lost], false), search.from([lost], true));
        let beside = search.from(search.arms_of(&leading).filter(|it| !leading.contains(it)), true);
        // A store is also lost where the next one overwrites it.
        let is_twin = |&it: &usize| search.is_twin(it, lost) && (it < lost || !after.contains(&it));
        let twins: Vec<_> = beside.iter().copied().filter(is_twin).collect();
        if twins.is_empty() {
            continue;
        }
        let ways = search.leading_to(&twins);
        let seen =
            ways.intersection(&beside).filter(|it| !leading.contains(it)).chain(&twins).copied();
        let unseen =
            leading.difference(&ways).copied().filter(|&it| !search.acts[it]).chain([lost]);
        if beside.len() > MOST_BESIDE {
            wide.0.extend(unseen);
            wide.1.extend(seen);
        } else {
            let end = twins.iter().fold(lost, |end, &twin| judge.meetings.common(end, twin));
            judge.confuse(&Vec::from_iter(unseen), &Vec::from_iter(seen), end);
        }
    }
    judge.confuse(&Vec::from_iter(wide.0), &Vec::from_iter(wide.1), judge.walk.graph.end());
}

fn of_joined_arms(judge: &mut Judge<'_>, search: &Search<'_>) {
    let (walk, mut arrivals) = (judge.walk, HashMap::<_, usize>::new());
    for edge in &walk.edges {
        *arrivals.entry((edge.to, edge.marks[0])).or_default() += 1;
    }
    let joined = walk.edges.iter().filter_map(|edge| {
        let (&[from, to, ..], head) = (&edge.marks[..], walk.code.straight_back(edge.to?).last())
        else {
            return None;
        };
        (arrivals.get(&(head, from)) > Some(&1))
            .then(|| (walk.marks[from].vertex, walk.marks[to].vertex))
    });
    for (fork, arm) in BTreeSet::from_iter(joined) {
        // The cases of a `switch` are reached in many ways, and have markers that tell them apart.
        if search.vertices[fork].next.len() != 2 || judge.meetings.common(fork, arm) == arm {
            continue;
        }
        let own = search.from([arm], true);
        let leads_there = |start: usize| search.from([start], true).contains(&arm) && start <= arm;
        let nearest =
            search.vertices[fork].next.iter().copied().filter(|&it| leads_there(it)).max();
        let others = search.vertices[fork].next.iter().copied().filter(|&it| Some(it) != nearest);
        let beside = search.from(others, true);
        let behind = search.from(search.arms_of(&beside), true);
        let is_twin =
            |&it: &usize| own.iter().any(|&own| search.acts[own] && search.is_twin(it, own));
        let twins: Vec<_> = behind.difference(&own).copied().filter(is_twin).collect();
        if !twins.is_empty() {
            let ways = search.leading_to(&twins);
            let unseen: Vec<_> = ways
                .intersection(&beside)
                .chain(&twins)
                .copied()
                .filter(|&it| it != fork)
                .collect();
            let end = twins.iter().fold(arm, |end, &twin| judge.meetings.common(end, twin));
            judge.confuse(&unseen, &[arm], end);
        }
    }
}
