//! Colours and symbols. They read on dark and light backgrounds, and nothing rests on colour alone.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use reqprobe_requirements::report::Verdict;
use reqprobe_requirements::terminal::safe_line;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = PLAIN.add_modifier(Modifier::BOLD);
pub const FAINT: Style = PLAIN.fg(Color::Indexed(245));
pub const BORDER: Style = PLAIN.fg(Color::Indexed(240));
pub const ACCENT: Style = PLAIN.fg(Color::Cyan);
pub const KEY: Style = BOLD.fg(Color::Cyan);
pub const GOOD: Style = PLAIN.fg(Color::Green);
pub const BAD: Style = PLAIN.fg(Color::Red);
pub const DOUBT: Style = PLAIN.fg(Color::Yellow);

/// The backgrounds of a selected row with and without focus, and of a marked node.
pub const SELECTED: Color = Color::Indexed(24);
pub const RESTING: Color = Color::Indexed(237);
pub const MARKED: Color = Color::Indexed(58);

pub fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Passed => GOOD,
        Verdict::Failed => BAD,
        Verdict::Unknown => DOUBT,
        Verdict::Pending => PLAIN,
        Verdict::Unlinked => FAINT,
    }
}

pub fn symbol(verdict: Verdict) -> Span<'static> {
    let symbol = match verdict {
        Verdict::Passed => "✓ ",
        Verdict::Failed => "✗ ",
        Verdict::Unknown => "? ",
        Verdict::Pending => "○ ",
        Verdict::Unlinked => "– ",
    };
    Span::styled(symbol, of(verdict).add_modifier(Modifier::BOLD))
}

pub fn name(verdict: Verdict) -> &'static str {
    if verdict == Verdict::Unlinked { "not linked" } else { verdict.name() }
}

/// `style` on one of our dark backgrounds, where the terminal's own text colour might not read.
pub fn on(background: Color, style: Style) -> Style {
    let text = match style.fg {
        None | Some(Color::Reset) => Color::Indexed(255),
        Some(Color::Red) => Color::Indexed(210),
        Some(Color::Green) => Color::Indexed(120),
        Some(Color::Yellow) => Color::Indexed(222),
        Some(Color::Blue) => Color::Indexed(153),
        Some(Color::Magenta) => Color::Indexed(219),
        Some(Color::Cyan) => Color::Indexed(123),
        Some(_) => Color::Indexed(251),
    };
    style.fg(text).bg(background)
}

/// The last pass over a frame: no cell may steer the terminal, whoever drew it.
pub fn finish(buffer: &mut Buffer, colour: bool) {
    for cell in &mut buffer.content {
        let is_plain = matches!(cell.symbol().as_bytes(), [b' '..=b'~']);
        if !is_plain && safe_line(cell.symbol()) != cell.symbol() {
            cell.set_char(char::REPLACEMENT_CHARACTER);
        }
        if !colour {
            cell.modifier |= match cell.bg {
                Color::Reset => Modifier::empty(),
                RESTING => Modifier::UNDERLINED,
                _ => Modifier::REVERSED,
            };
            if [FAINT.fg, BORDER.fg].contains(&Some(cell.fg)) {
                cell.modifier |= Modifier::DIM;
            }
            (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
        }
    }
}
