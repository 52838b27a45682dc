//! A header's function that an optimiser may have inlined into code without debug information,
//! where not even a symbol is left of it.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use reqprobe_probes::placement::SourceSpan;
use reqprobe_requirements::model::Node;

use crate::bind::Image;
use crate::project::folder::Folder;
use crate::project::sources::{included, is_translation_unit, undescribed_files, with_headers};

/// A compiled file's name, with its text and all that it includes.
type Unit = (String, BTreeSet<PathBuf>);

/// The files that a binary was compiled from without debug information.
#[derive(Default)]
pub(crate) struct UndescribedUnits {
    names: OnceCell<Vec<String>>,
    /// By the folder in which their sources were looked for.
    found: RefCell<HashMap<PathBuf, Rc<[Unit]>>>,
}

impl Image {
    /// The name of a file without debug information that uses the node, which stands at the `known` places.
    pub(super) fn undescribed_user(&self, node: &Node, known: &[SourceSpan]) -> Option<String> {
        let is_header = |path: &&Path| {
            !is_translation_unit(path) && path.extension().is_none_or(|ending| ending != "rs")
        };
        let headers: BTreeSet<_> = known.iter().map(|it| &*it.path).filter(is_header).collect();
        headers.into_iter().find_map(|header| {
            let header = self.placer.source_path(header);
            let units = self.undescribed_units(&header);
            let (name, _) = units.iter().find(|(_, sources)| {
                sources.iter().any(|source| source.file_name() == header.file_name())
                    && may_call(node, sources)
            })?;
            Some(name.clone())
        })
    }

    fn undescribed_units(&self, header: &Path) -> Rc<[Unit]> {
        let UndescribedUnits { names, found } = &self.undescribed;
        let names = names
            .get_or_init(|| undescribed_files(&self.binary).into_iter().map(Into::into).collect());
        if names.is_empty() {
            return Rc::default();
        }
        let read = |root: &PathBuf| {
            let folder = Folder::read(root);
            names.iter().map(|name| (name.clone(), with_headers(&[name], &folder).0)).collect()
        };
        found.borrow_mut().entry(project_root(header)).or_insert_with_key(read).clone()
    }
}

/// The innermost folder that holds both the working folder and `header`, or else the header's own.
fn project_root(header: &Path) -> PathBuf {
    let header = dunce::canonicalize(header).unwrap_or_else(|_| header.to_owned());
    let working = std::env::current_dir().unwrap_or_default();
    let common = header.ancestors().find(|it| working.starts_with(it) && it.parent().is_some());
    common.or(header.parent()).unwrap_or(&header).to_owned()
}

/// Whether the `sources` name the node's function more often than its definition does.
fn may_call(node: &Node, sources: &BTreeSet<PathBuf>) -> bool {
    let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
    let last = node.function.as_ref().and_then(|path| path.rsplit("::").next());
    // Lines, wildcards, operators and destructors have no name that a call must spell.
    let Some(name) = last.filter(|name| name.chars().all(is_in_word)) else { return true };
    let mentions = |source: &PathBuf| {
        let Ok(bytes) = std::fs::read(source) else { return 2 };
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().filter(|line| included(line).is_none());
        lines.flat_map(|line| line.split(|it| !is_in_word(it))).filter(|word| *word == name).count()
    };
    sources.iter().map(mentions).sum::<usize>() > 1
}
