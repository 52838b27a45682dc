//! Whether a run is green. The exit status and every output take that from here.

use std::num::ParseIntError;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{End, Kind, Report, RequirementReport, Target, Verdict};

/// The exit statuses that a program may end with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ExpectedStatus {
    /// Whichever it likes.
    Any,
    /// One of these.
    #[serde(untagged)]
    Listed(Vec<i32>),
}

impl FromStr for ExpectedStatus {
    type Err = ParseIntError;

    /// Reads `any`, `3` or `0,3`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("any") {
            return Ok(Self::Any);
        }
        text.split(',').map(|it| it.trim().parse()).collect::<Result<_, _>>().map(Self::Listed)
    }
}

/// How many requirements have each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are the verdicts")]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub unknown: usize,
    pub pending: usize,
    pub unlinked: usize,
}

impl Tally {
    /// Each verdict with its count, in the order that summaries use.
    pub fn by_verdict(self) -> [(Verdict, usize); 5] {
        [
            (Verdict::Passed, self.passed),
            (Verdict::Failed, self.failed),
            (Verdict::Unknown, self.unknown),
            (Verdict::Pending, self.pending),
            (Verdict::Unlinked, self.unlinked),
        ]
    }
}

impl Report {
    /// Counts the requirements by verdict.
    pub fn tally(&self) -> Tally {
        let count =
            |verdict| self.requirements.iter().filter(|each| each.verdict == verdict).count();
        Tally {
            passed: count(Verdict::Passed),
            failed: count(Verdict::Failed),
            unknown: count(Verdict::Unknown),
            pending: count(Verdict::Pending),
            unlinked: count(Verdict::Unlinked),
        }
    }

    /// 0 if the run is green, else 1.
    pub fn exit_status(&self) -> u8 {
        let objects = |requirement| self.objection(requirement).is_some();
        u8::from(self.requirements.iter().any(objects) || !self.faults().is_empty())
    }

    /// Why a requirement makes the run red, in a word: its verdict, or what `--strict` minds.
    pub fn objection(&self, requirement: &RequirementReport) -> Option<&'static str> {
        let mut steps = requirement.verifications.iter().filter(|it| it.kind == Kind::Steps);
        match requirement.verdict {
            verdict if verdict > Verdict::Passed => Some(verdict.name()),
            _ if !self.strict => None,
            Verdict::Unlinked => Some("unlinked"),
            _ if requirement.suspect.is_some() => Some("suspect"),
            _ => steps.any(|it| it.failures > 0).then_some("retried"),
        }
    }

    /// What makes the run red although no requirement is to blame, each as a sentence.
    pub fn faults(&self) -> Vec<String> {
        let runs = self.runs.iter().map(|run| (format!("{}: ", run.file), &run.target));
        let single = self.runs.is_empty().then(|| (String::new(), &self.target));
        let unsound = runs.chain(single).filter(|(_, target)| !target.ended_soundly());
        let unsound =
            unsound.map(|(run, target)| format!("{run}{} {}", target.program, target.ending()));
        let idle = self.requirements.iter().all(|it| it.verdict == Verdict::Unlinked);
        let idle = idle.then(|| "no requirement is linked to code".to_owned());
        unsound.chain(self.error.clone()).chain(self.unverified.clone()).chain(idle).collect()
    }

    /// The report as it is saved, with the conclusions that a script would otherwise have to draw.
    pub fn to_json(&self) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct Saved<'a> {
            #[serde(flatten)]
            report: &'a Report,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            faults: Vec<String>,
            green: bool,
        }
        let (faults, green) = (self.faults(), self.exit_status() == 0);
        serde_json::to_string_pretty(&Saved { report: self, faults, green })
    }
}

impl Target {
    /// Whether the way in which it ended lets the run be green.
    pub fn ended_soundly(&self) -> bool {
        let is_whole = self.end != End::Signalled && !self.unrestored;
        is_whole && self.cancelled_by.is_none() && self.has_expected_status()
    }

    fn has_expected_status(&self) -> bool {
        self.status.is_none_or(|status| match &self.expected_status {
            None => status == 0,
            Some(ExpectedStatus::Any) => true,
            Some(ExpectedStatus::Listed(statuses)) => statuses.contains(&status),
        })
    }

    /// How the run ended, to follow the program's name.
    pub fn ending(&self) -> String {
        let mut ending = match (self.end, self.status) {
            (End::Exited, Some(status)) => format!("exited with status {status}"),
            (End::Exited, None) => "exited".to_owned(),
            (End::Signalled, _) => {
                format!("was killed by {}", self.signal.as_deref().unwrap_or("a signal"))
            }
            (End::Detached, _) if self.unrestored => {
                "could not be restored, and may still have breakpoints".to_owned()
            }
            (End::Detached, _) => "was left running".to_owned(),
            (End::Stopped, _) => "was stopped".to_owned(),
            (End::Running, _) => "had not ended".to_owned(),
        };
        if let Some(ExpectedStatus::Listed(statuses)) = &self.expected_status
            && !self.has_expected_status()
        {
            let statuses: Vec<_> = statuses.iter().map(i32::to_string).collect();
            ending += &format!(", not {}", statuses.join(" or "));
        }
        if let Some(signal) = &self.cancelled_by {
            ending += &format!(" when {signal} cancelled the run");
        }
        ending
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Suspect, VerificationReport};
    use super::*;

    fn report(verdicts: &[Verdict]) -> Report {
        let requirements =
            verdicts.iter().map(|&verdict| RequirementReport { verdict, ..Default::default() });
        Report { requirements: requirements.collect(), ..Default::default() }
    }

    #[test]
    fn success_needs_a_linked_requirement_and_all_of_them_passed() {
        use Verdict::*;
        assert_eq!(report(&[Passed, Unlinked]).exit_status(), 0);
        for verdicts in
            [&[][..], &[Unlinked], &[Passed, Pending], &[Passed, Unknown], &[Failed, Passed]]
        {
            assert_eq!(report(verdicts).exit_status(), 1, "{verdicts:?}");
        }
    }

    #[test]
    fn a_crash_or_a_broken_run_is_no_success() {
        let mut crashed = report(&[Verdict::Passed]);
        crashed.target.end = End::Signalled;
        assert_eq!(crashed.exit_status(), 1);
        let broken = Report { error: Some("connection lost".into()), ..report(&[Verdict::Passed]) };
        assert_eq!(broken.exit_status(), 1);
    }

    #[test]
    fn a_saved_run_remembers_which_statuses_were_expected() {
        for (status, expected, outcome) in [
            (0, None, 0),
            (3, None, 1),
            (3, Some("any"), 0),
            (3, Some("0, 3"), 0),
            (4, Some("3"), 1),
            (0, Some("3"), 1),
        ] {
            let mut run = report(&[Verdict::Passed]);
            run.target.status = Some(status);
            run.target.expected_status = expected.map(|text| text.parse().unwrap());
            let saved: Report = serde_json::from_str(&run.to_json().unwrap()).unwrap();
            assert_eq!((saved.exit_status(), &saved), (outcome, &run));
        }
    }

    #[test]
    fn strict_objects_to_unlinked_suspect_and_retried() {
        let strictly = |report: &Report| Report { strict: true, ..report.clone() }.exit_status();
        let clean = report(&[Verdict::Passed]);
        assert_eq!(strictly(&clean), 0);
        let (mut suspect, mut retried) = (clean.clone(), clean);
        suspect.requirements[0].suspect = Some(Suspect::default());
        retried.requirements[0]
            .verifications
            .push(VerificationReport { failures: 1, ..Default::default() });
        for report in [suspect, retried, report(&[Verdict::Passed, Verdict::Unlinked])] {
            assert_eq!((report.exit_status(), strictly(&report)), (0, 1));
        }
    }

    #[test]
    fn the_least_report_of_version_1_opens_and_survives_a_round_trip() {
        let saved = r#"{ "version": 1, "target": { "program": "p", "build_id": "ab", "end": "exited", "status": 0 },
            "from_a_later_release": true,
            "requirements": [{ "id": "R", "verdict": "passed", "verifications": [{ "kind": "steps", "verdict": "passed",
                "steps": [{ "location": "p.c:4:9", "verdict": "passed", "entered": 1,
                    "evidence": [{ "condition": "post", "outcome": "true", "values": { "z": "1", "a": "2" } }] }] }] }] }"#;
        let report: Report = serde_json::from_str(saved).unwrap();
        let values = &report.requirements[0].verifications[0].steps[0].evidence[0].values;
        assert_eq!(values, &[("z".into(), "1".into()), ("a".into(), "2".into())]);
        assert_eq!(
            serde_json::from_str::<Report>(&serde_json::to_string(&report).unwrap()).unwrap(),
            report
        );
    }
}
