//! Breadth-first search of a product of two machines, built as it is walked.

use foldhash::HashSet;

use crate::Limit;

/// A state of each machine. The first is numbered densely.
pub(super) type Node = (u32, u32);

/// A symbol, and where it leads.
pub(super) type Edge = (u32, Node);

/// Is told now and then how many states a search has found.
pub type Progress<'a> = &'a mut dyn FnMut(usize);

pub(super) struct Found {
    /// A shortest way to a goal, if there is one.
    pub(super) path: Option<Vec<Edge>>,
    pub(super) visited: usize,
}

/// `expand` says whether a node is a goal, and if not, adds its edges.
pub(super) fn search(
    start: Node,
    (max_nodes, limit): (usize, Limit),
    progress: Progress<'_>,
    mut expand: impl FnMut(Node, &mut Vec<Edge>) -> Result<bool, Limit>,
) -> Result<Found, Limit> {
    let mut seen = Seen::default();
    seen.insert(start);
    // Each node with the edge that first led to it, and that edge's source.
    let mut queue: Vec<(Edge, u32)> = vec![((0, start), 0)];
    let mut edges = Vec::new();
    let mut at = 0;
    while let Some(&((_, node), _)) = queue.get(at) {
        if expand(node, &mut edges)? {
            let mut path = Vec::new();
            while at != 0 {
                path.push(queue[at].0);
                at = queue[at].1 as usize;
            }
            path.reverse();
            return Ok(Found { path: Some(path), visited: queue.len() });
        }
        let new = edges.drain(..).filter(|&(_, next)| seen.insert(next));
        queue.extend(new.map(|edge| (edge, at as u32)));
        if queue.len() > max_nodes.min(u32::MAX as usize) {
            return Err(limit);
        }
        at += 1;
        if at % 4096 == 0 {
            progress(queue.len());
        }
    }
    Ok(Found { path: None, visited: queue.len() })
}

/// A set of nodes, with no hashing where the second machine is small, as that of a property is.
#[derive(Default)]
struct Seen {
    small: Vec<u32>,
    large: HashSet<Node>,
}

impl Seen {
    fn insert(&mut self, (first, second): Node) -> bool {
        let Some(bit) = 1_u32.checked_shl(second) else {
            return self.large.insert((first, second));
        };
        if self.small.len() <= first as usize {
            self.small.resize(first as usize + 1, 0);
        }
        let bits = &mut self.small[first as usize];
        std::mem::replace(bits, *bits | bit) & bit == 0
    }
}
