//! `writes` and `sample` on Linux.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use nix::sys::signal::{Signal, kill};
use serde_json::Value;

use crate::attach::{Attached, Peer};
use crate::support::{Scratch, Verified, test_target, verify_fixture};

/// The parts of a requirement file under `test-targets/`, which are verified one at a time.
pub fn parts(path: &str) -> Vec<String> {
    fs::read_to_string(test_target(path)).unwrap().split("# ---").map(str::to_owned).collect()
}

pub fn build_places(scratch: &Scratch, compiler: &str, level: &str) -> PathBuf {
    let other = test_target("data/other-unit.c");
    scratch.compile(compiler, &test_target("data/places.c"), &[level, other.to_str().unwrap()])
}

pub fn first_failure<'a>(run: &'a Verified, id: &str) -> &'a Value {
    run.step(id)["evidence"].as_array().unwrap().iter().find(|it| it["failure"] == true).unwrap()
}

fn every_write_is_judged(compiler: &str) {
    for level in ["-O0", "-O2"] {
        let scratch = Scratch::new();
        let program = build_places(&scratch, compiler, level);
        let alone = scratch.execute(&mut scratch.command(&program)).stdout;
        for (index, part) in parts("data/places.req.toml").iter().enumerate() {
            let run = scratch.verify(&program, part, &[]);
            run.assert_as_commented(part);
            assert_eq!(run.output.stdout, alone);
            if index > 0 {
                continue;
            }
            let failure = first_failure(&run, "whoever");
            assert_eq!(
                [&failure["values"]["old($value)"], &failure["values"]["$value"]],
                ["80", "95"]
            );
            assert_eq!(failure["source_line"].as_str().map(str::trim), Some("m->duty = 95;"));
            let frames = failure["backtrace"].as_array().unwrap().iter().map(|it| &it["function"]);
            assert_eq!(frames.take(2).collect::<Vec<_>>(), ["boost", "deaf"]);
            let points = run.step("whoever")["plots"][0]["points"].as_array().unwrap();
            assert!(points.iter().any(|it| it["greatest"] == 95.0 && it["failure"] == 95.0));
        }
    }
}
each_compiler!(every_write_is_judged: gcc, clang);

#[test]
fn writes_at_the_same_moment_are_put_in_order() {
    verify_fixture("gcc", "data/races.c", &["-O2"]);
}

#[test]
fn an_object_in_an_array_or_on_the_move_earns_no_wrong_pass() {
    verify_fixture("gcc", "data/objects.c", &[]);
}

#[test]
fn rusts_atomics_and_locks_are_seen_through() {
    for level in ["-Copt-level=0", "-Copt-level=2"] {
        verify_fixture("rustc", "data/cells.rs", &[level]);
    }
}

#[test]
fn what_cannot_be_watched_is_an_error_before_the_run() {
    let scratch = Scratch::new();
    let program = build_places(&scratch, "gcc", "-O2");
    for (contract, said) in [
        ("writes = 'many'", "5 watchpoints must stand at once, and the target has 4"),
        ("writes = 'own'", "a thread-local cannot be watched"),
        ("writes = 'duty', since = { in = 'set_duty' }", "kept in a register"),
        ("writes = 'motor.duty + 1'", "no place in memory"),
        ("writes = 'many[level]'", "no fixed address"),
        ("writes = 'count'", "several statics are called `count`"),
        ("writes = 'motor.duty', pre = 'true'", "`pre` cannot be combined with `writes`"),
        ("writes = 'motor.duty', post = '$caller == \"main\"'", "`$writer` names the function"),
        (
            "writes = 'pump.duty', since = { in = 'pump_start' }, until = { in = 'bump' }",
            "nor any pointer",
        ),
        ("in = 'bump', pre = '$ipsr == 0'", "has no such register"),
        ("sample = '1ms', pre = 'own == 0'", "a sample stops no thread"),
        ("sample = '0s', pre = 'level'", "`sample` must be 10µs or more"),
        ("sample = '1ms'", "needs `pre`"),
    ] {
        scratch.write(
            "a.req.toml",
            format!("requirement = {{ id = 'R', contract = {{ {contract} }} }}"),
        );
        for command in [&["check"][..], &["run", "--"]] {
            let output = scratch.execute(scratch.reqprobe_command().args(command).arg(&program));
            assert!(output.status == Some(2) && output.stderr.contains(said), "{}", output.stderr);
            assert!(!output.stdout.contains("still blocked"), "the program ran");
        }
    }
}

#[test]
fn more_objects_than_watchpoints_are_unknown() {
    let scratch = Scratch::new();
    let source = "int cells[6]; void adopt(int *cell) { *cell = 1; }
        int main(void) { for (int i = 0; i < 6; i++) adopt(&cells[i]); }";
    let program = scratch.compile("gcc", &scratch.write("cells.c", source), &[]);
    let requirements = "[[requirement]]\nid = \"R\" # unknown entered=4
        contract = { writes = '*cell', since = { in = 'adopt' }, post = '$value < 2' }";
    let run = scratch.verify(&program, requirements, &[]);
    run.assert_as_commented(requirements);
    assert!(run.output.stderr.contains("all 4 watchpoints were in use"), "{}", run.output.stderr);
}

fn boiler(scratch: &Scratch) -> Peer {
    Peer::start(&mut scratch.command(scratch.compile(
        "gcc",
        &test_target("data/boiler.c"),
        &["-O2"],
    )))
}

fn send(peer: &mut Peer, byte: u8) {
    peer.running.0.stdin.as_mut().unwrap().write_all(&[byte]).unwrap();
    assert_eq!(peer.next_byte(), Some(byte));
}

fn finish(scratch: &Scratch, attached: Attached) -> Verified {
    let (status, stderr) = attached.finish();
    let report = serde_json::from_str(&scratch.read("report.json")).expect(&stderr);
    Verified { output: crate::support::Output { status, stdout: String::new(), stderr }, report }
}

fn status(peer: &Peer, key: &str) -> String {
    let status = fs::read_to_string(Path::new(&format!("/proc/{}/status", peer.running.pid())));
    status
        .unwrap()
        .lines()
        .find_map(|line| Some(line.strip_prefix(key)?.trim().to_owned()))
        .unwrap()
}

#[test]
fn a_process_that_is_only_sampled_is_never_stopped() {
    let scratch = Scratch::new();
    let mut peer = boiler(&scratch);
    send(&mut peer, b'!');
    let requirements = parts("data/boiler.req.toml").concat();
    scratch.write("boiler.req.toml", &requirements);
    let mut attached =
        Attached::start(&scratch, &peer.running.pid().to_string(), &["--timeout", "700ms"]);
    attached.await_probes();
    assert_eq!(status(&peer, "TracerPid:"), "0");
    let run = finish(&scratch, attached);
    run.assert_as_commented(&requirements);
    let step = run.step("hot");
    assert!(step["sampled"] == true && step["samples"] == step["failures"], "{step}");
    assert!(step["longest_gap_ns"].as_u64() > Some(0), "{step}");
    assert_eq!(first_failure(&run, "hot")["values"]["boiler.temperature"], "95");
    assert_eq!(step["plots"][0]["points"][0]["greatest"], 95.0);
}

#[test]
fn a_launched_program_is_sampled_from_main_on() {
    let scratch = Scratch::new();
    let source = "int ready; __attribute__((constructor)) void prepare(void) { ready = 1; } int main(void) {}";
    let program = scratch.compile("gcc", &scratch.write("brief.c", source), &[]);
    let requirements =
        "[[requirement]]\nid = \"R\" # passed\ncontract = { sample = '1s', pre = 'ready' }";
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

#[test]
fn after_an_attach_a_write_behind_a_signal_mask_is_unknown_and_harmless() {
    let scratch = Scratch::new();
    let mut peer = boiler(&scratch);
    let seen = "[[requirement]]\nid = \"hot\" # failed entered=1
        contract = { writes = 'boiler.temperature', post = '$value < 90 || $value == old($value)' }";
    let unseen = "[[requirement]]\nid = \"deaf\" # unknown entered=0
        contract = { writes = 'deaf_writes', post = '$value >= 0' }";
    let with_probe = format!(
        "{unseen}\n[[requirement]]\nid = \"answers\" # passed entered=2
        contract = {{ in = 'answer' }}"
    );
    for (requirements, bytes) in [(seen, "!"), (unseen, "bb"), (unseen, "bu"), (&with_probe, "bb")]
    {
        scratch.write("boiler.req.toml", requirements);
        let mut attached = Attached::start(&scratch, &peer.running.pid().to_string(), &[]);
        attached.await_probes();
        bytes.bytes().for_each(|byte| send(&mut peer, byte));
        kill(attached.reqprobe.pid(), Signal::SIGINT).unwrap();
        finish(&scratch, attached).assert_as_commented(requirements);
        assert_eq!(u64::from_str_radix(&status(&peer, "SigPnd:"), 16), Ok(0));
        "bu!".bytes().for_each(|byte| send(&mut peer, byte));
    }
}

#[test]
fn a_suite_watches_and_samples_the_programs_that_have_the_data() {
    let scratch = Scratch::new();
    let with = "volatile int duty = 1; int usleep(int); int main(void) { duty = 95; return usleep(50000); }";
    for (name, source) in [("with", with), ("without", "int main(void) { return 0; }")] {
        scratch.write("main.c", source);
        assert_eq!(
            scratch.execute(scratch.command("gcc").args(["-g", "main.c", "-o", name])).status,
            Some(0)
        );
    }
    scratch.write(
        "data.req.toml",
        "requirement = [
        { id = 'written', contract = { writes = 'duty', post = '$value <= 80' } },
        { id = 'sampled', contract = { sample = '1ms', pre = 'duty > 0' } }]",
    );
    let run = scratch.reqprobe(&["suite", "--", "sh", "-c", "./without; ./with; ./without"]);
    let has = |text| run.stderr.contains(text);
    assert!(has("failed    written") && has("passed    sampled"), "{}", run.stderr);
}
