//! The bytes of a source file, addressed as compilers address them.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A place in a source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// From 1.
    pub line: u32,
    /// In bytes, from 1. 0 stands for none.
    pub column: u32,
}

/// Where a node stands in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceSpan {
    /// The file's path when it was compiled.
    pub path: PathBuf,
    /// The first byte.
    pub start: Position,
    /// The last byte.
    pub end: Position,
}

/// Shows the file's name and the start: `login.c:42:9`.
impl fmt::Display for SourceSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path.file_name().unwrap_or_default().display(), self.start.line)?;
        if self.start.column > 0 {
            write!(f, ":{}", self.start.column)?;
        }
        Ok(())
    }
}

/// A source file in any encoding that keeps ASCII as it is.
pub(crate) struct SourceText {
    bytes: Vec<u8>,
    line_starts: Vec<usize>,
}

impl SourceText {
    pub fn new(bytes: Vec<u8>) -> Self {
        let first = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let ends = memchr::memchr2_iter(b'\n', b'\r', &bytes)
            .filter(|&at| !bytes[at..].starts_with(b"\r\n"));
        let line_starts = std::iter::once(first).chain(ends.map(|at| at + 1)).collect();
        Self { bytes, line_starts }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// How many bytes a byte order mark takes before the first line.
    pub fn byte_order_mark(&self) -> u32 {
        self.line_starts[0] as u32
    }

    /// The bytes of a line, its ending included.
    pub fn line(&self, line: u32) -> Option<Range<usize>> {
        let start = *self.line_starts.get((line as usize).checked_sub(1)?)?;
        Some(start..self.line_starts.get(line as usize).copied().unwrap_or(self.bytes.len()))
    }

    /// The offset of a position, which may lie just past its line's text.
    pub fn offset(&self, position: Position) -> Option<usize> {
        let line = self.line(position.line)?;
        let offset = line.start + (position.column as usize).checked_sub(1)?;
        (offset < line.end || offset == self.bytes.len()).then_some(offset)
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|&start| start <= offset).max(1);
        Position {
            line: line as u32,
            column: offset.saturating_sub(self.line_starts[line - 1]) as u32 + 1,
        }
    }

    pub fn text(&self, range: Range<usize>) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.bytes.get(range).unwrap_or_default())
    }
}
