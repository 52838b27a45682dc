//! Zip archives: `.reqifz` files and workbooks. Members are read in memory, and only those that are asked for.

use std::io::{Cursor, Read};
use std::path::PathBuf;

use indexmap::IndexMap;
use zip::ZipArchive;

use super::ImportError;
use super::xml::{MAX_BYTES, XmlFile};

pub(super) struct Archive {
    path: PathBuf,
    zip: ZipArchive<Cursor<Vec<u8>>>,
    /// The number and the name of each member, by that name in lower case.
    members: IndexMap<String, (usize, String)>,
    /// How many bytes have been unpacked, and how many may be.
    unpacked: u64,
    pub(super) limit: u64,
}

impl Archive {
    pub(super) fn is_one(bytes: &[u8]) -> bool {
        bytes.starts_with(b"PK")
    }

    pub(super) fn open(path: PathBuf, bytes: Vec<u8>) -> Result<Self, ImportError> {
        let zip = ZipArchive::new(Cursor::new(bytes)).map_err(|error| ImportError::Archive {
            path: path.clone(),
            reason: error.to_string(),
        })?;
        let names = zip.file_names().map(|name| {
            name.unwrap_or_default().replace('\\', "/").trim_start_matches('/').to_owned()
        });
        let members =
            names.enumerate().map(|(number, name)| (name.to_lowercase(), (number, name))).collect();
        Ok(Self { path, zip, members, unpacked: 0, limit: MAX_BYTES })
    }

    /// In the archive's order.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.members.values().map(|(_, name)| name.as_str())
    }

    pub(super) fn xml(&mut self, name: &str) -> Result<XmlFile, ImportError> {
        let damaged = |reason: String| ImportError::Archive { path: self.path.clone(), reason };
        let (number, _) = self
            .members
            .get(&name.to_lowercase())
            .ok_or_else(|| damaged(format!("it lacks `{name}`")))?;
        let member = self.zip.by_index(*number).map_err(|error| damaged(error.to_string()))?;
        let size = member.size();
        self.unpacked = self.unpacked.saturating_add(size);
        if self.unpacked > self.limit {
            return Err(ImportError::TooLarge { path: self.path.clone(), limit: self.limit });
        }
        // A member that understates its size is cut one byte after it, and so fails to parse.
        let mut content = Vec::new();
        member
            .take(size + 1)
            .read_to_end(&mut content)
            .map_err(|error| damaged(error.to_string()))?;
        XmlFile::decode(&self.path.join(name), content)
    }
}
