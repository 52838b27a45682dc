//! Old and new wording, one above the other.

use reqprobe_requirements::import::{Doubt, Wording};
use reqprobe_requirements::terminal::{Style, safe_line};

/// A heading that begins with `lead`, and what the model has in place of `wording`.
pub(super) fn doubt(
    lead: &str,
    id: &str,
    wording: &Wording,
    doubt: &Doubt,
    colour: bool,
) -> String {
    let (what, new) = match doubt {
        Doubt::Changed(new) => ("changed in the model", new),
        Doubt::Removed => ("removed from the model", &Wording::default()),
    };
    let lead = Style::Yellow.paint(lead, colour);
    format!("{lead} {}: {what}\n{}", safe_line(id), lines(wording, new, colour))
}

/// A `-` and a `+` line for the title and for the description, where they differ.
pub(super) fn lines(old: &Wording, new: &Wording, colour: bool) -> String {
    let mut text = String::new();
    for (old, new) in [(&old.title, &new.title), (&old.description, &new.description)] {
        if old != new {
            text += &line('-', old, new, Style::Red, colour);
            text += &line('+', new, old, Style::Green, colour);
        }
    }
    text
}

/// `text`, coloured from the first to the last word in which it differs from `other`.
fn line(sign: char, text: &str, other: &str, style: Style, colour: bool) -> String {
    if text.is_empty() {
        return String::new();
    }
    let [words, others] = [text, other].map(|it| it.split_inclusive(' ').collect::<Vec<_>>());
    let start = words.iter().zip(&others).take_while(|(a, b)| a == b).count();
    let (head, rest) = words.split_at(start);
    let from_the_end = rest.iter().rev().zip(others.iter().skip(start).rev());
    let (middle, tail) =
        rest.split_at(rest.len() - from_the_end.take_while(|(a, b)| a == b).count());
    let [head, middle, tail] = [head, middle, tail].map(|it| safe_line(&it.concat()).into_owned());
    format!("  {sign} {head}{}{tail}\n", style.paint(&middle, colour))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_words_that_differ_are_coloured() {
        let coloured = line('+', "send a Fault to a user", "send a user", Style::Green, true);
        assert_eq!(coloured, "  + send a \x1b[1;32mFault to a \x1b[0muser\n");
    }
}
