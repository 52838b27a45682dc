//! What fragments mean, in terms of sequence, choice, parallel operands and loops.
//!
//! A `break` needs no operator of its own. `a, break b, c` is `a` and then a choice of `b` or `c`.
//! A loop with a `break` is a loop of the turns that do not break, and then perhaps one that does.

use super::statement::Operator;
use crate::scenario::diagram::{Actors, Part};

/// A message or a whole fragment.
pub(super) struct Piece {
    /// Its executions after which the diagram goes on.
    through: Part,
    /// Those that end in a `break` which leaves more than this piece.
    leaving: Option<Part>,
}

impl From<Part> for Piece {
    fn from(through: Part) -> Self {
        Self { through, leaving: None }
    }
}

/// A fragment whose `end` has not come yet, or a whole diagram.
pub(super) struct Fragment {
    pub(super) operator: Operator,
    /// Whether a `break` in it leaves a loop. If not, it leaves only the operand that holds it.
    in_loop: bool,
    operands: Vec<Piece>,
    /// Those of the operand that is being read.
    pieces: Vec<Piece>,
}

impl Fragment {
    pub(super) fn new(operator: Operator, outer: Option<&Self>) -> Self {
        let in_loop = match operator {
            Operator::Loop => true,
            Operator::Par => false,
            _ => outer.is_some_and(|outer| outer.in_loop),
        };
        Self { operator, in_loop, operands: Vec::new(), pieces: Vec::new() }
    }

    pub(super) fn push(&mut self, piece: impl Into<Piece>) {
        self.pieces.push(piece.into());
    }

    /// Ends an operand, and tells how many parts had to be copied for that.
    pub(super) fn end_operand(&mut self) -> usize {
        let mut pieces = std::mem::take(&mut self.pieces);
        let Some(last) =
            pieces.iter().rposition(|piece| piece.leaving.is_some()).filter(|_| self.in_loop)
        else {
            self.operands.push(up_to_a_break(pieces, Some(Vec::new())).into());
            return 0;
        };
        let mut copied = 0;
        let copies = pieces[..=last].iter_mut().map(|piece| {
            piece.through.walk(&mut |_| copied += 1);
            Piece { through: piece.through.clone(), leaving: piece.leaving.take() }
        });
        let leaving = Some(up_to_a_break(copies.collect(), None));
        let through = Part::Sequence(pieces.into_iter().map(|piece| piece.through).collect());
        self.operands.push(Piece { through, leaving });
        copied
    }

    /// The fragment, once its last operand has ended. `branch` is that of its first operand. `contended` is its
    /// actors, if it lies in a `par`.
    pub(super) fn close(self, branch: usize, contended: Option<Actors>) -> Piece {
        let is_divided = self.operands.len() > 1;
        let (mut throughs, leavings): (Vec<_>, Vec<_>) =
            self.operands.into_iter().map(|it| (it.through, it.leaving)).unzip();
        let leaving = either(leavings.into_iter().flatten());
        match self.operator {
            Operator::Par => Part::Par(throughs).into(),
            Operator::Opt if !is_divided => {
                throughs.push(Part::NOTHING);
                Piece { through: Part::Alt(throughs), leaving }
            }
            Operator::Break => Piece {
                through: Part::NOTHING,
                leaving: either(throughs.into_iter().chain(leaving)),
            },
            Operator::Loop => {
                let turns = Part::Loop { branch, body: Part::one_of(throughs).into() };
                let last_turn = leaving.map(|turn| Part::Alt(vec![turn, Part::NOTHING]));
                Part::Sequence([turns].into_iter().chain(last_turn).collect()).into()
            }
            // Outside a `par`, nothing could come between its messages anyway.
            Operator::Critical if let Some(actors) = contended => {
                let critical = |part: Part| Part::Critical { actors, body: part.into() };
                Piece { through: critical(Part::one_of(throughs)), leaving: leaving.map(critical) }
            }
            _ => Piece { through: Part::one_of(throughs), leaving },
        }
    }

    /// A whole diagram, which a `break` cannot leave.
    pub(super) fn into_diagram(self) -> Part {
        up_to_a_break(self.pieces, Some(Vec::new()))
    }
}

fn either(parts: impl Iterator<Item = Part>) -> Option<Part> {
    Some(Vec::from_iter(parts)).filter(|parts| !parts.is_empty()).map(Part::one_of)
}

/// The pieces in sequence, until one leaves. Without an `ending`, one of them must.
fn up_to_a_break(pieces: Vec<Piece>, ending: Option<Vec<Part>>) -> Part {
    let in_order = |reversed: Vec<Part>| Part::Sequence(reversed.into_iter().rev().collect());
    let mut reversed = ending;
    for Piece { through, leaving } in pieces.into_iter().rev() {
        if let Some(reversed) = &mut reversed {
            reversed.push(through);
        }
        if let Some(leaving) = leaving {
            let choice = [leaving].into_iter().chain(reversed.map(in_order));
            reversed = Some(vec![Part::one_of(choice.collect())]);
        }
    }
    in_order(reversed.unwrap_or_default())
}
