//! XML files, within limits of size and depth and without entities.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use roxmltree::{Document, Node, ParsingOptions};

use super::error::{ImportError, place};
use super::text;
use crate::Place;

/// The most that one file, or one archive once unpacked, may hold.
pub(super) const MAX_BYTES: u64 = 512 << 20;
/// How deep elements may nest. This bounds the readers' recursion.
pub(super) const MAX_DEPTH: usize = 500;

/// Reads a whole file of at most [`MAX_BYTES`].
pub(super) fn read(path: &Path) -> Result<Vec<u8>, ImportError> {
    let unreadable = |source| ImportError::Unreadable { path: path.to_owned(), source };
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let mut bytes = Vec::new();
    if size <= MAX_BYTES {
        file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    if size.max(bytes.len() as u64) > MAX_BYTES {
        return Err(ImportError::TooLarge { path: path.to_owned(), limit: MAX_BYTES });
    }
    Ok(bytes)
}

/// The elements in `node` that have this name, in any namespace.
pub(super) fn children<'a, 'i>(
    node: Node<'a, 'i>,
    tag: &'static str,
) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(move |child| child.tag_name().name() == tag)
}

pub(super) fn child<'a, 'i>(node: Node<'a, 'i>, tag: &'static str) -> Option<Node<'a, 'i>> {
    children(node, tag).next()
}

/// The text of an XML file.
pub(super) struct XmlFile {
    pub(super) path: PathBuf,
    text: String,
    line_starts: Vec<usize>,
    /// White space before the declaration, which XML forbids and editors leave.
    indent: usize,
}

impl XmlFile {
    pub(super) fn open(path: &Path) -> Result<Self, ImportError> {
        Self::decode(path, read(path)?)
    }

    pub(super) fn decode(path: &Path, bytes: Vec<u8>) -> Result<Self, ImportError> {
        let encoding = declared_encoding(&bytes);
        let (start, ..) = encoding.decode(&bytes[..bytes.len().min(4096)]);
        if bytes.is_empty() || start.trim_start().starts_with(|first| first != '<') {
            let found = if bytes.is_empty() { "it is empty" } else { "it is not XML" };
            return Err(ImportError::WrongFormat { path: path.to_owned(), found: found.into() });
        }
        let text =
            text::decode(path, &bytes, encoding, "save the file in the encoding that it declares")?;
        Ok(Self {
            path: path.to_owned(),
            line_starts: text.match_indices('\n').map(|(offset, _)| offset + 1).collect(),
            indent: text.len() - text.trim_start().len(),
            text,
        })
    }

    pub(super) fn parse(&self) -> Result<Document<'_>, ImportError> {
        // Editors add an empty document type, which can do no harm.
        let allow_dtd = !self.text.contains("<!ENTITY");
        let options = ParsingOptions { allow_dtd, ..ParsingOptions::default() };
        let document = Document::parse_with_options(self.text.trim_start(), options)
            .map_err(|error| self.explain(&error))?;
        let mut open_until = Vec::new();
        for node in document.descendants().filter(Node::is_element) {
            let range = node.range();
            while open_until.pop_if(|end| *end <= range.start).is_some() {}
            open_until.push(range.end);
            if open_until.len() > MAX_DEPTH {
                return Err(ImportError::TooDeep { place: self.place(node) });
            }
        }
        Ok(document)
    }

    pub(super) fn line(&self, node: Node) -> usize {
        self.line_at(self.indent + node.range().start)
    }

    pub(super) fn place(&self, node: Node) -> Place {
        place(&self.path, self.line(node))
    }

    /// The error for a document whose root is not the one wanted.
    pub(super) fn wrong_root(&self, root: Node) -> ImportError {
        let found = format!("its root element is <{}>", root.tag_name().name());
        ImportError::WrongFormat { path: self.path.clone(), found }
    }

    fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) + 1
    }

    fn explain(&self, error: &roxmltree::Error) -> ImportError {
        use roxmltree::Error::{DtdDetected, UnclosedRootNode, UnexpectedEndOfStream};
        let (line, reason) = match error {
            DtdDetected => return ImportError::Entities { path: self.path.clone() },
            UnclosedRootNode | UnexpectedEndOfStream => (
                self.line_at(self.text.trim_end().len()),
                "the file is truncated: it ends in the middle of an element".to_owned(),
            ),
            _ => (
                self.line_at(self.indent) - 1 + error.pos().row as usize,
                format!("malformed XML: {error}"),
            ),
        };
        ImportError::Malformed { place: place(&self.path, line), reason }
    }
}

/// The encoding that the XML declaration names. A byte order mark overrides it when decoding.
fn declared_encoding(bytes: &[u8]) -> &'static Encoding {
    let head = String::from_utf8_lossy(bytes.get(..200).unwrap_or(bytes));
    let label = head
        .split_once("?>")
        .and_then(|(declaration, _)| declaration.split_once("encoding"))
        .and_then(|(_, rest)| rest.split(['"', '\'']).nth(1));
    // A declaration that reads as ASCII is not in UTF-16, whatever it says.
    label
        .and_then(|label| Encoding::for_label(label.as_bytes()))
        .map_or(UTF_8, |e| e.output_encoding())
}
