//! Confirms that the links of suspect requirements hold for the model as it is now.

use std::collections::HashSet;
use std::path::Path;

use super::Wording;
use super::entry::{Doubt, Editor, Entry, Fingerprint};
use crate::Diagnostic;

/// A requirement that is no longer suspect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Accepted {
    /// Its id.
    pub id: String,
    /// Its wording before.
    pub wording: Wording,
    /// What was accepted; `None` for a mark that a person made.
    pub doubt: Option<Doubt>,
    /// The keys that changed in the model but keep the words that a person gave them.
    pub kept: Vec<&'static str>,
}

/// Clears the suspect requirements among `ids` in `text`, the content of the file at `path`.
/// Returns the new text.
pub fn accept(
    path: &Path,
    text: &str,
    ids: &HashSet<&str>,
) -> Result<(String, Vec<Accepted>), Diagnostic> {
    let mut editor = Editor::parse(path, text)?;
    let entries = editor.entries().into_iter();
    let accepted =
        entries.filter(|it| it.is_suspect() && ids.contains(it.id())).map(clear).collect();
    Ok((editor.finish(""), accepted))
}

fn clear(mut entry: Entry) -> Accepted {
    let (wording, doubt) = (entry.wording(), entry.doubt());
    let recorded = entry.fingerprint();
    let mut kept = Vec::new();
    match &doubt {
        Some(Doubt::Changed(new)) => kept = entry.take_wording(new),
        Some(Doubt::Removed) => {
            let last = recorded.unwrap_or_else(|| Fingerprint::of(&wording));
            entry.set_source("fingerprint", Fingerprint { gone: true, ..last }.to_string());
        }
        None => {}
    }
    entry.set_doubt(None);
    Accepted { id: entry.id().to_owned(), wording, doubt, kept }
}
