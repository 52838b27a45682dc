//! Short ids and fingerprints that are the same in every run and every version.

use std::collections::{HashMap, HashSet};

use super::Item;

/// The attributes in which tools keep the id that people use, best first.
pub(super) const ATTRIBUTES: &[&str] =
    &["ReqIF.ForeignID", "IE PUID", "PUID", "UID", "ID", "Object Identifier", "Requirement ID"];

/// FNV-1a, folded so that every byte reaches the low bits. Users' files hold its results.
pub(crate) fn hash(text: &str) -> u32 {
    let wide = text.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    (wide ^ (wide >> 32)) as u32
}

/// An id such as `LA-3F2A9C`, which depends on the element's id in the model alone.
pub(super) fn derived(prefix: &str, element: &str) -> String {
    format!("{prefix}-{:06X}", hash(element) & 0xff_ffff)
}

/// Whether an identifier was chosen by a person rather than generated.
pub(super) fn is_readable(identifier: &str) -> bool {
    (1..=20).contains(&identifier.len()) && identifier.starts_with(char::is_alphanumeric)
}

/// Drops each wish for an id that several items share, so that order decides nothing.
/// Returns the first choices that are shared.
pub(super) fn drop_shared(items: &mut [Item]) -> Vec<String> {
    let mut counts = HashMap::<String, usize>::new();
    for id in items.iter().flat_map(|item| &item.ids) {
        *counts.entry(id.clone()).or_default() += 1;
    }
    let mut dropped = Vec::new();
    for item in items {
        let last = item.ids.len().saturating_sub(1);
        let unique = item.ids.iter().position(|id| counts.get(id) == Some(&1));
        dropped.extend(item.ids.first().filter(|id| counts.get(*id) != Some(&1)).cloned());
        item.ids.drain(..unique.unwrap_or(last));
    }
    dropped.sort();
    dropped.dedup();
    dropped
}

/// The ids in use in a file.
#[derive(Default)]
pub(super) struct Taken {
    ids: HashSet<String>,
    /// The last number that was appended to each id.
    numbers: HashMap<String, usize>,
}

impl Taken {
    pub(super) fn insert(&mut self, id: &str) -> bool {
        self.ids.insert(id.to_owned())
    }

    /// Takes the first of `wishes` that is free, or else the last with a number.
    pub(super) fn choose(&mut self, wishes: &[String]) -> String {
        if let Some(id) = wishes.iter().find(|id| self.insert(id)) {
            return id.clone();
        }
        let stem = wishes.last().map_or("REQ", String::as_str);
        let number = self.numbers.entry(stem.to_owned()).or_insert(1);
        loop {
            *number += 1;
            let id = format!("{stem}-{number}");
            if self.ids.insert(id.clone()) {
                return id;
            }
        }
    }
}
