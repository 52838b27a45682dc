//! Notices when a requirement file is saved.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

/// An editor saves in several steps, between which the file may be missing or empty.
const QUIET_MILLISECONDS: u8 = 60;

/// Watches folders, since many editors replace a file rather than write to it.
pub(crate) struct Watcher(Arc<Watched>);

struct Watched {
    inotify: Inotify,
    names: Mutex<HashSet<OsString>>,
}

impl Watcher {
    /// Calls `saved` after each change, until that returns false.
    pub fn new(saved: impl Fn() -> bool + Send + 'static) -> nix::Result<Self> {
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC)?;
        let watched = Arc::new(Watched { inotify, names: Mutex::default() });
        let shared = watched.clone();
        thread::spawn(move || while shared.await_change().is_ok() && saved() {});
        Ok(Self(watched))
    }

    /// Adds files, and folders in which any `*.req.toml` counts.
    pub fn watch(&self, paths: &[PathBuf]) {
        let changes =
            AddWatchFlags::IN_CLOSE_WRITE | AddWatchFlags::IN_MOVE | AddWatchFlags::IN_DELETE;
        let mut names = self.0.names.lock().unwrap_or_else(PoisonError::into_inner);
        for path in paths.iter().filter_map(|path| path.canonicalize().ok()) {
            let folder =
                if path.is_dir() { &path } else { path.parent().unwrap_or(Path::new("/")) };
            // Past the system's limit of watches there is still the key that reloads.
            let _ = self.0.inotify.add_watch(folder, changes);
            names.extend(path.file_name().map(Into::into));
        }
    }
}

impl Watched {
    fn await_change(&self) -> nix::Result<()> {
        while !self.read_change()? {}
        let mut waiting = [PollFd::new(self.inotify.as_fd(), PollFlags::POLLIN)];
        // A log in the same folder must not put the reload off for ever.
        for _ in 0..16 {
            if poll(&mut waiting, QUIET_MILLISECONDS) == Ok(0) {
                break;
            }
            self.read_change()?;
        }
        Ok(())
    }

    fn read_change(&self) -> nix::Result<bool> {
        let events = match self.inotify.read_events() {
            Err(Errno::EINTR) => return Ok(false),
            events => events?,
        };
        let names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(events.into_iter().filter_map(|event| event.name).any(|name| {
            names.contains(&name) || name.to_string_lossy().to_lowercase().ends_with(".req.toml")
        }))
    }
}
