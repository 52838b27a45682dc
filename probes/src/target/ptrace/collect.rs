//! Takes in what `waitpid` says. It reports nothing and borrows no thread, so it can be called in
//! the middle of any other work; what has to be done about a stop is queued.

use nix::libc;

use super::PtraceTarget;
use super::blocked;
use super::cpu::{BREAKPOINT_CODE, LINUX, SYSTEM_CALL_LENGTH};
use super::error::{Result, unless_gone};
use super::instruction::Kind;
use super::proc::Facts;
use super::registers::Position;
use super::sigtrap::TRAP;
use super::sys::{self, FAULTS, Resume, SignalInfo, Status, Tid};
use super::task::{Awaited, Reason, State, StopKind};
use crate::target::End;

fn end_of(status: Status) -> End {
    match status {
        Status::Exited(code) => End::Exited(code),
        Status::Killed(signal) => End::Signalled(sys::signal_name(signal)),
        _ => End::Detached,
    }
}

impl PtraceTarget {
    /// Takes in all news that is there. `waitpid` prefers some threads, which would starve the rest.
    pub(super) fn collect_waiting(&mut self) -> Result<()> {
        while let Some((tid, status)) = self.poll()? {
            self.collect(tid, status)?;
        }
        Ok(())
    }

    pub(super) fn collect(&mut self, tid: Tid, status: Status) -> Result<()> {
        let outcome = match status {
            Status::Exited(_) | Status::Killed(_) if tid == self.pid && self.awaits_first => {
                self.awaits_first = false;
                self.first_end = Some(end_of(status));
                Ok(())
            }
            Status::Exited(_) | Status::Killed(_) => self.note_death(tid, end_of(status)),
            Status::Event(libc::PTRACE_EVENT_EXIT) => self.note_exiting(tid),
            Status::Event(libc::PTRACE_EVENT_EXEC) => self.note_exec(tid),
            _ if !self.tasks.contains_key(&tid) => self.note_newborn(tid, status),
            _ => self.note_stop(tid, status),
        };
        // It was killed while it stood there, and we will hear of that.
        unless_gone(outcome)
    }

    fn note_stop(&mut self, tid: Tid, status: Status) -> Result<()> {
        let task = self.task(tid)?;
        task.registers.refresh(tid, status)?;
        task.passing = false;
        let is_entering = status == Status::Syscall && task.registers.get().is_entering();
        task.watching.is_in_call =
            is_entering && task.watching.is_on() && !task.watching.is_in_call;
        if !is_entering && task.sum_up_transfer() && status == Status::Syscall {
            // The next stop tells whether it was a handler's signal that has ended this part.
            task.registers.flush(tid)?;
            sys::interrupt(tid)?;
            return sys::resume(tid, Resume::Continue, 0);
        }
        if matches!(status, Status::Halted { .. }) && self.owes_write(tid)? {
            return sys::resume(tid, Resume::Continue, 0);
        }
        let (task, space) = self.task_and_space(tid)?;
        task.wait.take_if(|wait| task.transfer.is_none() && !wait.is_in(task.registers.get()));
        let mut reason = Reason::Nothing;
        match status {
            Status::Signal(_) => {
                task.stop = StopKind::Signal;
                let info = sys::signal_info(tid)?;
                let is_write = self.claim_write(tid, &info)?;
                if self.claim_trap(tid, &info)? {
                    reason = Reason::Trapped;
                } else if is_write {
                    self.mend_after_write(tid, &info)?;
                } else {
                    self.keep_signal(tid, info)?;
                    self.continue_transfer(tid, Some(info.signal))?;
                }
            }
            Status::Halted { group_stop } => {
                task.stop = StopKind::Halt;
                task.group_stopped = group_stop;
                // A halt overtakes the signal of a breakpoint that the thread has just run into.
                // The same goes for a fault in a pad.
                let pc = task.registers.pc();
                let overtaken = match space.patches.stretch(pc) {
                    Some(_) => FAULTS,
                    None if space.sites.contains_key(&pc.wrapping_sub(LINUX.after_breakpoint)) => {
                        TRAP
                    }
                    None => 0,
                };
                if overtaken != 0 && Facts::of(tid)?.deliverable() & overtaken != 0 {
                    return sys::resume(tid, Resume::Continue, 0);
                }
                if group_stop {
                    blocked::let_fail(task)
                } else {
                    self.restart_call(tid)?;
                    self.continue_transfer(tid, None)?;
                }
            }
            Status::Event(
                event @ (libc::PTRACE_EVENT_CLONE
                | libc::PTRACE_EVENT_FORK
                | libc::PTRACE_EVENT_VFORK),
            ) => self.note_birth(tid, event)?,
            Status::Syscall if task.starts_own_tracer() => {
                (task.stop, reason) = (StopKind::Syscall, Reason::TracesItself)
            }
            Status::Syscall if blocked::follow(tid, task)? => return Ok(()),
            _ => {
                if status == Status::Syscall && self.leave_watched_call(tid)? {
                    return Ok(());
                }
                let task = self.task(tid)?;
                let has_set_action = task.registers.get().call_number() == libc::SYS_rt_sigaction;
                task.awaited.take_if(|awaited| has_set_action && *awaited == Awaited::Sigaction);
                task.stop = StopKind::Syscall
            }
        }
        if reason == Reason::Nothing {
            self.leave_slot(tid)?;
        }
        self.recognise_return(tid)?;
        self.enqueue(tid, reason);
        Ok(())
    }

    pub(super) fn enqueue(&mut self, tid: Tid, reason: Reason) {
        self.tasks.entry(tid).and_modify(|task| task.watching.is_in_call = false);
        self.set_state(tid, State::Queued(reason));
        self.queue.push_back(tid);
    }

    /// Keeps a signal of the program's until the thread goes on.
    pub(super) fn keep_signal(&mut self, tid: Tid, mut info: SignalInfo) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        if info.is_fault()
            && let Some((address, _)) = space.scratch.origin(info.address)
        {
            info.address = address;
        } else if let Some((stretch, _)) = space.patches.stretch(info.address)
            && info.is_fault()
        {
            info.address = stretch.instruction;
        }
        task.signals.push_back(info);
        // A traced thread is woken even by a signal that it ignores.
        self.restart_call(tid)
    }

    /// If a breakpoint of ours caused this signal, undoes what that did to the thread.
    pub(super) fn claim_trap(&mut self, tid: Tid, info: &SignalInfo) -> Result<bool> {
        // A breakpoint unblocks SIGTRAP, and then a watchpoint's that was waiting takes its place.
        let (task, space) = self.task_and_space(tid)?;
        let address = task.registers.pc().wrapping_sub(LINUX.after_breakpoint);
        let has_come_instead =
            info.is_late_write() && space.memory.holds(address, LINUX.breakpoint);
        let info = if has_come_instead { &SignalInfo::breakpoint(address) } else { info };
        if self.claim_in_pad(tid, info)? {
            return Ok(true);
        }
        if info.signal != libc::SIGTRAP {
            return Ok(false);
        }
        let (task, space) = self.task_and_space(tid)?;
        let Some(site) = space.sites.get(&address) else { return Ok(false) };
        if site.instruction.kind == Kind::Trap && !site.is_armed() {
            return Ok(false);
        }
        if info.code != BREAKPOINT_CODE {
            // The kernel drops our signal if one that was sent to this thread is still queued.
            // After a one-byte instruction, the thread may also just be where we left it.
            let merged = matches!(info.code, libc::SI_TKILL | libc::SI_QUEUE)
                && (site.instruction.length() > 1
                    || site.is_armed() && task.registers.position() != task.resumed_at);
            if !merged {
                return Ok(false);
            }
            task.signals.push_back(*info);
        }
        task.registers.edit().set_pc(address);
        self.mend_after_trap(tid, info, address + LINUX.after_breakpoint)?;
        Ok(true)
    }

    /// Moves a thread from a slot or a pad to the program's own address for that point.
    pub(super) fn leave_slot(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        if let Some((address, unfinished)) = space.scratch.origin(task.registers.pc()) {
            task.registers.edit().set_pc(address);
            task.passing = unfinished;
        }
        self.leave_pad(tid)
    }

    /// Tells a thread's second arrival at an instruction that was interrupted from a new execution.
    fn recognise_return(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let here = task.registers.position();
        if task.returning.take_if(|position| *position == here).is_some() {
            task.passing = true;
        } else if task.registers.may_restart() {
            let call = Position { pc: here.pc.wrapping_sub(SYSTEM_CALL_LENGTH), ..here };
            if space.armed_site(call.pc).is_some() {
                task.returning = Some(call);
            }
        }
        // A handler that interrupted the thread here before has left by `longjmp`.
        space.handler_frames.retain(|frame| frame.interrupted != Some(here));
        Ok(())
    }
}
