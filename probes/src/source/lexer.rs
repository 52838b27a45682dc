//! Splits C, C++ and Rust into tokens, finely enough to compare text and to balance brackets.

use std::ops::Range;

use super::Language;

/// The bytes of a token. A preprocessor directive is one token, and an operator one for each character but in `++` and `--`.
pub type Token = Range<usize>;

pub struct Lexer<'a> {
    bytes: &'a [u8],
    at: usize,
    language: Language,
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

/// How a token changes the depth of brackets.
pub fn nesting(token: &[u8]) -> i32 {
    match token {
        b"(" | b"[" | b"{" => 1,
        b")" | b"]" | b"}" => -1,
        _ => 0,
    }
}

impl<'a> Lexer<'a> {
    /// Starts at `at`, which must not be inside a comment or a literal.
    pub fn new(bytes: &'a [u8], at: usize, language: Language) -> Self {
        Self { bytes, at, language }
    }

    fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    fn skip_while(&mut self, test: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|&&byte| test(byte)).count();
    }

    fn skip_past(&mut self, end: &[u8]) {
        self.at +=
            memchr::memmem::find(self.rest(), end).map_or(self.rest().len(), |at| at + end.len());
    }

    /// Skips one comment or line continuation, if one starts here.
    fn skip_comment(&mut self) -> bool {
        let is_rust = self.language == Language::Rust;
        match self.rest() {
            [b'\\', b'\r', b'\n', ..] if !is_rust => self.at += 3,
            [b'\\', b'\n' | b'\r', ..] if !is_rust => self.at += 2,
            [b'/', b'/', ..] => loop {
                match self.rest() {
                    [] | [b'\n' | b'\r', ..] => break,
                    [b'\\', ..] if self.skip_comment() => {}
                    _ => self.at += 1,
                }
            },
            [b'/', b'*', ..] => {
                let mut depth = 1;
                self.at += 2;
                while depth > 0 {
                    match self.rest() {
                        [] => break,
                        [b'*', b'/', ..] => (depth, self.at) = (depth - 1, self.at + 2),
                        [b'/', b'*', ..] if is_rust => (depth, self.at) = (depth + 1, self.at + 2),
                        _ => self.at += 1,
                    }
                }
            }
            _ => return false,
        }
        true
    }

    fn quoted(&mut self, quote: u8) {
        self.at += 1;
        loop {
            match self.rest() {
                [] => return,
                // An apostrophe in text that the preprocessor skips ends with its line.
                [b'\n' | b'\r', ..] if self.language != Language::Rust => return,
                [b'\\', b'\r', b'\n', ..] => self.at += 3,
                [b'\\', _, ..] => self.at += 2,
                [byte, ..] if *byte == quote => return self.at += 1,
                _ => self.at += 1,
            }
        }
    }

    fn directive(&mut self) {
        loop {
            match self.rest() {
                [] | [b'\n' | b'\r', ..] => return,
                [b'"', ..] => self.quoted(b'"'),
                _ if self.skip_comment() => {}
                _ => self.at += 1,
            }
        }
    }

    /// A name or a number, or a raw string with its prefix.
    fn word(&mut self) {
        let start = self.at;
        self.skip_while(is_word_byte);
        let (word, rest) = (&self.bytes[start..self.at], self.rest());
        if self.language == Language::Rust {
            let hashes = rest.iter().take_while(|&&byte| byte == b'#').count();
            if matches!(word, b"r" | b"br" | b"cr") && rest.get(hashes) == Some(&b'"') {
                self.at += hashes + 1;
                self.skip_past(&[b"\"", &rest[..hashes]].concat());
            }
        } else if matches!(word, b"R" | b"LR" | b"uR" | b"UR" | b"u8R") && rest.starts_with(b"\"") {
            if let Some(open) = rest.iter().take(18).position(|&byte| byte == b'(') {
                self.skip_past(&[b")", &rest[1..open], b"\""].concat());
            }
        } else if word[0].is_ascii_digit() {
            self.skip_while(|byte| is_word_byte(byte) || byte == b'\'');
        }
    }

    fn starts_lifetime(&self) -> bool {
        let name = self.rest().iter().skip(1).take_while(|&&byte| is_word_byte(byte)).count();
        self.language == Language::Rust && name > 0 && self.rest().get(name + 1) != Some(&b'\'')
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        loop {
            self.skip_while(|byte| byte.is_ascii_whitespace() || byte == 0x0b);
            if !self.skip_comment() {
                break;
            }
        }
        let start = self.at;
        match self.rest() {
            [] => return None,
            [b'#', ..] if self.language != Language::Rust => self.directive(),
            [b'\'', ..] if self.starts_lifetime() => self.at += 1,
            [quote @ (b'"' | b'\''), ..] => self.quoted(*quote),
            [b'+', b'+', ..] | [b'-', b'-', ..] if self.language != Language::Rust => self.at += 2,
            [byte, ..] if is_word_byte(*byte) => self.word(),
            _ => self.at += 1,
        }
        Some(start..self.at)
    }
}
