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
use super::assembler::{Arithmetic, Assembler, Flag, Operand, RAX, RCX};
pub use super::expression::VECTORS;
use super::expression::{Compiler, GIVE_UP, SCRATCH, Slots};
use super::lane::{DEPTH, ENTERED, LEFT, Lane, NUMBER, Point, RECORDS, SLOTS, TOP};
use crate::address::Address;
use crate::plan::Expr;

/// The first word of an area in which checks may count. Without it they give up.
pub const OPEN: i32 = 0x7061_6473;

/// The bit that Linux sets in a robust futex whose owner has died.
const OWNER_DIED: i32 = 1 << 30;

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

/// With a `lifeline`, which is a robust futex of the tracer's, the check is passed by once the tracer is dead.
pub fn compile(
    address: Address,
    lanes: &[Rc<Lane>],
    lifeline: Option<u64>,
) -> Result<Check, Obstacle> {
    let mut body = Body { compiler: Compiler::new(OWN_MXCSR + 1), results: Vec::new() };
    for lane in lanes {
        body.compiler.bias = lane.conditions.bias;
        if lane.conditions.entry.address == address {
            body.enter(lane)?;
        }
        for (point, post) in lane.conditions.exits.iter().filter(|it| it.0.address == address) {
            body.leave(lane, point, post.as_ref())?;
        }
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
    out.apply_constant(Arithmetic::Compare, Operand::Area(0), OPEN);
    let to_end = trap_unless(&mut out, if_equal);
    (0..).zip(SCRATCH).for_each(|(index, it)| out.store(Operand::Temporary(index), it));
    if uses_floats {
        vectors().for_each(|(vector, place)| out.encode(&[], false, &[0x0f, 0x11], vector, place));
        mxcsr(&mut out, store_mxcsr, SAVED_MXCSR);
    }
    let registers_saved = out.code.len();
    if uses_floats {
        out.constant(RAX, DEFAULT_MXCSR);
        out.store(Operand::Temporary(OWN_MXCSR), RAX);
        mxcsr(&mut out, load_mxcsr, OWN_MXCSR);
    }
    let when_orphaned = lifeline.map(|lifeline| {
        out.constant(RAX, lifeline);
        out.load(RAX, Operand::Pointee(0));
        out.apply_constant(Arithmetic::And, Operand::Register(RAX), OWNER_DIED);
        out.jump_forward(Some(Flag::NOT_EQUAL))
    });
    let to_restore = trap_unless(&mut out, always);
    out.bytes(&body.code);

    let committed = out.code.len();
    for &(temporary, word) in &results {
        out.load(RAX, Operand::Temporary(temporary));
        out.store(Operand::Area(offset(word)), RAX);
    }
    when_orphaned.into_iter().chain([to_restore]).for_each(|jump| out.land(jump));
    if uses_floats {
        vectors().for_each(|(vector, place)| out.encode(&[], false, &[0x0f, 0x10], vector, place));
        mxcsr(&mut out, load_mxcsr, SAVED_MXCSR);
    }
    (0..).zip(SCRATCH).for_each(|(index, it)| out.load(it, Operand::Temporary(index)));
    out.land(to_end);
    Ok(Check { code: out.code, registers_saved, committed, uses_floats, results })
}

fn offset(words: usize) -> i32 {
    8 * words as i32
}

impl Body {
    /// The temporary that stands for a word of a lane. Not for code that may be jumped over.
    fn word(&mut self, lane: &Lane, word: usize) -> Result<u16, Obstacle> {
        let word = lane.start + word;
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

    fn demand(&mut self, condition: Option<&Expr>) -> Result<(), Obstacle> {
        condition.map_or(Ok(()), |condition| self.compiler.demand(condition))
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

    fn enter(&mut self, lane: &Lane) -> Result<(), Obstacle> {
        let conditions = &lane.conditions;
        let (size, entered) = (offset(lane.record_words()), self.word(lane, ENTERED)?);
        let next = offset(lane.start + RECORDS) + size;
        let top = lane.follows().then(|| self.word(lane, TOP)).transpose()?;
        if let Some(top) = top {
            self.compare_frame(lane, &conditions.entry, top)?;
            self.compiler.give_up(Flag::BELOW_OR_EQUAL);
            let full = DEPTH as i32 * size;
            self.compiler.out.apply_constant(Arithmetic::Compare, Operand::Register(RCX), full);
            self.compiler.give_up(Flag::ABOVE_OR_EQUAL);
            self.compiler.out.store(Operand::Record(next), RAX);
        }
        self.compiler.slots = Slots::default();
        let mut to_end = None;
        if let Some(when) = &conditions.when {
            let is_false = self.compiler.falsity(when)?;
            to_end = Some(self.compiler.out.jump_forward(Some(is_false)));
        }
        if conditions.only_filters {
            self.compiler.out.jump(None, GIVE_UP);
        }
        self.demand(conditions.pre.as_ref())?;
        self.add(entered, 1);
        if let Some(top) = top {
            self.compiler.out.load(RAX, Operand::Temporary(entered));
            self.store_in_record(top, next + offset(NUMBER));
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

    fn save(&mut self, lane: &Lane, top: u16, mut at: i32) -> Result<(), Obstacle> {
        self.compiler.entering = true;
        for (slots, classes) in lane.conditions.saved.iter().flatten().zip(&lane.classes) {
            self.compiler.slots = Slots { record: top, offset: at, classes: classes.clone() };
            for slot in slots {
                self.compiler.value(slot)?;
                self.store_in_record(top, at);
                at += 8;
            }
        }
        self.compiler.entering = false;
        Ok(())
    }

    fn leave(&mut self, lane: &Lane, point: &Point, post: Option<&Expr>) -> Result<(), Obstacle> {
        let (top, left) = (self.word(lane, TOP)?, self.word(lane, LEFT)?);
        self.compare_frame(lane, point, top)?;
        let not_open = self.compiler.out.jump_forward(Some(Flag::ABOVE));
        self.compiler.give_up(Flag::BELOW);
        self.compiler.out.test(RCX);
        self.compiler.give_up(Flag::EQUAL);
        let classes = lane.classes.first().cloned().unwrap_or_default();
        self.compiler.slots =
            Slots { record: top, offset: offset(lane.start + RECORDS + SLOTS), classes };
        self.demand(post)?;
        self.add(left, 1);
        self.add(top, -offset(lane.record_words()));
        self.compiler.out.land(not_open);
        Ok(())
    }
}
