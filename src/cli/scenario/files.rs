//! The files that are written about diagrams.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use reqprobe_requirements::import::{Import, Options};
use reqprobe_requirements::scenario::{Analysis, Converted, convert};
use reqprobe_requirements::terminal::{counted, safe_line};
use reqprobe_requirements::{Diagnostic, Severity, write_atomically};

use crate::cli::{Failure, console};

pub(super) fn write(path: &Path, text: &str) -> Result<(), Diagnostic> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new("")))
        .and_then(|()| write_atomically(path, text))
        .map_err(|error| Diagnostic::error(format!("cannot write {}: {error}", path.display())))
}

/// In the title of each diagram that we draw.
const TITLE: &str = ": counter-example to ";

/// Whether no file of the user's has the name of such a drawing.
fn is_free(folder: &Path, stem: &str, number: usize) -> bool {
    let path = |extension| folder.join(format!("{stem}-{number}.{extension}"));
    match fs::read(path("puml")) {
        Ok(text) => String::from_utf8_lossy(&text).contains(TITLE),
        Err(_) => !path("svg").exists(),
    }
}

/// Writes each counter-example as `NAME-N.puml` and `NAME-N.svg`, where `N` is the number of its check.
pub(super) fn draw<'a>(
    folder: &Path,
    analyses: impl IntoIterator<Item = &'a Analysis>,
) -> Result<Vec<PathBuf>, Diagnostic> {
    let (mut taken, mut written) = (HashSet::new(), Vec::new());
    for analysis in analyses {
        let plain = |each: char| if each.is_alphanumeric() || each == '-' { each } else { '_' };
        let base: String = analysis.diagram.chars().take(50).map(plain).collect();
        let mut stems = [base.clone()].into_iter().chain((2..).map(|nth| format!("{base}.{nth}")));
        let is_free = |stem: &str| (1..=analysis.checks.len()).all(|it| is_free(folder, stem, it));
        let stem = stems
            .find(|stem| taken.insert(stem.to_lowercase()) && is_free(stem))
            .unwrap_or_default();
        for (check, number) in analysis.checks.iter().zip(1..) {
            let Some(sequence) = &check.sequence else { continue };
            let title = format!("{}{TITLE}{}", analysis.diagram, check.check);
            for (extension, text) in [("puml", sequence.plantuml(&title)), ("svg", sequence.svg())]
            {
                let path = folder.join(format!("{stem}-{number}.{extension}"));
                write(&path, &text)?;
                written.push(path);
            }
        }
    }
    Ok(written)
}

/// Writes the selected scenarios of a model into `folder`, and tells how many the model has.
pub(in crate::cli) fn write_scenarios(
    import: &Import,
    options: &Options,
    folder: &Path,
) -> Result<usize, Failure> {
    let Some(model) = &import.capella else {
        return Err(Failure::new("--scenarios applies only to Capella models", "leave it out"));
    };
    let scenarios = convert(model, options).map_err(Diagnostic::from)?;
    let (mut written, mut warnings) = (0, Vec::new());
    for scenario in &scenarios {
        let path = folder.join(format!("{}.puml", scenario.stem));
        let is_ours = |old: Vec<u8>| String::from_utf8_lossy(&old).contains(Converted::MARK);
        let fault = match &scenario.text {
            Ok(_) if !fs::read(&path).map_or(true, is_ours) => Some(
                Diagnostic::warning(
                    "this file was left as it is: it lacks the comment that an import writes",
                )
                .in_file(&path)
                .help("remove it to have the scenario written again"),
            ),
            Ok(text) => {
                write(&path, text)?;
                written += 1;
                Converted::refusal(&path, text)
            }
            Err(error) => Some(error.clone()),
        };
        warnings.extend(fault);
    }
    warnings.iter_mut().for_each(|warning| warning.severity = Severity::Warning);
    console::diagnostics(&warnings);
    let folder = folder.to_string_lossy();
    console::out(&format!("{}: {} written\n", safe_line(&folder), counted(written, "scenario")));
    Ok(scenarios.len())
}
