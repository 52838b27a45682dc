//! A word in each thread's area by which pads learn that the tracer has died.
//!
//! It is a robust futex: when its owner ends, however that happens, Linux changes it.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::thread;

use memmap2::MmapRaw;
use nix::libc;

use super::arena::area_words;
use crate::pad::lane::{AREA_SIZE, LIFELINE};

/// Linux follows a thread's list for 2,048 entries.
const LONGEST_LIST: usize = 2000;

/// Keeps the owner of some futexes alive. Each thread has one list of such futexes, and the C library
/// uses it, so the owner is a thread of its own.
pub struct Lifeline {
    _holds_owner: mpsc::Sender<()>,
}

impl Lifeline {
    /// As many as it takes for all areas of an arena.
    pub fn hold_all(memory: &Arc<MmapRaw>) -> io::Result<Vec<Self>> {
        let count = memory.len() / AREA_SIZE;
        let hold =
            |first: usize| Self::hold(memory.clone(), first..count.min(first + LONGEST_LIST));
        (0..count).step_by(LONGEST_LIST).map(hold).collect()
    }

    fn hold(memory: Arc<MmapRaw>, areas: Range<usize>) -> io::Result<Self> {
        let ((sender, dropped), (tell, told)) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new().spawn(move || {
            // The list's head is `{ next, futex_offset, pending }`. Each link lies behind its futex.
            let mut head = [0, 8u64.wrapping_neg(), 0];
            head[0] = head.as_ptr() as u64;
            let owner = nix::unistd::gettid().as_raw().cast_unsigned();
            for words in areas.map(|index| &area_words(&memory, index)[LIFELINE..]) {
                words[0].store(owner.into(), Ordering::SeqCst);
                words[1].store(head[0], Ordering::SeqCst);
                head[0] = words[1].as_ptr() as u64;
            }
            let register = |head: *const u64| {
                // SAFETY: the kernel reads the list when this thread ends, unless it was withdrawn.
                // The thread keeps the mapping until then.
                unsafe { libc::syscall(libc::SYS_set_robust_list, head, size_of::<[u64; 3]>()) }
            };
            register(head.as_ptr());
            let _ = tell.send(());
            let _: Result<(), _> = dropped.recv();
            register(std::ptr::null());
        })?;
        told.recv().map_err(io::Error::other)?;
        Ok(Self { _holds_owner: sender })
    }
}
