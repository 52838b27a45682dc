//! The nodes that are known, and which of their probes share an address.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Index;
use std::rc::Rc;

use super::Interest;
use crate::address::FileAddress;
use crate::binary::{Binary, DieId};
use crate::placement::{Instance, Probe, Role, SourceSpan};

/// One copy of a node in one binary. Ids count up from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(usize);

impl NodeId {
    /// The id as an index, for tables of one's own.
    pub fn index(self) -> usize {
        self.0
    }
}

pub(super) struct Node {
    pub binary: Rc<Binary>,
    pub instance: Instance,
    pub interest: Interest,
    /// Counts the times that the node was disarmed, which outdates what threads noted about it.
    pub epoch: u64,
}

impl Node {
    pub fn has(&self, role: Role) -> bool {
        self.instance.probes.iter().any(|probe| probe.role == role)
    }

    /// Whether the probes that tell an entering must stand.
    pub fn needs_entry(&self) -> bool {
        match self.interest {
            Interest::None => false,
            Interest::Soon => self.has(Role::Approach) || self.has(Role::LoopBack),
            Interest::Now => true,
        }
    }
}

/// One probe of one node.
#[derive(Clone, Copy)]
pub(super) struct NodeProbe {
    pub node: NodeId,
    pub probe: usize,
}

/// Binaries are told apart by identity; each node keeps its binary alive.
type BinaryKey = *const Binary;

#[derive(Default)]
pub(super) struct Nodes {
    nodes: Vec<Node>,
    ids: HashMap<(BinaryKey, DieId, SourceSpan, bool, Option<FileAddress>), NodeId>,
    sites: HashMap<(BinaryKey, FileAddress), Vec<NodeProbe>>,
}

impl Nodes {
    pub fn add(&mut self, binary: &Rc<Binary>, instance: &Instance) -> NodeId {
        let entry = instance
            .probes
            .iter()
            .find(|probe| probe.role == Role::Enter)
            .map(|probe| probe.address);
        let key = (
            Rc::as_ptr(binary),
            instance.function,
            instance.location.clone(),
            instance.is_function,
            entry,
        );
        let next = NodeId(self.nodes.len());
        let node = *self.ids.entry(key).or_insert(next);
        if node == next {
            let interest = Interest::None;
            self.nodes.push(Node {
                binary: binary.clone(),
                instance: instance.clone(),
                interest,
                epoch: 0,
            });
            for (probe, Probe { address, .. }) in instance.probes.iter().enumerate() {
                let sites = self.sites.entry((Rc::as_ptr(binary), *address)).or_default();
                sites.push(NodeProbe { node, probe });
                sites.sort_by_key(|site| outer_first(&self.nodes[site.node.0].instance));
            }
        }
        node
    }

    /// Returns whether that is a change.
    pub fn set_interest(&mut self, node: NodeId, interest: Interest) -> bool {
        let node = &mut self.nodes[node.0];
        let changed = std::mem::replace(&mut node.interest, interest) != interest;
        node.epoch += u64::from(changed && !node.needs_entry());
        changed
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    /// The probes at an address, those of outer nodes first.
    pub fn sites(&self, binary: &Rc<Binary>, address: FileAddress) -> &[NodeProbe] {
        self.sites.get(&(Rc::as_ptr(binary), address)).map_or(&[], Vec::as_slice)
    }

    pub fn probe(&self, site: NodeProbe) -> &Probe {
        &self[site.node].instance.probes[site.probe]
    }
}

/// An inlined copy's entry follows that of its host in the debug information.
pub(super) fn outer_first(instance: &Instance) -> impl Ord + use<> {
    (
        instance.function,
        !instance.is_function,
        instance.location.start,
        Reverse(instance.location.end),
    )
}

impl Index<NodeId> for Nodes {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.0]
    }
}
