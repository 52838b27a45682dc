//! The modules and blocks of a Rust crate, with the names that each declares or imports.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Sources;
use super::parameters::{group, words};

/// The most files of one crate that are read.
const MAX_FILES: usize = 4_000;
/// The deepest that files and the braces of a `use` nest.
const MAX_DEPTH: usize = 32;

const UNDER_CFG: &str = "it stands under a `cfg`";

/// The first block is the crate's root. Each comes after its parent.
#[derive(Default)]
pub struct Crate {
    pub scopes: Vec<Scope>,
    files: usize,
}

/// A module, or what stands between two braces.
pub struct Scope {
    pub parent: Option<usize>,
    pub kind: Kind,
    /// Where it was read.
    pub file: Rc<Path>,
    /// From the line of its head, such as `fn f(`, to that of its closing brace.
    pub lines: RangeInclusive<u32>,
    pub items: Vec<Item>,
    /// Each `use path::*`.
    pub globs: Vec<Vec<String>>,
    /// Whether a macro may declare further items in it.
    pub has_macros: bool,
}

#[derive(PartialEq, Eq)]
pub enum Kind {
    Module(String),
    Function(String),
    /// With the path of its type.
    Impl(Vec<String>),
    Trait(String),
    Macro,
    Other,
}

#[derive(Clone)]
pub struct Item {
    pub name: String,
    pub is_public: bool,
    /// Why the compiler may have seen something else.
    pub doubt: Option<&'static str>,
    pub what: Declared,
}

#[derive(Clone)]
pub enum Declared {
    /// The words of its type and of its value.
    Constant(Vec<String>, Vec<String>),
    Static,
    /// A `use` of this path.
    Import(Vec<String>),
    /// A `type`, with the words of what it stands for.
    Alias(Vec<String>),
    /// A struct, an enum, a union or a trait.
    Type,
    /// With the index of its scope.
    Module(usize),
}

/// One file while it is read.
struct Reader<'a> {
    sources: &'a Sources,
    /// The files from which the program has code.
    compiled: &'a HashSet<PathBuf>,
    tree: &'a mut Crate,
    file: Rc<Path>,
    depth: usize,
}

/// A brace that is open.
struct Open {
    scope: usize,
    /// Where the files of its modules are.
    folder: PathBuf,
    /// The round and square brackets that are open within it.
    brackets: usize,
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

/// The words up to the first `;` outside brackets.
fn statement<'w, 's>(words: &'w [&'s str]) -> &'w [&'s str] {
    let mut at = 0;
    while let Some(word) = words.get(at).filter(|word| **word != ";") {
        at += 1 + if matches!(*word, "{" | "(" | "[") { group(&words[at..]).len() } else { 0 };
    }
    &words[..at.min(words.len())]
}

/// The attributes that `head` starts with, and the rest.
fn split_attributes<'w, 's>(head: &'w [&'s str]) -> (&'w [&'s str], &'w [&'s str]) {
    let mut at = 0;
    while let ["#", "[", ..] | ["#", "!", "[", ..] = head[at..] {
        let bracket = at + if head[at + 1] == "!" { 2 } else { 1 };
        at = (bracket + group(&head[bracket..]).len() + 1).min(head.len());
    }
    head.split_at(at)
}

fn has_cfg(head: &[&str]) -> bool {
    head.windows(3).any(|it| it == ["#", "[", "cfg"])
}

/// The type of `impl<T> Trait for a::Type<T> where …`, as the names of its path.
fn implemented_type(head: &[&str]) -> Vec<String> {
    let (mut depth, mut previous) = (0, "");
    let outer = head.iter().copied().take_while(|word| *word != "where").filter(|&word| {
        let is_arrow = std::mem::replace(&mut previous, word) == "-";
        depth += i32::from(word == "<") - i32::from(word == ">" && !is_arrow);
        depth == 0 && !matches!(word, ">" | ":")
    });
    let outer: Vec<_> = outer.collect();
    owned(outer.rsplit(|word| matches!(*word, "impl" | "for")).next().unwrap_or_default())
}

fn kind_of(head: &[&str]) -> Kind {
    let name_after = |keyword: &str| {
        let is_name = |word: &str| word.starts_with(|it: char| it.is_alphabetic() || it == '_');
        head.windows(2).find(|it| it[0] == keyword && is_name(it[1])).map(|it| it[1].to_owned())
    };
    match head {
        [.., "macro_rules", "!", _] | [.., "!"] => Kind::Macro,
        [.., "mod", name] => Kind::Module((*name).to_owned()),
        _ if let Some(name) = name_after("fn") => Kind::Function(name),
        ["impl", ..] | ["unsafe", "impl", ..] => Kind::Impl(implemented_type(head)),
        _ => name_after("trait").map_or(Kind::Other, Kind::Trait),
    }
}

/// Adds each name that the `tree` of a `use` brings in, with its path. That of a glob is `*`.
fn imports(prefix: &[String], tree: &[&str], depth: usize, all: &mut Vec<(String, Vec<String>)>) {
    let (mut path, mut alias, mut at) = (prefix.to_vec(), None, 0);
    while at <= tree.len() {
        match tree[at..] {
            ["{", ..] => {
                let inner = group(&tree[at..]);
                if depth < MAX_DEPTH {
                    imports(&path, &inner[1..], depth + 1, all);
                }
                (at, alias) = ((at + inner.len()).min(tree.len() - 1), Some("_"));
            }
            [] | [",", ..] => {
                let is_glob = path.pop_if(|last| last == "*").is_some();
                let is_empty = path.len() == prefix.len() && !is_glob;
                if path.len() > 1 {
                    path.pop_if(|last| last == "self");
                }
                let name = alias.take().or(is_glob.then_some("*"));
                let name = name.or(path.last().map(String::as_str)).map(str::to_owned);
                let path = std::mem::replace(&mut path, prefix.to_vec());
                all.extend(name.filter(|it| !is_empty && it != "_").map(|name| (name, path)));
            }
            ["as", name, ..] => (at, alias) = (at + 1, Some(name)),
            [":", ..] => {}
            [name, ..] => path.push(name.to_owned()),
        }
        at += 1;
    }
}

impl Crate {
    /// The one that starts in `root`.
    pub fn read(sources: &Sources, root: &Path, compiled: &HashSet<PathBuf>) -> Self {
        let mut tree = Self::default();
        let mut reader = Reader { sources, compiled, tree: &mut tree, file: root.into(), depth: 0 };
        let scope = reader.add_scope(None, Kind::Module(String::new()), 0);
        reader.read(scope, root.with_file_name(""));
        tree
    }
}

impl Reader<'_> {
    fn add_scope(&mut self, parent: Option<usize>, kind: Kind, line: u32) -> usize {
        let (file, lines, (items, globs)) =
            (self.file.clone(), line..=u32::MAX, Default::default());
        self.tree.scopes.push(Scope { parent, kind, file, lines, items, globs, has_macros: false });
        self.tree.scopes.len() - 1
    }

    /// `head` is what stands before the item's keyword.
    fn declare(&mut self, mut scope: usize, head: &[&str], name: &str, what: Declared) {
        let scopes = &mut self.tree.scopes;
        let mut doubt = has_cfg(head).then_some(UNDER_CFG);
        // What a macro is given, it declares where it is called, if at all.
        let around = std::iter::successors(Some(scope), |&it| scopes[it].parent);
        let mut around =
            around.take_while(|&it| matches!(scopes[it].kind, Kind::Macro | Kind::Other));
        if let Some(call) = around.find(|&it| scopes[it].kind == Kind::Macro) {
            (scope, doubt) = (scopes[call].parent.unwrap_or(call), Some("it stands in a macro"));
        } else if matches!(scopes[scope].kind, Kind::Trait(_)) {
            doubt = Some("each type may give a trait's constant its own value");
        }
        let is_public = head.contains(&"pub");
        scopes[scope].items.push(Item { name: name.to_owned(), is_public, doubt, what });
    }

    fn read(&mut self, scope: usize, folder: PathBuf) {
        self.tree.files += 1;
        let tokens = self.sources.tokens(&self.file);
        let words = words(&tokens);
        let (mut current, mut outer) = (Open { scope, folder, brackets: 0 }, Vec::new());
        let (mut start, mut at) = (0, 0);
        while at < words.len() {
            let (scope, head) = (current.scope, &words[start..at]);
            match words[at..] {
                ["(" | "[", ..] => current.brackets += 1,
                [")" | "]", ..] => current.brackets = current.brackets.saturating_sub(1),
                [";", ..] if current.brackets == 0 => start = at + 1,
                ["{", ..] => {
                    let inner = self.open(&current, head, tokens[start].1);
                    outer.push(std::mem::replace(&mut current, inner));
                    start = at + 1;
                }
                ["}", ..] => {
                    if let Some(around) = outer.pop() {
                        let lines = &mut self.tree.scopes[scope].lines;
                        (*lines, current) = (*lines.start()..=tokens[at].1, around);
                    }
                    start = at + 1;
                }
                ["!", "(" | "[" | "{", ..] if head.last() != Some(&"#") => {
                    let scope = &mut self.tree.scopes[scope];
                    scope.has_macros |= matches!(scope.kind, Kind::Module(_));
                }
                ["mod", name, ";", ..] => self.read_module(&current, outer.is_empty(), head, name),
                _ if current.brackets == 0 => at += self.item(scope, head, &words[at..]),
                _ => {}
            }
            at += 1;
        }
    }

    /// Takes note of the item whose keyword `words` start with, and says how many more to pass over.
    fn item(&mut self, scope: usize, head: &[&str], words: &[&str]) -> usize {
        let is_parameter = matches!(head.last(), Some(&("<" | "," | "'" | "*")));
        match *words {
            _ if is_parameter => {}
            ["const", name, ":", ..] | ["type", name, "=", ..] => {
                let rest = statement(&words[3..]);
                let mut parts = rest.splitn(2, |word| *word == "=").map(owned);
                let (first, second) = (parts.next().unwrap_or_default(), parts.next());
                let what = match words[0] {
                    "const" => Declared::Constant(first, second.unwrap_or_default()),
                    _ => Declared::Alias(first),
                };
                self.declare(scope, head, name, what);
                return 2 + rest.len();
            }
            ["static", "mut", name, ":", ..] | ["static", name, ":", ..] => {
                self.declare(scope, head, name, Declared::Static)
            }
            ["struct" | "enum" | "union" | "trait" | "type", name, ..] => {
                self.declare(scope, head, name, Declared::Type)
            }
            ["use", next, ..] if next != "<" => {
                let (tree, mut all) = (statement(&words[1..]), Vec::new());
                imports(&[], tree, 0, &mut all);
                for (name, path) in all {
                    match name.as_str() {
                        "*" => self.tree.scopes[scope].globs.push(path),
                        _ => self.declare(scope, head, &name, Declared::Import(path)),
                    }
                }
                return tree.len();
            }
            _ => {}
        }
        0
    }

    fn open(&mut self, around: &Open, head: &[&str], line: u32) -> Open {
        let (_, rest) = split_attributes(head);
        let scope = self.add_scope(Some(around.scope), kind_of(rest), line);
        let mut folder = around.folder.clone();
        if let [.., "mod", name] = rest {
            self.declare(around.scope, head, name, Declared::Module(scope));
            folder.push(name);
        } else if has_cfg(head) && matches!(self.tree.scopes[scope].kind, Kind::Impl(_)) {
            // The scope around has no name to carry the doubt.
            let what = Declared::Module(scope);
            self.declare(around.scope, head, "", what);
        }
        for parameter in rest.windows(3).filter(|it| it[0] == "const" && it[2] == ":") {
            self.tree.scopes[scope].items.push(Item {
                name: parameter[1].to_owned(),
                is_public: false,
                doubt: Some("it is a generic parameter"),
                what: Declared::Constant(Vec::new(), Vec::new()),
            });
        }
        Open { scope, folder, brackets: 0 }
    }

    /// Follows `mod name;`.
    fn read_module(&mut self, around: &Open, is_outermost: bool, head: &[&str], name: &str) {
        let stated = head.windows(3).find(|it| it[..2] == ["path", "="]);
        let beside =
            if is_outermost { self.file.with_file_name("") } else { around.folder.clone() };
        let (file, folder) = match stated.map(|it| beside.join(it[2].trim_matches('"'))) {
            Some(file) => (file.clone(), file.with_file_name("")),
            None => {
                let folder = around.folder.join(name);
                let file = Some(folder.with_extension("rs")).filter(|it| it.is_file());
                (file.unwrap_or_else(|| folder.join("mod.rs")), folder)
            }
        };
        let is_compiled = self.compiled.contains(&file);
        let Self { sources, compiled, depth, .. } = *self;
        let mut inner =
            Reader { sources, compiled, tree: self.tree, file: file.into(), depth: depth + 1 };
        let scope = inner.add_scope(Some(around.scope), Kind::Module(name.to_owned()), 0);
        // A `cfg_attr` may choose among several files.
        let is_chosen = is_compiled || stated.is_none() || !head.contains(&"cfg_attr");
        if is_chosen && inner.file.is_file() && depth < MAX_DEPTH && inner.tree.files < MAX_FILES {
            inner.read(scope, folder);
        } else {
            inner.tree.scopes[scope].has_macros = true;
        }
        // Code from its file shows that its `cfg` has held.
        let head = if is_compiled { split_attributes(head).1 } else { head };
        self.declare(around.scope, head, name, Declared::Module(scope));
    }
}
