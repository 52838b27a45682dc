//! Brings a requirement file in line with a model, and loses nothing that a person wrote.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use toml_edit::{InlineTable, Item as TomlItem};

use super::entry::{Doubt, Editor, Entry, Fingerprint};
use super::locate::folder_of;
use super::{Import, Item, Wording, id};
use crate::Diagnostic;

const HEADER: &str = "\
# Imported by reqprobe. Add verifications under each requirement, and comments anywhere:
# importing again keeps them, and marks what changed in the model as suspect.
";

/// A requirement that is suspect after an import.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Suspicion {
    /// Its id in the file.
    pub id: String,
    /// Its wording in the file.
    pub wording: Wording,
    /// What the model has in its place.
    pub doubt: Doubt,
}

/// What an import makes of a file.
#[derive(Debug, Default)]
pub struct Update {
    /// The file's new text; `None` if it is to stay as it is.
    pub text: Option<String>,
    /// The ids of the new requirements.
    pub added: Vec<String>,
    /// All of this model's requirements that are suspect, newly or still.
    pub suspect: Vec<Suspicion>,
    /// The ids of those that are no longer suspect, because the change was undone in the model.
    pub cleared: Vec<String>,
    /// How many others came from this model.
    pub unchanged: usize,
}

impl Update {
    /// Whether the file has no requirement from this model, even now.
    pub fn is_empty(&self) -> bool {
        self.added.len() + self.suspect.len() + self.cleared.len() + self.unchanged == 0
    }
}

/// Merges `import` into `text`, the content of the requirement file at `path` (empty if it is new).
pub fn update(import: &Import, path: &Path, text: &str) -> Result<Update, Diagnostic> {
    let folder = folder_of(path);
    let document = relative(&import.path, folder).to_string_lossy().into_owned();
    let mut editor = Editor::parse(path, text)?;
    let mut entries = editor.entries();
    let mut taken = id::Taken::default();
    for entry in &entries {
        taken.insert(entry.id());
    }
    let mut matcher = Matcher::new(&import.items);
    let documents = matcher.documents_in(&entries, &document);
    entries.retain(|entry| {
        entry.source("element").is_some()
            && documents.contains(entry.source("document").unwrap_or_default())
    });

    let mut update = Update::default();
    let mut edited = false;
    for entry in &mut entries {
        let item = matcher.claim(entry);
        edited |= reconcile(entry, item, &mut update);
    }
    let new: Vec<_> = matcher.unclaimed().filter(|item| item.selected).collect();
    // A copy of the model that says the same changes nothing, unless the original has gone.
    let moved = documents.iter().any(|old| *old != document && !folder.join(old).exists());
    if !edited && !moved && new.is_empty() {
        return Ok(update);
    }
    for entry in entries.iter_mut().filter(|entry| entry.source("document") != Some(&document)) {
        entry.set_source("document", &document);
    }

    let mut tail = if text.trim().is_empty() { HEADER.to_owned() } else { String::new() };
    for item in new {
        let id = taken.choose(&item.ids);
        let table = new_entry(&id, item, &document);
        match editor.document.get_mut("requirement").and_then(TomlItem::as_array_mut) {
            Some(inline) => inline.push(table),
            None => tail += &section(&item.context, table),
        }
        update.added.push(id);
    }
    update.text = Some(editor.finish(&tail));
    Ok(update)
}

/// Marks or clears one requirement. Returns whether it was edited.
fn reconcile(entry: &mut Entry, item: Option<&Item>, update: &mut Update) -> bool {
    let recorded = entry.fingerprint();
    // A link that a person wrote has no fingerprint: the wording beside it stands for the model's.
    let known = recorded.unwrap_or_else(|| Fingerprint::of(&entry.wording()));
    let current = item.map(|item| Fingerprint::of(&item.wording));
    let doubt = match item {
        None if known.gone => None,
        None => Some(Doubt::Removed),
        Some(_) if current == Some(Fingerprint { gone: false, ..known }) => None,
        Some(item) => Some(Doubt::Changed(item.wording.clone())),
    };
    let mut edited = doubt != entry.doubt();
    if edited {
        entry.set_doubt(doubt.as_ref());
    }
    let id = entry.id().to_owned();
    if let Some(doubt) = doubt {
        update.suspect.push(Suspicion { id, wording: entry.wording(), doubt });
        return edited;
    }
    if edited {
        update.cleared.push(id);
    } else {
        update.unchanged += 1;
    }
    if let Some(current) = current.filter(|current| Some(*current) != recorded) {
        entry.set_source("fingerprint", &current.to_string());
        edited = true;
    }
    edited
}

/// Pairs a file's requirements with a model's items, by element id.
struct Matcher<'a> {
    items: &'a [Item],
    /// More than one index where the model repeats an id.
    by_element: HashMap<&'a str, Vec<usize>>,
    claimed: HashSet<usize>,
}

impl<'a> Matcher<'a> {
    fn new(items: &'a [Item]) -> Self {
        let mut by_element = HashMap::<_, Vec<_>>::new();
        for (index, item) in items.iter().enumerate() {
            by_element.entry(item.element.as_str()).or_default().push(index);
        }
        Self { items, by_element, claimed: HashSet::new() }
    }

    /// The values of `source.document` that stand for this model: its path, and any other with
    /// an element of it that its path lacks, since exports are renamed and models move.
    fn documents_in(&self, entries: &[Entry], path: &str) -> HashSet<String> {
        let sources = entries.iter().filter_map(|entry| {
            Some((entry.source("document").unwrap_or_default(), entry.source("element")?))
        });
        let under_path: HashSet<_> =
            sources.clone().filter(|(document, _)| *document == path).map(|(_, id)| id).collect();
        let others =
            sources.filter(|(_, id)| self.by_element.contains_key(id) && !under_path.contains(id));
        others.map(|(document, _)| document).chain([path]).map(str::to_owned).collect()
    }

    /// The item of a requirement. Among namesakes, a free one with the same wording is preferred.
    fn claim(&mut self, entry: &Entry) -> Option<&'a Item> {
        let namesakes = self.by_element.get(entry.source("element")?)?;
        let mut free = namesakes.iter().filter(|index| !self.claimed.contains(index));
        let recorded = entry.fingerprint();
        let is_same = |index: &&usize| {
            self.items.get(**index).map(|item| Fingerprint::of(&item.wording)) == recorded
        };
        let index = *free.clone().find(is_same).or(free.next()).or(namesakes.first())?;
        self.claimed.insert(index);
        self.items.get(index)
    }

    fn unclaimed(&self) -> impl Iterator<Item = &'a Item> {
        let items = self.items.iter().enumerate();
        items.filter(|(index, _)| !self.claimed.contains(index)).map(|(_, item)| item)
    }
}

fn new_entry(id: &str, item: &Item, document: &str) -> InlineTable {
    let mut table = InlineTable::new();
    let mut entry = Entry(&mut table);
    entry.set_text("id", id);
    entry.set_text("title", &item.wording.title);
    entry.set_text("description", &item.wording.description);
    entry.set_source("document", document);
    entry.set_source("element", &item.element);
    entry.set_source("fingerprint", &item.wording.fingerprint());
    table
}

fn section(context: &str, table: InlineTable) -> String {
    let comment = if context.is_empty() { String::new() } else { format!("# {context}\n") };
    format!("\n{comment}[[requirement]]\n{}", table.into_table())
}

/// The way from `folder` to `file`.
pub(crate) fn relative(file: &Path, folder: &Path) -> PathBuf {
    let (file, folder) =
        (real(folder_of(file)).join(file.file_name().unwrap_or_default()), real(folder));
    let shared = file.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(file.components().skip(shared)).collect()
}

/// `folder` from the root and without links, as far as it exists.
fn real(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| match folder.file_name() {
        Some(name) => real(folder_of(folder)).join(name),
        None => folder.to_owned(),
    })
}
