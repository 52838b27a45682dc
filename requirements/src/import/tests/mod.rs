mod capella;
mod needs;
mod parents;
mod reqif;
mod rich;
mod spreadsheet;
mod strictdoc;
mod update;

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Import, Options};
use crate::Diagnostic;

const PUMP: &str = "pump/pump.capella";
const FRAGMENT: &str = "pump/parts/Turn motor.capellafragment";
const LIBRARY: &str = "shared_sensors/sensors.capella";
const DOOR: &str = "door.reqif";

/// A copy of the test models, to be edited.
struct Models(TempDir);

impl Models {
    fn new() -> Self {
        let models = Self(TempDir::new().unwrap());
        let originals = Path::new(env!("CARGO_MANIFEST_DIR")).join("../test-targets/models");
        for name in [PUMP, FRAGMENT, LIBRARY, DOOR] {
            models.write(name, fs::read(originals.join(name)).unwrap());
        }
        models
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.text(name);
        assert!(text.contains(old), "{name} has no {old}");
        self.write(name, text.replace(old, new));
    }

    /// Reads a new file with this content.
    fn of(name: &str, content: impl AsRef<[u8]>) -> Import {
        let models = Self::new();
        models.write(name, content);
        models.read(name)
    }

    fn read(&self, name: &str) -> Import {
        self.read_with(name, &Options::default())
    }

    fn read_with(&self, name: &str, options: &Options) -> Import {
        Import::read(&self.path(name), options).unwrap()
    }

    /// The message and the help with which reading fails.
    fn refusal(&self, name: &str, options: &Options) -> String {
        Diagnostic::from(Import::read(&self.path(name), options).unwrap_err()).to_string()
    }

    #[track_caller]
    fn assert_refused(&self, name: &str, words: &[&str]) {
        assert_says(&self.refusal(name, &Options::default()), words);
    }
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in: {text}");
}

fn titles(import: &Import) -> Vec<&str> {
    import.items.iter().map(|item| item.wording.title.as_str()).collect()
}

fn ids(import: &Import) -> Vec<&str> {
    import.items.iter().map(|item| item.id()).collect()
}

/// Each item as `ID: TITLE / DESCRIPTION < PARENTS`.
fn summaries(import: &Import) -> Vec<String> {
    let summary = |item: &super::Item| {
        let super::Wording { title, description } = &item.wording;
        let text = format!("{}: {title} / {description} < {}", item.id(), item.parents.join(", "));
        text.trim_end_matches(" < ").to_owned()
    };
    import.items.iter().map(summary).collect()
}

fn archive(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}
