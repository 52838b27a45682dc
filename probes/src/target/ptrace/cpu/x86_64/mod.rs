//! x86-64.

pub mod debug_registers;
pub mod instruction;
pub mod registers;
pub mod rescue;

use nix::libc;
pub use nix::libc::{
    SYS_epoll_wait as SYS_EPOLL_WAIT, SYS_fork as SYS_FORK, SYS_vfork as SYS_VFORK,
};

use crate::architecture::{Architecture, Linux};
use crate::target::ptrace::error::Result;
use crate::target::ptrace::proc::Facts;
use crate::target::ptrace::sys::{self, Tid};

pub const ARCHITECTURE: Architecture = Architecture::X86_64;
pub const LINUX: Linux = Linux::X86_64;
/// The `si_code` of a breakpoint's signal.
pub const BREAKPOINT_CODE: i32 = libc::SI_KERNEL;
/// How far the copy of an instruction may be from its anchor: what a 32-bit displacement spans.
pub const REACH: u64 = 1 << 31;
pub const LARGEST_PAGE: u64 = 4096;

const NT_X86_XSTATE: i32 = 0x202;

/// Whether the thread's calls also push to a stack that we cannot write to.
pub fn has_shadow_stack(tid: Tid) -> bool {
    Facts::of(tid).is_ok_and(|it| it.text("x86_Thread_features").contains("shstk"))
}

/// All that `xsave` keeps.
pub struct SavedVectors(Vec<u8>);

impl SavedVectors {
    pub fn fetch(tid: Tid) -> Result<Self> {
        sys::register_set(tid, NT_X86_XSTATE, 16 * 1024).map(Self)
    }

    /// A system call leaves them all alone.
    pub fn lost_in_system_calls(_: Tid) -> Result<Option<Self>> {
        Ok(None)
    }

    pub fn restore(&self, tid: Tid) -> Result<()> {
        sys::set_register_set(tid, NT_X86_XSTATE, &self.0)
    }
}
