//! What ptrace needs of the processor that we run on. Each one has a module that supplies these names.

#[cfg(target_arch = "x86_64")]
#[path = "x86_64/mod.rs"]
mod host;
#[cfg(target_arch = "aarch64")]
#[path = "aarch64/mod.rs"]
mod host;

pub use self::host::debug_registers::{AFTER_ATTACH, DebugRegisters};
pub use self::host::registers::{General, Vectors};
pub use self::host::{
    ARCHITECTURE, BREAKPOINT_CODE, LARGEST_PAGE, LINUX, REACH, SYS_EPOLL_WAIT, SYS_FORK, SYS_VFORK,
    SavedVectors, has_shadow_stack, instruction, rescue,
};
use crate::architecture::Abi;

pub const ABI: &Abi = ARCHITECTURE.abi();
/// The length of the instruction of a system call.
pub const SYSTEM_CALL_LENGTH: u64 = LINUX.system_call.len() as u64;

/// How an instruction that a breakpoint has displaced can be carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Does the same anywhere, once an operand relative to its own address is adjusted.
    Plain,
    /// As `Plain`, but a single step would leave it unfinished (`rep`) or be seen (`pushf`).
    Unsteppable,
    /// As `Plain`, but may block for ever.
    SystemCall,
    /// A relative jump or any near call, which we carry out ourselves.
    Branch,
    /// The program's own breakpoint.
    Trap,
    /// Runs only where it is: `loop`, `xbegin` or a far call, or on AArch64 the load of a literal.
    Fixed,
}
