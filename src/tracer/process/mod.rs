//! Starts the tracer as a second copy of the running executable, joined to it by two pipes.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::ffi::OsStr;
use std::io::{self, PipeReader, PipeWriter};
use std::panic;
use std::process::Child;

use super::{Streams, serve};

/// The hidden subcommand that makes `reqprobe` a tracer. The numbers of its pipes follow.
pub(crate) const SUBCOMMAND: &str = "__tracer";

/// Holds those numbers for [`Entry::Constructor`].
pub(super) const VARIABLE: &str = "REQPROBE_TRACER_CHANNEL";

/// How the copy of the executable comes to be a tracer.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    /// Its `main` is ours, and knows [`SUBCOMMAND`].
    Subcommand,
    /// It is a user's test, so the tracer must take over before `main`. Only Linux has this.
    Constructor,
}

/// One side's ends of the pipes.
pub(super) struct Channel {
    pub incoming: PipeReader,
    pub outgoing: PipeWriter,
}

pub(super) fn spawn(entry: Entry, streams: Streams) -> io::Result<(Child, Channel)> {
    let ((commands, outgoing), (incoming, updates)) = (io::pipe()?, io::pipe()?);
    let theirs = Channel { incoming: commands, outgoing: updates };
    let (mut command, [first, second]) = system::command(&theirs)?;
    let numbers = format!("{first},{second}");
    match entry {
        Entry::Subcommand => command.args([SUBCOMMAND, &numbers]),
        Entry::Constructor => command.env(VARIABLE, numbers),
    };
    let child =
        command.stdin(streams.input).stdout(streams.output).stderr(streams.error).spawn()?;
    Ok((child, Channel { incoming, outgoing }))
}

/// Does the tracer's work, and ends the process.
///
/// # Safety
///
/// Nothing else in this process may own the pipes that `numbers` names.
pub(crate) unsafe fn become_tracer(numbers: &OsStr) -> ! {
    // Unwinding, unlike an abort, drops the target and so restores it.
    let served = panic::catch_unwind(|| {
        let (first, second) = numbers.to_str()?.split_once(',')?;
        // SAFETY: the caller vouches for that.
        let channel = unsafe { system::adopt([first.parse().ok()?, second.parse().ok()?]) };
        channel.and_then(serve::serve).ok()
    });
    std::process::exit(i32::from(!matches!(served, Ok(Some(())))))
}
