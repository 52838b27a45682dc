//! The tracer's loop: gives each stopped thread its turn, until there is something to report.

use std::time::{Duration, Instant};

use super::PtraceTarget;
use super::error::{PtraceError, Result, unless_gone};
use super::space::{Purpose, Site};
use super::sys::{self, Tid};
use super::task::{Awaited, Reason, State};
use crate::address::Address;
use crate::target::{End, Stop};

/// How long other programs that outlive the first process get to start one that is wanted.
const GRACE: Duration = Duration::from_millis(500);

const UNREADABLE: &str = "is a 32-bit program or may not be read, so it was not verified";
const OUTLIVED: &str = "outlived the command, so nothing that it started later was verified";

impl PtraceTarget {
    pub(super) fn next(&mut self) -> Result<Stop> {
        loop {
            if let Some(stop) = self.reports.pop_front() {
                return Ok(stop);
            }
            if let Some(end) = &self.end {
                return Ok(Stop::Ended(end.clone()));
            }
            if self.bell.answer() {
                return Ok(Stop::Woken);
            }
            match self.queue.pop_front() {
                Some(tid) => self.dispatch(tid)?,
                None => {
                    self.clock.clock.set_busy(false);
                    self.await_news()?;
                    self.clock.clock.set_busy(true);
                }
            }
        }
    }

    fn await_news(&mut self) -> Result<()> {
        let winding_down = self.first_end.is_some() && self.spaces.values().all(|it| it.ignored);
        if self.grace_ends.is_some() && self.spaces.values().any(|it| it.announced && !it.ignored) {
            self.grace_ends = None;
        }
        let news = if self.tasks.is_empty() && !self.awaits_first {
            None
        } else if winding_down {
            let deadline = *self.grace_ends.get_or_insert_with(|| Instant::now() + GRACE);
            if Instant::now() < deadline { self.wait_until(deadline)? } else { None }
        } else if let Some(news) = self.wait_beside_logs()? {
            Some(news)
        } else {
            return Ok(());
        };
        let Some((tid, status)) = news else {
            for tid in self.tasks_where(|task| self.awaits_plugins && task.state != State::Exiting)
            {
                self.note_unfollowed(tid, OUTLIVED);
            }
            self.detach_all()?;
            self.end = Some(self.crash.take().or(self.first_end.take()).unwrap_or(End::Detached));
            return Ok(());
        };
        self.collect(tid, status)?;
        self.end_overdue_calls()?;
        if self.tasks.len() > 1 { self.collect_waiting() } else { Ok(()) }
    }

    pub(super) fn dispatch(&mut self, tid: Tid) -> Result<()> {
        let Some(task) = self.tasks.get(&tid).filter(|task| !task.paused) else { return Ok(()) };
        let State::Queued(reason) = task.state else { return Ok(()) };
        let repeated = task.passing;
        self.attend(tid, |this| match reason {
            Reason::Trapped if !repeated => this.on_trap(tid),
            Reason::Executed => this.on_exec(tid),
            Reason::TracesItself => this.on_leak_check(tid),
            Reason::Trapped | Reason::Nothing => {
                unless_gone(this.adopt(tid))?;
                this.go_on(tid)
            }
        })
    }

    /// Works on a stopped thread, which may be killed at any moment.
    pub(super) fn attend(
        &mut self,
        tid: Tid,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.set_state(tid, State::Held);
        let outcome = work(self);
        if matches!(outcome, Err(PtraceError::Gone))
            && self.task(tid).is_ok_and(|task| task.state == State::Held)
        {
            self.set_state(tid, State::Running);
        }
        unless_gone(outcome)
    }

    /// Takes a queued thread out of turn, for a stop that names it.
    pub(super) fn hold(&mut self, tid: Tid) -> Result<()> {
        self.adopt(tid)?;
        self.set_state(tid, State::Held);
        Ok(())
    }

    fn on_trap(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let Some(site) = space.armed_site(task.registers.pc()) else { return self.go_on(tid) };
        (task.passing, task.was_forestalled) = (true, false);
        let [action, mask, handler, loader] =
            [Purpose::SignalAction, Purpose::SignalMask, Purpose::HandlerReturn, Purpose::Loader]
                .map(|purpose| site.serves(purpose));
        let [fork, exit, leak_check] =
            [Purpose::Fork, Purpose::Exit, Purpose::LeakCheck].map(|purpose| site.serves(purpose));
        let [own_limit, any_limit] =
            [Purpose::OwnLimit, Purpose::AnyLimit].map(|purpose| site.serves(purpose));
        if exit || leak_check {
            let status = exit.then_some(task.registers.get().arguments::<1>()[0] as u8);
            task.awaited = Some(Awaited::LeakCheck(status.map(i32::from)));
        }
        if (fork || loader)
            && let Some(reason) = self.out_of_reach(tid, fork)?
        {
            self.lose_sight(tid, reason)?;
            return self.let_go_of_process(tid, None);
        }
        if action {
            self.on_sigaction(tid)?;
        }
        if mask {
            self.on_sigmask(tid)?;
        }
        if own_limit || any_limit {
            self.on_set_limit(tid, any_limit)?;
        }
        if handler {
            self.on_handler_return(tid)?;
        }
        if loader && self.on_loader_event(tid)? {
            self.task(tid)?.owes_probe = true;
            return self.announce_modules(tid);
        }
        self.on_probe(tid)
    }

    fn on_probe(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let address = task.registers.pc();
        let is_probe = |site: &Site| site.serves(Purpose::Probe) || site.serves(Purpose::Checked);
        if !space.sites.get(&address).is_some_and(is_probe) {
            return self.go_on(tid);
        }
        let thread = super::thread(tid, task.space);
        self.reports.push_back(Stop::Breakpoint { thread, address: Address(address) });
        Ok(())
    }

    fn on_exec(&mut self, tid: Tid) -> Result<()> {
        self.settle(tid, 0)?;
        let (task, space) = self.task_and_space(tid)?;
        if !task.registers.is_64_bit() || !space.memory.is_accessible() {
            space.ignored = true;
            self.note_unfollowed(tid, UNREADABLE);
            return self.go_on(tid);
        }
        task.mask = sys::signal_mask(tid)?;
        self.mend_trap_action(tid)?;
        self.learn_trap_action(tid)?;
        self.prepare_rescue(tid)?;
        let loader_will_tell = self.watch_loader(tid)?;
        if loader_will_tell { self.go_on(tid) } else { self.announce_modules(tid) }
    }

    /// Lets go a thread that a stop has named.
    pub(super) fn release(&mut self, tid: Tid) -> Result<()> {
        self.logs.note_fork_told(tid);
        if !self.task(tid).is_ok_and(|task| task.state == State::Held) {
            return Ok(());
        }
        self.attend(tid, |this| {
            this.hook_c_library(tid)?;
            let owes_probe = std::mem::take(&mut this.task(tid)?.owes_probe);
            if owes_probe { this.on_probe(tid) } else { this.go_on(tid) }
        })
    }
}
