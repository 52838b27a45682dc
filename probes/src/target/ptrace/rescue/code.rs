//! The code that a process runs by itself if we die while it has our breakpoints.
//!
//! It is never run here, only copied. Addresses in it are relative to its own start. Each
//! processor's module has the assembly, with these labels and this layout.

use std::ops::Range;

use super::super::cpu::{General, LARGEST_PAGE, rescue};
use super::super::error::Result;
use super::super::scratch::CHUNK;
use super::super::sys::Tid;

/// The size of the mapping, whose first page has the handler.
pub const SIZE: u64 = CHUNK;
/// From here on it lists the pages of code to restore, up to a zero.
pub const PAGES: u64 = LARGEST_PAGE;
/// Where the restorer and the handler start. The bytes before them are [`MAGIC`].
pub const RESTORER: u64 = 16;
pub const HANDLER: u64 = 32;
pub const MAGIC: [u8; 16] = *b"reqprobe rescue1";
/// The program's own `struct sigaction`, and then one with the default action.
pub const OWN_ACTION: u64 = 768;
/// The size of a page, for a processor that has several.
pub const PAGE_SIZE: u64 = 1016;
/// The chunks of scratch memory, up to a zero.
pub const CHUNKS: Range<u64> = 1024..4096;
/// In `si_errno` of a trap whose thread we may have moved since. Its `si_addr` is where the trap left it.
/// Also in `si_perf_data` of a watchpoint's signal.
pub const MARK: i32 = 0x7270;

pub const MADV_DONTNEED_LOCKED: i32 = 24;

unsafe extern "C" {
    static reqprobe_rescue: u8;
    static reqprobe_rescue_end: u8;
    static reqprobe_system_call: u8;
    static reqprobe_system_call_end: u8;
}

fn between(start: *const u8, end: *const u8) -> Vec<u8> {
    // SAFETY: both are labels of the assembly above, in one constant section and in that order.
    unsafe { std::slice::from_raw_parts(start, end as usize - start as usize) }.to_vec()
}

/// The start of the first page.
pub fn handler() -> Vec<u8> {
    let mut code = between(&raw const reqprobe_rescue, &raw const reqprobe_rescue_end);
    code.splice(..MAGIC.len(), MAGIC);
    code
}

/// Code that makes a system call, and then, if nobody stops it, takes the thread back to `saved`
/// with the signal mask `mask`.
pub fn system_call(tid: Tid, saved: General, mask: u64) -> Result<Vec<u8>> {
    let mut code = between(&raw const reqprobe_system_call, &raw const reqprobe_system_call_end);
    code.extend(rescue::way_back(tid, saved, mask)?.into_iter().flat_map(u64::to_le_bytes));
    Ok(code)
}
