//! The latest events, oldest first.

use std::collections::VecDeque;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use reqprobe_channel::{Action, Effect, Event};
use reqprobe_requirements::terminal::counted;

use crate::widgets::chrome;
use crate::widgets::list::{Cursor, background};
use crate::widgets::text::{self, faint, line, plain, span};
use crate::widgets::theme;

/// Older entries are forgotten.
pub(super) const MAX_ENTRIES: usize = 2_000;

enum Entry {
    Event(Event),
    Remark(String),
}

#[derive(Default)]
pub(super) struct Timeline {
    entries: VecDeque<Entry>,
    pub cursor: Cursor,
    /// The number of the latest event.
    latest: u64,
}

impl Timeline {
    pub fn push(&mut self, event: Event) {
        let skipped = event.number.saturating_sub(self.latest + 1);
        if skipped > 0 {
            self.remark(&format!("{} judged, but not listed", counted(skipped, "event")));
        }
        self.latest = event.number;
        self.add(Entry::Event(event));
    }

    pub fn remark(&mut self, text: &str) {
        self.add(Entry::Remark(text.to_owned()));
    }

    /// A selection that is on the last entry moves on with it.
    fn add(&mut self, entry: Entry) {
        let follows = self.cursor.selected + 1 >= self.entries.len();
        if self.entries.len() == MAX_ENTRIES {
            self.entries.pop_front();
            self.cursor.selected = self.cursor.selected.saturating_sub(1);
            self.cursor.scroll.by(-1);
        }
        self.entries.push_back(entry);
        if follows {
            self.follow();
        }
    }

    pub fn follow(&mut self) {
        self.cursor.by(isize::MAX, self.len());
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn selected(&self) -> Option<&Event> {
        match self.entries.get(self.cursor.selected)? {
            Entry::Event(event) => Some(event),
            Entry::Remark(_) => None,
        }
    }

    pub fn draw(&mut self, has_focus: bool, area: Rect, buffer: &mut Buffer) {
        let remark = if self.latest > 0 { counted(self.latest, "event") } else { String::new() };
        let area = chrome::pane("Timeline", &remark, has_focus, area, buffer);
        if self.entries.is_empty() {
            return chrome::put(line([faint("Nothing has happened yet.")]), area, buffer);
        }
        let row = |index: usize| match &self.entries[index] {
            Entry::Event(event) => describe(event, area.width.into()),
            Entry::Remark(text) => line([span(theme::FAINT.italic(), text)]),
        };
        self.cursor.draw(
            self.entries.len(),
            background(true).filter(|_| has_focus),
            area,
            buffer,
            row,
        );
    }
}

fn describe(event: &Event, width: usize) -> Line<'static> {
    let time =
        event.time.filter(|_| width >= 44).map(|time| format!("{:7.3} ", time.as_secs_f64()));
    let (symbol, word) = effect(event.effect);
    let owner = if event.part.id.is_empty() { "stub" } else { &event.part.id };
    let node = event.node.rsplit_once("` in ").map_or(&*event.node, |(at, _)| at).replace('`', "");
    let left = [
        faint(time.unwrap_or_default()),
        symbol,
        span(theme::BOLD, owner),
        faint(format!(" {} ", action(event.action))),
        plain(node),
        faint(event.task.as_ref().map(|task| format!(" in {task}")).unwrap_or_default()),
    ];
    text::spread(line(left), line([word].into_iter().filter(|_| width >= 44)), width)
}

pub(super) fn action(action: Action) -> &'static str {
    match action {
        Action::Entered => "entered",
        Action::Came => "saw",
        Action::Left => "left",
        Action::Threw => "threw from",
        Action::Lost => "lost track of",
        Action::Late => "was late for",
        Action::Ended => "ended owing",
    }
}

/// A symbol and a word.
fn effect(effect: Effect) -> (Span<'static>, Span<'static>) {
    let (symbol, word, style) = match effect {
        Effect::None => ("· ", "", theme::FAINT),
        Effect::Held => ("· ", "held", theme::GOOD),
        Effect::Waits => ("○ ", "waits", theme::FAINT),
        Effect::Passed => ("✓ ", "passed", theme::GOOD),
        Effect::Failed => ("✗ ", "failed", theme::BAD),
        Effect::Unknown => ("? ", "unknown", theme::DOUBT),
        Effect::Stubbed => ("» ", "stubbed", theme::ACCENT),
    };
    (span(style.bold(), symbol), span(style, word))
}
