use reqprobe_requirements::report::{Report, RequirementReport, Verdict};
use reqprobe_requirements::terminal::{Style, safe_line};

use crate::report::MAX_INDENTS;

/// The width of the longest verdict's name.
pub(super) const VERDICT_WIDTH: usize = 8;

/// A piece of a line.
pub(super) struct Piece(String, Option<Style>);

pub(super) fn plain(text: impl Into<String>) -> Piece {
    Piece(text.into(), None)
}

pub(super) fn styled(style: Style, text: impl Into<String>) -> Piece {
    Piece(text.into(), Some(style))
}

pub(super) fn dim(text: impl Into<String>) -> Piece {
    styled(Style::Dim, text)
}

/// The verdict's name, padded to a column.
pub(super) fn badge(verdict: Verdict) -> Piece {
    styled(style(verdict), format!("{verdict:VERDICT_WIDTH$}"))
}

pub(super) fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Passed => Style::Green,
        Verdict::Failed => Style::Red,
        Verdict::Unknown => Style::Magenta,
        Verdict::Pending => Style::Yellow,
        Verdict::Unlinked => Style::Dim,
    }
}

/// The width of a column that holds `cells`; an overlong cell does not widen it for all.
pub(super) fn column<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> usize {
    cells
        .into_iter()
        .map(|cell| cell.as_ref().chars().count())
        .filter(|&width| width <= 40)
        .max()
        .unwrap_or(0)
}

/// Each requirement below its parent, with its id indented by its depth.
pub(super) fn tree(report: &Report) -> Vec<(String, &RequirementReport)> {
    let indented = |depth: usize, id| format!("{}{id}", "  ".repeat(depth.min(MAX_INDENTS)));
    report.tree().into_iter().map(|(depth, each)| (indented(depth, &each.id), each)).collect()
}

/// Lines for a terminal. All text passes through here, so none of it can steer the screen.
pub(super) struct Page {
    text: String,
    colour: bool,
}

impl Page {
    pub fn new(colour: bool) -> Self {
        Self { text: String::new(), colour }
    }

    /// One line, with two spaces between its pieces. Empty pieces are left out.
    pub fn line(&mut self, indent: usize, pieces: impl IntoIterator<Item = Piece>) {
        let mut pieces: Vec<_> = pieces.into_iter().filter(|piece| !piece.0.is_empty()).collect();
        if let Some(Piece(last, _)) = pieces.last_mut() {
            last.truncate(last.trim_end().len());
        }
        let paint = |Piece(text, style): &Piece| {
            let text = safe_line(text);
            style.map_or_else(|| text.to_string(), |style| style.paint(&text, self.colour))
        };
        let line = " ".repeat(indent) + &pieces.iter().map(paint).collect::<Vec<_>>().join("  ");
        self.text += line.trim_end();
        self.text.push('\n');
    }

    /// A line for each line of `text`.
    pub fn lines(&mut self, indent: usize, text: &str) {
        text.lines().for_each(|line| self.line(indent, [plain(line)]));
    }

    /// An empty line, unless there is one already or the page is empty.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// `text` with each run of white space that holds a line break as one space.
pub(super) fn one_line(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}
