//! `reqprobe list`

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use reqprobe_requirements::report::{Report, StepReport};
use reqprobe_requirements::{Diagnostic, load, monitor, write_atomically};
use serde_json::Value;

use super::{Failure, console};
use crate::report::text;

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
    if !arguments.code.is_empty() {
        keep_links(&mut report, |step| arguments.code.iter().any(|code| touches(step, code)));
    }
    if let Some(path) = &arguments.json {
        write_atomically(path, format!("{:#}\n", without_results(&report)?)).map_err(|error| {
            Diagnostic::error(format!("cannot write the list: {error}")).in_file(path)
        })?;
    }
    let by_code = arguments.by_code || !arguments.code.is_empty();
    let render = if by_code { text::list::by_code } else { text::list::by_requirement };
    console::out(&render(&report, console::colour(io::stdout())));
    Ok(ExitCode::SUCCESS)
}

fn keep_links(report: &mut Report, keep: impl Fn(&StepReport) -> bool) {
    report.stubs.clear();
    report.requirements.retain_mut(|requirement| {
        requirement.verifications.retain_mut(|verification| {
            verification.steps.retain(&keep);
            !verification.steps.is_empty()
        });
        !requirement.verifications.is_empty()
    });
}

/// Whether `code`, a function or a source file, may hold the step's node.
fn touches(step: &StepReport, code: &str) -> bool {
    let node = &step.node;
    let of_line = node.line.as_deref().and_then(|line| Some(line.rsplit_once(':')?.0));
    let mut files = node
        .file
        .as_deref()
        .into_iter()
        .chain(of_line)
        .chain(step.code.as_ref().map(|code| code.path.as_str()));
    let file = Path::new(code.trim_start_matches("./"));
    files.any(|own| file.ends_with(own) || Path::new(own).ends_with(file))
        || node
            .function
            .as_deref()
            .is_some_and(|own| !code.contains('.') && same_function(own, code))
}

/// Whether the shorter path is a `::`-suffix of the other. Parameter types do not count, and `*` is a wildcard.
fn same_function(left: &str, right: &str) -> bool {
    let [left, right] = [left, right]
        .map(|name| name.split('(').next().unwrap_or(name).rsplit("::").map(str::trim));
    left.zip(right).all(|(left, right)| fits(left, right) || fits(right, left))
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let inner = name.strip_prefix(head).and_then(|rest| rest.strip_suffix(end));
    inner
        .and_then(|inner| {
            middle.split('*').try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1))
        })
        .is_some()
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
