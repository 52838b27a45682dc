//! AArch64 Linux, as the host and behind `gdbserver`. `.ci/aarch64` builds reqprobe for it and runs these.

mod guest;

use std::fs;

use self::guest::{OLD_CPU, Way};
use crate::support::{Scratch, Verified, test_target};

/// Verifies the `.req.toml` beside a source, with `more` requirements, and checks their comments.
fn verify(
    way: Way,
    cpu: Option<&str>,
    (compiler, source): (&str, &str),
    flags: &[&str],
    more: &str,
) -> Verified {
    let (scratch, source) = (Scratch::new(), test_target(source));
    let requirements =
        more.to_owned() + &fs::read_to_string(source.with_extension("req.toml")).unwrap();
    let program = guest::compile(&scratch, compiler, &source, flags);
    let verified = guest::verify(&scratch, way, cpu, &program, &requirements);
    verified.assert_as_commented(&requirements);
    verified
}

/// A GDB server calls no function.
const QUERY: &str = r#"
queries = ["distance"]

[[requirement]]
id = "query" # passed
contract = { in = "turn", post = "distance($result) == 3" }
"#;

#[test]
#[ignore = "needs the guest that .ci/aarch64 prepares"]
fn calls_are_followed_with_signed_return_addresses() {
    for (way, compiler, more) in [(Way::Native, "gcc", QUERY), (Way::Remote, "clang", "")] {
        let run = verify(
            way,
            None,
            (compiler, "aarch64/calls.c"),
            &["-mbranch-protection=standard"],
            more,
        );
        assert_eq!(run.output.stdout, "3 9 924 42\n");
    }
}

#[test]
#[ignore = "needs the guest that .ci/aarch64 prepares"]
fn exclusive_updates_are_watched_and_come_to_an_end() {
    for (way, cpu, atomics) in [
        (Way::Native, Some(OLD_CPU), "-mno-outline-atomics"),
        (Way::Remote, Some(OLD_CPU), "-mno-outline-atomics"),
        (Way::Remote, None, "-march=armv8.1-a"),
    ] {
        let run = verify(way, cpu, ("gcc", "aarch64/atomics.c"), &[atomics], "");
        assert_eq!(run.output.stdout, "41 tickets, 1 0 1, owner 3\n");
    }
}

#[test]
#[ignore = "needs the guest that .ci/aarch64 prepares"]
fn exceptions_and_panics_are_followed() {
    verify(Way::Native, Some(OLD_CPU), ("g++", "exits/exceptions.cpp"), &[], "");
    verify(Way::Remote, Some(OLD_CPU), ("rustc", "exits/panics.rs"), &[], "");
}

#[test]
#[ignore = "needs the guest that .ci/aarch64 prepares"]
fn a_server_s_threads_signals_and_children_are_followed() {
    let run = verify(Way::Remote, Some(OLD_CPU), ("gcc", "served/busy.c"), &[], "");
    assert_eq!(run.output.stdout, "total 106, sensor 42\n");
}

/// The sleeper's calls are interrupted by an attach, by a detach, and by the death of the tracer.
#[test]
#[ignore = "needs the guest that .ci/aarch64 prepares"]
fn an_attached_process_goes_on_as_it_was() {
    let scratch = Scratch::new();
    guest::compile(&scratch, "gcc", &test_target("aarch64/sleeper.c"), &[]);
    let output =
        scratch.execute(guest::command(&scratch, Some(OLD_CPU)).arg(test_target("aarch64/attach")));
    assert_eq!(output.status, Some(0), "{}", output.stdout);
}
