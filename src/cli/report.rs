//! `reqprobe report`: merges saved runs and renders the result.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use reqprobe_requirements::report::ExpectedStatus;
use reqprobe_requirements::{Diagnostic, merge};

use super::outputs::Outputs;
use super::{Failure, console};
use crate::report::text;

#[derive(clap::Args)]
#[command(after_help = "Example:
  reqprobe report unit.json system.json --html report.html --junit report.xml")]
pub(super) struct Arguments {
    /// Reports that --json saved
    #[arg(required = true, value_name = "RUN.json")]
    runs: Vec<PathBuf>,
    /// Also fail for an unlinked or suspect requirement, or a step that failed before it passed
    #[arg(long)]
    strict: bool,
    /// The status that each program must have exited with, in place of what its run expected
    #[arg(long, value_name = "N|any")]
    expect_status: Option<ExpectedStatus>,
    /// Browse the result in the terminal UI
    #[arg(long)]
    tui: bool,
    #[command(flatten)]
    outputs: Outputs,
}

pub(super) fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    arguments.outputs.remove_older(&arguments.runs)?;
    arguments.outputs.check()?;
    let (mut reports, mut faults) = (Vec::new(), Vec::new());
    for path in &arguments.runs {
        match merge::read(path) {
            Ok(report) => reports.push((path.display().to_string(), report)),
            Err(fault) => faults.push(fault),
        }
    }
    if !faults.is_empty() {
        return Err(Failure::all(faults));
    }
    let reports = merge::without_repeats(reports).map_err(|fault| Failure::all(vec![fault]))?;
    let (mut report, warnings) = merge::merge(&reports);
    report.strict |= arguments.strict;
    if let Some(expected) = arguments.expect_status {
        let runs = report.runs.iter_mut().map(|run| &mut run.target);
        runs.chain([&mut report.target]).for_each(|it| it.expected_status = Some(expected.clone()));
    }
    if arguments.tui {
        reqprobe_tui::browse(report.clone())?;
    } else {
        console::err(&text::render(&report, console::colour(io::stderr())));
    }
    console::diagnostics(&warnings.iter().map(Diagnostic::warning).collect::<Vec<_>>());
    report.notes.extend(warnings);
    arguments.outputs.write(&report)?;
    Ok(ExitCode::from(report.exit_status()))
}
