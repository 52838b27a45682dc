//! `reqprobe doctor`: test a chip and its probe for all that verifying relies on.

use std::process::ExitCode;

use reqprobe_channel::signals::{Latest, Signal};
use reqprobe_probes::target::swd::doctor::{self, Finding, Outcome};
use reqprobe_requirements::terminal::safe_line;

use super::chip::frequency;
use super::swd::WiringOptions;
use super::{Failure, console};
use crate::tracer::diagnose;

#[derive(clap::Args)]
#[command(after_help = "Example:
  reqprobe doctor --chip STM32F405RG --clock 168MHz

Exit status:
  0  nothing was found that would make a verdict wrong
  1  something was
  2  the chip was not reached")]
pub(super) struct Arguments {
    #[command(flatten)]
    wiring: WiringOptions,

    /// The frequency that the core's clock should have, such as 64MHz
    #[arg(long, value_name = "FREQUENCY", value_parser = frequency)]
    clock: Option<u32>,

    /// Also test a reset, which starts the firmware anew
    #[arg(long)]
    reset: bool,

    /// Halt firmware that is at work without asking first
    #[arg(long)]
    allow_halt: bool,
}

pub(super) fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let Arguments { wiring, clock, reset, allow_halt } = arguments;
    let wiring = wiring.agreed(reset || allow_halt)?.find().map_err(diagnose)?;
    // The tests take seconds, and a signal between two of their steps would leave the core halted.
    Latest::of(&Signal::ENDING)?;
    let findings =
        doctor::examine(wiring, doctor::Options { hertz: clock, reset }).map_err(diagnose)?;
    let (version, system) = (env!("CARGO_PKG_VERSION"), std::env::consts::OS);
    console::out(&format!("reqprobe {version} on {system}\n\n{}", table(&findings)));
    let is_sound = findings.iter().all(|finding| finding.outcome != Outcome::Failed);
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// In Markdown, so that it can be pasted into a bug report.
fn table(findings: &[Finding]) -> String {
    let width = findings.iter().map(|finding| finding.subject.len()).max().unwrap_or(0);
    let row = |subject: &str, outcome: &str, details: &str| {
        format!(
            "| {subject:width$} | {outcome:10} | {} |\n",
            safe_line(details).replace('|', "\\|")
        )
    };
    let rows = findings.iter().map(|Finding { subject, outcome, details }| {
        let outcome = match outcome {
            Outcome::Good => "ok",
            Outcome::Limited => "limited",
            Outcome::Untested => "not tested",
            Outcome::Failed => "FAILED",
        };
        row(subject, outcome, details)
    });
    [row("test", "result", "details"), row("---", "---", "---")].into_iter().chain(rows).collect()
}
