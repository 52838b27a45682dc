//! `reqprobe diff`: what changed between two versions, and which code that touches.

mod git;
mod text;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use reqprobe_requirements::diff::{Version, compare};
use reqprobe_requirements::import::{self, Import};
use reqprobe_requirements::report::RequirementReport;
use reqprobe_requirements::{Diagnostic, Loaded, load, merge, monitor, write_atomically};

use super::import::Selection;
use super::{Failure, console};
use git::Revision;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  reqprobe diff v1.0 HEAD -r requirements
  reqprobe diff monday.json tuesday.json")]
pub(super) struct Arguments {
    /// A requirement file, a folder, a model, a saved run, a git REVISION or REVISION:PATH
    old: PathBuf,
    /// Any of the same
    new: PathBuf,
    /// The requirement files that a git revision stands for, or that link models to code
    /// (repeatable) [default: .]
    #[arg(short, long, value_name = "PATH")]
    requirements: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Also write the differences as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Exit with status 1 if anything differs
    #[arg(long)]
    exit_code: bool,
}

type Faults = Vec<Diagnostic>;

pub(super) fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    arguments.json.as_deref().map(super::outputs::spare_input).transpose()?;
    let (old, new) = match [&arguments.old, &arguments.new].map(|name| arguments.version(name)) {
        [Ok(old), Ok(new)] => (old, new),
        sides => {
            return Err(Failure::all(
                sides.into_iter().filter_map(Result::err).flatten().collect(),
            ));
        }
    };
    let diff = compare(&old, &new);
    console::out(&text::render(&diff, console::colour(io::stdout())));
    if let Some(path) = &arguments.json {
        write_atomically(path, serde_json::to_string_pretty(&diff)? + "\n").map_err(|error| {
            Diagnostic::error(format!("cannot write {}: {error}", path.display()))
        })?;
    }
    Ok(ExitCode::from(u8::from(arguments.exit_code && !diff.changes.is_empty())))
}

impl Arguments {
    fn requirement_paths(&self) -> Vec<PathBuf> {
        if self.requirements.is_empty() { vec![".".into()] } else { self.requirements.clone() }
    }

    fn version(&self, name: &Path) -> Result<Version, Faults> {
        if name.exists() {
            return self.on_disk(name);
        }
        let text = name.to_string_lossy();
        let (label, path) = text.split_once(':').unwrap_or((&text, ""));
        let revision = Revision::find(label).map_err(|reason| {
            let message = format!("`{text}` is neither a file, a folder nor a git revision");
            vec![Diagnostic::error(message).help(reason)]
        })?;
        let version = if path.is_empty() {
            self.files_in(&revision)
        } else {
            let copy = revision.extract(&revision.working_path(Path::new(path)));
            let missing = || Diagnostic::error(format!("{label} has nothing to compare at {path}"));
            self.on_disk(&copy.and_then(|it| it.ok_or_else(missing)).map_err(|it| vec![it])?)
        };
        version.map_err(|faults| faults.into_iter().map(|it| revision.relabel(label, it)).collect())
    }

    /// The requirement files of a revision, which may be older than any of them.
    fn files_in(&self, revision: &Revision) -> Result<Version, Faults> {
        let mut copies = Vec::new();
        for path in self.requirement_paths() {
            copies.extend(revision.extract(&path).map_err(|fault| vec![fault])?);
        }
        let loaded = load(&copies);
        if loaded.files.is_empty() && copies.iter().all(|copy| copy.is_dir()) {
            return Ok(Version::default());
        }
        Ok(Version::of_files(&outline(loaded)?))
    }

    fn on_disk(&self, path: &Path) -> Result<Version, Faults> {
        let has_extension = |it| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(it));
        if path.is_dir() {
            let loaded = load(&[path.to_owned()]);
            if !loaded.files.is_empty() || !import::holds_model(path) {
                return Ok(Version::of_files(&outline(loaded)?));
            }
        } else if has_extension("json") {
            if !import::is_needs(path) {
                return Ok(Version::of_run(
                    &merge::read(path).map_err(|it| vec![it])?.requirements,
                ));
            }
        } else if !import::is_model(path) && !has_extension("xml") {
            return Ok(Version::of_files(&outline(load(&[path.to_owned()]))?));
        }
        let import = Import::read(path, &self.selection.options()).map_err(|it| vec![it.into()])?;
        // Models can be compared where there are no requirement files, or only broken ones.
        let imported = match outline(load(&self.requirement_paths())) {
            Err(_) if self.requirements.is_empty() => Vec::new(),
            imported => imported?,
        };
        Ok(Version::of_model(&import, &imported))
    }
}

fn outline(loaded: Loaded) -> Result<Vec<RequirementReport>, Faults> {
    // Faults that only matter to a run, such as a missing diagram, do not stop a comparison.
    Ok(monitor::outline(&loaded.into_result()?, &mut Vec::new()).requirements)
}
