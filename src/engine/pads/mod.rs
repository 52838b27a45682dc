//! Gives pads to the nodes that prove hot, and takes in what the pads have counted and logged.

mod duty;
mod hand_over;
mod install;
mod log;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use reqprobe_probes::address::LoadBias;
use reqprobe_probes::pad::{Lane, Lanes, Obstacle};
use reqprobe_probes::target::SpaceId;
use reqprobe_probes::watch::NodeId;
use reqprobe_requirements::monitor::{Lag, Routine};
use reqprobe_requirements::report::{Verdict, VerificationReport};
use serde::{Deserialize, Serialize};

use super::Engine;
use super::check::{Check, CheckId};
use super::dispatch::Subscriber;
use duty::{Duty, EVERY_TIME, Mode, Place};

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
    place: Place,
    duty: Duty,
    /// Why it has to stop at more executions than a better lane would.
    hindrance: Option<Obstacle>,
    /// How many of its records in a row nobody has wanted.
    unwanted: u64,
}

#[derive(Default)]
pub(super) struct PadState {
    probes: Probes,
    lanes: Lanes,
    /// By lane id.
    served: Vec<Served>,
    /// The ids of each check's lanes.
    by_check: HashMap<CheckId, Vec<usize>>,
    compiled: HashMap<(CheckId, usize, Place, Mode), Result<usize, Obstacle>>,
    /// The lanes that run in each space, by node.
    installed: HashMap<SpaceId, BTreeMap<NodeId, Vec<usize>>>,
    /// The nodes that are to get other lanes, or none, at the next stop in their space.
    outdated: BTreeSet<(SpaceId, NodeId)>,
    /// The lanes that have been taken out, or were never put in, and have yet to be cleared up after.
    dropped: Vec<(SpaceId, usize)>,
    /// The sets of lanes that the target has refused.
    refused: HashMap<Vec<usize>, Obstacle>,
    enterings: HashMap<NodeId, u64>,
    /// What became of each hot node, and the latest lane that each watch has had there.
    outcomes: HashMap<NodeId, Result<(), Obstacle>>,
    latest: HashMap<(CheckId, usize, NodeId), usize>,
    logs: log::Logs,
    obstacle_to_logs: Option<Obstacle>,
    /// Whether the run ends when a verdict comes, which must then be known at once.
    ends_at_passing: bool,
    is_forecast: bool,
}

impl PadState {
    pub fn new(probes: Probes) -> Self {
        Self { probes, ..Self::default() }
    }

    pub fn space_ended(&mut self, space: SpaceId) {
        let lanes = self.installed.remove(&space).into_iter().flat_map(BTreeMap::into_values);
        self.dropped.extend(lanes.flatten().map(|lane| (space, lane)));
    }

    /// The report of a check, which says what became of its hot nodes.
    pub fn annotated(&self, id: CheckId, check: &Check) -> VerificationReport {
        let mut report = check.report();
        for (watch, (nodes, step)) in check.nodes.iter().zip(&mut report.steps).enumerate() {
            for note in nodes.iter().filter_map(|&node| self.note(id, watch, node)) {
                if !step.notes.contains(&note) {
                    step.notes.push(note);
                }
            }
        }
        report
    }

    fn note(&self, check: CheckId, watch: usize, node: NodeId) -> Option<String> {
        // All checks on a node share its probes, so the obstacle may be another's.
        if let Err(obstacle) = self.outcomes.get(&node)? {
            return Some(format!("this node stays at breakpoints, since {obstacle}"));
        }
        let Served { lane, hindrance, .. } =
            &self.served[*self.latest.get(&(check, watch, node))?];
        let note = match (self.is_forecast, lane.logs()) {
            (true, false) => "can get a pad, which checks it inside the target, once it runs often",
            (true, true) => "can get a pad, which logs it without a stop, once it runs often",
            (false, false) => "checked inside the target, by a pad",
            (false, true) => "logged without a stop, by a pad",
        };
        let rest = hindrance.map(|it| format!("; it stops whenever `when` holds, since {it}"));
        Some(note.to_owned() + &rest.unwrap_or_default())
    }

    /// The modes that can serve a watch now, the best first.
    fn modes(
        &self,
        check: &Check,
        watch: usize,
    ) -> Option<(Routine, impl Iterator<Item = Mode> + use<>)> {
        let mut routine = check.monitor.routine(watch)?;
        // A step may not have its turn when it holds, if the one before is told late.
        if routine.lag == Lag::WhileWaiting && check.lagging[..watch].last() == Some(&true) {
            (routine.lag, routine.pre) = (Lag::Always, None);
        }
        let is_awaited = self.ends_at_passing && check.monitor.verdict() != Verdict::Passed;
        let may_lag = check.may_lag && !is_awaited;
        let modes = Mode::all(routine, self.is_forecast).iter().copied();
        Some((routine, modes.filter(move |&mode| may_lag || mode != Mode::Log)))
    }

    /// The id of the best lane for one watch at one node.
    fn lane(
        &mut self,
        check: &Check,
        subscriber: &Subscriber,
        place: Place,
    ) -> Result<usize, Obstacle> {
        if check.links[subscriber.watch].has_edges() {
            return Err("the watching of an object begins or ends there");
        }
        let (routine, modes) = self.modes(check, subscriber.watch).ok_or(EVERY_TIME)?;
        let mut obstacle = None;
        for mode in modes {
            let key = (subscriber.check, subscriber.watch, place, mode);
            let lane = self.compiled.get(&key).copied().unwrap_or_else(|| {
                let watch = &check.monitor.watches()[subscriber.watch];
                let duty = Duty::new(mode, routine, watch, &subscriber.node)?;
                self.compile(
                    check,
                    subscriber,
                    place,
                    duty,
                    obstacle.filter(|_| mode == Mode::Stop),
                )
            });
            match *self.compiled.entry(key).or_insert(lane) {
                Ok(lane) => return Ok(lane),
                Err(later) if mode != Mode::Stop => obstacle = Some(later),
                Err(own) => obstacle = obstacle.or(Some(own)),
            }
        }
        Err(obstacle.unwrap_or(EVERY_TIME))
    }

    fn compile(
        &mut self,
        check: &Check,
        subscriber: &Subscriber,
        place: Place,
        duty: Duty,
        hindrance: Option<Obstacle>,
    ) -> Result<usize, Obstacle> {
        let logs = matches!(duty.mode, Mode::Wait | Mode::Log);
        if let Some(obstacle) = self.obstacle_to_logs.filter(|_| logs) {
            return Err(obstacle);
        }
        let watch = &check.monitor.watches()[subscriber.watch];
        let mut add =
            |filters| self.lanes.add(duty.conditions(watch, &subscriber.node, place, filters)?);
        // A `when` that only the interpreter can judge is logged like any other question.
        let lane = add(true).or_else(|obstacle| if logs { add(false) } else { Err(obstacle) })?;
        let (id, subscriber) = (self.served.len(), subscriber.clone());
        self.by_check.entry(subscriber.check).or_default().push(id);
        self.served.push(Served { lane, subscriber, place, duty, hindrance, unwanted: 0 });
        Ok(id)
    }

    fn installed_at(&self, space: SpaceId, node: NodeId) -> &[usize] {
        self.installed.get(&space).and_then(|nodes| nodes.get(&node)).map_or(&[], Vec::as_slice)
    }

    /// The spaces in which a lane runs.
    fn spaces_of(&self, lane: usize) -> impl Iterator<Item = SpaceId> {
        let node = self.served[lane].place.node;
        self.installed
            .keys()
            .copied()
            .filter(move |&it| self.installed_at(it, node).contains(&lane))
    }

    fn lanes_of(&self, check: CheckId) -> &[usize] {
        self.by_check.get(&check).map_or(&[], Vec::as_slice)
    }

    fn note_success(&mut self, node: NodeId, lanes: &[usize]) {
        self.outcomes.insert(node, Ok(()));
        for &lane in lanes {
            let Subscriber { check, watch, .. } = self.served[lane].subscriber;
            self.latest.insert((check, watch, node), lane);
        }
    }
}

impl Engine {
    /// Says that the run ends as soon as its verifications have passed.
    pub fn end_at_passing(&mut self) {
        self.pad_state.ends_at_passing = true;
    }

    /// Says that verifications may be added during the run. They may read the clock.
    pub fn expect_additions(&mut self) {
        self.dispatcher.needs_time = true;
    }

    pub fn has_pads(&self) -> bool {
        self.pad_state.installed.values().any(|nodes| !nodes.is_empty())
    }

    /// Makes the report say which nodes could get a pad, as far as that shows without a run.
    pub fn forecast_pads(&mut self) {
        let has_pads = self.program.main.binary.architecture().abi().has_pads;
        if !has_pads || self.pad_state.probes == Probes::Breakpoints {
            return;
        }
        self.pad_state.is_forecast = true;
        let mut nodes = BTreeSet::new();
        for check in self.dispatcher.checks() {
            // What is awaited only once has no use for a pad.
            let recurs = |it: Routine| it.lag == Lag::Always || it.when.or(it.pre).is_some();
            if (0..check.nodes.len()).any(|watch| check.monitor.routine(watch).is_some_and(recurs))
            {
                nodes.extend(check.nodes.iter().flatten());
            }
        }
        for node in nodes {
            // In a run, only the hot nodes take up room.
            self.pad_state.lanes = Lanes::default();
            let place = Place { node, bias: LoadBias::default(), thread_block: Some(0) };
            let lanes = self.dispatcher.subscribed(node).iter();
            let lanes =
                lanes.map(|it| self.pad_state.lane(self.dispatcher.check(it.check), it, place));
            match lanes.collect::<Result<Vec<_>, _>>() {
                Ok(lanes) => self.pad_state.note_success(node, &lanes),
                Err(obstacle) => drop(self.pad_state.outcomes.insert(node, Err(obstacle))),
            }
        }
    }
}
