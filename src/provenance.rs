//! Gathers what a report says of its own making.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use reqprobe_requirements::model::RequirementFile;
use reqprobe_requirements::report::{Checksum, Provenance};
use sha2::{Digest, Sha256};

pub(crate) fn of_requirements(files: &[RequirementFile]) -> Vec<Checksum> {
    let checksum = |file: &RequirementFile| Checksum {
        path: file.path().display().to_string(),
        sha256: Some(format!("{:x}", Sha256::digest(file.source.text()))),
    };
    files.iter().map(checksum).collect()
}

/// The sum of a program, which is worked out beside the run.
pub(crate) struct PendingSum {
    pub path: PathBuf,
    sum: io::Result<JoinHandle<io::Result<String>>>,
}

impl PendingSum {
    /// Opens `contents` at once, since a build may replace it. Users know it as `path`.
    pub fn start(path: &Path, contents: &Path) -> Self {
        let spawn = |file| thread::Builder::new().spawn(move || sum(file));
        Self { path: path.to_owned(), sum: File::open(contents).and_then(spawn) }
    }

    pub fn is_finished(&self) -> bool {
        self.sum.as_ref().map_or(true, JoinHandle::is_finished)
    }

    pub fn finish(self) -> Checksum {
        let sha256 = self.sum.ok().and_then(|thread| thread.join().ok()?.ok());
        Checksum { path: self.path.display().to_string(), sha256 }
    }
}

fn sum(file: File) -> io::Result<String> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 18, file), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        let length = chunk.len();
        hasher.update(chunk);
        reader.consume(length);
    }
    Ok(format!("{:x}", hasher.finalize()))
}

/// That of a run which begins now. The files are still to be added.
pub(crate) fn begin(command: &[OsString]) -> Provenance {
    Provenance {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        started: humantime::format_rfc3339_nanos(SystemTime::now()).to_string(),
        command: command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        ..Provenance::default()
    }
}
