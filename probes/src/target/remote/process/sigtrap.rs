//! Undoes what a breakpoint does to the program's own use of SIGTRAP.
//!
//! If a thread blocks SIGTRAP or the process ignores it, Linux unblocks it and resets its handler
//! before it tells of a breakpoint or a step. So we follow the handler through `sigaction`, and have
//! the thread put both back by system calls, whose ends the server reports without a signal.

use super::super::reply::{Reason, Reply, TRAP, Task};
use super::Process;
use super::modules::download;
use crate::architecture::Architecture;
use crate::machine::Register;
use crate::target::cortex_m::LinkError;

const SIGTRAP: u64 = 5;
const TRAP_BIT: u64 = 1 << (SIGTRAP - 1);
/// The standard signals but for SIGTRAP, SIGKILL and SIGSTOP.
const OTHER_SIGNALS: u64 = 0x7ffb_feef;
const DEFAULT: u64 = 0;
const IGNORE: u64 = 1;
const SA_RESETHAND: u64 = 1 << 31;
/// Where `sa_flags` is in the C library's `struct sigaction`.
const FLAGS_OFFSET: u64 = 136;
const SIG_BLOCK: u64 = 0;
/// How far below the stack pointer a call's data goes: past the red zone.
const SCRATCH: u64 = 128 + 32;

/// What the program wants done on SIGTRAP.
#[derive(Clone, Copy, Default)]
pub struct TrapAction {
    handler: u64,
    only_once: bool,
}

/// The text of a thread's `status` file.
struct Status(String);

impl Process {
    /// Takes the action that a process has when we meet it for the program's wish.
    pub(super) fn learn_trap_action(&mut self, task: Task) -> Result<(), LinkError> {
        let status = self.status(&status_path(task))?;
        let mut action = [DEFAULT; 4];
        if status.has_trap("SigIgn") {
            action[0] = IGNORE;
        } else if status.has_trap("SigCgt") && !self.has_own_filter(&status)? {
            action = self.read_action(task)?.unwrap_or(action);
        }
        self.set_trap_action(task, action[0], action[1]);
        Ok(())
    }

    /// For a thread that is about to go on from a breakpoint. `arguments` are its first two if it
    /// has just entered `sigaction`.
    pub(super) fn mend_after_trap(
        &mut self,
        task: Task,
        arguments: Option<(u64, u64)>,
    ) -> Result<(), LinkError> {
        let thread = self.threads.get_mut(&task.thread);
        if !thread.is_some_and(|thread| std::mem::take(&mut thread.is_trapped)) {
            return Ok(());
        }
        let (status, handler) = (self.status(&status_path(task))?, self.trap_action(task).handler);
        let was_reset = handler != DEFAULT && !status.has_action();
        let is_doubtful = self.share_blame(task, was_reset);
        // A handler is reset only for a thread that blocks the signal. Without that sign, a thread
        // that blocks all others is taken to have blocked this one too.
        let was_blocked = match handler > IGNORE && !is_doubtful {
            true => was_reset,
            false => status.mask("SigBlk") & OTHER_SIGNALS == OTHER_SIGNALS,
        };
        if (was_reset || was_blocked) && !self.has_own_filter(&status)? {
            if was_reset {
                self.restore_handler(task)?;
            }
            if was_blocked {
                let arguments = |data| [SIG_BLOCK, data, 0];
                self.system_call(task, self.linux.rt_sigprocmask, arguments, [TRAP_BIT, 0, 0, 0])?;
            }
        }
        if let Some((SIGTRAP, new)) = arguments
            && let Some(handler) = self.word(task, new)?
            && let Some(flags) = self.word(task, new.wrapping_add(FLAGS_OFFSET))?
        {
            // Until the kernel has the action, its absence would look like a reset.
            self.await_system_call(task, self.linux.rt_sigaction)?;
            self.set_trap_action(task, handler, flags);
        }
        Ok(())
    }

    /// Gives a thread a SIGTRAP of the program's own. That would kill it if another thread's
    /// breakpoint reset the action first, so no other runs until the kernel has looked at that.
    pub(super) fn deliver_trap(&mut self, task: Task, is_fault: bool) -> Result<(), LinkError> {
        let action = self.trap_action(task);
        match action.handler {
            IGNORE if !is_fault => return self.run(task, 0),
            DEFAULT | IGNORE => return self.run(task, TRAP),
            _ => {}
        }
        self.stop_threads(|other| other.process == task.process)?;
        for other in self.trapped().into_iter().filter(|other| other.process == task.process) {
            self.mend_after_trap(other, None)?;
        }
        if action.only_once {
            self.set_trap_action(task, DEFAULT, 0);
        }
        // This step ends at the handler's first instruction.
        match self.step(task, &format!("S{TRAP:02x}"))? {
            Some(signal) => self.run(task, if signal == TRAP { 0 } else { signal }),
            None => Ok(()),
        }
    }

    /// Whether a thread has an event of such a kind that is yet to be looked at.
    pub(super) fn has_event(&self, of: Task, is_such: impl Fn(Reason) -> bool) -> bool {
        self.events.iter().any(|event| {
            matches!(*event, Reply::Stopped { task, reason, .. } if task == of && is_such(reason))
        })
    }

    /// The threads that stand at a breakpoint and have not been mended.
    pub(super) fn trapped(&self) -> Vec<Task> {
        self.threads.values().filter(|thread| thread.is_trapped).map(|thread| thread.task).collect()
    }

    /// Any thread that stands at a breakpoint may have caused a reset. Returns whether, for that
    /// reason, the handler tells nothing about this thread's mask.
    fn share_blame(&mut self, task: Task, was_reset: bool) -> bool {
        let mut others = self.trapped();
        others.retain(|&other| was_reset && other != task && other.process == task.process);
        for other in &others {
            self.threads.entry(other.thread).and_modify(|thread| thread.may_have_reset = true);
        }
        let own = self.threads.get_mut(&task.thread).map(|thread| &mut thread.may_have_reset);
        own.is_some_and(std::mem::take) || !others.is_empty()
    }

    fn trap_action(&self, task: Task) -> TrapAction {
        self.spaces.get(&task.process).map(|space| space.trap_action).unwrap_or_default()
    }

    fn set_trap_action(&mut self, task: Task, handler: u64, flags: u64) {
        let action =
            TrapAction { handler, only_once: handler > IGNORE && flags & SA_RESETHAND != 0 };
        self.spaces.entry(task.process).and_modify(|space| space.trap_action = action);
    }

    /// A reset leaves the rest of the action as it was.
    fn restore_handler(&mut self, task: Task) -> Result<(), LinkError> {
        if let Some(mut action) = self.read_action(task)? {
            action[0] = self.trap_action(task).handler;
            self.system_call(task, self.linux.rt_sigaction, |data| [SIGTRAP, data, 0], action)?;
        }
        Ok(())
    }

    fn read_action(&mut self, task: Task) -> Result<Option<[u64; 4]>, LinkError> {
        self.system_call(task, self.linux.rt_sigaction, |data| [SIGTRAP, 0, data], [0; 4])
    }

    /// Has a stopped thread make a call whose `arguments` may point to `data`, and returns what
    /// became of that. If a signal comes first, the call is not made, and the signal is an event.
    fn system_call(
        &mut self,
        task: Task,
        number: u64,
        arguments: impl Fn(u64) -> [u64; 3],
        data: [u64; 4],
    ) -> Result<Option<[u64; 4]>, LinkError> {
        let modules = self.spaces.get(&task.process).map_or(&[][..], |space| &space.modules);
        let instruction =
            self.files.syscall_instruction(modules).filter(|_| !self.holds_signal(task));
        let (Some(instruction), Some((_, stack))) = (instruction, self.position(task)?) else {
            return Ok(None);
        };
        let (scratch, mut memory) = (stack.wrapping_sub(SCRATCH), [0; 32]);
        if !self.connection.read(scratch, &mut memory)? {
            return Ok(None);
        }
        self.rewind_interrupted_call(task)?;
        let Some(thread) = self.threads.get_mut(&task.thread) else { return Ok(None) };
        let (registers, state) = (thread.known.all(&mut self.connection)?.clone(), thread.state);
        // The last argument is the size of a set of signals.
        let values = arguments(scratch).into_iter().chain([8]);
        let call = (self.linux.call_arguments.into_iter().zip(values))
            .chain([(self.linux.call_number, number), (Register::PC, instruction)]);
        self.set_values(task.thread, &Vec::from_iter(call.map(|(at, it)| (at, it.into()))))?;
        self.connection.write(scratch, data.map(u64::to_le_bytes).as_flattened())?;
        let mut result = [[0; 8]; 4];
        let is_done = self.await_system_call(task, number)?
            && self.value(task.thread, Register(0))? == Some(0)
            && self.connection.read(scratch, result.as_flattened_mut())?;
        if self.select(task)?
            && let Some(thread) = self.threads.get_mut(&task.thread)
        {
            thread.known.restore(&mut self.connection, registers)?;
            thread.state = state;
            self.connection.write(scratch, &memory)?;
        }
        Ok(is_done.then(|| result.map(u64::from_le_bytes)))
    }

    /// The kernel restarts an interrupted call only on its way from the stop that interrupted it.
    fn rewind_interrupted_call(&mut self, task: Task) -> Result<(), LinkError> {
        const RESTART_SYSCALL: u64 = 219;
        match self.architecture {
            Architecture::X86_64 => {}
            // There, Linux has moved the thread back before it stops it.
            Architecture::Aarch64 | Architecture::Arm => return Ok(()),
        }
        let mut read = |name| Ok(self.named_register(task.thread, name)?.unwrap_or(0) as u64);
        let (number, result, pc) = (read("orig_rax")?, read("rax")?, read("rip")?);
        let again = match result.cast_signed() {
            _ if number.cast_signed() < 0 => return Ok(()),
            -514..=-512 => number,
            -516 => RESTART_SYSCALL,
            _ => return Ok(()),
        };
        let values = [(Register(0), again.into()), (Register::PC, pc.wrapping_sub(2).into())];
        self.set_values(task.thread, &values).map(drop)
    }

    /// Runs a thread to the end of its next call with this number. Returns whether it got there.
    fn await_system_call(&mut self, task: Task, number: u64) -> Result<bool, LinkError> {
        // A handler must not run meanwhile, so no signal is passed on without us.
        let mut is_going = !self.holds_signal(task)
            && self.select(task)?
            && self.connection.command(&format!("QCatchSyscalls:1;{number:x}"))?
            && self.connection.command("QPassSignals:")?;
        for _entry_and_return in 0..2 {
            if is_going {
                self.act(task, "c")?;
                self.await_threads(&|other| other == task)?;
                is_going = self.take_stop(task, |reason| reason == Reason::SystemCall).is_some();
            }
        }
        if self.select_process(task.process)? {
            self.catch_system_calls(task.process)?;
        }
        self.connection.command(&format!("QPassSignals:{}", super::passed_signals()))?;
        Ok(is_going)
    }

    /// A thread can only be given a signal at the stop that the signal caused.
    fn holds_signal(&self, task: Task) -> bool {
        self.has_event(task, |reason| matches!(reason, Reason::Signal(1..)))
    }

    /// Whether a sandbox that the server is not in may kill the program for a call of ours.
    fn has_own_filter(&mut self, status: &Status) -> Result<bool, LinkError> {
        let server = self.status("/proc/self/status")?;
        Ok(["Seccomp", "Seccomp_filters"].iter().any(|key| status.mask(key) != server.mask(key)))
    }

    /// The id that a thread has in its own namespace.
    pub(super) fn own_id(&mut self, thread: u32) -> Result<Option<u128>, LinkError> {
        let Some(task) = self.threads.get(&thread).map(|it| it.task) else { return Ok(None) };
        let status = self.status(&status_path(task))?;
        let ids = status.text("NSpid").or_else(|| status.text("Pid"));
        Ok(ids.and_then(|ids| ids.split_whitespace().last()?.parse().ok()))
    }

    fn status(&mut self, path: &str) -> Result<Status, LinkError> {
        let bytes = download(&mut self.connection, path)?.unwrap_or_default();
        Ok(Status(String::from_utf8_lossy(&bytes).into_owned()))
    }
}

impl Status {
    fn text(&self, key: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))
    }

    fn mask(&self, key: &str) -> u64 {
        self.text(key).and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok()).unwrap_or(0)
    }

    fn has_trap(&self, key: &str) -> bool {
        self.mask(key) & TRAP_BIT != 0
    }

    fn has_action(&self) -> bool {
        self.has_trap("SigCgt") || self.has_trap("SigIgn")
    }
}

fn status_path(task: Task) -> String {
    format!("/proc/{}/task/{}/status", task.process, task.thread)
}
