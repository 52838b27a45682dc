//! What a module's source declares or imports under a name.

use reqprobe_probes::binary::Die;

use super::Sources;
use super::parameters::{group, words};

/// What a name is in the module of a Rust function.
#[derive(Debug, PartialEq, Eq)]
pub enum Item {
    /// A `const`, or a generic parameter.
    Constant,
    Static,
    /// Something else, which a `use` has given this name.
    Renamed,
    /// A `use` takes it from one of the modules with these last names.
    Used(Vec<String>),
    /// If it is in scope at all, one of these modules has given it with all its names.
    Unnamed(Vec<String>),
}

impl Sources {
    pub fn rust_item(&self, function: Die, name: &str) -> Item {
        let Some(at) = function.declared_at() else { return Item::Unnamed(Vec::new()) };
        let tokens = self.tokens(&self.map.locate(&at.file.path));
        item(&words(&tokens), tokens.partition_point(|(_, line)| *line < at.line), name)
    }

    pub fn has_rust_constant(&self, near: Die, name: &str) -> bool {
        let declares = |tokens: &[super::Token]| {
            words(tokens).windows(3).any(|it| it == ["const", name, ":"]).then_some(())
        };
        self.search(near.binary(), Some(near), declares).is_some()
    }

    /// Whether the source declares a constant, a static or a thread-local of that name.
    pub fn has_rust_value(&self, near: Die, name: &str) -> bool {
        let is_it = |it: &[&str]| {
            matches!(it[0], "const" | "static")
                && (it[1..3] == [name, ":"]
                    || it[1..] == ["mut", name, ":"]
                    || it[1..] == ["ref", name, ":"])
        };
        let declares = |tokens: &[super::Token]| words(tokens).windows(4).any(is_it).then_some(());
        self.search(near.binary(), Some(near), declares).is_some()
    }

    /// Whether a `use` anywhere in the file of `function` may take `name` from `owner`.
    pub fn imports_from(&self, function: Die, owner: &str, name: &str) -> bool {
        function.declared_at().is_none_or(|at| {
            let tokens = self.tokens(&self.map.locate(&at.file.path));
            words(&tokens).split(|word| *word == ";").any(|statement| {
                let mut rest = statement.iter().skip_while(|word| **word != "use");
                rest.any(|word| *word == owner) && rest.any(|word| *word == "*" || *word == name)
            })
        })
    }

    /// Whether some file of the program has a `#define` of `name`, other than as itself.
    pub fn has_macro(&self, near: Die, name: &str) -> bool {
        let is_it = |it: &[&str]| it[..3] == ["#", "define", name] && it[3] != name;
        let defines = |tokens: &[super::Token]| {
            [words(tokens), vec![""]].concat().windows(4).any(is_it).then_some(())
        };
        self.search(near.binary(), Some(near), defines).is_some()
    }

    /// Whether the file of `function` has a `#define` of `name`.
    pub fn defines_macro(&self, function: Die, name: &str) -> bool {
        function.declared_at().is_some_and(|at| {
            let tokens = self.tokens(&self.map.locate(&at.file.path));
            words(&tokens).windows(3).any(|it| it == ["#", "define", name])
        })
    }
}

/// The words of the innermost module around the word `at`, without the modules within it.
fn module<'s>(words: &[&'s str], at: usize) -> Vec<&'s str> {
    let (mut own, mut index, mut end) = (Vec::new(), 0, words.len());
    while index < end {
        if let ["mod", _, "{", ..] = words[index..] {
            let past = index + 2 + group(&words[index + 2..]).len();
            if (index..past).contains(&at) {
                (own, index, end) = (Vec::new(), index + 3, past);
            } else {
                index = past + 1;
            }
        } else {
            own.push(words[index]);
            index += 1;
        }
    }
    own
}

fn item(words: &[&str], function: usize, name: &str) -> Item {
    let words = module(words, function);
    let declares = |pattern: &[&str]| words.windows(pattern.len()).any(|it| it == pattern);
    if declares(&["static", name, ":"]) || declares(&["mut", name, ":"]) {
        return Item::Static;
    } else if declares(&["const", name, ":"]) {
        return Item::Constant;
    }
    let uses = words.split(|word| *word == ";").filter_map(|statement| {
        Some(&statement[statement.iter().position(|word| *word == "use")?..])
    });
    let (mut named, mut globs) = (Vec::new(), Vec::new());
    for statement in uses {
        // The module that each open brace follows, and last the one that the current path is in.
        let mut modules = vec![""];
        for (index, word) in statement.iter().enumerate() {
            let (before, after) = (&statement[..index], &statement[index + 1..]);
            let current = match before {
                [.., module, ":", ":"] => module,
                _ => modules.last().copied().unwrap_or_default(),
            };
            match *word {
                "{" => modules.push(current),
                "}" => drop(modules.pop()),
                "*" => globs.push(current.to_owned()),
                _ if *word != name || after.first() == Some(&"as") => {}
                _ if before.last() == Some(&"as") => return Item::Renamed,
                _ => named.push(current.to_owned()),
            }
        }
    }
    if named.is_empty() { Item::Unnamed(globs) } else { Item::Used(named) }
}

#[cfg(test)]
mod tests {
    use super::super::tokenise;
    use super::*;

    #[test]
    fn a_name_is_looked_up_in_the_module_of_the_function() {
        let used = |modules: &[&str]| Item::Used(modules.iter().map(|&it| it.into()).collect());
        for (source, expected) in [
            ("static N: u8 = 1; mod a { const N: u8 = 2; fn f() {} }", Item::Constant),
            ("mod a { const N: u8 = 2; } static mut N: u8 = 1; fn f() {}", Item::Static),
            ("fn f<const N: usize>() {}", Item::Constant),
            ("use a::{b::{M, N}, O}; use c::*; fn f() {}", used(&["b"])),
            ("use a::{b::M, N}; fn f() {}", used(&["a"])),
            ("use a::N as M; use c::*; fn f() {}", Item::Unnamed(vec!["c".into()])),
            ("use a::M as N; fn f() {}", Item::Renamed),
        ] {
            let tokens = tokenise(source);
            let words = words(&tokens);
            let function = words.iter().position(|word| *word == "fn").unwrap();
            assert_eq!(item(&words, function, "N"), expected, "{source}");
        }
    }
}
