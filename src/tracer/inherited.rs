//! What a process got from whoever started it, and a launched target is to get in turn.

use std::os::fd::RawFd;

use nix::libc::c_int;
use procfs::process::Process;

#[derive(Default)]
pub(crate) struct Inherited {
    /// Bit `n - 1` stands for signal `n`, here and in `blocked_signals`.
    pub ignored_signals: u64,
    pub blocked_signals: u64,
    /// Those above standard error, such as the shell's `3<file` or the pipe of make's job server.
    pub descriptors: Vec<RawFd>,
}

impl Inherited {
    /// To be called before any signal is handled.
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

    /// Those of `signals` that may be caught: what `nohup` or a shell had ignored stays ignored.
    pub fn not_ignored(&self, signals: &[c_int]) -> Vec<c_int> {
        signals
            .iter()
            .copied()
            .filter(|signal| self.ignored_signals & (1 << (signal - 1)) == 0)
            .collect()
    }
}

fn survives_exec(descriptor: RawFd) -> bool {
    // SAFETY: F_GETFD only reads a flag, and fails cleanly on a number that is not open.
    unsafe { nix::libc::fcntl(descriptor, nix::libc::F_GETFD) == 0 }
}
