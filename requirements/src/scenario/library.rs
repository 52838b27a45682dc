//! Finds diagrams: those that a path stands for, and those that they refer to.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::plantuml::{Source, assemble};
use super::{Diagram, capella};
use crate::import::{self, Import};
use crate::{Diagnostic, SourceFile, did_you_mean, read_text};

const EXTENSIONS: [&str; 4] = ["puml", "plantuml", "pu", "wsd"];

/// The diagrams of a PlantUML file, of a folder of such files, or of a Capella model.
pub struct Library {
    path: PathBuf,
    entries: Vec<Entry>,
    /// Whether it is a folder or a model, and no one diagram was chosen.
    is_collection: bool,
    shelf: Shelf,
}

struct Entry {
    /// What tells it from the others.
    name: String,
    /// A path that [`Library::open`] takes for it alone.
    address: PathBuf,
    source: Result<Source, Diagnostic>,
}

impl Library {
    /// Opens a file, a folder or a model. `PATH#NAME` chooses one of its diagrams.
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let text = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
        if let Some((at, _)) =
            text.match_indices('#').find(|(at, _)| Path::new(&text[..*at]).exists())
        {
            return Self::open(Path::new(&text[..at]))?.choose(&text[at + 1..]);
        }
        fs::metadata(path).map_err(|error| {
            Diagnostic::error(format!("cannot read {}: {error}", path.display()))
        })?;
        let (entries, shelf) = (Vec::new(), Shelf::default());
        let mut library =
            Self { path: path.to_owned(), entries, is_collection: path.is_dir(), shelf };
        let files = if path.is_dir() { diagram_files(path, true) } else { vec![path.to_owned()] };
        if import::is_model(path) || (files.is_empty() && import::holds_model(path)) {
            library.add_model()?;
        } else {
            files.iter().for_each(|file| library.add_file(file));
        }
        if library.entries.is_empty() {
            return Err(Diagnostic::error(format!(
                "there is no sequence diagram in {}",
                path.display()
            ))
            .help(
                "give a PlantUML file, a folder of *.puml files, or a Capella model with scenarios",
            ));
        }
        Ok(library)
    }

    fn add_file(&mut self, path: &Path) {
        let name =
            path.strip_prefix(&self.path).ok().filter(|_| self.is_collection).unwrap_or(path);
        let (name, address) = (name.display().to_string(), path.to_owned());
        match self.shelf.file(path) {
            Err(error) => self.entries.push(Entry { name, address, source: Err(error) }),
            Ok([only]) => self.entries.push(Entry { name, address, source: Ok(only.clone()) }),
            Ok(several) => self.entries.extend(several.iter().map(|source| Entry {
                name: format!("{name}#{}", source.name()),
                address: format!("{}#{}", path.display(), source.name()).into(),
                source: Ok(source.clone()),
            })),
        }
    }

    fn add_model(&mut self) -> Result<(), Diagnostic> {
        let options = import::Options::default();
        let import = Import::read(&self.path, &options)?;
        let Some(model) = &import.capella else { return Ok(()) };
        for converted in capella::convert(model, &options)? {
            let address = format!("{}#{}", import.path.display(), converted.stem);
            let source = converted.text.and_then(|text| {
                let sources = Source::all_in(&SourceFile::new(&address, text), &converted.stem)?;
                let source =
                    sources.into_iter().next().ok_or_else(|| Diagnostic::error("it is empty"))?;
                Ok(Source { id: Some(converted.element), ..source })
            });
            self.shelf.model.insert(converted.stem.clone(), source.clone());
            self.entries.push(Entry { name: converted.stem, address: address.into(), source });
        }
        self.is_collection = true;
        Ok(())
    }

    /// Keeps the one diagram with this title, file name or id.
    pub fn choose(mut self, name: &str) -> Result<Self, Diagnostic> {
        let likeness = |entry: &Entry| match &entry.source {
            _ if entry.name == name => Likeness::FileName,
            Ok(source) => likeness(source, name),
            Err(_) => Likeness::None,
        };
        let chosen: Vec<_> =
            best(&self.entries, likeness).into_iter().map(|entry| entry.name.clone()).collect();
        if chosen.is_empty() {
            let titles = self.entries.iter().flat_map(|entry| &entry.source).map(Source::name);
            let help = did_you_mean(name, titles).unwrap_or_else(|| self.listing());
            let message = format!("{} has no diagram named `{name}`", self.path.display());
            return Err(Diagnostic::error(message).help(help));
        }
        self.entries.retain(|entry| chosen.contains(&entry.name));
        self.is_collection = false;
        self.single().map(|()| self)
    }

    fn single(&self) -> Result<(), Diagnostic> {
        if self.entries.len() == 1 {
            return Ok(());
        }
        let message = format!("{} diagrams of {} fit", self.entries.len(), self.path.display());
        Err(Diagnostic::error(message).help(self.listing()))
    }

    fn listing(&self) -> String {
        let names = self.entries.iter().map(|entry| format!("\n    {}", entry.name));
        format!(
            "choose one, with `--scenario NAME` or as `PATH#NAME`:{}",
            names.collect::<String>()
        )
    }

    /// Whether it stands for one diagram, rather than for a folder, a model or a file of several.
    pub fn is_single(&self) -> bool {
        !self.is_collection && self.entries.len() == 1
    }

    /// A path that stands for its first diagram alone.
    pub fn address(&self) -> &Path {
        self.entries.first().map_or(&self.path, |entry| &entry.address)
    }

    /// Its diagram, if it has just one.
    pub fn only(self) -> Result<Diagram, Diagnostic> {
        self.single()?;
        self.diagrams().swap_remove(0).1
    }

    /// Each diagram or its fault, under a name that tells it from the others.
    pub fn diagrams(mut self) -> Vec<(String, Result<Diagram, Diagnostic>)> {
        let read =
            |entry: Entry| (entry.name, entry.source.and_then(|it| assemble(&it, &mut self.shelf)));
        self.entries.into_iter().map(read).collect()
    }
}

/// What has been read, so that each diagram has one [`Source`].
#[derive(Default)]
pub(super) struct Shelf {
    files: HashMap<PathBuf, Result<Vec<Source>, Diagnostic>>,
    /// The scenarios of a Capella model, by their stems.
    model: HashMap<String, Result<Source, Diagnostic>>,
    /// What a name meant in the diagram that begins at this offset of this file.
    referred: HashMap<(PathBuf, usize, String), Source>,
}

impl Shelf {
    fn file(&mut self, path: &Path) -> Result<&[Source], Diagnostic> {
        let identity = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let sources = self.files.entry(identity).or_insert_with(|| {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            Source::all_in(&SourceFile::new(path, read_text(path)?), &stem)
        });
        sources.as_deref().map_err(Clone::clone)
    }

    /// The first diagram of the file that `from` includes.
    pub(super) fn included(
        &mut self,
        from: &Source,
        path: &str,
    ) -> Result<Option<Source>, Diagnostic> {
        let path = from.body.file().path().with_file_name(path);
        if !path.is_file() {
            return Err(Diagnostic::error(format!("there is no file {}", path.display())));
        }
        Ok(self.file(&path)?.first().cloned())
    }

    /// The diagram that a `ref` in `from` names.
    pub(super) fn referred(&mut self, from: &Source, name: &str) -> Result<Source, Diagnostic> {
        let key = (from.body.file().path().to_owned(), from.body.range().start, name.to_owned());
        if let Some(known) =
            self.model.get(name).cloned().or(self.referred.get(&key).cloned().map(Ok))
        {
            return known;
        }
        let candidates =
            if self.model.is_empty() { self.candidates(from, name)? } else { Vec::new() };
        let found = match best(&candidates, |it| likeness(it, name)).as_slice() {
            &[only] => only.clone(),
            [] => {
                let slip = did_you_mean(name, candidates.iter().map(|source| &source.stem));
                let help = "a `ref` names a diagram in this folder, by its file name or its title";
                let error = Diagnostic::error(format!("no diagram is named `{name}`"));
                return Err(error.help(slip.as_deref().unwrap_or(help)));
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
    fn candidates(&mut self, from: &Source, name: &str) -> Result<Vec<Source>, Diagnostic> {
        let own = from.body.file().path();
        let is_named =
            |source: &&Source| !source.is(from) && likeness(source, name) != Likeness::None;
        let neighbours: Vec<_> =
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
        let files = diagram_files(&own.with_file_name("").join("."), false);
        let files = files.iter().filter_map(|path| Some(own.with_file_name(path.file_name()?)));
        Ok(files.flat_map(|path| self.file(&path).unwrap_or_default().to_vec()).collect())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    None,
    /// But for letter case, spaces and punctuation.
    Loose,
    Stem,
    Title,
    FileName,
}

fn likeness(source: &Source, name: &str) -> Likeness {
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
fn best<T>(items: &[T], likeness: impl Fn(&T) -> Likeness) -> Vec<&T> {
    let most = items.iter().map(&likeness).max().filter(|&most| most != Likeness::None);
    items.iter().filter(|item| Some(likeness(item)) == most).collect()
}

/// In the order of their paths. Hidden entries, build folders and links to folders are passed over.
fn diagram_files(folder: &Path, recursively: bool) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if recursively && !path.join("CACHEDIR.TAG").exists() {
                files.extend(diagram_files(&path, true));
            }
        } else if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            files.push(path);
        }
    }
    files.sort();
    files
}
