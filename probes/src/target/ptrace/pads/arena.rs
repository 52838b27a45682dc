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

use super::lifeline::{self, Lifeline};
use crate::pad::{AREA_SIZE, Counts, Lane, Open, check};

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
    lifeline: Option<Lifeline>,
    free: RefCell<Vec<usize>>,
    /// Every lane that has run in it, by id.
    pub lanes: RefCell<BTreeMap<usize, Rc<Lane>>>,
}

impl Arena {
    /// A process that `outlives_us` gets a lifeline.
    pub fn new(file: &File, address: u64, size: u64, outlives_us: bool) -> io::Result<Rc<Self>> {
        let memory = Arc::new(MmapRaw::map_raw(file)?);
        if memory.len() as u64 != size {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let free = RefCell::new((1..memory.len() / AREA_SIZE).rev().collect());
        let lifeline = outlives_us.then(|| Lifeline::hold(memory.clone())).transpose()?;
        Ok(Rc::new(Self { address, memory, lifeline, free, lanes: RefCell::default() }))
    }

    /// Where the target has the word of the lifeline.
    pub fn lifeline(&self) -> Option<u64> {
        self.lifeline.as_ref().map(|_| self.address + lifeline::OFFSET as u64)
    }

    pub fn size(&self) -> u64 {
        self.memory.len() as u64
    }

    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size()
    }
}

/// One thread's part of an arena.
pub struct Area {
    arena: Rc<Arena>,
    index: usize,
    /// For a thread that shares the first area: what we keep for it, out of its sight.
    private: Option<MmapRaw>,
    /// Whether it stays closed, whatever else is asked.
    is_muted: Cell<bool>,
}

impl Area {
    pub fn new(arena: &Rc<Arena>) -> Option<Self> {
        let index = arena.free.borrow_mut().pop();
        let private = index.is_none().then(|| MmapMut::map_anon(AREA_SIZE)).transpose().ok()?;
        let (index, private) = (index.unwrap_or(0), private.map(MmapRaw::from));
        let area = Self { arena: arena.clone(), index, private, is_muted: Cell::new(false) };
        area.set_open(true);
        Some(area)
    }

    pub fn address(&self) -> u64 {
        self.arena.address + (self.index * AREA_SIZE) as u64
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the area lies within the mapping, which is aligned to a page and lives as long
        // as `self`. Atomics may be changed by the target at any time.
        unsafe {
            let memory = self.private.as_ref().unwrap_or(&self.arena.memory);
            let start = memory.as_ptr().add(self.index * AREA_SIZE);
            std::slice::from_raw_parts(start.cast(), AREA_SIZE / 8)
        }
    }

    pub fn set_muted(&self, muted: bool) {
        self.is_muted.set(muted);
        self.set_open(!muted);
    }

    pub fn set_open(&self, open: bool) {
        let open = open && !self.is_muted.get();
        self.words()[0].store(if open { check::OPEN as u64 } else { 0 }, Ordering::Relaxed);
    }

    pub fn for_each_lane(&self, mut visit: impl FnMut(&Lane, &[AtomicU64])) {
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
        self.for_each_lane(|lane, words| open.extend(lane.take_open(words)));
        open
    }

    /// The area of a child, which is inside the same executions but has counted nothing.
    pub fn fork(&self) -> Option<Self> {
        let child = Self::new(&self.arena)?;
        self.for_each_lane(|lane, words| {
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
