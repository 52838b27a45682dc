//! Reports for a terminal: one line for what passed, and for the rest all that is needed to act on it.

mod evidence;
pub(crate) mod list;
mod page;
pub(crate) mod protocol;
#[cfg(test)]
mod tests;
mod verification;

use reqprobe_requirements::report::{
    End, Report, RequirementReport, Share, StubReport, Target, Verdict,
};
use reqprobe_requirements::terminal::{Style, counted};

use super::prose;
use page::{Page, VERDICT_WIDTH, badge, column, dim, one_line, plain, style, styled, tree};

/// More unlinked requirements than this are only counted, so that a fresh import does not bury the results.
const MAX_UNLINKED: usize = 10;

/// The text report of a run.
pub(crate) fn render(report: &Report, colour: bool) -> String {
    let mut page = Page::new(colour);
    let lists_unlinked = report.tally().unlinked <= MAX_UNLINKED;
    let mut rows = tree(report);
    rows.retain(|(_, each)| lists_unlinked || each.verdict != Verdict::Unlinked);
    let id_width = column(rows.iter().map(|(id, _)| id));
    let shares = report.coverage.as_ref().map(|it| it.within_nodes()).unwrap_or_default();
    for (id, each) in &rows {
        requirement(&mut page, each, format!("{id:id_width$}"), shares.get(each.id.as_str()));
    }
    page.gap();
    report.stubs.iter().for_each(|each| stub(&mut page, each));
    for note in &report.notes {
        labelled(&mut page, Style::Cyan, "note", note);
    }
    if let Some(coverage) = &report.coverage {
        labelled(&mut page, Style::Cyan, "coverage", &prose::coverage(coverage).join("\n"));
    }
    for error in report.error.iter().chain(&report.unverified) {
        labelled(&mut page, Style::Red, "error", error);
    }
    page.gap();
    summary(&mut page, report);
    page.finish()
}

fn labelled(page: &mut Page, style: Style, label: &str, text: &str) {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    page.line(0, [styled(style, format!("{label:VERDICT_WIDTH$}")), plain(first)]);
    page.lines(VERDICT_WIDTH + 2, rest);
}

fn requirement(
    page: &mut Page,
    requirement: &RequirementReport,
    id: String,
    lines: Option<&Share>,
) {
    let is_explained = requirement.verdict > Verdict::Passed;
    if is_explained {
        page.gap();
    }
    let id = styled(Style::Bold, id);
    let remarks = remarks(requirement, lines).join(", ");
    let remarks = dim(if remarks.is_empty() { remarks } else { format!("({remarks})") });
    page.line(0, [badge(requirement.verdict), id, plain(one_line(&requirement.title)), remarks]);
    if is_explained {
        prose::wanting(requirement)
            .into_iter()
            .for_each(|why| page.line(VERDICT_WIDTH + 2, [plain(why)]));
        requirement.verifications.iter().for_each(|each| verification::render(page, each));
        page.gap();
    } else {
        requirement.verifications.iter().for_each(|each| verification::figures(page, each));
    }
}

/// What qualifies a verdict.
fn remarks(requirement: &RequirementReport, lines: Option<&Share>) -> Vec<String> {
    let steps = || requirement.verifications.iter().flat_map(|each| &each.steps);
    let failures =
        requirement.verifications.iter().fold(0_u64, |sum, each| sum.saturating_add(each.failures));
    let open = steps().map(|step| step.open).max().unwrap_or(0);
    let passed = requirement.verdict == Verdict::Passed;
    [
        requirement.suspect.as_ref().map(|suspect| format!("suspect: {}", suspect.reason)),
        (passed && failures > 0).then(|| format!("after {}", counted(failures, "failure"))),
        (passed && open > 0).then(|| format!("{} still open", counted(open, "execution"))),
        (requirement.tests.len() > 1).then(|| counted(requirement.tests.len(), "test")),
        lines.filter(|it| it.observed > 0).map(|share| format!("{share} lines ran")),
        steps().any(|step| step.optimised).then(|| "optimised".to_owned()),
        steps().any(|step| step.approximate).then(|| "approximate".to_owned()),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn stub(page: &mut Page, stub: &StubReport) {
    let changes =
        stub.conditions.iter().filter_map(|condition| match condition.label.strip_prefix("set.") {
            Some(place) => Some(format!("set {place} = {}", condition.text)),
            None => (condition.label == "returns").then(|| format!("returned {}", condition.text)),
        });
    let changes = one_line(&changes.collect::<Vec<_>>().join(" and "));
    let owner = stub.requirement.as_ref().map(|id| format!(", for {id}")).unwrap_or_default();
    let text = format!(
        "{} {changes} in {} of {}{owner}",
        stub.node,
        stub.stubbed,
        counted(stub.calls, "call")
    );
    labelled(
        page,
        Style::Cyan,
        "stubbed",
        &stub.reason.iter().fold(text, |text, reason| format!("{text}\n{reason}")),
    );
}

fn ending(target: &Target) -> String {
    format!("{} {}", target.program, target.ending())
}

fn summary(page: &mut Page, report: &Report) {
    let ended = |target: &Target| {
        if target.ended_soundly() {
            plain(ending(target))
        } else {
            styled(Style::Red, ending(target))
        }
    };
    for run in &report.runs {
        page.line(0, [ended(&run.target), dim(&run.file)]);
    }
    if report.runs.is_empty() {
        page.line(0, [ended(&report.target)]);
    }
    let counts = report.tally().by_verdict();
    let counts = counts
        .iter()
        .filter(|(_, count)| *count > 0)
        .map(|(verdict, count)| format!("{count} {verdict}"));
    let worst = Verdict::worst(report.requirements.iter().map(|each| each.verdict));
    let text = match worst {
        Verdict::Unlinked => "none is linked to code, so nothing was verified".to_owned(),
        _ => counts.collect::<Vec<_>>().join(", "),
    };
    let (style, text) = match worst {
        Verdict::Unlinked => (Style::Yellow, text),
        Verdict::Passed if report.exit_status() != 0 => {
            (Style::Red, format!("{text}, but {}", why_red(report)))
        }
        _ => (style(worst), text),
    };
    page.line(
        0,
        [styled(style, format!("{}: {text}", counted(report.requirements.len(), "requirement")))],
    );
}

/// Why a run is red although all that is linked has passed.
fn why_red(report: &Report) -> String {
    let only_status = |target: &Target| target.end == End::Exited && target.cancelled_by.is_none();
    let mut minded = report.requirements.iter().filter_map(|it| Some((it, report.objection(it)?)));
    match minded.next() {
        Some((first, objection)) => format!("--strict minds that {} is {objection}", first.id),
        None if !report.unverified.is_empty() => "not every program was verified".to_owned(),
        None if report.error.is_none() && only_status(&report.target) => {
            "the program's exit status fails the run (--expect-status would allow it)".to_owned()
        }
        None => "the run did not end well".to_owned(),
    }
}
