//! Lets a thread go on, past the breakpoint at which it stands.
//!
//! The displaced instruction runs in a slot or is emulated, so the breakpoint stays and no other
//! thread is disturbed. Only where neither can be done is it put back, while the others are halted.

use nix::libc;

use super::PtraceTarget;
use super::cpu::{self, LINUX};
use super::error::{PtraceError, Result};
use super::instruction::{Displaced, Kind};
use super::sigtrap::TRAP;
use super::space::Purpose;
use super::sys::{self, FAULTS, Resume, SignalInfo, Status, Tid, bit};
use super::task::{State, StopKind};

impl PtraceTarget {
    pub(super) fn go_on(&mut self, tid: Tid) -> Result<()> {
        self.pass_coming_write(tid)?;
        if self.report_write(tid)? {
            return Ok(());
        }
        let first = self.task(tid)?.signals.front().copied();
        // The kernel will only queue it again.
        let is_blocked = first.is_some_and(|info| info.signal == libc::SIGTRAP)
            && sys::signal_mask(tid)? & TRAP != 0;
        match first {
            None => self.pass_into_pad(tid).and_then(|()| self.pass(tid))?,
            Some(_) if is_blocked => self.pass(tid)?,
            Some(info) if !info.is_fault() => self.finish_instruction(tid)?,
            Some(_) => {}
        }
        // The displaced instruction may have run by now.
        if self.report_write(tid)? {
            return Ok(());
        }
        if !is_blocked && !self.task(tid)?.signals.is_empty() {
            self.prepare_delivery(tid)?;
        }
        self.let_go(tid, Resume::Continue)
    }

    /// Hands the thread back to the kernel, with the signals that it is owed.
    pub(super) fn let_go(&mut self, tid: Tid, mut how: Resume) -> Result<()> {
        self.prepare_for_pads(tid)?;
        if how != Resume::Detach {
            self.prepare_for_rescue(tid)?;
            self.prepare_for_writes(tid)?;
        } else {
            self.task(tid)?.sum_up_transfer();
        }
        let signal = self.load_signal(tid)?;
        let (task, space) = self.task_and_space(tid)?;
        task.registers.flush(tid)?;
        task.resumed_at = task.registers.position();
        task.resumed_in_version = space.version;
        if task.group_stopped && how == Resume::Continue {
            match task.stop {
                StopKind::Halt => how = Resume::Listen,
                _ => sys::interrupt(tid)?,
            }
        }
        if how == Resume::Continue {
            how = task.way_on();
        }
        let state = if task.stop == StopKind::Vfork { State::Vforking } else { State::Running };
        self.set_state(tid, state);
        self.resume_thread(tid, how, signal)
    }

    /// Readies the first signal that the thread is owed, and returns its number or 0.
    pub(super) fn load_signal(&mut self, tid: Tid) -> Result<i32> {
        let task = self.task(tid)?;
        let Some(info) = task.signals.pop_front() else { return Ok(0) };
        if task.stop != StopKind::Signal {
            self.enter_signal_stop(tid)?;
        }
        sys::set_signal_info(tid, &info)?;
        let task = self.task(tid)?;
        task.registers.note_signal(tid, info.signal)?;
        task.own_signal = info.comes_from(task.process).then_some(info.signal);
        for other in task.signals.drain(..) {
            sys::signal_thread(task.process, tid, other.signal);
        }
        Ok(info.signal)
    }

    /// The displaced instruction that the thread has to run next, if any.
    fn displaced(&mut self, tid: Tid) -> Result<Option<(u64, Displaced)>> {
        let (task, space) = self.task_and_space(tid)?;
        let address = task.registers.pc();
        let site = space.armed_site(address).filter(|_| task.passing);
        task.passing = site.is_some();
        Ok(site.map(|site| (address, site.instruction.clone())))
    }

    /// Arranges that the thread does not run into the breakpoint at which it stands. If it is still
    /// `passing` afterwards, the instruction has faulted.
    pub(super) fn pass(&mut self, tid: Tid) -> Result<()> {
        let Some((address, instruction)) = self.displaced(tid)? else { return Ok(()) };
        if instruction.kind == Kind::Trap {
            let task = self.task(tid)?;
            task.registers.edit().set_pc(address + LINUX.after_breakpoint);
            task.signals.push_back(SignalInfo::breakpoint(address));
        } else if self.pass_loader(tid, address, &instruction)? {
            // It stands behind the instruction already.
        } else if let Some(slot) = self.slot_for(tid, address)? {
            self.task(tid)?.registers.edit().set_pc(slot);
        } else if !self.emulate(tid, &instruction)? {
            return self.run_in_place(tid, address, &instruction);
        }
        self.task(tid)?.passing = false;
        Ok(())
    }

    /// Runs the displaced instruction ahead of a signal, which might as well have come a moment
    /// later. That way the program gets on however often its timers fire.
    fn finish_instruction(&mut self, tid: Tid) -> Result<()> {
        let Some((_, instruction)) = self.displaced(tid)? else { return Ok(()) };
        if !matches!(instruction.kind, Kind::Plain | Kind::Branch | Kind::Fixed) {
            return Ok(());
        }
        // We hold the signal meanwhile, and it would be lost with us. So once, it may come first.
        let (task, space) = self.task_and_space(tid)?;
        if space.rescue.is_some() && !std::mem::replace(&mut task.was_forestalled, true) {
            return Ok(());
        }
        self.pass(tid)?;
        let (task, space) = self.task_and_space(tid)?;
        if space.scratch.origin(task.registers.pc()).is_some() {
            self.run_briefly(tid, Resume::Step)?;
            self.leave_slot(tid)?;
        }
        // A fault will come again once the signal has been handled.
        let task = self.task(tid)?;
        if task.passing {
            task.signals.retain(|info| !info.is_fault());
        }
        Ok(())
    }

    /// The loader's breakpoint is on an empty function. A bystander has no other, and mapping a
    /// slot for it would take half of the time that it is stopped for.
    fn pass_loader(&mut self, tid: Tid, address: u64, instruction: &Displaced) -> Result<bool> {
        let (task, space) = self.task_and_space(tid)?;
        let has_shadow_stack = || cpu::has_shadow_stack(tid);
        Ok(space.armed_site(address).is_some_and(|site| site.serves(Purpose::Loader))
            && instruction
                .begin_empty_function(task.registers.edit(), &space.memory, has_shadow_stack)
                .is_some())
    }

    fn emulate(&mut self, tid: Tid, instruction: &Displaced) -> Result<bool> {
        let (task, space) = self.task_and_space(tid)?;
        if instruction.kind != Kind::Branch {
            return Ok(false);
        }
        let has_shadow_stack = || cpu::has_shadow_stack(tid);
        if instruction.is_call() && *space.shadow_stack.get_or_insert_with(has_shadow_stack) {
            return Ok(false);
        }
        Ok(instruction.branch(task.registers.edit(), &space.memory).is_some())
    }

    fn run_in_place(&mut self, tid: Tid, address: u64, instruction: &Displaced) -> Result<()> {
        let memory = &self.space_of(tid)?.memory;
        let next = address + instruction.length();
        // A pad's door may have replaced more than a breakpoint does.
        let mut changes = vec![(address, instruction.bytes())];
        let how = match instruction.kind {
            Kind::SystemCall => Resume::ToSyscall,
            Kind::Unsteppable => {
                changes.extend(memory.byte(next).map(|_| (next, LINUX.breakpoint)));
                Resume::Continue
            }
            _ => Resume::Step,
        };
        let finished = self.run_patched(tid, &changes, how)?;
        let task = self.task(tid)?;
        if finished && how == Resume::Continue {
            task.registers.edit().set_pc(next);
        }
        task.passing = !finished && task.registers.pc() == address;
        Ok(())
    }

    /// As [`Self::run_briefly`], while the code has these `changes` and no other thread runs.
    pub(super) fn run_patched(
        &mut self,
        tid: Tid,
        changes: &[(u64, &[u8])],
        how: Resume,
    ) -> Result<bool> {
        let id = self.task(tid)?.space;
        self.halt(Some(id))?;
        let memory = &self.space_of(tid)?.memory;
        let mut undo = Vec::new();
        let patched = changes.iter().try_for_each(|&(at, bytes)| {
            let mut before = vec![0; bytes.len()];
            memory.peek(at, &mut before);
            undo.push((at, before));
            memory.patch(at, bytes)
        });
        let finished =
            patched.map_err(|_| PtraceError::Gone).and_then(|()| self.run_briefly(tid, how));
        if let Some(space) = self.spaces.get(&id) {
            // What could be written a moment ago fails only if the process has died.
            let _ = undo.iter().try_for_each(|(at, bytes)| space.memory.patch(*at, bytes));
        }
        self.release_halted()?;
        finished
    }

    /// Runs a thread to the trap that `how` leads to, with no signal in between. Says whether it
    /// got there; if not, it is owed the fault that it took.
    pub(super) fn run_briefly(&mut self, tid: Tid, how: Resume) -> Result<bool> {
        let work = |this: &mut Self| loop {
            let start = this.task(tid)?.registers.position();
            if this.advance_past_halts(tid, how)? == Status::Syscall {
                return Ok(None);
            }
            let info = sys::signal_info(tid)?;
            let is_write = this.claim_write(tid, &info)?;
            this.make_coming_write(tid)?;
            // `int 3` raises what `int3` does; a step raises another kind.
            let is_step = matches!(info.code, libc::TRAP_TRACE | libc::TRAP_BRKPT);
            if !is_write {
                let is_trap = info.is_fault() && info.signal == libc::SIGTRAP;
                if is_trap && (is_step || how != Resume::Step) {
                    return Ok(None);
                }
                this.keep_signal(tid, info)?;
                if info.is_fault() {
                    return Ok(Some(info.signal));
                }
            }
            // A SIGTRAP that was sent to the thread has swallowed that of the step.
            if how == Resume::Step && this.task(tid)?.registers.position() != start {
                return Ok(None);
            }
        };
        let fault = self.with_mask(tid, |own| (own | !FAULTS) & !TRAP, work)?;
        if let Some(signal) = fault {
            // As the kernel does: a fault cannot be blocked.
            sys::set_signal_mask(tid, sys::signal_mask(tid)? & !bit(signal))?;
        }
        Ok(fault.is_none())
    }
}
