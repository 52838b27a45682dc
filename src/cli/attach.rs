//! `reqprobe attach`: verify a running process.

use std::process::ExitCode;

use super::Failure;
use super::verify::Verify;
use crate::tracer::{TargetSpec, local};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  reqprobe attach -r server.req.toml --timeout 30s my-server")]
pub(super) struct Arguments {
    /// The process's id, or its name if only one has it
    #[arg(value_name = "PID|NAME")]
    process: String,

    #[command(flatten)]
    pub verify: Verify,
}

pub(super) fn run(Arguments { process, verify }: Arguments) -> Result<ExitCode, Failure> {
    verify.run(TargetSpec::Attach { pid: local::find_process(&process)? })
}
