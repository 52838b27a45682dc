//! What users stored with a release opens whole in every later one.

use std::fs;

use serde_json::Value;

use crate::support::{Scratch, test_target};

fn saved_run() -> Value {
    serde_json::from_slice(&fs::read(test_target("formats/1/run.json")).unwrap()).unwrap()
}

/// Later releases may add keys, and nothing else.
fn assert_keeps(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(_)) => {
            old.iter().for_each(|(key, it)| assert_keeps(it, &new[key], &format!("{place}.{key}")));
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_keeps(old, new, place));
        }
        _ => assert_eq!(old, new, "at {place}"),
    }
}

#[test]
fn a_saved_run_of_version_1_opens_whole() {
    let (scratch, run) = (Scratch::new(), test_target("formats/1/run.json"));
    let output = scratch.reqprobe(&["report", run.to_str().unwrap(), "--json", "again.json"]);
    assert_eq!(output.status, Some(1), "{}", output.stderr);
    assert_keeps(&saved_run(), &serde_json::from_str(&scratch.read("again.json")).unwrap(), "");
}

#[test]
fn a_requirement_file_of_version_1_means_what_it_meant() {
    let scratch = Scratch::new();
    fs::copy(test_target("formats/1/tea.puml"), scratch.path("tea.puml")).unwrap();
    let program = scratch.compile("gcc", &test_target("formats/1/kettle.c"), &[]);
    let file = fs::read_to_string(test_target("formats/1/kettle.req.toml")).unwrap();
    let report = scratch.verify(&program, &file, &[]).report;

    let mut expected = saved_run();
    keep_only_results(&mut expected);
    assert_keeps(&expected, &report, "");
}

/// Takes out what depends on the build, the run, or our wording.
fn keep_only_results(value: &mut Value) {
    const PASSING: &str = "build_id written code evidence notes reason waiting_for sequence";
    match value {
        Value::Object(keys) => {
            keys.retain(|key, _| !PASSING.split(' ').any(|passing| passing == key));
            keys.values_mut().for_each(keep_only_results);
        }
        Value::Array(items) => items.iter_mut().for_each(keep_only_results),
        _ => {}
    }
}
