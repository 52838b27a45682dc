//! `reqprobe list` and `reqprobe schema`.

use serde_json::{Value, json};

use crate::support::{Scratch, installed};

const REQUIREMENTS: &str = r#"[[requirement]]
id = "M-1"
title = "Speed is limited"
description = "In both directions."
source = { document = "robot.capella", element = "e1" }
contract = [{ in = "motor_*_set_speed", pre = "abs(speed) <= 100" }]
verification = [{ step = [{ in = "Robot::start", at = "arm()" }, { line = "drive.c:42" }] }]

[[requirement]]
id = "M-20"
title = "It stops"
"#;

fn list(arguments: &[&str]) -> (Scratch, String) {
    let scratch = Scratch::new();
    scratch.write("robot.req.toml", REQUIREMENTS);
    let output = scratch.reqprobe(&[&["list"], arguments].concat());
    assert_eq!(output.status, Some(0), "{}", output.stderr);
    (scratch, output.stdout)
}

#[test]
fn lists_each_requirement_with_its_source_and_its_code() {
    let (scratch, text) = list(&["--json", "list.json"]);
    let expected = "\
M-1   Speed is limited  robot.req.toml:2
  source    robot.capella, element e1
  steps     1. `arm()` in Robot::start
            2. drive.c:42
  contract  motor_*_set_speed
M-20  It stops  (unlinked)  robot.req.toml:10

2 requirements: 1 linked, 1 unlinked
";
    assert_eq!(text, expected);
    let saved = scratch.read("list.json");
    let first = &serde_json::from_str::<Value>(&saved).unwrap()["requirements"][0];
    assert_eq!(first["description"], "In both directions.");
    assert_eq!(first["source"], json!({ "document": "robot.capella", "element": "e1" }));
    assert_eq!(first["verifications"][1]["steps"][0]["node"]["in"], "motor_*_set_speed");
    assert!(!saved.contains("verdict") && !saved.contains("entered"), "{saved}");
}

#[test]
fn finds_the_requirements_of_a_function_or_a_file() {
    for (code, link) in [
        ("motor_left_set_speed", "motor_*_set_speed\n  M-1  contract"),
        ("fleet::Robot::start", "Robot::start\n  M-1  steps"),
        ("src/drive.c", "drive.c:42\n  M-1  steps"),
    ] {
        let (_, text) = list(&["--code", code]);
        assert!(text.starts_with(link) && text.matches("M-1").count() == 1, "{code}: {text}");
    }
    for other in ["restart", "Pump::start", "overdrive.c"] {
        assert!(!list(&["--code", other]).1.contains("M-1"), "{other}");
    }
}

#[test]
fn a_bad_file_lists_all_its_faults() {
    let scratch = Scratch::new();
    scratch.write(
        "a.req.toml",
        "[[requirement]]\nid = 'A'\ntitel = 'x'\ncontract = [{ in = 'f', pre = 'a =' }]",
    );
    let output = scratch.reqprobe(&["list"]);
    assert_eq!((output.status, output.stdout.as_str()), (Some(2), ""));
    for part in ["a.req.toml:3", "did you mean `title`", "a.req.toml:4"] {
        assert!(output.stderr.contains(part), "{}", output.stderr);
    }
}

#[test]
fn the_committed_schema_is_current() {
    assert!(
        Scratch::new().reqprobe(&["schema"]).stdout == include_str!("../../schema/req.schema.json"),
        "run `cargo run -- schema > schema/req.schema.json`"
    );
}

#[test]
fn the_program_tells_in_which_file_and_function_a_link_lies() {
    if !installed("gcc") {
        return;
    }
    let (scratch, _) = list(&[]);
    let source = format!(
        "void motor_left_set_speed(int speed) {{}}{}int main(void) {{\n    return 0;\n}}\n",
        "\n".repeat(40)
    );
    scratch.compile("gcc", &scratch.write("drive.c", source), &[]);
    let links = |code| scratch.reqprobe(&["list", "--program", "drive", "--code", code]).stdout;
    let of_file = links("drive.c");
    assert!(
        of_file.contains("motor_*_set_speed\n  M-1  contract  Speed is limited  drive.c:1"),
        "{of_file}"
    );
    assert!(links("main").starts_with("drive.c:42\n"));
    assert!(scratch.reqprobe(&["list", "--code", "drive.c"]).stderr.contains("--program"));
}
