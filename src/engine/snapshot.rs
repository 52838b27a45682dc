//! The engine's state as a report.

use std::collections::BTreeSet;
use std::rc::Rc;

use reqprobe_probes::target::{End, Halts};
use reqprobe_requirements::report::{self, Evidence, Frame, Report, RequirementReport, Verdict};

use super::check::Check;
use super::{Engine, Entry};
use crate::provenance::PendingSum;

impl Engine {
    /// The results so far.
    pub fn report(&self) -> Report {
        let target = report::Target {
            program: self.program.name(),
            build_id: self.program.main.binary.build_id(),
            ..report::Target::default()
        };
        Report {
            target,
            requirements: self
                .requirements
                .iter()
                .map(|entry| self.requirement_report(entry))
                .collect(),
            stubs: self.dispatcher.checks().iter().flat_map(Check::stubs).collect(),
            notes: self.notes.clone(),
            ..Report::default()
        }
        .rolled_up()
    }

    pub(super) fn requirement_report(&self, entry: &Entry) -> RequirementReport {
        let mut verifications: Vec<_> = entry
            .checks
            .iter()
            .map(|&id| self.pad_state.annotated(id, self.dispatcher.check(id)))
            .collect();
        for verification in &mut verifications {
            let of_steps = verification.steps.iter_mut().flat_map(|step| &mut step.evidence);
            for Evidence { test, .. } in of_steps.chain(&mut verification.evidence) {
                *test = test.as_deref().and_then(|it| self.tests.name(it)).map(str::to_owned);
            }
        }
        let verdict = Verdict::worst(verifications.iter().map(|verification| verification.verdict));
        let tests = entry.checks.iter().flat_map(|&id| &self.dispatcher.check(id).tests);
        let name = |test: &Option<Rc<str>>| {
            test.as_deref()
                .and_then(|it| self.tests.name(it))
                .map_or_else(|| self.program.name(), str::to_owned)
        };
        let tests = tests.map(name).collect::<BTreeSet<_>>().into_iter().collect();
        RequirementReport { verdict, verifications, tests, ..entry.heading.clone() }
    }

    /// Starts to sum the program and those of its own libraries that have a node, unless `sums` has them.
    pub fn sum_files(&self, sums: &mut Vec<PendingSum>) {
        if sums.is_empty() {
            let program = self.program.file();
            sums.push(PendingSum::start(&program.path, &program.loaded));
        }
        let holders = self.links().flat_map(|(_, link)| &link.nodes).map(|node| &node.image);
        let libraries =
            holders.filter(|it| !Rc::ptr_eq(it, &self.program.main) && !it.binary.is_of_system());
        for path in libraries.map(|image| image.binary.path()).collect::<BTreeSet<_>>() {
            if !sums.iter().any(|sum| sum.path == path) {
                sums.push(PendingSum::start(path, path));
            }
        }
    }
}

pub(crate) fn record_end(target: &mut report::Target, end: End) {
    (target.end, target.status, target.signal) = match end {
        End::Exited(status) => (report::End::Exited, Some(status), None),
        End::Signalled(signal) => (report::End::Signalled, None, Some(signal)),
        End::Detached => (report::End::Detached, None, None),
        End::Stopped => (report::End::Stopped, None, None),
    };
}

pub(super) fn record_halts(report: &mut Report, Halts { count, longest, total }: Halts) {
    let (longest_us, total_us) = (longest.as_micros() as u64, total.as_micros() as u64);
    report.target.halts = Some(report::Halts { count, longest_us, total_us });
    report.notes.push(match count {
        0 => "no probe halted the core".to_owned(),
        1 => format!("the core was halted once, for {longest:.1?}"),
        _ => format!("the core was halted {count} times, for {total:.1?} in all and {longest:.1?} at the longest"),
    });
}

pub(super) fn fault_note(description: &str, backtrace: &[Frame]) -> String {
    let line = |frame: &Frame| match (&frame.file, frame.line) {
        (Some(file), Some(line)) => format!("\n  in {} at {file}:{line}", frame.function),
        _ => format!("\n  in {}", frame.function),
    };
    description.to_owned() + &backtrace.iter().map(line).collect::<String>()
}
