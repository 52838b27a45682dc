//! Lines of text, in which nothing that a user or a target wrote can steer the terminal.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use reqprobe_requirements::terminal::safe_line;
use reqprobe_requirements::{Diagnostic, Place};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::theme;

pub fn span(style: Style, text: impl AsRef<str>) -> Span<'static> {
    Span::styled(safe_line(text.as_ref()).into_owned(), style)
}

pub fn plain(text: impl AsRef<str>) -> Span<'static> {
    span(theme::PLAIN, text)
}

pub fn faint(text: impl AsRef<str>) -> Span<'static> {
    span(theme::FAINT, text)
}

pub fn line(spans: impl IntoIterator<Item = Span<'static>>) -> Line<'static> {
    Line::from_iter(spans)
}

/// With each run of white space as one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// As `login.req.toml:12`.
pub fn short(place: &Place) -> String {
    Place { file: file_name(&place.file).to_owned(), ..*place }.to_string()
}

/// Followed by spaces up to `width` columns.
pub fn padded(text: &str, width: usize) -> String {
    let text = safe_line(text);
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// The width for a column of these, which one long text must not blow up.
pub fn column<T: AsRef<str>>(texts: impl IntoIterator<Item = T>, limit: usize) -> usize {
    let widths = texts.into_iter().map(|text| safe_line(text.as_ref()).width());
    widths.filter(|&width| width <= limit).max().unwrap_or(0)
}

/// How many bytes of `text` fit in `width` columns.
fn fitting(text: &str, width: usize) -> usize {
    let mut used = 0;
    let mut overflows = |character: char| {
        used += character.width().unwrap_or(0);
        used > width
    };
    text.char_indices().find(|&(_, character)| overflows(character)).map_or(text.len(), |it| it.0)
}

/// At most `width` columns, with an ellipsis for what is left out.
pub fn cut(whole: Line<'static>, width: usize) -> Line<'static> {
    if whole.width() <= width {
        return whole;
    }
    let (mut kept, mut room) = (Vec::new(), width.saturating_sub(1));
    for part in whole.spans {
        let end = fitting(&part.content, room);
        if end < part.content.len() {
            let ellipsis = if width > 0 { "…" } else { "" };
            kept.push(Span::styled(format!("{}{ellipsis}", &part.content[..end]), part.style));
            break;
        }
        room = room.saturating_sub(part.width());
        kept.push(part);
    }
    line(kept)
}

/// `left`, cut if need be, and `right` at the far end of `width` columns.
pub fn spread(left: Line<'static>, right: Line<'static>, width: usize) -> Line<'static> {
    if right.width() == 0 || right.width() >= width {
        return cut(left, width);
    }
    let left = cut(left, width - right.width() - 1);
    let gap = " ".repeat(width.saturating_sub(left.width() + right.width()));
    line(left.spans.into_iter().chain([Span::raw(gap)]).chain(right.spans))
}

/// Lines that are broken to fit a width.
pub struct Page {
    pub lines: Vec<Line<'static>>,
    pub width: usize,
}

impl Page {
    pub fn new(width: u16) -> Self {
        Self { lines: Vec::new(), width: usize::from(width).max(8) }
    }

    /// Breaks at spaces where it can. The lines after the first are indented by `hang`.
    pub fn hanging(&mut self, hang: usize, spans: impl IntoIterator<Item = Span<'static>>) {
        let hang = hang.min(self.width / 2);
        let (mut current, mut used) = (Vec::new(), 0);
        for part in spans {
            let mut rest = &*part.content;
            loop {
                let end = fitting(rest, self.width.saturating_sub(used));
                if end == rest.len() {
                    break;
                }
                let space =
                    if rest[end..].starts_with(' ') { Some(end) } else { rest[..end].rfind(' ') };
                let end = space.unwrap_or(if used > hang { 0 } else { end });
                current.push(Span::styled(rest[..end].to_owned(), part.style));
                rest = rest[end..].trim_start_matches(' ');
                let next = vec![Span::raw(" ".repeat(hang))];
                self.lines.push(line(std::mem::replace(&mut current, next)));
                used = hang;
            }
            used += rest.width();
            current.push(Span::styled(rest.to_owned(), part.style));
        }
        self.lines.push(line(current));
    }

    /// Keeps the text's own line breaks.
    pub fn paragraph(&mut self, indent: usize, style: Style, text: &str) {
        for each in text.lines() {
            self.hanging(indent, [plain(" ".repeat(indent)), span(style, each)]);
        }
    }

    /// A line that is cut rather than broken.
    pub fn fixed(&mut self, spans: impl IntoIterator<Item = Span<'static>>) {
        self.lines.push(cut(line(spans), self.width));
    }

    /// One empty line, unless there is one already.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|last| last.width() > 0) {
            self.lines.push(Line::default());
        }
    }

    /// With its place and the line there.
    pub fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        let style = severity(diagnostic);
        for (index, text) in diagnostic.render(false).lines().enumerate() {
            let quotes = text.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit());
            match text.split_once(':') {
                Some((word, rest)) if index == 0 => self
                    .hanging(2, [span(style.bold(), word), span(theme::BOLD, format!(":{rest}"))]),
                _ if quotes.starts_with('|') && text.ends_with('^') => {
                    self.fixed([span(style, text)])
                }
                _ if quotes.starts_with('|') => self.fixed([plain(text)]),
                _ if quotes.starts_with("-->") => self.hanging(6, [span(theme::ACCENT, text)]),
                _ => self.hanging(8, [plain(text)]),
            }
        }
    }

    /// The message and the way out, for a fault in what is being typed.
    pub fn brief(&mut self, indent: usize, diagnostic: &Diagnostic) {
        self.paragraph(indent, severity(diagnostic), &diagnostic.message);
        self.paragraph(indent, theme::FAINT, diagnostic.help.as_deref().unwrap_or_default());
    }
}

pub fn severity(diagnostic: &Diagnostic) -> Style {
    if diagnostic.is_error() { theme::BAD } else { theme::DOUBT }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn breaks_at_spaces_and_else_anywhere() {
        let mut page = Page::new(10);
        page.hanging(2, [plain("one two "), faint("three 世界世界世界x")]);
        let lines: Vec<_> = page.lines.iter().map(ToString::to_string).collect();
        assert_eq!(lines, ["one two ", "  three", "  世界世界", "  世界x"]);
    }

    #[test]
    fn cuts_by_columns() {
        assert_eq!(cut(line([plain("a"), plain("世界世")]), 5).to_string(), "a世…");
        assert_eq!(spread(line([plain("abcdef")]), line([plain("1")]), 6).to_string(), "abc… 1");
    }
}
