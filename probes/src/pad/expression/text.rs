//! Compiles the length of short text, and its comparison with a literal.

use super::{Class, Compiled, Compiler, MOST_TURNS, TEXT};
use crate::pad::assembler::{Arithmetic, Flag, Operand, RAX, RCX, RDX};
use crate::plan::{BinaryOp, Encoding, Expr, Op};

const LONGEST_LITERAL: usize = 128;
const LONGEST_IN_LOOP: i32 = 32;

impl Compiler {
    pub(super) fn text_length(&mut self, text: &Expr) -> Compiled {
        self.find_text_end(text)?;
        self.out.load(RAX, Operand::Register(RDX));
        Ok(Class::Natural)
    }

    pub(super) fn match_text(&mut self, op: BinaryOp, text: &Expr, literal: &[u8]) -> Compiled {
        let (misfit, answer) = match op {
            _ if literal.len() > LONGEST_LITERAL => return Err(TEXT),
            BinaryOp::Equal => (Flag::NOT_EQUAL, Flag::EQUAL),
            BinaryOp::NotEqual => (Flag::NOT_EQUAL, Flag::NOT_EQUAL),
            BinaryOp::StartsWith | BinaryOp::EndsWith => (Flag::BELOW, Flag::EQUAL),
            _ => return Err(TEXT),
        };
        self.find_text_end(text)?;
        let length = literal.len() as i32;
        if op == BinaryOp::StartsWith {
            self.out.apply(Arithmetic::Subtract, RAX, Operand::Register(RDX));
        }
        let start = if op == BinaryOp::StartsWith { 0 } else { -length };
        self.out.apply_constant(Arithmetic::Compare, Operand::Register(RDX), length);
        let mut differences = vec![self.out.jump_forward(Some(misfit))];
        for (offset, &byte) in (start..).zip(literal) {
            self.out.compare_byte(offset, byte);
            differences.push(self.out.jump_forward(Some(Flag::NOT_EQUAL)));
        }
        // Sets the zero flag, which every way round it has cleared.
        self.out.apply(Arithmetic::Compare, RAX, Operand::Register(RAX));
        differences.into_iter().for_each(|jump| self.out.land(jump));
        self.out.set(RAX, answer);
        Ok(Class::Natural)
    }

    /// Leaves the address behind the text in `rax`, and its length in `rdx`. It reads every byte,
    /// since text is unknown unless all of it can be read.
    pub(super) fn find_text_end(&mut self, text: &Expr) -> Compiled<()> {
        let Op::ReadText { when, address, length, encoding } = text.op() else { return Err(TEXT) };
        if *encoding == Encoding::Utf16 || !self.is_present(*when) {
            return Err(TEXT);
        }
        let (address, length) = self.pair(address, length)?;
        address.integer()?;
        self.give_up_if_negative(RAX);
        if length.integer()? == Class::Signed {
            self.give_up_if_negative(RCX);
        }
        self.out.constant(RDX, 0);

        let turn = self.out.here();
        self.out.apply(Arithmetic::Compare, RDX, Operand::Register(RCX));
        let mut ends = vec![self.out.jump_forward(Some(Flag::EQUAL))];
        self.out.compare_byte(0, 0);
        if *encoding == Encoding::Terminated {
            ends.push(self.out.jump_forward(Some(Flag::EQUAL)));
        }
        self.out.apply_constant(Arithmetic::Add, Operand::Register(RAX), 1);
        self.out.apply_constant(Arithmetic::Add, Operand::Register(RDX), 1);
        let longest = if self.in_loop { LONGEST_IN_LOOP } else { MOST_TURNS };
        self.out.apply_constant(Arithmetic::Compare, Operand::Register(RDX), longest);
        self.give_up(Flag::ABOVE);
        self.out.jump(None, turn);
        ends.into_iter().for_each(|jump| self.out.land(jump));
        if self.logs_readings { self.log_text(*encoding) } else { Ok(()) }
    }
}
