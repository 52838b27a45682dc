//! The ways in which a person or the system asks a process to end, alike on every host.
//!
//! Once a signal is caught, it no longer ends the process by itself.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use system::Signals;

/// A request to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Ctrl-C.
    Interrupt = 1,
    /// From `kill`, or from a system that shuts down.
    Terminate,
    /// The terminal was closed. It is never caught in a process that ignores it, as under `nohup`.
    HangUp,
    /// Ctrl-\\, or Ctrl-Break on Windows.
    Quit,
    /// The reader of a pipe has gone. Windows does not signal that.
    BrokenPipe,
}

impl Signal {
    /// Those that end a run.
    pub const ENDING: [Self; 4] = [Self::Interrupt, Self::Terminate, Self::HangUp, Self::Quit];

    /// Its name on Unix, by which reports know it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Interrupt => "SIGINT",
            Self::Terminate => "SIGTERM",
            Self::HangUp => "SIGHUP",
            Self::Quit => "SIGQUIT",
            Self::BrokenPipe => "SIGPIPE",
        }
    }
}

/// A signal that has come.
#[derive(Clone, Copy, Debug)]
pub struct Received {
    /// Which.
    pub signal: Signal,
    /// Whether Linux sent it for the terminal, and so to a launched program as well.
    pub from_terminal: bool,
}

/// Remembers the latest of some signals, for code that looks now and then instead of waiting.
pub struct Latest {
    signals: Vec<Signal>,
    /// The signal's discriminant, or 0.
    noted: Arc<AtomicUsize>,
}

impl Latest {
    /// Catches `signals` from now on.
    pub fn of(signals: &[Signal]) -> io::Result<Self> {
        let noted = Arc::default();
        system::note(signals, &noted)?;
        Ok(Self { signals: signals.to_vec(), noted })
    }

    /// `None` until one has come.
    pub fn get(&self) -> Option<Signal> {
        let noted = self.noted.load(Ordering::SeqCst);
        self.signals.iter().copied().find(|&signal| signal as usize == noted)
    }
}
