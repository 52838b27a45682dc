//! Text in PlantUML.

use std::fmt::Write;

/// `text` for one line of a diagram, with whatever PlantUML would take as markup or as a directive spelt by its code.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut previous = None;
    for character in
        text.chars().map(|character| if character.is_whitespace() { ' ' } else { character })
    {
        let is_markup = match (previous, character) {
            (_, '<' | '\\' | '"' | '%' | '~') | (Some('&'), '#') | (Some('/'), '\'') => true,
            (None, '*' | '#' | '=' | '|' | '-' | '_' | '.') => true,
            (_, '*' | '/' | '-' | '_' | '[') => previous == Some(character),
            _ => character.is_control(),
        };
        if is_markup {
            let _ = write!(escaped, "<U+{:04X}>", u32::from(character));
        } else {
            escaped.push(character);
        }
        previous = Some(character);
    }
    escaped
}
