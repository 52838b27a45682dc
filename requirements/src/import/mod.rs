//! Requirements from Capella models, ReqIF, spreadsheets, StrictDoc and Sphinx-Needs, each of which is a "model" here.
//!
//! [`Import::read`] turns a model into [`Item`]s, and [`update`] brings a requirement file in line
//! with them. The file's wording stays until [`accept`]: what changed is only marked as suspect.

mod accept;
mod archive;
pub mod capella;
mod entry;
mod error;
pub(crate) mod id;
mod item;
mod locate;
mod look;
mod needs;
mod parents;
mod relation;
mod reqif;
mod rich;
mod spreadsheet;
mod strictdoc;
mod symbol;
#[cfg(test)]
mod tests;
mod text;
mod update;
mod xml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use accept::{Accepted, accept};
use archive::Archive;
pub(crate) use entry::Editor;
pub use entry::{CHANGED, Doubt, REMOVED};
pub use error::ImportError;
pub use item::{Item, Wording};
pub use locate::{holds_model, is_model, is_part_of_model};
pub use needs::is_needs;
pub use text::one_line;
pub(crate) use update::relative;
pub use update::{Suspicion, Update, update};
use xml::XmlFile;

use crate::Diagnostic;

/// What to take from a model. An empty list leaves the choice to convention.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Names or ids of Capella components.
    pub components: Vec<String>,
    /// Capella layers.
    pub layers: Vec<String>,
    /// Types of StrictDoc nodes or of needs.
    pub types: Vec<String>,
    /// Sheets of a workbook.
    pub sheets: Vec<String>,
    /// The attributes, fields or columns that hold the text, best first.
    pub text_attributes: Vec<String>,
    /// The columns that hold the id, best first.
    pub id_columns: Vec<String>,
    /// Those that hold the title.
    pub title_columns: Vec<String>,
    /// Those that hold the parents.
    pub parent_columns: Vec<String>,
    /// The types of links that lead from a requirement to its parent.
    pub parent_links: Vec<String>,
    /// Those that lead from a requirement to its child.
    pub child_links: Vec<String>,
    /// The encoding of a file of text that is not in UTF-8.
    pub encoding: Option<String>,
    /// Put before each new id.
    pub id_prefix: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Format {
    Capella,
    ReqIf,
    Csv,
    Xlsx,
    StrictDoc,
    Needs,
}

impl Options {
    fn apply_to(&self, format: Format) -> Result<(), ImportError> {
        use Format::{Capella, Csv, Needs, ReqIf, StrictDoc, Xlsx};
        let tables = (&[Csv, Xlsx][..], "spreadsheets");
        let links = (&[Capella, ReqIf, Needs][..], "Capella models, ReqIF and needs.json");
        let rules = [
            ("--component", &self.components[..], (&[Capella][..], "Capella models")),
            ("--layer", &self.layers, (&[Capella], "Capella models")),
            ("--type", &self.types, (&[StrictDoc, Needs], "StrictDoc and needs.json")),
            ("--sheet", &self.sheets, (&[Xlsx], "workbooks")),
            (
                "--text-attribute",
                &self.text_attributes,
                (
                    &[ReqIf, Csv, Xlsx, StrictDoc, Needs],
                    "ReqIF, spreadsheets, StrictDoc and needs.json",
                ),
            ),
            ("--id-column", &self.id_columns, tables),
            ("--title-column", &self.title_columns, tables),
            ("--parent-column", &self.parent_columns, tables),
            ("--parent-link", &self.parent_links, links),
            ("--child-link", &self.child_links, links),
            (
                "--encoding",
                self.encoding.as_slice(),
                (&[Csv, StrictDoc, Needs], "CSV, StrictDoc and needs.json"),
            ),
        ];
        let misfit = rules
            .into_iter()
            .find(|(_, values, (formats, _))| !values.is_empty() && !formats.contains(&format));
        misfit.map_or(Ok(()), |(option, _, (_, applies_to))| {
            Err(ImportError::Inapplicable { option, applies_to })
        })
    }
}

/// What was read from a model.
#[derive(Debug)]
pub struct Import {
    /// The model file itself, or the folder of StrictDoc's documents.
    pub path: PathBuf,
    /// All its requirements, in reading order.
    pub items: Vec<Item>,
    /// Its faults.
    pub warnings: Vec<Diagnostic>,
    /// What was decided for the user.
    pub notes: Vec<String>,
    /// The whole model, if it is Capella's.
    pub capella: Option<capella::Model>,
    /// Whether its elements are the ids that people chose, which another model may have chosen too.
    pub(crate) has_chosen_ids: bool,
}

impl Import {
    /// Reads a model, given its file, its `.aird` or its folder. The extension tells a format of text, and the content any other.
    pub fn read(path: &Path, options: &Options) -> Result<Self, ImportError> {
        let path = locate::model_file(path)?;
        let mut import = Self {
            path,
            items: vec![],
            warnings: vec![],
            notes: vec![],
            capella: None,
            has_chosen_ids: true,
        };
        match locate::text_format(&import.path)? {
            Some(format) => {
                options.apply_to(format)?;
                match format {
                    Format::StrictDoc => strictdoc::read(&mut import, options),
                    Format::Needs => needs::read(&mut import, options),
                    _ => spreadsheet::read_csv(&mut import, options),
                }
            }
            None => import.take_xml(options),
        }?;
        import.select_types(&options.types)?;
        import.settle_ids(&options.id_prefix);
        parents::settle(&mut import);
        Ok(import)
    }

    /// The error to give when nothing is selected.
    pub fn nothing_selected(&self) -> ImportError {
        let reason = match (self.items.as_slice(), &self.capella) {
            ([], Some(_)) => "it has neither functional exchanges nor requirements",
            ([], None) => "it has no requirements",
            _ => "no exchange or requirement fits --component and --layer",
        };
        let contents = self.capella.as_ref().map(capella::contents).unwrap_or_default();
        ImportError::NothingSelected { path: self.path.clone(), reason, contents }
    }

    fn take_xml(&mut self, options: &Options) -> Result<(), ImportError> {
        let bytes = xml::read(&self.path)?;
        if Archive::is_one(&bytes) {
            let archive = Archive::open(self.path.clone(), bytes)?;
            if spreadsheet::is_workbook(&archive) {
                options.apply_to(Format::Xlsx)?;
                return spreadsheet::read_xlsx(self, archive, options);
            }
            let documents = reqif::unpack(archive, &mut self.warnings)?;
            return self.take_reqif(&documents, options);
        }
        let file = XmlFile::decode(&self.path, bytes)?;
        let document = file.parse()?;
        let root = document.root_element();
        let Some(project) = capella::project(root) else {
            let document = reqif::Document::read(&file, root, &mut self.warnings)?;
            return self.take_reqif(&[document], options);
        };
        options.apply_to(Format::Capella)?;
        let model = capella::load(&file, project)?;
        self.items = capella::items(&model, options, &mut self.warnings, &mut self.notes)?;
        (self.capella, self.has_chosen_ids) = (Some(model), false);
        Ok(())
    }

    fn take_reqif(
        &mut self,
        documents: &[reqif::Document],
        options: &Options,
    ) -> Result<(), ImportError> {
        if documents.is_empty() {
            let found = "it is an archive without a .reqif file or a workbook".to_owned();
            return Err(ImportError::WrongFormat { path: self.path.clone(), found });
        }
        options.apply_to(Format::ReqIf)?;
        self.items = reqif::items(&self.path, documents, options, &mut self.notes)?;
        self.has_chosen_ids = false;
        Ok(())
    }

    fn select_types(&mut self, types: &[String]) -> Result<(), ImportError> {
        let mut counts = BTreeMap::<_, usize>::new();
        self.items.iter().for_each(|item| *counts.entry(item.kind.clone()).or_default() += 1);
        let known: Vec<_> =
            counts.iter().map(|(kind, count)| format!("{kind} ({count})")).collect();
        if let Some(name) =
            types.iter().find(|name| !counts.keys().any(|it| it.eq_ignore_ascii_case(name)))
        {
            return Err(ImportError::Unknown { what: "type", name: name.clone(), known });
        }
        if types.is_empty() && known.len() > 1 {
            self.notes.push(format!("all types are taken: {}; --type chooses", known.join(", ")));
        }
        for item in self.items.iter_mut().filter(|_| !types.is_empty()) {
            item.selected = types.iter().any(|name| name.eq_ignore_ascii_case(&item.kind));
        }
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
