//! Writes to watched memory. None fires in the kernel, so the memory is compared at each system call.

use super::super::reply::Task;
use super::Process;
use crate::address::Address;
use crate::target::cortex_m::LinkError;
use crate::target::{Extent, Origin, SpaceId, Stop, TargetError, ThreadId, Write};

const WIDEST_STORE: u64 = 64;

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
        let mut command = |letter, Extent { start, length }: Extent| {
            self.connection.command(&format!("{letter}2,{:x},{length:x}", start.0))
        };
        for &block in &before {
            command('z', block)?;
        }
        let mut standing = Vec::new();
        for &block in blocks {
            standing.extend(command('Z', block)?.then_some(block));
        }
        let are_all = standing.len() == blocks.len();
        self.spaces.entry(process).and_modify(|space| space.watched.blocks = standing);
        self.catch_system_calls(process)?;
        self.has_changed(process).map(|_| are_all)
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
            let (mut fired, mut unsure) = (Vec::new(), Vec::new());
            for (index, &block) in blocks.iter().enumerate() {
                let is_near = block.start.0.abs_diff(address.0) < WIDEST_STORE;
                let has_changed = is_alone && before.get(index) != contents.get(index);
                if block.contains(address) || is_near && has_changed {
                    fired.push(block);
                } else if is_near {
                    unsure.push(block);
                }
            }
            Some(Write {
                thread: ThreadId(thread.task.thread),
                fired,
                unsure,
                origin: Origin::Last,
            })
        });
        Ok(writes.collect())
    }
}
