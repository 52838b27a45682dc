//! `.reqifz` archives. Members are read in memory, and attachments not at all.

use std::io::{Cursor, Read};
use std::path::Path;

use zip::ZipArchive;

use super::Document;
use crate::Diagnostic;
use crate::import::ImportError;
use crate::import::xml::{MAX_BYTES, XmlFile};

pub(in crate::import) fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK")
}

/// The documents in an archive, in its order.
pub(in crate::import) fn unpack(
    path: &Path,
    bytes: &[u8],
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Document>, ImportError> {
    let damaged = |error: &dyn std::error::Error| ImportError::Archive {
        path: path.to_owned(),
        reason: error.to_string(),
    };
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(&error))?;
    let names = archive.file_names().map(|name| name.unwrap_or_default().replace('\\', "/"));
    let members: Vec<_> = names.enumerate().filter(|(_, name)| is_document(name)).collect();
    let mut documents = Vec::new();
    let mut room = MAX_BYTES;
    for (index, name) in members {
        let member = archive.by_index(index).map_err(|error| damaged(&error))?;
        let size = member.size();
        room = room.checked_sub(size).ok_or_else(|| ImportError::TooLarge { path: path.into() })?;
        // A member that understates its size is cut one byte after it, and so fails to parse.
        let mut content = Vec::new();
        member.take(size + 1).read_to_end(&mut content).map_err(|error| damaged(&error))?;
        let file = XmlFile::decode(&path.join(name.trim_start_matches('/')), content)?;
        documents.push(Document::read(&file, file.parse()?.root_element(), warnings)?);
    }
    if documents.is_empty() {
        let found = "it is an archive without a .reqif file".to_owned();
        return Err(ImportError::WrongFormat { path: path.to_owned(), found });
    }
    Ok(documents)
}

fn is_document(name: &str) -> bool {
    // The macOS archiver adds a resource fork of the same name.
    name.to_lowercase().ends_with(".reqif") && !name.starts_with("__MACOSX/")
}
