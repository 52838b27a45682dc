//! A requirement as a model states it.

use super::entry::Fingerprint;
use super::rich::Prose;
use super::text::headline;

/// What a requirement says, as plain text on one line. Either part may be empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct Wording {
    /// Its name, or the start of its text.
    pub title: String,
    /// Its text.
    pub description: String,
}

impl Wording {
    /// The `source.fingerprint` of a requirement that was imported with this wording.
    pub(crate) fn fingerprint(&self) -> String {
        Fingerprint::of(self).to_string()
    }
}

/// A requirement as a model states it.
#[derive(Debug, Clone)]
pub struct Item {
    /// Its id in the model.
    pub element: String,
    /// The ids that it would like in a file, best first.
    pub(super) ids: Vec<String>,
    /// What it says.
    pub wording: Wording,
    /// The same without the marks of lists and tables. To gain those marks is no change of meaning.
    pub(crate) unmarked: Wording,
    /// The elements that it is a part of, which may lie in another model.
    pub parents: Vec<String>,
    /// Where it lies in the model, for a comment.
    pub(super) context: String,
    /// Its type, in a format that has types.
    pub(super) kind: String,
    /// Whether the options ask for it. The others keep requirements imported earlier up to date.
    pub selected: bool,
}

impl Item {
    /// Without a `title`, the start of its text stands for one.
    pub(super) fn new(element: &str, ids: Vec<String>, title: Option<Prose>, text: &Prose) -> Self {
        let wording = |form: fn(&Prose) -> &String| Wording {
            title: title.as_ref().map_or_else(|| headline(form(text)), |title| form(title).clone()),
            description: form(text).clone(),
        };
        Self {
            element: element.to_owned(),
            ids,
            wording: wording(|prose| &prose.text),
            unmarked: wording(|prose| &prose.unmarked),
            parents: Vec::new(),
            context: String::new(),
            kind: String::new(),
            selected: true,
        }
    }

    /// One whose id in the model is the one that people know it by.
    pub(super) fn named(id: &str, title: Option<Prose>, text: &Prose) -> Self {
        Self::new(id, vec![id.to_owned()], title, text)
    }

    /// The id that it gets in a file where that is free.
    pub(crate) fn id(&self) -> &str {
        self.ids.first().unwrap_or(&self.element)
    }
}
