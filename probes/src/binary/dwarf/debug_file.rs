//! Finds the files that hold debug information apart from the binary.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use object::{Object, ObjectSection};

use crate::binary::elf::hex;
use crate::binary::{Binary, NoDebugInfo};

const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";
/// More folders laid out like the system's, separated by colons.
const DEBUG_FOLDERS_VARIABLE: &str = "REQPROBE_DEBUG_PATH";

/// Where a binary's DWARF is.
pub(in crate::binary) enum DebugFile {
    Itself,
    Separate(Box<Companion>),
    Absent(NoDebugInfo),
}

/// A file that belongs to the binary.
pub(in crate::binary) struct Companion {
    pub path: PathBuf,
    pub file: object::File<'static>,
}

fn has_dwarf(file: &object::File<'_>) -> bool {
    file.section_by_name(".debug_info")
        .and_then(|section| section.file_range())
        .is_some_and(|(_, size)| size > 0)
}

fn debug_folders() -> Vec<PathBuf> {
    let chosen = std::env::var_os(DEBUG_FOLDERS_VARIABLE);
    chosen.iter().flat_map(std::env::split_paths).chain([SYSTEM_DEBUG_FOLDER.into()]).collect()
}

fn paths_by_build_id(id: &[u8]) -> Vec<PathBuf> {
    let Some((first, rest)) = id.split_at_checked(1) else { return Vec::new() };
    let name = format!(".build-id/{}/{}.debug", hex(first), hex(rest));
    debug_folders().iter().map(|folder| folder.join(&name)).collect()
}

/// Empty on Windows for bytes that are no UTF-8, which name no file there.
pub(super) fn as_path(bytes: &[u8]) -> &Path {
    bytes.to_path().unwrap_or(Path::new(""))
}

impl Binary {
    pub(super) fn debug_file(&self) -> &DebugFile {
        self.debug_file.get_or_init(|| match has_dwarf(&self.file) {
            true => DebugFile::Itself,
            false => self
                .find_debug_file()
                .map_or_else(DebugFile::Absent, |found| DebugFile::Separate(found.into())),
        })
    }

    /// The file with the debug sections: a separate one, or else the binary itself.
    pub(in crate::binary) fn debug_object(&self) -> &object::File<'static> {
        match self.debug_file() {
            DebugFile::Separate(companion) => &companion.file,
            DebugFile::Itself | DebugFile::Absent(_) => &self.file,
        }
    }

    fn find_debug_file(&self) -> Result<Companion, NoDebugInfo> {
        let build_id = self.file.build_id().ok().flatten();
        let link = self.file.gnu_debuglink().ok().flatten();
        let mut places = Vec::new();
        if let Some((name, _)) = link {
            let (name, real_path) = (as_path(name), self.real_path());
            let folder = real_path.parent().unwrap_or(Path::new("/"));
            let mirrored = folder.strip_prefix("/").unwrap_or(folder);
            places.extend([folder.join(name), folder.join(".debug").join(name)]);
            places.extend(debug_folders().iter().map(|root| root.join(mirrored).join(name)));
            places.retain(|place| *place != real_path);
        }
        places.extend(build_id.map(paths_by_build_id).unwrap_or_default());

        let name = link.map(|(name, _)| String::from_utf8_lossy(name)).unwrap_or_default();
        let found = self.find_companion(&name, places, |file, bytes| {
            has_dwarf(file)
                && match (build_id, file.build_id().ok().flatten()) {
                    (Some(wanted), Some(found)) => wanted == found,
                    _ => link.is_some_and(|(_, checksum)| crc32fast::hash(bytes) == checksum),
                }
        });
        found.map_err(|problem| match problem {
            NoDebugInfo::FileMissing { path, .. } if link.is_none() => {
                match self.file.symbol_table() {
                    Some(_) => NoDebugInfo::NotBuiltIn { path },
                    None => NoDebugInfo::Stripped { path },
                }
            }
            problem => problem,
        })
    }

    /// The file into which `dwz` moved what several binaries share.
    pub(super) fn find_supplement(&self) -> Result<Option<Companion>, NoDebugInfo> {
        let Ok(Some((name, id))) = self.debug_object().gnu_debugaltlink() else { return Ok(None) };
        let holder = match self.debug_file() {
            DebugFile::Separate(companion) => companion.path.canonicalize().unwrap_or_default(),
            DebugFile::Itself | DebugFile::Absent(_) => self.real_path(),
        };
        let mut places = vec![holder.with_file_name("").join(as_path(name))];
        places.extend(paths_by_build_id(id));
        let belongs =
            |file: &object::File<'static>, _: &[u8]| file.build_id().ok().flatten() == Some(id);
        self.find_companion(&String::from_utf8_lossy(name), places, belongs).map(Some)
    }

    /// The first file among `places` that `belongs` to this build.
    pub(super) fn find_companion(
        &self,
        name: &str,
        mut places: Vec<PathBuf>,
        mut belongs: impl FnMut(&object::File<'static>, &[u8]) -> bool,
    ) -> Result<Companion, NoDebugInfo> {
        places.dedup();
        let mut mismatched = None;
        for place in &places {
            let Ok(bytes) = self.storage.map(place) else { continue };
            match object::File::parse(bytes) {
                Ok(file) if belongs(&file, bytes) => {
                    return Ok(Companion { path: place.clone(), file });
                }
                _ => mismatched = mismatched.or(Some(place.clone())),
            }
        }
        let path = self.path.clone();
        Err(match mismatched {
            Some(found) => NoDebugInfo::FileMismatched { path, found },
            None => NoDebugInfo::FileMissing { path, name: name.to_owned(), searched: places },
        })
    }
}
