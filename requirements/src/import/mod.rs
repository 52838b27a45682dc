//! Requirements from Capella models and ReqIF documents.
//!
//! [`Import::read`] turns a model into [`Item`]s, and [`update`] brings a requirement file in line
//! with them. The file's wording stays until [`accept`]: what changed is only marked as suspect.

mod accept;
pub mod capella;
mod entry;
mod error;
mod id;
mod locate;
mod reqif;
#[cfg(test)]
mod tests;
mod text;
mod update;
mod xml;

use std::path::{Path, PathBuf};

pub use accept::{Accepted, accept};
pub(crate) use entry::Editor;
pub use entry::{CHANGED, Doubt, REMOVED};
pub use error::ImportError;
pub use locate::{holds_model, is_model};
pub use text::one_line;
pub(crate) use update::relative;
pub use update::{Suspicion, Update, update};
use xml::XmlFile;

use crate::Diagnostic;

/// What to take from a model.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Names or ids of Capella components; none for all.
    pub components: Vec<String>,
    /// Capella layers; none for all.
    pub layers: Vec<String>,
    /// The ReqIF attributes that hold the text, best first; none to go by convention.
    pub text_attributes: Vec<String>,
    /// Put before each new id.
    pub id_prefix: String,
}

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
        entry::Fingerprint::of(self).to_string()
    }
}

/// A requirement as a model states it.
#[derive(Debug, Clone)]
pub struct Item {
    /// Its id in the model.
    pub element: String,
    /// The ids that it would like in a file, best first.
    ids: Vec<String>,
    /// What it says.
    pub wording: Wording,
    /// Where it lies in the model, for a comment.
    context: String,
    /// Whether the options ask for it. The others keep requirements imported earlier up to date.
    pub selected: bool,
}

impl Item {
    /// The id that it gets in a file where that is free.
    pub(crate) fn id(&self) -> &str {
        self.ids.first().unwrap_or(&self.element)
    }
}

/// What was read from a model.
#[derive(Debug)]
pub struct Import {
    /// The model file itself.
    pub path: PathBuf,
    /// All its requirements, in reading order.
    pub items: Vec<Item>,
    /// Its faults.
    pub warnings: Vec<Diagnostic>,
    /// What was decided for the user.
    pub notes: Vec<String>,
    /// The whole model, if it is Capella's.
    pub capella: Option<capella::Model>,
}

impl Import {
    /// Reads a model, given its file, its `.aird` or its folder. The content tells the format.
    pub fn read(path: &Path, options: &Options) -> Result<Self, ImportError> {
        let path = locate::model_file(path)?;
        let bytes = xml::read(&path)?;
        let mut import =
            Self { path, items: vec![], warnings: vec![], notes: vec![], capella: None };
        if reqif::is_archive(&bytes) {
            let documents = reqif::unpack(&import.path, &bytes, &mut import.warnings)?;
            import.take_reqif(&documents, options)?;
        } else {
            let file = XmlFile::decode(&import.path, bytes)?;
            let document = file.parse()?;
            let root = document.root_element();
            if let Some(project) = capella::project(root) {
                import.take_capella(capella::load(&file, project)?, options)?;
            } else {
                let document = reqif::Document::read(&file, root, &mut import.warnings)?;
                import.take_reqif(&[document], options)?;
            }
        }
        import.settle_ids(&options.id_prefix);
        Ok(import)
    }

    /// The error to give when nothing is selected.
    pub fn nothing_selected(&self) -> ImportError {
        let reason = match self.items.as_slice() {
            [] => "it has neither functional exchanges nor requirements",
            _ => "no exchange or requirement fits --component and --layer",
        };
        let contents = self.capella.as_ref().map(capella::contents).unwrap_or_default();
        ImportError::NothingSelected { path: self.path.clone(), reason, contents }
    }

    fn take_capella(
        &mut self,
        model: capella::Model,
        options: &Options,
    ) -> Result<(), ImportError> {
        refuse("--text-attribute", &options.text_attributes, "ReqIF")?;
        self.items = capella::items(&model, options, &mut self.warnings)?;
        self.capella = Some(model);
        Ok(())
    }

    fn take_reqif(
        &mut self,
        documents: &[reqif::Document],
        options: &Options,
    ) -> Result<(), ImportError> {
        refuse("--component", &options.components, "Capella models")?;
        refuse("--layer", &options.layers, "Capella models")?;
        self.items = reqif::items(&self.path, documents, options, &mut self.notes)?;
        Ok(())
    }

    fn settle_ids(&mut self, prefix: &str) {
        let shared = id::drop_shared(&mut self.items);
        if let Some(example) = shared.first() {
            self.notes.push(format!(
                "ids that are repeated in the model, such as `{example}`, were made unique: {}",
                shared.len()
            ));
        }
        for id in self.items.iter_mut().flat_map(|item| &mut item.ids) {
            id.insert_str(0, prefix);
        }
    }
}

fn refuse(
    option: &'static str,
    values: &[String],
    applies_to: &'static str,
) -> Result<(), ImportError> {
    if values.is_empty() { Ok(()) } else { Err(ImportError::Inapplicable { option, applies_to }) }
}
