//! A ReqIF document that carries verdicts back to the tool that the requirements came from.

use std::collections::HashSet;
use std::time::SystemTime;

use askama::Template;
use reqprobe_requirements::report::{Report, RequirementReport, Verdict};

use super::prose;

const VERDICTS: [Verdict; 5] =
    [Verdict::Passed, Verdict::Failed, Verdict::Unknown, Verdict::Pending, Verdict::Unlinked];

/// Begins the identifiers of the document's own parts.
const OWN: &str = "_reqprobe-";

#[derive(Template)]
#[template(path = "reqif.xml")]
struct Document<'a> {
    report: &'a Report,
    objects: Vec<Object<'a>>,
    now: String,
    /// `green`, or `red` with the reasons that belong to no requirement.
    run: String,
}

struct Object<'a> {
    identifier: String,
    requirement: &'a RequirementReport,
}

impl Document<'_> {
    /// The identifiers of each child and its parent.
    fn relations(&self) -> Vec<(&str, &str)> {
        let (hierarchy, identifier) =
            (self.report.hierarchy(), |at: usize| &*self.objects[at].identifier);
        let below = |at| {
            hierarchy.children(at).iter().map(move |&child| (identifier(child), identifier(at)))
        };
        (0..self.objects.len()).flat_map(below).collect()
    }
}

impl Object<'_> {
    fn text(&self) -> &str {
        let RequirementReport { id, title, description, .. } = self.requirement;
        description.iter().chain([title]).find(|text| !text.is_empty()).unwrap_or(id)
    }
}

pub(crate) fn render(report: &Report) -> askama::Result<String> {
    let mut taken = HashSet::new();
    let objects = report.requirements.iter().enumerate().map(|(index, requirement)| {
        let wish = Some(identifier(requirement)).filter(|it| !it.starts_with(OWN));
        let free = wish.filter(|it| taken.insert(it.clone()));
        Object { identifier: free.unwrap_or_else(|| format!("{OWN}object-{index}")), requirement }
    });
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let colour = if report.exit_status() == 0 { "green" } else { "red" };
    let run = report.faults().iter().fold(colour.to_owned(), |run, it| format!("{run}; {it}"));
    Document { report, objects: objects.collect(), now, run }.render().map(prose::without_controls)
}

/// The identifier that the requirement came with, by which its tool recognises it, as an XML name.
fn identifier(requirement: &RequirementReport) -> String {
    let element = requirement.source.as_ref().and_then(|source| source.element.as_ref());
    let is_foreign = |c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c);
    let name = element.unwrap_or(&requirement.id).replace(is_foreign, "_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        name
    } else {
        format!("_{name}")
    }
}
