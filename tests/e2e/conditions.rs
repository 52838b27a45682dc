//! The condition language on real programs.
//!
//! Each program in `test-targets/conditions/` has a `.checks` file, with lines of these forms:
//!
//! ```text
//! @ in = "f", at = "g()"     the node of the lines below
//! pre x == {1|2}             true as `x == 1`, and false as `x == 2`; also `post` and `throws`
//! pre? p.x == 1 # TEXT       unknown, with TEXT in the reason
//! pre! y == 1 # TEXT         a mistake, with TEXT in the message
//! ```

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Scratch, Verified, installed, test_target};

struct Check {
    contract: String,
    verdict: &'static str,
    text: String,
}

/// The lines before the first node, and the checks.
fn read_checks(source: &Path) -> (String, Vec<Check>) {
    let file = fs::read_to_string(source.with_extension("checks")).unwrap();
    let (header, body) = file.split_at(file.find('@').unwrap());
    let (mut node, mut checks) = ("", Vec::new());
    for (key, rest) in body.lines().filter_map(|line| line.split_once(' ')) {
        let (condition, text) = rest.split_once(" # ").unwrap_or((rest, ""));
        let mut add = |condition: &str, verdict| {
            let contract =
                format!("{node}, {} = {}", key.trim_end_matches(['?', '!']), json!(condition));
            checks.push(Check { contract, verdict, text: text.to_owned() });
        };
        match (key.chars().last().unwrap(), condition.split_once('{')) {
            ('@', _) => node = rest,
            ('?', _) => add(condition, "unknown"),
            ('!', _) => add(condition, "mistake"),
            (_, None) => add(condition, "passed"),
            (_, Some((before, twins))) => {
                let (twins, after) = twins.split_once('}').unwrap();
                let (right, wrong) = twins.split_once('|').unwrap();
                add(&format!("{before}{right}{after}"), "passed");
                add(&format!("{before}{wrong}{after}"), "failed");
            }
        }
    }
    (header.to_owned(), checks)
}

fn requirements(header: &str, checks: &[Check]) -> String {
    let each = checks.iter().enumerate().map(|(id, check)| {
        format!("[[requirement]]\nid = \"{id}\"\ncontract = [{{ {} }}]\n", check.contract)
    });
    header.to_owned() + &each.collect::<String>()
}

/// Optimised, a check may be unknown, but most may not.
fn check(compiler: &str, source: &str, flags: &[&str]) {
    let (scratch, source) = (Scratch::new(), test_target("conditions").join(source));
    let is_optimised = flags.iter().any(|flag| flag.starts_with("-O"));
    let program = scratch.compile(compiler, &source, flags);
    let (header, checks) = read_checks(&source);
    let (mistakes, checks): (Vec<_>, Vec<_>) =
        checks.into_iter().partition(|check| check.verdict == "mistake");
    let verified = scratch.verify(&program, &requirements(&header, &checks), &[]);
    assert_eq!(verified.output.stdout, scratch.execute(&mut scratch.command(&program)).stdout);

    let (mut wrong, mut unknown) = (Vec::new(), Vec::new());
    for (id, check) in checks.iter().enumerate() {
        let requirement = verified.requirement(&id.to_string());
        let (verdict, found) = (&requirement["verdict"], requirement["verifications"].to_string());
        if verdict != check.verdict || !found.contains(&check.text) {
            let list = if is_optimised && verdict == "unknown" { &mut unknown } else { &mut wrong };
            list.push(format!(
                "{}\n  is {verdict}, not {} {}: {}",
                check.contract,
                check.verdict,
                check.text,
                details(&verified, id)
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    println!("{} of {} unknown:\n{}", unknown.len(), checks.len(), unknown.join("\n"));
    assert!(unknown.len() * 3 < checks.len());

    if !is_optimised && !mistakes.is_empty() {
        scratch.write("wrong.req.toml", requirements(&header, &mistakes));
        let output =
            scratch.reqprobe(&["check", "-r", "wrong.req.toml", program.to_str().unwrap()]);
        assert_eq!(output.status, Some(2));
        let said = output.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        for mistake in mistakes {
            assert!(said.contains(&mistake.text), "no `{}` in\n{}", mistake.text, output.stderr);
        }
    }
}

fn details(verified: &Verified, id: usize) -> Value {
    let step = verified.step(&id.to_string());
    json!([step["reason"], step["evidence"][0]["reason"], step["evidence"][0]["values"]])
}

fn c_values(compiler: &str) {
    check(compiler, "plain.c", &[]);
}
each_compiler!(c_values: gcc, clang);

fn c_values_in_old_dwarf(compiler: &str) {
    check(compiler, "plain.c", &["-gdwarf-3"]);
}
each_compiler!(c_values_in_old_dwarf: gcc);

fn optimised_c_values(compiler: &str) {
    check(compiler, "plain.c", &["-O2"]);
}
each_compiler!(optimised_c_values: gcc, clang);

fn unusual_layouts_are_read_or_unknown(compiler: &str) {
    let source =
        if compiler == "rustc" { "tags.rs".into() } else { format!("{compiler}_layouts.c") };
    check(compiler, &source, &[]);
}
each_compiler!(unusual_layouts_are_read_or_unknown: gcc, clang, rustc);

fn collections_real_types_and_locks(compiler: &str) {
    check(compiler, if compiler == "rustc" { "constants.rs" } else { "fleet.cpp" }, &[]);
}
each_compiler!(collections_real_types_and_locks: gxx, clangxx, rustc);

#[test]
fn a_forked_thread_holds_what_it_held_before() {
    check("gcc", "forks.c", &[]);
}

#[test]
fn a_constant_has_the_value_that_the_compiler_gave_it() {
    check("rustc", "forms.rs", &[]);
}

#[test]
fn a_type_behind_too_many_names_is_unknown() {
    let scratch = Scratch::new();
    let names: String = (0..60).map(|at| format!("typedef t{at} t{};\n", at + 1)).collect();
    let source = format!("typedef int t0;\n{names}t60 one = 1, two = 2;\nint main(void) {{}}\n");
    let program = scratch.compile("gcc", &scratch.write("deep.c", source), &[]);
    let requirements = r#"
        [[requirement]]
        id = "deep" # unknown
        contract = [{ in = "main", pre = "one == two" }]
    "#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

fn two_readings_must_agree(compiler: &str) {
    check(compiler, "readings.c", &[]);
}
each_compiler!(two_readings_must_agree: gcc);

fn operators_mean_what_the_program_means(compiler: &str) {
    match compiler {
        "rustc" => check(compiler, "own_meanings.rs", &[]),
        _ => check(compiler, "meanings.cpp", &["-std=c++20"]),
    }
}
each_compiler!(operators_mean_what_the_program_means: gxx, clangxx, rustc);

#[test]
fn arguments_are_read_where_they_are() {
    let builds = [
        ("gcc", "-fsanitize=address"),
        ("clang", "-pg"),
        ("clang", "-fsanitize=safe-stack"),
        ("clang-22", "-fsanitize=address"),
        ("clang-22", "-g"),
    ];
    for (compiler, flag) in builds.into_iter().filter(|(compiler, _)| installed(compiler)) {
        check(compiler, "entry.c", &[flag]);
    }
}

/// clang 14 leaves `unused` out, so the calling convention would put `second` where `first` is.
fn an_argument_that_is_not_described_shifts_no_other(compiler: &str) {
    let scratch = Scratch::new();
    let source = "struct Own { int n; Own() {} Own(const Own &) {} };\n\
                  int take(Own unused, long first, long second) { return first - second; }\n\
                  int main() { return take(Own(), 1, 2) + 1; }";
    let flags = ["-finstrument-functions-after-inlining"];
    let program = scratch.compile(compiler, &scratch.write("skip.cpp", source), &flags);
    let requirements = r#"
        [[requirement]]
        id = "shifted"
        contract = [{ in = "take", pre = "second == 1" }]
    "#;
    let verified = scratch.verify(&program, requirements, &[]);
    assert_ne!(verified.requirement("shifted")["verdict"], "passed");
}
each_compiler!(an_argument_that_is_not_described_shifts_no_other: clangxx);

fn stale_places_are_not_read(compiler: &str) {
    let scratch = Scratch::new();
    let program = scratch.compile(compiler, &test_target("conditions/entry.c"), &[]);
    let reused = if compiler == "gcc" { "unknown" } else { "passed" };
    let requirements = format!(
        r#"
        [[requirement]]
        id = "reused-register" # {reused}
        contract = [{{ in = "reuse", at = "pass(0)", pre = "early == 10" }}]
        [[requirement]]
        id = "inlined" # passed entered=1
        contract = [{{ in = "folded", pre = "copy.cell[4] == 5 && level == 40" }}]
        "#
    );
    scratch.verify(&program, &requirements, &[]).assert_as_commented(&requirements);
}
each_compiler!(stale_places_are_not_read: gcc, clang);

/// A stub that skipped the sanitizer's epilogue would leave the stack poisoned.
fn a_stub_leaves_no_trace_in_a_sanitized_stack(compiler: &str) {
    let scratch = Scratch::new();
    let source = r#"
        #include <string.h>
        const char *__asan_default_options(void) { return "detect_leaks=0:detect_stack_use_after_return=0"; }
        int stubbed(void) { char guarded[64]; return memset(guarded, 1, 64) != 0; }
        __attribute__((no_sanitize_address)) void later(int size) { char plain[512]; memset(plain, 0, size); }
        int main(void) { int result = stubbed(); later(512); return result - 7; }
    "#;
    let program =
        scratch.compile(compiler, &scratch.write("stub.c", source), &["-fsanitize=address"]);
    let requirements = r#"
        stub = [{ in = "stubbed", returns = "7" }]
        [[requirement]]
        id = "stubbed" # passed
        contract = [{ in = "main", post = "$result == 0" }]
    "#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}
each_compiler!(a_stub_leaves_no_trace_in_a_sanitized_stack: gcc);

fn a_stub_writes_a_duration_in_its_unit(compiler: &str) {
    let scratch = Scratch::new();
    let source = r#"
        #include <chrono>
        #include <cstdio>
        std::chrono::milliseconds limit{1};
        std::chrono::seconds timeout() { return std::chrono::seconds(1); }
        int main() { long seconds = timeout().count(); std::printf("%ld %ld", seconds, (long)limit.count()); }
    "#;
    let program = scratch.compile(compiler, &scratch.write("stub.cpp", source), &[]);
    let requirements = r#"
        stub = [{ in = "timeout", returns = "3000ms", set = { limit = "2s" } }]
        [[requirement]]
        id = "stubbed" # passed
        contract = [{ in = "main", post = "limit == 2s" }]
    "#;
    let verified = scratch.verify(&program, requirements, &[]);
    verified.assert_as_commented(requirements);
    assert_eq!(verified.output.stdout, "3 2000");
}
each_compiler!(a_stub_writes_a_duration_in_its_unit: gxx);

/// The attribute comes from a header that the source does not lead to, so only the value tells.
fn swapped_bytes_are_noticed(compiler: &str) {
    let scratch = Scratch::new();
    let source = "enum mode { OFF, ON }; struct ORDER wire { enum mode mode; } swapped = {ON};\n\
                  struct plain { enum mode mode; } wild = {9};\nint main(void) {}";
    let order = "-DORDER=__attribute__((scalar_storage_order(\"big-endian\")))";
    let program = scratch.compile(compiler, &scratch.write("wire.c", source), &[order]);
    let requirements = r#"
        [[requirement]]
        id = "swapped" # unknown
        contract = [{ in = "main", pre = "swapped.mode != ON" }]
        [[requirement]]
        id = "wild" # failed
        contract = [{ in = "main", pre = "wild.mode <= ON" }]
    "#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}
each_compiler!(swapped_bytes_are_noticed: gcc);

fn cpp_values(compiler: &str) {
    check(compiler, "classes.cpp", &["-std=c++20"]);
}
each_compiler!(cpp_values: gxx, clangxx);

/// In libc++ a `path` holds nothing but its text, which is not what its `==` compares.
#[test]
fn a_library_class_without_a_rule_is_not_called_different() {
    if !installed("clang++-22") {
        return;
    }
    let scratch = Scratch::new();
    let source = "#include <filesystem>\nstd::filesystem::path one = \"a/b\", two = \"a//b\";\nint main() {}";
    let flags = ["-stdlib=libc++", "-static-libstdc++"];
    let program = scratch.compile("clang++-22", &scratch.write("paths.cpp", source), &flags);
    let requirements = r#"
        [[requirement]]
        id = "differ" # unknown
        contract = [{ in = "main", pre = "one != two" }]
    "#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

/// Its `optional` has a written constructor for copying beside the defaulted one that is chosen.
#[test]
fn gcc_15_returns_an_optional_in_registers() {
    if !installed("g++-15") {
        return;
    }
    let scratch = Scratch::new();
    let source =
        "#include <optional>\nstd::optional<long> find() { return 3; }\nint main() { find(); }";
    let flags = ["-std=c++20", "-static-libstdc++", "-static-libgcc"];
    let program = scratch.compile("g++-15", &scratch.write("find.cpp", source), &flags);
    let requirements = r#"
        [[requirement]]
        id = "found" # passed
        contract = [{ in = "find", post = "$result.0 == 3" }]
    "#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

fn optimised_cpp_values(compiler: &str) {
    check(compiler, "classes.cpp", &["-std=c++20", "-O2"]);
}
each_compiler!(optimised_cpp_values: gxx);

fn rust_values(compiler: &str) {
    check(compiler, "library.rs", &[]);
}
each_compiler!(rust_values: rustc);

fn optimised_rust_values(compiler: &str) {
    check(compiler, "library.rs", &["-O"]);
}
each_compiler!(optimised_rust_values: rustc);

fn rust_results(compiler: &str) {
    check(compiler, "results.rs", &[]);
    check(compiler, "results.rs", &["-O"]);
}
each_compiler!(rust_results: rustc);

/// The optimiser has the caller use the constant, and the method return nothing.
fn a_result_that_llvm_dropped_is_unknown(compiler: &str) {
    let scratch = Scratch::new();
    let source = r#"
        use std::hint::black_box;
        struct Owner(u32);
        impl Owner {
            #[inline(never)] fn fixed(&self) -> u32 { black_box(&self.0); 7 }
            #[inline(never)] fn varying(&self) -> u32 { black_box(self.0) + 1 }
        }
        fn main() { let owner = Owner(black_box(3)); println!("{}", owner.fixed() + owner.varying()); }
    "#;
    let program = scratch.compile(compiler, &scratch.write("owner.rs", source), &["-O"]);
    let requirements = r#"
        [[requirement]]
        id = "dropped" # unknown
        contract = [{ in = "Owner::fixed", post = "$result != 7" }]
        [[requirement]]
        id = "used" # passed
        contract = [{ in = "Owner::varying", post = "$result == 4" }]
    "#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}
each_compiler!(a_result_that_llvm_dropped_is_unknown: rustc);

fn stubs_build_rusts_values(compiler: &str) {
    let (scratch, source) = (Scratch::new(), test_target("conditions/stubs.rs"));
    let requirements = fs::read_to_string(source.with_extension("req.toml")).unwrap();
    let verified = scratch.verify(&scratch.compile(compiler, &source, &[]), &requirements, &[]);
    verified.assert_as_commented(&requirements);
    let printed =
        "-100 Some(0.25) None Err(Code(-7))\nOk(1099511627777) None Ok(()) (3, Some(500))\n";
    assert_eq!(verified.output.stdout, printed);
}
each_compiler!(stubs_build_rusts_values: rustc);

#[test]
fn qt_values() {
    if !installed("g++") || !installed("qmake6") {
        return;
    }
    let scratch = Scratch::new();
    let found = scratch.execute(scratch.command("qmake6").args(["-query", "QT_INSTALL_HEADERS"]));
    let folders = ["", "/QtCore", "/QtWidgets"].map(|it| format!("-I{}{it}", found.stdout.trim()));
    let flags = ["-fPIC", "-femit-class-debug-always", "-lQt6Widgets", "-lQt6Gui", "-lQt6Core"];
    check("g++", "widgets.cpp", &[&folders.each_ref().map(String::as_str)[..], &flags].concat());
}

each_compiler!(macros_have_the_compilers_values: gcc, clang);
fn macros_have_the_compilers_values(compiler: &str) {
    let record = if compiler == "gcc" { "-g3" } else { "-fdebug-macro" };
    check(compiler, "macros.c", &["-gdwarf-5", record]);
    check(compiler, "macros.c", &["-gdwarf-4", record]);
}

fn evidence_shows_the_telling_parts(compiler: &str) {
    let scratch = Scratch::new();
    let program = scratch.compile(compiler, &test_target("conditions/plain.c"), &[]);
    let requirements = r#"
        [[requirement]]
        id = "parts"
        contract = [{ in = "sell", post = "car.gear == DRIVE || car.plate == old(car.plate) || *car.route == *old(car.route)" }]
        [[requirement]]
        id = "witness"
        contract = [{ in = "shift_left", post = "all(i in 0..count, values[i] > old(values[i]))" }]
    "#;
    let verified = scratch.verify(&program, requirements, &[]);
    let values = |id| &verified.step(id)["evidence"][0]["values"];
    assert_eq!(values("parts")["car.gear"], "REVERSE");
    assert_eq!(values("parts")["car.plate"], "\"NEW\"");
    assert_eq!(values("parts")["old(car.plate)"], "\"AB 12\"");
    assert_eq!(values("parts")["*car.route"], "{ weight: 2, next: null }");
    assert_eq!(
        values("witness"),
        &json!({ "count": "4", "i": "3", "values[i]": "40", "old(values[i])": "40" })
    );
}
each_compiler!(evidence_shows_the_telling_parts: gcc);

fn captures_keep_their_types(compiler: &str) {
    let scratch = Scratch::new();
    let program = scratch.compile(compiler, &test_target("conditions/plain.c"), &[]);
    let requirements = r#"
        [[requirement]]
        id = "kept" # passed
        [[requirement.verification]]
        [[requirement.verification.step]]
        in = "look"
        capture = { car = "car", plate = "car.plate", owner = "car.owner", gear = "car.gear", level = "car.reading.level", above = "caller(three)" }
        [[requirement.verification.step]]
        in = "sell"
        post = '$car == car && $car.plate == "NEW" && $plate == "AB 12" && $owner == "Zoë" && $gear == REVERSE && $level == 0.1 && $above == 3'
    "#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}
each_compiler!(captures_keep_their_types: gcc);

fn a_library_sees_the_programs_copy_of_its_variable(compiler: &str) {
    let scratch = Scratch::new();
    let library =
        scratch.compile(compiler, &test_target("conditions/counter.c"), &["-shared", "-fPIC"]);
    let main = scratch.write(
        "main.c",
        "extern int counter;\nvoid count(void);\nint main(void) { counter = 40; count(); }\n",
    );
    let program =
        scratch.compile(compiler, &main, &[library.to_str().unwrap(), "-no-pie", "-fno-pic"]);
    let requirements = r#"
        [[requirement]]
        id = "in-the-library" # passed
        contract = [{ in = "count", post = "old(counter) == 40 && counter == 41" }]
        [[requirement]]
        id = "in-the-program" # passed
        contract = [{ in = "main", post = "old(counter) == 1 && counter == 41" }]
    "#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}
each_compiler!(a_library_sees_the_programs_copy_of_its_variable: gcc);

fn a_name_means_what_it_does_in_its_function(compiler: &str) {
    check(compiler, if compiler == "rustc" { "modules.rs" } else { "names.cpp" }, &[]);
}
each_compiler!(a_name_means_what_it_does_in_its_function: gxx, clangxx, rustc);

fn a_name_or_an_array_that_may_be_another_is_unknown(compiler: &str) {
    check(compiler, "rivals.c", &[]);
}
each_compiler!(a_name_or_an_array_that_may_be_another_is_unknown: gcc, clang);
