use std::time::Duration;

use crate::model::Step;
use crate::monitor::log::EvidenceKind;
use crate::monitor::record::{Checks, Record, Scene};
use crate::monitor::{Datum, Moment, Outcome, Variable, VariableKind, Wants, Watch};
use crate::report::{ConditionText, Evidence, StepReport, Truth, Verdict};

/// One step: its questions, and what has been seen there by all walks together.
pub(super) struct Stage {
    pub checks: Checks,
    pub per: Option<usize>,
    /// Each capture's question, and its index among a walk's captured values.
    captures: Vec<(usize, usize)>,
    pub within: Option<Duration>,
    /// Whether it reads `$calls`.
    pub counts: bool,
    /// Whether it reads any `$` variable, so that walks can differ in how it comes out.
    pub personal: bool,
    pub reached: u64,
    /// Executions that are being followed.
    pub open: u64,
    pub passed: bool,
    pub record: Record,
}

impl Stage {
    /// `captured` holds the variables that earlier steps capture, and receives those of this one.
    pub fn new(index: usize, step: &Step, captured: &mut Vec<Variable>) -> (Watch, Self) {
        let mut watch = Watch::new(&step.node);
        watch.variables.extend(captured.iter().cloned());
        let checks = Checks::ask(&mut watch, &step.conditions);
        let per = watch.ask_on_entering("per", step.per.as_ref(), Wants::Identity);
        let mut captures = Vec::new();
        for capture in &step.captures {
            let name = capture.name.value.clone();
            let question =
                watch.ask(format!("capture.{name}"), &capture.value, Moment::Enter, Wants::Value);
            let slot =
                captured.iter().position(|earlier| earlier.name == name).unwrap_or(captured.len());
            let variable =
                Variable { name, kind: VariableKind::Capture { watch: index, question } };
            match captured.get_mut(slot) {
                Some(earlier) => *earlier = variable,
                None => captured.push(variable),
            }
            captures.push((question, slot));
        }
        let stage = Self {
            checks,
            per,
            captures,
            within: step.within.as_deref().copied(),
            counts: watch.reads("calls"),
            personal: watch.variables.iter().any(|variable| watch.reads(&variable.name)),
            reached: 0,
            open: 0,
            passed: false,
            record: Record::default(),
        };
        (watch, stage)
    }

    /// Whether `when` and `pre` let this execution try the step.
    pub fn admits(&mut self, scene: &mut Scene<'_>) -> bool {
        if self.record.admit(scene, self.checks.when) != Some(true) {
            return false;
        }
        let pre = self.checks.pre;
        match scene.test(pre) {
            Outcome::True if pre.is_none() && scene.watch.follows => return true,
            Outcome::True => {
                self.record
                    .log
                    .offer(EvidenceKind::Held, || scene.evidence(pre, Truth::True, false));
                return true;
            }
            Outcome::False => self
                .record
                .log
                .offer(EvidenceKind::Waited, || scene.evidence(pre, Truth::False, false)),
            Outcome::Unknown(reason) => self.record.unknown(scene, pre, reason),
        }
        false
    }

    /// A value that cannot be read does not hold up this step, but makes unknown what uses it.
    pub fn capture(&mut self, scene: &mut Scene<'_>) -> Vec<(usize, Option<Datum>)> {
        let mut read = |question| {
            let value = scene.value(question);
            let note = |reason| {
                let gather = || Evidence {
                    reason: Some(reason),
                    ..scene.evidence(Some(question), Truth::Unknown, false)
                };
                self.record.log.offer(EvidenceKind::Unknown, gather);
            };
            value.map_err(note).ok()
        };
        self.captures.iter().map(|&(question, slot)| (slot, read(question))).collect()
    }

    pub fn verdict(&self) -> Verdict {
        if self.passed { Verdict::Passed } else { self.record.verdict(false) }
    }

    pub fn report(&self, watch: &Watch) -> StepReport {
        let mut report = self.record.report(watch, self.verdict());
        let within = self.within.map(|within| humantime::format_duration(within).to_string());
        report.conditions.extend(within.map(|text| ConditionText { label: "within".into(), text }));
        report
    }
}
