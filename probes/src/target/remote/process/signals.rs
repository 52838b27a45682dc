//! A signal that comes between a reported hit and its instruction.
//!
//! If the handler returns, the thread meets the breakpoint again for the same execution. If it
//! leaves by `siglongjmp`, the next hit there is a new one. Only its return tells the two apart.

use super::super::reply::{TRAP, Task};
use super::Process;
use crate::target::cortex_m::LinkError;

impl Process {
    /// Delivers `signal` to a thread that stands at the breakpoint and stack pointer of `hit`.
    pub(super) fn interrupt_hit(
        &mut self,
        task: Task,
        hit: (u64, u64),
        mut signal: u8,
    ) -> Result<(), LinkError> {
        let here = loop {
            let Some(next) = self.step(task, &format!("S{signal:02x}"))? else { return Ok(()) };
            let Some(here) = self.position(task)? else { return Ok(()) };
            signal = if next == TRAP { 0 } else { next };
            if here != hit || signal == 0 {
                break here;
            }
        };
        let is_in_handler = here != hit;
        if is_in_handler
            && let Some(returns_to) = self.return_address(task, here.1)?
            && let Some(space) = self.spaces.get_mut(&task.process)
        {
            let is_planted = space.stands_at(returns_to);
            space.signal_returns.insert(returns_to);
            if !is_planted {
                self.plant(returns_to, true)?;
            }
        }
        if let Some(thread) = self.threads.get_mut(&task.thread) {
            thread.interrupted_hits.insert(hit, !is_in_handler);
        }
        self.run(task, signal)
    }

    /// If a handler returns at this breakpoint, notes the hit to which it takes the thread back.
    pub(super) fn note_signal_return(
        &mut self,
        task: Task,
        (pc, stack): (u64, u64),
    ) -> Result<(), LinkError> {
        if self.spaces.get(&task.process).is_some_and(|space| space.signal_returns.contains(&pc))
            && let Some(saved_pc) = self.word(task, stack.wrapping_add(self.linux.saved_pc))?
            && let Some(saved_stack) = self.word(task, stack.wrapping_add(self.linux.saved_sp))?
            && let Some(thread) = self.threads.get_mut(&task.thread)
        {
            thread.interrupted_hits.entry((saved_pc, saved_stack)).and_modify(|back| *back = true);
        }
        Ok(())
    }

    /// Of a thread that stands at a function's first instruction, with the stack pointer `stack`.
    fn return_address(&mut self, task: Task, stack: u64) -> Result<Option<u64>, LinkError> {
        match self.architecture.abi().link_register {
            Some(link) => Ok(self.value(task.thread, link)?.map(|address| address as u64)),
            None => self.word(task, stack),
        }
    }

    pub(super) fn word(&mut self, task: Task, address: u64) -> Result<Option<u64>, LinkError> {
        let mut bytes = [0; 8];
        let is_read = self.select(task)? && self.connection.read(address, &mut bytes)?;
        Ok(is_read.then(|| u64::from_le_bytes(bytes)))
    }
}
