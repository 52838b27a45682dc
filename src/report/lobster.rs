//! A LOBSTER activity trace, with one activity per linked requirement.

use reqprobe_requirements::report::{Report, RequirementReport, Verdict};
use serde_json::{Value, json};

use super::prose;

pub(crate) fn render(report: &Report) -> serde_json::Result<String> {
    let faults = report.faults();
    // An unlinked requirement gets no activity, which is how LOBSTER finds it uncovered.
    let linked = report.requirements.iter().filter(|it| it.verdict != Verdict::Unlinked);
    let trace = json!({
        "schema": "lobster-act-trace",
        "version": 3,
        "generator": prose::GENERATOR,
        "data": linked.map(|it| activity(report, it, &faults)).collect::<Vec<_>>(),
    });
    Ok(serde_json::to_string_pretty(&trace)? + "\n")
}

fn activity(report: &Report, requirement: &RequirementReport, faults: &[String]) -> Value {
    let RequirementReport { id, verdict, .. } = requirement;
    let location = match requirement.written.as_ref().filter(|place| place.line > 0) {
        Some(place) => json!({ "kind": "file", "file": place.file, "line": place.line }),
        None => json!({ "kind": "void" }),
    };
    // LOBSTER's check ignores the status: only a message fails it.
    let reason = report.objection(requirement).zip(prose::complaint(report, requirement));
    let reason = reason.map(|(objection, complaint)| format!("{objection}: {complaint}"));
    json!({
        "tag": format!("reqprobe {id}"),
        "location": location,
        "name": prose::name(requirement),
        "messages": reason.iter().chain(faults).collect::<Vec<_>>(),
        "refs": [format!("req {id}")],
        "just_up": [],
        "just_down": [],
        "just_global": [],
        "framework": "reqprobe",
        "kind": "verification",
        "text": prose::findings(requirement),
        "status": match verdict {
            Verdict::Passed if reason.is_none() && faults.is_empty() => "ok",
            Verdict::Passed | Verdict::Failed => "fail",
            Verdict::Unknown | Verdict::Pending | Verdict::Unlinked => "not run",
        },
    })
}
