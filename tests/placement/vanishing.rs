//! Calls and statements that an optimiser removes, moves or merges: a node is exact only if its count is the source's.

use std::fmt::Write;

use crate::support::{Scratch, installed, test_target};

/// The nodes that are no whole function of the name that their comment has.
const SELECTORS: [(&str, &str); 22] = [
    ("overwritten", "in = 'measure', at = 'to_kelvin(...)'"),
    ("logged", "in = 'log_at', at = 'out(1)'"),
    ("first_tail", "in = 'route', at = 'REG = 2', nth = 1"),
    ("second_tail", "in = 'route', at = 'REG = 2', nth = 2"),
    ("loop", "in = 'drain', at = 'while (...) ...'"),
    ("tail_call", "in = 'interrupt', at = 'notify(flags)'"),
    ("beside_case", "in = 'alarm_in_case', at = 'notify(4)', nth = 1"),
    ("beside_if", "in = 'alarm_in_if', at = 'notify(4)', nth = 1"),
    ("beside_macro", "in = 'alarm_by_macro', at = 'notify(4)', nth = 1"),
    ("beside_alias", "in = 'alarm_by_alias', at = 'notify(4)', nth = 1"),
    ("beside_table", "in = 'alarm_by_table', at = 'notify(4)', nth = 1"),
    ("after_inlined_branch", "in = 'transmit', at = 'notify(n)'"),
    ("constructor", "in = 'Sample::Sample'"),
    ("destructor", "in = 'Lock::~Lock'"),
    ("beside_namesake", "in = 'show_sum', at = 'show(parts[0])'"),
    ("sunk_store", "in = 'attach', at = 'to->height = 1'"),
    ("open", "in = 'first::open'"),
    ("threaded_arm", "in = 'show_device', at = 'notify(8)', nth = 1"),
    ("beside_store", "in = 'choose_gear', at = 'shift(2)'"),
    ("joined_arm", "in = 'poll_device', at = 'notify(9)', nth = 1"),
    ("twin_in_loop", "in = 'count_errors', at = 'device->errors++', nth = 1"),
    ("after_join", "in = 'wake', at = 'set_state(device, 1)', nth = 2"),
];

/// A function that only computes, and that the optimised code really calls more often than the source does.
const REPEATED: &str = "page_of";

/// Each build is a level, with the nodes that must be exact at it.
fn compare(compiler: &str, file: &str, builds: &[(&str, &str)]) {
    if !installed(compiler) {
        return;
    }
    let (scratch, source) = (Scratch::new(), test_target(&format!("placement/{file}")));
    let text = std::fs::read_to_string(&source).unwrap();
    let names: Vec<_> = text.split("/*@").skip(1).filter_map(|it| it.split("*/").next()).collect();
    let print = if compiler == "rustc" { "println!" } else { "puts" };
    let counting = text.replace("/*@", &format!("{print}(\"<")).replace("*/", ">\");");
    let counting = scratch.compile(compiler, &scratch.write(file, counting), &[]);
    let log = scratch.execute(&mut scratch.command(counting)).stdout;

    let mut requirements = String::new();
    for name in &names {
        let selector = SELECTORS.iter().find(|it| it.0 == *name);
        let selector = selector.map_or(format!("in = '{name}'"), |it| it.1.to_owned());
        writeln!(requirements, "[[requirement]]\nid = '{name}'").unwrap();
        writeln!(requirements, "contract = {{ {selector}, pre = 'true' }}").unwrap();
    }
    let mut wrong = Vec::new();
    for (level, exact) in builds {
        let program = scratch.compile(compiler, &source, &Vec::from_iter(level.split(' ')));
        let verified = scratch.verify(&program, &requirements, &[]);
        for name in &names {
            let (step, truth) = (verified.step(name), log.matches(&format!("<{name}>")).count());
            let entered = step["entered"].as_u64().unwrap_or(0) as usize;
            let is_right = match verified.requirement(name)["verdict"] == "unknown" {
                true => {
                    (entered <= truth || *name == REPEATED)
                        && !exact.split(' ').any(|it| it == *name)
                }
                false => entered == truth,
            };
            if !is_right {
                let reason = &step["reason"];
                wrong.push(format!("{level} {name}: ran {truth}, entered {entered}, {reason}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

const KEPT: &str = "out to_amperes warn";
const UNROLLED: &str = "out to_amperes warn square";

#[test]
fn by_gcc() {
    let with_macros = ("-O2 -g3", "to_watts");
    compare("gcc", "vanishing.c", &[("-Og", KEPT), ("-Os", KEPT), with_macros, ("-O3", UNROLLED)]);
}

#[test]
fn by_gcc_15() {
    compare("gcc-15", "vanishing.c", &[("-Os", KEPT)]);
}

#[test]
fn by_clang() {
    compare("clang", "vanishing.c", &[("-O2", UNROLLED)]);
}

#[test]
fn by_clang_22() {
    compare("clang-22", "vanishing.c", &[("-Os", "out to_amperes warn logged"), ("-O2", UNROLLED)]);
}

#[test]
fn by_gxx() {
    compare("g++", "vanishing.cpp", &[("-O2", "get"), ("-Os", "get destructor")]);
}

#[test]
fn by_rustc() {
    // The crate's name decides which of two identical functions is kept.
    let renamed = ("-Copt-level=3 --crate-name=a", "out");
    compare("rustc", "vanishing.rs", &[("-Copt-level=3", "out"), renamed]);
}

const LIBRARY: &str = "
volatile int calls;
unsigned long strlen(const char *text) { unsigned long n = 0; calls++; while (((volatile const char *)text)[n]) n++; return n; }
int checksum(int n) { calls++; return n + 3; }
static __attribute__((noinline)) void on_done(int n) { calls = n + 1; }
static __attribute__((noinline)) void on_error(int n) { calls = n + 1; }
static __attribute__((noinline)) void note(int n) { calls = n + 2; }
void (*volatile handler)(int);
void finish(int n) { handler = on_error; handler(n); on_done(n); note(n); }
";

const CALLER: &str = r#"
#include <string.h>
int checksum(int) __attribute__((pure));
void finish(int);
char name[16] = "123";
int main(int count, char **arguments) {
    int sum = 0;
    for (size_t i = 0; i < strlen(name); i++) sum += name[i];
    for (int i = 0; i < count + 2; i++) sum += checksum(count);
    finish(count);
    return sum == 0;
}
"#;

#[test]
fn callers_in_other_files_may_know_that_a_function_has_no_effect() {
    let scratch = Scratch::new();
    let (library, caller) = (scratch.write("library.c", LIBRARY), scratch.write("main.c", CALLER));
    let program = scratch.compile("gcc", &caller, &["-O2", library.to_str().unwrap()]);
    let requirements = r#"
        [[requirement]]
        id = "known-by-name" # unknown
        contract = { in = "strlen", pre = "$calls <= 1" }
        [[requirement]]
        id = "declared-by-its-caller" # unknown
        contract = { in = "checksum", pre = "$calls <= 1" }
        [[requirement]]
        id = "beside-twins" # passed entered=1
        contract = { in = "note", pre = "n == 1" }"#;
    let verified = scratch.verify(&program, requirements, &[]);
    verified.assert_as_commented(requirements);
    assert!(verified.step("known-by-name")["reason"].as_str().unwrap().contains("by its name"));
}
