use super::*;
use crate::report::Verdict::{Failed, Passed, Pending, Unknown};
use crate::report::{ConditionText, Evidence, Kind, Part, StepReport, Truth};

/// A finished run of one requirement with one verification.
fn run(kind: Kind, steps: &[Verdict]) -> Report {
    let verdict = steps.iter().copied().find(|it| *it != Passed).unwrap_or(Passed);
    let step = |&verdict| StepReport {
        verdict,
        entered: 1,
        evidence: vec![Evidence::default()],
        ..Default::default()
    };
    let steps = steps.iter().map(step).collect();
    let verifications = vec![VerificationReport { kind, verdict, steps, ..Default::default() }];
    let requirement =
        RequirementReport { id: "R".into(), verdict, verifications, ..Default::default() };
    let build_id = Some("ab".into());
    let target = Target { build_id, end: End::Exited, status: Some(0), ..Default::default() };
    Report { target, requirements: vec![requirement], ..Default::default() }
}

fn merged(reports: impl IntoIterator<Item = Report>) -> (Report, Vec<String>) {
    let named = reports.into_iter().enumerate().map(|(n, report)| (format!("{n}.json"), report));
    merge(&named.collect::<Vec<_>>())
}

fn verdict(reports: impl IntoIterator<Item = Report>) -> Verdict {
    merged(reports).0.requirements[0].verdict
}

#[test]
fn verdicts_combine_by_kind_and_in_either_order() {
    for (a, b, steps, contract) in [
        (Pending, Pending, Pending, Pending),
        (Pending, Passed, Passed, Passed),
        (Pending, Unknown, Unknown, Unknown),
        (Passed, Unknown, Passed, Unknown),
        (Passed, Failed, Failed, Failed),
        (Unknown, Failed, Failed, Failed),
    ] {
        for (kind, expected) in [(Kind::Steps, steps), (Kind::Contract, contract)] {
            assert_eq!(verdict([run(kind, &[a]), run(kind, &[b])]), expected, "{kind} {a} {b}");
            assert_eq!(verdict([run(kind, &[b]), run(kind, &[a])]), expected, "{kind} {b} {a}");
        }
    }
}

#[test]
fn the_run_that_came_furthest_shows_its_steps() {
    let runs = [[Pending, Pending], [Passed, Pending]].map(|steps| run(Kind::Steps, &steps));
    let report = merged(runs).0;
    let steps = &report.requirements[0].verifications[0].steps;
    assert_eq!((steps[0].verdict, steps[1].verdict, steps[0].entered), (Passed, Pending, 2));
    assert_eq!(steps[0].evidence[0].run.as_deref(), Some("1.json"));
}

#[test]
fn different_runs_may_pass_different_verifications() {
    let pair = |first, second| {
        let mut report = run(Kind::Steps, &[first]);
        let other = run(Kind::Steps, &[second]).requirements.remove(0).verifications;
        report.requirements[0].verifications.extend(other);
        report
    };
    assert_eq!(verdict([pair(Passed, Pending), pair(Pending, Passed)]), Passed);
    assert_eq!(verdict([pair(Passed, Pending), pair(Passed, Pending)]), Pending);
}

#[test]
fn what_was_owed_at_a_detach_stays_pending() {
    let mut owing = run(Kind::Property, &[Pending]);
    assert_eq!(verdict([owing.clone(), run(Kind::Property, &[Passed])]), Passed);
    owing.target.end = End::Detached;
    assert_eq!(verdict([owing, run(Kind::Property, &[Passed])]), Pending);
}

#[test]
fn a_pass_of_an_older_condition_does_not_pass_the_newer() {
    let mut newer = run(Kind::Contract, &[Pending]);
    let condition = ConditionText { label: "post".into(), text: "n > 0".into() };
    newer.requirements[0].verifications[0].steps[0].conditions.push(condition);
    let (report, warnings) = merged([run(Kind::Contract, &[Passed]), newer]);
    assert_eq!(report.requirements[0].verdict, Pending);
    assert!(matches!(&warnings[..], [only] if only.starts_with("the verifications differ")));
}

#[test]
fn other_builds_and_other_texts_are_warned_of() {
    let first = run(Kind::Steps, &[Passed]);
    assert_eq!(merged([first.clone(), first.clone()]).1, [""; 0]);
    let mut second = first.clone();
    second.target.build_id = Some("cd".into());
    second.requirements[0].title = "newer".into();
    let (report, warnings) = merged([first, second]);
    assert!(warnings[0].contains("different builds") && warnings[1].contains("text differs"));
    assert_eq!(report.target.build_id, None);
    assert_eq!(report.requirements[0].title, "newer");
}

#[test]
fn one_crash_fails_the_whole_even_after_merging_again() {
    let sound = run(Kind::Steps, &[Passed]);
    let mut crashed = sound.clone();
    crashed.target.end = End::Signalled;
    let again = merged([merged([crashed, sound.clone()]).0, sound]).0;
    assert_eq!((again.exit_status(), again.runs.len()), (1, 3));
}

#[test]
fn counts_add_up_and_evidence_stays_bounded() {
    let mut one = run(Kind::Contract, &[Passed]);
    one.stubs.push(StubReport { stubbed: 2, ..Default::default() });
    let report = merged(vec![one; 100]).0;
    let step = &report.requirements[0].verifications[0].steps[0];
    assert_eq!((step.entered, step.evidence.len(), report.stubs[0].stubbed), (100, 8, 200));
}

#[test]
fn a_program_that_lacks_the_node_has_no_say_and_is_no_other_build() {
    let mut lacking = run(Kind::Contract, &[Unknown]);
    lacking.requirements[0].verifications[0].steps[0].absent = true;
    (lacking.target.program, lacking.target.build_id) = ("other".into(), Some("cd".into()));
    let both_lack = merged([lacking.clone(), lacking.clone()]).0;
    assert_eq!(both_lack.requirements[0].verdict, Unknown);
    let (report, warnings) = merged([both_lack, run(Kind::Contract, &[Passed]), lacking]);
    assert_eq!((report.requirements[0].verdict, warnings.len()), (Passed, 0));
}

#[test]
fn a_part_is_untested_only_if_every_run_says_so() {
    let with = |decided: Option<Truth>| {
        let mut report = run(Kind::Contract, &[Passed]);
        let parts = decided.map(|decided| Part { decided, ..Default::default() });
        report.requirements[0].verifications[0].steps[0].parts.extend(parts);
        report
    };
    for (other, untested) in [(Some(Truth::False), 1), (Some(Truth::True), 0), (None, 0)] {
        let report = merged([with(Some(Truth::False)), with(other)]).0;
        assert_eq!(report.requirements[0].verifications[0].untested().len(), untested);
    }
}
