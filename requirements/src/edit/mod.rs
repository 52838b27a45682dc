//! Changes to requirement files that keep their comments and layout.
//!
//! Each function takes a file's text and gives the new text, having made sure that it brings no new error.

mod scenario;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::de::{DeTable, DeValue};
use toml_edit::{Array, ArrayOfTables, InlineTable, Item, Table, TableLike, Value};

use crate::import::Editor;
use crate::report::{ConditionText, NodeText};
use crate::{Diagnostic, Place, SourceFile, load_text};

pub use scenario::add_scenario_property;

/// A step to be written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewStep {
    /// Its code.
    pub node: NodeText,
    /// Its other keys, such as `pre` and `post`. Those with a blank text are left out.
    pub conditions: Vec<ConditionText>,
}

/// Adds `step` to the requirement `id`: at the end of its list of steps of index `list`, or as a new list.
///
/// It is written in the style of its neighbours, inline or as a table.
pub fn add_step(
    path: &Path,
    text: &str,
    id: &str,
    list: Option<usize>,
    step: &NewStep,
) -> Result<String, Diagnostic> {
    let missing = |what: String| Diagnostic::error(format!("the file has no {what}")).in_file(path);
    let mut editor = Editor::parse(path, text)?;
    let has_id = |each: &&mut Item| {
        each.get("id").and_then(Item::as_str).is_some_and(|own| own.trim() == id)
    };
    let requirement = editor.document.get_mut("requirement").and_then(|all| {
        let index = (0..length(all)).find(|&index| member(all, index).filter(has_id).is_some())?;
        member(all, index)
    });
    let requirement = requirement.ok_or_else(|| missing(format!("requirement `{id}`")))?;

    let step = table_of(step);
    match list {
        None => {
            let steps = Item::ArrayOfTables([step].into_iter().collect());
            append(requirement, "verification", [("step", steps)].into_iter().collect());
        }
        Some(index) => {
            let list = requirement.get_mut("verification").and_then(|all| member(all, index));
            append(
                list.ok_or_else(|| missing(format!("list of steps {} in `{id}`", index + 1)))?,
                "step",
                step,
            );
        }
    }
    no_worse(path, text, editor.finish(""))
}

/// `step` as a table of its own, to be pasted below a `[[requirement.verification]]`.
pub fn step_text(step: &NewStep) -> String {
    format!("[[requirement.verification.step]]\n{}", table_of(step))
}

fn table_of(step: &NewStep) -> Table {
    let conditions = step.conditions.iter().filter(|each| !each.text.trim().is_empty());
    let node = keys(&step.node).into_iter().filter_map(|(key, value)| Some((key, value?)));
    node.chain(conditions.map(|each| (each.label.as_str(), each.text.trim().into()))).collect()
}

/// Makes the node that reports give as `written` name `node` instead. Its conditions stay.
pub fn relink(
    path: &Path,
    text: &str,
    written: &Place,
    node: &NodeText,
) -> Result<String, Diagnostic> {
    let mut editor = Editor::parse(path, text)?;
    let source = SourceFile::new(path, text);
    let is_there = |offset: usize| {
        let place = source.span(offset..offset).place();
        (place.line, place.column) == (written.line, written.column)
    };
    let root = DeTable::parse(text).ok().map(|root| DeValue::Table(root.into_inner()));
    let item = root.and_then(|root| route(&root, &is_there)).and_then(|route| {
        route.iter().rev().try_fold(editor.document.as_item_mut(), |item, turn| match turn {
            Turn::Key(key) => item.get_mut(key),
            Turn::Index(index) => item.get_mut(index),
        })
    });
    let Some(item) = item else {
        return Err(Diagnostic::error("no node is written here")
            .at_place(written.clone())
            .help("the file has changed: load it again"));
    };
    if let Some(table) = item.as_table_like_mut() {
        let mut layout_changed = false;
        keys(node).into_iter().for_each(|(key, value)| layout_changed |= set(table, key, value));
        if layout_changed {
            put_node_first(item);
        }
    }
    no_worse(path, text, editor.finish(""))
}

fn keys(node: &NodeText) -> [(&'static str, Option<Value>); 7] {
    let text = |text: &Option<String>| text.as_ref().map(Value::from);
    [
        ("in", text(&node.function)),
        ("writes", text(&node.writes)),
        ("at", text(&node.at)),
        ("nth", node.nth.and_then(|nth| i64::try_from(nth).ok()).map(Value::from)),
        ("file", text(&node.file)),
        ("line", text(&node.line)),
        ("module", text(&node.module)),
    ]
}

/// Sets or removes a key, and tells whether the table's keys changed.
fn set(table: &mut dyn TableLike, key: &str, value: Option<Value>) -> bool {
    match (table.get_mut(key).and_then(Item::as_value_mut), value) {
        (Some(old), Some(new)) if old.as_str().is_some() && old.as_str() == new.as_str() => false,
        (Some(old), Some(mut new)) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
            false
        }
        (None, Some(new)) => table.insert(key, new.into()).is_none(),
        (_, None) => table.remove(key).is_some(),
    }
}

fn put_node_first(item: &mut Item) {
    let order = keys(&NodeText::default()).map(|(key, _)| key);
    let rank = |key: &str| order.iter().position(|own| *own == key).unwrap_or(order.len());
    match item {
        Item::Table(table) => {
            table.sort_values_by(|left, _, right, _| rank(left).cmp(&rank(right)))
        }
        Item::Value(Value::InlineTable(table)) => {
            table.sort_values_by(|left, _, right, _| rank(left).cmp(&rank(right)));
            // Spacing depends on position, but comments must stay.
            if !table.to_string().trim().contains('\n') {
                table.fmt();
            }
        }
        _ => {}
    }
}

enum Turn {
    Key(String),
    Index(usize),
}

/// The way to the table whose `in` or `line` begins where `is_there` says, last turn first.
fn route(value: &DeValue<'_>, is_there: &dyn Fn(usize) -> bool) -> Option<Vec<Turn>> {
    let through = |turn, value: &toml::Spanned<DeValue<'_>>| {
        route(value.get_ref(), is_there).map(|route| route.into_iter().chain([turn]).collect())
    };
    match value {
        DeValue::Array(items) => {
            items.iter().enumerate().find_map(|(index, item)| through(Turn::Index(index), item))
        }
        DeValue::Table(table) => {
            let anchor =
                table.get("in").or(table.get("line")).filter(|anchor| anchor.get_ref().is_str());
            if anchor.is_some_and(|anchor| is_there(anchor.span().start)) {
                return Some(Vec::new());
            }
            table
                .iter()
                .find_map(|(key, value)| through(Turn::Key(key.get_ref().to_string()), value))
        }
        _ => None,
    }
}

/// As in loading, a table counts as a list of one.
fn length(list: &Item) -> usize {
    list.as_array_of_tables()
        .map(ArrayOfTables::len)
        .or(list.as_array().map(Array::len))
        .unwrap_or(1)
}

fn member(list: &mut Item, index: usize) -> Option<&mut Item> {
    if list.is_table_like() {
        (index == 0).then_some(list)
    } else {
        list.get_mut(index).filter(|item| item.is_table_like())
    }
}

/// Adds `table` to the list that `holder` has under `key`.
fn append(holder: &mut Item, key: &str, table: Table) {
    let empty = if holder.is_table() {
        Item::ArrayOfTables(ArrayOfTables::new())
    } else {
        Array::new().into()
    };
    let Some(list) = holder.as_table_like_mut().map(|holder| holder.entry(key).or_insert(empty))
    else {
        return;
    };
    *list = match std::mem::take(list) {
        Item::Table(mut only) => {
            // An item of a list needs its header, and is not written at all without one.
            only.set_dotted(false);
            only.set_implicit(false);
            Item::ArrayOfTables([only].into_iter().collect())
        }
        Item::Value(Value::InlineTable(mut only)) => {
            only.set_dotted(false);
            Array::from_iter([only]).into()
        }
        other => other,
    };
    match list {
        Item::ArrayOfTables(tables) => tables.push(table),
        Item::Value(Value::Array(items)) => push_inline(items, table.into_inline_table()),
        _ => {}
    }
}

/// Adds `table` on a line of its own if the item before it has one.
fn push_inline(items: &mut Array, table: InlineTable) {
    let text = |raw: Option<&toml_edit::RawString>| {
        raw.and_then(|raw| raw.as_str()).unwrap_or_default().to_owned()
    };
    let Some(last) = items.iter_mut().last() else { return items.push(table) };
    let before = text(last.decor().prefix());
    // What follows the last item: perhaps a comment on it, then the space before the bracket.
    let after = text(last.decor().suffix());
    last.decor_mut().set_suffix("");
    let after = after + &text(Some(items.trailing()));
    let (comments, closing) = after.split_at(after.rfind('\n').unwrap_or(0));
    let space = match before.rfind('\n') {
        Some(line_start) => &before[line_start..],
        None if comments.is_empty() => " ",
        None => "\n  ",
    };
    items.push_formatted(Value::from(table).decorated(format!("{comments}{space}"), ""));
    items.set_trailing(closing);
}

fn no_worse(path: &Path, old: &str, new: String) -> Result<String, Diagnostic> {
    let errors = |text| load_text(path, text).diagnostics.into_iter().filter(Diagnostic::is_error);
    let mut known: Vec<_> = errors(old).map(|error| error.message).collect();
    for error in errors(&new) {
        match known.iter().position(|message| *message == error.message) {
            Some(index) => drop(known.swap_remove(index)),
            None => return Err(error),
        }
    }
    Ok(new)
}
