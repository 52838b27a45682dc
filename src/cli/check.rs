//! `reqprobe check`: validate the files and place the probes, with nothing run.

use std::fmt::Write;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use reqprobe_requirements::report::{Covered, Report, StepReport, Verdict};
use reqprobe_requirements::terminal::{Style, counted, safe_line};
use reqprobe_requirements::{Diagnostic, Loaded, monitor};

use super::options::Selection;
use super::protocols::ProtocolOptions;
use super::scenario::ScenarioOptions;
use super::{Failure, console, fix};
use crate::bind::ProgramFile;
use crate::engine::Engine;
use crate::relink;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  reqprobe check -r login.req.toml ./login")]
pub(super) struct Arguments {
    /// The program or firmware in which to place the probes
    #[arg(value_name = "ELF")]
    program: Option<PathBuf>,

    /// Browse the checks of the protocols in the terminal UI
    #[arg(long)]
    tui: bool,

    /// Offer to rewrite each link whose code was renamed, reworded or moved
    #[arg(long, requires = "program")]
    fix: bool,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    protocols: ProtocolOptions,

    #[command(flatten)]
    scenarios: ScenarioOptions,
}

pub(super) fn run(
    Arguments { program, tui, fix, selection, protocols, scenarios }: Arguments,
) -> Result<ExitCode, Failure> {
    if tui {
        reqprobe_tui::require_terminal()?;
    }
    let options = selection.options(true);
    if let Some(path) = program.as_ref().filter(|_| fix) {
        fix::run(&relink::survey(&options, path))?;
    }
    let Loaded { files, mut diagnostics } = options.load();
    let mut placed = None;
    if let Some(path) = program {
        let file = ProgramFile { path: path.clone(), loaded_libraries: None };
        let (mut engine, warnings) = Engine::new(&options, Ok(file)).map_err(|mut errors| {
            if !fix {
                relink::suggest(&relink::survey(&options, &path), &mut errors);
            }
            Failure::all(errors)
        })?;
        engine.forecast_pads();
        (placed, diagnostics) = (Some(engine.report()), warnings);
        diagnostics.extend(engine.forecast_watchpoints());
    } else {
        for file in &files {
            file.requirements
                .iter()
                .for_each(|each| drop(monitor::for_requirement(file, each, &mut diagnostics)));
        }
    }
    if diagnostics.iter().any(Diagnostic::is_error) {
        return Err(Failure::all(diagnostics));
    }
    console::diagnostics(&diagnostics);

    if let Some(report) = &placed {
        console::out(&placements(report, console::colour(io::stdout())));
    }
    let sound = protocols.check(files.iter().flat_map(|file| &file.requirements), tui)?
        & scenarios.check(&files)?;
    let outcome = if sound { "no errors" } else { "not every check holds" };
    let count: usize = files.iter().map(|file| file.requirements.len()).sum();
    console::out(&format!(
        "{} in {}: {outcome}\n",
        counted(count, "requirement"),
        counted(files.len(), "file")
    ));
    Ok(u8::from(!sound).into())
}

fn placements(report: &Report, colour: bool) -> String {
    let (mut out, mut placed, mut partial, mut unobservable) = (String::new(), 0, 0, 0);
    for requirement in &report.requirements {
        let id = Style::Bold.paint(&safe_line(&requirement.id), colour);
        let unlinked = if requirement.verdict == Verdict::Unlinked { "  (not linked)" } else { "" };
        let _ = writeln!(
            out,
            "{}",
            format!("{id}  {}{unlinked}", safe_line(&requirement.title)).trim_end()
        );
        for step in requirement.verifications.iter().flat_map(|verification| &verification.steps) {
            placed += usize::from(step.reason.is_none() && step.location.is_some());
            partial += usize::from(step.reason.is_some() && !step.covers.is_empty());
            unobservable += usize::from(step.reason.is_some() && step.covers.is_empty());
            out += &placement(step, colour);
        }
    }
    for stub in &report.stubs {
        let line = format!("{}  {}", stub.location.as_deref().unwrap_or("-"), stub.node);
        let _ = writeln!(out, "{}  {}", Style::Bold.paint("stub", colour), safe_line(&line));
    }
    let partial = if partial > 0 { format!("{partial} only in part, ") } else { String::new() };
    out + &format!(
        "\n{} placed, {partial}{unobservable} cannot be observed\n",
        counted(placed, "node")
    )
}

fn placement(step: &StepReport, colour: bool) -> String {
    let location = Style::Cyan.paint(&safe_line(step.location.as_deref().unwrap_or("-")), colour);
    let marks = [(step.optimised, "  (optimised)"), (step.approximate, "  (approximate)")];
    let marks: String =
        marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
    let mut out = format!("  {location}  {}{marks}\n", safe_line(&step.node.to_string()));
    // One function is told well enough by its place, unless others are missing.
    let is_plain = matches!(&step.covers[..], [only] if only.copies == 1 && step.reason.is_none());
    for covered in step.covers.iter().filter(|_| !is_plain) {
        let Covered { function, location, file, copies } = covered;
        let copies = if *copies > 1 { format!(", {copies} copies") } else { String::new() };
        let line = safe_line(&format!("{function} ({location} in {file}{copies})")).to_string();
        let _ = writeln!(out, "    {}: {line}", Style::Dim.paint("covers", colour));
    }
    if let Some(reason) = &step.reason {
        let _ =
            writeln!(out, "    {}: {}", Style::Yellow.paint("unknown", colour), safe_line(reason));
    }
    for note in &step.notes {
        let _ = writeln!(out, "    {}: {}", Style::Dim.paint("note", colour), safe_line(note));
    }
    out
}
