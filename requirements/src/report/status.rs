use super::{End, Kind, Report, RequirementReport, Verdict};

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

    /// 0 if something is linked, all that is linked passed, and the run ended soundly; else 1.
    ///
    /// `strict` also objects to unlinked and suspect requirements, and to steps that failed before they passed.
    pub fn exit_status(&self, strict: bool) -> u8 {
        let verified =
            Verdict::worst(self.requirements.iter().map(|each| each.verdict)) == Verdict::Passed;
        let sound = self.target.end != End::Signalled && self.error.is_none();
        let objection = strict && self.requirements.iter().any(RequirementReport::fails_strictly);
        u8::from(!verified || !sound || objection)
    }
}

impl RequirementReport {
    fn fails_strictly(&self) -> bool {
        self.verdict == Verdict::Unlinked
            || self.suspect.is_some()
            || self.verifications.iter().any(|each| each.kind == Kind::Steps && each.failures > 0)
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
        assert_eq!(report(&[Passed, Unlinked]).exit_status(false), 0);
        for verdicts in
            [&[][..], &[Unlinked], &[Passed, Pending], &[Passed, Unknown], &[Failed, Passed]]
        {
            assert_eq!(report(verdicts).exit_status(false), 1, "{verdicts:?}");
        }
    }

    #[test]
    fn a_crash_or_a_broken_run_is_no_success() {
        let mut crashed = report(&[Verdict::Passed]);
        crashed.target.end = End::Signalled;
        assert_eq!(crashed.exit_status(false), 1);
        let broken = Report { error: Some("connection lost".into()), ..report(&[Verdict::Passed]) };
        assert_eq!(broken.exit_status(false), 1);
    }

    #[test]
    fn strict_objects_to_unlinked_suspect_and_retried() {
        let clean = report(&[Verdict::Passed]);
        assert_eq!(clean.exit_status(true), 0);
        let (mut suspect, mut retried) = (clean.clone(), clean);
        suspect.requirements[0].suspect = Some(Suspect::default());
        retried.requirements[0]
            .verifications
            .push(VerificationReport { failures: 1, ..Default::default() });
        for report in [suspect, retried, report(&[Verdict::Passed, Verdict::Unlinked])] {
            assert_eq!((report.exit_status(false), report.exit_status(true)), (0, 1));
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
