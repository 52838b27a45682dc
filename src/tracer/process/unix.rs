//! The tracer's process on Linux and macOS.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::libc;

use super::Channel;
use crate::tracer::local;

/// Does not contain "reqprobe", so that `pkill -9 reqprobe` spares the one process that can clean up.
const NAME: &str = "rp-tracer";

/// The command for a tracer that inherits `channel`, and the numbers by which it finds that.
pub(super) fn command(channel: &Channel) -> io::Result<(Command, [RawFd; 2])> {
    let numbers = [channel.incoming.as_raw_fd(), channel.outgoing.as_raw_fd()];
    let mut command = Command::new(local::own_executable()?);
    // A signal to the front end's group, from the terminal or from `timeout`, must not reach it.
    command.arg0(NAME).process_group(0);
    // SAFETY: the closure makes only async-signal-safe system calls and does not allocate.
    unsafe { command.pre_exec(move || set_flags(numbers, 0)) };
    Ok((command, numbers))
}

/// # Safety
///
/// Nothing else in this process may own these descriptors.
pub(super) unsafe fn adopt(numbers @ [incoming, outgoing]: [RawFd; 2]) -> io::Result<Channel> {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_name(&std::ffi::CString::new(NAME)?);
    set_flags(numbers, libc::FD_CLOEXEC)?;
    // SAFETY: they are open, as their flags could be set, and the caller leaves them to us.
    Ok(unsafe {
        Channel {
            incoming: PipeReader::from_raw_fd(incoming),
            outgoing: PipeWriter::from_raw_fd(outgoing),
        }
    })
}

fn set_flags(descriptors: [RawFd; 2], flags: libc::c_int) -> io::Result<()> {
    for descriptor in descriptors {
        // SAFETY: F_SETFD touches no memory, and fails cleanly on a number that is not open.
        Errno::result(unsafe { libc::fcntl(descriptor, libc::F_SETFD, flags) })?;
    }
    Ok(())
}
