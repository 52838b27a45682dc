//! Reads PlantUML's sequence diagrams.

mod assemble;
mod calls;
mod fragment;
mod message;
mod preprocess;
mod source;
mod statement;
#[cfg(test)]
mod tests;
mod text;

use std::sync::Arc;

use crate::{Diagnostic, SourceFile, Span};
use preprocess::Expanded;
use source::Block;
use statement::{Statement, Statements};

pub(super) use assemble::assemble;
pub(super) use preprocess::Files;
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
    pub(super) expanded: Result<Arc<Expanded>, Diagnostic>,
}

impl Source {
    /// Each `@startuml` block of a file. A file without any marker is one diagram.
    pub(super) fn all_in(
        file: &Arc<SourceFile>,
        stem: &str,
        files: &mut Files,
    ) -> Result<Vec<Self>, Diagnostic> {
        Ok(Block::all_in(file)?.into_iter().map(|block| Self::new(block, stem, files)).collect())
    }

    fn new(block: Block, stem: &str, files: &mut Files) -> Self {
        let expanded = preprocess::expand(&block, files).map(Arc::new);
        let statements = expanded.iter().flat_map(|expanded| Statements::new(expanded));
        let title = statements.map_while(Result::ok).find_map(|line| match line {
            (Statement::Title(title), _) => Some(text::plain(title)),
            _ => None,
        });
        let [id, title] =
            [Some(text::plain(&block.id)), title].map(|name| name.filter(|name| !name.is_empty()));
        Self { id, title, stem: stem.to_owned(), body: block.body, expanded }
    }

    pub(super) fn name(&self) -> &str {
        self.title.as_ref().or(self.id.as_ref()).unwrap_or(&self.stem)
    }

    /// The first line that cannot be read, whatever the others are.
    pub(super) fn first_fault(&self) -> Option<Diagnostic> {
        match &self.expanded {
            Ok(expanded) => Statements::new(expanded).find_map(Result::err),
            Err(error) => Some(error.clone()),
        }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.body.file(), other.body.file()) && self.body.range() == other.body.range()
    }
}
