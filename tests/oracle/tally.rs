//! Counts how the verdicts compare with what the programs computed.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::build::Build;

#[derive(Clone, Copy, Default)]
struct Counts {
    all: usize,
    decided: usize,
}

#[derive(Default)]
pub struct Tally {
    /// By whether the code is optimised, and by compiler.
    counts: BTreeMap<(bool, &'static str), Counts>,
    truths: usize,
    wrong: Vec<String>,
    /// How often unoptimised code was unknown for each reason, and one such contract.
    reasons: BTreeMap<String, (usize, String)>,
}

impl Counts {
    fn percent(self) -> f64 {
        100.0 * self.decided as f64 / self.all as f64
    }
}

impl Tally {
    pub fn count(&mut self, build: &Build, contract: &str, truth: bool, requirement: &Value) {
        let counts = self.counts.entry((build.is_optimised(), build.compiler)).or_default();
        let verification = &requirement["verifications"][0];
        let step = &verification["steps"][0];
        counts.all += 1;
        self.truths += usize::from(truth);
        match (requirement["verdict"].as_str().unwrap(), truth) {
            ("passed", true) => counts.decided += 1,
            ("failed", false) if verification["failures"] == build.calls() => counts.decided += 1,
            ("unknown", _) if build.is_optimised() => {}
            ("unknown", _) => {
                // What stands in backticks differs from case to case.
                let reason = step["reason"].as_str().unwrap_or_default();
                let reason = reason.split('`').step_by(2).collect::<Vec<_>>().join("…");
                self.reasons.entry(reason).or_insert((0, format!("{build}: {contract}"))).0 += 1;
            }
            (verdict, _) => {
                let values = &step["evidence"][0]["values"];
                self.wrong
                    .push(format!("{build}: {contract}\n  is {truth}, but {verdict} {values}"));
            }
        }
    }

    fn total(&self, is_optimised: bool) -> Counts {
        let each = self.counts.iter().filter(|((own, _), _)| *own == is_optimised);
        each.fold(Counts::default(), |sum, (_, counts)| Counts {
            all: sum.all + counts.all,
            decided: sum.decided + counts.decided,
        })
    }

    /// Prints the figures. Fails on a wrong verdict, or if unoptimised code has less than `percent` decided.
    pub fn conclude(&self, percent: f64) {
        for (reason, (count, example)) in &self.reasons {
            println!("{count} unknown: {reason}\n  {example}");
        }
        let totals =
            [false, true].map(|is_optimised| ((is_optimised, "all"), self.total(is_optimised)));
        let rows = self.counts.iter().map(|(key, counts)| (*key, *counts)).chain(totals);
        for ((is_optimised, compiler), counts) in rows.filter(|(_, counts)| counts.all > 0) {
            let level = if is_optimised { "optimised" } else { "unoptimised" };
            println!(
                "{compiler}, {level}: {} conditions, {:.1}% decided",
                counts.all,
                counts.percent()
            );
        }
        println!("{} true, {} wrong", self.truths, self.wrong.len());
        assert!(self.wrong.is_empty(), "{}", self.wrong.join("\n"));
        let [(_, plain), (_, optimised)] = totals;
        assert!(plain.all == 0 || plain.percent() >= percent, "too much is unknown");
        assert!(
            optimised.all == 0 || optimised.percent() >= 15.0,
            "too much is unknown when optimised"
        );
    }
}
