//! Gathers the logs of all threads into one, in the order in which things happened.
//!
//! Records are ordered by the processors' time-stamp counter, which Linux keeps in step wherever it
//! offers that as a clock. A gathering reads the counter first, and takes no later record. Whatever
//! led to a record that it takes was logged before that reading, so it is taken too. A record that
//! is still being written can have led to nothing, since its instruction has yet to run.

use std::arch::x86_64::{_mm_lfence, _rdtsc};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::super::PtraceTarget;
use super::super::error::Result;
use super::super::news::{News, POLLING_TIME};
use super::super::proc;
use super::super::sys::Tid;
use crate::pad::{Lane, Log, Record, Work};
use crate::target::{SpaceId, Stop, ThreadId, Time};

/// The bounds of the time between two gatherings. It aims at rings that are an eighth full.
const SHORTEST_PERIOD: Duration = Duration::from_micros(25);
const LONGEST_PERIOD: Duration = Duration::from_millis(20);

/// What logging one record may cost its thread, with room to spare.
const COST_OF_RECORD: Duration = Duration::from_nanos(250);

pub fn are_counters_in_step() -> bool {
    const CLOCKS: &str = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
    static ANSWER: OnceLock<bool> = OnceLock::new();
    let has_counter = |clocks: String| clocks.split_whitespace().any(|clock| clock == "tsc");
    *ANSWER.get_or_init(|| std::fs::read_to_string(CLOCKS).is_ok_and(has_counter))
}

fn counter() -> u64 {
    // SAFETY: every x86-64 processor has these instructions, and they touch no memory.
    unsafe {
        _mm_lfence();
        let ticks = _rdtsc();
        _mm_lfence();
        ticks
    }
}

/// One moment, by the counter and by the wall clock.
#[derive(Clone, Copy)]
struct Moment {
    stamp: u64,
    instant: Instant,
}

impl Moment {
    fn now() -> Self {
        /// We were interrupted if reading the clock took more ticks than this.
        const QUICK: u64 = 1000;
        let read = || {
            let (before, instant, stamp) = (counter(), Instant::now(), counter());
            (stamp.wrapping_sub(before), Self { stamp, instant })
        };
        let quick = (0..8).map(|_| read()).find(|&(ticks, _)| ticks < QUICK);
        quick.unwrap_or_else(read).1
    }

    /// The wall clock at `stamp`, which is taken to lie between this moment and a `later` one.
    fn towards(self, later: Self, stamp: u64) -> Instant {
        let ticks = |stamp: u64| stamp.saturating_sub(self.stamp) as f64;
        let share = (ticks(stamp) / ticks(later.stamp).max(1.0)).min(1.0);
        let span = (later.instant - self.instant).as_nanos() as f64;
        self.instant + Duration::from_nanos((span * share) as u64)
    }
}

/// A new process that the caller has yet to deal with. It inherits nothing that was logged later.
struct Fork {
    child: Tid,
    stamp: u64,
    time: Option<Time>,
}

#[derive(Default)]
pub struct Logs {
    /// What has been gathered, and not handed over yet.
    gathered: Log,
    /// The latest gathering. There is none until a lane logs.
    latest: Option<Moment>,
    period: Duration,
    is_timed: bool,
    forks: Vec<Fork>,
}

impl Logs {
    pub fn note_fork_told(&mut self, child: Tid) {
        self.forks.retain(|fork| fork.child != child);
    }
}

impl PtraceTarget {
    /// To be called before a lane first runs.
    pub(super) fn expect_logs_of(&mut self, lane: &Lane) {
        let Work::Log { is_timed } = lane.work() else { return };
        if is_timed && !self.logs.is_timed {
            self.gather_logs();
            self.logs.is_timed = true;
            self.clock.clock.keep_past();
        }
        self.logs.latest.get_or_insert_with(Moment::now);
        self.logs.period = SHORTEST_PERIOD;
    }

    /// Empties the rings. Gives the time up to which they are empty, if any lane is timed.
    fn gather_logs(&mut self) -> Option<Time> {
        let before = self.logs.latest?;
        let (now, log) = (Moment::now(), &mut self.logs.gathered);
        let (known, mut fullest) = (log.records.len(), 0);
        for (&tid, task) in &self.tasks {
            let (Some(area), start) = (&task.area, log.records.len()) else { continue };
            let thread = super::super::thread(tid, task.space);
            fullest = fullest.max(area.ring.take(area.words(), thread, (now.stamp, counter), log));
            if self.logs.is_timed && log.records[start..].iter().any(|record| record.is_timed) {
                self.clock.mind(tid);
            }
            // A thread's own order stands, even if its processors disagree by a few ticks.
            let mut latest = before.stamp.saturating_add(1).min(now.stamp);
            for record in &mut log.records[start..] {
                latest = latest.max(record.stamp);
                record.stamp = latest;
            }
        }
        let new = &mut log.records[known..];
        new.sort_by_key(|record| record.stamp);
        self.logs.latest = Some(now);
        self.logs.period = match fullest {
            25.. => self.logs.period / 4,
            ..6 if now.instant - before.instant >= self.logs.period => self.logs.period * 2,
            _ => self.logs.period,
        }
        .clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        if !self.logs.is_timed {
            return None;
        }
        // Nothing tells when the delays were, so each span between two readings may hold them all.
        let (delays, mut cost) = (self.clock.take_delays(), Duration::ZERO);
        for record in new {
            cost += COST_OF_RECORD;
            if record.is_timed {
                let lost = delays + std::mem::take(&mut cost);
                record.time = self.clock.clock.read_at(before.towards(now, record.stamp), lost);
            }
        }
        Some(self.clock.clock.read_at(now.instant, delays + cost))
    }

    /// Reads the clock. It cannot go back, so what has been logged gets its time first.
    pub(in super::super) fn time_with_logs(&mut self) -> Time {
        let gathered = self.logs.is_timed.then(|| self.gather_logs()).flatten();
        gathered.unwrap_or_else(|| self.clock.read())
    }

    /// The parent of `child` is about to go on, and the caller will hear of the child only later.
    pub(in super::super) fn hold_logs_back(&mut self, child: Tid) {
        let time = self.gather_logs();
        let stamp = self.logs.latest.map_or_else(counter, |latest| latest.stamp);
        self.logs.forks.push(Fork { child, stamp, time });
    }

    /// The thread's ring is about to go, and so is its name.
    pub(super) fn keep_log_of(&mut self, tid: Tid) {
        self.logs.note_fork_told(tid);
        let Some(area) = self.tasks.get(&tid).and_then(|task| task.area.as_ref()) else { return };
        if !area.ring.is_empty(area.words()) {
            self.gather_logs();
        }
        let (id, log) = (ThreadId(tid as u32), &mut self.logs.gathered);
        if !log.names.contains_key(&id) && log.records.iter().any(|record| record.thread.id == id) {
            log.names.extend(proc::name(tid).map(|name| (id, name)));
        }
    }

    pub(super) fn hand_over_log(&mut self, spaces: &dyn Fn(SpaceId) -> bool, log: &mut Log) {
        log.records.clear();
        log.words.clear();
        let now = self.gather_logs();
        let Logs { gathered, forks, is_timed, .. } = &mut self.logs;
        let until = forks.first().map_or(u64::MAX, |fork| fork.stamp);
        let mut latest = None;
        gathered.move_out(log, |&Record { stamp, thread, .. }| {
            latest.take_if(|(space, _)| *space != thread.space);
            stamp <= until && latest.get_or_insert_with(|| (thread.space, spaces(thread.space))).1
        });
        (log.now, log.is_partial) = (forks.first().map_or(now, |it| it.time), !forks.is_empty());
        log.damaged = gathered.damaged.extract_if(.., |&mut space| spaces(space)).collect();
        if *is_timed && !log.records.is_empty() {
            self.clock.clock.set_busy(true);
        }
    }

    /// News of any thread, unless the logs are due first. If they hold anything, that is reported.
    pub(in super::super) fn wait_beside_logs(&mut self) -> Result<Option<News>> {
        let Some(due) = self.logs.latest.map(|latest| latest.instant + self.logs.period) else {
            return self.wait().map(Some);
        };
        if Instant::now() + POLLING_TIME < due {
            self.timekeeper.ring_by(due);
            return self.wait().map(Some);
        }
        let news = self.poll_until(due)?;
        if news.is_none() {
            if self.logs.is_timed {
                self.clock.note_quiet();
            }
            self.gather_logs();
            let Log { records, damaged, .. } = &self.logs.gathered;
            self.reports
                .extend((!records.is_empty() || !damaged.is_empty()).then_some(Stop::Woken));
        }
        Ok(news)
    }
}
