//! One line of text that is being typed, with the keys of a shell.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::chrome::{is_bare, put};
use super::text::{faint, line, plain, span};
use super::theme;

const MAX_BYTES: usize = 4096;

#[derive(Default)]
pub struct Field {
    text: String,
    /// A byte offset.
    cursor: usize,
    /// The names that may follow this start of the text.
    offer: (String, Vec<String>),
    /// Which of them Tab has put in.
    taken: Option<usize>,
    /// Whether Tab came before the names did.
    is_owed: bool,
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl Field {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub fn set(&mut self, text: &str) {
        *self = Self::default();
        self.insert(text);
    }

    fn insert(&mut self, text: &str) {
        let text = text.replace(char::is_control, " ");
        if self.text.len() + text.len() <= MAX_BYTES {
            self.text.insert_str(self.cursor, &text);
            self.cursor += text.len();
        }
    }

    fn erase_to(&mut self, other: usize) {
        let start = other.min(self.cursor);
        self.text.drain(start..other.max(self.cursor));
        self.cursor = start;
    }

    /// Returns whether the event was one for a field.
    pub fn event(&mut self, event: &Event) -> bool {
        match event {
            Event::Paste(text) => self.insert(text.trim_end_matches(['\r', '\n'])),
            Event::Key(key) if self.key(*key) => {}
            _ => return false,
        }
        (self.taken, self.is_owed) = (None, false);
        true
    }

    fn key(&mut self, key: KeyEvent) -> bool {
        let (before, after) = self.text.split_at(self.cursor);
        let left = self.cursor - before.chars().next_back().map_or(0, char::len_utf8);
        let right = self.cursor + after.chars().next().map_or(0, char::len_utf8);
        let word_start = before.trim_end_matches(|c| !is_word(c)).trim_end_matches(is_word).len();
        let after_word =
            after.trim_start_matches(|c| !is_word(c)).trim_start_matches(is_word).len();
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char(typed), _) if is_bare(key) => {
                self.insert(typed.encode_utf8(&mut [0; 4]))
            }
            (KeyCode::Left, true) => self.cursor = word_start,
            (KeyCode::Right, true) => self.cursor = self.text.len() - after_word,
            (KeyCode::Left, _) => self.cursor = left,
            (KeyCode::Right, _) => self.cursor = right,
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => self.cursor = 0,
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => self.cursor = self.text.len(),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => self.erase_to(left),
            (KeyCode::Delete, _) | (KeyCode::Char('d'), true) => self.erase_to(right),
            (KeyCode::Char('w'), true) => self.erase_to(word_start),
            (KeyCode::Char('u'), true) => self.erase_to(0),
            (KeyCode::Char('k'), true) => self.erase_to(self.text.len()),
            _ => return false,
        }
        true
    }

    /// Takes the names that the last word of `text` may begin, unless typing has moved on.
    pub fn offer(&mut self, text: String, names: Vec<String>) {
        if text == self.before_cursor() && self.taken.is_none() {
            self.offer = (text, names);
            if std::mem::take(&mut self.is_owed) {
                self.complete();
            }
        }
    }

    pub fn offers(&self) -> &[String] {
        let applies = self.taken.is_some() || self.offer.0 == self.before_cursor();
        if applies { &self.offer.1 } else { &[] }
    }

    /// Whether the last word is only the start of a name.
    pub fn is_in_unfinished_word(&self) -> bool {
        let word = &self.text[self.text.trim_end_matches(is_word).len()..];
        self.cursor == self.text.len()
            && !self.offers().is_empty()
            && self.offers().iter().all(|name| name != word)
    }

    /// Puts in the next of the names on offer, and returns whether there is one.
    pub fn complete(&mut self) -> bool {
        self.is_owed = self.taken.is_none() && self.offer.0 != self.before_cursor();
        let next = self.taken.map_or(0, |taken| (taken + 1) % self.offers().len().max(1));
        let Some(name) = self.offers().get(next).cloned() else { return false };
        self.erase_to(self.offer.0.trim_end_matches(is_word).len());
        self.insert(&name);
        self.taken = Some(next);
        true
    }

    /// The names on offer, starting a little before the one that was taken.
    pub fn offers_line(&self) -> Line<'static> {
        let offers = self.offers().iter().enumerate();
        line(offers.skip(self.taken.unwrap_or(0).saturating_sub(2)).take(40).flat_map(
            |(at, name)| {
                let is_taken = self.taken == Some(at);
                [
                    if is_taken { span(theme::KEY.reversed(), name) } else { faint(name) },
                    plain("  "),
                ]
            },
        ))
    }

    /// Draws `label` and the text. `fault` is the character, from 1, whose word is wrong.
    pub fn draw(
        &self,
        label: Span<'static>,
        fault: Option<u32>,
        has_focus: bool,
        area: Rect,
        frame: &mut Frame,
    ) {
        let room = usize::from(area.width).saturating_sub(label.width() + 2);
        let (mut start, mut used) = (self.cursor, 0);
        for (at, character) in self.before_cursor().char_indices().rev() {
            let width = plain(character.encode_utf8(&mut [0; 4])).content.width();
            if used + width > room {
                break;
            }
            (start, used) = (at, used + width);
        }
        let fault = fault.and_then(|at| self.text.char_indices().nth(at.checked_sub(1)? as usize));
        let wrong = fault.map_or(start..start, |(at, first)| {
            let rest = &self.text[at + first.len_utf8()..];
            let rest = if is_word(first) { rest.trim_start_matches(is_word) } else { rest };
            at.max(start)..(self.text.len() - rest.len()).max(start)
        });
        if has_focus && !area.is_empty() {
            let x = area.x + (label.width() + used) as u16;
            frame.set_cursor_position((x.min(area.right() - 1), area.y));
        }
        let parts = [
            label,
            plain(&self.text[start..wrong.start]),
            span(theme::BAD.underlined(), &self.text[wrong.clone()]),
            plain(&self.text[wrong.end..]),
        ];
        put(line(parts), area, frame.buffer_mut());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tab_goes_round_the_names_for_the_word_at_the_cursor() {
        let mut field = Field::default();
        field.set("größe > ui.e)");
        field.event(&Event::Key(KeyCode::Left.into()));
        field.offer("größe > ui.".into(), vec!["stale".into()]);
        assert!(!field.complete());
        field.offer("größe > ui.e".into(), vec!["error_box".into(), "end".into()]);
        for expected in ["größe > ui.end)", "größe > ui.error_box)"] {
            assert!(field.complete());
            assert_eq!(field.text(), expected);
        }
        field.event(&Event::Key(KeyEvent::new(KeyCode::Char('w'), KeyModifiers::CONTROL)));
        assert_eq!((field.text(), field.offers().len()), ("größe > ui.)", 0));
    }
}
