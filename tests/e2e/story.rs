//! The login story of the manual, from the Capella model to the evidence and through a change.

use std::fs::{self, File};

use serde_json::Value;

use crate::models::{edit, expect};
use crate::support::{Scratch, installed, test_target};

const IMPORT: [&str; 6] =
    ["import", "model", "--component", "Authentication App", "-o", "auth.req.toml"];

/// The TOML in the manual's story that links the Error exchange.
fn link_in_manual() -> &'static str {
    let manual = include_str!("../../docs/models.md");
    let start = manual.find("[[requirement.verification]]").unwrap();
    manual[start..].split("```").next().unwrap()
}

#[test]
fn from_the_model_to_the_evidence_and_through_a_change() {
    if !installed("gcc") {
        return;
    }
    let scratch = Scratch::new();
    scratch
        .write("model/login.capella", fs::read(test_target("login/model/login.capella")).unwrap());
    scratch.compile("gcc", &test_target("login/login.c"), &[]);
    let run = |saved: &str| {
        let session = File::open(test_target("login/session.txt")).unwrap();
        let arguments = ["run", "--json", saved, "--html", "report.html", "--", "./login"];
        let output = scratch.execute(scratch.reqprobe_command().args(arguments).stdin(session));
        assert_eq!(output.status, Some(0), "{}", output.stderr);
        serde_json::from_str::<Value>(&scratch.read(saved)).unwrap()["requirements"][2].clone()
    };

    expect(&scratch, &IMPORT, 0, &["3 added"]);
    scratch.write("auth.req.toml", scratch.read("auth.req.toml") + "\n" + link_in_manual());
    let error = run("before.json");
    let id = error["id"].as_str().unwrap();
    assert_eq!(error["title"], "The Database App shall transmit Error to the Authentication App");
    assert_eq!(error["verdict"], "passed");
    let page = scratch.read("report.html");
    assert!(page.contains(error["source"]["element"].as_str().unwrap()));
    assert!(page.contains("<mark>refuse_login(ui)"));

    edit(&scratch, "model/login.capella", "name=\"Error\"", "name=\"Rejection\"");
    let wording =
        ["- The Database App shall transmit Error", "+ The Database App shall transmit Rejection"];
    expect(&scratch, &["diff", ".", "model"], 0, &[id, wording[0], wording[1], "refuse_login(ui)"]);
    expect(&scratch, &IMPORT, 0, &[id, wording[0], wording[1], "1 suspect"]);
    assert_eq!(run("after.json")["suspect"]["reason"], "changed");
    assert!(scratch.read("report.html").contains("The model changed this requirement"));

    expect(&scratch, &["accept", id], 0, &["accepted"]);
    let accepted = run("accepted.json");
    assert!(
        accepted["title"].as_str().unwrap().contains("Rejection") && accepted["suspect"].is_null()
    );
    assert!(scratch.read("auth.req.toml").ends_with(link_in_manual()));
}
