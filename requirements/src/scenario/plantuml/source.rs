//! The diagrams of a file, as lines without comments and continuations.

use std::ops::Range;
use std::sync::Arc;

use crate::{Diagnostic, SourceFile, Span};

/// A line as PlantUML's commands see it.
#[derive(Clone, Debug)]
pub(super) struct Line {
    pub(super) text: String,
    /// Where it begins, or the call of the macro that made it.
    pub(super) span: Span,
}

/// The text between `@startuml` and `@enduml`.
#[derive(Clone, Debug)]
pub(super) struct Block {
    /// What follows `@startuml`.
    pub(super) id: String,
    pub(super) body: Span,
    /// What stands before `@startuml`, such as `/// ` in a comment, and so before each line.
    margin: String,
}

impl Block {
    /// A file without any marker is one block.
    pub(super) fn all_in(file: &Arc<SourceFile>) -> Result<Vec<Self>, Diagnostic> {
        let text = file.text().trim_start_matches('\u{feff}');
        // A diagram that is commented out counts only where the file has no other.
        let mut blocks = Self::marked(file, text, char::is_whitespace)?;
        if blocks.is_empty() {
            blocks = Self::marked(file, text, |c| !c.is_alphanumeric())?;
        }
        if blocks.is_empty() && !text.trim().is_empty() {
            let body = file.span(range_in(file.text(), text));
            blocks.push(Self { id: String::new(), body, margin: String::new() });
        }
        Ok(blocks)
    }

    fn marked(
        file: &Arc<SourceFile>,
        text: &str,
        in_margin: fn(char) -> bool,
    ) -> Result<Vec<Self>, Diagnostic> {
        let range = |part: &str| range_in(file.text(), part);
        let unclosed = |opening: &str| {
            let error = Diagnostic::error("this diagram has no `@enduml`");
            error
                .at(&file.span(range(opening.trim())))
                .help("add it after the last message, if the file is not cut short")
        };
        let (mut blocks, mut open) = (Vec::new(), None::<(&str, &str, &str)>);
        for line in text.lines() {
            let Some((margin, marker)) = line.split_once('@') else { continue };
            if !margin.chars().all(in_margin) {
                continue;
            }
            let between = |opening: &str| file.span(range(opening).end..range(line).start);
            match (after_word(marker, "startuml"), open) {
                (Some(_), Some((opening, ..))) if !between(opening).text().trim().is_empty() => {
                    return Err(unclosed(opening));
                }
                (Some(id), _) => open = Some((line, margin, id)),
                (None, Some((opening, margin, id))) if after_word(marker, "end").is_some() => {
                    let id = id.trim().trim_start_matches("(id=").trim_end_matches(')').to_owned();
                    blocks.push(Self {
                        id,
                        body: between(opening),
                        margin: margin.trim().to_owned(),
                    });
                    open = None;
                }
                _ => {}
            }
        }
        open.map_or(Ok(blocks), |(opening, ..)| Err(unclosed(opening)))
    }

    /// As in PlantUML, lines are joined first, so a comment that ends in a backslash takes the next line too.
    pub(super) fn lines(&self) -> Result<Vec<Line>, Diagnostic> {
        let mut joined = self.joined().into_iter();
        let mut lines = Vec::new();
        while let Some(Line { text, span }) = joined.next() {
            let mut code = text.as_str();
            if let Some(comment) = code.trim_start().strip_prefix("/'") {
                // A comment takes all of a line that ends like one.
                let closes = |text: &str| text.trim_end().ends_with("'/");
                let Some((_, after)) = comment.split_once("'/").filter(|_| !closes(code)) else {
                    if closes(code) || joined.any(|line| closes(&line.text)) {
                        continue;
                    }
                    let error = Diagnostic::error("this comment is not closed").at(&span);
                    return Err(error.help("end a line with `'/`"));
                };
                code = after;
            }
            let commented = code.trim_end().strip_suffix("'/").and_then(|it| it.rsplit_once("/'"));
            let code = commented.map_or(code, |(before, _)| before);
            if !is_comment(code) && !code.trim().is_empty() {
                lines.push(Line { text: code.to_owned(), span });
            }
        }
        Ok(lines)
    }

    fn joined(&self) -> Vec<Line> {
        let file = self.body.file();
        let (mut lines, mut continued) = (Vec::<Line>::new(), false);
        for written in self.body.text().lines() {
            let unindented = written.trim_start().strip_prefix(&self.margin);
            let written = unindented.filter(|_| !self.margin.is_empty()).unwrap_or(written);
            if continued && is_comment(written) {
                continue;
            }
            let head = written.strip_suffix('\\').filter(|head| !head.ends_with('\\'));
            let text = head.unwrap_or(written).replace('\u{a0}', " ");
            match lines.last_mut() {
                Some(last) if continued => last.text += &text,
                _ => lines
                    .push(Line { text, span: file.span(range_in(file.text(), written.trim())) }),
            }
            continued = head.is_some();
        }
        lines
    }
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('\'')
}

fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then_some(rest)
}

/// Where `part`, a slice of `text`, lies in it.
fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr().saturating_sub(text.as_ptr().addr());
    start..start + part.len()
}
