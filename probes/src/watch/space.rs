//! One address space: what is loaded in it, and which breakpoints it needs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::nodes::{NodeId, Nodes};
use super::stack::{Execution, TailCall};
use super::unwinding::{self, Hook};
use super::{Cover, Interest, Mark};
use crate::address::{Address, LoadBias};
use crate::binary::Binary;
use crate::machine::ReadError;
use crate::placement::{Probe, Role};
use crate::target::{SpaceId, Target, TargetError};

/// A binary in an address space.
#[derive(Clone)]
pub struct Loaded {
    /// The file.
    pub binary: Rc<Binary>,
    /// How far it was moved.
    pub bias: LoadBias,
}

impl Loaded {
    /// The module that has code at `address`.
    pub fn holding(modules: &[Self], address: Address) -> Option<&Self> {
        modules.iter().find(|module| module.binary.is_code(module.bias.in_file(address)))
    }
}

/// A reason for a set of breakpoints.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Entry(NodeId),
    Exits(NodeId),
    Unwinding,
}

#[derive(Default)]
pub(super) struct Space {
    /// Breakpoints are scarce: a node's exits are armed only while it is open.
    frugal: bool,
    modules: Vec<Loaded>,
    hooks: HashMap<Address, Hook>,
    purposes: HashMap<Purpose, Vec<Address>>,
    /// How many [`Purpose::Exits`] there are.
    followed: usize,
    open: HashMap<NodeId, usize>,
    /// How many of those have made a tail call, and so will pass no exit.
    waiting: HashMap<NodeId, usize>,
    covers: HashMap<NodeId, Cover>,
    /// The nodes that may be open without our knowing, since a pad has followed them.
    followed_in_pads: HashSet<NodeId>,
    pub marks: HashSet<(Address, Mark)>,
    /// For each address, how many purposes and threads need it.
    needed: HashMap<Address, usize>,
    planted: HashSet<Address>,
    /// Where `planted` may differ from `needed`.
    unsettled: BTreeSet<Address>,
}

impl Space {
    pub fn new(frugal: bool) -> Self {
        Self { frugal, ..Self::default() }
    }

    pub fn modules(&self) -> &[Loaded] {
        &self.modules
    }

    pub fn hook(&self, address: Address) -> Option<Hook> {
        self.hooks.get(&address).copied()
    }

    pub fn load(&mut self, modules: Vec<Loaded>, nodes: &Nodes) {
        for address in std::mem::take(&mut self.purposes).into_values().flatten() {
            self.release(address);
        }
        self.followed = 0;
        self.hooks = modules.iter().flat_map(unwinding::hooks).collect();
        let unloaded = self.marks.extract_if(|&(at, _)| Loaded::holding(&modules, at).is_none());
        unloaded.collect::<Vec<_>>().into_iter().for_each(|(address, _)| self.release(address));
        self.modules = modules;
        nodes.ids().for_each(|node| self.refresh(node, nodes));
    }

    /// The space of a child. Other threads may have changed breakpoints since it was copied, so
    /// each is set or cleared again.
    pub fn fork(&self, nodes: &Nodes) -> Self {
        let mut child = Self {
            planted: self.planted.clone(),
            unsettled: self.planted.iter().copied().collect(),
            followed_in_pads: self.followed_in_pads.clone(),
            ..Self::new(self.frugal)
        };
        child.load(self.modules.clone(), nodes);
        self.marks.iter().for_each(|&(address, mark)| child.set_mark(address, mark, true));
        child.planted.retain(|address| !child.needed.contains_key(address));
        child
    }

    pub fn open<Kept>(&mut self, execution: &Execution<Kept>, nodes: &Nodes) {
        *self.open.entry(execution.node).or_default() += 1;
        self.refresh(execution.node, nodes);
        execution.poll.inspect(|poll| self.retain(poll.returns_to));
        if let Some(tail_call) = execution.tail_call {
            self.wait(execution.node, tail_call, nodes);
        }
    }

    /// An open execution has made a tail call.
    pub fn wait(&mut self, node: NodeId, tail_call: TailCall, nodes: &Nodes) {
        *self.waiting.entry(node).or_default() += 1;
        tail_call.breakpoints().for_each(|address| self.retain(address));
        self.refresh(node, nodes);
    }

    pub fn close<Kept>(&mut self, execution: &Execution<Kept>, nodes: &Nodes) {
        let one_less = |count: &mut usize| *count = count.saturating_sub(1);
        self.open.entry(execution.node).and_modify(one_less);
        execution.poll.inspect(|poll| self.release(poll.returns_to));
        if let Some(tail_call) = execution.tail_call {
            self.waiting.entry(execution.node).and_modify(one_less);
            tail_call.breakpoints().for_each(|address| self.release(address));
        }
        self.refresh(execution.node, nodes);
    }

    /// Leaves to a pad the probes that it covers, and takes back the others.
    pub fn cover(&mut self, id: NodeId, cover: Cover, nodes: &Nodes) {
        if self.covers.insert(id, cover).unwrap_or_default() == cover {
            return;
        }
        self.followed_in_pads.extend(cover.exits.then_some(id));
        self.followed -= usize::from(self.purposes.contains_key(&Purpose::Exits(id)));
        for purpose in [Purpose::Entry(id), Purpose::Exits(id)] {
            self.serve(purpose, false, |_| Vec::new());
        }
        self.refresh(id, nodes);
    }

    pub fn take_back_from_pads(&mut self, id: NodeId, nodes: &Nodes) {
        self.followed_in_pads.remove(&id);
        self.refresh(id, nodes);
    }

    /// Works out again which of a node's probes are needed.
    pub fn refresh(&mut self, id: NodeId, nodes: &Nodes) {
        let node = &nodes[id];
        let had_exits = self.purposes.contains_key(&Purpose::Exits(id));
        let count = |counts: &HashMap<NodeId, usize>| counts.get(&id).copied().unwrap_or(0);
        let is_open = count(&self.open) > count(&self.waiting);
        let cover = self.covers.get(&id).copied().unwrap_or_default();
        let will_reopen = !self.frugal && !cover.entry && node.interest == Interest::Now;
        let needs_exits =
            is_open || self.followed_in_pads.contains(&id) || had_exits && will_reopen;
        let addresses = |space: &Self, of_entry: bool| {
            let is_entry = |role| matches!(role, Role::Approach | Role::LoopBack | Role::Enter);
            let is_needed =
                |probe: &&Probe| is_entry(probe.role) == of_entry && !cover.takes(probe);
            let probes = node.instance.probes.iter().filter(is_needed);
            let copies =
                space.modules.iter().filter(|module| Rc::ptr_eq(&module.binary, &node.binary));
            copies
                .flat_map(|module| probes.clone().map(|probe| module.bias.loaded(probe.address)))
                .collect()
        };
        self.serve(Purpose::Entry(id), node.needs_entry(), |space| addresses(space, true));
        self.serve(Purpose::Exits(id), needs_exits, |space| addresses(space, false));
        self.followed = self.followed + usize::from(needs_exits) - usize::from(had_exits);
        self.serve(Purpose::Unwinding, self.followed > 0, |space| {
            space.hooks.keys().copied().collect()
        });
    }

    fn serve(
        &mut self,
        purpose: Purpose,
        wanted: bool,
        addresses: impl FnOnce(&Self) -> Vec<Address>,
    ) {
        if wanted == self.purposes.contains_key(&purpose) {
            return;
        }
        if let Some(addresses) = self.purposes.remove(&purpose) {
            addresses.into_iter().for_each(|address| self.release(address));
        } else {
            let addresses = addresses(self);
            addresses.iter().for_each(|&address| self.retain(address));
            self.purposes.insert(purpose, addresses);
        }
    }

    pub fn set_mark(&mut self, address: Address, mark: Mark, wanted: bool) {
        if wanted && self.marks.insert((address, mark)) {
            self.retain(address);
        } else if !wanted && self.marks.remove(&(address, mark)) {
            self.release(address);
        }
    }

    pub fn retain(&mut self, address: Address) {
        *self.needed.entry(address).or_default() += 1;
        self.unsettled.insert(address);
    }

    pub fn release(&mut self, address: Address) {
        match self.needed.get_mut(&address) {
            Some(count) if *count > 1 => *count -= 1,
            _ => {
                self.needed.remove(&address);
                self.unsettled.insert(address);
            }
        }
    }

    /// Brings the target in line, and returns the nodes that lack a breakpoint, with the reason.
    pub fn arm(
        &mut self,
        target: &mut dyn Target,
        id: SpaceId,
    ) -> Result<Vec<(NodeId, String)>, TargetError> {
        let mut blind = Vec::new();
        if self.unsettled.is_empty() {
            return Ok(blind);
        }
        let (set, clear): (Vec<_>, Vec<_>) = std::mem::take(&mut self.unsettled)
            .into_iter()
            .partition(|address| self.needed.contains_key(address));
        // Clearing first frees comparators.
        for address in clear {
            if self.planted.remove(&address) {
                unless_gone(target.clear_breakpoint(id, address))?;
            }
        }
        for address in set {
            if self.planted.contains(&address) {
                continue;
            }
            match unless_gone(target.set_breakpoint(id, address)) {
                Ok(()) => drop(self.planted.insert(address)),
                Err(
                    error @ (TargetError::OutOfBreakpoints(_) | TargetError::Breakpoint { .. }),
                ) => {
                    blind.extend(
                        self.depending_on(address)
                            .into_iter()
                            .map(|node| (node, error.to_string())),
                    );
                }
                Err(error) => return Err(error),
            }
        }
        Ok(blind)
    }

    fn depending_on(&self, address: Address) -> BTreeSet<NodeId> {
        let owners = self.purposes.iter().filter(|(_, addresses)| addresses.contains(&address));
        let own: BTreeSet<_> = owners
            .filter_map(|(purpose, _)| match purpose {
                Purpose::Entry(node) | Purpose::Exits(node) => Some(*node),
                Purpose::Unwinding => None,
            })
            .collect();
        if !own.is_empty() && !self.hooks.contains_key(&address) {
            return own;
        }
        // A hook, a landing or a return address may serve any open node.
        self.open
            .iter()
            .filter(|(_, count)| **count > 0)
            .map(|(node, _)| *node)
            .chain(own)
            .collect()
    }
}

/// A process may die at any moment; its end is reported by the next stop.
fn unless_gone(result: Result<(), TargetError>) -> Result<(), TargetError> {
    match result {
        Err(TargetError::Access(ReadError::Gone)) => Ok(()),
        result => result,
    }
}
