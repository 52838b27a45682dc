//! What full-screen programs expect of an xterm, and the emulator lacks.

/// The graphics of DEC's line-drawing set, for the characters from `_` on.
const GRAPHICS: &str = " ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

/// Turns characters of the line-drawing set into Unicode, and aliases into sequences that are known.
#[derive(Default)]
pub(super) struct LineDrawing {
    state: State,
    is_on: bool,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Escape,
    Charset,
    Control,
}

impl LineDrawing {
    pub fn translate(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            let state = std::mem::take(&mut self.state);
            match (state, byte) {
                (_, 0x1b) => self.state = State::Escape,
                (State::Escape, b'(') => self.state = State::Charset,
                (State::Escape, b'[') | (State::Control, ..0x40) => self.state = State::Control,
                (State::Escape, b'c') => self.is_on = false,
                (State::Charset, _) => self.is_on = byte == b'0',
                _ => {}
            }
            match (state, byte) {
                (State::Text, b'_'..=b'~') if self.is_on => {
                    let graphic = GRAPHICS.chars().nth(usize::from(byte - b'_')).unwrap_or(' ');
                    out.extend(graphic.encode_utf8(&mut [0; 4]).bytes());
                }
                // Index and next line. The cancel ends the escape that has been passed on.
                (State::Escape, b'D') => out.extend(b"\x18\n"),
                (State::Escape, b'E') => out.extend(b"\x18\r\n"),
                (State::Control, b'f') => out.push(b'H'),
                _ => out.push(byte),
            }
        }
        out
    }
}

/// Answers the questions that programs wait on. Titles, the clipboard and the bell go nowhere.
#[derive(Default)]
pub(super) struct Extras {
    pub answers: Vec<u8>,
}

impl vt100::Callbacks for Extras {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        intermediate: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        action: char,
    ) {
        let (row, column) = screen.cursor_position();
        let column = column.min(screen.size().1.get() - 1);
        let answer = match (intermediate, parameters, action) {
            (None, [[5]], 'n') => "\x1b[0n".to_owned(),
            (None, [[6]], 'n') => format!("\x1b[{};{}R", row + 1, column + 1),
            (None, [] | [[0]], 'c') => "\x1b[?1;2c".to_owned(),
            _ => return,
        };
        self.answers.extend(answer.bytes());
    }
}
