//! Text for terminals: colour, and keeping what users and targets wrote from steering the screen.

use std::borrow::Cow;

/// `text` on one line, with tabs as spaces and every control character as a visible escape.
pub fn safe_line(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => safe.push_str("    "),
            _ if steers_terminal(character) => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    Cow::Owned(safe)
}

/// As [`safe_line`], but line breaks are kept, except one at the very end.
pub fn safe_text(text: &str) -> String {
    text.lines().map(safe_line).collect::<Vec<_>>().join("\n")
}

/// `1 state`, `4096 states`, `64,131 states`.
pub fn counted(count: impl ToString, noun: &str) -> String {
    let mut digits = count.to_string();
    if digits.len() > 4 {
        (1..digits.len() - 2).rev().step_by(3).for_each(|at| digits.insert(at, ','));
    }
    format!("{digits} {noun}{}", if digits == "1" { "" } else { "s" })
}

/// Control characters, and those that reorder or break a line.
fn steers_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The few looks that reports use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are the looks")]
pub enum Style {
    Bold,
    Dim,
    Red,
    Green,
    Yellow,
    Magenta,
    Cyan,
}

impl Style {
    /// `text` in this style if `colour` is set, else as it is.
    pub fn paint(self, text: &str, colour: bool) -> String {
        let code = match self {
            Self::Bold => "1",
            Self::Dim => "2",
            Self::Red => "1;31",
            Self::Green => "1;32",
            Self::Yellow => "1;33",
            Self::Magenta => "1;35",
            Self::Cyan => "36",
        };
        if colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_become_visible() {
        assert_eq!(safe_line("a\x1b[2J\u{9b}\u{202e}é\n"), "a\\u{1b}[2J\\u{9b}\\u{202e}é\\n");
        assert_eq!(safe_text("a\r\nb\rc"), "a\nb\\rc");
    }
}
