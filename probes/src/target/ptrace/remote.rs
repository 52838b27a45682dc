//! Borrows a stopped thread: for a step, a system call of ours, or a function call.

use std::fs;
use std::path::Path;
use std::time::Instant;

use nix::libc;

use super::PtraceTarget;
use super::cpu::{LINUX, SavedVectors, rescue};
use super::error::{PtraceError, Result};
use super::proc::{self, Facts};
use super::rescue::code;
use super::sys::{self, Resume, Status, Tid, bit};
use super::task::StopKind;

impl PtraceTarget {
    /// Lets a borrowed thread run to its next stop of any kind; at `deadline` it is interrupted.
    /// What other threads meet meanwhile is queued.
    pub(super) fn advance(
        &mut self,
        tid: Tid,
        how: Resume,
        signal: i32,
        deadline: Option<Instant>,
    ) -> Result<Status> {
        self.task(tid)?.registers.flush(tid)?;
        self.resume_thread(tid, how, signal)?;
        let status = self.wait_for(tid, deadline)?;
        let task = self.task(tid)?;
        task.registers.refresh(tid, status)?;
        task.stop = match status {
            Status::Signal(_) => StopKind::Signal,
            Status::Halted { group_stop } => {
                task.group_stopped = group_stop;
                StopKind::Halt
            }
            _ => StopKind::Syscall,
        };
        Ok(status)
    }

    fn wait_for(&mut self, tid: Tid, mut deadline: Option<Instant>) -> Result<Status> {
        loop {
            let news = match deadline {
                Some(deadline) => self.wait_until(deadline)?,
                None => Some(self.wait()?),
            };
            match news {
                None => {
                    deadline = None;
                    sys::interrupt(tid)?;
                }
                Some((
                    who,
                    status @ (Status::Signal(_) | Status::Syscall | Status::Halted { .. }),
                )) if who == tid => {
                    return Ok(status);
                }
                Some((who, status)) => {
                    self.collect(who, status)?;
                    if who == tid {
                        return Err(PtraceError::Gone);
                    }
                }
            }
        }
    }

    /// As [`Self::advance`], but past job control, which takes hold when the thread is given back.
    pub(super) fn advance_past_halts(&mut self, tid: Tid, how: Resume) -> Result<Status> {
        let mut signal = 0;
        loop {
            signal = match self.advance(tid, how, signal, None)? {
                Status::Halted { .. } => 0,
                Status::Signal(libc::SIGSTOP) => libc::SIGSTOP,
                status => return Ok(status),
            };
        }
    }

    /// Takes a thread to the point at which it would return to its code, or enter the handler of
    /// `signal`. There its registers can be changed, and the kernel has yet to restart a call.
    pub(super) fn settle(&mut self, tid: Tid, signal: i32) -> Result<()> {
        sys::interrupt(tid)?;
        self.advance(tid, Resume::Continue, signal, None).map(drop)
    }

    /// Runs `work` while the thread blocks the signals in `mask`, and those alone.
    pub(super) fn with_mask<T>(
        &mut self,
        tid: Tid,
        mask: impl FnOnce(u64) -> u64,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let own = sys::signal_mask(tid)?;
        sys::set_signal_mask(tid, mask(own))?;
        let outcome = work(self);
        if !matches!(outcome, Err(PtraceError::Gone)) {
            sys::set_signal_mask(tid, own)?;
        }
        outcome
    }

    /// Brings a thread to a stop at which it can be given a signal, by sending it one of ours.
    pub(super) fn enter_signal_stop(&mut self, tid: Tid) -> Result<()> {
        let process = self.task(tid)?.process;
        self.with_mask(
            tid,
            |_| !bit(libc::SIGTRAP),
            |this| {
                sys::signal_thread(process, tid, libc::SIGTRAP);
                this.advance_past_halts(tid, Resume::Continue).map(drop)
            },
        )
    }

    /// Makes a system call in a stopped thread, which notices nothing. The result is the kernel's,
    /// with errors negative; there is none if the call cannot be made. The caller has asked
    /// [`has_own_filter`].
    pub(super) fn remote_syscall(
        &mut self,
        tid: Tid,
        number: i64,
        arguments: [u64; 6],
    ) -> Result<Option<i64>> {
        if self.task(tid)?.stop == StopKind::Vfork {
            return Ok(None);
        }
        if self.task(tid)?.stop == StopKind::Syscall {
            self.settle(tid, 0)?;
        }
        let is_rewound = self.task(tid)?.registers.get().may_be_rewound(tid);
        if is_rewound {
            self.learn_rewound_call(tid)?;
        }
        let vectors = SavedVectors::lost_in_system_calls(tid)?;
        let result = self.system_call_anywhere(tid, number, arguments)?;
        vectors.iter().try_for_each(|vectors| vectors.restore(tid))?;
        if is_rewound {
            self.interrupt_rewound_call(tid)?;
        }
        Ok(result)
    }

    fn enter_call(&mut self, tid: Tid) -> Result<Status> {
        self.with_mask(tid, |_| u64::MAX, |this| this.advance_past_halts(tid, Resume::ToSyscall))
    }

    /// Only at the start of a restarted call does the kernel show whether it goes on with a sleep,
    /// by `restart_syscall`. The thread is left before the call, with that number.
    fn learn_rewound_call(&mut self, tid: Tid) -> Result<()> {
        let mut before = self.task(tid)?.registers.get().resumed();
        if self.enter_call(tid)? == Status::Syscall {
            let call = self.task(tid)?.registers.edit();
            before.prepare_call(before.pc(), call.call_number(), call.call_arguments());
            call.set_call_number(libc::SYS_getpid);
            self.advance_past_halts(tid, Resume::ToSyscall)?;
        }
        *self.task(tid)?.registers.edit() = before;
        self.settle(tid, 0)
    }

    /// Interrupts that call once more, so that the kernel again knows what a signal must do to it.
    fn interrupt_rewound_call(&mut self, tid: Tid) -> Result<()> {
        self.enter_call(tid)?;
        self.settle(tid, 0)?;
        self.restart_call(tid)?;
        self.continue_transfer(tid, None)
    }

    fn system_call_anywhere(
        &mut self,
        tid: Tid,
        number: i64,
        arguments: [u64; 6],
    ) -> Result<Option<i64>> {
        let saved = self.task(tid)?.registers.get().resumed();
        let code = code::system_call(tid, saved, sys::signal_mask(tid)?)?;
        let Some(place) = self.place_code(tid, &code)? else {
            let Some(instruction) = self.find_syscall_instruction(tid)? else { return Ok(None) };
            return self.system_call_at(tid, instruction, number, arguments);
        };
        let result = self.system_call_at(tid, place, number, arguments)?;
        // That fails only if the process has died.
        let _ = self.space_of(tid)?.memory.patch(place, &vec![0; code.len()]);
        Ok(result)
    }

    /// The result of a system call in the target, unless it fails.
    pub(super) fn succeed(
        &mut self,
        tid: Tid,
        number: i64,
        arguments: [u64; 6],
    ) -> Result<Option<u64>> {
        Ok(self.remote_syscall(tid, number, arguments)?.and_then(|it| u64::try_from(it).ok()))
    }

    /// Has the thread run the system call at `instruction`, and puts it back where it was.
    pub(super) fn system_call_at(
        &mut self,
        tid: Tid,
        instruction: u64,
        number: i64,
        arguments: [u64; 6],
    ) -> Result<Option<i64>> {
        let registers = &mut self.task(tid)?.registers;
        let it = registers.edit();
        let saved = *it;
        it.prepare_call(instruction, number, arguments);
        // Signals are blocked only while the thread stands in code that would unblock them.
        registers.flush(tid)?;
        let enter_and_leave = |this: &mut Self| {
            Ok(this.advance_past_halts(tid, Resume::ToSyscall)? == Status::Syscall
                && this.advance_past_halts(tid, Resume::ToSyscall)? == Status::Syscall)
        };
        let made = self.with_mask(tid, |_| u64::MAX, enter_and_leave)?;
        let result = std::mem::replace(self.task(tid)?.registers.edit(), saved).result();
        self.settle(tid, 0)?;
        Ok(made.then_some(result))
    }

    /// In a process that is to outlive us, writes `code` where it can run: beside the rescue
    /// handler, or before that is there, into the zeros that pad the end of some file's code.
    fn place_code(&mut self, tid: Tid, code: &[u8]) -> Result<Option<u64>> {
        if self.launched {
            return Ok(None);
        }
        let space = self.space_of(tid)?;
        let place = match &space.rescue {
            Some(it) => Some(it.address + rescue::SYSTEM_CALL),
            None => {
                let mappings = proc::visible_mappings(tid)?.unwrap_or_default().into_iter();
                let of_files = mappings.filter(|it| it.executable && !it.deleted && it.inode != 0);
                // Some of the zeros before the padding may be the end of the last instruction.
                let mut end = vec![0; code.len() + 16];
                of_files.map(|it| it.range.end - code.len() as u64).find(|place| {
                    space.memory.peek(place - 16, &mut end) == end.len()
                        && end.iter().all(|&byte| byte == 0)
                })
            }
        };
        Ok(place.filter(|&place| space.memory.patch(place, code).is_ok()))
    }

    /// Any code that reads as a system call will do, so nothing has to be patched.
    pub(super) fn find_syscall_instruction(&mut self, tid: Tid) -> Result<Option<u64>> {
        let mut mappings = proc::visible_mappings(tid)?.unwrap_or_default();
        mappings.retain(|mapping| mapping.executable);
        mappings.sort_by_key(|mapping| mapping.name != Path::new("[vdso]"));
        let space = self.space_of(tid)?;
        let of_modules = space.loader.modules.iter().flat_map(|module| module.code.iter().cloned());
        let code = mappings.into_iter().map(|mapping| mapping.range).chain(of_modules);
        let mut block = [0; 4096];
        Ok(code.flat_map(|range| range.step_by(4096)).find_map(|start| {
            let length = space.memory.peek(start, &mut block);
            let offset = LINUX.find_system_call(&block[..length])?;
            Some(start + offset as u64)
        }))
    }
}

/// Whether seccomp might kill the thread for a call of ours. The filters of a container that we
/// share with it let us map our own code, so they do not count.
pub fn has_own_filter(tid: Tid) -> Result<bool> {
    let theirs = Facts::of(tid)?;
    if theirs.number("Seccomp") == 0 {
        return Ok(false);
    }
    let filters = Facts::of(proc::own_pid())?.number("Seccomp_filters");
    let namespace = |tid| fs::read_link(proc::path(tid, "ns/pid")).ok();
    Ok(filters == 0
        || filters != theirs.number("Seccomp_filters")
        || namespace(tid) != namespace(proc::own_pid()))
}
