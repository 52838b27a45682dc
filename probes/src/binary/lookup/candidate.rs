//! One function of the source, as one unit describes it.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;

use super::generics;
use super::overrides::{Overridden, overridden};
use super::parameters::Signature;
use super::pattern::{Step, steps};
use crate::binary::names::{RustPath, base_name, demangle_rust, plain_path};
use crate::binary::{Binary, Die, Language, SourceLocation};

/// Where toolchains keep the source of their standard libraries.
const STANDARD_FOLDERS: [&str; 9] = [
    "/include/c++/",
    "/lib/gcc/",
    "/lib/gcc-cross/",
    "/lib/clang/",
    "/lib/rustlib/",
    "-linux-gnu/bits/",
    "-linux-gnu/include/bits/",
    "/usr/include/bits/",
    "/libstdc++-v3/",
];
const STANDARD_ROOTS: [&str; 2] = ["/rustc/", "/rust/deps/"];
pub(super) const STANDARD_NAMESPACES: [&str; 4] = ["std", "__gnu_cxx", "core", "alloc"];

/// Whether a source file belongs to the standard library of its language.
pub fn is_standard_source(path: &Path) -> bool {
    let path = path.to_string_lossy();
    STANDARD_ROOTS.iter().any(|root| path.starts_with(root))
        || STANDARD_FOLDERS.iter().any(|folder| path.contains(folder))
}

pub(super) struct Candidate<'b> {
    /// The entry that stands in the function's scope.
    pub declaration: Die<'b>,
    /// An entry that defines it, with or without code.
    pub definition: Option<Die<'b>>,
    /// Its out-of-line and inlined copies, discarded ones too.
    pub copies: Vec<Die<'b>>,
    pub rust_path: Option<RustPath>,
    /// The program's files, which may describe its base classes.
    files: &'b [Rc<Binary>],
    overridden: OnceCell<Overridden<'b>>,
}

impl Die<'_> {
    /// The path of a Rust function. Its entry's own path calls a trait's implementation `{impl#0}`.
    pub(super) fn rust_path(self) -> Option<RustPath> {
        if self.unit().language() != Language::Rust {
            return None;
        }
        let Some(text) = self.linkage_name().and_then(demangle_rust) else {
            return Some(RustPath { rest: plain_path(&self.path()), ..RustPath::default() });
        };
        let mut path = RustPath::parse(&text);
        // The older mangling names a default method after its trait alone.
        let is_self = |child: &Self| {
            child.tag() == gimli::DW_TAG_template_type_parameter && child.name() == Some("Self")
        };
        if path.self_type.is_empty()
            && !path.rest.iter().any(|name| name.starts_with('{'))
            && let Some(self_type) = self.origin().children().find(is_self).and_then(Die::type_of)
        {
            let method = path.rest.pop();
            path = RustPath {
                self_type: plain_path(&self_type.path()),
                trait_path: path.rest,
                rest: method.into_iter().collect(),
            };
        }
        Some(path)
    }

    /// The path of a function or inlined copy as the source would write it.
    pub fn function_path(self) -> String {
        match (self.rust_path(), self.name(), self.linkage_name()) {
            (Some(path), ..) => path.text(),
            (None, None, Some(symbol)) => crate::binary::demangle(symbol),
            _ => self.path(),
        }
    }

    /// Whether a function belongs to the standard library of its language.
    pub fn is_standard(self) -> bool {
        let Some(place) = self.declared_at() else {
            let outermost = self.scopes().last().and_then(Die::name);
            return outermost.is_some_and(|name| STANDARD_NAMESPACES.contains(&name));
        };
        is_standard_source(&place.file.path)
            || self.is_declaration()
                && self.scopes().count() == 1
                && place.file.path.starts_with("/usr/include/")
    }

    /// Whether the source gives a function no name: a closure, a lambda, or what the compiler wrote.
    pub(super) fn is_unnamed_in_source(self) -> bool {
        let made_up = |die: Self| {
            die.name()
                .is_none_or(|name| name.starts_with(['{', '<']) || name.starts_with("__lambda"))
        };
        made_up(self)
            || self.flag(gimli::DW_AT_artificial)
            || self.name().is_some_and(|name| name.starts_with("operator()"))
                && self.scopes().nth(1).is_some_and(made_up)
    }
}

impl<'b> Candidate<'b> {
    pub fn new(declaration: Die<'b>) -> Self {
        Self::among(declaration, &[])
    }

    pub fn among(declaration: Die<'b>, files: &'b [Rc<Binary>]) -> Self {
        let mut copies = declaration.completions();
        let definition = copies
            .iter()
            .copied()
            .find(|die| !die.is_declaration() && die.tag() == gimli::DW_TAG_subprogram);
        copies.retain(|die| die.states_code());
        Self {
            declaration,
            definition,
            copies,
            rust_path: declaration.rust_path(),
            files,
            overridden: OnceCell::new(),
        }
    }

    pub fn overridden(&self) -> &Overridden<'b> {
        self.overridden.get_or_init(|| overridden(self.declaration, self.files))
    }

    /// Every path that it answers to: its own, its trait's, and those of the methods that it overrides.
    pub fn paths(&self) -> Vec<Vec<Step>> {
        let own = self.declaration.steps();
        let mut paths = Vec::new();
        if let Some(path) = &self.rust_path {
            paths.extend([path.by_type()].into_iter().chain(path.by_trait()).map(steps));
        }
        paths.extend(self.overridden().methods.iter().map(|method| method.steps()));
        paths.extend(
            self.overridden().opaque_bases.iter().map(|base| {
                steps(plain_path(base)).into_iter().chain(own.last().cloned()).collect()
            }),
        );
        paths.push(own);
        paths
    }

    /// Whether it is an instance that the generic arguments in `path` allow.
    pub fn has_arguments_of(&self, path: &str) -> bool {
        !path.contains('<') || generics::agree(path, self.declaration, &self.overridden().methods)
    }

    pub fn location(&self) -> Option<SourceLocation> {
        self.definition.unwrap_or(self.declaration).declared_at()
    }

    pub fn is_in_file(&self, suffix: &str) -> bool {
        [self.location(), self.declaration.declared_at()]
            .iter()
            .flatten()
            .any(|place| place.file.ends_with(suffix))
    }

    pub fn signature(&self) -> Signature<'b> {
        Signature::of(self.declaration)
    }

    /// Its path without generic arguments, as a requirement would name it.
    pub fn name(&self) -> String {
        self.rust_path.as_ref().map_or_else(|| plain_name(self.declaration), RustPath::text)
    }

    /// Its name, with the parameters where a language has overloads.
    pub fn name_with_parameters(&self) -> String {
        match self.declaration.unit().language() {
            Language::Cpp => self.name() + &self.signature().text(),
            _ => self.name(),
        }
    }

    /// Two candidates that share one of these are one function to the user.
    pub fn family_keys(&self) -> Vec<String> {
        let declaration = self.declaration;
        if let Some(path) = &self.rust_path {
            let method =
                path.by_trait().filter(|_| path.rest.len() == 1).map(|path| path.join("::"));
            return vec![
                method.unwrap_or_else(|| format!("{} in {}", path.text(), file_of(declaration))),
            ];
        }
        let name = self.name();
        let mut keys = vec![overload_key(declaration)];
        keys.extend(self.overridden().methods.iter().copied().map(overload_key));
        keys.extend(self.overridden().opaque_bases.iter().map(|base| {
            format!(
                "{base}::{}({})",
                declaration.name().unwrap_or_default(),
                self.signature().canonical()
            )
        }));
        let generic = |die: Die<'_>| die.name().is_some_and(|name| base_name(name) != name);
        if declaration.scopes().any(generic) {
            keys.extend(
                declaration
                    .declared_at()
                    .map(|place| format!("{name} at {place} in {}", file_of(declaration))),
            );
            // A specialisation stands elsewhere in the source.
            if generic(declaration) || !has_overloads(declaration) {
                keys.push(format!(
                    "{name} of {} parameters in {}",
                    self.signature().count(),
                    private_file(declaration)
                ));
            }
        }
        keys
    }
}

fn plain_name(die: Die<'_>) -> String {
    die.plain_path().join("::")
}

fn file_of(die: Die<'_>) -> String {
    die.declared_at().map(|place| place.file.path.display().to_string()).unwrap_or_default()
}

/// The file of a function that other files cannot name, and may so have a namesake of.
fn private_file(function: Die<'_>) -> String {
    let is_member = function.parent().is_some_and(|parent| {
        matches!(
            parent.tag(),
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type
        )
    });
    let private =
        function.is_in_anonymous_namespace() || !is_member && !function.flag(gimli::DW_AT_external);
    if private { file_of(function) } else { String::new() }
}

fn overload_key(function: Die<'_>) -> String {
    format!(
        "{}({}){}",
        plain_name(function),
        Signature::of(function).canonical(),
        private_file(function)
    )
}

fn has_overloads(method: Die<'_>) -> bool {
    let mut siblings = method.parent().into_iter().flat_map(Die::children);
    siblings.any(|other| other != method && other.name() == method.name())
}
