//! `--passes`: verifies requirements that do not fit a chip at once, in several runs from its reset.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use reqprobe_requirements::channel::{Command, Update};
use reqprobe_requirements::merge::merge;
use reqprobe_requirements::report::{Halts, Report};
use reqprobe_requirements::terminal::safe_line;

use super::{Failure, console};
use crate::engine::Options;
use crate::tracer::{Job, Streams, TargetSpec, Tracer};

/// How soon a signal is acted on.
const GLANCE: Duration = Duration::from_millis(50);

enum Outcome {
    Verified(Report),
    /// The ids for each pass, and the report before any of them.
    Divided(Vec<Vec<String>>, Report),
}

/// Gives one report for all passes. Any of `signals` ends the present pass, and leaves out the rest.
pub(super) fn run(mut job: Job, signals: &[i32]) -> Result<Report, Failure> {
    let stop = Arc::new(AtomicBool::new(false));
    for &signal in signals {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    job.options.may_divide = true;
    let (passes, blank) = match attend(&job, &stop)? {
        Outcome::Verified(report) => return Ok(report),
        Outcome::Divided(passes, blank) => (passes, blank),
    };
    match &mut job.target {
        #[cfg(feature = "swd")]
        TargetSpec::Swd(swd) => swd.flash = false,
        TargetSpec::Remote(_) | TargetSpec::Launch(_) | TargetSpec::Attach { .. } => {}
    }
    if job.timeout.is_none() && !job.until_passed {
        console::err("each pass lasts until the firmware exits; --timeout would limit it\n");
    }
    let (mut reports, mut error) = (Vec::new(), None);
    for (number, only) in (1..).zip(&passes).take_while(|_| !stop.load(Ordering::Relaxed)) {
        let (name, count) = (format!("pass {number}"), passes.len());
        console::err(&format!("{name} of {count}: {}\n", safe_line(&only.join(", "))));
        job.options = Options { only: only.clone(), may_divide: false, ..job.options };
        match attend(&job, &stop) {
            Ok(Outcome::Verified(mut report) | Outcome::Divided(_, mut report)) => {
                report.notes.iter_mut().for_each(|note| note.insert_str(0, &format!("{name}: ")));
                reports.push((name, report));
            }
            // What the earlier passes found is still to be reported.
            Err(failure) if !reports.is_empty() => {
                failure.report();
                error = Some(format!("{name} of {count} could not be started"));
                break;
            }
            Err(failure) => return Err(failure),
        }
    }
    let mut report = combine(&reports, blank);
    if reports.len() < passes.len() {
        report.notes.push(format!("only {} of {} passes were run", reports.len(), passes.len()));
    }
    report.error = report.error.or(error);
    Ok(report)
}

fn attend(job: &Job, stop: &AtomicBool) -> Result<Outcome, Failure> {
    let tracer = Tracer::start(job, Streams::inherited())?;
    loop {
        if stop.load(Ordering::Relaxed) {
            tracer.commands().send(&Command::Finish);
        }
        match tracer.update_before(Instant::now() + GLANCE)? {
            // Each pass would repeat its share of them.
            Some(Update::Warnings(said)) if job.options.may_divide => console::diagnostics(&said),
            Some(Update::Refused(diagnostics)) => return Err(Failure::all(diagnostics)),
            Some(Update::Divided { passes, report }) => {
                return Ok(Outcome::Divided(passes, report));
            }
            Some(Update::Finished(report)) => return Ok(Outcome::Verified(report)),
            _ => {}
        }
    }
}

/// The requirements come in the order of `blank`, and those of a pass that was not run stay pending.
fn combine(reports: &[(String, Report)], blank: Report) -> Report {
    if reports.is_empty() {
        return blank;
    }
    let (mut report, warnings) = merge(reports);
    report.notes.extend(warnings);
    let verified = report.requirements.drain(..).map(|it| (it.id.clone(), it));
    let mut verified: HashMap<_, _> = verified.collect();
    let all = blank.requirements.into_iter().map(|it| verified.remove(&it.id).unwrap_or(it));
    report.requirements = all.collect();
    let halts = reports.iter().filter_map(|(_, report)| report.target.halts);
    report.target.halts = halts.reduce(|sum, next| Halts {
        count: sum.count + next.count,
        longest_us: sum.longest_us.max(next.longest_us),
        total_us: sum.total_us + next.total_us,
    });
    report
}
