//! Which of a model's links between requirements say that one is a part of another.

use std::collections::{BTreeMap, HashMap};

use super::{Item, Options};

/// Parts of the names of links that lead from a part to the whole: "A satisfies B".
const UPWARD: &str = "satisf realiz realis refine derive implement fulfil specifies elaborates \
    partof childof parent traceto tracesto tracedto complies decomposes decomposedby";
/// Those of links that lead from the whole to a part, which are looked for first.
const DOWNWARD: &str = "parentof child decomposedinto decomposedto";
/// Whole names that say nothing. Tools and their users draw such a link from the lower level to the higher.
const PLAIN: &str =
    "link links doorslinks trace traces relation specrelation specificationrelation";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Direction {
    Up,
    Down,
}

/// Collects links, and gives items their parents.
pub(super) struct Relations<'a> {
    options: &'a Options,
    /// What each name means, and how many links have it.
    names: BTreeMap<String, (Option<Direction>, usize)>,
    /// The elements of a child and its parent.
    pairs: Vec<(String, String)>,
}

impl<'a> Relations<'a> {
    pub(super) fn new(options: &'a Options) -> Self {
        Self { options, names: BTreeMap::new(), pairs: Vec::new() }
    }

    pub(super) fn add_parent(&mut self, child: &str, parent: &str) {
        self.pairs.push((child.to_owned(), parent.to_owned()));
    }

    /// A link whose name tells whether it makes a parent.
    pub(super) fn add(&mut self, name: &str, source: &str, target: &str) {
        let (direction, count) =
            self.names.entry(name.to_owned()).or_insert_with(|| (direction(name, self.options), 0));
        *count += 1;
        match direction {
            Some(Direction::Up) => self.add_parent(source, target),
            Some(Direction::Down) => self.add_parent(target, source),
            None => {}
        }
    }

    /// `notes` gets the names that were taken and those that were not.
    pub(super) fn apply(self, items: &mut [Item], notes: &mut Vec<String>) {
        let mut parents = HashMap::<_, Vec<_>>::new();
        self.pairs
            .into_iter()
            .for_each(|(child, parent)| parents.entry(child).or_default().push(parent));
        items.iter_mut().for_each(|item| {
            item.parents.extend(parents.remove(&item.element).unwrap_or_default())
        });
        let listed = |is_taken: bool| {
            let names =
                self.names.iter().filter(|(_, (direction, _))| direction.is_some() == is_taken);
            let names = names.map(|(name, (_, count))| {
                format!(
                    "{} ({count})",
                    if name.is_empty() { "no name".into() } else { format!("`{name}`") }
                )
            });
            Some(names.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
        };
        notes.extend(listed(true).map(|names| format!("links that make parents: {names}")));
        notes.extend(listed(false).map(|names| {
            format!("links that make no parents: {names}; --parent-link and --child-link choose")
        }));
        let unused = self
            .options
            .parent_links
            .iter()
            .chain(&self.options.child_links)
            .filter(|asked| self.names.keys().all(|name| letters(name) != letters(asked)));
        notes.extend(unused.map(|asked| format!("no link is named `{asked}`")));
    }
}

/// A name without letter case, spaces and punctuation.
pub(super) fn letters(name: &str) -> String {
    name.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "")
}

fn direction(name: &str, options: &Options) -> Option<Direction> {
    let name = letters(name);
    if !options.parent_links.is_empty() || !options.child_links.is_empty() {
        let has = |names: &[String]| names.iter().any(|asked| letters(asked) == name);
        return has(&options.parent_links)
            .then_some(Direction::Up)
            .or(has(&options.child_links).then_some(Direction::Down));
    }
    let has = |parts: &str| parts.split(' ').any(|part| name.contains(part));
    if has(DOWNWARD) && !has("childof") {
        Some(Direction::Down)
    } else if has(UPWARD) {
        // "A is satisfied by B".
        Some(if name.ends_with("by") { Direction::Down } else { Direction::Up })
    } else {
        let name = name.trim_end_matches("type");
        (name.is_empty() || PLAIN.split(' ').any(|plain| plain == name)).then_some(Direction::Up)
    }
}
