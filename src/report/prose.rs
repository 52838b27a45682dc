//! The sentences that the exports share, and text that XML can hold.

use reqprobe_requirements::report::{
    Coverage, Evidence, Report, RequirementReport, StepReport, StubReport, Verdict,
    VerificationReport, shares,
};
use reqprobe_requirements::terminal::counted;

pub(super) const GENERATOR: &str = concat!("reqprobe ", env!("CARGO_PKG_VERSION"));

pub(super) const UNLINKED: &str = "not linked to any code";

/// How many of the parts that did not pass are named in a line.
const NAMED_PARTS: usize = 5;

/// Spells out the characters that XML and HTML cannot hold, not even as references.
pub(super) fn without_controls(document: String) -> String {
    let is_forbidden =
        |c: char| matches!(c, '\u{fffe}' | '\u{ffff}') || c.is_control() && !"\t\n\r".contains(c);
    if !document.contains(is_forbidden) {
        return document;
    }
    let mut text = String::with_capacity(document.len());
    for character in document.chars() {
        if is_forbidden(character) {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}

/// `ID: title`, which is unique in a report.
pub(super) fn name(requirement: &RequirementReport) -> String {
    match requirement.title.as_str() {
        "" => requirement.id.clone(),
        title => format!("{}: {title}", requirement.id),
    }
}

/// A stub, and how often it acted.
pub(super) fn stub(stub: &StubReport) -> String {
    format!("{} was stubbed in {} of {} calls", stub.node, stub.stubbed, stub.calls)
}

/// How much of the code ran, and what cannot be told.
pub(super) fn coverage(coverage: &Coverage) -> Vec<String> {
    let [lines, functions, arms] = shares(&coverage.files);
    let mut sentences =
        vec![format!("{lines} lines, {functions} functions and {arms} arms of branches ran")];
    let unobservable = [(lines, "line"), (functions, "function"), (arms, "arm")].into_iter();
    let unobservable = unobservable.filter(|(share, _)| share.unobservable > 0);
    let list: Vec<_> =
        unobservable.map(|(share, noun)| counted(share.unobservable, noun)).collect();
    if !list.is_empty() {
        let help = if lines.unobservable > 0 { "; build without optimisation" } else { "" };
        sentences.push(format!("left out as they cannot be observed: {}{help}", list.join(", ")));
    }
    let unreached = coverage.unreached().count();
    sentences.extend(
        (unreached > 0)
            .then(|| format!("no requirement reaches {}", counted(unreached, "function"))),
    );
    sentences
}

/// The node of a step, with its place in the program where that is known.
pub(super) fn link(step: &StepReport) -> String {
    match &step.location {
        Some(location) => format!("{} ({location})", step.node),
        None => step.node.to_string(),
    }
}

/// In a line, why a requirement makes the run red.
pub(super) fn complaint(report: &Report, requirement: &RequirementReport) -> Option<String> {
    let objection = report.objection(requirement)?;
    Some(match requirement.verdict {
        Verdict::Unlinked => UNLINKED.to_owned(),
        Verdict::Passed if requirement.suspect.is_some() => {
            "it has changed in the model, which --strict minds".to_owned()
        }
        Verdict::Passed => "a step failed before it passed, which --strict minds".to_owned(),
        verdict => {
            let decisive = requirement.verifications.iter().find(|it| it.verdict == verdict);
            let cause = decisive.map_or_else(|| wanting(requirement), cause);
            cause.unwrap_or_else(|| objection.to_owned())
        }
    })
}

/// In a line, which of its parts keep a requirement from passing.
pub(super) fn wanting(requirement: &RequirementReport) -> Option<String> {
    let children = requirement.wanting_children();
    let named = children.iter().take(NAMED_PARTS).map(|it| format!("{} ({})", it.id, it.verdict));
    let more = Some(children.len().saturating_sub(NAMED_PARTS)).filter(|&more| more > 0);
    let list = Vec::from_iter(named.chain(more.map(|more| format!("and {more} more")))).join(", ");
    (!children.is_empty()).then(|| format!("parts that did not pass: {list}"))
}

fn cause(verification: &VerificationReport) -> Option<String> {
    let step = verification.steps.iter().find(|step| step.verdict == verification.verdict);
    let cause = if verification.verdict == Verdict::Failed {
        let mut evidence =
            step.into_iter().flat_map(|step| &step.evidence).chain(&verification.evidence);
        evidence.find(|it| it.failure).map(|it| match &it.test {
            Some(test) => format!("{}, in test {test}", observation(it)),
            None => observation(it),
        })
    } else {
        let waits = step.and_then(|it| Some(format!("waits for {}", it.waiting_for.as_ref()?)));
        step.and_then(|it| it.reason.clone()).or(verification.reason.clone()).or(waits)
    };
    let cause = cause.or(verification.reason.clone())?;
    Some(match step.and_then(|step| step.location.as_ref()) {
        Some(location) => format!("{location}: {cause}"),
        None => cause,
    })
}

fn observation(evidence: &Evidence) -> String {
    let Evidence { condition, outcome, .. } = evidence;
    let judged = evidence.text.as_ref().map(|text| format!("{condition} `{text}` is {outcome}"));
    let parts: Vec<_> =
        [evidence.message.clone(), judged, evidence.reason.clone()].into_iter().flatten().collect();
    if parts.is_empty() { format!("{condition} is {outcome}") } else { parts.join(": ") }
}

/// A requirement's parts, its verifications and their evidence, as indented lines.
pub(super) fn findings(requirement: &RequirementReport) -> String {
    let mut lines = Vec::new();
    if let Some(suspect) = &requirement.suspect {
        lines.push(format!("suspect: {}", suspect.reason));
    }
    lines.extend(requirement.children.iter().map(|it| format!("{}: part {}", it.verdict, it.id)));
    for verification in &requirement.verifications {
        let VerificationReport { kind, name, verdict, .. } = verification;
        lines.push(format!("{verdict}: {kind} {name}").trim_end().to_owned());
        lines.extend(verification.reason.iter().map(|reason| format!("  {reason}")));
        lines.extend(verification.untested().iter().map(|part| format!("  untested: {part}")));
        lines.extend(verification.evidence.iter().flat_map(evidence_lines));
        for step in &verification.steps {
            let marks = [(step.optimised, ", optimised"), (step.approximate, ", approximate")];
            let marks: String = marks.iter().filter(|(set, _)| *set).map(|(_, it)| *it).collect();
            lines.push(format!(
                "  {}: {}, entered {}{marks}",
                step.verdict,
                link(step),
                step.entered
            ));
            lines.extend(step.spreads().map(|(key, spread)| format!("    {key}: {spread}")));
            lines.extend(step.sampling().map(|sampling| format!("    sampled: {sampling}")));
            lines.extend(step.reason.iter().map(|reason| format!("    {reason}")));
            if step.verdict != Verdict::Passed {
                lines.extend(step.evidence.iter().flat_map(evidence_lines));
            }
        }
    }
    lines.join("\n")
}

fn evidence_lines(evidence: &Evidence) -> Vec<String> {
    let values = evidence.values.iter().map(|(name, value)| format!("{name} = {value}"));
    let frames = evidence.backtrace.iter().map(|frame| match (&frame.file, frame.line) {
        (Some(file), Some(line)) => format!("in {} ({file}:{line})", frame.function),
        _ => format!("in {}", frame.function),
    });
    let test = evidence.test.iter().map(|test| format!("in test {test}"));
    let run = test.chain(evidence.run.iter().map(|run| format!("seen in {run}")));
    let details = values.chain(evidence.details.iter().cloned()).chain(frames).chain(run);
    let heading = format!("    {}", observation(evidence));
    [heading].into_iter().chain(details.map(|line| format!("      {line}"))).collect()
}
