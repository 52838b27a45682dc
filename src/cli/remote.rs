//! `reqprobe remote`: verify through a GDB server.

use std::path::PathBuf;
use std::process::ExitCode;

use super::Failure;
use super::chip::ChipOptions;
use super::verify::Verify;
use crate::tracer::{Remote, TargetSpec};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  reqprobe remote -r rover.req.toml --monitor 'reset halt' localhost:3333 rover.elf
  reqprobe remote -r server.req.toml buildhost:2345 ./server")]
pub(super) struct Arguments {
    /// Where QEMU, OpenOCD, pyOCD, J-Link or gdbserver listens
    #[arg(value_name = "HOST:PORT")]
    address: String,

    /// The firmware or program that the server's target runs
    #[arg(value_name = "ELF")]
    program: PathBuf,

    /// Give the server a command of its own first, such as 'reset halt' (repeatable)
    #[arg(long, value_name = "COMMAND")]
    monitor: Vec<String>,

    #[command(flatten)]
    chip: ChipOptions,

    #[command(flatten)]
    pub verify: Verify,
}

pub(super) fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let Arguments { address, program, monitor, chip, mut verify } = arguments;
    if chip.passes && monitor.is_empty() {
        let way_out = "give the server's command for that, such as --monitor 'reset halt'";
        return Err(Failure::new("--passes must reset the chip before each pass", way_out));
    }
    verify.in_passes = chip.passes;
    // GDB reads a port alone as one on this machine.
    let address = if address.starts_with(':') { format!("localhost{address}") } else { address };
    verify.run(TargetSpec::Remote(Remote { address, program, monitor, settings: chip.settings() }))
}
