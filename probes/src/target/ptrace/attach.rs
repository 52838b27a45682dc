//! Takes control of a running process.

use super::error::{PtraceError, Refusal, Result};
use super::proc::{self, Facts};
use super::sys::{self, Tid};
use super::task::{Reason, State, StopKind, Task};
use super::{PtraceTarget, refusal};

impl PtraceTarget {
    /// Takes every thread of a process. All but the one that the first stop names run on.
    pub fn attach(pid: i32) -> Result<Self, PtraceError> {
        let facts = Facts::of(pid).map_err(|_| PtraceError::NoSuchProcess(pid))?;
        let pid = facts.number("Tgid") as Tid;
        let mut target = Self::new(pid, false);
        match target.seize_process(pid) {
            Err(PtraceError::Gone) => Err(PtraceError::Refused { pid, reason: Refusal::Ended }),
            result => result.map(|()| target),
        }
    }

    fn seize_process(&mut self, pid: Tid) -> Result<()> {
        // A thread that was inside `clone` when we seized it has a child that is not traced.
        // Only a listing made while all known threads stand still is complete.
        while self.seize_new_threads(pid)? {
            self.halt(None)?;
        }
        let threads = self.tasks.iter().filter(|(_, task)| task.process == pid);
        let stopped = threads.filter(|(_, task)| task.state.is_stopped());
        let handiest = stopped.min_by_key(|(_, task)| task.stop != StopKind::Halt);
        let (&tid, task) = handiest.ok_or(PtraceError::Gone)?;
        if !task.registers.is_64_bit() {
            return Err(PtraceError::Refused { pid, reason: Refusal::Unsuitable });
        }
        // A process that was starting a program has a first stop on its way already.
        if task.state != State::Queued(Reason::Executed) {
            self.hold(tid)?;
            self.learn_trap_action(tid)?;
            self.prepare_rescue(tid)?;
            self.note_signal_masks(pid)?;
            self.watch_loader(tid)?;
            self.hook_c_library(tid)?;
            self.announce_modules(tid)?;
        }
        self.release_halted()
    }

    /// Whether there were any.
    fn seize_new_threads(&mut self, pid: Tid) -> Result<bool> {
        let mut found = false;
        for tid in proc::ids(proc::path(pid, "task")) {
            if self.tasks.contains_key(&tid) {
                continue;
            }
            if sys::seize(tid, false).is_err() {
                let Ok(facts) = Facts::of(tid) else { continue };
                // One that a seized thread has started since is ours already.
                let ours = facts.number("TracerPid") == i64::from(nix::unistd::gettid().as_raw());
                if ours || facts.has_ended() {
                    continue;
                }
                return Err(refusal::explain(pid, tid));
            }
            let sibling = self.tasks.values().find(|task| task.process == pid);
            let space = match sibling {
                Some(task) => task.space,
                None => self.new_space(tid),
            };
            self.add_task(tid, Task::new(pid, space));
            // What it has waited before we came is not our doing.
            self.clock.delay_of(tid);
            found = true;
        }
        Ok(found)
    }
}
