//! `reqprobe run`: start a program and verify it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use super::Failure;
use super::verify::Verify;
use crate::tracer::{Launch, TargetSpec, local};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  reqprobe run -r login.req.toml --json run.json -- ./login --demo"
)]
pub(super) struct Arguments {
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    /// The binary to probe, when PROGRAM is a wrapper that starts it
    #[arg(long, value_name = "ELF")]
    program: Option<PathBuf>,

    #[command(flatten)]
    pub verify: Verify,
}

pub(super) fn run(Arguments { command, program, verify }: Arguments) -> Result<ExitCode, Failure> {
    verify.run(TargetSpec::Launch(Launch { program, ..local::new_launch(command)? }))
}
