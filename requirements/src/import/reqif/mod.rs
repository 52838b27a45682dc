//! ReqIF documents and archives.

mod document;
mod items;

use super::ImportError;
use super::archive::Archive;
use crate::Diagnostic;
pub(super) use document::Document;
pub(super) use items::items;

/// The documents in a `.reqifz` archive, in its order.
pub(super) fn unpack(
    mut archive: Archive,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Document>, ImportError> {
    // The macOS archiver adds a resource fork of the same name.
    let is_document =
        |name: &&str| name.to_lowercase().ends_with(".reqif") && !name.starts_with("__MACOSX/");
    let names: Vec<_> = archive.names().filter(is_document).map(str::to_owned).collect();
    let read = |name: String| {
        let file = archive.xml(&name)?;
        Document::read(&file, file.parse()?.root_element(), warnings)
    };
    names.into_iter().map(read).collect()
}
