//! `reqprobe suite`: run a command, and verify every program that it starts.

use std::ffi::OsString;
use std::process::ExitCode;

use super::Failure;
use super::verify::Verify;
use crate::tracer::{Launch, TargetSpec, local};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  reqprobe suite --junit junit.xml -- cargo test
  reqprobe suite --coverage lcov.info --html report.html -- ctest --test-dir build")]
#[command(mut_arg("tui", |it| it.hide(true)), mut_arg("until_passed", |it| it.hide(true)))]
pub(super) struct Arguments {
    /// The command that runs the tests, and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    /// Do not verify the program of this name, nor mind what it hides (repeatable)
    #[arg(long, value_name = "NAME")]
    ignore: Vec<String>,

    #[command(flatten)]
    pub verify: Verify,
}

pub(super) fn run(Arguments { command, ignore, verify }: Arguments) -> Result<ExitCode, Failure> {
    verify.run(TargetSpec::Launch(Launch { suite: Some(ignore), ..local::new_launch(command)? }))
}
