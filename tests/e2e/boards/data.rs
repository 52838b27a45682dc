//! `writes`, `sample`, registers and tasks on chips.

use debug_port::{Board, Quirk, Quirks};
use nix::sys::signal::{Signal, killpg};

use super::bench::{Bench, Way, fixture, on_benches, usual_quirks};
use crate::data::{first_failure, parts};
use crate::support::{Running, TIME_OUT, Verified};

fn judge_writes(board: Board, quirks: Quirks, way: Way, flags: &[&str]) {
    for (index, part) in parts("firmware/data.req.toml").iter().enumerate() {
        let Some(bench) = Bench::with_quirks(board, quirks, way, "firmware/data.c", flags) else {
            return;
        };
        let run = bench.verify(part, &[]);
        run.assert_as_commented(part);
        if index == 0 {
            let failure = first_failure(&run, "whoever");
            assert_eq!(failure["source_line"].as_str().map(str::trim), Some("motor.duty = 95;"));
            assert_eq!(failure["values"]["old($value)"], "80");
            assert_eq!(failure["thread"], "pump control (1)");
            let frames = failure["backtrace"].as_array().unwrap().iter().map(|it| &it["function"]);
            assert_eq!(frames.collect::<Vec<_>>(), ["boost", "main"]);
        }
        if way == Way::Swd {
            bench.assert_left_running();
        }
    }
}

fn writes_are_judged(board: Board, way: Way) {
    let quirks = if way == Way::Swd { usual_quirks() } else { Quirks::default() };
    let kernel = if board == Board::CORTEX_M0 { "-DZEPHYR" } else { "-DFREERTOS" };
    judge_writes(board, quirks, way, &[kernel]);
}
on_benches!(writes_are_judged:
    m0_swd = CORTEX_M0 by Swd,
    m33_swd = CORTEX_M33 by Swd,
    m4_qemu = CORTEX_M4 by Qemu,
    m3_openocd = CORTEX_M3 by OpenOcd,
    #[ignore = "slow"] m4_pyocd = CORTEX_M4 by PyOcd,
);

#[test]
fn a_core_that_halts_late_hides_no_value_and_no_writer() {
    for (board, level) in [(Board::CORTEX_M3, "-O0"), (Board::CORTEX_M4, "-Og")] {
        judge_writes(board, usual_quirks().with(Quirk::LateWatchpoints), Way::Swd, &[level]);
    }
}

#[test]
fn a_mask_that_has_changed_before_a_late_halt_is_unknown() {
    let quirks = Quirks::default().with(Quirk::LateWatchpoints);
    let Some(bench) =
        Bench::with_quirks(Board::CORTEX_M3, quirks, Way::Swd, "firmware/data.c", &[])
    else {
        return;
    };
    let requirements = r#"
[[requirement]]
id = "mask" # unknown
contract = { writes = "guarded", post = "$primask == 1" }
[[requirement]]
id = "mode" # passed entered=1
contract = { writes = "guarded", post = "$ipsr == 0" }"#;
    bench.verify(requirements, &[]).assert_as_commented(requirements);
}

#[test]
fn what_happens_before_a_late_halt_earns_no_pass() {
    let quirks = Quirks::default().with(Quirk::LateWatchpoints);
    let Some(bench) =
        Bench::with_quirks(Board::CORTEX_M3, quirks, Way::Swd, "firmware/late.c", &[])
    else {
        return;
    };
    let requirements = r#"
[[requirement]]
id = "overtaken" # unknown
contract = { writes = "tank.level", post = "$value <= tank.limit" }
[[requirement]]
id = "untouched" # passed entered=1
contract = { writes = "tank.level", post = "$value == 0 || $value > tank.spare" }
[[requirement]]
id = "by-the-handler" # unknown
contract = { writes = "mode", post = '$writer == "main"' }"#;
    bench.verify(requirements, &[]).assert_as_commented(requirements);
}

#[test]
fn a_write_by_dma_is_noticed_although_it_is_undone() {
    let quirks = Quirks::default();
    let Some(bench) = Bench::with_quirks(Board::CORTEX_M3, quirks, Way::Swd, "robot/c", &[]) else {
        return;
    };
    let requirements = "[[requirement]]\nid = 'R'
        contract = { writes = 'SystemCoreClock', post = '$value > 1' }";
    let running = bench.start(requirements, &[]);
    assert!(bench.rig().await_sleep(TIME_OUT));
    for value in [Board::CORTEX_M3.clock, 1, Board::CORTEX_M3.clock] {
        bench.rig().poke(bench.address_of("SystemCoreClock"), &value.to_le_bytes()).unwrap();
        let goal = bench.rig().observe().unwrap().transfers + 600;
        assert!(bench.rig().await_transfers(goal, TIME_OUT));
    }
    killpg(running.pid(), Signal::SIGINT).unwrap();
    let run = bench.finish(running);
    assert!(run.output.stderr.contains("as when DMA writes it"), "{}", run.output.stderr);
    assert_eq!(run.requirement("R")["verdict"], "unknown");
}

#[test]
fn passes_share_out_the_watchpoints() {
    let Some(bench) = Bench::in_flash(Board::CORTEX_M0, Way::Swd, "firmware/data.c", &[]) else {
        return;
    };
    let requirements = r#"
[[requirement]]
id = "duty" # failed entered=7 failures=1
contract = { writes = "motor.duty", post = "$value <= 80" }
[[requirement]]
id = "turns" # passed entered=4
contract = { writes = "motor.turns" }
[[requirement]]
id = "ticks" # passed entered=3
contract = { writes = "ticks" }"#;
    let run = bench.verify(requirements, &["--passes"]);
    run.assert_as_commented(requirements);
    assert!(run.output.stderr.contains("pass 2 of 2"), "{}", run.output.stderr);
}

#[test]
fn the_rovers_faults_in_data_and_time_are_found() {
    let requirements = fixture("robot/c/data.req.toml");
    for (flags, verdict) in
        [(&["-DBENCH"][..], "passed"), (&["-DBENCH", "-DFAULTS", "-DTIMING_FAULTS"], "failed")]
    {
        let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "robot/c", flags) else { return };
        let run = bench.verify(&requirements, &["--html", "report.html"]);
        for id in ["MOTOR-2", "TIME-1", "TIME-2"] {
            assert_eq!(run.requirement(id)["verdict"], verdict, "{id}\n{}", run.output.stderr);
        }
        assert_eq!(bench.scratch.read("report.html").matches("class=\"chart\"").count(), 3);
        if verdict == "failed" {
            assert_eq!(first_failure(&run, "MOTOR-2")["function"], "motor_left_set_speed");
            // One silence is that of the log, and the other that after the bump.
            assert!(run.step("TIME-1")["every"]["greatest_ns"].as_u64() > Some(500_000_000));
        }
    }
}

/// Samples firmware that is at work, with no leave to halt it, for so many transfers.
fn sample(bench: &Bench, requirements: &str, transfers: u64) -> Verified {
    let log = std::fs::File::create(bench.scratch.path("log")).unwrap();
    let goal = bench.rig().observe().unwrap().transfers + transfers;
    let running = Running::start(bench.command(requirements, &[]).stderr(log));
    assert!(bench.rig().await_transfers(goal, TIME_OUT), "{}", bench.scratch.read("log"));
    killpg(running.pid(), Signal::SIGINT).unwrap();
    let run = bench.finish(running);
    let chip = bench.rig().observe().unwrap();
    assert!(chip.halts.is_empty() && !chip.debug_enabled, "{chip:?}");
    assert_eq!(run.report["target"]["halts"]["count"], 0);
    run
}

#[test]
fn the_rover_is_sampled_with_no_halt() {
    for (flags, verdict) in [(&[][..], "passed"), (&["-DFAULTS"], "failed")] {
        // The rover sleeps nearly all the time, so such a chip would show next to nothing.
        let quirks = usual_quirks().without(Quirk::ZerosInSleep);
        let Some(bench) = Bench::with_quirks(Board::CORTEX_M4, quirks, Way::Swd, "robot/c", flags)
        else {
            return;
        };
        let run = sample(&bench, &fixture("robot/c/samples.req.toml"), 6000);
        assert_eq!(run.requirement("DRIVE-4")["verdict"], verdict, "{}", run.output.stderr);
    }
}

#[test]
fn samples_that_are_always_due_leave_no_core_halted() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "firmware/data.c", &[]) else {
        return;
    };
    let samples = ["{ sample = '10us', pre = 'motor.duty > 0 || motor.turns < 9' }"; 4].join(", ");
    let requirements = format!(
        "
[[requirement]]
id = 'written'
contract = {{ writes = 'motor.turns' }}
[[requirement]]
id = 'sampled'
contract = [{samples}]"
    );
    let run = bench.verify(&requirements, &[]);
    assert_eq!(run.step("written")["entered"], 4, "{}", run.output.stderr);
}

#[test]
fn a_sample_of_one_word_takes_at_most_six_transfers() {
    let Some(bench) =
        Bench::with_quirks(Board::CORTEX_M3, Quirks::default(), Way::Swd, "robot/c", &[])
    else {
        return;
    };
    let requirements =
        "requirement = { id = 'R', contract = { sample = '100us', pre = 'SystemCoreClock > 0' } }";
    // Connecting costs the same in both runs.
    let [short, long] = [2000, 5000].map(|transfers| {
        let before = bench.rig().observe().unwrap().transfers;
        let samples =
            sample(&bench, requirements, transfers).step("R")["samples"].as_f64().unwrap();
        ((bench.rig().observe().unwrap().transfers - before) as f64, samples)
    });
    let each = (long.0 - short.0) / (long.1 - short.1);
    assert!(each < 6.1, "{each} transfers a sample: {short:?}, {long:?}");
}

#[test]
fn the_zeros_of_a_sleeping_bus_decide_nothing() {
    let quirks = Quirks::default().with(Quirk::ZerosInSleep);
    let Some(bench) = Bench::with_quirks(Board::CORTEX_M3, quirks, Way::Swd, "robot/c", &[]) else {
        return;
    };
    let requirements = "requirement = [
        { id = 'never-zero', contract = { sample = '1ms', pre = 'SystemCoreClock != 0' } },
        { id = 'always-zero', contract = { sample = '1ms', pre = 'SystemCoreClock == 0' } }]";
    let run = sample(&bench, requirements, 6000);
    assert!(
        run.step("never-zero")["discarded_samples"].as_u64() > Some(0),
        "{}",
        run.output.stderr
    );
    assert_ne!(run.requirement("never-zero")["verdict"], "failed", "{}", run.output.stderr);
    assert_eq!(run.step("always-zero")["samples"], run.step("always-zero")["failures"]);
}

#[test]
fn a_server_refuses_to_sample_and_a_chip_too_many_places() {
    let Some(bench) = Bench::new(Board::CORTEX_M0, Way::Qemu, "robot/c", &[]) else { return };
    let refused =
        bench.scratch.execute(&mut bench.command(&fixture("robot/c/samples.req.toml"), &[]));
    assert!(
        refused.status == Some(2) && refused.stderr.contains("cannot sample"),
        "{}",
        refused.stderr
    );

    let Some(bench) = Bench::new(Board::CORTEX_M0, Way::Swd, "robot/c", &[]) else { return };
    let three = "requirement = { id = 'R', contract = [
        { writes = 'world.heading' }, { writes = 'world.position' }, { writes = 'missions' }] }";
    let refused = bench.scratch.execute(&mut bench.command(three, &["--reset"]));
    assert!(
        refused.status == Some(2) && refused.stderr.contains("the target has 2"),
        "{}",
        refused.stderr
    );
    bench.assert_left_running();
}

#[test]
fn watchpoints_are_gone_when_reqprobe_is_killed() {
    let Some(bench) = Bench::new(Board::CORTEX_M4, Way::Swd, "robot/c", &[]) else { return };
    let running = bench.attach(&fixture("robot/c/data.req.toml"), &[]);
    killpg(running.pid(), Signal::SIGKILL).unwrap();
    assert!(bench.rig().await_release(TIME_OUT) && bench.rig().await_disconnection(TIME_OUT));
    bench.assert_left_running();
}

#[test]
fn a_reset_is_an_event_and_starts_all_else_again() {
    let requirements = fixture("firmware/restarts.req.toml");
    let Some(bench) = Bench::in_flash(Board::CORTEX_M3, Way::Swd, "firmware/restarts.c", &[])
    else {
        return;
    };
    assert!(bench.rig().await_exception(3, TIME_OUT).unwrap());
    bench.rig().poke(0x2000_2000, &[1]).unwrap();
    bench.verify(&requirements, &[]).assert_as_commented(&requirements);
}
