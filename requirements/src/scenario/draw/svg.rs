use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use super::{Route, shown};
use crate::report::{Mark, Sequence, SequenceMessage};
use crate::terminal::safe_line;

/// In pixels: the width of a character, the height of a message, and the space around everything.
const CELL: usize = 8;
const ROW: usize = 32;
const MARGIN: usize = 12;
/// In characters, beside the last lifeline.
const CAPTIONS: usize = 18;

const INK: &str = "#1f2328";
const FAINT: &str = "#6e7781";

impl Sequence {
    /// One `svg` element that needs no style sheet, script or id, so it can also stand inside HTML.
    pub fn svg(&self) -> String {
        let columns: Vec<_> = self.columns().iter().map(|column| MARGIN + column * CELL).collect();
        let right = columns[self.actors.len()];
        let skipped = self.skipped_text();
        let top = MARGIN + ROW * (1 + usize::from(skipped.is_some()));
        let bottom = top + ROW * self.messages.len() + ROW / 2;
        let note = safe_line(self.note.as_deref().unwrap_or_default());
        let width = (right + CAPTIONS * CELL).max(note.width() * CELL + 2 * MARGIN);
        let height = bottom + ROW;
        let mut out = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" aria-label=\"sequence diagram\" \
             width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             font-family=\"monospace\" font-size=\"13\">\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"#ffffff\"/>\n"
        );
        for (name, &x) in self.actors.iter().map(|name| shown(name)).zip(&columns) {
            let size = (name.width() + 2) * CELL;
            let _ = writeln!(
                out,
                "<path d=\"M{x} {MARGIN}V{bottom}\" stroke=\"{FAINT}\" stroke-dasharray=\"2 3\"/>\n\
                 <rect x=\"{}\" y=\"{MARGIN}\" width=\"{size}\" height=\"26\" rx=\"3\" \
                 fill=\"#eef1f5\" stroke=\"{FAINT}\"/>",
                x - size / 2
            );
            out += &text((x, MARGIN + 17), "middle", INK, &name);
        }
        out.extend(skipped.map(|skipped| text((right, top - 8), "start", FAINT, &skipped)));
        for (row, message) in self.messages.iter().enumerate() {
            out.extend(self.svg_arrow(message, &columns, top + ROW * row + 22));
        }
        out + &text((MARGIN, bottom + 20), "start", FAINT, &note) + "</svg>\n"
    }

    fn svg_arrow(&self, message: &SequenceMessage, columns: &[usize], y: usize) -> Option<String> {
        let label = shown(&message.label);
        let reach = (label.width() + 4) * CELL;
        let straight =
            |from: usize, to: usize| (format!("M{from} {y}H{to}"), from.min(to), to, from < to);
        let (path, left, tip, rightwards) = match self.route(message)? {
            Route::Across(from, to) => straight(columns[from], columns[to]),
            Route::Lost(at) => straight(columns[at], columns[at] + reach),
            Route::Found(at) => straight(columns[at] + reach, columns[at]),
            Route::Own(at) => {
                let x = columns[at];
                (format!("M{x} {}h22v12h-22", y - 12), x + 16, x, false)
            }
        };
        let (colour, dashes) = match message.mark {
            Mark::Plain => (INK, "none"),
            Mark::Fault => ("#cf222e", "none"),
            Mark::Expected => ("#1a7f37", "5 3"),
        };
        let back = if rightwards { -9 } else { 9 };
        let mut out = format!(
            "<path d=\"{path}\" fill=\"none\" stroke=\"{colour}\" stroke-dasharray=\"{dashes}\"/>\n\
             <path d=\"M{tip} {y}l{back} -4v8z\" fill=\"{colour}\"/>\n"
        );
        out += &text((left + 14, y - 5), "start", colour, &label);
        let right = columns[self.actors.len()];
        out.extend(
            message.mark.caption().map(|caption| text((right, y), "start", colour, caption)),
        );
        Some(out)
    }
}

/// `content` holds no control character.
fn text((x, y): (usize, usize), anchor: &str, colour: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let content = content.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    format!(
        "<text x=\"{x}\" y=\"{y}\" text-anchor=\"{anchor}\" fill=\"{colour}\">{content}</text>\n"
    )
}
