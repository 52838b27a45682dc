//! Finds a key of a map by its order or its hash, without visiting the other entries.

use super::walk::inconsistent;
use super::{BTreeLayout, BinaryOp, Expr, Local, Search, Shape, Walk};

/// The entries that a look-up visits, as a loop that the interpreter and pads both run.
pub struct Route {
    /// Each variable, with its first value and with its value in the next turn.
    pub variables: Vec<(Local, Expr, Expr)>,
    /// Whether there is a turn.
    pub goes_on: Expr,
    /// The two numbers of the turn's entry.
    pub entry: [Expr; 2],
    /// Whether the turn has an entry at all.
    pub has_entry: Expr,
}

impl Search {
    /// The way to its key, if it has a guide.
    pub fn route(&self) -> Option<Route> {
        let (walk, guide) = (&self.walk, self.guide.clone()?);
        let local = Local::fresh();
        let node = Expr::local(local);
        let link = |offset: u64| walk.pointer(node.clone().offset(offset));
        let (first, next) = match walk.shape {
            Shape::Tree { left, right } => (walk.root(), guide.select(link(right), link(left))),
            Shape::Chain { next } => {
                (walk.start.clone(), guide.select(link(next), Expr::integer(0)))
            }
            Shape::BTree(layout) => return Some(walk.down_b_tree(&layout, guide)),
            _ => return None,
        };
        Some(Route {
            variables: vec![(local, first, next)],
            goes_on: node.clone().is_set(),
            entry: [node, Expr::integer(0)],
            has_entry: Expr::integer(true),
        })
    }
}

impl Walk {
    fn pointer(&self, address: Expr) -> Expr {
        address.load(self.when, self.pointer_size, false)
    }

    /// An empty tree may have no root that can be read.
    fn root(&self) -> Expr {
        self.count.clone().select(self.start.clone().non_null(inconsistent()), Expr::integer(0))
    }

    /// Each turn goes on to the next key of a node, or down the edge before the present one.
    fn down_b_tree(&self, layout: &BTreeLayout, guide: Expr) -> Route {
        let locals = [(); 3].map(|()| Local::fresh());
        let [node, index, height] = locals.map(Expr::local);
        let element = |array: u64, size| node.clone().offset(array).indexed(index.clone(), size);
        let length = node.clone().offset(layout.length).load(self.when, 2, false);
        let length = length.within(Expr::integer(layout.capacity.saturating_add(1)));
        let has_entry = index.clone().binary(BinaryOp::Less, length);
        let zero = || Expr::integer(0);
        let stays = has_entry.clone().select(guide, zero());
        let edge = self.pointer(element(layout.edges, self.pointer_size.into()));
        let below = height.clone().select(edge.non_null(inconsistent()), zero());
        let first = [self.root(), zero(), self.count.clone().select(self.extent.clone(), zero())];
        let next = [
            stays.clone().select(node.clone(), below),
            stays.clone().select(index.clone().offset(1), zero()),
            stays.select(height.clone(), height.offset(-1)),
        ];
        let variables = locals.into_iter().zip(first).zip(next);
        Route {
            variables: variables.map(|((local, first), next)| (local, first, next)).collect(),
            goes_on: node.clone().is_set(),
            entry: [
                element(layout.keys, layout.key_size),
                element(layout.values, layout.value_size),
            ],
            has_entry,
        }
    }
}
