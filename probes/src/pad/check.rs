//! The code that runs before one probed instruction, for all lanes that have a probe there.
//!
//! It saves what it will use, works out the new counters in temporaries, copies them to the
//! thread's area, and restores. A thread that stops before the copying is taken back to the start,
//! and any other on to the end.
//!
//! It must find out whether the thread has an area before it can save anything, and that changes
//! the flags. So a check can only stand where the program does not need them.

use std::rc::Rc;

use super::Obstacle;
pub use super::assembler::temporary_word;
use super::assembler::{Arithmetic, Assembler, Flag, Operand, RAX, RCX, RDX};
pub use super::expression::VECTORS;
use super::expression::{Class, Compiler, Cursor, GIVE_UP, SCRATCH, Slots};
use super::lane::{DEPTH, ENTERED, LEFT, LIFELINE, NUMBER, RECORDS, SLOTS, SPENT, TOP, WAITS};
use super::lane::{Exit, LOGGED, Lane, Point, Question, RING, RING_MASK, ROOM_UNTIL, Work};
use super::log::{Kind, LAST_ITEM, RECORD_HEADER, TIMED, answer_detail};
use crate::address::Address;

/// The first word of an area in which checks may count. Without it they give up.
pub const OPEN: i32 = 0x7061_6473;

/// What Linux puts in a robust futex whose owner has died.
const OWNER_DIED: i32 = 1 << 30;

/// The ticks that a check may take outside its two readings of the counter: the jumps there and
/// back, and the saving of registers. It is even, so it does not make [`SPENT`] odd.
const UNMEASURED: i32 = 128;

/// The temporaries that keep the program's state, after those for `rax`, `rcx` and `rdx`.
/// These are for the low half of each of [`VECTORS`]. The high half is in the next one.
pub const SAVED_VECTORS: [u16; 2] = [3, 5];
pub const SAVED_MXCSR: u16 = 7;
const OWN_MXCSR: u16 = 8;

/// Round to nearest, keep denormals, raise nothing.
const DEFAULT_MXCSR: u64 = 0x1f80;

/// Code that can run at any address. The other fields say what a thread in it has done so far.
#[derive(Debug)]
pub struct Check {
    pub code: Vec<u8>,
    /// From this offset on, the program's registers are in temporaries.
    pub registers_saved: usize,
    /// From here on the check has gone through.
    pub committed: usize,
    pub uses_floats: bool,
    /// Which temporary goes to which word of the area.
    pub results: Vec<(u16, usize)>,
}

struct Body {
    compiler: Compiler,
    results: Vec<(u16, usize)>,
}

/// What all checks of a process have in common.
#[derive(Clone, Copy, Default)]
pub struct Shared {
    /// Whether areas have a [`LIFELINE`], by which checks are passed by once the tracer is dead.
    pub has_lifeline: bool,
    /// Whether checks add their own time to [`SPENT`].
    pub is_timed: bool,
    /// Where the rules for backtraces are.
    pub callers: u64,
}

/// `lanes` are those of outer nodes first, and take their turns as they would at a breakpoint.
pub fn compile(address: Address, lanes: &[Rc<Lane>], shared: Shared) -> Result<Check, Obstacle> {
    let mut body = Body { compiler: Compiler::new(OWN_MXCSR + 1), results: Vec::new() };
    let here = || lanes.iter().filter(|lane| lane.addresses().any(|own| own == address));
    let logs = here().any(|lane| lane.logs());
    let record = logs.then(|| body.begin_record(shared)).transpose()?;
    body.leave_all(address, lanes, false)?;
    for lane in lanes.iter().filter(|lane| lane.conditions.entry.address == address) {
        body.enter(lane)?;
    }
    body.leave_all(address, lanes, true)?;
    if let Some(record) = record {
        let is_timed = here().any(|lane| lane.work() == Work::Log { is_timed: true });
        body.end_record(record, address, shared, is_timed)?;
    } else if shared.is_timed {
        read_counter(&mut body.compiler.out);
        stop_timing(&mut body.compiler.out);
    }
    let Body { compiler: Compiler { out: body, uses_floats, .. }, results } = body;
    let vectors = || VECTORS.into_iter().zip(SAVED_VECTORS.map(Operand::Temporary));
    let (load_mxcsr, store_mxcsr) = (2, 3);
    let mxcsr = |out: &mut Assembler, direction, temporary| {
        out.encode(&[], false, &[0x0f, 0xae], direction, Operand::Temporary(temporary));
    };

    // Without a tracer, a thread goes on behind the trap, and the jump there passes the check by.
    let trap_unless = |out: &mut Assembler, short_jump: u8| {
        out.bytes(&[short_jump, GIVE_UP.unsigned_abs() as u8, 0xcc]);
        out.jump_forward(None)
    };
    let (if_equal, always) = (0x74, 0xeb);

    let mut out = Assembler::default();
    // This comes before anything is saved, since a thread that starts without a tracer shares the
    // area of its creator.
    let when_orphaned = shared.has_lifeline.then(|| {
        look_at_lifeline(&mut out);
        out.jump_forward(Some(Flag::EQUAL))
    });
    out.apply_constant(Arithmetic::Compare, Operand::Area(0), OPEN);
    let to_end = trap_unless(&mut out, if_equal);
    (0..).zip(SCRATCH).for_each(|(index, it)| out.store(Operand::Temporary(index), it));
    if uses_floats {
        vectors().for_each(|(vector, place)| out.encode(&[], false, &[0x0f, 0x11], vector, place));
        mxcsr(&mut out, store_mxcsr, SAVED_MXCSR);
    }
    let registers_saved = out.code.len();
    if shared.is_timed {
        start_timing(&mut out);
    }
    if uses_floats {
        out.constant(RAX, DEFAULT_MXCSR);
        out.store(Operand::Temporary(OWN_MXCSR), RAX);
        mxcsr(&mut out, load_mxcsr, OWN_MXCSR);
    }
    let to_restore = trap_unless(&mut out, always);
    out.bytes(&body.code);

    let committed = out.code.len();
    for &(temporary, word) in &results {
        out.load(RAX, Operand::Temporary(temporary));
        out.store(Operand::Area(offset(word)), RAX);
    }
    out.land(to_restore);
    if uses_floats {
        vectors().for_each(|(vector, place)| out.encode(&[], false, &[0x0f, 0x10], vector, place));
        mxcsr(&mut out, load_mxcsr, SAVED_MXCSR);
    }
    (0..).zip(SCRATCH).for_each(|(index, it)| out.load(it, Operand::Temporary(index)));
    when_orphaned.into_iter().chain([to_end]).for_each(|jump| out.land(jump));
    Ok(Check { code: out.code, registers_saved, committed, uses_floats, results })
}

fn offset(words: usize) -> i32 {
    8 * words as i32
}

/// Sets the zero flag if the tracer is dead.
fn look_at_lifeline(out: &mut Assembler) {
    out.apply_constant(Arithmetic::Compare, Operand::Area(offset(LIFELINE)), OWNER_DIED);
}

/// Puts the processor's counter in `rax`, and spoils `rdx`. It does not wait for earlier instructions.
fn read_counter_early(out: &mut Assembler) {
    /// `rdtsc`, and `shl rdx, 32`.
    const READ_COUNTER: [u8; 6] = [0x0f, 0x31, 0x48, 0xc1, 0xe2, 32];
    out.bytes(&READ_COUNTER);
    out.apply(Arithmetic::Or, RAX, Operand::Register(RDX));
}

/// The same behind an `lfence`, which keeps the reading behind the check, and the taking of any lock.
fn read_counter(out: &mut Assembler) {
    out.bytes(&[0x0f, 0xae, 0xe8]);
    read_counter_early(out);
}

fn start_timing(out: &mut Assembler) {
    read_counter_early(out);
    out.apply_constant(Arithmetic::Or, Operand::Register(RAX), 1);
    out.apply_to(Arithmetic::Subtract, Operand::Area(offset(SPENT)), RAX);
}

/// Takes the counter in `rax`, and leaves the new value of [`SPENT`] there.
fn stop_timing(out: &mut Assembler) {
    let (rax, spent) = (Operand::Register(RAX), Operand::Area(offset(SPENT)));
    out.apply_constant(Arithmetic::Or, rax, 1);
    out.apply_constant(Arithmetic::Add, rax, UNMEASURED);
    out.apply(Arithmetic::Add, RAX, spent);
    out.store(spent, RAX);
}

/// Goes on once the ring has room at `rax`. A trap would be the death of a thread that blocks
/// SIGTRAP if the tracer died before it had seen to it, so such a thread is told to wait here.
fn wait_for_room(out: &mut Assembler) {
    const PAUSE: [u8; 2] = [0xf3, 0x90];
    let again = out.here();
    out.apply(Arithmetic::Compare, RAX, Operand::Area(offset(ROOM_UNTIL)));
    let has_room = out.jump_forward(Some(Flag::BELOW_OR_EQUAL));
    look_at_lifeline(out);
    // Behind the trap lies the way past the check.
    out.jump(Some(Flag::EQUAL), GIVE_UP + 1);
    out.apply_constant(Arithmetic::Compare, Operand::Area(offset(WAITS)), 0);
    out.jump(Some(Flag::EQUAL), GIVE_UP);
    out.bytes(&PAUSE);
    out.jump(None, again);
    out.land(has_room);
}

impl Body {
    /// The temporary that stands for a word of the area. Not for code that may be jumped over.
    fn word(&mut self, word: usize) -> Result<u16, Obstacle> {
        if let Some(&(temporary, _)) = self.results.iter().find(|(_, known)| *known == word) {
            return Ok(temporary);
        }
        self.compiler.out.load(RAX, Operand::Area(offset(word)));
        let temporary = self.compiler.keep()?;
        self.results.push((temporary, word));
        Ok(temporary)
    }

    fn add(&mut self, temporary: u16, amount: i32) {
        self.compiler.out.apply_constant(Arithmetic::Add, Operand::Temporary(temporary), amount);
    }

    /// Finds room in the ring. Gives the temporaries of the record's start and of its cursor.
    fn begin_record(&mut self, shared: Shared) -> Result<[u16; 2], Obstacle> {
        let rax = Operand::Register(RAX);
        self.word(LOGGED)?;
        let compiler = &mut self.compiler;
        if shared.has_lifeline {
            wait_for_room(&mut compiler.out);
        } else {
            compiler.out.apply(Arithmetic::Compare, RAX, Operand::Area(offset(ROOM_UNTIL)));
            compiler.give_up(Flag::ABOVE);
        }
        compiler.out.apply(Arithmetic::And, RAX, Operand::Area(offset(RING_MASK)));
        let mut keep_after = |distance| {
            compiler.out.apply_constant(Arithmetic::Add, rax, distance);
            compiler.keep()
        };
        let (start, next) = (keep_after(RING as i32)?, keep_after(offset(RECORD_HEADER))?);
        self.compiler.cursor = Some(Cursor { next, end: keep_after(LAST_ITEM as i32)? });
        Ok([start, next])
    }

    /// Completes the record, unless no lane has put anything in.
    fn end_record(
        &mut self,
        record: [u16; 2],
        probe: Address,
        shared: Shared,
        is_timed: bool,
    ) -> Result<(), Obstacle> {
        let ([start, next], rax) = (record.map(Operand::Temporary), Operand::Register(RAX));
        let logged = Operand::Temporary(self.word(LOGGED)?);
        let measure = |out: &mut Assembler| {
            out.load(RAX, next);
            out.apply(Arithmetic::Subtract, RAX, start);
        };
        measure(&mut self.compiler.out);
        self.compiler.out.apply_constant(Arithmetic::Compare, rax, offset(RECORD_HEADER));
        let is_empty = self.compiler.out.jump_forward(Some(Flag::EQUAL));
        self.compiler.log_callers(probe, shared.callers)?;
        let out = &mut self.compiler.out;
        out.load(RCX, start);
        measure(out);
        out.load(RDX, rax);
        out.apply(Arithmetic::Add, RDX, logged);
        out.store(logged, RDX);
        if is_timed {
            out.apply_constant(Arithmetic::Or, rax, TIMED as i32);
        }
        out.store(Operand::Record(0), RAX);
        read_counter(out);
        out.store(Operand::Record(8), RAX);
        if !shared.is_timed {
            out.land(is_empty);
            return Ok(());
        }
        stop_timing(out);
        out.store(Operand::Record(16), RAX);
        let is_done = out.jump_forward(None);
        out.land(is_empty);
        read_counter(out);
        stop_timing(out);
        out.land(is_done);
        Ok(())
    }

    fn ask(&mut self, lane: &Lane, question: &Question) -> Result<(), Obstacle> {
        let (compiler, Question { index, plan, stops_if, .. }) = (&mut self.compiler, question);
        if !lane.logs() {
            return compiler.demand(plan);
        }
        let class = match question.is_explained {
            false if let Ok(class) = compiler.attempt_integer(plan) => Some(class),
            _ => {
                compiler.log_registers(*index, [plan])?;
                compiler.logs_readings = true;
                let class = compiler.record(plan)?;
                compiler.logs_readings = false;
                class
            }
        };
        let Some(class) = class.filter(|&class| class != Class::Float) else {
            // Only the pad's own answer could make the thread stop in time.
            let is_needed = *stops_if == Some(true);
            return if is_needed { Err("a condition needs the interpreter") } else { Ok(()) };
        };
        if let Some(truth) = stops_if {
            compiler.out.test(RAX);
            compiler.give_up(if *truth { Flag::NOT_EQUAL } else { Flag::EQUAL });
        }
        compiler.log_word(Kind::Answer, answer_detail(*index, class))
    }

    /// Compares the flipped frame, in `rax`, with that of the top record, which is at `rcx`.
    /// Above means deeper.
    fn compare_frame(&mut self, lane: &Lane, point: &Point, top: u16) -> Result<(), Obstacle> {
        const UNUSUAL: Obstacle = "the function's frame is laid out in an unusual way";
        self.compiler.register(point.frame.register)?;
        let (out, rax) = (&mut self.compiler.out, Operand::Register(RAX));
        let distance = i32::try_from(point.frame.offset).map_err(|_| UNUSUAL)?;
        match point.frame.load {
            None => out.apply_constant(Arithmetic::Add, rax, distance),
            Some(8) => out.load(RAX, Operand::Pointee(distance)),
            Some(_) => return Err(UNUSUAL),
        }
        out.apply_constant(Arithmetic::Xor, rax, -1);
        out.load(RCX, Operand::Temporary(top));
        out.apply(Arithmetic::Compare, RAX, Operand::Record(offset(lane.start + RECORDS)));
        Ok(())
    }

    fn turn_to(&mut self, lane: &Lane) {
        self.compiler.bias = lane.conditions.bias;
        self.compiler.thread_block = lane.conditions.thread_block;
        self.compiler.slots = Slots::default();
    }

    fn enter(&mut self, lane: &Lane) -> Result<(), Obstacle> {
        self.turn_to(lane);
        let (conditions, size) = (&lane.conditions, offset(lane.record_words()));
        let counts = conditions.work == Work::Count;
        let entered = counts.then(|| self.word(lane.start + ENTERED)).transpose()?;
        let next = offset(lane.start + RECORDS) + size;
        let top = lane.follows().then(|| self.word(lane.start + TOP)).transpose()?;
        if let Some(top) = top {
            self.compare_frame(lane, &conditions.entry, top)?;
            self.compiler.give_up(Flag::BELOW_OR_EQUAL);
            let full = DEPTH as i32 * size;
            self.compiler.out.apply_constant(Arithmetic::Compare, Operand::Register(RCX), full);
            self.compiler.give_up(Flag::ABOVE_OR_EQUAL);
            self.compiler.out.store(Operand::Record(next), RAX);
        }
        let mut to_end = None;
        if let Some(when) = &conditions.when {
            let is_false = self.compiler.falsity(when)?;
            to_end = Some(self.compiler.out.jump_forward(Some(is_false)));
        }
        match (conditions.work, top) {
            (Work::Stop, _) => self.compiler.out.jump(None, GIVE_UP),
            (Work::Count, _) => {}
            (Work::Log { .. }, None) => {
                self.compiler.begin_item(Kind::Enter, 0, lane.id())?;
            }
            (Work::Log { .. }, Some(top)) => {
                self.compiler.out.load(RCX, Operand::Temporary(top));
                self.compiler.out.load(RAX, Operand::Record(next));
                self.compiler.log_word(Kind::Enter, lane.id())?;
            }
        }
        conditions.questions.iter().try_for_each(|question| self.ask(lane, question))?;
        entered.into_iter().for_each(|entered| self.add(entered, 1));
        if let Some(top) = top {
            if let Some(entered) = entered {
                self.compiler.out.load(RAX, Operand::Temporary(entered));
                self.store_in_record(top, next + offset(NUMBER));
            }
            self.save(lane, top, next + offset(SLOTS))?;
            self.add(top, size);
        }
        to_end.into_iter().for_each(|jump| self.compiler.out.land(jump));
        Ok(())
    }

    fn store_in_record(&mut self, top: u16, at: i32) {
        self.compiler.out.load(RCX, Operand::Temporary(top));
        self.compiler.out.store(Operand::Record(at), RAX);
    }

    /// Fills the slots. A lane that logs also logs what they read, so that the tracer can fill its own.
    fn save(&mut self, lane: &Lane, top: u16, mut at: i32) -> Result<(), Obstacle> {
        (self.compiler.entering, self.compiler.logs_readings) = (true, lane.logs());
        for ((index, plan), classes) in lane.conditions.saved.iter().flatten().zip(&lane.classes) {
            self.compiler.slots = Slots { record: top, offset: at, classes: classes.clone() };
            if lane.logs() {
                self.compiler.log_registers(*index, plan.slots.iter().chain(&plan.copies))?;
            }
            for (slot, class) in plan.slots.iter().zip(classes) {
                if class.is_some() {
                    self.compiler.value(slot)?;
                    self.store_in_record(top, at);
                } else {
                    self.compiler.record(slot)?;
                }
                at += 8;
            }
            plan.copies.iter().try_for_each(|copy| self.compiler.record(copy).map(drop))?;
        }
        (self.compiler.entering, self.compiler.logs_readings) = (false, false);
        Ok(())
    }

    /// Leaves the nodes that end before the instruction at `address`, or else those that return by it.
    fn leave_all(
        &mut self,
        address: Address,
        lanes: &[Rc<Lane>],
        by_return: bool,
    ) -> Result<(), Obstacle> {
        let inner_first = lanes.chunk_by(|a, b| a.conditions.node == b.conditions.node).rev();
        for lane in inner_first.flatten() {
            for (index, exit) in lane.conditions.exits.iter().enumerate() {
                if (exit.point.address, exit.is_return) == (address, by_return) {
                    self.leave(lane, index, exit)?;
                }
            }
        }
        Ok(())
    }

    fn leave(&mut self, lane: &Lane, index: usize, exit: &Exit) -> Result<(), Obstacle> {
        self.turn_to(lane);
        let top = self.word(lane.start + TOP)?;
        let left = (!lane.logs()).then(|| self.word(lane.start + LEFT)).transpose()?;
        self.compare_frame(lane, &exit.point, top)?;
        let not_open = self.compiler.out.jump_forward(Some(Flag::ABOVE));
        self.compiler.give_up(Flag::BELOW);
        self.compiler.out.test(RCX);
        self.compiler.give_up(Flag::EQUAL);
        let classes = lane.classes.first().cloned().unwrap_or_default();
        self.compiler.slots =
            Slots { record: top, offset: offset(lane.start + RECORDS + SLOTS), classes };
        match left {
            Some(left) => self.add(left, 1),
            None => {
                self.compiler.out.constant(RAX, index as u64);
                self.compiler.log_word(Kind::Leave, lane.id())?;
            }
        }
        exit.question.iter().try_for_each(|question| self.ask(lane, question))?;
        self.add(top, -offset(lane.record_words()));
        self.compiler.out.land(not_open);
        Ok(())
    }
}
