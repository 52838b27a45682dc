//! What a path means in Rust source, as far as constants and the types of constants go.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use reqprobe_probes::binary::{Binary, Die, is_own_source};

use super::Sources;
use super::modules::{Crate, Declared, Item, Kind, Scope};
use super::parameters::words;

/// The most names that are looked up for one constant. Imports may form cycles.
const MAX_STEPS: usize = 20_000;
const MAX_DEPTH: usize = 48;

const SEVERAL: &str = "the source has several of that name";

/// A module or another scope of a crate.
#[derive(Clone)]
pub struct Block(Rc<Crate>, usize);

/// One `const NAME: TYPE = VALUE;`, as words.
#[derive(Clone)]
pub struct Constant {
    pub block: Block,
    pub name: String,
    pub ty: Vec<String>,
    pub value: Vec<String>,
}

#[derive(Clone)]
pub enum Meaning {
    Constant(Constant),
    Module(Block),
    /// A type that is declared there under that name.
    Type(Block, String),
    /// The full path of something whose source is not at hand, such as `std::u8::MAX` or `u8`.
    Foreign(Vec<String>),
    /// A static, a variant, or whatever else is no constant.
    Other,
    /// Why it cannot be told.
    Doubt(&'static str),
}

/// Looks paths up in the crates of one binary.
pub struct Resolver<'a> {
    sources: &'a Sources,
    binary: &'a Binary,
    /// The files from which it has code, as they are read.
    compiled: OnceCell<HashSet<PathBuf>>,
    steps: Cell<usize>,
    depth: Cell<usize>,
    /// Whether a macro or a glob of a foreign module may have hidden a name that was not found.
    may_have_missed: Cell<bool>,
}

impl PartialEq for Block {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0) && self.1 == other.1
    }
}

impl Block {
    fn all(tree: &Rc<Crate>) -> impl DoubleEndedIterator<Item = Self> + use<> {
        let tree = tree.clone();
        (0..tree.scopes.len()).map(move |index| Self(tree.clone(), index))
    }

    fn scope(&self) -> &Scope {
        &self.0.scopes[self.1]
    }

    /// Where its text was read.
    pub fn file(&self) -> &Path {
        &self.scope().file
    }

    fn parent(&self) -> Option<Self> {
        Some(Self(self.0.clone(), self.scope().parent?))
    }

    /// This one, and those around it.
    fn lineage(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    fn is_module(&self) -> bool {
        matches!(self.scope().kind, Kind::Module(_))
    }

    fn module(&self) -> Option<Self> {
        self.lineage().find(Self::is_module)
    }

    fn declares(&self, name: &str) -> bool {
        self.scope().items.iter().any(|item| item.name == name)
    }

    /// Why the compiler may have left it out.
    fn doubt(&self) -> Option<&'static str> {
        let is_own = |item: &&Item| matches!(item.what, Declared::Module(it) if it == self.1);
        self.parent()?.scope().items.iter().find(is_own)?.doubt
    }

    /// The names of the modules, functions and types around it, innermost first.
    fn names(&self) -> impl Iterator<Item = String> + use<> {
        self.lineage().filter_map(|block| match &block.scope().kind {
            Kind::Module(name) | Kind::Function(name) | Kind::Trait(name) => Some(name.clone()),
            Kind::Impl(path) => path.last().cloned(),
            Kind::Macro | Kind::Other => None,
        })
    }
}

impl Meaning {
    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => {
                (&a.block, &a.name, &a.value) == (&b.block, &b.name, &b.value)
            }
            (Self::Module(a), Self::Module(b)) => a == b,
            (Self::Type(a, name), Self::Type(b, other)) => a == b && name == other,
            (Self::Foreign(a), Self::Foreign(b)) => a == b,
            _ => false,
        }
    }

    /// What all of them agree on.
    fn only(mut all: impl Iterator<Item = Self>) -> Option<Self> {
        let first = all.next()?;
        Some(if all.all(|other| other.is_same(&first)) { first } else { Self::Doubt(SEVERAL) })
    }
}

impl<'a> Resolver<'a> {
    pub fn new(sources: &'a Sources, binary: &'a Binary) -> Self {
        let (compiled, steps, depth, may_have_missed) = Default::default();
        Self { sources, binary, compiled, steps, depth, may_have_missed }
    }

    fn compiled(&self) -> &HashSet<PathBuf> {
        self.compiled.get_or_init(|| {
            self.binary
                .source_files(".rs")
                .iter()
                .map(|it| self.sources.map.locate(&it.path))
                .collect()
        })
    }

    /// The files that crates start in. A library of which only generics are used has no unit.
    fn roots(&self) -> BTreeSet<PathBuf> {
        let of_units = self.binary.crate_files().into_iter().map(|it| self.sources.map.locate(&it));
        of_units
            .chain(self.compiled().iter().filter(|it| it.ends_with("lib.rs")).cloned())
            .collect()
    }

    fn read(&self, root: &Path) -> Rc<Crate> {
        let read = || Rc::new(Crate::read(self.sources, root, self.compiled()));
        self.sources.crates.borrow_mut().entry(root.to_owned()).or_insert_with(read).clone()
    }

    fn own_crates(&self) -> impl Iterator<Item = Rc<Crate>> {
        self.roots().into_iter().filter(|root| is_own_source(root)).map(|root| self.read(&root))
    }

    /// The root of the one library whose package or file has that name.
    fn crate_named(&self, name: &str) -> Option<Block> {
        let is_named = |root: &PathBuf| {
            let manifest = root.ancestors().map(|it| it.join("Cargo.toml")).find(|it| it.is_file());
            let Some(manifest) = manifest.filter(|_| root.ends_with("lib.rs")) else {
                return root.file_stem().is_some_and(|stem| stem == name && stem != "main");
            };
            let tokens = self.sources.tokens(&manifest);
            let is_name = |text: &str| text.trim_matches('"').replace('-', "_") == name;
            words(&tokens).windows(3).any(|it| it[..2] == ["name", "="] && is_name(it[2]))
        };
        if matches!(name, "std" | "core" | "alloc") {
            return None;
        }
        let mut roots = self.roots().into_iter().filter(is_named);
        let (Some(root), None) = (roots.next(), roots.next()) else { return None };
        Some(Block(self.read(&root), 0))
    }

    /// What a condition means by `path` at that `line` of `function`: what the source would mean
    /// there, or else the only constant of the program's whose path ends so.
    pub fn written(&self, path: &[String], function: Die, line: u32) -> Option<Meaning> {
        let file = self.sources.map.locate(&function.declared_at()?.file.path);
        let meaning = match self.block_at(function, &file, line, path.first()?) {
            Some(Ok(block)) => self.resolve(&block, path, true),
            Some(Err(why)) => return Some(Meaning::Doubt(why)),
            None => {
                self.may_have_missed.set(true);
                Meaning::Foreign(path.to_vec())
            }
        };
        if !matches!(&meaning, Meaning::Foreign(whole) if whole == path) {
            return Some(meaning);
        }
        let is_used = || {
            let tokens = self.sources.tokens(&file);
            words(&tokens).windows(2).any(|it| !matches!(it[0], ":" | "const") && it[1] == path[0])
        };
        Some(match Meaning::only(self.ending_in(path).into_iter()) {
            Some(_) if self.may_have_missed.get() && is_used() => {
                Meaning::Doubt("a macro or a `use` with `*` may give its name to something else")
            }
            found => found.unwrap_or(meaning),
        })
    }

    fn ending_in(&self, path: &[String]) -> Vec<Meaning> {
        let Some((name, owners)) = path.split_last() else { return Vec::new() };
        let mut found = Vec::new();
        for block in self.own_crates().flat_map(|tree| Block::all(&tree)) {
            let is_meant =
                |it: &&Item| it.name == *name && matches!(it.what, Declared::Constant(..));
            for item in block.scope().items.iter().filter(is_meant) {
                if block.names().take(owners.len()).eq(owners.iter().rev().cloned()) {
                    let doubt = block.lineage().find_map(|it| it.doubt()).map(Meaning::Doubt);
                    found.push(doubt.unwrap_or_else(|| self.meaning(&block, item, true)));
                }
            }
        }
        found
    }

    /// The innermost block of `function` around `line`, unless another there also declares `name`.
    fn block_at(
        &self,
        function: Die,
        file: &Path,
        line: u32,
        name: &str,
    ) -> Option<Result<Block, &'static str>> {
        let of_unit =
            function.unit().crate_file().map(|it| self.read(&self.sources.map.locate(&it)));
        let others =
            self.roots().into_iter().filter(|root| file.starts_with(root.with_file_name("")));
        let mut crates = of_unit.into_iter().chain(others.map(|root| self.read(&root)));
        let tree = crates.find(|tree| tree.scopes.iter().any(|scope| *scope.file == *file))?;
        let is_here = |it: &Block| it.file() == file && it.scope().lines.contains(&line);
        let here: Vec<_> = Block::all(&tree).filter(is_here).collect();
        let path = function.plain_name();
        let own_name = path.rsplit("::").find(|it| !it.starts_with('{')).unwrap_or_default();
        let mut bodies = here
            .iter()
            .filter(|it| matches!(&it.scope().kind, Kind::Function(it) if it == own_name));
        let body = bodies.next().filter(|_| bodies.next().is_none());
        let is_certain = |block: &&Block| {
            let lines = &block.scope().lines;
            *lines.start() < line && line < *lines.end() || body == Some(*block)
        };
        let block = here.iter().rfind(is_certain)?;
        let is_rival = |it: &Block| {
            it.declares(name) && it.parent().is_some_and(|it| it.lineage().any(|it| it == *block))
        };
        match () {
            _ if block.lineage().any(|it| it.scope().kind == Kind::Macro) => None,
            _ if here.iter().any(is_rival) => Some(Err(SEVERAL)),
            _ => Some(Ok(block.clone())),
        }
    }

    /// What `path` means in `block`, as a value or else as a type.
    pub fn resolve(&self, block: &Block, path: &[String], is_value: bool) -> Meaning {
        let Some((first, rest)) = path.split_first() else { return Meaning::Other };
        if self.depth.get() == MAX_DEPTH || self.steps.get() > MAX_STEPS {
            return Meaning::Doubt("too many imports lead to it");
        }
        self.depth.update(|depth| depth + 1);
        let start = match first.as_str() {
            "crate" => Some(Meaning::Module(Block(block.0.clone(), 0))),
            "self" | "super" => {
                block.module().map(|it| self.member(Meaning::Module(it), first, false))
            }
            "Self" => return self.leave(self.of_self(block, rest)),
            _ => self.in_scope(block, first, is_value && rest.is_empty()),
        };
        let library = || self.crate_named(first).filter(|_| !rest.is_empty() || !is_value);
        let start = start.or_else(|| library().map(Meaning::Module));
        let start = start.unwrap_or_else(|| Meaning::Foreign(vec![first.clone()]));
        self.leave(rest.iter().enumerate().fold(start, |owner, (index, name)| {
            self.member(owner, name, is_value && index + 1 == rest.len())
        }))
    }

    fn leave(&self, meaning: Meaning) -> Meaning {
        self.depth.update(|depth| depth - 1);
        meaning
    }

    /// `Self::` and then `rest`.
    fn of_self(&self, block: &Block, rest: &[String]) -> Meaning {
        let is_owner = |it: &Block| matches!(it.scope().kind, Kind::Impl(_) | Kind::Trait(_));
        let Some(owner) = block.lineage().find(is_owner) else { return Meaning::Other };
        match (rest, &owner.scope().kind) {
            ([name], _) if let Some(own) = self.declared(&owner, name, true, None) => own,
            ([name], Kind::Impl(path)) => {
                self.member(self.resolve(&owner, path, false), name, true)
            }
            ([], Kind::Impl(path)) => self.resolve(&owner, path, false),
            _ => Meaning::Other,
        }
    }

    fn in_scope(&self, block: &Block, name: &str, is_value: bool) -> Option<Meaning> {
        for block in block.lineage() {
            let found = match block.scope().kind {
                // Of what these declare, only a generic parameter has a bare name.
                Kind::Impl(_) | Kind::Trait(_) => {
                    let is_bare =
                        |it: &&Item| matches!(&it.what, Declared::Constant(ty, _) if ty.is_empty());
                    let mut items = block.scope().items.iter().filter(is_bare);
                    items.find(|it| it.name == name).map(|it| self.meaning(&block, it, true))
                }
                _ => self.within(&block, name, is_value, None, &mut Vec::new()),
            };
            if found.is_some() || block.is_module() {
                return found;
            }
        }
        None
    }

    /// What `block` declares as `name`, or takes from a glob. `importer` sees only what is visible to it.
    fn within(
        &self,
        block: &Block,
        name: &str,
        is_value: bool,
        importer: Option<&Block>,
        seen: &mut Vec<Block>,
    ) -> Option<Meaning> {
        self.steps.update(|steps| steps + 1);
        if seen.contains(block) {
            return None;
        }
        seen.push(block.clone());
        if let Some(own) = self.declared(block, name, is_value, importer) {
            return Some(own);
        }
        self.may_have_missed.update(|missed| missed || block.scope().has_macros);
        let mut found = Vec::new();
        // The path of a glob does not start with a name that it brings in itself.
        for glob in block.scope().globs.iter().filter(|it| it.first().is_some_and(|it| it != name))
        {
            match self.module_of_glob(block, glob) {
                Meaning::Module(from) => {
                    found.extend(self.within(&from, name, is_value, importer.or(Some(block)), seen))
                }
                Meaning::Type(..) => {}
                _ => self.may_have_missed.set(true),
            }
        }
        Meaning::only(found.into_iter())
    }

    /// Its first name is not looked for in other globs, which could go on for ever.
    fn module_of_glob(&self, block: &Block, path: &[String]) -> Meaning {
        let Some((first, rest)) = path.split_first() else { return Meaning::Other };
        let mut around = block.lineage().take_while(|it| !it.is_module()).chain(block.module());
        if matches!(first.as_str(), "crate" | "self" | "super")
            || around.any(|it| it.declares(first))
        {
            return self.resolve(block, path, false);
        }
        let start = self.crate_named(first).map_or(Meaning::Other, Meaning::Module);
        rest.iter().fold(start, |owner, name| self.member(owner, name, false))
    }

    fn declared(
        &self,
        block: &Block,
        name: &str,
        is_value: bool,
        importer: Option<&Block>,
    ) -> Option<Meaning> {
        let sees_all = importer.is_none_or(|importer| importer.lineage().any(|it| it == *block));
        let is_meant = |item: &&Item| match &item.what {
            _ if item.name != name || !item.is_public && !sees_all => false,
            Declared::Constant(..) | Declared::Static => is_value,
            // As in `use log::log;`, where the second is a macro.
            Declared::Import(path) => is_value || path.first() != Some(&item.name),
            _ => !is_value,
        };
        let mut items: Vec<_> = block.scope().items.iter().filter(is_meant).collect();
        // One that the compiler is certain to have seen rules out its alternatives.
        if items.iter().any(|item| item.doubt.is_none() && matches!(item.what, Declared::Module(_)))
        {
            items.retain(|item| item.doubt.is_none());
        }
        Meaning::only(items.into_iter().map(|item| self.meaning(block, item, is_value)))
    }

    fn meaning(&self, block: &Block, item: &Item, is_value: bool) -> Meaning {
        match (item.doubt, &item.what) {
            (Some(why), _) => Meaning::Doubt(why),
            (_, Declared::Constant(ty, value)) => {
                let (name, ty, value) = (item.name.clone(), ty.clone(), value.clone());
                Meaning::Constant(Constant { block: block.clone(), name, ty, value })
            }
            (_, Declared::Static) => Meaning::Other,
            (_, Declared::Import(path)) => self.resolve(block, path, is_value),
            (_, Declared::Alias(words)) => self.type_written(block, words),
            (_, Declared::Type) => Meaning::Type(block.clone(), item.name.clone()),
            (_, Declared::Module(scope)) => Meaning::Module(Block(block.0.clone(), *scope)),
        }
    }

    /// The type that these words name, if they are a path.
    pub fn type_written(&self, block: &Block, words: &[String]) -> Meaning {
        let path: Vec<_> = words.iter().filter(|word| *word != ":").cloned().collect();
        match path.iter().all(|word| word.starts_with(|it: char| it.is_alphabetic() || it == '_')) {
            true => self.resolve(block, &path, false),
            false => Meaning::Other,
        }
    }

    fn member(&self, owner: Meaning, name: &str, is_value: bool) -> Meaning {
        match owner {
            Meaning::Module(_) if name == "self" => owner,
            Meaning::Module(module) if name == "super" => {
                module.parent().and_then(|it| it.module()).map_or(Meaning::Other, Meaning::Module)
            }
            Meaning::Module(module) => self
                .within(&module, name, is_value, None, &mut Vec::new())
                .unwrap_or(Meaning::Other),
            Meaning::Type(ref home, ref ty) => {
                let is_for_it = |block: &Block| match &block.scope().kind {
                    Kind::Impl(path) => self.resolve(block, path, false).is_same(&owner),
                    Kind::Trait(own) => own == ty && block.parent().as_ref() == Some(home),
                    _ => false,
                };
                let blocks = Block::all(&home.0).filter(|it| it.declares(name) && is_for_it(it));
                let found = blocks.filter_map(|block| {
                    let own = self.declared(&block, name, is_value, None)?;
                    Some(block.doubt().map_or(own, Meaning::Doubt))
                });
                Meaning::only(found).unwrap_or(Meaning::Other)
            }
            Meaning::Foreign(path) => Meaning::Foreign([path, vec![name.to_owned()]].concat()),
            Meaning::Doubt(_) => owner,
            Meaning::Constant(_) | Meaning::Other => Meaning::Other,
        }
    }
}
