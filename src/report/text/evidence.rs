use reqprobe_requirements::report::{Evidence, Frame, StepReport, Truth};
use reqprobe_requirements::terminal::{Style, counted};

use super::page::{Page, column, dim, one_line, plain, styled};

const MAX_FRAMES: usize = 8;

/// The place in the program and its line: those of the evidence, which knows the implementation, else the step's.
pub(super) fn source(
    page: &mut Page,
    evidence: Option<&Evidence>,
    step: Option<&StepReport>,
    indent: usize,
) {
    let own = evidence.and_then(|evidence| evidence.location.as_ref());
    let Some(location) = own.or(step.and_then(|step| step.location.as_ref())) else { return };
    let steps_line = step
        .filter(|step| step.location.as_ref() == Some(location))
        .and_then(|step| step.source_line.as_ref());
    let line = evidence.and_then(|evidence| evidence.source_line.as_ref()).or(steps_line);
    page.line(indent, [styled(Style::Cyan, location), plain(line.map_or("", |line| line.trim()))]);
}

pub(super) fn render(
    page: &mut Page,
    evidence: &Evidence,
    step: Option<&StepReport>,
    indent: usize,
) {
    source(page, Some(evidence), step, indent);
    let emphasised =
        |text: &str| if evidence.failure { styled(Style::Bold, text) } else { plain(text) };
    for line in evidence.message.iter().flat_map(|message| message.lines()) {
        page.line(indent, [emphasised(line)]);
    }
    // These two keys hold no condition, and their message tells it all.
    let is_condition = !matches!(evidence.condition.as_str(), "within" | "final");
    if let Some(text) = evidence.text.as_deref().filter(|_| is_condition) {
        let subject = match evidence.condition.as_str() {
            "holds" | "ltl" => "property",
            key => key,
        };
        let statement = format!("{subject} is {}: {}", evidence.outcome, one_line(text));
        page.line(indent, [emphasised(&statement)]);
    }
    let width = column(evidence.values.iter().map(|(part, _)| one_line(part)));
    for (part, value) in &evidence.values {
        page.line(indent + 2, [plain(format!("{:width$} = {value}", one_line(part)))]);
    }
    if let Some(reason) = evidence.reason.as_ref().filter(|_| evidence.outcome == Truth::Unknown) {
        page.lines(indent, reason);
    }
    evidence.details.iter().for_each(|detail| page.line(indent + 2, [plain(detail)]));
    if evidence.failure || !evidence.backtrace.is_empty() {
        circumstances(page, evidence, indent);
    }
}

fn circumstances(page: &mut Page, evidence: &Evidence, indent: usize) {
    let parts = [
        evidence.function.as_ref().map(|function| format!("in {function}")),
        evidence.execution.map(|number| format!("execution {number}")),
        evidence.thread.as_ref().map(|thread| format!("thread {thread}")),
        evidence.test.as_ref().map(|test| format!("test {test}")),
        evidence
            .run
            .as_ref()
            .filter(|&run| evidence.test.as_ref() != Some(run))
            .map(|run| format!("run {run}")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if !parts.is_empty() {
        page.line(indent, [dim(parts.join(", "))]);
    }
    // What lies above `main` only starts the program.
    let is_main = |frame: &Frame| frame.function == "main" || frame.function.ends_with("::main");
    let own = evidence.backtrace.iter().rposition(|frame| is_main(frame) && frame.file.is_some());
    let frames = &evidence.backtrace[..own.map_or(evidence.backtrace.len(), |main| main + 1)];
    let width = column(frames.iter().take(MAX_FRAMES).map(|frame| &frame.function));
    for frame in frames.iter().take(MAX_FRAMES) {
        let file = frame.file.as_deref().and_then(|path| path.rsplit(['/', '\\']).next());
        let place =
            file.map(|file| frame.line.map_or(file.to_owned(), |line| format!("{file}:{line}")));
        page.line(
            indent + 2,
            [dim(format!("{:width$}", frame.function)), dim(place.unwrap_or_default())],
        );
    }
    if frames.len() > MAX_FRAMES {
        page.line(
            indent + 2,
            [dim(format!("and {}", counted(frames.len() - MAX_FRAMES, "more frame")))],
        );
    }
}
