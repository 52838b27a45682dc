//! The tracer's process on Windows.

use std::io::{self, PipeReader, PipeWriter};
use std::os::windows::io::{AsRawHandle, FromRawHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::process::Command;

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

use super::Channel;
use crate::tracer::local;

// SAFETY: this is the function's signature, and it takes any number.
#[link(name = "winmm")]
unsafe extern "system" {
    safe fn timeBeginPeriod(milliseconds: u32) -> u32;
}

/// The command for a tracer that inherits `channel`, and the numbers by which it finds that.
pub(super) fn command(channel: &Channel) -> io::Result<(Command, [usize; 2])> {
    let numbers =
        [channel.incoming.as_raw_handle(), channel.outgoing.as_raw_handle()].map(|it| it as usize);
    set_inheritance(numbers, HANDLE_FLAG_INHERIT)?;
    let mut command = Command::new(local::own_executable()?);
    // It stays on our console to print what the firmware says, where a new group ignores Ctrl-C.
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    Ok((command, numbers))
}

/// # Safety
///
/// Nothing else in this process may own these handles.
pub(super) unsafe fn adopt(numbers @ [incoming, outgoing]: [usize; 2]) -> io::Result<Channel> {
    set_inheritance(numbers, 0)?;
    // Windows otherwise rounds each wait up to 16 ms, for which a halted core would go unnoticed.
    timeBeginPeriod(1);
    // SAFETY: they are open, as their flags could be set, and the caller leaves them to us.
    Ok(unsafe {
        Channel {
            incoming: PipeReader::from_raw_handle(incoming as RawHandle),
            outgoing: PipeWriter::from_raw_handle(outgoing as RawHandle),
        }
    })
}

fn set_inheritance(handles: [usize; 2], flag: u32) -> io::Result<()> {
    for handle in handles {
        // SAFETY: the call touches no memory, and fails cleanly on a number that is no handle.
        if unsafe { SetHandleInformation(handle as RawHandle, HANDLE_FLAG_INHERIT, flag) } == 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
