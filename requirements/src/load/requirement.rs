//! A file's top level, its requirements and its events.

use std::cell::RefCell;
use std::sync::Arc;

use toml::de::DeTable;

use super::node::has_result;
use super::table::{Reader, Table, Value};
use super::{data, interface, steps};
use crate::condition::{Context, Definitions};
use crate::model::{Event, Formula, On, Property, Requirement, RequirementFile, Scenario};
use crate::report::{Origin, Suspect};
use crate::{Diagnostic, Located, SourceFile};

const VERSION: i64 = 1;
/// Past this many, syntax errors say only that the file is not TOML.
const MAX_SYNTAX_ERRORS: usize = 10;

pub(super) fn file(
    source: &Arc<SourceFile>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<RequirementFile> {
    let (document, errors) = DeTable::parse_recoverable(source.text());
    if !errors.is_empty() {
        let mut errors: Vec<_> = errors
            .iter()
            .take(10 * MAX_SYNTAX_ERRORS)
            .map(|error| syntax_error(source, error))
            .collect();
        errors.sort_by_key(|error| error.place.as_ref().map(|place| place.line));
        errors.dedup_by_key(|error| error.place.as_ref().map(|place| place.line));
        diagnostics.extend(errors.into_iter().take(MAX_SYNTAX_ERRORS));
        return None;
    }
    let reader = Reader { source: Arc::clone(source), diagnostics: RefCell::default() };
    let file = top_level(&reader, document.get_ref());
    diagnostics.extend(reader.diagnostics.take());
    file
}

fn syntax_error(source: &Arc<SourceFile>, error: &toml::de::Error) -> Diagnostic {
    let span = source.span(error.span().unwrap_or_default());
    let [before, fault, after] = span.first_line();
    let line = [before, fault, after].concat();
    let help = if error.message().contains("duplicate key") {
        Some(
            "each key may stand once in a table; a further item of a list begins with [[two brackets]]",
        )
    } else if line.contains(['“', '”', '‘', '’']) {
        Some("use straight quotes")
    } else if let Some(help) = crate::diagnostic::left_by_pasting(&line) {
        Some(help)
    } else if before.matches('"').count() >= 2 || error.message().contains("escape") {
        Some("text that holds \" or \\ is easiest in single quotes: pre = 'name == \"ada\"'")
    } else {
        None
    };
    Diagnostic::error(format!("this is not valid TOML: {}", error.message()))
        .at(&span)
        .maybe_help(help.map(Into::into))
}

fn top_level<'a>(reader: &'a Reader, document: &'a DeTable<'a>) -> Option<RequirementFile> {
    Table::read(reader, document, 0..0, "a requirement file", |table| {
        let version = table.get("version").and_then(Value::integer);
        if let Some(version) = version.as_ref().filter(|version| version.value != VERSION) {
            let message = format!(
                "this release reads version {VERSION} of the format, not {}",
                version.value
            );
            reader.report(
                Diagnostic::error(message)
                    .at(&version.span)
                    .help("update reqprobe, or write `version = 1`"),
            );
        }
        let queries: Vec<_> = table.items("queries").into_iter().filter_map(Value::name).collect();
        let query_names: Vec<_> = queries.iter().map(|query| query.value.clone()).collect();
        let defined = table.entries("define").into_iter();
        let defined = defined.filter_map(|entry| Some((entry.key(), entry.text()?))).collect();
        let definitions =
            Definitions::new(defined, &query_names, &mut reader.diagnostics.borrow_mut());
        let context = Context {
            queries: &query_names,
            definitions: Some(&definitions),
            variables: &["calls".to_owned()],
            ..Context::default()
        };
        Some(RequirementFile {
            source: Arc::clone(&reader.source),
            version: version.and_then(|version| version.value.try_into().ok()),
            queries,
            events: table
                .entries("event")
                .into_iter()
                .filter_map(|entry| event(entry, context))
                .collect(),
            stubs: table.tables("stub", "a stub", |table| interface::stub(table, context)),
            requirements: (table.items("requirement").into_iter())
                .filter_map(|item| with_its_faults(item, context))
                .collect(),
            definitions,
        })
    })
}

fn with_its_faults(item: Value<'_>, context: Context<'_>) -> Option<Requirement> {
    let known = item.reader.faults();
    let requirement = item.table("a requirement", |table| Some(requirement(table, context)))?;
    Some(Requirement { faults: item.reader.diagnostics.borrow()[known..].to_vec(), ..requirement })
}

fn requirement(table: &mut Table<'_>, context: Context<'_>) -> Requirement {
    let id = table.require("id", "add one, such as id = \"AUTH-1\"").and_then(Value::name);
    Requirement {
        id: id.unwrap_or_else(|| Located { value: String::new(), span: table.span.clone() }),
        faults: Vec::new(),
        title: table.get("title").and_then(Value::text),
        description: table.get("description").and_then(Value::text),
        parents: table.items("parents").into_iter().filter_map(Value::name).collect(),
        source: table.get("source").and_then(origin),
        suspect: table.get("suspect").and_then(suspect),
        verifications: table
            .tables("verification", "a verification", |table| steps::steps(table, context)),
        contracts: table.tables("contract", "a contract", |table| steps::contract(table, context)),
        protocols: table
            .tables("protocol", "a protocol", |table| interface::protocol(table, context)),
        mocks: table.tables("mock", "a mock", |table| interface::mock(table, context)),
        properties: table.tables("property", "a property", property),
        scenarios: table.tables("scenario", "a scenario", scenario),
    }
}

fn origin(value: Value<'_>) -> Option<Origin> {
    if value.as_str().is_some() {
        return value.refuse(
            "a table",
            Some(format!("write source = {{ document = {} }}", value.span().text())),
        );
    }
    value.table("a source", |table| {
        let [document, element, fingerprint] =
            ["document", "element", "fingerprint"].map(|key| table.string(key));
        let parents = table.items("parents").into_iter().filter_map(Value::string).collect();
        Some(Origin { document, element, fingerprint, parents })
    })
}

fn suspect(value: Value<'_>) -> Option<Suspect> {
    value.table("a suspect mark", |table| {
        let [reason, title, description] =
            ["reason", "title", "description"].map(|key| table.string(key));
        Some(Suspect { reason: reason.unwrap_or_default(), title, description })
    })
}

fn event(entry: Value<'_>, context: Context<'_>) -> Option<Event> {
    entry.table("an event", |table| {
        let node = match table.get("on").filter(|on| on.as_str() == Some("reset")) {
            Some(on) => data::reset(table, on),
            None => data::code_or_writes(table, context),
        };
        let is_leave = table.get("on").and_then(Value::as_str) == Some("leave");
        let result = is_leave && !table.has("writes") && has_result(table);
        let when = data::on_entering(table, "when", Context { result, ..context });
        let per = steps::per(table, context);
        let on = table.get("on").and_then(|on| match on.as_str() {
            Some("enter") => Some(On::Enter),
            Some("leave") => Some(On::Leave),
            Some("reset") => Some(On::Reset),
            _ => on.refuse("\"enter\", \"leave\" or \"reset\"", None),
        });
        Some(Event { name: entry.key(), node: node?, when, per, on: on.unwrap_or_default() })
    })
}

fn property(table: &mut Table<'_>) -> Option<Property> {
    let name = table.string("name");
    let formula = match (table.get("holds"), table.get("ltl")) {
        (Some(holds), None) => holds.text().map(Formula::Holds),
        (None, Some(ltl)) => ltl.text().map(Formula::Ltl),
        (Some(_), Some(ltl)) => {
            let error = Diagnostic::error("a property has either `holds` or `ltl`, not both")
                .at(&ltl.key().span);
            table.reader.report(error.help("make two properties of it"));
            None
        }
        (None, None) => {
            table.lacks(
                "holds",
                "`holds` or `ltl`",
                "add one, such as holds = \"notify responds to request\"",
            );
            None
        }
    };
    let within = table.get("within").and_then(Value::duration);
    Some(Property { span: table.span.clone(), name, formula: formula?, within })
}

fn scenario(table: &mut Table<'_>) -> Option<Scenario> {
    let name = table.string("name");
    let diagram = table
        .require("diagram", "name a PlantUML file: diagram = \"capture.puml\"")
        .and_then(Value::name);
    let holds = table.items("holds").into_iter().filter_map(Value::text).collect();
    Some(Scenario { span: table.span.clone(), name, diagram: diagram?, holds })
}
