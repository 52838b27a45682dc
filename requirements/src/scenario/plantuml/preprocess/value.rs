//! The preprocessor's values, and its operators on them.

use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

use serde_json::Value as Json;

use super::Outcome;
use crate::Diagnostic;

#[derive(Clone, Debug)]
pub(super) enum Value {
    Number(i32),
    Text(String),
    /// An array or an object. PlantUML treats the other values of JSON as text.
    Json(Rc<Json>),
    /// The result of a function that is not worked out, such as `%date()`, with the call as written.
    Unknown(String),
}

impl Value {
    pub(super) fn of_json(json: Json) -> Self {
        match json {
            Json::String(text) => Self::Text(text),
            Json::Array(_) | Json::Object(_) => Self::Json(json.into()),
            other => Self::Text(other.to_string()),
        }
    }

    pub(super) fn truth(&self) -> Outcome<bool> {
        match self {
            Self::Number(number) => Ok(*number != 0),
            Self::Text(text) => Ok(!text.is_empty()),
            Self::Json(_) => Ok(true),
            Self::Unknown(text) => Err(unknown(text)),
        }
    }

    /// What `!foreach` goes through: the items of an array, or the keys of an object.
    pub(super) fn items(&self) -> Outcome<Vec<Self>> {
        match (self, self.json()) {
            (_, Some(Json::Array(items))) => Ok(items.iter().cloned().map(Self::of_json).collect()),
            (_, Some(Json::Object(members))) => {
                Ok(members.keys().cloned().map(Self::Text).collect())
            }
            (Self::Unknown(text), _) => Err(unknown(text)),
            _ => Err(Diagnostic::error(format!(
                "`{:.80}` is neither a JSON array nor an object",
                self.to_string()
            ))),
        }
    }

    pub(super) fn json(&self) -> Option<&Json> {
        if let Self::Json(json) = self { Some(json) } else { None }
    }

    /// How much it costs to copy.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Text(text) | Self::Unknown(text) => text.len(),
            Self::Number(_) | Self::Json(_) => 0,
        }
    }

    /// Numbers are 32 bits wide and wrap. On anything else, operators compare or join texts.
    pub(super) fn operate(&self, operator: &str, other: &Self) -> Outcome<Self> {
        let joined = || {
            format!("{self}{}{other}", if matches!(operator, "+" | "-") { "" } else { operator })
        };
        let order = || match (self, other) {
            (Self::Number(left), Self::Number(right)) => left.cmp(right),
            _ => self.to_string().cmp(&other.to_string()),
        };
        let compared = |wanted: fn(Ordering) -> bool| Self::from(wanted(order()));
        Ok(match (self, operator, other) {
            (Self::Unknown(_), ..) | (.., Self::Unknown(_)) => Self::Unknown(joined()),
            (_, "&&", _) => (self.truth()? && other.truth()?).into(),
            (_, "||", _) => (self.truth()? || other.truth()?).into(),
            (_, "==", _) => compared(Ordering::is_eq),
            (_, "!=", _) => compared(Ordering::is_ne),
            (_, "<", _) => compared(Ordering::is_lt),
            (_, "<=", _) => compared(Ordering::is_le),
            (_, ">", _) => compared(Ordering::is_gt),
            (_, ">=", _) => compared(Ordering::is_ge),
            (Self::Number(_), "/", Self::Number(0)) => {
                return Err(Diagnostic::error("this divides by zero"));
            }
            (Self::Number(left), _, Self::Number(right)) => Self::Number(match operator {
                "+" => left.wrapping_add(*right),
                "-" => left.wrapping_sub(*right),
                "*" => left.wrapping_mul(*right),
                _ => left.wrapping_div(*right),
            }),
            _ => Self::Text(joined()),
        })
    }
}

fn unknown(text: &str) -> Diagnostic {
    Diagnostic::error(format!("the value of `{text:.80}` is not known here"))
        .help("give the condition a fixed value, or expand the file with `plantuml -preproc`")
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Number(truth.into())
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Number(count.try_into().unwrap_or(i32::MAX))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(formatter, "{number}"),
            Self::Text(text) | Self::Unknown(text) => formatter.write_str(text),
            Self::Json(json) => write!(formatter, "{json}"),
        }
    }
}
