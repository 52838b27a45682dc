//! `--coverage`, against what the comments of a program say must have run.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::html::in_browser;
use crate::support::{Running, Scratch, Verified, installed, test_target};

const CLAMP: &str =
    r#"requirement = [{ id = "R", contract = { in = "clamp", post = "$result <= 80" } }]"#;

/// For each line of an LCOV file: its count, then those of its arms in rising order.
fn by_line(lcov: &str) -> BTreeMap<usize, Vec<&str>> {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for kind in ["DA:", "BRDA:"] {
        for record in lcov.lines().filter_map(|line| line.strip_prefix(kind)) {
            let counts =
                lines.entry(record.split(',').next().unwrap().parse().unwrap()).or_default();
            counts.push(record.rsplit(',').next().unwrap());
            counts[1..].sort_unstable();
        }
    }
    lines
}

/// Covers a program, checks its comments, and gives the run with its LCOV.
fn as_commented(scratch: &Scratch, compiler: &str, source: &str) -> (Verified, String) {
    let source = test_target(source);
    let program = scratch.compile(compiler, &source, &[]);
    let run = scratch.verify(&program, CLAMP, &["--coverage", "lcov.info"]);
    assert_eq!(
        (run.output.status, &run.step("R")["entered"]),
        (Some(0), &json!(1000)),
        "{}",
        run.output.stderr
    );
    assert_eq!(run.output.stdout, scratch.execute(&mut scratch.command(&program)).stdout);

    let lcov = scratch.read("lcov.info");
    let found = by_line(&lcov);
    for (number, line) in (1..).zip(std::fs::read_to_string(source).unwrap().lines()) {
        let Some((_, comment)) = line.split_once(" // ") else { continue };
        let expected: Vec<_> = comment.split(' ').take_while(|word| word.len() == 1).collect();
        assert_eq!(found.get(&number), Some(&expected), "{number}: {line}");
    }
    (run, lcov)
}

each_compiler!(lambdas_templates_and_handlers_are_as_commented: gxx, clangxx);
fn lambdas_templates_and_handlers_are_as_commented(compiler: &str) {
    as_commented(&Scratch::new(), compiler, "suites/handlers.cpp");
}

each_compiler!(lines_and_arms_are_as_commented: gcc, clang);
fn lines_and_arms_are_as_commented(compiler: &str) {
    let scratch = Scratch::new();
    let (run, lcov) = as_commented(&scratch, compiler, "suites/paths.c");
    assert!(lcov.contains("FNDA:0,unused\n") && lcov.contains("FNDA:1,in_child\n"), "{lcov}");
    let functions = run.report["coverage"]["files"][0]["functions"].as_array().unwrap();
    let reached = functions.iter().filter(|it| it["reached"] == true).map(|it| &it["name"]);
    assert_eq!(Vec::from_iter(reached), ["note", "clamp"]);

    if compiler == "gcc" && installed("genhtml") {
        let output =
            scratch.execute(scratch.command("genhtml").args(["--branch-coverage", "lcov.info"]));
        assert_eq!((output.status, output.stderr.as_str()), (Some(0), ""));
    }
}

#[test]
fn optimised_lines_are_left_out_and_tallied() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("suites/paths.c"), &["-O2"]);
    let run = scratch.verify(&program, CLAMP, &["--coverage", "lcov.info"]);
    let lcov = scratch.read("lcov.info");
    assert!(
        by_line(&lcov).is_empty() && lcov.contains("FNDA:1,main") && !lcov.contains("FNDA:0"),
        "{lcov}"
    );
    assert!(
        run.output.stderr.contains("left out as they cannot be observed"),
        "{}",
        run.output.stderr
    );
}

#[test]
fn a_suite_and_merged_runs_agree_and_count_what_the_linker_dropped() {
    let scratch = Scratch::new();
    let source = scratch.write(
        "main.rs",
        "fn clamp(n: usize) -> usize {
            if n > 1 {
                return n + 1;
            }
            n
        }
        fn main() {
            clamp(std::env::args().count());
        }",
    );
    scratch.compile("rustc", &source, &[]);
    let mut saved = Vec::new();
    for (name, script) in [("one", "./main"), ("two", "./main 2"), ("both", "./main; ./main 2")] {
        let run = scratch.suite(script, CLAMP, &["--coverage", "lcov.info"]);
        scratch.write(name, run.report.to_string());
        saved.push(scratch.read("lcov.info"));
    }
    let lines = |lcov| [2, 3, 5].map(|line| by_line(lcov)[&line].join(" "));
    assert_eq!([lines(&saved[0]), lines(&saved[2])], [["1 0 1", "0", "1"], ["1 1 1", "1", "1"]]);
    assert_eq!(
        scratch.reqprobe(&["report", "one", "two", "--coverage", "lcov.info"]).status,
        Some(0)
    );
    assert_eq!(scratch.read("lcov.info"), saved[2]);

    scratch.write(
        "main.c",
        "int fill(int); int clamp(void) { return fill(1); } int main(void) { clamp(); }",
    );
    let tank = test_target("suites/tank.c");
    let script =
        format!("gcc -g -ffunction-sections -Wl,--gc-sections main.c {}; ./a.out", tank.display());
    scratch.suite(&script, CLAMP, &["--coverage", "lcov.info"]);
    assert!(scratch.read("lcov.info").contains("FNDA:1,fill\nFNDA:0,drain\n"));
}

#[test]
fn an_attach_covers_a_function_that_is_under_way_and_leaves_no_probe() {
    let scratch = Scratch::new();
    let source = scratch.write(
        "loop.c",
        "#include <stdio.h>
        int clamp(int n) { return n; }
        int main(void) {
            for (int c = 0; c != 'q'; c = getchar()) {
                if (c == 'x')
                    clamp(1);
                puts(\"ready\"), fflush(stdout);
            }
        }",
    );
    let program = scratch.compile("gcc", &source, &[]);
    let mut target =
        Running::start(scratch.command(program).stdin(Stdio::piped()).stdout(Stdio::piped()));
    let (mut input, mut output) =
        (target.0.stdin.take().unwrap(), BufReader::new(target.0.stdout.take().unwrap()));
    output.read_line(&mut String::new()).unwrap();
    scratch.write("a.req.toml", CLAMP);
    let mut attach = scratch.reqprobe_command();
    attach.args(["attach", "--until-passed", "--coverage", "lcov.info", &target.pid().to_string()]);
    let mut attach = Running::start(attach.stderr(Stdio::piped()));
    let mut said = BufReader::new(attach.0.stderr.take().unwrap());
    said.read_line(&mut String::new()).unwrap();
    input.write_all(b"x").unwrap();
    assert!(attach.wait().success());
    let lcov = scratch.read("lcov.info");
    assert_eq!([6, 9].map(|line| by_line(&lcov)[&line][0]), ["1", "0"]);
    input.write_all(b"q").unwrap();
    assert!(target.wait().success());
}

#[test]
fn the_page_shows_any_line_of_a_long_source_as_text() {
    if !installed("chromium") {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("suites/paths.c"), &[]);
    let mut report = scratch.verify(&program, CLAMP, &["--coverage", "lcov.info"]).report;
    let file = &mut report["coverage"]["files"][0];
    file["text"] =
        (file["text"].as_str().unwrap().to_owned() + &"filler();\r\n".repeat(250_000)).into();
    file["lines"]["250000"] = "false".into();
    let script = "
        const line = (number) => visible('.line').find((it) => it.firstChild.textContent == number);
        const seen = [11, 16, 18].map((number) => line(number).className);
        visible('#unreached summary')[0].click();
        visible('#unreached button').find((it) => it.textContent == 'unused').click();
        seen.push(line(57).querySelector('.text').textContent.split('// 0 ')[1]);
        for (let turn = 0; turn < 9 && !line(250000); turn++) find('#next-missed').click();
        return [...seen, line(250000).textContent, visible('.line').length < 100];";
    let text = r#"<b>"text"</b> & </template><script>document.title = 1</script>"#;
    let expected = json!(["line r", "line n", "line m", text, "250000filler();", true]);
    assert_eq!(in_browser(&report, "", script), expected);
}
