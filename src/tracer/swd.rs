//! How the tracer gets hold of a chip that is behind a debug probe.

use std::io::{self, Write};
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use reqprobe_probes::target::Target;
use reqprobe_probes::target::cortex_m::Firmware;
use reqprobe_probes::target::swd::{self, Chip, FlashPhase, FlashProgress, Probe, SwdError};
use reqprobe_requirements::Diagnostic;
use serde::{Deserialize, Serialize};

/// Firmware behind a debug probe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Swd {
    pub firmware: PathBuf,
    pub chip: String,
    pub probe: Option<String>,
    pub speed: Option<u32>,
    pub hertz: Option<u32>,
    pub flash: bool,
    pub reset: bool,
}

impl Swd {
    pub(super) fn open(&self) -> Result<Box<dyn Target>, Diagnostic> {
        let Self { speed, hertz, flash, reset, .. } = *self;
        let bar = ProgressBar::no_length();
        let style = ProgressStyle::with_template("{msg:12} {wide_bar} {bytes}/{total_bytes}");
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let connect = || {
            let firmware = Firmware::read(&self.firmware)?;
            let (chip, probe) = (Chip::find(&self.chip)?, Probe::find(self.probe.as_deref())?);
            let options = swd::Options { probe, chip, speed, hertz, flash, reset };
            swd::connect(options, firmware, &mut |progress| show(&bar, progress))
        };
        let target = connect();
        bar.finish_and_clear();
        Ok(Box::new(target.map_err(diagnose)?))
    }
}

pub(crate) fn diagnose(error: SwdError) -> Diagnostic {
    Diagnostic::error(error.to_string()).maybe_help(error.help())
}

/// A bar on a terminal, and elsewhere a line for each phase.
fn show(bar: &ProgressBar, FlashProgress { phase, done, total }: FlashProgress) {
    let name = match phase {
        FlashPhase::Saving => "saving",
        FlashPhase::Erasing => "erasing",
        FlashPhase::Programming => "programming",
        FlashPhase::Verifying => "verifying",
    };
    if bar.is_hidden() && bar.message() != name {
        let line = format!("flash: {name} {total} bytes\n");
        let _ = io::stderr().write_all(line.as_bytes());
    }
    bar.set_message(name);
    bar.set_length(total);
    bar.set_position(done);
}
