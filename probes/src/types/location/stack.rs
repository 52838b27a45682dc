//! Addresses within a stack frame, which may not be built yet.

use gimli::{Operation, constants as dw};

use super::{Evaluation, Lost, NO_FRAME, Stage, UNSUPPORTED};
use crate::address::FileAddress;
use crate::binary::Die;
use crate::machine::Register;
use crate::plan::Expr;

impl Evaluation<'_> {
    pub(super) fn frame_address(&self) -> Result<Expr, Lost> {
        let rule = self.frame.rule.or_else(|| self.variable.binary().frame_rule(self.frame.pc));
        let rule =
            rule.ok_or("lies in a frame for which the binary has no call frame information")?;
        let address = self.frame.register(rule.register).offset(rule.offset);
        Ok(rule
            .load
            .map_or(address.clone(), |size| address.load(self.frame.registers, size, false)))
    }

    pub(super) fn in_frame(&self, offset: i64) -> Result<Expr, Lost> {
        let function = self.function()?;
        let base = function.expression(dw::DW_AT_frame_base, self.frame.pc).ok_or(UNSUPPORTED)?;
        let is_built =
            self.frame.stage == Stage::Built || function.is_location_list(dw::DW_AT_frame_base);
        let mut operations = base.operations();
        let operations: Vec<_> = std::iter::from_fn(|| operations.next().transpose())
            .take(4)
            .collect::<Result<_, _>>()
            .map_err(|_| UNSUPPORTED)?;
        let (base, offset) = match operations.as_slice() {
            [base] => (base, offset),
            // LLVM's form for a frame of more than a page, whose stack it probes.
            [
                base @ Operation::CallFrameCFA,
                Operation::SignedConstant { value },
                Operation::Plus,
            ] => (base, offset.wrapping_add(*value)),
            _ => return Err(UNSUPPORTED),
        };
        let (register, offset) = match *base {
            Operation::CallFrameCFA if self.frame.stage == Stage::Built || self.is_exact => {
                return Ok(self.frame_address()?.offset(offset));
            }
            Operation::CallFrameCFA => {
                return self.passed_on_stack(offset.into());
            }
            Operation::Register { register } => (register, i128::from(offset)),
            Operation::RegisterOffset { register, offset: base, .. } => {
                (register, i128::from(offset) + i128::from(base))
            }
            _ => return Err(UNSUPPORTED),
        };
        if is_built && (self.frame.stage == Stage::Built || self.is_exact) {
            return Ok(self.frame.register(Register(register.0)).offset(offset));
        }
        let settled = prologue_end(function).and_then(|pc| function.binary().frame_rule(pc));
        let settled = settled.filter(|rule| rule.register.0 == register.0 && rule.load.is_none());
        self.passed_on_stack(offset - i128::from(settled.ok_or(NO_FRAME)?.offset))
    }

    /// What lies above the frame's address is the caller's, and is there before any prologue.
    fn passed_on_stack(&self, offset: i128) -> Result<Expr, Lost> {
        if self.frame.stage == Stage::Called && offset >= 0 {
            Ok(self.frame_address()?.offset(offset))
        } else {
            Err(NO_FRAME)
        }
    }
}

/// The first instruction at which the frame of `function` is built.
pub fn prologue_end(function: Die) -> Option<FileAddress> {
    let code = function.ranges().into_iter().next()?;
    let rows = function.binary().line_rows(code.clone());
    let marked = rows.iter().find(|row| row.prologue_end);
    marked.or_else(|| rows.iter().find(|row| row.address > code.start)).map(|row| row.address)
}
