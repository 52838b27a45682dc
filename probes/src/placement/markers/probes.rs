//! The probes of one node, from the steps that enter and leave its vertices.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::proof::{Proof, Step};
use crate::isa::Flow;
use crate::placement::code::{Code, Set};
use crate::placement::error::Refusal;
use crate::placement::{Probe, Role};

const SUSPECT: Refusal =
    Refusal::Unproven("the branch that leads to it was removed, copied or merged");
const MISSED: Refusal = Refusal::Unproven("some of its executions leave no trace");
const CROSSED: Refusal =
    Refusal::Unproven("a call or a volatile store was moved across its border");
const SHARED: Refusal = Refusal::Unproven("it shares its first instruction with other code");
const EMPTY: Refusal = Refusal::Unproven("it was left no instruction of its own");

pub struct Found {
    pub probes: Vec<Probe>,
    pub code: Set,
    /// Why executions may be missed.
    pub gap: Option<Refusal>,
    pub lacks_exits: Option<Refusal>,
}

/// With `declares`, each exit is the normal end of a declaration.
pub fn find(
    code: &Code,
    proof: &Proof,
    node: &Range<usize>,
    declares: bool,
) -> Result<Found, Refusal> {
    if proof.misleading[node.start] && !proof.is_cleared(node.start) {
        return Err(SUSPECT);
    }
    if node.clone().skip(1).flat_map(|it| &proof.before[it]).any(|from| !node.contains(from)) {
        return Err(Refusal::SeveralEntries);
    }
    let (mut probes, gap) = entries(code, proof, node)?;
    let exits = exits(code, proof, node, declares);
    probes.extend(exits.iter().flatten());
    let mut inside = vec![false; code.len()];
    let within = proof.steps.iter().filter(|step| node.contains(&step.last()));
    within.filter_map(|step| step.to).for_each(|index| inside[index] = true);
    // A marker that does not follow from the source may lie past the start, as a loop's test does.
    let skips_start =
        |it: &[usize]| !node.contains(&it[0]) && node.contains(&it[1]) && it[1] != node.start;
    let is_missed = (proof.missed[node.start] || proof.suspect[node.start])
        && !proof.is_cleared(node.start)
        || proof.steps.iter().any(|it| it.vertices.windows(2).any(skips_start));
    let gap = gap.or(is_missed.then_some(MISSED));
    Ok(Found { probes, code: inside, gap, lacks_exits: exits.err() })
}

fn entries(
    code: &Code,
    proof: &Proof,
    node: &Range<usize>,
) -> Result<(Vec<Probe>, Option<Refusal>), Refusal> {
    let enters =
        |step: &Step| step.entering(node).is_some_and(|at| step.leaving(node, at).is_none());
    let (mut gap, mut targets) = (None, BTreeSet::new());
    for step in proof.steps.iter().filter(|step| step.entering(node).is_some()) {
        match step.to.filter(|_| enters(step)) {
            Some(to) if proof.order.crossed[to] => gap = Some(CROSSED),
            Some(to) => drop(targets.insert(to)),
            None => gap = Some(EMPTY),
        }
    }
    // For each edge to those instructions, whether it may enter the node and whether it may not.
    let mut edges = BTreeMap::<_, (bool, bool)>::new();
    for step in &proof.steps {
        if let Some(to) = step.to.filter(|to| targets.contains(to)) {
            let (does, does_not) = edges.entry((to, step.from)).or_default();
            *if enters(step) { does } else { does_not } = true;
        }
    }
    let needs_approach = edges.values().any(|&(_, does_not)| does_not);
    let mut probes = Vec::new();
    for (&(to, from), &(_, does_not)) in edges.iter().filter(|(_, (does, _))| *does) {
        let approach = match from {
            _ if !needs_approach => Ok(None),
            Some(from) if !does_not => approach(code, from, to).map(Some),
            _ => Err(SHARED),
        };
        match approach {
            Ok(approach) => {
                probes.extend([code.probe(to, Role::Enter)?].into_iter().chain(approach))
            }
            Err(refusal) => gap = Some(refusal),
        }
    }
    let mut seen = std::collections::HashSet::new();
    probes.retain(|probe| seen.insert((probe.address, probe.role, probe.guard)));
    if probes.is_empty() { Err(gap.unwrap_or(EMPTY)) } else { Ok((probes, gap)) }
}

/// A probe at `from` that counts just if control goes on to `to`.
fn approach(code: &Code, from: usize, to: usize) -> Result<Probe, Refusal> {
    let (instruction, probe) = (&code.instructions[from], code.probe(from, Role::Approach)?);
    let falls = instruction.end() == code.instructions[to].address;
    match instruction.flow {
        Flow::Next => Ok(probe),
        Flow::Call(_) if code.pads[from].is_none() => Ok(probe),
        Flow::Jump(_) if !code.is_branch(from) && code.final_role(from).is_none() => Ok(probe),
        Flow::Jump(_) | Flow::Return => {
            let guard = instruction.guard.ok_or(SHARED)?;
            Ok(Probe { guard: Some(if falls { guard.negated() } else { guard }), ..probe })
        }
        _ => Err(SHARED),
    }
}

fn exits(
    code: &Code,
    proof: &Proof,
    node: &Range<usize>,
    declares: bool,
) -> Result<Vec<Probe>, Refusal> {
    let is_beyond = |vertex: &usize| !node.contains(vertex) || *vertex == node.start;
    let mut beyond =
        node.clone().flat_map(|it| &proof.graph.vertices[it].next).filter(|it| is_beyond(it));
    let intrudes = |&(vertex, owner): &(usize, Option<usize>)| {
        node.contains(&vertex) != owner.is_some_and(|owner| node.contains(&owner))
    };
    if beyond.any(|&vertex| !proof.is_sure(vertex)) || proof.order.intrusions.iter().any(intrudes) {
        return Err(Refusal::NO_END);
    }
    let (mut leaves, mut returns, mut stays) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for step in proof.steps.iter().filter(|step| node.contains(&step.vertices[0])) {
        match (step.leaving(node, 0), step.to) {
            (Some(at), _) if !proof.is_sure(step.vertices[at]) => return Err(Refusal::NO_END),
            (Some(_), Some(to)) if proof.order.crossed[to] => return Err(CROSSED),
            (Some(_), Some(to)) => drop(leaves.insert(to)),
            (Some(_), None) => returns.extend(step.from),
            (None, _) if step.uncertain.iter().any(is_beyond) => return Err(Refusal::NO_END),
            (None, to) => stays.extend(to),
        }
    }
    // A probe cannot tell by which edge it is reached, and leaves the node whenever that is open.
    if !leaves.is_disjoint(&stays) {
        return Err(Refusal::NO_END);
    }
    let leaves = leaves.into_iter().map(|to| code.probe(to, Role::Leave { early: !declares }));
    let returns =
        returns.into_iter().filter_map(|it| Some(code.guarded_probe(it, code.final_role(it)?)));
    leaves.chain(returns).collect()
}
