//! The watchpoints of one thread, in the processor's debug registers.
//!
//! What `ptrace` writes to them outlives the tracer, which does no harm where the process dies with
//! us. A process that we attached to gets perf events instead, which end with their descriptors.
//! The price is that their SIGTRAP can be blocked, and then a write is only counted.

use std::fs::File;
use std::io::Read;
use std::mem::offset_of;
use std::os::fd::FromRawFd;

use nix::errno::Errno;
use nix::libc;

use crate::target::Extent;
use crate::target::ptrace::error::{PtraceError, Result};
use crate::target::ptrace::rescue::code::MARK;
use crate::target::ptrace::sys::{self, Tid};

/// What to do where a process that we attached to cannot be watched.
pub const AFTER_ATTACH: &str = "after an attach, watchpoints need the perf events of Linux 5.13, a \
    kernel.perf_event_paranoid of 2 or less, and in a container `--cap-add=PERFMON`; or start the \
    program with `reqprobe run`";
const STATUS: usize = 6;
const CONTROL: usize = 7;

#[derive(Default)]
pub struct DebugRegisters {
    blocks: Vec<Extent>,
    /// For each block its perf event, if it has one, and what that had counted at the last look.
    events: Vec<(File, u64)>,
}

impl DebugRegisters {
    pub fn blocks(&self) -> &[Extent] {
        &self.blocks
    }

    /// The thread must be stopped. After an error it has no watchpoints.
    pub fn set(&mut self, tid: Tid, blocks: &[Extent], outlives_us: bool) -> Result<()> {
        let before = std::mem::take(self);
        if outlives_us {
            // The registers must be free before they are asked for again.
            drop(before);
            let events = blocks.iter().map(|&block| Ok((open_event(tid, block)?, 0)));
            self.events = events.collect::<Result<_>>()?;
        } else {
            poke_user(tid, register(CONTROL), 0)?;
            let mut control = 0;
            for (index, block) in blocks.iter().enumerate() {
                poke_user(tid, register(index), block.start.0)?;
                // The Intel manual, 18.2.4: the local enable bit, then "writes only" and the length.
                let length = if block.length == 8 { 0b10 } else { block.length - 1 };
                control |= 1 << (2 * index) | (0b01 | length << 2) << (16 + 4 * index);
            }
            poke_user(tid, register(CONTROL), control)?;
        }
        self.blocks = blocks.to_vec();
        Ok(())
    }

    /// Each block that was written since the last look, once for each of up to two writes.
    pub fn take_hits(&mut self, tid: Tid) -> Result<Vec<Extent>> {
        let mut hits = Vec::new();
        for ((event, seen), block) in self.events.iter_mut().zip(&self.blocks) {
            let mut count = [0; 8];
            event.read_exact(&mut count).map_err(PtraceError::system("reading a perf event"))?;
            let count = u64::from_ne_bytes(count);
            let new = count - std::mem::replace(seen, count);
            hits.extend(std::iter::repeat_n(*block, new.min(2) as usize));
        }
        if self.events.is_empty() && !self.blocks.is_empty() {
            let status = sys::peek(libc::PTRACE_PEEKUSER, tid, register(STATUS))?;
            let fired = (0..).zip(&self.blocks).filter(|(index, _)| status >> index & 1 == 1);
            hits.extend(fired.map(|(_, block)| *block));
            if !hits.is_empty() {
                poke_user(tid, register(STATUS), status & !0xf)?;
            }
        }
        Ok(hits)
    }

    /// Whether a thread that blocks SIGTRAP runs past them.
    pub fn can_be_blocked(&self) -> bool {
        !self.events.is_empty()
    }
}

fn poke_user(tid: Tid, offset: usize, word: u64) -> Result<()> {
    // SAFETY: no argument is a pointer.
    unsafe { sys::ptrace(libc::PTRACE_POKEUSER, tid, offset, word as usize) }.map(drop)
}

/// Where `ptrace` shows a debug register.
fn register(number: usize) -> usize {
    offset_of!(libc::user, u_debugreg) + 8 * number
}

/// Names and numbers are those of `linux/perf_event.h` and `linux/hw_breakpoint.h`.
fn open_event(tid: Tid, block: Extent) -> Result<File> {
    const PERF_TYPE_BREAKPOINT: u64 = 5;
    const HW_BREAKPOINT_W: u64 = 2;
    const PERF_FLAG_FD_CLOEXEC: u64 = 8;
    let [pinned, exclude_kernel, exclude_hv, remove_on_exec, sigtrap] =
        [2, 5, 6, 36, 37].map(|bit| 1_u64 << bit);
    // `struct perf_event_attr` of Linux 5.13, as words.
    let mut attributes = [0_u64; 16];
    attributes[0] = PERF_TYPE_BREAKPOINT | (size_of_val(&attributes) as u64) << 32;
    attributes[2] = 1;
    attributes[5] = pinned | exclude_kernel | exclude_hv | remove_on_exec | sigtrap;
    attributes[6..9].copy_from_slice(&[HW_BREAKPOINT_W << 32, block.start.0, block.length]);
    attributes[15] = MARK as u64;
    // SAFETY: the kernel reads as many bytes as the first word says, and the descriptor is new.
    unsafe {
        let attributes = attributes.as_ptr();
        let flags = PERF_FLAG_FD_CLOEXEC;
        match Errno::result(libc::syscall(
            libc::SYS_perf_event_open,
            attributes,
            tid,
            -1,
            -1,
            flags,
        )) {
            Ok(descriptor) => Ok(File::from_raw_fd(descriptor as i32)),
            Err(Errno::ESRCH) => Err(PtraceError::Gone),
            Err(errno) => Err(PtraceError::system("perf_event_open")(errno)),
        }
    }
}
