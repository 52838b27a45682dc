//! Reads PlantUML's sequence diagrams.

mod assemble;
mod message;
mod statement;
#[cfg(test)]
mod tests;
mod text;

use std::sync::Arc;

use crate::{Diagnostic, SourceFile, Span};
use statement::{Statement, Statements, range_in};

pub(super) use assemble::assemble;
pub(super) use statement::REFUSED;

/// The text of one diagram.
#[derive(Clone, Debug)]
pub(super) struct Source {
    /// What follows `@startuml`, and its `title`.
    pub(super) id: Option<String>,
    pub(super) title: Option<String>,
    /// Its file's name, without the extension.
    pub(super) stem: String,
    pub(super) body: Span,
}

impl Source {
    /// Each `@startuml` block of a file. A file without any marker is one diagram.
    pub(super) fn all_in(file: &Arc<SourceFile>, stem: &str) -> Result<Vec<Self>, Diagnostic> {
        let text = file.text().trim_start_matches('\u{feff}');
        let span = |part: &str| file.span(range_in(file.text(), part));
        let unclosed = |opening: &str| {
            let error = Diagnostic::error("this diagram has no `@enduml`").at(&span(opening));
            error.help("add it after the last message, if the file is not cut short")
        };
        let (mut sources, mut open) = (Vec::new(), None);
        for line in text.lines().map(str::trim) {
            match (marked(line, "@startuml"), marked(line, "@enduml"), open) {
                (Some(_), _, Some((opening, _))) => return Err(unclosed(opening)),
                (Some(id), _, None) => open = Some((line, id)),
                (_, Some(_), Some((opening, id))) => {
                    let body = file.span(span(opening).range().end..span(line).range().start);
                    sources.push(Self::new(id, stem, body));
                    open = None;
                }
                _ => {}
            }
        }
        match open {
            Some((opening, _)) => Err(unclosed(opening)),
            None if sources.is_empty() && !text.trim().is_empty() => {
                Ok(vec![Self::new("", stem, span(text))])
            }
            None => Ok(sources),
        }
    }

    fn new(id: &str, stem: &str, body: Span) -> Self {
        let id = id.trim().trim_start_matches("(id=").trim_end_matches(')');
        let title = Statements::new(&body).map_while(Result::ok).find_map(|line| match line {
            (Statement::Title(title), _) => Some(text::plain(title)),
            _ => None,
        });
        let id = Some(text::plain(id)).filter(|id| !id.is_empty());
        Self { id, title: title.filter(|title| !title.is_empty()), stem: stem.to_owned(), body }
    }

    pub(super) fn name(&self) -> &str {
        self.title.as_ref().or(self.id.as_ref()).unwrap_or(&self.stem)
    }

    /// The first line that cannot be read, whatever the others are.
    pub(super) fn first_fault(&self) -> Option<Diagnostic> {
        Statements::new(&self.body).find_map(Result::err)
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.body.file(), other.body.file()) && self.body.range() == other.body.range()
    }
}

fn marked<'a>(line: &'a str, marker: &str) -> Option<&'a str> {
    let (start, rest) = line.split_at_checked(marker.len())?;
    start.eq_ignore_ascii_case(marker).then_some(rest)
}
