//! A Capella model as one tree of elements, with its fragments spliced in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::import::rich::Prose;
use crate::import::{error, text};
use crate::{Diagnostic, Place};

/// The five architecture layers of a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "Capella's own names")]
pub enum Layer {
    Operational,
    System,
    Logical,
    Physical,
    Epbs,
}

impl Layer {
    /// From the most abstract to the most concrete.
    pub const ALL: [Self; 5] =
        [Self::Operational, Self::System, Self::Logical, Self::Physical, Self::Epbs];

    /// The abbreviation that Capella's users know: `oa`, `sa`, `la`, `pa` or `epbs`.
    pub fn code(self) -> &'static str {
        self.names().0
    }

    /// The name in full, such as `Logical Architecture`.
    pub fn title(self) -> &'static str {
        self.names().1
    }

    /// The layer with this code, title or first word of a title, in any case.
    pub fn named(name: &str) -> Option<Self> {
        let letters = |text: &str| text.replace([' ', '-', '_'], "").to_lowercase();
        Self::ALL.into_iter().find(|layer| {
            let first_word = layer.title().split(' ').next().unwrap_or_default();
            [layer.code(), layer.title(), first_word].map(letters).contains(&letters(name))
        })
    }

    pub(super) fn of_class(class: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|layer| layer.names().2 == class)
    }

    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Operational => ("oa", "Operational Analysis", "OperationalAnalysis"),
            Self::System => ("sa", "System Analysis", "SystemAnalysis"),
            Self::Logical => ("la", "Logical Architecture", "LogicalArchitecture"),
            Self::Physical => ("pa", "Physical Architecture", "PhysicalArchitecture"),
            Self::Epbs => ("epbs", "EPBS Architecture", "EPBSArchitecture"),
        }
    }
}

/// What is stored of an element. Records lie in document order.
#[derive(Debug)]
pub(super) struct Record {
    pub class: Arc<str>,
    pub package: Arc<str>,
    pub feature: Arc<str>,
    pub attributes: Vec<(Arc<str>, Box<str>)>,
    pub text: Box<str>,
    pub parent: Option<usize>,
    /// The index after its last descendant.
    pub end: usize,
    pub layer: Option<Layer>,
    pub file: usize,
    pub line: usize,
}

/// A model and the libraries that it uses.
#[derive(Debug, Default)]
pub struct Model {
    pub(super) records: Vec<Record>,
    /// How many records are the model's own. Those of libraries follow.
    pub(super) own: usize,
    pub(super) by_id: HashMap<Box<str>, usize>,
    pub(super) files: Vec<PathBuf>,
    pub(super) warnings: Vec<Diagnostic>,
}

impl Model {
    /// Its file, its fragments and its libraries.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The model's own elements, in document order. Those of libraries are reached by reference.
    pub fn elements(&self) -> impl Iterator<Item = Element<'_>> {
        (0..self.own).filter_map(|index| self.at(index))
    }

    /// The model's own elements of one class.
    pub fn all<'m>(&'m self, class: &'m str) -> impl Iterator<Item = Element<'m>> {
        self.elements().filter(move |element| element.class() == class)
    }

    /// The first element with this id, in the model or a library.
    pub fn element(&self, id: &str) -> Option<Element<'_>> {
        self.at(*self.by_id.get(id)?)
    }

    /// A description or a guard as plain text, with an element's name for each empty link to it.
    pub fn plain_text(&self, html: &str) -> String {
        self.prose(html).text
    }

    pub(in crate::import) fn prose(&self, html: &str) -> Prose {
        Prose::of_html(html, |href| {
            let id = href.trim_start_matches("hlink://").trim_end_matches('/');
            Some(self.element(id)?.name())
        })
    }

    pub(super) fn with_libraries(&self) -> impl Iterator<Item = Element<'_>> {
        (0..self.records.len()).filter_map(|index| self.at(index))
    }

    pub(super) fn at(&self, index: usize) -> Option<Element<'_>> {
        Some(Element { model: self, record: self.records.get(index)?, index })
    }
}

/// An element of a model.
#[derive(Clone, Copy)]
pub struct Element<'m> {
    model: &'m Model,
    record: &'m Record,
    index: usize,
}

impl<'m> Element<'m> {
    /// The class without its package, such as `FunctionalExchange`; empty for plain text.
    pub fn class(self) -> &'m str {
        &self.record.class
    }

    /// The XML prefix of its class, such as `Requirements`.
    pub(super) fn package(self) -> &'m str {
        &self.record.package
    }

    /// The feature of its parent that holds it, such as `ownedFunctions`.
    pub fn feature(self) -> &'m str {
        &self.record.feature
    }

    /// Its id, or nothing.
    pub fn id(self) -> &'m str {
        self.attribute("id").unwrap_or_default()
    }

    /// Its name without stray white space, or nothing.
    pub fn name(self) -> String {
        text::one_line(self.attribute("name").unwrap_or_default())
    }

    /// An attribute as it is written. One at its default value is absent.
    pub fn attribute(self, name: &str) -> Option<&'m str> {
        self.record.attributes.iter().find(|(key, _)| **key == *name).map(|(_, value)| &**value)
    }

    /// The text between its tags, as `bodies` has.
    pub fn text(self) -> &'m str {
        &self.record.text
    }

    /// The elements that an attribute refers to, without those that do not exist.
    pub fn references(self, attribute: &str) -> impl Iterator<Item = Element<'m>> + use<'m> {
        let tokens = self.attribute(attribute).unwrap_or_default().split_whitespace();
        tokens.filter_map(move |token| self.model.element(token.split_once('#')?.1))
    }

    /// The first element that an attribute refers to.
    pub fn reference(self, attribute: &str) -> Option<Element<'m>> {
        self.references(attribute).next()
    }

    /// The element that holds it.
    pub fn parent(self) -> Option<Element<'m>> {
        self.model.at(self.record.parent?)
    }

    /// Itself, then the elements around it, outwards.
    pub fn ancestors(self) -> impl Iterator<Item = Element<'m>> {
        std::iter::successors(Some(self), |element| element.parent())
    }

    /// The elements directly in it, in document order.
    pub fn children(self) -> impl Iterator<Item = Element<'m>> {
        let within = move |index| self.model.at(index).filter(|_| index < self.record.end);
        std::iter::successors(within(self.index + 1), move |child| within(child.record.end))
    }

    /// Its children in one feature.
    pub fn children_in(self, feature: &'m str) -> impl Iterator<Item = Element<'m>> {
        self.children().filter(move |child| child.feature() == feature)
    }

    /// The layer that it lies in.
    pub fn layer(self) -> Option<Layer> {
        self.record.layer
    }

    /// Where it is written.
    pub fn place(self) -> Place {
        error::place(self.file(), self.record.line)
    }

    pub(super) fn file(self) -> &'m Path {
        self.model.files.get(self.record.file).map_or(Path::new(""), PathBuf::as_path)
    }

    /// A warning about it.
    pub fn warning(self, message: String) -> Diagnostic {
        Diagnostic::warning(message).at_place(self.place())
    }
}

impl PartialEq for Element<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Eq for Element<'_> {}

impl std::hash::Hash for Element<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl std::fmt::Debug for Element<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} `{}`", self.class(), self.name())
    }
}
