use reqprobe_requirements::report::{
    Evidence, Kind, StepReport, Truth, Verdict, VerificationReport,
};
use reqprobe_requirements::terminal::counted;

use super::evidence;
use super::page::{Page, badge, dim, one_line, plain};

const HEADING: usize = 2;
const BODY: usize = 12;
/// How many failures of one step are shown, if they differ in more than their values.
const MAX_FAILURES: usize = 3;
const MAX_BRANCHES: usize = 10;

pub(super) fn render(page: &mut Page, verification: &VerificationReport) {
    let written = verification.written.as_ref().map(ToString::to_string).unwrap_or_default();
    let contract = verification.steps.first().filter(|_| verification.kind == Kind::Contract);
    let subject = contract.map(|step| format!(" on {}", step.node)).unwrap_or_default();
    let name = if verification.name.is_empty() {
        String::new()
    } else {
        format!(": {}", one_line(&verification.name))
    };
    let heading = plain(format!("{}{subject}{name}", verification.kind));
    page.line(
        HEADING,
        [
            badge(verification.verdict),
            heading,
            dim(contract.map(counters).unwrap_or_default()),
            dim(written),
        ],
    );
    figures(page, verification);
    if verification.verdict == Verdict::Passed {
        return;
    }
    if let Some(step) = contract {
        return explain(page, step, BODY);
    }
    let blocking = verification.steps.iter().position(|step| step.verdict != Verdict::Passed);
    for (index, step) in verification.steps.iter().enumerate() {
        let is_telling = match verification.kind {
            Kind::Steps => blocking.is_none_or(|blocking| index <= blocking),
            Kind::Mock => blocking == Some(index) && verification.verdict == Verdict::Pending,
            _ => false,
        };
        if is_telling || step.verdict > Verdict::Pending {
            let title = match (&step.label, verification.kind) {
                (_, Kind::Steps) => format!("step {}: {}", index + 1, step.node),
                (_, Kind::Mock) => format!("call {}: {}", index + 1, step.node),
                (Some(label), _) => format!("{} ({label})", step.node),
                (None, _) => step.node.to_string(),
            };
            page.line(HEADING + 2, [badge(step.verdict), plain(title), dim(counters(step))]);
            explain(page, step, BODY + 2);
        }
    }
    let of_steps =
        verification.steps.iter().fold(0_u64, |sum, step| sum.saturating_add(step.failures));
    let own: Vec<_> = verification
        .evidence
        .iter()
        .filter(|each| each.outcome != Truth::True)
        .take(MAX_FAILURES)
        .collect();
    own.iter().for_each(|each| evidence::render(page, each, None, BODY));
    more(page, verification.failures.saturating_sub(of_steps), own.len(), BODY);
    if let Some(reason) = &verification.reason {
        page.lines(BODY, reason);
    }
}

/// What is worth reading even of a verification that has passed.
pub(super) fn figures(page: &mut Page, verification: &VerificationReport) {
    for (key, spread) in verification.steps.iter().flat_map(StepReport::spreads) {
        page.line(BODY, [plain(format!("{key}: {spread}"))]);
    }
    for step in &verification.steps {
        step.sampling()
            .into_iter()
            .for_each(|it| page.line(BODY, [plain(format!("sampled: {it}"))]));
    }
    coverage(page, verification);
    for part in verification.untested() {
        page.line(BODY, [plain(format!("untested: {part}"))]);
    }
}

/// How many branches of a scenario's diagram the run took, the first few that it did not, and what
/// was left out of the diagram.
fn coverage(page: &mut Page, verification: &VerificationReport) {
    let all = verification.coverage.len();
    let missed: Vec<_> = verification.coverage.iter().filter(|branch| !branch.covered).collect();
    if all > 0 {
        let name = one_line(&verification.name);
        let branches = if all == 1 { "branch" } else { "branches" };
        page.line(
            BODY,
            [plain(format!("covered {} of {all} {branches} of {name}", all - missed.len()))],
        );
    }
    for branch in missed.iter().take(MAX_BRANCHES) {
        let line = plain(format!("not covered: {}", branch.branch));
        page.line(BODY + 2, [line, dim(branch.written.to_string())]);
    }
    verification.left_out.iter().for_each(|part| page.line(BODY, [plain(part.clone())]));
}

fn counters(step: &StepReport) -> String {
    let counts = [
        (step.entered, format!("entered {}", counted(step.entered, "time"))),
        (step.thrown, format!("threw {}", counted(step.thrown, "time"))),
        (step.open, format!("{} still open", step.open)),
        (step.failures, counted(step.failures, "failure")),
    ];
    counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(_, text)| text)
        .collect::<Vec<_>>()
        .join(", ")
}

fn explain(page: &mut Page, step: &StepReport, indent: usize) {
    let with_outcome = |outcome| step.evidence.iter().filter(move |each| each.outcome == outcome);
    match step.verdict {
        Verdict::Passed | Verdict::Unlinked => return,
        Verdict::Failed => failures(page, step, indent),
        Verdict::Unknown => {
            let first = with_outcome(Truth::Unknown).next();
            match first {
                Some(first) => evidence::render(page, first, Some(step), indent),
                None => evidence::source(page, None, Some(step), indent),
            }
            if let Some(reason) = step
                .reason
                .as_ref()
                .filter(|&reason| first.and_then(|first| first.reason.as_ref()) != Some(reason))
            {
                page.lines(indent, reason);
            }
        }
        Verdict::Pending => {
            if let Some(waiting_for) = &step.waiting_for {
                page.line(indent, [plain(format!("waits for {}", one_line(waiting_for)))]);
            }
            match with_outcome(Truth::False).next_back() {
                Some(latest) => evidence::render(page, latest, Some(step), indent),
                None => evidence::source(page, None, Some(step), indent),
            }
        }
    }
    step.notes
        .iter()
        .filter(|note| !step.reason.as_ref().is_some_and(|reason| reason.contains(*note)))
        .for_each(|note| page.line(indent, [dim(format!("note: {}", one_line(note)))]));
}

/// The first failure of each condition in each function and test.
fn failures(page: &mut Page, step: &StepReport, indent: usize) {
    let is_marked = step.evidence.iter().any(|each| each.failure);
    let mut shown: Vec<&Evidence> = Vec::new();
    for each in step
        .evidence
        .iter()
        .filter(|each| if is_marked { each.failure } else { each.outcome == Truth::False })
    {
        let repeats = shown.iter().any(|other| {
            (&other.condition, &other.function, &other.test)
                == (&each.condition, &each.function, &each.test)
        });
        if !repeats && shown.len() < MAX_FAILURES {
            evidence::render(page, each, Some(step), indent);
            shown.push(each);
        }
    }
    more(page, step.failures, shown.len(), indent);
}

fn more(page: &mut Page, failures: u64, shown: usize, indent: usize) {
    let hidden = failures.saturating_sub(shown as u64);
    if hidden > 0 && shown > 0 {
        page.line(indent, [dim(format!("and {}", counted(hidden, "more failure")))]);
    }
}
