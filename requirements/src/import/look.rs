//! What an element's `style` and its older attributes mean for its text.

/// The declarations of a `style`, in lower case.
pub(super) struct Look(Vec<(String, String)>);

impl Look {
    pub(super) fn of(attribute: impl Fn(&str) -> Option<String>) -> Self {
        let older = [("face", "font-family"), ("type", "list-style-type")];
        let older =
            older.into_iter().filter_map(|(key, name)| Some((name.into(), attribute(key)?)));
        let hidden = attribute("hidden").map(|_| ("display".into(), "none".into()));
        let style = attribute("style").unwrap_or_default().to_lowercase();
        let declared = style.split(';').filter_map(|it| it.split_once(':'));
        let declared = declared.map(|(name, value)| (name.trim().into(), value.trim().into()));
        Self(older.chain(hidden).chain(declared).collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn has_line(&self, line: &str) -> bool {
        self.0
            .iter()
            .any(|(name, value)| name.starts_with("text-decoration") && value.contains(line))
    }

    pub(super) fn is_hidden(&self) -> bool {
        self.get("display") == Some("none") || self.get("visibility") == Some("hidden")
    }

    /// Whether the font is Symbol, if one is named.
    pub(super) fn is_symbol(&self) -> Option<bool> {
        let first = self.get("font-family")?.split(',').next()?;
        Some(first.trim_matches([' ', '"', '\'']).eq_ignore_ascii_case("symbol"))
    }

    /// The sign of text that is raised or lowered.
    pub(super) fn script(&self) -> Option<char> {
        let amount = |value: &str| {
            let number = value.trim_end_matches(|it: char| it.is_alphabetic() || it == '%');
            number.parse::<f64>().ok().filter(|amount| *amount != 0.0)
        };
        let is_resized = self.get("font-size").is_some();
        let raised = match self.get("vertical-align") {
            Some("super") => 1.0,
            Some("sub") => -1.0,
            Some("top" | "text-top") if is_resized => 1.0,
            Some(value) => amount(value)?,
            None => -amount(self.get("top").filter(|_| is_resized)?)?,
        };
        Some(if raised > 0.0 { '^' } else { '_' })
    }

    /// How a list with this look writes the number of an item.
    pub(super) fn numbering(&self) -> fn(i64) -> String {
        match self.get("list-style-type") {
            Some("a" | "lower-alpha" | "lower-latin") => letter,
            Some("A" | "upper-alpha" | "upper-latin") => |it| letter(it).to_uppercase(),
            Some("i" | "lower-roman") => roman,
            Some("I" | "upper-roman") => |it| roman(it).to_uppercase(),
            _ => |it| it.to_string(),
        }
    }
}

fn letter(number: i64) -> String {
    match u8::try_from(number) {
        Ok(number @ 1..=26) => char::from(b'a' + number - 1).into(),
        _ => number.to_string(),
    }
}

fn roman(number: i64) -> String {
    const ONES: [&str; 10] = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
    match usize::try_from(number) {
        Ok(number @ 1..40) => "x".repeat(number / 10) + ONES[number % 10],
        _ => number.to_string(),
    }
}
