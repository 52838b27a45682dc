//! Shares the watching of a node with a [pad](crate::pad).

use super::nodes::outer_first;
use super::stack::{Execution, Stack};
use super::{Loaded, NodeId, Watcher};
use crate::address::{Address, LoadBias};
use crate::placement::{Probe, Role};
use crate::target::{SpaceId, Thread, ThreadId};

/// How many of a thread's frames are searched at a stop, however deep it has recursed.
const FRAMES_SEARCHED: usize = 64;

/// Which of a node's probes need no breakpoint, because a pad stops there when it has to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cover {
    /// The one by which it is entered.
    pub entry: bool,
    /// Those by which it is plainly left. Tail calls and exceptions keep their breakpoints.
    pub exits: bool,
}

impl Cover {
    /// Whether `probe` is among them.
    pub fn takes(self, probe: &Probe) -> bool {
        match probe.role {
            _ if probe.guard.is_some() => false,
            Role::Enter => self.entry,
            Role::Leave { .. } | Role::Return => self.exits,
            _ => false,
        }
    }
}

impl<Kept: Clone> Watcher<Kept> {
    /// Takes effect with the next [`Watcher::arm`].
    pub fn set_cover(&mut self, space: SpaceId, node: NodeId, cover: Cover) {
        if let Some(space) = self.spaces.get_mut(&space) {
            space.cover(node, cover, &self.nodes);
        }
    }

    /// Follows from now on an execution that a pad saw entered, in `frame` and by the probe `entry`.
    pub fn adopt(
        &mut self,
        thread: Thread,
        frame: Address,
        (node, bias, entry): (NodeId, LoadBias, usize),
        kept: Kept,
    ) {
        let Some(space) = self.spaces.get_mut(&thread.space) else { return };
        let execution = Execution::new(node, bias, entry, kept);
        space.open(&execution, &self.nodes);
        let stack = self.stacks.entry(thread.id).or_insert_with(|| Stack::new(thread.space));
        stack.push(frame, execution);
    }

    /// No pad follows the node any more, and all that it had open has been adopted.
    pub fn take_back_from_pads(&mut self, space: SpaceId, node: NodeId) {
        if let Some(space) = self.spaces.get_mut(&space) {
            space.take_back_from_pads(node, &self.nodes);
        }
    }

    /// The nodes that have a probe at `address`.
    pub fn nodes_at(&self, space: SpaceId, address: Address) -> impl Iterator<Item = NodeId> {
        let module = Loaded::holding(self.modules(space), address);
        let sites = module.map(|it| self.nodes.sites(&it.binary, it.bias.in_file(address)));
        sites.into_iter().flatten().map(|site| site.node)
    }

    /// Sorts nodes in the order in which they are entered at one address.
    pub fn rank(&self, node: NodeId) -> impl Ord + use<Kept> {
        (outer_first(self.instance(node)), node)
    }

    /// The threads of a space that may be inside a node.
    pub fn threads(&self, space: SpaceId) -> impl Iterator<Item = ThreadId> {
        self.stacks.iter().filter(move |(_, stack)| stack.space == space).map(|(&id, _)| id)
    }

    /// A frame below which the thread has no execution of `node` open, unless it has none at all.
    pub fn deepest_open(&self, thread: ThreadId, node: NodeId) -> Option<Address> {
        let mut frames = self.stacks.get(&thread)?.frames().enumerate();
        let found = frames.find(|(index, (_, open))| {
            *index == FRAMES_SEARCHED || open.iter().any(|execution| execution.node == node)
        });
        found.map(|(_, (frame, _))| frame)
    }
}
