//! Links that survive edits: the candidates of `reqprobe check`, and `--fix`.

use std::fs::{self, File};

use crate::models::expect;
use crate::support::{Output, Scratch, installed, test_target};

const FILE: &str = "login.req.toml";
const STEP: &str = "[[requirement]]\nid = \"A\"\n[[requirement.contract]]\n";

/// The login program after `edits` to its source, with these requirements.
fn edited(edits: &[(&str, &str)], requirements: &str) -> Option<Scratch> {
    let scratch = installed("gcc").then(Scratch::new)?;
    let source = fs::read_to_string(test_target("login/login.c")).unwrap();
    let source = edits.iter().fold(source, |source, (old, new)| {
        assert!(source.contains(old), "login.c has no {old}");
        source.replace(old, new)
    });
    scratch.compile("gcc", &scratch.write("login.c", source), &[]);
    scratch.write(FILE, requirements);
    Some(scratch)
}

fn fix(scratch: &Scratch, answers: &str) -> Output {
    let answers = File::open(scratch.write("answers", answers)).unwrap();
    scratch.execute(scratch.reqprobe_command().args(["check", "--fix", "login"]).stdin(answers))
}

/// Fixing with the first candidate each time must replace `old` by `new`, and nothing else.
#[track_caller]
fn assert_fixed(edits: &[(&str, &str)], keys: &str, old: &str, new: &str) {
    let before = format!("{STEP}{keys}\n");
    let Some(scratch) = edited(edits, &before) else { return };
    let output = fix(&scratch, "y\n");
    assert_eq!(scratch.read(FILE), before.replace(old, new), "{}", output.stderr);
    assert_eq!(output.status, Some(0), "{}", output.stderr);
}

#[test]
fn a_renamed_function_is_found_by_its_name() {
    let renamed = [("refuse_login", "refuse_this_login")];
    assert_fixed(
        &renamed,
        "# Why.\nin = \"refuse_login\"   # here",
        "refuse_login",
        "refuse_this_login",
    );
}

#[test]
fn a_function_with_a_wholly_new_name_is_found_by_its_statement_or_its_conditions() {
    let keys = "in = \"login_button_action\"\nat = \"ui->attempts++\"";
    assert_fixed(&[("login_button_action", "submit")], keys, "login_button_action", "submit");
    let keys = "in = \"draw_box\"\npre = \"icon != 0\"";
    assert_fixed(&[("draw_box", "paint")], keys, "draw_box", "paint");
}

#[test]
fn a_statement_is_found_after_its_text_and_its_function_changed() {
    let keys = "in = \"login_button_action\"\nat = \"refuse_login(ui)\"";
    assert_fixed(&[("refuse_login", "deny_login")], keys, "refuse_login", "deny_login");
    assert_fixed(&[("login", "logon")], keys, "login", "logon");
}

#[test]
fn a_statement_is_found_in_the_function_that_it_moved_to() {
    let moved = [
        ("    ui->attempts++;\n", ""),
        ("    ui->error_box.visible = true;", "    ui->attempts++;"),
    ];
    let keys = "in = \"login_button_action\"\nat = \"ui->attempts++\"";
    assert_fixed(&moved, keys, "login_button_action", "refuse_login");
}

#[test]
fn a_statement_that_is_now_there_twice_offers_both() {
    let keys = "in = \"login_button_action\"\nat = \"ui->attempts++\"\n";
    let twice = [("    ui->attempts++;\n", "    ui->attempts++;\n    ui->attempts++;\n")];
    let Some(scratch) = edited(&twice, &format!("{STEP}{keys}")) else { return };
    assert_eq!(fix(&scratch, "2\n").status, Some(0));
    assert_eq!(scratch.read(FILE), format!("{STEP}{keys}nth = 2\n"));
}

#[test]
fn nothing_is_rewritten_without_a_yes_and_one_yes_serves_every_use() {
    let step = "{ in = \"login_button_action\", at = \"accept_login(ui)\" }";
    let before =
        format!("[[requirement]]\nid = \"A\"\nverification = [{{ step = [{step}, {step}] }}]\n");
    let Some(scratch) = edited(&[("login_button_action", "submit")], &before) else { return };
    expect(&scratch, &["check", "login"], 2, &["may now be `accept_login(ui)` in submit", "--fix"]);
    for answers in ["", "\n", "n\n", "7\ny\n"] {
        assert_eq!(fix(&scratch, answers).status, Some(2));
        assert_eq!(scratch.read(FILE), before);
    }
    assert_eq!(fix(&scratch, "y\n").status, Some(0));
    assert_eq!(scratch.read(FILE), before.replace("login_button_action", "submit"));
}

#[test]
fn nothing_is_offered_where_nothing_is_near() {
    let before = format!("{STEP}in = \"calibrate_gyro\"\n");
    let Some(scratch) = edited(&[], &before) else { return };
    let output = fix(&scratch, "y\n");
    assert!(output.status == Some(2) && !output.stderr.contains("Rewrite"), "{}", output.stderr);
    assert_eq!(scratch.read(FILE), before);
}
