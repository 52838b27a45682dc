//! The log in which pads leave what they have read, for the tracer to judge later.
//!
//! Each thread writes to a ring in its own area. One run of a check makes one record: its length,
//! a reading of the processor's counter, the thread's time in checks so far, and then items. Each
//! item is a header word and a payload.

use std::ops::Range;

use super::expression::Class;
use crate::address::Address;
use crate::machine::{Machine, ReadError, Register};
use crate::target::{SpaceId, Thread, Time};

/// The words before a record's items.
pub(crate) const RECORD_HEADER: usize = 3;
/// Added to a record's length, which is in bytes, if its time matters.
pub(crate) const TIMED: u64 = 1;
/// A check gives up rather than begin an item so many bytes into its record.
pub(super) const LAST_ITEM: usize = 8 * 1024;
/// That leaves room for the longest text and the longest backtrace.
pub(crate) const LONGEST_RECORD: usize = LAST_ITEM + 2 * 1024;

/// Stands for the address of the thread's block of thread-locals. It is the DWARF number of `fs.base`.
pub(super) const THREAD_BLOCK: Register = Register(58);

/// What an item says. Its header has this in the lowest bits, then the length of its payload in
/// words, and then a detail.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// The lane in the detail was entered. If it follows executions, the payload is the flipped frame.
    Enter,
    /// It was left, by the exit whose index is the payload.
    Leave,
    /// The readings that follow are those of the question in the detail.
    Question,
    /// The payload is the integer that a question yields. The detail holds its index, and whether it is signed.
    Answer,
    /// The payload is the register in the detail.
    Register,
    /// The payload is an address, and as many bytes from there as the detail says.
    Memory,
    /// The same for text that may end with a zero.
    Text,
    /// The rest of the record is the probe's address and the return addresses above it.
    Callers,
}

pub(super) const WORDS_SHIFT: u8 = 3;
pub(super) const DETAIL_SHIFT: u8 = 12;

impl Kind {
    pub fn header(self, words: usize, detail: usize) -> usize {
        detail << DETAIL_SHIFT | words << WORDS_SHIFT | self as usize
    }
}

/// The detail of an answer.
pub(super) fn answer_detail(question: usize, class: Class) -> usize {
    question << 1 | usize::from(class == Class::Signed)
}

struct Item<'a> {
    header: u64,
    payload: &'a [u64],
    /// Where the next one starts.
    end: usize,
}

impl<'a> Item<'a> {
    #[inline]
    fn at(words: &'a [u64], start: usize) -> Option<Self> {
        let header = *words.get(start)?;
        let end = start + 1 + ((header as usize % (1 << DETAIL_SHIFT)) >> WORDS_SHIFT);
        Some(Self { header, payload: words.get(start + 1..end)?, end })
    }

    #[inline]
    fn all(words: &'a [u64], start: usize) -> impl Iterator<Item = Self> {
        std::iter::successors(Self::at(words, start), |item| Self::at(words, item.end))
    }

    #[inline]
    fn is(&self, kind: Kind) -> bool {
        self.header % (1 << WORDS_SHIFT) == kind as u64
    }

    #[inline]
    fn detail(&self) -> usize {
        (self.header >> DETAIL_SHIFT) as usize
    }

    /// Fills `buffer` if the item has all that lies at `address`. With `is_padded`, a text is taken
    /// to be followed by zeros, since the interpreter reads it in blocks.
    fn read(&self, address: Address, buffer: &mut [u8], is_padded: bool) -> Option<()> {
        let is_memory = self.is(Kind::Memory) || self.is(Kind::Text);
        let (&start, words) = self.payload.split_first().filter(|_| is_memory)?;
        let byte = |index: usize| words.get(index / 8).map_or(0, |it| it.to_le_bytes()[index % 8]);
        let size = self.detail();
        let offset = usize::try_from(address.0.checked_sub(start)?).ok().filter(|&it| it < size)?;
        let has_ended = || is_padded && self.is(Kind::Text) && byte(size - 1) == 0;
        (offset + buffer.len() <= size || has_ended()).then(|| {
            for (index, to) in (offset..).zip(buffer) {
                *to = if index < size { byte(index) } else { 0 };
            }
        })
    }
}

/// What a thread has logged at one probe.
#[derive(Clone)]
pub struct Record {
    /// Who passed the probe.
    pub thread: Thread,
    /// When, if one of its lanes is timed.
    pub time: Time,
    /// The processor's counter, which orders the records of all threads.
    pub(crate) stamp: u64,
    pub(crate) is_timed: bool,
    /// If it is timed, the ticks that its thread had spent in checks by then.
    pub(crate) spent: u64,
    /// Its items among the words of the log.
    pub(crate) items: Range<usize>,
}

/// The records that have not been judged yet, oldest first.
#[derive(Default)]
pub struct Log {
    /// One for each run of a check.
    pub records: Vec<Record>,
    pub(crate) words: Vec<u64>,
    /// If checks are timed, the time up to which nothing is missing.
    pub now: Option<Time>,
    /// Whether later records are held back until a `fork` has been told.
    pub is_partial: bool,
    /// The spaces whose programs have overwritten records.
    pub damaged: Vec<SpaceId>,
}

/// One lane's part of a record.
pub struct Passage {
    /// The [`Lane::id`](super::Lane::id).
    pub lane: usize,
    /// The index of the exit by which the node was left. Without one, it was entered.
    pub exit: Option<usize>,
    /// On entering a lane that follows executions, the frame.
    pub frame: Address,
    items: Range<usize>,
    callers: Range<usize>,
}

impl Log {
    /// Makes `passages` those of `record`, in the order in which breakpoints would have told them.
    #[inline]
    pub fn split(&self, record: &Record, passages: &mut Vec<Passage>) {
        passages.clear();
        let mut items = Item::all(&self.words[..record.items.end], record.items.start);
        while let Some(item) = items.next().filter(|item| !item.is(Kind::Callers)) {
            let first = item.payload.first().copied().unwrap_or(0);
            if item.is(Kind::Enter) || item.is(Kind::Leave) {
                passages.push(Passage {
                    lane: item.detail(),
                    exit: item.is(Kind::Leave).then_some(first as usize),
                    frame: Address(!first),
                    items: item.end..item.end,
                    callers: 0..0,
                });
            } else if let Some(passage) = passages.last_mut() {
                passage.items.end = item.end;
            }
        }
        let callers = passages.last().map_or(0, |last| last.items.end + 1)..record.items.end;
        passages.iter_mut().for_each(|passage| passage.callers = callers.clone());
    }

    /// What the pad has read in `passage`.
    #[inline]
    pub fn readings(&self, passage: &Passage) -> Readings<'_> {
        let words = |range: &Range<usize>| self.words.get(range.clone()).unwrap_or_default();
        Readings { items: words(&passage.items), callers: words(&passage.callers), next: 0 }
    }

    /// Moves the records that `pick` chooses to the empty log `into`.
    pub(crate) fn move_out(&mut self, into: &mut Self, mut pick: impl FnMut(&Record) -> bool) {
        std::mem::swap(&mut self.records, &mut into.records);
        std::mem::swap(&mut self.words, &mut into.words);
        if !into.records.iter().all(&mut pick) {
            for record in into.records.extract_if(.., |record| !pick(record)) {
                let start = self.words.len();
                self.words.extend(&into.words[record.items.clone()]);
                self.records.push(Record { items: start..self.words.len(), ..record });
            }
        }
    }
}

/// The registers and memory that a pad has read, for the interpreter to read again.
pub struct Readings<'a> {
    items: &'a [u64],
    callers: &'a [u64],
    /// Where to look first. Another thread may change a word between two readings of it, and then
    /// the interpreter must get each value in its turn.
    next: usize,
}

impl Readings<'_> {
    /// The value of a question, if the pad could work it out.
    #[inline]
    pub fn answer(&self, question: usize) -> Option<i128> {
        let is_its = |item: &Item| item.is(Kind::Answer) && item.detail() >> 1 == question;
        let item = Item::all(self.items, 0).find(is_its)?;
        let bits = *item.payload.first()?;
        Some(if item.detail() % 2 == 1 { bits.cast_signed().into() } else { bits.into() })
    }

    /// Says that the readings to come are those of this question.
    pub fn turn_to(&mut self, question: usize) {
        let is_its = |item: &Item| item.is(Kind::Question) && item.detail() == question;
        self.next = Item::all(self.items, 0).find(is_its).map_or(0, |item| item.end);
    }

    /// The address of the thread's copy of a thread-local.
    pub fn thread_local(&mut self, offset: u64) -> Result<Address, ReadError> {
        Ok(Address((self.register(THREAD_BLOCK)? as u64).wrapping_add(offset)))
    }

    /// The probe's address, and then where each caller goes on.
    pub fn callers(&self) -> impl Iterator<Item = Address> {
        let addresses = self.callers.iter().map(|&key| key & !super::callers::AT_PROBE);
        addresses.take_while(|&address| address != 0).map(Address)
    }
}

impl Machine for Readings<'_> {
    fn register(&mut self, register: Register) -> Result<u128, ReadError> {
        let is_it = |item: &Item| item.is(Kind::Register) && item.detail() == register.0.into();
        let item = Item::all(self.items, 0).find(is_it).ok_or(ReadError::NotLogged)?;
        Ok(item.payload.iter().rfold(0, |high, &word| high << 64 | u128::from(word)))
    }

    fn read(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        for is_padded in [false, true] {
            let mut items = Item::all(self.items, self.next).chain(Item::all(self.items, 0));
            if let Some(item) = items.find(|item| item.read(address, buffer, is_padded).is_some()) {
                self.next = item.end;
                return Ok(());
            }
        }
        Err(ReadError::NotLogged)
    }
}
