//! `reqprobe suite`: many programs, their tests, and what must keep a suite from being green.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Scratch, Verified, installed, test_target};

pub const TANK: &str = include_str!("../../test-targets/suites/tank.req.toml");

/// `t` has the functions itself, and `host` has neither them nor debug information.
pub fn tank() -> Scratch {
    let scratch = Scratch::new();
    for name in ["tank.c", "driver.c", "google.cpp"] {
        fs::copy(test_target("suites").join(name), scratch.path(name)).unwrap();
    }
    shell(&scratch, "gcc -g -rdynamic tank.c driver.c -o t; gcc driver.c -o host");
    scratch
}

pub fn shell(scratch: &Scratch, script: &str) -> String {
    let output = scratch.execute(scratch.command("sh").args(["-ec", script]));
    assert_eq!(output.status, Some(0), "{}", output.stderr);
    output.stdout
}

/// The exit status, then the verdict of each requirement.
pub fn outcome(run: &Verified) -> String {
    let status = run.output.status.unwrap();
    assert_eq!(run.report["green"], status == 0, "{}", run.output.stderr);
    let requirements = run.report["requirements"].as_array().unwrap().iter();
    requirements.fold(status.to_string(), |all, it| all + " " + it["verdict"].as_str().unwrap())
}

fn failed_tests(run: &Verified, id: &str) -> Value {
    let evidence = run.step(id)["evidence"].as_array().unwrap().iter();
    evidence.filter(|it| it["failure"] == true).map(|it| it["test"].clone()).collect()
}

#[test]
fn parallel_programs_and_plugins_are_counted_exactly_and_a_rebuilt_one_is_new() {
    let scratch = tank();
    let script = "gcc -g -shared -fPIC tank.c -o libtank.so
        for i in $(seq 20); do ./t fill 1 500 & LIBRARY=./libtank.so ./host drain 1 300 & done; wait
        ./t drain 7";
    let run = scratch.suite(script, TANK, &[]);
    assert_eq!(outcome(&run), "0 passed passed", "{}", run.output.stderr);
    assert_eq!([&run.step("FILL")["left"], &run.step("DRAIN")["left"]], [10_000, 6_000]);
    assert_eq!(
        [&run.requirement("FILL")["tests"], &run.requirement("DRAIN")["tests"]],
        [&json!(["t"]), &json!(["host"])]
    );

    // The new file has the inode, the size and the age of the old one.
    let script = "./t fill 101 0; ./t fill 100; ./t drain 1; sed -i 's/+ 1/+ 2/' tank.c
        touch -r driver.c tank.c; gcc -g -rdynamic tank.c driver.c -o new; touch -r t new; cp -p new t; ./t fill 100";
    let run = scratch.suite(script, TANK, &[]);
    assert_eq!(outcome(&run), "1 failed passed", "{}", run.output.stderr);
    assert_eq!(run.report["run"]["programs"].as_array().unwrap().len(), 2);
}

#[test]
fn a_suite_is_green_only_if_all_of_it_was_seen_and_went_well() {
    let scratch = tank();
    scratch.write(
        "tracer.c",
        "#include <sys/ptrace.h>\nint main(int n) { return n > 9 && ptrace(0); }",
    );
    shell(
        &scratch,
        "gcc -rdynamic tank.c driver.c -o bare; strip -o stripped t; gcc tracer.c -o tracer
        gcc -shared -fPIC -s tank.c -o libbare.so",
    );
    for (more, options, expected, words) in [
        ("exit 3", &[][..], "1 passed passed", "sh exited with status 3"),
        ("exit 3", &["--expect-status", "3"], "0 passed passed", ""),
        ("./t drain -1 || true", &[], "1 passed unknown", "t was killed by SIGABRT"),
        ("./bare fill 500", &[], "1 unknown unknown", "in bare, `fill` has no debug information"),
        ("./stripped fill 500", &[], "1 unknown unknown", "--ignore stripped"),
        ("LIBRARY=./libbare.so ./host fill 1", &[], "1 unknown unknown", "--ignore libbare.so"),
        (
            "tail --pid $PPID -s 0.1 -f /dev/null >/dev/null 2>&1 &",
            &[],
            "1 unknown unknown",
            "outlived the command",
        ),
        ("./tracer", &[], "1 unknown unknown", "--ignore tracer"),
        (
            "./tracer; ./stripped fill 1",
            &["--ignore", "tracer", "--ignore=stripped"],
            "0 passed passed",
            "",
        ),
        ("sh -c 'kill -SEGV $$' || true", &[], "0 passed passed", ""),
        (
            "kill -INT $PPID; exec tail -f /dev/null",
            &[],
            "1 passed passed",
            "stopped before its end",
        ),
    ] {
        let run = scratch.suite(&format!("./t fill 1; ./t drain 1; {more}"), TANK, options);
        let said = &run.output.stderr;
        assert!(outcome(&run) == expected && said.contains(words), "{more}:\n{said}");
        assert_eq!(scratch.reqprobe(&["report", "report.json"]).status, run.output.status);
    }
    assert_eq!(outcome(&scratch.suite("exit 1", TANK, &[])), "1 pending pending");
}

#[test]
fn a_name_that_no_program_has_or_a_condition_that_does_not_fit_is_an_error() {
    let scratch = tank();
    for (old, new, words) in
        [("\"drain\"", "\"drian\"", "did you mean `drain`"), ("< level", "< levle", "in t: ")]
    {
        scratch.write("a.req.toml", TANK.replace(old, new));
        let output = scratch.reqprobe(&["suite", "--", "./t", "fill", "1"]);
        assert!(output.status == Some(2) && output.stderr.contains(words), "{}", output.stderr);
    }
}

#[test]
fn an_override_counts_in_whichever_program_has_it_and_is_a_doubt_without_debug_information() {
    if !installed("g++") {
        return;
    }
    let scratch = Scratch::new();
    let store = "struct Store { virtual int put(int n) = 0; int size() { return 0; } };";
    for (name, result) in [("good", "n + size()"), ("bad", "-n")] {
        let class =
            format!("struct Own : Store {{ int put(int n) override {{ return {result}; }} }};");
        scratch.write(
            &format!("{name}.cpp"),
            format!("{store} {class} int main() {{ Own().put(1); }}"),
        );
    }
    shell(&scratch, "g++ -g good.cpp -o good; g++ -g bad.cpp -o bad; g++ bad.cpp -o bare");
    let requirements = r#"requirement = [
        { id = "PUT", contract = { in = "Store::put", post = "$result >= 0" } },
        { id = "SIZE", contract = { in = "Store::size", post = "$result == 0" } }]"#;
    for (script, expected) in
        [("./good; ./bad", "1 failed passed"), ("./good; ./bare", "1 unknown")]
    {
        let run = scratch.suite(script, requirements, &[]);
        assert!(outcome(&run).starts_with(expected), "{script}\n{}", run.output.stderr);
    }
}

#[test]
fn each_process_is_a_run_of_its_own() {
    let requirements = r#"
        [[requirement]]
        id = "ORDER"
        verification = { step = [{ in = "fill" }, { in = "drain" }] }
        [[requirement]]
        id = "ONCE"
        mock = { call = [{ in = "fill", times = 1 }] }"#;
    let scratch = tank();
    for (script, expected) in [
        ("./t fill 1; ./t drain 1; ./t fill 1", "1 pending passed"),
        ("./t fill 1; ./t fill 1 2", "1 pending failed"),
        ("./t drain 1", "1 pending failed"),
    ] {
        let run = scratch.suite(script, requirements, &[]);
        assert_eq!(outcome(&run), expected, "{script}\n{}", run.output.stderr);
    }
}

#[test]
fn cargo_builds_and_each_requirement_names_its_tests() {
    let scratch = Scratch::new();
    scratch.write("Cargo.toml", "[package]\nname = \"two\"\nedition = \"2024\"\n[workspace]\n");
    scratch.write(
        "src/lib.rs",
        "pub fn up(n: u32) -> u32 { n + 1 }
        pub fn clamp(n: u32) -> u32 { if n > 9 { 10 } else { n } }
        #[cfg(test)] mod checks {
            #[test] fn a_name_that_no_thread_can_hold() { for n in 0..99 { super::up(n); } }
            #[test] fn on_a_thread() { std::thread::spawn(|| super::up(1)).join().unwrap(); }
            #[test] fn of_nothing() { assert_eq!(5_u32.clamp(1, 2), 2); }
        }",
    );
    scratch.write(
        "tests/outer.rs",
        "#[test] fn small() { two::clamp(1); }\n#[test] fn large() { two::clamp(50); }",
    );
    let requirements = r#"requirement = [
        { id = "UP", contract = { in = "two::up", post = "$result > n" } },
        { id = "CLAMP", contract = { in = "clamp", post = "$result <= 9" } }]"#;
    for threads in [1, 4] {
        let script = format!(
            "{} test --tests --target-dir target -- --test-threads {threads}",
            env!("CARGO")
        );
        let run = scratch.suite(&script, requirements, &["--junit", "junit.xml"]);
        assert_eq!(outcome(&run), "1 passed failed", "{}", run.output.stderr);
        let tests = json!(["checks::a_name_that_no_thread_can_hold", "checks::on_a_thread"]);
        assert_eq!(run.requirement("UP")["tests"], tests);
        assert_eq!(failed_tests(&run, "CLAMP"), json!(["large"]));
        let junit = scratch.read("junit.xml");
        assert!(junit.contains(r#"<property name="requirement" value="CLAMP"/>"#), "{junit}");
        assert!(
            junit.contains(r#"value="large, small""#) && junit.contains("in test large"),
            "{junit}"
        );
    }
}

#[test]
fn ctest_and_googletest_name_their_tests() {
    let has_googletest = Path::new("/usr/include/gtest").is_dir();
    if !installed("cmake") || !installed("g++") || !has_googletest && !installed("GoogleTest") {
        return;
    }
    let scratch = tank();
    scratch.write(
        "CMakeLists.txt",
        r#"cmake_minimum_required(VERSION 3.20)
        project(tank NONE)
        enable_testing()
        add_subdirectory(inner)
        add_test(NAME google COMMAND ${CMAKE_SOURCE_DIR}/google)"#,
    );
    scratch.write(
        "inner/CMakeLists.txt",
        r#"add_test(NAME "drains (once)" COMMAND ${CMAKE_SOURCE_DIR}/t drain 1 WORKING_DIRECTORY /)
        add_test(NAME quiet COMMAND env ${CMAKE_SOURCE_DIR}/t drain 2)
        add_test(NAME never COMMAND ${CMAKE_SOURCE_DIR}/t drain 2)
        set_tests_properties(never PROPERTIES DISABLED ON)
        add_test(NAME scripted COMMAND sh -c "../../t fill 300; true")"#,
    );
    shell(
        &scratch,
        "gcc -g -c tank.c; g++ google.cpp tank.o -lgtest_main -lgtest -o google; cmake -B build",
    );
    let run = scratch.suite("ctest --test-dir build -j2", TANK, &[]);
    assert_eq!(outcome(&run), "1 failed passed", "{}", run.output.stderr);
    assert_eq!(run.requirement("DRAIN")["tests"], json!(["Tank.Drains", "drains (once)", "quiet"]));
    let tests = json!([
        "Tank.FillsOftenEnoughForAPad",
        "Tank.FillsOnAThread",
        "Tank.Overflows",
        "scripted"
    ]);
    assert_eq!(run.requirement("FILL")["tests"], tests);
    let mut failed = failed_tests(&run, "FILL");
    failed.as_array_mut().unwrap().sort_by_key(ToString::to_string);
    assert_eq!(failed, json!(["Tank.Overflows", "scripted"]));
}

#[test]
fn a_saved_run_of_a_program_that_lacks_the_node_spoils_no_pass() {
    let scratch = tank();
    for name in ["fill", "drain"] {
        scratch.write("main.c", format!("int {name}(int); int main(void) {{ {name}(1); }}"));
        shell(
            &scratch,
            &format!("gcc -g -ffunction-sections -Wl,--gc-sections main.c tank.c -o {name}"),
        );
        assert_eq!(scratch.verify(&scratch.path(name), TANK, &[]).output.status, Some(1));
        fs::rename(scratch.path("report.json"), scratch.path(&format!("{name}.json"))).unwrap();
    }
    let merged = scratch.reqprobe(&["report", "fill.json", "drain.json"]);
    assert!(merged.status == Some(0) && !merged.stderr.contains("warning"), "{}", merged.stderr);
}

#[test]
fn a_report_says_what_it_was_made_from_and_holds_no_environment() {
    let scratch = tank();
    scratch.write("tank.req.toml", TANK);
    let run = || {
        let mut command = scratch.reqprobe_command();
        command.args("run --json r.json --html r.html --junit r.xml -- ./t fill 1".split(' '));
        scratch.execute(command.env("TOKEN", "hunter2"));
        ["r.json", "r.html", "r.xml"].map(|name| scratch.read(name))
    };
    let (first, second) = (run(), run());
    let sums = shell(&scratch, "sha256sum t tank.req.toml | cut -c-64");
    for text in &first {
        assert!(sums.lines().all(|sum| text.contains(sum)) && !text.contains("hunter2"), "{text}");
    }
    let provenance = &serde_json::from_str::<Value>(&first[0]).unwrap()["run"];
    assert_eq!(provenance["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(provenance["command"], json!(["./t", "fill", "1"]));
    assert!(humantime::parse_rfc3339(provenance["started"].as_str().unwrap()).is_ok());
    let lasting = |json: &str| {
        let varies = |line: &&str| line.contains("\"started\"") || line.contains("\"thread\"");
        json.lines().filter(|line| !varies(line)).collect::<String>()
    };
    assert_eq!(lasting(&first[0]), lasting(&second[0]));
}

#[test]
fn parts_that_never_decided_are_shown_only_where_that_is_certain() {
    let requirements = r#"
        [[requirement]]
        id = "R"
        contract = { in = "fill", post = "(level > 50 ==> $result > 9 || $result > 8) && (level < 40 || old(level) > 0 || level == 3)" }
        protocol = { transition = [{ in = "fill", from = "init" }, { in = "drain", from = "*", to = "init" }] }"#;
    let scratch = tank();
    let untested = |script: &str, requirements: &str| {
        let said = scratch.suite(script, requirements, &[]).output.stderr;
        let lines = said.lines().filter_map(|line| line.trim().strip_prefix("untested: "));
        lines.map(|line| line.split('`').nth(3).unwrap_or(line).to_owned()).collect::<Vec<_>>()
    };
    let transition = "* -> init was never seen to be taken by drain";
    assert_eq!(
        untested("./t fill 1 100", requirements),
        ["level > 50", "old(level) > 0", "level == 3", transition]
    );
    assert_eq!(
        untested("./t fill 1; ./t fill 60; ./t drain 1", requirements),
        ["$result > 8", "level == 3"]
    );
    // A pad takes over, and does not say which part decided.
    let only_contract = requirements.rsplit_once('\n').unwrap().0;
    if std::env::var_os("REQPROBE_PROBES").is_none() {
        assert_eq!(untested("./t fill 1 2000", only_contract), [""; 0]);
    }
}
