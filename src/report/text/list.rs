//! The trace between requirements and code, in either direction.

use std::collections::BTreeMap;

use reqprobe_requirements::Place;
use reqprobe_requirements::report::{
    Kind, Report, RequirementReport, StepReport, Verdict, VerificationReport,
};
use reqprobe_requirements::terminal::{Style, counted};

use super::page::{Page, Piece, column, dim, one_line, plain, styled, tree};

/// Each requirement, with its source and the code that it is linked to.
pub(crate) fn by_requirement(report: &Report, colour: bool) -> String {
    let mut page = Page::new(colour);
    let rows = tree(report);
    let width = column(rows.iter().map(|(id, _)| id));
    for (id, requirement) in rows {
        let indent = 2 + id.len() - requirement.id.len();
        let id = styled(Style::Bold, format!("{id:width$}"));
        page.line(
            0,
            [
                id,
                plain(one_line(&requirement.title)),
                marks(requirement),
                place(&requirement.written),
            ],
        );
        if !requirement.parents.is_empty() {
            page.line(indent, [dim("part of "), plain(requirement.parents.join(", "))]);
        }
        if let Some(source) = &requirement.source {
            let parts: Vec<_> =
                source.document.iter().chain(&source.element).map(String::as_str).collect();
            page.line(indent, [dim("source  "), plain(parts.join(", element "))]);
        }
        requirement.verifications.iter().for_each(|each| verification(&mut page, indent, each));
    }
    page.gap();
    for stub in &report.stubs {
        page.line(0, [dim("stub"), plain(stub.node.to_string()), place(&stub.written)]);
    }
    summary(page, report)
}

/// Each function or line, with the requirements that are linked to it.
pub(crate) fn by_code(report: &Report, colour: bool) -> String {
    let mut links = BTreeMap::<_, Vec<_>>::new();
    for requirement in &report.requirements {
        for verification in &requirement.verifications {
            for step in &verification.steps {
                let node = &step.node;
                let in_file =
                    node.file.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
                let code = node
                    .function
                    .as_ref()
                    .or(node.line.as_ref())
                    .map_or_else(|| node.to_string(), String::clone);
                links.entry(code + &in_file).or_default().push((
                    requirement,
                    verification.kind,
                    step,
                ));
            }
        }
    }
    let mut page = Page::new(colour);
    let width = column(report.requirements.iter().map(|each| &each.id));
    for (code, links) in links {
        page.line(0, [styled(Style::Bold, code)]);
        for (requirement, kind, step) in links {
            let at = step
                .node
                .at
                .as_ref()
                .map(|at| format!("at `{}`", one_line(at)))
                .unwrap_or_default();
            let (id, title) =
                (plain(format!("{:width$}", requirement.id)), plain(one_line(&requirement.title)));
            page.line(
                2,
                [
                    id,
                    dim(format!("{kind:8}")),
                    title,
                    plain(at),
                    location(step),
                    marks(requirement),
                    place(&step.written),
                ],
            );
        }
    }
    summary(page, report)
}

fn verification(page: &mut Page, indent: usize, verification: &VerificationReport) {
    let mut kind = format!("{:8}", verification.kind);
    let mut line = |pieces: Vec<Piece>| {
        let label = dim(std::mem::replace(&mut kind, " ".repeat(8)));
        page.line(indent, std::iter::once(label).chain(pieces));
    };
    if !verification.name.is_empty() || verification.steps.is_empty() {
        line(vec![plain(one_line(&verification.name))]);
    }
    for (index, step) in verification.steps.iter().enumerate() {
        let is_ordered = matches!(verification.kind, Kind::Steps | Kind::Mock);
        let number = if is_ordered { format!("{}. ", index + 1) } else { String::new() };
        let label = step.label.as_ref().filter(|&label| step.node.function.as_ref() != Some(label));
        let label = label.map(|label| format!("({label})")).unwrap_or_default();
        line(vec![plain(format!("{number}{}", step.node)), dim(label), location(step)]);
    }
}

fn location(step: &StepReport) -> Piece {
    styled(Style::Cyan, step.location.clone().unwrap_or_default())
}

fn place(place: &Option<Place>) -> Piece {
    dim(place.as_ref().map(ToString::to_string).unwrap_or_default())
}

fn marks(requirement: &RequirementReport) -> Piece {
    let unlinked =
        match requirement.children.iter().filter(|it| it.verdict == Verdict::Unlinked).count() {
            _ if requirement.verdict == Verdict::Unlinked => Some("(unlinked)".to_owned()),
            0 => None,
            count => Some(format!(
                "({count} of {} unlinked)",
                counted(requirement.children.len(), "part")
            )),
        };
    let suspect =
        requirement.suspect.as_ref().map(|suspect| format!("(suspect: {})", suspect.reason));
    styled(Style::Yellow, unlinked.into_iter().chain(suspect).collect::<Vec<_>>().join(" "))
}

fn summary(mut page: Page, report: &Report) -> String {
    let (all, unlinked) = (report.requirements.len(), report.tally().unlinked);
    let suspect = report.requirements.iter().filter(|each| each.suspect.is_some()).count();
    let suspect = if suspect > 0 { format!(", {suspect} suspect") } else { String::new() };
    page.gap();
    page.line(
        0,
        [plain(format!(
            "{}: {} linked, {unlinked} unlinked{suspect}",
            counted(all, "requirement"),
            all - unlinked
        ))],
    );
    page.finish()
}
