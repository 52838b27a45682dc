//! Stops all threads, of one space or of all, and lets them go on.

use super::PtraceTarget;
use super::error::{Result, unless_gone};
use super::sys::{self, Resume};
use super::task::{Reason, State, Task};
use crate::target::{SpaceId, Thread};

impl PtraceTarget {
    /// Returns once no thread of `space`, or none at all, can run any of the program's code.
    /// None stands in scratch memory then, and what they ran into is queued.
    pub(super) fn halt(&mut self, space: Option<SpaceId>) -> Result<()> {
        self.halt_where(|task| space.is_none_or(|space| task.space == space))
    }

    /// The same for the threads that are `concerned`.
    pub(super) fn halt_where(&mut self, concerned: impl Fn(&Task) -> bool) -> Result<()> {
        let runs = |task: &Task| concerned(task) && task.state == State::Running;
        loop {
            for tid in self.tasks_where(|task| concerned(task) && task.birth.is_some()) {
                unless_gone(self.adopt(tid))?;
            }
            let running = self.tasks_where(runs);
            if running.is_empty() {
                break;
            }
            for &tid in &running {
                unless_gone(sys::interrupt(tid))?;
            }
            for tid in running {
                while self.tasks.get(&tid).is_some_and(runs) {
                    let (who, status) = self.wait()?;
                    self.collect(who, status)?;
                    // Any stop uses up the interruption, even one that was not the last.
                    if self.tasks.get(&who).is_some_and(runs) {
                        unless_gone(sys::interrupt(who))?;
                    }
                }
            }
        }
        for (&tid, task) in self.tasks.iter_mut().filter(|(_, task)| concerned(task)) {
            unless_gone(task.registers.flush(tid))?;
        }
        Ok(())
    }

    /// Lets go at once the threads that were only halted. The others wait for their turn.
    pub(super) fn release_halted(&mut self) -> Result<()> {
        let idle = self.tasks_where(|task| {
            task.state == State::Queued(Reason::Nothing)
                && !(task.paused || task.passing || task.birth.is_some())
                && task.signals.is_empty()
                && task.watching.written.is_none()
                && task.watching.coming.is_none()
        });
        for tid in idle {
            self.attend(tid, |this| {
                this.pass_into_pad(tid)?;
                this.let_go(tid, Resume::Continue)
            })?;
        }
        let tasks = &self.tasks;
        self.queue.retain(|tid| tasks.get(tid).is_some_and(|task| task.state.is_stopped()));
        Ok(())
    }

    pub(super) fn pause_all(&mut self) -> Result<Vec<Thread>> {
        self.halt(None)?;
        let mut threads = Vec::new();
        for (&tid, task) in self.tasks.iter_mut().filter(|(_, it)| it.state != State::Exiting) {
            task.paused = task.state != State::Held;
            if self.spaces.get(&task.space).is_some_and(|it| it.announced && !it.ignored) {
                threads.push(super::thread(tid, task.space));
            }
        }
        Ok(threads)
    }

    pub(super) fn unpause_all(&mut self) -> Result<()> {
        for (&tid, task) in &mut self.tasks {
            if std::mem::take(&mut task.paused) {
                self.queue.push_back(tid);
            }
        }
        self.release_halted()
    }
}
