//! The files that a report is written to.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use reqprobe_requirements::report::Report;
use reqprobe_requirements::{Diagnostic, write_atomically};

use super::Failure;
use crate::report::{html, junit, lcov, lobster, reqif};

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
    /// Find out which functions, lines and branches run, and write that as LCOV
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,
}

type Render = fn(&Report) -> Result<String, Box<dyn std::error::Error>>;

/// Each option, with words that stand near the start of every report that it writes.
const MARKS: [(&str, &str); 6] = [
    ("--json", "\"target\": {"),
    ("--html", "content=\"reqprobe"),
    ("--junit", "<testsuites name=\"reqprobe\""),
    ("--lobster", "\"generator\": \"reqprobe"),
    ("--reqif", "IDENTIFIER=\"_reqprobe-"),
    ("--coverage", "TN:reqprobe"),
];

/// Removes the reports that a command line names which was not understood. Any of its words may
/// be meant for the program, so a file goes only if it is one of our reports.
pub(super) fn remove_named(words: impl Iterator<Item = OsString>) {
    let words: Vec<_> = words.take_while(|word| word != "--").collect();
    for (index, word) in words.iter().enumerate() {
        for (option, mark) in MARKS {
            let path = match word.to_str().and_then(|word| word.strip_prefix(option)) {
                Some("") => words.get(index + 1).map(Path::new),
                rest => rest.and_then(|rest| rest.strip_prefix('=')).map(Path::new),
            };
            let is_ours = |path: &&Path| String::from_utf8_lossy(&start_of(path)).contains(mark);
            // The command fails whatever comes of this.
            let _ = path.filter(is_ours).map(remove);
        }
    }
}

impl Outputs {
    /// Removes what an earlier run left, so that nobody takes it for the result of one that gives
    /// none. The files `kept` are still to be read.
    pub(super) fn remove_older(&self, kept: &[PathBuf]) -> Result<(), Failure> {
        let kept: Vec<_> = kept.iter().filter_map(|path| path.canonicalize().ok()).collect();
        all_of(self.files().filter_map(|(path, _)| {
            let is_free = !is_input(path) && !kept.contains(&path.canonicalize().ok()?);
            is_free.then(|| remove(path))?.err().map(|error| cannot_write(path, error))
        }))
    }

    pub(super) fn has_coverage(&self) -> bool {
        self.coverage.is_some()
    }

    fn files(&self) -> impl Iterator<Item = (&Path, Render)> {
        let formats: [(_, Render); _] = [
            (&self.json, |report| Ok(report.to_json()? + "\n")),
            (&self.html, |report| Ok(html::render(report)?)),
            (&self.junit, |report| Ok(junit::render(report)?)),
            (&self.lobster, |report| Ok(lobster::render(report)?)),
            (&self.reqif, |report| Ok(reqif::render(report)?)),
            (&self.coverage, |report| Ok(lcov::render(report)?)),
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
                _ if path == Path::new("-") => {
                    Some(cannot_write(path, "a report needs a file").maybe_help(
                        cfg!(unix).then(|| "name /dev/stdout for standard output".into()),
                    ))
                }
                _ if is_input(path) => spare_input(path).err(),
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
    const INPUTS: &str = "toml c h cc cpp cxx hpp rs puml plantuml pu wsd iuml csv tsv xlsx sdoc reqifz capella aird melodymodeller";
    let (start, extension) = (start_of(path), path.extension().unwrap_or_default());
    let is_of = |kind: &str| extension.eq_ignore_ascii_case(kind);
    let is_foreign = !start.is_empty() && !String::from_utf8_lossy(&start).contains(MARKS[4].1);
    path.is_file() && INPUTS.split(' ').any(is_of)
        || is_foreign && (is_of("reqif") || path.ends_with("needs.json"))
        || start.starts_with(b"\x7fELF")
        || start.starts_with(b"#!")
}

/// Refuses a path for a result if one of the user's own files is there.
pub(super) fn spare_input(path: &Path) -> Result<(), Diagnostic> {
    let error = cannot_write(path, "it is a program, a source, a model or a requirement file");
    if is_input(path) {
        Err(error.help("name the file for the report right after its option"))
    } else {
        Ok(())
    }
}

/// Removes an older result, so that nobody takes it for that of a check which gives none.
pub(super) fn make_room(path: &Path) -> Result<(), Diagnostic> {
    spare_input(path)?;
    remove(path).map_err(|error| cannot_write(path, error))
}

/// Nothing for a device or a pipe, from which reading would take something away.
fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    if path.is_file() {
        // What cannot be read is known as neither an input nor a report.
        let _ = File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start));
    }
    start
}

/// A file behind a link is only emptied, so that the link stays whole. A stream that the shell has
/// sent to a file is left alone.
fn remove(path: &Path) -> io::Result<()> {
    if !path.is_file() || path.starts_with("/dev") || path.starts_with("/proc") {
        Ok(())
    } else if path.is_symlink() {
        File::create(path).map(drop)
    } else {
        fs::remove_file(path)
    }
}

fn cannot_write(path: &Path, reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("cannot write {}: {reason}", path.display()))
}

fn all_of(faults: impl Iterator<Item = Diagnostic>) -> Result<(), Failure> {
    let faults: Vec<_> = faults.collect();
    if faults.is_empty() { Ok(()) } else { Err(Failure::all(faults)) }
}
