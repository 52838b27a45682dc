//! What changed between two versions of the requirements, and which code that touches.

mod version;

use std::collections::{HashMap, HashSet, VecDeque};

use serde::Serialize;
pub use version::{Link, State, Version};

/// A way in which a requirement changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Aspect {
    /// Only the new version has it.
    Added,
    /// Only the old version has it.
    Removed,
    /// Its title or description differs.
    Reworded,
    /// The same model element has another id.
    Renamed,
    /// Its parents differ.
    Reparented,
    /// Its nodes or conditions differ.
    Relinked,
    /// It has become suspect.
    Suspect,
    /// It is no longer suspect.
    Accepted,
    /// Two runs judge it differently.
    Verdict,
}

/// A requirement that differs between two versions.
#[derive(Debug, Serialize)]
pub struct Change {
    /// Its newest id.
    pub id: String,
    /// How it differs.
    #[serde(rename = "changes")]
    pub aspects: Vec<Aspect>,
    /// What it was.
    pub old: Option<State>,
    /// What it is.
    pub new: Option<State>,
}

/// The result of a comparison.
#[derive(Debug, Default, Serialize)]
pub struct Diff {
    /// In the new version's order, then those that were removed.
    #[serde(rename = "requirements")]
    pub changes: Vec<Change>,
    /// How many are the same in both.
    pub unchanged: usize,
}

/// Compares two versions. Requirements are paired by id and, failing that, by model element.
pub fn compare(old: &Version, new: &Version) -> Diff {
    let with_model = old.model.is_some() || new.model.is_some();
    let mut olds: Vec<_> = comparable(old, new).into_iter().map(Some).collect();
    let mut pairs: Vec<_> = comparable(new, old).into_iter().map(|new| (None, Some(new))).collect();
    if !with_model {
        pair_by(&mut olds, &mut pairs, |state| Some(&state.id));
    }
    pair_by(&mut olds, &mut pairs, |state| state.element.as_deref());
    pairs.extend(olds.into_iter().flatten().map(|old| (Some(old), None)));

    let mut diff = Diff::default();
    for (old, new) in pairs {
        let aspects = match (old, new) {
            _ if old.iter().chain(&new).all(|state| state.left_out) => continue,
            (Some(old), Some(new)) => aspects(old, new, with_model),
            (None, _) => vec![Aspect::Added],
            (_, None) => vec![Aspect::Removed],
        };
        if aspects.is_empty() {
            diff.unchanged += 1;
        } else {
            let id = new.or(old).map(|state| state.id.clone()).unwrap_or_default();
            diff.changes.push(Change { id, aspects, old: old.cloned(), new: new.cloned() });
        }
    }
    diff
}

/// Against a model, only the requirements that came from that model count.
fn comparable<'a>(version: &'a Version, other: &Version) -> Vec<&'a State> {
    let mut states: Vec<_> = version.states.iter().collect();
    if other.model.is_some() && version.model.is_none() {
        states = other.own_among(states);
        let elements: HashSet<_> = other.states.iter().map(|state| &state.element).collect();
        let shared = states.iter().filter(|state| elements.contains(&state.element));
        let documents: HashSet<_> = shared.map(|state| state.document.clone()).collect();
        states.retain(|state| state.element.is_some() && documents.contains(&state.document));
    }
    states
}

/// Moves each old state beside the first lone new state that has its key.
fn pair_by<'a>(
    olds: &mut [Option<&'a State>],
    pairs: &mut [(Option<&'a State>, Option<&'a State>)],
    key: fn(&State) -> Option<&str>,
) {
    let mut waiting = HashMap::<_, VecDeque<_>>::new();
    for slot in olds {
        if let Some(key) = slot.and_then(key) {
            waiting.entry(key).or_default().push_back(slot);
        }
    }
    for (old, new) in pairs.iter_mut().filter(|(old, _)| old.is_none()) {
        *old = new.and_then(key).and_then(|key| waiting.get_mut(key)?.pop_front()?.take());
    }
}

fn aspects(old: &State, new: &State, with_model: bool) -> Vec<Aspect> {
    // Against a model, words that a person changed in the file are no change.
    let was_imported_from = |file: &State, model: &State| {
        file.unmarked.is_none()
            && file.fingerprint.is_some()
            && [&model.fingerprint, &model.unmarked].contains(&&file.fingerprint)
    };
    let same_in_model = with_model && (was_imported_from(old, new) || was_imported_from(new, old));
    let has_more_parents = |one: &State, other: &State| match with_model {
        true => one
            .parent_elements
            .iter()
            .any(|(it, &is_written)| is_written && !other.parent_elements.contains_key(it)),
        false => !HashSet::<&String>::from_iter(&one.parents)
            .is_subset(&HashSet::from_iter(&other.parents)),
    };
    let same_links = old.links.iter().map(|it| &it.text).eq(new.links.iter().map(|it| &it.text));
    let aspects = [
        (Aspect::Reworded, old.wording != new.wording && !same_in_model),
        (Aspect::Renamed, !with_model && old.id != new.id),
        (Aspect::Reparented, has_more_parents(old, new) || has_more_parents(new, old)),
        (Aspect::Relinked, !with_model && !same_links),
        (Aspect::Suspect, !with_model && new.suspect.is_some() && old.suspect != new.suspect),
        (Aspect::Accepted, !with_model && old.suspect.is_some() && new.suspect.is_none()),
        (Aspect::Verdict, old.verdict.zip(new.verdict).is_some_and(|(old, new)| old != new)),
    ];
    aspects.into_iter().filter(|(_, applies)| *applies).map(|(aspect, _)| aspect).collect()
}
