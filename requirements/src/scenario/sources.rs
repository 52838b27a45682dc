//! Finds diagrams by their names, in files and in a Capella model.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::plantuml::{Files, Source};
use crate::{Diagnostic, did_you_mean};

const EXTENSIONS: [&str; 4] = ["puml", "plantuml", "pu", "wsd"];

/// What has been read, so that each diagram has one [`Source`].
#[derive(Default)]
pub(super) struct Sources {
    pub(super) files: Files,
    diagrams: HashMap<PathBuf, Result<Vec<Source>, Diagnostic>>,
    /// All the diagrams directly in each folder that a `ref` has searched.
    folders: HashMap<PathBuf, Arc<[Source]>>,
    /// The scenarios of a Capella model, by their stems.
    pub(super) model: HashMap<String, Result<Source, Diagnostic>>,
    /// What a name meant in the diagram that begins at this offset of this file.
    referred: HashMap<(PathBuf, usize, String), Referred>,
}

/// What a `ref` names.
#[derive(Clone)]
pub(super) enum Referred {
    Diagram(Box<Source>),
    /// Its text is prose, of which this is the warning.
    Nothing(Diagnostic),
}

impl Sources {
    pub(super) fn file(&mut self, path: &Path) -> Result<&[Source], Diagnostic> {
        let identity = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let sources = self.diagrams.entry(identity).or_insert_with(|| {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            Source::all_in(&self.files.read(path)?, &stem, &mut self.files)
        });
        sources.as_deref().map_err(Clone::clone)
    }

    /// The diagram that a `ref` in `from` names.
    pub(super) fn referred(&mut self, from: &Source, name: &str) -> Result<Referred, Diagnostic> {
        if let Some(scenario) = self.model.get(name) {
            return scenario.clone().map(|source| Referred::Diagram(source.into()));
        }
        let key = (from.body.file().path().to_owned(), from.body.range().start, name.to_owned());
        if let Some(known) = self.referred.get(&key) {
            return Ok(known.clone());
        }
        let candidates =
            if self.model.is_empty() { self.candidates(from, name)? } else { Arc::default() };
        let found = match best(&candidates, |it| likeness(it, name)).as_slice() {
            &[only] => Referred::Diagram(only.clone().into()),
            [] => {
                let slip = did_you_mean(name, candidates.iter().map(|source| &source.stem));
                let help = "a `ref` names a diagram in this folder, by its file name or its title";
                let message =
                    format!("no diagram is named `{name:.200}`, so this `ref` was left out");
                Referred::Nothing(
                    Diagnostic::warning(message).help(slip.as_deref().unwrap_or(help)),
                )
            }
            several => {
                let places: Vec<_> = several.iter().map(|source| source.body.to_string()).collect();
                let error = Diagnostic::error(format!("several diagrams are named `{name}`"));
                return Err(error.help(format!("rename all but one of {}", places.join(", "))));
            }
        };
        self.referred.insert(key, found.clone());
        Ok(found)
    }

    /// Where to look: among the other diagrams of the same file, then at `name` as a path, then in the folder.
    fn candidates(&mut self, from: &Source, name: &str) -> Result<Arc<[Source]>, Diagnostic> {
        let own = from.body.file().path();
        let is_named =
            |source: &&Source| !source.is(from) && likeness(source, name) != Likeness::None;
        let neighbours: Arc<[_]> =
            self.file(own).unwrap_or_default().iter().filter(is_named).cloned().collect();
        if !neighbours.is_empty() {
            return Ok(neighbours);
        }
        let spellings = EXTENSIONS.iter().map(|extension| format!("{name}.{extension}"));
        let mut paths = spellings.chain([name.to_owned()]).map(|name| own.with_file_name(name));
        if let Some(path) = paths.find(|path| path.is_file()) {
            let renamed = |source: &Source| Source { stem: name.to_owned(), ..source.clone() };
            return Ok(self.file(&path)?.iter().map(renamed).collect());
        }
        let folder = own.with_file_name("");
        if !self.folders.contains_key(&folder) {
            let files = diagram_files(&folder.join("."), false);
            let files = files.iter().filter_map(|path| Some(folder.join(path.file_name()?)));
            let all =
                files.flat_map(|path| self.file(&path).unwrap_or_default().to_vec()).collect();
            self.folders.insert(folder.clone(), all);
        }
        Ok(Arc::clone(&self.folders[&folder]))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    None,
    /// But for letter case, spaces and punctuation.
    Loose,
    Stem,
    Title,
    FileName,
}

pub(super) fn likeness(source: &Source, name: &str) -> Likeness {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let mut titles = source.title.iter().chain(&source.id);
    if source.name() == name || source.id.as_deref() == Some(name) {
        Likeness::Title
    } else if source.stem == name {
        Likeness::Stem
    } else if letters(&source.stem) == letters(name)
        || titles.any(|it| letters(it) == letters(name))
    {
        Likeness::Loose
    } else {
        Likeness::None
    }
}

/// Those that are most like the name, if any is like it at all.
pub(super) fn best<T>(items: &[T], likeness: impl Fn(&T) -> Likeness) -> Vec<&T> {
    let most = items.iter().map(&likeness).max().filter(|&most| most != Likeness::None);
    items.iter().filter(|item| Some(likeness(item)) == most).collect()
}

/// Whether the name of `path` is that of a PlantUML file.
pub fn is_diagram_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// In the order of their paths. Hidden entries, build folders and links to folders are passed over.
pub(super) fn diagram_files(folder: &Path, recursively: bool) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if recursively && !path.join("CACHEDIR.TAG").exists() {
                files.extend(diagram_files(&path, true));
            }
        } else if is_diagram_file(&path) {
            files.push(path);
        }
    }
    files.sort();
    files
}
