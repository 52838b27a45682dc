//! A process on Linux behind `gdbserver`, with its threads and children.
//!
//! The server runs in its non-stop mode, in which each thread stops and goes on by itself. In the
//! other mode, the only way to stop a process is a `SIGINT` to its whole process group.

mod events;
mod modules;
mod names;
mod signals;
mod sigtrap;
mod watchpoints;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::RemoteError;
use super::connection::Connection;
use super::registers::{Description, Known};
use super::reply::{Reply, TRAP, Task};
use crate::address::{Address, LoadBias};
use crate::architecture::{Architecture, Linux};
use crate::binary::Binary;
use crate::isa::{self, Code, Isa};
use crate::machine::{ReadError, Register};
use crate::target::clock::{Clock, Time};
use crate::target::cortex_m::LinkError;
use crate::target::{End, Module, SpaceId, Stop, Target, TargetError, Thread, ThreadId, Waker};
use crate::target::{Extent, WatchLimits, Write};
use modules::Files;
use sigtrap::TrapAction;
use watchpoints::Watched;

pub const FEATURES: &str =
    "multiprocess+;swbreak+;fork-events+;vfork-events+;exec-events+;xmlRegisters=i386";
/// The server starts each new thread with a `SIGSTOP`, and aborts if told to pass that on.
const STOP: u8 = 17;
/// What gdbserver takes a stop at a system call for, when it decides whether to pass a signal on.
const UNKNOWN: u8 = 143;
/// GDB's numbers for signals end below this.
const SIGNALS: u8 = 152;
/// What a stop may cost on its way through the server and the network, and back.
const LATENCY: Duration = Duration::from_millis(10);

pub struct Process {
    architecture: Architecture,
    linux: &'static Linux,
    connection: Connection,
    description: Description,
    files: Files,
    /// By process id.
    spaces: BTreeMap<u32, Space>,
    /// By thread id.
    threads: BTreeMap<u32, Traced>,
    /// The thread to which requests apply.
    selected: Option<Task>,
    /// What the server has reported, and we have not looked at.
    events: VecDeque<Reply>,
    stops: VecDeque<Stop>,
    /// Every address that has had a breakpoint. A child gets those that stood when it was forked,
    /// which we learn of only later.
    ever_planted: BTreeSet<u64>,
    first_process: u32,
    spaces_made: u32,
    /// How the first process ended.
    end: Option<End>,
    paused: bool,
    woken: Arc<AtomicBool>,
    clock: Clock,
    joined_late: bool,
}

#[derive(Clone)]
struct Space {
    id: SpaceId,
    breakpoints: BTreeSet<u64>,
    /// Where the dynamic loader tells of a change.
    loader_hook: Option<u64>,
    /// Where the program sets its signals' actions.
    action_hook: Option<u64>,
    trap_action: TrapAction,
    /// Where the signal handlers that have interrupted a hit return to.
    signal_returns: BTreeSet<u64>,
    /// Empty while the process runs another program.
    modules: Vec<Module>,
    /// The memory is the parent's, until this child of `vfork` starts a program.
    borrowed: bool,
    watched: Watched,
}

struct Traced {
    task: Task,
    state: State,
    known: Known,
    /// Breakpoints, with their stack pointers, whose hit was reported before a signal took the
    /// thread away; and whether it is on its way back, which a handler that jumps out never is.
    interrupted_hits: BTreeMap<(u64, u64), bool>,
    /// Whether a breakpoint has stopped it, and what that did to SIGTRAP is yet to be undone.
    is_trapped: bool,
    /// Whether that may have reset the handler, which another thread has put back since.
    may_have_reset: bool,
    /// An address in the watchpoint that it has fired, until the writes are taken.
    written: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    /// An event that is yet to be looked at will decide how it goes on.
    Stopped,
    /// A [`Stop`] named it, at this breakpoint if any.
    Held(Option<u64>),
}

impl Process {
    pub fn new(mut connection: Connection, program: &Binary) -> Result<Self, RemoteError> {
        let architecture = program.architecture();
        let other = || RemoteError::OtherProcess(architecture.abi().name);
        let linux = architecture.abi().linux.ok_or_else(other)?;
        let passed = passed_signals();
        if !(connection.supports("multiprocess")
            && connection.command("QNonStop:1")?
            && connection.command("QThreadEvents:1")?
            && connection.command(&format!("QPassSignals:{passed}"))?)
        {
            connection.send("D")?;
            return Err(other());
        }
        // Without this, the server drops a SIGINT that is pending at a detach.
        connection.command(&format!("QProgramSignals:{passed}"))?;
        let mut process = Self {
            architecture,
            linux,
            connection,
            description: Description::default(),
            files: Files::new(program),
            spaces: BTreeMap::new(),
            threads: BTreeMap::new(),
            selected: None,
            events: VecDeque::new(),
            stops: VecDeque::new(),
            ever_planted: BTreeSet::new(),
            first_process: 0,
            spaces_made: 0,
            end: None,
            paused: false,
            woken: Arc::default(),
            clock: Clock::start(LATENCY),
            joined_late: true,
        };
        let first = process.take_over()?.ok_or_else(other)?;
        process.select(first)?;
        let description = Description::fetch(&mut process.connection)?;
        process.description = description.ok_or_else(other)?;
        // Other architectures have a `pc` too, but none has the same name for its first register.
        process.name(Register(0)).ok_or_else(other)?;
        process.first_process = first.process;
        let attached = process.connection.request(&format!("qAttached:{:x}", first.process))?;
        process.joined_late = attached != b"0";
        if !process.start_space(first)? {
            return Err(RemoteError::OtherProgram(program.path().to_owned()));
        }
        Ok(process)
    }

    fn select(&mut self, task: Task) -> Result<bool, LinkError> {
        if self.selected != Some(task) {
            self.selected = self.connection.command(&format!("Hg{task}"))?.then_some(task);
        }
        Ok(self.selected.is_some())
    }

    /// Makes requests apply to a process. Returns whether it is still there.
    fn select_process(&mut self, process: u32) -> Result<bool, LinkError> {
        if self.selected.is_some_and(|task| task.process == process) {
            return Ok(true);
        }
        // A thread that stands still cannot end before the request.
        let own = self.threads.values().filter(|thread| thread.task.process == process);
        match own.min_by_key(|thread| thread.state == State::Running) {
            Some(thread) => self.select(thread.task),
            None => Ok(false),
        }
    }

    fn select_space(&mut self, id: SpaceId) -> Result<u32, ReadError> {
        let found = self.spaces.iter().find(|(_, space)| space.id == id && !space.borrowed);
        let process = *found.ok_or(ReadError::Gone)?.0;
        if self.select_process(process)? { Ok(process) } else { Err(ReadError::Gone) }
    }

    /// The server's name for a register, if it has that.
    fn name(&self, register: Register) -> Option<String> {
        names::of(self.architecture, register).into_iter().find(|name| self.description.has(name))
    }

    fn value(&mut self, thread: u32, register: Register) -> Result<Option<u128>, LinkError> {
        self.name(register).map_or(Ok(None), |name| self.named_register(thread, &name))
    }

    /// Changes registers of the selected thread, and returns whether the server took them all.
    fn set_values(&mut self, thread: u32, values: &[(Register, u128)]) -> Result<bool, LinkError> {
        /// AArch64's `BTYPE`, which makes any instruction but a function's first fault after a call.
        const BRANCH_TYPE: u128 = 0b11 << 10;
        let flags = match self.architecture {
            Architecture::Aarch64
                if values.iter().any(|(register, _)| *register == Register::PC) =>
            {
                self.value(thread, Register::FLAGS)?.filter(|flags| flags & BRANCH_TYPE != 0)
            }
            Architecture::Aarch64 | Architecture::X86_64 | Architecture::Arm => None,
        };
        let mut are_taken = true;
        for (register, value) in
            values.iter().copied().chain(flags.map(|it| (Register::FLAGS, it & !BRANCH_TYPE)))
        {
            are_taken &= match (self.name(register), self.threads.get_mut(&thread)) {
                (Some(name), Some(thread)) => {
                    self.description.write(&mut self.connection, &mut thread.known, &name, value)?
                }
                _ => false,
            };
        }
        Ok(are_taken)
    }

    fn named_register(&mut self, thread: u32, name: &str) -> Result<Option<u128>, LinkError> {
        let Some(task) = self.threads.get(&thread).map(|thread| thread.task) else {
            return Ok(None);
        };
        match (self.select(task)?, self.threads.get_mut(&thread)) {
            (true, Some(thread)) => {
                self.description.read(&mut self.connection, &mut thread.known, name)
            }
            _ => Ok(None),
        }
    }

    /// Asks the instruction set about the code of the selected process.
    fn ask_isa<T>(
        &mut self,
        ask: impl FnOnce(&dyn Isa, &mut Code<'_>) -> Option<T>,
    ) -> Result<Option<T>, LinkError> {
        let mut failure = None;
        let mut read = |at, bytes: &mut [u8]| {
            self.connection.read(at, bytes).map_err(|error| failure = Some(error)) == Ok(true)
        };
        let answer = isa::of(self.architecture).and_then(|isa| ask(isa, &mut read));
        failure.map_or(Ok(answer), Err)
    }

    /// Returns whether the server did it. Its process must be selected.
    fn plant(&mut self, address: u64, set: bool) -> Result<bool, LinkError> {
        self.ever_planted.insert(address);
        let (letter, length) = (if set { 'Z' } else { 'z' }, self.linux.breakpoint.len());
        self.connection.command(&format!("{letter}0,{address:x},{length}"))
    }

    fn release(&mut self) -> Result<(), LinkError> {
        self.stop_threads(|_| true)?;
        for task in self.trapped() {
            self.mend_after_trap(task, None)?;
        }
        let processes: BTreeSet<_> =
            self.threads.values().map(|thread| thread.task.process).collect();
        // The server passes on the signals that were pending, but leaves its breakpoints in.
        for process in processes {
            self.set_blocks(process, &[])?;
            for address in self.ever_planted.clone() {
                if self.select_process(process)? {
                    self.plant(address, false)?;
                }
            }
            self.connection.command(&format!("D;{process:x}"))?;
        }
        Ok(())
    }
}

impl Target for Process {
    fn next_stop(&mut self) -> Result<Stop, TargetError> {
        loop {
            if let Some(stop) = self.stops.pop_front() {
                return Ok(stop);
            }
            if self.woken.swap(false, Ordering::Acquire) {
                return Ok(Stop::Woken);
            }
            if let Some(event) = self.events.pop_front_if(|_| !self.paused) {
                self.examine(event)?;
            } else if self.spaces.is_empty() {
                return Ok(Stop::Ended(self.end.clone().unwrap_or(End::Detached)));
            } else {
                self.listen()?;
            }
        }
    }

    fn waker(&self) -> Waker {
        let woken = Arc::clone(&self.woken);
        Arc::new(move || woken.store(true, Ordering::Release))
    }

    fn resume(&mut self, thread: ThreadId) -> Result<(), TargetError> {
        let Some(&Traced { task, state: State::Held(at), .. }) = self.threads.get(&thread.0) else {
            return Ok(());
        };
        self.go_on(task, at)?;
        if !self.threads.values().any(|thread| matches!(thread.state, State::Held(_))) {
            self.clock.go_on();
        }
        Ok(())
    }

    fn register(&mut self, thread: ThreadId, register: Register) -> Result<u128, ReadError> {
        let value = match register {
            Register::THREAD_ID => self.own_id(thread.0)?,
            _ => self.value(thread.0, register)?,
        };
        value.ok_or(ReadError::Register(register))
    }

    fn set_register(
        &mut self,
        thread: ThreadId,
        register: Register,
        value: u128,
    ) -> Result<(), TargetError> {
        self.select(self.threads.get(&thread.0).ok_or(ReadError::Gone)?.task)?;
        let traced = self.threads.get_mut(&thread.0).ok_or(ReadError::Gone)?;
        if register == Register::PC && matches!(traced.state, State::Held(_)) {
            traced.state = State::Held(None);
        }
        let done = self.set_values(thread.0, &[(register, value)])?;
        if done { Ok(()) } else { Err(ReadError::Register(register).into()) }
    }

    fn read(&mut self, space: SpaceId, at: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.select_space(space)?;
        self.connection.read(at.0, buffer)?.then_some(()).ok_or(ReadError::Memory(at))
    }

    fn write(&mut self, space: SpaceId, address: Address, bytes: &[u8]) -> Result<(), TargetError> {
        self.select_space(space)?;
        Ok(self
            .connection
            .write(address.0, bytes)?
            .then_some(())
            .ok_or(ReadError::Memory(address))?)
    }

    fn set_breakpoint(&mut self, space: SpaceId, address: Address) -> Result<(), TargetError> {
        let process = self.select_space(space)?;
        let refusal = |reason: &str| TargetError::Breakpoint { address, reason: reason.into() };
        if let Some(obstacle) =
            self.ask_isa(|isa, code| isa.obstacle_to_breakpoint(code, address.0))?
        {
            return Err(refusal(obstacle));
        }
        if !self.plant(address.0, true)? {
            return Err(refusal("the server refused it"));
        }
        self.spaces.entry(process).and_modify(|space| space.breakpoints.extend([address.0]));
        Ok(())
    }

    fn clear_breakpoint(&mut self, space: SpaceId, address: Address) -> Result<(), TargetError> {
        let process = self.select_space(space)?;
        let space = self.spaces.get_mut(&process).ok_or(ReadError::Gone)?;
        space.breakpoints.remove(&address.0);
        if !space.stands_at(address.0) {
            self.plant(address.0, false)?;
        }
        for thread in self.threads.values_mut().filter(|thread| thread.task.process == process) {
            thread.interrupted_hits.retain(|&(hit, _), _| hit != address.0);
        }
        Ok(())
    }

    fn watch_limits(&self) -> Option<WatchLimits> {
        Some(self.architecture.abi().watchpoints)
    }

    fn set_watchpoints(&mut self, space: SpaceId, blocks: &[Extent]) -> Result<(), TargetError> {
        self.watch(space, blocks)
    }

    fn is_shared(&mut self, space: SpaceId, address: Address) -> Result<bool, TargetError> {
        let path = format!("/proc/{}/maps", self.select_space(space)?);
        let maps = modules::download(&mut self.connection, &path)?;
        let maps = maps.ok_or(TargetError::Unsupported("list its mappings"))?;
        Ok(crate::target::watchpoint::is_shared(&maps, address))
    }

    fn take_writes(&mut self, space: SpaceId) -> Result<Vec<Write>, TargetError> {
        self.gather_writes(space)
    }

    fn pause(&mut self) -> Result<Vec<Thread>, TargetError> {
        self.stop_threads(|_| true)?;
        self.paused = true;
        Ok(self.threads.values().filter_map(|thread| self.thread(thread.task)).collect())
    }

    fn unpause(&mut self) -> Result<(), TargetError> {
        self.paused = false;
        Ok(())
    }

    fn finish(&mut self) -> Result<End, TargetError> {
        let released = if self.threads.is_empty() { Ok(()) } else { self.release() };
        (self.spaces, self.threads, self.events) = Default::default();
        released?;
        Ok(self.end.clone().unwrap_or(End::Detached))
    }

    fn thread_name(&mut self, thread: ThreadId) -> Option<String> {
        let task = self.threads.get(&thread.0)?.task;
        let path = format!("/proc/{}/task/{}/comm", task.process, task.thread);
        let name = modules::download(&mut self.connection, &path).ok()??;
        Some(String::from_utf8_lossy(&name).trim_end_matches('\n').to_owned())
    }

    fn thread_local(
        &mut self,
        thread: Thread,
        module: LoadBias,
        offset: u64,
    ) -> Result<Address, TargetError> {
        let mut modules = self.spaces.values().flat_map(|space| &space.modules);
        if !modules.any(|loaded| loaded.is_program && loaded.bias == module) {
            return Err(TargetError::Unsupported("read the thread-locals of a library"));
        }
        let pointer = self.value(thread.id.0, self.linux.thread_pointer)?;
        let pointer = pointer.ok_or(TargetError::Unsupported("read thread-locals"))? as u64;
        Ok(Address(pointer.wrapping_add(offset)).offset(self.files.thread_local_block))
    }

    fn clock(&mut self) -> Option<Time> {
        Some(self.clock.read(Duration::ZERO))
    }

    fn joined_late(&self) -> bool {
        self.joined_late
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Whoever wants to know of a failure calls `finish`.
        let _ = self.finish();
    }
}

impl Space {
    fn stands_at(&self, address: u64) -> bool {
        self.breakpoints.contains(&address)
            || [self.loader_hook, self.action_hook].contains(&Some(address))
            || self.signal_returns.contains(&address)
    }
}

/// The signals that the server is to pass on without telling us.
fn passed_signals() -> String {
    let passed = (1..SIGNALS).filter(|number| ![TRAP, STOP, UNKNOWN].contains(number));
    passed.map(|number| format!("{number:x}")).collect::<Vec<_>>().join(";")
}
