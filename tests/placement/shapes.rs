//! Shapes of code that the random programs lack.

use crate::support::{Scratch, test_target, verify_fixture};

fn c_constructs(compiler: &str) {
    verify_fixture(compiler, "placement/shapes.c", &[]);
}

fn cpp_constructs(compiler: &str) {
    verify_fixture(compiler, "placement/objects.cpp", &[]);
}

fn generic_arguments_choose_instances(compiler: &str) {
    let (source, absent) = match compiler {
        "rustc" => ("placement/instances.rs", "Clock<Sideways>::tick"),
        _ => ("placement/templates.cpp", "Box<long>::get"),
    };
    verify_fixture(compiler, source, &[]);
    let scratch = Scratch::new();
    let program = scratch.compile(compiler, &test_target(source), &[]);
    let refused = scratch.reqprobe(&["nodes", program.to_str().unwrap(), absent]);
    assert_eq!(refused.status, Some(2), "{refused:?}");
}
each_compiler!(generic_arguments_choose_instances: gxx, clangxx, rustc);

fn coroutines_are_refused(compiler: &str) {
    verify_fixture(compiler, "placement/coroutine.cpp", &["-std=c++20"]);
}

fn rust_constructs(compiler: &str) {
    verify_fixture(compiler, "placement/bodies.rs", &[]);
}

fn optimised_code_is_proven_or_refused(compiler: &str) {
    let verified = verify_fixture(compiler, "placement/optimised.c", &["-O2"]);
    assert_eq!(verified.step("call")["optimised"], true);
    assert!(verified.step("statement")["reason"].as_str().unwrap().contains("--trust-optimised"));
}

fn trusted_nodes_are_marked_approximate(compiler: &str) {
    let scratch = Scratch::new();
    let program = scratch.compile(compiler, &test_target("placement/optimised.c"), &["-O2"]);
    let requirements = r#"
        [[requirement]]
        id = "statement" # passed entered=2 left=2
        contract = [{ in = "either", at = "seen = 1", post = "seen == 1" }]
        [[requirement]]
        id = "inlined" # passed entered=4
        contract = [{ in = "small" }]
        [[requirement]]
        id = "proven" # passed entered=4
        contract = [{ in = "forward", at = "other(n)" }]"#;
    let verified = scratch.verify(&program, requirements, &["--trust-optimised"]);
    verified.assert_as_commented(requirements);
    let marks =
        ["statement", "inlined", "proven"].map(|id| verified.step(id)["approximate"] == true);
    assert_eq!(marks, [true, true, false]);
}

fn a_collapsed_local_macro_is_observed(compiler: &str) {
    let scratch = Scratch::new();
    let program = scratch.compile(
        compiler,
        &test_target("placement/bodies.rs"),
        &["-Ccollapse-macro-debuginfo=yes"],
    );
    let requirements = r#"
        [[requirement]]
        id = "macro" # passed entered=1 left=1
        contract = [{ in = "with_macro", at = "two_steps!()", post = "STEPS == old(STEPS) + 2" }]"#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

each_compiler!(c_constructs: gcc, clang);
each_compiler!(cpp_constructs: gxx, clangxx);
each_compiler!(coroutines_are_refused: gxx);
each_compiler!(rust_constructs: rustc);
each_compiler!(optimised_code_is_proven_or_refused: gcc, clang);
each_compiler!(trusted_nodes_are_marked_approximate: gcc, clang);
each_compiler!(a_collapsed_local_macro_is_observed: rustc);

const THROWER: &str = "
volatile int lamp;
__attribute__((noinline)) int code(int n) { lamp = n; return n + 1; }
__attribute__((noinline)) void send(int n) {
    lamp = 0;
    if (n == 1)
        throw code(n);
    lamp = 4;
}
int main(int count, char **) { try { send(count); } catch (int) {} }
";

fn a_throw_is_more_than_its_operand(compiler: &str) {
    let scratch = Scratch::new();
    let requirements = r#"requirement = [
        { id = "statement", contract = { in = "send", at = "throw ...", throws = false } },
        { id = "operand", contract = { in = "send", at = "code(n)", throws = false } },
    ]"#;
    for level in ["-O0", "-Os"] {
        let program = scratch.compile(compiler, &scratch.write("send.cpp", THROWER), &[level]);
        let verified = scratch.verify(&program, requirements, &[]);
        assert_eq!(verified.requirement("statement")["verdict"], "failed", "{level}");
        assert_ne!(verified.requirement("operand")["verdict"], "failed", "{level}");
    }
}
each_compiler!(a_throw_is_more_than_its_operand: gxx, clangxx);
