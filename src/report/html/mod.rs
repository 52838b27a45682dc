//! One HTML file that works offline. The templates escape everything that they are given.

mod coverage;

use std::collections::HashMap;

use askama::Template;
use reqprobe_requirements::import;
use reqprobe_requirements::report::{
    CodeSpan, Evidence, Kind, Report, RequirementReport, Share, StepReport, Truth, Verdict,
};

use super::prose;

/// How many rows the page lays out before it is asked for more.
const PAGE_ROWS: usize = 300;
/// How many links a row of the matrix names. Its details have all.
const ROW_LINKS: usize = 3;
/// How many of the requirements that only `--strict` minds are named above the matrix.
const NOTICES: usize = 10;

#[derive(Template)]
#[template(path = "html/page.html")]
struct Page<'a> {
    report: &'a Report,
    /// The verdicts are about sequence diagrams, and no program ran.
    of_diagrams: bool,
}

pub(crate) fn render(report: &Report) -> askama::Result<String> {
    Page { report, of_diagrams: false }.render().map(prose::without_controls)
}

/// For a report whose requirements stand for sequence diagrams.
pub(crate) fn render_design(report: &Report) -> askama::Result<String> {
    Page { report, of_diagrams: true }.render().map(prose::without_controls)
}

impl Page<'_> {
    /// For each requirement, how many of the lines in its nodes ran.
    fn within_nodes(&self) -> HashMap<&str, Share> {
        self.report.coverage.as_ref().map(|it| it.within_nodes()).unwrap_or_default()
    }

    fn counts(&self) -> [(Verdict, usize); 5] {
        let tally = self.report.tally();
        [
            (Verdict::Passed, tally.passed),
            (Verdict::Failed, tally.failed),
            (Verdict::Unknown, tally.unknown),
            (Verdict::Pending, tally.pending),
            (Verdict::Unlinked, tally.unlinked),
        ]
    }

    /// Why the run is red, where no verdict shows that.
    fn faults(&self) -> Vec<String> {
        let report = self.report;
        let lenient = report.requirements.iter().filter(|it| it.verdict <= Verdict::Passed);
        let minded = lenient
            .filter_map(|it| Some(format!("{}: {}", it.id, prose::complaint(report, it)?)))
            .take(NOTICES);
        report.faults().into_iter().chain(minded).collect()
    }

    fn suspects(&self) -> usize {
        self.report.requirements.iter().filter(|it| it.suspect.is_some()).count()
    }

    fn has_sources(&self) -> bool {
        self.report.requirements.iter().any(|it| it.source.is_some())
    }

    /// The result as a whole, and the verdict whose colour it takes.
    fn headline(&self) -> (Verdict, String) {
        let tally = self.report.tally();
        let linked = self.report.requirements.len() - tally.unlinked;
        let noun = if self.of_diagrams { "diagram" } else { "linked requirement" };
        let of_linked = format!("of {linked} {}", plural(linked, noun));
        match Verdict::worst(self.report.requirements.iter().map(|it| it.verdict)) {
            Verdict::Unlinked => (Verdict::Unlinked, "No requirement is linked to code".to_owned()),
            Verdict::Failed => (Verdict::Failed, format!("{} {of_linked} failed", tally.failed)),
            _ if !self.report.faults().is_empty() => (
                Verdict::Failed,
                format!("{} {of_linked} passed, but the run did not end well", tally.passed),
            ),
            Verdict::Passed if self.report.exit_status() != 0 => {
                (Verdict::Failed, format!("{} {of_linked} passed, but not strictly", tally.passed))
            }
            worst => (worst, format!("{} {of_linked} passed", tally.passed)),
        }
    }
}

fn plural(count: usize, noun: &str) -> String {
    if count == 1 { noun.to_owned() } else { format!("{noun}s") }
}

/// The first few distinct links of a requirement, and how many more it has.
fn links(requirement: &RequirementReport) -> (Vec<&StepReport>, usize) {
    let mut steps: Vec<_> = requirement.verifications.iter().flat_map(|it| &it.steps).collect();
    let mut seen = std::collections::HashSet::new();
    steps.retain(|step| seen.insert((&step.node, &step.location)));
    let more = steps.len().saturating_sub(ROW_LINKS);
    steps.truncate(ROW_LINKS);
    (steps, more)
}

/// What qualifies a requirement's verdict, and must show without opening its row.
fn caveat(requirement: &RequirementReport) -> Option<&'static str> {
    let steps = || requirement.verifications.iter().flat_map(|it| &it.steps);
    let approximate = steps().any(|step| step.approximate).then_some("approximate");
    let has_untested = requirement.verifications.iter().any(|it| !it.untested().is_empty());
    approximate
        .or(steps().any(|step| step.sampled).then_some("sampled"))
        .or(steps().any(|step| step.optimised).then_some("optimised"))
        .or(has_untested.then_some("in part untested"))
}

/// The verdict whose colour a piece of evidence takes. A false `pre` may only make a step wait.
fn tone(evidence: &Evidence) -> Verdict {
    match evidence.outcome {
        _ if evidence.failure => Verdict::Failed,
        Truth::True => Verdict::Passed,
        Truth::False => Verdict::Pending,
        Truth::Unknown => Verdict::Unknown,
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The old and the new text of the title and the description, where the model changed them.
fn rewordings(requirement: &RequirementReport) -> Vec<(&str, &str)> {
    let Some(suspect) = &requirement.suspect else { return Vec::new() };
    let old = [requirement.title.as_str(), requirement.description.as_deref().unwrap_or_default()];
    let new = [&suspect.title, &suspect.description].map(|it| it.as_deref().unwrap_or_default());
    old.into_iter().zip(new).filter(|(old, new)| old != new).collect()
}

/// A line of an excerpt, cut where the node begins and ends.
#[derive(Debug, PartialEq)]
struct Line<'a> {
    number: u32,
    before: &'a str,
    marked: &'a str,
    after: &'a str,
}

fn excerpt(step: &StepReport) -> Vec<Line<'_>> {
    let (Some(excerpt), Some(code)) = (&step.excerpt, &step.code) else { return Vec::new() };
    let lines = (excerpt.first_line..=u32::MAX).zip(&excerpt.lines);
    lines.map(|(number, text)| cut(number, text, code)).collect()
}

fn cut<'a>(number: u32, text: &'a str, code: &CodeSpan) -> Line<'a> {
    if !(code.line..=code.end_line.max(code.line)).contains(&number) {
        return Line { number, before: text, marked: "", after: "" };
    }
    let start = match code.column {
        column @ 1.. if number == code.line => column as usize - 1,
        _ => text.len() - text.trim_start().len(),
    };
    let end = match code.end_column {
        column @ 1.. if number == code.end_line => column as usize,
        _ => text.len(),
    };
    let (rest, after) = text.split_at(text.ceil_char_boundary(end));
    let (before, marked) = rest.split_at(rest.floor_char_boundary(start));
    Line { number, before, marked, after }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_marked_from_its_first_column_to_its_last() {
        let code =
            CodeSpan { line: 2, column: 8, end_line: 3, end_column: 6, ..Default::default() };
        let marked = [(1, "int a;"), (2, "if (a) f(1,"), (3, "    2); b();")]
            .map(|(number, text)| cut(number, text, &code).marked);
        assert_eq!(marked, ["", "f(1,", "2)"]);
    }

    #[test]
    fn columns_that_fit_no_character_lose_no_text() {
        for (column, end_column) in [(2, 3), (90, 99), (5, 1), (0, 0)] {
            let code = CodeSpan { line: 1, column, end_line: 1, end_column, ..Default::default() };
            let line = cut(1, "ééé", &code);
            assert_eq!([line.before, line.marked, line.after].concat(), "ééé");
        }
    }
}
