//! Gives pads to the nodes that prove hot, and takes in what the pads have counted.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use reqprobe_probes::address::LoadBias;
use reqprobe_probes::pad::{Function, Lane, Lanes, Obstacle, Open, Threads};
use reqprobe_probes::target::{SpaceId, Target, TargetError, Thread, ThreadId};
use reqprobe_probes::watch::{Cover, NodeId};
use reqprobe_requirements::report::VerificationReport;
use serde::{Deserialize, Serialize};

use super::Engine;
use super::check::{Check, CheckId};
use super::dispatch::{Followed, Subscriber};
use super::lanes::Duty;

/// The enterings that take about as long at breakpoints as setting up a pad does.
const HOT: u64 = 16;

/// For how many enterings a pad waits while a part of a condition has not decided anything. A pad
/// cannot tell whether one does.
const PATIENCE: u64 = 256;

/// Which kind of probe to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub(crate) enum Probes {
    /// Check conditions inside the target once a node has proved hot
    #[default]
    Auto,
    /// Stop at every probe
    Breakpoints,
    /// Check conditions inside the target from a node's second execution on
    Pads,
}

/// A lane, and whom it works for.
struct Served {
    lane: Rc<Lane>,
    subscriber: Subscriber,
    node: NodeId,
    bias: LoadBias,
    duty: Duty,
}

/// A watch, a node, where that is loaded, and whether the lane counts.
type LaneKey = (CheckId, usize, NodeId, LoadBias, bool);

#[derive(Default)]
pub(super) struct Padding {
    probes: Probes,
    lanes: Lanes,
    /// By lane id.
    served: Vec<Served>,
    compiled: HashMap<LaneKey, Result<usize, Obstacle>>,
    /// The lanes that run in each space, by node.
    installed: HashMap<SpaceId, BTreeMap<NodeId, Vec<usize>>>,
    /// The sets of lanes that the target has refused.
    refused: HashMap<Vec<usize>, Obstacle>,
    enterings: HashMap<NodeId, u64>,
    /// What became of each hot node.
    outcomes: HashMap<NodeId, Result<(), Obstacle>>,
    is_forecast: bool,
}

impl Padding {
    pub fn new(probes: Probes) -> Self {
        Self { probes, ..Self::default() }
    }

    pub fn space_ended(&mut self, space: SpaceId) {
        self.installed.remove(&space);
    }

    /// The report of a check, which says what became of its hot nodes.
    pub fn annotated(&self, check: &Check) -> VerificationReport {
        let mut report = check.report();
        for (nodes, step) in check.nodes.iter().zip(&mut report.steps) {
            for outcome in nodes.iter().filter_map(|node| self.outcomes.get(node)) {
                let note = match outcome {
                    Ok(()) if self.is_forecast => {
                        "can get a pad, which checks it inside the target, once it runs often"
                            .to_owned()
                    }
                    Ok(()) => "checked inside the target, by a pad".to_owned(),
                    // All checks on a node share its probes, so the condition may be another's.
                    Err(obstacle) => format!("this node stays at breakpoints, since {obstacle}"),
                };
                if !step.notes.contains(&note) {
                    step.notes.push(note);
                }
            }
        }
        report
    }

    /// The id of the lane for one watch at one node.
    fn lane(
        &mut self,
        check: &Check,
        subscriber: &Subscriber,
        node: NodeId,
        bias: LoadBias,
    ) -> Result<usize, Obstacle> {
        let (monitor, watch) = (&*check.monitor, subscriber.watch);
        if check.links[watch].has_edges() {
            return Err("the watching of an object begins or ends there");
        }
        let duty = Duty::new(monitor, watch, &subscriber.node, self.is_forecast)?;
        let key = (subscriber.check, subscriber.watch, node, bias, duty.counts());
        *self.compiled.entry(key).or_insert_with(|| {
            let lane = self.lanes.add(duty.conditions(&subscriber.node, bias)?)?;
            self.served.push(Served { lane, subscriber: subscriber.clone(), node, bias, duty });
            Ok(self.served.len() - 1)
        })
    }

    fn installed_at(&self, space: SpaceId, node: NodeId) -> &[usize] {
        self.installed.get(&space).and_then(|nodes| nodes.get(&node)).map_or(&[], Vec::as_slice)
    }
}

impl Engine {
    /// Makes the report say which nodes could get a pad, as far as that shows without a run.
    pub fn forecast_pads(&mut self) {
        let has_pads = self.program.main.binary.architecture().abi().has_pads;
        if !has_pads || self.padding.probes == Probes::Breakpoints {
            return;
        }
        self.padding.is_forecast = true;
        for check in self.dispatcher.checks() {
            for &node in check.nodes.iter().flatten() {
                // In a run, only the hot nodes take up room.
                self.padding.lanes = Lanes::default();
                let outcome = self.dispatcher.subscribed(node).iter().try_for_each(|each| {
                    let check = self.dispatcher.check(each.check);
                    self.padding.lane(check, each, node, LoadBias::default()).map(drop)
                });
                // What is awaited only once has no use for a pad.
                let has_routine = (0..check.nodes.len()).any(|watch| {
                    check.monitor.routine(watch).is_some_and(|it| it.counts || it.when.is_some())
                });
                self.padding.outcomes.extend(has_routine.then_some((node, outcome)));
            }
        }
    }

    /// Passes on to the monitors what one thread, or all, have counted in pads.
    pub fn collect_counts(&mut self, target: &mut dyn Target, thread: Option<ThreadId>) {
        let whose = Threads { only: thread, spaces: &|space| self.watcher.has_space(space) };
        let all = target.pads().map(|pads| pads.take_counts(whose)).unwrap_or_default();
        for (thread, lane, counts) in all {
            let Subscriber { check, watch, node } = &self.padding.served[lane].subscriber;
            let check = self.dispatcher.check_mut(*check);
            check.monitor.count(*watch, counts.entered, counts.left);
            check.tests.insert(self.tests.of(target, thread));
            node.parts.lose_track();
        }
    }

    /// Before a hit is handled: makes it as if the thread had stopped at every probe so far.
    pub(super) fn take_over_from_pads(&mut self, target: &mut dyn Target, thread: Thread) {
        self.collect_counts(target, Some(thread.id));
        for open in target.pads().map(|pads| pads.take_open(thread.id)).unwrap_or_default() {
            let Served { node, bias, duty, .. } = &self.padding.served[open.lane];
            let (frame, entry) = (open.frame, (*node, *bias, duty.entry));
            self.watcher.adopt(thread, frame, entry, vec![self.followed(open)]);
        }
    }

    /// What pads were following in one thread that is gone, or in all.
    pub(super) fn unfinished_in_pads(
        &self,
        target: &mut dyn Target,
        thread: Option<ThreadId>,
    ) -> Vec<Followed> {
        let whose = Threads { only: thread, spaces: &|space| self.watcher.has_space(space) };
        let open = target.pads().map(|pads| pads.take_unfinished(whose)).unwrap_or_default();
        open.into_iter().map(|open| self.followed(open)).collect()
    }

    fn followed(&self, open: Open) -> Followed {
        let Served { subscriber, duty, .. } = &self.padding.served[open.lane];
        let monitor = &self.dispatcher.check(subscriber.check).monitor;
        Followed {
            subscriber: subscriber.clone(),
            ticket: monitor.ticket(subscriber.watch, open.age),
            serial: 0,
            borrowed: Vec::new(),
            saved: duty.saved(&subscriber.node, open.saved).into_iter().map(Into::into).collect(),
        }
    }

    /// After a hit: makes pads for what has become hot, and tells them what is open.
    pub(super) fn hand_back_to_pads(
        &mut self,
        target: &mut dyn Target,
        thread: Thread,
    ) -> Result<(), TargetError> {
        let entered = std::mem::take(&mut self.dispatcher.entered);
        if self.padding.probes == Probes::Breakpoints || target.pads().is_none() {
            return Ok(());
        }
        for node in entered {
            let count = self.padding.enterings.entry(node).or_default();
            *count += 1;
            let is_waiting = || {
                let mut subscribers = self.dispatcher.subscribed(node).iter();
                *count < PATIENCE && subscribers.any(|each| each.node.parts.has_idle())
            };
            if self.padding.probes == Probes::Pads || count.is_multiple_of(HOT) && !is_waiting() {
                self.promote(target, thread, node)?;
            }
        }
        self.tell_open(target, thread.id);
        Ok(())
    }

    fn tell_open(&self, target: &mut dyn Target, thread: ThreadId) {
        let deepest =
            |lane: &Lane| self.watcher.deepest_open(thread, self.padding.served[lane.id()].node);
        target.pads().into_iter().for_each(|pads| pads.set_followed(thread, &deepest));
    }

    /// A lane for each watch that wants the node now, and the bias at which they would run.
    fn wanted_lanes(
        &mut self,
        space: SpaceId,
        node: NodeId,
    ) -> Result<(Vec<usize>, LoadBias), Obstacle> {
        let binary = self.dispatcher.subscribed(node).first().map(|it| &it.node.image.binary);
        let mut copies = self
            .watcher
            .modules(space)
            .iter()
            .filter(|module| binary.is_some_and(|binary| Rc::ptr_eq(binary, &module.binary)));
        let (Some(module), None) = (copies.next(), copies.next()) else {
            return Err("its library is loaded more than once");
        };
        let lanes = self.dispatcher.wanting(node).into_iter().map(|each| {
            self.padding.lane(self.dispatcher.check(each.check), &each, node, module.bias)
        });
        let mut lanes = lanes.collect::<Result<Vec<_>, _>>()?;
        lanes.sort_unstable();
        Ok((lanes, module.bias))
    }

    fn promote(
        &mut self,
        target: &mut dyn Target,
        thread: Thread,
        node: NodeId,
    ) -> Result<(), TargetError> {
        let outcome = match self.wanted_lanes(thread.space, node) {
            Ok((lanes, _)) if lanes == self.padding.installed_at(thread.space, node) => {
                return Ok(());
            }
            Ok((lanes, bias)) => match self.padding.refused.get(&lanes) {
                Some(&obstacle) => Err(obstacle),
                None => self.replace_lanes(target, thread, node, &lanes, bias)?.inspect_err(|it| {
                    self.padding.refused.insert(lanes, it);
                }),
            },
            Err(obstacle) => Err(obstacle),
        };
        let is_hot = self.padding.enterings.get(&node).is_some_and(|&count| count >= HOT);
        if outcome.is_ok() || is_hot && !self.dispatcher.wanting(node).is_empty() {
            self.padding.outcomes.insert(node, outcome);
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
        bias: LoadBias,
    ) -> Result<Result<(), Obstacle>, TargetError> {
        let Some(Subscriber { node: bound, .. }) = self.dispatcher.subscribed(node).first() else {
            return Ok(Ok(()));
        };
        let mut binaries = self.watcher.modules(thread.space).iter().map(|it| &it.binary);
        if binaries.any(|binary| binary.imports().any(|name| name == "mlockall")) {
            return Ok(Err("the program may lock all its memory, and would lock that of pads too"));
        }
        let inside = bound.instance.probes.first().map(|probe| probe.address).unwrap_or_default();
        let function = match Function::at(&bound.image.binary, bias, inside) {
            Ok(function) => function,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let mut before = target.pads().map(|pads| pads.lanes(thread.space)).unwrap_or_default();
        before.retain(|lane| lane.addresses().any(|address| function.holds(address)));
        let served = &self.padding.served;
        let others = before.iter().filter(|lane| served[lane.id()].node != node).cloned();
        let after: Vec<_> = others.chain(lanes.iter().map(|&id| served[id].lane.clone())).collect();

        // Breakpoints watch the function until its pad is complete, or if that fails.
        self.arm(target)?;
        for lane in &before {
            let node = self.padding.served[lane.id()].node;
            self.watcher.set_cover(thread.space, node, Cover::default());
        }
        self.watcher.arm(target, &mut self.dispatcher)?;
        let Some(pads) = target.pads() else { return Ok(Ok(())) };
        let outcome = pads.install(thread, &function, &after)?;
        if outcome.is_err() && !before.is_empty() {
            // Whatever comes of it, `learn_pads` sees.
            let _ = pads.install(thread, &function, &before)?;
        }
        self.learn_pads(target, thread.space);
        Ok(outcome)
    }

    /// Asks which lanes run in a space, and leaves their probes to them.
    pub(super) fn learn_pads(&mut self, target: &mut dyn Target, space: SpaceId) {
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        for lane in target.pads().map(|pads| pads.lanes(space)).unwrap_or_default() {
            nodes.entry(self.padding.served[lane.id()].node).or_default().push(lane.id());
        }
        nodes.values_mut().for_each(|lanes| lanes.sort_unstable());
        let mut concerned: Vec<_> = nodes.keys().copied().collect();
        concerned.extend(self.padding.installed.insert(space, nodes).unwrap_or_default().keys());
        if !concerned.is_empty() {
            self.watcher.threads(space).for_each(|thread| self.tell_open(target, thread));
        }
        concerned.into_iter().for_each(|node| self.cover(space, node));
    }

    /// Follows a change in what the monitors want.
    pub(super) fn update_covers(&mut self) {
        for node in std::mem::take(&mut self.dispatcher.rewired) {
            let spaces = self.padding.installed.iter().filter(|(_, it)| it.contains_key(&node));
            let spaces: Vec<_> = spaces.map(|(&space, _)| space).collect();
            spaces.into_iter().for_each(|space| self.cover(space, node));
        }
    }

    fn cover(&mut self, space: SpaceId, node: NodeId) {
        let lanes =
            self.padding.installed_at(space, node).iter().map(|&id| &self.padding.served[id]);
        let lanes: Vec<_> = lanes.collect();
        let has_lane = |wanted: &Subscriber| {
            let is_own = |it: &Subscriber| (it.check, it.watch) == (wanted.check, wanted.watch);
            lanes.iter().any(|served| is_own(&served.subscriber))
        };
        let is_only_copy = lanes.first().is_some_and(|served| {
            let binary = &served.subscriber.node.image.binary;
            let modules = self.watcher.modules(space).iter();
            modules.filter(|module| Rc::ptr_eq(&module.binary, binary)).count() == 1
        });
        let cover = Cover {
            entry: is_only_copy && self.dispatcher.wanting(node).iter().all(has_lane),
            exits: is_only_copy && lanes.iter().any(|served| served.lane.follows()),
        };
        self.watcher.set_cover(space, node, cover);
    }
}
