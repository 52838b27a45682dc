//! The paths of source files, as a compiler on any host records them.
//!
//! They are kept with `/` between their names on every host. A path with a drive letter or a network
//! share is a *Windows path*, in which letter case does not count: `c:\Rover\inc\..\Main.c` becomes
//! `C:/Rover/Main.c`, and is the same file as `C:/rover/main.c`. It may not count in another path
//! either, as on a Mac, so there it counts only if this machine's files show that it does.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bstr::{ByteSlice, ByteVec};

use super::Binary;

/// The spelling that stands for each path of a binary, by its lower case.
pub(super) type Spellings = RefCell<HashMap<String, PathBuf>>;

/// A path without `.`, and without each `..` that follows a name.
#[derive(Clone, Default)]
struct Parsed<'a> {
    root: Root,
    names: Vec<&'a [u8]>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Root {
    #[default]
    Relative,
    Slash,
    /// In upper case.
    Drive(u8),
    /// `\\server\share`, whose server is the first name.
    Network,
}

impl<'a> Parsed<'a> {
    fn of(path: &'a Path) -> Self {
        Self::default().join(bytes(path))
    }

    fn join(mut self, path: &'a [u8]) -> Self {
        let (root, rest) = match path.strip_prefix(br"\\?\").unwrap_or(path) {
            [drive, b':', rest @ ..]
                if drive.is_ascii_alphabetic() && matches!(rest, [] | [b'/' | b'\\', ..]) =>
            {
                (Root::Drive(drive.to_ascii_uppercase()), rest)
            }
            [b'\\', b'\\', rest @ ..] => (Root::Network, rest),
            // Elsewhere that is only the root, written twice.
            [b'/', b'/', rest @ ..] if cfg!(windows) => (Root::Network, rest),
            [b'/' | b'\\', rest @ ..] => (Root::Slash, rest),
            rest => (Root::Relative, rest),
        };
        if root != Root::Relative {
            self = Self { root, names: Vec::new() };
        }
        for name in rest.split(|byte| matches!(byte, b'/' | b'\\')) {
            match name {
                b"" | b"." => {}
                b".." if self.names.last().is_some_and(|last| last != b"..") => {
                    _ = self.names.pop()
                }
                name => self.names.push(name),
            }
        }
        self
    }

    fn is_windows(&self) -> bool {
        matches!(self.root, Root::Drive(_) | Root::Network)
    }

    fn has_names(&self, own: Option<&[&[u8]]>, others: &[&[u8]]) -> bool {
        let is_same = |(own, other): (&&[u8], &&[u8])| {
            own == other
                || lower_case(own) == lower_case(other)
                    && (self.is_windows() || !self.to_path().exists())
        };
        own.is_some_and(|own| own.len() == others.len() && own.iter().zip(others).all(is_same))
    }

    fn to_path(&self) -> PathBuf {
        let mut path = match self.root {
            Root::Relative => Vec::new(),
            Root::Slash => b"/".to_vec(),
            Root::Drive(letter) => vec![letter, b':', b'/'],
            Root::Network => br"\\".to_vec(),
        };
        path.extend(self.names.join(&b'/'));
        path.into_path_buf_lossy()
    }
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

fn lower_case(name: &[u8]) -> String {
    name.to_str_lossy().to_lowercase()
}

/// What follows the last `/` or `\`.
pub fn last_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether the source file at `path` is one that a user means by the end of a path.
pub fn path_ends_with(path: &Path, suffix: &str) -> bool {
    if suffix.is_empty() {
        return true;
    }
    let (path, mut suffix) = (Parsed::of(path), Parsed::of(Path::new(suffix)));
    suffix.names.retain(|name| name != b"..");
    let start = match suffix.root {
        Root::Relative => path.names.len().checked_sub(suffix.names.len()),
        root => (root == path.root).then_some(0),
    };
    path.has_names(start.and_then(|start| path.names.get(start..)), &suffix.names)
}

/// Whether the compiler that recorded `path` ran on Windows.
pub fn is_windows_path(path: &Path) -> bool {
    Parsed::of(path).is_windows()
}

/// The file of this machine that Windows would open for `path`, if exactly one fits.
pub fn find_as_on_windows(path: &Path) -> Option<PathBuf> {
    if cfg!(windows) || path.exists() {
        return path.exists().then(|| path.to_owned());
    }
    let mut found = PathBuf::new();
    for name in bytes(path).replace(b"\\", b"/").to_path().ok()? {
        if found.join(name).exists() {
            found.push(name);
            continue;
        }
        let wanted = lower_case(name.as_encoded_bytes());
        let names = found.join(".").read_dir().ok()?.flatten().map(|entry| entry.file_name());
        let mut fitting = names.filter(|name| lower_case(name.as_encoded_bytes()) == wanted);
        found.push(fitting.next().filter(|_| fitting.next().is_none())?);
    }
    Some(found)
}

impl Binary {
    /// The path of a source file, each of whose `parts` is relative to those before it or absolute.
    /// A file gets the same spelling each time, so that `==` holds for it.
    pub(crate) fn source_path(&self, parts: &[&[u8]]) -> PathBuf {
        let parsed = parts.iter().fold(Parsed::default(), |path, part| path.join(part));
        let path = parsed.to_path();
        // On Unix a backslash can be part of a name, however seldom it is.
        let has_backslash =
            cfg!(unix) && !parsed.is_windows() && parts.iter().any(|part| part.contains(&b'\\'));
        let literal = || parts.iter().map(|part| part.to_path_lossy()).collect::<PathBuf>();
        let literal = has_backslash
            .then(literal)
            .and_then(|path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)));
        let path = literal.filter(|path| path.exists()).unwrap_or(path);
        let mut spellings = self.spellings.borrow_mut();
        let first = spellings.entry(lower_case(bytes(&path))).or_insert_with(|| path.clone());
        let is_another = || std::fs::read(&path).ok() != std::fs::read(&*first).ok();
        if *first == path || is_another() { path } else { first.clone() }
    }
}

/// Where the sources are now: pairs of a folder as it was compiled and a folder of this machine.
#[derive(Clone, Default)]
pub struct SourceMap(Vec<(PathBuf, PathBuf)>);

impl SourceMap {
    /// Of the pairs that fit a file, the longest that leads to one counts.
    pub fn new(pairs: &[(PathBuf, PathBuf)]) -> Self {
        let mut pairs = pairs.to_vec();
        pairs.sort_by_key(|(old, _)| {
            let old = Parsed::of(old);
            std::cmp::Reverse((old.names.len(), old.root != Root::Relative))
        });
        Self(pairs)
    }

    /// Where to read the file that was compiled as `compiled`.
    pub fn locate(&self, compiled: &Path) -> PathBuf {
        let path = Parsed::of(compiled);
        let moved = |(old, new): &(PathBuf, PathBuf)| {
            let old = Parsed::of(old);
            let (head, rest) = path.names.split_at_checked(old.names.len())?;
            (old.root == path.root && path.has_names(Some(head), &old.names))
                .then(|| new.join(rest.join(&b'/').into_path_buf_lossy()))
        };
        let existing = |place: PathBuf| find_as_on_windows(&place);
        let places = || self.0.iter().filter_map(moved);
        places().find_map(existing).or_else(|| places().next()).unwrap_or_else(|| compiled.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_joined_as_the_compilers_host_would() {
        for (parts, expected) in [
            (["/work/build", "../src", "./a.c"], "/work/src/a.c"),
            (["/work", "/usr/include", "stdio.h"], "/usr/include/stdio.h"),
            ([".", "..", "a.c"], "../a.c"),
            ([r"c:\Rover\Debug", r"..\Core/Src", "main.c"], "C:/Rover/Core/Src/main.c"),
            ([r"C:\Rover", "d:/sdk", r"hal\gpio.c"], "D:/sdk/hal/gpio.c"),
            ([r"\\?\C:\Rover", "", "a.c"], "C:/Rover/a.c"),
            ([r"\\files\rover", "src", "a.c"], r"\\files/rover/src/a.c"),
            ([r"C:\Rover", r"/rustc/1a\library\core", "lib.rs"], "/rustc/1a/library/core/lib.rs"),
        ] {
            let path = parts.iter().fold(Parsed::default(), |path, it| path.join(it.as_bytes()));
            assert_eq!(path.to_path().to_str(), Some(expected));
        }
    }

    #[test]
    fn letter_case_counts_only_for_a_file_of_this_machine() {
        for (path, suffix, fits) in [
            ("C:/Über/Src/Motor.c", r"über\src\MOTOR.C", true),
            ("C:/Rover/Motor.c", r"c:\rover\motor.c", true),
            ("C:/Rover/Motor.c", r"d:\rover\motor.c", false),
            ("C:/Rover/Motor.c", "otor.c", false),
            ("/rover/src/Motor.c", r"..\src\Motor.c", true),
            ("//nas/rover/Motor.c", "motor.c", true),
            (concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"), "cargo.toml", cfg!(windows)),
            ("/rover/src/Motor.c", "/src/Motor.c", false),
        ] {
            assert_eq!(path_ends_with(Path::new(path), suffix), fits, "{path} {suffix}");
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_windows_path_is_found_in_any_case_unless_two_files_fit() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        std::fs::create_dir(at("src")).unwrap();
        for name in ["src/motor.c", "src/twin.c", "src/TWIN.c"] {
            std::fs::write(at(name), "").unwrap();
        }
        let map = SourceMap::new(&[(r"c:\ROVER\".into(), at("")), ("/rover".into(), at(""))]);
        assert_eq!(map.locate(Path::new("C:/Rover/Src/Motor.C")), at("src/motor.c"));
        assert!(!map.locate(Path::new("C:/Rover/Src/Twin.c")).exists());
        assert_eq!(map.locate(Path::new("/rover/Src/Motor.C")), at("src/motor.c"));
    }
}
