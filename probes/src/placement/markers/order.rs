//! Finds the calls and stores that gcc moved past a marker, or shares between statements.

use std::collections::BTreeSet;

use super::proof::{Judge, Step};
use super::walk::Walk;
use crate::placement::code::{Code, Set, members};

pub struct Order {
    /// The instructions whose markers a call or a volatile store has crossed.
    pub crossed: Set,
    /// Each other store that has crossed markers, with their instructions.
    pub moved: Vec<(usize, Vec<usize>)>,
    /// A vertex during which such an effect of another one happens, and that one if it is known.
    pub intrusions: BTreeSet<(usize, Option<usize>)>,
    /// Each effect that happens during a vertex that it does not belong to, with that vertex.
    pub misplaced: BTreeSet<(usize, usize)>,
}

pub fn check(judge: &mut Judge<'_>, steps: &[Step], is_volatile: &dyn Fn(usize) -> bool) -> Order {
    let (walk, code, graph) = (judge.walk, judge.walk.code, judge.walk.graph);
    let mut arrivals = vec![Vec::new(); code.len()];
    steps
        .iter()
        .filter_map(|step| step.to.zip(Some(step)))
        .for_each(|(to, step)| arrivals[to].push(step));
    let (moved, intrusions, misplaced) = Default::default();
    let mut order = Order { crossed: vec![false; code.len()], moved, intrusions, misplaced };
    for (index, owners) in walk.effects.iter().enumerate().filter_map(|(at, it)| Some((at, (*it)?)))
    {
        let running: BTreeSet<_> = arrivals[index].iter().map(|step| step.last()).collect();
        for vertex in running.into_iter().filter(|vertex| !owners.contains(vertex)) {
            let mut ahead: Vec<_> = code.straight_on(index).collect();
            let line = ahead.len();
            ahead.extend(&code.successors[ahead[line - 1]]);
            let early =
                start_ahead(&arrivals, &ahead, line, vertex, owners).map(|at| &ahead[1..=at]);
            let behind: Vec<_> = code.straight_back(index).collect();
            let late = end_behind(&arrivals, &behind, vertex, owners).map(|at| &behind[..=at]);
            let near = [early.unwrap_or_default(), late.unwrap_or_default()].concat();
            // Two calls of one function may share their instruction, which then serves each in its turn.
            if near.is_empty() && is_still_due(walk, &arrivals, index, vertex) {
                continue;
            }
            order.misplaced.insert((index, vertex));
            let owner = owners.first().copied();
            let statement = owner.filter(|&owner| graph.vertices[owner].node.is_some());
            if !code.is_call(index) && !is_volatile(index) {
                if let Some(owner) = statement.filter(|_| near.is_empty()) {
                    judge.missed[owner] = true;
                }
                order.moved.push((index, if near.is_empty() { ahead } else { near }));
                continue;
            }
            near.iter().for_each(|&at| order.crossed[at] = true);
            // An effect that was only moved is accounted for, unless other ways share it too.
            let ends_in_branch = ahead.len() > line + 1;
            let is_above_branch = ends_in_branch && early.is_some_and(|it| it.len() >= line);
            if near.is_empty() || is_above_branch || is_join(code, &behind, late) {
                // Each way on may have had it as its first effect.
                let is_idle =
                    |at: usize| walk.effects[at].is_none() || !code.is_call(at) && !is_volatile(at);
                if ends_in_branch && ahead[1..line].iter().all(|&at| is_idle(at)) {
                    let before = code.forward(ahead[line..].iter().copied(), false, is_idle);
                    members(&before).for_each(|at| order.crossed[at] = true);
                }
                judge.miss_calls_after(vertex, code.callee_name(index));
                order.intrusions.insert((vertex, owner));
                if let Some(owner) = statement {
                    let end = judge.meetings.common(judge.meetings.after(vertex), owner);
                    judge.confuse(&graph.vertices[vertex].next, &[owner], end);
                    (judge.suspect[vertex], judge.missed[owner]) = (true, true);
                }
            }
        }
    }
    order
}

/// Whether `vertex` is sure to call the function that the instruction `call` does, and has not yet.
fn is_still_due(walk: &Walk<'_>, arrivals: &[Vec<&Step>], call: usize, vertex: usize) -> bool {
    let (code, text) = (walk.code, &walk.graph.vertices[vertex].text);
    let Some(name) = code.callee_name(call) else { return false };
    let is_sure = !text.chooses && (!text.has_macro || text.always_calls && text.calls.len() == 1);
    let has_called = || {
        let is_running = |at: usize| arrivals[at].iter().any(|it| it.last() == vertex);
        let before = code.backward(code.predecessors[call].iter().copied(), is_running);
        members(&before)
            .any(|at| at != call && is_running(at) && code.callee_name(at) == Some(name))
    };
    is_sure && text.calls.iter().any(|it| **it == *name) && !has_called()
}

/// Where in `ahead` one of `owners` starts, for an execution that is in `vertex` at its first
/// instruction. The first `line` of them follow one another, and the rest follow the last of those.
fn start_ahead(
    arrivals: &[Vec<&Step>],
    ahead: &[usize],
    line: usize,
    vertex: usize,
    owners: &[usize],
) -> Option<usize> {
    let mut running = BTreeSet::from([vertex]);
    (1..ahead.len()).find(|&at| {
        let from = Some(ahead[at.min(line) - 1]);
        let steps = arrivals[ahead[at]].iter();
        let steps: Vec<_> =
            steps.filter(|it| it.from == from && running.contains(&it.vertices[0])).collect();
        if at < line {
            running = steps.iter().map(|it| it.last()).collect();
        }
        steps.iter().any(|it| it.vertices[1..].iter().any(|it| owners.contains(it)))
    })
}

/// Where in `behind` such an execution was last in one of `owners`. That another one was tells nothing.
fn end_behind(
    arrivals: &[Vec<&Step>],
    behind: &[usize],
    vertex: usize,
    owners: &[usize],
) -> Option<usize> {
    let mut running = BTreeSet::from([vertex]);
    behind.iter().position(|&at| {
        let steps: Vec<_> = arrivals[at].iter().filter(|it| running.contains(&it.last())).collect();
        running = steps.iter().map(|it| it.vertices[0]).collect();
        steps.iter().any(|it| it.vertices.iter().any(|it| owners.contains(it)))
    })
}

/// Whether the search for a late effect's statement ended where several ways meet.
fn is_join(code: &Code, behind: &[usize], late: Option<&[usize]>) -> bool {
    late.is_some_and(|late| late.len() == behind.len())
        && behind.last().is_some_and(|&first| code.predecessors[first].len() > 1)
}
