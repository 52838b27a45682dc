//! What we know of one traced thread.

use std::collections::VecDeque;

use super::blocked::Wait;
use super::pads::Area;
use super::registers::{Position, Registers};
use super::sys::{Resume, SignalInfo, Tid};
use super::transfer::Transfer;
use super::watchpoints::Watching;
use crate::target::SpaceId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It runs, sleeps, or is stopped by job control.
    Running,
    /// It waits in `vfork`, where it cannot be stopped, and stops by itself afterwards.
    Vforking,
    /// It will never run the program's code again.
    Exiting,
    /// It is stopped, and waits for its turn.
    Queued(Reason),
    /// It is stopped, and we or our caller work on it.
    Held,
}

impl State {
    pub fn is_stopped(self) -> bool {
        matches!(self, Self::Queued(_) | Self::Held)
    }
}

/// What remains to be done for a stopped thread before it goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Nothing,
    /// It ran into one of our breakpoints, and stands before the instruction.
    Trapped,
    /// It has started a program.
    Executed,
    /// It is about to start a tracer for its own process, as a check for leaks does.
    TracesItself,
}

/// A system call for which a thread stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// The end of one that sets or reads the action for SIGTRAP.
    Sigaction,
    /// The start of a check for leaks, in a process that is exiting with this status if any.
    LeakCheck(Option<i32>),
}

/// Where in the kernel a thread is stopped, which decides what can be done with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopKind {
    /// On the way to a signal: the only stop at which one can be handed over.
    Signal,
    /// On the way back to its code.
    Halt,
    /// Inside a system call, which will yet write its result.
    Syscall,
    /// Inside `vfork`, which will not return before the child has gone on.
    Vfork,
}

/// A thread or process that was started, and of which we have not taken charge yet.
#[derive(Clone, Copy, Debug)]
pub struct Birth {
    pub child: Tid,
    /// As given to `clone`.
    pub flags: u64,
}

pub struct Task {
    pub process: Tid,
    pub space: SpaceId,
    pub state: State,
    pub stop: StopKind,
    /// As the program would see them: never with an address in scratch memory.
    pub registers: Registers,
    /// Signals that the kernel has taken from their queue, and that the thread must still get.
    pub signals: VecDeque<SignalInfo>,
    /// The last signal that it was given, if the process itself had raised that.
    pub own_signal: Option<i32>,
    /// It stands before an instruction whose breakpoint has been dealt with.
    pub passing: bool,
    /// It stands at the loader's breakpoint, where a probe may have to be reported next.
    pub owes_probe: bool,
    /// It will come back to a breakpoint that has been dealt with.
    pub returning: Option<Position>,
    /// Whether a signal has already come before the instruction of its latest hit could run.
    pub was_forestalled: bool,
    /// Where we last let it go on.
    pub resumed_at: Position,
    /// The version of its space's code at that time.
    pub resumed_in_version: u64,
    /// The signals that it blocked when we last knew.
    pub mask: u64,
    pub awaited: Option<Awaited>,
    pub wait: Option<Wait>,
    pub transfer: Option<Transfer>,
    pub group_stopped: bool,
    /// Whether it waits for `unpause`.
    pub paused: bool,
    pub birth: Option<Birth>,
    /// The thread pointer for which `errno` was looked up, and where that is.
    pub errno_address: Option<(u64, u64)>,
    pub area: Option<Area>,
    /// A fault that one of its checks has just taken, and whether it had that signal blocked.
    pub pad_fault: Option<(i32, bool)>,
    pub watching: Watching,
}

impl Task {
    /// How it must be resumed to run on.
    pub fn way_on(&self) -> Resume {
        let is_followed = self.wait.is_some()
            || self.transfer.is_some()
            || self.awaited.is_some()
            || self.registers.get().must_be_followed();
        if is_followed || self.watching.is_on() { Resume::ToSyscall } else { Resume::Continue }
    }

    pub fn new(process: Tid, space: SpaceId) -> Self {
        let registers = Registers::default();
        Self {
            process,
            space,
            state: State::Running,
            stop: StopKind::Halt,
            resumed_at: registers.position(),
            registers,
            signals: VecDeque::new(),
            own_signal: None,
            passing: false,
            owes_probe: false,
            returning: None,
            was_forestalled: false,
            resumed_in_version: 0,
            mask: 0,
            awaited: None,
            wait: None,
            transfer: None,
            group_stopped: false,
            paused: false,
            birth: None,
            errno_address: None,
            area: None,
            pad_fault: None,
            watching: Watching::default(),
        }
    }
}
