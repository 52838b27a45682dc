//! Checks `parents` across all the files of a run.

use foldhash::HashSet;
use indexmap::IndexMap;

use crate::model::Requirement;
use crate::{Diagnostic, Hierarchy, did_you_mean};

/// A file that is checked without the one above it may lack thousands of parents.
const MAX_WARNINGS: usize = 10;

/// An error for the first cycle, and a warning for each parent that no file has.
pub(super) fn check(requirements: &[&Requirement]) -> Vec<Diagnostic> {
    cycle(requirements).into_iter().chain(unknown(requirements)).collect()
}

fn cycle(requirements: &[&Requirement]) -> Option<Diagnostic> {
    let cycle = Hierarchy::of(requirements.iter().copied()).first_cycle;
    let (first, last) = (requirements[*cycle.first()?], requirements[*cycle.last()?]);
    let closing = last.parents.iter().find(|parent| parent.value == first.id.value)?;
    let ids: Vec<_> = [last]
        .into_iter()
        .chain(cycle.iter().map(|&at| requirements[at]))
        .map(|it| it.id.as_str())
        .collect();
    let error =
        Diagnostic::error(format!("`{}` is a part of itself: {:.400}", ids[0], ids.join(" -> ")));
    Some(error.at(&closing.span).help("remove one of these `parents`"))
}

fn unknown(requirements: &[&Requirement]) -> Vec<Diagnostic> {
    let ids = || requirements.iter().map(|it| it.id.as_str());
    let known: HashSet<_> = ids().collect();
    let mut first_uses = IndexMap::new();
    for parent in requirements.iter().flat_map(|it| &it.parents) {
        if !known.contains(parent.as_str()) {
            first_uses.entry(parent.as_str()).or_insert(&parent.span);
        }
    }
    let unlisted = first_uses.len().saturating_sub(MAX_WARNINGS);
    let warnings = first_uses.into_iter().zip(1..=MAX_WARNINGS).map(|((id, span), number)| {
        let mut message = format!("no requirement has the id `{id}`");
        if number == MAX_WARNINGS && unlisted > 0 {
            message += &format!(", nor the ids of {unlisted} more parents");
        }
        let slip = did_you_mean(id, ids()).map(|slip| slip + " Otherwise ").unwrap_or_default();
        Diagnostic::warning(message).at(span).help(slip + "add the file that has it with `-r`")
    });
    warnings.collect()
}
