//! Programs firmware, and reads it back.

use std::path::Path;

use probe_rs::Session;
use probe_rs::flashing::{self, DownloadOptions, ElfLoader, ProgressEvent, ProgressOperation};

use super::{SwdError, explain};

/// A part of flashing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlashPhase {
    /// Reading what shares a sector with the firmware, to keep it.
    Saving,
    /// Erasing sectors.
    Erasing,
    /// Writing pages.
    Programming,
    /// Reading them back.
    Verifying,
}

/// How far flashing has come.
#[derive(Clone, Copy, Debug)]
pub struct FlashProgress {
    /// What is being done.
    pub phase: FlashPhase,
    /// The bytes that this phase has dealt with.
    pub done: u64,
    /// The bytes that it has to.
    pub total: u64,
}

pub fn program(
    session: &mut Session,
    path: &Path,
    report: &dyn Fn(FlashProgress),
) -> Result<(), SwdError> {
    let phases =
        [FlashPhase::Saving, FlashPhase::Erasing, FlashPhase::Programming, FlashPhase::Verifying];
    let mut phases = phases.map(|phase| FlashProgress { phase, done: 0, total: 0 });
    let index = |operation| match operation {
        ProgressOperation::Fill => 0,
        ProgressOperation::Erase => 1,
        ProgressOperation::Program => 2,
        ProgressOperation::Verify => 3,
    };
    let mut options = DownloadOptions::default();
    (options.verify, options.keep_unwritten_bytes) = (true, true);
    options.progress = flashing::FlashProgress::new(move |event| match event {
        ProgressEvent::AddProgressBar { operation, total } => {
            phases[index(operation)].total += total.unwrap_or(0);
        }
        ProgressEvent::Progress { operation, size, .. } => {
            phases[index(operation)].done += size;
            report(phases[index(operation)]);
        }
        _ => {}
    });
    flashing::download_file_with_options(session, path, ElfLoader(Default::default()), options)
        .map_err(|error| SwdError::Flash(explain(&error)))
}
