//! Code that symbols or virtual tables show a node to have, but that no debug information leads to.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::candidate::{Candidate, STANDARD_NAMESPACES};
use super::overrides::is_virtual;
use super::own::is_in_standard_namespace;
use super::pattern::steps;
use super::sought::{Known, Method, Sought, parameters};
use crate::address::FileAddress;
use crate::binary::elf::{Class, Slot, class_name};
use crate::binary::names::{RustPath, demangle_rust, fragment, is_operator, readable, source_path};
use crate::binary::{Binary, Die, Language, Symbol, SymbolKind};

/// A function that belongs to a node, or may, and that cannot be probed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum Unseen {
    #[error("`{function}` has no debug information")]
    Undescribed { function: String },
    #[error("`{function}` shares its code with `{other}`")]
    Shared { function: String, other: String },
    #[error("`{function}` is an indirect function, whose code is chosen when it is loaded")]
    Indirect { function: String },
    #[error("`{class}` may override `{method}`, and has no debug information")]
    Override { class: String, method: String },
    #[error("`{function}` may override `{method}`, since nothing tells the bases of `{base}`")]
    UnknownBases { function: String, method: String, base: String },
    #[error("classes that have neither names nor type information may override `{method}`")]
    Nameless { method: String },
}

impl Unseen {
    /// Whether it shows a function that is the program's own and that nothing describes.
    pub fn is_undescribed_and_own(&self) -> bool {
        match self {
            Self::Undescribed { function } => !is_in_standard_namespace(function),
            Self::Shared { .. } => false,
            _ => true,
        }
    }

    /// What the user can do about it.
    pub fn help(&self) -> &'static str {
        match self {
            Self::Undescribed { .. } | Self::Override { .. } | Self::Nameless { .. } => {
                "build that code with -g, or narrow the node by its path or with `module`"
            }
            Self::Shared { .. } => {
                "build without optimisation, or with `-fno-ipa-icf` and no `--icf`"
            }
            Self::Indirect { .. } => "name the functions that its resolver chooses from",
            Self::UnknownBases { .. } => {
                "build that class with -g, or this file with `-femit-class-debug-always` (clang: `-fstandalone-debug`)"
            }
        }
    }
}

/// A function's symbol, taken apart.
struct Named<'b> {
    symbol: Symbol<'b>,
    readable: String,
    path: Vec<String>,
    /// In Rust, its path by way of its trait.
    trait_path: Option<Vec<String>>,
}

impl<'b> Named<'b> {
    fn new(symbol: Symbol<'b>) -> Self {
        let trait_path = demangle_rust(symbol.name).and_then(|it| RustPath::parse(&it).by_trait());
        Self { symbol, readable: readable(symbol.name), path: source_path(symbol.name), trait_path }
    }

    fn paths(&self) -> impl Iterator<Item = &Vec<String>> {
        [&self.path].into_iter().chain(&self.trait_path)
    }

    fn class(&self) -> String {
        self.path.split_last().map(|(_, class)| class.join("::")).unwrap_or_default()
    }

    fn has_name_of(&self, method: &Method) -> bool {
        self.path.last() == Some(&method.name)
            && (method.parameters.is_none() || parameters(&self.readable) == method.parameters)
    }

    /// Whether it is start-up code, a helper that the compiler wrote, or of a standard library.
    fn is_of_toolchain(&self) -> bool {
        let outermost = self.path.first().map_or("", String::as_str);
        self.symbol.size == 0
            || outermost.starts_with('_')
            || self.path.len() > 1 && STANDARD_NAMESPACES.contains(&outermost)
    }

    /// Whether `function` describes this very symbol, and in enough detail to be found by its path.
    fn is_described_by(&self, function: Die<'_>) -> bool {
        let is_same = match (function.linkage_name(), function.plain_path().pop(), self.path.last())
        {
            (Some(raw), ..) => readable(raw) == self.readable,
            // Compilers spell the types of conversion operators in their own ways.
            (None, Some(own), Some(last)) => own == *last || is_operator(&own) && is_operator(last),
            _ => false,
        };
        is_same
            && (self.path.len() == 1
                || function.scopes().count() > 1
                || function.unit().language() == Language::Rust)
    }
}

/// Whether the symbol is a way into a function of the source, and not a thunk, a cold part or the
/// dispatcher of a function's clones.
fn is_entry(symbol: &Symbol<'_>) -> bool {
    matches!(symbol.kind, SymbolKind::Function | SymbolKind::Indirect)
        && !symbol.name.starts_with("_ZT")
        && !symbol.name.split('.').skip(1).any(|word| matches!(word, "cold" | "resolver" | "ifunc"))
}

/// A mangled name has each plain word after its length. That is much quicker to see than to demangle it.
fn may_be_called(symbol: &Symbol<'_>, name: &str) -> bool {
    let is_mangled = symbol.name.starts_with("_Z") || symbol.name.starts_with("_R");
    let is_plain = fragment(name) == name && !name.starts_with('_');
    !is_mangled || !is_plain || symbol.name.contains(&format!("{}{name}", name.len()))
}

/// `class` and the classes that type information in any of `files` derives from it.
fn family<'a>(class: &'a str, files: &'a [Rc<Binary>]) -> HashSet<&'a str> {
    let mut children: HashMap<&str, Vec<&str>> = HashMap::new();
    for class in files.iter().flat_map(|file| file.classes()) {
        class.bases.iter().for_each(|base| children.entry(base).or_default().push(&class.name));
    }
    let (mut family, mut pending) = (HashSet::new(), vec![class]);
    while let Some(class) = pending.pop() {
        family.insert(class);
        pending.extend(children.remove(class).into_iter().flatten());
    }
    family
}

/// One file, searched for the functions of one node.
struct Survey<'a> {
    binary: &'a Binary,
    sought: &'a Sought,
    files: &'a [Rc<Binary>],
    /// The symbols whose last name may be that of one of the functions.
    namesakes: Vec<Named<'a>>,
}

impl Binary {
    /// What this file has of the `sought` functions that [`Self::find_functions`] cannot find.
    /// `files` are all of the program's, and a plugin is one that no other asks for by name.
    ///
    /// `None` if neither a symbol nor a virtual table shows any such function, described or not.
    pub fn unseen(
        &self,
        sought: &Sought,
        files: &[Rc<Binary>],
        is_plugin: bool,
    ) -> Option<BTreeSet<Unseen>> {
        if self.is_of_system() && !sought.has_overrides() && !sought.is_mangled() {
            return None;
        }
        let names: BTreeSet<_> = match &sought.query {
            Some(query) => [query.path.last()].into(),
            None => sought.functions.keys().filter_map(|it| Some(it.last()?.as_str())).collect(),
        };
        // Constructors and destructors are mangled with the name of their class alone, as here.
        let namesakes = names.iter().flat_map(|name| {
            let symbols = self.symbols_containing(fragment(name)).into_iter();
            symbols.filter(move |symbol| is_entry(symbol) && may_be_called(symbol, name))
        });
        let survey =
            Survey { binary: self, sought, files, namesakes: namesakes.map(Named::new).collect() };
        let copies = survey.namesakes.iter().filter(|named| survey.is_sought(named));
        let mut signs: Vec<_> = copies.map(|named| survey.account_for(named)).collect();
        for method in &sought.methods {
            signs.extend(survey.overrides(method, is_plugin));
        }
        (!signs.is_empty()).then(|| signs.into_iter().flatten().collect())
    }
}

impl Survey<'_> {
    fn is_sought(&self, named: &Named<'_>) -> bool {
        let mut known =
            named.paths().filter_map(|it| self.sought.functions.get(it)).flatten().peekable();
        match known.peek() {
            Some(_) => known.any(|known| self.is_copy(named, known)),
            None => self.fits_name(named),
        }
    }

    /// Whether a symbol with the path of `known` is the same function of the source.
    fn is_copy(&self, named: &Named<'_>, known: &Known) -> bool {
        let (symbol, query) = (named.symbol, self.sought.query.as_ref());
        if symbol.name.starts_with("_Z") || symbol.name.starts_with("_R") {
            let has_same_parameters = || {
                known
                    .symbol
                    .as_deref()
                    .is_none_or(|it| parameters(it) == parameters(&named.readable))
            };
            let is_instance = match query {
                Some(query) if query.names_one_instance() && !known.is_rust => {
                    known.symbol.as_ref() == Some(&named.readable)
                }
                Some(query) if query.parameters.is_none() => true,
                _ => known.is_generic || has_same_parameters(),
            };
            return is_instance
                && (known.is_external || known.is_shared || self.has_unit(symbol, known));
        }
        // The system's libraries have many plain names, and none of the program's code.
        if self.binary.is_of_system() {
            return false;
        }
        match (symbol.global, known.is_external) {
            (true, true) => true,
            (true, false) => self.fits_name(named),
            (false, _) => known.is_shared || self.has_unit(symbol, known) || self.fits_name(named),
        }
    }

    fn has_unit(&self, symbol: Symbol<'_>, known: &Known) -> bool {
        symbol.unit == Some(&known.unit)
    }

    /// Whether a name with `::` or `*` covers the symbol. A bare name may mean something else here.
    fn fits_name(&self, named: &Named<'_>) -> bool {
        let Some(query) = &self.sought.query else { return false };
        let is_wild = query.path.has_wildcard();
        let is_beside_known = || {
            let scope = named.path.split_last().map(|(_, scope)| scope).filter(|it| !it.is_empty());
            let mut known = self.sought.functions.keys().filter_map(|it| it.split_last());
            known.any(|(_, own)| Some(own) == scope)
        };
        let means_own_function = || {
            let mut known = self.sought.functions.keys().filter_map(|path| path.first());
            known.any(|outermost| !STANDARD_NAMESPACES.contains(&outermost.as_str()))
        };
        let is_in_file = |file: &String| {
            // A symbol does not tell whether its file was compiled on Windows.
            let file = crate::binary::last_name(file);
            named.symbol.unit.is_some_and(|unit| unit.eq_ignore_ascii_case(file))
        };
        (is_wild || query.path.is_qualified() || self.sought.functions.is_empty())
            && named.paths().any(|path| query.path.matches(&steps(path.clone())))
            && !(is_wild && (named.is_of_toolchain() || self.is_rust_entry(named)))
            && (!self.binary.is_of_system() || is_beside_known())
            && (!is_in_standard_namespace(&named.readable) || !means_own_function())
            && self.sought.file.as_ref().is_none_or(is_in_file)
    }

    /// rustc writes a C `main` of its own.
    fn is_rust_entry(&self, named: &Named<'_>) -> bool {
        named.symbol.name == "main" && self.binary.symbol("rust_eh_personality").is_some()
    }

    fn described_at(&self, address: FileAddress) -> Option<Die<'_>> {
        self.binary.scopes_at(address).first().copied()
    }

    /// Nothing, if the debug information describes the symbol, so that a look-up has judged it.
    fn account_for(&self, named: &Named<'_>) -> Option<Unseen> {
        let (function, address) = (named.readable.clone(), named.symbol.address);
        if named.symbol.kind == SymbolKind::Indirect {
            let aliases = self.binary.symbols_starting_at(address);
            let has_clones = aliases.iter().any(|alias| alias.name.ends_with(".resolver"));
            return (!has_clones).then_some(Unseen::Indirect { function });
        }
        match self.described_at(address) {
            Some(die) if named.is_described_by(die) => None,
            Some(die)
                if die.plain_path().last() != named.path.last() || die.scopes().count() > 1 =>
            {
                Some(Unseen::Shared { function, other: die.function_path() })
            }
            _ => Some(Unseen::Undescribed { function }),
        }
    }

    /// An entry for each sign of an override, with what is wrong if it cannot be probed.
    fn overrides(&self, method: &Method, is_plugin: bool) -> Vec<Option<Unseen>> {
        let (family, classes) = (family(&method.class, self.files), self.binary.classes());
        let title = || format!("{}::{}", method.class, method.name);
        let mut signs = Vec::new();
        // A library can derive from a class only if it was built with its header.
        let may_derive = || is_plugin || !self.binary.is_of_system() || self.mentions(method);
        for named in self.namesakes.iter().filter(|named| named.has_name_of(method)) {
            let class = named.class();
            if family.contains(class.as_str()) {
                signs.push(self.account_for(named));
            } else if classes.iter().all(|it| it.name != class) && may_derive() {
                signs.extend(self.without_type_information(named, method, title()).map(Some));
            }
        }
        for class in classes.iter().filter(|class| family.contains(class.name.as_str())) {
            if self.may_hide(class, method) {
                signs.push(Some(Unseen::Override { class: class.name.clone(), method: title() }));
            }
        }
        if !self.binary.has_local_symbols()
            && (is_plugin && !self.binary.is_of_system() || self.mentions(method))
            && self.binary.has_only_nameless_tables()
            && self.binary.require_debug_info().is_err()
        {
            signs.push(Some(Unseen::Nameless { method: title() }));
        }
        signs
    }

    fn mentions(&self, method: &Method) -> bool {
        let last = method.class.rsplit("::").next().unwrap_or_default();
        let mangled = format!("{}{last}", last.len());
        let mut names = self.binary.symbols().map(|it| it.name).chain(self.binary.imports());
        names.any(|raw| {
            let owner = || match raw.strip_prefix("_ZTV") {
                Some(class) => class_name(class),
                None => {
                    source_path(raw).split_last().map(|(_, it)| it.join("::")).unwrap_or_default()
                }
            };
            raw.contains(&mangled) && owner() == method.class
        })
    }

    /// Judges a namesake of `method` in a class of which no type information tells the bases.
    fn without_type_information(
        &self,
        named: &Named<'_>,
        method: &Method,
        title: String,
    ) -> Option<Unseen> {
        let described = self.described_at(named.symbol.address);
        let Some(die) = described.filter(|die| named.is_described_by(*die)) else {
            let class = named.class();
            let mut tables = self.binary.symbols().filter_map(|it| it.name.strip_prefix("_ZTV"));
            let last = fragment(class.rsplit("::").next().unwrap_or_default());
            return tables
                .any(|table| table.contains(last) && class_name(table) == class)
                .then_some(Unseen::Override { class, method: title });
        };
        let candidate = Candidate::among(die.origin(), self.files);
        if !is_virtual(die) || self.sought.query.as_ref().is_some_and(|it| it.names(&candidate)) {
            return None;
        }
        // A base of the method's own class cannot derive from it, nor can a class of the standard library.
        let may_derive =
            |base: &&String| !method.opaque_bases.contains(base) && !base.starts_with("std::");
        let base = candidate.overridden().dead_ends.iter().find(may_derive)?.clone();
        Some(Unseen::UnknownBases { function: named.readable.clone(), method: title, base })
    }

    /// Whether no symbol tells what the class's virtual tables have for `method`, and it may be the
    /// class's own code: in a stripped file, or where the compiler merged it with another function.
    fn may_hide(&self, class: &Class, method: &Method) -> bool {
        let (mut has_nameless, mut has_pure, mut has_code) = (false, false, false);
        for slot in self.binary.slots(class) {
            let names = match slot {
                Slot::Import(name) => vec![name],
                Slot::Code(at) => {
                    self.binary.symbols_starting_at(at).iter().map(|it| it.name).collect()
                }
            };
            let is_method = |raw: &&str| {
                source_path(raw).last() == Some(&method.name)
                    && (method.parameters.is_none()
                        || parameters(&readable(raw)) == method.parameters)
            };
            if names.iter().any(is_method) {
                return false;
            }
            has_pure |= names.iter().any(|name| name.starts_with("__cxa_"));
            if let Slot::Code(at) = slot {
                has_code = true;
                match self.described_at(at) {
                    Some(die) if die.name() == Some(&method.name) => return false,
                    described => has_nameless |= names.is_empty() && described.is_none(),
                }
            }
        }
        // gcc fills the slot of a pure virtual method with null where it cannot be called.
        has_nameless || has_code && !has_pure && class.name != method.class
    }
}
