//! What frames the contents: borders, the line of keys, and pop-ups.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Color;
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Widget};
use reqprobe_requirements::Diagnostic;

use super::list::{Scroll, motion, wheel};
use super::text::{self, Page, faint, line, plain, span};
use super::theme;
use crate::runtime::TerminalRequest;

/// A key, and what it does.
pub type Hint = (&'static str, &'static str);

/// The headings of a help page, each with its keys.
pub type Help = &'static [(&'static str, &'static [Hint])];

const MAX_MESSAGES: usize = 100;
const LEAST_WIDTH: u16 = 50;
const LEAST_HEIGHT: u16 = 14;

/// Draws a border with a title and a remark, and gives the area for the contents.
pub fn pane(title: &str, remark: &str, has_focus: bool, area: Rect, buffer: &mut Buffer) -> Rect {
    let (kind, border, heading) = match has_focus {
        true => (BorderType::Thick, theme::ACCENT, theme::KEY),
        false => (BorderType::Rounded, theme::BORDER, theme::BOLD.fg(Color::Reset)),
    };
    Block::bordered().border_type(kind).border_style(border).render(area, buffer);
    let room = area.width.saturating_sub(2);
    let mut parts = vec![span(heading, format!(" {title} "))];
    parts.extend((!remark.is_empty()).then(|| faint(format!(" {remark} "))));
    if !area.is_empty() {
        buffer.set_line(area.x + 1, area.y, &text::cut(line(parts), room.into()), room);
    }
    area.inner(Margin::new(2, 1))
}

/// The top line, the middle and the bottom line. If the terminal is too small, says so instead.
pub fn divide(frame: &mut Frame) -> Option<[Rect; 3]> {
    let whole = frame.area();
    if whole.width < LEAST_WIDTH || whole.height < LEAST_HEIGHT {
        let mut page = Page::new(whole.width);
        let advice =
            format!("Enlarge the terminal to {LEAST_WIDTH}x{LEAST_HEIGHT}, or quit with q.");
        page.paragraph(0, theme::PLAIN, &advice);
        Scroll::default().draw(&page.lines, whole, frame.buffer_mut());
        return None;
    }
    let [top, rest] = split_down(whole, 1);
    let [middle, bottom] = split_down(rest, rest.height - 1);
    Some([top.inner(Margin::new(1, 0)), middle, bottom.inner(Margin::new(1, 0))])
}

/// The first `height` rows, and the rest.
pub fn split_down(area: Rect, height: u16) -> [Rect; 2] {
    let height = height.min(area.height);
    [Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area }]
}

/// The first `width` columns, and the rest.
pub fn split_across(area: Rect, width: u16) -> [Rect; 2] {
    let width = width.min(area.width);
    [Rect { width, ..area }, Rect { x: area.x + width, width: area.width - width, ..area }]
}

pub fn put(line: Line<'static>, area: Rect, buffer: &mut Buffer) {
    if !area.is_empty() {
        buffer.set_line(area.x, area.y, &text::cut(line, area.width.into()), area.width);
    }
}

/// As many of `hints` as fit, and `always` at the far end.
pub fn keys(hints: &[Hint], always: &[Hint], area: Rect, buffer: &mut Buffer) {
    let describe = |&(key, action): &Hint| [span(theme::KEY, key), plain(format!(" {action}  "))];
    let right = line(always.iter().flat_map(describe));
    let (mut left, room) = (Line::default(), usize::from(area.width) + 2);
    for hint in hints.iter().map(describe) {
        if left.width() + line(hint.clone()).width() + right.width() >= room {
            break;
        }
        left.spans.extend(hint);
    }
    buffer.set_line(area.x, area.y, &text::spread(left, right, room), area.width);
}

/// What the keys that work everywhere ask for.
pub fn common_key(key: KeyEvent) -> Option<TerminalRequest> {
    match key.code {
        _ if !key.modifiers.contains(KeyModifiers::CONTROL) => None,
        KeyCode::Char('c') => Some(TerminalRequest::Quit),
        KeyCode::Char('z') => Some(TerminalRequest::Suspend),
        KeyCode::Char('l') => Some(TerminalRequest::Repaint),
        _ => None,
    }
}

/// Whether neither Ctrl nor Alt is held.
pub fn is_bare(key: KeyEvent) -> bool {
    !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT)
}

/// A page in front of the screen.
pub struct Popup {
    title: &'static str,
    contents: Contents,
    scroll: Scroll,
}

enum Contents {
    Help(Help),
    Messages(Vec<Diagnostic>, Vec<String>),
}

impl Popup {
    pub const HINTS: &[Hint] = &[("↑↓", "scroll"), ("Esc", "close")];

    pub fn help(help: Help) -> Self {
        Self { title: "Keys", contents: Contents::Help(help), scroll: Scroll::default() }
    }

    pub fn messages(faults: Vec<Diagnostic>, mut notes: Vec<String>) -> Self {
        notes.extend((faults.is_empty() && notes.is_empty()).then(|| "There are none.".to_owned()));
        Self {
            title: "Messages",
            contents: Contents::Messages(faults, notes),
            scroll: Scroll::default(),
        }
    }

    /// Returns whether it stays open.
    pub fn event(&mut self, event: &Event) -> bool {
        match *event {
            Event::Key(key) => match motion(key, self.scroll.area.height) {
                Some(rows) => self.scroll.by(rows),
                None => {
                    let closes = matches!(key.code, KeyCode::Char('q' | '?' | 'm' | ' '));
                    return !(closes || matches!(key.code, KeyCode::Esc | KeyCode::Enter));
                }
            },
            Event::Mouse(mouse) if mouse.kind.is_down() => return false,
            Event::Mouse(mouse) => self.scroll.by(wheel(mouse.kind).unwrap_or(0)),
            _ => {}
        }
        true
    }

    pub fn draw(&mut self, over: Rect, buffer: &mut Buffer) {
        let width = over.width.saturating_sub(4).min(116);
        let mut page = Page::new(width.saturating_sub(4));
        match &self.contents {
            Contents::Help(help) => help_page(help, &mut page),
            Contents::Messages(faults, notes) => {
                for fault in faults.iter().take(MAX_MESSAGES) {
                    page.gap();
                    page.diagnostic(fault);
                }
                for note in notes.iter().take(MAX_MESSAGES) {
                    page.gap();
                    page.paragraph(0, theme::PLAIN, note);
                }
                let rest = [faults.len(), notes.len()].map(|it| it.saturating_sub(MAX_MESSAGES));
                if rest != [0, 0] {
                    page.fixed([faint(format!("and {} more", rest[0] + rest[1]))]);
                }
            }
        }
        let widest = page.lines.iter().map(Line::width).max().unwrap_or(0).max(30);
        let width = u16::try_from(widest + 4).unwrap_or(width).min(width);
        let height = u16::try_from(page.lines.len() + 2).unwrap_or(u16::MAX).min(over.height);
        let (x, y) = (over.x + (over.width - width) / 2, over.y + (over.height - height) / 2);
        let area = Rect { x, y, width, height };
        Clear.render(area, buffer);
        self.scroll.draw(&page.lines, pane(self.title, "", true, area, buffer), buffer);
    }
}

/// In two columns where they fit.
fn help_page(help: Help, page: &mut Page) {
    const COLUMN: usize = 55;
    let sections = |sections: &[(&str, &[Hint])]| {
        let mut page = Page::new(u16::MAX);
        for (heading, hints) in sections {
            page.gap();
            page.fixed([span(theme::BOLD, heading)]);
            for (key, action) in *hints {
                page.fixed([
                    span(theme::KEY, format!("  {}", text::padded(key, 11))),
                    plain(action),
                ]);
            }
        }
        page.lines
    };
    let first = if page.width < 2 * COLUMN { help.len() } else { help.len().div_ceil(2) };
    let (left, right) = (sections(&help[..first]), sections(&help[first..]));
    for row in 0..left.len().max(right.len()) {
        let mut both = left.get(row).cloned().unwrap_or_default();
        if let Some(right) = right.get(row) {
            both.push_span(" ".repeat(COLUMN.saturating_sub(both.width())));
            both.spans.extend(right.spans.iter().cloned());
        }
        page.fixed(both.spans);
    }
}
