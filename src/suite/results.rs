//! Merges the reports of a suite's programs as they end.

use reqprobe_requirements::merge::merge;
use reqprobe_requirements::model::RequirementFile;
use reqprobe_requirements::monitor::{self, Monitor};
use reqprobe_requirements::report::{Kind, Report, Target, Verdict, VerificationReport};

/// How many reports are kept before they are merged into one.
const BATCH: usize = 32;

pub(super) struct Results {
    /// The report of a run in which nothing was seen.
    outline: Report,
    /// Each with the name of its program.
    reports: Vec<(String, Report)>,
}

fn verifications(report: &mut Report) -> impl Iterator<Item = &mut VerificationReport> {
    report.requirements.iter_mut().flat_map(|requirement| &mut requirement.verifications)
}

fn set_absent(verification: &mut VerificationReport, absent: bool) {
    verification.steps.iter_mut().for_each(|step| step.absent = absent);
}

impl Results {
    pub fn new(outline: Report) -> Self {
        Self { outline, reports: Vec::new() }
    }

    /// `test` is named by the evidence that names none.
    pub fn add(&mut self, mut report: Report, test: Option<&str>) {
        for (verification, blank) in
            verifications(&mut report).zip(verifications(&mut self.outline))
        {
            let is_idle = verification.kind != Kind::Contract
                && verification.steps.iter().all(|step| step.entered == 0);
            if verification.is_absent() {
                // That something never happens in a program that cannot do it shows nothing.
                *verification = blank.clone();
                set_absent(verification, true);
            } else if is_idle && verification.verdict == Verdict::Failed {
                // What must happen need not happen in a test of something else.
                set_absent(verification, true);
            }
            let of_steps = verification.steps.iter_mut().flat_map(|step| &mut step.evidence);
            for evidence in
                of_steps.chain(&mut verification.evidence).filter(|it| it.test.is_none())
            {
                evidence.test = test.map(str::to_owned);
            }
        }
        for requirement in report.requirements.iter_mut().filter(|it| !it.verifications.is_empty())
        {
            requirement.verdict =
                Verdict::worst(requirement.verifications.iter().map(|it| it.verdict));
        }
        self.reports.push((report.target.program.clone(), report.rolled_up()));
        if self.reports.len() == BATCH {
            let (mut merged, _) = merge(&self.reports);
            merged.runs.clear();
            self.reports = vec![(String::new(), merged)];
        }
    }

    pub fn merged(&self) -> Report {
        if self.reports.is_empty() {
            return self.outline.clone();
        }
        let (merged, _) = merge(&self.reports);
        Report { target: Target::default(), runs: Vec::new(), ..merged }
    }

    pub fn finish(&self) -> Report {
        let mut report = self.merged();
        let failed = verifications(&mut report).filter(|it| it.verdict == Verdict::Failed);
        failed.for_each(|verification| set_absent(verification, false));
        report
    }
}

/// The report of a program that could have done anything.
pub(super) fn all_unknown(files: &[RequirementFile], reason: &str) -> Report {
    let unknown = |mut monitor: Box<dyn Monitor>| {
        (0..monitor.watches().len()).for_each(|it| monitor.unobservable(it, reason.to_owned()));
        monitor.report()
    };
    let requirements = files.iter().flat_map(|file| {
        file.requirements.iter().map(move |requirement| {
            // What is wrong with them was said before the command began.
            let monitors = monitor::for_requirement(file, requirement, &mut Vec::new());
            requirement.report(monitors.into_iter().map(unknown).collect())
        })
    });
    Report { requirements: requirements.collect(), ..Report::default() }
}
