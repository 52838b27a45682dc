//! `reqprobe import`, `accept` and `diff`.

use std::fs;

use serde_json::{Value, json};

use crate::exports::door_run;
use crate::support::{Scratch, installed, test_target};

const LINK: &str = "\n[[requirement.contract]]\nin = \"close_door\"\npre = \"clear\"\n";

/// Runs `reqprobe`, which must end with `status` and print each of `words`.
#[track_caller]
pub fn expect(scratch: &Scratch, arguments: &[&str], status: i32, words: &[&str]) {
    let output = scratch.reqprobe(arguments);
    let text = output.stdout + &output.stderr;
    assert_eq!(output.status, Some(status), "{text}");
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in:\n{text}");
}

pub fn edit(scratch: &Scratch, name: &str, old: &str, new: &str) {
    let text = scratch.read(name);
    assert!(text.contains(old), "{name} has no {old}");
    scratch.write(name, text.replace(old, new));
}

/// The door's requirements in `spec/`, the last of them linked, with their document in `old.reqif`.
/// `new.reqif` rewords that last one.
fn door() -> Scratch {
    let scratch = Scratch::new();
    let document = fs::read_to_string(test_target("models/door.reqif")).unwrap();
    scratch.write("new.reqif", document.replace("-20 °C", "-40 °C"));
    scratch.write("old.reqif", document);
    expect(&scratch, &["import", "old.reqif", "-o", "spec/door.req.toml"], 0, &["3 added"]);
    scratch.write("spec/door.req.toml", scratch.read("spec/door.req.toml") + LINK);
    scratch
}

/// Each changed requirement's id and changes.
fn changes(scratch: &Scratch, old: &str, new: &str) -> Value {
    expect(scratch, &["diff", old, new, "--json", "diff.json"], 0, &[]);
    let diff: Value = serde_json::from_str(&scratch.read("diff.json")).unwrap();
    diff["requirements"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["id"], it["changes"]]))
        .collect()
}

#[test]
fn a_failed_import_leaves_the_output_untouched() {
    let scratch = door();
    let before = scratch.read("spec/door.req.toml");
    scratch.write("cut.reqif", &scratch.read("new.reqif").as_bytes()[..900]);
    expect(
        &scratch,
        &["import", "cut.reqif", "-o", "spec/door.req.toml"],
        2,
        &["cut.reqif:15", "truncated"],
    );
    assert_eq!(scratch.read("spec/door.req.toml"), before);

    let pump = test_target("models/pump");
    let nothing = ["import", pump.to_str().unwrap(), "-o", "no.req.toml", "--layer", "sa"];
    expect(&scratch, &nothing, 2, &["la: functional exchanges: 2, requirements: 2"]);
    assert!(!scratch.path("no.req.toml").exists());
}

#[test]
fn an_output_that_is_no_requirement_file_is_refused() {
    let scratch = door();
    for content in ["[package]\nname = \"x\"\n", "[[requirement]\n", "requirement = 3\n"] {
        scratch.write("other.toml", content);
        expect(&scratch, &["import", "old.reqif", "-o", "other.toml"], 2, &["other.toml:1"]);
        assert_eq!(scratch.read("other.toml"), content);
    }
}

#[test]
fn accept_takes_all_of_its_ids_or_none() {
    let scratch = door();
    edit(&scratch, "new.reqif", "within 2 s", "within 1 s");
    expect(&scratch, &["import", "new.reqif", "-o", "spec/door.req.toml"], 0, &["2 suspect"]);
    expect(&scratch, &["accept", "DOOR-1", "DOOR-3"], 2, &["`DOOR-3`", "did you mean"]);
    expect(
        &scratch,
        &["accept", "DOOR-1", "DOOR-2"],
        0,
        &["accepted DOOR-1", "DOOR-2 is not suspect"],
    );
    expect(&scratch, &["accept", "--all"], 0, &["+ The door shall work at -40 °C."]);
    expect(&scratch, &["accept", "--all"], 0, &["no requirement is suspect"]);
}

#[test]
fn a_change_between_models_names_the_code_that_it_touches() {
    let scratch = door();
    let words = [
        "- The door shall work at -20",
        "+ The door shall work at -40",
        "close_door",
        "2 unchanged",
    ];
    expect(&scratch, &["diff", "old.reqif", "new.reqif", "--exit-code"], 1, &words);
    expect(&scratch, &["diff", "spec", "new.reqif"], 0, &words);
    edit(&scratch, "spec/door.req.toml", "\"Opening\"", "\"My words\"");
    scratch.write("spec/more.req.toml", "[[requirement]]\nid = \"OWN-1\"\n");
    expect(&scratch, &["diff", "spec", "old.reqif", "--exit-code"], 0, &["3 unchanged"]);
}

#[test]
fn files_differ_in_ids_wording_and_links() {
    let scratch = Scratch::new();
    let file = |requirements: &[&str]| {
        format!("[[requirement]]\n{}", requirements.join("\n[[requirement]]\n"))
    };
    let linked = format!("id = 'D'{LINK}");
    scratch.write(
        "a.req.toml",
        file(&["id = 'A'", "id = 'B'", "id = 'C'\nsource.element = 'c'", &linked, "id = 'E'"]),
    );
    let relinked = linked.replace("clear", "!blocked");
    scratch.write(
        "b.req.toml",
        file(&[
            "id = 'B'\ntitle = 'b'",
            "id = 'C2'\nsource.element = 'c'",
            &relinked,
            "id = 'E'",
            "id = 'F'",
        ]),
    );
    let expected = json!([
        ["B", ["reworded"]],
        ["C2", ["renamed"]],
        ["D", ["relinked"]],
        ["F", ["added"]],
        ["A", ["removed"]]
    ]);
    assert_eq!(changes(&scratch, "a.req.toml", "b.req.toml"), expected);
}

#[test]
fn runs_differ_in_verdicts() {
    let (scratch, mut run) = (Scratch::new(), door_run());
    scratch.write("a.json", run.to_string());
    run["requirements"][3]["verdict"] = json!("passed");
    scratch.write("b.json", run.to_string());
    assert_eq!(changes(&scratch, "a.json", "b.json"), json!([["DOOR-4", ["verdict"]]]));
    expect(
        &scratch,
        &["diff", "a.json", "b.json"],
        0,
        &["DOOR-4: pending -> passed", "report_jam"],
    );
}

#[test]
fn every_format_is_imported_again_compared_and_accepted() {
    let strictdoc = "[DOCUMENT]\nTITLE: T\n\n[REQUIREMENT]\nUID: A\nSTATEMENT: Stop.\n\n[REQUIREMENT]\nUID: B\n\
        STATEMENT: In 2 s.\nRELATIONS:\n- TYPE: Parent\n  VALUE: OUT-1\n";
    let needs = json!({ "versions": { "": { "needs": {
        "A": { "content": "Stop." }, "B": { "content": "In 2 s.", "links": ["OUT-1"] },
    } } } });
    for (model, file, text) in [
        ("t.csv", "t.csv", "ID;Text;Parent\nA;Stop.;\nB;In 2 s.;OUT-1\n"),
        ("docs", "docs/parts/t.sdoc", strictdoc),
        ("export.json", "export.json", &needs.to_string()),
    ] {
        let scratch = Scratch::new();
        let import = ["import", model, "-o", "t.req.toml"];
        scratch.write(file, text);
        scratch.write(&format!("old/{file}"), text);
        expect(&scratch, &import, 0, &["2 added"]);
        expect(&scratch, &["list"], 0, &["no requirement has the id `OUT-1`"]);
        expect(&scratch, &["diff", ".", model, "--exit-code"], 0, &["2 unchanged"]);

        scratch.write(file, text.replace("2 s", "1 s").replace("OUT-1", "A"));
        for old in [".", &format!("old/{model}")] {
            assert_eq!(changes(&scratch, old, model), json!([["B", ["reworded", "reparented"]]]));
            expect(&scratch, &["diff", old, model], 0, &["- part of: OUT-1", "+ part of: A"]);
        }
        expect(&scratch, &import, 0, &["1 suspect", "moved B: now a part of A"]);
        expect(&scratch, &["accept", "B"], 0, &["+ In 1 s."]);
        expect(&scratch, &["diff", ".", model, "--exit-code"], 0, &["2 unchanged"]);
    }
}

#[test]
fn a_parent_is_found_in_a_file_beside_the_output() {
    let scratch = Scratch::new();
    let needs = json!({ "A": { "type": "req", "title": "a" }, "B": { "type": "spec", "title": "b", "links": ["A"] } });
    scratch.write("needs.json", json!({ "versions": { "": { "needs": needs } } }).to_string());
    let lower = ["import", "needs.json", "--type", "spec", "-o", "spec/lower.req.toml"];
    expect(&scratch, &lower, 0, &["1 added", "left out: 1"]);
    let upper = [
        "import",
        "needs.json",
        "--type",
        "req",
        "--id-prefix",
        "SYS-",
        "-o",
        "spec/upper.req.toml",
    ];
    expect(&scratch, &upper, 0, &["1 added"]);
    expect(&scratch, &lower, 0, &["moved B: now a part of SYS-A"]);
}

#[test]
fn git_revisions_stand_for_their_files_and_models() {
    if !installed("git") {
        return;
    }
    let scratch = door();
    let git = |arguments: &[&str]| {
        let mut command = scratch.command("git");
        command.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
        let output = scratch.execute(command.env("GIT_CONFIG_GLOBAL", "/dev/null").args(arguments));
        assert_eq!(output.status, Some(0), "{}", output.stderr);
    };
    git(&["init"]);
    git(&["commit", "--allow-empty", "-m", "Nothing"]);
    git(&["add", "spec", "old.reqif"]);
    git(&["commit", "-m", "Import"]);
    scratch.write("old.reqif", scratch.read("new.reqif"));
    expect(&scratch, &["import", "old.reqif", "-o", "spec/door.req.toml"], 0, &["1 suspect"]);

    expect(&scratch, &["diff", "HEAD~1", "HEAD"], 0, &["3 added"]);
    expect(&scratch, &["diff", "HEAD", "."], 0, &["reworded, suspect (changed)", "close_door"]);
    expect(&scratch, &["diff", "HEAD:spec/door.req.toml", "spec"], 0, &["1 reworded"]);
    expect(&scratch, &["diff", "HEAD:old.reqif", "old.reqif"], 0, &["1 reworded"]);
    expect(
        &scratch,
        &["diff", "HEAD:gone", "no-branch"],
        2,
        &["at gone", "`no-branch` is neither"],
    );
}
