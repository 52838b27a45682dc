//! A program that can be stopped at breakpoints: the one seam to ptrace, SWD and GDB servers.

mod clock;
pub mod cortex_m;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only pads use some of it"))]
pub mod ptrace;
pub mod remote;
#[cfg(feature = "swd")]
pub mod swd;
mod watchpoint;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::address::{Address, LoadBias};
use crate::machine::{Machine, ReadError, Register};
use crate::pad::Pads;
pub use clock::Time;
pub use watchpoint::{Extent, Origin, WatchLimits, Write};

/// A thread of the target. A microcontroller has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u32);

/// An address space. Each `fork` and `exec` makes a new one, and no number is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpaceId(pub u32);

/// A thread, with the address space in which it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    /// Which thread.
    pub id: ThreadId,
    /// Where it runs.
    pub space: SpaceId,
}

/// An ELF file that is loaded in an address space.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// The path by which users know it.
    pub path: PathBuf,
    /// A path that opens the very file that is mapped, even if `path` was replaced since.
    pub image: PathBuf,
    /// How far it was moved.
    pub bias: LoadBias,
    /// Whether it is the program itself rather than a library.
    pub is_program: bool,
}

/// Why [`Target::next_stop`] returned.
///
/// A variant that holds a [`Thread`] leaves that thread stopped until [`Target::resume`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The thread stands before the instruction at a breakpoint. Each execution of that
    /// instruction is reported exactly once.
    Breakpoint {
        /// Who hit it.
        thread: Thread,
        /// Where it is.
        address: Address,
    },
    /// Watched memory may have changed. The thread goes on only after [`Target::take_writes`].
    Written(Thread),
    /// An address space is new, or its set of modules changed. Code that is new has not run yet,
    /// except after an attach. Breakpoints in modules that are gone are forgotten.
    Modules {
        /// Who loaded them.
        thread: Thread,
        /// Every module that is loaded now.
        modules: Vec<Module>,
    },
    /// A process was copied, with its breakpoints. The child is stopped; the parent runs on.
    Forked {
        /// The thread whose stack the child continues.
        parent: ThreadId,
        /// The address space that was copied, or after `vfork` is shared.
        from: SpaceId,
        /// The new process's only thread.
        child: Thread,
    },
    /// The thread took a fault from which it will not go on, such as a HardFault.
    Fault {
        /// Who faulted.
        thread: Thread,
        /// The fault, in words.
        description: String,
    },
    /// Breakpoints may have been passed unseen, for this reason. Whatever was armed is in doubt.
    Missed(String),
    /// A thread is gone, by its own doing or for all that is known.
    ThreadEnded(ThreadId),
    /// A thread is gone because another thread, or a signal from outside, ended its process.
    ThreadKilled(ThreadId),
    /// An address space is gone, by `exit`, `exec` or a reset, and its breakpoints with it.
    SpaceEnded(SpaceId),
    /// The chip was reset. This comes after the end of the old address space, and before
    /// [`Stop::Modules`] begins the new one.
    Reset,
    /// Nothing is left to watch.
    Ended(End),
    /// A [`Waker`] was called.
    Woken,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// The program exited with this status.
    Exited(i32),
    /// A signal or fault of this name, such as `SIGSEGV`, killed it.
    Signalled(String),
    /// We let go of it, and it runs on.
    Detached,
    /// We had launched it, and we ended it.
    Stopped,
}

/// The times that we halted a machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Halts {
    /// How many there were.
    pub count: u64,
    /// The longest one.
    pub longest: Duration,
    /// All of them together.
    pub total: Duration,
}

/// Makes the current or else the next [`Target::next_stop`] return [`Stop::Woken`], from any thread.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// Why a target could not do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    /// Every hardware comparator is in use.
    #[error("all {0} hardware breakpoints are in use")]
    OutOfBreakpoints(usize),
    /// No breakpoint can stand at this address.
    #[error("cannot set a breakpoint at {address}: {reason}")]
    Breakpoint {
        /// Where it was wanted.
        address: Address,
        /// What is in the way.
        reason: String,
    },
    /// A watchpoint was refused, for this reason.
    #[error("cannot set a watchpoint: {0}")]
    Watchpoint(String),
    /// This kind of target lacks the capability.
    #[error("this target cannot {0}")]
    Unsupported(&'static str),
    /// A register or memory is out of reach.
    #[error(transparent)]
    Access(#[from] ReadError),
    /// The backend failed, with an error type of its own.
    #[error(transparent)]
    Backend(Box<dyn std::error::Error + Send + Sync>),
}

/// Why [`Target::call`] has no result. The thread is as it was before the call.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The function took a fault, such as `SIGSEGV`, or gave up by `abort`.
    #[error("it crashed with {0}")]
    Crashed(String),
    /// The function threw an exception or panicked.
    #[error("it threw an exception or panicked")]
    Threw,
    /// The function was still running when its time was up.
    #[error("it did not return within {0:?}")]
    TimedOut(Duration),
    /// The function was about to do what cannot be undone, such as ending the process.
    #[error("it tried to {0}")]
    Forbidden(&'static str),
    /// The call could not be made.
    #[error(transparent)]
    Target(#[from] TargetError),
}

/// A process that had to run on unseen, so that nothing is known of what it did or started.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unfollowed {
    /// The name of its program.
    pub program: String,
    /// What happened, to follow that name.
    pub why: &'static str,
}

impl std::fmt::Display for Unfollowed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}", self.program, self.why)
    }
}

/// How a thread began.
#[derive(Clone, Copy, Debug)]
pub struct Creation {
    /// The thread that started it, or its process.
    pub creator: ThreadId,
    /// When that was.
    pub time: std::time::Instant,
    /// Whether it is the first thread of a process.
    pub is_process: bool,
}

/// What is known of a target that is a tree of processes.
pub trait Processes {
    /// How the thread began, if that was seen. It is remembered after the thread has ended.
    fn creation(&self, thread: ThreadId) -> Option<Creation>;

    /// Whether one or more forks have made `thread` as a copy of `other`, if that can be told.
    fn is_copy_of(&self, thread: ThreadId, other: ThreadId) -> Option<bool>;

    /// How the first process ended, if it has and the run goes on.
    fn first_end(&self) -> Option<End>;

    /// The name of the program whose crash is the run's end, unless that is the first process.
    fn crashed(&self) -> Option<String>;

    /// A file for each program that was started, and ended before a [`Stop::Modules`] told of it.
    fn unloaded(&self) -> &[PathBuf];

    /// The programs that are not verified, and that could not even be watched.
    fn unfollowed(&self) -> Vec<Unfollowed>;
}

/// A program under our control. All calls come from the thread that created it.
///
/// Dropping a target undoes every change to it, as [`Target::finish`] does.
pub trait Target {
    /// Waits until something happens. The first stop is [`Stop::Modules`].
    fn next_stop(&mut self) -> Result<Stop, TargetError>;

    /// A handle that interrupts [`Target::next_stop`].
    fn waker(&self) -> Waker;

    /// Lets a thread go on. If it stands at a breakpoint, it runs that instruction without a second
    /// report, unless [`Register::PC`] was set: a breakpoint at the new place is reported.
    fn resume(&mut self, thread: ThreadId) -> Result<(), TargetError>;

    /// Reads a register of a stopped thread.
    fn register(&mut self, thread: ThreadId, register: Register) -> Result<u128, ReadError>;

    /// Changes a register of a stopped thread.
    fn set_register(
        &mut self,
        thread: ThreadId,
        register: Register,
        value: u128,
    ) -> Result<(), TargetError>;

    /// Fills `buffer` with the memory as the program would see it without us, or fails as a whole.
    fn read(
        &mut self,
        space: SpaceId,
        address: Address,
        buffer: &mut [u8],
    ) -> Result<(), ReadError>;

    /// Serves [`Machine::read_named`].
    fn read_named(
        &mut self,
        space: SpaceId,
        address: Address,
        buffer: &mut [u8],
    ) -> Result<(), ReadError> {
        self.read(space, address, buffer)
    }

    /// Changes the program's data.
    fn write(&mut self, space: SpaceId, address: Address, bytes: &[u8]) -> Result<(), TargetError>;

    /// Sets a breakpoint, if there is none yet, whether or not threads are running.
    fn set_breakpoint(&mut self, space: SpaceId, address: Address) -> Result<(), TargetError>;

    /// Clears a breakpoint, if there is one. No hit on it is reported afterwards.
    fn clear_breakpoint(&mut self, space: SpaceId, address: Address) -> Result<(), TargetError>;

    /// Stops every thread that runs, and returns all threads. What they ran into meanwhile is kept
    /// for [`Target::next_stop`].
    fn pause(&mut self) -> Result<Vec<Thread>, TargetError>;

    /// Lets go on the threads that [`Target::pause`] stopped, but none that a [`Stop`] named.
    fn unpause(&mut self) -> Result<(), TargetError>;

    /// Stops watching an address space that runs another program. What it starts is still reported.
    /// A target that was told to wait for plugins also reports its next [`Stop::Modules`], which undoes this.
    fn ignore(&mut self, _space: SpaceId) -> Result<(), TargetError> {
        Ok(())
    }

    /// As [`Target::ignore`], for a program that will neither load nor start anything that is
    /// wanted. Its further threads and its children are not followed, and so never stop.
    fn ignore_with_descendants(&mut self, thread: Thread) -> Result<(), TargetError> {
        self.ignore(thread.space)
    }

    /// Ends the run early: a launched target is ended, and any other runs on as we found it.
    fn finish(&mut self) -> Result<End, TargetError>;

    /// Whether the program had run before we came, so that its past is not known.
    fn joined_late(&self) -> bool;

    /// How many breakpoints can stand at once, where that is limited.
    fn breakpoint_budget(&self) -> Option<usize> {
        None
    }

    /// Whether a breakpoint at this address counts against [`Target::breakpoint_budget`].
    fn takes_from_budget(&self, _address: Address) -> bool {
        true
    }

    /// The watchpoints that it has, if any.
    fn watch_limits(&self) -> Option<WatchLimits> {
        None
    }

    /// Makes exactly these blocks watched, in all present and future threads of an address space.
    /// No thread writes to them before the next [`Target::next_stop`]. A copy of the space must be
    /// given its own.
    fn set_watchpoints(&mut self, _space: SpaceId, _blocks: &[Extent]) -> Result<(), TargetError> {
        Err(TargetError::Unsupported("watch data"))
    }

    /// The writes that have not been told yet, at most one for each thread. No thread writes to
    /// watched memory before the next [`Target::next_stop`].
    fn take_writes(&mut self, _space: SpaceId) -> Result<Vec<Write>, TargetError> {
        Ok(Vec::new())
    }

    /// Whether other processes can write the memory at `address`.
    fn is_shared(&mut self, _space: SpaceId, _address: Address) -> Result<bool, TargetError> {
        Ok(false)
    }

    /// Why a write has passed a watchpoint untold, if one has since this was last asked.
    fn take_missed_write(&mut self) -> Option<String> {
        None
    }

    /// Reads memory while the target runs on, and returns whether the bytes can be believed.
    /// `is_named` is as for [`Machine::read_named`].
    fn sample(
        &mut self,
        space: SpaceId,
        address: Address,
        buffer: &mut [u8],
        _is_named: bool,
    ) -> Result<bool, ReadError> {
        self.read(space, address, buffer).map(|()| true)
    }

    /// The firmware stands at `main`, so the present halt holds up none of its work.
    fn note_start(&mut self) {}

    /// How often we halted a machine, and for how long, where a halt stops all its work.
    fn halts(&self) -> Option<Halts> {
        None
    }

    /// The thread's name at this moment.
    fn thread_name(&mut self, _thread: ThreadId) -> Option<String> {
        None
    }

    /// Where the thread keeps the thread-local at `offset` in the block of the module with this bias.
    fn thread_local(
        &mut self,
        _thread: Thread,
        _module: LoadBias,
        _offset: u64,
    ) -> Result<Address, TargetError> {
        Err(TargetError::Unsupported("read thread-locals"))
    }

    /// Runs `function` in a stopped thread with `arguments` in their registers, and returns what it
    /// left in the registers `results`. It meets no breakpoint, and the thread keeps all its
    /// registers, its stack and `errno`.
    fn call(
        &mut self,
        _thread: ThreadId,
        _function: Address,
        _arguments: &[(Register, u128)],
        _results: &[Register],
        _limit: Duration,
    ) -> Result<Vec<u128>, CallError> {
        Err(TargetError::Unsupported("call functions").into())
    }

    /// How long the target would have taken alone to get here, if it has a clock.
    fn clock(&mut self) -> Option<Time> {
        None
    }

    /// Why [`Target::clock`] gives no time, with the way out.
    fn why_no_clock(&self) -> Option<&'static str> {
        None
    }

    /// Its means of checking conditions without a stop, if it has any.
    fn pads(&mut self) -> Option<&mut dyn Pads> {
        None
    }

    /// Its processes, if it is a tree of them.
    fn processes(&self) -> Option<&dyn Processes> {
        None
    }

    /// Remarks for the report, such as a reset that was noticed or the number of halts.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The innermost frame of a stopped thread.
pub struct Stopped<'a> {
    /// The target that holds it.
    pub target: &'a mut dyn Target,
    /// Which thread.
    pub thread: Thread,
}

impl Machine for Stopped<'_> {
    fn register(&mut self, register: Register) -> Result<u128, ReadError> {
        self.target.register(self.thread.id, register)
    }

    fn read(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.target.read(self.thread.space, address, buffer)
    }

    fn read_named(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.target.read_named(self.thread.space, address, buffer)
    }
}
