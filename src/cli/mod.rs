//! The command line. Each command has a module with its `Arguments` and a `run` function.
//!
//! This module serves the `reqprobe` binary and is no part of the library's API.

mod accept;
mod attach;
mod check;
mod console;
mod diff;
mod failure;
mod fix;
mod import;
mod list;
mod nodes;
mod options;
mod outputs;
mod protocols;
mod remote;
mod report;
mod rewording;
mod run;
mod scenario;
mod schema;
#[cfg(feature = "swd")]
mod swd;
mod tui;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use failure::Failure;

/// Verify requirements on an unmodified program or firmware.
#[derive(Parser)]
#[command(name = "reqprobe", version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a Linux program and verify it
    Run(run::Arguments),
    /// Verify a running process, then leave it running as it was
    Attach(attach::Arguments),
    /// Verify firmware on a Cortex-M through a debug probe
    #[cfg(feature = "swd")]
    Swd(swd::Arguments),
    /// Verify through a GDB server: QEMU, OpenOCD, J-Link or gdbserver
    Remote(remote::Arguments),
    /// Validate the requirement files and, with a binary, show where every probe goes
    Check(check::Arguments),
    /// List the nodes and variables of a function, each node as a step ready to paste
    Nodes(nodes::Arguments),
    /// List requirements, their sources and their links to code
    List(list::Arguments),
    /// Create or update requirements from a Capella model or a ReqIF file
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
    Schema,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    dispatch(CommandLine::parse().command).unwrap_or_else(Failure::report)
}

fn dispatch(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Run(arguments) => run::run(arguments),
        Command::Attach(arguments) => attach::run(arguments),
        #[cfg(feature = "swd")]
        Command::Swd(arguments) => swd::run(arguments),
        Command::Remote(arguments) => remote::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Nodes(arguments) => nodes::run(arguments),
        Command::List(arguments) => list::run(arguments),
        Command::Schema => Ok(schema::run()),
        Command::Import(arguments) => import::run(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Accept(arguments) => accept::run(arguments),
        Command::Scenario(arguments) => scenario::run(arguments),
        Command::Report(arguments) => report::run(arguments),
    }
}
