//! Offsets in the `ucontext_t` that follows a signal handler's return address on x86-64 Linux.

pub const SAVED_SP: u64 = 160;
pub const SAVED_PC: u64 = 168;
pub const SAVED_FLAGS: u64 = 176;
pub const SAVED_MASK: u64 = 296;
