//! Turns breakpoint hits into the entering and leaving of nodes.
//!
//! The [`Watcher`] arms only what is wanted, and pairs each entering with its own exit, per thread
//! and frame. What an event means is up to its [`Observer`].

mod futures;
mod hit;
mod marks;
mod nodes;
mod pads;
mod space;
mod stack;
mod unwinding;
mod writes;

use std::collections::HashMap;
use std::rc::Rc;

use crate::address::{Address, LoadBias};
use crate::binary::Binary;
use crate::machine::Register;
use crate::placement::Instance;
use crate::target::{SpaceId, Target, TargetError, Thread, ThreadId};

use hit::Hit;
pub use marks::Mark;
pub use nodes::NodeId;
use nodes::Nodes;
pub use pads::Cover;
pub use space::Loaded;
use space::Space;
use stack::Stack;
pub use writes::{Cause, Change, Lost, Places};

/// How much the enterings of a node matter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    /// Not at all: the node costs nothing.
    #[default]
    None,
    /// Not yet, but any event may change that. A node that starts with a loop is already tracked,
    /// so that a turn of the loop is not taken for an entering.
    Soon,
    /// Each one is reported.
    Now,
}

/// A thread that stands at a node's probe.
pub struct Event<'a> {
    /// The target that holds the thread.
    pub target: &'a mut dyn Target,
    /// Who is executing the node.
    pub thread: Thread,
    /// Which node.
    pub node: NodeId,
    /// Which of the node's probes. Where an exit has none of its own, the one by which it was entered.
    pub probe: usize,
    /// The bias of the module that holds the node.
    pub bias: LoadBias,
    /// Everything that is loaded in the thread's address space.
    pub modules: &'a [Loaded],
}

/// What an [`Observer`] wants of an execution that has just begun.
pub struct Entering<Kept> {
    /// Report its end, and hand this back then.
    pub follow: Option<Kept>,
    /// Return from the function at once, with these registers set.
    pub skip: Option<Vec<(Register, u128)>>,
}

/// How an execution ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// By its end or an early exit.
    Left,
    /// By [`Entering::skip`]. The thread stands in the caller.
    Skipped,
    /// By an exception, a panic or `longjmp`.
    Threw,
    /// Unseen, for this reason. The thread is somewhere else by now.
    Lost(String),
}

/// Receives the events of nodes.
pub trait Observer {
    /// What the observer keeps for each execution that it follows. A `fork` copies it.
    type Kept: Clone;

    /// A node was entered. Events at one address can change what is wanted, so this is called for
    /// every node there, armed or not.
    fn entered(&mut self, event: Event<'_>) -> Entering<Self::Kept>;

    /// An execution that was followed has ended.
    fn exited(&mut self, event: Event<'_>, kept: Self::Kept, exit: Exit);

    /// Enterings of this node may be missed.
    fn blinded(&mut self, node: NodeId, reason: &str);
}

/// The nodes under watch, their breakpoints, and the executions that are under way.
pub struct Watcher<Kept> {
    nodes: Nodes,
    spaces: HashMap<SpaceId, Space>,
    stacks: HashMap<ThreadId, Stack<Kept>>,
    suspended: HashMap<SpaceId, futures::Suspended<Kept>>,
}

impl<Kept> Default for Watcher<Kept> {
    fn default() -> Self {
        let (spaces, stacks, suspended) = Default::default();
        Self { nodes: Nodes::default(), spaces, stacks, suspended }
    }
}

impl<Kept: Clone> Watcher<Kept> {
    /// Makes a node known. The same code always gets the same id, however it was named.
    pub fn add(&mut self, binary: &Rc<Binary>, instance: &Instance) -> NodeId {
        self.nodes.add(binary, instance)
    }

    /// The code of a node.
    pub fn instance(&self, node: NodeId) -> &Instance {
        &self.nodes[node].instance
    }

    /// Takes effect with the next [`Watcher::arm`].
    pub fn set_interest(&mut self, node: NodeId, interest: Interest) {
        if self.nodes.set_interest(node, interest) {
            for space in self.spaces.values_mut() {
                space.refresh(node, &self.nodes);
            }
        }
    }

    /// What is loaded in an address space.
    pub fn modules(&self, space: SpaceId) -> &[Loaded] {
        self.spaces.get(&space).map_or(&[], Space::modules)
    }

    /// Asks for a breakpoint that serves no node, or gives it up. A copy of the space does not inherit it.
    pub fn keep_breakpoint(&mut self, space: SpaceId, address: Address, is_kept: bool) {
        if let Some(space) = self.spaces.get_mut(&space) {
            if is_kept { space.retain(address) } else { space.release(address) }
        }
    }

    /// An address space is new, or holds other modules now.
    pub fn load(&mut self, target: &dyn Target, space: SpaceId, modules: Vec<Loaded>) {
        let frugal = target.breakpoint_budget().is_some();
        self.spaces.entry(space).or_insert_with(|| Space::new(frugal)).load(modules, &self.nodes);
    }

    /// The child goes on inside the nodes that its parent was in, and leaves them too.
    pub fn fork(&mut self, parent: ThreadId, from: SpaceId, child: Thread) {
        if child.space != from
            && let Some(copy) = self.spaces.get(&from).map(|space| space.fork(&self.nodes))
        {
            self.spaces.insert(child.space, copy);
            self.fork_futures(from, child.space);
        }
        if let (Some(space), Some(stack)) =
            (self.spaces.get_mut(&child.space), self.stacks.get(&parent))
        {
            let stack = stack.copy_for(child.space);
            stack.executions().for_each(|execution| space.open(execution, &self.nodes));
            self.stacks.insert(child.id, stack);
        }
    }

    /// Marks all that is open in a new process as begun by its parent.
    pub fn inherit(&mut self, child: ThreadId) {
        self.stacks.get_mut(&child).into_iter().for_each(Stack::mark_inherited);
    }

    /// Forgets a thread. Returns what was kept for the executions that it began and will never end.
    pub fn thread_ended(&mut self, thread: ThreadId) -> Vec<Kept> {
        let Some(stack) = self.stacks.remove(&thread) else { return Vec::new() };
        if let Some(space) = self.spaces.get_mut(&stack.space) {
            stack.executions().for_each(|execution| space.close(execution, &self.nodes));
            stack.landings().for_each(|landing| space.release(landing.address));
        }
        stack.into_begun().collect()
    }

    /// The same for an address space, with the threads that are left in it.
    pub fn space_ended(&mut self, space: SpaceId) -> Vec<Kept> {
        self.spaces.remove(&space);
        let gone = self.stacks.extract_if(|_, stack| stack.space == space);
        gone.flat_map(|(_, stack)| stack.into_begun()).collect()
    }

    /// The same for all threads, at the end of the run.
    pub fn run_ended(&mut self) -> Vec<Kept> {
        self.stacks.drain().flat_map(|(_, stack)| stack.into_begun()).collect()
    }

    /// Reports what a breakpoint hit means. Call [`Watcher::arm`] before the thread goes on.
    pub fn hit(
        &mut self,
        target: &mut dyn Target,
        thread: Thread,
        address: Address,
        observer: &mut impl Observer<Kept = Kept>,
    ) -> Result<(), TargetError> {
        let Some(space) = self.spaces.get_mut(&thread.space) else { return Ok(()) };
        let stack = self.stacks.entry(thread.id).or_insert_with(|| Stack::new(thread.space));
        if stack.space != thread.space {
            *stack = Stack::new(thread.space);
        }
        let switches = matches!(space.hook(address), Some(unwinding::Hook::Switch));
        stack.has_switched |= switches;
        let suspended = self.suspended.entry(thread.space).or_default();
        Hit { target, thread, nodes: &self.nodes, space, stack, suspended, observer }
            .handle(address)?;
        if switches {
            self.doubt_coroutines(thread, observer);
        }
        Ok(())
    }

    /// `thread` may be about to go on with an execution that another thread began.
    fn doubt_coroutines(&self, thread: Thread, observer: &mut impl Observer<Kept = Kept>) {
        const REASON: &str = "coroutines run on several threads, so it may end on another one";
        let others = self.stacks.iter().filter(|&(&id, stack)| {
            id != thread.id && stack.space == thread.space && stack.has_switched
        });
        for execution in others.flat_map(|(_, stack)| stack.executions()) {
            observer.blinded(execution.node, REASON);
        }
    }

    /// Sets and clears breakpoints, so that exactly those stand that are needed now.
    pub fn arm(
        &mut self,
        target: &mut dyn Target,
        observer: &mut impl Observer<Kept = Kept>,
    ) -> Result<(), TargetError> {
        for (&id, space) in &mut self.spaces {
            for (node, reason) in space.arm(target, id)? {
                observer.blinded(node, &reason);
            }
        }
        Ok(())
    }
}
