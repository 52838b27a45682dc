//! How the tracer gets hold of a target that is behind a GDB server.

use std::path::PathBuf;

use reqprobe_probes::binary::Binary;
use reqprobe_probes::target::{Target, remote};
use reqprobe_requirements::Diagnostic;
use serde::{Deserialize, Serialize};

/// A program behind a GDB server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Remote {
    pub address: String,
    pub program: PathBuf,
    pub monitor: Vec<String>,
    pub hertz: Option<u32>,
}

impl Remote {
    pub(super) fn open(&self) -> Result<Box<dyn Target>, Diagnostic> {
        let Self { address, program, monitor, hertz } = self.clone();
        let program =
            Binary::open(program).map_err(|error| Diagnostic::error(error.to_string()))?;
        remote::connect(&remote::Options { address, monitor, hertz }, &program)
            .map_err(|error| Diagnostic::error(error.to_string()).maybe_help(error.help()))
    }
}
