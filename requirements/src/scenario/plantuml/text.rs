//! The text that PlantUML shows for some markup.

use std::fmt::Write;

/// Styling that says nothing about which message is meant.
const TAGS: [&str; 13] =
    ["b", "i", "u", "s", "w", "color", "back", "size", "font", "plain", "strike", "sub", "sup"];

/// What PlantUML shows for `markup`, on one line and without styling.
pub(super) fn plain(markup: &str) -> String {
    let mut unstyled = String::new();
    let mut rest = markup;
    while let Some(at) = rest.find(['<', '\\']) {
        unstyled += &rest[..at];
        rest = &rest[at..];
        let (text, length) = match rest.as_bytes() {
            [b'\\', b'n' | b'l' | b'r' | b't', ..] => (" ", 2),
            [b'\\', b'\\', ..] => ("\\", 2),
            _ => tag(rest)
                .filter(|tag| is_styling(tag))
                .map_or((&rest[..1], 1), |tag| ("", tag.len() + 2)),
        };
        unstyled += text;
        rest = &rest[length..];
    }
    let words = (unstyled + rest).split_whitespace().collect::<Vec<_>>().join(" ");
    let unwrapped = ["**", "//", "\"\"", "\""].iter().fold(words.as_str(), |text, marker| {
        let inside = text.strip_prefix(marker).and_then(|text| text.strip_suffix(marker));
        inside.filter(|inside| !inside.contains(marker)).map_or(text, str::trim)
    });
    decoded(unwrapped)
}

/// What stands between the `<` that begins `text` and a `>` soon after.
fn tag(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('<')?;
    Some(&inside[..inside.bytes().take(60).position(|byte| byte == b'>')?])
}

fn is_styling(tag: &str) -> bool {
    let name = tag.trim_start_matches('/').split([':', ' ']).next().unwrap_or_default();
    // Letter case counts, so that `Vec<S>` is no strike-through.
    TAGS.contains(&name)
}

/// Replaces each `<U+XXXX>` by its character.
fn decoded(text: &str) -> String {
    let mut parts = text.split("<U+");
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let character = part.split_once('>').and_then(|(code, after)| {
            Some((char::from_u32(u32::from_str_radix(code, 16).ok()?)?, after))
        });
        let _ = match character {
            Some((character, after)) => write!(out, "{character}{after}"),
            None => write!(out, "<U+{part}"),
        };
    }
    out
}
