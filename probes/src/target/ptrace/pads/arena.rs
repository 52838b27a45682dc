//! Memory that we share with the target, in which each thread has an area for its pads.
//!
//! A thread finds its area through `gs`, which Linux programs leave unused. Since we have the same
//! pages mapped, counts outlive a crash or an `exec`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapMut, MmapRaw};

use super::lifeline::Lifeline;
use super::meter::Meter;
use super::ring::Ring;
use crate::pad::callers::{TABLE_WORDS, Table};
use crate::pad::lane::{AREA_SIZE, LACKS_CALLER, SPENT, WAITS};
use crate::pad::{Counts, Lane, Open, check};

/// The word of the first area at which the rules for backtraces start, a page from its own words.
const CALLERS: usize = 512;

/// The size of an arena for a process that has so many threads now, and may get more.
///
/// The first area is never open. Threads that find no other share it, and stop at every probe.
pub fn size_for(threads: usize) -> u64 {
    ((threads + 255) * AREA_SIZE) as u64
}

/// Forked children inherit the mapping, and take their areas from it too.
pub struct Arena {
    /// Where the target has it.
    pub address: u64,
    memory: Arc<MmapRaw>,
    lifelines: Vec<Lifeline>,
    free: RefCell<Vec<usize>>,
    /// Every lane that has run in it, by id.
    lanes: RefCell<BTreeMap<usize, Rc<Lane>>>,
    /// Those of them that follow executions. Each takes so much room that they are few.
    following: RefCell<Vec<Rc<Lane>>>,
    has_callers: Cell<bool>,
}

impl Arena {
    /// A process that `outlives_us` gets a lifeline.
    pub fn new(file: &File, address: u64, size: u64, outlives_us: bool) -> io::Result<Rc<Self>> {
        let memory = Arc::new(MmapRaw::map_raw(file)?);
        if memory.len() as u64 != size {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let free = RefCell::new((1..memory.len() / AREA_SIZE).rev().collect());
        let lifelines = if outlives_us { Lifeline::hold_all(&memory)? } else { Vec::new() };
        let (lanes, following, has_callers) = Default::default();
        Ok(Rc::new(Self { address, memory, lifelines, free, lanes, following, has_callers }))
    }

    pub fn add(&self, lane: &Rc<Lane>) {
        if self.lanes.borrow_mut().insert(lane.id(), lane.clone()).is_none() && lane.follows() {
            self.following.borrow_mut().push(lane.clone());
        }
    }

    pub fn shared(&self, is_timed: bool) -> check::Shared {
        check::Shared {
            has_lifeline: !self.lifelines.is_empty(),
            is_timed,
            callers: self.address + 8 * CALLERS as u64,
        }
    }

    /// The table of rules for backtraces, to be added to.
    pub fn callers(&self) -> Table<'_> {
        self.has_callers.set(true);
        Table(&area_words(&self.memory, 0)[CALLERS..][..TABLE_WORDS])
    }

    pub fn forget_callers(&self) {
        if self.has_callers.get() {
            self.callers().clear();
            self.has_callers.set(false);
        }
    }

    pub fn size(&self) -> u64 {
        self.memory.len() as u64
    }

    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size()
    }
}

pub fn area_words(memory: &MmapRaw, index: usize) -> &[AtomicU64] {
    // SAFETY: the mapping is aligned to a page, and the words live no longer than it does. Atomics
    // may be changed by the target at any time.
    let all = unsafe { std::slice::from_raw_parts(memory.as_ptr().cast(), memory.len() / 8) };
    &all[index * AREA_SIZE / 8..][..AREA_SIZE / 8]
}

/// One thread's part of an arena.
pub struct Area {
    arena: Rc<Arena>,
    index: usize,
    /// For a thread that shares the first area: what we keep for it, out of its sight.
    private: Option<MmapRaw>,
    /// Whether it stays closed, whatever else is asked.
    is_muted: Cell<bool>,
    /// Whether it stays closed until its thread has stopped at a probe.
    owes_stop: Cell<bool>,
    pub ring: Ring,
    pub meter: Meter,
}

impl Area {
    pub fn new(arena: &Rc<Arena>) -> Option<Self> {
        let index = arena.free.borrow_mut().pop();
        let private = index.is_none().then(|| MmapMut::map_anon(AREA_SIZE)).transpose().ok()?;
        let (index, private) = (index.unwrap_or(0), private.map(MmapRaw::from));
        let (is_muted, owes_stop, meter) = Default::default();
        let ring = Ring::new(index);
        let area = Self { arena: arena.clone(), index, private, is_muted, owes_stop, ring, meter };
        area.words()[SPENT].store(0, Ordering::Relaxed);
        area.set_waiting(false);
        area.ring.begin(area.words());
        area.set_open(true);
        Some(area)
    }

    pub fn address(&self) -> u64 {
        self.arena.address + (self.index * AREA_SIZE) as u64
    }

    pub fn words(&self) -> &[AtomicU64] {
        area_words(self.private.as_ref().unwrap_or(&self.arena.memory), self.index)
    }

    pub fn set_muted(&self, muted: bool) {
        self.is_muted.set(muted);
        self.set_open(!muted);
    }

    pub fn set_open(&self, open: bool) {
        let open = open && !self.is_muted.get() && !self.owes_stop.get();
        self.words()[0].store(if open { check::OPEN as u64 } else { 0 }, Ordering::Relaxed);
    }

    /// Says whether the thread is to wait in its pad while its ring is full, rather than trap.
    pub fn set_waiting(&self, waits: bool) {
        self.words()[WAITS].store(waits.into(), Ordering::Relaxed);
    }

    pub fn waits(&self) -> bool {
        self.words()[WAITS].load(Ordering::Relaxed) != 0
    }

    /// Whether the lane has ever run in this arena.
    pub fn knows(&self, lane: &Lane) -> bool {
        self.arena.lanes.borrow().contains_key(&lane.id())
    }

    pub fn ask_for_stop(&self) {
        self.owes_stop.set(true);
        self.set_open(false);
    }

    /// Whether a check has lacked a rule for its backtrace since this was last asked.
    pub fn has_lacked_caller(&self) -> bool {
        self.words()[LACKS_CALLER].swap(0, Ordering::Relaxed) != 0
    }

    pub fn for_each_following(&self, mut visit: impl FnMut(&Lane, &[AtomicU64])) {
        self.arena.following.borrow().iter().for_each(|lane| visit(lane, self.words()));
    }

    fn for_each_lane(&self, mut visit: impl FnMut(&Lane, &[AtomicU64])) {
        self.arena.lanes.borrow().values().for_each(|lane| visit(lane, self.words()));
    }

    pub fn take_counts(&self, into: &mut Vec<(usize, Counts)>) {
        self.for_each_lane(|lane, words| {
            let counts = lane.take_counts(words);
            into.extend((counts != Counts::default()).then_some((lane.id(), counts)));
        });
    }

    pub fn take_open(&self) -> Vec<Open> {
        let mut open = Vec::new();
        self.owes_stop.set(false);
        self.for_each_following(|lane, words| open.extend(lane.take_open(words)));
        open
    }

    /// The area of a child, which is inside the same executions but has counted nothing.
    pub fn fork(&self) -> Option<Self> {
        let child = Self::new(&self.arena)?;
        self.for_each_following(|lane, words| {
            for (to, from) in lane.place(child.words()).iter().zip(lane.place(words)) {
                to.store(from.load(Ordering::Relaxed), Ordering::Relaxed);
            }
            lane.take_counts(child.words());
        });
        Some(child)
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        if self.private.is_some() {
            return;
        }
        self.for_each_lane(|lane, words| {
            lane.place(words).iter().for_each(|word| word.store(0, Ordering::Relaxed));
        });
        self.arena.free.borrow_mut().push(self.index);
    }
}
