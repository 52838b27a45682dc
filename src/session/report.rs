//! The results of a session.

use std::fmt;

use reqprobe_requirements::report as results;
use reqprobe_requirements::terminal::safe_line;

use super::Fault;
use crate::report::text;

/// How many of the program's last lines a failure quotes.
const QUOTED_LINES: usize = 20;

/// What a run shows about a requirement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// Seen to hold.
    Passed,
    /// Seen not to hold.
    Failed,
    /// Could not be told.
    Unknown,
    /// Not yet seen.
    Pending,
    /// The requirement has no verification.
    Unlinked,
}

impl Verdict {
    pub(super) fn of(verdict: results::Verdict) -> Self {
        match verdict {
            results::Verdict::Passed => Self::Passed,
            results::Verdict::Failed => Self::Failed,
            results::Verdict::Unknown => Self::Unknown,
            results::Verdict::Pending => Self::Pending,
            results::Verdict::Unlinked => Self::Unlinked,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The results of a session. `Display` gives the text report, and `Debug` adds the program's last output.
#[derive(Clone)]
pub struct Report {
    results: results::Report,
    output: String,
}

impl Report {
    pub(super) fn new(results: results::Report, output: String) -> Self {
        Self { results, output }
    }

    /// The verdict of the requirement `id`, if there is one.
    pub fn verdict(&self, id: &str) -> Option<Verdict> {
        self.results
            .requirements
            .iter()
            .find(|each| each.id == id)
            .map(|each| Verdict::of(each.verdict))
    }

    /// Whether `reqprobe run` would exit with 0: something is linked, all that is linked passed,
    /// and the program neither crashed nor exited with a status that was not expected.
    pub fn passed(&self) -> bool {
        self.results.exit_status() == 0
    }

    /// What a launched program printed on standard output and error, up to the last 8 MiB at least.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// The report as `--json` writes it, with every count and all evidence.
    pub fn to_json(&self) -> String {
        self.results.to_json().unwrap_or_default()
    }

    /// # Panics
    /// With the text report, unless [`Report::passed`].
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "the run did not pass\n{self:?}");
    }

    /// # Panics
    /// With the text report, unless the requirement `id` has this verdict.
    #[track_caller]
    pub fn assert_verdict(&self, id: &str, verdict: Verdict) {
        let complaint = match self.verdict(id) {
            Some(found) => format!("{id} is {found}, not {verdict}"),
            None => Fault::no_such_requirement(
                id,
                self.results.requirements.iter().map(|each| &each.id),
            )
            .to_string(),
        };
        assert!(self.verdict(id) == Some(verdict), "{complaint}\n{self:?}");
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&text::render(&self.results, false))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)?;
        let last: Vec<_> = self.output.lines().rev().take(QUOTED_LINES).collect();
        if !last.is_empty() {
            writeln!(formatter, "\nthe program's last output:")?;
        }
        last.iter().rev().try_for_each(|line| writeln!(formatter, "  | {}", safe_line(line)))
    }
}
