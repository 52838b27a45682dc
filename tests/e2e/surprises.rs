//! Requirements that would pass for another reason than their reader expects.

use crate::support::{Scratch, installed};

#[test]
fn a_per_that_would_give_one_object_two_addresses_is_an_error() {
    if !installed("g++") {
        return;
    }
    let source = "struct Id { int n; }; struct A { long a; }; struct B { long b; }; struct Both : A, B {};
        void shut(Id id, Both *p) {} void use(Id id, B *p) {} int main() { Both x; shut({1}, &x); use({1}, &x); }";
    let scratch = Scratch::new();
    scratch.compile("g++", &scratch.write("p.cpp", source), &[]);
    for (per, status, words) in [
        ("id", 2, "such as `id.n`"),
        ("p", 2, "as *B"),
        ("id.n", 1, "failed"),
        ("p as *B", 1, "failed"),
    ] {
        let transitions = format!(
            "{{ in = 'shut', per = '{per}', from = 'init', to = 'shut' }}, {{ in = 'use', per = '{per}', from = 'init' }}"
        );
        scratch.write(
            "p.req.toml",
            format!("requirement = {{ id = 'R', protocol.transition = [{transitions}] }}"),
        );
        let output = scratch.reqprobe(&["run", "--", "./p"]);
        assert!(
            output.status == Some(status) && output.stderr.contains(words),
            "{}",
            output.stderr
        );
    }
}

#[test]
fn an_opaque_struct_is_not_taken_for_a_namesake_in_another_file() {
    let scratch = Scratch::new();
    let parser =
        "struct ctx { int state, depth; }; int parse(void) { struct ctx c = {0}; return c.state; }";
    let owner =
        "struct ctx { int version, state; } one = {1, 2}; struct ctx *make(void) { return &one; }";
    let main = "struct ctx *make(void); void use(struct ctx *c) {} int main(void) { use(make()); }";
    let others = [scratch.write("parser.c", parser), scratch.write("owner.c", owner)];
    let program = scratch.compile(
        "gcc",
        &scratch.write("p.c", main),
        &others.each_ref().map(|it| it.to_str().unwrap()),
    );
    let requirements =
        "[[requirement]]\nid = \"R\" # passed\ncontract = { in = 'use', pre = 'c.state == 2' }";
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

#[test]
fn a_tail_call_from_a_library_or_a_callback_hides_no_caller() {
    let scratch = Scratch::new();
    let library = scratch.write("ui.c", "void by_name(int); void click(void) { by_name(1); }");
    let library = scratch.compile("gcc", &library, &["-O2", "-shared", "-fPIC"]);
    let main = "volatile int out; void click(void);
        __attribute__((noipa)) void by_name(int n) { out = n; }
        __attribute__((noipa)) void by_pointer(int n) { out = -n; }
        void callback(void) { by_pointer(1); } void (*volatile hook)(void) = callback;
        int main(void) { click(); hook(); return 0; }";
    let program =
        scratch.compile("gcc", &scratch.write("p.c", main), &["-O2", library.to_str().unwrap()]);
    let requirements = ["by_name", "by_pointer"].map(|name| {
        format!("[[requirement]]\nid = \"{name}\" # unknown\ncontract = {{ in = '{name}', pre = '$caller == \"main\"' }}\n")
    });
    let requirements = requirements.concat();
    scratch.verify(&program, &requirements, &[]).assert_as_commented(&requirements);
}

#[test]
fn what_would_be_kept_or_skipped_in_a_surprising_way_is_an_error() {
    if !installed("g++") {
        return;
    }
    let scratch = Scratch::new();
    let cpp = "struct Msg { int size; }; void post(Msg &m, const char *name) {} int main() { Msg m{}; post(m, \"a\"); }";
    let rust = "fn flush(_guard: std::sync::MutexGuard<u8>) -> u8 { 0 } fn main() { flush(std::sync::Mutex::new(1).lock().unwrap()); }";
    scratch.compile("g++", &scratch.write("c.cpp", cpp), &[]);
    scratch.compile("rustc", &scratch.write("r.rs", rust), &[]);
    let step = |keys| {
        format!("requirement = {{ id = 'R', verification.step = {{ in = 'post', {keys} }} }}")
    };
    for (program, file, words) in [
        ("./c", step("capture.was = 'm'"), "its fields one by one"),
        ("./c", step("per = 'name'"), "text(p)"),
        ("./r", "stub = { in = 'r::flush', returns = '1' }".to_owned(), "be dropped"),
    ] {
        scratch.write("p.req.toml", file);
        let output = scratch.reqprobe(&["check", program]);
        assert!(output.status == Some(2) && output.stderr.contains(words), "{}", output.stderr);
    }
}

#[test]
fn a_final_state_is_waited_for_and_runs_without_it_do_not_count() {
    let scratch = Scratch::new();
    scratch.compile(
        "gcc",
        &scratch.write("p.c", "void take(void) {} int main(int n) { if (n > 1) take(); }"),
        &[],
    );
    let run = |rule: &str, arguments: &[&str]| {
        let protocol =
            format!("{{ {rule} transition = [{{ in = 'take', from = 'init', to = 'held' }}] }}");
        scratch.write("p.req.toml", format!("requirement = {{ id = 'R', protocol = {protocol} }}"));
        scratch.reqprobe(&[&["run"], arguments].concat()).status
    };
    assert_eq!(run("", &["--json", "old.json", "--", "./p", "x"]), Some(0));
    assert_eq!(run("final = 'init',", &["--until-passed", "--", "./p", "x"]), Some(1));
    assert_eq!(run("final = 'init',", &["--json", "new.json", "--", "./p"]), Some(1));
    assert_eq!(scratch.reqprobe(&["report", "old.json", "new.json"]).status, Some(1));
}

#[test]
fn a_write_whose_object_or_writer_cannot_be_told_is_unknown() {
    let source = "struct pump { int duty; } a, b; struct { unsigned on : 1, off : 1; } bits; int level;
        #define CLEAR(it) ((it).on = 0)
        __attribute__((noipa)) void start(struct pump *pump) { a.duty = 1; }
        __attribute__((noipa)) void retire(struct pump *old, struct pump *next) {}
        void rogue(void) {
            CLEAR(bits);
        }
        int main(void) { start(&a); start(&b); retire(&a, &b); b.duty = 99; bits.on = 0; rogue(); }";
    let requirements = r#"
        [[requirement]]
        id = "until" # unknown
        contract = { writes = "pump.duty", since.in = "start", until.in = "retire", post = "$value < 80" }
        [[requirement]]
        id = "macro" # unknown
        contract = { writes = "bits.on", post = '$writer == "main"' }"#;
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &scratch.write("p.c", source), &[]);
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

/// Without a frame pointer, as always on AArch64, such a function starts with its first statement.
#[test]
fn a_function_without_a_prologue_is_entered_before_its_first_statement() {
    let source = "int a, b, fuel = 5;
        void pair(void) { a += 1; b += a; }
        void burn(void) { do { fuel--; } while (fuel > 0); }
        int main(void) { pair(); burn(); }";
    let requirements = r#"
        [[requirement]]
        id = "unchanged" # failed
        contract = { in = "pair", post = "a == old(a)" }
        [[requirement]]
        id = "first" # passed
        contract = { in = "pair", at = "a += 1", post = "a == old(a) + 1 && b == 0" }
        [[requirement]]
        id = "loop" # passed
        contract = { in = "burn", pre = "fuel == 5", post = "fuel == 0" }"#;
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &scratch.write("p.c", source), &["-fomit-frame-pointer"]);
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}
