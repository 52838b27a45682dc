//! `reqprobe attach`: verify a running process.

use std::process::ExitCode;

use reqprobe_probes::target::ptrace::find_process;

use super::Failure;
use super::verify::Verify;
use crate::tracer::TargetSpec;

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
    let pid = process.parse().or_else(|_| find_process(&process, &[]).map(i32::cast_unsigned))?;
    verify.run(TargetSpec::Attach { pid })
}
