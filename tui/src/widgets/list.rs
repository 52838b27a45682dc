//! Lists and pages that scroll. Only the rows in view are ever laid out.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Color;
use ratatui::text::Line;

use super::{text, theme};

const WHEEL_ROWS: isize = 3;

/// How many rows down a key moves in a view of this height.
pub fn motion(key: KeyEvent, height: u16) -> Option<isize> {
    let page = height.saturating_sub(1).max(1) as isize;
    Some(match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
        (KeyCode::Down | KeyCode::Char('j'), false) | (KeyCode::Char('n'), true) => 1,
        (KeyCode::Up | KeyCode::Char('k'), false) | (KeyCode::Char('p'), true) => -1,
        (KeyCode::PageDown, _) | (KeyCode::Char('f'), true) => page,
        (KeyCode::PageUp, _) | (KeyCode::Char('b'), true) => -page,
        (KeyCode::Char('d'), true) => (page + 1) / 2,
        (KeyCode::Char('u'), true) => -(page + 1) / 2,
        (KeyCode::End | KeyCode::Char('G'), false) => isize::MAX,
        (KeyCode::Home | KeyCode::Char('g'), false) => -isize::MAX,
        _ => return None,
    })
}

pub fn wheel(kind: MouseEventKind) -> Option<isize> {
    match kind {
        MouseEventKind::ScrollDown => Some(WHEEL_ROWS),
        MouseEventKind::ScrollUp => Some(-WHEEL_ROWS),
        _ => None,
    }
}

/// The part of a page that is in view.
#[derive(Default)]
pub struct Scroll {
    pub first: usize,
    /// Where it was drawn last.
    pub area: Rect,
}

impl Scroll {
    pub fn by(&mut self, rows: isize) {
        self.first = self.first.saturating_add_signed(rows);
    }

    /// Settles which of `count` rows are in view, and marks that on the border to the right.
    pub fn frame(&mut self, count: usize, area: Rect, buffer: &mut Buffer) -> Range<usize> {
        let height = usize::from(area.height);
        let hidden = count.saturating_sub(height);
        (self.first, self.area) = (self.first.min(hidden), area);
        if hidden > 0 && height > 0 {
            let length = (height * height / count).max(1);
            let top = (self.first * (height - length)).div_ceil(hidden);
            for row in area.rows().skip(top).take(length) {
                buffer.cell_mut((area.right() + 1, row.y)).map(|cell| cell.set_symbol("█"));
            }
        }
        self.first..count.min(self.first + height)
    }

    pub fn draw(&mut self, lines: &[Line], area: Rect, buffer: &mut Buffer) {
        let visible = self.frame(lines.len(), area, buffer);
        for (line, row) in lines[visible].iter().zip(area.rows()) {
            buffer.set_line(row.x, row.y, line, row.width);
        }
    }
}

/// A list with one selected row.
#[derive(Default)]
pub struct Cursor {
    pub selected: usize,
    pub scroll: Scroll,
}

impl Cursor {
    pub fn by(&mut self, rows: isize, count: usize) {
        self.selected = self.selected.saturating_add_signed(rows).min(count.saturating_sub(1));
    }

    pub fn row_at(&self, position: Position, count: usize) -> Option<usize> {
        let Scroll { first, area } = self.scroll;
        let row = area.contains(position).then(|| first + usize::from(position.y - area.y));
        row.filter(|&row| row < count)
    }

    /// `row` gives the line of an index. The selected one gets `background`, if there is one.
    pub fn draw(
        &mut self,
        count: usize,
        background: Option<Color>,
        area: Rect,
        buffer: &mut Buffer,
        mut row: impl FnMut(usize) -> Line<'static>,
    ) {
        self.by(0, count);
        let (height, margin) = (usize::from(area.height), usize::from(area.height > 6));
        let lowest = (self.selected + margin + 1).saturating_sub(height);
        self.scroll.first = self.scroll.first.min(self.selected.saturating_sub(margin)).max(lowest);
        for (index, place) in self.scroll.frame(count, area, buffer).zip(area.rows()) {
            buffer.set_line(
                place.x,
                place.y,
                &text::cut(row(index), place.width.into()),
                place.width,
            );
            if let Some(background) = background.filter(|_| index == self.selected) {
                let padded = Rect { x: place.x.saturating_sub(1), width: place.width + 2, ..place };
                for position in padded.intersection(buffer.area).positions() {
                    let style = theme::on(background, buffer[position].style());
                    buffer[position].set_style(style);
                }
            }
        }
    }
}

pub fn background(has_focus: bool) -> Option<Color> {
    Some(if has_focus { theme::SELECTED } else { theme::RESTING })
}
