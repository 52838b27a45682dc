//! Threads and processes that begin, start another program, or end.

use std::time::Instant;

use nix::libc;

use super::PtraceTarget;
use super::error::{Result, unless_gone};
use super::pads::Area;
use super::proc::{self, Facts};
use super::rescue::Installation;
use super::sigtrap::TrapAction;
use super::space::Space;
use super::sys::{self, Resume, Status, Tid};
use super::task::{Birth, Reason, State, StopKind, Task};
use crate::target::{Creation, End, SpaceId, Stop, ThreadId};

/// What the threads of a process share, apart from memory.
#[derive(Default)]
pub struct Process {
    pub trap_action: TrapAction,
    /// The handlers of SIGSEGV and SIGBUS, which a fault in a pad may reset.
    pub fault_actions: [TrapAction; 2],
    pub rescue: Installation,
    /// Whether its threads and children are not traced.
    pub hides_descendants: bool,
    threads: usize,
    parent: Option<Tid>,
}

/// The signals by which a program ends of its own fault.
const CRASHES: [&str; 7] =
    ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGSYS"];

/// A child that stopped before its parent told us of it.
pub struct Newborn {
    status: Status,
    /// The process that must have started it.
    parent: Tid,
}

impl PtraceTarget {
    pub(super) fn new_space(&mut self, tid: Tid) -> SpaceId {
        self.add_space(Space::new(tid))
    }

    fn add_space(&mut self, space: Space) -> SpaceId {
        let id = SpaceId(self.spaces_made);
        self.spaces_made += 1;
        self.spaces.insert(id, space);
        id
    }

    pub(super) fn add_task(&mut self, tid: Tid, task: Task) {
        self.processes.entry(task.process).or_default().threads += 1;
        if let Some(space) = self.spaces.get_mut(&task.space) {
            space.population += 1;
        }
        self.timekeeper.follow(tid);
        self.tasks.insert(tid, task);
    }

    pub(super) fn note_newborn(&mut self, tid: Tid, status: Status) -> Result<()> {
        let facts = Facts::of(tid)?;
        let process = facts.number("Tgid") as Tid;
        let parent = if process == tid { facts.number("PPid") as Tid } else { process };
        self.newborn.insert(tid, Newborn { status, parent });
        Ok(())
    }

    pub(super) fn note_birth(&mut self, tid: Tid, event: i32) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let vfork = event == libc::PTRACE_EVENT_VFORK;
        task.stop = if vfork { StopKind::Vfork } else { StopKind::Syscall };
        let child = sys::event_thread(tid)?;
        let call = task.registers.get();
        let [first, ..] = call.call_arguments();
        let flags = match call.call_number() {
            libc::SYS_clone if task.registers.is_64_bit() => Some(first),
            libc::SYS_clone3 if task.registers.is_64_bit() => space.memory.word(first).ok(),
            _ => None,
        };
        let flags = flags.unwrap_or_else(|| {
            if proc::path(task.process, &format!("task/{child}")).exists() {
                (libc::CLONE_VM | libc::CLONE_THREAD) as u64
            } else if vfork {
                libc::CLONE_VM as u64
            } else {
                0
            }
        });
        task.birth = Some(Birth { child, flags });
        Ok(())
    }

    /// Takes charge of the child that the stopped thread `tid` has started, if any.
    pub(super) fn adopt(&mut self, tid: Tid) -> Result<()> {
        let (parent, space) = self.task_and_space(tid)?;
        let Some(Birth { child, flags }) = parent.birth.take() else { return Ok(()) };
        let (from, process, mask) = (parent.space, parent.process, parent.mask);
        let version = parent.resumed_in_version;
        let is_thread = flags & libc::CLONE_THREAD as u64 != 0;
        let reported = !is_thread && space.announced && !space.ignored;
        let copy = (flags & libc::CLONE_VM as u64 == 0).then(|| Space {
            announced: reported,
            ignored: !reported,
            ..space.fork(child, version)
        });
        // A new thread stops before its first instruction, so this wait is short.
        let status = match self.newborn.remove(&child) {
            Some(newborn) => newborn.status,
            None => self.wait_for_news_of(child)?.1,
        };
        if !matches!(status, Status::Halted { .. } | Status::Signal(_)) {
            return self.collect(child, status);
        }
        let space = copy.map_or(from, |copy| self.add_space(copy));
        let task = Task::new(if is_thread { process } else { child }, space);
        let area = self.task(tid)?.area.as_ref().filter(|_| !is_thread).and_then(Area::fork);
        self.add_task(child, Task { mask, area, ..task });
        let (creator, time) = (ThreadId(tid as u32), Instant::now());
        self.creations.insert(child, Creation { creator, time, is_process: !is_thread });
        self.process_of(child)?.fault_actions = self.process_of(tid)?.fault_actions;
        let action = self.process_of(tid)?.trap_action;
        self.process_of(child)?.trap_action = action;
        if !is_thread {
            self.process_of(child)?.parent = Some(process);
            self.process_of(child)?.rescue = self.process_of(tid)?.rescue.inherited();
        }
        self.collect(child, status)?;
        if space != from && !self.space_of(child)?.memory.is_accessible() {
            return self.free_closed_child(child);
        }
        if reported && self.task(child)?.state.is_stopped() {
            self.set_state(child, State::Held);
            self.hold_logs_back(child);
            let (parent, child) = (ThreadId(tid as u32), super::thread(child, space));
            self.reports.push_back(Stop::Forked { parent, from, child });
        }
        Ok(())
    }

    /// See [`Processes::is_copy_of`](crate::target::Processes::is_copy_of).
    pub(super) fn is_forked_from(&self, tid: Tid, other: ThreadId) -> Option<bool> {
        if self.tasks.get(&tid)?.process != tid || !proc::is_fork(tid).ok()? {
            return Some(false);
        }
        // In another namespace, the process knows threads by other ids than we do.
        if Facts::of(tid).ok()?.text("NSpid").split_whitespace().count() > 1 {
            return None;
        }
        let forked = |tid| self.creations.get(&tid).filter(|it| it.is_process);
        let forks = std::iter::successors(forked(tid), |it| forked(it.creator.0 as Tid));
        let is_own = proc::path(tid, &format!("task/{}", other.0)).exists();
        let is_copy = !is_own && forks.take(self.creations.len()).any(|it| it.creator == other);
        (is_copy || is_own || self.launched).then_some(is_copy)
    }

    /// Whichever thread called `exec`, it has the id of the process now, and the others are gone.
    pub(super) fn note_exec(&mut self, pid: Tid) -> Result<()> {
        let action = self.processes.get(&pid).map(|process| process.trap_action);
        let parent = self.processes.get(&pid).and_then(|process| process.parent);
        let was_narrowed = self.processes.get(&pid).is_some_and(|it| it.hides_descendants);
        let paused = self.tasks.get(&pid).is_some_and(|task| task.paused);
        self.retire(sys::event_thread(pid).unwrap_or(pid), Stop::ThreadEnded)?;
        for tid in self.tasks_where(|task| task.process == pid) {
            self.remove_task(tid)?;
        }
        let space = self.new_space(pid);
        self.add_task(pid, Task { stop: StopKind::Syscall, paused, ..Task::new(pid, space) });
        self.process_of(pid)?.trap_action = action.unwrap_or_default().after_exec();
        self.process_of(pid)?.parent = parent;
        if was_narrowed {
            sys::follow_descendants(pid, true)?;
        }
        self.task(pid)?.registers.refresh(pid, Status::Event(libc::PTRACE_EVENT_EXEC))?;
        self.enqueue(pid, Reason::Executed);
        Ok(())
    }

    /// A first thread that ends alone is not reported dead until the others are, so we listen here.
    pub(super) fn note_exiting(&mut self, tid: Tid) -> Result<()> {
        unless_gone(self.note_last_writes(tid))?;
        if self.space_of(tid).is_ok_and(|space| !space.announced && !space.ignored) {
            self.unloaded.extend(proc::path(tid, "exe").read_link());
        }
        let is_own_doing = self.ends_itself(tid).unwrap_or(false);
        self.retire(tid, if is_own_doing { Stop::ThreadEnded } else { Stop::ThreadKilled })?;
        sys::resume(tid, Resume::Continue, 0)
    }

    /// Of a thread that is about to end: whether it asked for that or crashed, rather than being
    /// taken along. A stop that we miss is no loss here, as that happens only to one that is killed.
    fn ends_itself(&mut self, tid: Tid) -> Result<bool> {
        let before = self.task(tid)?.registers.get();
        let call = before.fetch(tid, Status::Event(libc::PTRACE_EVENT_EXIT))?;
        let [_, second, third, ..] = call.call_arguments();
        let sent = match call.call_number() {
            libc::SYS_exit | libc::SYS_exit_group => return Ok(true),
            libc::SYS_kill | libc::SYS_tkill => Some(second as i32),
            libc::SYS_tgkill => Some(third as i32),
            _ => None,
        };
        let Status::Killed(signal) = sys::coming_end(tid)? else { return Ok(false) };
        Ok([sent, self.task(tid)?.own_signal].contains(&Some(signal)))
    }

    pub(super) fn note_death(&mut self, tid: Tid, end: End) -> Result<()> {
        self.newborn.remove(&tid);
        let process = self.task(tid)?.process;
        let (parent, was_verified) = (self.process_of(tid)?.parent, self.is_verified(tid));
        let program = self.program_name(tid);
        self.remove_task(tid)?;
        if self.processes.contains_key(&process) {
            return Ok(());
        }
        let parents = self.tasks_where(|task| Some(task.process) == parent);
        let is_daemon = parents.is_empty() && self.first_end == Some(End::Exited(0));
        let has_verified_parent = parents.into_iter().any(|tid| self.is_verified(tid));
        match end {
            end if process == self.pid => drop(self.first_end.get_or_insert(end)),
            End::Signalled(signal) if was_verified && CRASHES.contains(&signal.as_str()) => {
                // A verified parent may expect it, as a death test does. A wrapper only hides it.
                if has_verified_parent {
                    *self.child_ends.entry(format!("was killed by {signal}")).or_default() += 1;
                } else {
                    self.note_crash(End::Signalled(signal), program);
                }
            }
            _ if !was_verified || has_verified_parent => {}
            // Nobody is left to judge how a daemon ends.
            End::Exited(status @ 1..) if is_daemon => self.note_crash(End::Exited(status), program),
            End::Exited(status @ 1..) => {
                *self.child_ends.entry(format!("exited with status {status}")).or_default() += 1;
            }
            End::Signalled(signal) => {
                *self.child_ends.entry(format!("was killed by {signal}")).or_default() += 1;
            }
            _ => {}
        }
        Ok(())
    }

    fn note_crash(&mut self, end: End, program: Option<String>) {
        if self.crash.is_none() {
            (self.crash, self.crashed) = (Some(end), program);
        }
    }

    /// The name of the file that the thread runs, if its modules have been looked at.
    pub(super) fn program_name(&self, tid: Tid) -> Option<String> {
        let program = self.spaces.get(&self.tasks.get(&tid)?.space)?.loader.modules.first()?;
        Some(program.module.path.file_name()?.to_string_lossy().into_owned())
    }

    fn is_verified(&self, tid: Tid) -> bool {
        let space = self.tasks.get(&tid).and_then(|task| self.spaces.get(&task.space));
        space.is_some_and(|space| space.announced && !space.ignored)
    }

    fn retire(&mut self, tid: Tid, report: fn(ThreadId) -> Stop) -> Result<()> {
        unless_gone(self.adopt(tid))?;
        self.keep_open_executions(tid);
        let Ok((task, space)) = self.task_and_space(tid) else { return Ok(()) };
        if task.state != State::Exiting && space.announced && !space.ignored {
            self.reports.push_back(report(ThreadId(tid as u32)));
        }
        self.set_state(tid, State::Exiting);
        Ok(())
    }

    fn remove_task(&mut self, tid: Tid) -> Result<()> {
        self.retire(tid, Stop::ThreadKilled)?;
        self.drop_task(tid);
        Ok(())
    }

    /// Forgets a thread, and its space with the last one.
    pub(super) fn drop_task(&mut self, tid: Tid) {
        let Some(task) = self.forget_task(tid) else { return };
        if self.spaces.get(&task.space).is_some_and(|space| space.population == 0)
            && let Some(space) = self.spaces.remove(&task.space)
        {
            if space.announced {
                self.reports.push_back(Stop::SpaceEnded(task.space));
            }
            if !space.ignored || self.awaits_plugins {
                self.last_ended = Some(space);
            }
            self.release_orphans(|parent| parent == task.process);
        }
    }

    pub(super) fn forget_task(&mut self, tid: Tid) -> Option<Task> {
        self.keep_open_executions(tid);
        self.set_state(tid, State::Exiting);
        self.clock.forget(tid);
        self.timekeeper.forget(tid);
        let task = self.tasks.remove(&tid)?;
        let mut counts = Vec::new();
        task.area.iter().for_each(|area| area.take_counts(&mut counts));
        if !counts.is_empty() {
            self.counts_of_ended.entry((tid, task.space)).or_default().extend(counts);
        }
        if let Some(space) = self.spaces.get_mut(&task.space) {
            space.population -= 1;
        }
        let process = self.processes.get_mut(&task.process)?;
        process.threads -= 1;
        if process.threads == 0 {
            self.processes.remove(&task.process);
        }
        Some(task)
    }

    /// Lets go the children whose parent was killed inside `fork`, and so never told us of them.
    pub(super) fn release_orphans(&mut self, is_lost: impl Fn(Tid) -> bool) {
        for (tid, _) in self.newborn.extract_if(.., |_, newborn| is_lost(newborn.parent)) {
            if let Some(space) = &self.last_ended {
                // An orphan that cannot be restored or let go has died too.
                let _ = space.fork(tid, 0).disarm_all();
            }
            let _ = sys::resume(tid, Resume::Detach, 0);
        }
    }
}
