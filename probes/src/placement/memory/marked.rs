//! Whether a place is settled at a statement's marker, by following its stores along the proof's steps.
//!
//! Each statement that may store to the place must have done so before the next one starts, and no
//! store that may reach the place may run during another statement than its own.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::Memory;
use super::assignments::{Stores, target};
use super::flow::{Access, Flow};
use super::pointer::{Place, Root};
use super::shape::{Shape, static_symbol};
use crate::isa::Effect;
use crate::placement::Placer;
use crate::placement::code::{Code, Set};
use crate::placement::markers::{Proof, Step};
use crate::source::{Kind, Node, Part};

/// What is known of the place, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    Settled,
    /// It is settled if it was when the function was entered.
    Inherited,
    Doubtful,
}

/// What is known before one instruction, and whether the running statement has yet to store.
type State = (Known, bool);

struct Tracker<'a> {
    memory: &'a Memory<'a>,
    flow: &'a Flow,
    proof: &'a Proof,
    place: &'a Place,
    shape: Shape<'a>,
}

/// The course of one place through one function.
pub(super) struct Course {
    /// By vertex, what it may store, and whether it does so by a single assignment.
    texts: Vec<(Stores, bool)>,
    /// What holds after each instruction, for each mark that may be the last there.
    states: HashMap<(Option<usize>, usize), State>,
}

impl Placer {
    /// The instructions that change something outside the frame, and a test of whether one must stay in order.
    pub(in crate::placement) fn stores_of(
        &self,
        code: &Code,
    ) -> Option<(Set, impl Fn(usize) -> bool)> {
        let memory = Memory::new(self)?;
        let flow = memory.flow(code.function.entry)?;
        let mut stores: Set =
            code.instructions.iter().map(|it| it.effect == Effect::Memory).collect();
        for store in &flow.stores {
            stores[store.index] = store.place.start.root != Root::Frame;
        }
        let is_volatile = move |index: usize| {
            let mut own = stores_at(&flow, index).iter().peekable();
            own.peek().is_none()
                || own.any(|it| memory.never_changes_unseen(&flow, index, &it.place))
        };
        Some((stores, is_volatile))
    }
}

pub(super) fn stores_at(flow: &Flow, index: usize) -> &[Access] {
    let before = |index| flow.stores.partition_point(|store| store.index < index);
    &flow.stores[before(index)..before(index + 1)]
}

impl Memory<'_> {
    /// Whether the place is settled where the node that is made of `node` is entered at `entry`, or else is left.
    pub(super) fn is_settled_at_marker(
        &self,
        flow: &Flow,
        node: &Range<usize>,
        (entry, is_after): (usize, bool),
        place: &Place,
    ) -> bool {
        let Ok(proof) = self.placer.proof(&flow.code.function) else { return false };
        let borders = proof.steps.iter().filter_map(|step| match is_after {
            true => {
                Some((step, step.leaving(node, 0).filter(|_| node.contains(&step.vertices[0]))?))
            }
            false => Some((step, step.entering(node).filter(|_| step.to == Some(entry))?)),
        });
        let borders: Vec<_> = borders.collect();
        let shape = flow.shape(self.binary, entry, &place.start);
        let tracker = Tracker { memory: self, flow, proof: &proof, place, shape };
        if tracker.shape.is_volatile || self.is_constant(&place.start) {
            return !proof.order.moved.iter().any(|(store, crossed)| {
                borders
                    .iter()
                    .any(|(step, _)| step.to.or(step.from).is_some_and(|it| crossed.contains(&it)))
                    && stores_at(flow, *store).iter().any(|it| tracker.may_reach(it))
            });
        }
        if !matches!(place.start.origin().root, Root::Fixed | Root::Thread | Root::Argument(_)) {
            return false;
        }
        let key = (flow.code.function.entry, place.clone());
        let course = Rc::clone(
            self.cache.courses.borrow_mut().entry(key).or_insert_with(|| tracker.course().into()),
        );
        let mut worst = Known::Settled;
        for (step, at) in borders {
            let Some(&state) = course.states.get(&(step.from, step.marks.0)) else { continue };
            let (known, is_pending) = tracker.along(&course.texts, state, step, at);
            worst = worst.max(if is_pending { Known::Doubtful } else { known });
        }
        worst == Known::Settled
            || worst == Known::Inherited && self.is_settled_on_entry(flow, place)
    }
}

impl Tracker<'_> {
    fn course(&self) -> Course {
        let text = |vertex| self.text(vertex).unwrap_or((Stores::Elsewhere, false));
        let texts: Vec<_> = (0..self.proof.graph.vertices.len()).map(text).collect();
        let mut leaving = HashMap::<_, Vec<_>>::new();
        for step in &self.proof.steps {
            leaving.entry((step.from, step.marks.0)).or_default().push(step);
        }
        let mut states = HashMap::from([((None, 0), (Known::Inherited, false))]);
        let mut pending = vec![(None, 0)];
        while let Some(key) = pending.pop() {
            for step in leaving.get(&key).into_iter().flatten() {
                let Some(to) = step.to else { continue };
                let before = self.along(&texts, states[&key], step, step.vertices.len());
                let (new, next) = (
                    self.after(before, to, step.last(), texts[step.last()]),
                    (step.to, step.marks.1),
                );
                let joined = match states.get(&next) {
                    Some(&(known, is_pending)) if is_pending == new.1 => {
                        (known.max(new.0), is_pending)
                    }
                    Some(_) => (Known::Doubtful, true),
                    None => new,
                };
                pending.extend((states.insert(next, joined) != Some(joined)).then_some(next));
            }
        }
        Course { texts, states }
    }

    /// The state once the vertices of `step` before the place `until` have started.
    fn along(
        &self,
        texts: &[(Stores, bool)],
        mut state: State,
        step: &Step,
        until: usize,
    ) -> State {
        if step.is_obscure || step.uncertain.iter().any(|&it| texts[it].0 != Stores::Elsewhere) {
            state.0 = Known::Doubtful;
        }
        for &vertex in &step.vertices[1..until] {
            let known =
                if state.1 || self.proof.suspect[vertex] { Known::Doubtful } else { state.0 };
            state = (known, texts[vertex].0 != Stores::Elsewhere);
        }
        state
    }

    fn after(
        &self,
        (known, is_pending): State,
        index: usize,
        vertex: usize,
        (text, is_single): (Stores, bool),
    ) -> State {
        let (flow, place) = (self.flow, self.place);
        let is_astray = self.proof.order.misplaced.contains(&(index, vertex))
            || self.proof.suspect[vertex]
            || flow.code.instructions[index].guard.is_some();
        if flow.code.is_call(index) {
            return match is_astray {
                true => (Known::Doubtful, is_pending),
                false if self.memory.call_may_read(flow, index, place) => {
                    (Known::Settled, is_pending)
                }
                // A call of `memcpy` may stand for the stores of several statements.
                false
                    if self.is_built_in(index)
                        && self.memory.call_must_write(flow, index, place) =>
                {
                    (Known::Doubtful, is_pending)
                }
                false => (known, is_pending),
            };
        }
        let stores = stores_at(flow, index);
        let Some(store) = stores.iter().find(|it| it.place.start.root != Root::Frame) else {
            return (known, is_pending);
        };
        let is_expected = is_pending && is_single && !is_astray && stores.len() == 1;
        let is_named = matches!(place.start.root, Root::Fixed | Root::Thread | Root::Argument(_));
        if is_expected
            && is_named
            && store.place == *place
            && !place.start.is_indexed
            && !self.shape.is_bit_field
        {
            (Known::Settled, false)
        } else if is_expected
            && self.is_other_object(store)
            && (text == Stores::Anywhere || store.place.size == place.size)
        {
            (known, false)
        } else if stores.iter().any(|it| {
            it.place.overlaps(place)
                || (is_astray || text != Stores::Elsewhere) && self.may_reach(it)
        }) {
            (Known::Doubtful, is_pending)
        } else {
            (known, is_pending)
        }
    }

    fn is_built_in(&self, call: usize) -> bool {
        self.flow.code.callees[call]
            .as_ref()
            .is_some_and(|it| crate::placement::callee::is_built_in(&it.symbol))
    }

    fn symbol(&self, place: &Place) -> Option<Range<i64>> {
        static_symbol(self.memory.binary, &place.start).map(|(_, bytes)| bytes)
    }

    /// Whether the store is not to another part of the object that holds the place.
    fn is_other_object(&self, store: &Access) -> bool {
        let (own, wanted) = (&store.place.start, &self.place.start);
        own.root != wanted.root
            || own.root == Root::Fixed && self.symbol(&store.place) != self.symbol(self.place)
    }

    fn may_reach(&self, store: &Access) -> bool {
        let (own, wanted) = (&store.place.start, &self.place.start);
        match (&own.root, &wanted.root) {
            (Root::Frame, _) => false,
            (Root::Fixed, Root::Fixed) if self.is_other_object(store) => false,
            (one, other) if one == other && *one != Root::Unknown => {
                own.is_indexed || wanted.is_indexed || store.place.overlaps(self.place)
            }
            _ => true,
        }
    }

    fn text(&self, vertex: usize) -> Option<(Stores, bool)> {
        let graph = &self.proof.graph;
        let (own, body) = (&graph.vertices[vertex], &graph.bodies[graph.vertices[vertex].body]);
        let Some(node) = own.node else {
            // The initialisers of a constructor and the clauses of a macro's loop are not read.
            let has_initialisers =
                body.vertices.start == vertex && body.source.syntax.root().children().count() > 1;
            return (has_initialisers || own.text.assigns).then_some((Stores::There, false));
        };
        let (node, project) = (
            body.source.syntax.node(node),
            self.memory.placer.project(self.memory.binary.die(body.die)?),
        );
        let reader = self.memory.reader(self.flow, &project, self.place, &self.shape);
        let is_arm = |it: Node<'_>| {
            it.part() == Part::Branch && matches!(node.kind(), Kind::If | Kind::Switch)
        };
        let parts = node.children().filter(|it| !is_arm(*it)).flat_map(Node::same_frame);
        let parts: Vec<_> = [node].into_iter().chain(parts).collect();
        // What a call stores is done when it returns, and an expanded one has vertices of its own.
        let is_accounted = |it: &&Node<'_>| {
            it.callee().is_some_and(|(name, _)| {
                let is_listed = own.text.calls.iter().any(|it| **it == *name);
                let is_called =
                    || self.flow.calls().any(|it| self.flow.code.callee_name(it) == Some(name));
                project.macros(name).next().is_none()
                    && (!is_listed
                        || !own.text.hides_calls
                            && is_called()
                            && !name.starts_with(b"mem")
                            && !name.starts_with(b"str"))
            })
        };
        let each: Vec<_> = parts
            .iter()
            .filter(|it| !is_accounted(it))
            .map(|it| (*it, reader.stores(*it, 0)))
            .collect();
        let mut storing = each.iter().filter(|(_, stores)| *stores != Stores::Elsewhere);
        // A whole object may be cleared first, and the store that follows may be gone.
        let names_last = |effect: Node<'_>| {
            effect.words().all(|word| word != b"{")
                && self.shape.names.last().is_none_or(|name| {
                    target(effect).contains(&name.as_bytes())
                        || reader.stores(effect, 0) != Stores::There
                })
        };
        let is_single =
            storing.next().is_some_and(|(it, _)| it.kind() == Kind::Effect && names_last(*it))
                && storing.next().is_none()
                && parts.iter().filter(|it| it.kind() == Kind::Effect).count() == 1;
        Some((each.iter().map(|(_, stores)| *stores).max()?, is_single))
    }
}
