//! What is particular to firmware: interrupts and tasks, few comparators, RAM, peripherals, faults.

use debug_port::Board;

use super::bench::{Bench, Way, fixture, on_benches};
use crate::support::{TIME_OUT, Verified};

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
    #[ignore = "slow"] m3_pyocd = CORTEX_M3 by PyOcd,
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
    if way != Way::Qemu {
        assert!(!bench.rig().observe().unwrap().peripheral_reads.contains(&0x4000_4004));
    }
}
on_benches!(ram_pointers_and_floats:
    m0_swd = CORTEX_M0 by Swd,
    m4_swd = CORTEX_M4 by Swd,
    m33_swd = CORTEX_M33 by Swd,
    m4_qemu = CORTEX_M4 by Qemu,
    m0_pyocd = CORTEX_M0 by PyOcd,
);

#[test]
fn code_in_ram_is_seen_before_main() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "firmware/features.c", &["-DEARLY"])
    else {
        return;
    };
    let requirements = "[[requirement]]\nid = \"RAM\" # failed entered=4\ncontract = { in = 'in_ram', pre = 'value < 9' }";
    bench.verify(requirements, &[]).assert_as_commented(requirements);
}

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
    let Some((bench, run)) = verify(board, way, "features", "queries") else { return };
    assert_eq!(run.output.stdout, "18", "{}", run.output.stderr);
    assert!(
        run.output.stderr.contains("crashed with HardFault")
            && run.output.stderr.contains("did not return"),
        "{}",
        run.output.stderr
    );
    if way != Way::Qemu {
        let tries = bench.rig().peek(bench.address_of("endless_tries")).unwrap();
        assert_eq!(tries, Some(1), "the query that hangs was tried again");
    }
}
on_benches!(queries_leave_no_trace:
    m4_swd = CORTEX_M4 by Swd,
    m0_qemu = CORTEX_M0 by Qemu,
    #[ignore = "slow"] m3_openocd = CORTEX_M3 by OpenOcd,
    #[ignore = "slow"] m4_pyocd = CORTEX_M4 by PyOcd,
);

/// The firmware counts the critical sections that were left open, and the sleeps that ended early.
fn masks_and_sleep_stay_the_firmwares_own(board: Board, way: Way) {
    let Some((_, run)) = verify(board, way, "masks", "masks") else { return };
    assert_eq!(run.output.stdout, "0 0", "{}", run.output.stderr);
}
on_benches!(masks_and_sleep_stay_the_firmwares_own:
    m0_swd = CORTEX_M0 by Swd,
    m3_swd = CORTEX_M3 by Swd,
    m3_qemu = CORTEX_M3 by Qemu,
    m3_openocd = CORTEX_M3 by OpenOcd,
    #[ignore = "slow"] m3_pyocd = CORTEX_M3 by PyOcd,
);

#[test]
fn a_variable_that_the_linker_dropped_is_not_read_from_the_vector_table() {
    let Some(bench) = Bench::new(
        Board::CORTEX_M3,
        Way::Qemu,
        "firmware/images.c",
        &["-fdata-sections", "-ffunction-sections"],
    ) else {
        return;
    };
    let requirements = r#"
        [[requirement]]
        id = "DROPPED" # unknown
        contract = [{ in = "is_signed", pre = "watchdog_enabled != 0" }]"#;
    let run = bench.verify(requirements, &[]);
    run.assert_as_commented(requirements);
    assert!(run.output.stderr.contains("removed by the linker"), "{}", run.output.stderr);
}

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

fn a_pointer_leads_to_a_peripheral_only_once_that_is_opened(board: Board, way: Way) {
    let Some(bench) = Bench::new(board, way, "firmware/features.c", &[]) else { return };
    let requirements = r#"
        [[requirement]]
        id = "HANDLE"
        contract = [{ in = "identify", pre = "handle->instance->status >> 28 == 1" }]
        # Its evidence shows the pointer, and must not read the registers behind it.
        [[requirement]]
        id = "POINTER"
        contract = [{ in = "identify", pre = "handle->instance == null || handle == null" }]"#;
    let refused = bench.verify(requirements, &[]);
    assert_eq!(refused.requirement("HANDLE")["verdict"], "unknown");
    let hint = "--readable 0x400fe004..0x400fe008";
    assert!(refused.output.stderr.contains(hint), "{}", refused.output.stderr);
    let opened = bench.verify(requirements, &["--readable", "0x400f_e000..0x400f_f000"]);
    assert_eq!(opened.requirement("HANDLE")["verdict"], "passed", "{}", opened.output.stderr);
    assert_eq!(bench.rig().observe().unwrap().peripheral_reads, [0x400f_e004]);
}
on_benches!(a_pointer_leads_to_a_peripheral_only_once_that_is_opened:
    m3_swd = CORTEX_M3 by Swd,
    m3_openocd = CORTEX_M3 by OpenOcd,
);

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
    let run = bench.verify(&requirements, &[]);
    run.assert_as_commented(&requirements);
    let names_cause = run.output.stderr.contains("no cycle counter, so --clock");
    assert_eq!(names_cause, board == Board::CORTEX_M0, "{}", run.output.stderr);
}
on_benches!(time_is_the_cycle_counters:
    m3_swd = CORTEX_M3 by Swd,
    m0_has_none = CORTEX_M0 by Swd,
    #[ignore = "slow"] m3_openocd = CORTEX_M3 by OpenOcd,
    #[ignore = "slow"] m3_pyocd = CORTEX_M3 by PyOcd,
);

#[test]
fn time_needs_a_frequency() {
    let flags = ["-DSystemCoreClock=frequency"];
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "firmware/images.c", &flags) else {
        return;
    };
    let requirements =
        "[[requirement]]\nid = 'TIME'\ncontract = { in = 'main', pre = '$time < 170' }";
    let without = bench.verify(requirements, &[]);
    assert_eq!(without.requirement("TIME")["verdict"], "unknown");
    let said = without.output.stderr;
    assert!(said.contains("no `SystemCoreClock`") && said.contains("with --clock"), "{said}");
    assert_eq!(bench.verify(requirements, &["--clock", "12.5MHz"]).output.status, Some(0));
}

#[test]
fn a_counter_that_stops_in_sleep_is_found_out() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "robot/c", &[]) else { return };
    bench.rig().stop_counter_in_sleep().unwrap();
    let requirements = r#"
        [[requirement]]
        id = "IN-TIME" # passed
        [[requirement.verification]]
        step = [{ in = "rover_start" }, { in = "rover_save_log", within = "170s" }]"#;
    let run = bench.verify(requirements, &["--until-passed"]);
    run.assert_as_commented(requirements);
    assert!(run.output.stderr.contains("counter stops in sleep"), "{}", run.output.stderr);
}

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
    m3_pyocd = CORTEX_M3 by PyOcd,
);

#[test]
fn firmware_that_is_stuck_in_a_faults_own_handler_makes_the_run_red() {
    let Some(bench) =
        Bench::new(Board::CORTEX_M3, Way::Swd, "firmware/features.c", &["-DUSAGE_FAULT"])
    else {
        return;
    };
    let requirements = "[[requirement]]\nid = 'STUCK'\ncontract = [{ in = 'UsageFault_Handler' }]";
    let run = bench.verify(requirements, &["--until-passed"]);
    assert_eq!(
        (run.output.status, &run.report["target"]["signal"]),
        (Some(1), &"UsageFault".into())
    );
    assert!(run.output.stderr.contains("an undefined instruction"), "{}", run.output.stderr);
}

#[test]
fn firmware_that_crashed_earlier_is_reported() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Swd, "firmware/features.c", &["-DCRASH"])
    else {
        return;
    };
    assert!(bench.rig().await_exception(3, TIME_OUT).unwrap());
    let requirements = "[[requirement]]\nid = 'MAIN'\ncontract = [{ in = 'main' }]";
    let joined = bench.scratch.execute(&mut bench.command(requirements, &["--allow-halt"]));
    assert!(
        joined.stderr.contains("killed by HardFault") && joined.stderr.contains("in broken at"),
        "{}",
        joined.stderr
    );
}
