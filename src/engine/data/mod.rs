//! Drives the watches whose nodes are no code: decides which places are watched in each address
//! space, and from when on.

mod edges;
mod limits;
mod memory;
mod readings;
mod samples;
mod visit;
mod writer;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Instant;

use reqprobe_probes::address::{Address, FileAddress, LoadBias};
use reqprobe_probes::target::{Extent, SpaceId, Target, TargetError, Thread};
use reqprobe_probes::watch::{Loaded, Places};
use reqprobe_requirements::model::{Node, Trigger};

use super::Engine;
use super::check::CheckId;
use super::frame::Frame;
use crate::bind::BoundData;
pub(super) use edges::Crossing;
pub(super) use memory::Overlay;
pub(super) use readings::Readings;
use visit::{DataVisit, Occasion};

const NO_MAIN: &str = "the program was not seen to reach `main`, where the watching of data begins";

pub(super) struct DataWatches {
    watches: Vec<DataWatch>,
    /// How many checks have been searched for them.
    checks_seen: usize,
    spaces: BTreeMap<SpaceId, Space>,
    places: Places,
    /// The spaces in which other places may have to be watched than are.
    stale: BTreeSet<SpaceId>,
    began: Instant,
    /// No sample is taken before then.
    rest_ends: Instant,
    /// Whether any space has got past its start-up, once there has been one.
    has_run: Option<bool>,
    /// Whether the first space is past its start-up when we come, as a host of plugins is.
    is_late: bool,
    /// Whether the next space begins with a reset.
    was_reset: bool,
}

struct DataWatch {
    check: CheckId,
    watch: usize,
    node: Node,
    data: Rc<BoundData>,
    is_wanted: bool,
    /// When its next sample is due.
    due: Instant,
}

#[derive(Clone)]
struct Space {
    stage: Stage,
    objects: Vec<Object>,
    /// The watches whose static has been given its object here.
    placed: BTreeSet<usize>,
}

#[derive(Clone, PartialEq, Eq)]
enum Stage {
    /// Its statics may lack their first values until it reaches the breakpoint on `main`.
    Starting(Address),
    /// The same after a reset at that time of a chip that is never halted, so that `main` passes
    /// unseen. These watches have had a sample that held since.
    Booting(Instant, BTreeSet<usize>),
    Running,
}

/// One place that one watch is on.
#[derive(Clone)]
struct Object {
    /// An index into [`DataWatches::watches`].
    watch: usize,
    place: Extent,
    /// The address of the object that the place was reached from.
    owner: Option<u64>,
    /// Whether its first value is yet to be judged.
    is_new: bool,
    /// Whether `until` was entered with another object, which may be this one at a new address.
    may_have_moved: bool,
}

impl Object {
    fn new(watch: usize, place: Extent, owner: Option<u64>) -> Self {
        Self { watch, place, owner, is_new: true, may_have_moved: false }
    }
}

impl Default for DataWatches {
    fn default() -> Self {
        let (watches, checks_seen, spaces, places, stale, has_run, was_reset) = Default::default();
        Self {
            watches,
            checks_seen,
            spaces,
            places,
            stale,
            began: Instant::now(),
            rest_ends: Instant::now(),
            has_run,
            is_late: false,
            was_reset,
        }
    }
}

impl DataWatch {
    /// Where its file is loaded.
    fn bias(&self, modules: &[Loaded]) -> Option<LoadBias> {
        let is_own = |module: &&Loaded| Rc::ptr_eq(&module.binary, &self.data.image.binary);
        modules.iter().find(is_own).map(|module| module.bias)
    }

    fn is_timed_by_main(&self) -> bool {
        !matches!(self.node.trigger, Trigger::Reset)
    }
}

impl DataWatches {
    fn is_watching(&self, space: SpaceId) -> bool {
        self.places.watched(space).next().is_some()
    }
}

impl Engine {
    /// To be called before the first stop of a process that was a bystander so far.
    pub fn begin_past_main(&mut self) {
        self.data.is_late = true;
    }

    /// Takes up the watches of checks that are new.
    fn adopt_data_watches(&mut self) {
        let checks = self.dispatcher.checks();
        let seen = std::mem::replace(&mut self.data.checks_seen, checks.len());
        for (id, check) in checks.iter().enumerate().skip(seen) {
            for (watch, (link, asked)) in
                check.links.iter().zip(check.monitor.watches()).enumerate()
            {
                let is_new = |_: &_| {
                    !self.data.watches.iter().any(|it| (it.check.0, it.watch) == (id, watch))
                };
                let Some(data) = link.data.clone().filter(is_new) else { continue };
                let (check, node, due) = (CheckId(id), asked.node.clone(), Instant::now());
                self.data.watches.push(DataWatch {
                    check,
                    watch,
                    node,
                    data,
                    is_wanted: false,
                    due,
                });
            }
        }
    }

    /// The program's `main`, if data has to wait for it.
    pub(super) fn awaited_main(&self) -> Option<FileAddress> {
        let mut watches = self.dispatcher.checks().iter().flat_map(|it| it.monitor.watches());
        let waits = watches.any(|it| it.node.writes().is_some() || it.node.interval().is_some());
        waits.then(|| self.program.main.binary.symbol("main")).flatten().map(|main| main.address)
    }

    /// An address space is new, or holds other modules now.
    pub(super) fn load_data(&mut self, target: &mut dyn Target, thread: Thread) {
        // In a suite, a library may bring the data of a check.
        self.data.checks_seen = 0;
        self.adopt_data_watches();
        let id = thread.space;
        if !self.data.spaces.contains_key(&id) {
            let is_at_work =
                self.data.has_run.is_none() && (self.data.is_late || target.joined_late());
            let stage = match self.awaited_main().zip(self.watcher.modules(id).first()) {
                Some(_) if is_at_work => Stage::Running,
                Some(_) if target.breakpoint_budget() == Some(0) => {
                    Stage::Booting(Instant::now(), BTreeSet::new())
                }
                Some((main, program)) => Stage::Starting(program.bias.loaded(main)),
                None => Stage::Running,
            };
            *self.data.has_run.get_or_insert_default() |= stage == Stage::Running;
            self.add_data_space(id, Space { stage, objects: Vec::new(), placed: BTreeSet::new() });
        }
        let (watches, modules) = (&self.data.watches, self.watcher.modules(id));
        if let Some(space) = self.data.spaces.get_mut(&id) {
            space.objects.retain(|object| watches[object.watch].bias(modules).is_some());
            space.placed.retain(|&watch| watches[watch].bias(modules).is_some());
        }
        self.data.stale.insert(id);
        if std::mem::take(&mut self.data.was_reset) {
            self.tell_of_reset(target, thread);
        }
    }

    fn add_data_space(&mut self, id: SpaceId, space: Space) {
        if let Stage::Starting(main) = space.stage {
            self.watcher.keep_breakpoint(id, main, true);
        }
        self.data.spaces.insert(id, space);
        self.data.stale.insert(id);
    }

    pub(super) fn fork_data(&mut self, from: SpaceId, to: SpaceId) {
        if let Some(space) = self.data.spaces.get(&from).cloned() {
            self.add_data_space(to, space);
        }
    }

    pub(super) fn end_data_space(&mut self, id: SpaceId) {
        self.doubt_moved_objects(id);
        self.data.spaces.remove(&id);
        self.data.places.space_ended(id);
    }

    /// The events that name it wait for the new space, in which their conditions can be judged.
    pub(super) fn reset(&mut self) {
        self.data.was_reset = true;
        self.dispatcher.ids().for_each(|id| self.dispatcher.check_mut(id).monitor.reset());
    }

    fn tell_of_reset(&mut self, target: &mut dyn Target, thread: Thread) {
        let watches = self.data.watches.iter().enumerate();
        let resets: Vec<_> =
            watches.filter(|(_, it)| !it.is_timed_by_main()).map(|it| it.0).collect();
        self.enter_data(target, thread, &resets, Occasion::Reset);
    }

    /// To be called before the nodes at a breakpoint are told of it.
    pub(super) fn before_hit(
        &mut self,
        target: &mut dyn Target,
        thread: Thread,
        address: Address,
    ) -> Result<(), TargetError> {
        let id = thread.space;
        if let Some(space) =
            self.data.spaces.get_mut(&id).filter(|it| it.stage == Stage::Starting(address))
        {
            (space.stage, self.data.has_run) = (Stage::Running, Some(true));
            self.watcher.keep_breakpoint(id, address, false);
            self.data.stale.insert(id);
            target.note_start();
            // A brief process may be gone before it could be read at work.
            if target.processes().is_some() {
                self.take_samples(target);
            }
        }
        // A chip that is halted anyway shows at little cost what DMA has written.
        if target.halts().is_some() && self.data.is_watching(id) {
            self.judge_writes(target, id)?;
        }
        Ok(())
    }

    /// Makes exactly those places watched that the monitors want now.
    pub(super) fn arm_data(&mut self, target: &mut dyn Target) -> Result<(), TargetError> {
        self.adopt_data_watches();
        self.admit_missed_write(target);
        for watch in &mut self.data.watches {
            let is_wanted = self.dispatcher.check(watch.check).monitor.wants(watch.watch);
            if std::mem::replace(&mut watch.is_wanted, is_wanted) != is_wanted {
                self.data.stale.extend(self.data.spaces.keys());
            }
        }
        while let Some(space) = self.data.stale.pop_first() {
            self.arm_places(target, space)?;
        }
        Ok(())
    }

    fn admit_missed_write(&mut self, target: &mut dyn Target) {
        let Some(reason) = target.take_missed_write() else { return };
        for watch in self.data.watches.iter().filter(|it| it.is_wanted && it.data.place.is_some()) {
            self.dispatcher.check_mut(watch.check).monitor.incomplete(watch.watch, reason.clone());
        }
    }

    /// Judges what has been written since the last stop, before a run is cut short.
    pub fn last_look(&mut self, target: &mut dyn Target) -> Result<(), TargetError> {
        let spaces = self.data.spaces.keys().copied().filter(|&id| self.data.is_watching(id));
        spaces.collect::<Vec<_>>().into_iter().try_for_each(|id| self.judge_writes(target, id))
    }

    pub(super) fn finish_data(&mut self, target: &mut dyn Target) {
        self.admit_missed_write(target);
        Vec::from_iter(self.data.spaces.keys().copied())
            .into_iter()
            .for_each(|id| self.doubt_moved_objects(id));
        for watch in self.data.watches.iter().filter(|it| it.is_timed_by_main()) {
            let check = self.dispatcher.check_mut(watch.check);
            if self.data.has_run == Some(false) {
                check.monitor.incomplete(watch.watch, NO_MAIN.to_owned());
            } else if watch.node.interval().is_some() {
                check.readings.entry(watch.watch).or_default().pass_time(Instant::now());
            }
        }
    }

    /// Enters and leaves the node of each of these watches that is wanted.
    fn enter_data(
        &mut self,
        target: &mut dyn Target,
        thread: Thread,
        watches: &[usize],
        occasion: Occasion,
    ) {
        let watches = watches.iter().map(|&index| &self.data.watches[index]);
        let wanted: Vec<_> =
            watches.filter(|it| self.dispatcher.check(it.check).monitor.wants(it.watch)).collect();
        let (serial, modules) = (self.dispatcher.next_serial(), self.watcher.modules(thread.space));
        for (index, watch) in wanted.iter().enumerate() {
            let Some(bias) = watch.bias(modules) else { continue };
            let is_last = wanted.get(index + 1).is_none_or(|next| next.check != watch.check);
            let test = self.tests.of(target, thread.id);
            let mut frame = Frame::in_module(target, thread, bias, modules);
            frame.test = test;
            let visit = DataVisit { serial, is_last, ..DataVisit::new(watch, frame, occasion) };
            visit.tell(self.dispatcher.check_mut(watch.check), self.data.began);
        }
    }
}
