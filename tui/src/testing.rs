//! Drives screens on ratatui's test backend.

use crossterm::event::{Event, KeyCode};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;

use crate::runtime::{Screen, TerminalRequest};
use crate::widgets::theme;

pub fn buffer(screen: &mut impl Screen, (columns, rows): (u16, u16), colour: bool) -> Buffer {
    let mut terminal = Terminal::new(TestBackend::new(columns, rows)).unwrap();
    let frame = terminal.draw(|frame| {
        screen.draw(frame);
        theme::finish(frame.buffer_mut(), colour);
    });
    frame.unwrap().buffer.clone()
}

pub fn text(screen: &mut impl Screen, size: (u16, u16)) -> String {
    let buffer = buffer(screen, size, true);
    let row = |cells: &[ratatui::buffer::Cell]| {
        cells.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned()
    };
    buffer.content.chunks(size.0.into()).map(row).collect::<Vec<_>>().join("\n")
}

/// Presses each character as a key, and gives the last request.
pub fn press(screen: &mut impl Screen, keys: &str) -> Option<TerminalRequest> {
    let code = |key| match key {
        '\n' => KeyCode::Enter,
        '\t' => KeyCode::Tab,
        '\x1b' => KeyCode::Esc,
        '↑' => KeyCode::Up,
        '↓' => KeyCode::Down,
        '←' => KeyCode::Left,
        '→' => KeyCode::Right,
        key => KeyCode::Char(key),
    };
    keys.chars().fold(None, |request, key| screen.event(Event::Key(code(key).into())).or(request))
}
