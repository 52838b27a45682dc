//! Damaged debug information may give an error or `unknown`, but never another verdict.
//!
//! `REQPROBE_ROUNDS=2000` damages each build that often.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;

use fastrand::Rng;
use serde_json::Value;

use crate::support::{Scratch, test_target};

const QUICK_ROUNDS: u64 = 15;

/// What befalls a file: a sector that is lost or overwritten, a copy that is cut short, or one wrong byte.
const KINDS: [&str; 4] = ["zeros", "noise", "truncation", "one byte"];

/// The debug sections and symbol tables of a 64-bit ELF file, none of which the program uses.
fn unloaded_sections(file: &[u8]) -> Vec<Range<usize>> {
    let number = |at: usize, size: usize| {
        file[at..at + size].iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte))
    };
    let headers = (1..number(0x3c, 2)).map(|index| number(0x28, 8) + 64 * index);
    let unloaded = headers.filter(|header| number(header + 16, 8) == 0);
    unloaded
        .map(|header| number(header + 24, 8)..number(header + 24, 8) + number(header + 32, 8))
        .collect()
}

fn damage(whole: &[u8], kind: &str, random: &mut Rng) -> (Vec<u8>, Range<usize>) {
    let (sections, mut bytes) = (unloaded_sections(whole), whole.to_vec());
    let start = random.usize(sections[0].start..sections.iter().map(|it| it.end).max().unwrap());
    let span =
        start..whole.len().min(start + if kind == "one byte" { 1 } else { 16 << random.u8(..6) });
    match kind {
        "zeros" => bytes[span.clone()].fill(0),
        "truncation" => bytes.truncate(start),
        _ => random.fill(&mut bytes[span.clone()]),
    }
    (bytes, span)
}

fn verdicts(report: &Value) -> Vec<(String, String)> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    report["requirements"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (text(&it["id"]), text(&it["verdict"])))
        .collect()
}

fn damage_changes_no_verdict(compiler: &str) {
    let rounds =
        std::env::var("REQPROBE_ROUNDS").map_or(QUICK_ROUNDS, |text| text.parse().unwrap());
    let (scratch, second) = (Scratch::new(), test_target("damage/bin.cpp"));
    let program =
        scratch.compile(compiler, &test_target("damage/depot.cpp"), &[second.to_str().unwrap()]);
    let requirements = std::fs::read_to_string(test_target("damage/depot.req.toml")).unwrap();
    let sound = scratch.verify(&program, &requirements, &[]);
    sound.assert_as_commented(&requirements);
    let (whole, expected) = (std::fs::read(&program).unwrap(), verdicts(&sound.report));

    let (mut tally, mut wrong) = (BTreeMap::<_, usize>::new(), Vec::new());
    for round in 0..rounds {
        let kind = KINDS[round as usize % KINDS.len()];
        let (bytes, span) = damage(&whole, kind, &mut Rng::with_seed(round));
        let damaged = scratch.write("damaged", bytes);
        std::fs::set_permissions(damaged, PermissionsExt::from_mode(0o755)).unwrap();
        let ran = scratch.reqprobe(&[
            "run",
            "--json",
            "report.json",
            "-r",
            "test.req.toml",
            "--",
            "./damaged",
        ]);
        let outcome = match ran.status {
            Some(2) => "an error",
            Some(0 | 1) => {
                let report: Value = serde_json::from_str(&scratch.read("report.json")).unwrap();
                let mut changed = verdicts(&report);
                changed.retain(|verdict| !expected.contains(verdict));
                match changed.iter().find(|(_, verdict)| verdict != "unknown") {
                    _ if report["target"] != sound.report["target"]
                        && report["target"]["status"] != 0 =>
                    {
                        "harm"
                    }
                    Some(other) => {
                        wrong.push(format!("round {round}, {kind} at {span:x?}: {other:?}"));
                        "another verdict"
                    }
                    None if changed.is_empty() => "no change",
                    None => "unknown",
                }
            }
            _ => "a crash",
        };
        if matches!(outcome, "harm" | "a crash") {
            wrong.push(format!("round {round}, {kind} at {span:x?}: {outcome}"));
        }
        *tally.entry((kind, outcome)).or_default() += 1;
    }
    println!("{compiler}: {tally:?}");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
each_compiler!(damage_changes_no_verdict: gxx, clangxx);
