//! The C and C++ sources of a binary, found by the names in its symbol table and by `#include`.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use reqprobe_probes::binary::{Binary, last_name};

use super::folder::Folder;

/// The names of the files that it was compiled from, without the C library's start-up code.
pub(crate) fn compiled_files(binary: &Binary) -> Vec<&str> {
    let is_start_up = |name: &str| {
        name.starts_with("crt") && name.ends_with(".o")
            || ["", "Scrt1.o", "crtstuff.c", "crtbegin.c", "abi-note.c", "elf-init.c"]
                .contains(&name)
    };
    binary.compiled_files().filter(|name| !is_start_up(name)).collect()
}

/// Whether the compiler is given such a file, where it only includes any other.
pub(crate) fn is_translation_unit(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ["c", "cc", "cpp", "cxx", "c++"].iter().any(|known| ending.eq_ignore_ascii_case(known))
}

/// Those of its [`compiled_files`] that are of C or C++, and that no debug information describes.
pub(crate) fn undescribed_files(binary: &Binary) -> Vec<&str> {
    let mut files = compiled_files(binary);
    files.retain(|name| is_translation_unit(Path::new(name)));
    if !files.is_empty() && binary.require_debug_info().is_ok() {
        let names = binary.units().filter_map(|unit| unit.root().name());
        let described: HashSet<_> = names.map(last_name).collect();
        files.retain(|name| !described.contains(name));
    }
    files
}

/// The files in `folder` that have one of the `names` or that those include, and whether all were found.
pub(crate) fn with_headers(names: &[&str], folder: &Folder) -> (BTreeSet<PathBuf>, bool) {
    let named = names.iter().map(|&name| (name.to_owned(), true));
    let (mut found, mut pending): (_, Vec<_>) = (BTreeSet::new(), named.collect());
    let mut are_all = !pending.is_empty();
    while let Some((name, is_own)) = pending.pop() {
        let paths = folder.namesakes(&name);
        are_all &= !is_own || !paths.is_empty() || Path::new("/usr/include").join(&name).is_file();
        for path in paths.into_iter().filter(|path| found.insert(path.clone())) {
            let bytes = fs::read(path).inspect_err(|_| are_all = false).unwrap_or_default();
            pending.extend(String::from_utf8_lossy(&bytes).lines().filter_map(included));
        }
    }
    (found, are_all)
}

/// What an `#include` names, and whether that stands in quotes.
pub(crate) fn included(line: &str) -> Option<(String, bool)> {
    let directive = line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix('#')?;
    let rest = directive.trim_start().strip_prefix("include")?.trim_start();
    Some((rest.split(['"', '<', '>']).nth(1)?.to_owned(), rest.starts_with('"')))
}
