//! A written byte such as `'\xb8'` stands for its bits, whether `char` is signed or not.

use reqprobe_probes::plan::{BinaryOp, Expr};

use super::Checked;
use super::term::{Class, Operand, Term};

/// `number` as it meets `other`.
pub fn meeting(number: Expr, other: &Operand) -> Expr {
    match other {
        Operand::Value(Class::Byte, byte) if is_beyond_ascii(byte) => unsigned(number),
        _ => number,
    }
}

/// `value` as it meets the bounds of a range, which must both see the same number.
pub fn between(value: Term, bounds: [&Term; 2]) -> Checked<Term> {
    let is_written =
        |bound: &Term| matches!(bound, Term::Value(Class::Byte, byte) if is_beyond_ascii(byte));
    if bounds.into_iter().any(is_written) {
        Ok(Term::integer(unsigned(value.as_whole()?)))
    } else {
        Ok(value)
    }
}

/// A `char` never equals a character that takes several bytes, whatever the text holds.
pub fn is_beside_character(left: &Operand, right: &Operand) -> bool {
    match (left, right) {
        (Operand::Value(Class::Byte, _), Operand::Value(Class::Character, code))
        | (Operand::Value(Class::Character, code), Operand::Value(Class::Byte, _)) => {
            is_beyond_ascii(code)
        }
        _ => false,
    }
}

fn is_beyond_ascii(constant: &Expr) -> bool {
    constant.as_integer() > Some(0x7f)
}

fn unsigned(number: Expr) -> Expr {
    let is_negative_byte = Expr::integer(-128)
        .binary(BinaryOp::LessOrEqual, number.clone())
        .and(number.clone().binary(BinaryOp::Less, Expr::integer(0)));
    is_negative_byte.select(number.clone().binary(BinaryOp::Add, Expr::integer(256)), number)
}
