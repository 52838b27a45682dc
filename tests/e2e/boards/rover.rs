//! The rover meets its requirements, and each planted fault is found.

use debug_port::Board;

use super::bench::{Bench, Way, build, fixture, on_benches};
use crate::support::Verified;

const REQUIREMENTS: usize = 7;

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

/// Verifies the whole file, in the separate runs that reqprobe asks for where it does not fit.
fn runs(bench: &Bench, requirements: &str, fits: bool) -> Vec<Verified> {
    if fits {
        return vec![bench.verify(requirements, &[])];
    }
    let refused = bench.scratch.execute(&mut bench.command(requirements, &["--reset"]));
    assert_eq!(refused.status, Some(2), "{}", refused.stderr);
    assert!(
        refused.stderr.contains("the chip has 4") && refused.stderr.contains("MOTOR-1 needs 2"),
        "{}",
        refused.stderr
    );
    let splits = refused.stderr.lines().filter(|line| line.trim().starts_with("--only"));
    splits
        .map(|line| bench.verify(requirements, &line.split_whitespace().collect::<Vec<_>>()))
        .collect()
}

fn passes(firmware: Firmware, board: Board, way: Way) {
    let Some(bench) = Bench::new(board, way, firmware.source, firmware.flags[0]) else { return };
    let requirements = fixture(&format!("{}/rover.req.toml", firmware.folder));
    let mut passed = 0;
    for run in runs(&bench, &requirements, way == Way::Qemu || board != Board::CORTEX_M0) {
        assert_eq!(run.output.status, Some(0), "{}", run.output.stderr);
        assert_eq!(run.output.stdout, "balls launched: 2\n");
        assert_eq!(run.report["target"]["end"], "exited");
        assert!(run.report["target"]["halts"]["longest_us"].as_u64() > Some(0));
        assert!(run.output.stderr.contains("the core was halted"), "{}", run.output.stderr);
        passed += with_verdict(&run, "passed").len();
    }
    assert_eq!(passed, REQUIREMENTS);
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
);

fn in_rust_passes(board: Board, way: Way) {
    passes(RUST, board, way);
}
on_benches!(in_rust_passes:
    m0_swd = CORTEX_M0 by Swd,
    m3_swd = CORTEX_M3 by Swd,
    m0_qemu = CORTEX_M0 by Qemu,
    m3_qemu = CORTEX_M3 by Qemu,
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
    bench.firmware =
        build(&bench.scratch, Board::CORTEX_M0, C.source, C.flags[0], "fixed.elf").unwrap();
    let requirements = fixture("robot/c/rover.req.toml");

    let refused = bench.scratch.execute(&mut bench.command(&requirements, &["--reset"]));
    assert_eq!(refused.status, Some(2));
    assert!(
        refused.stderr.contains("does not hold") && refused.stderr.contains("--flash"),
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
        let transfers: Vec<_> =
            halts.iter().filter(|halt| halt.at_breakpoint).map(|halt| halt.transfers).collect();
        println!("{} at {level}: {transfers:?}", board.machine);
        assert!(
            transfers.len() == hits && transfers.iter().all(|&count| count <= 45),
            "{transfers:?}"
        );
    }
}
