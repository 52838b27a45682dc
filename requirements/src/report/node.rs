//! A node, in the words of its requirement file.

use serde::{Deserialize, Serialize};

/// The keys that name a node, as written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeText {
    /// `in`
    #[serde(rename = "in", skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// `at`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    /// `nth`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nth: Option<usize>,
    /// `file`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// `line`, as `login.c:42`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
    /// `module`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// `writes`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writes: Option<String>,
    /// `since`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Box<NodeText>>,
    /// `until`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Box<NodeText>>,
    /// `sample`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<String>,
    /// Whether it is `on = "reset"`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reset: bool,
}

impl std::fmt::Display for NodeText {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.writes, &self.sample) {
            (Some(place), _) => return write!(formatter, "a write of {place}"),
            (_, Some(interval)) => return write!(formatter, "a sample every {interval}"),
            _ if self.reset => return formatter.write_str("a reset"),
            _ => {}
        }
        if let Some(at) = &self.at {
            write!(formatter, "`{}`", at.split_whitespace().collect::<Vec<_>>().join(" "))?;
            if let Some(nth) = self.nth {
                write!(formatter, " #{nth}")?;
            }
            formatter.write_str(" in ")?;
        }
        formatter
            .write_str(self.function.as_ref().or(self.line.as_ref()).map_or("?", String::as_str))
    }
}
