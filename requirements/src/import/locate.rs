//! Finds the model file that a path stands for.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::error::ImportError;
use super::{Format, strictdoc};

const CAPELLA: &[&str] = &["capella", "melodymodeller"];
const REQIF: &[&str] = &["reqif", "reqifz"];
const FRAGMENTS: &[&str] = &["capellafragment", "melodyfragment"];
const STRICTDOC: &[&str] = &["sdoc"];
const CSV: &[&str] = &["csv", "tsv", "txt"];
const WORKBOOKS: &[&str] = &["xlsx", "xlsm"];
const OTHER_WORKBOOKS: &[&str] = &["xls", "xlsb", "ods", "numbers"];
/// Files of a Capella project that stand for its model.
const COMPANIONS: &[&str] = &["aird", "afm"];
/// A folder may be a project, a workspace of projects, or a checkout that holds one.
const SEARCH_DEPTH: usize = 3;

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Whether the name of `path` is that of a model or of a file that stands for one.
pub fn is_model(path: &Path) -> bool {
    let all = [CAPELLA, REQIF, COMPANIONS, STRICTDOC, &CSV[..2], WORKBOOKS, OTHER_WORKBOOKS];
    all.iter().any(|extensions| has_extension(path, extensions))
}

/// Whether a folder can stand for the file at `path`, or a model can need it.
pub fn is_part_of_model(path: &Path) -> bool {
    let all = [CAPELLA, REQIF, COMPANIONS, FRAGMENTS, STRICTDOC];
    all.iter().any(|extensions| has_extension(path, extensions))
}

/// The format of a model that is neither XML nor an archive.
pub(super) fn text_format(path: &Path) -> Result<Option<Format>, ImportError> {
    if has_extension(path, OTHER_WORKBOOKS) {
        let found = "save it as .xlsx or .csv first".to_owned();
        return Err(ImportError::WrongFormat { path: path.to_owned(), found });
    }
    let formats = [(STRICTDOC, Format::StrictDoc), (CSV, Format::Csv), (&["json"], Format::Needs)];
    let named = formats.into_iter().find(|(extensions, _)| has_extension(path, extensions));
    Ok(if path.is_dir() { Some(Format::StrictDoc) } else { named.map(|(_, format)| format) })
}

/// Whether there is a model in `folder`, or several.
pub fn holds_model(folder: &Path) -> bool {
    !matches!(only_model(folder), Err(ImportError::NoModel { .. }))
}

/// The model file itself, given that file, its `.aird` or its folder. A folder of StrictDoc's documents is itself the model.
pub(super) fn model_file(path: &Path) -> Result<PathBuf, ImportError> {
    let metadata = fs::metadata(path)
        .map_err(|source| ImportError::Unreadable { path: path.to_owned(), source })?;
    if metadata.is_dir() {
        return only_model(path);
    }
    if !has_extension(path, COMPANIONS) {
        return Ok(path.to_owned());
    }
    let namesake = CAPELLA.iter().map(|ending| path.with_extension(ending)).find(|it| it.is_file());
    namesake.map_or_else(|| only_model(folder_of(path)), Ok)
}

/// The folder that holds `file`, which is `.` for a bare name.
pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// What a folder holds, sorted and without hidden entries. An unreadable folder holds nothing.
pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn only_model(folder: &Path) -> Result<PathBuf, ImportError> {
    let mut level = vec![folder.to_owned()];
    for _ in 0..SEARCH_DEPTH {
        let (folders, mut models): (Vec<_>, Vec<_>) =
            level.iter().flat_map(|folder| entries(folder)).partition(|path| path.is_dir());
        let has_documents = models.iter().any(|path| has_extension(path, STRICTDOC));
        let has_capella = models.iter().any(|path| has_extension(path, CAPELLA));
        models.retain(|path| has_extension(path, if has_capella { CAPELLA } else { REQIF }));
        if !models.iter().all(|path| is_library(path)) {
            models.retain(|path| !is_library(path));
        }
        match models.as_slice() {
            [] if has_documents => break,
            [] => level = folders,
            [model] => return Ok(model.clone()),
            _ => {
                let models = models.iter().map(|path| path.display().to_string()).collect();
                return Err(ImportError::SeveralModels { folder: folder.to_owned(), models });
            }
        }
    }
    match strictdoc::documents_in(folder).is_empty() {
        true => Err(ImportError::NoModel { folder: folder.to_owned() }),
        false => Ok(folder.to_owned()),
    }
}

fn is_library(path: &Path) -> bool {
    let mut head = Vec::new();
    File::open(path).and_then(|file| file.take(4096).read_to_end(&mut head)).is_ok()
        && String::from_utf8_lossy(&head).contains("capellamodeller:Library")
}
