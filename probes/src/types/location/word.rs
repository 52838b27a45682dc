//! The arithmetic of DWARF expressions, which wraps, in terms of plans, which do not.
//!
//! Compilers write a variable's formula with no regard for its width or sign: `n / 10` for an `int`
//! divides all 64 bits of a register, whatever the upper half holds. So only those operations are
//! followed whose low bits depend on nothing but the low bits of their operands. Flipping
//! bits is not among them, because LLVM negates a truth value by flipping all.

use gimli::Operation;

use super::{Evaluation, Lost, UNSUPPORTED};
use crate::binary::Reader;
use crate::plan::{BinaryOp, Expr, UnaryOp};

const WIDTH_UNKNOWN: Lost =
    "is optimised out, and the formula that stands for it does not say its width or sign";

/// An entry of the DWARF stack: the low `width` bits of `value`.
#[derive(Clone)]
pub struct Word {
    pub value: Expr,
    pub width: u8,
    pub sort: Sort,
    /// Whether `value` has no other bits.
    pub is_reduced: bool,
    /// By how many bits the last operation has shifted it left.
    pub raised_by: i128,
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

    pub fn with(&self, value: Expr) -> Result<Self, Lost> {
        if self.sort == Sort::Float {
            Err(UNSUPPORTED)
        } else {
            Ok(Self { value, is_reduced: false, raised_by: 0, ..*self })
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
            // This is how LLVM writes the constant of all ones.
            Operation::Not if top.value.as_integer() == Some(0) => {
                return shape.with(Expr::integer(-1));
            }
            Operation::Abs | Operation::Not => return Err(WIDTH_UNKNOWN),
            _ => {}
        }
        let below = self.pop()?;
        let shape = below.with(Expr::integer(0))?;
        let (op, left, right) = match operation {
            Operation::Plus => (BinaryOp::Add, below.value, top.value),
            Operation::Minus => (BinaryOp::Subtract, below.value, top.value),
            Operation::And => (BinaryOp::BitAnd, below.value, top.value),
            Operation::Or => (BinaryOp::BitOr, below.value, top.value),
            Operation::Mul => (BinaryOp::Multiply, below.signed(), top.signed()),
            Operation::Shl if let Some(raised_by) = top.value.as_integer() => {
                let value = below.signed().binary(BinaryOp::ShiftLeft, top.unsigned());
                return Ok(Word { raised_by, ..shape.with(value)? });
            }
            // gcc extends a sign by shifting a narrower value to the top, and back.
            Operation::Shra
                if top.value.as_integer() == Some(below.raised_by)
                    && below.raised_by >= i128::from(below.width / 2) =>
            {
                (BinaryOp::ShiftRight, below.signed(), top.unsigned())
            }
            Operation::Xor
            | Operation::Div
            | Operation::Mod
            | Operation::Shl
            | Operation::Shr
            | Operation::Shra
            | Operation::Eq
            | Operation::Ne
            | Operation::Lt
            | Operation::Le
            | Operation::Gt
            | Operation::Ge => return Err(WIDTH_UNKNOWN),
            _ => return Err(UNSUPPORTED),
        };
        shape.with(left.binary(op, right))
    }
}
