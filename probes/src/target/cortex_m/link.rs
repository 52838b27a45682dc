//! The way to a Cortex-M core: a debug probe, or a GDB server.

use crate::machine::ReadError;
use crate::target::{Extent, TargetError};

/// How often a step that went nowhere is tried. Emulators sometimes report one that they did not make.
pub const STEP_ATTEMPTS: usize = 4;

/// Why a link gave out. After one of these, it is only used to connect again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    /// The connection broke, or nothing answers on it.
    #[error("lost the connection to the target: {0}")]
    Lost(String),
    /// The other end did not do what it was asked.
    #[error("the target does not obey: {0}")]
    Disobeyed(String),
}

impl From<LinkError> for TargetError {
    fn from(error: LinkError) -> Self {
        Self::Backend(Box::new(error))
    }
}

impl From<LinkError> for ReadError {
    fn from(_: LinkError) -> Self {
        Self::Gone
    }
}

/// What the core is doing. One that sleeps in `WFI` is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Halted,
    #[cfg_attr(not(feature = "swd"), expect(dead_code, reason = "no GDB server tells of it"))]
    LockedUp,
    /// The server served a semihosting exit itself, with this status.
    Exited(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CoreRegister {
    /// `r0` to `r15`.
    General(u8),
    Xpsr,
    /// The process stack pointer, whichever stack is in use.
    Psp,
    /// `PRIMASK`, `BASEPRI`, `FAULTMASK` and `CONTROL`, a byte each from the lowest on.
    Masks,
    Fpscr,
    /// `s0` to `s31`.
    Single(u8),
}

impl CoreRegister {
    pub const SP: Self = Self::General(13);
    pub const LR: Self = Self::General(14);
    pub const PC: Self = Self::General(15);
}

/// How memory may be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It is known to be there, so its neighbours in the same word may be read along.
    Bulk,
    /// The same for memory that no cache has a newer value of, so the probe may read it its own way.
    Constant,
    /// One transfer at a time, and no byte more than was asked for.
    Exact,
}

/// The hardware breakpoints that a core has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparators {
    pub count: usize,
    /// Whether they also match addresses above the code region.
    pub reach_ram: bool,
}

impl Comparators {
    /// Decodes the register `FP_CTRL`.
    pub fn from_control(control: u32) -> Self {
        let count = (control >> 4 & 0xf) | (control >> 8 & 0x70);
        Self { count: count as usize, reach_ram: control >> 28 != 0 }
    }
}

/// A server's word that a watchpoint has fired.
#[derive(Clone, Copy, Debug)]
pub struct WatchHit {
    /// An address in that watchpoint.
    pub address: u32,
    /// The instruction that wrote, which only an emulator knows.
    pub instruction: Option<u32>,
}

pub trait Link {
    /// Whether the core can be halted at all. If not, memory can only be read.
    fn may_halt(&self) -> bool {
        true
    }

    /// Whether the core sleeps at this moment, which only a live link can see.
    fn is_asleep(&mut self) -> Result<bool, LinkError> {
        Ok(false)
    }

    /// Has a server set or clear a watchpoint, and returns whether it did. A live link leaves the DWT to us.
    fn set_watchpoint(&mut self, _block: Extent, _set: bool) -> Result<bool, LinkError> {
        Ok(false)
    }

    /// What a server has said of a watchpoint since this was last asked.
    fn take_watch_hit(&mut self) -> Option<WatchHit> {
        None
    }

    /// `None` for an emulator, whose breakpoints are unlimited and reach every address.
    fn comparators(&self) -> Option<Comparators>;

    /// Whether memory and comparators can be reached while the core runs.
    fn is_live(&self) -> bool;

    /// Whether the vector catches in `DEMCR` stay as we set them.
    fn keeps_catches(&self) -> bool;

    /// Whether [`Link::run`] may take the core past a breakpoint or a `BKPT` at which it stands.
    fn skips_breakpoints(&self) -> bool {
        false
    }

    /// Whether the server carries out a semihosting request itself, with files and handles of its own.
    fn serves_semihosting(&self) -> bool {
        false
    }

    /// Whether the core halted for a fault that the server has already taken it out of.
    fn has_unwound_fault(&self) -> bool {
        false
    }

    /// Gives the running core a few milliseconds at most to halt.
    fn wait(&mut self) -> Result<Status, LinkError>;

    /// Never returns [`Status::Running`].
    fn halt(&mut self) -> Result<Status, LinkError>;

    /// Lets the halted core run, with its interrupts.
    fn run(&mut self) -> Result<(), LinkError>;

    /// Runs one instruction, without interrupts if that can be had.
    fn step(&mut self) -> Result<Status, LinkError>;

    /// Runs without interrupts, until a breakpoint or for a short while, and leaves the core halted.
    /// Only a live link gets further than a step.
    fn advance(&mut self) -> Result<Status, LinkError> {
        self.step()
    }

    /// `None` if there is no such register.
    fn register(&mut self, register: CoreRegister) -> Result<Option<u32>, LinkError>;

    /// Returns whether there is such a register.
    fn set_register(&mut self, register: CoreRegister, value: u32) -> Result<bool, LinkError>;

    /// Returns whether the bus answered.
    fn read(&mut self, address: u32, buffer: &mut [u8], access: Access) -> Result<bool, LinkError>;

    /// Returns whether the bus took the bytes.
    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<bool, LinkError>;

    /// [`Link::write`], for memory that has taken a write before and need not be checked again.
    fn write_known_word(&mut self, address: u32, value: u32) -> Result<bool, LinkError> {
        self.write(address, &value.to_le_bytes())
    }

    /// Sets or clears the comparator for `address`, unless it is so already. Returns whether it
    /// could.
    fn set_comparator(&mut self, address: u32, set: bool) -> Result<bool, LinkError>;

    /// Tries once to connect again, and leaves the core halted.
    fn reconnect(&mut self) -> Result<(), LinkError>;

    /// Whether the chip was seen to reset, which not every link can see. Until that is taken, no
    /// register is written, since its value was meant for the code that ran before.
    fn was_reset(&self) -> bool {
        false
    }

    /// Gives [`Link::was_reset`], and clears it.
    fn take_reset(&mut self) -> bool {
        false
    }

    /// Gives a server the chance to deal with a reset that we have noticed before it.
    fn settle_reset(&mut self) -> Result<(), LinkError> {
        Ok(())
    }

    /// Lets go of the core, which is running or else halted, and leaves it running.
    fn release(&mut self, halted: bool) -> Result<(), LinkError>;
}
