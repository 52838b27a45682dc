//! The rover meets its requirements, and each planted fault is found.

use debug_port::{Board, Quirk};
use nix::sys::signal::{Signal, killpg};

use super::bench::{Bench, Way, fixture, on_benches};
use crate::support::Verified;

const REQUIREMENTS: [&str; 7] =
    ["DRIVE-1", "DRIVE-2", "DRIVE-3", "MOTOR-1", "LAUNCH-1", "LAUNCH-2", "MISSION-1"];

#[derive(Clone, Copy)]
struct Firmware {
    folder: &'static str,
    source: &'static str,
    /// For one mission, and for one with the faults.
    flags: [&'static [&'static str]; 2],
}

const C: Firmware = Firmware {
    folder: "robot/c",
    source: "robot/c",
    flags: [&["-DBENCH"], &["-DBENCH", "-DFAULTS"]],
};
const RUST: Firmware = Firmware {
    folder: "robot/rust",
    source: "robot/rust/main.rs",
    flags: [&["--cfg=bench"], &["--cfg=bench", "--cfg=faults"]],
};

fn with_verdict(verified: &Verified, verdict: &str) -> Vec<String> {
    let all = verified.report["requirements"].as_array().unwrap().iter();
    all.filter(|each| each["verdict"] == verdict)
        .map(|each| each["id"].as_str().unwrap().to_owned())
        .collect()
}

/// On the M0, and through a server that takes comparators for itself, the file needs several passes.
fn passes(firmware: Firmware, board: Board, way: Way) {
    let Some(bench) = Bench::new(board, way, firmware.source, firmware.flags[0]) else { return };
    let requirements = fixture(&format!("{}/rover.req.toml", firmware.folder));
    let is_short = way != Way::Qemu && (board == Board::CORTEX_M0 || way != Way::Swd);
    let run = bench.verify(&requirements, if is_short { &["--passes"] } else { &[] });
    let count = run.report["runs"].as_array().map_or(1, Vec::len);
    assert_eq!((run.output.status, count > 1), (Some(0), is_short), "{}", run.output.stderr);
    assert_eq!(run.output.stdout, "balls launched: 2\n".repeat(count));
    assert_eq!(run.report["target"]["end"], "exited");
    assert!(run.report["target"]["halts"]["longest_us"].as_u64() > Some(0));
    assert!(run.output.stderr.contains("the core was halted"), "{}", run.output.stderr);
    assert_eq!(with_verdict(&run, "passed"), REQUIREMENTS);
    assert_eq!(run.output.stderr.contains(&format!("pass {count} of {count}: ")), is_short);
}

#[test]
fn what_does_not_fit_is_refused_with_the_runs_that_do() {
    let Some(bench) = Bench::new(Board::CORTEX_M0, Way::Swd, C.source, C.flags[0]) else { return };
    let requirements = fixture("robot/c/rover.req.toml");
    let refused = bench.scratch.execute(&mut bench.command(&requirements, &["--reset"]));
    let said = ["the chip has 4", "MOTOR-1 needs 2", "--passes", "--only DRIVE-1 --only DRIVE-2"];
    assert!(said.iter().all(|text| refused.stderr.contains(text)), "{}", refused.stderr);
    assert_eq!(refused.status, Some(2));
}

#[test]
fn passes_that_ctrl_c_leaves_out_are_pending() {
    let Some(bench) = Bench::new(Board::CORTEX_M0, Way::Swd, C.source, &[]) else { return };
    let running = bench.attach(&fixture("robot/c/rover.req.toml"), &["--passes"]);
    killpg(running.pid(), Signal::SIGINT).unwrap();
    let run = bench.finish(running);
    assert!(run.output.stderr.contains("only 1 of "), "{}", run.output.stderr);
    assert_eq!(run.report["requirements"].as_array().unwrap().len(), REQUIREMENTS.len());
    assert!(run.output.status == Some(1) && !with_verdict(&run, "pending").is_empty());
    bench.assert_left_running();
}

fn in_c_passes(board: Board, way: Way) {
    passes(C, board, way);
}
on_benches!(in_c_passes:
    m0_swd = CORTEX_M0 by Swd,
    m4_swd = CORTEX_M4 by Swd,
    m33_swd = CORTEX_M33 by Swd,
    m0_qemu = CORTEX_M0 by Qemu,
    m4_qemu = CORTEX_M4 by Qemu,
    #[ignore = "slow"] m3_openocd = CORTEX_M3 by OpenOcd,
    #[ignore = "slow"] m0_pyocd = CORTEX_M0 by PyOcd,
    #[ignore = "slow"] m4_pyocd = CORTEX_M4 by PyOcd,
);

fn in_rust_passes(board: Board, way: Way) {
    passes(RUST, board, way);
}
on_benches!(in_rust_passes:
    m0_swd = CORTEX_M0 by Swd,
    m3_swd = CORTEX_M3 by Swd,
    m0_qemu = CORTEX_M0 by Qemu,
    m3_qemu = CORTEX_M3 by Qemu,
    #[ignore = "slow"] m3_pyocd = CORTEX_M3 by PyOcd,
);

fn faults_are_found(firmware: Firmware, board: Board) {
    let Some(bench) = Bench::new(board, Way::Swd, firmware.source, firmware.flags[1]) else {
        return;
    };
    let run = bench.verify(&fixture(&format!("{}/rover.req.toml", firmware.folder)), &[]);
    assert_eq!(run.output.status, Some(1));
    let planted = ["DRIVE-1", "DRIVE-2", "MOTOR-1", "LAUNCH-1", "LAUNCH-2"];
    assert_eq!(with_verdict(&run, "failed"), planted, "{}", run.output.stderr);
    assert!(run.output.stderr.contains("a speed is a percentage"), "{}", run.output.stderr);

    let doubles = fixture(&format!("{}/doubles.req.toml", firmware.folder));
    let run = bench.verify(&doubles, &["--allow-changes"]);
    assert_eq!(with_verdict(&run, "failed"), ["COMPASS-1", "LOG-1"], "{}", run.output.stderr);
}

#[test]
fn faults_are_found_in_c() {
    faults_are_found(C, Board::CORTEX_M3);
}

#[test]
fn faults_are_found_in_rust() {
    faults_are_found(RUST, Board::CORTEX_M4);
}

#[test]
fn survives_a_failing_compass_and_a_busy_storage() {
    for (firmware, board, way) in
        [(C, Board::CORTEX_M4, Way::Swd), (RUST, Board::CORTEX_M0, Way::Qemu)]
    {
        let Some(bench) = Bench::new(board, way, firmware.source, firmware.flags[0]) else {
            return;
        };
        let run = bench.verify(
            &fixture(&format!("{}/doubles.req.toml", firmware.folder)),
            &["--allow-changes"],
        );
        assert_eq!(with_verdict(&run, "passed"), ["COMPASS-1", "LOG-1"], "{}", run.output.stderr);
    }
}

#[test]
fn other_firmware_is_refused_until_it_is_flashed() {
    let Some(mut bench) = Bench::new(Board::CORTEX_M0, Way::Swd, C.source, &["-DFAULTS"]) else {
        return;
    };
    bench.firmware = bench.build(C.source, C.flags[0]);
    let requirements = fixture("robot/c/rover.req.toml");

    let refused = bench.scratch.execute(&mut bench.command(&requirements, &["--reset"]));
    assert_eq!(refused.status, Some(2));
    let hint = if bench.quirks.has(Quirk::SignedImage) { "its signed image" } else { "--flash" };
    assert!(
        refused.stderr.contains("does not hold") && refused.stderr.contains(hint),
        "{}",
        refused.stderr
    );
    bench.assert_left_running();

    let run = bench.verify(&requirements, &["--flash", "--only", "LAUNCH-2"]);
    assert_eq!(run.output.status, Some(0), "{}", run.output.stderr);
    assert!(
        ["erasing", "programming", "verifying"]
            .iter()
            .all(|phase| run.output.stderr.contains(&format!("flash: {phase}")))
    );
}

#[test]
fn a_hit_takes_at_most_45_transfers() {
    let requirements = r#"
        [[requirement]]
        id = "ONE-ARGUMENT-AND-ONE-WORD"
        contract = [{ in = "motor_left_set_speed", pre = "speed < 200 + world.position" }]"#;
    for (board, level) in [(Board::CORTEX_M0, "-O0"), (Board::CORTEX_M3, "-Og")] {
        let Some(bench) = Bench::new(board, Way::Swd, C.source, &["-DBENCH", level]) else {
            return;
        };
        let run = bench.verify(requirements, &[]);
        let hits = run.step("ONE-ARGUMENT-AND-ONE-WORD")["entered"].as_u64().unwrap() as usize;
        assert!(run.output.status == Some(0) && hits >= 25, "{}", run.output.stderr);
        let halts = bench.rig().observe().unwrap().halts;
        // Behind a boot loader, the wait at the firmware's entry comes before them.
        let at_hits =
            halts.iter().filter(|halt| halt.at_breakpoint).rev().take(hits).collect::<Vec<_>>();
        let transfers: Vec<_> = at_hits.iter().rev().map(|halt| halt.transfers).collect();
        println!("{} at {level}: {transfers:?}", board.machine);
        assert!(
            transfers.len() == hits && transfers.iter().all(|&count| count <= 45),
            "{transfers:?}"
        );
    }
}
