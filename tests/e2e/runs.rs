//! A run as a whole: how it ends, what escapes it, its time, and that every output tells one story.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use serde_json::Value;

use crate::support::{Running, Scratch, test_target, verify_fixture};

const OUTPUTS: [&str; 10] = [
    "--json",
    "r.json",
    "--junit",
    "r.xml",
    "--html",
    "r.html",
    "--lobster",
    "r.lobster",
    "--reqif",
    "r.reqif",
];

/// A program that meets its one requirement, and then ends as its argument says.
fn ending_as_told(scratch: &Scratch) -> PathBuf {
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        void work(void) {}
        void alarm_on(void) {}
        int main(int count, char **words) {
            work();
            if (*words[1] == 'w') puts("waiting"), fflush(stdout), pause();
            if (*words[1] == 'a') abort();
            return atoi(words[1]);
        }"#;
    scratch.write("p.req.toml", "requirement = [{ id = 'R', contract.in = 'work' }, { id = 'U' }]");
    scratch.compile("gcc", &scratch.write("p.c", source), &[])
}

/// Checks that each output, and the saved run once more, is as green as `status` says.
fn assert_one_story(scratch: &Scratch, status: Option<i32>, about: &str) {
    let json: Value = serde_json::from_str(&scratch.read("r.json")).unwrap();
    let junit = scratch.read("r.xml");
    let failing = roxmltree::Document::parse(&junit).unwrap();
    let failing = failing.descendants().filter(|it| it.has_tag_name("failure")).count();
    assert!(junit.contains(&format!("failures=\"{failing}\"")), "{junit}");
    let stories = [
        json["green"] == true,
        failing == 0,
        scratch.read("r.html").contains("class=\"summary passed\""),
        scratch.read("r.reqif").contains("THE-VALUE=\"green\""),
        scratch.reqprobe(&["report", "r.json"]).status == Some(0),
    ];
    assert_eq!(stories, [status == Some(0); 5], "{about}");
}

#[test]
fn every_output_agrees_with_the_exit_status() {
    let scratch = Scratch::new();
    ending_as_told(&scratch);
    for (options, ending, expected) in [
        ("", "0", 0),
        ("", "3", 1),
        ("", "abort", 1),
        ("--expect-status 3", "3", 0),
        ("--expect-status 3", "0", 1),
        ("--expect-status any", "4", 0),
        ("--expect-status any", "abort", 1),
        ("--pass-status", "3", 3),
        ("--pass-status --expect-status any", "3", 3),
        ("--strict", "0", 1),
    ] {
        let mut command = scratch.reqprobe_command();
        command
            .arg("run")
            .args(OUTPUTS)
            .args(options.split_whitespace())
            .args(["--", "./p", ending]);
        let (output, about) = (scratch.execute(&mut command), format!("{options} {ending}"));
        assert_eq!(output.status, Some(expected), "{about}\n{}", output.stderr);
        assert_one_story(&scratch, output.status, &about);
        // LOBSTER finds the unlinked requirement by itself, as one without an activity.
        let is_sound = expected == 0 || options == "--strict";
        assert_eq!(scratch.read("r.lobster").contains("\"messages\": []"), is_sound, "{about}");
    }
}

#[test]
fn a_cancelled_job_is_red_and_ctrl_c_is_not() {
    let scratch = Scratch::new();
    ending_as_told(&scratch);
    for (signal, expected) in [(Signal::SIGTERM, 1), (Signal::SIGHUP, 1), (Signal::SIGINT, 0)] {
        let mut command = scratch.command("env");
        command.args(["--default-signal", env!("CARGO_BIN_EXE_reqprobe"), "run"]);
        command.args(OUTPUTS).args(["./p", "wait"]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut running = Running::start(&mut command);
        BufReader::new(running.0.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        kill(running.pid(), signal).unwrap();
        let status = running.wait().code();
        assert_eq!(status, Some(expected), "{signal}");
        assert_one_story(&scratch, status, signal.as_str());
    }
}

#[test]
fn a_run_that_verifies_nothing_leaves_no_older_report() {
    let scratch = Scratch::new();
    ending_as_told(&scratch);
    let reports = || OUTPUTS.iter().filter(|name| scratch.path(name).exists()).count();
    for (command, rest) in [
        ("run", &["--only", "S", "./p", "0"][..]),
        ("run", &["--timeout", "soon", "./p", "0"]),
        ("attach", &["no-process-has-this-name"]),
        ("report", &["missing.json"]),
    ] {
        scratch.reqprobe(&[&["run"], &OUTPUTS[..], &["./p", "0"]].concat());
        assert_eq!(reports(), 5);
        let output = scratch.reqprobe(&[&[command], &OUTPUTS[..], rest].concat());
        assert_eq!((output.status, reports()), (Some(2), 0), "{command} {rest:?}");
    }
    scratch.write("input.json", "{}");
    scratch.write("start", "#!/bin/sh");
    scratch.reqprobe(&["run", "--tmeout", "1s", "./p", "--json", "input.json"]);
    scratch.reqprobe(&["run", "--junit", "start", "argument"]);
    assert_eq!([scratch.read("input.json"), scratch.read("start")], ["{}", "#!/bin/sh"]);
}

#[test]
fn nothing_passes_for_a_program_that_did_not_start_or_a_library_that_was_not_found() {
    let scratch = Scratch::new();
    let program = ending_as_told(&scratch);
    let never = |keys: &str| {
        format!(
            "event.alarm = {{ {keys} }}\nrequirement = {{ id = 'R', property.holds = 'never alarm' }}"
        )
    };
    let options = ["--program", program.to_str().unwrap()];
    let verified = scratch.verify("true".as_ref(), &never("in = 'alarm_on'"), &options);
    assert_eq!(verified.requirement("R")["verdict"], "pending");
    let verified = scratch.verify(&program, &never("in = 'on', module = 'libalram.so'"), &[]);
    assert_eq!(verified.requirement("R")["verdict"], "unknown");
}

each_compiler!(an_execution_that_ends_its_thread_or_process_does_not_pass: gxx, clangxx);
fn an_execution_that_ends_its_thread_or_process_does_not_pass(compiler: &str) {
    verify_fixture(compiler, "runs/escapes.cpp", &[]);
}

#[test]
fn a_cancelled_thread_throws_through_each_function_in_turn() {
    verify_fixture("gcc", "runs/cancelled.c", &[]);
}

#[test]
fn our_own_stops_neither_meet_a_deadline_nor_miss_one() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("runs/busy.c"), &[]);
    let requirements = fs::read_to_string(test_target("runs/busy.req.toml")).unwrap();
    let verified = scratch.verify(&program, &requirements, &[]);
    for requirement in verified.report["requirements"].as_array().unwrap() {
        let id = requirement["id"].as_str().unwrap();
        let allowed = match id.split_once('-') {
            Some(("late", _)) => ["failed", "unknown"],
            Some(_) => ["passed", "unknown"],
            None => ["passed"; 2],
        };
        let verdict = requirement["verdict"].as_str().unwrap();
        assert!(allowed.contains(&verdict), "{id} is {verdict}\n{}", verified.output.stderr);
    }
}

#[test]
fn the_wait_for_a_processor_after_a_stop_meets_no_lower_limit() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("runs/crowded.c"), &[]);
    // The upper limit has the clock read between the stops, too.
    let file = "requirement = { id = 'R', contract = { in = 'quick', takes = '1ms..=1h' } }";
    let verified = scratch.verify(&program, file, &["--probes", "breakpoints"]);
    let count = |key: &str| verified.step("R")[key].as_u64().unwrap();
    assert_eq!(count("failures") + count("unknowns"), 300, "{}", verified.output.stderr);
}

#[test]
fn durations_and_periods_are_judged_and_reported() {
    let verified = verify_fixture("gcc", "runs/periods.c", &[]);
    let takes = &verified.step("in-time")["takes"];
    let [least, greatest] = ["least_ns", "greatest_ns"].map(|key| takes[key].as_u64().unwrap());
    assert!(takes["count"] == 4 && least >= 30_000_000 && greatest >= 600_000_000, "{takes}");
    assert!(verified.output.stderr.contains("takes: least "), "{}", verified.output.stderr);
}
