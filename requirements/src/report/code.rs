use serde::{Deserialize, Serialize};

use super::StepReport;

const CONTEXT_LINES: u32 = 3;
const MAX_EXCERPT_LINES: u32 = 24;
const MAX_LINE_BYTES: usize = 400;

/// A stretch of the program's source. Lines and byte columns count from 1; a column of 0 is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CodeSpan {
    /// The source file's full path.
    pub path: String,
    /// The first line.
    pub line: u32,
    /// The first column.
    pub column: u32,
    /// The last line.
    pub end_line: u32,
    /// The last column.
    pub end_column: u32,
}

/// Consecutive lines of the program's source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Excerpt {
    /// The number of the first.
    pub first_line: u32,
    /// Without line breaks; very long ones are cut.
    pub lines: Vec<String>,
}

impl StepReport {
    /// Sets `location` and `code`, and where `line` gives that file's lines by number also `source_line` and `excerpt`.
    pub fn locate(&mut self, code: CodeSpan, line: impl Fn(u32) -> Option<String>) {
        let name = code.path.rsplit(['/', '\\']).next().unwrap_or_default();
        let column = if code.column > 0 { format!(":{}", code.column) } else { String::new() };
        self.location = Some(format!("{name}:{}{column}", code.line));
        if code.line > 0 {
            let first_line = code.line.saturating_sub(CONTEXT_LINES).max(1);
            let count =
                (code.end_line.max(code.line) - first_line).saturating_add(CONTEXT_LINES + 1);
            let lines =
                (first_line..=u32::MAX).map_while(line).take(count.min(MAX_EXCERPT_LINES) as usize);
            let lines: Vec<_> = lines
                .map(|line| line[..line.floor_char_boundary(MAX_LINE_BYTES)].to_owned())
                .collect();
            self.source_line = lines.get((code.line - first_line) as usize).cloned();
            self.excerpt = self.source_line.is_some().then_some(Excerpt { first_line, lines });
        }
        self.code = Some(code);
    }
}
