use std::path::Path;

use toml_edit::{Array, Item, Table, value};

use super::{append, length, member, no_worse};
use crate::import::{Editor, relative};
use crate::model::Scenario;
use crate::scenario::Plan;
use crate::{Diagnostic, load_text};

/// Adds `property` to the `holds` of the first scenario that has `diagram`. If none has, it adds a
/// requirement with this `title`.
pub fn add_scenario_property(
    path: &Path,
    text: &str,
    diagram: &Path,
    property: &str,
    title: &str,
) -> Result<String, Diagnostic> {
    let written = |diagram: &Path| relative(diagram, &path.with_file_name("").join("."));
    let wanted = written(diagram);
    let old = load_text(path, text);
    if let Some(error) = old.diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
        return Err(error.clone());
    }
    let found = old.requirements().enumerate().find_map(|(at, (file, requirement))| {
        let has_it = |scenario: &Scenario| written(&file.resolve(&*scenario.diagram)) == wanted;
        Some((at, requirement.scenarios.iter().position(has_it)?))
    });
    let mut editor = Editor::parse(path, text)?;
    let root = editor.document.as_item_mut();
    if let Some((requirement, scenario)) = found {
        let requirement = root.get_mut("requirement").and_then(|all| member(all, requirement));
        let scenarios = requirement.and_then(|requirement| requirement.get_mut("scenario"));
        let scenario = scenarios.and_then(|all| member(all, scenario)?.as_table_like_mut());
        if let Some(scenario) = scenario {
            add_once(scenario.entry("holds").or_insert(value(Array::new())), property);
        }
    } else {
        let stem = diagram.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let is_free = |id: &String| old.requirements().all(|(_, other)| *other.id != *id);
        let id = (1..).map(|number| format!("{stem}-{number}")).find(is_free).unwrap_or(stem);
        let mut requirement =
            Item::Table(Table::from_iter([("id", id.as_str()), ("title", title)]));
        let diagram = value(&wanted);
        let scenario = [("diagram", diagram), ("holds", value(Array::from_iter([property])))];
        append(&mut requirement, "scenario", Table::from_iter(scenario));
        append(root, "requirement", requirement.into_table().unwrap_or_default());
    }
    let new = no_worse(path, text, editor.finish(""))?;
    // A new scenario must find its messages among the file's events, if the file has any.
    let loaded = load_text(path, &new);
    let added = loaded.requirements().last().filter(|_| found.is_none());
    let plan = added.and_then(|(file, added)| Some(Plan::new(file, added.scenarios.first()?)));
    plan.and_then(|plan| plan.err()?.into_iter().next()).map_or(Ok(new), Err)
}

fn add_once(holds: &mut Item, property: &str) {
    if let Some(only) = holds.as_str() {
        *holds = value(Array::from_iter([only]));
    }
    let count = length(holds);
    if (0..count).all(|at| holds.get(at).and_then(Item::as_str) != Some(property))
        && let Some(list) = holds.as_array_mut()
    {
        list.push(property);
    }
}
