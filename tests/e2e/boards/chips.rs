//! What is particular to firmware: interrupts and tasks, few comparators, RAM, peripherals, faults.

use debug_port::Board;

use super::bench::{Bench, Way, fixture, on_benches};
use crate::support::Verified;

/// Verifies `test-targets/firmware/SOURCE.c` as the comments in the requirement file expect.
fn verify(board: Board, way: Way, source: &str, requirements: &str) -> Option<(Bench, Verified)> {
    let bench = Bench::new(board, way, &format!("firmware/{source}.c"), &[])?;
    let requirements = fixture(&format!("firmware/{requirements}.req.toml"));
    let run = bench.verify(&requirements, &["--allow-changes"]);
    run.assert_as_commented(&requirements);
    Some((bench, run))
}

fn tasks_and_interrupts_keep_their_own_exits(board: Board, way: Way) {
    let Some((_, run)) = verify(board, way, "tasks", "tasks") else { return };
    assert_eq!(run.output.stdout, "33");
}
on_benches!(tasks_and_interrupts_keep_their_own_exits:
    m0_swd = CORTEX_M0 by Swd,
    m4_qemu = CORTEX_M4 by Qemu,
    m3_openocd = CORTEX_M3 by OpenOcd,
);

#[test]
fn another_tasks_return_does_not_end_a_tail_call() {
    let bench = Bench::new(Board::CORTEX_M3, Way::Swd, "firmware/deleted.c", &["-Os"]);
    let requirements = fixture("firmware/deleted.req.toml");
    let run = bench.map(|bench| bench.verify(&requirements, &[]));
    run.inspect(|run| run.assert_as_commented(&requirements));
}

#[test]
fn twenty_steps_run_on_four_comparators() {
    let Some((_, run)) = verify(Board::CORTEX_M0, Way::Swd, "sequence", "sequence") else { return };
    assert_eq!(run.output.stdout, "210");
}

fn ram_pointers_and_floats(board: Board, way: Way) {
    let Some((bench, run)) = verify(board, way, "features", "features") else { return };
    assert_eq!((run.output.stdout.as_str(), &run.report["target"]["status"]), ("18", &3.into()));
    if way == Way::Swd {
        assert!(!bench.rig().observe().unwrap().peripheral_reads.contains(&0x4000_4004));
    }
}
on_benches!(ram_pointers_and_floats:
    m0_swd = CORTEX_M0 by Swd,
    m4_swd = CORTEX_M4 by Swd,
    m33_swd = CORTEX_M33 by Swd,
    m4_qemu = CORTEX_M4 by Qemu,
);

#[test]
fn a_breakpoint_that_the_firmware_overwrites_is_never_a_pass() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "firmware/features.c", &["-DRECOPY"])
    else {
        return;
    };
    let run = bench.verify("[[requirement]]\nid = 'RAM'\ncontract = [{ in = 'in_ram' }]", &[]);
    assert_eq!(run.requirement("RAM")["verdict"], "unknown");
    assert!(run.output.stderr.contains("changed the code in RAM"), "{}", run.output.stderr);
}

fn queries_leave_no_trace(board: Board, way: Way) {
    let Some((_, run)) = verify(board, way, "features", "queries") else { return };
    assert_eq!(run.output.stdout, "18", "{}", run.output.stderr);
    assert!(
        run.output.stderr.contains("crashed with HardFault")
            && run.output.stderr.contains("did not return"),
        "{}",
        run.output.stderr
    );
}
on_benches!(queries_leave_no_trace: m4_swd = CORTEX_M4 by Swd, m0_qemu = CORTEX_M0 by Qemu);

/// Optimised code has epilogues and tail calls that the call frame information leaves out.
#[test]
fn the_caller_is_known_at_every_kind_of_exit() {
    for (board, source, flags) in [
        (Board::CORTEX_M0, "firmware/exits.c", &["-O2"][..]),
        (Board::CORTEX_M3, "firmware/exits.c", &["-O2"]),
        (Board::CORTEX_M3, "firmware/exits.rs", &["-Copt-level=2"]),
    ] {
        let Some(bench) = Bench::new(board, Way::Qemu, source, flags) else { return };
        let requirements = fixture("firmware/exits.req.toml");
        bench.verify(&requirements, &[]).assert_as_commented(&requirements);
    }
}

#[test]
fn a_peripheral_is_read_once_where_a_condition_names_it() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "firmware/features.c", &[]) else {
        return;
    };
    let requirements = r#"
        [[requirement]]
        id = "NAMED" # passed entered=1
        contract = [{ in = "raise_level", pre = "*(0x400fe004 as *u32) >> 28 == 1" }]"#;
    bench.verify(requirements, &[]).assert_as_commented(requirements);
    assert_eq!(bench.rig().observe().unwrap().peripheral_reads, [0x400f_e004]);
}

#[test]
fn a_breakpoint_too_many_is_never_a_pass() {
    let Some(bench) = Bench::new(Board::CORTEX_M0, Way::Swd, "robot/c", &["-DBENCH"]) else {
        return;
    };
    // Each fits while it is the only one open, but they nest.
    let requirements = r#"
        [[requirement]]
        id = "OUTER" # passed
        contract = [{ in = "launch", post = "true" }, { in = "rover_start" }]
        [[requirement]]
        id = "INNER" # unknown
        contract = [{ in = "launcher_fire", post = "true" }]"#;
    let run = bench.verify(requirements, &[]);
    run.assert_as_commented(requirements);
    assert!(
        run.output.stderr.contains("all 4 hardware breakpoints are in use"),
        "{}",
        run.output.stderr
    );
}

fn time_is_the_cycle_counters(board: Board, way: Way) {
    let Some(bench) = Bench::new(board, way, "robot/c", &["-DBENCH"]) else { return };
    let (verdict, late) =
        if board == Board::CORTEX_M0 { ("unknown", "unknown") } else { ("passed", "failed") };
    let requirements = format!(
        r#"[[requirement]]
        id = "TIME" # {verdict}
        contract = [{{ in = "launcher_fire", pre = "$time > 0.05 && $time < 170" }}]
        [[requirement]]
        id = "TOO-LATE" # {late}
        [[requirement.verification]]
        step = [{{ in = "rover_start" }}, {{ in = "launcher_fire", within = "10ms" }}]"#
    );
    bench.verify(&requirements, &[]).assert_as_commented(&requirements);
}
on_benches!(time_is_the_cycle_counters: m3_swd = CORTEX_M3 by Swd, m0_has_none = CORTEX_M0 by Swd);

fn a_hard_fault_is_reported_with_its_backtrace(board: Board, way: Way) {
    // In `broken`, the probe stands on the very instruction that faults.
    let (source, flag, function) = match way {
        Way::Swd => ("firmware/tasks.c", "-DCRASH", "task"),
        _ => ("firmware/features.c", "-DCRASH", "broken"),
    };
    let Some(bench) = Bench::new(board, way, source, &[flag]) else { return };
    let run = bench.verify(
        &format!("[[requirement]]\nid = 'STARTS'\ncontract = [{{ in = '{function}' }}]"),
        &[],
    );
    assert_eq!(
        (run.output.status, &run.requirement("STARTS")["verdict"]),
        (Some(1), &"passed".into())
    );
    assert_eq!(run.report["target"]["signal"], "HardFault");
    let note = run.report["notes"][0].as_str().unwrap();
    assert!(
        note.lines().nth(1).is_some_and(|line| line.contains(&format!("in {function} at"))),
        "{note}"
    );
    assert_eq!(
        note.starts_with("HardFault: an undefined instruction"),
        board != Board::CORTEX_M0,
        "{note}"
    );
    if way != Way::Qemu {
        bench.assert_left_running();
    }
}
on_benches!(a_hard_fault_is_reported_with_its_backtrace:
    m0_swd = CORTEX_M0 by Swd,
    m3_swd = CORTEX_M3 by Swd,
    m3_qemu = CORTEX_M3 by Qemu,
    m3_openocd = CORTEX_M3 by OpenOcd,
);

#[test]
fn firmware_that_crashed_earlier_is_reported() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "firmware/features.c", &["-DCRASH"])
    else {
        return;
    };
    let requirements = "[[requirement]]\nid = 'MAIN'\ncontract = [{ in = 'main' }]";
    let joined = bench.scratch.execute(&mut bench.command(requirements, &["--allow-halt"]));
    assert!(
        joined.stderr.contains("killed by HardFault") && joined.stderr.contains("in broken at"),
        "{}",
        joined.stderr
    );
}

fn a_reset_by_the_firmware_is_noticed(board: Board, way: Way) {
    let Some(bench) = Bench::new(board, way, "firmware/features.c", &["-DRESET"]) else { return };
    let requirements = r#"
        [[requirement]]
        id = "IN-EACH-LIFE" # passed entered=6 left=6
        contract = [{ in = "in_ram", post = "$result == value + 1" }]
        [[requirement]]
        id = "STARTS-TWICE"
        verification = [{ step = [{ in = "main" }, { in = "main" }, { in = "raise_level" }] }]"#;
    let run = bench.verify(requirements, &["--until-passed"]);
    run.assert_as_commented(requirements);
    assert!(run.output.stderr.contains("the chip was reset once"), "{}", run.output.stderr);
}
on_benches!(a_reset_by_the_firmware_is_noticed:
    m3_swd = CORTEX_M3 by Swd,
    m3_qemu = CORTEX_M3 by Qemu,
    m3_openocd = CORTEX_M3 by OpenOcd,
);
