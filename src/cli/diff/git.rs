//! The requirement files, models and saved runs of a git revision, copied to a temporary folder.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use reqprobe_requirements::{Diagnostic, import};
use tempfile::TempDir;

/// The files that a comparison may read, as they were in one revision.
pub(super) struct Revision {
    folder: TempDir,
    /// The root of the working tree.
    top: PathBuf,
    tree: String,
}

impl Revision {
    pub(super) fn find(name: &str) -> Result<Self, String> {
        let top = git(Path::new("."), &["rev-parse", "--show-toplevel"])?;
        let top = top.trim_ascii_end().to_path_lossy().into_owned();
        let tree =
            git(&top, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{tree}}")])?;
        let tree = String::from_utf8_lossy(tree.trim_ascii_end()).into_owned();
        Ok(Self { folder: TempDir::new().map_err(|error| error.to_string())?, top, tree })
    }

    /// A path as git reads it after `REVISION:`: from the root, unless it begins with a dot.
    pub(super) fn working_path(&self, path: &Path) -> PathBuf {
        let is_relative = path.starts_with(".") || path.starts_with("..");
        if is_relative { path.to_owned() } else { self.top.join(path) }
    }

    /// Copies what `path` in the working tree needs, and returns the copy's path if it was there.
    pub(super) fn extract(&self, path: &Path) -> Result<Option<PathBuf>, Diagnostic> {
        let failed =
            |reason| Diagnostic::error(format!("cannot read {}: {reason}", path.display()));
        let wanted = self
            .in_repository(path)
            .ok_or_else(|| failed("it is outside the repository".into()))?;
        let listing = git(&self.top, &["ls-tree", "-r", "-z", &self.tree]).map_err(failed)?;
        let files: Vec<_> = listing.split(|byte| *byte == 0).filter_map(regular_file).collect();
        let inside = || files.iter().filter(|(_, file)| file.starts_with(&wanted));
        let has_requirements = inside().any(|(_, file)| is_requirement_file(file));
        // A model's fragments and libraries may lie anywhere.
        let needs_models =
            !has_requirements && inside().any(|(_, file)| import::is_part_of_model(file));
        for (blob, file) in &files {
            let needed = *file == wanted
                || (file.starts_with(&wanted) && is_requirement_file(file))
                || (needs_models && import::is_part_of_model(file));
            if needed {
                let content = git(&self.top, &["cat-file", "blob", blob]).map_err(failed)?;
                let copy = self.folder.path().join(file);
                fs::create_dir_all(copy.parent().unwrap_or(&copy))
                    .and_then(|()| fs::write(&copy, content))
                    .map_err(|error| failed(error.to_string()))?;
            }
        }
        let found = has_requirements || needs_models || inside().any(|(_, file)| *file == wanted);
        Ok(found.then(|| self.folder.path().join(wanted)))
    }

    /// Names the copies in a diagnostic as git would: `REVISION:PATH`.
    pub(super) fn relabel(&self, name: &str, mut diagnostic: Diagnostic) -> Diagnostic {
        let (folder, label) =
            (self.folder.path().join("").display().to_string(), format!("{name}:"));
        diagnostic.message = diagnostic.message.replace(&folder, &label);
        if let Some(place) = &mut diagnostic.place {
            place.file = place.file.replace(&folder, &label);
        }
        diagnostic
    }

    /// The way to `path` from the root. It need not exist any more.
    fn in_repository(&self, path: &Path) -> Option<PathBuf> {
        let mut absolute = PathBuf::new();
        for component in std::path::absolute(path).ok()?.components() {
            match component {
                Component::ParentDir => drop(absolute.pop()),
                other => absolute.push(other),
            }
        }
        let real = dunce::canonicalize(&absolute).unwrap_or(absolute);
        Some(real.strip_prefix(&self.top).ok()?.to_owned())
    }
}

/// The blob and the path in a line of `git ls-tree`, unless it is a link or leads outside.
fn regular_file(line: &[u8]) -> Option<(&str, &Path)> {
    let (entry, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
    let path = path.get(1..)?.to_path().ok()?;
    let (mode, blob) = str::from_utf8(entry).ok()?.split_once(" blob ")?;
    let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    (mode.starts_with("100") && stays_inside).then_some((blob, path))
}

fn is_requirement_file(path: &Path) -> bool {
    path.to_string_lossy().to_lowercase().ends_with(".req.toml")
}

/// What git prints, or its complaint.
fn git(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, String> {
    let output =
        Command::new("git").args(arguments).current_dir(folder).stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("cannot run git: {error}"))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(String::from_utf8_lossy(&output.stderr).trim().replace("fatal: ", "git: "))
}
