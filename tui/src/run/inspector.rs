//! The variables and the stack of a paused target, and the prompt that evaluates conditions there.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use reqprobe_channel::Pause;
use reqprobe_requirements::Diagnostic;

use super::evidence::place_of;
use crate::widgets::chrome;
use crate::widgets::field::Field;
use crate::widgets::list::Scroll;
use crate::widgets::text::{self, Page, faint, padded, plain, span};
use crate::widgets::theme;

/// How many answers stay in view, and how many conditions the prompt remembers.
const MAX_ANSWERS: usize = 4;
const MAX_HISTORY: usize = 200;

#[derive(Default)]
pub(super) struct Inspector {
    pub scroll: Scroll,
    pub prompt: Field,
    /// The latest first, as is the history.
    answers: Vec<(String, Result<String, Diagnostic>)>,
    history: Vec<String>,
    /// How far back in the history the prompt is, from 1, and what was typed before going there.
    recalled: (usize, String),
    /// The line of the page that holds the innermost frame.
    first_frame: usize,
}

impl Inspector {
    /// Answers hold only for the moment at which they were given.
    pub fn forget(&mut self) {
        self.answers.clear();
        self.scroll.first = 0;
    }

    pub fn has_answers(&self) -> bool {
        !self.answers.is_empty()
    }

    pub fn answered(&mut self, text: String, value: Result<String, Diagnostic>) {
        self.answers.insert(0, (text, value));
        self.answers.truncate(MAX_ANSWERS);
        self.scroll.first = 0;
    }

    /// Empties the prompt, and gives what was typed.
    pub fn submit(&mut self) -> Option<String> {
        let text = self.prompt.text().trim().to_owned();
        self.prompt.set("");
        self.recalled = Default::default();
        if text.is_empty() {
            return None;
        }
        self.history.retain(|earlier| *earlier != text);
        self.history.insert(0, text.clone());
        self.history.truncate(MAX_HISTORY);
        Some(text)
    }

    pub fn recall(&mut self, back: isize) {
        if self.recalled.0 == 0 {
            self.recalled.1 = self.prompt.text().to_owned();
        }
        self.recalled.0 = self.recalled.0.saturating_add_signed(back).min(self.history.len());
        let earlier = self.recalled.0.checked_sub(1).and_then(|index| self.history.get(index));
        self.prompt.set(earlier.unwrap_or(&self.recalled.1));
    }

    /// The index of the frame that is drawn in this row of the screen, if there are that many.
    pub fn frame_at(&self, y: u16) -> Option<usize> {
        let row = self.scroll.first + usize::from(y.checked_sub(self.scroll.area.y)?);
        row.checked_sub(self.first_frame)
    }

    pub fn draw(&mut self, pause: &Pause, has_focus: bool, area: Rect, buffer: &mut Buffer) {
        let frame = pause.frames.get(pause.frame).filter(|_| !pause.at_start);
        let remark = frame.map(|frame| format!("in {}", frame.function)).unwrap_or_default();
        let area = chrome::pane("Variables", &remark, has_focus, area, buffer);
        let mut page = Page::new(area.width);
        for (text, value) in &self.answers {
            let question = [span(theme::KEY, "› "), plain(text)];
            match value {
                Ok(value) => page.hanging(
                    2,
                    question.into_iter().chain([faint(" = "), span(theme::ACCENT.bold(), value)]),
                ),
                Err(fault) => {
                    page.hanging(2, question);
                    page.brief(2, fault);
                }
            }
        }
        page.gap();
        let width = text::column(pause.variables.iter().map(|each| &each.name), page.width / 3);
        for variable in &pause.variables {
            let name = span(theme::BOLD, padded(&variable.name, width));
            let value = span(theme::ACCENT, &variable.value);
            page.hanging(
                width + 3,
                [name, faint(" = "), value, faint(format!("  {}", variable.type_name))],
            );
        }
        if pause.variables.is_empty() {
            page.paragraph(0, theme::FAINT, "No local can be read here. Globals can be evaluated.");
        }
        page.gap();
        if let Some(thread) = pause.threads.get(pause.thread) {
            let count = pause.threads.len();
            let others =
                if count > 1 { format!(", {} of {count}", pause.thread + 1) } else { "".into() };
            page.fixed([faint(format!("thread {thread}{others}"))]);
        }
        self.first_frame = page.lines.len();
        for (index, frame) in pause.frames.iter().enumerate() {
            let sign = span(theme::DOUBT.bold(), if index == pause.frame { "▶ " } else { "  " });
            page.fixed([sign, plain(&frame.function), faint(format!("  {}", place_of(frame)))]);
        }
        self.scroll.draw(&page.lines, area, buffer);
    }
}
