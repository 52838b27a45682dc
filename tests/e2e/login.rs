//! The login example through the command line: reports, exit statuses and bad input.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Output, Scratch, test_target};

const TYPO: &str = "[[requirement]]\nid = \"R\"\ncontract = [{ in = \"refuse_logn\" }]\n";

fn built(flags: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    let source = scratch.write("login.c", fs::read(test_target("login/login.c")).unwrap());
    scratch.write("login.req.toml", fs::read(test_target("login/login.req.toml")).unwrap());
    scratch.compile("gcc", &source, &[flags, &["-DFAULTS"]].concat());
    scratch
}

/// Runs the example's scripted session.
fn run(scratch: &Scratch, options: &[&str]) -> Output {
    let session = File::open(test_target("login/session.txt")).unwrap();
    scratch.execute(
        scratch
            .reqprobe_command()
            .arg("run")
            .args(options)
            .args(crate::support::probes(options))
            .args(["--", "./login"])
            .stdin(session),
    )
}

fn report(scratch: &Scratch) -> Value {
    serde_json::from_str(&scratch.read("run.json")).unwrap()
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

#[track_caller]
fn assert_refused(output: &Output, parts: &[&str]) {
    assert_eq!((output.status, output.stdout.as_str()), (Some(2), ""), "{}", output.stderr);
    assert_mentions(&output.stderr, parts);
}

#[test]
fn shows_every_kind_of_result() {
    let scratch = built(&[]);
    let output = run(&scratch, &["--json", "run.json"]);
    assert_eq!(output.status, Some(1));
    assert_mentions(&output.stdout, &["[!] Wrong user or password", "[*] Welcome, ada"]);
    assert_mentions(
        &output.stderr,
        &[
            "accept_login(ui);",
            "ui.error_box.visible   = true",
            "thread login",
            "login_button_action  login.c:52",
        ],
    );

    let report = report(&scratch);
    let verdicts: Vec<_> =
        report["requirements"].as_array().unwrap().iter().map(|each| &each["verdict"]).collect();
    assert_eq!(verdicts, ["passed", "passed", "failed", "unlinked"]);
    assert_eq!(
        (&report["target"]["end"], &report["target"]["status"]),
        (&json!("exited"), &json!(0))
    );
    let step = &report["requirements"][0]["verifications"][0]["steps"][0];
    assert_eq!(step["location"], "login.c:50:9");
    let evidence = step["evidence"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&evidence["condition"], &evidence["values"]),
        (&json!("post"), &json!({ "ui.error_box.visible": "true" }))
    );
}

#[test]
fn exit_status_follows_what_was_asked_for() {
    let scratch = built(&[]);
    let some = ["--only", "AUTH-1", "--only", "AUTH-4"];
    assert_eq!(run(&scratch, &some).status, Some(0));
    assert_eq!(run(&scratch, &[&some[..], &["--strict"]].concat()).status, Some(1));
    assert_eq!(run(&scratch, &["--only", "AUTH-4"]).status, Some(1));
    assert_refused(
        &run(&scratch, &["--only", "AUTH-11"]),
        &["no requirement `AUTH-11`", "did you mean `AUTH-1`"],
    );
}

#[test]
fn a_pending_step_says_what_it_waits_for() {
    let output = built(&[]).reqprobe(&["run", "--only", "AUTH-1", "./login"]);
    assert_eq!(output.status, Some(1));
    assert_mentions(&output.stderr, &["pending", "waits for", "refuse_login(ui)"]);
}

#[test]
fn until_passed_stops_the_program() {
    let scratch = built(&[]);
    let output = run(&scratch, &["--until-passed", "--json", "run.json"]);
    assert!(!output.stdout.contains("Welcome"), "{}", output.stdout);
    assert_eq!(report(&scratch)["target"]["end"], "stopped");
    assert_eq!(report(&scratch)["requirements"][0]["verdict"], "passed");
}

#[test]
fn a_time_out_stops_a_program_that_waits() {
    let scratch = built(&[]);
    let (input, _kept_open) = std::io::pipe().unwrap();
    scratch.execute(
        scratch
            .reqprobe_command()
            .args(["run", "--timeout", "50ms", "--json", "run.json", "./login"])
            .stdin(input),
    );
    assert_eq!(report(&scratch)["target"]["end"], "stopped");
}

#[test]
fn a_link_survives_lines_that_move() {
    let scratch = built(&[]);
    let moved = scratch.write(
        "login.c",
        format!(
            "\n\n\n{}",
            scratch.read("login.c").replace("    ui->attempts++;", "\nui->attempts++;\n")
        ),
    );
    scratch.compile("gcc", &moved, &[]);
    assert_eq!(run(&scratch, &["--only", "AUTH-1"]).status, Some(0));
}

#[test]
fn a_source_that_was_edited_after_the_build_is_unknown() {
    let scratch = built(&[]);
    let edited = scratch.read("login.c").replace(
        "        refuse_login(ui);\n    else\n        accept_login(ui);",
        "        accept_login(ui);\n    else\n        refuse_login(ui);",
    );
    scratch.write("login.c", edited);
    run(&scratch, &["--json", "run.json"]);
    assert_eq!(report(&scratch)["requirements"][0]["verdict"], "unknown");
    assert_mentions(
        &scratch.reqprobe(&["check", "login"]).stdout,
        &["unknown: ", "login.c", "cannot be observed"],
    );
}

#[test]
fn check_shows_where_each_probe_goes() {
    let output = built(&[]).reqprobe(&["check", "login"]);
    assert_eq!(output.status, Some(0));
    assert_mentions(
        &output.stdout,
        &[
            "login.c:50:9  `refuse_login(ui)`",
            "(not linked)",
            "3 nodes placed, 0 cannot be observed",
        ],
    );
}

#[test]
fn every_mistake_is_listed_before_the_program_runs() {
    let scratch = built(&[]);
    let mistakes = r#"
[[requirement]]
id = "S"
titel = "a misspelt key"
contract = [
  { in = "refuse_login", pre = "ui.eror_box.visible" },
  { in = "refuse_login", pre = "iu != null" },
  { in = "refuse_login", pre = 'ui.attempts == "two"' },
  { in = "login_button_action", at = "ui->user" , nth = 2 },
  { in = "main", at = "draw_box(...)" },
]
"#;
    scratch.write("login.req.toml", [TYPO, mistakes].concat());
    let places = [3, 7, 9, 10, 11, 12, 13].map(|line| format!("login.req.toml:{line}"));
    let output = run(&scratch, &[]);
    assert_refused(&output, &places.each_ref().map(String::as_str));
    assert_refused(&output, &["`refuse_login`?", "`title`?", "`error_box`?", "nth"]);
}

#[test]
fn a_binary_that_cannot_be_read_is_refused_with_the_way_out() {
    let scratch = built(&["-s"]);
    assert_refused(&run(&scratch, &[]), &["-g"]);
    assert_refused(&scratch.reqprobe(&["run", "./missing"]), &["missing"]);
    assert_refused(&scratch.reqprobe(&["run", "no-such-program"]), &["PATH", "./no-such-program"]);
    fs::set_permissions(
        scratch.write("start", "#!/bin/sh\necho started\n"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    assert_refused(&scratch.reqprobe(&["run", "./start"]), &["--program"]);
}

#[test]
fn a_report_that_could_not_be_written_is_refused_before_the_run() {
    assert_refused(
        &run(&built(&[]), &["--json", "nowhere/run.json"]),
        &["cannot write nowhere/run.json"],
    );
}

#[test]
fn sigint_ends_a_run_that_a_script_put_in_the_background() {
    let scratch = built(&[]);
    let script = r#"trap '' INT
        exec "$0" run --json run.json --program login -- sh -c 'grep SigIgn /proc/self/status; kill -INT "$0"; exec sleep 600' $$"#;
    let output =
        scratch.execute(scratch.command("sh").args(["-c", script, env!("CARGO_BIN_EXE_reqprobe")]));
    let ignored =
        u64::from_str_radix(output.stdout.trim_start_matches("SigIgn:").trim(), 16).unwrap();
    assert_eq!(ignored & 2, 2, "the target no longer ignores SIGINT");
    assert_eq!(report(&scratch)["target"]["end"], "stopped");
}
