//! Builds firmware for the simulated boards.

use std::path::{Path, PathBuf};

use debug_port::{Board, Layout, Quirks};

use crate::support::{Scratch, installed, test_target};

/// Builds `name` in `scratch`. `None` if a tool to build or to run it is missing, except in CI.
pub fn build(
    scratch: &Scratch,
    (board, quirks): (Board, Quirks),
    sources: &[impl AsRef<Path>],
    flags: &[&str],
    name: &str,
) -> Option<PathBuf> {
    let sources = sources.iter().map(AsRef::as_ref);
    let is_rust = sources.clone().any(|source| source.extension().unwrap() == "rs");
    if !installed("arm-none-eabi-gcc")
        || !installed("qemu-system-arm")
        || is_rust && !has_core(scratch, board)
    {
        return None;
    }
    let mut command = scratch.command(test_target("robot/build"));
    command.envs(Layout::new(board, quirks).environment());
    let built = scratch.execute(command.args([board.machine, name]).args(sources).args(flags));
    assert_eq!(built.status, Some(0), "{}", built.stderr);
    Some(scratch.path(name))
}

fn has_core(scratch: &Scratch, board: Board) -> bool {
    let target =
        if board == Board::CORTEX_M0 { "thumbv6m-none-eabi" } else { "thumbv7m-none-eabi" };
    let found = scratch.execute(scratch.command(test_target("robot/rust-sysroot")).arg(target));
    if found.status != Some(0) {
        harness::skip(&found.stderr);
    }
    found.status == Some(0)
}
