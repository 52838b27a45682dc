//! The graph that `parents` makes of requirements, which are known here by their positions.

use foldhash::HashMap;

use crate::model::Requirement;

/// Which requirement is a part of which. It has no cycle: the links that would close one are left out.
#[derive(Clone, Debug, Default)]
pub struct Hierarchy {
    parents: Vec<Vec<usize>>,
    children: Vec<Vec<usize>>,
    /// Every requirement, after all its parents.
    order: Vec<usize>,
    /// The links that were left out, each as a child and the parent that is also a part of it.
    pub(crate) cyclic: Vec<(usize, usize)>,
    /// The first cycle that was found, from child to parent.
    pub(crate) first_cycle: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    NotYet,
    Open,
    Done,
}

impl Hierarchy {
    /// From the id of each requirement and those of its parents. A parent that is not among them is ignored.
    pub(crate) fn new<'a, P>(requirements: impl IntoIterator<Item = (&'a str, P)>) -> Self
    where
        P: IntoIterator<Item = &'a str>,
    {
        let (ids, named): (Vec<_>, Vec<_>) = requirements.into_iter().unzip();
        let positions: HashMap<_, _> =
            ids.into_iter().enumerate().map(|(at, id)| (id, at)).rev().collect();
        let resolve = |named: P| {
            let found = named.into_iter().filter_map(|id| positions.get(id).copied());
            found.collect::<indexmap::IndexSet<_>>().into_iter().collect()
        };
        Self::without_cycles(named.into_iter().map(resolve).collect())
    }

    /// Of requirements as their files state them.
    pub fn of<'a>(requirements: impl IntoIterator<Item = &'a Requirement>) -> Self {
        Self::new(
            requirements
                .into_iter()
                .map(|it| (it.id.as_str(), it.parents.iter().map(|id| id.as_str()))),
        )
    }

    /// Searches depth first, with a stack of its own, since a chain may be as long as the file.
    fn without_cycles(named: Vec<Vec<usize>>) -> Self {
        let mut hierarchy = Self { parents: vec![Vec::new(); named.len()], ..Self::default() };
        let mut visits = vec![Visit::NotYet; named.len()];
        let mut path = Vec::new();
        for start in 0..named.len() {
            path.extend((visits[start] == Visit::NotYet).then(|| (start, named[start].iter())));
            while let Some((child, parents)) = path.last_mut() {
                let child = *child;
                visits[child] = Visit::Open;
                let Some(&parent) = parents.next() else {
                    visits[child] = Visit::Done;
                    hierarchy.order.push(child);
                    path.pop();
                    continue;
                };
                if visits[parent] == Visit::Open {
                    if hierarchy.cyclic.is_empty() {
                        let open = path.iter().map(|(at, _)| *at);
                        hierarchy.first_cycle = open.skip_while(|&at| at != parent).collect();
                    }
                    hierarchy.cyclic.push((child, parent));
                    continue;
                }
                hierarchy.parents[child].push(parent);
                if visits[parent] == Visit::NotYet {
                    path.push((parent, named[parent].iter()));
                }
            }
        }
        hierarchy.children = vec![Vec::new(); named.len()];
        for (child, parents) in hierarchy.parents.iter().enumerate() {
            parents.iter().for_each(|&parent| hierarchy.children[parent].push(child));
        }
        hierarchy
    }

    /// The parent below which a requirement stands in the [`tree`](Self::tree).
    pub fn first_parent(&self, requirement: usize) -> Option<usize> {
        self.parents.get(requirement)?.first().copied()
    }

    /// The children of a requirement, in their order.
    pub fn children(&self, requirement: usize) -> &[usize] {
        self.children.get(requirement).map_or(&[], Vec::as_slice)
    }

    /// Every requirement, after all its children.
    pub(crate) fn children_first(&self) -> impl Iterator<Item = usize> {
        self.order.iter().rev().copied()
    }

    /// The depth and the position of each requirement, once. Those below one follow it, in their order.
    pub fn tree(&self) -> Vec<(usize, usize)> {
        let roots = (0..self.parents.len()).filter(|&at| self.first_parent(at).is_none());
        let (mut rows, mut open) = (Vec::new(), Vec::from_iter(roots.rev().map(|at| (0, at))));
        while let Some((depth, at)) = open.pop() {
            rows.push((depth, at));
            let below =
                self.children[at].iter().filter(|&&child| self.first_parent(child) == Some(at));
            open.extend(below.rev().map(|&child| (depth + 1, child)));
        }
        rows
    }

    /// Marks all that is a part of anything marked.
    pub fn spread_downwards(&self, marked: &mut [bool]) {
        for &at in &self.order {
            marked[at] |= self.parents[at].iter().any(|&parent| marked[parent]);
        }
    }
}
