//! Compares what reqprobe counts on random programs with what a guarded copy of each counts itself.
//!
//! `REQPROBE_SEEDS=0..40` runs more than the quick set, and `REQPROBE_KEEP=FOLDER` keeps the programs.

use std::ops::Range;
use std::path::Path;

use crate::generate::{Language, Tally, Truth, generate};
use crate::guest::{self, OLD_CPU, Way};
use crate::support::Scratch;

const QUICK: Range<u64> = 0..2;
/// An emulated machine is some thirty times as slow as this one.
const NODES_IN_GUEST: usize = 60;

pub fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("REQPROBE_SEEDS") else { return QUICK };
    let (first, end) = text.split_once("..").expect("REQPROBE_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// The flags of a seed's unoptimised build, and the level of its optimised one.
fn flags(compiler: &str, seed: usize) -> ([&'static str; 4], &'static str) {
    match compiler {
        "rustc" => {
            let model = ["-Crelocation-model=pie", "-Crelocation-model=static"][seed / 2 % 2];
            let level = [
                "-Copt-level=2",
                "-Copt-level=1",
                "-Copt-level=3",
                "-Copt-level=s",
                "-Copt-level=z",
            ][seed % 5];
            (
                [
                    "-Awarnings",
                    ["-Cdwarf-version=4", "-Cdwarf-version=5"][seed % 2],
                    model,
                    "-Cdebuginfo=2",
                ],
                level,
            )
        }
        _ => {
            let [compile, link] =
                [["-fPIE", "-pie"], ["-fno-PIE", "-no-pie"]][seed.div_ceil(2) % 2];
            (
                ["-w", ["-gdwarf-4", "-gdwarf-5"][seed % 2], compile, link],
                ["-O2", "-O1", "-O3", "-Os", "-Og"][seed % 5],
            )
        }
    }
}

fn language_of(compiler: &str) -> (Language, &'static str) {
    match compiler {
        "gcc" | "clang" => (Language::C, "c"),
        "rustc" => (Language::Rust, "rs"),
        _ => (Language::Cpp, "cpp"),
    }
}

fn random_programs_are_counted_exactly(compiler: &str) {
    count_exactly(compiler, language_of(compiler), false);
}

#[test]
fn random_async_programs_are_counted_exactly() {
    count_exactly("rustc", (Language::AsyncRust, "rs"), false);
}

/// With `in_guest`, the plain program is built for AArch64, and verified there.
fn count_exactly(compiler: &str, (language, extension): (Language, &str), in_guest: bool) {
    // Optimised async code is refused.
    let builds = if language == Language::AsyncRust { 1 } else { 2 };
    let (mut unoptimised, mut optimised) = (Tally::default(), Tally::default());
    for seed in seeds() {
        let (scratch, program) = (Scratch::new(), generate(language, seed, seed % 3 != 2));
        let (flags, level) = flags(compiler, seed as usize);
        let file = format!("seed{seed}.{extension}");
        let text = format!("{}{}", program.plain, program.main());
        if let Some(folder) = std::env::var_os("REQPROBE_KEEP") {
            std::fs::write(Path::new(&folder).join(&file), &text).unwrap();
        }
        let source = scratch.write(&file, text);
        let guarded = scratch.compile(
            compiler,
            &scratch.write(&format!("guarded.{extension}"), &program.guarded),
            &flags[..1],
        );
        let log = scratch.execute(&mut scratch.command(guarded)).stdout;
        let truth = Truth::new(&program, &log);
        let truth = if in_guest { truth.sampled(NODES_IN_GUEST) } else { truth };
        for (level, tally) in
            [(None, &mut unoptimised), (Some(level), &mut optimised)].into_iter().take(builds)
        {
            let flags: Vec<&str> = flags.into_iter().chain(level).collect();
            let build = format!("{file} {}", flags[1..].join(" "));
            let requirements = truth.requirements(&file, level.is_none());
            let verified = match in_guest {
                false => {
                    scratch.verify(&scratch.compile(compiler, &source, &flags), &requirements, &[])
                }
                true => {
                    let program = guest::compile(&scratch, compiler, &source, &flags);
                    // The proofs for optimised code would take minutes in the guest.
                    let way = if level.is_none() { Way::Native } else { Way::Remote };
                    guest::verify(&scratch, way, Some(OLD_CPU), &program, &requirements)
                }
            };
            assert_eq!(
                verified.output.stdout.lines().last(),
                log.lines().last(),
                "{build} ran differently from its guarded copy"
            );
            truth.judge(&verified.report, &build, tally);
        }
    }
    println!("{compiler}, unoptimised: {unoptimised:.4}{compiler}, optimised: {optimised}");
    assert!(
        unoptimised.wrong.is_empty() && optimised.wrong.is_empty(),
        "some nodes were counted wrong"
    );
    assert!(
        unoptimised.percent_exact() >= 90.0 && (optimised.exact > 0 || builds == 1),
        "too many nodes were refused"
    );
}

each_compiler!(random_programs_are_counted_exactly: gcc, clang, gxx, clangxx, rustc);

macro_rules! on_aarch64 {
    ($($name:ident: $compiler:literal),+) => {
        mod aarch64 {
            $(#[test]
            #[ignore = "needs the guest that .ci/aarch64 prepares"]
            fn $name() {
                super::count_exactly($compiler, super::language_of($compiler), true);
            })+
        }
    };
}

on_aarch64!(gcc: "gcc", clang: "clang", gxx: "g++", clangxx: "clang++", rustc: "rustc");
