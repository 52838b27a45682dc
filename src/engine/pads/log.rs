//! Tells the monitors of the executions that pads have logged.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use reqprobe_probes::address::Address;
use reqprobe_probes::pad::{Log, Passage, Record};
use reqprobe_probes::plan::is_cut_off;
use reqprobe_probes::target::{self, Target, Thread, ThreadId};
use reqprobe_requirements::monitor::{Exit, Time, Unfinished};

use super::{PadState, Served};
use crate::engine::Engine;
use crate::engine::dispatch::{Dispatcher, Followed};
use crate::engine::frame::Frame;
use crate::engine::visit::Visit;

/// So many records take several times as long as removing the lane that writes them.
const MOST_UNWANTED: u64 = 1 << 16;

const DAMAGED: &str = "the program has overwritten the log of a pad, as through a stray pointer";
const UNJUDGED: &str = "the run was ended before all that pads had logged was judged";

/// For how long logs are still judged once long work has been cut off. Letting the target go may
/// have used up the time until then, and an ordinary last log is to count.
const OVERTIME: Duration = Duration::from_millis(200);

/// An execution that a lane has logged the entering of. The pad has a record of it too.
#[derive(Clone)]
pub(super) struct Open {
    pub lane: usize,
    pub frame: Address,
    /// Unless the monitor does not care for its end.
    pub followed: Option<Followed>,
}

#[derive(Default)]
pub(super) struct Logs {
    /// By thread, in the order of entering.
    pub open: BTreeMap<ThreadId, Vec<Open>>,
    /// Memory that each judging uses again.
    log: Option<Log>,
    wanted: Vec<usize>,
    /// How much of [`OVERTIME`] is used.
    overtime: Duration,
}

impl Logs {
    /// To be asked before each record. `asked` is when that was last done in overtime.
    #[inline]
    fn is_out_of_time(&mut self, asked: &mut Option<Instant>) -> bool {
        is_cut_off() && {
            let now = Instant::now();
            self.overtime += now - asked.replace(now).unwrap_or(now);
            self.overtime > OVERTIME
        }
    }
}

impl PadState {
    /// The child goes on inside the executions that its parent was in.
    pub fn fork(&mut self, parent: ThreadId, child: Thread) {
        let open = self.logs.open.get(&parent).cloned();
        self.logs.open.extend(open.map(|open| (child.id, open)));
    }
}

fn time(target::Time { least, most }: target::Time) -> Time {
    Time { least, most }
}

impl Engine {
    /// Tells the monitors all that has been logged. Nothing else may be told before that.
    pub(in crate::engine) fn judge_log(&mut self, target: &mut dyn Target) {
        let Some(pads) = target.pads().filter(|_| !self.pad_state.served.is_empty()) else {
            return;
        };
        let (mut log, mut passages) =
            (self.pad_state.logs.log.take().unwrap_or_default(), Vec::new());
        pads.take_log(&|space| self.watcher.has_space(space), &mut log);
        if !log.damaged.is_empty() {
            self.dispatcher.doubt_all(DAMAGED);
        }
        let (mut judged, mut asked) = (0, None);
        for records in log.records.chunk_by(|a, b| a.thread == b.thread) {
            let thread = records[0].thread;
            let mut frame = Frame::in_module(
                target,
                thread,
                Default::default(),
                self.watcher.modules(thread.space),
            );
            frame.test = self.tests.of(frame.target(), thread.id);
            let mut open = self.pad_state.logs.open.remove(&thread.id).unwrap_or_default();
            let (pad_state, dispatcher) = (&mut self.pad_state, &mut self.dispatcher);
            let mut judge = Judge { pad_state, dispatcher, log: &log, frame, open: &mut open };
            for record in records {
                if judge.pad_state.logs.is_out_of_time(&mut asked) {
                    break;
                }
                log.split(record, &mut passages);
                judge.record(record, &passages);
                judged += 1;
            }
            self.pad_state.logs.open.extend((!open.is_empty()).then_some((thread.id, open)));
        }
        if judged < log.records.len() {
            self.give_up_on(&log, &log.records[judged..]);
        }
        self.dispatcher.now = log.now.map(time);
        if !log.is_partial {
            self.clear_up_dropped_lanes(target);
        }
        self.pad_state.logs.log = Some(log);
        self.dispatcher.settle(&mut self.watcher);
    }

    /// Doubts the checks whose `records` will never be judged.
    fn give_up_on(&mut self, log: &Log, records: &[Record]) {
        let (mut checks, mut passages) = (BTreeSet::new(), Vec::new());
        for record in records {
            log.split(record, &mut passages);
            for passage in &passages {
                let Some(served) = self.pad_state.served.get(passage.lane) else {
                    return self.dispatcher.doubt_all(DAMAGED);
                };
                checks.insert(served.subscriber.check);
            }
        }
        checks.iter().for_each(|&check| self.dispatcher.doubt(check, UNJUDGED));
        // Their ends may be among the records, so they must not become overdue.
        let PadState { logs, served, .. } = &mut self.pad_state;
        for open in logs.open.values_mut() {
            let lost =
                open.iter_mut().filter(|it| checks.contains(&served[it.lane].subscriber.check));
            self.dispatcher.unfinished(lost.filter_map(|it| it.followed.take()), Unfinished::Open);
        }
    }
}

/// Judges the records of one thread.
struct Judge<'a, 'log> {
    pad_state: &'a mut PadState,
    dispatcher: &'a mut Dispatcher,
    log: &'log Log,
    frame: Frame<'log>,
    open: &'a mut Vec<Open>,
}

impl Judge<'_, '_> {
    fn record(&mut self, record: &Record, mut passages: &[Passage]) {
        self.frame.time = Some(Some(time(record.time)));
        let served = &self.pad_state.served;
        if passages.iter().any(|passage| served.get(passage.lane).is_none_or(|it| !it.lane.logs()))
        {
            return self.dispatcher.doubt_all(DAMAGED);
        }
        while let [first, rest @ ..] = passages {
            let node = |passage: &Passage| self.pad_state.served[passage.lane].place.node;
            passages = match first.exit {
                Some(exit) => {
                    self.leave(first, exit);
                    rest
                }
                None => {
                    let others =
                        rest.iter().take_while(|it| it.exit.is_none() && node(it) == node(first));
                    let (together, rest) = passages.split_at(1 + others.count());
                    self.enter(together);
                    rest
                }
            };
        }
    }

    /// One entering of one node, with a passage for each watch that it has not been kept from.
    fn enter(&mut self, passages: &[Passage]) {
        let PadState { served, logs, outdated, .. } = &mut *self.pad_state;
        logs.wanted.clear();
        for (index, passage) in passages.iter().enumerate() {
            let Served { subscriber, unwanted, place, .. } = &mut served[passage.lane];
            if self.dispatcher.check(subscriber.check).monitor.wants(subscriber.watch) {
                *unwanted = 0;
                logs.wanted.push(index);
                continue;
            }
            *unwanted += 1;
            let is_needless =
                || !self.dispatcher.check(subscriber.check).may_want_code(subscriber.watch);
            if unwanted.is_multiple_of(MOST_UNWANTED) && is_needless() {
                let space = self.frame.space();
                outdated.insert((space, place.node));
                self.frame.target().pads().into_iter().for_each(|pads| pads.ask_for_stops(space));
            }
        }
        let (serial, mut wanted) = (self.dispatcher.next_serial(), &logs.wanted[..]);
        for (index, passage) in passages.iter().enumerate() {
            let Served { subscriber, place, duty, .. } = &served[passage.lane];
            if !duty.exits.is_empty() {
                self.open.push(Open { lane: passage.lane, frame: passage.frame, followed: None });
            }
            if let Some(later) = wanted.strip_prefix(&[index]) {
                wanted = later;
                let check_of = |&index: &usize| served[passages[index].lane].subscriber.check;
                let is_last = later.first().map(check_of) != Some(subscriber.check);
                (self.frame.logged, self.frame.bias) =
                    (Some(self.log.readings(passage)), place.bias);
                let (node, frame, probe) = (&*subscriber.node, &mut self.frame, duty.entry);
                let visit =
                    &mut Visit { node, frame, probe, saved: &[], threw: false, serial, is_last };
                let open = self.open.last_mut().filter(|_| !duty.exits.is_empty());
                let follow = |followed| {
                    if let Some(open) = open {
                        open.followed = Some(followed);
                    }
                };
                self.dispatcher.enter(subscriber, visit, follow, drop);
            }
        }
    }

    fn leave(&mut self, passage: &Passage, exit: usize) {
        let Served { place, duty, .. } = &self.pad_state.served[passage.lane];
        let latest = self.open.iter().rposition(|open| open.lane == passage.lane);
        let (Some(latest), Some(&probe)) = (latest, duty.exits.get(exit)) else {
            return self.dispatcher.doubt_all(DAMAGED);
        };
        if let Some(followed) = self.open.remove(latest).followed {
            (self.frame.logged, self.frame.bias) = (Some(self.log.readings(passage)), place.bias);
            self.dispatcher.leave(followed, &mut self.frame, probe, Exit::Left);
        }
    }
}
