//! Matches the path that a user wrote against the path of something in the program.

use crate::binary::Die;
use crate::binary::names::{base_name, is_operator, same_but_for_spaces, split_path};

/// One name in the path of something in the program.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub name: String,
    /// Whether the source may leave it out: an anonymous or inline namespace, an enumeration.
    pub optional: bool,
}

pub(super) fn steps(names: Vec<String>) -> Vec<Step> {
    names.into_iter().map(|name| Step { name, optional: false }).collect()
}

impl Die<'_> {
    /// Its path without generic arguments.
    pub(super) fn steps(self) -> Vec<Step> {
        let step = |(position, die): (usize, Self)| Step {
            name: die.name().map(base_name).unwrap_or_default().to_owned(),
            optional: position > 0
                && (die.name().is_none()
                    || die.flag(gimli::DW_AT_export_symbols)
                    || die.tag() == gimli::DW_TAG_enumeration_type),
        };
        let mut steps: Vec<_> = self.scopes().enumerate().map(step).collect();
        steps.reverse();
        steps
    }

    /// The names that the source can write of its path.
    pub(super) fn plain_path(self) -> Vec<String> {
        self.steps().into_iter().map(|step| step.name).filter(|name| !name.is_empty()).collect()
    }
}

/// The end of a path, or with a leading `::` or `crate::` all of it.
#[derive(Clone)]
pub(super) struct Pattern {
    names: Vec<String>,
    /// How many names may come before it; `None` for any number.
    skipped: Option<usize>,
}

impl Pattern {
    pub fn parse(text: &str) -> Self {
        let names = split_path(text);
        let (skipped, names) = match names.as_slice() {
            ["", rest @ ..] => (Some(0), rest),
            ["crate", rest @ ..] if !rest.is_empty() => (Some(1), rest),
            all => (None, all),
        };
        let names = names
            .iter()
            .filter(|name| **name != "(anonymous namespace)")
            .map(|name| base_name(name));
        Self { names: names.filter(|name| !name.is_empty()).map(str::to_owned).collect(), skipped }
    }

    pub fn suffix(names: Vec<String>) -> Self {
        Self { names, skipped: None }
    }

    pub fn last(&self) -> &str {
        self.names.last().map_or("", String::as_str)
    }

    /// The names before the last one.
    pub fn qualifiers(&self) -> &[String] {
        self.names.split_last().map_or(&[], |(_, rest)| rest)
    }

    /// Whether it is more than a bare name.
    pub fn is_qualified(&self) -> bool {
        self.names.len() > 1 || self.skipped.is_some()
    }

    pub fn has_wildcard(&self) -> bool {
        self.names.iter().any(|name| is_wildcard(name))
    }

    pub fn matches(&self, path: &[Step]) -> bool {
        // `reached[n]`: the names so far can account for exactly the first `n` steps.
        let mut reached: Vec<bool> = (0..=path.len())
            .map(|count| self.skipped.is_none_or(|skipped| skipped == count))
            .collect();
        for name in &self.names {
            let mut next = vec![false; reached.len()];
            for (count, step) in path.iter().enumerate() {
                reached[count + 1] |= reached[count] && step.optional;
                // A `*` of its own stands for one name or more.
                next[count + 1] =
                    reached[count] && name_matches(name, &step.name) || name == "*" && next[count];
            }
            reached = next;
        }
        !self.names.is_empty() && reached[path.len()]
    }
}

pub(super) fn is_wildcard(name: &str) -> bool {
    name.contains('*') && !is_operator(name)
}

pub(super) fn name_matches(pattern: &str, name: &str) -> bool {
    if !is_wildcard(pattern) {
        return same_but_for_spaces(pattern, name);
    }
    let mut pieces = pattern.split('*');
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_names_at_the_end_of_a_path() {
        let mut path = steps(["bank", "", "Account", "withdraw"].map(str::to_owned).to_vec());
        path[1].optional = true;
        let fitting = [
            "withdraw",
            "Account<T>::withdraw",
            "::bank::Account::withdraw",
            "bank::*",
            "w*d*w",
            "*::withdraw",
            "crate::Account::*",
        ];
        for text in fitting {
            assert!(Pattern::parse(text).matches(&path), "{text}");
        }
        for text in [
            "",
            "draw",
            "bank::withdraw",
            "::withdraw",
            "Account",
            "b*",
            "withdraw::*",
            "withdraw*w",
            "operator*",
        ] {
            assert!(!Pattern::parse(text).matches(&path), "{text}");
        }
    }
}
