//! What one thread is in the middle of.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use super::futures::Poll;
use super::nodes::NodeId;
use super::unwinding::Landing;
use crate::address::{Address, LoadBias};
use crate::target::SpaceId;

/// An execution that was entered and is followed.
#[derive(Clone)]
pub(super) struct Execution<Kept> {
    pub node: NodeId,
    pub bias: LoadBias,
    /// The probe by which it was entered.
    pub entry: usize,
    pub tail_call: Option<TailCall>,
    /// Set while its future is polled or dropped.
    pub poll: Option<Poll>,
    /// Whether it began in the parent, before a `fork`.
    pub inherited: bool,
    pub kept: Kept,
}

impl<Kept> Execution<Kept> {
    pub fn new(node: NodeId, bias: LoadBias, entry: usize, kept: Kept) -> Self {
        Self { node, bias, entry, tail_call: None, poll: None, inherited: false, kept }
    }
}

/// The node has jumped to another function, which will return for it.
#[derive(Clone, Copy)]
pub(super) struct TailCall {
    pub probe: usize,
    pub returns_to: Address,
    /// The call that made the frame. If that makes it again, the first was given up.
    pub called_at: Option<Address>,
}

impl TailCall {
    pub fn breakpoints(self) -> impl Iterator<Item = Address> {
        std::iter::once(self.returns_to).chain(self.called_at)
    }
}

/// What the next hit on a node's entry will be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    FromOutside,
    ByBackEdge,
}

/// The executions of one frame, each list in the order of entering.
#[derive(Clone)]
struct OpenFrame<Kept> {
    open: Vec<Execution<Kept>>,
    /// Those that made a tail call. Functions that call each other so all share one frame.
    waiting: Vec<Execution<Kept>>,
}

/// Frames are known by their canonical frame address. An interrupt handler, a signal handler or
/// another task has other addresses, so no order of events is assumed between frames.
#[derive(Clone)]
pub(super) struct Stack<Kept> {
    pub space: SpaceId,
    /// Where an exception or `longjmp` that is under way will arrive.
    pub landing: Option<Landing>,
    /// Where the unwinding of a cancelled or exiting thread will arrive, after any such landings.
    pub last_landing: Option<Landing>,
    /// Whether the thread has switched between coroutines.
    pub has_switched: bool,
    frames: BTreeMap<Address, OpenFrame<Kept>>,
    arrivals: HashMap<(Address, NodeId), (Arrival, u64)>,
}

impl<Kept: Clone> Stack<Kept> {
    pub fn new(space: SpaceId) -> Self {
        let (frames, arrivals) = (BTreeMap::new(), HashMap::new());
        Self { space, landing: None, last_landing: None, has_switched: false, frames, arrivals }
    }

    pub fn copy_for(&self, space: SpaceId) -> Self {
        Self { space, landing: None, last_landing: None, ..self.clone() }
    }

    pub fn landings(&self) -> impl Iterator<Item = &Landing> {
        self.landing.iter().chain(&self.last_landing)
    }

    pub fn mark_inherited(&mut self) {
        let lists = self.frames.values_mut().flat_map(|it| [&mut it.waiting, &mut it.open]);
        lists.flatten().for_each(|execution| execution.inherited = true);
    }

    /// What is kept for the executions that this thread began itself.
    pub fn into_begun(self) -> impl Iterator<Item = Kept> {
        let all = self.frames.into_values().flat_map(|it| it.waiting.into_iter().chain(it.open));
        all.filter(|execution| !execution.inherited).map(|execution| execution.kept)
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    pub fn executions(&self) -> impl Iterator<Item = &Execution<Kept>> {
        self.frames.values().flat_map(|frame| frame.waiting.iter().chain(&frame.open))
    }

    /// The frames with their open executions, deepest first.
    pub fn frames(&self) -> impl Iterator<Item = (Address, &[Execution<Kept>])> {
        self.frames.iter().map(|(&address, frame)| (address, frame.open.as_slice()))
    }

    pub fn push(&mut self, frame: Address, execution: Execution<Kept>) {
        let frame = self
            .frames
            .entry(frame)
            .or_insert_with(|| OpenFrame { open: Vec::new(), waiting: Vec::new() });
        let list = if execution.tail_call.is_some() { &mut frame.waiting } else { &mut frame.open };
        list.push(execution);
    }

    /// Removes the frame's open executions that `pick` chooses, innermost first.
    pub fn take(
        &mut self,
        frame: Address,
        pick: impl Fn(&Execution<Kept>) -> bool,
    ) -> Vec<Execution<Kept>> {
        self.take_from(frame, |frame| {
            frame.open.extract_if(.., |execution| pick(execution)).collect()
        })
    }

    /// Removes the frame's executions whose tail call `pick` chooses, innermost first.
    pub fn take_waiting(
        &mut self,
        frame: Address,
        pick: impl Fn(TailCall) -> bool,
    ) -> Vec<Execution<Kept>> {
        let pick = |execution: &mut Execution<Kept>| execution.tail_call.is_some_and(&pick);
        self.take_from(frame, |frame| frame.waiting.extract_if(.., pick).collect())
    }

    /// Removes every execution of these frames, innermost first.
    pub fn take_frames(&mut self, frames: RangeInclusive<Address>) -> Vec<Execution<Kept>> {
        let gone = self.frames.extract_if(frames, |_, _| true);
        gone.flat_map(|(_, frame)| frame.waiting.into_iter().chain(frame.open).rev()).collect()
    }

    fn take_from(
        &mut self,
        address: Address,
        take: impl FnOnce(&mut OpenFrame<Kept>) -> Vec<Execution<Kept>>,
    ) -> Vec<Execution<Kept>> {
        let Some(frame) = self.frames.get_mut(&address) else { return Vec::new() };
        let mut taken = take(frame);
        if frame.open.is_empty() && frame.waiting.is_empty() {
            self.frames.remove(&address);
        }
        taken.reverse();
        taken
    }

    pub fn expect(&mut self, frame: Address, node: NodeId, epoch: u64, arrival: Arrival) {
        self.arrivals.insert((frame, node), (arrival, epoch));
    }

    /// How the thread came to the node's entry, if that was noted since the node was last armed.
    pub fn arrive(&mut self, frame: Address, node: NodeId, epoch: u64) -> Option<Arrival> {
        self.arrivals
            .remove(&(frame, node))
            .filter(|(_, noted)| *noted == epoch)
            .map(|(arrival, _)| arrival)
    }
}
