//! Follows the executions that belong to a future, from poll to poll.
//!
//! While its future is polled, such an execution lies in that poll's frame like any other, so exits,
//! panics and the end of a thread find it there. When the poll returns it is suspended under the
//! future's address, which cannot change once it has been polled. The next poll, or the drop, takes
//! it up on whichever thread that comes.

use std::collections::HashMap;

use super::hit::Hit;
use super::nodes::NodeProbe;
use super::space::Loaded;
use super::stack::Execution;
use super::{Exit, NodeId, Observer, Watcher};
use crate::address::Address;
use crate::isa;
use crate::machine::{Machine, ReadError};
use crate::placement::{Future, Role};
use crate::target::SpaceId;

/// The most executions that one process can have suspended.
pub const MAX_SUSPENDED: usize = 65_536;

/// The states that rustc numbers first. Each later one stands for an `await`.
const NOT_STARTED: u64 = 0;
const FIRST_AWAIT: u64 = 3;

const REPLACED: &str =
    "another future took the place of its own, although no drop of that was seen";

/// The suspended executions of one address space, by their node and their future.
pub(super) type Suspended<Kept> = HashMap<(NodeId, Address), Execution<Kept>>;

/// The call that is at work on an execution's future.
#[derive(Clone, Copy)]
pub(super) struct Poll {
    pub future: Address,
    pub returns_to: Address,
    /// Whether it drops the future, as against polls it.
    is_drop: bool,
}

impl<Kept: Clone> Watcher<Kept> {
    /// Forgets the futures of one address space, or of all. Returns what was kept for the executions
    /// that it began and that are suspended.
    pub fn take_suspended(&mut self, space: Option<SpaceId>) -> Vec<Kept> {
        let spaces = self.suspended.extract_if(|id, _| space.is_none_or(|space| space == *id));
        let executions = spaces.flat_map(|(_, suspended)| suspended.into_values());
        executions
            .filter(|execution| !execution.inherited)
            .map(|execution| execution.kept)
            .collect()
    }

    /// A new process has a copy of each future of its parent.
    pub(super) fn fork_futures(&mut self, from: SpaceId, to: SpaceId) {
        let mut copy = self.suspended.get(&from).cloned().unwrap_or_default();
        for execution in copy.values_mut() {
            execution.inherited = true;
            self.spaces.get_mut(&to).into_iter().for_each(|it| it.open(execution, &self.nodes));
        }
        self.suspended.insert(to, copy);
    }
}

impl<O: Observer> Hit<'_, O> {
    fn state(&mut self, layout: Future, future: Address) -> Result<u64, ReadError> {
        let mut bytes = [0; 8];
        let state = &mut bytes[..usize::from(layout.state_size).min(8)];
        self.machine().read(future.offset(layout.state_offset), state)?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// Whether the thread stands at the entry of an async body only to go on with it.
    pub fn is_later_poll(&mut self, site: NodeProbe) -> Result<bool, ReadError> {
        let instance = &self.nodes[site.node].instance;
        let Some(layout) = instance.future.filter(|_| instance.is_function) else {
            return Ok(false);
        };
        let future = layout.address.frame(&mut self.machine())?;
        Ok(self.state(layout, future)? != NOT_STARTED)
    }

    /// Keeps a new execution in `frame`, and ties it to its future if it can be suspended.
    pub fn begin(
        &mut self,
        frame: Address,
        execution: Execution<O::Kept>,
        module: &Loaded,
        address: Address,
    ) -> Result<(), ReadError> {
        let node = &self.nodes[execution.node];
        match node.instance.future.filter(|_| node.has(Role::Resume)) {
            Some(layout) => {
                let future = layout.address.frame(&mut self.machine())?;
                self.take_up(frame, execution, (future, false), module, address);
            }
            None => self.stack.push(frame, execution),
        }
        Ok(())
    }

    /// Handles a probe whose role is `Resume` or `Drop`.
    pub fn resume(
        &mut self,
        site: NodeProbe,
        module: &Loaded,
        address: Address,
    ) -> Result<(), ReadError> {
        let layout = self.nodes[site.node].instance.future.filter(|_| !self.suspended.is_empty());
        let (Some(layout), Some(isa)) = (layout, isa::of(module.binary.architecture())) else {
            return Ok(());
        };
        let is_drop = self.nodes.probe(site).role == Role::Drop;
        let future = match is_drop {
            true => Address(self.machine().register(isa.abi().arguments[0])? as u64),
            false => layout.address.frame(&mut self.machine())?,
        };
        if !self.suspended.contains_key(&(site.node, future)) {
            return Ok(());
        }
        let (state, frame) = (self.state(layout, future)?, self.frame(site)?);
        match (self.suspended.remove(&(site.node, future)), frame) {
            (Some(execution), Some(frame)) if state >= FIRST_AWAIT => {
                self.take_up(frame, execution, (future, is_drop), module, address);
            }
            (execution, _) => self.lose(Vec::from_iter(execution), REPLACED),
        }
        Ok(())
    }

    /// Puts an execution into the frame of the call that polls or drops its future, and awaits that call's return.
    fn take_up(
        &mut self,
        frame: Address,
        mut execution: Execution<O::Kept>,
        (future, is_drop): (Address, bool),
        module: &Loaded,
        address: Address,
    ) {
        let caller = self.caller(module, address).map(|caller| caller.pc);
        match caller.filter(|pc| Loaded::holding(self.space.modules(), *pc).is_some()) {
            Some(returns_to) => {
                execution.poll = Some(Poll { future, returns_to, is_drop });
                self.space.retain(returns_to);
                self.stack.push(frame, execution);
            }
            None => self.lose(vec![execution], "its future is polled or dropped by no known code"),
        }
    }

    /// Suspends the executions whose poll has returned here, and closes those whose future is dropped.
    /// Once a frame has returned, the stack pointer is that frame's address.
    pub fn return_from_polls(
        &mut self,
        module: &Loaded,
        address: Address,
    ) -> Result<(), ReadError> {
        let frame = self.stack_pointer(module)?;
        let has_returned =
            |it: &Execution<O::Kept>| it.poll.is_some_and(|poll| poll.returns_to == address);
        for mut execution in self.stack.take(frame, has_returned) {
            let layout = self.nodes[execution.node].instance.future;
            let Some((poll, layout)) = execution.poll.take().zip(layout) else { continue };
            self.space.release(address);
            if poll.is_drop {
                self.close(execution.entry, execution, Exit::Threw);
            } else if self.state(layout, poll.future)? < FIRST_AWAIT {
                self.lose(
                    vec![execution],
                    "its future completed although no exit from it was seen",
                );
            } else if self.suspended.len() >= MAX_SUSPENDED {
                let reason =
                    format!("more than {MAX_SUSPENDED} executions wait in futures at once");
                self.lose(vec![execution], &reason);
            } else {
                let stale = self.suspended.insert((execution.node, poll.future), execution);
                self.lose(Vec::from_iter(stale), REPLACED);
            }
        }
        Ok(())
    }
}
