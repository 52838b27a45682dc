//! One report from the saved reports of many runs. The rules are in `docs/exports.md`.

mod repeats;
mod verification;

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::path::Path;

use crate::report::{
    Coverage, End, Provenance, Report, RequirementReport, Run, StubReport, Target, VERSION,
    Verdict, VerificationReport,
};
use crate::{Diagnostic, Place};
pub use repeats::without_repeats;

/// The most that a saved run may hold.
const MAX_BYTES: u64 = 1 << 30;
/// How many items a warning names.
const NAMED: usize = 5;

/// Reads a report that `--json` saved.
pub fn read(path: &Path) -> Result<Report, Diagnostic> {
    let refuse = |message: String| {
        Diagnostic::error(message).in_file(path).help("give a file that `--json` wrote after a run")
    };
    if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_BYTES) {
        return Err(refuse(format!("a saved run may hold at most {} MiB", MAX_BYTES >> 20)));
    }
    let bytes = std::fs::read(path).map_err(|error| refuse(format!("cannot read it: {error}")))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let report: Report = serde_json::from_str(&text).map_err(|error| {
        let line = error.line().try_into().unwrap_or(u32::MAX);
        let what =
            if error.is_eof() { "the saved run is truncated" } else { "this is no saved run" };
        let place = Place { file: path.display().to_string(), line, column: 0 };
        refuse(format!("{what}: {error}")).at_place(place)
    })?;
    if report.version > VERSION {
        let message = format!("this report has version {}, not {VERSION}", report.version);
        return Err(refuse(message).help("use the release of reqprobe that wrote it"));
    }
    Ok(report)
}

/// A part of a report, with the run that it is from.
struct Seen<'a, T> {
    file: &'a str,
    end: End,
    value: &'a T,
}

impl<'a, T> Seen<'a, T> {
    fn part<U>(&self, value: &'a U) -> Seen<'a, U> {
        Seen { file: self.file, end: self.end, value }
    }
}

/// Merges reports, each given with the name of its file. Also returns warnings about runs
/// that do not belong together.
pub fn merge(reports: &[(String, Report)]) -> (Report, Vec<String>) {
    if let [(_, only)] = reports {
        return (only.clone(), Vec::new());
    }
    let seen: Vec<_> =
        reports.iter().map(|(file, value)| Seen { file, end: value.target.end, value }).collect();
    let all = seen.iter().flat_map(|run| run.value.requirements.iter().map(|it| run.part(it)));
    let requirements = grouped(all.map(|it| (&it.value.id, it)));
    let runs: Vec<_> = seen.iter().flat_map(runs_in).collect();
    let mut warnings = warnings(&runs, &requirements);
    let covered: Vec<_> = reports.iter().filter_map(|(_, it)| it.coverage.as_ref()).collect();
    let (coverage, of_sources) = Coverage::of(covered.iter().flat_map(|it| it.files.clone()));
    warnings.extend(of_sources);
    if (1..reports.len()).contains(&covered.len()) {
        warnings.push(format!("only {} of {} runs have coverage", covered.len(), reports.len()));
    }
    let unverified = reports.iter().flat_map(|(_, report)| &report.unverified);
    let notes = reports.iter().flat_map(|(_, report)| &report.notes);
    let errors =
        seen.iter().filter_map(|it| Some(format!("{}: {}", it.file, it.value.error.as_ref()?)));
    let report = Report {
        version: VERSION,
        target: target(&runs),
        requirements: requirements.iter().filter_map(|group| requirement(group)).collect(),
        stubs: stubs(&seen),
        notes: distinct(notes).into_iter().cloned().collect(),
        error: errors.reduce(|all, next| format!("{all}; {next}")),
        run: runs.iter().filter_map(|it| it.run.clone()).reduce(Provenance::merged),
        unverified: distinct(unverified).into_iter().cloned().collect(),
        coverage: (!covered.is_empty()).then_some(coverage),
        runs,
        strict: reports.iter().any(|(_, report)| report.strict),
    };
    (report.rolled_up(), warnings)
}

/// Values with equal keys together, in the order in which the keys first appear.
fn grouped<K: Eq + Hash, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<Vec<V>> {
    let mut groups: Vec<Vec<V>> = Vec::new();
    let mut indices = HashMap::new();
    for (key, value) in pairs {
        let index = *indices.entry(key).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.push(value),
            None => groups.push(vec![value]),
        }
    }
    groups
}

fn distinct<T: Eq + Hash + Copy>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    grouped(values.into_iter().map(|it| (it, it)))
        .iter()
        .filter_map(|it| it.first().copied())
        .collect()
}

/// Pairs each value with its key and the number of equal keys before it, so that twins stay apart.
fn numbered<K: Eq + Hash + Clone, V>(
    values: impl Iterator<Item = V>,
    key: impl Fn(&V) -> K,
) -> impl Iterator<Item = ((K, usize), V)> {
    let mut counts = HashMap::new();
    values.map(move |value| {
        let key = key(&value);
        let count = counts.entry(key.clone()).and_modify(|count| *count += 1).or_insert(0);
        ((key, *count), value)
    })
}

fn runs_in(report: &Seen<Report>) -> Vec<Run> {
    let Report { runs, target, run, .. } = report.value;
    match runs.as_slice() {
        [] => vec![Run { file: report.file.to_owned(), target: target.clone(), run: run.clone() }],
        runs => runs.to_vec(),
    }
}

/// The run that ended worst, under the names of all programs.
fn target(runs: &[Run]) -> Target {
    let targets = || runs.iter().map(|run| &run.target);
    let worst = targets().max_by_key(|target| {
        (target.end == End::Signalled, !target.ended_soundly(), target.end != End::Exited)
    });
    let builds = distinct(targets().map(|target| &target.build_id));
    Target {
        program: listed(distinct(targets().map(|target| target.program.as_str()))),
        build_id: if let [only] = builds[..] { only.clone() } else { None },
        ..worst.cloned().unwrap_or_default()
    }
}

fn requirement(group: &[Seen<RequirementReport>]) -> Option<RequirementReport> {
    let all = group.iter().flat_map(|run| {
        let verifications = run.value.verifications.iter().map(|it| run.part(it));
        numbered(verifications, |it| definition(it.value))
    });
    let verifications: Vec<_> =
        grouped(all).iter().filter_map(|it| verification::merge(it)).collect();
    // A report may give a verdict without the verifications behind it.
    let bare = group.iter().filter(|run| run.value.verifications.is_empty());
    let bare = verification::universal(bare.map(|run| run.value.own_verdict()));
    let tests: BTreeSet<_> = group.iter().flat_map(|run| &run.value.tests).collect();
    Some(RequirementReport {
        tests: tests.into_iter().cloned().collect(),
        verdict: Verdict::worst(verifications.iter().map(|it| it.verdict).chain([bare])),
        suspect: group.iter().rev().find_map(|run| run.value.suspect.clone()),
        parents: distinct(group.iter().flat_map(|run| &run.value.parents))
            .into_iter()
            .cloned()
            .collect(),
        children: Vec::new(),
        verifications,
        ..group.last()?.value.clone()
    })
}

/// What a verification asks, wherever it is written and wherever its code lies.
fn definition(verification: &VerificationReport) -> String {
    let steps: Vec<_> =
        verification.steps.iter().map(|step| (&step.label, &step.node, &step.conditions)).collect();
    format!("{:?}", (verification.kind, &verification.name, &verification.rules, steps))
}

fn stubs(reports: &[Seen<Report>]) -> Vec<StubReport> {
    let key = |it: &&StubReport| format!("{:?}", (&it.node, &it.conditions, &it.requirement));
    let groups = grouped(reports.iter().flat_map(|run| numbered(run.value.stubs.iter(), key)));
    let add = |sum: StubReport, next: StubReport| StubReport {
        calls: sum.calls.saturating_add(next.calls),
        stubbed: sum.stubbed.saturating_add(next.stubbed),
        reason: sum.reason.or(next.reason),
        ..sum
    };
    groups.into_iter().filter_map(|group| group.into_iter().cloned().reduce(add)).collect()
}

fn warnings(runs: &[Run], requirements: &[Vec<Seen<RequirementReport>>]) -> Vec<String> {
    let mut warnings = Vec::new();
    for runs in grouped(runs.iter().map(|run| (&run.target.program, run))) {
        let builds =
            grouped(runs.iter().filter_map(|&it| Some((it.target.build_id.as_ref()?, it))));
        let example = |Run { file, target, .. }: &&Run| {
            let id = target.build_id.as_deref().unwrap_or_default();
            format!("{} {id:.12} in {file}", target.program)
        };
        let examples: Vec<_> = builds.iter().filter_map(|runs| runs.first()).map(example).collect();
        if examples.len() > 1 {
            warnings.push(format!("the runs are of different builds: {}", listed(examples)));
        }
    }
    let mut warn_where = |differ: fn(&RequirementReport, &RequirementReport) -> bool,
                          text: &str| {
        let ids = requirements.iter().filter_map(|group| {
            let (first, others) = group.split_first()?;
            others.iter().any(|it| differ(first.value, it.value)).then_some(first.value.id.as_str())
        });
        let ids: Vec<_> = ids.collect();
        if !ids.is_empty() {
            warnings.push(format!("{text}: {}", listed(ids)));
        }
    };
    warn_where(
        |a, b| (&a.title, &a.description) != (&b.title, &b.description),
        "the requirement's text differs between runs, and the last is shown",
    );
    warn_where(
        |a, b| !a.verifications.iter().map(definition).eq(b.verifications.iter().map(definition)),
        "the verifications differ between runs, and each version counts on its own",
    );
    warnings
}

fn listed(items: Vec<impl AsRef<str>>) -> String {
    let named: Vec<_> = items.iter().take(NAMED).map(AsRef::as_ref).collect();
    match items.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

#[cfg(test)]
mod tests;
