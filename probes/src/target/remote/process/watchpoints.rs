//! Writes to watched memory. None fires in the kernel, so the memory is compared at each system call.

use super::super::reply::{Reason, Reply, TRAP, Task};
use super::Process;
use crate::address::Address;
use crate::isa::Passage;
use crate::machine::Register;
use crate::target::cortex_m::LinkError;
use crate::target::watchpoint::{UNREPEATABLE, first_written};
use crate::target::{Extent, SpaceId, Stop, TargetError, ThreadId, Write};

/// The watched blocks of a process.
#[derive(Clone, Default)]
pub struct Watched {
    blocks: Vec<Extent>,
    /// What they held when the writes were last taken.
    contents: Vec<Vec<u8>>,
}

impl Process {
    pub(super) fn watch(&mut self, space: SpaceId, blocks: &[Extent]) -> Result<(), TargetError> {
        let process = self.select_space(space)?;
        self.stop_threads(|task| task.process == process)?;
        match self.set_blocks(process, blocks)? {
            true => Ok(()),
            false => Err(TargetError::Watchpoint("the server refused it".to_owned())),
        }
    }

    /// Returns whether the server has set them all.
    pub(super) fn set_blocks(
        &mut self,
        process: u32,
        blocks: &[Extent],
    ) -> Result<bool, LinkError> {
        let before = self.blocks(process);
        if before.is_empty() && blocks.is_empty() || !self.select_process(process)? {
            return Ok(true);
        }
        self.change_watchpoints('z', &before)?;
        let standing = self.change_watchpoints('Z', blocks)?;
        let are_all = standing.len() == blocks.len();
        self.spaces.entry(process).and_modify(|space| space.watched.blocks = standing);
        self.catch_system_calls(process)?;
        self.has_changed(process).map(|_| are_all)
    }

    /// Sets or clears watchpoints in the selected process, and returns those that the server took.
    fn change_watchpoints(
        &mut self,
        letter: char,
        blocks: &[Extent],
    ) -> Result<Vec<Extent>, LinkError> {
        let mut changed = Vec::new();
        for &block @ Extent { start, length } in blocks {
            let is_taken =
                self.connection.command(&format!("{letter}2,{:x},{length:x}", start.0))?;
            changed.extend(is_taken.then_some(block));
        }
        Ok(changed)
    }

    /// Has the selected process stop at system calls exactly if it is watched.
    pub(super) fn catch_system_calls(&mut self, process: u32) -> Result<(), LinkError> {
        let is_watched = u8::from(!self.blocks(process).is_empty());
        self.connection.command(&format!("QCatchSyscalls:{is_watched}")).map(drop)
    }

    fn blocks(&self, process: u32) -> Vec<Extent> {
        self.spaces.get(&process).map(|space| space.watched.blocks.clone()).unwrap_or_default()
    }

    /// Whether watched memory has changed since this was last asked.
    fn has_changed(&mut self, process: u32) -> Result<bool, LinkError> {
        let mut contents = Vec::new();
        for block in self.blocks(process) {
            let mut bytes = vec![0; block.length as usize];
            let is_read =
                self.select_process(process)? && self.connection.read(block.start.0, &mut bytes)?;
            contents.push(if is_read { bytes } else { Vec::new() });
        }
        let Some(space) = self.spaces.get_mut(&process) else { return Ok(false) };
        Ok(std::mem::replace(&mut space.watched.contents, contents) != space.watched.contents)
    }

    /// Has a thread make the store before which a watchpoint has stopped it, while no other runs.
    pub(super) fn make_write(&mut self, task: Task, address: u64) -> Result<(), LinkError> {
        self.stop_threads(|other| other.process == task.process)?;
        let Some(hit @ (pc, _)) = self.position(task)? else { return Ok(()) };
        let Some(passage) = self.ask_isa(|isa, code| isa.way_past_store(code, pc))? else {
            self.stops
                .push_back(Stop::Missed(format!("a place is no longer watched: {UNREPEATABLE}")));
            self.set_blocks(task.process, &[])?;
            return self.go_on(task, None);
        };
        let address = self.written_address(task, pc, address)?;
        let stands =
            |it: &Self, at| it.spaces.get(&task.process).is_some_and(|space| space.stands_at(at));
        // A step must not meet a breakpoint, and a run must meet one at each exit.
        let (action, flipped, status): (_, Vec<_>, _) = match passage {
            Passage::Step => ("s", Vec::from_iter(stands(self, pc).then_some(pc)), None),
            Passage::Repeat { start, exits, status } => {
                self.set_values(task.thread, &[(Register::PC, start.into())])?;
                ("c", exits.into_iter().filter(|&at| !stands(self, at)).collect(), Some(status))
            }
        };
        let blocks = self.blocks(task.process);
        self.change_watchpoints('z', &blocks)?;
        flipped.iter().try_for_each(|&at| self.plant(at, !stands(self, at)).map(drop))?;
        // A handler must not run meanwhile.
        self.connection.command("QPassSignals:")?;
        let signal = self.step(task, action)?;
        self.connection.command(&format!("QPassSignals:{}", super::passed_signals()))?;
        if self.select_process(task.process)? {
            flipped.iter().try_for_each(|&at| self.plant(at, stands(self, at)).map(drop))?;
            self.change_watchpoints('Z', &blocks)?;
        }
        let (Some(signal), Some((now, _))) = (signal, self.position(task)?) else { return Ok(()) };
        if signal != TRAP && now == pc && stands(self, pc) {
            return self.interrupt_hit(task, hit, signal);
        }
        if signal != TRAP {
            let (reason, registers) = (Reason::Signal(signal), Default::default());
            self.events.push_back(Reply::Stopped { task, reason, registers });
        }
        let has_written = match status {
            Some(status) => now == pc + 4 && self.value(task.thread, status)? == Some(0),
            None => now != pc,
        };
        self.threads
            .entry(task.thread)
            .and_modify(|it| it.written = address.filter(|_| has_written));
        self.on_write(task)
    }

    /// A watched byte that the store at `pc` is to write. The server has `named` one, which may be wrong.
    fn written_address(
        &mut self,
        task: Task,
        pc: u64,
        named: u64,
    ) -> Result<Option<u64>, LinkError> {
        let Some(store) = self.ask_isa(|isa, code| isa.place_of_store(code, pc))? else {
            return Ok(Some(named));
        };
        let values = store.registers.iter().map(|register| self.value(task.thread, *register));
        Ok(match values.collect::<Result<Option<Vec<_>>, _>>()? {
            Some(values) => {
                first_written(&store, &values, &self.blocks(task.process)).map(|it| it.0)
            }
            None => Some(named),
        })
    }

    /// Reports a thread that has written, unless that was told already.
    pub(super) fn on_write(&mut self, task: Task) -> Result<(), LinkError> {
        let is_untold = self.threads.get(&task.thread).is_some_and(|it| it.written.is_some());
        if is_untold && self.report_write(task) { Ok(()) } else { self.go_on(task, None) }
    }

    pub(super) fn on_system_call(&mut self, task: Task) -> Result<(), LinkError> {
        let is_reported = self.has_changed(task.process)? && self.report_write(task);
        if is_reported { Ok(()) } else { self.run(task, 0) }
    }

    /// What a child of `vfork` writes, its parent finds changed at the end of that call.
    fn report_write(&mut self, task: Task) -> bool {
        let is_own = self.spaces.get(&task.process).is_some_and(|space| !space.borrowed);
        let Some(thread) = self.thread(task).filter(|_| is_own) else { return false };
        self.hold(task, None);
        self.stops.push_back(Stop::Written(thread));
        true
    }

    pub(super) fn gather_writes(&mut self, space: SpaceId) -> Result<Vec<Write>, TargetError> {
        let process = self.select_space(space)?;
        self.stop_threads(|task| task.process == process)?;
        let watched =
            |it: &Self| it.spaces.get(&process).map(|it| it.watched.clone()).unwrap_or_default();
        let before = watched(self).contents;
        self.has_changed(process)?;
        let Watched { blocks, contents } = watched(self);
        // The server names only one of the watchpoints that a store has fired.
        let writers =
            self.threads.values().filter(|it| it.task.process == process && it.written.is_some());
        let is_alone = writers.count() == 1;
        let threads = self.threads.values_mut().filter(|thread| thread.task.process == process);
        let writes = threads.filter_map(|thread| {
            let address = Address(thread.written.take()?);
            let has_changed = |index| is_alone && before.get(index) != contents.get(index);
            Some(Write::at(ThreadId(thread.task.thread), address, &blocks, has_changed))
        });
        Ok(writes.collect())
    }
}
