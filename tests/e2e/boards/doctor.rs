//! `reqprobe doctor` tells a plain chip from one with quirks, and leaves both running.

use std::fs::File;

use debug_port::{Board, Quirk, Quirks};

use super::bench::{Bench, Way};
use crate::support::Running;

/// Checks the result, and a part of the details, of each row that is named.
fn check(board: Board, quirks: Quirks, options: &[&str], rows: &[(&str, &str, &str)]) {
    let Some(bench) = Bench::with_quirks(board, quirks, Way::Swd, "robot/c", &[]) else { return };
    let probe = bench.rig().probe();
    let arguments = [&["doctor", "--chip", board.chip, "--probe", &probe], options].concat();
    let output = bench.scratch.reqprobe(&arguments);
    println!("{}", output.stdout);
    assert_eq!(output.status, Some(0), "{}", output.stderr);
    for &(subject, result, details) in rows {
        let is_row = |line: &str| {
            matches!(*line.split('|').map(str::trim).collect::<Vec<_>>(),
                [_, first, second, third, _] if (first, second) == (subject, result) && third.contains(details))
        };
        assert!(output.stdout.lines().any(is_row), "no row says {subject}: {result}, {details}");
    }
    bench.assert_left_running();
    // The rover is still on its patrol.
    let run = bench
        .scratch
        .execute(&mut bench.command(super::ways_out::WATCH, &["--allow-halt", "--until-passed"]));
    assert_eq!(run.status, Some(0), "{}", run.stderr);
}

#[test]
fn a_plain_chip_is_as_we_assume() {
    let rows = [
        ("core", "ok", "Cortex-M4"),
        ("halt", "ok", ""),
        ("registers", "ok", ""),
        ("comparators", "ok", "6 of 6"),
        ("step under interrupts", "ok", ""),
        ("reads in sleep", "ok", "0 of 200"),
        ("clock", "ok", "as --clock says"),
        ("time of a hit", "ok", "median"),
        ("watchdogs", "ok", ""),
        ("reset", "ok", "0x0800"),
        ("left running", "ok", ""),
    ];
    check(Board::CORTEX_M4, Quirks::default(), &["--reset", "--clock", "168MHz"], &rows);
}

#[test]
fn a_probe_that_drops_out_is_a_failure() {
    let (board, quirks) = (Board::CORTEX_M3, Quirks::default().with(Quirk::NoRawBlockReads));
    let Some(bench) = Bench::with_quirks(board, quirks, Way::Swd, "robot/c", &[]) else { return };
    let mut command = bench.scratch.reqprobe_command();
    command.args(["doctor", "--allow-halt", "--chip", board.chip, "--probe", &bench.rig().probe()]);
    let mut running =
        Running::start(command.stdout(File::create(bench.scratch.path("log")).unwrap()));
    bench.await_more_hits();
    bench.rig().unplug().unwrap();
    let (status, table) = (running.wait().code(), bench.scratch.read("log"));
    assert!(status == Some(1) && table.contains("| FAILED "), "{table}");
    bench.assert_left_running();
}

#[test]
fn quirks_are_named() {
    let quirks =
        Quirks::default().with(Quirk::PendingInterruptEntersStep).with(Quirk::ZerosInSleep);
    let rows = [
        ("core", "ok", "Cortex-M7 r0p1"),
        ("step under interrupts", "limited", "PRIMASK"),
        ("reads in sleep", "limited", "halts the core"),
        ("watchdogs", "not tested", ""),
        ("reset", "not tested", "--reset"),
    ];
    check(Board::CORTEX_M3, quirks, &["--allow-halt"], &rows);
}
