//! The trace model. A state is a term: what is left of the diagram.
//!
//! Weak sequencing lets a message overtake an earlier part if that part can do without the message's
//! actors. Overtaking commits the earlier part to doing so, which is how all actors come to make one
//! choice. Terms are shared and their moves are cached, so a state costs about as much as its
//! outermost operator.

mod construct;
mod critical;

use std::ops::Range;

use foldhash::HashMap;

use super::diagram::{Actors, Diagram};
use crate::Limit;
use crate::interner::Interner;

const MOVES_PER_TERM: usize = 5;

pub(crate) type Term = u32;

/// Nothing is left.
pub(super) const DONE: Term = 0;

/// A message that may come next, and what is left after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Move {
    pub(crate) symbol: u32,
    pub(crate) rest: Term,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Shape {
    Done,
    Message(u32),
    /// Weak sequencing as written, kept as a balanced tree.
    Sequence(Term, Term),
    /// Weak sequencing of the turns of a loop, kept as a list so that equal neighbours can be counted.
    Turns(Term, Term),
    Either(Term, Term),
    Both(Term, Term),
    Loop(Term),
    /// In weak sequence, at least twice.
    Times(Term, u32),
    /// A critical region that has not begun, and the number of its set of actors.
    Critical(Term, u32),
    /// What is left of one that has begun.
    Entered(Term, u32),
}

#[derive(Clone, Copy)]
struct Facts {
    shape: Shape,
    /// The actors of some execution, and of every execution.
    may: Actors,
    must: Actors,
    /// The length of the shortest execution.
    shortest: u32,
    depth: u16,
    /// Whether it holds a critical region that has begun.
    entered: bool,
    /// Where its moves are kept, once they are known.
    moves: Option<(u32, u32)>,
}

/// How [`Space::build`] reads a diagram.
pub(crate) struct Reading<'a> {
    /// The symbol of a site, or `None` to leave the message out.
    pub(super) symbol: &'a dyn Fn(usize) -> Option<u32>,
    /// The most turns of the loop with this branch, if it is cut short.
    pub(super) turns: &'a dyn Fn(usize) -> Option<u32>,
}

pub(crate) struct Space {
    /// The actors of each symbol.
    actors: Vec<Actors>,
    /// The actors of each critical region.
    regions: Interner<Actors>,
    terms: Vec<Facts>,
    known: HashMap<Shape, Term>,
    moves: Vec<Move>,
    overtaken: HashMap<(Term, Actors), Option<Term>>,
    max_states: usize,
}

impl Space {
    /// A space whose symbols are the diagram's arrows.
    pub(super) fn of_arrows(diagram: &Diagram, max_states: usize) -> Self {
        Self::new(diagram.arrows.iter().map(|arrow| arrow.actors()).collect(), max_states)
    }

    pub(super) fn new(actors: Vec<Actors>, max_states: usize) -> Self {
        let done = Facts {
            shape: Shape::Done,
            may: 0,
            must: 0,
            shortest: 0,
            depth: 0,
            entered: false,
            moves: None,
        };
        Self {
            actors,
            regions: Interner::default(),
            terms: vec![done],
            known: HashMap::default(),
            moves: Vec::new(),
            overtaken: HashMap::default(),
            max_states,
        }
    }

    /// The whole diagram, in a space [`of_arrows`](Self::of_arrows).
    pub(super) fn whole(&mut self, diagram: &Diagram) -> Result<Term, Limit> {
        let symbol = |site: usize| Some(diagram.sites[site].arrow);
        self.build(&diagram.root, &Reading { symbol: &symbol, turns: &|_| None })
    }

    pub(crate) fn may_end(&self, term: Term) -> bool {
        self.shortest(term) == 0
    }

    pub(super) fn shortest(&self, term: Term) -> u32 {
        self.facts(term).shortest
    }

    /// How much it holds, in terms and moves.
    pub(super) fn size(&self) -> usize {
        self.terms.len() + self.overtaken.len() + self.moves.len() / MOVES_PER_TERM
    }

    /// In the order of their symbols.
    pub(crate) fn moves(&mut self, term: Term) -> Result<&[Move], Limit> {
        let range = self.move_range(term)?;
        Ok(&self.moves[range])
    }

    /// One term for all that may be left after a symbol that `fits`, if one can come next.
    pub(super) fn after(
        &mut self,
        term: Term,
        fits: impl Fn(u32) -> bool,
    ) -> Result<Option<Term>, Limit> {
        let mut rests = self.moves(term)?.iter().filter(|next| fits(next.symbol));
        let Some(first) = rests.next() else { return Ok(None) };
        let mut all: Vec<_> = rests.map(|next| (next.rest, 1)).collect();
        if all.is_empty() {
            return Ok(Some(first.rest));
        }
        all.push((first.rest, 1));
        all.sort_unstable();
        all.dedup();
        self.balanced(&all, Self::either).map(Some)
    }

    /// What is left of `term` if it has to do without the actors of `symbol`; `None` if it cannot.
    pub(super) fn overtake(&mut self, term: Term, symbol: u32) -> Result<Option<Term>, Limit> {
        self.without(term, self.actors[symbol as usize])
    }

    fn without(&mut self, term: Term, actors: Actors) -> Result<Option<Term>, Limit> {
        let facts = self.facts(term);
        if facts.may & actors == 0 {
            return Ok(Some(term));
        }
        if facts.must & actors != 0 {
            return Ok(None);
        }
        if let Some(&known) = self.overtaken.get(&(term, actors)) {
            return Ok(known);
        }
        let rest = match facts.shape {
            Shape::Done | Shape::Message(_) => None,
            Shape::Sequence(a, b) => self.pair_without([a, b], actors, Self::sequence)?,
            Shape::Turns(a, b) => self.pair_without([a, b], actors, Self::turns)?,
            Shape::Both(a, b) => self.pair_without([a, b], actors, Self::both)?,
            Shape::Either(a, b) => match (self.without(a, actors)?, self.without(b, actors)?) {
                (Some(a), Some(b)) => Some(self.either(a, b)?),
                (a, b) => a.or(b),
            },
            Shape::Loop(body) => {
                let body = self.without(body, actors)?.unwrap_or(DONE);
                Some(self.looped(body)?)
            }
            Shape::Times(body, count) => {
                self.without(body, actors)?.map(|body| self.times(body, count)).transpose()?
            }
            Shape::Critical(body, region) => {
                self.without(body, actors)?.map(|body| self.critical(body, region)).transpose()?
            }
            Shape::Entered(rest, region) => {
                self.without(rest, actors)?.map(|rest| self.entered(rest, region)).transpose()?
            }
        };
        self.overtaken.insert((term, actors), rest);
        Ok(rest)
    }

    fn pair_without(
        &mut self,
        [a, b]: [Term; 2],
        actors: Actors,
        join: Join,
    ) -> Result<Option<Term>, Limit> {
        let Some(a) = self.without(a, actors)? else { return Ok(None) };
        self.without(b, actors)?.map(|b| join(self, a, b)).transpose()
    }

    fn move_range(&mut self, term: Term) -> Result<Range<usize>, Limit> {
        let facts = self.facts(term);
        if let Some((start, end)) = facts.moves {
            return Ok(start as usize..end as usize);
        }
        let shape = facts.shape;
        let (first, second) = match shape {
            Shape::Done | Shape::Message(_) => (0..0, 0..0),
            Shape::Loop(body)
            | Shape::Times(body, _)
            | Shape::Critical(body, _)
            | Shape::Entered(body, _) => (self.move_range(body)?, 0..0),
            Shape::Sequence(a, b)
            | Shape::Turns(a, b)
            | Shape::Either(a, b)
            | Shape::Both(a, b) => (self.move_range(a)?, self.move_range(b)?),
        };
        let start = self.moves.len();
        if let Shape::Message(symbol) = shape {
            self.moves.push(Move { symbol, rest: DONE });
        }
        for at in first {
            self.move_first(term, self.moves[at])?;
        }
        for at in second {
            self.move_second(shape, self.moves[at])?;
        }
        self.moves[start..].sort_unstable();
        if self.moves[start..].windows(2).any(|pair| pair[0] == pair[1]) {
            let mut distinct = self.moves.split_off(start);
            distinct.dedup();
            self.moves.append(&mut distinct);
        }
        if self.moves.len() > self.max_terms() * MOVES_PER_TERM {
            return Err(Limit::States(self.max_states));
        }
        self.terms[term as usize].moves = Some((start as u32, self.moves.len() as u32));
        Ok(start..self.moves.len())
    }

    /// Adds the moves of `term` that come of a move of its first or only part.
    fn move_first(&mut self, term: Term, Move { symbol, rest }: Move) -> Result<(), Limit> {
        let rest = match self.facts(term).shape {
            Shape::Done | Shape::Message(_) | Shape::Either(..) => rest,
            Shape::Sequence(_, b) => self.sequence(rest, b)?,
            Shape::Turns(_, b) => self.turns(rest, b)?,
            Shape::Both(_, b) => match self.admit(b, symbol)? {
                Some(b) => self.both(rest, b)?,
                None => return Ok(()),
            },
            Shape::Critical(_, region) | Shape::Entered(_, region) => self.entered(rest, region)?,
            Shape::Loop(_) => {
                // The message may belong to a later turn, with turns before it that it overtook.
                let earlier = self.overtake(term, symbol)?.unwrap_or(DONE);
                let later = self.turns(rest, term)?;
                self.turns(earlier, later)?
            }
            Shape::Times(body, count) => {
                let overtaken = self.overtake(body, symbol)?.filter(|&turn| turn != DONE);
                for before in 0..if overtaken.is_some() { count } else { 1 } {
                    let earlier = self.times(overtaken.unwrap_or(DONE), before)?;
                    let later = self.times(body, count - before - 1)?;
                    let later = self.turns(rest, later)?;
                    let rest = self.turns(earlier, later)?;
                    self.moves.push(Move { symbol, rest });
                }
                return Ok(());
            }
        };
        self.moves.push(Move { symbol, rest });
        Ok(())
    }

    fn move_second(&mut self, shape: Shape, Move { symbol, rest }: Move) -> Result<(), Limit> {
        let rest = match shape {
            Shape::Sequence(a, _) => self.overtake(a, symbol)?.map(|a| self.sequence(a, rest)),
            Shape::Turns(a, _) => self.overtake(a, symbol)?.map(|a| self.turns(a, rest)),
            Shape::Both(a, _) => self.admit(a, symbol)?.map(|a| self.both(a, rest)),
            _ => Some(Ok(rest)),
        };
        self.moves.extend(rest.transpose()?.map(|rest| Move { symbol, rest }));
        Ok(())
    }

    /// An empty space with the same symbols.
    pub(super) fn fresh(&self) -> Self {
        Self::new(self.actors.clone(), self.max_states)
    }

    /// Brings a term over from `old`. `copied` remembers those that came before.
    pub(super) fn copy(
        &mut self,
        old: &Self,
        term: Term,
        copied: &mut HashMap<Term, Term>,
    ) -> Result<Term, Limit> {
        if let Some(&new) = copied.get(&term) {
            return Ok(new);
        }
        let mut copy = |part| self.copy(old, part, copied);
        let shape = match old.facts(term).shape {
            Shape::Done => return Ok(DONE),
            Shape::Message(symbol) => Shape::Message(symbol),
            Shape::Sequence(a, b) => Shape::Sequence(copy(a)?, copy(b)?),
            Shape::Turns(a, b) => Shape::Turns(copy(a)?, copy(b)?),
            Shape::Either(a, b) => Shape::Either(copy(a)?, copy(b)?),
            Shape::Both(a, b) => Shape::Both(copy(a)?, copy(b)?),
            Shape::Loop(body) => Shape::Loop(copy(body)?),
            Shape::Times(body, count) => Shape::Times(copy(body)?, count),
            Shape::Critical(body, region) => {
                Shape::Critical(copy(body)?, self.regions.intern(old.regions[region]))
            }
            Shape::Entered(rest, region) => {
                Shape::Entered(copy(rest)?, self.regions.intern(old.regions[region]))
            }
        };
        let new = self.add(shape)?;
        copied.insert(term, new);
        Ok(new)
    }
}

type Join = fn(&mut Space, Term, Term) -> Result<Term, Limit>;
