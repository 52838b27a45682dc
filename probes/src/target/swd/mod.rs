//! A Cortex-M behind a debug probe.
//!
//! probe-rs finds the probe, connects, resets and flashes, with what it knows of each vendor. During
//! the run we drive the core's debug registers ourselves, through its access port, because that
//! takes less than half the transfers, and every transfer keeps the machine halted.

mod catalogue;
mod debug_unit;
mod flash;
mod port;
mod worker;

use std::error::Error;
use std::time::Duration;

use probe_rs::Permissions;
use probe_rs::config::MemoryRegion;

pub use catalogue::{Chip, Probe, chips, probes};
use debug_unit::DebugUnit;
pub use flash::{FlashPhase, FlashProgress};
use worker::Worker;

use super::cortex_m::link::{Access, Comparators, CoreRegister, Link, LinkError, Status};
use super::cortex_m::{self, BoardError, CortexM, Firmware};

/// The pause between two looks at a running core starts short, since hits come in bursts.
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

/// How to reach a chip, and what to do to it first.
pub struct Options {
    /// The probe.
    pub probe: Probe,
    /// The chip.
    pub chip: Chip,
    /// The wire's clock in kilohertz, if not the probe's usual one.
    pub speed: Option<u32>,
    /// The frequency of the core's clock, if not what the firmware's `SystemCoreClock` says.
    pub hertz: Option<u32>,
    /// Whether to program the firmware, and start it anew.
    pub flash: bool,
    /// Whether to start the firmware anew.
    pub reset: bool,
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
    options: Options,
    firmware: Firmware,
    progress: &mut dyn FnMut(FlashProgress),
) -> Result<CortexM, SwdError> {
    let Options { probe, chip: Chip(chip), speed, hertz, flash, reset } = options;
    let memories = chip.memory_map.iter().filter(|region| region.is_ram() || region.is_nvm());
    let known =
        cortex_m::Chip { memories: memories.map(MemoryRegion::address_range).collect(), hertz };
    let mut worker = Worker::start(move || {
        let mut probe = probe.0.open().map_err(|error| SwdError::Open(explain(&error)))?;
        if let Some(speed) = speed {
            probe.set_speed(speed).map_err(|error| SwdError::Open(explain(&error)))?;
        }
        let failed = |error: probe_rs::Error| SwdError::Connect(explain(&error));
        DebugUnit::new(probe.attach(chip, Permissions::default()).map_err(failed)?).map_err(failed)
    })??;
    if flash {
        let path = firmware.path.clone();
        let program = move |unit: &mut DebugUnit, report: &dyn Fn(_)| {
            flash::program(unit.session(), &path, report)
        };
        worker.call_reporting(program, progress)??;
    }
    let comparators = worker.call(|unit| unit.comparators())?;
    let mut link = SwdLink { worker, comparators, was_reset: false, pause: Duration::ZERO };
    if flash {
        // Some chips map their flash only once they have left the programming routine.
        link.reset()?;
    }
    let halted = link.wait()? == Status::Halted;
    Ok(CortexM::check(Box::new(link), halted, firmware, &known)?.begin(flash || reset)?)
}

/// An error with its causes: probe-rs's outermost message rarely says what happened.
fn explain(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let mut messages: Vec<_> =
        chain.map(|error| error.to_string().trim_end_matches('.').to_owned()).collect();
    messages.dedup();
    messages.join(": ")
}

struct SwdLink {
    worker: Worker<DebugUnit>,
    comparators: Comparators,
    was_reset: bool,
    pause: Duration,
}

impl SwdLink {
    fn call<R: Send + 'static>(
        &mut self,
        operation: impl FnOnce(&mut DebugUnit) -> Result<R, probe_rs::Error> + Send + 'static,
    ) -> Result<R, LinkError> {
        let (result, was_reset) = self
            .worker
            .call(|unit| (operation(unit).map_err(|error| explain(&error)), unit.take_reset()))?;
        self.was_reset |= was_reset;
        result.map_err(LinkError::Lost)
    }
}

impl Link for SwdLink {
    fn comparators(&self) -> Option<Comparators> {
        Some(self.comparators)
    }

    fn is_live(&self) -> bool {
        true
    }

    fn wait(&mut self) -> Result<Status, LinkError> {
        let status = self.call(DebugUnit::status)?;
        if status == Status::Running {
            self.pause = (self.pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            std::thread::sleep(self.pause);
        }
        Ok(status)
    }

    fn halt(&mut self) -> Result<Status, LinkError> {
        self.call(DebugUnit::halt)
    }

    fn run(&mut self) -> Result<(), LinkError> {
        self.pause = Duration::ZERO;
        self.call(DebugUnit::run)
    }

    fn step(&mut self) -> Result<Status, LinkError> {
        self.call(|unit| unit.run_masked(true))
    }

    fn advance(&mut self) -> Result<Status, LinkError> {
        self.call(|unit| unit.run_masked(false))
    }

    fn register(&mut self, register: CoreRegister) -> Result<Option<u32>, LinkError> {
        self.call(move |unit| unit.register(register)).map(Some)
    }

    fn set_register(&mut self, register: CoreRegister, value: u32) -> Result<bool, LinkError> {
        self.call(DebugUnit::status)?;
        if !self.was_reset {
            self.call(move |unit| unit.set_register(register, value))?;
        }
        Ok(true)
    }

    fn read(&mut self, address: u32, buffer: &mut [u8], access: Access) -> Result<bool, LinkError> {
        let length = buffer.len();
        let bytes = self.call(move |unit| Ok(unit.port.read(address, length, access)?))?;
        Ok(bytes.map(|bytes| buffer.copy_from_slice(&bytes)).is_some())
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<bool, LinkError> {
        let bytes = bytes.to_vec();
        self.call(move |unit| Ok(unit.port.write(address, &bytes)?))
    }

    fn set_comparator(&mut self, address: u32, set: bool) -> Result<bool, LinkError> {
        self.call(move |unit| unit.set_comparator(address, set))
    }

    fn reset(&mut self) -> Result<(), LinkError> {
        self.call(DebugUnit::reset)
    }

    fn was_reset(&self) -> bool {
        self.was_reset
    }

    fn take_reset(&mut self) -> bool {
        std::mem::take(&mut self.was_reset)
    }

    fn release(&mut self, _halted: bool) -> Result<(), LinkError> {
        self.worker
            .finish(|unit| unit.release().map_err(|error| explain(&error)))?
            .map_err(LinkError::Lost)
    }
}

impl Drop for SwdLink {
    fn drop(&mut self) {
        let _ = self.release(false);
    }
}
