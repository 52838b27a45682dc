//! However a run ends, the machine goes on, and the report says what happened.

use std::io::Read;
use std::net::TcpStream;

use debug_port::{Board, Mishap};
use nix::sys::signal::{Signal, kill, killpg};

use super::bench::{Bench, Way, on_benches};
use crate::support::TIME_OUT;

const WATCH: &str = r#"
    [[requirement]]
    id = "STEP"
    contract = [{ in = "rover_step", post = "rover->course == 90" }]"#;

/// A rover on its endless patrol.
fn patrol(board: Board, way: Way) -> Option<Bench> {
    Bench::new(board, way, "robot/c", &[])
}

#[test]
fn a_time_out_while_the_core_sleeps() {
    let Some(bench) = patrol(Board::CORTEX_M4, Way::Swd) else { return };
    let never = "[[requirement]]\nid = 'NEVER'\ncontract = [{ in = 'Default_Handler' }]";
    let ended =
        bench.scratch.execute(&mut bench.command(never, &["--allow-halt", "--timeout", "1s"]));
    assert!(
        ended.stderr.contains("was left running")
            && ended.stderr.contains("no probe halted the core"),
        "{}",
        ended.stderr
    );
    assert!(bench.rig().observe().unwrap().reported_sleep);
    bench.assert_left_running();
}

#[test]
fn until_passed() {
    let Some(bench) = patrol(Board::CORTEX_M0, Way::Swd) else { return };
    let run = bench.verify(WATCH, &["--until-passed"]);
    assert_eq!((run.output.status, &run.report["target"]["end"]), (Some(0), &"detached".into()));
    bench.assert_left_running();
}

fn ctrl_c(board: Board, way: Way) {
    let Some(bench) = patrol(board, way) else { return };
    let running = bench.attach(WATCH, &[]);
    killpg(running.pid(), Signal::SIGINT).unwrap();
    let run = bench.finish(running);
    assert_eq!(
        (run.output.status, &run.report["target"]["end"]),
        (Some(0), &"detached".into()),
        "{}",
        run.output.stderr
    );
    bench.assert_left_running();
}
on_benches!(ctrl_c: m4_swd = CORTEX_M4 by Swd, m0_swd = CORTEX_M0 by Swd, m3_openocd = CORTEX_M3 by OpenOcd);

#[test]
fn the_front_end_is_killed() {
    let Some(bench) = patrol(Board::CORTEX_M3, Way::Swd) else { return };
    let running = bench.attach(WATCH, &[]);
    kill(running.pid(), Signal::SIGKILL).unwrap();
    assert!(bench.rig().await_disconnection(TIME_OUT));
    bench.assert_left_running();
}

#[test]
fn qemu_runs_on() {
    let Some(bench) = patrol(Board::CORTEX_M3, Way::Qemu) else { return };
    assert_eq!(bench.verify(WATCH, &["--until-passed"]).output.status, Some(0));
    // QEMU greets a debugger with a stop reply only if it had to stop the machine.
    let (mut stream, mut greeting) = (TcpStream::connect(&bench.address).unwrap(), [0; 4]);
    stream.set_read_timeout(Some(TIME_OUT)).unwrap();
    stream.read_exact(&mut greeting).unwrap();
    assert_eq!(&greeting, b"$T02");
}

fn the_connection_is_lost(board: Board, way: Way) {
    let Some(mut bench) = patrol(board, way) else { return };
    let running = bench.attach(WATCH, &[]);
    match bench.server.take() {
        Some(server) => drop(server),
        None => bench.rig().unplug().unwrap(),
    }
    let run = bench.finish(running);
    assert_ne!(run.output.status, Some(0));
    assert!(run.output.stderr.contains("lost the connection"), "{}", run.output.stderr);
    assert!(run.step("STEP")["entered"].as_u64() > Some(0));
    assert!(!run.output.stderr.contains("left running"), "{}", run.output.stderr);
    if way == Way::Swd {
        let again =
            bench.scratch.execute(&mut bench.command(WATCH, &["--allow-halt", "--until-passed"]));
        assert_eq!(again.status, Some(0), "{}", again.stderr);
        bench.assert_left_running();
    }
}
on_benches!(the_connection_is_lost: m3_swd = CORTEX_M3 by Swd, m3_openocd = CORTEX_M3 by OpenOcd);

#[test]
fn a_watchdog_bites_or_the_power_dips_at_any_moment() {
    let Some(bench) = patrol(Board::CORTEX_M3, Way::Swd) else { return };
    for (loses_power, during_halt, verdict) in [
        (false, false, "passed"),
        (true, false, "unknown"),
        (false, true, "unknown"),
        (true, true, "unknown"),
    ] {
        let running = bench.attach(WATCH, &[]);
        assert!(bench.rig().cause(Mishap { loses_power, during_halt }, TIME_OUT).unwrap());
        bench.await_more_hits();
        killpg(running.pid(), Signal::SIGINT).unwrap();
        let run = bench.finish(running);
        assert_eq!(run.requirement("STEP")["verdict"], verdict, "{}", run.output.stderr);
        assert!(run.output.stderr.contains("the chip was reset once"), "{}", run.output.stderr);
        bench.assert_left_running();
    }
}

#[test]
fn the_core_locks_up() {
    let Some(bench) = patrol(Board::CORTEX_M0, Way::Swd) else { return };
    let running = bench.attach(WATCH, &[]);
    bench.rig().lock_up().unwrap();
    let run = bench.finish(running);
    assert_eq!((run.output.status, &run.report["target"]["signal"]), (Some(1), &"lock-up".into()));
    assert!(
        run.report["notes"][0].as_str().unwrap().contains("in main at"),
        "{}",
        run.output.stderr
    );
}
