//! Reading requirement files into the model, with all their faults at once.

mod data;
mod discover;
mod interface;
mod node;
mod parents;
mod protocol;
mod requirement;
mod steps;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::model::{Requirement, RequirementFile};
use crate::{Diagnostic, SourceFile};

/// The greatest size of a requirement file, in bytes.
pub const MAX_FILE_SIZE: u64 = 64 << 20;

/// Requirement files, and what is wrong with them.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Loaded {
    /// After an error these lack the faulty parts. They then serve to find further errors, and must not be run.
    pub files: Vec<RequirementFile>,
    /// Errors and warnings, in the order of files and lines.
    pub diagnostics: Vec<Diagnostic>,
}

/// Reads files, and the `*.req.toml` below folders. A file that is named twice is read once.
pub fn load(paths: &[PathBuf]) -> Loaded {
    let mut loaded = Loaded::default();
    for path in discover::files(paths, &mut loaded.diagnostics) {
        match read_text(&path) {
            Ok(text) => loaded.add(&path, text),
            Err(error) => loaded.diagnostics.push(error),
        }
    }
    loaded.checked()
}

/// Reads `text` as the requirement file at `path`, which need not exist.
pub fn load_text(path: impl AsRef<Path>, text: &str) -> Loaded {
    let mut loaded = Loaded::default();
    loaded.add(path.as_ref(), text.to_owned());
    loaded.checked()
}

/// The text of a file of up to [`MAX_FILE_SIZE`] bytes of UTF-8.
pub fn read_text(path: &Path) -> Result<String, Diagnostic> {
    let fault = |what: String| Diagnostic::error(what).in_file(path);
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes))
        .map_err(|error| fault(format!("cannot read the file: {error}")))?;
    if bytes.len() as u64 > MAX_FILE_SIZE {
        return Err(
            fault(format!("the file is larger than {} MiB", MAX_FILE_SIZE >> 20)).help("split it")
        );
    }
    if bytes.trim_ascii().contains(&b'\r') && !bytes.contains(&b'\n') {
        let help = "save it with LF or CRLF line endings";
        return Err(fault("its lines end in a carriage return alone".to_owned()).help(help));
    }
    String::from_utf8(bytes).map_err(|error| {
        let at = error.utf8_error().valid_up_to();
        let lossy = SourceFile::new(path, String::from_utf8_lossy(error.as_bytes()));
        Diagnostic::error("the file's encoding is not UTF-8")
            .at_place(lossy.span(at..at).place())
            .help("save it as UTF-8")
    })
}

impl Loaded {
    /// Whether any diagnostic is an error.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// The files, or after an error all diagnostics.
    pub fn into_result(self) -> Result<Vec<RequirementFile>, Vec<Diagnostic>> {
        if self.has_errors() { Err(self.diagnostics) } else { Ok(self.files) }
    }

    /// Every requirement, with its file.
    pub fn requirements(&self) -> impl Iterator<Item = (&RequirementFile, &Requirement)> {
        self.files
            .iter()
            .flat_map(|file| file.requirements.iter().map(move |requirement| (file, requirement)))
    }

    fn add(&mut self, path: &Path, text: String) {
        self.files.extend(requirement::file(&SourceFile::new(path, text), &mut self.diagnostics));
    }

    fn checked(mut self) -> Self {
        let mut first_uses = HashMap::new();
        for id in
            self.files.iter().flat_map(|file| &file.requirements).map(|requirement| &requirement.id)
        {
            match first_uses.entry(&id.value) {
                Entry::Vacant(entry) => drop(entry.insert(&id.span)),
                Entry::Occupied(_) if id.is_empty() => {}
                Entry::Occupied(first) => self.diagnostics.push(
                    Diagnostic::error(format!("the id `{}` is used twice", id.value))
                        .at(&id.span)
                        .help(format!(
                            "its first use is at {}; give each requirement an id of its own",
                            first.get()
                        )),
                ),
            }
        }
        let requirements: Vec<_> = self.files.iter().flat_map(|file| &file.requirements).collect();
        self.diagnostics.extend(parents::check(&requirements));
        self.diagnostics.sort_by(|left, right| left.place.cmp(&right.place));
        self
    }
}
