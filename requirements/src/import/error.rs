//! Why an import did nothing.

use std::io;
use std::path::{Path, PathBuf};

use crate::{Diagnostic, Place};

/// A line of a model file. A member of an archive is written as if the archive were a folder.
pub(super) fn place(file: &Path, line: usize) -> Place {
    Place { file: file.display().to_string(), line: line.try_into().unwrap_or(u32::MAX), column: 0 }
}

/// Why a model cannot be imported.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum ImportError {
    #[error("cannot read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{} holds more than the limit of {} MiB", path.display(), limit >> 20)]
    TooLarge { path: PathBuf, limit: u64 },
    #[error("{place}: elements nest deeper than the limit of {}", super::xml::MAX_DEPTH)]
    TooDeep { place: Place },
    #[error("{place}: the text is not valid {encoding}")]
    Encoding { place: Place, encoding: &'static str, help: &'static str },
    #[error("{place}: {reason}")]
    Malformed { place: Place, reason: String },
    #[error("{} declares XML entities, which are never expanded", path.display())]
    Entities { path: PathBuf },
    #[error("{} cannot be imported: {found}", path.display())]
    WrongFormat { path: PathBuf, found: String },
    #[error("{} is a damaged archive: {reason}", path.display())]
    Archive { path: PathBuf, reason: String },
    #[error("there is no model in {}", folder.display())]
    NoModel { folder: PathBuf },
    #[error("{} holds several models", folder.display())]
    SeveralModels { folder: PathBuf, models: Vec<String> },
    #[error("{place}: the {kind} {} is missing", path.display())]
    MissingPart { place: Place, kind: &'static str, path: PathBuf },
    #[error("{place}: the fragment {} {reason}", path.display())]
    BadFragment { place: Place, path: PathBuf, reason: String },
    #[error("the model has no component named `{name}`")]
    UnknownComponent { name: String, known: Vec<String> },
    #[error("there is no {what} `{name}`")]
    Unknown { what: &'static str, name: String, known: Vec<String> },
    #[error("{place}: {reason}")]
    Columns { place: Place, reason: String, option: &'static str, columns: Vec<String> },
    #[error("the model has no layer `{name}`")]
    UnknownLayer { name: String, known: Vec<String> },
    #[error("{option} applies only to {applies_to}")]
    Inapplicable { option: &'static str, applies_to: &'static str },
    #[error("nothing to import from {}: {reason}", path.display())]
    NoText { path: PathBuf, reason: String, attributes: Vec<String> },
    #[error("nothing to import from {}: {reason}", path.display())]
    NothingSelected { path: PathBuf, reason: &'static str, contents: Vec<String> },
}

impl ImportError {
    /// The way out.
    fn help(&self) -> String {
        let list = |lead: &str, items: &[String]| {
            let lines: String = items.iter().map(|item| format!("\n    {item}")).collect();
            format!("{lead}{}", if items.is_empty() { " none" } else { &lines })
        };
        match self {
            Self::Unreadable { .. } | Self::WrongFormat { .. } | Self::NoModel { .. } => {
                "give a Capella model (.capella, .melodymodeller, .aird), ReqIF (.reqif, .reqifz), a spreadsheet \
                 (.csv, .xlsx), StrictDoc's .sdoc files or a needs.json"
                    .into()
            }
            Self::TooLarge { .. } | Self::TooDeep { .. } => "export a smaller part".into(),
            Self::Encoding { help, .. } => (*help).into(),
            Self::Malformed { .. } | Self::Archive { .. } | Self::BadFragment { .. } => {
                "mend the file, or export or copy it again".into()
            }
            Self::Entities { .. } => "write out their text, and remove <!DOCTYPE …>".into(),
            Self::SeveralModels { models, .. } => list("name one of them:", models),
            Self::MissingPart { kind: "document", .. } => "its FILE is relative to this document".into(),
            Self::Unknown { known, .. } => list("choose among:", known),
            Self::Columns { option, columns, .. } => list(&format!("name it with {option}; the columns:"), columns),
            Self::MissingPart { .. } => {
                "a model needs its fragments, and its libraries in folders beside its own".into()
            }
            Self::UnknownComponent { known, .. } => list("its components:", known),
            Self::UnknownLayer { known, .. } => list("its layers:", known),
            Self::Inapplicable { option, .. } => format!("leave out {option}"),
            Self::NoText { attributes, .. } => {
                list("name the text with --text-attribute; the attributes:", attributes)
            }
            Self::NothingSelected { contents, .. } => list("what it has:", contents),
        }
    }
}

impl From<ImportError> for Diagnostic {
    fn from(error: ImportError) -> Self {
        Self::error(error.to_string()).help(error.help())
    }
}
