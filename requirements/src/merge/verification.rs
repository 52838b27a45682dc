//! What several runs say of one verification.

use super::Seen;
use crate::report::{
    BranchCoverage, End, Evidence, Kind, Part, Spread, StepReport, Truth, Verdict,
    VerificationReport,
};

/// How much evidence a step keeps from runs that did not decide its verdict.
const EVIDENCE: usize = 8;

type Group<'a, 'r> = &'a [Seen<'r, VerificationReport>];

/// The verdict on something that must always hold: a run that never met it has no say.
pub(super) fn universal(verdicts: impl Iterator<Item = Verdict>) -> Verdict {
    use Verdict::{Failed, Passed, Pending, Unknown, Unlinked};
    verdicts.max_by_key(|it| rank(*it, [Pending, Passed, Unknown, Failed])).unwrap_or(Unlinked)
}

fn rank(verdict: Verdict, weakest_first: [Verdict; 4]) -> Option<usize> {
    weakest_first.iter().position(|each| *each == verdict)
}

/// How strongly a run speaks. The strongest gives the verdict.
fn weight(run: &Seen<VerificationReport>) -> impl Ord + use<> {
    use Verdict::{Failed, Passed, Pending, Unknown};
    let VerificationReport { kind, verdict, steps, .. } = run.value;
    let begun = steps.iter().any(|step| step.entered > 0);
    let order = match kind {
        // Once something was seen to happen, it has happened, whatever other runs could not tell.
        Kind::Steps => [Pending, Unknown, Passed, Failed],
        _ => [Pending, Passed, Unknown, Failed],
    };
    // What a run still owed when we left it is not settled by another run.
    let owing = matches!(kind, Kind::Mock | Kind::Property | Kind::Scenario)
        && (*verdict, begun) == (Pending, true)
        && matches!(run.end, End::Detached | End::Stopped | End::Running);
    let progress = steps.iter().filter(|step| step.verdict == Passed).count();
    (rank(if owing { Passed } else { *verdict }, order), owing, progress, begun)
}

pub(super) fn merge(group: Group) -> Option<VerificationReport> {
    // A program that has none of the nodes has no say, unless no program has any.
    let is_nowhere = group.iter().all(|run| run.value.is_absent());
    let group = group.iter().filter(|run| is_nowhere || !run.value.is_absent());
    let decisive = group.clone().rev().max_by_key(|run| weight(run))?;
    let others = group.filter(|run| !std::ptr::eq(*run, decisive));
    let runs: Vec<_> = [decisive].into_iter().chain(others).collect();
    let steps = (0..decisive.value.steps.len()).filter_map(|index| {
        let seen = runs.iter().filter_map(|run| Some(run.part(run.value.steps.get(index)?)));
        step(&seen.collect::<Vec<_>>(), decisive.value.kind)
    });
    Some(VerificationReport {
        failures: sum(runs.iter().map(|run| run.value.failures)),
        evidence: evidence(runs.iter().map(|run| run.part(&run.value.evidence))),
        steps: steps.collect(),
        coverage: coverage(&runs),
        ..decisive.value.clone()
    })
}

/// The branches of the first run's diagram, covered if any run took them.
fn coverage(runs: &[&Seen<VerificationReport>]) -> Vec<BranchCoverage> {
    let mut merged = runs.first().map(|run| run.value.coverage.clone()).unwrap_or_default();
    for run in runs {
        for (ours, theirs) in merged.iter_mut().zip(&run.value.coverage) {
            let is_same = ours.branch == theirs.branch && ours.written.line == theirs.written.line;
            ours.covered |= is_same && theirs.covered;
        }
    }
    merged
}

/// One step in all runs, of which the first decided the verification.
fn step(runs: &[Seen<StepReport>], kind: Kind) -> Option<StepReport> {
    let decisive = runs.first()?.value;
    let all = || runs.iter().map(|run| run.value);
    let count = |counter: fn(&StepReport) -> u64| sum(all().map(counter));
    // Ordered steps must pass in one run: progress in two does not add up.
    let verdict = match kind {
        Kind::Contract | Kind::Protocol => universal(all().map(|step| step.verdict)),
        _ => decisive.verdict,
    };
    Some(StepReport {
        entered: count(|step| step.entered),
        left: count(|step| step.left),
        thrown: count(|step| step.thrown),
        open: count(|step| step.open),
        failures: count(|step| step.failures),
        unknowns: count(|step| step.unknowns),
        takes: all().filter_map(|step| step.takes.clone()).reduce(Spread::merged),
        every: all().filter_map(|step| step.every.clone()).reduce(Spread::merged),
        samples: all().filter_map(|step| step.samples).reduce(u64::saturating_add),
        discarded_samples: all().filter_map(|it| it.discarded_samples).reduce(u64::saturating_add),
        longest_gap_ns: all().filter_map(|step| step.longest_gap_ns).max(),
        optimised: all().any(|step| step.optimised),
        approximate: all().any(|step| step.approximate),
        absent: all().all(|step| step.absent),
        parts: parts(runs),
        evidence: evidence(runs.iter().map(|run| run.part(&run.value.evidence))),
        ..all().find(|step| step.verdict == verdict)?.clone()
    })
}

/// A part has decided if it did in any run. A run that says nothing of it leaves that unknown.
fn parts(runs: &[Seen<StepReport>]) -> Vec<Part> {
    let steps = || runs.iter().map(|run| run.value);
    let mut merged =
        steps().map(|it| &it.parts).find(|it| !it.is_empty()).cloned().unwrap_or_default();
    for step in steps().filter(|step| step.entered > 0 || step.unknowns > 0) {
        for (index, part) in merged.iter_mut().enumerate() {
            let same = step.parts.get(index).filter(|other| other.text == part.text);
            part.decided = part.decided.or(same.map_or(Truth::Unknown, |other| other.decided));
        }
    }
    merged
}

fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

/// All the evidence of the first run and some of the others', each marked with its run. Their
/// failures have room of their own, so that what held does not crowd them out.
fn evidence<'a>(runs: impl Iterator<Item = Seen<'a, Vec<Evidence>>>) -> Vec<Evidence> {
    let mut runs = runs.map(|run| run.value.iter().map(move |evidence| (run.file, evidence)));
    let mut kept: Vec<_> = runs.next().into_iter().flatten().collect();
    let (failures, others): (Vec<_>, Vec<_>) = runs.flatten().partition(|(_, it)| it.failure);
    let own_failures = kept.iter().filter(|(_, it)| it.failure).count();
    kept.extend(failures.into_iter().take(EVIDENCE.saturating_sub(own_failures)));
    kept.extend(others.into_iter().take(EVIDENCE.saturating_sub(kept.len())));
    let marked = |(file, evidence): (&str, &Evidence)| Evidence {
        run: evidence.run.clone().or_else(|| Some(file.to_owned())),
        ..evidence.clone()
    };
    kept.into_iter().map(marked).collect()
}
