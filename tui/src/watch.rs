//! Notices when a requirement file is saved.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;
use std::{iter, thread};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

/// An editor saves in several steps, between which the file may be missing or empty.
const QUIET: Duration = Duration::from_millis(60);

/// Watches folders, since many editors replace a file rather than write to it.
pub(crate) struct Watcher {
    folders: RecommendedWatcher,
    names: Arc<Mutex<HashSet<OsString>>>,
}

impl Watcher {
    /// Calls `saved` after each change, until that returns false.
    pub fn new(saved: impl Fn() -> bool + Send + 'static) -> notify::Result<Self> {
        let (sender, changes) = mpsc::channel();
        let names: Arc<Mutex<HashSet<OsString>>> = Arc::default();
        let known = names.clone();
        let on_event = move |event: notify::Result<Event>| {
            let known = known.lock().unwrap_or_else(PoisonError::into_inner);
            let counts = |name: &OsStr| {
                known.contains(name) || name.to_string_lossy().to_lowercase().ends_with(".req.toml")
            };
            let paths = event.map(|event| event.paths).unwrap_or_default();
            if paths.iter().filter_map(|path| path.file_name()).any(counts) {
                let _ = sender.send(());
            }
        };
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let folders = RecommendedWatcher::new(on_event, config)?;
        thread::spawn(move || {
            changes.iter().all(|()| {
                iter::from_fn(|| changes.recv_timeout(QUIET).ok()).for_each(drop);
                saved()
            })
        });
        Ok(Self { folders, names })
    }

    /// Adds files, and folders in which any `*.req.toml` counts.
    pub fn watch(&mut self, paths: &[PathBuf]) {
        for path in paths.iter().filter_map(|path| path.canonicalize().ok()) {
            let name = path.file_name().map(Into::into);
            self.names.lock().unwrap_or_else(PoisonError::into_inner).extend(name);
            let folder = path.parent().filter(|_| !path.is_dir()).unwrap_or(&path);
            // Past the system's limit of watches there is still the key that reloads.
            let _ = self.folders.watch(folder, RecursiveMode::NonRecursive);
        }
    }
}
