use std::ops::Range;

use super::{ExprKind, Parsed, SyntaxError, literal};

/// Longer ones first, so that the first match is the longest.
const SYMBOLS: [&str; 33] = [
    "==>", "..=", "==", "!=", "<=", ">=", "&&", "||", "<<", ">>", "->", "::", "..", "=>", "(", ")",
    "[", "]", ",", ".", "+", "-", "*", "/", "%", "&", "|", "^", "!", "~", "<", ">", "=",
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum TokenKind<'a> {
    Literal(ExprKind),
    Word(&'a str),
    /// `$name`, without the `$`.
    Dollar(&'a str),
    Symbol(&'static str),
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: TokenKind<'a>,
    pub range: Range<usize>,
}

/// The tokens of `text`; the last is `End`.
pub(super) fn tokens(text: &str) -> Parsed<Vec<Token<'_>>> {
    let mut tokens: Vec<Token<'_>> = Vec::new();
    let mut end = 0;
    loop {
        let rest = text[end..].trim_start();
        if rest.is_empty() {
            tokens.push(Token { kind: TokenKind::End, range: end..end });
            return Ok(tokens);
        }
        let start = text.len() - rest.len();
        let after_dot =
            tokens.last().is_some_and(|last| matches!(last.kind, TokenKind::Symbol("." | "->")));
        let (kind, length) = token(rest, after_dot).map_err(|error| SyntaxError {
            range: start + error.range.start..start + error.range.end,
            ..error
        })?;
        end = start + length;
        tokens.push(Token { kind, range: start..end });
    }
}

/// The length of the run of letters, digits and `_` that `text` starts with.
pub(super) fn word_length(text: &str) -> usize {
    text.find(|character: char| !character.is_alphanumeric() && character != '_')
        .unwrap_or(text.len())
}

/// The token that `text` starts with, and its length. After a dot, digits name a field, so that `t.0.1` has no float.
fn token(text: &str, after_dot: bool) -> Parsed<(TokenKind<'_>, usize)> {
    let literal = |(kind, length)| (TokenKind::Literal(kind), length);
    if !after_dot && text.starts_with(|first: char| first.is_ascii_digit()) {
        return literal::number(text).map(literal);
    }
    if text.starts_with(['"', '\'']) || text.starts_with("b'") {
        return literal::quoted(text).map(literal);
    }
    let prefix =
        ["$", "r#"].into_iter().find(|prefix| text.starts_with(prefix)).unwrap_or_default();
    let end = prefix.len() + word_length(&text[prefix.len()..]);
    match &text[prefix.len()..end] {
        "" => {}
        name if prefix == "$" => return Ok((TokenKind::Dollar(name), end)),
        word => return Ok((TokenKind::Word(word), end)),
    }
    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
        return Ok((TokenKind::Symbol(symbol), symbol.len()));
    }
    let stray = &text[..text.ceil_char_boundary(1)];
    let error =
        SyntaxError::new(format!("`{stray}` has no meaning in a condition"), 0..stray.len());
    Err(match stray {
        "?" => error.help("write a choice as `(a ==> b) && (!a ==> c)`"),
        ";" => {
            error.help("a condition is one expression: leave out the `;`, or join two with `&&`")
        }
        "“" | "”" | "‘" | "’" => error.help("use straight quotes"),
        _ => error,
    })
}
