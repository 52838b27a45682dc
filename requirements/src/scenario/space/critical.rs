//! Critical regions. Once one has begun, other operands of a `par` keep off its actors until it ends.

use super::{DONE, Join, Shape, Space, Term};
use crate::Limit;

impl Space {
    pub(super) fn critical(&mut self, body: Term, region: u32) -> Result<Term, Limit> {
        if body == DONE { Ok(DONE) } else { self.add(Shape::Critical(body, region)) }
    }

    pub(super) fn entered(&mut self, rest: Term, region: u32) -> Result<Term, Limit> {
        if rest == DONE { Ok(DONE) } else { self.add(Shape::Entered(rest, region)) }
    }

    pub(super) fn is_entered(&self, shape: Shape) -> bool {
        match shape {
            Shape::Entered(..) => true,
            Shape::Sequence(a, b)
            | Shape::Turns(a, b)
            | Shape::Either(a, b)
            | Shape::Both(a, b) => self.facts(a).entered || self.facts(b).entered,
            Shape::Times(body, _) => self.facts(body).entered,
            Shape::Done | Shape::Message(_) | Shape::Loop(_) | Shape::Critical(..) => false,
        }
    }

    /// What is left of an operand of a `par` when another operand sends `symbol`. A region that has
    /// begun on that message's actors must end there; `None` if it cannot.
    pub(super) fn admit(&mut self, term: Term, symbol: u32) -> Result<Option<Term>, Limit> {
        let (a, b, join): (_, _, Join) = match self.facts(term).shape {
            _ if !self.facts(term).entered => return Ok(Some(term)),
            Shape::Entered(rest, region)
                if self.regions[region] & self.actors[symbol as usize] != 0 =>
            {
                return Ok(self.may_end(rest).then_some(DONE));
            }
            // A region within this one has none but its actors.
            Shape::Entered(..) => return Ok(Some(term)),
            Shape::Times(body, count) => {
                return self.admit(body, symbol)?.map(|body| self.times(body, count)).transpose();
            }
            Shape::Sequence(a, b) => (a, b, Self::sequence),
            Shape::Turns(a, b) => (a, b, Self::turns),
            Shape::Both(a, b) => (a, b, Self::both),
            // The first message of a choice makes it, so no region has begun inside one.
            Shape::Done
            | Shape::Message(_)
            | Shape::Either(..)
            | Shape::Loop(_)
            | Shape::Critical(..) => {
                return Ok(Some(term));
            }
        };
        let Some(a) = self.admit(a, symbol)? else { return Ok(None) };
        self.admit(b, symbol)?.map(|b| join(self, a, b)).transpose()
    }
}
