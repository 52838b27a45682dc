//! The contents of a file, safe from whoever rewrites it meanwhile.
//!
//! A file is copied. On Linux a large one is mapped instead, since most of it is never looked at.
//! On Windows a mapping would keep the user's linker from writing the file.

#[cfg(target_os = "linux")]
mod mapping;

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

#[cfg(target_os = "linux")]
pub use mapping::changed;

/// The files that were written to while we relied on their contents: none, since all are copied.
#[cfg(not(target_os = "linux"))]
pub fn changed() -> Vec<std::path::PathBuf> {
    Vec::new()
}

/// Copying this much takes a few milliseconds.
const LARGEST_COPIED: u64 = 8 << 20;

/// A file's bytes, which stay at their address when this is moved.
pub(crate) struct Contents(Held);

enum Held {
    Copied(Vec<u8>),
    #[cfg(target_os = "linux")]
    Mapped(mapping::Mapping),
}

impl Contents {
    pub fn of(path: &Path) -> io::Result<Self> {
        Self::open(path, LARGEST_COPIED)
    }

    /// For one look at a small part of a file that a process runs. It is not copied, however small.
    #[cfg(target_os = "linux")]
    pub fn for_a_look(path: &Path) -> io::Result<Self> {
        Self::open(path, 0)
    }

    #[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "nothing is mapped"))]
    fn open(path: &Path, largest_copied: u64) -> io::Result<Self> {
        // Opening a named pipe would block.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let mut file = File::open(path)?;
        #[cfg(target_os = "linux")]
        if let Some(mapping) = mapping::Mapping::of(path, &file, largest_copied)? {
            return Ok(Self(Held::Mapped(mapping)));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self(Held::Copied(bytes)))
    }
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Held::Copied(bytes) => bytes,
            #[cfg(target_os = "linux")]
            Held::Mapped(mapping) => mapping.bytes(),
        }
    }
}
