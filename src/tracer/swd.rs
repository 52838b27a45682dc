//! How the tracer gets hold of a chip that is behind a debug probe.

use std::path::PathBuf;

use reqprobe_probes::target::Target;
use reqprobe_probes::target::cortex_m::{Firmware, Settings};
use reqprobe_probes::target::swd::{self, Chip, Probe, SwdError};
use reqprobe_requirements::Diagnostic;
use serde::{Deserialize, Serialize};

/// Firmware behind a debug probe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Swd {
    pub firmware: PathBuf,
    pub wiring: Wiring,
    pub settings: Settings,
    pub flash: bool,
    pub reset: bool,
    /// Whether the core is never halted, as is enough for samples.
    pub passive: bool,
}

/// A chip and its probe, as the user names them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Wiring {
    pub chip: String,
    pub probe: Option<String>,
    /// In kilohertz.
    pub speed: Option<u32>,
}

impl Swd {
    pub(super) fn open(&self) -> Result<Box<dyn Target>, Diagnostic> {
        let Self { firmware, wiring, settings, flash, reset, passive } = self.clone();
        let target = super::progress::showing(|progress| {
            let firmware = Firmware::read(&firmware)?;
            swd::connect(
                wiring.find()?,
                swd::Options { settings, flash, reset, passive },
                firmware,
                progress,
            )
        });
        Ok(Box::new(target.map_err(diagnose)?))
    }
}

impl Wiring {
    pub fn find(&self) -> Result<swd::Wiring, SwdError> {
        let chip = Chip::find(&self.chip)?;
        Ok(swd::Wiring { chip, probe: Probe::find(self.probe.as_deref())?, speed: self.speed })
    }
}

pub(crate) fn diagnose(error: SwdError) -> Diagnostic {
    Diagnostic::error(error.to_string()).maybe_help(error.help())
}
