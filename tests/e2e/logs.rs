//! What pads cost in time is not charged to the program, and evidence from them is right.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Scratch, Verified, test_target};

fn failures(verified: &Verified, id: &str) -> Vec<Value> {
    let evidence = verified.step(id)["evidence"].as_array().unwrap().iter();
    evidence.filter(|it| it["failure"] == true).cloned().collect()
}

#[test]
fn the_time_in_pads_neither_meets_a_limit_nor_breaks_one() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("pads/timed.c"), &[]);
    let alone = scratch.execute(&mut scratch.command(&program)).stdout;
    assert!(alone.trim().parse::<u64>().unwrap() < 100_000, "it takes {alone} ns");
    // The first has a pad that counts, and the second one that logs.
    for slow in
        ["all(i in 0..n, cells[i] == 0)", "$calls > 0 && all(i in 0..n / 20, cells[i] == 0)"]
    {
        let file = format!(
            r#"event = {{ start = {{ in = "survey", when = "round == 9" }}, end = {{ in = "survey", when = "round == 10" }} }}
            requirement = [
              {{ id = "slow", contract = {{ in = "look", pre = "{slow}" }} }},
              {{ id = "long", contract = {{ in = "survey", when = "round > 4", takes = "500us.." }} }},
              {{ id = "rare", contract = {{ in = "survey", when = "round > 4", every = "500us.." }} }},
              {{ id = "late", contract = {{ in = "survey", when = "round > 4", post = "$time - old($time) > 0.0005" }} }},
              {{ id = "short", contract = {{ in = "survey", when = "round > 4", takes = "..=500us" }} }},
              {{ id = "prompt", property = {{ holds = "end responds to start", within = "500us" }} }},
            ]"#
        );
        let verified = scratch.verify(&program, &file, &["--probes", "auto"]);
        let said = &verified.output.stderr;
        assert!(verified.step("slow")["notes"].to_string().contains("by a pad"), "{said}");
        for id in ["long", "rare", "late"] {
            assert_ne!(verified.requirement(id)["verdict"], "passed", "{id}\n{said}");
        }
        // A busy machine may really hold a round up, but not most of them.
        let missed =
            |id| verified.requirement(id)["verifications"][0]["failures"].as_u64().unwrap();
        assert!(missed("short") + 4 * missed("prompt") < 8, "{said}");
    }
}

#[test]
fn a_limit_that_is_really_broken_fails_beside_pads() {
    let scratch = Scratch::new();
    let source = "#include <unistd.h>\nvoid hot(int n) {}\n\
        void work(int n) { for (int i = 0; i < 1000; i++) hot(i); if (n == 30) usleep(600000); }\n\
        int main(void) { for (int n = 0; n < 40; n++) work(n); }";
    let program = scratch.compile("gcc", &scratch.write("late.c", source), &[]);
    let file = "[[requirement]]\nid = \"hot\" # passed entered=40000\n\
        contract = { in = 'hot', pre = 'n >= 0' }\n\
        [[requirement]]\nid = \"work\" # failed failures=1\n\
        contract = { in = 'work', takes = '..=300ms' }";
    scratch.verify(&program, file, &["--probes", "auto"]).assert_as_commented(file);
}

/// Each `sweep` moves 5,000 machines, so one log of them takes many seconds to judge.
const SWEEPS: &str = "void open_one(int id) {}\nvoid sweep(void) {}\nvoid beat(void) {}\n\
    int main(void) { for (int id = 0; id < 5000; id++) open_one(id); for (;;) beat(), sweep(); }";

#[test]
fn the_time_out_ends_the_judging_of_a_log() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &scratch.write("sweeps.c", SWEEPS), &[]);
    let file = r#"[[requirement]]
        id = "A"
        protocol.transition = [
          { in = "open_one", per = "id", from = "init", to = "open" },
          { in = "sweep", from = "*", when = "$calls > 0" },
        ]"#;
    let start = Instant::now();
    let verified = scratch.verify(&program, file, &["--probes", "pads", "--timeout", "1s"]);
    assert!(start.elapsed() < Duration::from_secs(10), "{:?}", start.elapsed());
    // On a busy machine the time may be up before the first sweep.
    let sweeps = &verified.requirement("A")["verifications"][0]["steps"][1]["entered"];
    let is_cut_off = verified.requirement("A")["verdict"] == "unknown"
        && verified.output.stderr.contains("run was ended");
    assert!(is_cut_off || sweeps.as_u64() < Some(3), "{}", verified.output.stderr);
}

#[test]
fn the_judging_of_the_last_log_is_no_silence_of_the_program() {
    let scratch = Scratch::new();
    // The first lap brings the pads in. The sweeps of the second take about a second to judge.
    let source = "void open_one(int id) {}\nvoid sweep(void) {}\nvoid beat(void) {}\n\
        void stop(void) {}\nint main(void) { for (int n = 0; n < 2; n++) { \
        for (int id = 0; id < 500 * n; id++) open_one(id); stop(); \
        for (int i = 0; i < 100; i++) sweep(); for (int i = 0; i < 9; i++) beat(); } }";
    let program = scratch.compile("gcc", &scratch.write("ends.c", source), &[]);
    let file = r#"[[requirement]]
        id = "beats" # passed unknowns=0
        contract = { in = "beat", every = "..=400ms" }
        [[requirement]]
        id = "sweeps"
        contract = { in = "stop", pre = '$thread != ""' }
        protocol.transition = [
          { in = "open_one", per = "id", from = "init", to = "open" },
          { in = "sweep", from = "*", when = "$calls > 0" },
        ]"#;
    scratch.verify(&program, file, &["--probes", "pads"]).assert_as_commented(file);
}

#[test]
fn evidence_has_the_right_execution_and_thread_name_or_none() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("pads/numbered.c"), &[]);
    for (conditions, is_numbered) in [
        ("pre = 'turn != 2000'", true),
        ("post = '$result != 2000'", false),
        ("pre = 'turn != 2000', takes = '..=1h'", true),
        ("pre = 'turn != 2000 || $calls == 0'", true),
        ("post = '$result != 2000 || $calls == 0'", true),
    ] {
        let file =
            format!("requirement = {{ id = 'A', contract = {{ in = 'step', {conditions} }} }}");
        let verified = scratch.verify(&program, &file, &["--probes", "auto"]);
        assert!(verified.step("A")["notes"].to_string().contains("by a pad"));
        let [failure] = &failures(&verified, "A")[..] else { panic!("{}", verified.output.stderr) };
        let (number, thread) = (&failure["execution"], failure["thread"].as_str().unwrap());
        assert!(number == 2000 || !is_numbered && number.is_null(), "{conditions}: {failure}");
        assert!(thread.starts_with("working (") || thread.parse::<u32>().is_ok(), "{failure}");
    }
}
