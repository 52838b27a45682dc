//! The `const` items of Rust sources, of which the debug information has no trace.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use reqprobe_probes::binary::{Binary, Die};

use super::{MAX_FILES, Sources, Token};

/// One `const NAME: TYPE = VALUE;`.
#[derive(Clone)]
pub struct Constant {
    /// Where its file was read.
    pub file: PathBuf,
    pub line: u32,
    /// The lines of the block that holds it.
    pub scope: RangeInclusive<u32>,
    /// The module that has it, or the type in whose `impl` it stands.
    pub owner: String,
    pub is_associated: bool,
    pub is_in_function: bool,
    pub ty: String,
    pub value: String,
    /// Why the compiler may have seen something else.
    pub doubt: Option<&'static str>,
}

impl Sources {
    /// Those called `name` in the program's own files.
    pub fn constants(&self, binary: &Binary, function: Option<Die>, name: &str) -> Vec<Constant> {
        let (mut found, mut files, mut doubt, mut turns) = (Vec::new(), HashSet::new(), None, 0);
        self.search_files(binary, function, |file, tokens| {
            turns += 1;
            if file.extension().is_some_and(|it| it == "rs") && files.insert(file.to_owned()) {
                found.extend(defined_in(file, tokens, name));
                if tokens.windows(2).any(|pair| pair[0].0 == "as" && pair[1].0 == name) {
                    doubt = Some("a `use` gives its name to something else");
                }
            }
            None::<()>
        });
        let unread = (turns == MAX_FILES).then_some("the program has too many files to search");
        for constant in &mut found {
            // One in the function's own file is the nearest, whatever the others hold.
            let is_near = Some(&constant.file) == self.file_of(function).as_ref();
            constant.doubt = constant.doubt.or(doubt).or(unread.filter(|_| !is_near));
        }
        found
    }

    /// Where the file of `function` is read.
    pub fn file_of(&self, function: Option<Die>) -> Option<PathBuf> {
        Some(self.map.locate(&function?.declared_at()?.file.path))
    }
}

/// The tokens as text, with a space only between two words.
fn joined(tokens: &[Token]) -> String {
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    tokens.iter().fold(String::new(), |text, (token, _)| {
        let space = if text.ends_with(is_word) && token.starts_with(is_word) { " " } else { "" };
        text + space + token
    })
}

fn defined_in(file: &Path, tokens: &[Token], name: &str) -> Vec<Constant> {
    let word = |index: usize| tokens.get(index).map_or("", |token| token.0.as_str());
    // Each open brace, with the start of what stands before it: `#[cfg(test)] mod tests`.
    let (mut open, mut start, mut found) = (Vec::new(), 0, Vec::new());
    for index in 0..tokens.len() {
        match word(index) {
            "{" => open.push(std::mem::replace(&mut start, index + 1)..index),
            "}" | ";" => {
                open.truncate(open.len().saturating_sub(usize::from(word(index) == "}")));
                start = index + 1;
            }
            "const" if word(index + 1) == name && word(index + 2) == ":" => {
                // The other `const` with a type is a generic parameter.
                let is_item = index == 0 || !matches!(word(index - 1), "<" | ",");
                let heads: Vec<_> = open.iter().map(|head| &tokens[head.clone()]).collect();
                let scope =
                    open.last().map_or(0..=u32::MAX, |head| lines_of_block(&tokens[head.end..]));
                let mut constant =
                    read(file, &heads, &tokens[start..index], &tokens[index..], scope);
                constant.doubt =
                    constant.doubt.or((!is_item).then_some("it is a generic parameter"));
                found.push(constant);
            }
            _ => {}
        }
    }
    found
}

/// The lines from the brace that `tokens` start with to the one that closes it.
fn lines_of_block(tokens: &[Token]) -> RangeInclusive<u32> {
    let mut depth = 0;
    let end = tokens.iter().find(|(text, _)| {
        depth += i32::from(text == "{") - i32::from(text == "}");
        depth == 0
    });
    tokens[0].1..=end.map_or(u32::MAX, |token| token.1)
}

/// The constant that `item` starts with, which follows `attributes` in blocks with those `heads`.
fn read(
    file: &Path,
    heads: &[&[Token]],
    attributes: &[Token],
    item: &[Token],
    scope: RangeInclusive<u32>,
) -> Constant {
    let has = |tokens: &[Token], word: &str| tokens.iter().any(|(text, _)| text == word);
    let around = |word: &str| heads.iter().any(|head| has(head, word));
    let rest = item[3..].split(|(text, _)| text == ";").next().unwrap_or_default();
    let mut parts = rest.splitn(2, |(text, _)| text == "=").map(joined);
    let head = heads.last().copied().unwrap_or_default();
    let is_associated = has(head, "impl") && !has(head, "fn");
    // The type of `impl<T> Trait for a::Type<T> where …` is the last name outside angle brackets.
    let mut depth = 0;
    let outer =
        head.iter().map(|(text, _)| text).take_while(|text| *text != "where").filter(|text| {
            depth += i32::from(*text == "<") - i32::from(*text == ">");
            depth == 0 && *text != ">"
        });
    let module = if file.ends_with("mod.rs") { file.parent().unwrap_or(file) } else { file };
    let module = module.file_stem().unwrap_or_default().to_string_lossy();
    let doubt = match () {
        _ if has(attributes, "cfg") || around("cfg") => Some("it stands under a `cfg`"),
        _ if around("trait") => Some("each type may give a trait's constant its own value"),
        _ if around("macro_rules") || has(head, "!") => Some("it stands in a macro"),
        _ => None,
    };
    Constant {
        file: file.to_owned(),
        line: item[0].1,
        scope,
        owner: outer.last().cloned().unwrap_or_else(|| module.into_owned()),
        is_associated,
        is_in_function: around("fn"),
        ty: parts.next().unwrap_or_default(),
        value: parts.next().unwrap_or_default(),
        doubt,
    }
}
