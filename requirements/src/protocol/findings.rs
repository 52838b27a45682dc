//! Turns what a search found into the table of checks.

use super::automaton::Automaton;
use super::explore::Exploration;
use super::graph::Id;
use super::{Finding, ProtocolCheck, Row, TraceStep};
use crate::Span;
use crate::report::Verdict;

const MAX_FINDINGS: usize = 20;
/// How many states are kept at either end of a long trace.
const TRACE_ENDS: usize = 50;

/// A message, what it is about, and the configuration in which it shows.
type Fault<'a> = (String, &'a Span, Option<Id>);

struct Summary<'a> {
    automaton: &'a Automaton,
    found: &'a Exploration,
}

pub(super) fn summarise(automaton: &Automaton, found: &Exploration) -> ProtocolCheck {
    let summary = Summary { automaton, found };
    let built_in = [
        summary.unreachable(),
        summary.never_fired(),
        summary.overlaps(),
        summary.overflows(),
        summary.dead_end(),
    ];
    ProtocolCheck {
        name: automaton.protocol.name.clone().unwrap_or_default(),
        written: automaton.protocol.span.place(),
        states: found.graph.as_ref().map_or(0, |graph| graph.len()),
        unfinished: found.unfinished.clone(),
        rows: built_in.into_iter().chain(summary.invariants()).collect(),
    }
}

impl<'a> Summary<'a> {
    fn row(&self, check: &str, mut faults: impl Iterator<Item = Fault<'a>>) -> Row {
        let finding = |(message, span, id): Fault<'_>| Finding {
            message,
            written: span.place(),
            trace: id.map(|id| self.trace(id)).unwrap_or_default(),
        };
        let findings: Vec<_> = faults.by_ref().take(MAX_FINDINGS).map(finding).collect();
        let (verdict, note) = match (findings.is_empty(), &self.found.unfinished) {
            (false, _) => (Verdict::Failed, None),
            (true, Some(_)) => (Verdict::Unknown, Some("could not finish".to_owned())),
            (true, None) => (Verdict::Passed, None),
        };
        let written = findings
            .first()
            .map_or_else(|| self.automaton.protocol.span.place(), |first| first.written.clone());
        Row { check: check.to_owned(), written, verdict, note, findings, omitted: faults.count() }
    }

    fn configuration(&self, id: Id) -> Vec<i64> {
        let mut configuration = self.automaton.start();
        self.found.graph.iter().for_each(|graph| graph.unpack(id, &mut configuration));
        configuration
    }

    fn describe(&self, id: Id) -> String {
        self.automaton.describe(&self.configuration(id))
    }

    fn trace(&self, id: Id) -> Vec<TraceStep> {
        let protocol = &self.automaton.protocol;
        let path = self.found.graph.as_ref().map(|graph| graph.path(id)).unwrap_or_default();
        let kept = path
            .iter()
            .enumerate()
            .filter(|(number, _)| *number < TRACE_ENDS || path.len() - number <= TRACE_ENDS);
        kept.map(|(number, &(id, transition))| {
            let (configuration, transition) =
                (self.configuration(id), transition.map(|index| &protocol.transitions[index]));
            TraceStep {
                number,
                call: transition.map(|transition| transition.call()),
                written: transition
                    .map_or(&protocol.span, |transition| &transition.node.span)
                    .place(),
                state: self.automaton.state(&configuration).name.clone(),
                values: self.automaton.values(&configuration).collect(),
            }
        })
        .collect()
    }

    /// Those of `items` that were never seen. A search that was cut short proves that of none.
    fn missing<T>(&self, items: &'a [T], seen: &'a [bool]) -> impl Iterator<Item = (usize, &'a T)> {
        let finished = self.found.unfinished.is_none();
        items.iter().enumerate().filter(move |(index, _)| finished && !seen[*index])
    }

    fn unreachable(&self) -> Row {
        let states = self.missing(&self.automaton.states, &self.found.reached);
        let faults = states
            .map(|(_, state)| (format!("nothing leads to `{}`", state.name), &state.span, None));
        self.row("unreachable state", faults)
    }

    fn never_fired(&self) -> Row {
        let transitions = self.missing(&self.automaton.protocol.transitions, &self.found.fired);
        let faults = transitions.map(|(index, transition)| {
            let from = &self.automaton.rules[index].from;
            let why = if self.found.overlaps.contains_key(&index) {
                "an earlier transition always fits first"
            } else if from
                .as_ref()
                .is_some_and(|from| from.iter().all(|&state| !self.found.reached[state]))
            {
                "its `from` is never reached"
            } else {
                "its `when` never holds there"
            };
            (format!("{} never fires: {why}", transition.call()), &transition.node.span, None)
        });
        self.row("transition that never fires", faults)
    }

    fn overlaps(&self) -> Row {
        let transitions = &self.automaton.protocol.transitions;
        let faults = self.found.overlaps.iter().map(|(&later, &(earlier, id))| {
            let (earlier, later, state) =
                (&transitions[earlier], &transitions[later], self.describe(id));
            let message = format!(
                "in {state}, {} can fit together with {} at {}",
                later.call(),
                earlier.call(),
                earlier.node.span
            );
            (message, &later.node.span, Some(id))
        });
        self.row("two transitions that both fit", faults)
    }

    fn overflows(&self) -> Row {
        let transitions = &self.automaton.protocol.transitions;
        let faults = self.found.overflows.iter().map(|(&index, &(id, fault))| {
            let what = fault.map_or("its `set` divides by zero or overflows".into(), |fault| {
                self.automaton.explain(fault)
            });
            let transition = &transitions[index];
            (
                format!("at {} in {}, {what}", transition.call(), self.describe(id)),
                &transition.node.span,
                Some(id),
            )
        });
        let row = self.row("variable out of range", faults);
        let fired = self.automaton.rules.iter().zip(&self.found.fired).filter(|(_, fired)| **fired);
        let from_program =
            fired.flat_map(|(rule, _)| &rule.set).find(|(_, term)| term.program_part().is_some());
        match from_program {
            Some((variable, _)) if row.verdict == Verdict::Passed => {
                let name = &self.automaton.protocol.variables[*variable].name;
                let note = format!(
                    "${} is set from the program's data, which only a run can check",
                    name.value
                );
                Row {
                    verdict: Verdict::Unknown,
                    written: name.span.place(),
                    note: Some(note),
                    ..row
                }
            }
            _ => row,
        }
    }

    fn dead_end(&self) -> Row {
        let faults = self.found.dead_end.into_iter().map(|id| {
            let span = &self.automaton.state(&self.configuration(id)).span;
            (format!("from {}, no final state can be reached", self.describe(id)), span, Some(id))
        });
        let row = self.row("no way to a final state", faults);
        let unasked = self
            .automaton
            .protocol
            .final_states
            .is_empty()
            .then(|| "the protocol has no `final`".to_owned());
        Row { note: row.note.or(unasked), ..row }
    }

    fn invariants(&self) -> impl Iterator<Item = Row> {
        self.automaton.protocol.invariants.iter().zip(&self.found.violations).map(
            |(invariant, violation)| {
                let span = &invariant.text.span;
                let faults = violation.iter().map(|&id| {
                    (format!("it does not hold in {}", self.describe(id)), span, Some(id))
                });
                Row { written: span.place(), ..self.row(&format!("invariant {invariant}"), faults) }
            },
        )
    }
}
