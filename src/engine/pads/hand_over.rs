//! Passes counts and open executions between the pads and the watcher.

use std::collections::BTreeSet;

use reqprobe_probes::address::Address;
use reqprobe_probes::pad::{self, CallerRule, Counts, Lane, Threads};
use reqprobe_probes::target::{SpaceId, Target, Thread, ThreadId};
use reqprobe_probes::watch::{Loaded, NodeId};

use super::duty::Mode;
use super::{Served, log};
use crate::engine::Engine;
use crate::engine::check::Entrants;
use crate::engine::dispatch::{Followed, Subscriber};
use crate::engine::frame::is_main;

/// How many of a check's lanes at other nodes have their counts collected at a hit.
const MOST_RELATED: usize = 64;

impl Engine {
    /// Passes on to the monitors all that pads have logged and counted.
    pub fn catch_up(&mut self, target: &mut dyn Target) {
        self.judge_log(target);
        self.collect_counts(target, None);
    }

    /// Passes on to the monitors what one thread, or all, have counted in pads.
    pub(in crate::engine) fn collect_counts(
        &mut self,
        target: &mut dyn Target,
        thread: Option<ThreadId>,
    ) {
        let whose = Threads { only: thread, spaces: &|space| self.watcher.has_space(space) };
        let all = target.pads().map(|pads| pads.take_counts(whose)).unwrap_or_default();
        all.into_iter().for_each(|(thread, lane, counts)| self.count(target, thread, lane, counts));
    }

    /// Passes on what all threads have counted for the checks of these lanes, so that the evidence of
    /// a hit has the number of its execution.
    fn collect_counts_of(&mut self, target: &mut dyn Target, lanes: &[usize]) {
        let served = &self.pad_state.served;
        let related = lanes.iter().flat_map(|lane| {
            let all = self.pad_state.lanes_of(served[*lane].subscriber.check);
            all.iter().take(MOST_RELATED).chain([lane])
        });
        let counting: BTreeSet<_> =
            related.filter(|&&id| served[id].duty.mode == Mode::Count).collect();
        let lanes: Vec<_> = counting.into_iter().map(|&id| &*served[id].lane).collect();
        let Some(pads) = target.pads().filter(|_| !lanes.is_empty()) else { return };
        let all = pads.take_counts_of(&|space| self.watcher.has_space(space), &lanes);
        all.into_iter().for_each(|(thread, lane, counts)| self.count(target, thread, lane, counts));
    }

    fn count(&mut self, target: &dyn Target, thread: ThreadId, lane: usize, counts: Counts) {
        let Subscriber { check, watch, node } = &self.pad_state.served[lane].subscriber;
        let check = self.dispatcher.check_mut(*check);
        check.monitor.count(*watch, counts.entered, counts.left);
        if counts.entered > 0 {
            check.entrants.add(thread, node);
        }
        check.tests.insert(self.tests.of(target, thread));
        node.parts.lose_track();
    }

    /// Before a hit at `address` is handled: makes it as if the thread had stopped at every probe so far.
    pub(in crate::engine) fn take_over_from_pads(
        &mut self,
        target: &mut dyn Target,
        thread: Thread,
        address: Option<Address>,
    ) {
        let Some(pads) = target.pads().filter(|_| !self.pad_state.served.is_empty()) else {
            return;
        };
        let counted = pads.take_open(thread.id);
        let nodes = address.into_iter().flat_map(|it| self.watcher.nodes_at(thread.space, it));
        let lanes: Vec<_> =
            nodes.flat_map(|it| self.pad_state.installed_at(thread.space, it)).copied().collect();
        self.collect_counts_of(target, &lanes);
        let logged = self.pad_state.logs.open.remove(&thread.id).unwrap_or_default();
        self.adopt(target, thread, counted, logged);
    }

    /// Makes the watcher follow executions that pads have followed so far.
    fn adopt(
        &mut self,
        target: &mut dyn Target,
        thread: Thread,
        counted: Vec<pad::Open>,
        logged: Vec<log::Open>,
    ) {
        self.collect_counts_of(target, &counted.iter().map(|open| open.lane).collect::<Vec<_>>());
        let counted = counted.into_iter().map(|open| (open.lane, open.frame, self.followed(open)));
        let logged = logged.into_iter().filter_map(|it| Some((it.lane, it.frame, it.followed?)));
        let mut all: Vec<_> = logged.chain(counted).collect();
        // As at a breakpoint, all watches of a node share one execution, and outer nodes come first.
        let served = &self.pad_state.served;
        all.sort_by_cached_key(|&(lane, frame, _)| (frame, self.rank(lane)));
        let mut all = all.into_iter().peekable();
        while let Some((lane, frame, first)) = all.next() {
            let Served { place, duty, .. } = &served[lane];
            let is_same = |it: &(usize, Address, _)| (served[it.0].place, it.1) == (*place, frame);
            let others = std::iter::from_fn(|| all.next_if(is_same)).map(|(.., followed)| followed);
            let kept = [first].into_iter().chain(others).collect();
            self.watcher.adopt(thread, frame, (place.node, place.bias, duty.entry), kept);
        }
    }

    /// Sorts lanes in the order in which their watches are told of an entering.
    pub(super) fn rank(&self, lane: usize) -> impl Ord + use<> {
        let Served { place, subscriber, .. } = &self.pad_state.served[lane];
        (self.watcher.rank(place.node), subscriber.check, subscriber.watch)
    }

    /// What pads were following in one thread that is gone, or in all.
    pub(in crate::engine) fn unfinished_in_pads(
        &mut self,
        target: &mut dyn Target,
        thread: Option<ThreadId>,
    ) -> Vec<Followed> {
        let whose = Threads { only: thread, spaces: &|space| self.watcher.has_space(space) };
        let counted = target.pads().map(|pads| pads.take_unfinished(whose)).unwrap_or_default();
        let threads = thread.map_or(ThreadId(0)..=ThreadId(u32::MAX), |thread| thread..=thread);
        let logged = self.pad_state.logs.open.extract_if(threads, |_, _| true);
        let logged: Vec<_> =
            logged.flat_map(|(_, open)| open).filter_map(|it| it.followed).collect();
        counted.into_iter().map(|open| self.followed(open)).chain(logged).collect()
    }

    fn followed(&self, open: pad::Open) -> Followed {
        let Served { subscriber, duty, .. } = &self.pad_state.served[open.lane];
        let check = self.dispatcher.check(subscriber.check);
        let age = (check.entrants != Entrants::Several).then_some(open.age);
        Followed {
            subscriber: subscriber.clone(),
            ticket: check.monitor.ticket(subscriber.watch, age),
            serial: 0,
            borrowed: Vec::new(),
            saved: duty.saved(&subscriber.node, open.saved).into_iter().map(Into::into).collect(),
        }
    }

    pub(super) fn tell_open(&self, target: &mut dyn Target, thread: ThreadId) {
        let node = |lane: &Lane| self.pad_state.served[lane.id()].place.node;
        let deepest = |lane: &Lane| self.watcher.deepest_open(thread, node(lane));
        target.pads().into_iter().for_each(|pads| pads.set_followed(thread, &deepest));
    }

    /// Tells the pads what they lack for the backtrace of a thread that stands at `probe`.
    pub(super) fn tell_callers(&self, target: &mut dyn Target, thread: Thread, probe: Address) {
        let rule_at = |address| {
            let Loaded { binary, bias } =
                Loaded::holding(self.watcher.modules(thread.space), address)?;
            // Reports show nothing above `main`, which is none of the system's.
            let host = (!binary.is_of_system()).then(|| binary.frames_at(address, *bias).pop());
            let host = host.flatten().filter(|frame| frame.location.is_some());
            let is_last = host.and_then(|frame| frame.function).is_some_and(|name| is_main(&name));
            CallerRule::at(binary, bias.in_file(address)).filter(|_| !is_last)
        };
        target.pads().into_iter().for_each(|pads| pads.learn_callers(thread, probe, &rule_at));
    }

    /// To be called when all that the dropped lanes have logged has been judged.
    pub(super) fn clear_up_dropped_lanes(&mut self, target: &mut dyn Target) {
        let (mut nodes, mut watches) = (BTreeSet::new(), BTreeSet::new());
        let dropped = std::mem::take(&mut self.pad_state.dropped);
        for &(space, lane) in &dropped {
            let Served { subscriber, place, duty, lane, .. } = &self.pad_state.served[lane];
            nodes.extend(lane.follows().then_some((space, place.node)));
            watches
                .extend((duty.mode == Mode::Log).then_some((subscriber.check, subscriber.watch)));
        }
        for (check, watch) in watches {
            let lags = self.pad_state.lanes_of(check).iter().any(|&lane| {
                let Served { subscriber, duty, .. } = &self.pad_state.served[lane];
                (subscriber.watch, duty.mode) == (watch, Mode::Log)
                    && self.pad_state.spaces_of(lane).next().is_some()
            });
            self.set_lagging(check, watch, lags);
        }
        for (space, node) in nodes {
            if self.watcher.has_space(space) {
                self.take_back_exits(target, space, node);
            }
        }
    }

    /// Sees to the executions that were open in a node's lanes when those were taken out.
    fn take_back_exits(&mut self, target: &mut dyn Target, space: SpaceId, node: NodeId) {
        let (Some(pads), served) = (target.pads(), &self.pad_state.served) else { return };
        if self.pad_state.installed_at(space, node).iter().any(|&id| served[id].lane.follows()) {
            // The pad that remains would let a thread leave without the watcher's knowing.
            pads.ask_for_stops(space);
            return self.cover(space, node);
        }
        let checks = self.dispatcher.subscribed(node).iter().map(|subscriber| subscriber.check);
        let lanes =
            checks.collect::<BTreeSet<_>>().into_iter().flat_map(|it| self.pad_state.lanes_of(it));
        let lanes =
            lanes.map(|&id| &served[id]).filter(|it| it.place.node == node && it.lane.follows());
        let lanes: Vec<_> = lanes.map(|served| served.lane.clone()).collect();
        for (id, counted) in pads.take_abandoned(space, &lanes) {
            let is_its = |open: &mut log::Open| self.pad_state.served[open.lane].place.node == node;
            let open = self.pad_state.logs.open.get_mut(&id);
            let logged = open.into_iter().flat_map(|open| open.extract_if(.., is_its)).collect();
            self.adopt(target, Thread { id, space }, counted, logged);
        }
        self.watcher.take_back_from_pads(space, node);
    }
}
