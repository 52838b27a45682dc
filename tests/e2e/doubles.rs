//! Contracts on interfaces, queries, protocols, mocks and stubs, on running programs.

use std::fs;
use std::process::{Command, Stdio};

use crate::support::{Running, Scratch, Verified, installed, test_target, verify_fixture};

/// Like `verify_fixture`, for a program whose output the stubs change.
fn stubbed(compiler: &str, source: &str, flags: &[&str]) -> (Verified, String) {
    let (scratch, source) = (Scratch::new(), test_target(source));
    let requirements = fs::read_to_string(source.with_extension("req.toml")).unwrap();
    (scratch.verify(&scratch.compile(compiler, &source, flags), &requirements, &[]), requirements)
}

const STUBBED_OUTPUT: &str = "10 20, -10 -20, 10 20, 0.25 2 0 1 1 7 1 4\n";

fn stubs_return_each_kind_of_value(compiler: &str) {
    let (verified, requirements) = stubbed(compiler, "interfaces/stubs.c", &[]);
    assert_eq!(verified.output.stdout, STUBBED_OUTPUT, "{}", verified.output.stderr);
    verified.assert_as_commented(&requirements);
    let sensor = &verified.report["stubs"][0];
    assert_eq!((sensor["calls"].as_u64(), sensor["stubbed"].as_u64()), (Some(6), Some(2)));
}
each_compiler!(stubs_return_each_kind_of_value: gcc, clang);

#[test]
fn stubs_work_in_optimised_code() {
    if !installed("clang") {
        return;
    }
    let (verified, _) = stubbed("clang", "interfaces/stubs.c", &["-O2"]);
    assert_eq!(verified.output.stdout, STUBBED_OUTPUT, "{}", verified.output.stderr);
}

#[test]
fn a_stub_that_callers_cannot_notice_or_survive_is_refused() {
    if !installed("clang") {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile("clang", &test_target("interfaces/foreseen.c"), &["-O2"]);
    for (function, change, refusal) in [
        ("is_ready", "returns = '0'", Some("always the same")),
        ("checked", "returns = 'null'", Some("always the same")),
        ("logged", "set = { value = '1' }", Some("goes on with its own copy")),
        ("scaled", "set = { value = '1' }", None),
        ("give_up", "returns = '()'", Some("never to return")),
        ("spin", "returns = '()'", Some("never returns")),
        ("poll_device", "returns = '0'", None),
        ("level", "returns = '-1'", Some("the results that it can have")),
        ("fetch", "returns = '()'", Some("what it always writes")),
        ("fetch", "returns = '()', set = { '*out' = '1' }", None),
        ("poll_device", "set = { mode = '1' }", Some("does not write there")),
        ("poll_device", "set = { polls = '1' }", None),
    ] {
        scratch.write("a.req.toml", format!("stub = {{ in = '{function}', {change} }}"));
        let output = scratch.reqprobe(&["check", program.to_str().unwrap()]);
        assert_eq!(output.status == Some(2), refusal.is_some(), "{output:?}");
        assert!(output.stderr.contains(refusal.unwrap_or_default()), "{output:?}");
    }
}

#[test]
fn stubs_and_mocks_return_options_and_results() {
    let (verified, requirements) = stubbed("rustc", "interfaces/results.rs", &[]);
    assert_eq!(
        verified.output.stdout, "None Some(2) Err(Broken) Ok(9) Err(Busy)\n",
        "{}",
        verified.output.stderr
    );
    verified.assert_as_commented(&requirements);
}

fn overrides_and_queries(compiler: &str) {
    let verified = verify_fixture(compiler, "interfaces/shapes.cpp", &[]);
    for part in ["negative values are refused", "Leaky::put", "SIGSEGV", "threw", "did not return"]
    {
        assert!(verified.output.stderr.contains(part), "no {part}:\n{}", verified.output.stderr);
    }
}
each_compiler!(overrides_and_queries: gxx, clangxx);

#[test]
fn objects_are_followed_by_steps_protocols_and_mocks() {
    verify_fixture("gcc", "interfaces/valves.c", &[]);
}

#[test]
fn a_change_that_cannot_be_made_is_refused_before_the_run() {
    let scratch = Scratch::new();
    let source = "static inline __attribute__((always_inline)) int twice(int n) { return 2 * n; }
        int one(void) { return 1; }
        int main(int count, char **words) { return twice(count) + one(); }";
    scratch.compile("gcc", &scratch.write("small.c", source), &[]);
    scratch.write("a.req.toml", "stub = [\n{ in = \"twice\", returns = \"1\" },\n{ in = \"one\", returns = '\"text\"' },\n]");
    let output = scratch.reqprobe(&["run", "./small"]);
    assert_eq!(output.status, Some(2));
    assert!(
        ["inlined", "a.req.toml:2", "a.req.toml:3"].iter().all(|part| output.stderr.contains(part)),
        "{}",
        output.stderr
    );
}

#[test]
fn a_process_that_we_did_not_start_is_changed_only_when_allowed() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("login/login.c"), &[]);
    let mut process =
        Running::start(Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()));
    std::io::Read::read_exact(process.0.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    scratch
        .write("a.req.toml", "stub = [{ in = \"database_verify\", returns = \"REPLY_ACCEPTED\" }]");
    let pid = process.pid().to_string();

    let refused = scratch.reqprobe(&["attach", &pid]);
    assert!(
        refused.status == Some(2) && refused.stderr.contains("--allow-changes"),
        "{}",
        refused.stderr
    );
    let allowed = scratch.reqprobe(&["attach", "--allow-changes", "--timeout", "10ms", &pid]);
    assert!(
        allowed.status == Some(1) && allowed.stderr.contains("database_verify"),
        "{}",
        allowed.stderr
    );
}
