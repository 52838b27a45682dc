//! Colours for C, C++, Rust and requirement files, by their tokens alone.

use std::ops::Range;

use ratatui::style::{Color, Style};

use super::theme;

const KEYWORDS: &str = "as async await break case catch class co_await co_return const constexpr \
    continue default delete do dyn else enum extern fn for friend goto if impl in inline let loop \
    match mod move mut namespace new noexcept operator override private protected pub public ref \
    return self sizeof static struct switch template this throw trait try type typedef typename \
    union unsafe use using virtual volatile where while";
const TYPES: &str = "Self auto bool char double f32 f64 float i128 i16 i32 i64 i8 int isize long \
    short signed str u128 u16 u32 u64 u8 unsigned usize void";
const CONSTANTS: &str = "NULL false nullptr true";

const KEYWORD: Style = Style::new().fg(Color::Magenta);
const CALL: Style = Style::new().fg(Color::Blue);
const COMMENT: Style = theme::FAINT.italic();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Code,
    Toml,
    Plain,
}

impl Language {
    pub fn of(path: &str) -> Self {
        match path.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
            "toml" => Self::Toml,
            "puml" | "s" => Self::Plain,
            _ => Self::Code,
        }
    }
}

/// The end of a comment or a string that a line leaves open.
pub type Open = Option<&'static str>;

/// Calls `token` for each stretch of `line` in turn, and gives what is open after it.
pub fn scan(
    line: &str,
    language: Language,
    mut open: Open,
    mut token: impl FnMut(Range<usize>, Style),
) -> Open {
    let mut at = 0;
    while at < line.len() {
        let rest = &line[at..];
        let begins = |(start, _): &&(&str, _)| open.is_none() && rest.starts_with(start);
        let blocks: &[_] = match language {
            Language::Code => &[("/*", "*/")],
            Language::Toml => &[("\"\"\"", "\"\"\""), ("'''", "'''")],
            Language::Plain => &[],
        };
        let block = blocks.iter().find(begins).map(|&(start, end)| (start.len(), end));
        let (length, style) = match block.or(open.map(|end| (0, end))) {
            Some((skip, end)) => {
                let found = rest[skip..].find(end);
                open = found.is_none().then_some(end);
                let style = if end == "*/" { COMMENT } else { theme::GOOD };
                (found.map_or(rest.len(), |found| skip + found + end.len()), style)
            }
            None => next(rest, line[..at].trim_start().is_empty(), language),
        };
        token(at..at + length, style);
        at += length;
    }
    open
}

fn next(rest: &str, starts_line: bool, language: Language) -> (usize, Style) {
    let first = rest.chars().next().unwrap_or(' ');
    let word =
        |text: &str| text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    match (language, first) {
        (Language::Plain, _) => (rest.len(), theme::PLAIN),
        (Language::Code, '/') if rest.starts_with("//") => (rest.len(), COMMENT),
        (Language::Toml, '#') => (rest.len(), COMMENT),
        (Language::Code, '#') => (1 + word(&rest[1..]), KEYWORD),
        (Language::Toml, '[') if starts_line => (rest.rfind(']').map_or(1, |at| at + 1), KEYWORD),
        (Language::Toml, '\'') => {
            (rest[1..].find('\'').map_or(rest.len(), |at| at + 2), theme::GOOD)
        }
        (_, '"') => (quoted(rest, '"'), theme::GOOD),
        // A lifetime has no closing quote.
        (_, '\'') if rest.starts_with("'\\") || rest.chars().nth(2) == Some('\'') => {
            (quoted(rest, '\''), theme::GOOD)
        }
        (_, '0'..='9') => (word(rest), theme::DOUBT),
        _ if word(rest) == 0 => (first.len_utf8(), theme::PLAIN),
        _ => {
            let (name, after) = rest.split_at(word(rest));
            (name.len(), of_name(name, after, language))
        }
    }
}

fn quoted(text: &str, quote: char) -> usize {
    let mut escaped = false;
    let mut closes = |character| {
        let closes = character == quote && !escaped;
        escaped = character == '\\' && !escaped;
        closes
    };
    text.char_indices().skip(1).find(|&(_, it)| closes(it)).map_or(text.len(), |(at, _)| at + 1)
}

fn of_name(name: &str, after: &str, language: Language) -> Style {
    let is_among = |words: &str| words.split(' ').any(|word| word == name);
    if language == Language::Toml {
        if after.trim_start().starts_with('=') { CALL } else { theme::PLAIN }
    } else if is_among(KEYWORDS) {
        KEYWORD
    } else if is_among(CONSTANTS) || (name.len() > 1 && !name.contains(char::is_lowercase)) {
        theme::DOUBT
    } else if is_among(TYPES) || name.ends_with("_t") || name.starts_with(char::is_uppercase) {
        theme::ACCENT
    } else if after.starts_with('(') || after.starts_with("!(") {
        CALL
    } else {
        theme::PLAIN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_comments_hide_what_is_in_them() {
        let (line, mut tokens) = (r#"a */ f("\"/*", '"', &'é x) /* if"#, Vec::new());
        let open = scan(line, Language::Code, Some("*/"), |range, style| {
            tokens.extend((style != theme::PLAIN).then_some(&line[range]))
        });
        assert_eq!(tokens, ["a */", "f", r#""\"/*""#, "'\"'", "/* if"]);
        assert_eq!(open, Some("*/"));
    }
}
