//! Replaces the variables and calls in a line of text.

use super::{Outcome, Preprocessor, is_word_character, name_at};

impl Preprocessor<'_> {
    /// The result has several lines if a procedure made several.
    pub(super) fn substitute(&mut self, text: &str) -> Outcome<String> {
        let (mut out, mut rest) = (String::new(), text);
        while let Some(at) = rest.find(|c| is_word_character(c) || c == '$' || c == '%') {
            out += &rest[..at];
            rest = &rest[at..];
            let before = &text[..text.len() - rest.len()];
            let name = name_at(rest);
            let mut after = &rest[name.len()..];
            let mut value = None;
            if after.starts_with('(') && self.is_function(name) {
                value = self.call(name, &mut after)?;
            } else if let Some(variable) = self.variable(name).cloned() {
                value = Some(self.member(variable, &mut after)?);
                // `##` glues a variable to its neighbour.
                out.truncate(out.strip_suffix("##").unwrap_or(&out).len());
                after = after.strip_prefix("##").unwrap_or(after);
            }
            let Some(value) = value else {
                // A name may follow a `$`, a `%` or the `n` of `\n`.
                let is_prefix = name.starts_with(['$', '%'])
                    || (before.ends_with('\\') && name.starts_with('n'));
                let kept = if is_prefix { 1 } else { name.len() };
                out += &rest[..kept];
                rest = &rest[kept..];
                continue;
            };
            let value = value.to_string();
            self.charge(value.len())?;
            out += &value;
            rest = after;
            if self.is_procedure(name) {
                // PlantUML leaves the rest of such a line as it is.
                break;
            }
        }
        Ok(out + rest)
    }
}
