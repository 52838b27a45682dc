//! AArch64.

pub mod debug_registers;
pub mod instruction;
pub mod registers;
pub mod rescue;

use nix::libc;

use crate::architecture::{Architecture, Linux};
use crate::target::ptrace::error::{PtraceError, Result};
use crate::target::ptrace::sys::{self, Tid};

pub const ARCHITECTURE: Architecture = Architecture::Aarch64;
pub const LINUX: Linux = Linux::AARCH64;
/// The `si_code` of a breakpoint's signal.
pub const BREAKPOINT_CODE: i32 = libc::TRAP_BRKPT;
/// How far the copy of an instruction may be from its anchor: what the `b` behind it spans.
pub const REACH: u64 = 1 << 27;
pub const LARGEST_PAGE: u64 = 64 << 10;
// These calls are older than the architecture, which lacks them. No call has such a number.
pub const SYS_EPOLL_WAIT: i64 = -2;
pub const SYS_FORK: i64 = -3;
pub const SYS_VFORK: i64 = -4;

// The sets of registers, as `linux/elf.h` numbers them.
const NT_PRSTATUS: i32 = 1;
const NT_PRFPREG: i32 = 2;
const NT_ARM_TLS: i32 = 0x401;
const NT_ARM_HW_WATCH: i32 = 0x403;
const NT_ARM_SYSTEM_CALL: i32 = 0x404;
const NT_ARM_SVE: i32 = 0x405;
const NT_ARM_PAC_MASK: i32 = 0x406;
const NT_ARM_GCS: i32 = 0x410;

/// The size of the vector registers with their two words of state.
const VECTORS: usize = 528;

/// The first words of a set of registers. The rest of them are zero if the set is shorter.
fn words<const N: usize>(tid: Tid, note: i32) -> Result<[u64; N]> {
    let bytes = sys::register_set(tid, note, 8 * N)?;
    Ok(std::array::from_fn(|index| {
        bytes.as_chunks().0.get(index).map_or(0, |it| u64::from_le_bytes(*it))
    }))
}

/// Whether the thread's calls also push to a stack that we cannot write to.
pub fn has_shadow_stack(tid: Tid) -> bool {
    words(tid, NT_ARM_GCS).is_ok_and(|[enabled, _, _]| enabled & 1 == 1)
}

/// The vector registers, as the set with that number has them.
pub struct SavedVectors(i32, Vec<u8>);

impl SavedVectors {
    pub fn fetch(tid: Tid) -> Result<Self> {
        match Self::lost_in_system_calls(tid)? {
            Some(scalable) => Ok(scalable),
            None => Ok(Self(NT_PRFPREG, sys::register_set(tid, NT_PRFPREG, VECTORS)?)),
        }
    }

    /// The scalable vectors, if they are in use. A system call cuts them down to 128 bits.
    pub fn lost_in_system_calls(tid: Tid) -> Result<Option<Self>> {
        // `struct user_sve_header` has the whole size in its first word, and says in its second whether they are.
        match words(tid, NT_ARM_SVE) {
            Ok([size, flags]) if flags >> 32 & 1 == 1 => {
                let size = (size as u32 as usize).next_multiple_of(16);
                Ok(Some(Self(NT_ARM_SVE, sys::register_set(tid, NT_ARM_SVE, size)?)))
            }
            Err(PtraceError::Gone) => Err(PtraceError::Gone),
            _ => Ok(None),
        }
    }

    pub fn restore(&self, tid: Tid) -> Result<()> {
        sys::set_register_set(tid, self.0, &self.1)
    }
}
