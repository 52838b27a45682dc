//! Decides when a node gets a pad or loses it, and which probes are left to the pads.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use reqprobe_probes::address::Address;
use reqprobe_probes::pad::{Function, Obstacle};
use reqprobe_probes::target::{SpaceId, Target, TargetError, Thread};
use reqprobe_probes::watch::{Cover, NodeId};

use super::duty::{Mode, Place};
use super::{Probes, Served};
use crate::engine::Engine;
use crate::engine::check::CheckId;
use crate::engine::dispatch::Subscriber;

/// The enterings that take about as long at breakpoints as setting up a pad does.
const HOT: u64 = 16;

/// For how many enterings a pad waits while a part of a condition has not decided anything. A pad
/// cannot tell whether one does.
const PATIENCE: u64 = 256;

/// How much reason there is to change a node's lanes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LaneChange {
    /// Only for a watch that has none.
    Add,
    /// The node keeps stopping the target, so it is to have just the lanes that are best now.
    Renew,
    /// The same, and it is to have none if it cannot have those.
    Replace,
}

impl Engine {
    /// After a hit at `address`: makes pads for what has become hot, and tells them what is open.
    pub(in crate::engine) fn hand_back_to_pads(
        &mut self,
        target: &mut dyn Target,
        thread: Thread,
        address: Address,
    ) -> Result<(), TargetError> {
        let entered = std::mem::take(&mut self.dispatcher.entered);
        if self.pad_state.probes == Probes::Breakpoints || target.pads().is_none() {
            return Ok(());
        }
        self.tell_callers(target, thread, address);
        for node in entered {
            let count = self.pad_state.enterings.entry(node).or_default();
            *count += 1;
            let is_eager = self.pad_state.probes == Probes::Pads;
            let is_waiting = || {
                let mut subscribers = self.dispatcher.subscribed(node).iter();
                *count < PATIENCE && subscribers.any(|each| each.node.parts.has_idle())
            };
            if count.is_multiple_of(HOT) && (is_eager || !is_waiting()) {
                self.promote(target, thread, node, LaneChange::Renew)?;
                self.spare_early_stops(target, thread.space, node);
            } else if is_eager {
                self.promote(target, thread, node, LaneChange::Add)?;
            }
        }
        let outdated = self.pad_state.outdated.extract_if(.., |&(space, _)| space == thread.space);
        for (_, node) in outdated.collect::<Vec<_>>() {
            self.promote(target, thread, node, LaneChange::Replace)?;
        }
        self.tell_open(target, thread.id);
        Ok(())
    }

    /// A step is watched before its turn while the one before it is told late. If that makes a hot
    /// node stop the target, it is cheaper that no step of the list is told late.
    fn spare_early_stops(&mut self, target: &mut dyn Target, space: SpaceId, node: NodeId) {
        let lanes =
            self.pad_state.installed_at(space, node).iter().map(|&id| &self.pad_state.served[id]);
        let logging: BTreeSet<_> = (lanes.filter(|it| it.duty.mode == Mode::Log))
            .map(|served| (served.subscriber.check, served.subscriber.watch))
            .collect();
        let is_early = |it: &&Subscriber| {
            !self.dispatcher.check(it.check).wants_code(it.watch)
                && !logging.contains(&(it.check, it.watch))
        };
        let early: Vec<_> =
            self.dispatcher.expecting(node).filter(is_early).map(|it| it.check).collect();
        for check in early {
            self.dispatcher.check_mut(check).may_lag = false;
            let lanes =
                self.pad_state.lanes_of(check).iter().map(|&id| (id, &self.pad_state.served[id]));
            let outdated: Vec<_> = (lanes.filter(|(_, served)| served.duty.mode == Mode::Log))
                .flat_map(|(id, it)| {
                    self.pad_state.spaces_of(id).map(|space| (space, it.place.node))
                })
                .collect();
            for (space, node) in outdated {
                self.pad_state.outdated.insert((space, node));
                target.pads().into_iter().for_each(|pads| pads.ask_for_stops(space));
            }
        }
    }

    /// A lane for each watch that may want the node now.
    fn wanted_lanes(
        &mut self,
        target: &mut dyn Target,
        space: SpaceId,
        node: NodeId,
    ) -> Result<Vec<usize>, Obstacle> {
        let binary = self.dispatcher.subscribed(node).first().map(|it| &it.node.image.binary);
        let mut copies = self
            .watcher
            .modules(space)
            .iter()
            .filter(|module| binary.is_some_and(|binary| Rc::ptr_eq(binary, &module.binary)));
        let (Some(module), None, Some(pads)) = (copies.next(), copies.next(), target.pads()) else {
            return Err("its library is loaded more than once");
        };
        if self.dispatcher.needs_time {
            pads.time_checks();
        }
        pads.obstacle(space).map_or(Ok(()), Err)?;
        self.pad_state.obstacle_to_logs = pads.obstacle_to_logs();
        let place =
            Place { node, bias: module.bias, thread_block: pads.thread_block(space, module.bias) };
        let lanes = self.dispatcher.expecting(node);
        let lanes = lanes.map(|it| self.pad_state.lane(self.dispatcher.check(it.check), it, place));
        let mut lanes = lanes.collect::<Result<Vec<_>, _>>()?;
        lanes.sort_unstable();
        Ok(lanes)
    }

    fn promote(
        &mut self,
        target: &mut dyn Target,
        thread: Thread,
        node: NodeId,
        lane_change: LaneChange,
    ) -> Result<(), TargetError> {
        let wanted = self.wanted_lanes(target, thread.space, node);
        let installed = self.pad_state.installed_at(thread.space, node);
        let outcome = match wanted {
            Ok(lanes) if lanes == installed => return Ok(()),
            Ok(lanes)
                if lane_change == LaneChange::Add
                    && lanes.iter().all(|it| installed.contains(it)) =>
            {
                return Ok(());
            }
            Ok(lanes) => match self.pad_state.refused.get(&lanes) {
                Some(&obstacle) => Err(obstacle),
                None => match self.replace_lanes(target, thread, node, &lanes)? {
                    Ok(()) => Ok(lanes),
                    Err(obstacle) => Err(*self.pad_state.refused.entry(lanes).or_insert(obstacle)),
                },
            },
            Err(obstacle) => Err(obstacle),
        };
        let obstacle = match outcome {
            Ok(lanes) => {
                self.pad_state.note_success(node, &lanes);
                return Ok(());
            }
            Err(obstacle) => obstacle,
        };
        if lane_change == LaneChange::Replace
            && !self.pad_state.installed_at(thread.space, node).is_empty()
        {
            // If the function's other lanes do not fit without these, all stays as it is.
            let _ = self.replace_lanes(target, thread, node, &[])?;
        }
        if lane_change > LaneChange::Add && !self.dispatcher.wanting(node).is_empty() {
            self.pad_state.outcomes.insert(node, Err(obstacle));
        }
        Ok(())
    }

    /// Makes a new pad for the function that holds `node`, with `lanes` as that node's.
    fn replace_lanes(
        &mut self,
        target: &mut dyn Target,
        thread: Thread,
        node: NodeId,
        lanes: &[usize],
    ) -> Result<Result<(), Obstacle>, TargetError> {
        let space = thread.space;
        let Some(&any) = lanes.first().or(self.pad_state.installed_at(space, node).first()) else {
            return Ok(Ok(()));
        };
        let mut binaries = self.watcher.modules(space).iter().map(|it| &it.binary);
        if binaries.any(|binary| binary.imports().any(|name| name == "mlockall")) {
            return Ok(Err("the program may lock all its memory, and would lock that of pads too"));
        }
        let Served { subscriber: Subscriber { node: bound, .. }, place, .. } =
            &self.pad_state.served[any];
        let inside = bound.instance.probes.first().map(|probe| probe.address).unwrap_or_default();
        let function = match Function::at(&bound.image.binary, place.bias, inside) {
            Ok(function) => function,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let before =
            target.pads().map(|pads| pads.lanes(space, Some(&function))).unwrap_or_default();
        let node_of = |engine: &Self, lane: usize| engine.pad_state.served[lane].place.node;
        let others = before.iter().map(|lane| lane.id()).filter(|&id| node_of(self, id) != node);
        let mut ids: Vec<_> = others.chain(lanes.iter().copied()).collect();
        ids.sort_by_cached_key(|&lane| self.rank(lane));
        let after: Vec<_> = ids.iter().map(|&id| self.pad_state.served[id].lane.clone()).collect();
        ids.extend(before.iter().map(|lane| lane.id()));
        let nodes: BTreeSet<_> = ids.iter().map(|&id| node_of(self, id)).collect();

        for &lane in lanes {
            let Served { subscriber, duty, .. } = &self.pad_state.served[lane];
            if duty.mode == Mode::Log {
                self.set_lagging(subscriber.check, subscriber.watch, true);
            }
        }
        // Breakpoints watch the function until its pad is complete, or if that fails.
        self.arm(target)?;
        nodes.iter().for_each(|&node| self.watcher.set_cover(space, node, Cover::default()));
        self.watcher.arm(target, &mut self.dispatcher)?;
        let Some(pads) = target.pads() else { return Ok(Ok(())) };
        let outcome = pads.install(thread, &function, &after)?;
        if outcome.is_err() && !before.is_empty() {
            // Whatever comes of it shows in the lanes that run.
            let _ = pads.install(thread, &function, &before)?;
        }
        let running: BTreeSet<_> =
            pads.lanes(space, Some(&function)).iter().map(|it| it.id()).collect();
        self.pad_state
            .dropped
            .extend(ids.iter().filter(|id| !running.contains(id)).map(|&id| (space, id)));
        self.note_installed(target, space, nodes, running);
        self.judge_log(target);
        Ok(outcome)
    }

    pub(super) fn set_lagging(&mut self, check: CheckId, watch: usize, lags: bool) {
        let check = self.dispatcher.check_mut(check);
        check.lagging[watch] = lags;
        check.forget_wants();
    }

    /// Asks which lanes run in a space that is new, or has other modules now.
    pub(in crate::engine) fn learn_pads(&mut self, target: &mut dyn Target, space: SpaceId) {
        let lanes = target.pads().map(|pads| pads.lanes(space, None)).unwrap_or_default();
        let known = self.pad_state.installed.get(&space).into_iter().flat_map(BTreeMap::keys);
        let nodes = known.copied().collect();
        self.note_installed(target, space, nodes, lanes.iter().map(|lane| lane.id()).collect());
    }

    /// Notes that `running` are all the lanes of their own nodes and of `nodes`, and leaves their probes to them.
    fn note_installed(
        &mut self,
        target: &mut dyn Target,
        space: SpaceId,
        mut nodes: BTreeSet<NodeId>,
        running: BTreeSet<usize>,
    ) {
        let (installed, served) =
            (self.pad_state.installed.entry(space).or_default(), &self.pad_state.served);
        nodes.extend(running.iter().map(|&lane| served[lane].place.node));
        nodes.iter().for_each(|node| drop(installed.remove(node)));
        for &lane in &running {
            installed.entry(served[lane].place.node).or_default().push(lane);
        }
        if running.iter().any(|&lane| served[lane].lane.follows()) {
            self.watcher.threads(space).for_each(|thread| self.tell_open(target, thread));
        }
        nodes.into_iter().for_each(|node| self.cover(space, node));
    }

    /// Makes the next arming look at every pad again, since monitors may need more stops than before.
    pub fn review_pads(&mut self) {
        self.dispatcher.rewired.extend(self.pad_state.installed.values().flat_map(BTreeMap::keys));
    }

    /// Follows a change in what the monitors want.
    pub(in crate::engine) fn update_covers(&mut self) {
        for node in std::mem::take(&mut self.dispatcher.rewired) {
            let spaces = self.pad_state.installed.iter().filter(|(_, it)| it.contains_key(&node));
            let spaces: Vec<_> = spaces.map(|(&space, _)| space).collect();
            spaces.into_iter().for_each(|space| self.cover(space, node));
        }
    }

    pub(super) fn cover(&mut self, space: SpaceId, node: NodeId) {
        let served = &self.pad_state.served;
        let lanes: Vec<_> =
            self.pad_state.installed_at(space, node).iter().map(|&id| &served[id]).collect();
        let needs_stops =
            |it: &Subscriber| self.dispatcher.check(it.check).monitor.routine(it.watch).is_none();
        let has_lane = |wanted: &Subscriber| {
            let is_own = |it: &Subscriber| (it.check, it.watch) == (wanted.check, wanted.watch);
            lanes.iter().any(|served| is_own(&served.subscriber))
        };
        let is_usable = lanes.first().is_some_and(|served| {
            let binary = &served.subscriber.node.image.binary;
            let modules = self.watcher.modules(space).iter();
            modules.filter(|module| Rc::ptr_eq(&module.binary, binary)).count() == 1
        }) && !self.dispatcher.expecting(node).any(needs_stops);
        let has_left_open = |&(own, lane): &(SpaceId, usize)| {
            (own, served[lane].place.node) == (space, node) && served[lane].lane.follows()
        };
        let cover = Cover {
            entry: is_usable && self.dispatcher.expecting(node).all(has_lane),
            exits: is_usable
                && lanes.iter().any(|served| served.lane.follows())
                && !self.pad_state.dropped.iter().any(has_left_open),
        };
        self.watcher.set_cover(space, node, cover);
    }
}
