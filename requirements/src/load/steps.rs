//! Lists of steps, and contracts.

use super::data::{self, conditions};
use super::table::{Table, Value};
use crate::condition::{Condition, Context, ExprKind};
use crate::model::{Binding, Conditions, Contract, Step, Steps, Writes};
use crate::{Diagnostic, Located};

const RESERVED_NAMES: [&str; 7] =
    ["calls", "caller", "requirement", "result", "state", "thread", "time"];

pub(super) fn contract(table: &mut Table<'_>, context: Context<'_>) -> Option<Contract> {
    let node = data::code_or_data(table, context);
    if table.has("writes") {
        data::refuse(
            table,
            &["takes"],
            "`writes`",
            "a write takes no time; `every` times its period",
        );
    }
    // Samples that decide nothing are not counted, so `$calls` would mean little.
    let context = if table.has("sample") { Context { variables: &[], ..context } } else { context };
    let conditions = conditions(table, context);
    let (name, message) = (table.string("name"), table.string("message"));
    let [takes, every] = ["takes", "every"].map(|key| table.get(key));
    let per = per(table, context);
    if let Some(per) = per.as_ref().filter(|_| every.is_none()) {
        table.reader.report(
            Diagnostic::error("in a contract, `per` only tells apart the periods of `every`")
                .at(&per.text.span)
                .help("leave it out, or add one such as every = \"..=1s\""),
        );
    }
    let [takes, every] = [takes, every].map(|range| range.and_then(Value::time_range));
    Some(Contract { name, node: node?, conditions, takes, every, per, message })
}

pub(super) fn steps(table: &mut Table<'_>, context: Context<'_>) -> Option<Steps> {
    let name = table.string("name");
    let mut variables = context.variables.to_vec();
    let mut is_first = true;
    let mut steps = table.some_tables("step", "a step", |table| {
        let (step, captured) = step(
            table,
            Context { variables: &variables, ..context },
            std::mem::take(&mut is_first),
        );
        variables.extend(captured);
        step
    })?;
    forget_uses_of_faulty_captures(&mut steps);
    let shared = steps.iter().skip_while(|step| step.per.is_none());
    let shared = shared.filter(|step| step.per.is_none() && step.node.is_code());
    for condition in
        shared.flat_map(|step| [&step.conditions.post, &step.conditions.throws]).flatten()
    {
        if keeps_old_of_variable(condition) {
            table.reader.report(
                Diagnostic::error("in a step without `per`, `old` cannot hold a `$` variable of each object's own")
                    .at(&condition.text.span)
                    .help("add `per` to this step"),
            );
        }
    }
    Some(Steps { span: table.span.clone(), name, steps })
}

/// The step, and the names that it captures even if it is faulty.
fn step(
    table: &mut Table<'_>,
    context: Context<'_>,
    is_first: bool,
) -> (Option<Step>, Vec<String>) {
    let node = data::code_or_writes(table, context);
    let conditions = conditions(table, context);
    let per = per(table, context);
    let entries = table.entries("capture");
    let captures = entries.iter().filter_map(|entry| {
        let (name, value) =
            (variable_name(*entry), data::parse(*entry, table.has("writes"), context));
        Some(Binding { name: name?, value: value? })
    });
    let captures = captures.collect();
    let within = table.get("within").and_then(Value::duration);
    if let Some(within) = within.as_ref().filter(|_| is_first) {
        table.reader.report(
            Diagnostic::error("`within` counts from the step before, and the first step has none")
                .at(&within.span)
                .help("add a step for where the time starts, or write pre = \"$time < 0.2\""),
        );
    }
    let step = node.map(|node| Step { node, conditions, per, captures, within });
    (step, entries.into_iter().map(|entry| entry.key().value).collect())
}

/// `per` chooses whose variables apply, so it can read none.
pub(super) fn per(table: &mut Table<'_>, context: Context<'_>) -> Option<Condition> {
    data::on_entering(table, "per", Context { variables: &[], ..context })
}

/// The key of `entry`, if conditions can use it as `$key`.
pub(super) fn variable_name(entry: Value<'_>) -> Option<Located<String>> {
    let name = entry.key();
    let fault = if RESERVED_NAMES.contains(&name.as_str()) {
        format!("`${}` already has a meaning", *name)
    } else if name.is_empty()
        || !name.chars().all(|character| character.is_alphanumeric() || character == '_')
    {
        format!("`{}` cannot be a variable's name", *name)
    } else {
        return Some(name);
    };
    entry.reader.report(
        Diagnostic::error(fault).at(&name.span).help("choose a name of letters, digits and `_`"),
    );
    None
}

/// A faulty capture has been reported; conditions that use it would only repeat that when they are bound.
fn forget_uses_of_faulty_captures(steps: &mut [Step]) {
    let mut known = vec!["calls".to_owned()];
    known.extend(Writes::VARIABLES.map(str::to_owned));
    for Step { conditions: Conditions { when, pre, post, throws }, captures, .. } in steps {
        let is_faulty = |condition: &Condition| {
            condition.expr.any(
                &mut |part| matches!(&part.kind, ExprKind::Variable(name) if !known.contains(name)),
            )
        };
        for condition in [when, pre, post, throws] {
            condition.take_if(|condition| is_faulty(condition));
        }
        captures.retain(|capture| !is_faulty(&capture.value));
        known.extend(captures.iter().map(|capture| capture.name.value.clone()));
    }
}

fn keeps_old_of_variable(condition: &Condition) -> bool {
    condition.expr.any(&mut |part| {
        matches!(&part.kind, ExprKind::Old(kept) if kept.any(&mut |part| matches!(part.kind, ExprKind::Variable(_))))
    })
}
