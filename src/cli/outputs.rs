//! The files that a report is written to.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use reqprobe_requirements::report::Report;
use reqprobe_requirements::{Diagnostic, write_atomically};

use super::Failure;
use crate::report::{html, junit, lobster, reqif};

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub(super) struct Outputs {
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as one HTML page that works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the report as JUnit XML, with one case per requirement
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the report as a LOBSTER activity trace
    #[arg(long, value_name = "FILE")]
    lobster: Option<PathBuf>,
    /// Write the requirements as ReqIF, with a verdict attribute
    #[arg(long, value_name = "FILE")]
    reqif: Option<PathBuf>,
}

type Render = fn(&Report) -> Result<String, Box<dyn std::error::Error>>;

impl Outputs {
    fn files(&self) -> impl Iterator<Item = (&Path, Render)> {
        let formats: [(_, Render); _] = [
            (&self.json, |report| Ok(serde_json::to_string_pretty(report)? + "\n")),
            (&self.html, |report| Ok(html::render(report)?)),
            (&self.junit, |report| Ok(junit::render(report)?)),
            (&self.lobster, |report| Ok(lobster::render(report)?)),
            (&self.reqif, |report| Ok(reqif::render(report)?)),
        ];
        formats.into_iter().filter_map(|(path, render)| Some((path.as_deref()?, render)))
    }

    /// Refuses before a run the paths that could not be written after it.
    pub(super) fn check(&self) -> Result<(), Failure> {
        all_of(self.files().enumerate().filter_map(|(index, (path, _))| {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            match folder {
                _ if path.is_dir() => {
                    Some(cannot_write(path, "it is a folder").help("name a file in it"))
                }
                _ if path == Path::new("-") => Some(
                    cannot_write(path, "a report needs a file")
                        .help("name /dev/stdout for standard output"),
                ),
                _ if is_input(path) => Some(
                    cannot_write(path, "it is a program or a requirement file")
                        .help("name the file for the report right after its option"),
                ),
                _ if self.files().take(index).any(|(other, _)| other == path) => Some(
                    cannot_write(path, "two reports would go there").help("give each its own file"),
                ),
                Some(folder) if !folder.is_dir() => Some(
                    cannot_write(path, "its folder does not exist")
                        .help(format!("create {}", folder.display())),
                ),
                _ => None,
            }
        }))
    }

    /// Writes every file that was asked for, even if one of them fails.
    pub(super) fn write(&self, report: &Report) -> Result<(), Failure> {
        all_of(self.files().filter_map(|(path, render)| {
            let written = render(report).and_then(|text| Ok(write_atomically(path, text)?));
            written.err().map(|error| cannot_write(path, error))
        }))
    }
}

/// What a forgotten file name after `--json` would destroy.
fn is_input(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && (path.extension().is_some_and(|extension| extension == "toml")
            || File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && start == *b"\x7fELF")
}

fn cannot_write(path: &Path, reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("cannot write {}: {reason}", path.display()))
}

fn all_of(faults: impl Iterator<Item = Diagnostic>) -> Result<(), Failure> {
    let faults: Vec<_> = faults.collect();
    if faults.is_empty() { Ok(()) } else { Err(Failure::all(faults)) }
}
