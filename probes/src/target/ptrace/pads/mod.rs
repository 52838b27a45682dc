//! Runs [pads](crate::pad) in a process.

mod arena;
mod assemble;
mod flags;
mod install;
mod leave;
mod lifeline;
mod limits;
mod logs;
mod meter;
mod patches;
mod relay;
mod ring;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use nix::libc;

pub use self::arena::Area;
use self::install::Failure;
pub use self::limits::LimitWatch;
pub use self::logs::Logs;
pub use self::patches::Patches;
use super::PtraceTarget;
use super::error::{PtraceError, Result, unless_gone};
use super::memory::PAGE;
use super::remote::has_own_filter;
use super::space::Purpose;
use super::sys::Tid;
use super::task::{State, StopKind};
use super::thread_local;
use crate::address::{Address, LoadBias};
use crate::pad::{CallerRule, Counts, Function, Lane, Log, Obstacle, Open, Pads, Threads};
use crate::target::{SpaceId, Stopped, TargetError, Thread, ThreadId};

impl PtraceTarget {
    /// The thread's area, which it gets now if its space has pads.
    pub(super) fn area(&mut self, tid: Tid) -> Option<&Area> {
        let (task, space) = self.task_and_space(tid).ok()?;
        if task.area.is_none() && !space.patches.closed {
            task.area = Area::new(space.patches.arena.as_ref()?);
        }
        task.area.as_ref()
    }

    /// Points the thread's `gs` at its area, or at nothing once the pads are gone.
    fn give_area(&mut self, tid: Tid) -> Result<()> {
        let Some(arena) = self.space_of(tid)?.patches.arena.clone() else { return Ok(()) };
        let own = self.area(tid).map_or(arena.address, Area::address);
        let (task, space) = self.task_and_space(tid)?;
        let own = if space.patches.is_shrunk { arena.address } else { own };
        let (now, wanted) =
            (task.registers.get().gs_base, if space.patches.closed { 0 } else { own });
        // A base that the program has set stays, and makes every check of this thread give up.
        if now != wanted && (now == 0 || arena.holds(now)) {
            task.registers.edit().gs_base = wanted;
        }
        Ok(())
    }

    /// The same for all stopped threads of a space, at once.
    fn give_areas(&mut self, space: SpaceId) -> Result<()> {
        for tid in self.tasks_where(|task| task.space == space && task.state.is_stopped()) {
            unless_gone(self.give_area(tid).and_then(|()| self.task(tid)?.registers.flush(tid)))?;
        }
        Ok(())
    }

    /// Readies a thread that is about to run for the pads of its space, or for their absence.
    pub(super) fn prepare_for_pads(&mut self, tid: Tid) -> Result<()> {
        if self.space_of(tid)?.patches.arena.is_none() {
            return Ok(());
        }
        if let Some((signal, was_blocked)) = self.task(tid)?.pad_fault.take() {
            self.mend_fault_handler(tid, signal, was_blocked)?;
        }
        let may_check = !self.must_not_fault(tid)?;
        self.area(tid).inspect(|area| area.set_open(may_check));
        self.give_area(tid)?;
        let (task, space) = self.task_and_space(tid)?;
        let (process, mask, is_shrunk) = (task.process, task.mask, space.patches.is_shrunk);
        self.mind_mask(tid, mask);
        if !is_shrunk {
            self.limits.watch(process);
        }
        let (task, space) = self.task_and_space(tid)?;
        // A check could not tell the second arrival at an interrupted instruction from a new one.
        if let Some(back) = task.returning.filter(|it| space.patches.moved.contains_key(&it.pc)) {
            space.arm(back.pc, Purpose::Revisit).map_err(|_| PtraceError::Gone)?;
        }
        Ok(())
    }

    /// Sends a thread that is passing a moved instruction on to its copy. One that was only halted
    /// before it goes to its gate, which spares it a trap.
    pub(super) fn pass_into_pad(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let Some(moved) = space.patches.moved.get(&task.registers.get().rip) else { return Ok(()) };
        let is_outside_calls =
            task.stop == StopKind::Halt && task.registers.get().call_number() < 0;
        if task.passing && !task.registers.may_restart() {
            task.registers.edit().rip = moved.copy;
            task.passing = false;
        } else if !task.passing && is_outside_calls {
            task.registers.edit().rip = moved.gate;
        }
        Ok(())
    }

    /// Saves what the pads follow and have logged in a thread whose area is about to go.
    pub(super) fn keep_open_executions(&mut self, tid: Tid) {
        self.keep_log_of(tid);
        let Some(task) = self.tasks.get(&tid) else { return };
        if let Some(open) = task.area.as_ref().map(Area::take_open).filter(|it| !it.is_empty()) {
            self.open_in_ended.entry((tid, task.space)).or_default().extend(open);
        }
    }

    /// Gives back the memory of pads that have been removed. No thread of the space may be running.
    pub(super) fn unmap_pads(&mut self, tid: Tid) -> Result<()> {
        let patches = &mut self.space_of(tid)?.patches;
        let Some(arena) = patches.arena.clone().filter(|_| !patches.closed) else { return Ok(()) };
        patches.closed = true;
        patches.stretches.clear();
        let pages = std::mem::take(&mut patches.relay_pages).into_iter().map(|page| (page, PAGE));
        let size = if patches.is_shrunk { PAGE } else { arena.size() };
        if !has_own_filter(tid)? {
            for (start, size) in pages.chain([(arena.address, size)]) {
                self.remote_syscall(tid, libc::SYS_munmap, [start, size, 0, 0, 0, 0])?;
            }
        }
        Ok(())
    }
}

fn ids(whose: Threads<'_>) -> RangeInclusive<Tid> {
    whose.only.map_or(0..=Tid::MAX, |thread| thread.0 as Tid..=thread.0 as Tid)
}

/// Takes out what is kept for those of the threads that are gone.
fn take_ended<T>(
    kept: &mut BTreeMap<(Tid, SpaceId), Vec<T>>,
    whose: Threads<'_>,
) -> impl Iterator<Item = (Tid, T)> {
    let (first, last) = ids(whose).into_inner();
    let keys = (first, SpaceId(0))..=(last, SpaceId(u32::MAX));
    let taken = kept.extract_if(keys, move |&(_, space), _| (whose.spaces)(space));
    taken.flat_map(|((tid, _), items)| items.into_iter().map(move |item| (tid, item)))
}

impl Pads for PtraceTarget {
    fn install(
        &mut self,
        thread: Thread,
        function: &Function,
        lanes: &[Rc<Lane>],
    ) -> Result<Result<(), Obstacle>, TargetError> {
        self.halt(Some(thread.space))?;
        let outcome = self.install_pad(thread.id.0 as Tid, function, lanes);
        self.release_halted()?;
        match outcome {
            Ok(()) => Ok(Ok(())),
            Err(Failure::Obstacle(obstacle)) => Ok(Err(obstacle)),
            Err(Failure::Target(PtraceError::Gone)) => Ok(Err("the process ended first")),
            Err(Failure::Target(error)) => Err(error.into()),
        }
    }

    fn lanes(&self, space: SpaceId, function: Option<&Function>) -> Vec<Rc<Lane>> {
        let starts = function.map_or(0..=u64::MAX, |it| it.start().0..=it.start().0);
        let pads = self.spaces.get(&space).map(|space| space.patches.pads.range(starts));
        pads.into_iter().flatten().flat_map(|(_, pad)| pad.lanes.iter().cloned()).collect()
    }

    fn time_checks(&mut self) {
        self.logs.is_timed = true;
    }

    fn obstacle(&self, space: SpaceId) -> Option<Obstacle> {
        if self.logs.is_timed && !logs::are_counters_in_step() {
            return Some("the processors' counters are not in step, so a pad cannot time itself");
        }
        let is_shrunk = self.spaces.get(&space)?.patches.is_shrunk;
        is_shrunk.then_some("the target's address space has been limited")
    }

    fn obstacle_to_logs(&self) -> Option<Obstacle> {
        const NO_ORDER: Obstacle = "the processors' counters are not in step, and a log needs them";
        (!logs::are_counters_in_step()).then_some(NO_ORDER)
    }

    fn thread_block(&mut self, space: SpaceId, module: LoadBias) -> Option<i64> {
        /// Nothing can be read there, so only a block at a fixed distance is found.
        const NOWHERE: u64 = 1 << 62;
        let space = self.spaces.get_mut(&space)?;
        let is_module = |image: &super::image::Image| image.module.bias == module;
        let block = thread_local::locate(&mut space.loader, &space.memory, NOWHERE, is_module, 0)?;
        Some(block.wrapping_sub(NOWHERE).cast_signed())
    }

    fn take_log(&mut self, spaces: &dyn Fn(SpaceId) -> bool, log: &mut Log) {
        self.hand_over_log(spaces, log);
    }

    fn learn_callers(
        &mut self,
        thread: Thread,
        probe: Address,
        rule_at: &dyn Fn(Address) -> Option<CallerRule>,
    ) {
        if self.area(thread.id.0 as Tid).is_some_and(Area::has_lacked_caller)
            && let Some(arena) =
                self.spaces.get(&thread.space).and_then(|it| it.patches.arena.clone())
        {
            arena.callers().learn(&mut Stopped { target: self, thread }, probe, rule_at);
        }
    }

    fn ask_for_stops(&mut self, space: SpaceId) {
        let tasks = self.tasks.values().filter(|task| task.space == space);
        tasks.filter_map(|task| task.area.as_ref()).for_each(Area::ask_for_stop);
    }

    fn take_counts(&mut self, whose: Threads<'_>) -> Vec<(ThreadId, usize, Counts)> {
        let mut all: Vec<_> = take_ended(&mut self.counts_of_ended, whose).collect();
        for (&tid, task) in self.tasks.range(ids(whose)).filter(|(_, it)| (whose.spaces)(it.space))
        {
            let mut counts = Vec::new();
            task.area.iter().for_each(|area| area.take_counts(&mut counts));
            all.extend(counts.into_iter().map(|counts| (tid, counts)));
        }
        all.into_iter().map(|(tid, (lane, counts))| (ThreadId(tid as u32), lane, counts)).collect()
    }

    fn take_counts_of(
        &mut self,
        spaces: &dyn Fn(SpaceId) -> bool,
        lanes: &[&Lane],
    ) -> Vec<(ThreadId, usize, Counts)> {
        let mut all: Vec<_> =
            take_ended(&mut self.counts_of_ended, Threads { only: None, spaces }).collect();
        for (&tid, task) in self.tasks.iter().filter(|(_, task)| spaces(task.space)) {
            let Some(area) = &task.area else { continue };
            let known = lanes.iter().filter(|lane| area.knows(lane));
            let counts = known.map(|lane| (tid, (lane.id(), lane.take_counts(area.words()))));
            all.extend(counts.filter(|(_, (_, counts))| *counts != Counts::default()));
        }
        all.into_iter().map(|(tid, (lane, counts))| (ThreadId(tid as u32), lane, counts)).collect()
    }

    fn take_abandoned(&mut self, space: SpaceId, lanes: &[Rc<Lane>]) -> Vec<(ThreadId, Vec<Open>)> {
        let tasks =
            self.tasks.iter().filter(|(_, it)| it.space == space && it.state != State::Exiting);
        let areas = tasks.filter_map(|(&tid, task)| Some((tid, task.area.as_ref()?.words())));
        let take = |words| lanes.iter().flat_map(|lane| lane.take_open(words)).collect();
        areas.map(|(tid, words)| (ThreadId(tid as u32), take(words))).collect()
    }

    fn take_open(&mut self, thread: ThreadId) -> Vec<Open> {
        self.area(thread.0 as Tid).map(Area::take_open).unwrap_or_default()
    }

    fn take_unfinished(&mut self, whose: Threads<'_>) -> Vec<Open> {
        take_ended(&mut self.open_in_ended, whose).map(|(_, open)| open).collect()
    }

    fn set_followed(&mut self, thread: ThreadId, deepest: &dyn Fn(&Lane) -> Option<Address>) {
        if let Some(area) = self.area(thread.0 as Tid) {
            area.for_each_following(|lane, words| lane.set_followed(words, deepest(lane)));
        }
    }
}
