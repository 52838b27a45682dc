//! What every command that verifies a target shares: its options, and the headless front end.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;
use std::{io, thread};

use reqprobe_channel::signals::{Received, Signal, Signals};
use reqprobe_channel::{Command, Update};
use reqprobe_requirements::report::{End, ExpectedStatus, Report};

use super::options::Selection;
use super::outputs::Outputs;
use super::{Failure, console};
use crate::report::text;
use crate::tracer::{Cancellation, Commands, Job, Streams, TargetSpec, Tracer};

#[derive(clap::Args)]
pub(super) struct Verify {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    course: Course,

    #[command(flatten)]
    outputs: Outputs,

    /// Only the commands for chips offer this.
    #[arg(skip)]
    pub(super) in_passes: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The run")]
struct Course {
    /// Watch and steer the run in the terminal UI
    #[arg(long)]
    tui: bool,

    /// End the run after this long, such as 10s or 2m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,

    /// End the run once every list of steps has passed
    #[arg(long)]
    until_passed: bool,

    /// Also fail on an unlinked or suspect requirement, and on a step that failed before it passed
    #[arg(long)]
    strict: bool,

    /// The status that the program must exit with, such as 3 or 0,3 or any [default: 0 if
    /// reqprobe started it, else any]
    #[arg(long, value_name = "N|any")]
    expect_status: Option<ExpectedStatus>,

    /// If the program exits with another status than 0, exit with that status
    #[arg(long)]
    pass_status: bool,

    /// Let stubs, mocks and queries change a target that reqprobe did not launch
    #[arg(long)]
    allow_changes: bool,
}

impl Verify {
    pub(super) fn remove_older_reports(&self) -> Result<(), Failure> {
        self.outputs.remove_older(&[])
    }

    /// Whether the run has only samples. Where the target `may_stop`, the terminal UI keeps the means
    /// to pause it and to add probes.
    #[cfg_attr(
        not(feature = "swd"),
        expect(dead_code, reason = "only a probe reads without a halt")
    )]
    pub(super) fn needs_no_stop(&self, may_stop: bool) -> bool {
        !(self.course.tui && may_stop) && self.selection.clone().options(false).has_only_samples()
    }

    /// Verifies `target`, prints and writes the reports, and gives the exit status.
    pub(super) fn run(self, target: TargetSpec) -> Result<ExitCode, Failure> {
        let Self { selection, course, outputs, in_passes } = self;
        let Course { tui, timeout, until_passed, strict, pass_status, .. } = course;
        outputs.check()?;
        let mut options = selection.options(course.allow_changes);
        options.coverage = outputs.has_coverage();
        refuse_misfit(&target, options.coverage, tui || until_passed)?;
        let cancellation = Cancellation::watch(&target)?;
        let expected_status = course.expect_status;
        let job = Job { options, target, expected_status, timeout, until_passed, interactive: tui };
        let mut report = match tui {
            true => super::tui::steer(job),
            false if in_passes => super::passes::run(job),
            false => headless(&job),
        }?;
        // The terminal UI stays open after the program's end.
        if !tui || report.target.end == End::Stopped {
            cancellation.record(&mut report.target);
        }
        report.strict = strict;
        let programs_status = report.target.status.filter(|&status| pass_status && status != 0);
        if programs_status.is_some() {
            // A status that is handed on makes the run red, so the reports must say the same.
            report.target.expected_status = None;
        }
        let written = outputs.write(&report);
        if !tui && io::stderr().is_terminal() {
            // The target's last line may be unfinished, as a prompt is.
            console::err("\n");
        }
        console::err(&text::render(&report, console::colour(io::stderr())));
        let status = programs_status
            .map_or(report.exit_status(), |status| u8::try_from(status).unwrap_or(1));
        written.map(|()| status.into())
    }
}

/// Refuses the options that this kind of target cannot serve.
fn refuse_misfit(target: &TargetSpec, covers: bool, is_steered: bool) -> Result<(), Failure> {
    match target {
        TargetSpec::Launch(launch) if launch.suite.is_some() && is_steered => Err(Failure::new(
            "a suite runs to its end, without --tui or --until-passed",
            "save it with --json and browse it with `reqprobe report --tui`, or `reqprobe run` one test",
        )),
        TargetSpec::Launch(_) | TargetSpec::Attach { .. } => Ok(()),
        _ if covers => Err(Failure::new(
            "--coverage needs a breakpoint on every line, which only a Linux process on this machine can have",
            "a chip has a few comparators: show that a line runs with a step, or cover a build for the host",
        )),
        _ => Ok(()),
    }
}

fn headless(job: &Job) -> Result<Report, Failure> {
    let signals = Signals::catch(&Signal::ENDING)?;
    let tracer = Tracer::start(job, Streams::inherited())?;
    let (commands, launched) =
        (tracer.commands().clone(), matches!(job.target, TargetSpec::Launch(_)));
    thread::spawn(move || end_run_on(signals, &commands, launched));
    loop {
        match tracer.update()? {
            Update::Warnings(warnings) => console::diagnostics(&warnings),
            Update::Refused(diagnostics) => return Err(Failure::all(diagnostics)),
            Update::Started { report, .. } if !launched => {
                let program = reqprobe_requirements::terminal::safe_line(&report.target.program);
                console::err(&format!(
                    "verifying {program}; Ctrl-C ends the run and leaves it running\n"
                ));
            }
            Update::Finished(report) => return Ok(report),
            _ => {}
        }
    }
}

fn end_run_on(signals: Signals, commands: &Commands, launched: bool) {
    let mut is_first = true;
    signals.for_each(|Received { from_terminal, .. }| {
        // The terminal signals the whole process group, so a launched target may be shutting down.
        let may_end_itself = std::mem::take(&mut is_first) && launched && from_terminal;
        commands.send(if may_end_itself { &Command::Interrupt } else { &Command::Finish });
    });
}

fn duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text)
        .map_err(|error| format!("{error}; write it as 500ms, 10s or 2m"))
}
