//! The files below the working folder, which are taken to be the project's.

use std::collections::{HashMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

/// The most entries that are looked at, nearest first. That takes about a fifth of a second.
const MOST_ENTRIES: usize = 200_000;

#[derive(Default)]
pub(crate) struct Folder {
    pub root: PathBuf,
    /// It, and those below it.
    pub folders: Vec<PathBuf>,
    /// The indices of the folders that have a file of each name.
    files: HashMap<OsString, Vec<usize>>,
}

/// Whether a folder of that name holds neither sources nor programs of the project.
pub(crate) fn is_passed_over(name: &OsStr) -> bool {
    let others = [".git", ".hg", ".fingerprint", "incremental", "node_modules", "site-packages"];
    others.iter().any(|other| name == *other)
}

pub(crate) fn is_elf(path: &Path) -> bool {
    let mut start = [0; 4];
    let is_read =
        path.is_file() && File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok();
    is_read && start == *b"\x7fELF"
}

impl Folder {
    /// What cannot be read is left out. So is everything if `root` is the root of all files.
    pub fn read(root: &Path) -> Self {
        let mut folder = Self { root: root.to_owned(), ..Self::default() };
        let mut pending = VecDeque::from_iter(root.parent().map(|_| root.to_owned()));
        let mut left = MOST_ENTRIES;
        while let Some(path) = pending.pop_front().filter(|_| left > 0) {
            for entry in fs::read_dir(&path).into_iter().flatten().flatten().take(left) {
                left -= 1;
                let name = entry.file_name();
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() && !is_passed_over(&name) => {
                        pending.push_back(entry.path())
                    }
                    Ok(kind) if kind.is_file() => {
                        folder.files.entry(name).or_default().push(folder.folders.len())
                    }
                    _ => {}
                }
            }
            folder.folders.push(path);
        }
        folder
    }

    /// The files whose name is the last one in `path`.
    pub fn namesakes(&self, path: impl AsRef<Path>) -> Vec<PathBuf> {
        let name = path.as_ref().file_name().unwrap_or_default();
        self.files.get(name).into_iter().flatten().map(|&at| self.folders[at].join(name)).collect()
    }
}
