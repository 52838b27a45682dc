//! Notices the programs that are started during a suite, but not by a process that is traced.
//!
//! A daemon may start them on the command's behalf. Where the kernel tells of every start, those
//! that were not traced are left over. The list of processes shows those that run for a while.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, thread};

use procfs::process::{Process, Stat, StatFlags};
use reqprobe_probes::target::{Module, Processes, ThreadId};

use super::fanotify::Fanotify;
use crate::bind::Stamp;
use crate::project::folder::{Folder, is_elf};

const PERIOD: Duration = Duration::from_millis(100);

pub(super) struct Outsiders {
    sightings: Arc<Mutex<Sightings>>,
    /// The thread that looks now and then ends when this is dropped.
    _lifeline: Sender<()>,
}

struct Sightings {
    fanotify: Option<Fanotify>,
    /// How often each file was started, less the starts that were traced.
    starts: HashMap<PathBuf, usize>,
    /// The processes that were there before the command.
    older: HashSet<i32>,
    /// The others, with the programs that they were seen to run.
    running: HashSet<(i32, PathBuf)>,
    /// The command's own process.
    first: Option<i32>,
    /// The working folder, and those of the verified programs outside it.
    places: Vec<PathBuf>,
}

/// Whether the process has started no program since it was forked.
pub(super) fn is_fork(stat: &Stat) -> bool {
    stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0
}

fn process_ids() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn lock(sightings: &Mutex<Sightings>) -> MutexGuard<'_, Sightings> {
    sightings.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Sightings {
    fn count_starts(&mut self) {
        for path in self.fanotify.iter_mut().flat_map(Fanotify::take_starts) {
            // Scripts are started too, and would stay here for ever.
            if path.exists() && !is_elf(&path) {
                continue;
            }
            *self.starts.entry(path).or_default() += 1;
        }
    }

    /// A process in a sandbox knows its program by another path, so the files themselves are compared too.
    fn explain_start(&mut self, program: &Path, image: &Path) {
        let own = Stamp::of(image);
        let is_it = |path: &Path| path == program || own.is_some() && Stamp::of(path) == own;
        self.starts
            .iter_mut()
            .find(|(path, _)| is_it(path))
            .into_iter()
            .for_each(|(_, count)| *count -= 1);
        self.starts.retain(|_, count| *count > 0);
    }

    fn look(&mut self) {
        self.count_starts();
        for pid in process_ids().filter(|pid| !self.older.contains(pid)) {
            let is_own = |path: &PathBuf| self.places.iter().any(|place| path.starts_with(place));
            let program = fs::read_link(format!("/proc/{pid}/exe")).ok().filter(is_own);
            let has_started =
                || Process::new(pid).and_then(|it| it.stat()).is_ok_and(|it| !is_fork(&it));
            self.running.extend(program.filter(|_| has_started()).map(|program| (pid, program)));
        }
    }
}

impl Outsiders {
    /// To be called before the command starts.
    pub fn watch(folder: &Folder) -> Self {
        let mut fanotify = Fanotify::new();
        fanotify.iter_mut().for_each(|it| folder.folders.iter().for_each(|path| it.watch(path)));
        let sightings = Arc::new(Mutex::new(Sightings {
            fanotify,
            starts: HashMap::new(),
            older: process_ids().collect(),
            running: HashSet::new(),
            first: None,
            places: folder.folders.iter().take(1).cloned().collect(),
        }));
        let ((lifeline, end), shared) = (mpsc::channel(), Arc::downgrade(&sightings));
        // Without this thread, the starts are still counted whenever a traced one is.
        let _ = thread::Builder::new().spawn(move || {
            while end.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                shared.upgrade().inspect(|sightings| lock(sightings).look());
            }
        });
        Self { sightings, _lifeline: lifeline }
    }

    /// To be called while a traced process that has just started `program` is held, since the
    /// kernel tells of two starts by one process as one if the first has not been read.
    pub fn note_traced(&self, pid: i32, program: &Module) {
        let mut sightings = lock(&self.sightings);
        sightings.first.get_or_insert(pid);
        sightings.count_starts();
        sightings.explain_start(&program.path, &program.image);
    }

    /// From now on also watches the folder of a verified program, wherever that is.
    pub fn watch_beside(&self, program: &Path) {
        let mut sightings = lock(&self.sightings);
        if !sightings.places.iter().any(|place| program.starts_with(place)) {
            sightings.places.push(program.to_owned());
            sightings
                .fanotify
                .as_mut()
                .zip(program.parent())
                .into_iter()
                .for_each(|(it, at)| it.watch(at));
        }
    }

    /// The files that were started and not traced. To be called once, at the end.
    pub fn programs(&self, traced: &dyn Processes) -> BTreeSet<PathBuf> {
        let mut sightings = lock(&self.sightings);
        sightings.look();
        traced.unloaded().iter().for_each(|program| sightings.explain_start(program, program));
        let Sightings { starts, running, first, places, .. } = &*sightings;
        let is_traced = |pid: i32| {
            Some(pid) == *first || traced.creation(ThreadId(pid.cast_unsigned())).is_some()
        };
        let seen = running.iter().filter(|(pid, _)| !is_traced(*pid)).map(|(_, path)| path);
        let is_own = |path: &&PathBuf| places.iter().any(|place| path.starts_with(place));
        starts.keys().chain(seen).filter(is_own).cloned().collect()
    }
}
