//! Makes terms. `DONE` stays the only one without a message, on which finiteness rests.

use super::{DONE, Facts, Join, Reading, Shape, Space, Term};
use crate::Limit;
use crate::scenario::diagram::Part;

/// Keeps recursion over a term within the stack. Only drifting loops come near it.
const MAX_DEPTH: u16 = 600;

impl Space {
    pub(in crate::scenario) fn build(
        &mut self,
        part: &Part,
        reading: &Reading<'_>,
    ) -> Result<Term, Limit> {
        self.weighed(part, reading).map(|(term, _)| term)
    }

    /// The term of a part, and how many messages are written in it.
    fn weighed(&mut self, part: &Part, reading: &Reading<'_>) -> Result<(Term, usize), Limit> {
        let children = part.children().iter().map(|child| self.weighed(child, reading));
        let children = children.collect::<Result<Vec<_>, _>>()?;
        let term = match part {
            Part::Message(site) => {
                (reading.symbol)(*site).map_or(Ok(DONE), |symbol| self.add(Shape::Message(symbol)))
            }
            Part::Sequence(_) => self.balanced(&children, Self::sequence),
            Part::Alt(_) => self.balanced(&children, Self::either),
            Part::Par(_) => self.balanced(&children, Self::both),
            Part::Critical { actors, .. } => {
                let body = self.balanced(&children, Self::sequence)?;
                let region = self.regions.intern(*actors);
                self.critical(body, region)
            }
            Part::Loop { branch, .. } => {
                let body = self.balanced(&children, Self::sequence)?;
                match (reading.turns)(*branch) {
                    Some(turns) => self.either(body, DONE).and_then(|turn| self.times(turn, turns)),
                    None => self.looped(body),
                }
            }
        }?;
        Ok((term, children.iter().map(|(_, weight)| weight).sum::<usize>().max(1)))
    }

    /// Joins terms into a tree with the heavy ones near its root, as each level above a part
    /// needs a term for each of that part's states.
    pub(super) fn balanced(&mut self, terms: &[(Term, usize)], join: Join) -> Result<Term, Limit> {
        match terms {
            [] => return Ok(DONE),
            [(only, _)] => return Ok(*only),
            _ => {}
        }
        let total: usize = terms.iter().map(|(_, weight)| weight).sum();
        let mut before = 0;
        let left_of_middle = terms.iter().take_while(|(_, weight)| {
            before += 2 * weight;
            before - weight <= total
        });
        let (left, right) = terms.split_at(left_of_middle.count().clamp(1, terms.len() - 1));
        let (left, right) = (self.balanced(left, join)?, self.balanced(right, join)?);
        join(self, left, right)
    }

    pub(super) fn sequence(&mut self, a: Term, b: Term) -> Result<Term, Limit> {
        if a == DONE || b == DONE { Ok(a.max(b)) } else { self.add(Shape::Sequence(a, b)) }
    }

    pub(super) fn both(&mut self, a: Term, b: Term) -> Result<Term, Limit> {
        if a == DONE || b == DONE { Ok(a.max(b)) } else { self.add(Shape::Both(a, b)) }
    }

    pub(super) fn either(&mut self, a: Term, b: Term) -> Result<Term, Limit> {
        let covered = a == b || (a.min(b) == DONE && self.may_end(a.max(b)));
        if covered { Ok(a.max(b)) } else { self.add(Shape::Either(a, b)) }
    }

    pub(super) fn looped(&mut self, body: Term) -> Result<Term, Limit> {
        match self.turn(body)? {
            DONE => Ok(DONE),
            turn => self.add(Shape::Loop(turn)),
        }
    }

    /// A simpler body for the same loop. Optional parts become turns of their own, which leaves far
    /// fewer ways to read a run.
    fn turn(&mut self, body: Term) -> Result<Term, Limit> {
        match self.facts(body).shape {
            _ if !self.may_end(body) => Ok(body),
            Shape::Loop(inner) => Ok(inner),
            Shape::Times(inner, _) => self.turn(inner),
            Shape::Sequence(a, b) | Shape::Turns(a, b) | Shape::Either(a, b) => {
                let (a, b) = (self.turn(a)?, self.turn(b)?);
                if a == DONE || b == DONE { Ok(a.max(b)) } else { self.either(a, b) }
            }
            Shape::Done
            | Shape::Message(_)
            | Shape::Both(..)
            | Shape::Critical(..)
            | Shape::Entered(..) => Ok(body),
        }
    }

    /// Whether `narrow` is the loop `wide` without some of its actors, and so adds nothing before it.
    fn absorbs(&mut self, wide: Term, narrow: Term) -> Result<bool, Limit> {
        let (all, some) = (self.facts(wide), self.facts(narrow));
        let are_loops = matches!((all.shape, some.shape), (Shape::Loop(_), Shape::Loop(_)));
        Ok(are_loops && self.without(wide, all.may & !some.may)? == Some(narrow))
    }

    pub(super) fn times(&mut self, body: Term, count: u32) -> Result<Term, Limit> {
        match (self.facts(body).shape, count) {
            (_, 0) => Ok(DONE),
            (Shape::Done | Shape::Loop(_), _) | (_, 1) => Ok(body),
            _ => self.add(Shape::Times(body, count)),
        }
    }

    pub(super) fn turns(&mut self, a: Term, b: Term) -> Result<Term, Limit> {
        if a == DONE || b == DONE {
            return Ok(a.max(b));
        }
        if let Shape::Turns(first, others) = self.facts(a).shape {
            let rest = self.turns(others, b)?;
            return self.turns(first, rest);
        }
        let (next, rest) = match self.facts(b).shape {
            Shape::Turns(next, rest) => (next, rest),
            _ => (b, DONE),
        };
        if self.absorbs(next, a)? {
            return Ok(b);
        }
        let [(body, count), (next_body, more)] =
            [a, next].map(|term| match self.facts(term).shape {
                Shape::Times(body, count) => (body, count),
                _ => (term, 1),
            });
        if body != next_body {
            return self.add(Shape::Turns(a, b));
        }
        let counted = self.times(body, count.checked_add(more).ok_or(Limit::Drift)?)?;
        if rest == DONE { Ok(counted) } else { self.add(Shape::Turns(counted, rest)) }
    }

    pub(super) fn add(&mut self, shape: Shape) -> Result<Term, Limit> {
        if let Some(&term) = self.known.get(&shape) {
            return Ok(term);
        }
        let facts = self.derive(shape);
        if facts.depth > MAX_DEPTH {
            return Err(Limit::Drift);
        }
        if self.terms.len() + self.overtaken.len() > self.max_terms() {
            return Err(Limit::States(self.max_states));
        }
        let term = self.terms.len() as Term;
        self.terms.push(facts);
        self.known.insert(shape, term);
        Ok(term)
    }

    fn derive(&self, shape: Shape) -> Facts {
        let (may, must, shortest, below) = match shape {
            Shape::Done => (0, 0, 0, 0),
            Shape::Message(symbol) => {
                (self.actors[symbol as usize], self.actors[symbol as usize], 1, 0)
            }
            Shape::Sequence(a, b) | Shape::Turns(a, b) | Shape::Both(a, b) => {
                let (a, b) = (self.facts(a), self.facts(b));
                let shortest = a.shortest.saturating_add(b.shortest);
                (a.may | b.may, a.must | b.must, shortest, a.depth.max(b.depth))
            }
            Shape::Either(a, b) => {
                let (a, b) = (self.facts(a), self.facts(b));
                (a.may | b.may, a.must & b.must, a.shortest.min(b.shortest), a.depth.max(b.depth))
            }
            Shape::Loop(body) => (self.facts(body).may, 0, 0, self.facts(body).depth),
            Shape::Times(body, count) => {
                let body = self.facts(body);
                (body.may, body.must, body.shortest.saturating_mul(count), body.depth)
            }
            Shape::Critical(body, _) | Shape::Entered(body, _) => {
                let body = self.facts(body);
                (body.may, body.must, body.shortest, body.depth)
            }
        };
        let entered = self.is_entered(shape);
        Facts { shape, may, must, shortest, depth: below + 1, entered, moves: None }
    }

    pub(super) fn facts(&self, term: Term) -> &Facts {
        &self.terms[term as usize]
    }

    /// Room for the states, for their parts and for the diagram itself, with every move numbered in a `u32`.
    pub(super) fn max_terms(&self) -> usize {
        self.max_states.min(400_000_000) * 2 + 1_000_000
    }
}
