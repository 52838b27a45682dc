//! `--passes`: verifies requirements that do not fit a chip at once, in several runs from its reset.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use reqprobe_channel::signals::{Latest, Signal};
use reqprobe_channel::{Command, Update};
use reqprobe_requirements::merge::merge;
use reqprobe_requirements::report::{Halts, Report};
use reqprobe_requirements::terminal::safe_line;

use super::{Failure, console};
use crate::engine::Options;
use crate::tracer::{Job, Streams, Tracer};

/// How soon a signal is acted on.
const GLANCE: Duration = Duration::from_millis(50);

/// The ids for each pass, and the report before any of them.
type Division = (Vec<Vec<String>>, Report);

/// Gives one report for all passes. A signal ends the present pass, and leaves out the rest.
pub(super) fn run(mut job: Job) -> Result<Report, Failure> {
    let stop = Latest::of(&Signal::ENDING)?;
    job.options.may_divide = true;
    let (first, division) = attend(&job, &stop)?;
    let Some((passes, blank)) = division else { return Ok(first) };
    #[cfg(feature = "swd")]
    if let crate::tracer::TargetSpec::Swd(swd) = &mut job.target {
        swd.flash = false;
    }
    let (mut reports, mut error) = (vec![first], None);
    for (index, only) in passes.iter().enumerate().skip(1) {
        if stop.get().is_some() {
            break;
        }
        announce(&passes, index);
        job.options = Options { only: only.clone(), may_divide: false, ..job.options };
        match attend(&job, &stop) {
            Ok((report, _)) => reports.push(report),
            // What the earlier passes found is still to be reported.
            Err(failure) => {
                failure.report();
                error = Some(format!("pass {} could not be started", index + 1));
                break;
            }
        }
    }
    let (done, all) = (reports.len(), passes.len());
    let mut report = combine(reports, blank);
    report.notes.extend((done < all).then(|| format!("only {done} of {all} passes were run")));
    report.error = report.error.or(error);
    Ok(report)
}

/// Makes one run. Only the first can find that there must be more.
fn attend(job: &Job, stop: &Latest) -> Result<(Report, Option<Division>), Failure> {
    let (tracer, mut division) = (Tracer::start(job, Streams::inherited())?, None);
    loop {
        if stop.get().is_some() {
            tracer.commands().send(&Command::Finish);
        }
        match tracer.update_before(Instant::now() + GLANCE)? {
            // Each pass would repeat its share of them.
            Some(Update::Warnings(said)) if job.options.may_divide => console::diagnostics(&said),
            Some(Update::Refused(diagnostics)) => return Err(Failure::all(diagnostics)),
            Some(Update::Divided { passes, report }) => {
                if job.timeout.is_none() && !job.until_passed {
                    console::err("each pass lasts until the firmware exits; --timeout limits it\n");
                }
                announce(&passes, 0);
                division = Some((passes, report));
            }
            Some(Update::Finished(report)) => return Ok((report, division)),
            _ => {}
        }
    }
}

fn announce(passes: &[Vec<String>], index: usize) {
    let ids = passes.get(index).map(|ids| ids.join(", ")).unwrap_or_default();
    console::err(&format!("pass {} of {}: {}\n", index + 1, passes.len(), safe_line(&ids)));
}

/// The requirements come in the order of `blank`, and those of a pass that was not run stay pending.
fn combine(reports: Vec<Report>, blank: Report) -> Report {
    let name = |(number, mut report): (u32, Report)| {
        report.notes.iter_mut().for_each(|note| note.insert_str(0, &format!("pass {number}: ")));
        (format!("pass {number}"), report)
    };
    let reports: Vec<_> = (1..).zip(reports).map(name).collect();
    let (mut report, warnings) = merge(&reports);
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
