//! A Cortex-M behind a debug probe.
//!
//! probe-rs finds the probe, connects, resets and flashes, with what it knows of each vendor. During
//! the run we drive the core's debug registers ourselves, through its access port, because that
//! takes less than half the transfers, and every transfer keeps the machine halted.

mod catalogue;
mod debug_unit;
pub mod doctor;
mod flash;
mod link;
mod passive;
mod port;
mod watchdogs;
mod worker;

use std::error::Error;
use std::ops::Range;

use probe_rs::config::MemoryRegion;

pub use catalogue::{Chip, Probe, chips, probes};
use debug_unit::DebugUnit;
use link::SwdLink;
use passive::PassiveLink;

use super::cortex_m::link::{Link, LinkError, Status};
use super::cortex_m::{self, BoardError, CortexM, Firmware, Found, Progress, Settings, covers};

/// How to reach a chip.
#[derive(Clone)]
pub struct Wiring {
    /// The probe.
    pub probe: Probe,
    /// The chip.
    pub chip: Chip,
    /// The wire's clock in kilohertz, if not the probe's usual one.
    pub speed: Option<u32>,
}

/// What to do to a chip first.
pub struct Options {
    /// What the user has said about it.
    pub settings: Settings,
    /// Whether to program the firmware, and start it anew.
    pub flash: bool,
    /// Whether to start the firmware anew.
    pub reset: bool,
    /// Whether to leave it running throughout, so that it can only be sampled.
    pub passive: bool,
}

/// Why a chip could not be reached through a probe.
#[derive(Debug, thiserror::Error)]
pub enum SwdError {
    /// No chip has this name.
    #[error("no chip is named `{name}`")]
    UnknownChip {
        /// What was asked for.
        name: String,
        /// The nearest names.
        suggestions: Vec<String>,
    },
    /// The chip has another kind of core.
    #[error("the first core of {0} is no Cortex-M")]
    NotCortexM(String),
    /// The text is no probe selector.
    #[error("`{0}` does not select a probe")]
    BadSelector(String),
    /// No probe fits.
    #[error("no debug probe was found")]
    NoProbe {
        /// The probes that are there, and do not fit.
        others: Vec<String>,
    },
    /// More than one probe fits.
    #[error("there are several debug probes")]
    SeveralProbes(Vec<String>),
    /// The probe could not be opened.
    #[error("cannot open the probe: {0}")]
    Open(String),
    /// The probe found no chip, or the chip refused.
    #[error("cannot connect to the chip: {0}")]
    Connect(String),
    /// Programming or its verification failed.
    #[error("flashing failed: {0}")]
    Flash(String),
    /// The chip is there, and cannot be verified.
    #[error(transparent)]
    Board(#[from] BoardError),
}

impl SwdError {
    /// What to do about it.
    pub fn help(&self) -> Option<String> {
        let choose = |probes: &[String]| format!("choose one with --probe:\n{}", probes.join("\n"));
        Some(match self {
            Self::UnknownChip { suggestions, .. } if !suggestions.is_empty() => {
                format!("did you mean {}?", suggestions.join(", "))
            }
            Self::UnknownChip { .. } => "--list-chips lists them all".to_owned(),
            Self::BadSelector(_) => "write VID:PID or VID:PID:SERIAL, as --list-probes does".into(),
            Self::NoProbe { others } if others.is_empty() => "check its USB cable".to_owned(),
            Self::NoProbe { others: probes } | Self::SeveralProbes(probes) => choose(probes),
            Self::Open(_) => "close other debuggers, and check your udev rules".to_owned(),
            Self::Connect(_) => {
                "check the board's power, the wiring and --chip, or try a lower --speed".to_owned()
            }
            Self::Board(BoardError::OtherFirmware { is_unsigned: true, .. }) => {
                "program its signed image with your usual tool; the ELF file's header is blank, \
                 so it would not boot"
                    .to_owned()
            }
            Self::Board(BoardError::OtherFirmware { .. }) => "--flash programs it".to_owned(),
            Self::NotCortexM(_) | Self::Flash(_) | Self::Board(_) => return None,
        })
    }
}

impl From<LinkError> for SwdError {
    fn from(error: LinkError) -> Self {
        Self::Board(error.into())
    }
}

/// Connects to a chip that holds `firmware`, or is to be programmed with it.
pub fn connect(
    wiring: Wiring,
    options: Options,
    firmware: Firmware,
    progress: &mut dyn FnMut(Progress),
) -> Result<CortexM, SwdError> {
    let Options { settings, flash, reset, passive } = options;
    let chip = cortex_m::Chip {
        flash: wiring.chip.memories(MemoryRegion::is_nvm),
        ram: wiring.chip.memories(MemoryRegion::is_ram),
        settings,
    };
    if passive {
        let link = Box::new(PassiveLink::open(wiring)?);
        return Ok(CortexM::new(link, Found::Running, firmware, &chip, progress)?);
    }
    // No reset starts an image in RAM, and its variables have lost their first values.
    let is_in_ram = firmware.stored().all(|range| covers(&chip.ram, range));
    let table_in_ram = firmware.vector_table.filter(|_| is_in_ram);
    let mut link = SwdLink::open(wiring)?;
    if flash || reset && table_in_ram.is_some() {
        let path = firmware.path.clone();
        let program = move |unit: &mut DebugUnit, report: &dyn Fn(_)| {
            flash::program(unit, &path, table_in_ram, report)
        };
        link.worker.call_reporting(program, progress)??;
    }
    let found = if flash || reset {
        link.call(move |unit| match table_in_ram {
            Some(table) => unit.start_from(table),
            None => unit.reset(),
        })?;
        Found::Reset
    } else if link.wait()? == Status::Halted {
        Found::Halted
    } else {
        Found::Running
    };
    Ok(CortexM::new(Box::new(link), found, firmware, &chip, progress)?)
}

impl Chip {
    fn memories(&self, is_wanted: fn(&MemoryRegion) -> bool) -> Vec<Range<u64>> {
        let regions = self.0.memory_map.iter().filter(|region| is_wanted(region));
        cortex_m::joined(regions.map(MemoryRegion::address_range))
    }
}

/// An error with its causes: probe-rs's outermost message rarely says what happened.
fn explain(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let mut messages: Vec<_> =
        chain.map(|error| error.to_string().trim_end_matches('.').to_owned()).collect();
    messages.dedup();
    messages.join(": ")
}
