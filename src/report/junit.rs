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
    /// What was verified, by name and value.
    fn properties(&self) -> Vec<(String, String)> {
        let build = self.report.target.build_id.iter().map(|id| ("build_id".into(), id.clone()));
        let of_run = self.report.run.iter().flat_map(|run| {
            let files = run.programs.iter().chain(&run.requirement_files);
            let sums =
                files.filter_map(|it| Some((format!("sha256:{}", it.path), it.sha256.clone()?)));
            let facts = [("reqprobe", run.version.clone()), ("command", run.command.join(" "))];
            let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
            facts.map(|(name, value)| (name.to_owned(), value)).chain(sums)
        });
        build.chain(of_run).collect()
    }

    /// How many cases there are, how many fail, and how many are skipped.
    fn counts(&self) -> (usize, usize, usize) {
        let Self { report, faults } = self;
        let own = usize::from(!faults.is_empty());
        let failing = report.requirements.iter().filter_map(|it| report.objection(it)).count();
        let skipped = if report.strict { 0 } else { report.tally().unlinked };
        (report.requirements.len() + own, failing + own, skipped)
    }
}
