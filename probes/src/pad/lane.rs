//! A lane is one watch's conditions at one node, with a place of its own in each thread's area.
//!
//! That place holds counters, and a stack of records: one for each execution that is open, with
//! its frame and its `old` values. Frames only get deeper along the stack. The record at the bottom
//! has the deepest frame that the tracer follows itself. Memory that is all zero is an empty lane.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::assembler::{TEMPORARIES, temporary_word};
use super::expression::{Class, Compiler};
use super::{Obstacle, check};
use crate::address::{Address, LoadBias};
use crate::machine::FrameRule;
use crate::plan::{EntryState, Expr};

/// The bytes that each thread has. Only those that lanes use take up memory.
pub const AREA_SIZE: usize = 512 * 1024;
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

/// What a lane checks.
#[derive(Clone, Debug)]
pub struct Conditions {
    /// The bias of the module that holds the node.
    pub bias: LoadBias,
    /// Where the node is entered.
    pub entry: Point,
    /// An execution for which this is false is passed over.
    pub when: Option<Expr>,
    /// Whether any other execution is left to the tracer, so that nothing below applies.
    pub only_filters: bool,
    /// What must hold on entering.
    pub pre: Option<Expr>,
    /// If executions are followed, lists of slots to fill on entering. Exits read the first.
    pub saved: Option<Vec<Vec<Expr>>>,
    /// Where the node is left, with what must hold there.
    pub exits: Vec<(Point, Option<Expr>)>,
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
    pub(super) classes: Vec<Vec<Class>>,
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
        for slots in conditions.saved.iter().flatten() {
            let mut compiler = Compiler::new(0);
            (compiler.bias, compiler.entering) = (conditions.bias, true);
            for slot in slots {
                let class = compiler.value(slot)?;
                compiler.slots.classes.push(class);
            }
            classes.push(compiler.slots.classes);
        }
        // The first word of an area says whether it is open, and the temporaries follow.
        let start = temporary_word(TEMPORARIES) + self.words;
        let lane = Rc::new(Lane { id: self.count, start, conditions, classes });
        if (lane.start + lane.words()) * 8 > AREA_SIZE {
            return Err("there are too many pads");
        }
        for address in lane.addresses() {
            check::compile(address, std::slice::from_ref(&lane), None)?;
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
        let exits = self.conditions.exits.iter().map(|(point, _)| point.address);
        std::iter::once(self.conditions.entry.address).chain(exits)
    }

    /// Whether it follows executions to their exits.
    pub fn follows(&self) -> bool {
        self.conditions.saved.is_some()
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
        place[RECORDS..].chunks_exact(size).skip(1).take(depth).map(move |record| {
            let mut slots = record[SLOTS..].iter().map(read);
            let state = |classes: &Vec<Class>| {
                let values = classes.iter().zip(&mut slots);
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
