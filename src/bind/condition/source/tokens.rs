//! Splits a source into words, without its comments.

/// A word, a quoted text or character, or one other character; and its line.
pub type Token = (String, u32);

/// For C and C++.
pub fn tokenise(text: &str) -> Vec<Token> {
    split(text, false)
}

pub fn tokenise_rust(text: &str) -> Vec<Token> {
    split(text, true)
}

fn split(mut rest: &str, is_rust: bool) -> Vec<Token> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut line) = (Vec::new(), 1u32);
    while let Some(first) = rest.chars().next() {
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (through(rest, 2, "\n"), false),
            '/' if rest.starts_with("/*") => (comment_length(rest, is_rust), false),
            '\'' if let Some(length) = character_length(rest) => (length, true),
            '"' => (quoted_length(rest, is_rust), true),
            'r' | 'b' | 'c' if is_rust && let Some(length) = raw_length(rest) => (length, true),
            _ if is_word(first) => (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace() && first != '\u{feff}'),
        };
        let (text, after) = rest.split_at(length);
        if is_token {
            tokens.push((text.to_owned(), line));
        }
        line = line.saturating_add(text.matches('\n').count() as u32);
        rest = after;
    }
    tokens
}

/// The length of `text` up to and including the first `end` after `from`.
fn through(text: &str, from: usize, end: &str) -> usize {
    text[from..].find(end).map_or(text.len(), |at| from + at + end.len())
}

fn comment_length(text: &str, may_nest: bool) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        match text.as_bytes()[at..] {
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            [b'/', b'*', ..] if may_nest => (at, depth) = (at + 2, depth + 1),
            _ => at += 1,
        }
    }
    at
}

/// None for the quote that starts a lifetime.
fn character_length(text: &str) -> Option<usize> {
    const LONGEST: usize = r"'\u{10ffff}'".len();
    let first = text[1..].chars().next()?;
    match first {
        '\\' => Some(4 + text.bytes().take(LONGEST).skip(3).position(|byte| byte == b'\'')?),
        _ => text[1 + first.len_utf8()..].starts_with('\'').then(|| 2 + first.len_utf8()),
    }
}

/// In C, a text that is not closed ends with its line, so that one stray quote spoils no more.
fn quoted_length(text: &str, spans_lines: bool) -> usize {
    let mut is_escaped = true;
    let end = text.find(|c| {
        let ends = !is_escaped && (c == '"' || c == '\n' && !spans_lines);
        is_escaped = !is_escaped && c == '\\';
        ends
    });
    end.map_or(text.len(), |end| end + 1)
}

/// Of a raw string, such as `r#"…"#`.
fn raw_length(text: &str) -> Option<usize> {
    let marks = text.strip_prefix(['b', 'c']).unwrap_or(text).strip_prefix('r')?;
    let inside = marks.trim_start_matches('#').strip_prefix('"')?;
    let end = format!("\"{}", &marks[..marks.len() - inside.len() - 1]);
    Some(through(text, text.len() - inside.len(), &end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brace_in_a_text_a_character_or_a_comment_is_no_token_of_its_own() {
        let source = "<'a> '{' '\\'' 'é' /* /* } */ } */ r#\"\"}\"# \"a\n}\" end";
        let tokens = tokenise_rust(source);
        let expected = ["<", "'", "a", ">", "'{'", "'\\''", "'é'", "r#\"\"}\"#", "\"a\n}\"", "end"];
        assert!(tokens.iter().map(|(word, _)| word).eq(expected), "{tokens:?}");
        assert_eq!(tokens[9].1, 2);
        source
            .char_indices()
            .for_each(|(end, _)| assert!(tokenise_rust(&source[..end]).len() < 16));
    }
}
