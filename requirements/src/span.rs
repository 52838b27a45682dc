//! Places in the files that users write.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A file's text, with its lines indexed.
pub struct SourceFile {
    path: PathBuf,
    text: String,
    line_starts: Vec<usize>,
}

impl SourceFile {
    /// Indexes `text`, which was read from `path`.
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        let text = text.into();
        let first = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let line_starts =
            std::iter::once(first).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Arc::new(Self { path: path.into(), text, line_starts })
    }

    /// The path as the user gave it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// All of the text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// These bytes of the text.
    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        let start = self.text.floor_char_boundary(range.start);
        Span {
            file: Arc::clone(self),
            range: start..self.text.ceil_char_boundary(range.end).max(start),
        }
    }

    /// The number of the line that holds `offset`, and its bytes without the line break.
    fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let number = self.line_starts.partition_point(|&start| start <= offset).max(1);
        let start = self.line_starts[number - 1];
        let end = self.line_starts.get(number).copied().unwrap_or(self.text.len());
        (number, start..start + self.text[start..end].trim_end_matches(['\r', '\n']).len())
    }
}

impl fmt::Debug for SourceFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(formatter)
    }
}

/// Some bytes of a [`SourceFile`]. Shows as `file:line`.
#[derive(Clone, Debug)]
pub struct Span {
    file: Arc<SourceFile>,
    range: Range<usize>,
}

impl Span {
    /// The file that it is in.
    pub fn file(&self) -> &Arc<SourceFile> {
        &self.file
    }

    /// Its bytes in that file.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// Its text, as written.
    pub fn text(&self) -> &str {
        &self.file.text[self.range()]
    }

    /// Where it begins.
    pub fn place(&self) -> Place {
        let (line, bytes) = self.file.line_at(self.range.start);
        let before = self.file.text.get(bytes.start..self.range.start).unwrap_or_default();
        let number = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        Place {
            file: self.file.path.display().to_string(),
            line: number(line),
            column: number(before.chars().count() + 1),
        }
    }

    /// Its first line, cut into what comes before it, itself, and what comes after it.
    pub(crate) fn first_line(&self) -> [&str; 3] {
        let (_, line) = self.file.line_at(self.range.start);
        let [start, end] =
            [self.range.start, self.range.end].map(|at| at.clamp(line.start, line.end));
        [line.start..start, start..end, end..line.end].map(|part| &self.file.text[part])
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place().fmt(formatter)
    }
}

/// A value, and where it is written.
#[derive(Clone, Debug)]
pub struct Located<T> {
    /// The value.
    pub value: T,
    /// Where it is written.
    pub span: Span,
}

impl Located<String> {
    /// The place of some bytes of the value, seen through TOML's quotes and escapes.
    pub fn part(&self, range: Range<usize>) -> Span {
        let [start, end] =
            [range.start, range.end].map(|at| self.span.range.start + self.written_offset(at));
        self.span.file.span(start..end)
    }

    /// How far into the written form the byte `offset` of the value stands.
    fn written_offset(&self, offset: usize) -> usize {
        let written = self.span.text();
        if written == self.value {
            return offset.min(written.len());
        }
        let openings = ["\"\"\"\r\n", "\"\"\"\n", "\"\"\"", "'''\r\n", "'''\n", "'''", "\"", "'"];
        let mut rest =
            openings.iter().find_map(|opening| written.strip_prefix(opening)).unwrap_or(written);
        let escapes = written.starts_with('"');
        for (at, character) in self.value.char_indices() {
            while let Some(joined) = rest
                .strip_prefix('\\')
                .filter(|next| escapes && next.starts_with(char::is_whitespace))
            {
                rest = joined.trim_start();
            }
            if at >= offset {
                break;
            }
            let length = match rest.as_bytes() {
                [b'\\', b'U', ..] if escapes => 10,
                [b'\\', b'u', ..] if escapes => 6,
                [b'\\', b'x', ..] if escapes => 4,
                [b'\\', ..] if escapes => 2,
                [b'\r', ..] if character == '\n' => 2,
                _ => character.len_utf8(),
            };
            rest = rest.get(length..).unwrap_or_default();
        }
        written.len() - rest.len()
    }
}

impl<T> std::ops::Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A point in a file, as a plain value. Shows as `file:line`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    /// The path as the user gave it.
    pub file: String,
    /// From 1; 0 stands for the file as a whole.
    pub line: u32,
    /// In characters, from 1; 0 stands for the line as a whole.
    pub column: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => formatter.write_str(&self.file),
            line => write!(formatter, "{}:{line}", self.file),
        }
    }
}
