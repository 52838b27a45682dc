//! Finds the saved reports that hold the same run, so that it counts once.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::Diagnostic;
use crate::report::Report;

/// What tells each run of `report` from all others. The reports of 0.1.0 do not say when they began.
fn identities(report: &Report) -> Vec<String> {
    let own = report.runs.is_empty().then_some((&report.run, &report.target));
    let runs = report.runs.iter().map(|it| (&it.run, &it.target)).chain(own);
    let dated: Option<_> = runs
        .map(|(run, target)| Some(format!("{} {}", target.program, run.as_ref()?.started)))
        .collect();
    dated.unwrap_or_else(|| vec![format!("{report:?}")])
}

/// Leaves out each report whose runs are all in others. Each is given with the name of its file.
///
/// Two that share only some runs are an error, since their counts cannot be taken apart.
pub fn without_repeats(
    mut reports: Vec<(String, Report)>,
) -> Result<Vec<(String, Report)>, Diagnostic> {
    let mut all: Vec<_> =
        reports.iter().map(|(_, report)| identities(report)).enumerate().collect();
    all.sort_by_key(|(_, runs)| Reverse(runs.len()));
    let (mut holders, mut is_kept) = (HashMap::<_, usize>::new(), vec![true; reports.len()]);
    for (index, runs) in all {
        match runs.iter().find_map(|run| holders.get(run).copied()) {
            None => holders.extend(runs.into_iter().map(|run| (run, index))),
            Some(holder) if runs.iter().all(|run| holders.contains_key(run)) => {
                reports[holder].1.strict |= reports[index].1.strict;
                is_kept[index] = false;
            }
            Some(holder) => {
                let (one, other) = (&reports[holder].0, &reports[index].0);
                let message = format!("{one} and {other} share some runs, which would count twice");
                return Err(
                    Diagnostic::error(message).help("give the runs that they were merged from")
                );
            }
        }
    }
    Ok(reports.into_iter().zip(is_kept).filter_map(|(it, is_kept)| is_kept.then_some(it)).collect())
}
