//! A word in shared memory by which pads learn that the tracer has died.
//!
//! It is a robust futex: when its owner ends, however that happens, Linux sets a bit in it.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use memmap2::MmapRaw;
use nix::libc;

/// Where the word is in an arena: in the first area, whose own words are never used.
pub const OFFSET: usize = 64;

/// Keeps the futex's owner alive. Each thread has one list of such futexes, and the C library uses
/// it, so the owner is a thread of its own.
pub struct Lifeline {
    _holds_owner: mpsc::Sender<()>,
}

impl Lifeline {
    pub fn hold(memory: Arc<MmapRaw>) -> io::Result<Self> {
        let ((sender, dropped), (tell, told)) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new().spawn(move || {
            // SAFETY: the word is aligned and lies within the mapping, which this thread keeps.
            let word = unsafe { AtomicU32::from_ptr(memory.as_mut_ptr().add(OFFSET).cast()) };
            word.store(nix::unistd::gettid().as_raw().cast_unsigned(), Ordering::SeqCst);
            // The list's head is `{ next, futex_offset, pending }`, and its one entry follows it.
            let mut list = [0usize; 4];
            let (head, entry) = (list.as_ptr() as usize, &raw const list[3] as usize);
            list = [entry, (word.as_ptr() as usize).wrapping_sub(entry), 0, head];
            let register = |head: *const usize| {
                // SAFETY: the kernel reads the list when this thread ends, unless it was withdrawn.
                unsafe { libc::syscall(libc::SYS_set_robust_list, head, 3 * size_of::<usize>()) }
            };
            register(list.as_ptr());
            let _ = tell.send(());
            let _: Result<(), _> = dropped.recv();
            register(std::ptr::null());
        })?;
        told.recv().map_err(io::Error::other)?;
        Ok(Self { _holds_owner: sender })
    }
}
