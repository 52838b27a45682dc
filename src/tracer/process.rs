//! Starts the tracer as a second copy of the running executable.
//!
//! That executable may be a user's test binary, whose `main` is not ours. So the copy becomes the
//! tracer in a constructor, before `main`, and needs no installed `reqprobe`.

use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::{env, io, panic};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};

use super::{Streams, serve};

/// Holds the number of the descriptor that leads to the front end.
const CHANNEL: &str = "REQPROBE_TRACER_CHANNEL";

/// Does not contain "reqprobe", so that `pkill -9 reqprobe` spares the one process that can clean up.
const NAME: &std::ffi::CStr = c"rp-tracer";

// SAFETY: the C runtime calls each entry of `.init_array` as a function before `main`, and under the
// C calling convention this one may ignore the arguments.
#[unsafe(link_section = ".init_array")]
#[used]
static CONSTRUCTOR: extern "C" fn() = become_tracer_if_asked;

pub(super) fn spawn(channel: UnixStream, streams: Streams) -> io::Result<Child> {
    // A use from here keeps the constructor in whatever links this function.
    std::hint::black_box(&CONSTRUCTOR);
    let mut command = Command::new("/proc/self/exe");
    command.arg0(NAME.to_string_lossy().as_ref()).env(CHANNEL, channel.as_raw_fd().to_string());
    command.stdin(streams.input).stdout(streams.output).stderr(streams.error);
    // A signal to the front end's group, from the terminal or from `timeout`, must not reach it.
    command.process_group(0);
    let keep_channel = move || Ok(fcntl(&channel, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?);
    // SAFETY: the closure makes one async-signal-safe system call and does not allocate.
    unsafe { command.pre_exec(keep_channel) }.spawn()
}

extern "C" fn become_tracer_if_asked() {
    let Some(descriptor) = env::var(CHANNEL).ok().and_then(|number| number.parse::<RawFd>().ok())
    else {
        return super::inherited::note_sigpipe();
    };
    // SAFETY: before `main` no other thread reads the environment.
    unsafe { env::remove_var(CHANNEL) };
    // SAFETY: `spawn` left this descriptor open for us alone, and nothing has run that could own it.
    let channel = unsafe { UnixStream::from_raw_fd(descriptor) };
    let _ = nix::sys::prctl::set_name(NAME);
    // Unwinding, unlike an abort, drops the target and so restores it.
    let served = panic::catch_unwind(|| {
        fcntl(&channel, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        serve::serve(channel)
    });
    std::process::exit(i32::from(!matches!(served, Ok(Ok(())))));
}
