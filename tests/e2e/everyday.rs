//! What a first day with a real program runs into.

use crate::support::{Scratch, installed};

const POLLING: &str = "static int left;
    void start(int n) { left = n; }
    int poll_done(void) { return --left == 0; }
    int main(void) { start(3); while (!poll_done()) {} }";

#[test]
fn an_event_sees_the_result_and_a_report_the_parts_of_a_definition() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &scratch.write("p.c", POLLING), &[]);
    let requirements = r#"
        [define]
        "above(value, limit)" = "abs(value) > limit"
        [event]
        start = { in = "start" }
        done = { in = "poll_done", on = "leave", when = "$result == 1" }
        busy = { in = "poll_done", on = "leave", when = "$result == 0" }
        [[requirement]]
        id = "COMPLETES" # passed
        property = [{ holds = "done responds to start" }, { holds = "busy precedes done" }]
        [[requirement]]
        id = "AT-ONCE" # failed
        property = { holds = "done precedes busy" }
        [[requirement]]
        id = "NAMED" # failed
        contract = { in = "start", pre = "above(n, 5)" }"#;
    let verified = scratch.verify(&program, requirements, &[]);
    verified.assert_as_commented(requirements);
    let shown = verified.output.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(shown.contains("abs(n) = 3 above(n, 5) = false"), "{shown}");
}

#[test]
fn faulty_definitions_are_errors_with_their_line() {
    let scratch = Scratch::new();
    let doubling: String = (0..30).map(|n| format!("d{} = 'd{n} && d{n}'\n", n + 1)).collect();
    for (definitions, condition, line, message) in [
        ("a = 'b'\nb = '!a'", "a", 2, "`a` is defined by itself, through `b`"),
        ("'f(x)' = 'x >'", "f(1)", 2, "the condition ends"),
        ("'f(x' = 'x'", "true", 2, "is no name with parameters"),
        ("'len(x)' = 'x'", "true", 2, "already has a meaning"),
        ("'f(x)' = 'x'", "f(1, 2)", 5, "`f` takes 1 argument, not 2"),
        ("'f(x)' = 'old(x)'", "f(1)", 5, "in `f`: `old` can only be used"),
        ("low = 'i < 3'", "all(i in 0..2, low)", 5, "hides the program's `i`"),
        (&format!("{doubling}d0 = 'true'"), "true", 31, "add up to more than 64 KiB"),
    ] {
        let contract = format!("contract = {{ in = 'f', pre = '{condition}' }}");
        scratch.write(
            "a.req.toml",
            format!("[define]\n{definitions}\n[[requirement]]\nid = 'A'\n{contract}"),
        );
        let output = scratch.reqprobe(&["check"]);
        assert_eq!(output.status, Some(2));
        let is_told = output.stderr.contains(message)
            && output.stderr.contains(&format!("a.req.toml:{line}:"));
        assert!(is_told, "{message}:\n{}", output.stderr);
    }
}

#[test]
fn a_constant_of_an_edited_source_is_unknown() {
    let scratch = Scratch::new();
    let source =
        "mod limits; fn admit(n: u32) -> bool { n < limits::MOST } fn main() { admit(7); }";
    scratch.write("limits.rs", "pub const MOST: u32 = 5;");
    let program = scratch.compile("rustc", &scratch.write("p.rs", source), &[]);
    let contract = "contract = { in = 'admit', pre = 'n < MOST' }";
    let verify = |verdict: &str| {
        let requirements = format!("[[requirement]]\nid = \"A\" # {verdict}\n{contract}");
        scratch.verify(&program, &requirements, &[]).assert_as_commented(&requirements);
    };
    verify("failed");
    scratch.write("limits.rs", "pub const MOST: u32 = 50;");
    verify("unknown");
}

#[test]
fn only_does_not_mind_the_errors_of_other_requirements() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &scratch.write("p.c", POLLING), &[]);
    let requirements = "[[requirement]]\nid = \"GOOD\" # passed\ncontract = { in = 'start' }
        [[requirement]]\nid = 'BAD'\ntitel = ''\ncontract = { in = 'start', pre = 'n >' }";
    scratch.verify(&program, requirements, &["--only", "GOOD"]).assert_as_commented(requirements);
    assert_eq!(scratch.reqprobe(&["run", "--only", "BAD", "./p"]).status, Some(2));
}

#[test]
fn a_throw_under_address_sanitizer_is_seen() {
    if !installed("g++") {
        return;
    }
    let scratch = Scratch::new();
    let source = r#"extern "C" const char *__asan_default_options() { return "detect_leaks=0"; }
        void f(int n) { throw n; }
        int main() { try { f(1); } catch (int) {} }"#;
    let program = scratch.compile("g++", &scratch.write("p.cpp", source), &["-fsanitize=address"]);
    let requirements =
        "[[requirement]]\nid = \"A\" # passed thrown=1\ncontract = { in = 'f', throws = 'n == 1' }";
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

#[test]
fn a_function_s_static_is_found_after_link_time_optimisation() {
    if !installed("gcc-15") {
        return;
    }
    let scratch = Scratch::new();
    let source = "#include <stdio.h>
        __attribute__((noinline)) int f(int n) { static int calls; calls += n; printf(\"%d\", calls); return calls; }
        int main(int count, char **words) { f(count); f(count + 1); }";
    let program = scratch.compile("gcc-15", &scratch.write("p.c", source), &["-O2", "-flto"]);
    let requirements = "[[requirement]]\nid = \"A\" # passed left=2\ncontract = { in = 'f', post = 'calls == old(calls) + n' }";
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

#[test]
fn nodes_lists_a_function_of_a_linked_library() {
    let scratch = Scratch::new();
    let library = scratch.write("libtwice.c", "int twice(int n) {\n    return n * 2;\n}");
    std::fs::rename(
        scratch.compile("gcc", &library, &["-shared", "-fPIC"]),
        scratch.path("libtwice.so"),
    )
    .unwrap();
    let source = scratch.write("p.c", "int twice(int); int main(void) { return twice(0); }");
    scratch.compile("gcc", &source, &["-L.", "-ltwice", "-Wl,-rpath,$ORIGIN"]);
    let listed = scratch.reqprobe(&["nodes", "./p", "twice"]);
    assert!(listed.stdout.contains("at = \"return n * 2\""), "{listed:?}");
}

#[test]
fn a_captured_integer_keeps_its_width() {
    let scratch = Scratch::new();
    let source = "void send(unsigned sum) {} void check(unsigned sum) {}
        int main(void) { send(15); check(~15u); }";
    let program = scratch.compile("gcc", &scratch.write("p.c", source), &[]);
    let requirements = r#"
        [[requirement]]
        id = "FLIPPED" # passed
        verification = { step = [{ in = "send", capture = { sent = "sum" } }, { in = "check", pre = "sum == ~$sent" }] }"#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}
