//! The keys of a requirement that an import reads and writes, in a file that keeps its layout.

use std::path::Path;

use toml_edit::{Array, DocumentMut, InlineTable, Item, TableLike, Value};

use super::{Wording, id};
use crate::{Diagnostic, SourceFile};

const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Ends the fingerprint of an element whose removal was accepted.
const GONE: &str = "-removed";

/// The `suspect.reason` of a requirement that the model words differently.
pub const CHANGED: &str = "changed";
/// The `suspect.reason` of a requirement that the model no longer has.
pub const REMOVED: &str = "removed";

/// A requirement file that is being edited.
pub(crate) struct Editor<'a> {
    original: &'a str,
    pub(crate) document: DocumentMut,
}

impl<'a> Editor<'a> {
    pub(crate) fn parse(path: &Path, original: &'a str) -> Result<Self, Diagnostic> {
        let text = original.trim_start_matches(BYTE_ORDER_MARK);
        let document = text.parse::<DocumentMut>().map_err(|error| {
            let span = SourceFile::new(path, text).span(error.span().unwrap_or_default());
            Diagnostic::error(error.message()).at(&span).help("the file must be valid TOML")
        })?;
        Ok(Self { original, document })
    }

    pub(super) fn entries(&mut self) -> Vec<Entry<'_>> {
        match self.document.get_mut("requirement") {
            Some(Item::ArrayOfTables(tables)) => tables.iter_mut().map(|it| Entry(it)).collect(),
            Some(Item::Value(Value::Array(values))) => values
                .iter_mut()
                .filter_map(Value::as_inline_table_mut)
                .map(|it| Entry(it))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The edited text followed by `tail`, with the original's line ends and byte order mark.
    pub(crate) fn finish(self, tail: &str) -> String {
        let mut text = self.document.to_string();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += if text.is_empty() { tail.trim_start() } else { tail };
        if self.original.split('\n').next().is_some_and(|line| line.ends_with('\r')) {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if self.original.starts_with(BYTE_ORDER_MARK) {
            text.insert_str(0, BYTE_ORDER_MARK);
        }
        text
    }
}

/// Digests of the title and the description that the model had, as of the import or `accept`.
///
/// They tell a change in the model from a change that a person made in the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Fingerprint {
    pub title: u32,
    pub description: u32,
    pub gone: bool,
}

impl Fingerprint {
    pub(super) fn of(wording: &Wording) -> Self {
        let [title, description] = [&wording.title, &wording.description].map(|it| id::hash(it));
        Self { title, description, gone: false }
    }

    fn parse(text: &str) -> Option<Self> {
        let (title, description) = text.trim_end_matches(GONE).split_once('-')?;
        Some(Self {
            title: u32::from_str_radix(title, 16).ok()?,
            description: u32::from_str_radix(description, 16).ok()?,
            gone: text.ends_with(GONE),
        })
    }
}

impl std::fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let gone = if self.gone { GONE } else { "" };
        write!(formatter, "{:08x}-{:08x}{gone}", self.title, self.description)
    }
}

/// What the model now has for a suspect requirement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// This wording.
    Changed(Wording),
    /// Nothing.
    Removed,
}

/// One `[[requirement]]`.
pub(super) struct Entry<'a>(pub(super) &'a mut dyn TableLike);

impl Entry<'_> {
    pub(super) fn id(&self) -> &str {
        text_of(self.0, "id").unwrap_or_default()
    }

    pub(super) fn wording(&self) -> Wording {
        wording_of(self.0)
    }

    pub(super) fn source(&self, key: &str) -> Option<&str> {
        text_of(self.0.get("source")?.as_table_like()?, key)
    }

    pub(super) fn fingerprint(&self) -> Option<Fingerprint> {
        Fingerprint::parse(self.source("fingerprint")?)
    }

    pub(super) fn is_suspect(&self) -> bool {
        self.0.contains_key("suspect")
    }

    /// `None` too for a mark that a person made, with a reason of their own.
    pub(super) fn doubt(&self) -> Option<Doubt> {
        let suspect = self.0.get("suspect")?.as_table_like()?;
        match text_of(suspect, "reason")? {
            CHANGED => Some(Doubt::Changed(wording_of(suspect))),
            REMOVED => Some(Doubt::Removed),
            _ => None,
        }
    }

    /// Sets `title` or `description`; one that is empty is left out.
    pub(super) fn set_text(&mut self, key: &str, text: &str) {
        if text.is_empty() { self.remove(key) } else { set(self.0, key, text.into()) }
    }

    pub(super) fn set_source(&mut self, key: &str, value: impl Into<Value>) {
        let source = self.0.entry("source").or_insert(InlineTable::new().into());
        let is_new = source.get(key).is_none();
        if let Some(table) = source.as_table_like_mut() {
            set(table, key, value.into());
        }
        if let Some(table) = source.as_inline_table_mut().filter(|_| is_new) {
            table.fmt();
        }
    }

    pub(super) fn parents(&self) -> Vec<String> {
        texts(self.0.get("parents"))
    }

    /// The elements that were its parents in the model, as of the last import.
    pub(super) fn source_parents(&self) -> Vec<String> {
        texts(self.0.get("source").and_then(|source| source.get("parents")))
    }

    /// Sets `parents` and `source.parents`; one that is empty is left out.
    pub(super) fn set_parents<'a>(
        &mut self,
        ids: impl IntoIterator<Item = &'a str>,
        elements: impl IntoIterator<Item = &'a str>,
    ) {
        let (ids, elements) = (Array::from_iter(ids), Array::from_iter(elements));
        if ids.is_empty() {
            self.remove("parents")
        } else {
            set(self.0, "parents", ids.into())
        }
        if !elements.is_empty() {
            return self.set_source("parents", elements);
        }
        let Some(source) = self.0.get_mut("source") else { return };
        source.as_table_like_mut().and_then(|table| table.remove("parents"));
        source.as_inline_table_mut().into_iter().for_each(InlineTable::fmt);
    }

    /// Takes the model's new wording where the file still has the one that was imported. Gives the
    /// keys that keep a person's own words.
    pub(super) fn take_wording(&mut self, new: &Wording) -> Vec<&'static str> {
        let (own, recorded) = (self.wording(), self.fingerprint());
        let mut kept = Vec::new();
        for (key, own, new, imported) in [
            ("title", &own.title, &new.title, recorded.map(|it| it.title)),
            ("description", &own.description, &new.description, recorded.map(|it| it.description)),
        ] {
            if own == new || imported == Some(id::hash(new)) {
                continue;
            }
            if own.is_empty() || imported == Some(id::hash(own)) {
                self.set_text(key, new);
            } else {
                kept.push(key);
            }
        }
        self.set_source("fingerprint", new.fingerprint());
        kept
    }

    pub(super) fn set_doubt(&mut self, doubt: Option<&Doubt>) {
        let Some(doubt) = doubt else { return self.remove("suspect") };
        let mut table = InlineTable::new();
        table.insert("reason", if *doubt == Doubt::Removed { REMOVED } else { CHANGED }.into());
        if let Doubt::Changed(wording) = doubt {
            let mut suspect = Entry(&mut table);
            suspect.set_text("title", &wording.title);
            suspect.set_text("description", &wording.description);
        }
        set(self.0, "suspect", table.into());
    }

    /// Removes a key. Comments on it move above `id`.
    fn remove(&mut self, key: &str) {
        let Some((name, item)) = self.0.get_key_value(key) else { return };
        let decor = item.as_value().map(Value::decor).or(item.as_table().map(|it| it.decor()));
        let around = [
            name.leaf_decor().prefix(),
            decor.and_then(|it| it.prefix()),
            decor.and_then(|it| it.suffix()),
        ];
        let lines =
            around.into_iter().flatten().filter_map(|raw| raw.as_str()).flat_map(str::lines);
        let comments: String = lines
            .filter(|line| line.contains('#'))
            .map(|line| format!("{}\n", line.trim()))
            .collect();
        self.0.remove(key);
        if let Some(mut id) = self.0.key_mut("id").filter(|_| !comments.is_empty()) {
            let before = id.leaf_decor().prefix().and_then(|raw| raw.as_str()).unwrap_or_default();
            let prefix = format!("{comments}{before}");
            id.leaf_decor_mut().set_prefix(prefix);
        }
    }
}

fn text_of<'a>(table: &'a dyn TableLike, key: &str) -> Option<&'a str> {
    table.get(key)?.as_str()
}

/// A list of texts, or one text.
fn texts(item: Option<&Item>) -> Vec<String> {
    let listed = item.and_then(Item::as_array).into_iter().flatten().filter_map(Value::as_str);
    listed.chain(item.and_then(Item::as_str)).map(|text| text.trim().to_owned()).collect()
}

fn wording_of(table: &dyn TableLike) -> Wording {
    let text = |key| text_of(table, key).unwrap_or_default().to_owned();
    Wording { title: text("title"), description: text("description") }
}

/// Sets a value, and keeps the comments around the old one.
fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    if let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) {
        *value.decor_mut() = old.decor().clone();
        *old = value;
    } else {
        table.insert(key, value.into());
    }
}
