//! Runs reqprobe beside its peers on the same jobs, and prints the ratios.
//!
//! `cargo bench --bench peers [-- SECTION...]`, where the sections are those of [`SECTIONS`].

mod calls;
mod data;
mod events;
mod measure;
mod pads;
mod scale;
mod server;
mod start_up;
mod suites;

use std::path::{Path, PathBuf};
use std::process::Command;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Section = (&'static str, fn() -> Result<()>);

const SECTIONS: &[Section] = &[
    ("calls", calls::cost),
    ("events", events::cost),
    ("server", server::redis),
    ("writes", data::writes),
    ("samples", data::samples),
    ("threads", pads::threads),
    ("sqlite", pads::sqlite),
    ("start-up", start_up::ripgrep),
    ("suite", suites::cargo_test),
    ("many-processes", suites::processes),
    ("coverage", suites::coverage),
    ("memory", calls::memory),
    ("many-requirements", scale::requirements),
    ("many-pads", pads::many),
    ("large-program", scale::debug_information),
    ("many-threads", scale::threads),
    ("long-run", scale::duration),
];

fn main() -> Result<()> {
    let asked: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let Some(unknown) =
        asked.iter().find(|&name| SECTIONS.iter().all(|(section, _)| section != name))
    {
        return Err(format!("there is no section `{unknown}`").into());
    }
    let is_asked = |name: &str| asked.is_empty() || asked.iter().any(|each| each == name);
    for (name, run) in SECTIONS.iter().filter(|(name, _)| is_asked(name)) {
        if asked.len() == 1 {
            println!("\n{name}");
            return run();
        }
        // A child's peak of memory starts at ours, so each section gets a fresh process.
        if !Command::new(std::env::current_exe()?).arg(name).status()?.success() {
            return Err(format!("the section `{name}` failed").into());
        }
    }
    Ok(())
}

fn test_target(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("test-targets/bench").join(name)
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}
