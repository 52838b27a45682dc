//! `reqprobe scenario`: works on sequence diagrams alone.

mod check;
mod files;
mod in_files;
mod meter;
mod table;
mod watch;
mod wizard;

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use reqprobe_requirements::property::Property;
use reqprobe_requirements::scenario::{Bounds, Checker, Diagram, Library};
use reqprobe_requirements::terminal::safe_line;
use reqprobe_requirements::{Diagnostic, Limit};

use super::{Failure, console};

pub(super) use files::write_scenarios;
pub(super) use in_files::ScenarioOptions;

#[derive(clap::Args)]
#[command(after_help = "Example:
  reqprobe scenario check capture.puml --holds 'notify responds to request'")]
pub(super) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List each execution of a diagram, up to a length
    #[command(after_help = "Example:\n  reqprobe scenario traces capture.puml --max-length 8")]
    Traces {
        #[command(flatten)]
        subject: Subject,
        /// The most messages in an execution
        #[arg(long, value_name = "N")]
        max_length: usize,
    },
    /// Model-check a diagram, a folder of diagrams or a Capella model
    Check(check::Arguments),
    /// Write a diagram and its properties for another model checker
    #[command(after_help = "Example:
  reqprobe scenario export capture.puml --smv --holds 'never crash' -o capture.smv")]
    Export {
        #[command(flatten)]
        subject: Subject,
        /// As a NuSMV model
        #[arg(long, required = true)]
        smv: bool,
        #[command(flatten)]
        properties: Properties,
        #[command(flatten)]
        reach: Reach,
        /// Write to this file instead of standard output
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
struct Subject {
    /// A PlantUML file, a folder of them, or a Capella model
    diagram: PathBuf,
    /// Take only the diagram with this title, file name or id
    #[arg(long, value_name = "NAME")]
    scenario: Option<String>,
}

impl Subject {
    /// The file or folder, without a `#NAME`.
    fn path(&self) -> &Path {
        Library::split(&self.diagram).0
    }

    fn open(&self) -> Result<Library, Diagnostic> {
        self.scenario.iter().try_fold(Library::open(&self.diagram)?, |all, name| all.choose(name))
    }
}

#[derive(clap::Args)]
struct Properties {
    /// A pattern, such as "notify responds to request between take_off and land" (repeatable)
    #[arg(long, value_name = "PROPERTY")]
    holds: Vec<String>,
    /// A formula of LTL on finite traces, such as "G (request -> F notify)" (repeatable)
    #[arg(long, value_name = "FORMULA")]
    ltl: Vec<String>,
}

impl Properties {
    /// Patterns first, then formulas. They may name only these `messages`.
    fn read(&self, messages: &[impl AsRef<str>]) -> Result<Vec<Property>, Failure> {
        let patterns =
            self.holds.iter().map(|text| ("--holds", text, Property::from_pattern(text)));
        let formulas = self.ltl.iter().map(|text| ("--ltl", text, Property::from_ltl(text)));
        let (mut properties, mut errors) = (Vec::new(), Vec::new());
        for (option, text, read) in patterns.chain(formulas) {
            match read.map_err(|error| vec![error]).and_then(|it| it.among(messages, "message")) {
                Ok(property) => properties.push(property),
                Err(faults) => errors.extend(faults.into_iter().map(|mut fault| {
                    fault.message = format!("{option} '{text:.80}': {}", fault.message);
                    fault
                })),
            }
        }
        if errors.is_empty() { Ok(properties) } else { Err(Failure::all(errors)) }
    }
}

#[derive(clap::Args)]
struct Reach {
    /// The most turns of a loop that is unbounded
    #[arg(long, value_name = "N", default_value_t = Bounds::default().loop_bound, value_parser = clap::value_parser!(u32).range(1..))]
    loop_bound: u32,
    /// Give up on a diagram that has more states than this (each takes up to 300 bytes)
    #[arg(long, value_name = "N", default_value_t = Bounds::default().max_states)]
    max_states: usize,
}

impl Reach {
    fn bounds(&self) -> Bounds {
        Bounds { loop_bound: self.loop_bound, max_states: self.max_states }
    }
}

pub(super) fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    match arguments.action {
        Action::Traces { subject, max_length } => traces(&subject, max_length),
        Action::Check(arguments) => check::run(&arguments),
        Action::Export { subject, properties, reach, output, smv: _ } => {
            let diagram = only(subject.open()?)?;
            let properties = properties.read(diagram.messages())?;
            match (Checker::new(&diagram, reach.bounds()).smv(&properties), output) {
                (Ok(model), Some(path)) => files::write(&path, &model)?,
                (Ok(model), None) => console::out(&model),
                (Err(limit), _) => return Ok(unfinished(limit)),
            }
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// The one diagram of `library`, once its warnings are shown.
fn only(mut library: Library) -> Result<Diagram, Diagnostic> {
    library.only().inspect(|diagram| console::diagnostics(diagram.warnings()))
}

fn traces(subject: &Subject, max_length: usize) -> Result<ExitCode, Failure> {
    let diagram = only(subject.open()?)?;
    let mut out = BufWriter::new(io::stdout().lock());
    let mut written = Ok(());
    let listed = diagram.executions(max_length, |labels| {
        let line = if labels.is_empty() { "-".to_owned() } else { labels.join(", ") };
        written = writeln!(out, "{}", safe_line(&line));
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    match written.and_then(|()| out.flush()) {
        // A reader that has gone wants no more.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(listed.map_or_else(unfinished, |()| ExitCode::SUCCESS)),
    }
}

fn unfinished(limit: Limit) -> ExitCode {
    console::err(&format!("could not finish: {limit}\n"));
    ExitCode::FAILURE
}
