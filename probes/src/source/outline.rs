//! What a whole file defines and includes, found by its tokens alone.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::lexer::{Lexer, Token, is_word_byte, nesting};
use super::{Extent, Language, SourceText};

/// The functions, macros and includes of one file.
pub(crate) struct Outline {
    pub text: Rc<SourceText>,
    pub language: Language,
    /// Each name that a parenthesis follows, or in Rust `fn` precedes, in source order.
    names: Vec<Name>,
    by_name: HashMap<Box<[u8]>, Vec<usize>>,
    /// What follows the name in each `#define`. In Rust, an empty range for each `as NAME`.
    macros: HashMap<Box<[u8]>, Vec<Range<usize>>>,
    macro_uses: OnceCell<HashMap<Box<[u8]>, Vec<MacroUse>>>,
    bare_names: OnceCell<HashMap<Box<[u8]>, Vec<BareUse>>>,
    outer_takers: OnceCell<HashMap<Box<[u8]>, Vec<Token>>>,
    /// What `#include` names, or in Rust the modules that lie in other files.
    pub includes: Vec<String>,
}

/// The name of a macro, and its parameters and text.
type MacroUse = (Box<[u8]>, Range<usize>);

/// A name without a parenthesis after it, as where a function's address is taken.
pub(crate) struct BareUse {
    /// The name of the call that it is an argument of.
    pub taker: Option<Box<[u8]>>,
    /// Whether a colon precedes it, as in a path.
    pub may_be_qualified: bool,
}

struct Name {
    token: Token,
    /// Where its statement or item starts, attributes included.
    head: usize,
    /// The heads of the blocks around it, outermost first.
    blocks: Rc<[Range<usize>]>,
    may_define: bool,
    extent: OnceCell<Option<Rc<Extent>>>,
}

/// The definition of a function.
pub(crate) struct Definition<'o> {
    pub outline: &'o Outline,
    pub extent: Rc<Extent>,
    name: &'o Name,
}

/// Blocks that are nested deeper hold no definition that matters.
const MAX_BLOCKS: usize = 16;

impl Outline {
    pub fn new(text: Rc<SourceText>, language: Language) -> Self {
        let (names, by_name, macros, macro_uses, bare_names, includes) = Default::default();
        let mut outline = Self {
            text: Rc::clone(&text),
            language,
            names,
            by_name,
            macros,
            macro_uses,
            bare_names,
            outer_takers: OnceCell::new(),
            includes,
        };
        let bytes = text.bytes();
        let (mut blocks, mut depth): (Rc<[Range<usize>]>, usize) = (Rc::new([]), 0);
        let (mut head, mut previous): (usize, &[u8]) = (0, b"");
        let mut tokens = Lexer::new(bytes, 0, language).peekable();
        while let Some(token) = tokens.next() {
            let word = &bytes[token.clone()];
            let next = tokens.peek().map_or(&b""[..], |next| &bytes[next.clone()]);
            match (language, previous, word) {
                (_, _, b"{") if depth < MAX_BLOCKS => {
                    blocks = blocks.iter().cloned().chain(Some(head..token.start)).collect();
                }
                (_, _, b"}") if depth <= MAX_BLOCKS => {
                    blocks = blocks[..depth.saturating_sub(1)].into()
                }
                (Language::C | Language::Cpp, _, [b'#', ..]) => {
                    outline.add_directive(token.clone())
                }
                (Language::Rust, b"mod", _)
                    if next == b";" && !outline.is_conditional(head..token.start) =>
                {
                    outline.includes.push(text.text(token.clone()).into_owned());
                }
                (Language::Rust, b"as", _) => outline.add_macro(word, 0..0),
                _ if is_word_byte(word[0]) && (next == b"(" || previous == b"fn") => {
                    let may_define = match language {
                        Language::Rust => previous == b"fn",
                        _ => previous != b"." && previous != b"=" && previous != b"(",
                    };
                    outline.by_name.entry(word.into()).or_default().push(outline.names.len());
                    let (token, blocks) = (token.clone(), Rc::clone(&blocks));
                    let extent = OnceCell::new();
                    outline.names.push(Name { token, head, blocks, may_define, extent });
                }
                _ => {}
            }
            if matches!(word, b"{" | b"}" | b";") {
                (depth, head) = (depth.saturating_add_signed(nesting(word) as isize), token.end);
            }
            previous = word;
        }
        outline
    }

    fn add_directive(&mut self, directive: Token) {
        let text = Rc::clone(&self.text);
        let bytes = &text.bytes()[..directive.end];
        let mut tokens = Lexer::new(bytes, directive.start + 1, self.language);
        let Some((keyword, first)) = tokens.next().zip(tokens.next()) else { return };
        match &bytes[keyword] {
            b"define" => self.add_macro(&bytes[first.clone()], first.end..directive.end),
            b"include" => {
                let rest = text.text(first.start + 1..directive.end);
                self.includes.extend(rest.split(['"', '>']).next().map(str::to_owned));
            }
            _ => {}
        }
    }

    fn add_macro(&mut self, name: &[u8], body: Range<usize>) {
        self.macros.entry(name.into()).or_default().push(body);
    }

    fn is_conditional(&self, head: Range<usize>) -> bool {
        self.words(head).any(|word| word == b"cfg")
    }

    /// The tokens of a range that starts outside comments and literals.
    pub fn words(&self, range: Range<usize>) -> impl Iterator<Item = &[u8]> {
        let bytes = self.text.bytes().get(..range.end).unwrap_or_default();
        Lexer::new(bytes, range.start, self.language).map(|token| &bytes[token])
    }

    /// Whether it has gcc's attribute for functions that use no memory.
    pub fn declares_const_functions(&self) -> bool {
        let marks = [
            "(const)",
            "(const,",
            " const))",
            ",const))",
            "__const__",
            "gnu::const",
            "attribute_const",
        ];
        marks.iter().any(|mark| memchr::memmem::find(self.text.bytes(), mark.as_bytes()).is_some())
    }

    /// The parameters and text of each macro of that name.
    pub fn macros(&self, name: &[u8]) -> &[Range<usize>] {
        self.macros.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether the Rust source has `name as alias`.
    pub fn renames(&self, name: &[u8], alias: &[u8]) -> bool {
        let words = || self.words(0..self.text.bytes().len()).collect::<Vec<_>>();
        !self.macros(alias).is_empty() && words().windows(3).any(|it| it == [name, b"as", alias])
    }

    /// The name and the text of a macro, for each time that it has that word.
    pub fn macro_uses(&self, word: &[u8]) -> &[MacroUse] {
        let index = || {
            let mut uses = HashMap::<Box<[u8]>, Vec<_>>::new();
            for (name, bodies) in &self.macros {
                for body in bodies {
                    // The lexer would take `#` and `##` for a directive, and hide the words after them.
                    for part in self.text.bytes()[body.clone()].split(|&it| it == b'#') {
                        let words = Lexer::new(part, 0, self.language).map(|token| &part[token]);
                        for word in words.filter(|it| is_word_byte(it[0])) {
                            uses.entry(word.into()).or_default().push((name.clone(), body.clone()));
                        }
                    }
                }
            }
            uses
        };
        self.macro_uses.get_or_init(index).get(word).map_or(&[], Vec::as_slice)
    }

    fn named(&self, name: &[u8]) -> impl Iterator<Item = usize> + use<'_> {
        self.by_name.get(name).into_iter().flatten().copied()
    }

    fn definition(&self, index: usize) -> Option<Definition<'_>> {
        let name = self.names.get(index).filter(|name| name.may_define)?;
        let find = || Extent::from_name(&self.text, self.language, name.token.start).map(Rc::new);
        let extent = name.extent.get_or_init(find).clone()?;
        Some(Definition { outline: self, extent, name })
    }

    /// The definitions of functions called `name`.
    pub fn definitions(&self, name: &[u8]) -> impl Iterator<Item = Definition<'_>> + use<'_> {
        self.named(name).filter_map(|index| self.definition(index))
    }

    /// The definitions of the functions whose names `fit`.
    pub fn definitions_where<'o>(
        &'o self,
        fits: impl Fn(&[u8]) -> bool + 'o,
    ) -> impl Iterator<Item = Definition<'o>> {
        let fitting = (0..self.names.len()).filter(move |&index| {
            self.names[index].may_define
                && fits(&self.text.bytes()[self.names[index].token.clone()])
        });
        fitting.filter_map(|index| self.definition(index))
    }

    /// The words of each declaration of a function called `name`, and of each head of a definition.
    pub fn declarations(&self, name: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> + use<'_> {
        self.named(name).filter(|&index| self.caller(index).is_none()).map(|index| {
            let words = self.words(self.names[index].head..self.text.bytes().len());
            words.take_while(|word| !matches!(*word, b";" | b"{")).collect()
        })
    }

    /// The macros that are given `name` outside all functions, as in `DECLARE(name)`.
    pub fn outer_takers(&self, name: &[u8]) -> impl Iterator<Item = &[u8]> + use<'_> {
        let index = || {
            let mut takers = HashMap::<_, Vec<_>>::new();
            let is_outer = |&index: &usize| {
                !self.text.bytes()[self.names[index].token.clone()]
                    .iter()
                    .any(u8::is_ascii_lowercase)
                    && self.caller(index).is_none()
            };
            for index in (0..self.names.len()).filter(is_outer) {
                let (mut depth, token) = (0, &self.names[index].token);
                let given = self.words(token.end..self.text.bytes().len()).take_while(|word| {
                    depth += nesting(word);
                    depth > 0
                });
                given.for_each(|it| takers.entry(it.into()).or_default().push(token.clone()));
            }
            takers
        };
        let takers = self.outer_takers.get_or_init(index).get(name).into_iter().flatten();
        takers.map(|token| &self.text.bytes()[token.clone()])
    }

    /// The definitions whose bodies call something by `name`.
    pub fn callers(&self, name: &[u8]) -> impl Iterator<Item = Definition<'_>> + use<'_> {
        self.named(name).filter_map(|call| self.caller(call))
    }

    fn caller(&self, call: usize) -> Option<Definition<'_>> {
        // A function's name is the first in the head of its body.
        self.names[call].blocks.iter().find_map(|head| {
            let first = self.names.partition_point(|name| name.token.start < head.start);
            let in_head = (first..call).take_while(|&it| self.names[it].token.start < head.end);
            in_head.into_iter().find_map(|index| self.definition(index))
        })
    }

    /// Whether `name` is called where [`Self::callers`] does not tell: in a C++ operator or initialiser.
    pub fn has_stray_call(&self, name: &[u8]) -> bool {
        let is_stray = |call: usize| {
            let Name { token, head, blocks, .. } = &self.names[call];
            let before = || self.words(*head..token.start);
            let mut around = blocks.iter().flat_map(|head| self.words(head.clone()));
            around.any(|word| word == b"operator")
                || self.caller(call).is_none() && before().map(nesting).sum::<i32>() > 0
        };
        self.language == Language::Cpp && self.named(name).any(is_stray)
    }

    pub fn bare_uses(&self, name: &[u8]) -> &[BareUse] {
        let index = || {
            let words: Vec<_> = self.words(0..self.text.bytes().len()).collect();
            let (mut found, mut is_import) = (HashMap::<_, Vec<_>>::new(), false);
            // For each open bracket, the word before it if it is a parenthesis.
            let (mut open, mut has_section) = (Vec::new(), false);
            for near in words.windows(3) {
                let (before, word, after) = (near[0], near[1], near[2]);
                match nesting(word) {
                    1.. => open.push((word == b"(").then_some(before)),
                    0 => {}
                    _ => drop(open.pop()),
                }
                is_import = matches!(before, b"use" | b"using") || is_import && before != b";";
                // A table in a section of its own, as of interrupt vectors, is not called through by name.
                has_section = self.language != Language::Rust
                    && matches!(word, b"section" | b"__section__")
                    && after == b"("
                    && open
                        .first()
                        .is_some_and(|it| it.is_some_and(|it| it.starts_with(b"__attribute")))
                    || has_section
                        && word != b";"
                        && (word != b"{" || before == b"=" || open.len() > 1);
                let is_declared = is_word_byte(before[0]) && before != b"return";
                let is_other = is_declared
                    || matches!(before, b"." | b">" | b"*")
                    || matches!(after, b"(" | b"=" | b".")
                    || after == b":" && before != b"?";
                if is_word_byte(word[0]) && !is_import && !is_other && !has_section {
                    let is_argument =
                        matches!(before, b"(" | b"," | b"&") && matches!(after, b"," | b")");
                    let taker =
                        open.last().copied().flatten().filter(|_| is_argument).map(Box::from);
                    found
                        .entry(word)
                        .or_default()
                        .push(BareUse { taker, may_be_qualified: before == b":" });
                }
            }
            found.into_iter().map(|(word, takers)| (word.into(), takers)).collect()
        };
        self.bare_names.get_or_init(index).get(name).map_or(&[], Vec::as_slice)
    }
}

impl<'o> Definition<'o> {
    pub fn name(&self) -> &'o [u8] {
        &self.outline.text.bytes()[self.name.token.clone()]
    }

    /// The lines from its attributes to its last brace.
    pub fn lines(&self) -> std::ops::RangeInclusive<u32> {
        let text = &self.outline.text;
        let first = Lexer::new(text.bytes(), self.name.head, self.outline.language).next();
        let start = first.map_or(self.name.token.start, |token| token.start);
        text.position(start).line..=text.position(self.extent.span.end - 1).line
    }

    /// The tokens before its name: attributes, qualifiers and in C the result's type.
    pub fn head(&self) -> impl Iterator<Item = &'o [u8]> + use<'o> {
        self.outline.words(self.name.head..self.name.token.start)
    }

    /// The tokens that open the blocks around it, such as `impl Store for Disk`.
    pub fn context(&self) -> impl Iterator<Item = &'o [u8]> + use<'o> {
        self.name.blocks.iter().flat_map(|head| self.outline.words(head.clone()))
    }

    /// Whether a `cfg` attribute stands on it, or on a block around it.
    pub fn is_conditional(&self) -> bool {
        self.head().chain(self.context()).any(|word| word == b"cfg")
    }

    pub fn body(&self) -> impl Iterator<Item = &'o [u8]> {
        self.extent.body.iter().map(|token| &self.outline.text.bytes()[token.clone()])
    }

    pub fn parameter_count(&self) -> usize {
        let end = self.extent.body.first().map_or(0, |token| token.start);
        let (mut count, mut depth, mut previous) = (0, 0, &b""[..]);
        let mut is_in_list = false;
        for word in self.outline.words(self.name.token.end..end) {
            count += usize::from(
                is_in_list && depth == 1 && matches!(previous, b"(" | b",") && word != b")",
            );
            is_in_list |= depth == 0 && word == b"(";
            depth += nesting(word) + i32::from(word == b"<")
                - i32::from(word == b">" && previous != b"-");
            if is_in_list && depth == 0 {
                break;
            }
            previous = word;
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(source: &str, language: Language) -> Outline {
        Outline::new(Rc::new(SourceText::new(source.into())), language)
    }

    #[test]
    fn definitions_are_told_from_declarations_and_calls() {
        let source = "#include <a/b.h>\n# define TWICE(x) (f(x) + f(x))\nint f(int);\n\
                      int g(void) { if (f(1)) { return f(2); } }\nint f(int n) { return n; }";
        let outline = outline(source, Language::C);
        assert_eq!(outline.includes, ["a/b.h"]);
        assert_eq!(outline.macros(b"TWICE").len(), 1);
        assert_eq!(Vec::from_iter(outline.definitions(b"f").map(|it| it.lines())), [5..=5]);
        assert_eq!(Vec::from_iter(outline.callers(b"f").map(|it| it.name())), [b"g", b"g"]);
    }

    #[test]
    fn rust_functions_know_their_blocks() {
        let source = "mod a;\n#[cfg(test)] mod b;\ntrait T { fn f(&self); }\n\
                      impl T for S { #[inline] fn f<F: Fn(u8) -> u8>(&self, m: Map<u8, F>,) {} }";
        let outline = outline(source, Language::Rust);
        assert_eq!(outline.includes, ["a"]);
        let found = Vec::from_iter(outline.definitions(b"f"));
        assert_eq!((found.len(), found[0].parameter_count()), (1, 2));
        assert_eq!(Vec::from_iter(found[0].context()).concat(), b"implTforS");
    }
}
