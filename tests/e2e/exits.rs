//! However the code leaves a node, its end is judged once.

use crate::support::{installed, verify_fixture};

fn returns_gotos_and_long_jumps(compiler: &str) {
    verify_fixture(compiler, "exits/jumps.c", &[]);
}
each_compiler!(returns_gotos_and_long_jumps: gcc, clang);

#[test]
fn long_jumps_in_a_static_program_with_dwarf_4() {
    verify_fixture("gcc", "exits/jumps.c", &["-static", "-gdwarf-4"]);
}

fn exceptions(compiler: &str) {
    verify_fixture(compiler, "exits/exceptions.cpp", &[]);
}
each_compiler!(exceptions: gxx, clangxx);

#[test]
fn exceptions_in_a_static_program() {
    if !installed("g++") {
        return;
    }
    verify_fixture("g++", "exits/exceptions.cpp", &["-static"]);
}

#[test]
fn panics() {
    verify_fixture("rustc", "exits/panics.rs", &[]);
}

#[test]
fn a_suspended_coroutine_is_followed_or_unknown() {
    verify_fixture("gcc", "exits/coroutines.c", &[]);
}

fn tail_calls(compiler: &str) {
    let verified = verify_fixture(compiler, "exits/tail.c", &["-O2"]);
    assert_eq!(verified.step("left-when-the-last-one-returns")["optimised"], true);
}
each_compiler!(tail_calls: gcc, clang);
