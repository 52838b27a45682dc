//! Runs a command with a simulated board and its probe at hand.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::Arc;

use clap::Parser;
use debug_port::{Board, Quirks, Rig};

/// Start firmware on a simulated board, and run a command that finds the board's probe in
/// PROBE_RS_PROBE and its chip in PROBE_RS_CHIP.
#[derive(Parser)]
struct Arguments {
    /// QEMU's name for the board
    #[arg(long, default_value = "microbit", value_parser = board)]
    board: Board,
    /// How the board departs from the plain model, as names with commas between them
    #[arg(long, default_value = "")]
    quirks: Quirks,
    /// What the board's flash holds when it is switched on
    firmware: PathBuf,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

fn board(name: &str) -> Result<Board, String> {
    let known = Board::ALL.into_iter().find(|board| board.machine == name);
    known.ok_or_else(|| format!("choose {}", Board::ALL.map(|board| board.machine).join(", ")))
}

fn main() -> ExitCode {
    run(&Arguments::parse()).unwrap_or_else(|error| {
        eprintln!("debug-port: {error}");
        ExitCode::from(2)
    })
}

fn run(Arguments { board, quirks, firmware, command }: &Arguments) -> io::Result<ExitCode> {
    // Ctrl-C is for the command, which needs the board until it has cleaned up.
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())?;
    let rig = Rig::start(*board, *quirks, firmware)?;
    let status = Command::new(&command[0])
        .args(&command[1..])
        .env("PROBE_RS_PROBE", rig.probe())
        .env("PROBE_RS_CHIP", board.chip)
        .status()?;
    let halts = rig.observe()?.halts;
    let mut hits: Vec<_> =
        halts.iter().filter(|halt| halt.at_breakpoint).map(|halt| halt.transfers).collect();
    hits.sort_unstable();
    if let Some(median) = hits.get(hits.len() / 2) {
        eprintln!("debug-port: {} hits, with a median of {median} SWD transfers", hits.len());
    }
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}
