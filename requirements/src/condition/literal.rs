//! Numbers, characters and texts, as C, C++ and Rust write them.

use super::lexer::word_length;
use super::{ExprKind, Parsed, SyntaxError};

/// Suffixes are accepted so that constants can be pasted from the source. They change nothing.
const INTEGER_SUFFIXES: [&str; 20] = [
    "", "u", "l", "ul", "lu", "ll", "ull", "llu", "u8", "u16", "u32", "u64", "u128", "usize", "i8",
    "i16", "i32", "i64", "i128", "isize",
];
const FLOAT_SUFFIXES: [&str; 4] = ["", "f", "f32", "f64"];
/// The units of durations, each with the number of zeros that make nanoseconds of it.
const UNITS: [(&str, i32); 5] = [("s", 9), ("ms", 6), ("us", 3), ("µs", 3), ("ns", 0)];

/// The decimal number `digits` times ten to the power of `zeros`, if that is an integer.
fn shifted(digits: &str, zeros: i32) -> Option<i128> {
    let (digits, exponent) = digits.split_once(['e', 'E']).unwrap_or((digits, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let number: i128 = format!("{whole}{fraction}").parse().ok()?;
    let zeros =
        zeros.checked_add(exponent.parse().ok()?)?.checked_sub(fraction.len().try_into().ok()?)?;
    let power = 10_i128.checked_pow(zeros.unsigned_abs())?;
    if zeros >= 0 {
        number.checked_mul(power)
    } else {
        (number % power == 0).then(|| number / power)
    }
}

/// The number that `text` starts with, and its length.
pub(super) fn number(text: &str) -> Parsed<(ExprKind, usize)> {
    let digits_from = |start: usize, radix: u32| {
        text[start..]
            .find(|digit: char| !digit.is_digit(radix) && digit != '_')
            .map_or(text.len(), |end| start + end)
    };
    let digit_at = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let (radix, start) = match text.get(..2) {
        Some("0x" | "0X") => (16, 2),
        Some("0o") => (8, 2),
        Some("0b" | "0B") => (2, 2),
        _ => (10, 0),
    };
    let whole_end = digits_from(start, radix);
    let mut end = whole_end;
    if radix == 10 {
        if text[end..].starts_with('.') && digit_at(end + 1) {
            end = digits_from(end + 1, 10);
        }
        if text[end..].starts_with(['e', 'E']) {
            let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
            if digit_at(exponent) {
                end = digits_from(exponent, 10);
            }
        }
    }
    let length = end + word_length(&text[end..]);
    let (digits, suffix) =
        (text[start..end].replace('_', ""), text[end..length].to_ascii_lowercase());
    let fault = |what: &str| SyntaxError::new(format!("`{}` {what}", &text[..length]), 0..length);
    let kind = if end == whole_end
        && !digits.is_empty()
        && INTEGER_SUFFIXES.contains(&suffix.as_str())
    {
        let significant = digits.trim_start_matches('0');
        if radix == 10 && digits.starts_with('0') && significant.len() > 1 {
            return Err(fault("is octal in C and decimal in Rust")
                .help(format!("write `0o{significant}` or `{significant}`")));
        }
        ExprKind::Integer(
            i128::from_str_radix(&digits, radix).map_err(|_| fault("does not fit in 127 bits"))?,
        )
    } else if radix == 10 && FLOAT_SUFFIXES.contains(&suffix.as_str()) {
        // `0.1f` is the value that a `float` holds, which differs from the `double` 0.1.
        let single = matches!(suffix.as_str(), "f" | "f32");
        let value = if single { digits.parse::<f32>().map(f64::from) } else { digits.parse() };
        ExprKind::Float(
            value.ok().filter(|value| value.is_finite()).ok_or_else(|| fault("is too large"))?,
        )
    } else if let Some((_, zeros)) = UNITS.iter().find(|(unit, _)| radix == 10 && *unit == suffix) {
        ExprKind::Duration(
            shifted(&digits, *zeros).ok_or_else(|| fault("is no whole number of nanoseconds"))?,
        )
    } else if matches!(suffix.as_str(), "sec" | "m" | "min" | "h") {
        return Err(
            fault("is not a number").help("the units of a duration are `s`, `ms`, `us` and `ns`")
        );
    } else {
        return Err(fault("is not a number"));
    };
    Ok((kind, length))
}

/// The text or character that `text` starts with, and its length.
pub(super) fn quoted(text: &str) -> Parsed<(ExprKind, usize)> {
    let quote = if text.starts_with('"') { '"' } else { '\'' };
    let mut at = 1 + usize::from(text.starts_with('b'));
    let mut content = String::new();
    loop {
        let (character, length) = match text[at..].chars().next() {
            None => return Err(SyntaxError::new(format!("this {quote} is never closed"), 0..text.len())),
            Some(character) if character == quote => break,
            Some('\\') => escape(&text[at + 1..], quote).ok_or_else(|| {
                SyntaxError::new("this is no escape", at..text.ceil_char_boundary(at + 2))
                    .help(r#"the escapes are \n \r \t \0 \\ \' \" \u{e9}, and \x41 (in text, up to \x7f)"#)
            })?,
            Some(character) => (character, character.len_utf8()),
        };
        content.push(character);
        at += length;
    }
    let length = at + 1;
    if quote == '"' {
        return Ok((ExprKind::Text(content), length));
    }
    let character: char = content.parse().map_err(|_| {
        SyntaxError::new("single quotes hold one character", 0..length)
            .help(format!("text goes in double quotes: {content:?}"))
    })?;
    let is_byte = !character.is_ascii() && text[..length].contains("\\x");
    let kind = if is_byte { ExprKind::Byte(character as u8) } else { ExprKind::Char(character) };
    Ok((kind, length))
}

/// The character that the text after a backslash stands for, and the escape's length with the backslash.
fn escape(text: &str, quote: char) -> Option<(char, usize)> {
    let code = |digits: &str| char::from_u32(u32::from_str_radix(digits, 16).ok()?);
    match text.chars().next()? {
        'n' => Some(('\n', 2)),
        'r' => Some(('\r', 2)),
        't' => Some(('\t', 2)),
        // Followed by a digit, C would read an octal number and Rust would not.
        '0' if !text[1..].starts_with(|next: char| next.is_digit(8)) => Some(('\0', 2)),
        same @ ('\\' | '\'' | '"') => Some((same, 2)),
        'x' => code(text.get(1..3)?)
            .filter(|byte| byte.is_ascii() || quote == '\'')
            .map(|byte| (byte, 4)),
        'u' => {
            let (digits, _) = text.strip_prefix("u{")?.split_once('}')?;
            Some((code(digits)?, digits.len() + 4))
        }
        _ => None,
    }
}
