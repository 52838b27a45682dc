//! The diagrams that a path stands for.

use std::fs;
use std::path::{Path, PathBuf};

use super::plantuml::{Source, assemble};
use super::sources::{Likeness, Sources, best, diagram_files, likeness};
use super::{Diagram, capella};
use crate::import::{self, Import};
use crate::{Diagnostic, SourceFile, did_you_mean};

/// The diagrams of a PlantUML file, of a folder of such files, or of a Capella model.
pub struct Library {
    path: PathBuf,
    entries: Vec<Entry>,
    /// Whether it is a folder or a model, and no one diagram was chosen.
    is_collection: bool,
    sources: Sources,
    model_files: Vec<PathBuf>,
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
        if let (path, Some(name)) = Self::split(path) {
            return Self::open(path)?.choose(name);
        }
        fs::metadata(path).map_err(|error| {
            Diagnostic::error(format!("cannot read {}: {error}", path.display()))
        })?;
        let (entries, sources) = (Vec::new(), Sources::default());
        let mut library = Self {
            path: path.to_owned(),
            entries,
            is_collection: path.is_dir(),
            sources,
            model_files: Vec::new(),
        };
        let files = if path.is_dir() { diagram_files(path, true) } else { vec![path.to_owned()] };
        if import::is_part_of_model(path) || (files.is_empty() && import::holds_model(path)) {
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

    /// The two parts of `PATH#NAME`. A path that exists has no name, whatever it holds.
    pub fn split(address: &Path) -> (&Path, Option<&str>) {
        let text = address.to_str().filter(|_| !address.exists()).unwrap_or_default();
        let mut splits =
            text.match_indices('#').map(|(at, _)| (Path::new(&text[..at]), Some(&text[at + 1..])));
        splits.find(|(path, _)| path.exists()).unwrap_or((address, None))
    }

    /// The files that have been read or looked for so far.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.sources.files.paths().chain(&self.model_files).cloned()
    }

    fn add_file(&mut self, path: &Path) {
        let name =
            path.strip_prefix(&self.path).ok().filter(|_| self.is_collection).unwrap_or(path);
        let (name, address) = (name.display().to_string(), path.to_owned());
        match self.sources.file(path) {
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
        self.model_files = model.files().to_vec();
        for converted in capella::convert(model, &options)? {
            let address = format!("{}#{}", import.path.display(), converted.stem);
            let source = converted.text.and_then(|text| {
                let file = SourceFile::new(&address, text);
                let sources = Source::all_in(&file, &converted.stem, &mut self.sources.files)?;
                let source =
                    sources.into_iter().next().ok_or_else(|| Diagnostic::error("it is empty"))?;
                Ok(Source { id: Some(converted.element), ..source })
            });
            self.sources.model.insert(converted.stem.clone(), source.clone());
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
    pub fn only(&mut self) -> Result<Diagram, Diagnostic> {
        self.single()?;
        self.diagrams().swap_remove(0).1
    }

    /// Each diagram or its fault, under a name that tells it from the others.
    pub fn diagrams(&mut self) -> Vec<(String, Result<Diagram, Diagnostic>)> {
        let read = |entry: &Entry| {
            (
                entry.name.clone(),
                entry.source.clone().and_then(|it| assemble(&it, &mut self.sources)),
            )
        };
        self.entries.iter().map(read).collect()
    }
}
