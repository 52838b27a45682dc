//! What only the source tells: constants that left no trace, and Rust's `extern` and `repr(C)`.

mod items;
mod modules;
mod operators;
mod parameters;
mod paths;
mod tokens;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use items::Item;
use modules::Crate;
pub use paths::{Block, Constant, Meaning, Resolver};
use reqprobe_probes::binary::{Binary, Die, SourceMap, find_as_on_windows, is_windows_path};
use tokens::{Token, tokenise, tokenise_rust};

/// The most files that one search reads.
const MAX_FILES: usize = 400;

/// The program's source files, as tokens.
pub struct Sources {
    map: SourceMap,
    files: RefCell<HashMap<PathBuf, Rc<[Token]>>>,
    /// The words of each file's `extern` declarations within braces.
    externs: RefCell<HashMap<PathBuf, Vec<Token>>>,
    /// By the file that each starts in.
    crates: RefCell<HashMap<PathBuf, Rc<Crate>>>,
}

impl Sources {
    pub fn new(map: Vec<(PathBuf, PathBuf)>) -> Self {
        let (files, externs, crates) = Default::default();
        Self { map: SourceMap::new(&map), files, externs, crates }
    }

    /// None for a file that cannot be read.
    fn tokens(&self, path: &Path) -> Rc<[Token]> {
        let read = || {
            let bytes =
                path.is_file().then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
            let is_rust = path.extension().is_some_and(|it| it == "rs");
            let tokenise = if is_rust { tokenise_rust } else { tokenise };
            tokenise(&String::from_utf8_lossy(&bytes)).into()
        };
        self.files.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()
    }

    /// The first answer of `look` in the program's own files, starting with that of `function`.
    ///
    /// A header or module that holds only constants is not in the debug information, so this
    /// also follows `#include "…"` and `mod`.
    fn search<T>(
        &self,
        binary: &Binary,
        function: Option<Die>,
        look: impl Fn(&[Token]) -> Option<T>,
    ) -> Option<T> {
        let is_foreign = |path: &PathBuf| {
            path.starts_with("/usr/include")
                || path.starts_with("/usr/lib")
                || path.starts_with("/rustc")
                || path.components().any(|part| part.as_os_str() == ".cargo")
        };
        let own = function.and_then(Die::declared_at).map(|at| at.file.path.clone());
        let others = binary
            .source_files("")
            .into_iter()
            .map(|file| file.path.clone())
            .filter(|path| !is_foreign(path));
        let compiled: Vec<_> = own.into_iter().chain(others).collect();
        let is_of_windows = compiled.first().is_some_and(|path| is_windows_path(path));
        let mut files: Vec<_> = compiled.iter().map(|path| self.map.locate(path)).collect();
        for index in 0..MAX_FILES {
            let file = files.get(index)?.clone();
            let tokens = self.tokens(&file);
            if let Some(answer) = look(&tokens) {
                return Some(answer);
            }
            let named = named_files(&file, &tokens)
                .filter_map(
                    |path| if is_of_windows { find_as_on_windows(&path) } else { Some(path) },
                )
                .filter(|path| !files.contains(path) && path.is_file())
                .collect::<Vec<_>>();
            files.splice(index + 1..index + 1, named);
        }
        None
    }

    /// Whether the source has a constant, macro or static called `name`.
    pub fn has_constant(&self, binary: &Binary, function: Option<Die>, name: &str) -> bool {
        self.search(binary, function, |tokens| names_constant(tokens, name).then_some(())).is_some()
    }

    /// Whether the text of `function`, up to `last_line`, uses `name` other than as a field.
    pub fn mentions(&self, function: Die, last_line: u32, name: &str) -> bool {
        function.declared_at().is_some_and(|at| {
            let tokens = self.tokens(&self.map.locate(&at.file.path));
            let is_use =
                |pair: &[Token]| pair[1].0 == name && !matches!(pair[0].0.as_str(), "." | ">");
            tokens.windows(2).any(|pair| (at.line..=last_line).contains(&pair[1].1) && is_use(pair))
        })
    }

    /// Whether a Rust `variable` is declared as `mut`, or its declaration cannot be found.
    pub fn may_be_mutable(&self, variable: Die) -> bool {
        let Some((at, name)) = variable.declared_at().zip(variable.name()) else { return true };
        let tokens = self.tokens(&self.map.locate(&at.file.path));
        let mut uses =
            tokens.windows(3).filter(|it| it[2].0 == name && it[2].1 == at.line).peekable();
        uses.peek().is_none() || uses.any(|it| it[0].0 != "&" && it[1].0 == "mut")
    }

    /// Whether a Rust function is declared with a foreign ABI, if its source can be read.
    pub fn is_extern(&self, function: Die) -> Option<bool> {
        let at = function.declared_at()?;
        let tokens = self.tokens(&self.map.locate(&at.file.path));
        let name = function.name()?.split('<').next()?;
        let start = tokens
            .windows(2)
            .position(|pair| pair[0].0 == "fn" && pair[1].0 == name && pair[1].1 >= at.line)?;
        let mut before = tokens[..start].iter().rev().map(|(text, _)| text.as_str());
        Some(
            matches!(
                (before.next(), before.next()),
                (Some("extern"), _) | (Some(_), Some("extern"))
            ) && tokens[start - 1].0 != "\"Rust\"",
        )
    }

    /// Whether `word` stands on the line that declares `function`, or on the one before.
    pub fn is_marked(&self, function: Die, word: &str) -> bool {
        function.declared_at().is_some_and(|at| {
            let tokens = self.tokens(&self.map.locate(&at.file.path));
            let near = &tokens[tokens.partition_point(|(_, line)| line + 1 < at.line)..];
            near.iter().take_while(|(_, line)| *line <= at.line).any(|(own, _)| own == word)
        })
    }

    /// Whether Rust's struct or union `name` is `repr(C)`, if its source can be found.
    pub fn is_repr_c(&self, binary: &Binary, function: Option<Die>, name: &str) -> Option<bool> {
        self.search(binary, function, |tokens| {
            let start = tokens.windows(2).position(|pair| {
                matches!(pair[0].0.as_str(), "struct" | "union") && pair[1].0 == name
            })?;
            let words = tokens[..start].iter().rev().map(|(text, _)| text.as_str());
            let attributes: Vec<_> =
                words.take_while(|text| !matches!(*text, ";" | "{" | "}")).collect();
            Some(attributes.contains(&"repr") && attributes.contains(&"C"))
        })
    }
}

fn named_files<'a>(file: &'a Path, tokens: &'a [Token]) -> impl Iterator<Item = PathBuf> + 'a {
    let folder = file.parent().unwrap_or(file);
    // A module that a `cfg` may leave out counts only if it has code.
    let is_certain = |index: usize| {
        let attributes = tokens[..index].iter().rev().map(|(text, _)| text.as_str());
        !attributes.take_while(|text| !matches!(*text, ";" | "{" | "}")).any(|text| text == "cfg")
    };
    tokens.windows(2).enumerate().flat_map(move |(index, pair)| {
        match (pair[0].0.as_str(), pair[1].0.as_str()) {
            ("include", name) if name.starts_with('"') => vec![folder.join(name.trim_matches('"'))],
            ("mod", name) if is_certain(index) => [folder.to_owned(), file.with_extension("")]
                .iter()
                .flat_map(|folder| {
                    [folder.join(format!("{name}.rs")), folder.join(name).join("mod.rs")]
                })
                .collect(),
            _ => Vec::new(),
        }
    })
}

fn names_constant(tokens: &[Token], name: &str) -> bool {
    let is_capitalised = name.trim_start_matches(['_', 'k']).starts_with(char::is_uppercase);
    let (mut braces, mut parentheses, mut is_lasting, mut previous) = (0i64, 0i64, false, "");
    for (text, _) in tokens {
        let is_outer = parentheses == 0 && (braces == 0 || is_lasting);
        match text.as_str() {
            "{" | "}" | ";" => {
                braces += i64::from(text == "{") - i64::from(text == "}");
                is_lasting = false;
            }
            "(" | ")" => parentheses += if text == "(" { 1 } else { -1 },
            "static" | "extern" | "constexpr" | "thread_local" => is_lasting = previous != "'",
            word if word == name
                && previous != "."
                && (is_capitalised || previous == "define" || is_outer) =>
            {
                return true;
            }
            _ => {}
        }
        previous = text;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_are_told_from_locals_fields_and_comments() {
        let source = "#define limit 3 // Comment\nstatic int unused;\nstruct s { int field; };\n\
                      static int f(int argument) { int local = '{' + EINVAL; puts(\"Quoted\"); }";
        let tokens = tokenise(source);
        let found = |name: &&str| names_constant(&tokens, name);
        assert!(["limit", "unused", "EINVAL"].iter().all(found));
        assert!(!["Comment", "field", "argument", "local", "Quoted"].iter().any(found));
    }
}
