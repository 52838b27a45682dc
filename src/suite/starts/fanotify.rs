//! Hears from the kernel of each program that any process starts from certain folders.
//!
//! This needs no privileges since Linux 5.13, and the process is neither stopped nor named.

use std::collections::HashMap;
use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::libc;

use crate::project::folder::{Folder, is_passed_over};

/// The size and the type that a `struct file_handle` starts with, and the most bytes that follow.
const HANDLE_HEAD: usize = 8;
const LONGEST_HANDLE: usize = 128;
/// Where an event has that: after its metadata, the header of its record and the file system's id.
const HANDLE_OFFSET: usize = size_of::<libc::fanotify_event_metadata>() + 4 + 8;

pub(super) struct Fanotify {
    events: File,
    /// By the bytes of their handles.
    folders: HashMap<Vec<u8>, PathBuf>,
}

fn length(bytes: &[u8]) -> Option<usize> {
    u32::from_ne_bytes(*bytes.first_chunk()?).try_into().ok()
}

/// The handle that `bytes` start with, and the rest.
fn split_handle(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    bytes.split_at_checked(HANDLE_HEAD + length(bytes)?)
}

impl Fanotify {
    /// None where the kernel or a container does not allow it.
    pub fn new() -> Option<Self> {
        let flags = libc::FAN_CLOEXEC | libc::FAN_NONBLOCK | libc::FAN_REPORT_DFID_NAME;
        // SAFETY: no argument is a pointer.
        let descriptor = unsafe { libc::fanotify_init(flags, 0) };
        // SAFETY: the descriptor is new, and nothing else owns it.
        let events = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
        Some(Self { events, folders: HashMap::new() })
    }

    /// Also watches the folders that are made in it from now on. Not every file system allows it.
    pub fn watch(&mut self, folder: &Path) {
        let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else { return };
        let (mut handle, mut mount) = ([0u8; HANDLE_HEAD + LONGEST_HANDLE], 0);
        handle[..4].copy_from_slice(&(LONGEST_HANDLE as u32).to_ne_bytes());
        let (events, path, here) = (self.events.as_raw_fd(), path.as_ptr(), libc::AT_FDCWD);
        let new_folders = libc::FAN_CREATE | libc::FAN_MOVED_TO | libc::FAN_ONDIR;
        let mask = new_folders | libc::FAN_OPEN_EXEC | libc::FAN_EVENT_ON_CHILD;
        // SAFETY: `path` is a C string, and `handle` has the room that its first field states.
        let is_watched = unsafe {
            let (handle, mount) = (handle.as_mut_ptr(), &raw mut mount);
            libc::syscall(libc::SYS_name_to_handle_at, here, path, handle, mount, 0) == 0
                && libc::fanotify_mark(events, libc::FAN_MARK_ADD, mask, here, path) == 0
        };
        if let Some((handle, _)) = split_handle(&handle).filter(|_| is_watched) {
            self.folders.insert(handle.to_vec(), folder.to_owned());
        }
    }

    /// A file for each time that one was started since the last call.
    pub fn take_starts(&mut self) -> Vec<PathBuf> {
        let (mut starts, mut buffer) = (Vec::new(), [0; 8192]);
        while let Ok(count @ 1..) = self.events.read(&mut buffer) {
            let mut rest = &buffer[..count];
            while let Some((event, later)) =
                length(rest).and_then(|it| rest.split_at_checked(it.max(1)))
            {
                rest = later;
                match self.decode(event) {
                    Some((mask, path)) if mask & libc::FAN_OPEN_EXEC != 0 => starts.push(path),
                    Some((mask, path)) if mask & libc::FAN_ONDIR != 0 => {
                        // The folder is watched before it is read, so that none within it is missed.
                        self.watch(&path);
                        Folder::read(&path).folders.iter().skip(1).for_each(|it| self.watch(it));
                    }
                    _ => {}
                }
            }
        }
        starts
    }

    /// What has happened, and to which file.
    fn decode(&self, event: &[u8]) -> Option<(u64, PathBuf)> {
        let mask = event.get(std::mem::offset_of!(libc::fanotify_event_metadata, mask)..)?;
        let (handle, name) = split_handle(event.get(HANDLE_OFFSET..)?)?;
        let name = OsStr::from_bytes(CStr::from_bytes_until_nul(name).ok()?.to_bytes());
        let folder = self.folders.get(handle).filter(|_| !is_passed_over(name))?;
        Some((u64::from_ne_bytes(*mask.first_chunk()?), folder.join(name)))
    }
}
