//! Comparisons of text that can be read in two ways.

use crate::plan::{BinaryOp, Encoding, Expr};
use crate::types::{Collation, Pointer, Sequence};

const ADDRESS_OR_TEXT: &str = "two `char *` agree in only one of address and text; write `p - q == 0` for the address, or `text(p) == text(q)`";
const BYTES_OR_TEXT: &str = "`char` arrays differ past their first zero; write `bytes(a)` for all of one, or `text(a)` for what is before the zero";
const PATH_OR_TEXT: &str = "the paths compare otherwise by their components than as text; write `text(path)`, or use a query";
const OWN_TRAITS: &str = "the string has character traits of its own; write `text(s)` to compare its bytes, or use a query";

impl Pointer {
    /// Whether two `char *` are equal, both by their addresses and by their texts.
    pub fn equals_text(&self, other: &Self) -> Option<Expr> {
        let text = |pointer: &Self| pointer.text.clone().filter(|_| pointer.target.ty.is_char());
        let (own, others) = (text(self)?, text(other)?);
        let is_same = self.address.clone().equals(other.address.clone());
        // One address has one text at a time, even where that cannot be read.
        let are_simultaneous = own.op().reads() == others.op().reads();
        let are_set = self.address.clone().is_set().and(other.address.clone().is_set());
        let needs_text = match are_simultaneous {
            true => is_same.clone().negated().and(are_set),
            false => are_set,
        };
        Some(
            needs_text
                .select(is_same.clone().agreeing(own.equals(others), ADDRESS_OR_TEXT), is_same),
        )
    }
}

impl Collation {
    /// The comparison `op` of two texts, of which one has this collation.
    pub fn compare(self, op: BinaryOp, left: Expr, right: Expr) -> Expr {
        let as_bytes = left.clone().binary(op, right.clone());
        let as_paths = left.clone().binary(BinaryOp::ComparePaths, right.clone());
        let as_paths = as_paths.binary(op, Expr::integer(0));
        match (self, op) {
            (Self::Bytes, _) => as_bytes,
            (Self::Path | Self::CppPath, BinaryOp::Equal) => {
                as_bytes.or(Expr::unknown(PATH_OR_TEXT).and(as_paths))
            }
            (Self::CppPath, _) => Expr::unknown(
                "a path is ordered by its components; write `text(path)`, or use a query",
            ),
            (Self::Path, _) => as_bytes.agreeing(as_paths, PATH_OR_TEXT),
            (Self::Custom, _) => as_bytes.only_if(left.equals(right), OWN_TRAITS),
        }
    }
}

impl Sequence {
    /// Whether it is a `char` array of a known length, of which all bytes may count or only its text.
    fn is_buffer(&self) -> bool {
        self.text == Some(Encoding::Terminated) && self.length.is_some()
    }

    /// The comparison `op` of two sequences, of which at least one is text.
    pub fn compare_text(&self, op: BinaryOp, other: &Self) -> Option<Expr> {
        let collation = self.collation.max(other.collation);
        let as_text = collation.compare(op, self.contents()?, other.contents()?);
        let has_bytes = |it: &Self| it.is_buffer() || (it.text.is_none() && it.length.is_some());
        let are_alike = || Some(self.constant_length()? == other.constant_length()?);
        Some(match has_bytes(self) && has_bytes(other) && are_alike() != Some(false) {
            true => as_text.agreeing(self.bytes()?.binary(op, other.bytes()?), BYTES_OR_TEXT),
            false => as_text,
        })
    }
}
