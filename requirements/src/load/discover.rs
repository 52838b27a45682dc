use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Diagnostic;

const SUFFIX: &str = ".req.toml";

/// The files that `paths` name, each once. Those of a folder are in the order of their paths.
pub(super) fn files(paths: &[PathBuf], diagnostics: &mut Vec<Diagnostic>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let found = search(path, diagnostics);
        if found.is_empty() {
            diagnostics.push(
                Diagnostic::error(format!("no *{SUFFIX} file in or below `{}`", path.display()))
                    .help("name a requirement file, or a folder that holds some, with `-r PATH`"),
            );
        }
        files.extend(found);
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(identity(file)));
    files
}

fn identity(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// Passes over what is hidden, and over build folders, which may hold copies.
fn search(root: &Path, diagnostics: &mut Vec<Diagnostic>) -> Vec<PathBuf> {
    let (mut found, mut folders, mut seen) = (Vec::new(), vec![root.to_owned()], HashSet::new());
    while let Some(folder) = folders.pop() {
        if !seen.insert(identity(&folder)) {
            continue;
        }
        let entries = match fs::read_dir(&folder).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Ok(entries) => entries,
            Err(error) => {
                diagnostics.push(
                    Diagnostic::warning(format!("cannot search the folder: {error}"))
                        .in_file(&folder),
                );
                continue;
            }
        };
        for entry in entries {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_lowercase());
            if name.starts_with('.') {
                continue;
            }
            if path.is_dir() {
                folders.extend((!path.join("CACHEDIR.TAG").exists()).then_some(path));
            } else if name.ends_with(SUFFIX) {
                found.push(path.strip_prefix(".").unwrap_or(&path).to_owned());
            }
        }
    }
    found.sort();
    found
}
