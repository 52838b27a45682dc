//! Conditions that are checked inside the target give what breakpoints give.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Scratch, Verified, probes, test_target, verify_fixture};

fn has_pad(verified: &Verified, id: &str) -> bool {
    verified.step(id)["notes"].to_string().contains("by a pad")
}

/// Runs a fixture whose every requirement must get a pad, unless the tests ask for breakpoints.
fn verify_hot(compiler: &str, source: &str, flags: &[&str]) {
    let (scratch, source) = (Scratch::new(), test_target(source));
    let requirements = fs::read_to_string(source.with_extension("req.toml")).unwrap();
    let program = scratch.compile(compiler, &source, flags);
    let alone = scratch.execute(&mut scratch.command(&program)).stdout;
    let with_pads = probes(&[]).is_none_or(|option| option != "--probes=breakpoints");
    let verified = scratch.verify(&program, &requirements, &[]);
    verified.assert_as_commented(&requirements);
    assert_eq!(verified.output.stdout, alone);
    for requirement in verified.report["requirements"].as_array().unwrap() {
        let id = requirement["id"].as_str().unwrap();
        assert_eq!(has_pad(&verified, id), with_pads, "{}", verified.step(id));
    }
}

fn unoptimised(compiler: &str) {
    verify_hot(compiler, "pads/hot.c", &["-lm"]);
}
each_compiler!(unoptimised: gcc, clang);

#[test]
fn optimised() {
    verify_hot("gcc", "pads/hot.c", &["-O2", "-lm"]);
}

fn exceptions(compiler: &str) {
    verify_hot(compiler, "pads/throws.cpp", &[]);
}
each_compiler!(exceptions: gxx, clangxx);

#[test]
fn signals_meet_threads_in_pads() {
    let scratch = Scratch::new();
    let requirements = r#"
        [[requirement]]
        id = "fill"
        [[requirement.contract]]
        in = "fill"
        pre = "level * 2 >= 0"
        post = "gauge.count == old(gauge.count) + amount && $result == level + 1"
        [[requirement]]
        id = "logged"
        contract = { in = "fill", pre = "$calls > 0", post = "$result == level + 1" }
    "#;
    for level in ["-O0", "-O1"] {
        let program = scratch.compile("gcc", &test_target("pads/storm.c"), &[level, "-fno-ipa-ra"]);
        let verified = scratch.verify(&program, requirements, &["--probes", "auto"]);
        assert_eq!(verified.output.status, Some(0), "{}", verified.output.stderr);
        for id in ["fill", "logged"] {
            assert!(has_pad(&verified, id), "{}", verified.step(id));
            for counter in ["entered", "left"] {
                assert_eq!(verified.step(id)[counter].to_string(), verified.output.stdout.trim());
            }
        }
    }
}

#[test]
fn a_bad_pointer_in_a_pad_costs_the_program_no_handler() {
    verify_fixture("gcc", "pads/guarded.c", &[]);
}

#[test]
fn a_program_that_may_lock_its_memory_gets_no_pad() {
    let scratch = Scratch::new();
    let source = "#include <sys/mman.h>\nvoid hot(int n) {}\n\
        int main(void) { for (int n = 0; n < 200; n++) hot(n); mlockall(MCL_CURRENT); }";
    let program = scratch.compile("gcc", &scratch.write("locks.c", source), &[]);
    let file = "[[requirement]]\nid = 'A'\ncontract = { in = 'hot', pre = 'n >= 0' }";
    let verified = scratch.verify(&program, file, &["--probes", "auto"]);
    assert!(verified.step("A")["notes"].to_string().contains("lock all its memory"));
}

#[test]
fn check_says_which_nodes_can_get_a_pad() {
    let scratch = Scratch::new();
    scratch.compile("gcc", &test_target("pads/hot.c"), &["-lm"]);
    let contracts = r#"{ in = "sign", pre = "n > 0" }, { in = "note", pre = "$thread != \"\"" }"#;
    scratch
        .write("a.req.toml", format!("requirement = [{{ id = 'a', contract = [{contracts}] }}]"));
    let printed = scratch.reqprobe(&["check", "hot"]).stdout;
    assert!(printed.contains("can get a pad"), "{printed}");
    assert!(printed.contains("at breakpoints, since a condition reads `$thread`"), "{printed}");
}

/// What must not depend on the kind of probe: verdicts, counts, and the first failures.
fn essence(part: &Value) -> Value {
    let list = |key: &str| part[key].as_array().cloned().unwrap_or_default();
    let failure = |it: Value| {
        // Addresses and times differ from run to run.
        let values = it["values"].to_string();
        let told = [&it["message"], &it["details"]].map(Value::to_string).concat();
        let texts = [values, told]
            .map(|text| (!text.contains("0x") && !text.contains("it took")).then_some(text));
        json!([it["condition"], it["execution"], it["thread"].is_string(), it["backtrace"], texts])
    };
    let failures = list("evidence").into_iter().filter(|it| it["failure"] == true).take(3);
    let counts = ["id", "verdict", "failures", "entered", "left", "thrown", "open", "unknowns"];
    let parts = ["requirements", "verifications", "steps"].into_iter().flat_map(list);
    json!([
        counts.map(|key| &part[key]),
        failures.map(failure).collect::<Vec<_>>(),
        parts.map(|part| essence(&part)).collect::<Vec<_>>()
    ])
}

/// Runs a fixture with breakpoints and with pads, of which each requirement must get one.
fn verify_both_ways(compiler: &str, source: &str, flags: &[&str]) {
    let (scratch, source) = (Scratch::new(), test_target(source));
    let requirements = fs::read_to_string(source.with_extension("req.toml")).unwrap();
    let program = scratch.compile(compiler, &source, flags);
    scratch.write("life.puml", "@startuml\nloop\nA -> B : opened\nA -> B : closed\nend\n@enduml\n");
    let [stopping, padded] = ["breakpoints", "pads"]
        .map(|probes| scratch.verify(&program, &requirements, &["--probes", probes]));
    padded.assert_as_commented(&requirements);
    assert_eq!(padded.output.stdout, stopping.output.stdout);
    for requirement in padded.report["requirements"].as_array().unwrap() {
        let id = requirement["id"].as_str().unwrap();
        assert_eq!(essence(requirement), essence(stopping.requirement(id)), "{id}");
        assert!(requirement.to_string().contains("by a pad"), "{}", padded.step(id));
    }
}

fn logs_give_what_breakpoints_give(compiler: &str) {
    verify_both_ways(compiler, "pads/logged.c", &[]);
}
each_compiler!(logs_give_what_breakpoints_give: gcc, clang);

#[test]
fn logs_give_that_in_optimised_code_too() {
    verify_both_ways("gcc", "pads/logged.c", &["-O2", "-fno-optimize-sibling-calls"]);
}

fn keys_are_looked_up(compiler: &str) {
    verify_both_ways(
        compiler,
        if compiler == "rustc" { "pads/trees.rs" } else { "pads/maps.cpp" },
        &[],
    );
}
each_compiler!(keys_are_looked_up: gxx, rustc);

#[test]
fn logs_keep_their_order_across_threads_and_lose_nothing_in_a_crash() {
    let (scratch, source) = (Scratch::new(), test_target("pads/relay.c"));
    let requirements = fs::read_to_string(source.with_extension("req.toml")).unwrap();
    let program = scratch.compile("gcc", &source, &[]);
    let verified = scratch.verify(&program, &requirements, &["--probes", "auto"]);
    verified.assert_as_commented(&requirements);
    assert_eq!(verified.report["target"]["signal"], "SIGKILL");
    let failure = &verified.requirement("turns")["verifications"][0]["steps"][1]["evidence"][0];
    assert!(failure["thread"].is_string(), "{failure}");
    assert_eq!(failure["backtrace"][1]["function"], "break_the_rule", "{failure}");
}

#[test]
fn a_deadline_passes_in_a_node_that_was_only_logged() {
    let scratch = Scratch::new();
    let source = "#include <unistd.h>\nvoid work(int n) { if (n == 500) pause(); }\n\
        int main(void) { for (int n = 0; ; n++) work(n); }";
    let program = scratch.compile("gcc", &scratch.write("hangs.c", source), &[]);
    let file = "[[requirement]]\nid = \"A\" # failed failures=1 entered=501 left=500\n\
        contract = { in = 'work', takes = '..=300ms' }";
    let verified = scratch.verify(&program, file, &["--probes", "auto", "--timeout", "2s"]);
    verified.assert_as_commented(file);
    assert!(has_pad(&verified, "A"));
}

#[test]
fn a_step_that_has_passed_loses_its_pad() {
    let scratch = Scratch::new();
    let source = "int hot(int n) { return n; }\nvoid end(void) {}\n\
        int main(void) { for (int n = 0; n < 50000000; n++) hot(n); end(); }";
    let program = scratch.compile("gcc", &scratch.write("passes.c", source), &[]);
    let file = "[[requirement]]\nid = \"A\" # passed entered=101 left=1\n[[requirement.verification]]\n\
        step = [{ in = 'hot', pre = '$calls > 100', post = '$result == n' }, { in = 'end' }]";
    // With a stop at each exit, or a record for each call, this would run out of time.
    scratch
        .verify(&program, file, &["--probes", "auto", "--timeout", "20s"])
        .assert_as_commented(file);
}

#[test]
fn the_time_out_ends_a_condition_that_takes_long() {
    let scratch = Scratch::new();
    let source = "int cells[2000];\nvoid look(int n) {}\nint main(void) { look(2000); }";
    let program = scratch.compile("gcc", &scratch.write("slow.c", source), &[]);
    let file = "[[requirement]]\nid = 'A'\n[[requirement.contract]]\nin = 'look'\n\
        pre = 'all(i in 0..n, all(j in 0..n, cells[i] == cells[j]))'";
    let verified = scratch.verify(&program, file, &["--timeout", "1s"]);
    // On a busy machine the time may be up before the call.
    let step = verified.step("A");
    assert!(step["entered"] == 0 || step["reason"].to_string().contains("run was ended"), "{step}");
}

#[test]
fn the_wrong_program_is_refused_after_a_hundred_names() {
    let scratch = Scratch::new();
    scratch.compile(
        "gcc",
        &scratch.write("other.c", "int main(void) {}"),
        &["-nostdlib", "-emain"],
    );
    let requirement = |n| format!("[[requirement]]\nid = 'R{n}'\ncontract.in = 'absent{n}'\n");
    scratch.write("a.req.toml", (0..130).map(requirement).collect::<String>());
    let printed = scratch.reqprobe(&["check", "other"]).stderr;
    assert!(printed.contains("the other 30 were not looked at"), "{printed}");
}
