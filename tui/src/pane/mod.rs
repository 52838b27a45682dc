//! The target's own terminal. What the target writes is emulated, and only cells reach the screen.

mod input;
#[cfg_attr(windows, path = "pipe.rs")]
mod pty;
mod sequences;

use std::num::NonZeroU16;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};
use ratatui::style::{Color, Modifier, Style};

pub(crate) use pty::Pty;
use sequences::{Extras, LineDrawing};

/// The variables to set, or to remove, for a program in the target's pane.
pub const TARGET_ENVIRONMENT: [(&str, Option<&str>); 3] =
    [("TERM", Some("xterm-256color")), ("LINES", None), ("COLUMNS", None)];

const SCROLLBACK_LINES: usize = 5_000;

/// A wide character needs two columns, and scrolling two rows.
const LEAST: NonZeroU16 = NonZeroU16::MIN.saturating_add(1);

pub(crate) struct Pane {
    emulator: vt100::Parser<Extras>,
    line_drawing: LineDrawing,
    /// Whether the terminal is in its line mode, in which programs have no use for Tab and Escape.
    pub reads_lines: bool,
    pub is_blank: bool,
}

impl Pane {
    pub fn new(size: Size) -> Self {
        let (rows, columns) = (at_least(size.height), at_least(size.width));
        let emulator =
            vt100::Parser::new_with_callbacks(rows, columns, SCROLLBACK_LINES, Extras::default());
        Self { emulator, line_drawing: LineDrawing::default(), reads_lines: true, is_blank: true }
    }

    pub fn size(&self) -> Size {
        let (rows, columns) = self.screen().size();
        Size::new(columns.get(), rows.get())
    }

    fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    /// Takes the target's output, and gives the terminal's answers to any questions in it.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.is_blank &= bytes.is_empty();
        self.emulator.process(&self.line_drawing.translate(bytes));
        std::mem::take(&mut self.emulator.callbacks_mut().answers)
    }

    /// The text of the line that holds the cursor.
    pub fn current_line(&self) -> String {
        let (row, _) = self.screen().cursor_position();
        self.screen().rows(0, self.size().width).nth(row.into()).unwrap_or_default()
    }

    /// How many lines the view lies above the end.
    pub fn scrolled(&self) -> usize {
        self.screen().scrollback()
    }

    pub fn scroll(&mut self, down: isize) {
        let lines = self.scrolled().saturating_add_signed(down.saturating_neg());
        self.emulator.screen_mut().set_scrollback(lines);
    }

    /// Takes the size of `area`, and gives the cursor's place if that is to be shown.
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (rows, columns) = (at_least(area.height), at_least(area.width));
        if self.screen().size() != (rows, columns) {
            self.emulator.set_size(rows, columns);
        }
        let screen = self.screen();
        for position in area.positions() {
            let Some(cell) = screen.cell(position.y - area.y, position.x - area.x) else {
                continue;
            };
            let fits = !cell.is_wide() || position.x + 1 < area.right();
            let symbol = if cell.has_contents() && fits { cell.contents() } else { " " };
            buffer[position].set_symbol(symbol).set_style(style(cell));
        }
        let (row, column) = screen.cursor_position();
        let column = column.min(area.width.saturating_sub(1));
        let cursor = Position::new(area.x + column, area.y + row);
        (!screen.hide_cursor() && self.scrolled() == 0 && area.contains(cursor)).then_some(cursor)
    }
}

fn at_least(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).map_or(LEAST, |count| count.max(LEAST))
}

fn style(cell: &vt100::Cell) -> Style {
    let colour = |colour| match colour {
        vt100::Color::Default => Color::Reset,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    };
    let modifiers = [
        (cell.bold(), Modifier::BOLD),
        (cell.dim(), Modifier::DIM),
        (cell.italic(), Modifier::ITALIC),
        (cell.underline(), Modifier::UNDERLINED),
        (cell.inverse(), Modifier::REVERSED),
    ];
    let modifiers = modifiers.into_iter().filter_map(|(is_set, it)| is_set.then_some(it)).collect();
    Style::new().fg(colour(cell.fgcolor())).bg(colour(cell.bgcolor())).add_modifier(modifiers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_boxes_and_answers_questions() {
        let mut pane = Pane::new(Size::new(10, 3));
        assert_eq!(pane.feed(b"\x1b(0lq\x1b[1mq\x1b"), b"");
        assert_eq!(pane.feed(b"(Bq\x1b[2;3fx\x1b[6n"), b"\x1b[2;4R");
        assert_eq!(pane.screen().contents(), "┌──q\n  x");
    }

    #[test]
    fn no_output_and_no_size_makes_it_panic() {
        let pieces = [
            "\x1b[", "\x1b[?", "\x1b", "\x1b(0", "0", "1", "2", "65535", "1049", "6", ";", "h",
            "l", "r", "H", "f", "@", "P", "L", "M", "X", "K", "J", "S", "T", "s", "u", "7", "8",
            "D", "E", "世", "\u{301}", "\u{fe0f}", "❤", "\n", "\r", "\t", "\x08", "word",
        ];
        let (mut pane, mut random) = (Pane::new(Size::new(5, 3)), fastrand::Rng::with_seed(1));
        for _ in 0..3_000 {
            let text: String = (0..12).filter_map(|_| random.choice(pieces)).collect();
            pane.feed(text.as_bytes());
            pane.scroll(random.isize(-2..3));
            let area = Rect::new(0, 0, random.u16(0..9), random.u16(0..6));
            let cursor = pane.draw(area, &mut Buffer::empty(area));
            assert!(cursor.is_none_or(|cursor| area.contains(cursor)));
        }
    }
}
