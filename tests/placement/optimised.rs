//! The differential test on programs that tempt the optimiser: by markers with gcc, and by witnesses with LLVM.

use std::path::Path;

use debug_port::Board;

use crate::differential::seeds;
use crate::generate::{Language, Tally, Truth, generate_for_optimiser};
use crate::support::{Scratch, installed, test_target, verify_fixture};
use crate::thumb;

/// The levels at which gcc's statements are placed come first.
const GCC: [&str; 5] = ["-Og", "-Os", "-O1", "-O2", "-O3"];
const CLANG: [&str; 5] = ["-Os", "-O2", "-O1", "-Oz", "-O3"];
const RUSTC: [&str; 5] =
    ["-Copt-level=s", "-Copt-level=3", "-Copt-level=z", "-Copt-level=1", "-Copt-level=2"];

/// One generated program, and how it is built.
#[derive(Clone, Copy)]
struct Build<'a> {
    compiler: &'a str,
    on_chip: bool,
    level: &'a str,
    seed: u64,
}

/// The compiler's `levels` take turns, unless `REQPROBE_LEVEL` names some.
fn compare(compiler: &str, on_chip: bool, levels: &[&str]) {
    let chosen = std::env::var("REQPROBE_LEVEL").unwrap_or(levels.join(" "));
    let levels: Vec<_> = chosen.split(' ').collect();
    let mut tallies: Vec<_> = levels.iter().map(|_| Tally::default()).collect();
    for seed in seeds() {
        // The other terms keep a level from going with one language or board.
        let turn = (seed + seed / 4 + seed / 20) as usize % levels.len();
        judge(Build { compiler, on_chip, level: levels[turn], seed }, None, &mut tallies[turn]);
    }
    for (level, tally) in levels.iter().zip(&tallies) {
        println!("{compiler}, {}, {level}: {tally:.2}", if on_chip { "Thumb" } else { "x86-64" });
    }
    assert!(tallies.iter().all(|it| it.wrong.is_empty()), "some nodes were counted wrong");
    for (level, tally) in levels.iter().zip(&tallies).filter(|it| it.1.executed() > 0) {
        let (share, least) = match compiler {
            "gcc" if GCC[..2].contains(level) => ("statement exits", 15.0),
            "gcc" => ("function entries", 15.0),
            _ => ("statements seen", 25.0),
        };
        assert!(tally.percent(share) >= least, "too many nodes were refused at {level}");
    }
}

/// Adds the program's nodes to `tally`, or `only` those that start with some text. Unless they are
/// Rust, every fourth program is C++. With gcc, every fifth is optimised when it is linked.
fn judge(Build { compiler, on_chip, level, seed }: Build, only: Option<&str>, tally: &mut Tally) {
    let cpp = if compiler == "gcc" { "g++" } else { "clang++" };
    let (language, compiler, extension, quiet) = match seed % 4 {
        _ if compiler == "rustc" => (Language::Rust, compiler, "rs", "--cap-lints=allow"),
        3 => (Language::Cpp, cpp, "cpp", "-w"),
        _ => (Language::C, compiler, "c", "-w"),
    };
    if !installed(compiler) {
        return;
    }
    let (scratch, program) = (Scratch::new(), generate_for_optimiser(language, seed));
    let guarded = scratch.write(&format!("guarded.{extension}"), &program.guarded);
    let guarded = scratch.compile(compiler, &guarded, &[quiet]);
    let log = scratch.execute(&mut scratch.command(guarded)).stdout;
    // A `continue` under a condition that never changes can keep a loop from ending.
    if log.ends_with("endless\n") {
        return;
    }
    let (mut truth, file) = (Truth::new(&program, &log), format!("seed{seed}.{extension}"));
    match only {
        Some(start) => truth = truth.starting_with(start),
        // The quick set only samples the nodes.
        None if std::env::var_os("REQPROBE_SEEDS").is_none() => truth.stride = 4,
        None => {}
    }
    let text = match (on_chip, language) {
        (false, _) => program.plain.clone() + program.main(),
        (true, Language::Rust) => {
            format!("#![no_std] #![no_main] {}{}", program.plain, thumb::rust_main())
        }
        (true, _) => program.plain.clone() + thumb::C_MAIN,
    };
    let (requirements, source) = (truth.requirements(&file, false), scratch.write(&file, text));
    let mut flags = vec![quiet, level];
    flags.extend((seed % 5 == 4 && !on_chip && cpp == "g++").then_some("-flto"));
    let mut build = format!("{file} {}", flags[1..].join(" "));
    let report = if on_chip {
        let boards = [Board::CORTEX_M3, Board::CORTEX_M0, Board::CORTEX_M4];
        let board = boards[seed as usize % if cpp == "g++" { 3 } else { 2 }];
        build += &format!(" {}", board.machine);
        flags.extend(["-fno-exceptions", "-fno-rtti"].iter().filter(|_| language == Language::Cpp));
        let (input, flags) = match compiler.starts_with("clang") {
            true => (thumb::compile_by_clang(&scratch, board, &source, &flags), &flags[..1]),
            false => (source, &flags[..]),
        };
        let Some(report) = thumb::verify(&scratch, board, &input, flags, &requirements, &log)
        else {
            return;
        };
        report
    } else {
        let verified =
            scratch.verify(&scratch.compile(compiler, &source, &flags), &requirements, &[]);
        assert_eq!(verified.output.stdout.lines().last(), log.lines().last(), "{build}");
        verified.report
    };
    let known = tally.wrong.len();
    truth.judge(&report, &build, tally);
    if tally.wrong.len() > known {
        keep(&scratch, &format!("{compiler}-{}", build.replace(' ', "")));
    }
}

/// Copies a program that was counted wrong, with its build and report, to the folder `REQPROBE_KEEP`.
fn keep(scratch: &Scratch, name: &str) {
    if let Some(folder) = std::env::var_os("REQPROBE_KEEP") {
        let mut copy = scratch.command("cp");
        let copied = scratch.execute(copy.args(["-aT", "."]).arg(Path::new(&folder).join(name)));
        assert_eq!(copied.status, Some(0), "{}", copied.stderr);
    }
}

#[test]
fn process_by_gcc() {
    compare("gcc", false, &GCC);
}

#[test]
fn chip_by_gcc() {
    compare("gcc", true, &GCC);
}

#[test]
fn process_by_clang() {
    compare("clang", false, &CLANG);
}

#[test]
fn chip_by_clang() {
    compare("clang", true, &CLANG);
}

#[test]
fn process_by_rustc() {
    compare("rustc", false, &RUSTC);
}

#[test]
fn chip_by_rustc() {
    compare("rustc", true, &RUSTC);
}

/// Nodes at which a compiler does something rare.
#[test]
fn rare_code_is_not_counted_wrong() {
    let (process, chip, mut tally) = (false, true, Tally::default());
    for (compiler, on_chip, level, seed, start) in [
        // A destructor has the position of the declaration that ends its block.
        ("gcc", process, "-Og", 1035, "Noisy noisy204"),
        // The next statement is in an `#ifdef` that is left out.
        ("gcc", process, "-Og", 1073, "if (pick(295)"),
        // A jump table's address outlives a call in a scratch register.
        ("gcc", process, "-Os", 3005, "switch (pick(266))"),
        // A loop starts at the function's entry, and overwrites an argument's register.
        ("gcc", process, "-Os", 3090, "if (!(pick(229)"),
        // The last call of one statement is merged with another statement.
        ("gcc", chip, "-Os", 3072, "return act5((b ^ b) % 155)"),
        // A statement is copied, and the copy is merged with the next statement like it.
        ("gcc", process, "-Os", 3087, "spare = h2(a)"),
        // An inlined argument is described by a register that has changed, and by an old formula.
        ("gcc", process, "-Os", 4097, "act1(120)"),
        ("gcc", chip, "-Os", 4782, "if (pick(117)"),
        // The next statement has lost its marker, and calls the same function.
        ("gcc", process, "-Os", 5085, "CHECK(pick(1) != 4)"),
        // A variable is described by a slot that is stored only later.
        ("gcc", chip, "-Os", 1024, "unsigned b = a + 259"),
        ("gcc", chip, "-Os", 5269, "unsigned b = a + 261"),
        // Both ways of a branch seem to take one arm, since one leads into merged code.
        ("gcc", process, "-Os", 5211, "spare = h0(a)"),
        ("gcc", chip, "-Os", 5298, "sink = f0(199)"),
        // A destructor has the position of one `return`, and serves the function's end too.
        ("gcc", process, "-Os", 8015, "if (pick(304) > 1)"),
        // The destructor of an outer scope has the position of an inner one's end.
        ("gcc", process, "-Og", 9247, "{\n    Noisy noisy240"),
        // A marker seems to vouch for an arm that has become conditional instructions.
        ("gcc", chip, "-Os", 8054, "TICKS = TICKS + 1"),
        // The caller's store is moved into an inlined function.
        ("gcc", chip, "-Os", 2204, "\nunsigned v112"),
        // The volatile store that both ways start with is made before their branch.
        ("gcc", chip, "-Os", 3002, "BUMP(114)"),
        ("gcc", chip, "-Os", 3172, "for (unsigned i107"),
        // A loop is unrolled, and a variable still has the value of the turn before.
        ("clang", process, "-Os", 2316, "unsigned v284"),
        // An argument's register, and then its slot, is given to another value.
        ("clang", chip, "-Os", 1008, "SPIN(106)"),
        ("clang", chip, "-O1", 1021, "return pick(cells[a % 4] + 282)"),
        // An argument is said to arrive in a register that its copy would have had.
        ("clang", chip, "-O2", 4890, "\nunsigned b = a + 275"),
        // A plain store is moved above a volatile one, which then gets a branch before it or is merged.
        ("clang", chip, "-Oz", 1015, "LEVEL = 0"),
        ("clang", chip, "-O1", 6021, "LEVEL = (a ^ a) % 116"),
        // Constants lie between a jump and its table.
        ("clang", chip, "-Os", 6081, "spare = h2(b)"),
        // The call that both arms start with is made first, and gets the function's line.
        ("rustc", chip, "-Copt-level=3", 6090, "if !((a ^ 120)"),
    ] {
        judge(Build { compiler, on_chip, level, seed }, Some(start), &mut tally);
    }
    assert!(tally.wrong.is_empty(), "{tally}");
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

fn witnesses_give_true_verdicts(compiler: &str) {
    let (source, levels) = match compiler {
        "rustc" => ("placement/heater.rs", ["-Copt-level=s", "-Copt-level=3"]),
        _ => ("placement/witnesses.c", ["-Os", "-O2"]),
    };
    for level in levels {
        verify_fixture(compiler, source, &[level]);
    }
}
each_compiler!(witnesses_give_true_verdicts: clang, rustc);

const WITHOUT_EFFECT: &str = "
volatile int input = 3;
__attribute__((noinline)) int twice(int n) { return 2 * n; }
__attribute__((noinline)) int thrice(int n) { return 3 * n; }
__attribute__((noinline)) int next(int n) { return n + 1; }
__attribute__((noinline)) void use(int n) { input = n; }
__attribute__((noinline)) void sink(int n) {
    int later = next(n);
    if (n == 2) use(later);
    use(3);
}
int main(void) {
    for (int n = 0; n <= input; n++) sink(n);
    twice(-1);
    return twice(input) + thrice(input) - 15;
}
";

fn a_removed_call_earns_no_pass(compiler: &str) {
    let requirements = r#"
[[requirement]]
id = "removed" # unknown entered=1
contract = { in = "twice", pre = "n > 0" }
[[requirement]]
id = "sunk"
contract = { in = "next", pre = "n == 2" }
[[requirement]]
id = "local"
contract = { in = "sink", at = "use(3)", pre = "later == 3 || later == n" }
[[requirement]]
id = "kept" # passed entered=1
contract = { in = "thrice", pre = "n > 0" }
"#;
    let scratch = Scratch::new();
    let program = scratch.compile(compiler, &scratch.write("pure.c", WITHOUT_EFFECT), &["-Os"]);
    let verified = scratch.verify(&program, requirements, &[]);
    verified.assert_as_commented(requirements);
    assert!(["sunk", "local"].iter().all(|id| verified.requirement(id)["verdict"] != "passed"));
}
each_compiler!(a_removed_call_earns_no_pass: gcc, clang);

fn stubs_set_arguments_in_registers(compiler: &str) {
    let (scratch, source) = (Scratch::new(), test_target("interfaces/registers.c"));
    let requirements = std::fs::read_to_string(source.with_extension("req.toml")).unwrap();
    for level in ["-O0", "-O2"] {
        let program = scratch.compile(compiler, &source, &[level]);
        let output = scratch.verify(&program, &requirements, &[]).output;
        assert_eq!(
            output.stdout, "0 3 300 9 | -5 0.25 7 | 9 2 | 12\n",
            "{level}: {}",
            output.stderr
        );
    }
    for (function, set) in [("bounded", "n = '100'"), ("first", "list = 'null'")] {
        scratch
            .write("test.req.toml", format!("stub = [{{ in = '{function}', set = {{ {set} }} }}]"));
        let output = scratch.reqprobe(&["check", scratch.path("registers").to_str().unwrap()]);
        assert!(
            output.stderr.contains("pass `--trust-optimised`"),
            "{function}: {}",
            output.stderr
        );
    }
}
each_compiler!(stubs_set_arguments_in_registers: gcc, clang);

const RECURSIVE: &str = r#"
#include <stdio.h>
#define CALLED __attribute__((noinline))
CALLED void show(int n) { printf("%d\n", n); }
CALLED int down(int n) { if (n <= 0) return 0; show(n); return down(n - 2); }
int even(int n);
static inline int odd(int n) { return n == 0 ? 0 : even(n - 1); }
CALLED int even(int n) { show(n); return n == 0 ? 1 : odd(n - 1); }
int main(int count, char **arguments) { return down(6) + even(count + 3) - 1; }
"#;

#[test]
fn a_recursion_that_became_a_loop_earns_no_pass() {
    let requirements = r#"
[[requirement]]
id = "argument" # unknown entered=3
contract = { in = "down", at = "show(n)", pre = "n == 6" }
[[requirement]]
id = "mutual" # unknown entered=1
contract = { in = "even", pre = "n == 4" }
"#;
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &scratch.write("loops.c", RECURSIVE), &["-O2"]);
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

const LOOPED_CALL: &str = r#"
volatile int ticks;
__attribute__((noinline)) int more(void) { return ++ticks < 3; }
__attribute__((noinline)) void again(void) {
    ticks = ticks;
    if (more()) again();
}
int main(void) { again(); return 0; }
"#;

#[test]
fn a_statement_is_not_left_before_its_looped_call_has_run() {
    if !installed("clang") {
        return;
    }
    let requirements = r#"
[[requirement]]
id = "exit" # unknown failures=0
contract = { in = "again", at = "if (more()) ...", post = "ticks == 3" }
"#;
    let scratch = Scratch::new();
    let program = scratch.compile("clang", &scratch.write("again.c", LOOPED_CALL), &["-O2"]);
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

const SPILLED: &str = r#"
volatile int sink;
__attribute__((noinline)) int use(int n) { sink = n; return n; }
__attribute__((noinline)) int last(int a, int b, int c, int d, int e, int f) {
    int g = use(1), h = use(2);
    while (use(sink) > 9) { use(b); use(c); use(d); use(e); use(f); use(g); use(h); }
    return use(a + 251);
}
int main(void) { return last(sink + 77, 2, 3, 4, 5, 6) - 328; }
"#;

#[test]
fn a_slot_is_not_read_once_the_frame_is_gone() {
    if !installed("clang") {
        return;
    }
    let requirements = r#"
[[requirement]]
id = "spilled"
contract = { in = "last", at = "return use(...)", pre = "a != 77" }
"#;
    let scratch = Scratch::new();
    let source = scratch.write("spilled.c", SPILLED);
    for frame in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        let program = scratch.compile("clang", &source, &["-O2", frame]);
        let verified = scratch.verify(&program, requirements, &[]);
        assert_ne!(verified.requirement("spilled")["verdict"], "passed", "{frame}");
    }
}
