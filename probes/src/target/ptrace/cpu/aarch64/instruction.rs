//! An instruction that a breakpoint has displaced, and how it can still be carried out.

use super::registers::General;
use crate::address::Address;
use crate::isa::{Aarch64, Destination, Flow};
use crate::machine::{Machine, ReadError, Register};
pub use crate::target::ptrace::cpu::Kind;
use crate::target::ptrace::memory::Memory;

pub const LONGEST: usize = 4;
const BRANCH: u32 = 0x1400_0000;
const NOP: u32 = 0xd503_201f;
const BTI_C: u32 = 0xd503_245f;
const RET: u32 = 0xd65f_03c0;

#[derive(Clone, Debug)]
pub struct Displaced {
    address: u64,
    bytes: [u8; LONGEST],
    pub kind: Kind,
}

impl Displaced {
    pub fn decode(address: u64, code: &[u8]) -> Option<Self> {
        let bytes = *code.first_chunk().filter(|_| address.is_multiple_of(4))?;
        let word = u32::from_le_bytes(bytes);
        let kind = match Aarch64::flow(word, address).0 {
            _ if word & 0xffe0_001f == 0xd420_0000 => Kind::Trap,
            // `adr`, and a load of a literal, reach less far than a slot may be away.
            _ if word & 0x9f00_0000 == 0x1000_0000 || word & 0x3b00_0000 == 0x1800_0000 => {
                Kind::Fixed
            }
            // A call through a signed pointer, and a return that checks against its own address.
            Flow::Call(Destination::Unknown) if word & 0xffff_fc1f != 0xd63f_0000 => Kind::Fixed,
            _ if word & 0xff00_0000 == 0x5500_0000 => Kind::Fixed,
            Flow::Call(_) | Flow::Jump(Destination::Direct(_)) => Kind::Branch,
            _ => Kind::Plain,
        };
        Some(Self { address, bytes, kind })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn length(&self) -> u64 {
        LONGEST as u64
    }

    fn word(&self) -> u32 {
        u32::from_le_bytes(self.bytes)
    }

    pub fn is_call(&self) -> bool {
        matches!(Aarch64::flow(self.word(), self.address).0, Flow::Call(_))
    }

    pub fn can_move(&self) -> bool {
        self.kind == Kind::Plain
    }

    /// The address from which a copy may not be too far. No register is free for a longer jump back.
    pub fn anchor(&self) -> Option<u64> {
        Some(self.address)
    }

    /// Code for `slot` that does the same, and then jumps to the next instruction.
    pub fn copy_for(&self, slot: u64) -> Option<Vec<u8>> {
        let field = |value: i64, bits: u32| {
            (-(1 << (bits - 1))..1 << (bits - 1))
                .contains(&value)
                .then_some(value as u32 & ((1 << bits) - 1))
        };
        let mut word = self.word();
        if word & 0x9f00_0000 == 0x9000_0000 {
            // `adrp` counts pages from its own, in 21 bits of which the lowest two stand apart.
            let pages = i64::from((word << 8).cast_signed() >> 13 << 2) | i64::from(word >> 29 & 3);
            let moved = (self.address >> 12).wrapping_sub(slot >> 12).cast_signed();
            let pages = field(pages + moved, 21)?;
            word = word & 0x9f00_001f | (pages & 3) << 29 | pages >> 2 << 5;
        }
        let back = BRANCH | field(self.address.wrapping_sub(slot).cast_signed() / 4, 26)?;
        Some([word, back].map(u32::to_le_bytes).concat())
    }

    /// Carries out the instruction if it is one that an empty function starts with. The shadow
    /// stack, if `has_shadow_stack`, would not follow a return.
    pub fn begin_empty_function(
        &self,
        registers: &mut General,
        memory: &Memory,
        has_shadow_stack: impl FnOnce() -> bool,
    ) -> Option<()> {
        let pc = match self.word() {
            NOP | BTI_C => self.address + 4,
            RET if !has_shadow_stack() => registers.way_back(memory).ok()?.0,
            _ => return None,
        };
        registers.set_pc(pc);
        Some(())
    }

    /// Carries out a [`Kind::Branch`].
    pub fn branch(&self, registers: &mut General, memory: &Memory) -> Option<()> {
        let ((flow, guard), next) = (Aarch64::flow(self.word(), self.address), self.address + 4);
        let destination = match flow {
            Flow::Jump(Destination::Direct(to)) | Flow::Call(Destination::Direct(to)) => to.0,
            _ => *registers.named(Register((self.word() >> 5 & 31) as u16))?,
        };
        if self.is_call() {
            return registers.enter(destination, next, memory).ok();
        }
        let is_taken = guard.map_or(Ok(true), |guard| guard.holds(registers)).ok()?;
        registers.set_pc(if is_taken { destination } else { next });
        Some(())
    }
}

/// All that a guard looks at.
impl Machine for General {
    fn register(&mut self, register: Register) -> Result<u128, ReadError> {
        self.named(register).map(|value| (*value).into()).ok_or(ReadError::Register(register))
    }

    fn read(&mut self, address: Address, _: &mut [u8]) -> Result<(), ReadError> {
        Err(ReadError::Memory(address))
    }
}
