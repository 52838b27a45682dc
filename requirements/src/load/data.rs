//! Nodes that are no code: the writes of a place, samples, and resets.

use std::time::Duration;

use super::node::{has_result, node};
use super::table::{Table, Value};
use crate::Diagnostic;
use crate::condition::{Condition, Context};
use crate::model::{Conditions, Node, Trigger, Writes};

/// A shorter interval would leave the tracer no time for anything else.
const SHORTEST_INTERVAL: Duration = Duration::from_micros(10);
const CODE_KEYS: [&str; 4] = ["in", "at", "nth", "line"];

/// The node of a step, a transition or an event.
pub(super) fn code_or_writes(table: &mut Table<'_>, context: Context<'_>) -> Option<Node> {
    let Some(writes) = table.get("writes") else {
        let help = "add the place to watch, such as writes = \"pump.duty\"";
        refuse(table, &["since", "until"], "code", help);
        return node(table);
    };
    let faults = table.reader.faults();
    let help = "`writes` stands in place of `in`; `$writer` is the function that wrote";
    refuse(table, &CODE_KEYS, "`writes`", help);
    for name in context.variables.iter().filter(|it| Writes::VARIABLES.contains(&it.as_str())) {
        let error = Diagnostic::error(format!("`${name}` has a meaning of its own at a write"));
        table.reader.report(error.at(&writes.span()).help("give your variable another name"));
    }
    let place = writes.condition(Context::default());
    let [since, until] = ["since", "until"].map(|key| table.get(key)?.table("a node", node));
    if let (Some(since), Some(until)) = (&since, &until)
        && since.text() == until.text()
    {
        let error = Diagnostic::error("`since` and `until` name the same code").at(&until.span);
        table.reader.report(error.help("name the code at which the object is given up"));
    }
    let trigger = place.map(|place| Trigger::Writes(Box::new(Writes { place, since, until })));
    let node = with_scope(table, writes, trigger);
    node.filter(|_| table.reader.faults() == faults)
}

/// The node of a contract.
pub(super) fn code_or_data(table: &mut Table<'_>, context: Context<'_>) -> Option<Node> {
    let Some(sample) = table.get("sample") else { return code_or_writes(table, context) };
    let faults = table.reader.faults();
    let help = "a sample is a look at statics, of which `pre` must hold; make a second contract";
    refuse(table, &CODE_KEYS, "`sample`", help);
    let others = ["writes", "since", "until", "post", "throws", "takes", "every"];
    refuse(table, &others, "`sample`", help);
    table.require("pre", "say what must hold, such as pre = \"boiler.temperature < 90\"");
    let interval = sample.duration().and_then(|interval| match *interval >= SHORTEST_INTERVAL {
        true => Some(*interval),
        false => sample.refuse(&format!("{SHORTEST_INTERVAL:?} or more"), None),
    });
    let node = with_scope(table, sample, interval.map(Trigger::Sample));
    node.filter(|_| table.reader.faults() == faults)
}

/// The node of an event whose `on` is "reset".
pub(super) fn reset(table: &mut Table<'_>, on: Value<'_>) -> Option<Node> {
    let help = "a reset happens in no code; for the start of a function, leave `on` out";
    refuse(table, &CODE_KEYS, "a reset", help);
    refuse(table, &["writes", "since", "until", "per"], "a reset", help);
    with_scope(table, on, Some(Trigger::Reset))
}

/// `file` and `module` choose among statics of one name, as they do among functions.
fn with_scope(table: &mut Table<'_>, anchor: Value<'_>, trigger: Option<Trigger>) -> Option<Node> {
    let [file, module] = ["file", "module"].map(|key| table.get(key).and_then(Value::name));
    Some(Node { file, module, ..Node::new(anchor.span(), trigger?) })
}

/// `when`, `pre`, `post` and `throws`, as far as the table's node has them.
pub(super) fn conditions(table: &mut Table<'_>, context: Context<'_>) -> Conditions {
    if table.get("writes").is_some() {
        let help = "a write is judged after it was made: use `post`, with `old($value)`";
        refuse(table, &["pre", "throws"], "`writes`", help);
        let [when, post] = ["when", "post"].map(|key| on_entering(table, key, context));
        return Conditions { when, pre: None, post, throws: None };
    }
    let result = has_result(table);
    Conditions {
        when: table.condition("when", context),
        pre: table.condition("pre", context),
        post: table.condition("post", Context { old: true, result, ..context }),
        throws: table.condition("throws", Context { old: true, ..context }),
    }
}

/// A condition that is judged on entering the table's node.
pub(super) fn on_entering(
    table: &mut Table<'_>,
    key: &'static str,
    context: Context<'_>,
) -> Option<Condition> {
    parse(table.get(key)?, table.has("writes"), context)
}

/// A write is entered and left at once, so all its conditions see what it has changed.
pub(super) fn parse(value: Value<'_>, is_write: bool, context: Context<'_>) -> Option<Condition> {
    if !is_write {
        return value.condition(context);
    }
    let variables = [context.variables, &Writes::VARIABLES.map(str::to_owned)].concat();
    value.condition(Context { variables: &variables, old: true, ..context })
}

/// Reports each of `keys` that the table has, since it does not go with `what`.
pub(super) fn refuse(table: &mut Table<'_>, keys: &[&'static str], what: &str, help: &str) {
    for value in keys.iter().filter_map(|key| table.get(key)) {
        let key = value.key();
        let error = Diagnostic::error(format!("`{}` cannot be combined with {what}", *key));
        value.reader.report(error.at(&key.span).help(help));
    }
}
