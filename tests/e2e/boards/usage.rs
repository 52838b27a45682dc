//! What the commands say before they touch a chip.

use std::fs::File;
use std::io::Write;
use std::net::TcpListener;

use debug_port::Board;

use super::bench::{Bench, Way};
use crate::support::{Running, Scratch};

const WATCH: &str = "[[requirement]]\nid = 'STEP'\ncontract = [{ in = 'rover_step' }]";

#[test]
fn firmware_at_work_is_halted_only_with_consent() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "robot/c", &[]) else { return };
    let refused = bench.scratch.execute(&mut bench.command(WATCH, &[]));
    assert!(refused.status == Some(2) && refused.stderr.contains("--allow-halt"), "{refused:?}");
    for (answer, status) in [("\n", 2), ("y\n", 0)] {
        assert!(bench.rig().observe().unwrap().halts.is_empty());
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut keyboard = File::from(terminal.master);
        keyboard.write_all(answer.as_bytes()).unwrap();
        let asked =
            bench.scratch.execute(bench.command(WATCH, &["--until-passed"]).stdin(terminal.slave));
        assert!(
            asked.status == Some(status) && asked.stderr.contains("Halt it? [y/N]"),
            "{asked:?}"
        );
    }
}

#[test]
fn mistakes_leave_the_chip_alone() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "robot/c", &[]) else { return };
    let stub = format!("{WATCH}\n[[stub]]\nin = 'light_read'\nreturns = '0'");
    for (requirements, expected) in
        [(WATCH.replace("step", "stpe"), "rover_step"), (stub, "--allow-changes")]
    {
        let refused = bench.scratch.execute(&mut bench.command(&requirements, &["--flash"]));
        assert!(refused.status == Some(2) && refused.stderr.contains(expected), "{refused:?}");
    }
    bench.scratch.write("test.req.toml", WATCH);
    let missing = format!("20b7:9db1:unix:{}", bench.scratch.path("no-probe").display());
    for (chip, probe, expected) in [
        ("LM3S6956", bench.rig().probe(), "LM3S6965"),
        ("LM3S6965", "stlink".to_owned(), "VID:PID"),
        ("LM3S6965", missing, "cannot open the probe"),
    ] {
        let refused = bench.scratch.reqprobe(&[
            "swd",
            "--reset",
            "--chip",
            chip,
            "--probe",
            &probe,
            "firmware.elf",
        ]);
        assert!(refused.status == Some(2) && refused.stderr.contains(expected), "{refused:?}");
    }
    assert!(bench.rig().observe().unwrap().halts.is_empty());
}

#[test]
fn a_probe_that_goes_away_while_we_connect_is_an_error() {
    let scratch = Scratch::new();
    let board = (Board::CORTEX_M3, Default::default());
    let Some(firmware) = super::bench::build(&scratch, board, "robot/c", &[], "rover.elf") else {
        return;
    };
    scratch.write("test.req.toml", WATCH);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let probe = format!("20b7:9db1:tcp:{}", listener.local_addr().unwrap());
    let mut command = scratch.reqprobe_command();
    command.args(["swd", "--reset", "--chip", "LM3S6965", "--probe", &probe]).arg(firmware);
    let mut running = Running::start(command.stderr(File::create(scratch.path("log")).unwrap()));
    // It falls silent.
    let _connection = listener.accept().unwrap();
    assert_eq!(running.wait().code(), Some(2));
    assert!(scratch.read("log").contains("does not answer"), "{}", scratch.read("log"));
}

#[test]
fn chips_are_listed() {
    let listed = Scratch::new().reqprobe(&["swd", "--list-chips", "nrf51822"]);
    assert!(listed.stdout.lines().any(|line| line == "nRF51822_xxAA"), "{listed:?}");
    assert!(listed.stdout.lines().all(|line| line.starts_with("nRF51822")));
}

#[test]
fn a_server_that_speaks_no_sense_is_an_error() {
    let scratch = Scratch::new();
    let Some(firmware) = super::bench::build(
        &scratch,
        (Board::CORTEX_M3, Default::default()),
        "robot/c",
        &[],
        "rover.elf",
    ) else {
        return;
    };
    scratch.write("test.req.toml", WATCH);
    let endless = format!("+$0{}", "*~".repeat(20_000));
    for (greeting, expected) in
        [("HTTP/1.1 400 Bad Request\r\n", "lost the connection"), (&endless, "bytes")]
    {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut command = scratch.reqprobe_command();
        command.args(["remote", &listener.local_addr().unwrap().to_string()]).arg(&firmware);
        let mut running =
            Running::start(command.stderr(File::create(scratch.path("log")).unwrap()));
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(greeting.as_bytes()).unwrap();
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(running.wait().code(), Some(2));
        assert!(scratch.read("log").contains(expected), "{}", scratch.read("log"));
    }
}
