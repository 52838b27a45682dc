//! Model checking: each check is a search for a shortest execution that breaks it.

use super::analysis::{Analysis, Outcome};
use super::bounded::{DriftingLoop, drifting_loops};
use super::diagram::{Diagram, Part, members};
use super::search::{Edge, Node, Progress, search};
use super::space::{Reading, Space, Term};
use crate::Limit;
use crate::interner::Interner;
use crate::property::{Automaton, Property};
use crate::report::{Mark, Sequence};

/// In place of a term: the messages so far begin no execution.
const STRAYED: Term = Term::MAX;

/// How many times larger than a diagram its product with a check may be.
const PRODUCT_ROOM: usize = 4;

/// How far a check goes.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The most turns of a loop that is unbounded. Other loops turn freely.
    pub loop_bound: u32,
    /// The most states of a diagram.
    pub max_states: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { loop_bound: 3, max_states: 3_000_000 }
    }
}

/// A question about a diagram.
#[derive(Clone, Copy)]
pub enum Check<'a> {
    /// Does every execution satisfy the property?
    Holds(&'a Property),
    /// Is every behaviour that its actors allow, each on its own, an execution?
    NothingImplied,
    /// Is every execution one of the other diagram, without the messages that that one lacks?
    Refines(&'a Diagram),
}

/// Answers questions about one diagram, and keeps its states between them.
pub struct Checker<'a> {
    pub(super) diagram: &'a Diagram,
    pub(super) bounds: Bounds,
    pub(super) drifting: Result<Vec<DriftingLoop>, Limit>,
    space: Space,
}

impl<'a> Checker<'a> {
    /// Finds out whether the diagram is bounded, and builds no state yet.
    pub fn new(diagram: &'a Diagram, bounds: Bounds) -> Self {
        let space = Space::of_arrows(diagram, bounds.max_states);
        Self { diagram, bounds, drifting: drifting_loops(diagram), space }
    }

    /// Counts the states and makes the checks.
    pub fn analyse(&mut self, checks: &[Check<'_>], progress: Progress<'_>) -> Analysis {
        let states = self.count(progress);
        self.recover(&states);
        Analysis {
            diagram: self.diagram.name.clone(),
            actors: self.diagram.actors.len(),
            messages: self.diagram.sites.len(),
            bounded: self.drifting.as_ref().ok().map(Vec::is_empty),
            unbounded_loops: self.drifting.clone().unwrap_or_default(),
            loop_bound: self.loop_bound(),
            states: states.ok(),
            unfinished: states.err().map(|limit| limit.to_string()),
            left_out: self.diagram.left_out(),
            checks: checks.iter().map(|&check| self.check(check, progress)).collect(),
        }
    }

    /// Makes one check.
    pub fn check(&mut self, check: Check<'_>, progress: Progress<'_>) -> Outcome {
        let (name, found) = match check {
            Check::Holds(property) => (property.to_string(), self.violation(property, progress)),
            Check::NothingImplied => ("no implied scenario".to_owned(), self.implied(progress)),
            Check::Refines(other) => {
                (format!("refines {}", other.name), self.excess(other, progress))
            }
        };
        self.recover(&found);
        let outcome = Outcome { check: name, ..Outcome::default() };
        match found {
            Ok(None) => Outcome { holds: Some(true), loop_bound: self.loop_bound(), ..outcome },
            Ok(Some(sequence)) => Outcome {
                holds: Some(false),
                counterexample: Some(sequence.messages.iter().map(|m| m.label.clone()).collect()),
                sequence: Some(sequence),
                ..outcome
            },
            Err(limit) => Outcome { unfinished: Some(limit.to_string()), ..outcome },
        }
    }

    /// A full space is emptied, as the next check may find its counter-example among few states.
    fn recover<T>(&mut self, result: &Result<T, Limit>) {
        if result.is_err() {
            self.space = self.space.fresh();
        }
    }

    pub(super) fn loop_bound(&self) -> Option<u32> {
        self.drifting.iter().flatten().next().map(|_| self.bounds.loop_bound)
    }

    /// The term of `part` with its unbounded loops cut short, as one actor or all see it.
    pub(super) fn term(&mut self, part: &Part, actor: Option<usize>) -> Result<Term, Limit> {
        let (diagram, drifting) = (self.diagram, self.drifting.as_ref().map_err(|limit| *limit)?);
        let symbol = |site: usize| {
            let seen = actor.is_none_or(|actor| diagram.actors_at(site) >> actor & 1 == 1);
            seen.then_some(diagram.sites[site].arrow)
        };
        let turns = |branch: usize| {
            let found = drifting.binary_search_by_key(&branch, |drifting| drifting.branch);
            found.is_ok().then_some(self.bounds.loop_bound)
        };
        self.space.build(part, &Reading { symbol: &symbol, turns: &turns })
    }

    pub(super) fn space(&mut self) -> &mut Space {
        &mut self.space
    }

    fn room(&self, factor: usize) -> (usize, Limit) {
        (self.bounds.max_states.saturating_mul(factor), Limit::States(self.bounds.max_states))
    }

    fn count(&mut self, progress: Progress<'_>) -> Result<usize, Limit> {
        let start = (self.term(&self.diagram.root, None)?, 0);
        let found = search(start, self.room(1), progress, |(term, _), edges| {
            edges.extend(self.space.moves(term)?.iter().map(|next| (next.symbol, (next.rest, 0))));
            Ok(false)
        })?;
        Ok(found.visited)
    }

    fn violation(&mut self, property: &Property, progress: Progress<'_>) -> Counterexample {
        let (diagram, automaton) = (self.diagram, property.automaton()?);
        let letters: Vec<_> = diagram.labels.iter().map(|label| property.letter(label)).collect();
        let start = (self.term(&diagram.root, None)?, Automaton::START);
        let found = search(start, self.room(PRODUCT_ROOM), progress, |(term, state), edges| {
            if automaton.settled(state) == Some(true) {
                return Ok(false);
            }
            edges.extend(self.space.moves(term)?.iter().map(|next| {
                let state = automaton.next(state, letters[diagram.label_of(next.symbol)]);
                (next.symbol, (next.rest, state))
            }));
            Ok(self.space.may_end(term) && !automaton.accepts(state))
        })?;
        let broken = |(_, state): Node| automaton.settled(state) == Some(false);
        let notes = ["the marked message breaks the property", "it ends with the property unmet"];
        Ok(found.path.map(|path| self.drawn(&path, broken, notes)))
    }

    fn excess(&mut self, other: &Diagram, progress: Progress<'_>) -> Counterexample {
        let diagram = self.diagram;
        let theirs: foldhash::HashMap<_, _> = other.labels.iter().zip(0..).collect();
        let labels: Vec<_> = diagram.labels.iter().map(|label| theirs.get(label)).collect();
        let mut member = Membership::new(other, self.bounds);
        let start = (self.term(&diagram.root, None)?, member.space.whole(other)?);
        let found = search(start, self.room(PRODUCT_ROOM), progress, |(term, rest), edges| {
            for next in self.space.moves(term)? {
                let label = labels[diagram.label_of(next.symbol)];
                let rest = label.map_or(Ok(rest), |&label| member.after(rest, label))?;
                edges.push((next.symbol, (next.rest, rest)));
            }
            Ok(self.space.may_end(term) && !member.accepts(rest))
        })?;
        let strays = format!("{} does not allow the marked message", other.name);
        let ends = format!("{} may not end here", other.name);
        Ok(found.path.map(|path| self.drawn(&path, strayed, [&strays, &ends])))
    }

    /// Runs the actors side by side, each knowing only its own part, against the diagram.
    fn implied(&mut self, progress: Progress<'_>) -> Counterexample {
        let diagram = self.diagram;
        let own = (0..diagram.actors.len()).map(|actor| self.term(&diagram.root, Some(actor)));
        let mut crowds: Interner<Crowd> = Interner::default();
        let crowd = crowds.intern(own.collect::<Result<_, _>>()?);
        let mut member = Membership::new(diagram, self.bounds);
        let start = (crowd, member.space.whole(diagram)?);
        let (max_states, limit) = self.room(1);
        let max_crowds = max_states.saturating_mul(16) / diagram.actors.len().max(16);
        let found = search(start, (max_crowds, limit), progress, |(crowd, rest), edges| {
            let own = crowds[crowd].clone();
            for (arrow, next) in self.joint_moves(&own)? {
                let rest = member.after(rest, diagram.label_of(arrow))?;
                edges.push((arrow, (crowds.intern(next), rest)));
            }
            Ok(own.iter().all(|&term| self.space.may_end(term)) && !member.accepts(rest))
        })?;
        let notes = [
            "each actor follows the diagram, but together they leave it at the marked message",
            "each actor may stop here, but the diagram may not",
        ];
        Ok(found.path.map(|path| self.drawn(&path, strayed, notes)))
    }

    /// The arrows for which both ends are ready, each with what is then left to every actor.
    fn joint_moves(&mut self, own: &[Term]) -> Result<Vec<(u32, Crowd)>, Limit> {
        let mut offered = Vec::new();
        for &term in own {
            offered.extend(self.space.moves(term)?.iter().map(|next| next.symbol));
        }
        offered.sort_unstable();
        offered.dedup();
        let mut joint = Vec::new();
        'arrows: for arrow in offered {
            let mut next: Crowd = own.into();
            for actor in members(self.diagram.arrows[arrow as usize].actors()) {
                match self.space.after(own[actor], |symbol| symbol == arrow)? {
                    Some(rest) => next[actor] = rest,
                    None => continue 'arrows,
                }
            }
            joint.push((arrow, next));
        }
        Ok(joint)
    }

    /// Marks the first message after which all is `lost`. The notes are for when there is one, and for when not.
    fn drawn(&self, path: &[Edge], lost: impl Fn(Node) -> bool, notes: [&str; 2]) -> Sequence {
        let fault = path.iter().position(|&(_, node)| lost(node));
        let mark = |at| if Some(at) == fault { Mark::Fault } else { Mark::Plain };
        let arrows = path.iter().enumerate().map(|(at, &(arrow, _))| (arrow, mark(at)));
        let note = Some(notes[usize::from(fault.is_none())].to_owned());
        Sequence { note, ..self.diagram.sequence(arrows) }
    }
}

type Counterexample = Result<Option<Sequence>, Limit>;

/// What is left to each actor.
type Crowd = Box<[Term]>;

fn strayed((_, rest): Node) -> bool {
    rest == STRAYED
}

/// Tells whether labels spell an execution of a diagram. No loop is cut short here, so that a
/// counter-example is always a true one.
struct Membership<'a> {
    diagram: &'a Diagram,
    space: Space,
}

impl<'a> Membership<'a> {
    fn new(diagram: &'a Diagram, bounds: Bounds) -> Self {
        Self { diagram, space: Space::of_arrows(diagram, bounds.max_states) }
    }

    fn after(&mut self, rest: Term, label: usize) -> Result<Term, Limit> {
        if rest == STRAYED {
            return Ok(STRAYED);
        }
        let fits = |arrow| self.diagram.label_of(arrow) == label;
        Ok(self.space.after(rest, fits)?.unwrap_or(STRAYED))
    }

    fn accepts(&self, rest: Term) -> bool {
        rest != STRAYED && self.space.may_end(rest)
    }
}
