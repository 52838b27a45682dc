//! Keys, pasted text and the mouse, as an xterm sends them.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Rect;
use vt100::{MouseProtocolEncoding, MouseProtocolMode};

use super::Pane;

impl Pane {
    pub fn key(&self, KeyEvent { code, modifiers, .. }: KeyEvent) -> Vec<u8> {
        let [shift, alt, control] = [KeyModifiers::SHIFT, KeyModifiers::ALT, KeyModifiers::CONTROL]
            .map(|modifier| modifiers.contains(modifier));
        let level = 1 + u8::from(shift) + 2 * u8::from(alt) + 4 * u8::from(control);
        let lettered = |letter: char, is_application: bool| match level {
            1 if is_application => format!("\x1bO{letter}"),
            1 => format!("\x1b[{letter}"),
            _ => format!("\x1b[1;{level}{letter}"),
        };
        let cursor = |letter| lettered(letter, self.screen().application_cursor());
        let numbered = |number: u8| match level {
            1 => format!("\x1b[{number}~"),
            _ => format!("\x1b[{number};{level}~"),
        };
        let plain = |character: char| format!("{}{character}", if alt { "\x1b" } else { "" });
        let text = match code {
            KeyCode::Char(character) if control => plain(control_character(character)),
            KeyCode::Char(character) => plain(character),
            KeyCode::Enter => plain('\r'),
            KeyCode::Tab => plain('\t'),
            KeyCode::Backspace => plain('\x7f'),
            KeyCode::Esc => plain('\x1b'),
            KeyCode::BackTab => "\x1b[Z".to_owned(),
            KeyCode::Up => cursor('A'),
            KeyCode::Down => cursor('B'),
            KeyCode::Right => cursor('C'),
            KeyCode::Left => cursor('D'),
            KeyCode::Home => cursor('H'),
            KeyCode::End => cursor('F'),
            KeyCode::Insert => numbered(2),
            KeyCode::Delete => numbered(3),
            KeyCode::PageUp => numbered(5),
            KeyCode::PageDown => numbered(6),
            KeyCode::F(number @ 1..=4) => lettered(char::from(b'O' + number), true),
            KeyCode::F(5) => numbered(15),
            KeyCode::F(number @ 6..=10) => numbered(number + 11),
            KeyCode::F(number @ 11..=12) => numbered(number + 12),
            _ => String::new(),
        };
        text.into_bytes()
    }

    pub fn paste(&self, text: &str) -> Vec<u8> {
        let text = text.replace("\r\n", "\r").replace('\n', "\r");
        if self.screen().bracketed_paste() { format!("\x1b[200~{text}\x1b[201~") } else { text }
            .into_bytes()
    }

    /// `None` unless the program has asked for the mouse.
    pub fn mouse(&self, event: MouseEvent, area: Rect) -> Option<Vec<u8>> {
        let number = |button| match button {
            MouseButton::Left => 0,
            MouseButton::Middle => 1,
            MouseButton::Right => 2,
        };
        let (button, released): (u8, _) = match (event.kind, self.screen().mouse_protocol_mode()) {
            (_, MouseProtocolMode::None) | (MouseEventKind::Up(_), MouseProtocolMode::Press) => {
                return None;
            }
            (MouseEventKind::Down(button), _) => (number(button), false),
            (MouseEventKind::Up(button), _) => (number(button), true),
            (MouseEventKind::ScrollUp, _) => (64, false),
            (MouseEventKind::ScrollDown, _) => (65, false),
            _ => return None,
        };
        let (x, y) = (event.column.checked_sub(area.x)? + 1, event.row.checked_sub(area.y)? + 1);
        if self.screen().mouse_protocol_encoding() == MouseProtocolEncoding::Sgr {
            let end = if released { 'm' } else { 'M' };
            return Some(format!("\x1b[<{button};{x};{y}{end}").into_bytes());
        }
        let offset = |number: u16| u8::try_from(number).ok()?.checked_add(32);
        Some(vec![0x1b, b'[', b'M', 32 + if released { 3 } else { button }, offset(x)?, offset(y)?])
    }
}

/// Crossterm reports the control characters after Ctrl-Z as the digits from 4 on.
fn control_character(character: char) -> char {
    match character {
        '4'..='7' => char::from(character as u8 - b'4' + 0x1c),
        ' ' | '@'..='~' => char::from(character as u8 & 0x1f),
        _ => character,
    }
}

#[cfg(test)]
mod tests {
    use ratatui::layout::Size;

    use super::*;

    #[test]
    fn keys_follow_the_modes_that_the_program_has_set() {
        let mut pane = Pane::new(Size::new(10, 3));
        let key = |pane: &Pane, code, modifiers| pane.key(KeyEvent::new(code, modifiers));
        assert_eq!(key(&pane, KeyCode::Up, KeyModifiers::NONE), b"\x1b[A");
        assert_eq!(key(&pane, KeyCode::Char('c'), KeyModifiers::CONTROL), [3]);
        assert_eq!(key(&pane, KeyCode::Char('4'), KeyModifiers::CONTROL), [0x1c]);
        assert_eq!(pane.paste("a\nb"), b"a\rb");
        pane.feed(b"\x1b[?1h\x1b[?2004h");
        assert_eq!(key(&pane, KeyCode::Up, KeyModifiers::NONE), b"\x1bOA");
        assert_eq!(key(&pane, KeyCode::Left, KeyModifiers::CONTROL), b"\x1b[1;5D");
        assert_eq!(key(&pane, KeyCode::F(10), KeyModifiers::NONE), b"\x1b[21~");
        assert_eq!(pane.paste("a"), b"\x1b[200~a\x1b[201~");
    }
}
