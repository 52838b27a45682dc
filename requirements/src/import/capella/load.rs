//! Reads a model file, its fragments and its libraries.

use std::collections::HashSet;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use roxmltree::Node;

use super::model::{Layer, Model, Record};
use crate::import::error::ImportError;
use crate::import::locate::{entries, folder_of};
use crate::import::xml::{MAX_DEPTH, XmlFile};
use crate::{Diagnostic, Place};

const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// The elements at the top of a file. EMF wraps them when there are several.
fn roots<'a, 'i>(root: Node<'a, 'i>) -> Vec<Node<'a, 'i>> {
    match root.tag_name().name() {
        "XMI" => root.children().filter(Node::is_element).collect(),
        _ => vec![root],
    }
}

/// The project or library in a file, if it is Capella's.
pub(in crate::import) fn project<'a, 'i>(root: Node<'a, 'i>) -> Option<Node<'a, 'i>> {
    roots(root).into_iter().find(|node| {
        let tag = node.tag_name();
        matches!(tag.name(), "Project" | "Library")
            && tag.namespace().is_some_and(|namespace| namespace.contains("/modeller"))
    })
}

/// Loads the model whose `project` element lies in `file`.
pub(in crate::import) fn load(file: &XmlFile, project: Node) -> Result<Model, ImportError> {
    let mut loader = Loader { workspace: workspace_of(&file.path), ..Loader::default() };
    loader.is_new(&file.path);
    loader.add_file(file, project, Position::default())?;
    loader.model.own = loader.model.records.len();
    loader.in_library = true;
    while let Some((path, place)) = loader.libraries.pop() {
        loader.add_library(&path, place)?;
    }
    Ok(loader.model)
}

/// The folder that holds a project's own folder, and its libraries beside it.
fn workspace_of(model: &Path) -> PathBuf {
    folder_of(model).join("..")
}

/// Where in the tree an element goes.
#[derive(Clone, Copy, Default)]
struct Position<'a> {
    parent: Option<usize>,
    feature: &'a str,
    layer: Option<Layer>,
    depth: usize,
    file: usize,
}

#[derive(Default)]
struct Loader {
    model: Model,
    workspace: PathBuf,
    names: HashSet<Arc<str>>,
    opened: HashSet<PathBuf>,
    /// The file and root of each fragment read so far.
    fragments: HashSet<(PathBuf, String)>,
    /// Libraries still to read, each with the place that refers to it.
    libraries: Vec<(PathBuf, Place)>,
    in_library: bool,
}

impl Loader {
    fn is_new(&mut self, path: &Path) -> bool {
        self.opened.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    fn intern(&mut self, name: &str) -> Arc<str> {
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            self.names.insert(name.clone());
            name
        })
    }

    fn add_file(&mut self, file: &XmlFile, root: Node, at: Position) -> Result<(), ImportError> {
        let index = self.model.files.len();
        self.model.files.push(file.path.clone());
        self.add(file, root, Position { file: index, ..at })
    }

    fn add(&mut self, file: &XmlFile, node: Node, at: Position) -> Result<(), ImportError> {
        if at.depth > MAX_DEPTH {
            return Err(ImportError::TooDeep { place: file.place(node) });
        }
        let index = self.model.records.len();
        let record = self.record(file, node, at);
        let inside =
            Position { parent: Some(index), layer: record.layer, depth: at.depth + 1, ..at };
        self.model.records.push(record);
        self.index_id(file, node, index);
        for child in node.children().filter(Node::is_element) {
            let feature = child.tag_name().name();
            let at = Position { feature, ..inside };
            match child.attribute("href") {
                None => self.add(file, child, at)?,
                Some(href) if feature.starts_with("owned") || feature.starts_with("contained") => {
                    self.add_fragment(self.resolve(href, &file.path), file.place(child), at)?;
                }
                Some(href) => self.add_reference(index, feature, href),
            }
        }
        let end = self.model.records.len();
        if let Some(record) = self.model.records.get_mut(index) {
            record.end = end;
        }
        self.note_library(index);
        Ok(())
    }

    fn record(&mut self, file: &XmlFile, node: Node, at: Position) -> Record {
        let (package, class) = match node.attribute((XSI, "type")) {
            Some(name) => name.split_once(':').unwrap_or(("", name)),
            // Only a file's root has a namespace, and there the tag is the class.
            None => match node.tag_name().namespace() {
                Some(uri) => (node.lookup_prefix(uri).unwrap_or_default(), node.tag_name().name()),
                None => ("", ""),
            },
        };
        let attributes = node.attributes().filter(|it| it.namespace() != Some(XSI));
        Record {
            class: self.intern(class),
            package: self.intern(package),
            feature: self.intern(at.feature),
            attributes: attributes.map(|it| (self.intern(it.name()), it.value().into())).collect(),
            text: node.text().unwrap_or_default().trim().into(),
            parent: at.parent,
            end: 0,
            layer: Layer::of_class(class).or(at.layer),
            file: at.file,
            line: file.line(node),
        }
    }

    fn index_id(&mut self, file: &XmlFile, node: Node, index: usize) {
        let Some(id) = self.model.at(index).and_then(|element| element.attribute("id")) else {
            return;
        };
        match self.model.by_id.entry(id.into()) {
            Entry::Vacant(entry) => drop(entry.insert(index)),
            // A library that began as a copy of the model shares ids with it.
            Entry::Occupied(_) if self.in_library => {}
            Entry::Occupied(entry) => {
                let message =
                    format!("the id {} is repeated; references mean the first", entry.key());
                self.model.warnings.push(Diagnostic::warning(message).at_place(file.place(node)));
            }
        }
    }

    /// Stores a reference that is written as a child element like one written as an attribute.
    fn add_reference(&mut self, index: usize, feature: &str, href: &str) {
        let feature = self.intern(feature);
        let Some(record) = self.model.records.get_mut(index) else { return };
        match record.attributes.iter_mut().find(|(name, _)| *name == feature) {
            Some((_, list)) => *list = format!("{list} {href}").into(),
            None => record.attributes.push((feature, href.into())),
        }
    }

    /// The file and the id that a reference in the file `from` names.
    fn resolve<'a>(&self, reference: &'a str, from: &Path) -> (PathBuf, &'a str) {
        let (file, id) = reference.split_once('#').unwrap_or((reference, ""));
        let file = percent_decode_str(file).decode_utf8_lossy();
        match file.strip_prefix("platform:/resource/") {
            Some(in_workspace) => (self.workspace.join(in_workspace), id),
            None => (folder_of(from).join(&*file), id),
        }
    }

    fn add_fragment(
        &mut self,
        (path, id): (PathBuf, &str),
        place: Place,
        at: Position,
    ) -> Result<(), ImportError> {
        if !path.is_file() {
            return Err(ImportError::MissingPart { place, kind: "fragment", path });
        }
        if !self.fragments.insert((path.canonicalize().unwrap_or_default(), id.to_owned())) {
            let reason = "is included a second time".to_owned();
            return Err(ImportError::BadFragment { place, path, reason });
        }
        let file = XmlFile::open(&path)?;
        let document = file.parse()?;
        let has_id =
            |root: &Node| root.attributes().any(|it| it.name() == "id" && it.value() == id);
        let Some(root) = roots(document.root_element()).into_iter().find(has_id) else {
            let reason = format!("does not hold the element {id}");
            return Err(ImportError::BadFragment { place, path, reason });
        };
        self.add_file(&file, root, at)
    }

    fn note_library(&mut self, index: usize) {
        let Some(element) = self.model.at(index).filter(|it| it.class() == "LibraryReference")
        else {
            return;
        };
        let library = element.attribute("library").unwrap_or_default().to_owned();
        let (tokens, place) = (library.split_whitespace(), element.place());
        let from = element.file().to_owned();
        for reference in tokens.filter(|token| token.find('#').is_some_and(|start| start > 0)) {
            if reference.starts_with("platform:/plugin/") {
                let message = "a library inside a Capella plug-in cannot be read";
                self.model.warnings.push(Diagnostic::warning(message).at_place(place.clone()));
            } else {
                self.libraries.push((self.resolve(reference, &from).0, place.clone()));
            }
        }
    }

    fn add_library(&mut self, path: &Path, place: Place) -> Result<(), ImportError> {
        // The path holds an Eclipse project's name, which need not be that of its folder.
        let name = path.file_name().unwrap_or_default();
        let namesakes = entries(&self.workspace).into_iter().map(|folder| folder.join(name));
        let Some(path) = std::iter::once(path.to_owned()).chain(namesakes).find(|it| it.is_file())
        else {
            return Err(ImportError::MissingPart { place, kind: "library", path: path.into() });
        };
        if !self.is_new(&path) {
            return Ok(());
        }
        let file = XmlFile::open(&path)?;
        let document = file.parse()?;
        let root = document.root_element();
        self.add_file(
            &file,
            project(root).ok_or_else(|| file.wrong_root(root))?,
            Position::default(),
        )
    }
}
