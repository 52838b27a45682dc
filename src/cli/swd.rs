//! `reqprobe swd`: verify firmware through a debug probe.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use reqprobe_probes::target::swd::{self, Probe};
use reqprobe_requirements::terminal::safe_line;

use super::chip::{ChipOptions, frequency};
use super::verify::Verify;
use super::{Failure, console};
use crate::tracer::{Swd, TargetSpec, Wiring, diagnose};

const HALTS: &str = "each probe that is hit halts the core for some milliseconds, while its motors, \
                     heaters and watchdog run on";

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  reqprobe swd -r rover.req.toml --chip STM32F405RG --flash rover.elf"
)]
pub(super) struct Arguments {
    /// The firmware, with its debug information
    #[arg(value_name = "ELF", required_unless_present_any = ["list_probes", "list_chips"])]
    firmware: Option<PathBuf>,

    #[command(flatten)]
    wiring: WiringOptions,

    /// Program the firmware, read it back, and verify it from its start
    #[arg(long)]
    flash: bool,

    /// Reset the chip, and verify the firmware from its start
    #[arg(long)]
    reset: bool,

    /// Halt firmware that is at work without asking first
    #[arg(long)]
    allow_halt: bool,

    #[command(flatten)]
    chip: ChipOptions,

    /// List the probes that are plugged in, and do no more
    #[arg(long)]
    list_probes: bool,

    /// List the chips whose names contain TEXT, and do no more
    #[arg(long, value_name = "TEXT", num_args = 0..=1, default_missing_value = "")]
    list_chips: Option<String>,

    #[command(flatten)]
    pub verify: Verify,
}

#[derive(clap::Args)]
pub(super) struct WiringOptions {
    /// The chip, by its name in probe-rs [default: $PROBE_RS_CHIP]
    #[arg(long)]
    chip: Option<String>,

    /// Which probe, if there are several [default: $PROBE_RS_PROBE]
    #[arg(long, value_name = "VID:PID[:SERIAL]")]
    probe: Option<String>,

    /// The clock of the wire, such as 4MHz
    #[arg(long, value_name = "FREQUENCY", value_parser = frequency)]
    speed: Option<u32>,
}

impl WiringOptions {
    /// Unless `may_halt`, the user is asked before firmware that is at work is halted.
    pub(super) fn agreed(self, may_halt: bool) -> Result<Wiring, Failure> {
        let chip = self.chip.or_else(|| variable("PROBE_RS_CHIP")).ok_or_else(|| {
            let way_out = "name it with --chip; `reqprobe swd --list-chips` lists them";
            Failure::new("no chip was named", way_out)
        })?;
        let probe = self.probe.or_else(|| variable("PROBE_RS_PROBE"));
        let wiring = Wiring { chip, probe, speed: self.speed.map(|hertz| hertz / 1000) };
        if !may_halt {
            // A wrong name is told before the question, not after it.
            wiring.find().map_err(diagnose)?;
            ask_to_halt()?;
        }
        Ok(wiring)
    }
}

pub(super) fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let Arguments { firmware, wiring, flash, reset, allow_halt, chip, mut verify, .. } = arguments;
    if let Some(text) = arguments.list_chips {
        let wanted = text.to_lowercase();
        let chips = swd::chips().into_iter().filter(|name| name.to_lowercase().contains(&wanted));
        return Ok(list(chips.collect(), "no Cortex-M has such a name"));
    }
    let (Some(firmware), false) = (firmware, arguments.list_probes) else {
        return Ok(list(
            swd::probes().iter().map(Probe::to_string).collect(),
            "no debug probe was found",
        ));
    };
    let reset = reset || chip.passes;
    verify.in_passes = chip.passes;
    let passive = !(flash || reset) && verify.needs_no_stop(allow_halt);
    let wiring = wiring.agreed(flash || reset || allow_halt || passive)?;
    verify.run(TargetSpec::Swd(Swd {
        firmware,
        wiring,
        settings: chip.settings(),
        flash,
        reset,
        passive,
    }))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn list(lines: Vec<String>, nothing: &str) -> ExitCode {
    if lines.is_empty() {
        console::err(&format!("{nothing}\n"));
        return ExitCode::FAILURE;
    }
    console::out(&lines.iter().map(|line| format!("{}\n", safe_line(line))).collect::<String>());
    ExitCode::SUCCESS
}

fn ask_to_halt() -> Result<(), Failure> {
    let way_out = "pass --allow-halt if that is safe, or --reset to start the firmware anew";
    if !io::stdin().is_terminal() {
        return Err(Failure::new(format!("the firmware may be at work, and {HALTS}"), way_out));
    }
    console::err(&format!("The firmware may be at work, and {HALTS}.\nHalt it? [y/N] "));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::new("the chip was left alone", way_out)),
    }
}
