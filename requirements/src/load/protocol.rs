//! What can be told of a protocol's state names and conditions once all of it has been read.

use std::collections::HashMap;

use super::table::Reader;
use crate::condition::{BinaryOp, Expr, ExprKind};
use crate::model::{INITIAL_STATE, Protocol};
use crate::protocol::automaton::Automaton;
use crate::{Diagnostic, Located, did_you_mean};

/// Past this many states, warnings go without a suggestion, which would cost the square of their number.
const MAX_SUGGESTED: usize = 500;

pub(super) fn settle(protocol: &mut Protocol, reader: &Reader) {
    let mentions: Vec<_> = protocol.named_states().cloned().collect();
    let mut counts = HashMap::from([(INITIAL_STATE, 2_usize)]);
    for state in &mentions {
        *counts.entry(state.as_str()).or_default() += 1;
    }
    let suggest = |state: &str| {
        let states = mentions.iter().map(|state| state.as_str()).chain([INITIAL_STATE]);
        (counts.len() <= MAX_SUGGESTED).then(|| did_you_mean(state, states)).flatten()
    };

    let guards = protocol.transitions.iter_mut().filter_map(|transition| transition.when.as_mut());
    let mut compared = Vec::new();
    for condition in guards.chain(&mut protocol.invariants) {
        let mut states = Vec::new();
        name_states(&mut condition.expr, &mut |state, name| {
            states.push((name.to_owned(), state.range.clone()));
        });
        let locate = |(value, range)| Located { value, span: condition.span_of(range) };
        compared.extend(states.into_iter().map(locate));
    }
    for state in compared.iter().filter(|state| !counts.contains_key(state.as_str())) {
        let error = Diagnostic::error(format!("the protocol has no state `{}`", state.value));
        reader.report(error.at(&state.span).maybe_help(suggest(state)));
    }
    if compared.iter().all(|state| counts.contains_key(state.as_str())) {
        check_invariants(protocol, reader);
    }
    for state in mentions.iter().filter(|state| counts[state.as_str()] == 1) {
        if !compared.iter().any(|other| other.value == state.value) {
            let warning =
                Diagnostic::warning(format!("the state `{}` is named only once", state.value));
            reader.report(warning.at(&state.span).maybe_help(suggest(state)));
        }
    }
}

fn check_invariants(protocol: &Protocol, reader: &Reader) {
    for (term, condition) in Automaton::new(protocol).invariants.iter().zip(&protocol.invariants) {
        if let Some(part) = term.program_part() {
            reader.report(
                Diagnostic::error("an invariant can only use integers, the protocol's variables and `$state`")
                    .at(&condition.span_of(part))
                    .help("write a variable as `$name` and a state as `$state == \"name\"`; for the program's data use a contract"),
            );
        }
    }
}

/// In comparisons with `$state`, a state may go without quotes. This gives it them, and tells `found` of each.
fn name_states(expr: &mut Expr, found: &mut impl FnMut(&Expr, &str)) {
    let is_state = |expr: &Expr| matches!(&expr.kind, ExprKind::Variable(name) if name == "state");
    let mut quote = |state: &mut Expr| {
        if let ExprKind::Name(name) | ExprKind::Text(name) = &state.kind {
            found(state, name);
            state.kind = ExprKind::Text(name.clone());
        }
    };
    match &mut expr.kind {
        ExprKind::Defined(meaning) => name_states(meaning, found),
        ExprKind::Binary { op: BinaryOp::Equal | BinaryOp::NotEqual, left, right }
            if is_state(left) =>
        {
            quote(right)
        }
        ExprKind::Binary { op: BinaryOp::Equal | BinaryOp::NotEqual, left, right }
            if is_state(right) =>
        {
            quote(left)
        }
        ExprKind::InList { value, items } if is_state(value) => items.iter_mut().for_each(quote),
        ExprKind::Is { value, variant } if is_state(value) => {
            let mut right =
                Box::new(Expr::new(ExprKind::Name(variant.text.clone()), variant.range.clone()));
            quote(&mut right);
            expr.kind = ExprKind::Binary { op: BinaryOp::Equal, left: value.clone(), right };
        }
        ExprKind::Binary { left, right, .. } => {
            name_states(left, found);
            name_states(right, found);
        }
        ExprKind::Unary { operand, .. } => name_states(operand, found),
        _ => {}
    }
}
