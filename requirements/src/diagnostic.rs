//! Errors and warnings about what users wrote.

use std::fmt::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

use crate::terminal::{Style, safe_line, safe_text};
use crate::{Place, Span};

/// How many characters of a long line are shown on either side of the fault, and of the fault itself.
const EXCERPT_REACH: usize = 70;

/// Whether a [`Diagnostic`] stops the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// A fault, where it is, and the way out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnostic {
    /// Whether it stops the work.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// The way out; may have several lines.
    pub help: Option<String>,
    /// Where it is wrong.
    pub place: Option<Box<Place>>,
    /// The line there: before the fault, the fault, and after it.
    excerpt: Option<Box<[String; 3]>>,
}

impl Diagnostic {
    /// An error with no place, until [`at`](Self::at) or [`in_file`](Self::in_file) gives it one.
    pub fn error(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            message: message.into(),
            help: None,
            place: None,
            excerpt: None,
        }
    }

    /// A warning with no place.
    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    /// Points at `span`, and quotes its line.
    #[must_use]
    pub fn at(self, span: &Span) -> Self {
        let [before, fault, after] = span.first_line();
        let head = |text: &str| match text.char_indices().nth(EXCERPT_REACH) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.to_owned(),
        };
        let before = match before.char_indices().nth_back(EXCERPT_REACH) {
            Some((start, _)) => format!("…{}", &before[start..]),
            None => before.to_owned(),
        };
        let excerpt = Some(Box::new([before, head(fault), head(after)]));
        Self { place: Some(Box::new(span.place())), excerpt, ..self }
    }

    /// Points at `span`, unless it has a place already.
    #[must_use]
    pub fn or_at(self, span: &Span) -> Self {
        if self.place.is_some() { self } else { self.at(span) }
    }

    /// Points at a file as a whole.
    #[must_use]
    pub fn in_file(self, path: &Path) -> Self {
        self.at_place(Place { file: path.display().to_string(), line: 0, column: 0 })
    }

    /// Points at a place whose text is not at hand.
    #[must_use]
    pub fn at_place(self, place: Place) -> Self {
        Self { place: Some(Box::new(place)), excerpt: None, ..self }
    }

    /// Adds the way out.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        self.maybe_help(Some(help.into()))
    }

    /// Adds the way out, if there is one.
    #[must_use]
    pub fn maybe_help(self, help: Option<String>) -> Self {
        Self { help: help.or(self.help), ..self }
    }

    /// Whether it stops the work.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Lines for a terminal, each ending in a line break. They are never wrapped, so paths and names stay whole.
    pub fn render(&self, colour: bool) -> String {
        let (word, style) = match self.severity {
            Severity::Error => ("error", Style::Red),
            Severity::Warning => ("warning", Style::Yellow),
        };
        let message = Style::Bold.paint(&safe_text(&self.message).replace('\n', "\n  "), colour);
        let mut out = format!("{}: {message}\n", style.paint(word, colour));
        if let Some(place) = &self.place {
            let number = place.line.to_string();
            let margin = " ".repeat(number.len());
            let column =
                if place.column > 0 { format!(":{}", place.column) } else { String::new() };
            let dim = |text: &str| Style::Dim.paint(text, colour);
            let _ =
                writeln!(out, " {margin}{} {}{column}", dim("-->"), safe_line(&place.to_string()));
            if let Some(excerpt) = &self.excerpt {
                let [before, fault, after] = excerpt.each_ref().map(|part| safe_line(part));
                let marks = style.paint(&"^".repeat(fault.width().max(1)), colour);
                let _ = writeln!(out, " {} {before}{fault}{after}", dim(&format!("{number} |")));
                let _ =
                    writeln!(out, " {margin} {} {}{marks}", dim("|"), " ".repeat(before.width()));
            }
        }
        if let Some(help) = &self.help {
            let help = safe_text(help.trim_end()).replace('\n', "\n        ");
            let _ = writeln!(out, "  {}: {help}", Style::Cyan.paint("help", colour));
        }
        out
    }
}

/// One line: `file:line: message (help)`.
impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(formatter, "{place}: ")?;
        }
        formatter.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(formatter, " ({help})"))
    }
}

impl std::error::Error for Diagnostic {}

/// The candidate that `word` is most likely a slip for, if any is near enough.
pub fn nearest<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let lower = word.to_lowercase();
    let length = lower.chars().count();
    let tolerance = (length / 3).clamp(1, 4);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let other = candidate.chars().count();
        let edits = (length.abs_diff(other) <= tolerance && length <= 256)
            .then(|| strsim::osa_distance(&lower, &candidate))
            .filter(|&edits| edits <= tolerance && edits < length);
        let shortened = length.min(other) >= 3
            && (lower.starts_with(&candidate) || candidate.starts_with(&lower));
        edits.or_else(|| shortened.then(|| tolerance + length.abs_diff(other)))
    };
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref() != word)
        .filter_map(|candidate| Some((distance(candidate.as_ref())?, candidate)))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// "did you mean `x`?", if a candidate is near enough to `word`.
pub fn did_you_mean<S: AsRef<str>>(
    word: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    nearest(word, candidates).map(|candidate| format!("did you mean `{}`?", candidate.as_ref()))
}

/// The way out, if a line that cannot be read shows traces of where it was copied from.
pub(crate) fn left_by_pasting(line: &str) -> Option<&'static str> {
    if line.contains(['\u{a0}', '\u{200b}', '\u{202f}']) {
        Some(
            "this line holds a no-break or zero-width space, as pasted text may: type its spaces again",
        )
    } else {
        line.starts_with("```").then_some("this is Markdown's fence round the text: delete it")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SourceFile;

    #[test]
    fn points_into_the_line() {
        let file = SourceFile::new("a b.req.toml", "\u{feff}x = 1\r\n\tpre = \"größe > lvel\"\r\n");
        let start = file.text().find("lvel").unwrap();
        let diagnostic =
            Diagnostic::error("no `lvel`").at(&file.span(start..start + 4)).help("try `level`");
        let expected = [
            "error: no `lvel`",
            "  --> a b.req.toml:2:17",
            " 2 |     pre = \"größe > lvel\"",
            "   |                    ^^^^",
            "  help: try `level`",
        ];
        assert_eq!(diagnostic.render(false).lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn quotes_only_the_neighbourhood_of_a_long_line() {
        let file = SourceFile::new("f", "é".repeat(50_000));
        assert!(Diagnostic::error("bad").at(&file.span(40_001..90_000)).render(false).len() < 800);
    }

    #[test]
    fn suggests_slips_but_not_strangers() {
        let keys = ["in", "at", "pre", "post", "throws", "brightness"];
        for (word, expected) in [
            ("psot", "post"),
            ("PRE", "pre"),
            ("precondition", "pre"),
            ("brigthness", "brightness"),
        ] {
            assert_eq!(nearest(word, keys), Some(expected));
        }
        assert_eq!(nearest("colour", keys), None);
        assert_eq!(nearest("x", ["y"]), None);
    }
}
