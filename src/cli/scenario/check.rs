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
use super::{Properties, Reach, Subject, files, watch, wizard};
use crate::cli::{Failure, console};
use crate::report::html;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  reqprobe scenario check capture.puml --holds 'notify responds to request' --implied
  reqprobe scenario check drone.capella --implied --watch
  reqprobe scenario check drone.capella --scenario Capture --wizard")]
pub(super) struct Arguments {
    #[command(flatten)]
    pub(super) subject: Subject,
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
    pub(super) draw: Option<PathBuf>,
    /// Open the page of --html in the browser if a check does not hold
    #[arg(long, requires = "html")]
    open: bool,
    /// Check again each time that a diagram or the model is saved, and print what changed
    #[arg(long, conflicts_with_all = ["wizard", "tui"])]
    watch: bool,
}

/// What one check of all the diagrams found.
pub(super) struct Results {
    pub(super) rows: Vec<Row>,
    /// Whether one diagram was asked for, rather than a folder or a model.
    is_single: bool,
    warnings: Vec<Diagnostic>,
}

pub(super) fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    if arguments.wizard || arguments.tui {
        return wizard::run(arguments.subject.open()?, arguments.reach.bounds(), arguments.tui);
    }
    if arguments.watch {
        return watch::run(arguments);
    }
    let results = arguments.check(&mut Vec::new())?;
    results.print();
    arguments.save(&results)?;
    arguments.open_page(&results);
    Ok(if results.all_hold() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) fn analyse(diagram: &Diagram, checks: &[Check<'_>], bounds: Bounds) -> Analysis {
    metered(diagram.name(), |progress| Checker::new(diagram, bounds).analyse(checks, progress))
}

fn refusals<'a, T: 'a>(all: impl Iterator<Item = &'a Result<T, Diagnostic>>) -> Vec<Diagnostic> {
    all.filter_map(|read| read.as_ref().err().cloned()).collect()
}

impl Results {
    fn all_hold(&self) -> bool {
        self.rows.iter().all(|row| row.analysis.as_ref().is_ok_and(Analysis::all_hold))
    }

    pub(super) fn print(&self) {
        console::diagnostics(&self.warnings);
        let colour = console::colour(io::stdout());
        match &self.rows[..] {
            [Row { analysis: Ok(only), .. }] if self.is_single => {
                console::out(&only.render(colour))
            }
            rows => console::out(&table::render(rows, colour)),
        }
        console::diagnostics(&refusals(self.rows.iter().map(|row| &row.analysis)));
    }
}

impl Arguments {
    /// Reads and checks the diagrams. `files` gets those that were read, also where that failed.
    pub(super) fn check(&self, files: &mut Vec<PathBuf>) -> Result<Results, Failure> {
        self.json
            .iter()
            .chain(&self.html)
            .try_for_each(|path| crate::cli::outputs::make_room(path))?;
        let mut library = self.subject.open()?;
        let diagrams = library.diagrams();
        files.extend(library.files().chain(self.refines.iter().cloned()));
        let refusals = refusals(diagrams.iter().map(|(_, read)| read));
        if refusals.len() == diagrams.len() {
            return Err(Failure::all(refusals));
        }
        let read = || diagrams.iter().flat_map(|(_, read)| read);
        let messages: BTreeSet<_> = read().flat_map(Diagram::messages).collect();
        let properties = self.properties.read(&Vec::from_iter(messages))?;
        let mut coarser = Vec::new();
        for path in &self.refines {
            let mut library = Library::open(path)?;
            let diagram = library.only();
            files.extend(library.files());
            coarser.push(diagram?);
        }
        let warnings = read().chain(&coarser).flat_map(Diagram::warnings).cloned().collect();
        let checks: Vec<_> = (properties.iter().map(Check::Holds))
            .chain(self.implied.then_some(Check::NothingImplied))
            .chain(coarser.iter().map(Check::Refines))
            .collect();
        let row = |(name, read): (String, Result<Diagram, Diagnostic>)| {
            let began = Instant::now();
            let analysis = read.map(|diagram| analyse(&diagram, &checks, self.reach.bounds()));
            Row { name, analysis, time: began.elapsed() }
        };
        let rows = diagrams.into_iter().map(row).collect();
        Ok(Results { rows, is_single: library.is_single(), warnings })
    }

    /// Writes the files that were asked for, and gives the paths of the drawings.
    pub(super) fn save(
        &self,
        Results { rows, is_single, .. }: &Results,
    ) -> Result<Vec<PathBuf>, Failure> {
        if let Some(path) = &self.json {
            let mut all = rows.iter().map(Row::json).collect::<Result<Vec<_>, _>>()?;
            let json = all
                .pop_if(|_| *is_single)
                .unwrap_or_else(|| serde_json::json!({ "diagrams": all }));
            files::write(path, &format!("{json:#}\n"))?;
        }
        if let Some(path) = &self.html {
            let program = self.subject.diagram.display().to_string();
            let report = Report {
                target: Target { program, ..Target::default() },
                requirements: rows.iter().map(Row::report).collect(),
                ..Report::default()
            };
            files::write(path, &html::render_design(&report)?)?;
        }
        let Some(folder) = &self.draw else { return Ok(Vec::new()) };
        Ok(files::draw(folder, rows.iter().flat_map(|row| &row.analysis))?)
    }

    /// Opens the page if that was asked for and there is a fault to see. Tells whether it tried.
    pub(super) fn open_page(&self, results: &Results) -> bool {
        let Some(page) = self.html.as_ref().filter(|_| self.open && !results.all_hold()) else {
            return false;
        };
        if let Err(error) = std::path::absolute(page).and_then(open::that_detached) {
            let warning = Diagnostic::warning(format!("cannot open the page: {error}"));
            console::diagnostics(&[warning.in_file(page).help("open it in a browser")]);
        }
        true
    }
}
