//! Ends a `waitpid` from another thread.
//!
//! A signal could arrive just before the wait begins, and be missed. A child that exits at once
//! cannot, and it needs no handler.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::libc::{self, c_int, c_void};

#[derive(Default)]
pub struct Bell {
    rung: AtomicBool,
}

impl Bell {
    pub fn ring(&self) {
        if self.rung.swap(true, Ordering::SeqCst) {
            return;
        }
        // At the limit of processes, try until there is room or another event ends the wait.
        while !start_brief_child() && self.rung.load(Ordering::SeqCst) {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Whether it rang since the last answer.
    pub fn answer(&self) -> bool {
        self.rung.swap(false, Ordering::SeqCst)
    }
}

/// Ends a `waitpid` with news that means nothing. Says whether that worked.
pub fn start_brief_child() -> bool {
    extern "C" fn end(_: *mut c_void) -> c_int {
        0
    }
    // Large enough for a signal handler of ours, should one run there.
    let mut stack = Vec::<u128>::with_capacity(4096);
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES | libc::CLONE_FS;
    // SAFETY: the child touches only `stack`, and `CLONE_VFORK` keeps us here until it has exited.
    unsafe { libc::clone(end, top.cast(), flags, std::ptr::null_mut()) > 0 }
}
