//! Tells which of a binary's functions share a source file, and finds that file.
//!
//! A build that maps its folder to `.` leaves relative paths, and two sources may then have the same.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use reqprobe_probes::binary::SourceFile;
use reqprobe_probes::placement::CodeMap;
use reqprobe_requirements::report::{FileCoverage, is_declared_in};

use crate::bind::Image;

/// A file as one unit knows it.
type Key = (*const SourceFile, Rc<str>);

pub(super) struct Source {
    pub compiled_as: PathBuf,
    text: Option<Rc<str>>,
    /// Its report without the text, and without what has run.
    pub blank: FileCoverage,
}

pub(super) struct Sources {
    pub all: Vec<Source>,
    indices: HashMap<Key, usize>,
}

/// What one or more units have of one path. Of an absolute path, only the keys matter.
struct Part<'a> {
    file: &'a Rc<SourceFile>,
    keys: HashSet<Key>,
    is_main_file: bool,
    functions: HashSet<(&'a str, u32)>,
    lines: HashSet<u32>,
}

impl Part<'_> {
    fn may_be_same(&self, other: &Self) -> bool {
        match self.file.md5.zip(other.file.md5) {
            Some((own, other)) => own == other,
            None if self.is_main_file && other.is_main_file => false,
            None => {
                !self.functions.is_disjoint(&other.functions)
                    || self.lines.is_disjoint(&other.lines)
            }
        }
    }

    /// The file and the text that it was compiled from, if that lies near the binary or the working folder.
    fn find(&self, image: &Image) -> Option<(PathBuf, String)> {
        let mapped = image.placer.source_path(&self.file.path);
        let near = image.binary.path().canonicalize().ok().filter(|_| mapped == self.file.path);
        let folders = near.iter().flat_map(|binary| binary.ancestors().skip(1));
        folders.chain([Path::new("")]).find_map(|folder| {
            let path = folder.join(&mapped).canonicalize().ok()?;
            let text = image
                .placer
                .compiled_text(&Rc::new(SourceFile { path: path.clone(), ..**self.file }))?;
            let lines: Vec<_> = text.lines().collect();
            let fitting =
                self.functions.iter().filter(|(name, line)| is_declared_in(&lines, name, *line));
            let fits = 2 * fitting.count() >= self.functions.len()
                && self.lines.iter().all(|&line| line as usize <= lines.len());
            (fits || self.file.md5.is_some()).then_some((path, text))
        })
    }
}

/// For each path, a part for each source that has it.
fn parts(functions: &[CodeMap]) -> Vec<Vec<Part<'_>>> {
    let (mut parts, mut indices, mut by_unit) = (Vec::new(), HashMap::new(), BTreeMap::new());
    for function in functions {
        let places = function.lines.iter().map(|(_, at)| at);
        let places = places.chain(function.branches.iter().map(|it| &it.location));
        for (nth, at) in [&function.declared_at].into_iter().chain(places).enumerate() {
            let (file, is_relative) = (&at.file, at.file.path.is_relative());
            let index = *indices.entry((Rc::as_ptr(file), &function.unit)).or_insert_with(|| {
                let unit = is_relative.then_some(&function.unit);
                let index = *by_unit.entry((&file.path, unit)).or_insert_with(|| {
                    let (keys, functions, lines) = Default::default();
                    parts.push(Part { file, keys, is_main_file: false, functions, lines });
                    parts.len() - 1
                });
                parts[index].keys.insert((Rc::as_ptr(file), function.unit.clone()));
                index
            });
            if is_relative {
                let part = &mut parts[index];
                part.lines.insert(at.line);
                part.functions.extend((nth == 0).then_some((function.name.as_str(), at.line)));
                part.is_main_file |= nth == 0 && function.is_in_main_file;
            }
        }
    }
    let mut by_path = BTreeMap::<_, Vec<Part>>::new();
    for part in parts {
        let namesakes = by_path.entry(&part.file.path).or_default();
        match namesakes.iter_mut().find(|other| other.may_be_same(&part)) {
            Some(same) => {
                same.is_main_file |= part.is_main_file;
                same.keys.extend(part.keys);
                same.functions.extend(part.functions);
                same.lines.extend(part.lines);
            }
            None => namesakes.push(part),
        }
    }
    by_path.into_values().collect()
}

/// What tells a source that was not found from others of its path. It is the `nth` of those in `image`.
fn origin(part: &Part, image: &Image, nth: usize) -> String {
    if let Some(sum) = part.file.md5 {
        return format!("MD5 {:08x}", u128::from_be_bytes(sum) >> 96);
    }
    let (path, nth) = (image.binary.path(), nth + 1);
    match image.binary.build_id().zip(path.file_name()) {
        Some((build, name)) => format!("{} {build:.8} #{nth}", name.display()),
        None => format!("{} #{nth}", path.display()),
    }
}

impl Sources {
    /// `texts` has each text once, however many binaries were compiled from it.
    pub fn new(functions: &[CodeMap], image: &Image, texts: &mut HashSet<Rc<str>>) -> Self {
        let (mut all, mut indices) = (Vec::new(), HashMap::new());
        for namesakes in parts(functions) {
            let find =
                |part: &Part| part.file.path.is_relative().then(|| part.find(image)).flatten();
            let found: Vec<_> = namesakes.iter().map(find).collect();
            for (nth, (part, own)) in namesakes.into_iter().zip(&found).enumerate() {
                let (compiled_as, placer) = (part.file.path.clone(), &image.placer);
                // A file that fits two sources may be either.
                let (path, text, compiled_in) = match own.clone() {
                    Some((path, text)) if found.iter().filter(|it| *it == own).count() == 1 => {
                        (path, Some(text), None)
                    }
                    _ if compiled_as.is_relative() => {
                        (placer.source_path(&compiled_as), None, Some(origin(&part, image, nth)))
                    }
                    _ => (placer.source_path(&compiled_as), placer.compiled_text(part.file), None),
                };
                let text = text
                    .map(|text| texts.get(text.as_str()).cloned().unwrap_or_else(|| text.into()));
                texts.extend(text.clone());
                let blank = FileCoverage {
                    path: path.display().to_string(),
                    compiled_in,
                    ..Default::default()
                };
                indices.extend(part.keys.into_iter().map(|key| (key, all.len())));
                all.push(Source { compiled_as, text, blank });
            }
        }
        Self { all, indices }
    }

    /// Which of them `file` is to `function`. That must be one of the places that it has.
    pub fn index(&self, function: &CodeMap, file: &Rc<SourceFile>) -> usize {
        self.indices[&(Rc::as_ptr(file), function.unit.clone())]
    }

    /// A report for each, in which nothing has run.
    pub fn blanks(&self) -> Vec<FileCoverage> {
        let blank = |it: &Source| FileCoverage {
            text: it.text.as_deref().map(str::to_owned),
            ..it.blank.clone()
        };
        self.all.iter().map(blank).collect()
    }
}
