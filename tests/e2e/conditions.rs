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

use crate::support::{Scratch, Verified, test_target};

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

fn cpp_values(compiler: &str) {
    check(compiler, "classes.cpp", &["-std=c++20"]);
}
each_compiler!(cpp_values: gxx, clangxx);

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
