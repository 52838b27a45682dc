//! The probes of one node, between the events of others and its own.

use super::events::Action;
use super::zone::{Side, Zone};
use crate::placement::code::{Code, Phase, Set, members};
use crate::placement::error::Refusal;
use crate::placement::probe::Witnesses;
use crate::placement::{Probe, Role};

pub const MISSED: Refusal =
    Refusal::Unproven("some of its executions cannot be told from the code around them");
const NO_WITNESS: Refusal = Refusal::Unproven("it has no call or store that is sure to be its own");
const NO_START: Refusal = Refusal::Unproven("its start cannot be told from what comes before it");

pub struct Found {
    pub probes: Vec<Probe>,
    pub code: Set,
    /// Whether an execution that has an ordered event may go unseen.
    pub misses: bool,
    pub lacks_exits: Option<Refusal>,
    pub witnesses: Witnesses,
}

struct Finder<'a> {
    zone: &'a Zone<'a>,
    code: &'a Code,
    /// The instructions of what the node does first, if they are known.
    first: Option<Vec<usize>>,
}

pub fn find(zone: &Zone<'_>) -> Result<Found, Refusal> {
    zone.inside().next().ok_or(NO_WITNESS)?;
    let (code, finder) =
        (zone.code, Finder { zone, code: zone.code, first: zone.first_instructions() });
    let entries = finder.first.clone().unwrap_or_else(|| finder.entries());
    entries.first().ok_or(NO_START)?;
    let enter = |&index: &usize| match zone.sides[index] {
        Some(_) if !code.is_branch(index) || code.is_call(index) => {
            code.guarded_probe(index, Role::Enter)
        }
        _ => code.probe(index, Role::Enter),
    };
    let mut probes = entries.iter().map(enter).collect::<Result<Vec<_>, _>>()?;
    let keeps_apart = finder.keeps_executions_apart();
    let misses =
        !keeps_apart || finder.has_unknown_witness() || finder.can_be_bypassed(&entries, &probes);

    let region = finder.region(&entries);
    let exits = finder
        .exits(&entries, &region)
        .and_then(|it| keeps_apart.then_some(it).ok_or(Refusal::NO_END));
    probes.extend(exits.iter().flatten());
    let ends = members(&region).filter(|&index| {
        code.final_role(index).is_some()
            || code.successors[index].iter().any(|next| !region[*next] || entries.contains(next))
    });
    let last =
        zone.last_instructions().filter(|last| ends.into_iter().all(|it| last.contains(&it)));
    let at_events =
        entries.iter().filter(|&&index| zone.sides[index].is_some() && !code.is_branch(index));
    let witnesses = Witnesses {
        starts_with_call: finder.first.is_some()
            && entries.iter().all(|&index| code.is_call(index)),
        last: last.unwrap_or_default(),
        own_entries: at_events.map(|&index| code.instructions[index].address).collect(),
    };
    Ok(Found { probes, code: region, misses, lacks_exits: exits.err(), witnesses })
}

impl Finder<'_> {
    fn all(&self) -> std::ops::Range<usize> {
        0..self.code.len()
    }

    fn is_ordered(&self, index: usize) -> bool {
        self.zone.events.action(index) == Some(Action::Ordered)
    }

    fn is_inside(&self, index: usize) -> bool {
        self.zone.sides[index] == Some(Side::Inside)
    }

    /// Whether it is an event that may be the node's. Any may be while an exception is under way.
    fn may_be_own(&self, index: usize) -> bool {
        matches!(self.zone.sides[index], Some(Side::Inside | Side::Unknown))
            || self.code.phases[index] == Phase::Unwinding
    }

    /// Whether passing it shows that the node does not run.
    fn clears(&self, index: usize) -> bool {
        self.zone.sides[index] == Some(Side::Outside)
            && self.is_ordered(index)
            && self.code.instructions[index].guard.is_none()
    }

    fn after(&self, indices: impl Iterator<Item = usize>) -> Vec<usize> {
        indices.flat_map(|index| &self.code.successors[index]).copied().collect()
    }

    /// The instructions from which every way comes to one of `goals` before it comes to anything that `stops`.
    fn bound_for(&self, goals: impl Fn(usize) -> bool, stops: impl Fn(usize) -> bool) -> Set {
        let code = self.code;
        let ends =
            |index: usize| code.successors[index].is_empty() || code.final_role(index).is_some();
        let failures = self.all().filter(|&index| !goals(index) && (stops(index) || ends(index)));
        let can_fail = code.backward(failures, |index| !goals(index));
        let can_reach = code.backward(self.all().filter(|&index| goals(index)), |_| true);
        self.all().map(|index| goals(index) || can_reach[index] && !can_fail[index]).collect()
    }

    /// The last instructions at which the node has done nothing yet, and is sure to run.
    fn entries(&self) -> Vec<usize> {
        let (code, zone) = (self.code, self.zone);
        let is_sure = |index: usize| {
            code.instructions[index].guard.is_none()
                || !code.is_call(index) && code.is_branch(index)
        };
        // A plain store that was merged is nobody's witness, and could as well have been moved.
        let is_stray =
            |it: usize| !self.is_inside(it) && zone.events.action(it) == Some(Action::Store);
        let own =
            self.after(self.all().filter(|&index| self.may_be_own(index) && !is_stray(index)));
        let pads = code.pads.iter().flatten().copied();
        let may_have_begun =
            code.forward(own.into_iter().chain(pads), false, |index| !self.clears(index));
        let is_own_witness = |index: usize| self.is_inside(index) && self.is_ordered(index);
        let before_witness = self.bound_for(
            |it| is_own_witness(it) && is_sure(it),
            |it| self.is_ordered(it) && !self.is_inside(it),
        );
        let mut shows = vec![false; code.len()];
        for index in zone.inside() {
            shows[index] =
                is_own_witness(index) || before_witness[index] || zone.is_true_store(index);
        }
        let sure = self.bound_for(|it| shows[it] && is_sure(it), |it| zone.sides[it].is_some());
        let mut can_enter: Set =
            self.all().map(|it| (sure[it] || shows[it]) && !may_have_begun[it]).collect();
        // Where one way from a branch cannot be entered later, the branch is the entry for all of them.
        loop {
            let is_last = |&index: &usize| {
                zone.sides[index].is_some()
                    || code.successors[index].iter().any(|&it| !can_enter[it] || !sure[it])
            };
            let entries: Vec<_> = members(&can_enter).filter(is_last).collect();
            let early =
                self.after(entries.iter().copied().filter(|&index| zone.sides[index].is_none()));
            let covered = code.forward(early, false, |index| zone.sides[index].is_none());
            if !members(&covered).any(|index| can_enter[index]) {
                return entries;
            }
            members(&covered).for_each(|index| can_enter[index] = false);
        }
    }

    /// Whether two of the node's events that follow each other are sure to be of one execution,
    /// unless the second is what the node does first.
    fn keeps_executions_apart(&self) -> bool {
        let (code, zone) = (self.code, self.zone);
        if self.first.is_some() || !zone.can_repeat() {
            return true;
        }
        // An event that each execution has lies between the last of one and the first of the next.
        let has_certain_event = zone.certain_event().is_some();
        zone.inside().all(|index| {
            let is_passed = |at: usize| {
                !self.clears(at) && (!self.is_inside(at) || code.instructions[at].guard.is_some())
            };
            let reached = code.forward(code.successors[index].iter().copied(), false, is_passed);
            let mut next = members(&reached).filter(|&at| self.is_inside(at));
            next.all(|next| has_certain_event && zone.precedes(index, next))
        })
    }

    /// Whether the node may have an ordered event that does not show it, or run on after an exception.
    fn has_unknown_witness(&self) -> bool {
        let code = self.code;
        // Nothing but a panic comes before what the node does first.
        let may_be_first = |index: usize| {
            let Some(&first) = self.first.as_ref().and_then(|it| it.first()) else { return true };
            let is_alike = match (code.callees[index].as_ref(), code.callee_name(first)) {
                (Some(callee), Some(name)) => {
                    callee.name.as_bytes() == name || callee.is_outlined()
                }
                (Some(callee), None) => code.is_call(first) || callee.is_outlined(),
                (None, _) => code.is_call(index) == code.is_call(first),
            };
            is_alike || code.successors[index].is_empty() && !code.is_tail_call(index)
        };
        let is_unknown = |index: usize| self.zone.sides[index] == Some(Side::Unknown);
        self.all().any(|it| is_unknown(it) && self.is_ordered(it) && may_be_first(it))
            || self.catches()
    }

    fn catches(&self) -> bool {
        let unwinding = self.all().filter(|&index| self.code.phases[index] == Phase::Unwinding);
        self.after(unwinding).into_iter().any(|index| self.code.phases[index] == Phase::Normal)
    }

    /// Whether one of the node's events can follow another node's with no entry in between.
    fn can_be_bypassed(&self, entries: &[usize], probes: &[Probe]) -> bool {
        let always_enters = |index: usize| {
            entries.iter().position(|&it| it == index).is_some_and(|at| probes[at].guard.is_none())
        };
        let others = self
            .all()
            .filter(|&it| self.zone.sides[it] == Some(Side::Outside) && self.is_ordered(it));
        let starts = self.after(others).into_iter().chain([self.code.entry]);
        let reached = self.code.forward(starts, false, |index| !always_enters(index));
        members(&reached).any(|index| self.is_inside(index) && !entries.contains(&index))
    }

    /// The instructions from an entry up to the last event that may be the node's.
    fn region(&self, entries: &[usize]) -> Set {
        let starts_anew = |index: usize| self.first.is_some() && entries.contains(&index);
        let is_open = |index: usize| !self.clears(index) && !starts_anew(index);
        let own = self
            .all()
            .filter(|&it| self.zone.sides[it].is_some() && self.may_be_own(it) && is_open(it));
        let before_own = self.code.backward(own, is_open);
        let goes_on = |index: usize| before_own[index] && is_open(index);
        let reached = self.code.forward(self.after(entries.iter().copied()), false, goes_on);
        self.all()
            .map(|index| entries.contains(&index) || reached[index] && goes_on(index))
            .collect()
    }

    fn exits(&self, entries: &[usize], region: &Set) -> Result<Vec<Probe>, Refusal> {
        let code = self.code;
        let is_foreign = |index: usize| self.zone.sides[index].is_some() && !self.is_inside(index);
        // A second entry within the region would find the first execution still open.
        let returns_to_entry = |index: usize| {
            self.first.is_none()
                && self.zone.sides[index].is_some()
                && code.successors[index].iter().any(|it| entries.contains(it))
        };
        if self.catches()
            || members(region).any(|index| is_foreign(index) || returns_to_entry(index))
        {
            return Err(Refusal::NO_END);
        }
        let mut leaves = self.after(members(region));
        leaves.retain(|next| !region[*next] || self.first.is_some() && entries.contains(next));
        leaves.sort_unstable();
        leaves.dedup();
        let leaves =
            leaves.into_iter().map(|index| code.probe(index, Role::Leave { early: false }));
        let returns =
            members(region).filter_map(|it| Some(code.guarded_probe(it, code.final_role(it)?)));
        leaves.chain(returns).collect()
    }
}
