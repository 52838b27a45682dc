//! What is known of a node's functions, by which their copies can be recognised without debug information.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::candidate::Candidate;
use super::overrides::{is_virtual, overridden};
use super::pattern::steps;
use super::query::{Query, split_parameters};
use crate::binary::names::{plain_path, readable};
use crate::binary::{Binary, Die, Language};

/// The functions of one node, as far as the files that were read so far describe them.
#[derive(Clone, Default)]
pub struct Sought {
    /// The name in `in`. A node that a line names has none.
    pub(super) query: Option<Query>,
    pub(super) file: Option<String>,
    /// By each path that they answer to: their own, and in Rust that of their trait.
    pub(super) functions: HashMap<Vec<String>, Vec<Known>>,
    /// The virtual methods whose overrides count.
    pub(super) methods: BTreeSet<Method>,
    /// Whether any file has declared a function by the name.
    is_declared: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Known {
    /// Its symbol, demangled, if it has one.
    pub symbol: Option<String>,
    /// The name of the file that its unit was compiled from.
    pub unit: String,
    pub is_external: bool,
    /// Whether other units can make copies of it: it is defined in a header, or written in Rust.
    pub is_shared: bool,
    pub is_generic: bool,
    pub is_rust: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Method {
    pub name: String,
    /// The path of its class.
    pub class: String,
    /// As [`parameters`] gives them, if they are known.
    pub parameters: Option<String>,
    /// The classes that its class derives from, as far as nothing describes them.
    pub opaque_bases: Vec<String>,
}

/// The parameter list of a demangled C++ symbol, with the `const` after it.
pub(super) fn parameters(symbol: &str) -> Option<String> {
    let (head, qualifiers) = symbol.split_at(symbol.rfind(')')? + 1);
    Some(format!("({}){qualifiers}", split_parameters(head).1?))
}

fn readable_symbol(function: Die<'_>) -> Option<String> {
    let of_code = || function.completions().into_iter().find_map(|it| it.entry_symbols().pop());
    function.linkage_name().or_else(of_code).map(readable)
}

impl Sought {
    /// The functions that the keys `in` and `file` mean.
    pub fn named(name: &str, file: Option<&str>) -> Self {
        Self { query: Some(Query::parse(name)), file: file.map(Into::into), ..Self::default() }
    }

    /// Takes in what `binary` declares or defines by the name. `files` are all of the program's.
    pub fn learn(&mut self, binary: &Binary, files: &[Rc<Binary>]) {
        let Some(query) = self.query.take() else { return };
        for candidate in binary.candidates(&query, self.file.as_deref(), files) {
            self.is_declared = true;
            if candidate.definition.is_some() {
                self.add_function(&candidate, Some(&query));
            }
            self.add_methods(&candidate, &query, files);
        }
        self.query = Some(query);
    }

    /// Takes a name that nothing declares for a virtual method of each class that `binary` has type
    /// information of and that the name fits, so that overrides without debug information show.
    pub fn assume_virtual(&mut self, binary: &Binary) {
        let query = self.query.as_ref().filter(|it| it.path.is_qualified() && !self.is_declared);
        let Some(query) = query else { return };
        let name = query.path.last();
        for class in binary.classes().iter().flat_map(|it| it.bases.iter().chain([&it.name])) {
            if query.path.matches(&steps(plain_path(&format!("{class}::{name}")))) {
                let (name, class) = (name.to_owned(), class.clone());
                self.methods.insert(Method {
                    name,
                    class,
                    parameters: None,
                    opaque_bases: Vec::new(),
                });
            }
        }
    }

    /// Takes in a function that holds a line.
    pub fn learn_function(&mut self, function: Die<'_>) {
        self.add_function(&Candidate::new(function.origin()), None);
    }

    /// Whether a virtual method is among the functions.
    pub fn has_overrides(&self) -> bool {
        !self.methods.is_empty()
    }

    /// Whether one of the functions is of C++ or Rust, whose symbols hold a path or parameters.
    pub(super) fn is_mangled(&self) -> bool {
        let has_parameters =
            |known: &Known| known.symbol.as_ref().is_some_and(|it| it.contains('('));
        self.functions
            .iter()
            .any(|(path, known)| path.len() > 1 || known.iter().any(has_parameters))
    }

    /// Whether any file could hold such a function that no symbol shows: as an inlined copy, an
    /// override or a further match of a wildcard.
    pub fn may_be_anywhere(&self) -> bool {
        self.query.as_ref().is_some_and(|query| query.path.has_wildcard())
            || self.has_overrides()
            || self.functions.values().flatten().any(|known| known.is_shared)
    }

    fn add_function(&mut self, candidate: &Candidate<'_>, query: Option<&Query>) {
        let die = candidate.definition.unwrap_or(candidate.declaration);
        let unit = die.unit().root().name().unwrap_or_default();
        let unit = crate::binary::last_name(unit);
        let is_rust = die.unit().language() == Language::Rust;
        let known = Known {
            symbol: readable_symbol(die),
            is_external: die.flag(gimli::DW_AT_external),
            is_rust,
            is_shared: is_rust
                || !candidate.location().is_some_and(|place| place.file.ends_with(unit)),
            is_generic: die.path().contains('<'),
            unit: unit.to_owned(),
        };
        let paths = match &candidate.rust_path {
            Some(path) => {
                let is_meant = |path: &Vec<String>| {
                    query.is_some_and(|query| query.path.matches(&steps(path.clone())))
                };
                [path.by_type()].into_iter().chain(path.by_trait().filter(is_meant)).collect()
            }
            None => vec![die.plain_path()],
        };
        for path in paths {
            let namesakes = self.functions.entry(path).or_default();
            if !namesakes.contains(&known) {
                namesakes.push(known.clone());
            }
        }
    }

    fn add_methods(&mut self, candidate: &Candidate<'_>, query: &Query, files: &[Rc<Binary>]) {
        let own = candidate.declaration;
        let Some(name) =
            own.plain_path().pop().filter(|it| is_virtual(own) && !it.starts_with('~'))
        else {
            return;
        };
        let parameters = readable_symbol(own).as_deref().and_then(parameters);
        let mut add = |class, opaque_bases| {
            let (name, parameters) = (name.clone(), parameters.clone());
            self.methods.insert(Method { name, class, parameters, opaque_bases });
        };
        let inherited = candidate.overridden();
        for method in [own].iter().chain(&inherited.methods) {
            if query.path.matches(&method.steps())
                && let Some((_, class)) = method.plain_path().split_last()
            {
                add(class.join("::"), overridden(*method, files).opaque_bases);
            }
        }
        // A bare name fits every class, but says nothing of which has the method.
        for class in inherited.opaque_bases.iter().filter(|_| query.path.is_qualified()) {
            if query.path.matches(&steps(plain_path(&format!("{class}::{name}")))) {
                add(class.clone(), Vec::new());
            }
        }
    }
}
