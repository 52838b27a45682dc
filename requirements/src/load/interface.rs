//! Protocols, mocks and stubs.

use std::ops::RangeInclusive;

use super::data;
use super::node::{names_function, node};
use super::steps::{per, variable_name};
use super::table::{Table, Value};
use crate::condition::{Condition, Context};
use crate::model::{
    Assignment, Binding, Call, Mock, Protocol, ProtocolVariable, States, Stub, Transition,
};
use crate::{Diagnostic, Located, did_you_mean};

pub(super) fn protocol(table: &mut Table<'_>, context: Context<'_>) -> Option<Protocol> {
    let faults = table.reader.faults();
    let name = table.string("name");
    let entries = table.entries("vars");
    let declared: Vec<_> = entries.iter().map(|entry| entry.key().value).collect();
    let variables: Vec<_> = entries.into_iter().filter_map(variable).collect();
    let own = [&["state".to_owned()], declared.as_slice()].concat();
    let invariants = table.items("invariant").into_iter();
    let invariants = invariants
        .filter_map(|item| item.condition(Context { variables: &own, ..context }))
        .collect();
    let final_states = table.items("final").into_iter().filter_map(state).collect();
    let shared = table.get("shared").and_then(Value::boolean).unwrap_or(false);
    let context = Context { variables: &[context.variables, &own].concat(), ..context };
    let transitions = table
        .some_tables("transition", "a transition", |table| transition(table, context, &declared))?;
    if variables.len() < declared.len() {
        return None;
    }
    let mut protocol = Protocol {
        span: table.span.clone(),
        name,
        final_states,
        shared,
        variables,
        invariants,
        transitions,
    };
    if table.reader.faults() == faults {
        super::protocol::settle(&mut protocol, table.reader);
    }
    Some(protocol)
}

fn variable(entry: Value<'_>) -> Option<ProtocolVariable> {
    let name = variable_name(entry);
    entry.table("a protocol variable", |table| {
        let range =
            table.require("range", "add one, such as range = \"0..=3\"").and_then(|value| {
                let range = value.as_str().and_then(range);
                range.or_else(|| {
                    value.refuse("a range that is not empty", Some("write it as \"0..=3\"".into()))
                })
            });
        let start = table.get("start");
        let range = range?;
        let start = match start {
            None => *range.start(),
            Some(value) => Some(value.integer()?.value)
                .filter(|start| range.contains(start))
                .or_else(|| value.refuse(&format!("in the range {range:?}"), None))?,
        };
        Some(ProtocolVariable { name: name?, range, start })
    })
}

fn range(text: &str) -> Option<RangeInclusive<i64>> {
    let number = |text: &str| text.trim().replace('_', "").parse::<i64>().ok();
    let (start, end) = text.split_once("..")?;
    let last = match end.strip_prefix('=') {
        Some(last) => number(last)?,
        None => number(end)?.checked_sub(1)?,
    };
    Some(number(start)?..=last).filter(|range| !range.is_empty())
}

fn state(value: Value<'_>) -> Option<Located<String>> {
    let name = value.name()?;
    if *name == "*" {
        value.refuse("a state's name", Some("`*` can only stand in `from`".into()))
    } else {
        Some(name)
    }
}

fn transition(
    table: &mut Table<'_>,
    context: Context<'_>,
    declared: &[String],
) -> Option<Transition> {
    let node = data::code_or_writes(table, context);
    let when = data::on_entering(table, "when", context);
    let per = per(table, context);
    let from = table.require("from", "name a state, a list of states, or \"*\" for all").and_then(
        |from| {
            let states: Vec<_> =
                from.items().into_iter().map(Value::name).collect::<Option<_>>()?;
            match states.iter().any(|state| **state == "*") {
                true => Some(States::All),
                false if states.is_empty() => from.refuse("at least one state", None),
                false => Some(States::Listed(states)),
            }
        },
    );
    let to = table.get("to").and_then(state);
    let set = table.entries("set").into_iter().filter_map(|entry| {
        let (name, value) = (entry.key(), data::parse(entry, table.has("writes"), context));
        if !declared.contains(&name) {
            let help = did_you_mean(&name, declared).unwrap_or_else(|| {
                format!("declare it: vars = {{ {} = {{ range = \"0..=3\", start = 0 }} }}", *name)
            });
            let error = Diagnostic::error(format!("the protocol has no variable `{}`", *name));
            entry.reader.report(error.at(&name.span).help(help));
            return None;
        }
        Some(Binding { name, value: value? })
    });
    let set = set.collect();
    Some(Transition { node: node?, when, per, from: from?, to, set })
}

pub(super) fn mock(table: &mut Table<'_>, context: Context<'_>) -> Option<Mock> {
    let name = table.string("name");
    let calls = table.some_tables("call", "a call", |table| {
        let node = node(table);
        let (when, pre) = (table.condition("when", context), table.condition("pre", context));
        let times = table.get("times").and_then(Value::count).map_or(1, |times| times.value);
        let (returns, set) = changes(table, context);
        Some(Call { node: node?, when, pre, times, returns, set })
    })?;
    Some(Mock { span: table.span.clone(), name, calls })
}

pub(super) fn stub(table: &mut Table<'_>, context: Context<'_>) -> Option<Stub> {
    let node = node(table);
    let when = table.condition("when", context);
    let per = per(table, context);
    let (returns, set) = changes(table, context);
    if table.get("returns").is_none() && table.get("set").is_none() {
        table.lacks(
            "returns",
            "`returns` or `set`",
            "to skip a function without a result, write returns = \"()\"",
        );
    }
    Some(Stub { node: node?, when, per, returns, set })
}

/// `returns` and `set`.
fn changes(table: &mut Table<'_>, context: Context<'_>) -> (Option<Condition>, Vec<Assignment>) {
    let value_context = Context { construct: true, ..context };
    let returns = table.get("returns").and_then(|returns| {
        if names_function(table) {
            return returns.condition(value_context);
        }
        let error = Diagnostic::error(
            "`returns` skips a whole function, so its node has no `at` or `line`",
        );
        returns.reader.report(
            error.at(&returns.key().span).help("name the function that is called, with `in` alone"),
        );
        None
    });
    let set = table.entries("set").into_iter().filter_map(|entry| {
        let place =
            Condition::parse(entry.key(), context).map_err(|error| entry.reader.report(error)).ok();
        let value = entry.condition(value_context);
        Some(Assignment { place: place?, value: value? })
    });
    (returns, set.collect())
}
