//! Signals on Linux and macOS.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use nix::libc::{self, c_int};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::{Received, Signal};

/// Keeps some signals until they are asked for.
pub struct Signals(SignalsInfo<WithRawSiginfo>, Vec<Signal>);

impl Signals {
    /// Catches `signals` from now on.
    pub fn catch(signals: &[Signal]) -> io::Result<Self> {
        Ok(Self(SignalsInfo::new(catchable(signals).map(number))?, signals.to_vec()))
    }

    /// Calls `handle` for each, and never returns.
    pub fn for_each(mut self, mut handle: impl FnMut(Received)) {
        for info in self.0.forever() {
            #[cfg(target_os = "linux")]
            let from_terminal = info.si_code == libc::SI_KERNEL;
            #[cfg(not(target_os = "linux"))]
            let from_terminal = false;
            if let Some(&signal) = self.1.iter().find(|&&it| number(it) == info.si_signo) {
                handle(Received { signal, from_terminal });
            }
        }
    }
}

pub(super) fn note(signals: &[Signal], noted: &Arc<AtomicUsize>) -> io::Result<()> {
    catchable(signals).try_for_each(|signal| {
        signal_hook::flag::register_usize(number(signal), noted.clone(), signal as usize).map(drop)
    })
}

/// Under `nohup` a hang-up is to end nothing. SIGINT is caught although a script's `&` has it
/// ignored, since only `kill` can send it there.
fn catchable(signals: &[Signal]) -> impl Iterator<Item = Signal> {
    signals.iter().copied().filter(|&signal| signal != Signal::HangUp || !signal.is_ignored())
}

impl Signal {
    /// Whether this process ignores it at present.
    pub fn is_ignored(self) -> bool {
        // SAFETY: the structure holds only integers, and without a new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(number(self), std::ptr::null(), &mut action);
            action.sa_sigaction == libc::SIG_IGN
        }
    }
}

fn number(signal: Signal) -> c_int {
    match signal {
        Signal::Interrupt => libc::SIGINT,
        Signal::Terminate => libc::SIGTERM,
        Signal::HangUp => libc::SIGHUP,
        Signal::Quit => libc::SIGQUIT,
        Signal::BrokenPipe => libc::SIGPIPE,
    }
}
