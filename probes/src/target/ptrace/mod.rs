//! Processes on Linux, through `ptrace`.
//!
//! News from the kernel is first only recorded (`collect`); then each stopped thread gets its turn
//! (`dispatch`) and goes on (`resume`). So any step may wait for one thread (`remote`) or for all
//! (`halt`) without losing what the others meet.

mod attach;
mod blocked;
mod call;
mod collect;
mod cpu;
mod delays;
mod detach;
mod dispatch;
mod error;
mod family;
mod find;
mod halt;
mod image;
mod launch;
mod loader;
mod memory;
mod news;
#[cfg_attr(not(target_arch = "x86_64"), path = "no_pads.rs")]
mod pads;
mod proc;
mod refusal;
mod registers;
mod release;
mod remote;
mod rescue;
mod resume;
mod scratch;
mod signals;
mod sigtrap;
mod space;
mod sys;
mod task;
mod thread_local;
mod timekeeper;
mod transfer;
mod untraced;
mod unwinding;
mod wake;
mod watchpoints;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use error::{PtraceError, Refusal};
pub use find::find_process;
pub use launch::Launch;
pub use refusal::explain_refusal;
pub use untraced::UntracedProcess;

use self::cpu::{ABI, instruction};
use self::delays::ProcessClock;
use self::error::{Result, unless_gone};
use self::family::{Newborn, Process};
use self::news::Waiter;
use self::space::{Purpose, Space};
use self::sys::Tid;
use self::task::{State, StopKind, Task};
use self::timekeeper::Timekeeper;
use self::wake::Bell;
use super::{
    CallError, End, Processes, SpaceId, Stop, Target, TargetError, Thread, ThreadId, Time,
    Unfollowed, Waker,
};
use super::{Creation, Extent, WatchLimits, Write};
use crate::address::{Address, LoadBias};
use crate::machine::{ReadError, Register};
use crate::pad::{Counts, Open};

/// A process with all its threads and descendants.
///
/// It waits for any child of the calling process, which must therefore have no others.
pub struct PtraceTarget {
    pid: Tid,
    launched: bool,
    /// See [`Launch::awaits_plugins`].
    awaits_plugins: bool,
    creations: BTreeMap<Tid, Creation>,
    tasks: BTreeMap<Tid, Task>,
    processes: BTreeMap<Tid, Process>,
    newborn: BTreeMap<Tid, Newborn>,
    spaces: BTreeMap<SpaceId, Space>,
    spaces_made: u32,
    /// Kept for a child that it may have started in its last moment.
    last_ended: Option<Space>,
    /// Stopped threads, in the order of their turns.
    queue: VecDeque<Tid>,
    reports: VecDeque<Stop>,
    /// Whether the first process runs on untraced, and will tell us of its end as our child.
    awaits_first: bool,
    /// How the first process ended.
    first_end: Option<End>,
    /// How the program crashed behind a wrapper, or failed as a daemon. It comes before `first_end`.
    crash: Option<End>,
    /// The name of that program.
    crashed: Option<String>,
    /// How many verified processes came to each bad end that their parents may have expected.
    child_ends: BTreeMap<String, u64>,
    /// The other programs that had to be let go, or cannot be looked into.
    unfollowed: BTreeSet<Unfollowed>,
    /// See [`Processes::unloaded`].
    unloaded: Vec<PathBuf>,
    /// The other programs that neither trace nor check for leaks. A build starts each many times.
    harmless: BTreeSet<release::Version>,
    grace_ends: Option<Instant>,
    /// How the run ended.
    end: Option<End>,
    waiter: Waiter,
    bell: Arc<Bell>,
    clock: ProcessClock,
    timekeeper: Timekeeper,
    /// The functions that did not return within that time. Each further try would hold the process up as long.
    timed_out: BTreeMap<u64, Duration>,
    /// What threads that are gone have counted in pads.
    counts_of_ended: BTreeMap<(Tid, SpaceId), Vec<(usize, Counts)>>,
    /// The executions that pads were following in them.
    open_in_ended: BTreeMap<(Tid, SpaceId), Vec<Open>>,
    logs: pads::Logs,
    #[cfg(target_arch = "x86_64")]
    limits: pads::LimitWatch,
    /// Why a write has passed a watchpoint untold.
    missed_write: Option<String>,
}

fn thread(tid: Tid, space: SpaceId) -> Thread {
    Thread { id: ThreadId(tid as u32), space }
}

impl PtraceTarget {
    fn new(pid: Tid, launched: bool) -> Self {
        Self {
            pid,
            launched,
            awaits_plugins: false,
            creations: BTreeMap::new(),
            tasks: BTreeMap::new(),
            processes: BTreeMap::new(),
            newborn: BTreeMap::new(),
            spaces: BTreeMap::new(),
            spaces_made: 0,
            last_ended: None,
            queue: VecDeque::new(),
            reports: VecDeque::new(),
            awaits_first: false,
            first_end: None,
            crash: None,
            crashed: None,
            child_ends: BTreeMap::new(),
            unfollowed: BTreeSet::new(),
            unloaded: Vec::new(),
            harmless: BTreeSet::new(),
            grace_ends: None,
            end: None,
            waiter: Waiter::default(),
            bell: Arc::default(),
            clock: ProcessClock::start(),
            timekeeper: Timekeeper::start(),
            timed_out: BTreeMap::new(),
            counts_of_ended: BTreeMap::new(),
            open_in_ended: BTreeMap::new(),
            logs: pads::Logs::default(),
            #[cfg(target_arch = "x86_64")]
            limits: pads::LimitWatch::default(),
            missed_write: None,
        }
    }

    /// The id of the process that was launched or attached to.
    pub fn pid(&self) -> i32 {
        self.pid
    }

    fn task(&mut self, tid: Tid) -> Result<&mut Task> {
        self.tasks.get_mut(&tid).ok_or(PtraceError::Gone)
    }

    fn task_and_space(&mut self, tid: Tid) -> Result<(&mut Task, &mut Space)> {
        let task = self.tasks.get_mut(&tid).ok_or(PtraceError::Gone)?;
        let space = self.spaces.get_mut(&task.space).ok_or(PtraceError::Gone)?;
        Ok((task, space))
    }

    fn space_of(&mut self, tid: Tid) -> Result<&mut Space> {
        Ok(self.task_and_space(tid)?.1)
    }

    fn process_of(&mut self, tid: Tid) -> Result<&mut Process> {
        let process = self.task(tid)?.process;
        self.processes.get_mut(&process).ok_or(PtraceError::Gone)
    }

    fn tasks_where(&self, test: impl Fn(&Task) -> bool) -> Vec<Tid> {
        self.tasks.iter().filter(|(_, task)| test(task)).map(|(&tid, _)| tid).collect()
    }

    fn stopped_task(&mut self, thread: ThreadId) -> Result<&mut Task, ReadError> {
        let task = self.tasks.get_mut(&(thread.0 as Tid));
        task.filter(|task| task.state.is_stopped()).ok_or(ReadError::Gone)
    }

    fn set_state(&mut self, tid: Tid, state: State) {
        let Some(task) = self.tasks.get_mut(&tid) else { return };
        match (std::mem::replace(&mut task.state, state).is_stopped(), state.is_stopped()) {
            (false, true) => self.clock.thread_stopped(tid),
            (true, false) => self.clock.thread_resumed(tid),
            _ => {}
        }
        let Some(space) = self.spaces.get_mut(&task.space) else { return };
        if state.is_stopped() {
            space.memory.member = Some(tid);
        } else {
            space.memory.member.take_if(|member| *member == tid);
        }
    }

    /// A space, with one of its stopped threads at hand if there is any.
    fn open_space(&mut self, id: SpaceId) -> Result<&mut Space, ReadError> {
        let space = self.spaces.get_mut(&id).ok_or(ReadError::Gone)?;
        if space.memory.member.is_none() {
            let mut tasks = self.tasks.iter();
            let stopped = tasks.find(|(_, task)| task.space == id && task.state.is_stopped());
            space.memory.member = stopped.map(|(&tid, _)| tid);
        }
        Ok(space)
    }
}

impl Target for PtraceTarget {
    fn next_stop(&mut self) -> Result<Stop, TargetError> {
        Ok(self.next()?)
    }

    fn waker(&self) -> Waker {
        let bell = Arc::clone(&self.bell);
        Arc::new(move || bell.ring())
    }

    fn resume(&mut self, thread: ThreadId) -> Result<(), TargetError> {
        Ok(self.release(thread.0 as Tid)?)
    }

    fn register(&mut self, thread: ThreadId, register: Register) -> Result<u128, ReadError> {
        self.stopped_task(thread)?.registers.read(thread.0 as Tid, register)
    }

    fn set_register(
        &mut self,
        thread: ThreadId,
        register: Register,
        value: u128,
    ) -> Result<(), TargetError> {
        let task = self.stopped_task(thread)?;
        if [Register::PC, ABI.program_counter].contains(&register) {
            task.passing = false;
            task.registers.edit().jump(value as u64);
        } else {
            task.registers.write(thread.0 as Tid, register, value)?;
        }
        Ok(())
    }

    fn read(
        &mut self,
        space: SpaceId,
        address: Address,
        buffer: &mut [u8],
    ) -> Result<(), ReadError> {
        if thread_local::ZEROS.contains(&address.0) {
            buffer.fill(0);
            return Ok(());
        }
        self.open_space(space)?.read(address.0, buffer)
    }

    fn write(&mut self, space: SpaceId, address: Address, bytes: &[u8]) -> Result<(), TargetError> {
        Ok(self.open_space(space)?.memory.write(address.0, bytes)?)
    }

    fn set_breakpoint(&mut self, id: SpaceId, address: Address) -> Result<(), TargetError> {
        let Ok(space) = self.open_space(id) else { return Ok(()) };
        match space.arm(address.0, Purpose::Probe) {
            Err(TargetError::Access(ReadError::Gone)) => return Ok(()),
            outcome => outcome?,
        }
        // Slots are made at the first hit, but by then a program may have sandboxed itself.
        if let Some(tid) = space.memory.member
            && self.task(tid).is_ok_and(|it| it.state == State::Held && it.stop != StopKind::Vfork)
        {
            unless_gone(self.allocate_scratch(tid, address.0, true, 0).map(drop))?;
        }
        Ok(())
    }

    fn clear_breakpoint(&mut self, id: SpaceId, address: Address) -> Result<(), TargetError> {
        let Some(space) = self.spaces.get_mut(&id) else { return Ok(()) };
        space.disarm(address.0, Purpose::Probe)?;
        if space.armed_site(address.0).is_none() {
            for task in self.tasks.values_mut().filter(|task| task.space == id) {
                task.returning.take_if(|position| position.pc == address.0);
            }
        }
        Ok(())
    }

    fn watch_limits(&self) -> Option<WatchLimits> {
        Some(ABI.watchpoints)
    }

    fn set_watchpoints(&mut self, id: SpaceId, blocks: &[Extent]) -> Result<(), TargetError> {
        self.watch(id, blocks)
    }

    fn take_writes(&mut self, id: SpaceId) -> Result<Vec<Write>, TargetError> {
        Ok(self.gather_writes(id)?)
    }

    fn is_shared(&mut self, id: SpaceId, address: Address) -> Result<bool, TargetError> {
        let member = self.tasks_where(|task| task.space == id && task.state.is_stopped()).pop();
        let maps = proc::read(member.ok_or(ReadError::Gone)?, "maps")?;
        Ok(super::watchpoint::is_shared(&maps, address))
    }

    fn take_missed_write(&mut self) -> Option<String> {
        self.missed_write.take()
    }

    fn sample(
        &mut self,
        id: SpaceId,
        address: Address,
        buffer: &mut [u8],
        _is_named: bool,
    ) -> Result<bool, ReadError> {
        let space = self.spaces.get(&id).ok_or(ReadError::Gone)?;
        // The news of its end, or of another program, may still be on its way.
        let is_there = || space.memory.byte(space.loader.entry).is_some();
        let outcome = space.read(address.0, buffer).map(|()| true);
        outcome.map_err(|error| if is_there() { error } else { ReadError::Gone })
    }

    fn pause(&mut self) -> Result<Vec<Thread>, TargetError> {
        Ok(self.pause_all()?)
    }

    fn unpause(&mut self) -> Result<(), TargetError> {
        Ok(self.unpause_all()?)
    }

    fn ignore(&mut self, id: SpaceId) -> Result<(), TargetError> {
        Ok(unless_gone(self.ignore_space(id))?)
    }

    fn ignore_with_descendants(&mut self, thread: Thread) -> Result<(), TargetError> {
        Ok(unless_gone(self.ignore_family(thread.id.0 as Tid))?)
    }

    fn finish(&mut self) -> Result<End, TargetError> {
        if let Some(end) = &self.end {
            return Ok(end.clone());
        }
        // What has ended by itself was not ended by us.
        let collected = self.collect_waiting();
        let is_over = self.spaces.values().all(|space| space.ignored);
        let own_end = self.first_end.take().filter(|it| is_over || matches!(it, End::Signalled(_)));
        let (outcome, end) = match own_end {
            Some(end) if is_over => (self.detach_all(), end),
            _ if self.launched => (self.kill_all(), own_end.unwrap_or(End::Stopped)),
            _ => (self.detach_all(), own_end.unwrap_or(End::Detached)),
        };
        let end = self.crash.take().unwrap_or(end);
        self.reports.clear();
        self.end = Some(end.clone());
        collected.and(outcome)?;
        Ok(end)
    }

    fn joined_late(&self) -> bool {
        !self.launched
    }

    fn thread_name(&mut self, thread: ThreadId) -> Option<String> {
        proc::name(thread.0 as Tid)
    }

    fn thread_local(
        &mut self,
        thread: Thread,
        module: LoadBias,
        offset: u64,
    ) -> Result<Address, TargetError> {
        let pointer = self.stopped_task(thread.id)?.registers.thread_pointer(thread.id.0 as Tid)?;
        let space = self.spaces.get_mut(&thread.space).ok_or(ReadError::Gone)?;
        let is_module = |image: &image::Image| image.module.bias == module;
        thread_local::locate(&mut space.loader, &space.memory, pointer, is_module, offset)
            .map(Address)
            .ok_or(TargetError::Unsupported("find the thread-locals of this module"))
    }

    fn call(
        &mut self,
        thread: ThreadId,
        function: Address,
        arguments: &[(Register, u128)],
        results: &[Register],
        limit: Duration,
    ) -> Result<Vec<u128>, CallError> {
        let call = call::Call { function: function.0, arguments, results, limit };
        self.call_function(thread.0 as Tid, &call)
    }

    #[cfg(target_arch = "x86_64")]
    fn pads(&mut self) -> Option<&mut dyn crate::pad::Pads> {
        Some(self)
    }

    fn clock(&mut self) -> Option<Time> {
        Some(self.time_with_logs())
    }

    fn processes(&self) -> Option<&dyn Processes> {
        Some(self)
    }

    fn notes(&self) -> Vec<String> {
        let note = |(end, count): (&String, &u64)| match count {
            1 => format!("a child process {end}"),
            _ => format!("{count} child processes {}", end.replacen("was ", "were ", 1)),
        };
        let unfollowed = self.unfollowed.iter().map(ToString::to_string);
        self.child_ends.iter().map(note).chain(unfollowed).collect()
    }
}

impl Processes for PtraceTarget {
    fn creation(&self, thread: ThreadId) -> Option<Creation> {
        self.creations.get(&(thread.0 as Tid)).copied()
    }

    fn is_copy_of(&self, thread: ThreadId, other: ThreadId) -> Option<bool> {
        self.is_forked_from(thread.0 as Tid, other)
    }

    fn first_end(&self) -> Option<End> {
        self.first_end.clone()
    }

    fn crashed(&self) -> Option<String> {
        self.crashed.clone()
    }

    fn unloaded(&self) -> &[PathBuf] {
        &self.unloaded
    }

    fn unfollowed(&self) -> Vec<Unfollowed> {
        self.unfollowed.iter().cloned().collect()
    }
}

impl Drop for PtraceTarget {
    fn drop(&mut self) {
        // Nobody is left to tell of a failure.
        let _ = self.finish();
    }
}
