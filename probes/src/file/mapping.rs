//! Mappings of files that survive the file being cut short.
//!
//! Reading past the file's end raises SIGBUS, so a handler puts zeros there instead, and [`changed`]
//! tells that nothing read from it can be relied on.

use std::ffi::c_void;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use memmap2::Mmap;
use nix::libc::{self, c_int, siginfo_t};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

/// Further files are copied, however large.
const MOST_MAPPED: usize = 128;
/// The size of a page is a factor of this on every Linux.
const LARGEST_PAGE: usize = 64 << 10;

/// The start and end of each mapping, for the handler, which may take no lock.
static RANGES: [[AtomicUsize; 2]; MOST_MAPPED] =
    [const { [const { AtomicUsize::new(0) }; 2] }; MOST_MAPPED];
/// The file of each, at the same index.
static SOURCES: Mutex<[Option<Source>; MOST_MAPPED]> = Mutex::new([const { None }; MOST_MAPPED]);
static EARLIER_ACTION: OnceLock<nix::Result<SigAction>> = OnceLock::new();

struct Source {
    path: PathBuf,
    file: File,
    when_mapped: Metadata,
}

pub(super) struct Mapping(Mmap, usize);

impl Mapping {
    /// `None` if the file is better copied.
    pub fn of(path: &Path, file: &File, largest_copied: u64) -> io::Result<Option<Self>> {
        let when_mapped = file.metadata()?;
        let mut sources = SOURCES.lock().unwrap_or_else(PoisonError::into_inner);
        let free = sources.iter().position(Option::is_none);
        let Some(index) = free.filter(|_| when_mapped.len() > largest_copied && is_guarded())
        else {
            return Ok(None);
        };
        let file = file.try_clone()?;
        // SAFETY: the mapping is only read, by code that takes it for untrusted input, and a part
        // that the file loses reads as zeros.
        let map = unsafe { Mmap::map(&file) }?;
        let [start, end] = &RANGES[index];
        start.store(map.as_ptr() as usize, Ordering::SeqCst);
        end.store(map.as_ptr_range().end as usize, Ordering::SeqCst);
        sources[index] = Some(Source { path: path.to_owned(), file, when_mapped });
        Ok(Some(Self(map, index)))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        RANGES[self.1][1].store(0, Ordering::SeqCst);
        SOURCES.lock().unwrap_or_else(PoisonError::into_inner)[self.1] = None;
    }
}

/// The files that were written to while we relied on their contents. One that was replaced by
/// another file, as linkers do, is not among them.
pub fn changed() -> Vec<PathBuf> {
    let stamp = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
    let has_changed = |source: &&Source| {
        !source.file.metadata().is_ok_and(|now| stamp(&now) == stamp(&source.when_mapped))
    };
    let sources = SOURCES.lock().unwrap_or_else(PoisonError::into_inner);
    sources.iter().flatten().filter(has_changed).map(|source| source.path.clone()).collect()
}

fn is_guarded() -> bool {
    let flags = SaFlags::SA_SIGINFO | SaFlags::SA_ONSTACK;
    let action = SigAction::new(SigHandler::SigAction(on_bus_error), flags, SigSet::empty());
    // SAFETY: the handler uses only atomics and system calls.
    EARLIER_ACTION.get_or_init(|| unsafe { sigaction(Signal::SIGBUS, &action) }).is_ok()
}

extern "C" fn on_bus_error(_: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, whose address is meant only for a fault.
    let (is_fault, address) = unsafe { ((*info).si_code > 0, (*info).si_addr() as usize) };
    let ranges = RANGES.iter().map(|range| range.each_ref().map(|it| it.load(Ordering::SeqCst)));
    let ours = ranges.into_iter().find(|&[start, end]| is_fault && (start..end).contains(&address));
    if let Some([first, end]) = ours {
        let start = first.max(address - address % LARGEST_PAGE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: this replaces only the rest of a mapping of ours, which the file no longer backs.
        let zeros = unsafe { libc::mmap(start as _, end - start, libc::PROT_READ, flags, -1, 0) };
        if zeros != libc::MAP_FAILED {
            return;
        }
    }
    if let Some(Ok(earlier)) = EARLIER_ACTION.get() {
        // SAFETY: this is the action that the process had before.
        let _ = unsafe { sigaction(Signal::SIGBUS, earlier) };
    }
    // A fault comes again by itself.
    if !is_fault {
        let _ = raise(Signal::SIGBUS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::file::Contents;
    use crate::file::LARGEST_COPIED;

    #[test]
    fn a_file_that_is_cut_short_is_kept_if_small_and_reads_as_zeros_if_large() {
        let folder = tempfile::tempdir().unwrap();
        for (size, last, is_told) in [(100_000, 7, false), (LARGEST_COPIED as usize + 1, 0, true)] {
            let path = folder.path().join("file");
            std::fs::write(&path, vec![7; size]).unwrap();
            let contents = Contents::of(&path).unwrap();
            assert!(!changed().contains(&path));
            File::create(&path).unwrap();
            assert_eq!((contents[size - 1], changed().contains(&path)), (last, is_told));
        }
    }
}
