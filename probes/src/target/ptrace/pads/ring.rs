//! Reads the ring to which one thread logs, while that thread may be running.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::pad::lane::{LARGEST_RING, LOGGED, RING, RING_MASK, ROOM_UNTIL};
use crate::pad::log::{LONGEST_RECORD, Log, RECORD_HEADER, Record, TIMED};
use crate::target::{Thread, Time};

/// A busy thread touches all of its ring, so only the first few areas have a large one.
const LARGE_RINGS: usize = 16;
const SMALL_RING: usize = LARGEST_RING / 8;

pub struct Ring {
    /// In bytes.
    size: u64,
    /// How many bytes have been taken out.
    taken: Cell<u64>,
}

impl Ring {
    /// That of the area with this index.
    pub fn new(index: usize) -> Self {
        let size = if index <= LARGE_RINGS { LARGEST_RING } else { SMALL_RING };
        Self { size: size as u64, taken: Cell::new(0) }
    }

    /// Empties it, before its thread first runs.
    pub fn begin(&self, area: &[AtomicU64]) {
        area[LOGGED].store(0, Ordering::Relaxed);
        area[RING_MASK].store(self.size - 1, Ordering::Relaxed);
        self.free_until(area, 0);
    }

    fn free_until(&self, area: &[AtomicU64], taken: u64) {
        self.taken.set(taken);
        let last = taken.wrapping_add(self.size - LONGEST_RECORD as u64);
        area[ROOM_UNTIL].store(last, Ordering::Release);
    }

    pub fn is_empty(&self, area: &[AtomicU64]) -> bool {
        area[LOGGED].load(Ordering::Acquire) == self.taken.get()
    }

    pub fn is_full(&self, area: &[AtomicU64]) -> bool {
        area[LOGGED].load(Ordering::Acquire) > area[ROOM_UNTIL].load(Ordering::Relaxed)
    }

    /// Moves the records up to the stamp `until` to `log`, and says how many hundredths of the
    /// ring they were. `counter` reads the processor's counter.
    pub fn take(
        &self,
        area: &[AtomicU64],
        thread: Thread,
        (until, counter): (u64, fn() -> u64),
        log: &mut Log,
    ) -> u64 {
        let (first, logged) = (self.taken.get(), area[LOGGED].load(Ordering::Acquire));
        if first == logged {
            return 0;
        }
        // No record is of the future, unless the counter was set back while the machine slept.
        let (now, mut taken) = (counter(), first);
        let read = |word: &AtomicU64| word.load(Ordering::Relaxed);
        while taken != logged {
            let words = &area[(RING + (taken & (self.size - 1)) as usize) / 8..];
            let (header, stamp, left) =
                (read(&words[0]), read(&words[1]), logged.wrapping_sub(taken));
            let length = header & !TIMED;
            let lengths = 8 * RECORD_HEADER as u64..=left.min(LONGEST_RECORD as u64);
            if left > self.size || !lengths.contains(&length) || !length.is_multiple_of(8) {
                log.damaged.push(thread.space);
                taken = logged;
            } else if until < stamp && stamp <= now {
                break;
            } else {
                let start = log.words.len();
                log.words.extend(words[RECORD_HEADER..length as usize / 8].iter().map(read));
                let (items, is_timed) = (start..log.words.len(), header & TIMED != 0);
                let (time, stamp, spent) = (Time::default(), stamp.min(until), read(&words[2]));
                log.records.push(Record { thread, time, stamp, is_timed, spent, items });
                taken = taken.wrapping_add(length);
            }
        }
        self.free_until(area, taken);
        taken.wrapping_sub(first).min(self.size) * 100 / self.size
    }
}
