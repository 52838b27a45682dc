use unicode_width::UnicodeWidthStr;

use super::{Route, shown};
use crate::report::{Mark, Sequence, SequenceMessage};
use crate::terminal::{Style, safe_line};

impl Sequence {
    /// The drawing, for a fixed-width font.
    pub fn lines(&self, colour: bool) -> Vec<String> {
        let columns = self.columns();
        let lifelines = &columns[..self.actors.len()];
        let mut lines = Vec::new();
        if !self.actors.is_empty() {
            let mut header = String::new();
            for (name, column) in self.actors.iter().map(|name| shown(name)).zip(lifelines) {
                header += &" ".repeat((column - name.width() / 2).saturating_sub(header.width()));
                header += &name;
            }
            lines.push(Style::Bold.paint(&header[1..], colour));
        }
        if let Some(skipped) = self.skipped_text() {
            lines.push(format!("{}  {skipped}", background(lifelines, 1, None).replace('│', "┆")));
        }
        for message in &self.messages {
            let Some((start, arrow)) = self.arrow(message, lifelines) else { continue };
            let paint = |text: &str| match message.mark {
                Mark::Plain => text.to_owned(),
                Mark::Fault => Style::Red.paint(text, colour),
                Mark::Expected => Style::Green.paint(text, colour),
            };
            let caption = message.mark.caption().map(|caption| format!("  {}", paint(caption)));
            lines.push(format!(
                "{}{}{}{}",
                background(lifelines, 1, Some(start)),
                paint(&arrow),
                background(lifelines, start + arrow.width(), None),
                caption.unwrap_or_default()
            ));
        }
        lines.extend(self.note.iter().map(|note| Style::Dim.paint(&safe_line(note), colour)));
        lines
    }

    /// An arrow with its ends, and the column at which it starts.
    fn arrow(&self, message: &SequenceMessage, lifelines: &[usize]) -> Option<(usize, String)> {
        let label = shown(&message.label);
        let stroke = if message.mark == Mark::Expected { "╌" } else { "─" };
        Some(match self.route(message)? {
            Route::Own(at) => (lifelines[at], format!("│<╯ {label}")),
            Route::Lost(at) => (lifelines[at], format!("├{stroke} {label} {stroke}>o")),
            Route::Found(at) => (lifelines[at], format!("│<{stroke} {label} {stroke}o")),
            Route::Across(from, to) => {
                let strokes = lifelines[from].abs_diff(lifelines[to]) - label.width() - 4;
                let (head, tail) = (stroke.repeat(strokes / 2), stroke.repeat(strokes.div_ceil(2)));
                if from < to {
                    (lifelines[from], format!("├{tail} {label} {head}>│"))
                } else {
                    (lifelines[to], format!("│<{head} {label} {tail}┤"))
                }
            }
        })
    }
}

/// The bare lifelines from one column up to another, or through the last lifeline.
fn background(lifelines: &[usize], start: usize, end: Option<usize>) -> String {
    let end = end.or(lifelines.last().map(|last| last + 1)).unwrap_or_default();
    (start..end).map(|at| if lifelines.binary_search(&at).is_ok() { '│' } else { ' ' }).collect()
}
