//! The arithmetic of DWARF expressions, which wraps, in terms of plans, which do not.

use gimli::Operation;

use super::{Evaluation, Lost, UNSUPPORTED};
use crate::binary::Reader;
use crate::plan::{BinaryOp, Expr, UnaryOp};

/// An entry of the DWARF stack: the low `width` bits of `value`.
#[derive(Clone)]
pub struct Word {
    pub value: Expr,
    pub width: u8,
    pub sort: Sort,
    /// Whether `value` has no other bits.
    pub is_reduced: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Generic,
    Signed,
    Unsigned,
    Float,
}

impl Word {
    pub fn unsigned(self) -> Expr {
        if self.is_reduced { self.value } else { self.value.bits(0, self.width, false) }
    }

    pub fn signed(self) -> Expr {
        self.value.bits(0, self.width, true)
    }

    /// The number that it stands for; DWARF divides and compares generic entries as signed.
    pub fn number(self) -> Expr {
        if self.sort == Sort::Unsigned { self.unsigned() } else { self.signed() }
    }

    pub fn with(&self, value: Expr) -> Result<Self, Lost> {
        if self.sort == Sort::Float {
            Err(UNSUPPORTED)
        } else {
            Ok(Self { value, is_reduced: false, ..*self })
        }
    }
}

impl Evaluation<'_> {
    pub(super) fn arithmetic(&mut self, operation: Operation<Reader>) -> Result<Word, Lost> {
        let top = self.pop()?;
        let shape = top.clone();
        match operation {
            Operation::PlusConstant { value } => {
                let is_reduced = top.is_reduced && value < 1 << 31;
                return Ok(Word { is_reduced, ..shape.with(top.value.offset(value))? });
            }
            Operation::Neg => return shape.with(top.value.unary(UnaryOp::Negate)),
            Operation::Abs => return shape.with(top.number().unary(UnaryOp::Abs)),
            Operation::Not => {
                return shape.with(top.value.binary(BinaryOp::BitXor, Expr::integer(-1)));
            }
            _ => {}
        }
        let below = self.pop()?;
        let shape = below.with(Expr::integer(0))?;
        let (op, left, right) = match operation {
            Operation::Plus => (BinaryOp::Add, below.value, top.value),
            Operation::Minus => (BinaryOp::Subtract, below.value, top.value),
            Operation::And => (BinaryOp::BitAnd, below.value, top.value),
            Operation::Or => (BinaryOp::BitOr, below.value, top.value),
            Operation::Xor => (BinaryOp::BitXor, below.value, top.value),
            Operation::Mul => (BinaryOp::Multiply, below.signed(), top.signed()),
            Operation::Div => (BinaryOp::Divide, below.number(), top.number()),
            Operation::Mod if shape.sort == Sort::Signed => {
                (BinaryOp::Remainder, below.signed(), top.signed())
            }
            Operation::Mod => (BinaryOp::Remainder, below.unsigned(), top.unsigned()),
            Operation::Shl => (BinaryOp::ShiftLeft, below.signed(), top.unsigned()),
            Operation::Shr => (BinaryOp::ShiftRight, below.unsigned(), top.unsigned()),
            Operation::Shra => (BinaryOp::ShiftRight, below.signed(), top.unsigned()),
            Operation::Eq => (BinaryOp::Equal, below.number(), top.number()),
            Operation::Ne => (BinaryOp::NotEqual, below.number(), top.number()),
            Operation::Lt => (BinaryOp::Less, below.number(), top.number()),
            Operation::Le => (BinaryOp::LessOrEqual, below.number(), top.number()),
            Operation::Gt => (BinaryOp::Less, top.number(), below.number()),
            Operation::Ge => (BinaryOp::LessOrEqual, top.number(), below.number()),
            _ => return Err(UNSUPPORTED),
        };
        shape.with(left.binary(op, right))
    }
}
