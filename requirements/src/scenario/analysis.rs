//! The results of checking a diagram: what `--json` saves, and their text.

use std::fmt::Write;

use serde::Serialize;

use super::DriftingLoop;
use crate::report::{
    Evidence, Kind, RequirementReport, Sequence, Truth, Verdict, VerificationReport,
};
use crate::terminal::{Style, counted, safe_line};

/// A longer counter-example is drawn from its end in the terminal.
const MAX_DRAWN: usize = 200;

/// What is known about one diagram.
#[derive(Clone, Debug, Serialize)]
pub struct Analysis {
    /// The diagram's name.
    pub diagram: String,
    /// How many lifelines it has.
    pub actors: usize,
    /// How many messages are written in it.
    pub messages: usize,
    /// `None` if that could not be told.
    pub bounded: Option<bool>,
    /// Why it is unbounded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unbounded_loops: Vec<DriftingLoop>,
    /// The most turns that those loops were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loop_bound: Option<u32>,
    /// `None` if they could not all be counted.
    pub states: Option<usize>,
    /// Why not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<String>,
    /// Each `ref` that names no diagram, and each include that was not fetched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// In the order asked.
    pub checks: Vec<Outcome>,
}

/// The result of one check.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Outcome {
    /// What was checked.
    pub check: String,
    /// `None` if the check could not finish.
    pub holds: Option<bool>,
    /// The labels of a shortest execution that shows the fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counterexample: Option<Vec<String>>,
    /// The same, to be drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence: Option<Sequence>,
    /// Why it could not finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<String>,
    /// It holds for so many turns of the unbounded loops; more were not tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loop_bound: Option<u32>,
}

impl Analysis {
    /// Whether everything finished and every check holds.
    pub fn all_hold(&self) -> bool {
        self.unfinished.is_none() && self.checks.iter().all(|check| check.holds == Some(true))
    }

    /// As a requirement whose verifications are the checks, for a report.
    pub fn report(&self, id: &str) -> RequirementReport {
        let verifications: Vec<_> = self.checks.iter().map(Outcome::report).collect();
        let unfinished = self.unfinished.as_ref().map(|_| Verdict::Unknown);
        RequirementReport {
            id: id.to_owned(),
            title: self.diagram.clone(),
            description: Some(self.heading(false)),
            verdict: Verdict::worst(verifications.iter().map(|it| it.verdict).chain(unfinished)),
            verifications,
            ..RequirementReport::default()
        }
    }

    /// Lines for a terminal.
    pub fn render(&self, colour: bool) -> String {
        let checks: String = self.checks.iter().map(|check| check.render(colour)).collect();
        self.heading(colour) + &checks
    }

    /// The lines before those of the checks.
    pub fn heading(&self, colour: bool) -> String {
        let name = Style::Bold.paint(&safe_line(&self.diagram), colour);
        let (actors, messages) = (counted(self.actors, "actor"), counted(self.messages, "message"));
        let mut out = format!("{name}: {actors}, {messages}");
        if let Some(bounded) = self.bounded {
            out += if bounded { ", bounded" } else { ", unbounded" };
        }
        if let Some(states) = self.states {
            let _ = write!(out, ", {}", counted(states, "state"));
        }
        out.push('\n');
        for part in &self.left_out {
            let _ = writeln!(out, "  {}", Style::Yellow.paint(&safe_line(part), colour));
        }
        for drifting in &self.unbounded_loops {
            let groups: Vec<_> = drifting.groups.iter().map(|group| group.join(", ")).collect();
            let DriftingLoop { place, text, .. } = drifting;
            let groups = groups.join("} and {");
            let line = format!("{place}: in `{text}`, {{{groups}}} can drift apart");
            let _ = writeln!(out, "  {}", safe_line(&line));
        }
        if let Some(turns) = self.loop_bound {
            let turns = counted(turns as usize, "turn");
            let _ = writeln!(out, "  checked up to {turns} of each such loop (--loop-bound)");
        }
        if let Some(reason) = &self.unfinished {
            let verdict = Style::Yellow.paint("could not finish", colour);
            let _ = writeln!(out, "  {verdict} counting the states: {reason}");
        }
        out
    }
}

impl Outcome {
    /// `holds`, `fails` or `could not finish`.
    pub fn verdict(&self) -> &'static str {
        match self.holds {
            Some(true) => "holds",
            Some(false) => "fails",
            None => "could not finish",
        }
    }

    fn report(&self) -> VerificationReport {
        let evidence = self.sequence.iter().map(|sequence| Evidence {
            condition: "the check".to_owned(),
            outcome: Truth::False,
            failure: true,
            message: Some("a shortest counter-example".to_owned()),
            details: sequence.last(MAX_DRAWN).lines(false),
            drawing: Some(sequence.last(MAX_DRAWN).svg()),
            ..Evidence::default()
        });
        let bound =
            self.loop_bound.map(|turns| format!("up to {}", counted(turns as usize, "turn")));
        VerificationReport {
            kind: Kind::Scenario,
            name: self.check.clone(),
            verdict: self.holds.map_or(Verdict::Unknown, |yes| {
                if yes { Verdict::Passed } else { Verdict::Failed }
            }),
            failures: u64::from(self.holds == Some(false)),
            reason: self
                .unfinished
                .as_ref()
                .map(|why| format!("could not finish: {why}"))
                .or(bound),
            evidence: evidence.collect(),
            ..VerificationReport::default()
        }
    }

    /// Lines for a terminal, with the counter-example drawn.
    pub fn render(&self, colour: bool) -> String {
        let style =
            self.holds.map_or(Style::Yellow, |yes| if yes { Style::Green } else { Style::Red });
        let mut out =
            format!("  {}  {}", style.paint(self.verdict(), colour), safe_line(&self.check));
        if let Some(turns) = self.loop_bound {
            let _ = write!(out, " (up to {})", counted(turns as usize, "turn"));
        }
        if let Some(reason) = &self.unfinished {
            let _ = write!(out, ": {reason}");
        }
        out.push('\n');
        if let (Some(labels), Some(sequence)) = (&self.counterexample, &self.sequence) {
            let labels =
                if labels.is_empty() { "the empty execution".into() } else { labels.join(", ") };
            let _ = writeln!(out, "         shortest counter-example: {}", safe_line(&labels));
            for line in sequence.last(MAX_DRAWN).lines(colour) {
                let _ = writeln!(out, "         {line}");
            }
        }
        out
    }
}
