//! Keeps the `parents` of a file in line with a model, and keeps those that a person added or removed.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::entry::Entry;
use super::{Import, Item};
use crate::model::RequirementFile;
use crate::{Diagnostic, Hierarchy};

/// Drops repeated parents, and with a warning each link that would close a cycle.
pub(super) fn settle(import: &mut Import) {
    let links = import
        .items
        .iter()
        .map(|item| (item.element.as_str(), item.parents.iter().map(String::as_str)));
    let cyclic = Hierarchy::new(links).cyclic;
    if let Some(&(child, parent)) = cyclic.first() {
        let [child, parent] = [child, parent].map(|at| import.items[at].id());
        let like = if cyclic.len() > 1 {
            format!(", like {} more", cyclic.len() - 1)
        } else {
            String::new()
        };
        let message = format!(
            "the link from `{child}` to its parent `{parent}` closes a cycle, and is left out{like}"
        );
        import.warnings.push(Diagnostic::warning(message).in_file(&import.path));
    }
    let mut dropped = HashMap::<_, IndexSet<_>>::new();
    for (child, parent) in cyclic {
        dropped.entry(child).or_default().insert(import.items[parent].element.clone());
    }
    for (at, item) in import.items.iter_mut().enumerate() {
        let dropped = dropped.remove(&at).unwrap_or_default();
        let distinct: IndexSet<_> =
            item.parents.drain(..).filter(|it| !it.is_empty() && !dropped.contains(it)).collect();
        item.parents.extend(distinct);
    }
}

/// The ids that a model's elements have in requirement files.
pub(super) struct Ids<'a> {
    by_element: HashMap<String, String>,
    /// Whether the model names its elements by their ids, so that one which no file has is written as it is.
    are_elements: bool,
    /// The model's own elements that the options leave out.
    unselected: IndexSet<&'a str>,
}

impl<'m> Ids<'m> {
    /// Where several entries have one element, the first counts.
    pub(super) fn new<'a, 'e: 'a>(
        import: &'m Import,
        entries: impl DoubleEndedIterator<Item = &'a Entry<'e>>,
    ) -> Self {
        let ids = entries
            .rev()
            .filter_map(|it| Some((it.source("element")?.to_owned(), it.id().to_owned())));
        let unselected =
            import.items.iter().filter(|item| !item.selected).map(|it| it.element.as_str());
        Self {
            by_element: ids.collect(),
            are_elements: import.has_chosen_ids,
            unselected: unselected.collect(),
        }
    }

    pub(super) fn add_files(&mut self, files: &[RequirementFile]) {
        for requirement in files.iter().flat_map(|file| &file.requirements) {
            if let Some(element) = requirement.source.as_ref().and_then(|it| it.element.clone()) {
                self.by_element.entry(element).or_insert_with(|| requirement.id.value.clone());
            }
        }
    }

    pub(super) fn of<'a>(&'a self, element: &'a str) -> Option<&'a str> {
        let as_written = self.are_elements && !self.unselected.contains(element);
        self.by_element.get(element).map(String::as_str).or(as_written.then_some(element))
    }

    /// Applies to `entry` what the model has changed since `source.parents` was written. Tells whether it was edited.
    pub(super) fn reconcile(&self, entry: &mut Entry, item: &Item) -> bool {
        let (written, recorded) = (entry.parents(), entry.source_parents());
        let was_recorded: IndexSet<_> = recorded.iter().collect();
        // A parent whose file is not at hand this time stays as it is.
        let current: IndexSet<_> = item
            .parents
            .iter()
            .filter(|it| self.of(it).is_some() || was_recorded.contains(it))
            .collect();
        if current == was_recorded {
            return false;
        }
        let gone: IndexSet<_> =
            was_recorded.difference(&current).filter_map(|it| self.of(it)).collect();
        let kept = written.iter().map(String::as_str).filter(|id| !gone.contains(id));
        let parents: IndexSet<_> =
            kept.chain(current.difference(&was_recorded).filter_map(|it| self.of(it))).collect();
        entry.set_parents(parents, current.iter().map(|it| it.as_str()));
        true
    }
}

/// An error if the parents of the model and those that a person wrote make a cycle together.
pub(super) fn refuse_cycle<'a, 'e: 'a>(
    entries: impl Iterator<Item = &'a Entry<'e>>,
) -> Result<(), Diagnostic> {
    let links: Vec<_> = entries.map(|entry| (entry.id(), entry.parents())).collect();
    let cycle =
        Hierarchy::new(links.iter().map(|(id, parents)| (*id, parents.iter().map(String::as_str))))
            .first_cycle;
    let ids: Vec<_> = cycle.iter().chain(cycle.first()).map(|&at| links[at].0).collect();
    if ids.is_empty() {
        return Ok(());
    }
    let message = format!(
        "with the model's parents, `{}` would be a part of itself: {:.400}",
        ids[0],
        ids.join(" -> ")
    );
    Err(Diagnostic::error(message)
        .help("remove the one among these `parents` that the model does not have"))
}
