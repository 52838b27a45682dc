use reqprobe_requirements::report::Report;
use serde_json::{Value, json};

use super::render;

fn report(requirements: Value) -> Report {
    let target = json!({ "program": "login", "end": "exited", "status": 0 });
    serde_json::from_value(json!({ "version": 1, "target": target, "requirements": requirements }))
        .unwrap()
}

#[test]
fn tells_why_for_all_that_did_not_pass() {
    let failure = |execution: u32| {
        json!({
            "condition": "post", "text": "$result == a + b", "outcome": "false", "failure": true,
            "values": { "$result": "10", "a + b": "15" }, "message": "add is exact", "execution": execution,
            "function": "Capped::add", "thread": "main", "location": "add.rs:19:5",
            "source_line": "    fn add(&self, a: i32, b: i32) -> i32 {",
            "backtrace": [
                { "function": "Capped::add", "file": "/src/add.rs", "line": 19 },
                { "function": "add::main", "file": "/src/add.rs", "line": 28 },
                { "function": "_start" },
            ],
        })
    };
    let report = report(json!([
        { "id": "A-1", "title": "It retries", "verdict": "passed",
          "verifications": [{ "kind": "steps", "verdict": "passed", "failures": 1 }] },
        { "id": "A-2", "title": "Sums are exact", "verdict": "failed", "verifications": [
            { "kind": "contract", "verdict": "failed", "failures": 2, "written": { "file": "a.req.toml", "line": 7 },
              "steps": [{ "node": { "in": "Adder::add" }, "verdict": "failed", "entered": 6, "failures": 2,
                          "evidence": [failure(5), failure(6)] }] }] },
        { "id": "A-30", "verdict": "pending", "verifications": [
            { "kind": "steps", "name": "lock-out", "verdict": "pending", "steps": [
                { "node": { "in": "refuse" }, "verdict": "passed", "entered": 1 },
                { "node": { "in": "lock" }, "verdict": "pending", "waiting_for": "lock to be entered" },
                { "node": { "in": "alert" }, "verdict": "pending" },
                { "node": { "in": "f", "at": "n++" }, "verdict": "unknown", "reason": "it has no code\nbuild with -O0",
                  "location": "f.c:3:5", "source_line": "\tn++;" }] }] },
        { "id": "A-4", "title": "Not yet", "verdict": "unlinked" },
    ]));
    let expected = "\
passed    A-1   It retries  (after 1 failure)

failed    A-2   Sums are exact
  failed    contract on Adder::add  entered 6 times, 2 failures  a.req.toml:7
            add.rs:19:5  fn add(&self, a: i32, b: i32) -> i32 {
            add is exact
            post is false: $result == a + b
              $result = 10
              a + b   = 15
            in Capped::add, execution 5, thread main
              Capped::add  add.rs:19
              add::main    add.rs:28
            and 1 more failure

pending   A-30
  pending   steps: lock-out
    passed    step 1: refuse  entered 1 time
    pending   step 2: lock
              waits for lock to be entered
    unknown   step 4: `n++` in f
              f.c:3:5  n++;
              it has no code
              build with -O0

unlinked  A-4   Not yet

login exited with status 0
4 requirements: 1 passed, 1 failed, 1 pending, 1 unlinked
";
    assert_eq!(render(&report, false), expected);
}

#[test]
fn text_from_files_cannot_steer_the_terminal() {
    let report =
        report(json!([{ "id": "\u{1b}[2J", "title": "a\rpassed", "verdict": "unlinked" }]));
    let text = render(&report, false);
    assert!(!text.contains(['\u{1b}', '\r']) && text.contains("nothing was verified"), "{text}");
}
