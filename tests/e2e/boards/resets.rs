//! Each reset is seen once, whoever causes it and whenever it comes.

use debug_port::{Board, Mishap, Moment, Quirk, Quirks};
use nix::sys::signal::{Signal, killpg};

use super::bench::{Bench, Way, on_benches};
use super::ways_out::WATCH;
use crate::support::TIME_OUT;

fn check_own_reset(bench: Option<Bench>) {
    let Some(bench) = bench else { return };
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

fn a_reset_by_the_firmware_is_noticed(board: Board, way: Way) {
    check_own_reset(Bench::in_flash(board, way, "firmware/features.c", &["-DRESET"]));
}
on_benches!(a_reset_by_the_firmware_is_noticed:
    m3_swd = CORTEX_M3 by Swd,
    m3_openocd = CORTEX_M3 by OpenOcd,
    #[ignore = "slow"] m3_pyocd = CORTEX_M3 by PyOcd,
);

#[test]
fn a_boot_loaders_jump_is_no_reset_on_qemu() {
    for quirks in [Quirks::default(), Quirks::default().with(Quirk::SignedImage)] {
        let source = "firmware/features.c";
        check_own_reset(Bench::with_quirks(
            Board::CORTEX_M3,
            quirks,
            Way::Qemu,
            source,
            &["-DRESET"],
        ));
    }
}

/// QEMU carries out a reset beside its server, so some come while the core is halted.
#[test]
fn every_bite_of_a_watchdog_is_counted_on_qemu() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Qemu, "firmware/watchdog.c", &[]) else {
        return;
    };
    let run = bench.verify("[[requirement]]\nid = 'POLL'\ncontract = [{ in = 'poll' }]", &[]);
    assert_eq!(run.output.stdout, "6");
    assert!(run.output.stderr.contains("the chip was reset 5 times"), "{}", run.output.stderr);
}

#[test]
fn openocd_goes_on_from_a_reset_in_a_halt_and_from_a_dip() {
    let Some(bench) = Bench::in_flash(Board::CORTEX_M3, Way::OpenOcd, "robot/c", &[]) else {
        return;
    };
    suffer(&bench, Mishap { loses_power: false, moment: Moment::AfterStep });
    if !bench.quirks.has(Quirk::ServerRewritesDemcr) {
        suffer(&bench, Mishap { loses_power: true, moment: Moment::Running });
    }
}

fn a_watchdog_bites_or_the_power_dips_at_any_moment(board: Board, way: Way) {
    let Some(bench) = Bench::in_flash(board, way, "robot/c", &[]) else { return };
    let moments = [Moment::Running, Moment::Reading, Moment::BeforeStep, Moment::AfterStep];
    let dips = moments.map(|moment| Mishap { loses_power: true, moment });
    let bites = moments.map(|moment| Mishap { loses_power: false, moment });
    // After a dip, only OpenOCD's own target sets the comparators again.
    let goes_on =
        way == Way::Swd || way == Way::OpenOcd && !bench.quirks.has(Quirk::ServerRewritesDemcr);
    for mishap in bites.into_iter().chain(dips.into_iter().filter(|_| goes_on)) {
        suffer(&bench, mishap);
    }
}
on_benches!(a_watchdog_bites_or_the_power_dips_at_any_moment:
    m3_swd = CORTEX_M3 by Swd,
    #[ignore = "slow"] m3_openocd = CORTEX_M3 by OpenOcd,
    #[ignore = "slow"] m3_pyocd = CORTEX_M3 by PyOcd,
);

fn suffer(bench: &Bench, mishap: Mishap) {
    let running = bench.attach(WATCH, &[]);
    assert!(bench.rig().cause(mishap, TIME_OUT).unwrap());
    bench.await_more_hits();
    killpg(running.pid(), Signal::SIGINT).unwrap();
    let run = bench.finish(running);
    let (verdict, said) = (&run.requirement("STEP")["verdict"], &run.output.stderr);
    match mishap {
        Mishap { loses_power: true, .. } => assert_eq!(verdict, "unknown", "{mishap:?}\n{said}"),
        Mishap { moment: Moment::Running, .. } => assert_eq!(verdict, "passed", "{said}"),
        Mishap { moment: Moment::Reading, .. } if bench.way == Way::Swd => {
            assert_eq!(verdict, "unknown", "{said}")
        }
        _ => assert_ne!(verdict, "failed", "{mishap:?}\n{said}"),
    }
    assert!(said.contains("the chip was reset once"), "{mishap:?}\n{said}");
    bench.assert_left_running();
}

/// pyOCD does not set the comparators again, so the firmware runs unseen for the rest of the run.
#[test]
fn a_dip_that_pyocd_hides_makes_the_run_red() {
    let Some(bench) = Bench::in_flash(Board::CORTEX_M3, Way::PyOcd, "robot/c", &[]) else { return };
    let running = bench.attach(WATCH, &[]);
    let dip = Mishap { loses_power: true, moment: Moment::Running };
    assert!(bench.rig().cause(dip, TIME_OUT).unwrap());
    killpg(running.pid(), Signal::SIGINT).unwrap();
    let run = bench.finish(running);
    assert!(run.output.stderr.contains("lost its breakpoints"), "{}", run.output.stderr);
    assert_eq!(run.requirement("STEP")["verdict"], "unknown");
}

const WORK: &str = r#"
    [[requirement]]
    id = "WORKS"
    contract = { in = "work", pre = "n > 0" }
    [[requirement]]
    id = "STARTS-TWICE"
    verification = [{ step = [{ in = "main" }, { in = "main" }] }]"#;

fn a_reset_out_of_a_faults_handler_is_red(board: Board, way: Way) {
    for (flag, status) in [("-DRESETS", 1), ("-DRECOVERS", 0)] {
        let quirks = Quirks::default();
        let Some(bench) = Bench::with_quirks(board, quirks, way, "firmware/faults.c", &[flag])
        else {
            return;
        };
        let run = bench.verify(WORK, &["--until-passed"]);
        let said = &run.output.stderr;
        assert_eq!(run.output.status, Some(status), "{flag}\n{said}");
        assert_eq!(run.report["target"]["signal"] == "UsageFault", status == 1, "{said}");
        assert!(said.contains("undefined instruction") && said.contains("in broken at"), "{said}");
    }
}
on_benches!(a_reset_out_of_a_faults_handler_is_red:
    m3_swd = CORTEX_M3 by Swd,
    m3_qemu = CORTEX_M3 by Qemu,
    m3_openocd = CORTEX_M3 by OpenOcd,
);

#[test]
fn a_reset_is_unknown_where_a_server_may_have_hidden_a_fault() {
    let quirks = Quirks::default().with(Quirk::ServerRewritesDemcr);
    let Some(bench) =
        Bench::with_quirks(Board::CORTEX_M3, quirks, Way::OpenOcd, "firmware/faults.c", &[])
    else {
        return;
    };
    let running = bench.attach(WORK, &[]);
    bench.await_more_hits();
    killpg(running.pid(), Signal::SIGINT).unwrap();
    let run = bench.finish(running);
    assert_eq!(run.requirement("WORKS")["verdict"], "unknown");
    assert!(run.output.stderr.contains("cannot show whether a fault"), "{}", run.output.stderr);
}
