//! Writes to watched memory, by any thread and by the kernel.
//!
//! No watchpoint fires in the kernel, so a watched thread also stops at each system call, and the
//! memory is compared at its end. That also tells which threads need not be halted to read a value.

use nix::libc;

use super::PtraceTarget;
use super::cpu::{AFTER_ATTACH, BREAKPOINT_CODE, DebugRegisters, LINUX};
use super::error::{PtraceError, Result, unless_gone};
use super::memory::Memory;
use super::proc::Facts;
use super::sigtrap::{self, TRAP};
use super::sys::{self, Resume, SignalInfo, Tid};
use super::task::{State, Task};
use crate::address::Address;
use crate::isa::Passage;
use crate::target::watchpoint::{UNREPEATABLE, first_written};
use crate::target::{Extent, Origin, SpaceId, Stop, TargetError, ThreadId, Write};

/// How many files we may need besides those of spaces and watchpoints.
const SPARE_FILES: usize = 64;
const BLOCKED: &str = "a thread wrote while it blocked SIGTRAP, which cannot stop it after an \
    attach; start the program with `reqprobe run`";

/// The watched blocks of an address space.
#[derive(Default)]
pub struct Watched {
    blocks: Vec<Extent>,
    /// What they held when the writes were last taken.
    contents: Vec<[u8; 8]>,
}

impl Watched {
    fn read(&self, memory: &Memory) -> Vec<[u8; 8]> {
        let read = |block: &Extent| {
            let mut bytes = [0; 8];
            memory.peek(block.start.0, &mut bytes[..block.length as usize]);
            bytes
        };
        self.blocks.iter().map(read).collect()
    }
}

/// What watchpoints add to a thread.
#[derive(Default)]
pub struct Watching {
    registers: DebugRegisters,
    /// The watchpoints that it has fired, if it must wait until the writes are taken.
    pub written: Option<Vec<Extent>>,
    /// Those that it may have fired too.
    unsure: Vec<Extent>,
    /// An address of the store before which a watchpoint has stopped it.
    pub coming: Option<Address>,
    /// Whether it is inside a system call, at whose end it will stop.
    pub is_in_call: bool,
    /// Whether a SIGTRAP of ours may be waiting behind its mask.
    may_owe_trap: bool,
}

impl Watching {
    pub fn is_on(&self) -> bool {
        !self.registers.blocks().is_empty()
    }
}

impl PtraceTarget {
    pub(super) fn watch(&mut self, id: SpaceId, blocks: &[Extent]) -> Result<(), TargetError> {
        self.halt(Some(id))?;
        let Some(space) = self.spaces.get_mut(&id) else { return Ok(()) };
        space.watched.blocks = blocks.to_vec();
        space.watched.contents = space.watched.read(&space.memory);
        let stopped = self.tasks_where(|task| task.space == id && task.state.is_stopped());
        let armed = stopped.into_iter().try_for_each(|tid| unless_gone(self.arm_thread(tid)));
        armed.map_err(|error| TargetError::Watchpoint(self.explain(&error)))
    }

    /// Gives a thread that is about to run the watchpoints of its space, as a new one lacks them.
    pub(super) fn prepare_for_writes(&mut self, tid: Tid) -> Result<()> {
        match self.arm_thread(tid) {
            Err(error @ PtraceError::System { .. }) => {
                self.missed_write =
                    Some(format!("a thread is not watched: {}", self.explain(&error)));
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn arm_thread(&mut self, tid: Tid) -> Result<()> {
        let (outlives_us, files) = (!self.launched, 4 * self.tasks.len() + self.spaces.len());
        let (Task { watching, .. }, space) = self.task_and_space(tid)?;
        if watching.registers.blocks() == space.watched.blocks {
            return Ok(());
        }
        // The thread meets any watchpoint again that its store still concerns.
        watching.coming = None;
        watching.may_owe_trap = outlives_us;
        // If the limit cannot be raised, opening an event says so.
        sys::allow_files(if outlives_us { (files + SPARE_FILES) as u64 } else { 0 });
        watching.registers.set(tid, &space.watched.blocks, outlives_us)
    }

    fn explain(&self, error: &PtraceError) -> String {
        if self.launched { error.to_string() } else { format!("{error}; {AFTER_ATTACH}") }
    }

    /// Notes which watchpoints the thread has fired. Returns whether there are any.
    fn note_hits(&mut self, tid: Tid, is_late: bool) -> Result<bool> {
        let watching = &mut self.task(tid)?.watching;
        let hits = watching.registers.take_hits(tid)?;
        let is_repeated = hits.windows(2).any(|pair| pair[0] == pair[1]);
        if hits.is_empty() {
            return Ok(false);
        } else if is_late || is_repeated {
            self.missed_write = Some(BLOCKED.to_owned());
        } else {
            watching.written.get_or_insert_default().extend(hits);
        }
        Ok(true)
    }

    /// Notes the write behind a SIGTRAP, if there is one. Returns whether that is all that the
    /// signal means, since a step or a signal that was sent may have swallowed the watchpoint's.
    pub(super) fn claim_write(&mut self, tid: Tid, info: &SignalInfo) -> Result<bool> {
        if info.signal != libc::SIGTRAP || info.code == BREAKPOINT_CODE {
            return Ok(false);
        }
        self.note_hits(tid, info.is_late_write())?;
        if LINUX.stops_before_write && info.is_of_watchpoint() {
            self.task(tid)?.watching.coming = Some(Address(info.address));
        }
        Ok(info.is_of_watchpoint())
    }

    /// As [`Self::make_coming_write`], for a store that a breakpoint may have displaced.
    pub(super) fn pass_coming_write(&mut self, tid: Tid) -> Result<()> {
        let Some(address) = self.task(tid)?.watching.coming.take() else { return Ok(()) };
        let (task, space) = self.task_and_space(tid)?;
        let is_displaced = task.passing && space.armed_site(task.registers.pc()).is_some();
        self.pass(tid)?;
        let (task, space) = self.task_and_space(tid)?;
        // Without a slot, the store has just been made in its own place.
        if !is_displaced || space.scratch.origin(task.registers.pc()).is_some() {
            task.watching.coming = Some(address);
            self.make_coming_write(tid)?;
        }
        self.leave_slot(tid)
    }

    /// Has a thread make the store before which a watchpoint has stopped it, if one has. The others
    /// keep their watchpoints, so none writes before this write is taken.
    pub(super) fn make_coming_write(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let Some(address) = task.watching.coming.take() else { return Ok(()) };
        let (pc, before) = (task.registers.pc(), space.watched.read(&space.memory));
        task.watching.registers.set(tid, &[], false)?;
        let store = space.ask_isa(|isa, code| isa.place_of_store(code, pc));
        let decoded = store.and_then(|store| {
            let values = store.registers.iter().map(|it| task.registers.read(tid, *it).ok());
            Some(first_written(&store, &values.collect::<Option<Vec<_>>>()?, &space.watched.blocks))
        });
        let address = decoded.unwrap_or(Some(address));
        let has_written = match space.ask_isa(|isa, code| isa.way_past_store(code, pc)) {
            Some(Passage::Step) => {
                self.run_briefly(tid, Resume::Step)?;
                self.task(tid)?.registers.pc() != pc
            }
            Some(Passage::Repeat { start, exits, status }) => {
                task.registers.edit().set_pc(start);
                let exits: Vec<_> = exits.into_iter().map(|at| (at, LINUX.breakpoint)).collect();
                self.run_patched(tid, &exits, Resume::Continue)?;
                let registers = &mut self.task(tid)?.registers;
                registers.pc() == pc + 4 && registers.read(tid, status) == Ok(0)
            }
            None => {
                (space.watched, task.watching.written) = (Watched::default(), Some(Vec::new()));
                self.missed_write = Some(UNREPEATABLE.to_owned());
                false
            }
        };
        let (task, space) = self.task_and_space(tid)?;
        if let Some(address) = address.filter(|_| has_written) {
            let now = space.watched.read(&space.memory);
            let has_changed = |index| before.get(index) != now.get(index);
            let write =
                Write::at(ThreadId(tid as u32), address, &space.watched.blocks, has_changed);
            (task.watching.written, task.watching.unsure) = (Some(write.fired), write.unsure);
        }
        self.arm_thread(tid)
    }

    /// Undoes what the signal of a watchpoint has done to the thread's mask.
    pub(super) fn mend_after_write(&mut self, tid: Tid, info: &SignalInfo) -> Result<()> {
        if info.code == libc::TRAP_HWBKPT {
            sigtrap::mend_mask(tid, self.task(tid)?.mask, libc::SIGTRAP)?;
        }
        Ok(())
    }

    /// Of a thread that was halted: whether that has overtaken the signal of a watchpoint.
    pub(super) fn owes_write(&mut self, tid: Tid) -> Result<bool> {
        if LINUX.stops_before_write && self.task(tid)?.watching.is_on() {
            return Ok(Facts::of(tid)?.deliverable() & TRAP != 0);
        }
        let told = self.task(tid)?.watching.written.clone();
        if !self.note_hits(tid, false)? {
            return Ok(false);
        }
        let is_coming = Facts::of(tid)?.deliverable() & TRAP != 0;
        if !is_coming {
            self.task(tid)?.watching.written = told;
            self.missed_write = Some(BLOCKED.to_owned());
        }
        Ok(is_coming)
    }

    /// At the end of a system call, which may have written. Returns whether the thread was sent on.
    pub(super) fn leave_watched_call(&mut self, tid: Tid) -> Result<bool> {
        let (task, space) = self.task_and_space(tid)?;
        if !task.watching.is_on() {
            return Ok(false);
        }
        if space.watched.read(&space.memory) != space.watched.contents {
            task.watching.written.get_or_insert_default();
        }
        let is_routine = task.watching.written.is_none()
            && task.awaited.is_none()
            && !(task.paused || task.group_stopped)
            && space.scratch.origin(task.registers.pc()).is_none();
        if is_routine {
            // The clock must learn of the stop.
            self.set_state(tid, State::Held);
            self.set_state(tid, State::Running);
            sys::resume(tid, Resume::ToSyscall, 0)?;
        }
        Ok(is_routine)
    }

    /// Reports a held thread that has written. Returns whether it is one.
    pub(super) fn report_write(&mut self, tid: Tid) -> Result<bool> {
        let task = self.task(tid)?;
        let (has_written, thread) =
            (task.watching.written.is_some(), super::thread(tid, task.space));
        self.reports.extend(has_written.then_some(Stop::Written(thread)));
        Ok(has_written)
    }

    pub(super) fn gather_writes(&mut self, id: SpaceId) -> Result<Vec<Write>> {
        // Another thread may have written too, and its signal may still be on its way.
        self.halt_where(|task| task.space == id && !task.watching.is_in_call)?;
        if let Some(space) = self.spaces.get_mut(&id) {
            space.watched.contents = space.watched.read(&space.memory);
        }
        let mut writes = Vec::new();
        for tid in self.tasks_where(|task| task.space == id && task.state != State::Exiting) {
            let watching = &mut self.task(tid)?.watching;
            let fired = watching.written.take().filter(|fired| !fired.is_empty());
            let unsure = std::mem::take(&mut watching.unsure);
            if watching.registers.can_be_blocked() {
                self.note_hits(tid, true)?;
            }
            let thread = ThreadId(tid as u32);
            writes.extend(fired.map(|fired| Write { thread, fired, unsure, origin: Origin::Last }));
        }
        Ok(writes)
    }

    /// Of a thread that is ending. One that is killed between a write and its signal has missed nothing.
    pub(super) fn note_last_writes(&mut self, tid: Tid) -> Result<()> {
        if self.task(tid)?.watching.registers.can_be_blocked() {
            self.note_hits(tid, sys::signal_mask(tid).is_ok_and(|mask| mask & TRAP != 0))?;
        }
        Ok(())
    }

    /// Takes the watchpoints from a space whose threads are halted, with the signals that they have left.
    pub(super) fn unwatch(&mut self, id: SpaceId, stopped: &[Tid]) -> Result<()> {
        self.spaces.entry(id).and_modify(|space| space.watched = Watched::default());
        let mut unwatch = |tid| {
            let may_owe_trap = self.task(tid)?.watching.may_owe_trap;
            self.arm_thread(tid)?;
            self.task(tid)?.watching = Watching::default();
            if may_owe_trap && Facts::of(tid)?.mask("SigPnd") & TRAP != 0 {
                self.with_mask(tid, |_| !TRAP, |it| it.advance_past_halts(tid, Resume::Continue))?;
                let info = Some(sys::signal_info(tid)?).filter(|info| !info.is_of_watchpoint());
                self.task(tid)?.signals.extend(info);
            }
            Ok(())
        };
        // An error in one thread must not leave the others watched.
        let outcomes: Vec<_> = stopped.iter().map(|&tid| unless_gone(unwatch(tid))).collect();
        outcomes.into_iter().collect()
    }
}
