//! `reqprobe report`, and the formats that other tools read.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Scratch, test_target};

/// A saved run with every verdict, and with markup and control characters in its text.
pub fn door_run() -> Value {
    serde_json::from_slice(&fs::read(test_target("reports/door.json")).unwrap()).unwrap()
}

/// The text of the file that `reqprobe report` makes of `run` with `option`.
pub fn export(scratch: &Scratch, run: &Value, option: &str) -> String {
    scratch.write("run.json", run.to_string());
    let output = scratch.reqprobe(&["report", "run.json", option, "exported"]);
    assert_ne!(output.status, Some(2), "{}", output.stderr);
    scratch.read("exported")
}

#[test]
fn junit_has_one_case_per_requirement_and_only_a_pass_is_green() {
    let text = export(&Scratch::new(), &door_run(), "--junit");
    let document = roxmltree::Document::parse(&text).unwrap();
    let suite = document.root_element().first_element_child().unwrap();
    let counts = ["tests", "failures", "skipped"].map(|name| suite.attribute(name).unwrap());
    assert_eq!(counts, ["5", "3", "1"]);
    let cases: Vec<_> = suite.children().filter(|node| node.has_tag_name("testcase")).collect();
    let results: Vec<_> = cases.iter().map(|case| case.first_element_child().unwrap()).collect();
    let outcomes: Vec<_> =
        results.iter().map(|it| it.attribute("type").unwrap_or(it.tag_name().name())).collect();
    assert_eq!(outcomes, ["system-out", "failed", "unknown", "pending", "skipped"]);
    let title = door_run()["requirements"][1]["title"].as_str().unwrap().to_owned();
    assert_eq!(cases[1].attribute("name").unwrap(), format!("DOOR-2: {title}"));
    assert_eq!(results[1].attribute("message"), Some("door.c:31:6: pre `!beam_broken` is false"));
    assert!(results[1].text().unwrap().contains("in main (/src/door.c:58)"));
    assert!(text.contains("read_beam was stubbed in 2 of 9 calls"));
}

#[test]
fn lobster_gets_a_message_for_all_that_did_not_pass() {
    let trace: Value =
        serde_json::from_str(&export(&Scratch::new(), &door_run(), "--lobster")).unwrap();
    let activities = trace["data"].as_array().unwrap().iter();
    let found: Value =
        activities.map(|it| json!([it["refs"][0], it["status"], it["messages"]])).collect();
    let expected = json!([
        ["req DOOR-1", "ok", []],
        ["req DOOR-2", "fail", ["failed: door.c:31:6: pre `!beam_broken` is false"]],
        ["req DOOR-3", "not run", ["unknown: `cycles` is optimised out"]],
        ["req DOOR-4", "not run", ["pending: waits for a call of report_jam"]],
    ]);
    assert_eq!(found, expected);
}

#[test]
fn reqif_gives_back_ids_identifiers_and_verdicts() {
    let scratch = Scratch::new();
    export(&scratch, &door_run(), "--reqif");
    let output = scratch.reqprobe(&[
        "import",
        "exported",
        "-o",
        "back.req.toml",
        "--text-attribute",
        "Verdict",
    ]);
    assert_eq!((output.status, output.stderr.as_str()), (Some(0), ""));
    let files =
        reqprobe_requirements::load(&[scratch.path("back.req.toml")]).into_result().unwrap();
    let back: Vec<_> = files[0].requirements.iter().map(|it| it.report(Vec::new())).collect();
    for (back, sent) in back.iter().zip(door_run()["requirements"].as_array().unwrap()) {
        assert_eq!(
            json!([back.id, back.title, back.description]),
            json!([sent["id"], sent["title"], sent["verdict"]])
        );
    }
    let elements: Vec<_> =
        back.iter().map(|it| it.source.clone().unwrap().element.unwrap()).collect();
    assert_eq!(elements, ["_open", "_7_close", "DOOR-3", "DOOR-4", "DOOR-5"]);
}

#[test]
fn a_run_named_twice_counts_once_and_another_build_is_warned_of() {
    let (scratch, mut run) = (Scratch::new(), door_run());
    scratch.write("a.json", run.to_string());
    run["target"]["build_id"] = json!("00");
    scratch.write("b.json", format!("\u{feff}{run}"));
    let output =
        scratch.reqprobe(&["report", "a.json", "./a.json", "b.json", "--json", "all.json"]);
    assert_eq!(output.status, Some(1));
    assert!(output.stderr.contains("different builds"), "{}", output.stderr);
    let merged: Value = serde_json::from_str(&scratch.read("all.json")).unwrap();
    assert!(merged["notes"][0].as_str().unwrap().contains("different builds"));
    assert_eq!(merged["stubs"][0]["calls"], 18);
}

#[test]
fn every_bad_run_is_named_and_nothing_is_written() {
    let scratch = Scratch::new();
    let mut newer = door_run();
    scratch.write("cut.json", &newer.to_string().as_bytes()[..200]);
    scratch.write("other.json", "{}");
    newer["version"] = json!(2);
    scratch.write("newer.json", newer.to_string());
    let output = scratch.reqprobe(&[
        "report",
        "cut.json",
        "other.json",
        "newer.json",
        "gone.json",
        "--html",
        "out.html",
    ]);
    assert_eq!(output.status, Some(2));
    for words in ["truncated", "cut.json:1", "other.json", "version 2", "gone.json"] {
        assert!(output.stderr.contains(words), "{words}: {}", output.stderr);
    }
    assert!(!scratch.path("out.html").exists());
}

#[test]
fn a_report_replaces_no_input_and_no_other_report() {
    let scratch = Scratch::new();
    scratch.write("run.json", door_run().to_string());
    scratch.write("door", "\x7fELF");
    scratch.write("door.req.toml", "");
    for options in [
        &["--json", "door"][..],
        &["--html", "door.req.toml"],
        &["--json", "-"],
        &["--json", "both", "--junit", "both"],
    ] {
        let output = scratch.reqprobe(&[&["report", "run.json"], options].concat());
        assert!(output.status == Some(2) && output.stderr.contains("cannot write"), "{output:?}");
    }
    assert_eq!(scratch.read("door") + &scratch.read("door.req.toml"), "\x7fELF");
}
