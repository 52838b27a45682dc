//! `reqprobe scenario check`.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::{Report, Target};
use reqprobe_requirements::scenario::{Analysis, Bounds, Check, Checker, Diagram, Library};

use super::meter::metered;
use super::table::{self, Row};
use super::{Properties, Reach, Subject, files, only, wizard};
use crate::cli::{Failure, console};
use crate::report::html;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  reqprobe scenario check capture.puml --holds 'notify responds to request' --implied
  reqprobe scenario check drone.capella --scenario Capture --wizard")]
pub(super) struct Arguments {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    properties: Properties,
    /// Look for executions that each actor allows but the diagram lacks
    #[arg(long)]
    implied: bool,
    /// Check that every execution, without the messages that DIAGRAM lacks, is one of DIAGRAM
    #[arg(long, value_name = "DIAGRAM")]
    refines: Vec<PathBuf>,
    /// Build properties by answering questions, see their verdicts, and save them
    #[arg(long, conflicts_with_all = ["holds", "ltl", "implied", "refines", "json", "html", "draw"])]
    wizard: bool,
    /// The same wizard, in the terminal UI
    #[arg(long, conflicts_with_all = ["holds", "ltl", "implied", "refines", "json", "html", "draw"])]
    tui: bool,
    #[command(flatten)]
    reach: Reach,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the results as one HTML page, with the counter-examples drawn
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write each counter-example into this folder, as PlantUML and as SVG
    #[arg(long, value_name = "DIR")]
    draw: Option<PathBuf>,
}

pub(super) fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let (library, bounds) = (arguments.subject.open()?, arguments.reach.bounds());
    if arguments.wizard || arguments.tui {
        return wizard::run(library, bounds, arguments.tui);
    }
    let is_single = library.is_single();
    let diagrams = library.diagrams();
    let refusals: Vec<_> =
        diagrams.iter().filter_map(|(_, read)| read.as_ref().err().cloned()).collect();
    if refusals.len() == diagrams.len() {
        return Err(Failure::all(refusals));
    }
    let messages: BTreeSet<_> =
        diagrams.iter().flat_map(|(_, read)| read).flat_map(Diagram::messages).collect();
    let properties = arguments.properties.read(&Vec::from_iter(messages))?;
    let coarser = arguments.refines.iter().map(|path| only(Library::open(path)?));
    let coarser = coarser.collect::<Result<Vec<_>, Diagnostic>>()?;
    let checks: Vec<_> = (properties.iter().map(Check::Holds))
        .chain(arguments.implied.then_some(Check::NothingImplied))
        .chain(coarser.iter().map(Check::Refines))
        .collect();

    let warnings = diagrams.iter().flat_map(|(_, read)| read).flat_map(Diagram::warnings);
    console::diagnostics(&Vec::from_iter(warnings.cloned()));

    let row = |(name, read): (String, Result<Diagram, Diagnostic>)| {
        let began = Instant::now();
        let analysis = read.map(|diagram| analyse(&diagram, &checks, bounds));
        Row { name, analysis, time: began.elapsed() }
    };
    let rows: Vec<_> = diagrams.into_iter().map(row).collect();
    let colour = console::colour(io::stdout());
    match &rows[..] {
        [Row { analysis: Ok(only), .. }] if is_single => console::out(&only.render(colour)),
        _ => console::out(&table::render(&rows, colour)),
    }
    console::diagnostics(&refusals);
    save(arguments, &rows, is_single)?;
    let all_hold = rows.iter().all(|row| row.analysis.as_ref().is_ok_and(Analysis::all_hold));
    Ok(if all_hold { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) fn analyse(diagram: &Diagram, checks: &[Check<'_>], bounds: Bounds) -> Analysis {
    metered(diagram.name(), |progress| Checker::new(diagram, bounds).analyse(checks, progress))
}

fn save(arguments: &Arguments, rows: &[Row], is_single: bool) -> Result<(), Failure> {
    if let Some(path) = &arguments.json {
        let mut all = rows.iter().map(Row::json).collect::<Result<Vec<_>, _>>()?;
        let json =
            all.pop_if(|_| is_single).unwrap_or_else(|| serde_json::json!({ "diagrams": all }));
        files::write(path, &format!("{json:#}\n"))?;
    }
    if let Some(path) = &arguments.html {
        let program = arguments.subject.diagram.display().to_string();
        let report = Report {
            target: Target { program, ..Target::default() },
            requirements: rows.iter().map(Row::report).collect(),
            ..Report::default()
        };
        files::write(path, &html::render_design(&report)?)?;
    }
    if let Some(folder) = &arguments.draw {
        files::draw(folder, rows.iter().flat_map(|row| &row.analysis))?;
    }
    Ok(())
}
