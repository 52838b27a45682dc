//! What a report was made from, so that an audit can tie it to a build.

use serde::{Deserialize, Serialize};

/// Who verified what, and when. It holds no environment variable, since those carry secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// The release of reqprobe.
    pub version: String,
    /// When the run began, in UTC and as RFC 3339 writes it. Its nanoseconds tell it from others.
    pub started: String,
    /// The program that was started, and its arguments. Empty if reqprobe started none.
    pub command: Vec<String>,
    /// The programs that were verified, and their own libraries.
    pub programs: Vec<Checksum>,
    /// The requirement files, as they were read.
    pub requirement_files: Vec<Checksum>,
}

/// A file, and what it held.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Checksum {
    /// Where it was.
    pub path: String,
    /// In hexadecimal. `None` if the file could not be read.
    pub sha256: Option<String>,
}

impl Provenance {
    /// That of two runs together: the earlier start, all their files, and the command if they share it.
    #[must_use]
    pub fn merged(self, other: Self) -> Self {
        let union = |mut all: Vec<Checksum>, more| {
            all.extend::<Vec<_>>(more);
            all.sort();
            all.dedup();
            all
        };
        Self {
            version: other.version,
            started: self.started.min(other.started),
            command: if self.command == other.command { self.command } else { Vec::new() },
            programs: union(self.programs, other.programs),
            requirement_files: union(self.requirement_files, other.requirement_files),
        }
    }
}
