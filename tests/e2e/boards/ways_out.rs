//! However a run ends, the machine goes on, and the report says what happened.

use std::io::Read;
use std::net::TcpStream;

use debug_port::{Board, Quirk};
use nix::sys::signal::{Signal, kill, killpg};

use super::bench::{Bench, Way, on_benches, usual_quirks};
use crate::support::TIME_OUT;

pub const WATCH: &str = r#"
    [[requirement]]
    id = "STEP"
    contract = [{ in = "rover_step", post = "rover->course == 90" }]"#;

/// A rover on its endless patrol.
fn patrol(board: Board, way: Way) -> Option<Bench> {
    Bench::new(board, way, "robot/c", &[])
}

#[test]
fn a_time_out_or_ctrl_c_while_the_core_sleeps() {
    let Some(bench) = patrol(Board::CORTEX_M4, Way::Swd) else { return };
    let never = "[[requirement]]\nid = 'NEVER'\ncontract = [{ in = 'HardFault_Handler' }]";
    let running = bench.start(never, &[]);
    assert!(bench.rig().await_sleep(TIME_OUT));
    // The watchdogs of an STM32 stand still during each halt.
    assert_eq!(bench.rig().observe().unwrap().frozen, 0x1800);
    killpg(running.pid(), Signal::SIGINT).unwrap();
    let interrupted = bench.finish(running).output;
    bench.assert_left_running();
    let timed_out =
        bench.scratch.execute(&mut bench.command(never, &["--allow-halt", "--timeout", "100ms"]));
    // Where memory cannot be read in sleep, or a breakpoint is written there, that takes a halt.
    let needs_no_halt = bench.quirks == Default::default();
    for ended in [interrupted, timed_out] {
        assert!(ended.stderr.contains("was left running"), "{}", ended.stderr);
        assert!(!needs_no_halt || ended.stderr.contains("no probe halted the core"), "{ended:?}");
    }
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
on_benches!(ctrl_c: m4_swd = CORTEX_M4 by Swd, m0_swd = CORTEX_M0 by Swd, m3_openocd = CORTEX_M3 by OpenOcd, #[ignore = "slow"] m3_pyocd = CORTEX_M3 by PyOcd);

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

#[test]
fn a_probe_that_comes_back_is_used_to_clear_the_breakpoints() {
    // The driver of the other probe would spin until its time is up.
    let quirks = usual_quirks().with(Quirk::NoRawBlockReads);
    let Some(bench) = Bench::with_quirks(Board::CORTEX_M3, quirks, Way::Swd, "robot/c", &[]) else {
        return;
    };
    let running = bench.attach(WATCH, &[]);
    bench.rig().unplug().unwrap();
    let run = bench.finish(running);
    assert_ne!(run.output.status, Some(0));
    for said in ["lost the connection", "made again to clear"] {
        assert!(run.output.stderr.contains(said), "{}", run.output.stderr);
    }
    assert!(run.step("STEP")["entered"].as_u64() > Some(0));
    bench.assert_left_running();
}

#[test]
fn the_server_is_gone() {
    let Some(mut bench) = patrol(Board::CORTEX_M3, Way::OpenOcd) else { return };
    let running = bench.attach(WATCH, &[]);
    bench.server = None;
    let run = bench.finish(running);
    assert_ne!(run.output.status, Some(0));
    assert!(run.output.stderr.contains("lost the connection"), "{}", run.output.stderr);
    assert!(run.step("STEP")["entered"].as_u64() > Some(0));
    assert_eq!(run.requirement("STEP")["verdict"], "unknown");
    assert!(!run.output.stderr.contains("left running"), "{}", run.output.stderr);
}

#[test]
fn the_core_locks_up() {
    let Some(bench) = patrol(Board::CORTEX_M0, Way::Swd) else { return };
    let running = bench.attach(WATCH, &[]);
    assert!(bench.rig().lock_up(bench.address_of("main"), TIME_OUT).unwrap());
    let run = bench.finish(running);
    assert_eq!((run.output.status, &run.report["target"]["signal"]), (Some(1), &"lock-up".into()));
    assert!(
        run.report["notes"][0].as_str().unwrap().contains("in main at"),
        "{}",
        run.output.stderr
    );
}
