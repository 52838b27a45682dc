//! The differential test at gcc's `-Og` and `-Os`, on programs that tempt the optimiser.

use std::path::Path;

use debug_port::Board;

use crate::differential::seeds;
use crate::generate::{Language, Tally, Truth, generate_for_optimiser};
use crate::support::{Scratch, installed};
use crate::thumb;

/// Every fourth program is C++, and every fifth is optimised when it is linked.
fn compare(on_chip: bool, level: &str, least_percent: f64) {
    if !installed("gcc") || !installed("g++") {
        return;
    }
    let mut tally = Tally::default();
    for seed in seeds() {
        let (language, compiler, extension) = match seed % 4 {
            3 => (Language::Cpp, "g++", "cpp"),
            _ => (Language::C, "gcc", "c"),
        };
        let (scratch, program) = (Scratch::new(), generate_for_optimiser(language, seed));
        let guarded = scratch.write(&format!("guarded.{extension}"), &program.guarded);
        let log = scratch
            .execute(&mut scratch.command(scratch.compile(compiler, &guarded, &["-w"])))
            .stdout;
        let (truth, file) = (Truth::new(&program, &log), format!("seed{seed}.{extension}"));
        let text = program.plain.clone() + if on_chip { thumb::C_MAIN } else { program.main() };
        if let Some(folder) = std::env::var_os("REQPROBE_KEEP") {
            std::fs::write(Path::new(&folder).join(&file), &text).unwrap();
        }
        let (source, requirements) = (scratch.write(&file, text), truth.requirements(&file, false));
        let mut flags = vec!["-w", level];
        flags.extend((seed % 5 == 4 && !on_chip).then_some("-flto"));
        let mut build = format!("{file} {}", flags[1..].join(" "));
        let report = if on_chip {
            let board = [Board::CORTEX_M4, Board::CORTEX_M0, Board::CORTEX_M3][seed as usize % 3];
            build += &format!(" {}", board.machine);
            flags.extend(["-fno-exceptions", "-fno-rtti"]);
            match thumb::verify(&scratch, board, &source, &flags, &requirements, &log) {
                Some(report) => report,
                None => return,
            }
        } else {
            let verified =
                scratch.verify(&scratch.compile(compiler, &source, &flags), &requirements, &[]);
            assert_eq!(verified.output.stdout.lines().last(), log.lines().last(), "{build}");
            verified.report
        };
        truth.judge(&report, &build, &mut tally);
    }
    println!("{}, {level}: {tally:.2}", if on_chip { "Thumb" } else { "x86-64" });
    assert!(tally.wrong.is_empty(), "some nodes were counted wrong");
    assert!(tally.percent("statement exits") >= least_percent, "too many nodes were refused");
}

#[test]
fn process_for_debugging() {
    compare(false, "-Og", 40.0);
}

#[test]
fn process_for_size() {
    compare(false, "-Os", 15.0);
}

#[test]
fn chip_for_debugging() {
    compare(true, "-Og", 40.0);
}

#[test]
fn chip_for_size() {
    compare(true, "-Os", 15.0);
}

const CONTROLLER: &str = r#"
#include <stdio.h>
#define STEP(n) step(n)
int level;
static void limit(int wanted) { printf("%d\n", wanted); level = wanted; puts("set"); }
int unused(int n) { return n * level; }
__attribute__((noinline)) int step(int n) { printf("%d\n", n); return n + level; }
int main(int count, char **arguments) {
    int spare = 0;
    for (int n = 0; n < count + 2; n++) limit(STEP(n));
    return spare;
}
"#;

const REQUIREMENTS: &str = r#"
[[requirement]]
id = "inlined" # passed entered=3 left=3
contract = { in = "limit", pre = "wanted in [0, 1, 3] && $caller == \"main\"", post = "level == wanted" }
[[requirement]]
id = "broken" # failed failures=1
contract = { in = "limit", at = 'puts("set")', pre = "level < 3" }
[[requirement]]
id = "no-twin" # passed entered=3
contract = { in = "step", pre = "n < 3" }
[[requirement]]
id = "empty" # unknown
contract = { in = "main", at = "int spare = 0", pre = "true" }
"#;

#[test]
fn an_inlined_function_is_judged_and_a_refusal_names_a_neighbour() {
    let scratch = Scratch::new();
    let source = scratch.write("controller.c", CONTROLLER);
    for flags in [&["-Os"][..], &["-Os", "-flto"]] {
        let verified = scratch.verify(&scratch.compile("gcc", &source, flags), REQUIREMENTS, &[]);
        verified.assert_as_commented(REQUIREMENTS);
        let reason = verified.step("empty")["reason"].as_str().unwrap();
        assert!(reason.contains(r#"can be observed is { in = "main""#), "{reason}");
    }
}
