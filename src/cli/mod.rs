//! The command line. Each command has a module with its `Arguments` and a `run` function.
//!
//! This module serves the `reqprobe` binary and is no part of the library's API.

mod accept;
mod attach;
mod check;
mod chip;
mod console;
mod diff;
#[cfg(feature = "swd")]
mod doctor;
mod failure;
mod fix;
mod import;
mod init;
mod list;
mod manuals;
mod nodes;
mod options;
mod outputs;
mod passes;
mod protocols;
mod remote;
mod report;
mod rewording;
mod run;
mod scenario;
mod snippet;
mod suite;
#[cfg(feature = "swd")]
mod swd;
mod tui;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::tracer;
use failure::Failure;
use verify::Verify;

/// Verify requirements on an unmodified program or firmware.
#[derive(Parser)]
#[command(name = "reqprobe", version)]
#[command(after_help = "Examples:
  reqprobe init ./login
  reqprobe run --tui -- ./login
  reqprobe suite -- cargo test

Exit status:
  0  every linked requirement passed
  1  one did not, none is linked, or the program crashed or exited with another status than 0
  2  nothing was verified: bad usage, a bad file, or a name that the program does not have")]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a first requirement file from a program's own functions
    Init(init::Arguments),
    /// Start a Linux program and verify it
    Run(run::Arguments),
    /// Run a test suite on Linux, and verify every program that it starts
    Suite(suite::Arguments),
    /// Verify a running Linux process, then leave it running as it was
    Attach(attach::Arguments),
    /// Verify firmware on a Cortex-M through a debug probe
    #[cfg(feature = "swd")]
    Swd(swd::Arguments),
    /// Test a chip and its debug probe for all that verifying relies on
    #[cfg(feature = "swd")]
    Doctor(doctor::Arguments),
    /// Verify through a GDB server: QEMU, OpenOCD, pyOCD, J-Link or gdbserver
    Remote(remote::Arguments),
    /// Validate the requirement files and, with a binary, show where every probe goes
    Check(check::Arguments),
    /// List the nodes and variables of a function, each node as a step ready to paste
    Nodes(nodes::Arguments),
    /// List requirements, their sources and their links to code
    List(list::Arguments),
    /// Create or update requirements from Capella, ReqIF, a spreadsheet, StrictDoc or Sphinx-Needs
    Import(import::Arguments),
    /// Show what changed between two versions of the requirements, and the code that it touches
    Diff(diff::Arguments),
    /// Confirm the links of requirements that changed in the model
    Accept(accept::Arguments),
    /// List the executions of a sequence diagram, model-check it, or export it
    Scenario(scenario::Arguments),
    /// Merge and render saved runs
    Report(report::Arguments),
    /// Print the JSON Schema of requirement files, for editors
    #[command(after_help = "Example:\n  reqprobe schema > req.schema.json")]
    Schema,
    /// Print completions for a shell
    Completions(manuals::Completions),
    /// Print the man page
    Man(manuals::Man),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    if !cfg!(windows) {
        return run_command();
    }
    // The limits on nesting are made for the stack that Linux and macOS give a main thread.
    match std::thread::Builder::new().stack_size(8 << 20).spawn(run_command) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => Failure::from(error).report(),
    }
}

fn run_command() -> ExitCode {
    // It is kept from clap, which would offer even a hidden subcommand in completions.
    if let [_, name, pipes] = &std::env::args_os().collect::<Vec<_>>()[..]
        && name == tracer::SUBCOMMAND
    {
        // SAFETY: nothing has been opened yet.
        unsafe { tracer::become_tracer(pipes) }
    }
    let command = match CommandLine::try_parse() {
        Ok(line) => line.command,
        Err(error) => {
            if error.use_stderr() {
                outputs::remove_named(std::env::args_os());
            }
            error.exit()
        }
    };
    let removed = command.verification().map_or(Ok(()), Verify::remove_older_reports);
    removed.and_then(|()| dispatch(command)).unwrap_or_else(Failure::report)
}

impl Command {
    fn verification(&self) -> Option<&Verify> {
        match self {
            Self::Run(arguments) => Some(&arguments.verify),
            Self::Suite(arguments) => Some(&arguments.verify),
            Self::Attach(arguments) => Some(&arguments.verify),
            #[cfg(feature = "swd")]
            Self::Swd(arguments) => Some(&arguments.verify),
            Self::Remote(arguments) => Some(&arguments.verify),
            _ => None,
        }
    }
}

fn dispatch(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Init(arguments) => init::run(arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Suite(arguments) => suite::run(arguments),
        Command::Attach(arguments) => attach::run(arguments),
        #[cfg(feature = "swd")]
        Command::Swd(arguments) => swd::run(arguments),
        #[cfg(feature = "swd")]
        Command::Doctor(arguments) => doctor::run(arguments),
        Command::Remote(arguments) => remote::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Nodes(arguments) => nodes::run(arguments),
        Command::List(arguments) => list::run(arguments),
        Command::Import(arguments) => import::run(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Accept(arguments) => accept::run(arguments),
        Command::Scenario(arguments) => scenario::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Schema => Ok(manuals::schema()),
        Command::Completions(arguments) => Ok(manuals::completions(arguments)),
        Command::Man(arguments) => manuals::man(arguments),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use clap::CommandFactory;

    use super::*;

    /// Parses a line of the shell, up to a pipe or a redirection.
    fn assert_parses(line: &str) {
        let words = shlex::split(line).unwrap().into_iter();
        let words = words.take_while(|word| !["|", ">", "<", "&&", ";"].contains(&word.as_str()));
        if let Err(error) = CommandLine::try_parse_from(words) {
            let needs_probes = line.contains(" swd ") || line.contains(" doctor ");
            assert!(!cfg!(feature = "swd") && needs_probes, "{line}\n{error}");
        }
    }

    #[test]
    fn every_help_has_an_example_that_parses() {
        let mut commands = vec![CommandLine::command()];
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> = help.lines().filter(|it| it.starts_with("  reqprobe")).collect();
            assert!(!examples.is_empty(), "`{command}` has no example");
            examples.into_iter().for_each(assert_parses);
            commands.extend(command.get_subcommands().cloned());
        }
    }

    #[test]
    fn every_command_line_in_the_manual_parses() {
        let mut count = 0;
        for page in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap() {
            let text = fs::read_to_string(page.unwrap().path()).unwrap().replace("\\\n", "");
            let code = text.split("```").skip(1).step_by(2).flat_map(str::lines);
            let lines = code.map(|line| line.strip_prefix("$ ").unwrap_or(line));
            for line in lines.filter(|line| line.starts_with("reqprobe ")) {
                assert_parses(line);
                count += 1;
            }
        }
        assert!(count > 10, "only {count} command lines were found");
    }
}
