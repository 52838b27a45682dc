//! JUnit XML, with one case per requirement.
//!
//! It has no `<error>` elements, because StrictDoc refuses a file that has one.

use askama::Template;
use reqprobe_requirements::report::{Report, Tally, Verdict};

use super::prose;

#[derive(Template)]
#[template(path = "junit.xml")]
struct Suite<'a> {
    report: &'a Report,
    tally: Tally,
}

pub(crate) fn render(report: &Report) -> askama::Result<String> {
    Suite { report, tally: report.tally() }.render().map(prose::without_controls)
}
