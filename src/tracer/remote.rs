//! How the tracer gets hold of a target that is behind a GDB server.

use std::path::PathBuf;

use reqprobe_probes::binary::Binary;
use reqprobe_probes::target::cortex_m::Settings;
use reqprobe_probes::target::{Target, remote};
use reqprobe_requirements::Diagnostic;
use serde::{Deserialize, Serialize};

/// A program behind a GDB server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Remote {
    pub address: String,
    pub program: PathBuf,
    pub monitor: Vec<String>,
    pub settings: Settings,
}

impl Remote {
    pub(super) fn open(&self) -> Result<Box<dyn Target>, Diagnostic> {
        let Self { address, program, monitor, settings } = self.clone();
        let program =
            Binary::open(program).map_err(|error| Diagnostic::error(error.to_string()))?;
        let options = remote::Options { address, monitor, settings };
        super::progress::showing(|progress| remote::connect(&options, &program, progress))
            .map_err(|error| Diagnostic::error(error.to_string()).maybe_help(error.help()))
    }
}
