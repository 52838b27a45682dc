//! The JSON Schema of requirement files, for editors.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::{Formula, Node, RequirementFile};
use crate::Located;
use crate::condition::Condition;

pub(super) type Map<T> = std::collections::BTreeMap<String, T>;

/// A text, or a list of them.
pub(super) struct OneOrMany;

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes keys")]
pub(super) struct CodeOrWrites {
    #[schemars(flatten)]
    code: Node,
    /// A place such as "motor.duty", in place of `in`. Each write of it enters and leaves the node.
    writes: Option<String>,
    /// The code on entering which the place is worked out, and its watching begins.
    since: Option<Node>,
    /// The code on entering which the watching of an object in its scope ends.
    until: Option<Node>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes keys")]
pub(super) struct CodeOrData {
    #[schemars(flatten)]
    others: CodeOrWrites,
    /// An interval such as "1ms", in place of `in`. `pre` is judged that often, with no stop of the target.
    sample: Option<String>,
}

/// The schema as JSON text. It is of draft 7, the newest that TOML editors agree on.
pub fn json_schema() -> String {
    let generator =
        SchemaSettings::draft07().with_transform(RecursiveTransform(remove_null)).into_generator();
    format!("{:#}\n", generator.into_root_schema_for::<RequirementFile>().as_value())
}

/// TOML has no null: an optional key is left out.
fn remove_null(schema: &mut Schema) {
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|each| each != "null");
        if let [only] = types.as_slice() {
            let only = only.clone();
            schema.insert("type".into(), only);
        }
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
    }
}

macro_rules! inline_schema {
    ($type:ty, $schema:tt) => {
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

inline_schema!(Located<String>, { "type": "string" });
inline_schema!(Located<usize>, { "type": "integer" });
inline_schema!(Condition, { "type": ["string", "number", "boolean"] });
inline_schema!(OneOrMany, { "type": ["string", "array"], "items": { "type": "string" } });
inline_schema!(Formula, {
    "type": "object",
    "properties": {
        "holds": { "type": "string", "description": "A pattern, such as \"notify responds to request\"." },
        "ltl": { "type": "string", "description": "LTL on finite traces, such as \"G (request -> F notify)\"." },
    },
    "oneOf": [{ "required": ["holds"] }, { "required": ["ltl"] }],
});

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::load_text;

    /// The loader is written by hand, so this keeps it and the schema to the same keys.
    #[test]
    fn the_schema_and_the_loader_know_the_same_keys() {
        let schema: Value = serde_json::from_str(&json_schema()).unwrap();
        for (definition, table) in [
            ("", ""),
            ("Event", "[event.e]"),
            ("Stub", "[stub]"),
            ("Requirement", "[requirement]"),
            ("Origin", "[requirement.source]"),
            ("Suspect", "[requirement.suspect]"),
            ("Steps", "[requirement.verification]"),
            ("Step", "[requirement.verification.step]"),
            ("Contract", "[requirement.contract]"),
            ("Protocol", "[requirement.protocol]"),
            ("ProtocolVariable", "[requirement.protocol.vars.v]"),
            ("Transition", "[requirement.protocol.transition]"),
            ("Mock", "[requirement.mock]"),
            ("Call", "[requirement.mock.call]"),
            ("Property", "[requirement.property]"),
            ("Scenario", "[requirement.scenario]"),
        ] {
            let object = schema["definitions"].get(definition).unwrap_or(&schema);
            assert_eq!(object["additionalProperties"], false, "{definition}");
            let in_schema: BTreeSet<_> =
                object["properties"].as_object().unwrap().keys().map(String::as_str).collect();
            let diagnostics = load_text("t", &format!("{table}\nzzz = 1")).diagnostics;
            let keys = diagnostics
                .iter()
                .find_map(|each| each.help.as_ref()?.strip_prefix("the keys here are "));
            assert_eq!(in_schema, keys.unwrap().split(", ").collect(), "{definition}");
        }
    }
}
