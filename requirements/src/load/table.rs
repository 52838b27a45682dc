//! Typed access to TOML, which notes each fault and carries on.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::condition::{Condition, Context};
use crate::model::TimeRange;
use crate::{Diagnostic, Located, SourceFile, Span};

/// Keys that users bring from elsewhere, and what they are called here.
const SYNONYMS: [(&str, &str); 9] = [
    ("function", "in"),
    ("statement", "at"),
    ("requires", "pre"),
    ("ensures", "post"),
    ("guard", "when"),
    ("if", "when"),
    ("timeout", "within"),
    ("name", "title"),
    ("text", "description"),
];

/// One file that is being read.
pub(super) struct Reader {
    pub source: Arc<SourceFile>,
    pub diagnostics: RefCell<Vec<Diagnostic>>,
}

impl Reader {
    pub fn report(&self, diagnostic: Diagnostic) {
        self.diagnostics.borrow_mut().push(diagnostic);
    }

    /// Grows with every fault.
    pub fn faults(&self) -> usize {
        self.diagnostics.borrow().len()
    }
}

/// The value of a key, or an item of its list.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub reader: &'a Reader,
    key: &'a Spanned<std::borrow::Cow<'a, str>>,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Value<'a> {
    pub fn span(self) -> Span {
        self.reader.source.span(self.value.span())
    }

    pub fn key(self) -> Located<String> {
        Located {
            value: self.key.get_ref().to_string(),
            span: self.reader.source.span(self.key.span()),
        }
    }

    fn locate<T>(self, value: T) -> Located<T> {
        Located { value, span: self.span() }
    }

    /// Notes that the value is not what its key takes.
    pub fn refuse<T>(self, wanted: &str, help: Option<String>) -> Option<T> {
        let error = Diagnostic::error(format!("`{}` must be {wanted}", self.key.get_ref()));
        self.reader.report(error.at(&self.span()).maybe_help(help));
        None
    }

    pub fn as_str(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn text(self) -> Option<Located<String>> {
        match self.value.get_ref() {
            DeValue::String(text) => Some(self.locate(text.to_string())),
            DeValue::Array(_) | DeValue::Table(_) => self.refuse("text", None),
            _ => self.refuse("text", Some(format!("put it in quotes: \"{}\"", self.span().text()))),
        }
    }

    pub fn string(self) -> Option<String> {
        self.text().map(|text| text.value)
    }

    /// Text that is not blank, without white space around it.
    pub fn name(self) -> Option<Located<String>> {
        match self.text()?.trim() {
            "" => self.refuse("text that is not empty", None),
            name => Some(self.locate(name.to_owned())),
        }
    }

    pub fn boolean(self) -> Option<bool> {
        self.value.get_ref().as_bool().or_else(|| self.refuse("`true` or `false`", None))
    }

    pub fn integer(self) -> Option<Located<i64>> {
        let integer = self.value.get_ref().as_integer();
        match integer
            .and_then(|integer| i64::from_str_radix(integer.as_str(), integer.radix()).ok())
        {
            Some(integer) => Some(self.locate(integer)),
            None => self.refuse("a whole number of up to 64 bits, without quotes", None),
        }
    }

    /// A number from 1 on.
    pub fn count<T: TryFrom<i64>>(self) -> Option<Located<T>> {
        match Some(self.integer()?.value)
            .filter(|&count| count > 0)
            .and_then(|count| count.try_into().ok())
        {
            Some(count) => Some(self.locate(count)),
            None => self.refuse("1 or more", None),
        }
    }

    pub fn duration(self) -> Option<Located<Duration>> {
        match self.as_str().and_then(|text| humantime::parse_duration(text.trim()).ok()) {
            Some(duration) => Some(self.locate(duration)),
            None => self.refuse(
                "a time with its unit",
                Some("write it as \"200ms\", \"1.5s\" or \"2min\"".into()),
            ),
        }
    }

    /// A condition; a number or a boolean needs no quotes.
    pub fn time_range(self) -> Option<Located<TimeRange>> {
        match self.as_str().unwrap_or_default().parse::<TimeRange>() {
            Ok(range) => Some(self.locate(range)),
            Err(error) => self.refuse("a range of times", Some(error.to_string())),
        }
    }

    pub fn condition(self, context: Context<'_>) -> Option<Condition> {
        let text = match self.value.get_ref() {
            DeValue::Integer(_) | DeValue::Float(_) | DeValue::Boolean(_) => {
                self.locate(self.span().text().to_owned())
            }
            DeValue::Array(_) => {
                return self.refuse("one condition", Some("join several with `&&`".into()));
            }
            _ => self.text()?,
        };
        Condition::parse(text, context).map_err(|error| self.reader.report(error)).ok()
    }

    /// The items of a list; anything else counts as a list of one.
    pub fn items(self) -> Vec<Self> {
        match self.value.get_ref() {
            DeValue::Array(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            _ => vec![self],
        }
    }

    /// Reads a table with `read`, then notes the keys that it did not ask for. `what` names the table: "a step".
    pub fn table<T>(
        self,
        what: &'static str,
        read: impl FnOnce(&mut Table<'a>) -> Option<T>,
    ) -> Option<T> {
        match self.value.get_ref() {
            DeValue::Table(entries) => {
                Table::read(self.reader, entries, self.value.span(), what, read)
            }
            _ => self.refuse(&format!("a table that describes {what}"), None),
        }
    }

    /// The values of a table whose keys the user chooses, in the order written.
    pub fn entries(self) -> Vec<Self> {
        let DeValue::Table(entries) = self.value.get_ref() else {
            return self
                .refuse("a table", Some("write it as { name = ... }".into()))
                .unwrap_or_default();
        };
        let mut entries: Vec<_> =
            entries.iter().map(|(key, value)| Self { key, value, ..self }).collect();
        entries.sort_by_key(|entry| entry.key.span().start);
        entries
    }
}

/// A table with fixed keys.
pub(super) struct Table<'a> {
    pub reader: &'a Reader,
    pub span: Span,
    what: &'static str,
    entries: &'a DeTable<'a>,
    asked: Vec<&'static str>,
    /// Keys that it lacks, each with the error for that.
    lacking: Vec<(&'static str, Diagnostic)>,
}

impl<'a> Table<'a> {
    /// `read` must ask for all keys before it gives up.
    pub fn read<T>(
        reader: &'a Reader,
        entries: &'a DeTable<'a>,
        bytes: Range<usize>,
        what: &'static str,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let span = reader.source.span(bytes);
        let mut table =
            Self { reader, span, what, entries, asked: Vec::new(), lacking: Vec::new() };
        let result = read(&mut table);
        table.finish();
        result
    }

    pub fn get(&mut self, key: &'static str) -> Option<Value<'a>> {
        if !self.asked.contains(&key) {
            self.asked.push(key);
        }
        self.entries.get_key_value(key).map(|(key, value)| Value {
            reader: self.reader,
            key,
            value,
        })
    }

    /// Whether it has that key, which does not thereby become one of its keys.
    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    pub fn require(&mut self, key: &'static str, help: &str) -> Option<Value<'a>> {
        let value = self.get(key);
        if value.is_none() {
            self.lacks(key, &format!("`{key}`"), help);
        }
        value
    }

    /// Notes that `key` is missing, unless it turns out to be misspelt.
    pub fn lacks(&mut self, key: &'static str, needs: &str, help: &str) {
        let error =
            Diagnostic::error(format!("{} needs {needs}", self.what)).at(&self.span).help(help);
        self.lacking.push((key, error));
    }

    pub fn string(&mut self, key: &'static str) -> Option<String> {
        self.get(key)?.string()
    }

    pub fn condition(&mut self, key: &'static str, context: Context<'_>) -> Option<Condition> {
        self.get(key)?.condition(context)
    }

    pub fn items(&mut self, key: &'static str) -> Vec<Value<'a>> {
        self.get(key).map(Value::items).unwrap_or_default()
    }

    pub fn entries(&mut self, key: &'static str) -> Vec<Value<'a>> {
        self.get(key).map(Value::entries).unwrap_or_default()
    }

    /// The tables of a list that could be read.
    pub fn tables<T>(
        &mut self,
        key: &'static str,
        what: &'static str,
        mut read: impl FnMut(&mut Self) -> Option<T>,
    ) -> Vec<T> {
        self.items(key).into_iter().filter_map(|item| item.table(what, &mut read)).collect()
    }

    /// As [`tables`](Self::tables), for a list that must not be empty.
    pub fn some_tables<T>(
        &mut self,
        key: &'static str,
        what: &'static str,
        read: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        if self.items(key).is_empty() {
            self.lacks(
                key,
                &format!("at least one `{key}`"),
                &format!("add {key} = [{{ in = \"function\" }}]"),
            );
        }
        Some(self.tables(key, what, read)).filter(|tables| !tables.is_empty())
    }

    fn finish(mut self) {
        for key in self.entries.keys().filter(|key| !self.asked.contains(&key.get_ref().as_ref())) {
            let name: &str = key.get_ref();
            let synonym =
                SYNONYMS.iter().find(|(other, own)| *other == name && self.asked.contains(own));
            let meant = synonym
                .map(|(_, own)| *own)
                .or_else(|| crate::nearest(name, self.asked.iter().copied()));
            self.lacking.retain(|(lacking, _)| Some(*lacking) != meant);
            let hint = match name {
                "queries" | "version" => {
                    Some(format!("`{name}` belongs at the top of the file, before any table"))
                }
                _ => meant.map(|meant| format!("did you mean `{meant}`?")),
            };
            let keys = format!("the keys here are {}", self.asked.join(", "));
            self.reader.report(
                Diagnostic::error(format!("unknown key `{name}` in {}", self.what))
                    .at(&self.reader.source.span(key.span()))
                    .help(hint.into_iter().chain([keys]).collect::<Vec<_>>().join("\n")),
            );
        }
        self.lacking.into_iter().for_each(|(_, error)| self.reader.report(error));
    }
}
