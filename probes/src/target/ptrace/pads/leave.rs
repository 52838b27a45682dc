//! Takes a stopped thread out of a pad, so that the program never sees an address in one.

use std::sync::atomic::Ordering;

use nix::libc;

use super::super::PtraceTarget;
use super::super::error::{PtraceError, Result};
use super::super::sigtrap;
use super::super::sys::{self, SignalInfo, Tid};
use super::super::task::Task;
use super::meter;
use super::patches::Stage;
use crate::machine::{ReadError, Register};
use crate::pad::check::{Check, SAVED_MXCSR, SAVED_VECTORS, VECTORS, temporary_word};

const FIRST_VECTOR: u16 = 17;

impl PtraceTarget {
    /// If a shut gate or a check caused this signal, makes it a hit on the probed instruction.
    pub(in super::super) fn claim_in_pad(&mut self, tid: Tid, info: &SignalInfo) -> Result<bool> {
        let (task, space) = self.task_and_space(tid)?;
        let is_breakpoint = info.signal == libc::SIGTRAP && info.code == libc::SI_KERNEL;
        let pc = task.registers.get().rip.wrapping_sub(is_breakpoint.into());
        let is_ours =
            space.patches.stretch(pc).is_some_and(|(stretch, offset)| match &stretch.stage {
                Stage::Before => is_breakpoint,
                Stage::Check(check) => info.is_fault() && offset < check.committed as u64,
                Stage::Copy | Stage::Call => false,
            });
        if !is_ours {
            return Ok(false);
        }
        task.registers.edit().rip = pc;
        if is_breakpoint {
            self.mend_after_trap(tid, info, pc + 1)?;
            if !self.launched {
                self.mind_mask(tid, sys::signal_mask(tid)?);
            }
        } else {
            task.pad_fault = Some((info.signal, sigtrap::mend_mask(tid, task.mask, info.signal)?));
        }
        self.leave_pad(tid)?;
        Ok(true)
    }

    /// Puts a thread that is in a pad before the program's instruction, with its check either
    /// undone or completed.
    pub(in super::super) fn leave_pad(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let Some((stretch, offset)) = space.patches.stretch(task.registers.get().rip) else {
            return Ok(());
        };
        task.passing = match &stretch.stage {
            Stage::Before => false,
            Stage::Check(check) => {
                leave_check(tid, task, check, offset as usize).map_err(|_| PtraceError::Gone)?
            }
            Stage::Copy => true,
            Stage::Call => {
                task.registers.edit().rsp += 8;
                true
            }
        };
        task.registers.edit().rip = stretch.instruction;
        Ok(())
    }
}

/// Says whether the check has gone through.
fn leave_check(tid: Tid, task: &mut Task, check: &Check, offset: usize) -> Result<bool, ReadError> {
    let Some(area) = task.area.as_ref().filter(|_| offset >= check.registers_saved) else {
        return Ok(false);
    };
    meter::end_check(area.words());
    let saved = |index| area.words()[temporary_word(index)].load(Ordering::Relaxed);
    let registers = task.registers.edit();
    (registers.rax, registers.rcx, registers.rdx) = (saved(0), saved(1), saved(2));
    if check.uses_floats {
        for (vector, low) in VECTORS.into_iter().zip(SAVED_VECTORS) {
            let bits = u128::from(saved(low + 1)) << 64 | u128::from(saved(low));
            task.registers.write(tid, Register(FIRST_VECTOR + u16::from(vector)), bits)?;
        }
        task.registers.set_mxcsr(tid, saved(SAVED_MXCSR) as u32)?;
    }
    if offset < check.committed {
        return Ok(false);
    }
    for &(temporary, word) in &check.results {
        area.words()[word].store(saved(temporary), Ordering::Relaxed);
    }
    Ok(true)
}
