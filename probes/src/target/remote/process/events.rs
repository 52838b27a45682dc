//! What the server reports, and how each thread goes on from it.

use std::time::{Duration, Instant};

use super::super::board::GLANCE;
use super::super::connection::PATIENCE;
use super::super::reply::{Reason, Reply, TRAP, Task, signal_name};
use super::{Process, Space, State, Traced};
use crate::address::Address;
use crate::machine::Register;
use crate::target::cortex_m::LinkError;
use crate::target::{End, SpaceId, Stop, Thread, ThreadId};

/// After this long without a thread's stop, we ask whether it still lives.
const DOUBT: Duration = Duration::from_millis(200);

impl Process {
    /// Learns of every thread, and returns one that stands still.
    pub(super) fn take_over(&mut self) -> Result<Option<Task>, LinkError> {
        self.collect("?")?;
        // The stop by which the server took the process is no signal to pass on.
        for event in &mut self.events {
            if let Reply::Stopped { reason, .. } = event {
                *reason = Reason::Signal(0);
            }
        }
        // The first thread goes on from the first stop, not from its event.
        Ok(match self.events.pop_front() {
            Some(Reply::Stopped { task, .. }) => Some(task),
            _ => None,
        })
    }

    /// Waits a moment for events.
    pub(super) fn listen(&mut self) -> Result<(), LinkError> {
        if self.connection.notifications.is_empty() {
            self.connection.receive(Instant::now() + GLANCE)?;
        }
        while let Some(notification) = self.connection.notifications.pop_front() {
            if let Some(event) = notification.strip_prefix(b"Stop:").and_then(Reply::parse) {
                self.absorb(event);
                // The server hangs up once its last process has ended and we have asked for more.
                self.collect("vStopped")
                    .or_else(|error| self.threads.is_empty().then_some(()).ok_or(error))?;
            }
        }
        Ok(())
    }

    /// Stops the running threads that `chosen` picks. Their events let them go on.
    pub(super) fn stop_threads(&mut self, chosen: impl Fn(Task) -> bool) -> Result<(), LinkError> {
        for task in self.running(&chosen) {
            self.connection.command(&format!("vCont;t:{task}"))?;
        }
        self.await_threads(&chosen)
    }

    pub(super) fn thread(&self, task: Task) -> Option<Thread> {
        Some(Thread { id: ThreadId(task.thread), space: self.spaces.get(&task.process)?.id })
    }

    pub(super) fn examine(&mut self, event: Reply) -> Result<(), LinkError> {
        match event {
            Reply::Stopped { task, reason, .. } if self.threads.contains_key(&task.thread) => {
                match reason {
                    Reason::Signal(TRAP) => self.deliver_trap(task, false)?,
                    Reason::Signal(signal) => self.run(task, signal)?,
                    Reason::SystemCall => self.on_system_call(task)?,
                    Reason::Write(address) if self.linux.stops_before_write => {
                        self.make_write(task, address)?
                    }
                    Reason::Write(_) => self.on_write(task)?,
                    Reason::Breakpoint => self.hit(task)?,
                    Reason::Forked { child, shares_memory } => {
                        self.fork(task, child, shares_memory)?
                    }
                    Reason::Executed => {
                        self.end_space(task.process);
                        if !self.start_space(task)? {
                            self.run(task, 0)?;
                        }
                    }
                }
            }
            Reply::Stopped { .. } => {}
            Reply::ThreadEnded(task) => {
                self.stops.push_back(Stop::ThreadEnded(ThreadId(task.thread)))
            }
            Reply::Exited { process, status } => self.end_process(process, End::Exited(status)),
            Reply::Killed { process, signal } => {
                self.end_process(process, End::Signalled(signal_name(signal)))
            }
        }
        Ok(())
    }

    /// Looks at a process that is new to us, or runs a new program. Returns whether that is the
    /// program, in which case the thread is held.
    pub(super) fn start_space(&mut self, task: Task) -> Result<bool, LinkError> {
        self.select(task)?;
        let (program, loader_hook) = self.files.find_program(&mut self.connection)?.unzip();
        let (modules, loader_hook) = (Vec::from_iter(program), loader_hook.flatten());
        if let Some(hook) = loader_hook {
            self.plant(hook, true)?;
        }
        let (id, is_program) = (self.next_space(), !modules.is_empty());
        let (breakpoints, signal_returns, action_hook, trap_action) = Default::default();
        let space = Space {
            id,
            breakpoints,
            loader_hook,
            action_hook,
            trap_action,
            signal_returns,
            modules,
            borrowed: false,
            watched: Default::default(),
        };
        self.spaces.insert(task.process, space);
        if is_program {
            self.list_libraries(task)?;
            self.hook_actions(task)?;
            self.learn_trap_action(task)?;
            self.announce_modules(task, None);
        }
        Ok(is_program)
    }

    /// Lets a thread run, past the breakpoint `at` if it still stands.
    pub(super) fn go_on(&mut self, task: Task, at: Option<u64>) -> Result<(), LinkError> {
        let stands =
            |&at: &u64| self.spaces.get(&task.process).is_some_and(|space| space.stands_at(at));
        let Some(at) = at.filter(stands) else { return self.run_from_trap(task, None) };
        // No other thread may pass while the breakpoint is lifted.
        self.stop_threads(|other| other.process == task.process)?;
        if !self.select(task)? {
            return Ok(());
        }
        let mut arguments = None;
        if self.spaces.get(&task.process).is_some_and(|space| space.action_hook == Some(at)) {
            let registers = self.architecture.abi().arguments;
            let signal = self.value(task.thread, registers[0])?.map(|it| u64::from(it as u32));
            arguments = signal.zip(self.value(task.thread, registers[1])?.map(|it| it as u64));
        }
        self.plant(at, false)?;
        self.threads.entry(task.thread).and_modify(|thread| thread.is_trapped = true);
        let signal = self.step(task, "s")?;
        if self.select_process(task.process)? {
            self.plant(at, true)?;
        }
        match signal {
            Some(TRAP) => self.run_from_trap(task, arguments),
            Some(signal) => match self.position(task)?.filter(|&(pc, _)| pc == at) {
                Some(hit) => self.interrupt_hit(task, hit, signal),
                None => self.run(task, signal),
            },
            None => Ok(()),
        }
    }

    fn run_from_trap(
        &mut self,
        task: Task,
        arguments: Option<(u64, u64)>,
    ) -> Result<(), LinkError> {
        self.mend_after_trap(task, arguments)?;
        if self.has_event(task, |_| true) {
            self.threads.entry(task.thread).and_modify(|thread| thread.state = State::Stopped);
            return Ok(());
        }
        self.run(task, 0)
    }

    /// Runs one instruction. Returns the signal that ended the step, unless another event did.
    pub(super) fn step(&mut self, task: Task, action: &str) -> Result<Option<u8>, LinkError> {
        self.act(task, action)?;
        self.await_threads(&|other| other == task)?;
        Ok(
            match self
                .take_stop(task, |reason| matches!(reason, Reason::Signal(_) | Reason::Breakpoint))
            {
                Some(Reason::Signal(signal)) => Some(signal),
                Some(_) => Some(TRAP),
                None => None,
            },
        )
    }

    /// Takes a thread's event out of the queue, if it is of a wanted kind.
    pub(super) fn take_stop(
        &mut self,
        of: Task,
        wanted: impl Fn(Reason) -> bool,
    ) -> Option<Reason> {
        let (index, reason) =
            self.events.iter().enumerate().find_map(|(index, event)| match *event {
                Reply::Stopped { task, reason, .. } if task == of && wanted(reason) => {
                    Some((index, reason))
                }
                _ => None,
            })?;
        self.events.remove(index);
        Some(reason)
    }

    pub(super) fn act(&mut self, task: Task, action: &str) -> Result<(), LinkError> {
        if self.connection.command(&format!("vCont;{action}:{task}"))? {
            self.threads.entry(task.thread).and_modify(|thread| thread.state = State::Running);
        }
        Ok(())
    }

    pub(super) fn run(&mut self, task: Task, signal: u8) -> Result<(), LinkError> {
        self.act(task, &if signal == 0 { "c".to_owned() } else { format!("C{signal:02x}") })
    }

    /// Takes the replies to `request`, and to `vStopped` until there are no more.
    fn collect(&mut self, mut request: &str) -> Result<(), LinkError> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            self.connection.send(std::mem::replace(&mut request, "vStopped"))?;
            match self.connection.reply_by(deadline)?.as_slice() {
                [] | b"OK" => return Ok(()),
                reply => Reply::parse(reply).into_iter().for_each(|event| self.absorb(event)),
            }
        }
    }

    /// Notes at once which threads no longer run, and keeps the event for later.
    fn absorb(&mut self, event: Reply) {
        match &event {
            Reply::Stopped { task, reason, registers } => {
                match *reason {
                    Reason::Executed => {
                        self.forget_threads(|other| other.process == task.process && other != *task)
                    }
                    Reason::Forked { child, .. } => drop(self.stopped(child)),
                    _ => {}
                }
                let has_written = !self.linux.stops_before_write;
                let thread = self.stopped(*task);
                thread.known = registers.clone();
                thread.is_trapped |= matches!(reason, Reason::Breakpoint | Reason::Write(_));
                if let Reason::Write(address) = *reason {
                    thread.written = has_written.then_some(address);
                }
            }
            Reply::ThreadEnded(task) => drop(self.threads.remove(&task.thread)),
            Reply::Exited { process, .. } | Reply::Killed { process, .. } => {
                self.forget_threads(|task| task.process == *process);
            }
        }
        // The server selects a thread of its own accord when it reports.
        self.selected = None;
        self.events.push_back(event);
    }

    fn stopped(&mut self, task: Task) -> &mut Traced {
        let (known, interrupted_hits, is_trapped, may_have_reset) = Default::default();
        let new = Traced {
            task,
            state: State::Stopped,
            known,
            interrupted_hits,
            is_trapped,
            may_have_reset,
            written: None,
        };
        let thread = self.threads.entry(task.thread).or_insert(new);
        thread.state = State::Stopped;
        thread
    }

    fn forget_threads(&mut self, gone: impl Fn(Task) -> bool) {
        let gone = self.threads.extract_if(.., |_, thread| gone(thread.task));
        self.events.extend(gone.map(|(_, thread)| Reply::ThreadEnded(thread.task)));
    }

    fn running(&self, chosen: &impl Fn(Task) -> bool) -> Vec<Task> {
        let running = self.threads.values().filter(|thread| thread.state == State::Running);
        running.map(|thread| thread.task).filter(|&task| chosen(task)).collect()
    }

    pub(super) fn await_threads(
        &mut self,
        chosen: &impl Fn(Task) -> bool,
    ) -> Result<(), LinkError> {
        let (start, mut asked) = (Instant::now(), Instant::now());
        while !self.running(chosen).is_empty() {
            self.listen()?;
            if start.elapsed() > PATIENCE {
                return Err(LinkError::Disobeyed("a thread does not stop".to_owned()));
            }
            // The server does not report the end of a first thread that others outlive.
            if asked.elapsed() > DOUBT {
                for task in self.running(chosen) {
                    if !self.connection.command(&format!("T{task}"))? {
                        self.forget_threads(|other| other == task);
                    }
                }
                asked = Instant::now();
            }
        }
        Ok(())
    }

    fn hit(&mut self, task: Task) -> Result<(), LinkError> {
        let (Some(hit), Some(thread)) = (self.position(task)?, self.thread(task)) else {
            return Ok(());
        };
        self.note_signal_return(task, hit)?;
        let (Some(space), Some(traced)) =
            (self.spaces.get(&task.process), self.threads.get_mut(&task.thread))
        else {
            return Ok(());
        };
        let (pc, repeated) = (hit.0, traced.interrupted_hits.remove(&hit) == Some(true));
        if space.loader_hook == Some(pc) && self.list_libraries(task)? {
            self.hook_actions(task)?;
            self.announce_modules(task, Some(pc));
            return Ok(());
        }
        match self.spaces.get(&task.process) {
            Some(space) if space.breakpoints.contains(&pc) && !repeated && !space.borrowed => {
                self.hold(task, Some(pc));
                self.stops.push_back(Stop::Breakpoint { thread, address: Address(pc) });
                return Ok(());
            }
            Some(space) if space.breakpoints.contains(&pc) && space.borrowed => {
                self.stops.push_back(Stop::Missed("a child of `vfork` is not watched".to_owned()));
            }
            Some(space) if !space.stands_at(pc) => return self.pass_stray_trap(task, pc),
            _ => {}
        }
        self.go_on(task, Some(pc))
    }

    /// The trap is one of ours that was cleared since, or a breakpoint of the program's own.
    fn pass_stray_trap(&mut self, task: Task, pc: u64) -> Result<(), LinkError> {
        let mut code = vec![0; self.linux.breakpoint.len()];
        self.select(task)?;
        self.plant(pc, false)?;
        self.connection.read(pc, &mut code)?;
        match self.threads.get_mut(&task.thread).filter(|_| code == self.linux.breakpoint) {
            Some(thread) => {
                // What this trap has done to SIGTRAP, it would also have done without us.
                thread.is_trapped = false;
                let after = pc + self.linux.after_breakpoint;
                self.set_values(task.thread, &[(Register::PC, after.into())])?;
                self.deliver_trap(task, true)
            }
            None => self.run_from_trap(task, None),
        }
    }

    fn fork(&mut self, parent: Task, child: Task, borrowed: bool) -> Result<(), LinkError> {
        let Some(from) = self.spaces.get(&parent.process).cloned() else { return Ok(()) };
        let space = Space { id: self.next_space(), borrowed, ..from };
        let is_watched = !borrowed && !space.modules.is_empty();
        self.spaces.insert(child.process, space);
        match self.thread(child).filter(|_| is_watched) {
            Some(thread) => {
                self.hold(child, None);
                self.stops.push_back(Stop::Forked {
                    parent: ThreadId(parent.thread),
                    from: from.id,
                    child: thread,
                });
            }
            None => self.run(child, 0)?,
        }
        self.run(parent, 0)
    }

    /// Returns whether the list has changed.
    fn list_libraries(&mut self, task: Task) -> Result<bool, LinkError> {
        self.select(task)?;
        let libraries = self.files.find_libraries(&mut self.connection)?;
        self.stops.extend(self.files.replaced.drain(..).map(|path| {
            Stop::Missed(format!(
                "{} has been replaced since the program loaded it; restart the program",
                path.display()
            ))
        }));
        let Some(space) = self.spaces.get_mut(&task.process) else { return Ok(false) };
        if space.modules.iter().skip(1).eq(&libraries) {
            return Ok(false);
        }
        let unloaded: Vec<_> =
            space.modules.split_off(1).into_iter().filter(|old| !libraries.contains(old)).collect();
        space.modules.extend(libraries);
        let files = &self.files;
        let in_unloaded =
            |&address: &u64| unloaded.iter().any(|module| files.holds(module, address));
        for address in space.breakpoints.extract_if(.., in_unloaded).collect::<Vec<_>>() {
            self.plant(address, false)?;
        }
        Ok(true)
    }

    fn hook_actions(&mut self, task: Task) -> Result<(), LinkError> {
        if let Some(space) =
            self.spaces.get_mut(&task.process).filter(|it| it.action_hook.is_none())
        {
            space.action_hook = self.files.sigaction(&space.modules);
            space.action_hook.map(|hook| self.plant(hook, true)).transpose()?;
        }
        Ok(())
    }

    fn announce_modules(&mut self, task: Task, at: Option<u64>) {
        if let (Some(thread), Some(space)) = (self.thread(task), self.spaces.get(&task.process)) {
            self.stops.push_back(Stop::Modules { thread, modules: space.modules.clone() });
            self.hold(task, at);
        }
    }

    pub(super) fn hold(&mut self, task: Task, at: Option<u64>) {
        self.clock.stop();
        self.threads.entry(task.thread).and_modify(|thread| thread.state = State::Held(at));
    }

    /// The program counter and the stack pointer.
    pub(super) fn position(&mut self, task: Task) -> Result<Option<(u64, u64)>, LinkError> {
        let pc = self.value(task.thread, Register::PC)?;
        let sp = self.value(task.thread, self.architecture.abi().stack_pointer)?;
        Ok(pc.zip(sp).map(|(pc, sp)| (pc as u64, sp as u64)))
    }

    fn next_space(&mut self) -> SpaceId {
        self.spaces_made += 1;
        SpaceId(self.spaces_made)
    }

    fn end_space(&mut self, process: u32) {
        self.stops.extend(self.spaces.remove(&process).map(|space| Stop::SpaceEnded(space.id)));
    }

    fn end_process(&mut self, process: u32, end: End) {
        self.end_space(process);
        if process == self.first_process {
            self.end = Some(end);
        }
    }
}
