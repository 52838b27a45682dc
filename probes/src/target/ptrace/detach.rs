//! Ends a run: kills what we launched, or leaves a process as we found it.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::PtraceTarget;
use super::error::{Result, unless_gone};
use super::proc::Facts;
use super::sys::{Resume, Tid};
use super::task::{State, StopKind, Task};
use crate::target::SpaceId;

/// How long we wait for threads that cannot be stopped. The kernel frees them when we exit.
const PATIENCE: Duration = Duration::from_secs(2);

/// How long a thread may take to finish a transfer, which it would otherwise find cut short.
const LAST_TRANSFER: Duration = Duration::from_secs(1);

/// A parent learns of its child's end only after we have. The end of a first thread is told only
/// after that of all others, which may run on.
fn will_be_heard_of(tid: Tid, task: &Task) -> bool {
    task.state != State::Exiting
        || tid != task.process
        || Facts::of(tid).is_ok_and(|facts| facts.number("Threads") == 1)
}

impl PtraceTarget {
    /// Kills every process that we trace, and those that they are just starting.
    pub(super) fn kill_all(&mut self) -> Result<()> {
        // The ends that we cause are not worth a note.
        let child_ends = self.child_ends.clone();
        while !self.tasks.is_empty() || !self.newborn.is_empty() || self.awaits_first {
            // These ids cannot have been given to others: we have not collected their ends.
            let untraced = self.awaits_first.then_some(&self.pid);
            for &pid in self.processes.keys().chain(self.newborn.keys()).chain(untraced) {
                let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
            }
            let Some((tid, status)) = self.wait_until(Instant::now() + PATIENCE)? else { break };
            self.collect(tid, status)?;
            self.collect_waiting()?;
        }
        self.child_ends = child_ends;
        Ok(())
    }

    /// Undoes all our changes and lets every thread go. One failure does not hold up the rest.
    pub(super) fn detach_all(&mut self) -> Result<()> {
        let mut outcome = self.halt(None);
        let spaces: Vec<_> = self.spaces.keys().copied().collect();
        for space in spaces {
            outcome = outcome.and(self.restore(space));
        }
        // A parent in `vfork` stops only once its child has gone on.
        let (deadline, transfers_end) = (Instant::now() + PATIENCE, Instant::now() + LAST_TRANSFER);
        let transferring = self.tasks_where(|task| task.transfer.is_some());
        loop {
            let may_transfer = Instant::now() < transfers_end;
            if !may_transfer {
                outcome = outcome.and(self.halt_where(|task| task.state == State::Running));
            }
            for tid in self.tasks_where(|task| task.state.is_stopped()) {
                let stays = may_transfer && self.task(tid).is_ok_and(|it| it.transfer.is_some());
                let how = if stays { Resume::Continue } else { Resume::Detach };
                outcome = outcome.and(unless_gone(self.let_go(tid, how)));
                if !stays {
                    self.forget_task(tid);
                }
            }
            if !self.tasks.iter().any(|(&tid, task)| will_be_heard_of(tid, task)) {
                break;
            }
            let (tid, status) =
                match self.wait_until(if may_transfer { transfers_end } else { deadline })? {
                    Some(news) => news,
                    None if may_transfer => continue,
                    None => break,
                };
            outcome = outcome.and(self.collect(tid, status));
            if let Ok(space) = self.task(tid).map(|task| task.space)
                && !transferring.contains(&tid)
            {
                outcome = outcome.and(self.restore(space));
            }
        }
        while let Some((tid, status)) = self.poll()? {
            self.collect(tid, status)?;
        }
        self.release_orphans(|_| true);
        outcome
    }

    /// Takes out of a space all that is ours. None of its threads may be running.
    pub(super) fn restore(&mut self, id: SpaceId) -> Result<()> {
        let Some(space) = self.spaces.get_mut(&id) else { return Ok(()) };
        let mut outcome = space.disarm_all();
        let usable = self.tasks_where(|task| {
            task.space == id && task.state.is_stopped() && task.stop != StopKind::Vfork
        });
        outcome = outcome.and(self.unwatch(id, &usable));
        let mut mended = Vec::new();
        for &tid in &usable {
            let Ok(process) = self.task(tid).map(|task| task.process) else { continue };
            if !mended.contains(&process) {
                mended.push(process);
                outcome = outcome.and(unless_gone(self.mend_trap_action(tid)));
            }
        }
        for tid in usable.into_iter().take(1) {
            outcome = outcome.and(unless_gone(self.unmap_pads(tid)));
            outcome = outcome.and(unless_gone(self.unmap_call_stack(tid)));
            outcome = outcome.and(unless_gone(self.unmap_scratch(tid)));
            outcome = outcome.and(unless_gone(self.unmap_rescue(tid)));
        }
        outcome
    }
}
