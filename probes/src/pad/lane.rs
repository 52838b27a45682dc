//! A lane is one watch's conditions at one node, with a place of its own in each thread's area.
//!
//! That place holds counters, and a stack of records: one for each execution that is open, with
//! its frame and its `old` values. Frames only get deeper along the stack. The record at the bottom
//! has the deepest frame that the tracer follows itself. Memory that is all zero is an empty lane.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::assembler::{TEMPORARIES, temporary_word};
use super::expression::{Class, Compiler};
use super::log::LONGEST_RECORD;
use super::{Obstacle, check};
use crate::address::{Address, LoadBias};
use crate::machine::FrameRule;
use crate::plan::{EntryPlan, EntryState, Expr};

/// The bytes that each thread has. Only those that are used take up memory.
pub const AREA_SIZE: usize = 1024 * 1024;
/// The most bytes of its ring. A record that starts near the end runs on past it.
pub const LARGEST_RING: usize = AREA_SIZE / 2;
/// Where in the area the ring starts, and the lanes end.
pub const RING: usize = AREA_SIZE - LARGEST_RING - LONGEST_RECORD.next_power_of_two();

/// Words of an area, after the one that says whether it is open and the temporaries: how many bytes
/// have been logged, the most at which a record still has room, and the size of the ring less one.
pub const LOGGED: usize = temporary_word(TEMPORARIES);
pub const ROOM_UNTIL: usize = LOGGED + 1;
pub const RING_MASK: usize = LOGGED + 2;
/// Set by a check that has given up for want of a rule for its backtrace.
pub const LACKS_CALLER: usize = LOGGED + 3;
/// The ticks of the processor's counter that the thread has spent in checks, if those are timed.
/// A check takes the counter off, made odd, as it begins, and adds it as it ends. So the word is odd
/// while a check is under way.
pub const SPENT: usize = LOGGED + 4;
/// Unless this is zero, a check waits for room in the ring, rather than give up.
pub const WAITS: usize = LOGGED + 5;
/// A robust futex of the tracer's, and then its link to the next.
pub const LIFELINE: usize = LOGGED + 6;
const FIRST_LANE: usize = LIFELINE + 2;

/// The records of one lane. Deeper recursion hands them to the tracer.
pub(super) const DEPTH: usize = 64;

/// Words of a lane: how many bytes of records are in use, then the counters.
pub(super) const TOP: usize = 0;
pub(super) const ENTERED: usize = 1;
pub(super) const LEFT: usize = 2;
/// How far behind each counter the tracer keeps the value that it last saw.
const SEEN: usize = 2;
pub(super) const RECORDS: usize = 5;

/// Words of a record: its frame with all bits flipped, the counter of enterings, the `old` values.
pub(super) const FRAME: usize = 0;
pub(super) const NUMBER: usize = 1;
pub(super) const SLOTS: usize = 2;

/// An instruction before which a check runs.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// Where it is loaded.
    pub address: Address,
    /// Gives the frame's identity there.
    pub frame: FrameRule,
}

/// What a lane does with the executions that its `when` lets through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Leaves them to the tracer.
    Stop,
    /// Counts those in which every question is true.
    Count,
    /// Puts their answers in the thread's log.
    Log {
        /// Whether their time matters.
        is_timed: bool,
    },
}

/// A plan that a lane runs at a probe.
#[derive(Clone, Debug)]
pub struct Question {
    /// What the log calls it.
    pub index: usize,
    /// Yields the answer.
    pub plan: Expr,
    /// The truth for which the thread stops rather than log it, if the pad can tell.
    pub stops_if: Option<bool>,
    /// Whether the log must have what it has read, even where it has the answer.
    pub is_explained: bool,
}

/// A place at which a node is left.
#[derive(Clone, Debug)]
pub struct Exit {
    /// The instruction.
    pub point: Point,
    /// Whether the node ends with that instruction, rather than before it.
    pub is_return: bool,
    /// What is asked there.
    pub question: Option<Question>,
}

/// What a lane checks.
#[derive(Clone, Debug)]
pub struct Conditions {
    /// The same for all lanes of one node.
    pub node: usize,
    /// The bias of the module that holds the node.
    pub bias: LoadBias,
    /// How far that module's thread-locals lie from the thread pointer, if that is fixed.
    pub thread_block: Option<i64>,
    /// Where the node is entered.
    pub entry: Point,
    /// An execution for which this is false is passed over.
    pub when: Option<Expr>,
    /// What becomes of the others.
    pub work: Work,
    /// What is asked on entering.
    pub questions: Vec<Question>,
    /// If executions are followed, what each question of their end keeps. Exits read the first.
    pub saved: Option<Vec<(usize, EntryPlan)>>,
    /// Where they are left.
    pub exits: Vec<Exit>,
}

/// Executions in which nothing went wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Those that began.
    pub entered: u64,
    /// Those that were followed to an exit.
    pub left: u64,
}

/// An execution that was entered in a pad.
pub struct Open {
    /// The [`Lane::id`].
    pub lane: usize,
    /// Its frame.
    pub frame: Address,
    /// How many enterings its thread has counted in this lane since.
    pub age: u64,
    /// One for each list of [`Conditions::saved`].
    pub saved: Vec<EntryState>,
}

/// Conditions that are known to compile.
#[derive(Debug)]
pub struct Lane {
    id: usize,
    /// Its first word in an area.
    pub(super) start: usize,
    pub(super) conditions: Conditions,
    pub(super) classes: Vec<Vec<Option<Class>>>,
}

/// Gives each lane its id and its place.
#[derive(Default)]
pub struct Lanes {
    count: usize,
    words: usize,
}

impl Lanes {
    /// A new lane. Ids count up from zero.
    pub fn add(&mut self, conditions: Conditions) -> Result<Rc<Lane>, Obstacle> {
        let mut classes = Vec::new();
        for (_, plan) in conditions.saved.iter().flatten() {
            let mut compiler = Compiler::new(0);
            (compiler.bias, compiler.thread_block) = (conditions.bias, conditions.thread_block);
            compiler.entering = true;
            for slot in &plan.slots {
                let class = match conditions.work {
                    Work::Log { .. } => compiler.attempt(slot).and_then(Class::whole).ok(),
                    _ => Some(compiler.value(slot)?),
                };
                compiler.slots.classes.push(class);
            }
            if conditions.work == Work::Count && !plan.copies.is_empty() {
                return Err("`old` needs a copy of more than single values");
            }
            classes.push(compiler.slots.classes);
        }
        let start = FIRST_LANE + self.words;
        let lane = Rc::new(Lane { id: self.count, start, conditions, classes });
        if (lane.start + lane.words()) * 8 > RING {
            return Err("there are too many pads");
        }
        for address in lane.addresses() {
            check::compile(address, std::slice::from_ref(&lane), check::Shared::default())?;
        }
        self.count += 1;
        self.words += lane.words();
        Ok(lane)
    }
}

impl Lane {
    /// What tells it from the others.
    pub fn id(&self) -> usize {
        self.id
    }

    /// The instructions before which it has a check.
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        let exits = self.conditions.exits.iter().map(|exit| exit.point.address);
        std::iter::once(self.conditions.entry.address).chain(exits)
    }

    /// Whether it follows executions to their exits.
    pub fn follows(&self) -> bool {
        self.conditions.saved.is_some()
    }

    /// What it does.
    pub fn work(&self) -> Work {
        self.conditions.work
    }

    /// Whether it writes to the log.
    #[inline]
    pub fn logs(&self) -> bool {
        matches!(self.conditions.work, Work::Log { .. })
    }

    pub(super) fn record_words(&self) -> usize {
        SLOTS + self.classes.iter().map(Vec::len).sum::<usize>()
    }

    fn words(&self) -> usize {
        RECORDS + if self.follows() { (DEPTH + 1) * self.record_words() } else { 0 }
    }

    /// Its words in a thread's area.
    pub(crate) fn place<'a>(&self, area: &'a [AtomicU64]) -> &'a [AtomicU64] {
        &area[self.start..self.start + self.words()]
    }

    /// The thread may be running.
    pub(crate) fn take_counts(&self, area: &[AtomicU64]) -> Counts {
        let place = self.place(area);
        let [left, entered] = [LEFT, ENTERED].map(|counter| {
            let now = place[counter].load(Ordering::Acquire);
            now.saturating_sub(place[counter + SEEN].swap(now, Ordering::Relaxed))
        });
        Counts { entered, left }
    }

    pub(crate) fn take_open(&self, area: &[AtomicU64]) -> impl Iterator<Item = Open> {
        let (place, size) = (self.place(area), self.record_words());
        let read = |word: &AtomicU64| word.load(Ordering::Relaxed);
        let depth = place[TOP].swap(0, Ordering::Relaxed) as usize / (8 * size);
        // The tracer knows those of a lane that logs.
        let depth = if self.logs() { 0 } else { depth };
        place[RECORDS..].chunks_exact(size).skip(1).take(depth).map(move |record| {
            let mut slots = record[SLOTS..].iter().map(read);
            let state = |classes: &Vec<Option<Class>>| {
                let values = classes.iter().flatten().zip(&mut slots);
                values.map(|(class, bits)| Ok(class.scalar(bits))).collect::<Vec<_>>().into()
            };
            Open {
                lane: self.id,
                frame: Address(!read(&record[FRAME])),
                age: read(&place[ENTERED]).saturating_sub(read(&record[NUMBER])),
                saved: self.classes.iter().map(state).collect(),
            }
        })
    }

    pub(crate) fn set_followed(&self, area: &[AtomicU64], deepest: Option<Address>) {
        if let Some(bottom) = self.place(area).get(RECORDS + FRAME) {
            bottom.store(deepest.map_or(0, |frame| !frame.0), Ordering::Release);
        }
    }
}
