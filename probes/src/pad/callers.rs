//! Backtraces in a pad.
//!
//! A thread has gone on by the time that its record turns out to be a failure, so each record has
//! the return addresses. The pad finds each frame's rule in a table that all threads share, and
//! gives up at an address that is not there yet. The tracer then adds the rules of the whole stack.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Obstacle;
use super::assembler::{Arithmetic, Flag, Operand, RAX, RCX, RDX, Shift};
use super::expression::{Compiler, GIVE_UP};
use super::lane::LACKS_CALLER;
use super::log::Kind;
use crate::address::{Address, FileAddress};
use crate::binary::{Binary, Saved};
use crate::machine::{FrameRule, Machine, Register};

/// The most frames of a backtrace.
pub const MOST_FRAMES: usize = 32;
/// Tells a probe's address from a return address, whose rule is that of the byte before.
pub(super) const AT_PROBE: u64 = 1 << 63;

const SLOT_BITS: u8 = 14;
/// A key lies less than this far behind its own slot, and the slot after that stays empty.
const LONGEST_SEARCH: usize = 64;
/// Each slot is a key and a rule.
pub(crate) const TABLE_WORDS: usize = 2 * ((1 << SLOT_BITS) + LONGEST_SEARCH);
const MULTIPLIER: u32 = 0x9e37_79b1;

const FRAME_POINTER: Register = Register(6);
const STACK_POINTER: Register = Register(7);
const RETURN_ADDRESS: Register = Register(16);

/// How to get from a frame to its caller's. The default is a frame at which the backtrace ends.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct CallerRule {
    /// How far the frame's address lies above the register.
    frame: i32,
    /// Where the caller's frame pointer is, from the frame's address. Zero if it is unchanged.
    saved: i16,
    is_from_frame_pointer: bool,
}

impl CallerRule {
    /// The rule at `address`, unless the frame is a signal's, realigns its stack or has no caller.
    pub fn at(binary: &Binary, address: FileAddress) -> Option<Self> {
        let FrameRule { register, offset, load: None } = binary.frame_rule(address)? else {
            return None;
        };
        let saved = match binary.saved(address, FRAME_POINTER)? {
            Saved::InPlace => 0,
            Saved::InFrame(offset) => offset.try_into().ok()?,
        };
        let is_usual = [FRAME_POINTER, STACK_POINTER].contains(&register)
            && binary.saved(address, RETURN_ADDRESS)? == Saved::InFrame(-8);
        let (frame, is_from_frame_pointer) = (offset.try_into().ok()?, register == FRAME_POINTER);
        is_usual.then_some(Self { frame, saved, is_from_frame_pointer })
    }

    fn to_bits(self) -> u64 {
        u64::from(self.frame.cast_unsigned())
            | u64::from(self.saved.cast_unsigned()) << 32
            | u64::from(self.is_from_frame_pointer) << 48
    }

    fn from_bits(bits: u64) -> Self {
        Self {
            frame: bits as i32,
            saved: (bits >> 32) as i16,
            is_from_frame_pointer: bits >> 48 != 0,
        }
    }

    /// Makes the two pointers the caller's, and gives the return address.
    fn apply(self, machine: &mut dyn Machine, [stack, frame]: &mut [u64; 2]) -> Option<u64> {
        let mut load = |address: u64, offset: i16| {
            let mut bytes = [0; 8];
            machine.read(Address(address).offset(offset.into()), &mut bytes).ok()?;
            Some(u64::from_le_bytes(bytes))
        };
        let base = if self.is_from_frame_pointer { *frame } else { *stack };
        *stack = base.wrapping_add_signed(self.frame.into());
        if self.saved != 0 {
            *frame = load(*stack, self.saved)?;
        }
        load(*stack, -8)
    }
}

/// The table of rules, which threads may be reading.
pub(crate) struct Table<'a>(pub &'a [AtomicU64]);

impl Table<'_> {
    /// The slot that has `key`, or else the one that is to get it.
    fn slot(&self, key: u64) -> Option<&[AtomicU64; 2]> {
        let first = (key as u32).wrapping_mul(MULTIPLIER) >> (32 - SLOT_BITS);
        let mut slots = self.0.as_chunks().0.iter().skip(first as usize).take(LONGEST_SEARCH);
        slots.find(|[own, _]| [0, key].contains(&own.load(Ordering::Relaxed)))
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|word| word.store(0, Ordering::Relaxed));
    }

    /// Goes the way that a pad would go from `probe`, and adds what it lacks. `rule_at` is asked
    /// with an address inside the probed instruction or the call.
    pub fn learn(
        &self,
        machine: &mut dyn Machine,
        probe: Address,
        rule_at: &dyn Fn(Address) -> Option<CallerRule>,
    ) -> Option<()> {
        let [stack, frame] = [STACK_POINTER, FRAME_POINTER].map(|it| machine.register(it).ok());
        let (mut pointers, mut key) = ([stack? as u64, frame? as u64], probe.0 | AT_PROBE);
        for _ in 0..MOST_FRAMES {
            let [own, bits] = self.slot(key).or_else(|| {
                self.clear();
                self.slot(key)
            })?;
            let is_known = own.load(Ordering::Relaxed) == key;
            let rule = match key & AT_PROBE {
                _ if is_known => Some(CallerRule::from_bits(bits.load(Ordering::Relaxed))),
                0 => rule_at(Address(key.wrapping_sub(1))),
                _ => rule_at(probe),
            };
            let rule = rule.filter(|rule| rule.frame != 0);
            let next = rule.and_then(|rule| rule.apply(machine, &mut pointers));
            if !is_known {
                // A rule that leads to memory that cannot be read would make each check fault.
                bits.store(next.and(rule).unwrap_or_default().to_bits(), Ordering::Relaxed);
                own.store(key, Ordering::Release);
            }
            key = next?;
        }
        Some(())
    }
}

impl Compiler {
    /// Ends a record with the backtrace from `probe`. The table lies at the address `table`.
    pub(super) fn log_callers(&mut self, probe: Address, table: u64) -> Result<(), Obstacle> {
        const RCX_FROM_RULE: (&[u8], Operand) = (&[0x63], Operand::Pointee(8));
        const RCX_FROM_SAVED: (&[u8], Operand) = (&[0x0f, 0xbf], Operand::Pointee(12));
        /// `mov rax, [rdx + rcx]`, and `mov rax, [rdx - 8]`.
        const LOAD_SAVED: [u8; 4] = [0x48, 0x8b, 0x04, 0x0a];
        const LOAD_RETURN_ADDRESS: [u8; 4] = [0x48, 0x8b, 0x42, 0xf8];
        let cursor = Operand::Temporary(self.begin_item(Kind::Callers, 0, 0)?);
        let rax = Operand::Register(RAX);
        self.out.load(RAX, cursor);
        self.out.apply_constant(Arithmetic::Add, rax, 8 * MOST_FRAMES as i32);
        let end = Operand::Temporary(self.keep()?);
        self.register(STACK_POINTER)?;
        self.out.load(RDX, rax);
        self.register(FRAME_POINTER)?;
        let frame_pointer = Operand::Temporary(self.keep()?);
        self.out.constant(RAX, probe.0 | AT_PROBE);
        let key = Operand::Temporary(self.keep()?);

        // From here on `rdx` is the stack pointer of the frame whose key is in `rax`.
        let out = &mut self.out;
        let next_frame = out.here();
        out.load(RCX, cursor);
        out.apply(Arithmetic::Compare, RCX, end);
        let is_full = out.jump_forward(Some(Flag::ABOVE_OR_EQUAL));
        out.store(Operand::Record(0), RAX);
        out.apply_constant(Arithmetic::Add, cursor, 8);
        out.store(key, RAX);
        out.encode(&[], false, &[0x69], RAX, rax);
        out.bytes(&MULTIPLIER.to_le_bytes());
        out.shift(Shift::Right, 32 - SLOT_BITS);
        out.shift(Shift::Left, 4);
        out.constant(RCX, table);
        out.apply(Arithmetic::Add, RAX, Operand::Register(RCX));

        let next_slot = out.here();
        out.load(RCX, Operand::Pointee(0));
        out.apply(Arithmetic::Compare, RCX, key);
        let is_found = out.jump_forward(Some(Flag::EQUAL));
        out.apply_constant(Arithmetic::Add, rax, 16);
        out.test(RCX);
        out.jump(Some(Flag::NOT_EQUAL), next_slot);
        out.store_constant(Operand::Area(8 * LACKS_CALLER as i32), 1);
        out.jump(None, GIVE_UP);
        out.land(is_found);

        out.wide(RCX_FROM_RULE.0, RCX, RCX_FROM_RULE.1);
        out.test(RCX);
        let is_last = out.jump_forward(Some(Flag::EQUAL));
        out.compare_byte(14, 0);
        out.wide(&[0x0f, 0x40 | Flag::NOT_EQUAL.code()], RDX, frame_pointer);
        out.apply(Arithmetic::Add, RDX, Operand::Register(RCX));
        out.wide(RCX_FROM_SAVED.0, RCX, RCX_FROM_SAVED.1);
        out.test(RCX);
        let is_unchanged = out.jump_forward(Some(Flag::EQUAL));
        out.bytes(&LOAD_SAVED);
        out.store(frame_pointer, RAX);
        out.land(is_unchanged);
        out.bytes(&LOAD_RETURN_ADDRESS);
        out.jump(None, next_frame);
        out.land(is_full);
        out.land(is_last);
        Ok(())
    }
}
