//! The program's own source files that the compiler of one unit could see.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Placer;
use crate::binary::{Die, DieId, Function, Language as UnitLanguage, Unit, is_standard_source};
use crate::source::{Definition, Language, Outline};

/// More files than this are not read for one unit.
const MAX_FILES: usize = 4096;
/// Where the system's headers are, which define none of the program's own names.
const SYSTEM_HEADERS: &str = "/usr/include/";
/// Those of the C standard that do not begin with `std`, for a host without that folder.
const C_HEADERS: &str = "assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp \
                         signal string tgmath threads time uchar wchar wctype";
/// Where Cargo keeps the sources of dependencies.
const DEPENDENCIES: &str = "/registry/src/";

/// A file with the path that it was compiled as.
pub struct Outlined {
    pub path: PathBuf,
    pub outline: Outline,
}

#[derive(Default)]
pub struct Project {
    pub files: Vec<Rc<Outlined>>,
    /// Whether a file that is included with quotes or a folder was not found.
    pub lacks_files: bool,
    /// By name, the lines of the macros that were compiled, if the unit records them.
    compiled_macros: Option<HashMap<Box<[u8]>, Vec<u64>>>,
}

impl Project {
    pub fn definitions<'p>(
        &'p self,
        name: &'p [u8],
    ) -> impl Iterator<Item = (&'p Path, Definition<'p>)> {
        self.files.iter().flat_map(move |file| {
            file.outline.definitions(name).map(|definition| (file.path.as_path(), definition))
        })
    }

    /// The tokens of each macro called `name`. In Rust, a `use … as name` counts as an empty one.
    pub fn macros<'p>(&'p self, name: &'p [u8]) -> impl Iterator<Item = Vec<&'p [u8]>> {
        self.macro_texts(name).map(|(outline, body)| outline.words(body.clone()).collect())
    }

    fn macro_texts<'p>(
        &'p self,
        name: &'p [u8],
    ) -> impl Iterator<Item = (&'p Outline, &'p Range<usize>)> {
        let all = self.files.iter().map(|file| &file.outline);
        let all = all
            .flat_map(move |outline| outline.macros(name).iter().map(move |body| (outline, body)));
        all.filter(move |(outline, body)| {
            let Some(compiled) = &self.compiled_macros else { return true };
            let [first, last] =
                [body.start, body.end].map(|at| u64::from(outline.text.position(at).line));
            // Line 0 is the command line, and the text in a file is the best guess at what that says.
            compiled
                .get(name)
                .is_some_and(|lines| lines.iter().any(|it| *it == 0 || (first..=last).contains(it)))
        })
    }

    /// Whether the unit records its macros, and none is called `name`.
    pub fn lacks_macro(&self, name: &[u8]) -> bool {
        self.compiled_macros.as_ref().is_some_and(|it| !it.contains_key(name))
    }

    /// Whether a macro called `name` has one of its parameters more than once in its text.
    pub fn repeats_argument(&self, name: &[u8]) -> bool {
        self.macros(name).any(|body| {
            let end = body.iter().position(|it| *it == b")").filter(|_| body[0] == b"(");
            let (parameters, rest) = body.split_at(end.unwrap_or(0));
            let mut names = parameters.iter().filter(|it| !matches!(**it, b"(" | b"," | b"."));
            names.any(|name| rest.iter().filter(|it| *it == name).count() > 1)
        })
    }

    /// Adds the words that a macro called `name` may put in its place, other than its parameters.
    pub fn expand<'p>(&'p self, name: &'p [u8], words: &mut HashSet<&'p [u8]>) {
        let mut pending = vec![name];
        while let Some(name) = pending.pop() {
            for (outline, range) in self.macro_texts(name) {
                let body: Vec<_> = outline.words(range.clone()).collect();
                let has_list = outline.text.bytes().get(range.start) == Some(&b'(');
                let end = body.iter().position(|word| *word == b")").filter(|_| has_list);
                let (parameters, rest) = body.split_at(end.unwrap_or(0));
                pending.extend(
                    rest.iter().filter(|it| !parameters.contains(it) && words.insert(**it)),
                );
            }
        }
    }
}

pub fn language_of(unit: Unit<'_>) -> Option<Language> {
    match unit.language() {
        UnitLanguage::C => Some(Language::C),
        UnitLanguage::Cpp => Some(Language::Cpp),
        UnitLanguage::Rust => Some(Language::Rust),
        UnitLanguage::Other => None,
    }
}

impl Placer {
    /// The files around the source of `function`. In Rust, these are the modules of its crate and
    /// of all that are not Cargo's dependencies.
    pub(super) fn project(&self, function: Die<'_>) -> Rc<Project> {
        let unit = function.origin().unit();
        let key = unit.crate_file().map_or(Key::Unit(unit.root().id()), Key::Crate);
        let read =
            || Rc::new(language_of(unit).map(|it| self.read_project(unit, it)).unwrap_or_default());
        Rc::clone(self.projects.borrow_mut().entry(key).or_insert_with(read))
    }

    /// The source of `function` in `project`.
    pub(super) fn definition<'p>(
        &self,
        project: &'p Project,
        function: Die<'_>,
    ) -> Option<Definition<'p>> {
        let at = function.declared_at()?;
        let file = project.files.iter().find(|file| file.path == at.file.path)?;
        let name = super::host::plain_name(function).trim_start_matches('~');
        file.outline.definitions(name.as_bytes()).find(|it| it.lines().contains(&at.line))
    }

    /// Whether one of `words` stands before the function's name, itself or in a macro. `None` without its source.
    pub(super) fn has_attribute(&self, function: Die<'_>, words: &[&[u8]]) -> Option<bool> {
        let project = self.project(function);
        let is_wanted = |word: &[u8]| words.contains(&word);
        let stands_for =
            |word: &[u8]| project.macros(word).any(|body| body.into_iter().any(is_wanted));
        Some(
            self.definition(&project, function)?
                .head()
                .any(|word| is_wanted(word) || stands_for(word)),
        )
    }

    /// The out-of-line and inlined copies of a definition.
    pub(super) fn copies_of(&self, path: &Path, definition: &Definition<'_>) -> Vec<Function> {
        let (mut copies, lines) = (
            self.binary.functions_called(&String::from_utf8_lossy(definition.name())),
            definition.lines(),
        );
        copies.retain(|copy| {
            copy.declared_at
                .as_ref()
                .is_some_and(|at| at.file.path == path && lines.contains(&at.line))
        });
        copies
    }

    pub(super) fn outlined(&self, path: &Path, language: Language) -> Option<Rc<Outlined>> {
        let read = || {
            let outline = Outline::new(self.sources.text(path).ok()?, language);
            Some(Rc::new(Outlined { path: path.to_owned(), outline }))
        };
        self.outlines.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()
    }

    fn read_project(&self, unit: Unit<'_>, language: Language) -> Project {
        let is_own =
            |path: &PathBuf| !is_standard_source(path) && !path.starts_with(SYSTEM_HEADERS);
        let listed = unit.source_files().into_iter().map(|file| file.path.clone());
        let mut pending: Vec<PathBuf> = listed.filter(is_own).collect();
        if language == Language::Rust {
            let is_dependency = |path: &PathBuf| path.to_string_lossy().contains(DEPENDENCIES);
            pending.retain(|path| !is_dependency(path));
            let crates = self.binary.crate_files().into_iter();
            pending.extend(
                crates.filter(|it| !is_dependency(it)).chain(unit.crate_file()).filter(is_own),
            );
        }
        // The folders that the compiler searched are not recorded, but lie around those of its files.
        let folders: BTreeSet<PathBuf> = pending
            .iter()
            .flat_map(|path| path.ancestors().skip(1).take(3))
            .map(Into::into)
            .collect();
        let compiled_macros = compiled_macros(unit);
        // A unit that records its macros also lists each file that it included.
        let listed =
            compiled_macros.is_some().then(|| pending.iter().collect::<HashSet<_>>().len());
        let (mut project, mut seen) =
            (Project { compiled_macros, ..Project::default() }, HashSet::new());
        while let Some(path) = pending.pop().filter(|_| project.files.len() < MAX_FILES) {
            let Some(file) =
                seen.insert(path.clone()).then(|| self.outlined(&path, language)).flatten()
            else {
                continue;
            };
            for name in file.outline.includes.iter().filter(|_| listed.is_none()) {
                let beside = path.with_file_name("");
                let places: Vec<PathBuf> = match language {
                    Language::Rust => [path.with_extension(""), beside]
                        .iter()
                        .flat_map(|it| {
                            [it.join(format!("{name}.rs")), it.join(name).join("mod.rs")]
                        })
                        .collect(),
                    _ => [&beside].into_iter().chain(&folders).map(|it| it.join(name)).collect(),
                };
                let as_compiled = |place: &PathBuf| {
                    self.binary.source_path(&[place.as_os_str().as_encoded_bytes()])
                };
                match places.iter().find(|place| self.sources.path(place).is_file()) {
                    Some(found) => pending.push(as_compiled(found)),
                    None => project.lacks_files |= may_be_own_header(name),
                }
            }
            project.files.push(file);
        }
        project.lacks_files |=
            !pending.is_empty() || listed.is_some_and(|it| it > project.files.len());
        project
    }
}

fn compiled_macros(unit: Unit<'_>) -> Option<HashMap<Box<[u8]>, Vec<u64>>> {
    let mut lines = HashMap::<_, Vec<_>>::new();
    for (line, text) in unit.macros()? {
        let name = text.split(|it| matches!(it, b' ' | b'(')).next()?;
        lines.entry(name.into()).or_default().push(line);
    }
    Some(lines)
}

/// What has a project of its own.
#[derive(PartialEq, Eq, Hash)]
pub enum Key {
    Unit(DieId),
    Crate(PathBuf),
}

fn may_be_own_header(name: &str) -> bool {
    name.contains('.')
        && !name.starts_with("std")
        && !name.starts_with("sys/")
        && !name.strip_suffix(".h").is_some_and(|name| C_HEADERS.split(' ').any(|it| it == name))
        && !Path::new(SYSTEM_HEADERS).join(name).exists()
}
