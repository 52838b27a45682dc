//! Conditions on memory in optimised code, against volatile shadows that no optimiser touches.
//!
//! A seeded program repeats each store to an object on its shadow. Every contract says that the two
//! agree, so a failure means that stale memory was read.

use std::fmt::Write;
use std::process::Stdio;

use debug_port::{Board, Quirks};
use fastrand::Rng;
use serde_json::Value;

use crate::differential::seeds;
use crate::firmware;
use crate::support::{Running, Scratch, installed, test_target};

const DRIVERS: usize = 3;
const FIELDS: [&str; 4] = ["a", "b", "c", "v[1]"];

const C_HEAD: &str = "typedef struct S { int a, b, c, v[2]; } S;
typedef volatile S Shadow;
S global; static S own; Shadow global_shadow, own_shadow; volatile int sink;
static void nothing(void) {}
void (*volatile opaque)(void) = nothing;
static inline void set(int *place, int value) { *place = value; }
static inline void set_b(S *s, int value) { s->b = value; }
static inline void add_to_own(int value) { own.c += value; }
#define ADD(place, value) ((place) += (value))
";

const RUST_HEAD: &str = "use std::{hint::black_box, sync::atomic::{AtomicI32, Ordering::SeqCst}};
#[derive(Default)] pub struct S { a: i32, b: i32, c: i32, v: [i32; 2] }
#[derive(Default)] pub struct Shadow { a: AtomicI32, b: AtomicI32, c: AtomicI32, v: [AtomicI32; 2] }
const Z: AtomicI32 = AtomicI32::new(0);
#[no_mangle] pub static mut global: S = S { a: 0, b: 0, c: 0, v: [0; 2] };
static mut own: S = S { a: 0, b: 0, c: 0, v: [0; 2] };
#[no_mangle] pub static global_shadow: Shadow = Shadow { a: Z, b: Z, c: Z, v: [Z; 2] };
#[no_mangle] pub static own_shadow: Shadow = Shadow { a: Z, b: Z, c: Z, v: [Z; 2] };
#[no_mangle] pub static sink: AtomicI32 = Z;
fn opaque() { std::thread::yield_now() }
fn set(place: &mut i32, value: i32) { *place = value; }
fn set_b(s: &mut S, value: i32) { s.b = value; }
unsafe fn add_to_own(value: i32) { own.c += value; }
macro_rules! ADD { ($place:expr, $value:expr) => { $place += $value } }
";

struct Generator {
    random: Rng,
    is_rust: bool,
    /// The functions that contracts are on, and those contracts.
    probes: String,
    contracts: String,
    count: usize,
}

/// An object and its shadow, each as an expression.
type Object = (&'static str, &'static str);

const OBJECTS: [Object; 4] = [
    ("global", "global_shadow"),
    ("own", "own_shadow"),
    ("local", "local_shadow"),
    ("(*given)", "(*given_shadow)"),
];

impl Generator {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    fn address(&self, of: &str) -> String {
        format!("{}{of}", if self.is_rust { "&mut " } else { "&" })
    }

    fn mirror(&self, place: &str, adds: bool, value: i32) -> String {
        match (self.is_rust, adds) {
            (true, true) => format!("{place}.fetch_add({value}, SeqCst);"),
            (true, false) => format!("{place}.store({value}, SeqCst);"),
            (false, _) => format!(
                "{place} = {}{value};",
                if adds { format!("{place} + ") } else { String::new() }
            ),
        }
    }

    fn observe(&self, value: &str) -> String {
        if self.is_rust {
            format!("sink.store({value}, SeqCst);")
        } else {
            format!("sink = {value};")
        }
    }

    fn coin(&self) -> &'static str {
        if self.is_rust { "sink.fetch_add(1, SeqCst) & 1 == 0" } else { "(sink & 1)" }
    }

    fn add(&mut self, (object, shadow): Object, field: &str, value: i32) -> String {
        let statement = match self.random.u8(..3) {
            0 if (object, field) == ("own", "c") => format!("add_to_own({value});"),
            1 => format!("ADD{}({object}.{field}, {value});", if self.is_rust { "!" } else { "" }),
            _ => format!("{object}.{field} += {value};"),
        };
        format!("{statement}\n{}\n", self.mirror(&format!("{shadow}.{field}"), true, value))
    }

    fn assign(&mut self, (object, shadow): Object) -> String {
        let (field, value) = (self.pick(&FIELDS), self.random.i32(0..3));
        let statement = match self.random.u8(..6) {
            0 => format!("set({}, {value});", self.address(&format!("{object}.{field}"))),
            1 | 2 if field == "b" => format!("set_b({}, {value});", self.address(object)),
            3 => return self.add((object, shadow), field, value),
            4 if self.random.bool() => {
                let all =
                    FIELDS.map(|field| self.mirror(&format!("{shadow}.{field}"), false, value));
                let whole = match self.is_rust {
                    true => format!("S {{ a: {value}, b: {value}, c: {value}, v: [0, {value}] }}"),
                    false => format!("(S){{{value}, {value}, {value}, {{0, {value}}}}}"),
                };
                return format!("{object} = {whole};\n{}\n", all.concat());
            }
            _ => format!("{object}.{field} = {value};"),
        };
        format!("{statement}\n{}\n", self.mirror(&format!("{shadow}.{field}"), false, value))
    }

    /// A call of a new function, which has contracts as a node and as a call.
    fn probe(&mut self, host: &str, (object, shadow): Object) -> String {
        self.count += 1;
        let name = format!("probe_{}", self.count);
        let mut body = self.observe(&format!("{}", self.count));
        body += if self.is_rust { "t.v[0].store(1, SeqCst);" } else { "t->v[0] = 1;" };
        for _ in 0..self.random.u8(..3) {
            let field = self.pick(&FIELDS);
            body += &match self.random.u8(..6) {
                0 | 1 => self.observe(&format!("(*p).{field}")),
                2 if !["global", "own"].contains(&object) => {
                    let other = self.pick(&["global", "own"]);
                    self.observe(&format!("{other}.{field}"))
                }
                3 => self.assign(("(*p)", "(*t)")),
                4 => format!("if {} {{\n{}}}", self.coin(), self.assign(("(*p)", "(*t)"))),
                _ => "opaque();".to_owned(),
            };
            body.push('\n');
        }
        let _ = match self.is_rust {
            true => writeln!(
                self.probes,
                "#[inline(never)] unsafe fn {name}(p: &mut S, t: &Shadow) {{\n{body}}}"
            ),
            false => writeln!(
                self.probes,
                "__attribute__((noinline)) void {name}(S *p, Shadow *t) {{\n{body}}}"
            ),
        };
        let call = format!("in = \"{host}\", at = \"{name}(...)\"");
        let function = format!("in = \"{name}\"");
        let in_host = (object.trim_matches(['(', '*', ')']), shadow.trim_matches(['(', '*', ')']));
        for (node, (object, shadow)) in [
            (&function, ("p", "t")),
            (&function, OBJECTS[0]),
            (&function, OBJECTS[1]),
            (&call, in_host),
            (&call, OBJECTS[1]),
        ] {
            for (field, moment) in FIELDS.iter().flat_map(|field| [(field, "pre"), (field, "post")])
            {
                // An optimiser may pass anything for a pointer that is not used, which is another matter.
                if object != "p" || body.contains("(*p)") {
                    let id = self.contracts.len();
                    let _ = writeln!(
                        self.contracts,
                        "{{ id = \"{id}\", contract = {{ {node}, {moment} = \"{object}.{field} == {shadow}.{field}\" }} }},"
                    );
                }
            }
        }
        format!("{name}({}, &{shadow});\n", self.address(object))
    }

    fn block(&mut self, host: &str, depth: usize) -> String {
        let mut text = String::new();
        for _ in 0..self.random.u8(2..5) {
            let object = self.pick(&OBJECTS);
            let field = self.pick(&FIELDS);
            text += &match self.random.u8(..12) {
                0..=3 => self.assign(object),
                4 | 5 => self.assign(object) + &self.probe(host, object),
                6 => {
                    self.add(object, field, 1)
                        + &self.probe(host, object)
                        + &self.add(object, field, -1)
                }
                7 if depth < 2 => {
                    format!("if {} {{\n{}}}\n", self.coin(), self.block(host, depth + 1))
                }
                8 | 9 if depth < 2 => {
                    let turns = self.pick(&["3", "n"]);
                    let head = if self.is_rust {
                        format!("for _ in 0..{turns}")
                    } else {
                        format!("for (int i = 0; i < {turns}; i++)")
                    };
                    format!("{head} {{\n{}}}\n", self.block(host, depth + 1))
                }
                10 if self.random.bool() => "opaque();\n".to_owned(),
                _ => self.observe(&format!("{}.{field}", object.0)) + "\n",
            };
        }
        text
    }
}

/// A program and its requirements. Each driver passes its local or its argument on to the one before it.
fn generate(seed: u64, is_rust: bool) -> (String, String) {
    let (probes, contracts) = Default::default();
    let mut generator =
        Generator { random: Rng::with_seed(seed), is_rust, probes, contracts, count: 0 };
    let mut drivers = String::new();
    for number in 0..DRIVERS {
        let name = format!("driver_{number}");
        let mut body = generator.block(&name, 0);
        if let Some(before) = number.checked_sub(1) {
            let (object, shadow) = generator.pick(&OBJECTS[2..]);
            body += &format!("driver_{before}({}, &{shadow}, n);\n", generator.address(object));
        }
        body += &generator.block(&name, 1);
        let _ = match is_rust {
            true => writeln!(
                drivers,
                "#[inline(never)] unsafe fn {name}(given: &mut S, given_shadow: &Shadow, n: i32) {{\nlet mut local = S::default();\nlet local_shadow = Shadow::default(); black_box(&local_shadow);\n{body}}}"
            ),
            false => writeln!(
                drivers,
                "__attribute__((noinline)) void {name}(S *given, Shadow *given_shadow, int n) {{\nS local = {{0}};\nShadow local_shadow = {{0}};\n{body}}}"
            ),
        };
    }
    let last = DRIVERS - 1;
    let (head, main) = match is_rust {
        true => (
            RUST_HEAD,
            format!(
                "fn main() {{\nlet mut first = S::default();\nunsafe {{ driver_{last}(&mut first, black_box(&Shadow::default()), black_box(2)); }}\nblack_box((&global_shadow, &own_shadow));\n}}"
            ),
        ),
        false => (
            C_HEAD,
            format!(
                "int main(void) {{\nS first = {{0}};\nShadow first_shadow = {{0}};\nsink = 2;\ndriver_{last}(&first, &first_shadow, sink);\nreturn 0;\n}}"
            ),
        ),
    };
    (
        format!("{head}{}{drivers}{main}\n", generator.probes),
        format!("requirement = [\n{}]\n", generator.contracts),
    )
}

/// How many of the contracts that were entered got each verdict.
#[derive(Default, Debug)]
struct Tally {
    passed: usize,
    unknown: usize,
    failed: Vec<String>,
}

impl Tally {
    fn add(&mut self, report: &Value, build: &str) {
        for requirement in report["requirements"].as_array().unwrap() {
            let step = &requirement["verifications"][0]["steps"][0];
            match requirement["verdict"].as_str().unwrap() {
                _ if step["entered"] == 0 => {}
                "passed" => self.passed += 1,
                "failed" => {
                    self.failed.push(format!("{build}: {} {}", step["node"], step["conditions"]))
                }
                _ => self.unknown += 1,
            }
        }
    }

    fn check(&self, name: &str) {
        println!(
            "{name}: {} decided, {} unknown, {} wrong",
            self.passed,
            self.unknown,
            self.failed.len()
        );
        assert!(self.failed.is_empty(), "stale memory was read:\n{}", self.failed.join("\n"));
        assert!(3 * self.passed > self.unknown, "too few were decided");
    }
}

fn write_program(scratch: &Scratch, seed: u64, extension: &str) -> (std::path::PathBuf, String) {
    let (program, requirements) = generate(seed, extension == "rs");
    let file = format!("memory{seed}.{extension}");
    if let Some(folder) = std::env::var_os("REQPROBE_KEEP").map(std::path::PathBuf::from) {
        std::fs::write(folder.join(&file), &program).unwrap();
        std::fs::write(folder.join(format!("{file}.req.toml")), &requirements).unwrap();
    }
    (scratch.write(&file, program), requirements)
}

fn stale_memory_is_never_read(compiler: &str) {
    let (mut tally, mut unguarded) = (Tally::default(), Tally::default());
    let (extension, levels): (_, &[&[&str]]) = match compiler {
        "rustc" => (
            "rs",
            &[
                &["-Awarnings", "-O"],
                &["-Awarnings", "-Copt-level=1"],
                &["-Awarnings", "-Copt-level=s"],
            ],
        ),
        "gcc" => (
            "c",
            &[
                &["-O2"],
                &["-O2", "-flto"],
                &["-Os", "-no-pie", "-fno-PIE"],
                &["-O3"],
                &["-O1"],
                &["-Og"],
            ],
        ),
        _ => ("c", &[&["-O2"], &["-Os", "-no-pie", "-fno-PIE"], &["-O3"], &["-O1"]]),
    };
    let other = std::env::var("REQPROBE_COMPILER");
    for seed in seeds() {
        let (scratch, flags) = (Scratch::new(), levels[seed as usize % levels.len()]);
        let (source, requirements) = write_program(&scratch, seed, extension);
        let program = scratch.compile(other.as_deref().unwrap_or(compiler), &source, flags);
        let build = format!("seed {seed} {}", flags.join(" "));
        tally.add(
            &scratch.verify(&program, &requirements, &["--probes", "breakpoints"]).report,
            &build,
        );
        if std::env::var_os("REQPROBE_SEEDS").is_some() {
            let trusting = ["--probes", "breakpoints", "--trust-optimised"];
            unguarded.add(&scratch.verify(&program, &requirements, &trusting).report, &build);
        }
    }
    if unguarded.passed > 0 {
        println!("{compiler}: with --trust-optimised, {} wrong", unguarded.failed.len());
    }
    tally.check(compiler);
}
each_compiler!(stale_memory_is_never_read: gcc, clang, rustc);

#[test]
fn stale_memory_is_never_read_on_a_chip() {
    let mut tally = Tally::default();
    for seed in seeds() {
        let (scratch, board) = (Scratch::new(), Board::ALL[seed as usize % Board::ALL.len()]);
        let level = ["-Os", "-O2", "-O1", "-Og", "-O3"][seed as usize % 5];
        let (source, requirements) = write_program(&scratch, seed, "c");
        let Some(elf) = firmware::build(
            &scratch,
            (board, Quirks::default()),
            &[&source],
            &[level],
            "firmware.elf",
        ) else {
            return;
        };
        let (mut qemu, address) = debug_port::qemu_server(board, Quirks::default(), &elf).unwrap();
        let _qemu = Running::start(qemu.stderr(Stdio::null()));
        scratch.write("test.req.toml", requirements);
        scratch.reqprobe(&[
            "remote",
            "--json",
            "report.json",
            &address.to_string(),
            "firmware.elf",
        ]);
        let report = serde_json::from_str(&scratch.read("report.json")).unwrap();
        tally.add(&report, &format!("seed {seed} {} {level}", board.machine));
    }
    tally.check("gcc for Cortex-M");
}

fn stores_that_were_removed_or_moved_give_no_failure(compiler: &str) {
    let (scratch, other) = (Scratch::new(), test_target("placement/stale_other.cpp"));
    let requirements = std::fs::read_to_string(test_target("placement/stale.req.toml")).unwrap();
    let run = |flags: &[&str], options: &[&str]| {
        let flags = [&["-w", other.to_str().unwrap()], flags].concat();
        let program = scratch.compile(compiler, &test_target("placement/stale.cpp"), &flags);
        let (verified, mut tally) =
            (scratch.verify(&program, &requirements, options), Tally::default());
        tally.add(&verified.report, &flags.join(" "));
        (tally, verified)
    };
    assert_eq!(run(&[], &[]).1.output.status, Some(0));
    assert!(!run(&["-O2"], &["--trust-optimised"]).0.failed.is_empty(), "nothing was stale");
    let (tally, verified) = run(&["-O2"], &[]);
    assert_eq!(tally.failed, [""; 0]);
    for id in ["other-unit", "written"] {
        assert_eq!(verified.requirement(id)["verdict"], "passed", "{}", verified.output.stderr);
    }
    assert!(verified.step("overwritten")["reason"].as_str().unwrap().contains("removed a store"));
    assert_eq!(run(&["-Os"], &[]).0.failed, [""; 0]);
    if compiler == "g++" {
        assert_eq!(run(&["-O2", "-flto", "-fno-ipa-sra"], &[]).0.failed, [""; 0]);
    }
}
each_compiler!(stores_that_were_removed_or_moved_give_no_failure: gxx, clangxx);

#[test]
fn clang_22_removes_other_stores() {
    if installed("clang++-22") {
        stores_that_were_removed_or_moved_give_no_failure("clang++-22");
    }
}

const TWO_MESSAGES: &str = "
volatile int sink;
struct message { int id, priority, length; char data[20]; };
__attribute__((noinline)) void submit(struct message *message) { sink = message->id + message->length; }
__attribute__((noinline)) void post(int id) {
    struct message urgent = {.id = id, .priority = 9}, empty = {0};
    submit(&urgent);
}
int main(int count, char **arguments) { post(count); }
";

#[test]
fn an_empty_initialiser_does_not_vouch_for_the_one_before_it() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &scratch.write("post.c", TWO_MESSAGES), &["-O2"]);
    let requirements = r#"
        [[requirement]]
        id = "modest" # unknown entered=1
        contract = { in = "submit", pre = "message.priority <= 3" }"#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

const STACK: &str = "
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
static SUM: AtomicU32 = AtomicU32::new(0);
#[inline(never)]
fn report(value: u32) { SUM.fetch_add(value, SeqCst); }
struct Stack { items: [u32; 4], count: usize }
impl Stack {
    fn push(&mut self, item: u32) -> bool {
        if self.count >= 4 { return false; }
        self.items[self.count] = item;
        self.count += 1;
        report(item);
        true
    }
    fn take(&mut self) -> Option<u32> {
        report(3);
        if self.count == 0 { return None; }
        self.count -= 1;
        report(2);
        Some(self.items[self.count & 3])
    }
}
#[inline(never)]
fn work(items: u32) {
    let mut stack = Stack { items: [0; 4], count: 0 };
    for item in 0..items { if !stack.push(item) { report(item); } }
    while let Some(item) = stack.take() { report(item); }
}
fn main() { work(std::hint::black_box(3)); }
";

#[test]
fn an_inlined_call_in_a_loop_may_have_left_its_store_out() {
    let scratch = Scratch::new();
    let program = scratch.compile("rustc", &scratch.write("stack.rs", STACK), &["-Copt-level=2"]);
    let requirements = r#"
        [[requirement]]
        id = "full"
        contract = { in = "stack::Stack::take", pre = "self.count != 3" }"#;
    let verified = scratch.verify(&program, requirements, &[]);
    let step = verified.step("full");
    // Only the first of the calls finds three items.
    assert!(step["entered"] == 4 && step["failures"].as_u64() <= Some(1), "{step}");
}
