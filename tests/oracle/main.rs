//! Conditions, tested on random programs that compute each condition themselves.
//!
//! The quick tests take a few builds from across the matrix. The ignored test `matrix` goes through
//! all of it, one program for each of `REQPROBE_SEEDS=FIRST..END`. `REQPROBE_KEEP=FOLDER` keeps
//! the programs and their requirement files.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[macro_use]
extern crate harness;

#[allow(dead_code, unused_macros, reason = "shared with the end-to-end tests")]
#[path = "../e2e/support.rs"]
mod support;

mod build;
mod conditions;
mod program;
mod rows;
mod tally;
mod values;

use build::Build;
use harness::main;
use tally::Tally;

/// One test for each build: its name, seed, compiler and flags.
macro_rules! quick {
    ($($name:ident: $seed:literal, $compiler:literal, $flags:literal;)+) => {
        $(#[test]
        fn $name() {
            let build = Build::new($seed, $compiler, $flags);
            if support::installed($compiler) {
                let mut tally = Tally::default();
                build.run(&mut tally);
                tally.conclude(90.0);
            }
        })+
    };
}

quick! {
    gcc_with_address_sanitizer: 1, "gcc", "-O0 -fsanitize=address";
    gcc_optimised_and_hardened: 2, "gcc-15", "-O2 -fstack-protector-all -fcf-protection";
    clang_with_entry_hooks: 3, "clang", "-O0 -finstrument-functions";
    clang_with_a_safe_stack: 4, "clang", "-O0 -fsanitize=safe-stack";
    new_clang_with_split_dwarf: 5, "clang-22", "-O0 -gsplit-dwarf";
    new_clang_with_lto: 6, "clang-22", "-O1 -flto";
    libstdcxx: 7, "g++-15", "-O0 -static-libstdc++ -static-libgcc";
    libstdcxx_in_debug_mode: 8, "g++", "-O0 -D_GLIBCXX_DEBUG";
    libcxx: 9, "clang++-22", "-O0 -stdlib=libc++ -static-libstdc++";
    rust: 10, "rustc", "-Copt-level=0";
    optimised_rust: 11, "rustc", "-Copt-level=2";
}

#[test]
fn pads_agree_with_the_program() {
    if support::installed("gcc") {
        let mut tally = Tally::default();
        Build { has_pads: true, ..Build::new(12, "gcc", "-O0") }.run(&mut tally);
        tally.conclude(90.0);
    }
}

fn libraries_agree_with_the_program(compiler: &'static str, flags: &str) {
    if support::installed(compiler) {
        let mut tally = Tally::default();
        Build { has_libraries: true, ..Build::new(13, compiler, flags) }.run(&mut tally);
        tally.conclude(90.0);
    }
}

#[test]
fn types_of_crates() {
    libraries_agree_with_the_program("rustc", "-Copt-level=0");
}

#[test]
fn eigen_and_further_types_of_libstdcxx() {
    libraries_agree_with_the_program("g++-15", "-O0 -static-libstdc++ -static-libgcc");
}

#[test]
#[ignore = "slow"]
fn eigen_and_further_types_of_libcxx() {
    libraries_agree_with_the_program(
        "clang++-22",
        "-O0 -stdlib=libc++ -static-libstdc++ -fstandalone-debug",
    );
}

#[test]
#[ignore = "slow"]
fn matrix() {
    let seeds = std::env::var("REQPROBE_SEEDS").unwrap_or_else(|_| "0..240".to_owned());
    let (first, end) = seeds.split_once("..").expect("REQPROBE_SEEDS is FIRST..END");
    let mut tally = Tally::default();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        Build::of_matrix(seed).run(&mut tally);
    }
    tally.conclude(95.0);
}
