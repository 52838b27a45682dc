//! Gathers the logs of all threads into one, in the order in which things happened.
//!
//! Records are ordered by the processors' time-stamp counter, which Linux keeps in step wherever it
//! offers that as a clock. A gathering reads the counter first, and takes no later record. Whatever
//! led to a record that it takes was logged before that reading, so it is taken too. A record that
//! is still being written can have led to nothing, since its instruction has yet to run.

use std::collections::{BTreeMap, VecDeque};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use nix::libc;

use super::super::PtraceTarget;
use super::super::error::Result;
use super::super::news::{News, POLLING_TIME};
use super::super::sigtrap::TRAP;
use super::super::sys::{self, Tid};
use super::super::task::State;
use super::meter::{self, counter};
use crate::pad::{Lane, Log, Record};
use crate::target::{SpaceId, Stop, ThreadId, Time};

/// The bounds of the time between two gatherings. It aims at rings that are an eighth full.
const SHORTEST_PERIOD: Duration = Duration::from_micros(25);
const LONGEST_PERIOD: Duration = Duration::from_millis(20);

/// What one record may cost its thread beyond the time in the check, since we read the same memory.
const COST_OF_RECORD: Duration = Duration::from_nanos(250);

/// For how many threads it is remembered when they ended.
const MOST_ENDS: usize = 64;

pub fn are_counters_in_step() -> bool {
    const CLOCKS: &str = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
    static ANSWER: OnceLock<bool> = OnceLock::new();
    let has_counter = |clocks: String| clocks.split_whitespace().any(|clock| clock == "tsc");
    *ANSWER.get_or_init(|| std::fs::read_to_string(CLOCKS).is_ok_and(has_counter))
}

/// Whether the thread could keep us from its processor for as long as it likes.
fn is_real_time(tid: Tid) -> bool {
    // SAFETY: no argument is a pointer.
    let policy = unsafe { libc::sched_getscheduler(tid) } & !libc::SCHED_RESET_ON_FORK;
    ![libc::SCHED_OTHER, libc::SCHED_BATCH, libc::SCHED_IDLE].contains(&policy)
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
        self.instant + self.duration(later, stamp.saturating_sub(self.stamp))
    }

    /// How long so many ticks last, but no longer than until the `later` moment.
    fn duration(self, later: Self, ticks: u64) -> Duration {
        let share = (ticks as f64 / later.stamp.saturating_sub(self.stamp).max(1) as f64).min(1.0);
        let span = (later.instant - self.instant).as_nanos() as f64;
        Duration::from_nanos((span * share) as u64)
    }
}

/// The most ticks that all threads together can have spent in checks between two timed records.
///
/// A thread's timed records divide its time into stretches, and it is known what it spent in each.
/// Any other thread may have waited for it, so each span is charged with all stretches that it touches.
#[derive(Default)]
struct Spending {
    /// By thread, of those with timed records: what it spends in the stretch that it is in.
    stretches: BTreeMap<ThreadId, u64>,
    /// The sum of that over all threads.
    of_all: u64,
}

impl Spending {
    /// Takes in one thread, with the readings of its meter before and after its `records`. Makes each
    /// record's `spent` that of the stretch which follows it, and says whether any is timed.
    fn add(&mut self, records: &mut [Record], (first, mut next): (u64, u64)) -> bool {
        let mut thread = None;
        for record in records.iter_mut().rev().filter(|record| record.is_timed) {
            let following = meter::between(record.spent, next);
            next = std::mem::replace(&mut record.spent, following);
            thread = Some(record.thread.id);
        }
        let spent = meter::between(first, next);
        self.of_all += spent;
        self.stretches.extend(thread.map(|thread| (thread, spent)));
        thread.is_some()
    }

    /// What to charge to the span that ends with `record`, which is the next in the order of time.
    fn until(&mut self, record: &Record) -> u64 {
        let ended = self.stretches.insert(record.thread.id, record.spent).unwrap_or(0);
        let next = self.of_all - ended + record.spent;
        std::mem::replace(&mut self.of_all, next)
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
    /// The latest gathering. There is none until a lane logs or is timed.
    latest: Option<Moment>,
    period: Duration,
    /// Whether checks time themselves.
    pub(super) is_timed: bool,
    forks: Vec<Fork>,
    /// The spaces of the latest threads that have ended, and when that was.
    ends: VecDeque<(SpaceId, Time)>,
}

impl Logs {
    pub fn note_fork_told(&mut self, child: Tid) {
        self.forks.retain(|fork| fork.child != child);
    }
}

impl PtraceTarget {
    /// To be called before a lane first runs.
    pub(super) fn expect_logs_of(&mut self, lane: &Lane) {
        if self.logs.is_timed {
            self.time_with_logs();
            self.clock.clock.keep_past();
        } else if !lane.logs() {
            return;
        }
        self.logs.latest.get_or_insert_with(Moment::now);
        self.logs.period = SHORTEST_PERIOD;
    }

    /// A thread that is to outlive us and has ever had such a `mask` does not trap for a full ring.
    pub(super) fn mind_mask(&mut self, tid: Tid, mask: u64) {
        if !self.launched && mask & TRAP != 0 {
            self.area(tid).inspect(|area| area.set_waiting(!is_real_time(tid)));
        }
    }

    /// Empties the rings. Gives the time up to which they are empty, if checks are timed.
    fn gather_logs(&mut self) -> Option<Time> {
        let before = self.logs.latest?;
        if self.logs.is_timed {
            let (areas, now) = (self.tasks.values().filter_map(|it| it.area.as_ref()), counter());
            areas.for_each(|area| area.meter.begin_gathering(area.words(), now));
        }
        let (now, log) = (Moment::now(), &mut self.logs.gathered);
        let (known, mut fullest, mut spending) = (log.records.len(), 0, Spending::default());
        for (&tid, task) in &self.tasks {
            let (Some(area), start) = (&task.area, log.records.len()) else { continue };
            if area.waits() && !area.ring.is_empty(area.words()) {
                area.set_waiting(!is_real_time(tid));
                // It has outrun us. Halted, it does not spin while its log is judged.
                if task.state == State::Running && area.ring.is_full(area.words()) {
                    // That fails only if the thread is gone.
                    let _ = sys::interrupt(tid);
                }
            }
            let thread = super::super::thread(tid, task.space);
            fullest = fullest.max(area.ring.take(area.words(), thread, (now.stamp, counter), log));
            let own = &mut log.records[start..];
            if self.logs.is_timed {
                let readings = (area.meter.earlier(), meter::at_most(area.words()));
                if spending.add(own, readings) {
                    self.clock.mind(tid);
                }
            }
            // A thread's own order stands, even if its processors disagree by a few ticks.
            let mut latest = before.stamp.saturating_add(1).min(now.stamp);
            for record in own {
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
                let in_checks = before.duration(now, spending.until(record));
                let lost = delays + std::mem::take(&mut cost) + in_checks;
                record.time = self.clock.clock.read_at(before.towards(now, record.stamp), lost);
            }
        }
        let lost = delays + cost + before.duration(now, spending.of_all);
        Some(self.clock.clock.read_at(now.instant, lost))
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

    /// The thread has ended or is let go, and its area is about to go.
    pub(super) fn keep_log_of(&mut self, tid: Tid) {
        self.logs.note_fork_told(tid);
        let Some(task) = self.tasks.get(&tid) else { return };
        let (space, area) = (task.space, task.area.as_ref());
        if self.logs.is_timed && task.state != State::Exiting {
            area.inspect(|area| meter::end_check(area.words()));
            // It may have come to its end while we were judging.
            let unheard = self.timekeeper.stopped_for(tid);
            let Some(now) = self.gather_logs() else { return };
            let of_sibling = self.logs.ends.iter().find(|end| end.0 == space).map(|end| end.1.most);
            let most = now.most.saturating_sub(unheard).max(of_sibling.unwrap_or_default());
            self.logs.ends.truncate(MOST_ENDS);
            self.logs.ends.push_front((space, Time { most, ..now }));
        } else if area.is_some_and(|area| !area.ring.is_empty(area.words())) {
            self.gather_logs();
        }
    }

    /// When the last thread of these spaces ended, if none is left. The time that it takes to judge
    /// their last records is no silence of theirs.
    fn end_of(&self, spaces: &dyn Fn(SpaceId) -> bool) -> Option<Time> {
        let &(_, end) = self.logs.ends.iter().find(|&&(space, _)| spaces(space))?;
        let mut living = self.tasks.values().filter(|task| task.state != State::Exiting);
        (!living.any(|task| spaces(task.space))).then_some(end)
    }

    pub(super) fn hand_over_log(&mut self, spaces: &dyn Fn(SpaceId) -> bool, log: &mut Log) {
        log.records.clear();
        log.words.clear();
        let now = self.gather_logs().map(|now| self.end_of(spaces).unwrap_or(now));
        let Logs { gathered, forks, .. } = &mut self.logs;
        let until = forks.first().map_or(u64::MAX, |fork| fork.stamp);
        let mut latest = None;
        gathered.move_out(log, |&Record { stamp, thread, .. }| {
            latest.take_if(|(space, _)| *space != thread.space);
            stamp <= until && latest.get_or_insert_with(|| (thread.space, spaces(thread.space))).1
        });
        (log.now, log.is_partial) = (forks.first().map_or(now, |it| it.time), !forks.is_empty());
        log.damaged = gathered.damaged.extract_if(.., |&mut space| spaces(space)).collect();
    }

    /// News of any thread, unless the logs are due first. If they hold anything, that is reported.
    pub(in super::super) fn wait_beside_logs(&mut self) -> Result<Option<News>> {
        if self.heed_limits()? {
            return Ok(None);
        }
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
