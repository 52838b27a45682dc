//! JUnit XML, with one case per requirement, and one for a run that is red for reasons of its own.
//!
//! It has no `<error>` elements, because StrictDoc refuses a file that has one.

use askama::Template;
use reqprobe_requirements::report::{Report, Verdict};

use super::prose;

#[derive(Template)]
#[template(path = "junit.xml")]
struct Suite<'a> {
    report: &'a Report,
    faults: Vec<String>,
}

pub(crate) fn render(report: &Report) -> askama::Result<String> {
    Suite { report, faults: report.faults() }.render().map(prose::without_controls)
}

impl Suite<'_> {
    /// How many cases there are, how many fail, and how many are skipped.
    fn counts(&self) -> (usize, usize, usize) {
        let Self { report, faults } = self;
        let own = usize::from(!faults.is_empty());
        let failing = report.requirements.iter().filter_map(|it| report.objection(it)).count();
        let skipped = if report.strict { 0 } else { report.tally().unlinked };
        (report.requirements.len() + own, failing + own, skipped)
    }
}
