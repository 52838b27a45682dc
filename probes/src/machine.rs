//! The registers and memory of one stopped thread, as plans and the unwinder read them.

use crate::address::Address;

/// A register, by its DWARF number on the target's architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u16);

impl Register {
    /// The program counter, on any architecture.
    pub const PC: Self = Self(u16::MAX);
    /// The condition flags, on any architecture: `rflags`, `PSTATE` or `xPSR`.
    pub const FLAGS: Self = Self(u16::MAX - 1);
    /// A Cortex-M's `PRIMASK`, `BASEPRI`, `FAULTMASK` and `CONTROL`, a byte each from the lowest on.
    pub const MASKS: Self = Self(u16::MAX - 3);
    /// On AArch64, the bits of a pointer to code that its signature takes. A processor without
    /// pointer authentication has no such register.
    pub const SIGNATURE_BITS: Self = Self(u16::MAX - 4);
    /// On AArch64, the thread's id as its own process sees it.
    pub const THREAD_ID: Self = Self(u16::MAX - 5);
}

/// Why a register or a piece of memory could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// Nothing readable is mapped there.
    #[error("memory at {0} cannot be read")]
    Memory(Address),
    /// A pointer leads to these addresses of a chip, which may be those of a peripheral.
    #[error(
        "{0} is not known to be flash or RAM, and a read can change a peripheral; \
         --readable {0}..{1} allows it"
    )]
    NotOpened(Address, Address),
    /// The target has no such register, or its value in this frame is lost.
    #[error("register {} is not available here", .0.0)]
    Register(Register),
    /// A register has to be as a write left it, and may not be.
    #[error(
        "the core halts a few instructions after a write, and those may have changed its state"
    )]
    Overtaken,
    /// A pad has logged the execution, and did not need this.
    #[error("the pad that logged this execution did not read that")]
    NotLogged,
    /// The thread died, or the link to the target broke.
    #[error("the target is gone")]
    Gone,
}

/// One frame of one stopped thread.
pub trait Machine {
    /// The register's bits, in the low end of the result.
    fn register(&mut self, register: Register) -> Result<u128, ReadError>;

    /// Fills `buffer`, or fails as a whole.
    fn read(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError>;

    /// Like [`Machine::read`], at an address that a condition itself names: a constant, or a
    /// static. Only this may reach a peripheral register, which a read can change.
    fn read_named(&mut self, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.read(address, buffer)
    }
}

/// How to compute a frame's canonical frame address at one instruction.
///
/// That address stays the same for as long as the frame lives, so it is also the frame's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameRule {
    /// The register to start from.
    pub register: Register,
    /// What to add to it.
    pub offset: i64,
    /// The size of the pointer to load from there, in a function that realigns its stack.
    pub load: Option<u8>,
}

impl FrameRule {
    /// The frame's address, on a thread that stands at the rule's instruction.
    pub fn frame(self, machine: &mut dyn Machine) -> Result<Address, ReadError> {
        let address = Address(machine.register(self.register)? as u64).offset(self.offset);
        let Some(size) = self.load else { return Ok(address) };
        let mut bytes = [0; 8];
        machine.read(address, &mut bytes[..usize::from(size).min(8)])?;
        Ok(Address(u64::from_le_bytes(bytes)))
    }
}
