//! Finds the calls and stores that gcc moved past a marker, or shares between statements.

use std::collections::BTreeSet;

use super::proof::{Judge, Step};
use crate::placement::code::{Code, Set};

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
            let is_own = |it: &usize| owners.contains(it);
            let mut ahead: Vec<_> = code.straight_on(index).collect();
            ahead.extend(&code.successors[ahead[ahead.len() - 1]]);
            let starts =
                |&at: &usize| arrivals[at].iter().any(|it| it.vertices[1..].iter().any(is_own));
            let early = ahead[1..].iter().position(starts).map(|at| &ahead[1..=at + 1]);
            let behind: Vec<_> = code.straight_back(index).collect();
            let ends = |&at: &usize| arrivals[at].iter().any(|it| it.vertices.iter().any(is_own));
            let late = behind.iter().position(ends).map(|at| &behind[..=at]);
            let near = [early.unwrap_or_default(), late.unwrap_or_default()].concat();
            // Two calls of one function may share their instruction, which then serves each in its turn.
            let name = code.callee_name(index);
            let is_shared = graph.vertices[vertex].text.calls.iter().any(|it| Some(&**it) == name);
            if near.is_empty() && is_shared {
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
            if near.is_empty() || is_join(code, &behind, late) {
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

/// Whether the search for a late effect's statement ended where several ways meet.
fn is_join(code: &Code, behind: &[usize], late: Option<&[usize]>) -> bool {
    late.is_some_and(|late| late.len() == behind.len())
        && behind.last().is_some_and(|&first| code.predecessors[first].len() > 1)
}
