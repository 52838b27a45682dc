//! A parent's verdict is the same in every output, and agrees with the exit status.

use std::time::Duration;

use reqprobe::{Setup, Verdict};
use serde_json::{Value, json};

use crate::models::expect;
use crate::support::Scratch;

const SOURCE: &str = "#include <stdio.h>
void start(void) {}
void stop(void) {}
int main(int count, char **words) {
    if (count != 2) start();
    if (count != 3) stop();
    getchar();
}";

const FILE: &str = "
[[requirement]]
id = 'START'
parents = 'SYS'
verification.step.in = 'start'
[[requirement]]
id = 'SYS'
[[requirement]]
id = 'STOP'
parents = ['SYS']
verification.step.in = 'stop'
";

const UNLINKED: &str = "[[requirement]]\nid = 'LOG'\nparents = 'SYS'\n";

fn program() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("gcc", &scratch.write("p.c", SOURCE), &[]);
    scratch.write("p.req.toml", FILE);
    scratch
}

fn parent(scratch: &Scratch, file: &str) -> Value {
    let report: Value = serde_json::from_str(&scratch.read(file)).unwrap();
    report["requirements"].as_array().unwrap().iter().find(|it| it["id"] == "SYS").unwrap().clone()
}

#[test]
fn an_unlinked_part_beside_passed_ones_is_red_everywhere() {
    let scratch = program();
    expect(
        &scratch,
        &["run", "--json", "whole.json", "--", "./p"],
        0,
        &["passed    SYS\npassed      START\n"],
    );

    scratch.write("log.req.toml", UNLINKED);
    let why = "parts that did not pass: LOG (unlinked)";
    expect(&scratch, &["run", "--json", "run.json", "--", "./p"], 1, &["pending   SYS\n", why]);
    assert_eq!(
        parent(&scratch, "run.json")["children"][0],
        json!({ "id": "LOG", "verdict": "unlinked" })
    );
    let outputs =
        ["--junit", "junit", "--lobster", "lobster", "--html", "html", "--reqif", "out.reqif"];
    expect(&scratch, &[&["report", "run.json"][..], &outputs].concat(), 1, &[why]);
    for (file, words) in [
        ("junit", format!("<failure type=\"pending\" message=\"{why}\">")),
        ("junit", "tests=\"4\" failures=\"1\"".to_owned()),
        ("lobster", format!("\"pending: {why}\"")),
        ("html", "<tbody class=\"pending\" data-id=\"SYS\">".to_owned()),
        ("out.reqif", "<ENUM-VALUE-REF>_reqprobe-pending<".to_owned()),
    ] {
        assert!(scratch.read(file).contains(&words), "no `{words}` in:\n{}", scratch.read(file));
    }
    expect(
        &scratch,
        &["diff", "whole.json", "run.json"],
        0,
        &["SYS: passed -> pending", "part of: SYS"],
    );
    expect(
        &scratch,
        &["list"],
        0,
        &["(1 of 3 parts unlinked)", "\n  STOP", "3 linked, 1 unlinked"],
    );

    expect(&scratch, &["import", "out.reqif", "-o", "back/b.req.toml"], 0, &["4 added"]);
    assert_eq!(scratch.read("back/b.req.toml").matches("\nparents = [\"SYS\"]").count(), 3);
}

#[test]
fn a_parent_is_judged_by_all_its_parts_in_one_run_or_several() {
    let scratch = program();
    expect(
        &scratch,
        &["run", "--only", "SYS", "--json", "1.json", "--", "./p", "a"],
        1,
        &["START (pending)"],
    );
    expect(&scratch, &["run", "--json", "2.json", "--", "./p", "a", "b"], 1, &["STOP (pending)"]);
    expect(&scratch, &["run", "--only", "STOP", "--", "./p", "a"], 0, &["1 requirement: 1 passed"]);
    expect(&scratch, &["report", "1.json", "2.json", "--json", "both.json"], 0, &["3 passed"]);
    assert_eq!(parent(&scratch, "both.json")["verdict"], "passed");
}

#[test]
fn a_session_can_wait_for_a_parent() {
    let scratch = program();
    let mut session =
        Setup::new(scratch.path("p.req.toml")).launch(&scratch.command(scratch.path("p"))).unwrap();
    session.wait_for("SYS", Verdict::Passed, Duration::from_secs(60)).unwrap();
    session.finish().unwrap().assert_verdict("SYS", Verdict::Passed);
}
