//! The built-in functions whose results depend on the diagram alone.

use serde_json::Value as Json;

use super::function::Arguments;
use super::value::Value;
use super::{LINE_COST, Outcome, Preprocessor};
use crate::Diagnostic;

#[rustfmt::skip]
pub(super) const NAMES: [&str; 41] = [
    "%and", "%backslash", "%boolval", "%breakline", "%call_user_func", "%chr", "%dec2hex", "%dirpath",
    "%dollar", "%eval", "%false", "%feature", "%file_exists", "%filename", "%filename_no_extension",
    "%function_exists", "%get_json_keys", "%get_variable_value", "%hex2dec", "%intval",
    "%invoke_procedure", "%json_key_exists", "%load_json", "%lower", "%mod", "%n", "%newline", "%not",
    "%or", "%percent", "%retrieve_procedure", "%set_variable_value", "%size", "%splitstr", "%string",
    "%strlen", "%strpos", "%substr", "%true", "%upper", "%variable_exists",
];

impl Preprocessor<'_> {
    /// `None` for a function that is not among [`NAMES`], or whose arguments are not all known.
    pub(super) fn builtin(
        &mut self,
        name: &str,
        mut arguments: Arguments,
    ) -> Outcome<Option<Value>> {
        let values = &arguments.positional;
        let texts: Vec<_> = values.iter().map(Value::to_string).collect();
        self.charge(texts.iter().map(String::len).sum())?;
        let texts: Vec<_> = texts.iter().map(String::as_str).collect();
        let file = |part: Option<&std::ffi::OsStr>| {
            Value::Text(part.unwrap_or_default().to_string_lossy().into())
        };
        Ok(Some(match (name, &texts[..]) {
            ("%call_user_func" | "%invoke_procedure" | "%retrieve_procedure", [function, ..]) => {
                arguments.positional.remove(0);
                let result = self.invoke(function, &arguments)?;
                match name {
                    "%retrieve_procedure" => Value::Text(result.to_string().replace('\n', "\\n")),
                    _ => result,
                }
            }
            ("%set_variable_value", [variable, _]) => {
                self.set(variable, values[1].clone(), Some("global"));
                "".into()
            }
            _ if !NAMES.contains(&name)
                || values.iter().any(|it| matches!(it, Value::Unknown(_))) =>
            {
                return Ok(None);
            }
            ("%get_variable_value", [variable]) => {
                self.variable(variable).cloned().unwrap_or("".into())
            }
            ("%variable_exists", [variable]) => self.variable(variable).is_some().into(),
            ("%function_exists", [function]) => self.is_function(function).into(),
            ("%eval", [expression]) => self.evaluate(expression)?,
            ("%filename", []) => file(self.path.file_name()),
            ("%filename_no_extension", []) => file(self.path.file_stem()),
            ("%dirpath", []) => file(Some(
                std::path::absolute(self.path).unwrap_or_default().with_file_name("").as_os_str(),
            )),
            ("%file_exists", [path]) => self.path.with_file_name(path).exists().into(),
            ("%load_json", [path, ..]) if path.starts_with('<') || path.contains("://") => {
                return Ok(None);
            }
            ("%load_json", [path, ..]) => {
                let file = self.files.included(&self.path.with_file_name(path))?;
                self.evaluate(file.text().trim_start_matches('\u{feff}'))
                    .and_then(|json| self.charge(file.text().len()).map(|()| json))?
            }
            ("%splitstr", [text, separators]) => {
                let parts = text.split(|c| separators.contains(c)).filter(|part| !part.is_empty());
                self.charge(text.len() * separators.len() + parts.clone().count() * LINE_COST)?;
                Value::of_json(parts.collect())
            }
            _ => pure(name, values, &texts).ok_or_else(|| {
                Diagnostic::error(format!("`{name}` does not take these arguments"))
            })?,
        }))
    }
}

/// `texts` are the same arguments as `values`.
fn pure(name: &str, values: &[Value], texts: &[&str]) -> Option<Value> {
    let truths = || values.iter().map(|value| value.truth().unwrap_or_default());
    let object = || values.first()?.json()?.as_object();
    Some(match (name, texts) {
        ("%true", []) => true.into(),
        ("%false", []) => false.into(),
        ("%not", [_]) => (!truths().next()?).into(),
        ("%and", _) => truths().all(|truth| truth).into(),
        ("%or", _) => truths().any(|truth| truth).into(),
        ("%feature", [feature]) => matches!(*feature, "style" | "theme").into(),
        ("%n" | "%newline", []) => "\\n".into(),
        ("%breakline", []) => "\n".into(),
        ("%backslash", []) => "\\".into(),
        ("%dollar", []) => "$".into(),
        ("%percent", []) => "%".into(),
        ("%string", [text]) => (*text).into(),
        ("%upper", [text]) => Value::Text(text.to_uppercase()),
        ("%lower", [text]) => Value::Text(text.to_lowercase()),
        ("%chr", [code]) => Value::Text(char::from_u32(code.parse().ok()?)?.into()),
        ("%intval", [text]) => Value::Number(text.parse().ok()?),
        ("%boolval", [text]) => (*text == "1" || text.eq_ignore_ascii_case("true")).into(),
        ("%dec2hex", [number]) => Value::Text(format!("{:x}", number.parse::<i32>().ok()?)),
        ("%hex2dec", [text]) => Value::Number(i32::from_str_radix(text, 16).ok()?),
        ("%mod", [left, right]) => {
            Value::Number(left.parse::<i32>().ok()?.checked_rem(right.parse().ok()?)?)
        }
        ("%strpos", [text, part]) => {
            text.find(part).map_or(Value::Number(-1), |at| text[..at].chars().count().into())
        }
        ("%substr", [text, start, length @ ..]) => {
            let length = length.first().map_or(Ok(usize::MAX), |length| length.parse()).ok()?;
            Value::Text(text.chars().skip(start.parse().ok()?).take(length).collect())
        }
        ("%size", [_]) if values[0].json().is_some() => values[0].items().ok()?.len().into(),
        ("%size" | "%strlen", [text]) => text.chars().count().into(),
        ("%get_json_keys", [_]) => Value::of_json(Json::from_iter(object()?.keys().cloned())),
        ("%json_key_exists", [_, key]) => object().is_some_and(|it| it.contains_key(*key)).into(),
        _ => return None,
    })
}
