//! Turns the signals that would kill the tracer into an orderly end, which restores the target.
//!
//! A fault of the thread that holds the target cannot wait for that thread. There, as after
//! SIGKILL, a process that was attached to restores itself.

use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, Ordering};

use nix::libc::{self, c_int, siginfo_t};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, raise, sigaction};
use nix::unistd::{getpid, gettid, pause};

/// All whose default action ends a process, but for those that end a run in the ordinary way.
const FATAL: [Signal; 18] = {
    use Signal::*;
    [
        SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGUSR1, SIGSEGV, SIGUSR2, SIGALRM,
        SIGSTKFLT, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGIO, SIGPWR, SIGSYS,
    ]
};

static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// From now on, each of them is passed on to this process as a SIGINT.
pub(super) fn catch() -> nix::Result<()> {
    let flags = SaFlags::SA_SIGINFO | SaFlags::SA_RESTART;
    let action = SigAction::new(SigHandler::SigAction(on_signal), flags, SigSet::empty());
    // SAFETY: the handler uses only an atomic and system calls.
    FATAL.into_iter().try_for_each(|signal| unsafe { sigaction(signal, &action) }.map(drop))
}

/// What to say of the signal that was caught, if one was.
pub(crate) fn caught() -> Option<String> {
    let signal = Signal::try_from(CAUGHT.load(Ordering::SeqCst)).ok()?;
    Some(format!("the tracer process got {signal}"))
}

extern "C" fn on_signal(number: c_int, info: *mut siginfo_t, _: *mut c_void) {
    use Signal::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGINT, SIGSEGV, SIGSYS, SIGTRAP};
    // SAFETY: the kernel passes a valid `siginfo_t`, which names a sender if the signal was sent.
    let (code, sender) = unsafe { ((*info).si_code, (*info).si_pid()) };
    let Ok(signal) = Signal::try_from(number) else { return };
    let cannot_go_on = match signal {
        SIGSEGV | SIGBUS | SIGILL | SIGFPE | SIGTRAP | SIGSYS => code > 0,
        SIGABRT => code == libc::SI_TKILL && sender == getpid().as_raw(),
        _ => false,
    };
    if cannot_go_on && gettid() == getpid() {
        // SAFETY: the default action is no handler.
        let _ = unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) }.and(raise(signal));
        return;
    }
    CAUGHT.store(number, Ordering::SeqCst);
    let _ = kill(getpid(), SIGINT);
    if cannot_go_on {
        loop {
            pause();
        }
    }
}
