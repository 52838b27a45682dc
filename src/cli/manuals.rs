//! `reqprobe completions`, `reqprobe man` and `reqprobe schema`: what shells, `man` and editors read.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{CommandLine, Failure, console};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  reqprobe completions bash > ~/.local/share/bash-completion/completions/reqprobe
  reqprobe completions fish > ~/.config/fish/completions/reqprobe.fish")]
pub(super) struct Completions {
    /// The shell that will read them
    shell: Shell,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  reqprobe man | man -l -
  reqprobe man -o ~/.local/share/man/man1")]
pub(super) struct Man {
    /// Write that page, and one for each command, into this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub(super) fn completions(Completions { shell }: Completions) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "reqprobe", &mut script);
    console::out(&String::from_utf8_lossy(&script));
    ExitCode::SUCCESS
}

pub(super) fn man(Man { output }: Man) -> Result<ExitCode, Failure> {
    let command = CommandLine::command().disable_help_subcommand(true);
    if let Some(folder) = output {
        let written =
            fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(command, &folder));
        written.map_err(|error| {
            let message = format!("cannot write to {}: {error}", folder.display());
            Failure::new(message, "name a folder that you may write to")
        })?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(command).render(&mut page)?;
        console::out(&String::from_utf8_lossy(&page));
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn schema() -> ExitCode {
    console::out(&reqprobe_requirements::model::json_schema());
    ExitCode::SUCCESS
}
