//! Brings a requirement file in line with a model, and loses nothing that a person wrote.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use toml_edit::{InlineTable, Item as TomlItem};

use super::entry::{Doubt, Editor, Entry, Fingerprint};
use super::locate::folder_of;
use super::parents::{Ids, refuse_cycle};
use super::{Import, Item, Wording, id};
use crate::Diagnostic;
use crate::model::RequirementFile;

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
    /// The id and the new parents of each requirement whose parents the model has changed.
    pub moved: Vec<(String, Vec<String>)>,
    /// How many parents are in no requirement file, and so were left out.
    pub lacking_parents: usize,
    /// How many of this model's requirements are neither new, suspect nor cleared.
    pub unchanged: usize,
}

impl Update {
    /// Whether the file has no requirement from this model, even now.
    pub fn is_empty(&self) -> bool {
        self.added.len() + self.suspect.len() + self.cleared.len() + self.unchanged == 0
    }
}

/// Merges `import` into `text`, the content of the requirement file at `path` (empty if it is new).
///
/// `neighbours` gives the other requirement files, and is called only if a parent may be in one.
pub fn update(
    import: &Import,
    path: &Path,
    text: &str,
    neighbours: impl FnOnce() -> Vec<RequirementFile>,
) -> Result<Update, Diagnostic> {
    let folder = folder_of(path);
    let document = relative(&import.path, folder);
    let mut editor = Editor::parse(path, text)?;
    let all = editor.entries();
    let mut taken = id::Taken::default();
    for entry in &all {
        taken.insert(entry.id());
    }
    let mut matcher = Matcher::new(&import.items);
    let documents = matcher.documents_in(&all, &document, import.has_chosen_ids);
    let (mut entries, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|entry| {
        entry.source("element").is_some()
            && documents.contains(entry.source("document").unwrap_or_default())
    });
    let mut items: Vec<_> = entries.iter().map(|entry| matcher.claim(entry)).collect();
    let new: Vec<_> = matcher.unclaimed().filter(|item| item.selected).collect();
    let mut update = Update {
        added: new.iter().map(|item| taken.choose(&item.ids)).collect(),
        ..Update::default()
    };
    let mut edited = false;
    for (entry, item) in entries.iter_mut().zip(&items) {
        edited |= reconcile(entry, *item, &mut update);
    }

    let mut tables: Vec<_> =
        new.iter().zip(&update.added).map(|(item, id)| new_entry(id, item, &document)).collect();
    let known = entries.len();
    entries.extend(tables.iter_mut().map(|table| Entry(table)));
    items.extend(new.iter().copied().map(Some));
    let mut ids = Ids::new(import, entries.iter().chain(&others));
    let recorded: Vec<_> = entries.iter().flat_map(Entry::source_parents).collect();
    let parents = || items.iter().flatten().flat_map(|item| &item.parents);
    if parents().chain(&recorded).any(|element| ids.of(element).is_none()) {
        ids.add_files(&neighbours());
    }
    for (at, (entry, item)) in entries.iter_mut().zip(&items).enumerate() {
        if item.is_some_and(|item| ids.reconcile(entry, item)) && at < known {
            update.moved.push((entry.id().to_owned(), entry.parents()));
        }
    }
    update.lacking_parents =
        parents().filter(|it| ids.of(it).is_none()).collect::<HashSet<_>>().len();
    refuse_cycle(entries.iter().chain(&others)).map_err(|error| error.in_file(path))?;

    // A copy of the model that says the same changes nothing, unless the original has gone.
    let has_gone = documents.iter().any(|old| *old != document && !folder.join(old).exists());
    if !edited && !has_gone && new.is_empty() && update.moved.is_empty() {
        return Ok(update);
    }
    for entry in entries.iter_mut().filter(|entry| entry.source("document") != Some(&document)) {
        entry.set_source("document", &document);
    }
    let mut tail = if text.trim().is_empty() { HEADER.to_owned() } else { String::new() };
    for (item, mut table) in new.into_iter().zip(tables) {
        table.sort_values_by(|a, _, b, _| (a == "source").cmp(&(b == "source")));
        match editor.document.get_mut("requirement").and_then(TomlItem::as_array_mut) {
            Some(inline) => inline.push(table),
            None => tail += &section(&item.context, table),
        }
    }
    update.text = Some(editor.finish(&tail));
    Ok(update)
}

/// Marks or clears one requirement. Returns whether it was edited.
fn reconcile(entry: &mut Entry, item: Option<&Item>, update: &mut Update) -> bool {
    let recorded = entry.fingerprint();
    // A link that a person wrote has no fingerprint: the wording beside it stands for the model's.
    let known = recorded.unwrap_or_else(|| Fingerprint::of(&entry.wording()));
    let is_known = |wording| Fingerprint::of(wording) == Fingerprint { gone: false, ..known };
    let doubt = match item {
        None if known.gone => None,
        None => Some(Doubt::Removed),
        Some(item) if is_known(&item.wording) || is_known(&item.unmarked) => None,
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
    if let Some(item) = item.filter(|item| Some(Fingerprint::of(&item.wording)) != recorded) {
        entry.take_wording(&item.wording);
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
    ///
    /// Two models may both have chosen an id such as `1`, so then the requirement must be alike too.
    fn documents_in(&self, entries: &[Entry], path: &str, has_chosen_ids: bool) -> HashSet<String> {
        let sources = entries.iter().filter_map(|entry| {
            Some((entry.source("document").unwrap_or_default(), entry.source("element")?, entry))
        });
        let under_path: HashSet<_> = sources
            .clone()
            .filter(|(document, ..)| *document == path)
            .map(|(_, id, _)| id)
            .collect();
        let others = sources.filter(|(_, id, entry)| {
            let item = self.by_element.get(id).map(|namesakes| &self.items[namesakes[0]]);
            !under_path.contains(id)
                && item.is_some_and(|item| !has_chosen_ids || is_alike(entry, item))
        });
        others.map(|(document, ..)| document).chain([path]).map(str::to_owned).collect()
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

/// Whether they have the same text, or the same id and that is more than a number.
fn is_alike(entry: &Entry, item: &Item) -> bool {
    entry.fingerprint() == Some(Fingerprint::of(&item.wording))
        || (entry.id() == item.id() && item.element.contains(char::is_alphabetic))
}

fn new_entry(id: &str, item: &Item, document: &str) -> InlineTable {
    let mut table = InlineTable::new();
    let mut entry = Entry(&mut table);
    entry.set_text("id", id);
    entry.set_text("title", &item.wording.title);
    entry.set_text("description", &item.wording.description);
    entry.set_source("document", document);
    entry.set_source("element", &item.element);
    entry.set_source("fingerprint", item.wording.fingerprint());
    table
}

fn section(context: &str, table: InlineTable) -> String {
    let comment = if context.is_empty() { String::new() } else { format!("# {context}\n") };
    format!("\n{comment}[[requirement]]\n{}", table.into_table())
}

/// The way from `folder` to `file`. It has `/` between its names, which every host reads.
pub(crate) fn relative(file: &Path, folder: &Path) -> String {
    let name = file.file_name().filter(|_| !file.is_dir());
    let file = name.map_or_else(|| real(file), |name| real(folder_of(file)).join(name));
    let folder = real(folder);
    if file == folder {
        return ".".into();
    }
    let shared = file.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(file.components().skip(shared)).collect();
    way.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// `folder` from the root and without links, as far as it exists.
fn real(folder: &Path) -> PathBuf {
    dunce::canonicalize(folder).unwrap_or_else(|_| match folder.file_name() {
        Some(name) => real(folder_of(folder)).join(name),
        None => folder.to_owned(),
    })
}
