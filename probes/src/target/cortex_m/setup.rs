//! What a caller says and learns before a run on a chip.

use std::ops::Range;
use std::path::PathBuf;

use super::LinkError;
use crate::target::TargetError;

/// Why a chip cannot be verified.
#[derive(Debug, thiserror::Error)]
pub enum BoardError {
    /// The ELF file is of no use.
    #[error("cannot use {} as firmware: {reason}", path.display())]
    Firmware {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The chip holds something else than the ELF file.
    #[error("the chip does not hold {}: {section} differs at {address:#010x}", path.display())]
    OtherFirmware {
        /// The file.
        path: PathBuf,
        /// The first section that differs.
        section: String,
        /// The first byte that differs.
        address: u32,
        /// Whether the file has a header that must be filled in before it can boot.
        is_unsigned: bool,
    },
    /// The way to the chip failed.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The chip could not be prepared for the run.
    #[error(transparent)]
    Target(#[from] TargetError),
}

/// What the user has said about a chip.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Settings {
    /// The frequency of the core's clock, if not what the firmware's `SystemCoreClock` says.
    pub hertz: Option<u32>,
    /// Where pointers may lead besides flash and RAM.
    pub readable: Vec<Range<u64>>,
}

/// A part of the work before a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Reading what shares a sector with the firmware, to keep it.
    Saving,
    /// Erasing sectors.
    Erasing,
    /// Writing pages.
    Programming,
    /// Reading them back.
    Verifying,
    /// Comparing the chip with the ELF file.
    Comparing,
}

/// How far that work has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// What is being done.
    pub phase: Phase,
    /// The bytes that this phase has dealt with.
    pub done: u64,
    /// The bytes that it has to.
    pub total: u64,
}
