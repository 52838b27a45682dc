//! What a process got from whoever started it, and a launched target is to get in turn.

use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::libc::{SIGPIPE, c_int};
use procfs::process::Process;
use reqprobe_channel::signals::Signal;

pub(super) struct Inherited {
    /// Bit `n - 1` stands for signal `n`, here and in `blocked_signals`.
    pub ignored_signals: u64,
    pub blocked_signals: u64,
    /// Those above standard error, such as the shell's `3<file` or the pipe of make's job server.
    pub descriptors: Vec<RawFd>,
}

impl Inherited {
    pub fn now() -> Self {
        let status = Process::myself().and_then(|myself| myself.status());
        let (ignored_signals, blocked_signals) =
            status.map_or((0, 0), |status| (status.sigign, status.sigblk));
        let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten();
        let numbers = open.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Self {
            ignored_signals,
            blocked_signals,
            descriptors: numbers.filter(|&number| number > 2 && survives_exec(number)).collect(),
        }
    }
}

/// The signals that a front end's own caller had ignored. To be called before any signal is handled.
pub(super) fn ignored_by_caller() -> u64 {
    let own = if CALLER_IGNORED_SIGPIPE.load(Ordering::Relaxed) { 0 } else { bit(SIGPIPE) };
    Inherited::now().ignored_signals & !own
}

static CALLER_IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

/// To be called before `main`, where Rust's runtime begins to ignore that signal.
pub(super) fn note_sigpipe() {
    CALLER_IGNORED_SIGPIPE.store(Signal::BrokenPipe.is_ignored(), Ordering::Relaxed);
}

fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

fn survives_exec(descriptor: RawFd) -> bool {
    // SAFETY: F_GETFD only reads a flag, and fails cleanly on a number that is not open.
    unsafe { nix::libc::fcntl(descriptor, nix::libc::F_GETFD) == 0 }
}
