//! `reqprobe accept`: confirms the links of suspect requirements.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use reqprobe_requirements::import::{self, Accepted, Doubt};
use reqprobe_requirements::terminal::safe_line;
use reqprobe_requirements::{Diagnostic, did_you_mean, load, write_atomically};

use super::{Failure, console, rewording};

#[derive(clap::Args)]
#[command(after_help = "Example:
  reqprobe accept AUTH-1 AUTH-4")]
pub(super) struct Arguments {
    /// The requirements whose links you have checked
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<String>,
    /// Accept every suspect requirement
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// A requirement file, or a folder searched for *.req.toml (repeatable)
    #[arg(short, long, value_name = "PATH", default_value = ".")]
    requirements: Vec<PathBuf>,
}

pub(super) fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let files = load(&arguments.requirements).into_result().map_err(Failure::all)?;
    let requirements = || files.iter().flat_map(|file| &file.requirements);
    let known: HashSet<_> = requirements().map(|it| it.id.as_str()).collect();
    let unknown = arguments.ids.iter().filter(|id| !known.contains(id.as_str())).map(|id| {
        Diagnostic::error(format!("there is no requirement `{id}`"))
            .help("`reqprobe list` shows the ids, and -r says where to look")
            .maybe_help(did_you_mean(id, requirements().map(|it| it.id.as_str())))
    });
    let unknown: Vec<_> = unknown.collect();
    if !unknown.is_empty() {
        return Err(Failure::all(unknown));
    }
    let mut wanted = known;
    if !arguments.all {
        wanted = arguments.ids.iter().map(String::as_str).collect();
    }
    for file in &files {
        let (text, accepted) = import::accept(file.path(), file.source.text(), &wanted)?;
        if !accepted.is_empty() {
            write_atomically(file.path(), text).map_err(|error| {
                Diagnostic::error(format!("cannot write the file: {error}")).in_file(file.path())
            })?;
            console::out(&accepted.iter().map(describe).collect::<String>());
        }
    }
    if arguments.all && requirements().all(|it| it.suspect.is_none()) {
        console::out("no requirement is suspect\n");
    }
    let named = requirements().filter(|it| !arguments.all && wanted.contains(it.id.as_str()));
    for sound in named.filter(|it| it.suspect.is_none()) {
        console::out(&format!("{} is not suspect\n", safe_line(&sound.id)));
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(Accepted { id, wording, doubt, kept }: &Accepted) -> String {
    let Some(doubt) = doubt else { return format!("accepted {}\n", safe_line(id)) };
    let mut text = rewording::doubt("accepted", id, wording, doubt, console::colour(io::stdout()));
    for key in kept {
        text += &format!("  the {key} was edited in the file, and stays as it is\n");
    }
    if *doubt == Doubt::Removed {
        text += "  it stays in the file until you delete it\n";
    }
    text
}
