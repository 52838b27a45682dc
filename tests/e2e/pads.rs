//! Conditions that are checked inside the target give what breakpoints give.

use std::fs;

use crate::support::{Scratch, Verified, probes, test_target, verify_fixture};

fn has_pad(verified: &Verified, id: &str) -> bool {
    verified.step(id)["notes"].to_string().contains("by a pad")
}

/// Runs a fixture whose every requirement must get a pad, unless the tests ask for breakpoints.
fn verify_hot(compiler: &str, source: &str, flags: &[&str]) {
    let (scratch, source) = (Scratch::new(), test_target(source));
    let requirements = fs::read_to_string(source.with_extension("req.toml")).unwrap();
    let program = scratch.compile(compiler, &source, flags);
    let alone = scratch.execute(&mut scratch.command(&program)).stdout;
    let with_pads = probes(&[]).is_none_or(|option| option != "--probes=breakpoints");
    let verified = scratch.verify(&program, &requirements, &[]);
    verified.assert_as_commented(&requirements);
    assert_eq!(verified.output.stdout, alone);
    for requirement in verified.report["requirements"].as_array().unwrap() {
        let id = requirement["id"].as_str().unwrap();
        assert_eq!(has_pad(&verified, id), with_pads, "{}", verified.step(id));
    }
}

fn unoptimised(compiler: &str) {
    verify_hot(compiler, "pads/hot.c", &["-lm"]);
}
each_compiler!(unoptimised: gcc, clang);

#[test]
fn optimised() {
    verify_hot("gcc", "pads/hot.c", &["-O2", "-lm"]);
}

fn exceptions(compiler: &str) {
    verify_hot(compiler, "pads/throws.cpp", &[]);
}
each_compiler!(exceptions: gxx, clangxx);

#[test]
fn signals_meet_threads_in_pads() {
    let scratch = Scratch::new();
    let requirements = r#"
        [[requirement]]
        id = "fill"
        [[requirement.contract]]
        in = "fill"
        pre = "level * 2 >= 0"
        post = "gauge.count == old(gauge.count) + amount && $result == level + 1"
    "#;
    for level in ["-O0", "-O1"] {
        let program = scratch.compile("gcc", &test_target("pads/storm.c"), &[level, "-fno-ipa-ra"]);
        let verified = scratch.verify(&program, requirements, &["--probes", "auto"]);
        assert_eq!(verified.output.status, Some(0), "{}", verified.output.stderr);
        assert!(has_pad(&verified, "fill"), "{}", verified.step("fill"));
        for counter in ["entered", "left"] {
            assert_eq!(verified.step("fill")[counter].to_string(), verified.output.stdout.trim());
        }
    }
}

#[test]
fn a_bad_pointer_in_a_pad_costs_the_program_no_handler() {
    verify_fixture("gcc", "pads/guarded.c", &[]);
}

#[test]
fn a_program_that_may_lock_its_memory_gets_no_pad() {
    let scratch = Scratch::new();
    let source = "#include <sys/mman.h>\nvoid hot(int n) {}\n\
        int main(void) { for (int n = 0; n < 200; n++) hot(n); mlockall(MCL_CURRENT); }";
    let program = scratch.compile("gcc", &scratch.write("locks.c", source), &[]);
    let file = "[[requirement]]\nid = 'A'\ncontract = { in = 'hot', pre = 'n >= 0' }";
    let verified = scratch.verify(&program, file, &["--probes", "auto"]);
    assert!(verified.step("A")["notes"].to_string().contains("lock all its memory"));
}

#[test]
fn check_says_which_nodes_can_get_a_pad() {
    let scratch = Scratch::new();
    scratch.compile("gcc", &test_target("pads/hot.c"), &["-lm"]);
    let contracts = r#"{ in = "sign", pre = "n > 0" }, { in = "note", pre = "$calls > 0" }"#;
    scratch
        .write("a.req.toml", format!("requirement = [{{ id = 'a', contract = [{contracts}] }}]"));
    let printed = scratch.reqprobe(&["check", "hot"]).stdout;
    assert!(printed.contains("can get a pad"), "{printed}");
    assert!(printed.contains("at breakpoints, since a condition reads `$calls`"), "{printed}");
}
