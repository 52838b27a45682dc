//! A source file, with one node marked.

use std::ops::Range;
use std::time::SystemTime;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use reqprobe_requirements::Place;
use reqprobe_requirements::report::{CodeSpan, Excerpt};
use unicode_width::UnicodeWidthChar;

use super::chrome;
use super::list::Scroll;
use super::syntax::{self, Language, Open};
use super::text::{Page, faint, file_name, line, span};
use super::theme;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Longer lines are cut, so that generated code costs no more than written code.
const MAX_LINE_BYTES: usize = 2_000;

/// What is to be shown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subject {
    /// A column of 0 marks whole lines.
    pub code: CodeSpan,
    /// How the lines around it read when the run was made.
    pub excerpt: Option<Excerpt>,
}

impl Subject {
    pub fn line(path: &str, line: u32) -> Self {
        let code = CodeSpan { path: path.to_owned(), line, end_line: line, ..CodeSpan::default() };
        Self { code, excerpt: None }
    }

    pub fn place(&self) -> Place {
        Place { file: self.code.path.clone(), line: self.code.line, column: self.code.column }
    }

    /// The bytes to mark in a line.
    fn marked(&self, number: u32, text: &str) -> Range<usize> {
        let CodeSpan { line, column, end_line, end_column, .. } = self.code;
        if !(line..=end_line.max(line)).contains(&number) {
            return 0..0;
        }
        let indent = text.len() - text.trim_start().len();
        let is_stretch = column > 0 && (end_line, end_column) > (line, column);
        let start = if number == line && is_stretch { column as usize - 1 } else { indent };
        start..if number == end_line && is_stretch { end_column as usize } else { text.len() }
    }
}

/// Lines, each with what the one before left open.
#[derive(Default)]
struct Listing {
    first_line: u32,
    lines: Vec<(String, Open)>,
}

impl Listing {
    fn new<'a>(first_line: u32, lines: impl Iterator<Item = &'a str>, path: &str) -> Self {
        let (language, mut open) = (Language::of(path), None);
        let scan = |text: &str| {
            let (text, before) = (&text[..text.floor_char_boundary(MAX_LINE_BYTES)], open);
            if ["/*", "*/", "\"\"\"", "'''"].iter().any(|mark| text.contains(mark)) {
                open = syntax::scan(text, language, open, |_, _| {});
            }
            (text.to_owned(), before)
        };
        Self { first_line, lines: lines.map(scan).collect() }
    }

    fn has(&self, excerpt: &Excerpt) -> bool {
        let own = self.lines.iter().skip(excerpt.first_line.saturating_sub(1) as usize);
        let same = |(then, (now, _)): &(&String, &(String, _))| {
            now.starts_with(then.trim_start_matches('\u{feff}'))
        };
        excerpt.lines.iter().zip(own).filter(same).count() == excerpt.lines.len()
    }
}

#[derive(Default)]
pub struct SourceView {
    pub scroll: Scroll,
    /// How many columns are hidden on the left.
    pub shift: usize,
    /// The latest file: its path, its time of change, and its lines.
    file: (String, Option<SystemTime>, Listing),
    /// What was brought into view, and in how many rows.
    centred: (CodeSpan, u16),
}

impl SourceView {
    /// `arrow` is the line at which the target stands.
    pub fn draw(
        &mut self,
        subject: &Subject,
        arrow: Option<u32>,
        has_focus: bool,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let CodeSpan { path, line: first, end_line, .. } = &subject.code;
        self.load(path);
        let saved = subject.excerpt.as_ref().filter(|excerpt| !self.file.2.has(excerpt));
        let saved =
            saved.map(|it| Listing::new(it.first_line, it.lines.iter().map(|it| &**it), path));
        let remark = match (&saved, self.file.1) {
            (None, _) => "",
            (Some(_), None) => "as saved; the file is not here",
            (Some(_), Some(_)) => "as it was; the file has changed",
        };
        let title = format!("{}:{first}", file_name(path));
        let area = chrome::pane(&title, remark, has_focus, area, buffer);
        let listing = saved.as_ref().unwrap_or(&self.file.2);
        if listing.lines.is_empty() {
            let mut page = Page::new(area.width);
            page.paragraph(0, theme::FAINT, &format!("Cannot read {path}."));
            page.paragraph(0, theme::FAINT, "If it has moved, pass --source-map OLD=NEW.");
            return Scroll::default().draw(&page.lines, area, buffer);
        }
        let digits = (listing.first_line as usize + listing.lines.len()).to_string().len();
        if (&self.centred.0, self.centred.1) != (&subject.code, area.height) {
            let (top, rows) =
                (first.saturating_sub(listing.first_line) as usize, usize::from(area.height));
            let length = end_line.saturating_sub(*first) as usize + 1;
            let view = self.scroll.first + 2..(self.scroll.first + rows).saturating_sub(2);
            let is_in_view = (&self.centred.0.path, self.centred.1) == (path, area.height)
                && view.contains(&top)
                && view.contains(&(top + length - 1));
            if !is_in_view {
                self.scroll.first = top.saturating_sub(rows.saturating_sub(length) / 2);
            }
            // A node far to the right is brought into view too.
            let room = usize::from(area.width).saturating_sub(digits + 2);
            let column = subject.code.column as usize;
            self.shift = if column + 12 > room { column.saturating_sub(room / 3) } else { 0 };
            self.centred = (subject.code.clone(), area.height);
        }
        for (index, row) in self.scroll.frame(listing.lines.len(), area, buffer).zip(area.rows()) {
            let (text, open) = &listing.lines[index];
            let number = listing.first_line.saturating_add(index as u32);
            let marked = subject.marked(number, text);
            let sign = match arrow {
                Some(arrow) if arrow == number => span(theme::DOUBT.bold(), "▶ "),
                _ if !marked.is_empty() => span(theme::DOUBT, "▎ "),
                _ => faint("  "),
            };
            let style = if marked.is_empty() { theme::FAINT } else { theme::BOLD };
            let gutter = [span(style, format!("{number:digits$}")), sign];
            let code = highlight(text, Language::of(path), *open, &marked, self.shift);
            chrome::put(line(gutter.into_iter().chain(code.spans)), row, buffer);
        }
    }

    /// The line that is drawn in this row of the screen.
    pub fn line_at(&self, y: u16) -> Option<u32> {
        let row = y.checked_sub(self.scroll.area.y).filter(|&row| row < self.scroll.area.height)?;
        u32::try_from(self.scroll.first + usize::from(row) + 1).ok()
    }

    fn load(&mut self, path: &str) {
        let is_source = |file: &std::fs::Metadata| file.is_file() && file.len() <= MAX_FILE_BYTES;
        let changed =
            std::fs::metadata(path).ok().filter(is_source).and_then(|it| it.modified().ok());
        if (self.file.0.as_str(), self.file.1) != (path, changed) {
            let bytes = changed.and_then(|_| std::fs::read(path).ok()).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let listing = Listing::new(1, text.trim_start_matches('\u{feff}').lines(), path);
            self.file = (path.to_owned(), changed, listing);
        }
    }
}

/// With tabs widened, and without its first `shift` columns.
fn highlight(
    text: &str,
    language: Language,
    open: Open,
    marked: &Range<usize>,
    shift: usize,
) -> Line<'static> {
    let (mut runs, mut column) = (Vec::<(Style, String)>::new(), 0);
    syntax::scan(text, language, open, |token, style| {
        for (at, character) in text[token.clone()].char_indices() {
            let is_marked = marked.contains(&(token.start + at));
            let style = if is_marked { theme::on(theme::MARKED, style) } else { style };
            let (character, count) =
                if character == '\t' { (' ', 4 - column % 4) } else { (character, 1) };
            for _ in 0..count {
                match runs.last_mut() {
                    _ if column < shift => {}
                    Some((last, run)) if *last == style => run.push(character),
                    _ => runs.push((style, character.into())),
                }
                column += character.width().unwrap_or(0);
            }
        }
    });
    runs.into_iter().map(|(style, run)| span(style, run)).collect::<Vec<Span>>().into()
}
