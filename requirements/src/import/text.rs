//! Plain text: from a file, and on one line.

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::error::{ImportError, place};

/// The longest title that is made from a requirement's text, in characters.
const TITLE_LENGTH: usize = 120;

/// The text of a file in the encoding with this label, or else in UTF-8. A byte order mark overrides either.
pub(super) fn read(path: &Path, label: Option<&str>) -> Result<String, ImportError> {
    let named = |label: &str| {
        Encoding::for_label(label.as_bytes()).ok_or_else(|| ImportError::Unknown {
            what: "encoding",
            name: label.to_owned(),
            known: [
                "utf-8",
                "utf-16le",
                "windows-1250 to windows-1258",
                "macintosh",
                "shift_jis",
                "gbk",
                "euc-kr",
            ]
            .map(Into::into)
            .into(),
        })
    };
    let encoding = label.map_or(Ok(UTF_8), named)?;
    decode(
        path,
        &super::xml::read(path)?,
        encoding,
        "save it as UTF-8, or name its encoding, as in --encoding windows-1252",
    )
}

/// `help` is the way out if the bytes are not in that encoding.
pub(super) fn decode(
    path: &Path,
    bytes: &[u8],
    encoding: &'static Encoding,
    help: &'static str,
) -> Result<String, ImportError> {
    let (text, encoding, damaged) = encoding.decode(bytes);
    // UTF-16 without a byte order mark is valid UTF-8 with a zero in every other byte.
    match text.find(|c| c == '\0' || (damaged && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => Err(ImportError::Encoding {
            place: place(path, text[..at].split('\n').count()),
            encoding: encoding.name(),
            help,
        }),
        None => Ok(text.into_owned()),
    }
}

/// Trims `text` and makes one space of each run of white space and control characters.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The start of `text`, as the title of a requirement that has no name.
pub(super) fn headline(text: &str) -> String {
    match text.char_indices().nth(TITLE_LENGTH) {
        None => text.to_owned(),
        Some((end, _)) => {
            let start = &text[..end];
            format!("{}…", start.rsplit_once(' ').map_or(start, |(whole_words, _)| whole_words))
        }
    }
}
