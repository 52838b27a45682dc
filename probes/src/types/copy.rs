//! Plans that read the whole of a value, so that a snapshot keeps it.

use super::sequence::Arrangement;
use super::{Entries, MAX_NESTING, Object, Place, Sequence, View};
use crate::plan::{BinaryOp, Encoding, Expr, Op, When};

/// How many pointers deep a copy goes.
const MAX_DEPTH: usize = 5;
/// The most parts that one copy is planned for.
const MAX_PARTS: usize = 2_000;

impl Object {
    /// A plan that reads all of this value that lies in the entry state.
    pub fn copy(&self) -> Expr {
        Expr::new(Op::Touch(Copier { parts_left: MAX_PARTS }.whole(self, 0)))
    }
}

struct Copier {
    parts_left: usize,
}

fn bytes(place: &Place, size: Expr) -> Vec<Expr> {
    match place {
        Place::Memory(When::Entry, address) => {
            vec![address.clone().read_text(When::Entry, size, Encoding::Counted)]
        }
        Place::Memory(When::Now, plan) | Place::Bits(plan) => vec![plan.clone()],
        Place::Pieces(pieces) => pieces
            .iter()
            .flat_map(|piece| bytes(&piece.place, Expr::integer(piece.width.div_ceil(8))))
            .collect(),
        Place::PointerTo(_) | Place::Missing(_) => Vec::new(),
    }
}

fn is_present(object: &Object) -> bool {
    matches!(object.place, Place::Memory(When::Now, _))
}

impl Copier {
    fn whole(&mut self, object: &Object, depth: usize) -> Vec<Expr> {
        if depth > MAX_DEPTH {
            return Vec::new();
        }
        let mut reads = bytes(&object.place, Expr::integer(object.ty.size().unwrap_or(0)));
        if !is_present(object) {
            reads.extend(self.beyond(object, depth, 0));
        }
        reads
    }

    /// Reads what `object` has outside its own bytes. `nesting` counts the records around it.
    fn beyond(&mut self, object: &Object, depth: usize, nesting: usize) -> Vec<Expr> {
        if self.parts_left == 0 || nesting > MAX_NESTING {
            return Vec::new();
        }
        self.parts_left -= 1;
        match object.view() {
            View::Scalar | View::Time(_) | View::Opaque(_) => Vec::new(),
            View::Record => {
                let members = object.ty.members().iter();
                members
                    .flat_map(|member| self.beyond(&object.member(member), depth, nesting + 1))
                    .collect()
            }
            View::Holds(inner) => self.whole(&inner, depth + 1),
            View::Either(options) => options
                .iter()
                .flat_map(|(holds, inner)| {
                    [vec![holds.clone()], self.whole(inner, depth + 1)].concat()
                })
                .collect(),
            View::Cases(cases) => cases
                .iter()
                .flat_map(|case| self.beyond(&case.payload, depth, nesting + 1))
                .collect(),
            View::Pointer(pointer) => match pointer.text.filter(|_| pointer.target.ty.is_char()) {
                Some(text) => vec![text],
                None if is_present(&pointer.target) => Vec::new(),
                None => self.whole(&pointer.target, depth + 1),
            },
            View::Sequence(sequence) if is_present(&sequence.first) => Vec::new(),
            View::Sequence(sequence) => self.sequence(&sequence, depth, nesting),
            View::Keyed(entries) => self.entries(&entries, depth),
        }
    }

    fn sequence(&mut self, sequence: &Sequence, depth: usize, nesting: usize) -> Vec<Expr> {
        let entries = sequence.entries();
        let Arrangement::Contiguous(place) = &sequence.arrangement else {
            return self.entries(&entries, depth);
        };
        let stride = Expr::integer(sequence.first.ty.size().unwrap_or(0));
        let mut reads = bytes(place, entries.walk.count.clone().binary(BinaryOp::Multiply, stride));
        let each = if depth < MAX_DEPTH {
            self.beyond(&entries.key, depth + 1, nesting + 1)
        } else {
            Vec::new()
        };
        if !each.is_empty() {
            reads.push(entries.any(Expr::new(Op::Touch(each))));
        }
        reads
    }

    fn entries(&mut self, entries: &Entries, depth: usize) -> Vec<Expr> {
        let parts = std::iter::once(&entries.key).chain(&entries.value);
        vec![entries.any(Expr::new(Op::Touch(
            parts.flat_map(|part| self.whole(part, depth + 1)).collect(),
        )))]
    }
}
