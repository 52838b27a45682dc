//! Delivers the program's own signals, so that it sees true addresses and no hit is doubled.
//!
//! A handler that interrupts a displaced instruction may return to it, skip it, or never return.
//! Only its return tells which, so we wait for that with a breakpoint on its way out.

use nix::libc;

use super::PtraceTarget;
use super::cpu::LINUX;
use super::error::Result;
use super::proc::Facts;
use super::registers::Position;
use super::space::Purpose;
use super::sys::{self, FAULTS, Tid, bit};

/// Handlers that leave by `longjmp` never return, so the oldest frames are dropped.
const MOST_FRAMES: usize = 4096;

const DUMPS_CORE: u64 =
    FAULTS | bit(libc::SIGABRT) | bit(libc::SIGQUIT) | bit(libc::SIGXCPU) | bit(libc::SIGXFSZ);

/// A signal handler whose return we wait for.
#[derive(Clone)]
pub struct HandlerFrame {
    /// The stack pointer that it returns with.
    context: u64,
    /// The instruction that it interrupted after its breakpoint was dealt with.
    pub interrupted: Option<Position>,
}

impl PtraceTarget {
    /// Does what must come before the thread gets the first signal that it is owed.
    pub(super) fn prepare_delivery(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let Some(info) = task.signals.front().copied() else { return Ok(()) };
        if std::mem::take(&mut task.passing) {
            task.returning = Some(task.registers.position());
        }
        let sp = task.registers.get().sp();
        let interrupted = task.returning.filter(|position| position.sp == sp);
        if space.ignored || interrupted.is_none() && DUMPS_CORE & bit(info.signal) == 0 {
            return Ok(());
        }
        let (id, has_slots) = (task.space, !space.scratch.is_empty());
        let is_trap = info.signal == libc::SIGTRAP;
        if is_trap && !self.admit_trap(tid, &info)? {
            self.task(tid)?.signals.pop_front();
            return Ok(());
        }
        let facts = Facts::of(tid)?;
        if facts.mask("SigCgt") & bit(info.signal) != 0 {
            self.note_delivery(tid, info.signal)?;
            if is_trap || interrupted.is_some() {
                self.enter_handler(tid, interrupted)?;
            }
        } else if has_slots && DUMPS_CORE & !facts.mask("SigIgn") & bit(info.signal) != 0 {
            // No thread may be in a slot when the core is written.
            self.halt(Some(id))?;
            let signal = self.load_signal(tid)?;
            self.settle(tid, signal)?;
        }
        self.release_halted()
    }

    fn enter_handler(&mut self, tid: Tid, interrupted: Option<Position>) -> Result<()> {
        let before = self.task(tid)?.registers.position();
        let signal = self.load_signal(tid)?;
        self.settle(tid, signal)?;
        let (task, space) = self.task_and_space(tid)?;
        let sp = task.registers.get().sp();
        if sp == before.sp {
            // There was no room for the handler's frame.
            return Ok(());
        }
        task.mask = sys::signal_mask(tid)?;
        space.mask_watch.note(task.mask);
        task.returning.take_if(|position| Some(*position) == interrupted);
        let Ok((way_out, context)) = task.registers.get().way_back(&space.memory) else {
            return Ok(());
        };
        if space.arm(way_out, Purpose::HandlerReturn).is_ok() {
            space.handler_frames.retain(|frame| frame.context != context);
            if space.handler_frames.len() == MOST_FRAMES {
                space.handler_frames.remove(0);
            }
            space.handler_frames.push(HandlerFrame { context, interrupted });
        }
        Ok(())
    }

    pub(super) fn on_handler_return(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let Position { pc: way_out, sp: context } = task.registers.position();
        let saved = |offset| space.memory.word(context.wrapping_add(offset));
        if let (Ok(pc), Ok(sp), Ok(mask)) =
            (saved(LINUX.saved_pc), saved(LINUX.saved_sp), saved(LINUX.saved_mask))
        {
            task.mask = mask;
            let ours = space.handler_frames.iter().find(|frame| frame.context == context);
            if ours.is_some_and(|frame| frame.interrupted == Some(Position { pc, sp }))
                && space.armed_site(pc).is_some()
            {
                task.returning = Some(Position { pc, sp });
            }
        }
        space.handler_frames.retain(|frame| frame.context != context);
        if space.handler_frames.is_empty() {
            space.disarm(way_out, Purpose::HandlerReturn)?;
        }
        Ok(())
    }
}
