//! What ptrace needs of the processor that we run on. Each one has a module that supplies these names.

#[cfg(target_arch = "x86_64")]
#[path = "x86_64/mod.rs"]
mod host;

pub use self::host::debug_registers::DebugRegisters;
pub use self::host::registers::{General, Vectors};
pub use self::host::{
    ARCHITECTURE, BREAKPOINT_CODE, LARGEST_PAGE, LINUX, REACH, SYS_EPOLL_WAIT, SYS_FORK, SYS_VFORK,
    SavedVectors, has_shadow_stack, instruction, rescue,
};
use crate::architecture::Abi;

pub const ABI: &Abi = ARCHITECTURE.abi();
/// The length of the instruction of a system call.
pub const SYSTEM_CALL_LENGTH: u64 = LINUX.system_call.len() as u64;
