//! The verification loop: takes a target's stops, drives the monitors, and arms what they want next.

mod attribution;
mod budget;
mod check;
mod coverage;
mod data;
mod dispatch;
mod frame;
mod frameworks;
mod live;
mod member;
mod pads;
mod setup;
mod snapshot;
mod visit;

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use reqprobe_probes::target::{End, Module, Stop, Target, TargetError, Thread, ThreadId};
use reqprobe_probes::watch::{Loaded, Watcher};
use reqprobe_requirements::monitor::{Time, Unfinished};
use reqprobe_requirements::report::{Checksum, Kind, Report, RequirementReport, Verdict};

use crate::bind::{File, Image, LibraryFile, Link, Program};
pub(crate) use attribution::Outer;
use attribution::Tests;
use check::{Check, CheckId};
pub(crate) use coverage::Coverage;
use data::DataWatches;
use dispatch::{Dispatcher, Followed};
use frame::Frame;
pub(crate) use live::{Live, View};
pub(crate) use member::Linked;
use pads::PadState;
pub(crate) use pads::Probes;
pub(crate) use setup::Options;
pub(crate) use snapshot::record_end;

/// One requirement of the run.
struct Entry {
    /// Its report without verifications, and the verdict that was last announced.
    heading: RequirementReport,
    checks: Vec<CheckId>,
}

pub(crate) struct Engine {
    program: Program,
    requirements: Vec<Entry>,
    dispatcher: Dispatcher,
    watcher: Watcher<Vec<Followed>>,
    /// Each is searched for nodes once. `program` keeps the images alive.
    libraries_seen: HashSet<(PathBuf, Option<*const Image>)>,
    pad_state: PadState,
    data: DataWatches,
    program_has_run: bool,
    notes: Vec<String>,
    tests: Tests,
    coverage: Option<Coverage>,
    pub requirement_files: Vec<Checksum>,
}

impl Engine {
    /// Acts on a stop, and returns the thread that waits to be resumed.
    pub fn handle(
        &mut self,
        target: &mut dyn Target,
        stop: Stop,
    ) -> Result<Option<Thread>, TargetError> {
        let mut held = None;
        self.judge_log(target);
        match stop {
            Stop::Breakpoint { thread, address } => {
                held = Some(thread);
                self.take_over_from_pads(target, thread, Some(address));
                self.note_test(target, thread, address);
                self.before_hit(target, thread, address)?;
                self.watcher.hit(target, thread, address, &mut self.dispatcher)?;
                self.note_coverage(target, thread, address);
                self.cross_edges(target, thread.space)?;
                self.hand_back_to_pads(target, thread, address)?;
            }
            Stop::Written(thread) => {
                held = Some(thread);
                self.judge_writes(target, thread.space)?;
            }
            Stop::Modules { thread, modules } => {
                held = Some(thread);
                self.load(target, thread, &modules)?;
                self.learn_pads(target, thread.space);
            }
            Stop::Forked { parent, from, child } => {
                held = Some(child);
                self.watcher.fork(parent, from, child);
                if child.space != from {
                    self.dispatcher.forked(from, child.space);
                    self.fork_data(from, child.space);
                }
                self.pad_state.fork(parent, child);
                self.take_over_from_pads(target, child, None);
                self.watcher.inherit(child.id);
                self.learn_pads(target, child.space);
            }
            Stop::Fault { thread, description } => {
                held = Some(thread);
                let backtrace =
                    Frame::outside_node(target, thread, self.watcher.modules(thread.space))
                        .backtrace();
                self.notes.push(snapshot::fault_note(&description, &backtrace));
            }
            Stop::Missed(reason) => self.dispatcher.doubt_all(&reason),
            Stop::ThreadEnded(thread) => self.end_thread(target, thread, Unfinished::Escaped),
            Stop::ThreadKilled(thread) => self.end_thread(target, thread, Unfinished::Open),
            Stop::SpaceEnded(space) => {
                self.tick(target);
                let left = self.watcher.space_ended(space).into_iter().flatten();
                self.dispatcher.unfinished(left, Unfinished::Escaped);
                let suspended = self.watcher.take_suspended(Some(space)).into_iter().flatten();
                self.dispatcher.unfinished(suspended, Unfinished::Open);
                self.dispatcher.space_ended(space);
                self.pad_state.space_ended(space);
                self.end_data_space(space);
            }
            Stop::Woken => self.tell_time(target, false),
            Stop::Reset => self.reset(),
            Stop::Ended(_) => {}
        }
        if held.is_none() {
            self.take_samples(target);
        }
        self.arm(target)?;
        Ok(held)
    }

    fn end_thread(&mut self, target: &mut dyn Target, thread: ThreadId, how: Unfinished) {
        self.collect_counts(target, Some(thread));
        self.tests.thread_ended(thread);
        let in_pads = self.unfinished_in_pads(target, Some(thread));
        let left = self.watcher.thread_ended(thread).into_iter().flatten().chain(in_pads);
        let mut left = left.peekable();
        if left.peek().is_some() {
            self.tick(target);
        }
        self.dispatcher.unfinished(left, how);
    }

    /// The target may have run unseen, for this reason.
    pub fn doubt_all(&mut self, reason: &str) {
        self.dispatcher.doubt_all(reason);
    }

    /// To be called before the first stop of a target that had run before we came.
    pub fn join_late(&mut self) {
        self.dispatcher.ids().for_each(|id| self.dispatcher.check_mut(id).monitor.join_late());
    }

    fn arm(&mut self, target: &mut dyn Target) -> Result<(), TargetError> {
        // A breakpoint that cannot be set changes a monitor, which may then want others.
        loop {
            self.dispatcher.settle(&mut self.watcher);
            self.update_covers();
            self.watcher.arm(target, &mut self.dispatcher)?;
            self.arm_data(target)?;
            if self.dispatcher.is_settled() {
                return Ok(());
            }
        }
    }

    fn load(
        &mut self,
        target: &mut dyn Target,
        thread: Thread,
        modules: &[Module],
    ) -> Result<(), TargetError> {
        let mut loaded = Vec::new();
        let (programs, libraries): (Vec<_>, Vec<_>) =
            modules.iter().partition(|module| module.is_program);
        for module in programs {
            // Its file may have been touched or replaced since it began.
            let known = self.watcher.has_space(thread.space).then(|| self.program.main.clone());
            match known.or_else(|| self.program.same_as(&module.image)) {
                Some(image) => {
                    loaded.push(Loaded { binary: image.binary.clone(), bias: module.bias })
                }
                None => return target.ignore(thread.space),
            }
        }
        self.program_has_run = true;
        let files: Vec<_> = libraries.iter().copied().map(LibraryFile::from).collect();
        for (module, file) in libraries.iter().zip(self.link_libraries(&files)) {
            // One that cannot be read has become a doubt of each node that it may hold.
            let binary = file.image.ok().map(|image| image.binary.clone());
            loaded.extend(binary.map(|binary| Loaded { binary, bias: module.bias }));
        }
        let is_new = |new: &&Loaded| {
            let mut old = self.watcher.modules(thread.space).iter();
            !old.any(|old| Rc::ptr_eq(&old.binary, &new.binary) && old.bias == new.bias)
        };
        let new: Vec<_> = loaded.iter().filter(is_new).cloned().collect();
        self.watcher.load(target, thread.space, loaded);
        self.mark_test_starts(target, thread, &new);
        self.mark_for_coverage(target, thread.space, &new);
        self.load_data(target, thread);
        Ok(())
    }

    /// Opens the libraries, and searches each one that is new for every node.
    fn link_libraries(&mut self, libraries: &[LibraryFile]) -> Vec<File> {
        let files = self.program.open_libraries(libraries);
        for file in &files {
            let image = file.image.as_ref().ok().map(Rc::as_ptr);
            if self.libraries_seen.insert((file.path.clone(), image)) {
                self.link_library(file);
            }
        }
        files
    }

    /// Links the watches whose nodes the library holds, or may hold.
    fn link_library(&mut self, library: &File) {
        for id in self.dispatcher.ids() {
            let Check { monitor, links, scope, .. } = self.dispatcher.check_mut(id);
            let grown: Vec<_> = (monitor.watches().iter().enumerate())
                .filter_map(|(index, watch)| {
                    Some((index, Link::load(links, index, watch, scope, library, &self.program)?))
                })
                .collect();
            for (watch, known) in grown {
                self.dispatcher.subscribe(id, watch, known, &mut self.watcher);
            }
        }
    }

    /// The reading of [`Time::least`](reqprobe_probes::target::Time::least) at which a deadline passes.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.dispatcher.next_deadline()
    }

    /// Lets monitors that have a deadline see the time.
    pub fn tick(&mut self, target: &mut dyn Target) {
        self.judge_log(target);
        self.tell_time(target, true);
    }

    fn tell_time(&mut self, target: &mut dyn Target, to_all: bool) {
        let read = || target.clock().map(|now| Time { least: now.least, most: now.most });
        if let Some(now) =
            self.dispatcher.next_deadline().and_then(|_| self.dispatcher.now.or_else(read))
        {
            self.dispatcher.tick(now, to_all);
        }
    }

    /// Whether any verification has a verdict that [`Self::changed_verdicts`] has not seen.
    pub fn has_new_verdicts(&self) -> bool {
        self.dispatcher.has_changed_requirements()
    }

    /// The requirements whose verdicts have changed since the last call.
    pub fn changed_verdicts(&mut self) -> Vec<(String, Verdict)> {
        let mut changed = Vec::new();
        for index in self.dispatcher.take_changed_requirements() {
            let entry = &mut self.requirements[index];
            let verdict = Verdict::worst(
                entry.checks.iter().map(|&id| self.dispatcher.check(id).monitor.verdict()),
            );
            if std::mem::replace(&mut entry.heading.verdict, verdict) != verdict {
                changed.push((entry.heading.id.clone(), verdict));
            }
        }
        changed
    }

    /// Whether every list of steps has passed, or where there is none, every verification.
    pub fn steps_have_passed(&self) -> bool {
        let checks = || {
            self.requirements
                .iter()
                .flat_map(|entry| &entry.checks)
                .map(|&id| self.dispatcher.check(id))
        };
        let only_steps = checks().any(|check| check.kind == Kind::Steps);
        let mut awaited =
            checks().filter(|check| !only_steps || check.kind == Kind::Steps).peekable();
        awaited.peek().is_some()
            && awaited.all(|it| it.monitor.verdict() == Verdict::Passed && !it.monitor.awaits_end())
    }

    /// Settles every monitor, and gives the final report.
    pub fn finish(&mut self, target: &mut dyn Target, end: End) -> Report {
        self.conclude(target, matches!(end, End::Exited(_) | End::Signalled(_)));
        self.notes.extend(target.notes());
        let mut report = self.report();
        report.coverage = self.coverage.as_ref().map(|coverage| coverage.report().0);
        if let Some(halts) = target.halts() {
            snapshot::record_halts(&mut report, halts);
        }
        record_end(&mut report.target, end);
        report
    }

    /// Settles every monitor. `is_complete` says whether the program has ended by itself.
    pub fn conclude(&mut self, target: &mut dyn Target, is_complete: bool) {
        self.catch_up(target);
        self.trace_nodes();
        self.tick(target);
        self.finish_data(target);
        for path in reqprobe_probes::file::changed() {
            self.dispatcher.doubt_all(&format!("{} was rewritten during the run", path.display()));
        }
        let in_pads = self.unfinished_in_pads(target, None);
        let left = self.watcher.run_ended().into_iter().flatten().chain(in_pads);
        // A target that knows whose doing the end was has told of its threads by now.
        let how = if is_complete { Unfinished::Escaped } else { Unfinished::Open };
        self.dispatcher.unfinished(left, how);
        let suspended = self.watcher.take_suspended(None).into_iter().flatten();
        self.dispatcher.unfinished(suspended, Unfinished::Open);
        if self.program_has_run {
            self.dispatcher.finish(is_complete);
        } else {
            self.notes.push(format!("the command never started {}", self.program.name()));
        }
    }
}
