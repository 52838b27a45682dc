//! The watchpoints of one thread, in the processor's debug registers.
//!
//! What `ptrace` writes to them outlives the tracer, so only a process that dies with us gets any.
//! Perf events would end with their descriptors, but the kernel steps over the store of one, and a
//! step makes an exclusive store fail for ever.

use super::{NT_ARM_HW_WATCH, words};
use crate::target::Extent;
use crate::target::ptrace::error::{PtraceError, Result};
use crate::target::ptrace::sys::{self, Tid};

/// What to do where a process that we attached to cannot be watched.
pub const AFTER_ATTACH: &str = "start the program with `reqprobe run`, or use `sample`";

#[derive(Default)]
pub struct DebugRegisters {
    blocks: Vec<Extent>,
}

impl DebugRegisters {
    pub fn blocks(&self) -> &[Extent] {
        &self.blocks
    }

    /// The thread must be stopped. After an error it has no watchpoints.
    pub fn set(&mut self, tid: Tid, blocks: &[Extent], outlives_us: bool) -> Result<()> {
        /// `DBGWCR`: enabled, in user mode, for stores. Which of eight bytes it covers starts at bit 5.
        const STORES: u64 = 1 | 0b10 << 1 | 0b10 << 3;
        let refusal = |why: String| {
            PtraceError::system("setting the debug registers")(std::io::Error::other(why))
        };
        if outlives_us && !blocks.is_empty() {
            return Err(refusal(
                "on AArch64 they would kill the process if reqprobe were killed".into(),
            ));
        }
        // `struct user_hwdebug_state` has their number, and then an address and a control word for each.
        let store = |pairs: &[[u64; 2]]| {
            let words = std::iter::once(0).chain(pairs.iter().flatten().copied());
            sys::set_register_set(
                tid,
                NT_ARM_HW_WATCH,
                &Vec::from_iter(words.flat_map(u64::to_le_bytes)),
            )
        };
        let before = std::mem::take(&mut self.blocks);
        if !before.is_empty() {
            store(&Vec::from_iter(before.iter().map(|block| [block.start.0 & !7, 0])))?;
        }
        if blocks.is_empty() {
            return Ok(());
        }
        let count = words(tid, NT_ARM_HW_WATCH).map(|[facts]| facts & 0xff)?;
        if blocks.len() as u64 > count {
            return Err(refusal(format!("this processor has only {count} watchpoints")));
        }
        let pair = |block: &Extent| {
            [block.start.0 & !7, STORES | ((1 << block.length) - 1) << (5 + block.start.0 % 8)]
        };
        store(&Vec::from_iter(blocks.iter().map(pair)))?;
        self.blocks = blocks.to_vec();
        Ok(())
    }

    /// No register tells of a write afterwards, since the thread stops before it.
    pub fn take_hits(&mut self, _: Tid) -> Result<Vec<Extent>> {
        Ok(Vec::new())
    }

    /// Whether a thread that blocks SIGTRAP runs past them.
    pub fn can_be_blocked(&self) -> bool {
        false
    }
}
