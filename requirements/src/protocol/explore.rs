//! A breadth-first search, so that the first example of each fault is a shortest one.

use std::collections::{BTreeMap, HashMap};

use super::Limits;
use super::automaton::{Automaton, OutOfRange, state_of};
use super::exclusive::Guard;
use super::graph::{Graph, Id};
use super::term::Open;

const PROGRESS_INTERVAL: Id = 1 << 16;

/// What a search has found.
pub(super) struct Exploration {
    pub graph: Option<Graph>,
    pub unfinished: Option<String>,
    /// By state.
    pub reached: Vec<bool>,
    /// By transition.
    pub fired: Vec<bool>,
    /// For a transition, the first one before it that fits together with it, and where.
    pub overlaps: BTreeMap<usize, (usize, Id)>,
    /// For a transition, where its `set` goes wrong; without a value if none can be computed.
    pub overflows: BTreeMap<usize, (Id, Option<OutOfRange>)>,
    /// By invariant.
    pub violations: Vec<Option<Id>>,
    /// Where no final state can be reached any more.
    pub dead_end: Option<Id>,
}

struct Search<'a> {
    automaton: &'a Automaton,
    limits: Limits,
    graph: Graph,
    moves: u32,
    /// For each transition, the first that names the same node.
    nodes: Vec<usize>,
    guards: Vec<Guard>,
    next: Vec<i64>,
    found: &'a mut Exploration,
}

pub(super) fn explore(
    automaton: &Automaton,
    limits: Limits,
    progress: &mut dyn FnMut(usize),
) -> Exploration {
    let mut found = Exploration {
        graph: None,
        unfinished: None,
        reached: vec![false; automaton.states.len()],
        fired: vec![false; automaton.rules.len()],
        overlaps: BTreeMap::new(),
        overflows: BTreeMap::new(),
        violations: vec![None; automaton.invariants.len()],
        dead_end: None,
    };
    let Some(graph) = Graph::new(automaton) else {
        return Exploration {
            unfinished: Some("its state and variables need more than 128 bits".into()),
            ..found
        };
    };
    let transitions = &automaton.protocol.transitions;
    let mut first_uses = HashMap::new();
    let nodes = transitions
        .iter()
        .enumerate()
        .map(|(index, each)| *first_uses.entry(each.node.text()).or_insert(index));
    let guards =
        transitions.iter().map(|transition| Guard::new(transition.when.as_ref())).collect();
    let mut search = Search {
        automaton,
        limits,
        graph,
        moves: 0,
        nodes: nodes.collect(),
        guards,
        next: automaton.start(),
        found: &mut found,
    };
    let unfinished = search.run(progress).err();
    let graph = Some(search.graph);
    Exploration { graph, unfinished, ..found }
}

impl Search<'_> {
    fn run(&mut self, progress: &mut dyn FnMut(usize)) -> Result<(), String> {
        let automaton = self.automaton;
        let (mut by_state, mut everywhere) = (vec![Vec::new(); automaton.states.len()], Vec::new());
        for (index, rule) in automaton.rules.iter().enumerate() {
            match &rule.from {
                Some(states) => states.iter().for_each(|&state| by_state[state].push(index)),
                None => everywhere.push(index),
            }
        }
        let mut configuration = automaton.start();
        let (mut candidates, mut fitting, mut goals) = (Vec::new(), Vec::new(), Vec::new());
        let (mut id, mut candidates_state) = (self.graph.reach(&configuration, 0, 0), None);
        while (id as usize) < self.graph.len() {
            self.graph.unpack(id, &mut configuration);
            let state = state_of(&configuration);
            self.found.reached[state] = true;
            goals.extend(automaton.states[state].is_final.then_some(id));
            for (invariant, violation) in
                automaton.invariants.iter().zip(&mut self.found.violations)
            {
                if violation.is_none() && invariant.holds(&configuration) != Ok(true) {
                    *violation = Some(id);
                }
            }
            if candidates_state.replace(state) != Some(state) {
                candidates.clone_from(&by_state[state]);
                candidates.extend(&everywhere);
                candidates.sort_unstable_by_key(|&index| (self.nodes[index], index));
            }
            let mut rest = candidates.as_slice();
            while let Some(&first) = rest.first() {
                let rivals;
                (rivals, rest) = rest.split_at(
                    rest.partition_point(|&index| self.nodes[index] == self.nodes[first]),
                );
                self.enter(rivals, id, &configuration, &mut fitting)?;
            }
            id += 1;
            if id % PROGRESS_INTERVAL == 0 {
                progress(self.graph.len());
            }
        }
        self.found.dead_end = self.graph.first_without_way_to(goals);
        Ok(())
    }

    /// Follows the entering of one node, whose transitions out of this state are `rivals`.
    fn enter(
        &mut self,
        rivals: &[usize],
        id: Id,
        configuration: &[i64],
        fitting: &mut Vec<usize>,
    ) -> Result<(), String> {
        fitting.clear();
        let mut taken_for_sure = false;
        for &index in rivals {
            let fits = self.automaton.rules[index]
                .guard
                .as_ref()
                .map_or(Ok(true), |guard| guard.holds(configuration));
            if fits == Ok(false) {
                continue;
            }
            if !fitting.is_empty() && !self.found.overlaps.contains_key(&index) {
                let rival = fitting
                    .iter()
                    .find(|&&earlier| !self.guards[earlier].excludes(&self.guards[index]));
                self.found.overlaps.extend(rival.map(|&earlier| (index, (earlier, id))));
            }
            fitting.push(index);
            if !taken_for_sure {
                self.fire(index, id, configuration)?;
            }
            taken_for_sure |= fits == Ok(true);
        }
        Ok(())
    }

    fn fire(&mut self, index: usize, id: Id, configuration: &[i64]) -> Result<(), String> {
        let (automaton, rule) = (self.automaton, &self.automaton.rules[index]);
        self.found.fired[index] = true;
        self.next.copy_from_slice(configuration);
        self.next[0] = rule.to.unwrap_or(state_of(configuration)) as i64;
        let mut free = Vec::new();
        for (variable, term) in &rule.set {
            let range = &automaton.protocol.variables[*variable].range;
            let value = match term.value(configuration) {
                Ok(value) => automaton.fit(*variable, value).map_err(Some),
                Err(Open::Undefined) => Err(None),
                Err(Open::Program) => {
                    free.push((1 + variable, range));
                    Ok(*range.start())
                }
            };
            match value {
                Ok(value) => self.next[1 + variable] = value,
                Err(fault) => {
                    self.found.overflows.entry(index).or_insert((id, fault));
                    return Ok(());
                }
            }
        }
        // What is set from the program may be anything in its range: count through all combinations.
        loop {
            self.step(index, id)?;
            let Some(turned) =
                free.iter().position(|(slot, range)| self.next[*slot] < *range.end())
            else {
                return Ok(());
            };
            self.next[free[turned].0] += 1;
            free[..turned].iter().for_each(|(slot, range)| self.next[*slot] = *range.start());
        }
    }

    fn step(&mut self, transition: usize, from: Id) -> Result<(), String> {
        if self.moves == self.limits.moves {
            return Err(format!("it has more than {} moves between states", self.limits.moves));
        }
        self.moves += 1;
        let to = self.graph.reach(&self.next, from, transition);
        if to != from && !self.automaton.protocol.final_states.is_empty() {
            self.graph.link(from, to);
        }
        if to >= self.limits.states {
            return Err(format!("it has more than {} states", self.limits.states));
        }
        Ok(())
    }
}
