//! Whether a function's own stores to a place are where its source has them, seen from one call.
//!
//! A store can be missing only where the source has one. So each part of the source that may store
//! to the place before the call must have an instruction before it, and no other may have one.

use super::Memory;
use super::assignments::{Stores, target};
use super::flow::{Access, Flow};
use super::pointer::{Place, Root};
use super::shape::Shape;
use crate::binary::Die;
use crate::placement::call;
use crate::placement::project::Project;
use crate::placement::sources::Annotated;
use crate::source::{Jump, Kind, Node, Part};

/// What a function shows of a place at one of its instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// The place holds what the source says.
    Settled,
    /// It does if it did when the function was entered.
    Inherited,
    /// A store may have been removed or moved.
    Doubtful,
}

/// One call, in the source of one function that it lies in.
pub(super) struct Check<'a> {
    pub memory: &'a Memory<'a>,
    pub flow: &'a Flow,
    pub source: &'a Annotated,
    pub project: &'a Project,
    pub index: usize,
    node: Node<'a>,
    pub place: &'a Place,
    pub shape: &'a Shape<'a>,
}

/// Whether it is a call that is still one. What that stores is done when it returns.
pub(super) fn has_instruction(source: &Annotated, node: Node<'_>) -> bool {
    let is_inlined = |(name, _): (&[u8], usize)| {
        source.host.inlined_names.iter().any(|it| it.as_bytes() == name)
    };
    node.kind() == Kind::Call
        && !node.callee().is_some_and(is_inlined)
        && (!call::instructions_of(source, node).is_empty()
            || call::instruction_of(source, node).is_some())
}

impl Memory<'_> {
    /// Compares the source with the code, in each inlined function around `index` and then in the function itself.
    pub(super) fn order_at(&self, flow: &Flow, index: usize, place: &Place) -> Order {
        let key = (flow.code.instructions[index].address, place.clone());
        if let Some(&known) = self.cache.orders.borrow().get(&key) {
            return known;
        }
        let order = self.find_order(flow, index, place);
        self.cache.orders.borrow_mut().insert(key, order);
        order
    }

    fn find_order(&self, flow: &Flow, index: usize, place: &Place) -> Order {
        let shape = flow.shape(self.binary, index, &place.start);
        // A variable can lose its description with its stores, and then nothing says what names it.
        if shape.names.is_empty() && matches!(place.start.root, Root::Frame | Root::Fixed) {
            return Order::Doubtful;
        }
        let scopes = self.binary.scopes_at(flow.code.instructions[index].address);
        let order_in = |die: Die<'_>| {
            let source = self.placer.annotated(&self.binary.function(die.id())?).ok()?;
            let node = source.node(index)?;
            let node =
                node.lineage().find(|it| it.kind() == Kind::Call).unwrap_or(node).outermost_call();
            let (source, project, shape) = (&*source, &*self.placer.project(die), &shape);
            Some(Check { memory: self, flow, source, project, index, node, place, shape }.order())
        };
        let is_function = |die: &Die<'_>| {
            matches!(die.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine)
        };
        let mut orders = scopes.into_iter().rev().filter(is_function).map(order_in);
        orders
            .find(|order| *order != Some(Order::Inherited))
            .map_or(Order::Inherited, |it| it.unwrap_or(Order::Doubtful))
    }
}

impl<'a> Check<'a> {
    fn order(&self) -> Order {
        let reader = self.memory.reader(self.flow, self.project, self.place, self.shape);
        let since = self.last_settled();
        let is_relevant = |node: &Node<'_>| {
            let is_since = since.is_none_or(|since| node.span().end > since);
            let recurs = self
                .common_loop(*node)
                .is_some_and(|it| since.is_none_or(|since| !it.holds(since)));
            // An inlined call that holds the instruction has run to its end on the turn before.
            (!node.contains(self.node)
                || recurs && *node == self.node && self.source.host.is_inlined(self.index))
                && (recurs || is_since && self.is_earlier(*node) && !self.excludes_call(*node))
                && !has_instruction(self.source, *node)
        };
        let mut parts = self.source.syntax.root().subtree().filter(is_relevant);
        let is_missing = |node: Node<'a>| match reader.stores(node, 0) {
            Stores::Elsewhere => false,
            stores => !self.is_carried_out(node, stores),
        };
        if self.is_overtaken() || parts.any(is_missing) {
            Order::Doubtful
        } else if since.is_some() {
            Order::Settled
        } else {
            Order::Inherited
        }
    }

    /// Whether the source runs `node` before the call, loops aside.
    fn is_earlier(&self, node: Node<'_>) -> bool {
        let is_update = |it: Node<'_>| {
            let parent = it
                .parent()
                .filter(|parent| parent.kind() == Kind::Loop && parent.contains(self.node));
            parent.is_some_and(|parent| {
                it.part() == Part::Branch && parent.children().last() != Some(it)
            })
        };
        node.span().end <= self.node.span().end && !node.lineage().any(is_update)
    }

    /// The innermost loop around both. With a `goto`, that may be the whole function.
    fn common_loop(&self, node: Node<'a>) -> Option<Node<'a>> {
        let root = self.source.syntax.root();
        let runs_once = |it: &Node<'_>| {
            node.lineage().any(|up| up.part() == Part::Initialiser && up.parent() == Some(*it))
        };
        let mut loops = node
            .lineage()
            .filter(|it| it.kind() == Kind::Loop && it.contains(self.node) && !runs_once(it));
        loops.next().or_else(|| {
            root.subtree().any(|it| it.kind() == Kind::Jump(Jump::Goto)).then_some(root)
        })
    }

    /// Whether control cannot get from `node` to the call without a turn of a loop.
    fn excludes_call(&self, node: Node<'_>) -> bool {
        let apart = || node.lineage().take_while(|it| !it.contains(self.node));
        let ends_in = |it: Node<'_>, jump| {
            it.children().last().is_some_and(|last| last.core().kind() == Kind::Jump(jump))
        };
        let is_other_branch = |it: Node<'_>| match it.kind() {
            Kind::Arm => true,
            Kind::Labelled => ends_in(it, Jump::Break),
            _ => {
                it.part() == Part::Branch
                    && it.parent().is_some_and(|parent| parent.kind() == Kind::If)
            }
        };
        apart().last().is_some_and(is_other_branch)
            || apart().any(|it| {
                matches!(it.kind(), Kind::Block | Kind::Labelled) && ends_in(it, Jump::Return)
            })
    }

    /// Whether `node` runs whenever the call does.
    fn is_unconditional(&self, node: Node<'_>) -> bool {
        let mut apart = node.lineage().take_while(|it| !it.contains(self.node));
        !apart.any(|it| {
            it.part() == Part::Branch
                || matches!(it.kind(), Kind::Labelled | Kind::Callable | Kind::Loop | Kind::Try)
        })
    }

    /// The end of the last statement before the call that settles the place on every way there: by
    /// writing all of it, or by a call that may read it.
    fn last_settled(&self) -> Option<usize> {
        let root = self.source.syntax.root();
        let simple = root.same_frame().filter(|node| {
            matches!(node.kind(), Kind::Statement | Kind::Declaration)
                && !matches!(node.core().kind(), Kind::If | Kind::Loop | Kind::Switch | Kind::Block)
                && !node.contains(self.node)
                && self.is_earlier(*node)
                && self.is_unconditional(*node)
        });
        let settles = |node: &Node<'a>| {
            let (writers, again) = (self.writers_in(*node), self.common_loop(*node).is_some());
            // What is inlined may store again after its last instruction.
            let is_whole = node
                .subtree()
                .all(|it| it.kind() != Kind::Call || has_instruction(self.source, it))
                || writers.iter().all(|&index| !self.flow.code.is_call(index));
            !writers.is_empty() && is_whole && !self.flow.can_avoid(&writers, self.index, again)
        };
        simple.collect::<Vec<_>>().into_iter().rev().find(settles).map(|node| node.span().end)
    }

    fn is_carried_out(&self, node: Node<'a>, stores: Stores) -> bool {
        let (flow, holder) =
            (self.flow, if node.kind() == Kind::Call { node.outermost_call() } else { node });
        let positioned =
            || flow.stores.iter().filter(|store| self.source.is_in(store.index, holder));
        let mut writers = self.writers_in(holder);
        if stores == Stores::Anywhere {
            writers.extend(positioned().map(|store| store.index));
        } else if writers.is_empty()
            && node.kind() == Kind::Effect
            && !self.shape.is_bit_field
            && !self.may_store_twice(node)
        {
            // The same member of another object, or of some element of the same array.
            let is_namesake = |store: &&Access| {
                let shape = flow.shape(self.memory.binary, store.index, &store.place.start);
                let is_named = |name: &&str| target(node).contains(&name.as_bytes());
                store.place.size == self.place.size
                    && (!shape.is_complete || shape.names.last().is_none_or(is_named))
            };
            writers.extend(positioned().filter(is_namesake).map(|store| store.index));
        }
        let recurs = self.common_loop(node).is_some_and(|it| it.kind() == Kind::Loop);
        let reaches = |from: usize, to: usize| {
            flow.code.forward(flow.code.successors[from].clone(), true, |_| true)[to]
        };
        if node == self.node {
            writers.retain(|&index| flow.precedes(self.index, index));
        }
        if node == self.node || !self.is_earlier(node) || self.excludes_call(node) {
            // It runs before the call only on a later turn, and must not have left the loop.
            return writers.iter().any(|&index| reaches(index, self.index))
                || !recurs && !writers.is_empty();
        }
        !writers.iter().any(|&index| flow.precedes(self.index, index))
            && writers.iter().any(|&index| flow.precedes(index, self.index))
            && !(self.is_unconditional(node) && flow.can_avoid(&writers, self.index, recurs))
    }

    /// Whether something that may change the place has crossed the call: a store from further on
    /// in the source or, where the callee has no effect, any call.
    fn is_overtaken(&self) -> bool {
        let flow = self.flow;
        let may_change = |store: &&Access| {
            let (own, wanted) = (&store.place.start, &self.place.start);
            match (&own.root, &wanted.root) {
                (one, other) if one == other => {
                    own.is_indexed || wanted.is_indexed || store.place.overlaps(self.place)
                }
                (Root::Frame, _) | (_, Root::Frame) | (Root::Fixed, Root::Fixed) => false,
                _ => store.place.size == self.place.size,
            }
        };
        let can_move =
            flow.code.callees[self.index].as_ref().is_some_and(|callee| callee.may_be_pure);
        let calls = flow.calls().filter(|&call| can_move && call != self.index);
        let mut changes =
            flow.stores.iter().filter(may_change).map(|store| store.index).chain(calls);
        changes.any(|index| match self.source.node(index) {
            Some(node) if self.node.contains(node) => false,
            Some(node) if self.is_earlier(node) => {
                flow.code.is_call(index) && flow.precedes(self.index, index)
            }
            Some(_) => flow.precedes(index, self.index),
            // LLVM takes the position from a store that it moves to another block.
            None => {
                self.source.host.is_unpositioned(index)
                    && !flow.code.is_call(index)
                    && flow.precedes(index, self.index)
            }
        })
    }
}
