//! `reqprobe list`

mod code;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use reqprobe_requirements::report::{Report, StepReport};
use reqprobe_requirements::{Diagnostic, load, monitor, write_atomically};
use serde_json::Value;

use super::{Failure, console};
use crate::report::text;
use code::{Program, Sought};

/// The keys of a report that only a run gives meaning to.
const RESULTS: [&str; 13] = [
    "target",
    "verdict",
    "failures",
    "entered",
    "left",
    "thrown",
    "unknowns",
    "evidence",
    "waiting_for",
    "calls",
    "stubbed",
    "coverage",
    "sequence",
];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  reqprobe list -r requirements
  reqprobe list --code src/bank.c --program ./bank")]
pub(super) struct Arguments {
    /// A requirement file, or a folder to search for *.req.toml
    #[arg(short, long = "requirements", value_name = "PATH", default_value = ".")]
    requirements: Vec<PathBuf>,
    /// List by code: each function or line, with the requirements linked to it
    #[arg(long)]
    by_code: bool,
    /// List only the links to this function or source file
    #[arg(long, value_name = "FUNCTION|FILE")]
    code: Vec<String>,
    /// The program, to tell which functions and source files each link covers
    #[arg(long, value_name = "ELF")]
    program: Option<PathBuf>,
    /// Write the list as JSON too
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub(super) fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let mut loaded = load(&arguments.requirements);
    let mut report = monitor::outline(&loaded.files, &mut loaded.diagnostics);
    if loaded.has_errors() {
        return Err(Failure::all(loaded.diagnostics));
    }
    console::diagnostics(&loaded.diagnostics);
    let program = arguments.program.as_deref().map(Program::open).transpose()?;
    let sought: Vec<_> =
        arguments.code.iter().map(|code| Sought::new(code, program.as_ref())).collect();
    if program.is_none() && sought.iter().any(Sought::is_file) {
        let warning = Diagnostic::warning("links that name a function but no file are not listed");
        console::diagnostics(&[
            warning.help("add `--program ELF`, which tells the file of each function")
        ]);
    }
    keep_links(&mut report, sought.is_empty(), |step| {
        let functions =
            program.as_ref().map(|program| program.functions(&step.node)).unwrap_or_default();
        step.location = code::declarations(&functions);
        sought.is_empty() || sought.iter().any(|code| code.holds(&step.node, &functions))
    });
    if let Some(path) = &arguments.json {
        super::outputs::spare_input(path)?;
        write_atomically(path, format!("{:#}\n", without_results(&report)?)).map_err(|error| {
            Diagnostic::error(format!("cannot write the list: {error}")).in_file(path)
        })?;
    }
    let by_code = arguments.by_code || !arguments.code.is_empty();
    let render = if by_code { text::list::by_code } else { text::list::by_requirement };
    console::out(&render(&report, console::colour(io::stdout())));
    Ok(ExitCode::SUCCESS)
}

/// Unless `keep_rest` is set, what is left without a link goes too.
fn keep_links(report: &mut Report, keep_rest: bool, mut keep: impl FnMut(&mut StepReport) -> bool) {
    report.stubs.retain(|_| keep_rest);
    report.requirements.retain_mut(|requirement| {
        requirement.verifications.retain_mut(|verification| {
            verification.steps.retain_mut(&mut keep);
            keep_rest || !verification.steps.is_empty()
        });
        keep_rest || !requirement.verifications.is_empty()
    });
}

fn without_results(report: &Report) -> serde_json::Result<Value> {
    fn strip(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(strip),
            Value::Object(object) => {
                if object.get("kind").is_some() {
                    object.shift_remove("reason");
                }
                object.retain(|key, _| !RESULTS.contains(&key.as_str()));
                object.values_mut().for_each(strip);
            }
            _ => {}
        }
    }
    let mut value = serde_json::to_value(report)?;
    strip(&mut value);
    Ok(value)
}
