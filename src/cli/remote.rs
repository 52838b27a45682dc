//! `reqprobe remote`: verify through a GDB server.

use std::path::PathBuf;
use std::process::ExitCode;

use super::Failure;
use super::verify::Verify;
use crate::tracer::{Remote, TargetSpec};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  reqprobe remote -r rover.req.toml --monitor 'reset halt' localhost:3333 rover.elf
  reqprobe remote -r server.req.toml buildhost:2345 ./server")]
pub(super) struct Arguments {
    /// Where QEMU, OpenOCD, J-Link or gdbserver listens
    #[arg(value_name = "HOST:PORT")]
    address: String,

    /// The firmware or program that the server's target runs
    #[arg(value_name = "ELF")]
    program: PathBuf,

    /// Give the server a command of its own first, such as 'reset halt' (repeatable)
    #[arg(long, value_name = "COMMAND")]
    monitor: Vec<String>,

    #[command(flatten)]
    clock: Clock,

    #[command(flatten)]
    pub verify: Verify,
}

#[derive(clap::Args)]
pub(super) struct Clock {
    /// The core's clock, such as 64MHz, for $time and `within` [default: SystemCoreClock]
    #[arg(long = "clock", value_name = "FREQUENCY", value_parser = frequency)]
    pub hertz: Option<u32>,
}

pub(super) fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let Arguments { address, program, monitor, clock: Clock { hertz }, verify } = arguments;
    // GDB reads a port alone as one on this machine.
    let address = if address.starts_with(':') { format!("localhost{address}") } else { address };
    verify.run(TargetSpec::Remote(Remote { address, program, monitor, hertz }))
}

/// Reads a frequency with its unit, in hertz.
pub(super) fn frequency(text: &str) -> Result<u32, &'static str> {
    let text = text.trim().to_lowercase();
    let units = [("ghz", 1e9), ("mhz", 1e6), ("khz", 1e3), ("hz", 1.0)];
    let hertz = units.into_iter().find_map(|(unit, factor)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * factor)
    });
    let hertz = hertz.filter(|hertz| (1e3..=4e9).contains(hertz));
    hertz.map(|hertz| hertz.round() as u32).ok_or("write it as 500kHz or 64MHz, from 1kHz to 4GHz")
}

#[test]
fn a_frequency_needs_its_unit() {
    assert_eq!(frequency("12.5 MHz"), Ok(12_500_000));
    assert_eq!(frequency("32768hz"), Ok(32_768));
    assert!(["64", "0MHz", "NaNHz", "-1MHz", ""].iter().all(|text| frequency(text).is_err()));
}
