//! Why the selection has its verdict.

use std::cmp::Reverse;

use reqprobe_channel::Event;
use reqprobe_requirements::report::{
    Evidence, Frame, Kind, RequirementReport, StepReport, Truth, Verdict, VerificationReport,
};
use reqprobe_requirements::terminal::counted;

use super::plot;
use super::tree::{self, Selection};
use crate::widgets::text::{self, Page, faint, file_name, one_line, padded, plain, span};
use crate::widgets::theme;

/// `event` is one that is looked at, and comes first. `can_link` offers the picker.
pub(super) fn render(page: &mut Page, selection: Selection, event: Option<&Event>, can_link: bool) {
    if selection.is_requirement() {
        requirement(page, selection.requirement);
    }
    let Some(verification) = selection.verification else {
        if selection.requirement.verdict != Verdict::Unlinked {
            return;
        }
        let advice = if can_link { " Press a to pick the code that meets it." } else { "" };
        return page.paragraph(0, theme::DOUBT, &format!("It is not linked to any code.{advice}"));
    };
    let mut kept: Vec<_> = verification.evidence.iter().collect();
    if let Some(step) = selection.step {
        status(page, step);
        plot::render(page, step);
        kept.extend(&step.evidence);
    }
    let reason = verification.reason.as_deref().unwrap_or_default();
    page.paragraph(2, theme::of(verification.verdict), reason);

    let fresh = event.map_or(&[][..], |event| &event.evidence);
    for each in fresh {
        let is_same =
            |it: &&Evidence| (&it.condition, &it.values) == (&each.condition, &each.values);
        kept.iter().rposition(is_same).map(|twin| kept.remove(twin));
        observation(page, each, "at this event");
    }
    // What explains the verdict comes first, and then the latest.
    let verdict = selection.step.map_or(verification.verdict, |step| step.verdict);
    let explains = |each: &Evidence| match verdict.max(verification.verdict) {
        Verdict::Failed => each.failure,
        Verdict::Unknown => each.outcome == Truth::Unknown,
        _ => false,
    };
    kept.sort_by_key(|each| Reverse((explains(each), each.execution)));
    for each in kept {
        let number = each.execution.map(|number| format!("execution {number}"));
        observation(page, each, &number.unwrap_or_default());
    }
    page.gap();
    for note in selection.step.iter().flat_map(|step| &step.notes) {
        page.paragraph(0, theme::FAINT, &format!("note: {note}"));
    }
    footnote(page, selection, verification);
}

fn requirement(page: &mut Page, requirement: &RequirementReport) {
    page.paragraph(0, theme::BOLD, &one_line(&requirement.title));
    page.paragraph(0, theme::PLAIN, requirement.description.as_deref().unwrap_or_default());
    if let Some(document) = requirement.source.as_ref().and_then(|it| it.document.as_ref()) {
        page.paragraph(0, theme::FAINT, &format!("from {document}"));
    }
    if let Some(suspect) = &requirement.suspect {
        let title = suspect.title.as_ref().map(|it| format!(", and now reads: {it}"));
        let text = format!("It was {} in the model{}", suspect.reason, title.unwrap_or_default());
        page.paragraph(0, theme::DOUBT, &text);
    }
    if !requirement.parents.is_empty() {
        page.paragraph(0, theme::FAINT, &format!("part of {}", requirement.parents.join(", ")));
    }
    if !requirement.children.is_empty() {
        let mut children: Vec<_> = requirement.children.iter().collect();
        children.sort_by_key(|child| (child.verdict == Verdict::Passed, Reverse(child.verdict)));
        let parts = children
            .into_iter()
            .flat_map(|it| [theme::symbol(it.verdict), plain(format!("{}  ", it.id))]);
        page.hanging(7, [faint("parts  ")].into_iter().chain(parts));
    }
    page.gap();
}

fn status(page: &mut Page, step: &StepReport) {
    let verdict = span(theme::of(step.verdict).bold(), format!("{}  ", step.verdict));
    page.hanging(
        2,
        [theme::symbol(step.verdict), verdict].into_iter().chain(tree::node(&step.node)),
    );
    let counts = [
        (step.entered, format!("entered {}", step.entered)),
        (step.left, format!("left {}", step.left)),
        (step.thrown, format!("threw {}", step.thrown)),
        (step.failures, counted(step.failures, "failure")),
        (step.unknowns, counted(step.unknowns, "unknown")),
        (step.optimised.into(), "optimised code".to_owned()),
        (step.approximate.into(), "placed approximately".to_owned()),
    ];
    let counts: Vec<_> = counts.into_iter().filter(|it| it.0 > 0).map(|it| it.1).collect();
    page.paragraph(2, theme::FAINT, &counts.join(", "));
    page.paragraph(2, theme::FAINT, &step.sampling().unwrap_or_default());
    page.paragraph(2, theme::DOUBT, step.reason.as_deref().unwrap_or_default());
    if let Some(awaited) = &step.waiting_for {
        page.paragraph(2, theme::FAINT, &format!("waits for {}", one_line(awaited)));
    }
    let is_judged = |label: &str| step.evidence.iter().any(|each| each.condition == label);
    let open: Vec<_> = step.conditions.iter().filter(|each| !is_judged(&each.label)).collect();
    let width = text::column(open.iter().map(|each| &each.label), 16);
    for condition in open {
        let label = span(theme::ACCENT, format!("  {}  ", padded(&condition.label, width)));
        page.hanging(width + 4, [label, plain(one_line(&condition.text))]);
    }
}

fn observation(page: &mut Page, evidence: &Evidence, when: &str) {
    let verdict = match evidence.outcome {
        Truth::True => Verdict::Passed,
        Truth::False if evidence.failure => Verdict::Failed,
        Truth::False => Verdict::Pending,
        Truth::Unknown => Verdict::Unknown,
    };
    let heading = match &evidence.text {
        Some(_) => format!("{} is {}", evidence.condition, evidence.outcome),
        None => evidence.condition.clone(),
    };
    let thread = evidence.thread.as_ref().map(|thread| format!("thread {thread}"));
    let run = evidence.run.as_ref().map(|run| format!("run {run}"));
    let circumstances = [(!when.is_empty()).then(|| when.to_owned()), thread, run];
    let circumstances: Vec<_> = circumstances.into_iter().flatten().collect();
    page.gap();
    page.hanging(
        2,
        [
            theme::symbol(verdict),
            span(theme::of(verdict).bold(), heading),
            faint(format!("  {}", circumstances.join(", "))),
        ],
    );
    page.paragraph(2, theme::BOLD, evidence.message.as_deref().unwrap_or_default());
    page.paragraph(2, theme::PLAIN, &one_line(evidence.text.as_deref().unwrap_or_default()));
    values(page, &evidence.values);
    page.paragraph(2, theme::DOUBT, evidence.reason.as_deref().unwrap_or_default());
    evidence.details.iter().for_each(|detail| page.fixed([plain(format!("  {detail}"))]));
    if let (Some(function), true) = (&evidence.function, evidence.failure) {
        let place = evidence.location.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
        if evidence.backtrace.is_empty() {
            page.paragraph(2, theme::FAINT, &format!("in {function}{place}"));
        }
    }
    for (depth, frame) in own_frames(&evidence.backtrace).enumerate() {
        let lead = if depth == 0 { "  in   " } else { "  from " };
        page.fixed([faint(format!("{lead}{}  {}", frame.function, place_of(frame)))]);
    }
}

/// A table of the parts. The old value of a part stands beside the new one.
fn values(page: &mut Page, values: &[(String, String)]) {
    let value_of = |name: &str| values.iter().find(|(part, _)| part == name).map(|it| &it.1);
    let is_paired = |part: &str| {
        let inner = part.strip_prefix("old(").and_then(|rest| rest.strip_suffix(')'));
        inner.is_some_and(|inner| value_of(inner).is_some())
    };
    let rows: Vec<_> = values.iter().filter(|(part, _)| !is_paired(part)).collect();
    let width = text::column(rows.iter().map(|(part, _)| one_line(part)), page.width / 2);
    for (part, value) in rows {
        let name = faint(format!("    {} = ", padded(&one_line(part), width)));
        let old = value_of(&format!("old({part})"))
            .map(|old| [faint("old "), span(theme::ACCENT, old), faint("  →  new ")]);
        let parts = [name].into_iter().chain(old.into_iter().flatten());
        page.hanging(width + 7, parts.chain([span(theme::ACCENT, value)]));
    }
}

/// What the selection belongs to, and where that is written.
fn footnote(page: &mut Page, selection: Selection, verification: &VerificationReport) {
    if !selection.is_requirement() {
        let RequirementReport { id, title, .. } = selection.requirement;
        page.paragraph(0, theme::FAINT, &format!("{id}  {}", one_line(title)));
    }
    let kind = if verification.kind == Kind::Steps { "step" } else { verification.kind.name() };
    if let Some(place) = selection.step.and_then(|step| step.written.as_ref()) {
        page.paragraph(
            0,
            theme::FAINT,
            &format!("The {kind} is written at {}.", text::short(place)),
        );
    }
}

/// Without those by which Rust starts a thread.
fn own_frames(frames: &[Frame]) -> impl Iterator<Item = &Frame> {
    frames.iter().take_while(|frame| !frame.function.contains("__rust_begin_short_backtrace"))
}

/// As `login.c:42`, or empty.
pub(super) fn place_of(frame: &Frame) -> String {
    let Some(file) = frame.file.as_deref().map(file_name) else { return String::new() };
    frame.line.map_or(file.to_owned(), |line| format!("{file}:{line}"))
}
