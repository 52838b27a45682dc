//! Values that an optimiser leaves stale or describes wrongly are right or unknown.

use std::fs;

use crate::support::{Scratch, installed, test_target};

/// Each condition beside `source` is true, so one that fails has read a wrong value.
fn check(compiler: &str, source: &str, flags: &[&str]) {
    let (scratch, source) = (Scratch::new(), test_target("conditions").join(source));
    let requirements = fs::read_to_string(source.with_extension("req.toml")).unwrap();
    let program = scratch.compile(compiler, &source, flags);
    let verified = scratch.verify(&program, &requirements, &[]);
    let is_optimised = flags.iter().any(|flag| flag.starts_with("-O"));
    for requirement in verified.report["requirements"].as_array().unwrap() {
        let (id, verdict) = (requirement["id"].as_str().unwrap(), &requirement["verdict"]);
        let may_be_unknown = is_optimised && !id.starts_with("kept");
        assert!(
            verdict == "passed" || verdict == "unknown" && may_be_unknown,
            "{id} is {verdict} with {compiler} {flags:?}:\n{}",
            verified.output.stderr
        );
    }
}

fn check_c(compiler: &str, flags: &[&str]) {
    let other = test_target("conditions/misled_other.c");
    if installed(compiler) {
        check(compiler, "misled.c", &[flags, &[other.to_str().unwrap()]].concat());
    }
}

#[test]
fn all_conditions_hold_unoptimised() {
    check_c("gcc", &[]);
    check("rustc", "folded.rs", &[]);
}

#[test]
fn gcc_gives_no_wrong_value() {
    check_c("gcc", &["-O2"]);
    check_c("gcc", &["-O2", "-flto"]);
    check_c("gcc-15", &["-Os", "-flto"]);
}

#[test]
fn clang_gives_no_wrong_value() {
    check_c("clang", &["-O2"]);
    check_c("clang", &["-O2", "-flto"]);
    check_c("clang-22", &["-O2"]);
}

#[test]
fn rustc_gives_no_wrong_value() {
    check("rustc", "folded.rs", &["-O"]);
}
