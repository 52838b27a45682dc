//! Finds the text of one function from the line that declares it, so that no more need be parsed.

use std::ops::Range;

use super::lexer::{Lexer, Token, is_word_byte, nesting};
use super::preprocessor::Compiled;
use super::{Language, SourceText};

/// How many tokens may stand between a function's name and its body.
const LONGEST_SIGNATURE: usize = 4000;

/// Words that parentheses and then a block can follow.
const NOT_FUNCTIONS: [&[u8]; 7] =
    [b"if", b"for", b"while", b"switch", b"catch", b"constexpr", b"__attribute__"];

/// A function's text, from its name to its last brace.
pub(crate) struct Extent {
    pub span: Range<usize>,
    /// The compiled tokens of its body, member initialisers and handlers included.
    pub(super) body: Vec<Token>,
}

impl Extent {
    /// The function whose name starts at `start`, if a body follows its parameters.
    pub fn from_name(text: &SourceText, language: Language, start: usize) -> Option<Self> {
        let bytes = text.bytes();
        let mut tokens = Lexer::new(bytes, start, language);
        if NOT_FUNCTIONS.contains(&&bytes[tokens.next()?]) {
            return None;
        }
        // A call closes more brackets than it opens before the next block, and so does a parameter.
        let mut depth = 0;
        let balanced = tokens.take_while(|token| {
            depth += nesting(&bytes[token.clone()]);
            depth >= 0
        });
        let body = body(bytes, balanced, language)?;
        Some(Self { span: start..body.last()?.end, body })
    }

    /// Whether `line` has a `= default` or a `derive` where a definition would stand.
    pub fn is_left_to_compiler(text: &SourceText, language: Language, line: u32) -> bool {
        let (bytes, Some(line)) = (text.bytes(), text.line(line)) else { return false };
        let tokens = Lexer::new(bytes, line.start, language).take(LONGEST_SIGNATURE);
        let mut words =
            tokens.map(|token| &bytes[token]).take_while(|word| !matches!(*word, b";" | b"{"));
        match language {
            Language::Rust => words.take(3).eq([&b"#"[..], b"[", b"derive"]),
            _ => words.any(|word| word == b"default"),
        }
    }

    /// Every function called `name` that starts on `line`; failing that, a body that follows a macro there, as in `TEST(a, b) {`.
    pub fn find(
        text: &SourceText,
        language: Language,
        name: &str,
        line: u32,
        has_code: &dyn Fn(Range<usize>) -> bool,
    ) -> Vec<Self> {
        let (bytes, Some(line)) = (text.bytes(), text.line(line)) else { return Vec::new() };
        let is_word = |at: Option<usize>| {
            at.and_then(|at| bytes.get(at)).is_some_and(|&byte| is_word_byte(byte))
        };
        let from = |start: usize| {
            let lexer = Lexer::new(bytes, start, language);
            let body = match language {
                Language::Rust => body(bytes, lexer, language),
                _ => body(bytes, Compiled::new(bytes, lexer, has_code), language),
            }?;
            Some(Self { span: start..body.last()?.end, body })
        };
        let starts =
            memchr::memmem::find_iter(&bytes[line.clone()], name).map(|at| line.start + at);
        let starts: Vec<_> = starts
            .filter(|at| !is_word(at.checked_sub(1)) && !is_word(Some(at + name.len())))
            .collect();
        if !starts.is_empty() {
            return starts.into_iter().filter_map(from).collect();
        }
        // `async_trait` gives each method its own line, which stands above the `impl`.
        if language == Language::Rust && bytes[line.clone()].trim_ascii_start().starts_with(b"#[") {
            let item = from(line.start).map_or(0..0, |item| item.span);
            let tokens: Vec<_> = Lexer::new(&bytes[..item.end], item.start, language).collect();
            let is_name = |pair: &&[Token]| {
                &bytes[pair[0].clone()] == b"fn" && &bytes[pair[1].clone()] == name.as_bytes()
            };
            return tokens
                .windows(2)
                .filter(is_name)
                .filter_map(|pair| from(pair[1].start))
                .collect();
        }
        // rustc gives the line of `pub` or `unsafe`, which may stand above the name.
        let first =
            Lexer::new(bytes, line.start, language).next().filter(|token| token.start < line.end);
        let plausible = |extent: &Self| {
            let head = &bytes[extent.span.start..extent.body[0].start];
            match language {
                Language::Rust => {
                    Lexer::new(head, 0, language).any(|token| &head[token] == name.as_bytes())
                }
                _ => head.windows(2).any(|pair| pair.iter().all(u8::is_ascii_uppercase)),
            }
        };
        first.and_then(|token| from(token.start)).filter(plausible).into_iter().collect()
    }
}

fn body(
    bytes: &[u8],
    tokens: impl Iterator<Item = Token>,
    language: Language,
) -> Option<Vec<Token>> {
    let mut tokens = tokens.peekable();
    let (mut body, mut depth, mut previous): (Vec<Token>, _, &[u8]) = (Vec::new(), 0, b"");
    for _ in 0..LONGEST_SIGNATURE {
        let token = tokens.next()?;
        let word = &bytes[token.clone()];
        let is_scope = word == b":" && (bytes.get(token.end) == Some(&b':') || previous == b":");
        // In `S() : a{1} {}` the first brace belongs to the initialiser.
        let initialises = !body.is_empty() && !matches!(previous, b")" | b"}" | b"." | b"try");
        let opens = word == b"{" && depth == 0 && !initialises;
        if opens
            || !body.is_empty()
            || language == Language::Cpp && depth == 0 && matches!(word, b":" | b"try") && !is_scope
        {
            body.push(token);
        }
        if opens {
            let has_handlers = &bytes[body[0].clone()] == b"try";
            let mut depth = 1;
            loop {
                let token = tokens.next()?;
                let word = &bytes[token.clone()];
                depth += if matches!(word, b"{" | b"}") { nesting(word) } else { 0 };
                body.push(token);
                let mut handler_follows =
                    || tokens.peek().is_some_and(|next| &bytes[next.clone()] == b"catch");
                if depth == 0 && word == b"}" && !(has_handlers && handler_follows()) {
                    return Some(body);
                }
            }
        }
        // Only the parameter declarations of old-style C may end in a semicolon before the body.
        if word == b";" && depth == 0 && (language != Language::C || previous == b")") {
            return None;
        }
        // The name may stand in brackets itself: `void (*f(int))(void) {`.
        depth = (depth + nesting(word)).max(0);
        previous = word;
    }
    None
}
