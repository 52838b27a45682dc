//! Clears a doubtful marker by the trusted ones around it.
//!
//! Two trusted vertices that follow one another may tell whether a third has run between them. If they
//! always do, and its markers agree on every way through the machine code, those are passed when it runs.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::graph::START;
use super::proof::Proof;

/// A vertex, and the trusted ones that can come last before it and first after it.
struct Between<'a> {
    proof: &'a Proof,
    vertex: usize,
    before: HashSet<usize>,
    after: HashSet<usize>,
}

impl Between<'_> {
    /// Whether each way from `start` has the vertex once between those two sets, and nowhere else.
    /// `ways` gives the vertices that are passed on leaving a place, and the next place unless that is the end.
    fn holds<'v, P: Copy + Eq + Hash, I: Iterator<Item = (&'v [usize], Option<P>)>>(
        &self,
        start: P,
        ways: impl Fn(P) -> I,
    ) -> bool {
        // Whether the last trusted vertex was one of those before, and whether the vertex has followed it.
        let pass = |(may_come, has_come): (bool, bool), &next: &usize| match next {
            _ if next == self.vertex => (may_come && !has_come).then_some((true, true)),
            _ if self.proof.is_trusted(next) => {
                let is_due = may_come && self.after.contains(&next);
                (has_come == is_due).then(|| (self.before.contains(&next), false))
            }
            _ => Some((may_come, has_come)),
        };
        let mut pending = vec![(start, (self.before.contains(&START), false))];
        let mut seen = HashSet::new();
        while let Some((place, state)) = pending.pop() {
            for (passed, next) in ways(place) {
                let Some(state) = passed.iter().try_fold(state, pass) else { return false };
                pending.extend(next.map(|it| (it, state)).filter(|it| seen.insert(*it)));
            }
        }
        true
    }
}

impl Proof {
    /// Whether the markers of `vertex` are passed only when it runs, and those before them can be relied on.
    pub fn is_sure(&self, vertex: usize) -> bool {
        !self.suspect[vertex] || self.is_cleared(vertex)
    }

    /// Whether the trusted markers show that those of `vertex` are passed exactly when it runs.
    pub fn is_cleared(&self, vertex: usize) -> bool {
        *self.cleared.borrow_mut().entry(vertex).or_insert_with(|| self.lies_between(vertex))
    }

    fn is_trusted(&self, vertex: usize) -> bool {
        [START, self.graph.end()].contains(&vertex)
            || self.vouched[vertex] && !self.suspect[vertex] && !self.missed[vertex]
    }

    fn nearest_trusted<'a>(
        &'a self,
        vertex: usize,
        next: impl Fn(usize) -> &'a [usize],
    ) -> HashSet<usize> {
        let (mut seen, mut pending) = (HashSet::new(), next(vertex).to_vec());
        while let Some(other) = pending.pop() {
            if seen.insert(other) && !self.is_trusted(other) {
                pending.extend(next(other));
            }
        }
        seen.retain(|&it| self.is_trusted(it));
        seen
    }

    fn lies_between(&self, vertex: usize) -> bool {
        let graph = &self.graph;
        let is_disturbed =
            |&(during, owner): &(usize, Option<usize>)| during == vertex || owner == Some(vertex);
        if self.is_trusted(vertex)
            || graph.vertices[vertex].is_suspect
            || self.order.intrusions.iter().any(is_disturbed)
        {
            return false;
        }
        let before = self.nearest_trusted(vertex, |it| &self.before[it]);
        let after = self.nearest_trusted(vertex, |it| &graph.vertices[it].next);
        let between = Between { proof: self, vertex, before, after };
        let in_source = |from: usize| {
            graph.vertices[from].next.iter().map(|to| (std::slice::from_ref(to), Some(*to)))
        };
        if between.after.is_empty() || !between.holds(START, in_source) {
            return false;
        }
        let mut leaving = HashMap::<_, Vec<_>>::new();
        for step in &self.steps {
            leaving.entry((step.from, step.marks.0)).or_default().push(step);
        }
        between.holds((None, 0), |place| {
            let steps = leaving.get(&place).into_iter().flatten();
            steps.map(|it| (&it.vertices[1..], it.to.map(|to| (Some(to), it.marks.1))))
        })
    }
}
