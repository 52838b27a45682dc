//! The `needs.json` that Sphinx-Needs writes.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::error::{ImportError, place};
use super::relation::Relations;
use super::rich::Prose;
use super::text::{self, one_line};
use super::{Import, Item, Options};

/// What the text is called now, and before version 3.
const TEXTS: [&str; 2] = ["content", "description"];

type Object = Map<String, Value>;

#[derive(Deserialize)]
struct File<V> {
    #[serde(default)]
    current_version: Value,
    versions: V,
}

/// Whether a JSON file is one of these, rather than a saved run.
pub fn is_needs(path: &Path) -> bool {
    let has_versions = |text: String| serde_json::from_str::<File<IgnoredAny>>(&text).is_ok();
    path.ends_with("needs.json") || text::read(path, None).is_ok_and(has_versions)
}

pub(super) fn read(import: &mut Import, options: &Options) -> Result<(), ImportError> {
    let path = import.path.clone();
    let file: File<Object> = serde_json::from_str(&text::read(&path, options.encoding.as_deref())?)
        .map_err(|error| {
            let place = place(&path, error.line());
            match error.classify() {
                serde_json::error::Category::Eof => ImportError::Malformed {
                    place,
                    reason: "the file is truncated: it ends in the middle of a value".into(),
                },
                serde_json::error::Category::Data => ImportError::WrongFormat {
                    path: path.clone(),
                    found: "it is JSON without the `versions` of a needs.json".into(),
                },
                _ => ImportError::Malformed { place, reason: format!("malformed JSON: {error}") },
            }
        })?;
    let version = current(&file).ok_or_else(|| ImportError::WrongFormat {
        path: path.clone(),
        found: format!(
            "its `current_version` is none of its versions: [{}]",
            Vec::from_iter(file.versions.keys().map(String::as_str)).join(", ")
        ),
    })?;
    let needs = version["needs"].as_object().ok_or_else(|| ImportError::WrongFormat {
        path: path.clone(),
        found: "its current version has no `needs`".into(),
    })?;
    let asked = Vec::from_iter(options.text_attributes.iter().map(String::as_str));
    let texts = if asked.is_empty() { &TEXTS[..] } else { &asked };
    let mut relations = Relations::new(options);
    for (key, need) in needs {
        let malformed = || ImportError::Malformed {
            place: place(&path, 0),
            reason: format!("the need `{key}` is not an object"),
        };
        let need = need.as_object().ok_or_else(malformed)?;
        let field = |names: &[&str]| {
            names
                .iter()
                .filter_map(|name| need.get(*name)?.as_str())
                .map(Prose::plain)
                .find(|it| it.has_words)
        };
        let id = field(&["id"]).map_or_else(|| one_line(key), |id| id.text);
        if id.is_empty() {
            let reason = "a need has no id".to_owned();
            return Err(ImportError::Malformed { place: place(&path, 0), reason });
        }
        for (name, targets) in need.iter().filter(|(name, _)| is_link(name, need, version)) {
            for target in targets.as_array().into_iter().flatten().filter_map(Value::as_str) {
                relations.add(name, &id, &whole_need(target, needs));
            }
        }
        import.items.push(Item {
            context: field(&["docname"]).unwrap_or_default().text,
            kind: field(&["type"]).unwrap_or_default().text,
            ..Item::named(&id, field(&["full_title", "title"]), &field(texts).unwrap_or_default())
        });
    }
    if let Some(name) =
        asked.iter().find(|name| needs.values().all(|need| need.get(name).is_none()))
    {
        let attributes = needs
            .values()
            .take(1)
            .filter_map(Value::as_object)
            .flat_map(Object::keys)
            .cloned()
            .collect();
        return Err(ImportError::NoText {
            path,
            reason: format!("no need has the field `{name}`"),
            attributes,
        });
    }
    relations.apply(&mut import.items, &mut import.notes);
    Ok(())
}

fn current(file: &File<Object>) -> Option<&Value> {
    let name = file
        .current_version
        .as_str()
        .map_or_else(|| file.current_version.to_string(), str::to_owned);
    file.versions.get(&name).or(file.versions.values().next().filter(|_| file.versions.len() == 1))
}

/// Newer files say which fields are links. In older ones, each has a field for its way back.
fn is_link(name: &str, need: &Object, version: &Value) -> bool {
    match version["needs_schema"]["properties"][name]["field_type"].as_str() {
        Some(kind) => kind == "links",
        None => {
            name == "links" || name == "parent_needs" || need.contains_key(&format!("{name}_back"))
        }
    }
}

/// A link may have a condition in brackets, and may lead to a part of a need: `REQ_1.start[status == "open"]`.
fn whole_need(target: &str, needs: &Object) -> String {
    let target = target.split('[').next().unwrap_or_default().trim();
    let whole = target
        .rsplit_once('.')
        .map(|(whole, _)| whole)
        .filter(|whole| !needs.contains_key(target) && needs.contains_key(*whole));
    one_line(whole.unwrap_or(target))
}
