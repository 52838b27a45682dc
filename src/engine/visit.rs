//! Answers a monitor's questions about one execution of a node.

use reqprobe_probes::placement::Instance;
use reqprobe_probes::plan::is_cut_off;
use reqprobe_requirements::monitor::{
    Datum, Execution, Moment, Outcome, Process, Reading, Ticket, Time, Watch,
};
use reqprobe_requirements::report::{self, Evidence};

use super::frame::Frame;
use crate::bind::BoundNode;
use crate::bind::condition::{Bound, Saved};

const STRADDLES: &str = "it holds by one bound of `$time` and not by the other: reqprobe's own stops \
    took too much of that time; use fewer probes on busy code, or `--only`";

/// The `old` values of one question.
#[derive(Clone, Default)]
pub(super) struct Past {
    most: Saved,
    /// Those by the other reading of the clock, if they depend on it.
    least: Option<Saved>,
}

impl From<Saved> for Past {
    fn from(most: Saved) -> Self {
        Self { most, least: None }
    }
}

pub(super) struct Visit<'a, 'target> {
    pub node: &'a BoundNode,
    pub frame: &'a mut Frame<'target>,
    pub probe: usize,
    /// By question; empty on entering.
    pub saved: &'a [Past],
    pub serial: u64,
    pub is_last: bool,
    pub threw: bool,
}

impl Visit<'_, '_> {
    /// Keeps what the questions about the execution's end need to know of its beginning.
    pub fn save(&mut self, watch: &Watch, ticket: &Ticket) -> Vec<Past> {
        let is_live = self.frame.logged.is_none();
        let witnesses = self.node.parts.all.iter().filter(|_| is_live);
        let witnesses = witnesses.map(|it| (&it.witness, !it.has_decided()));
        let questions = watch.questions.iter().map(|question| (question, true)).chain(witnesses);
        let questions = questions.enumerate().filter(|_| ticket.is_judged());
        let saved = questions.map(|(index, (question, is_asked))| {
            let save = |bound: &Bound, probe, _: &Saved, frame: &mut Frame, variables: &[_]| {
                bound.save(probe, frame, variables)
            };
            let asked = (is_asked && question.moment != Moment::Enter)
                .then(|| self.ask(index, ticket.variables(), save).ok());
            asked.flatten().map(|(most, least)| Past { most, least }).unwrap_or_default()
        });
        saved.collect()
    }

    /// Starts at the node, although at its end the thread stands somewhere behind it.
    fn backtrace(&mut self) -> Vec<report::Frame> {
        let (mut frames, Instance { name, location, is_function, .. }) =
            (self.frame.backtrace(), &self.node.instance);
        let node = report::Frame {
            function: name.clone(),
            file: Some(location.path.display().to_string()),
            line: Some(location.start.line),
        };
        // Functions that were inlined into the next statement may lie above the node's own.
        let own = frames.iter().position(|frame| frame.function == *name);
        let unwound =
            report::Frame { function: "(unwound to)".to_owned(), ..report::Frame::default() };
        match own {
            _ if self.threw => drop(frames.splice(..0, [node, unwound])),
            Some(0) if *is_function => {}
            Some(own) => drop(frames.splice(..=own, [node])),
            None => frames.insert(0, node),
        }
        frames
    }

    /// The answer by the wall clock, and if it depends on the time, that by the lower bound as well.
    fn ask<Answer>(
        &mut self,
        question: usize,
        variables: &[Option<Datum>],
        ask: impl Fn(&Bound, usize, &Saved, &mut Frame, &[Option<Datum>]) -> Answer,
    ) -> Result<(Answer, Option<Answer>), String> {
        let bound = self.node.questions.iter().chain(&self.node.witnesses).nth(question);
        let bound = bound.ok_or("there is no such condition")?.as_ref()?;
        let (none, probe) = (Past::default(), self.probe);
        let past = self.saved.get(question).unwrap_or(&none);
        self.frame.logged.iter_mut().for_each(|logged| logged.turn_to(question));
        Ok(by_both_readings(
            self.frame,
            variables,
            past.least.is_some(),
            |frame, reading, variables| {
                let least = past.least.as_ref().filter(|_| reading == Reading::Least);
                ask(bound, probe, least.unwrap_or(&past.most), frame, variables)
            },
        ))
    }

    /// Kept apart from the way of a logged answer, which is taken millions of times a second.
    #[inline(never)]
    fn work_out(&mut self, question: usize, variables: &[Option<Datum>]) -> Result<Datum, String> {
        kept_value(self.ask(question, variables, |bound, probe, saved, frame, variables| {
            bound.value(probe, saved, frame, variables)
        })?)
    }

    /// What a pad has worked out.
    #[inline]
    fn answer(&self, question: usize) -> Option<i128> {
        self.frame.logged.as_ref()?.answer(question)
    }

    fn judge(&mut self, question: usize, variables: &[Option<Datum>]) -> Outcome {
        if let Some(truth) = self.answer(question) {
            return if truth == 0 { Outcome::False } else { Outcome::True };
        }
        let asked = self.ask(question, variables, |bound, probe, saved, frame, variables| {
            bound.test(probe, saved, frame, variables)
        });
        asked.map_or_else(Outcome::Unknown, one_outcome)
    }
}

/// The answer by the wall clock, and that by the lower bound if it reads the time or `is_timed`.
pub(super) fn by_both_readings<Answer>(
    frame: &mut Frame,
    variables: &[Option<Datum>],
    is_timed: bool,
    ask: impl Fn(&mut Frame, Reading, &[Option<Datum>]) -> Answer,
) -> (Answer, Option<Answer>) {
    let (most, reads_time) =
        frame.by_reading(Reading::Most, |frame| ask(frame, Reading::Most, variables));
    let has_two = |datum: &Datum| matches!(datum, Datum::Timed { .. });
    if !reads_time && !is_timed && !variables.iter().flatten().any(has_two) {
        return (most, None);
    }
    let variables: Vec<_> = variables.iter().map(|it| it.clone().map(Datum::least)).collect();
    (most, Some(frame.by_reading(Reading::Least, |frame| ask(frame, Reading::Least, &variables)).0))
}

/// How a condition comes out, given how it does by each reading of the clock.
pub(super) fn one_outcome(outcomes: (Outcome, Option<Outcome>)) -> Outcome {
    match outcomes {
        (Outcome::Unknown(reason), _) | (_, Some(Outcome::Unknown(reason))) => {
            Outcome::Unknown(reason)
        }
        (most, Some(least)) if most != least => Outcome::Unknown(STRADDLES.to_owned()),
        (outcome, _) => outcome,
    }
}

/// The same for a value.
pub(super) fn kept_value(
    (most, least): (Result<Datum, String>, Option<Result<Datum, String>>),
) -> Result<Datum, String> {
    Ok(match (most?, least.transpose()?) {
        (most, Some(least)) if least != most => {
            Datum::Timed { least: least.into(), most: most.into() }
        }
        (datum, _) => datum,
    })
}

impl Execution for Visit<'_, '_> {
    fn test(&mut self, question: usize, variables: &[Option<Datum>]) -> Outcome {
        let (outcome, node) = (self.judge(question, variables), self.node);
        self.frame.is_turned_away |= node.parts.when == Some(question) && outcome == Outcome::False;
        if self.frame.logged.is_some() {
            node.parts.lose_track();
            return outcome;
        }
        for (witness, part) in (node.questions.len()..).zip(&node.parts.all) {
            if part.question == question && !part.has_decided() {
                part.note(&self.judge(witness, variables));
            }
        }
        outcome
    }

    fn value(&mut self, question: usize, variables: &[Option<Datum>]) -> Result<Datum, String> {
        if let (Some(answer), Some(Ok(bound))) =
            (self.answer(question), self.node.questions.get(question))
            && let Some(datum) = bound.integer_as(self.probe)
        {
            return Ok(datum(answer));
        }
        self.work_out(question, variables)
    }

    fn evidence(
        &mut self,
        question: usize,
        variables: &[Option<Datum>],
        backtrace: bool,
    ) -> Evidence {
        let values = self.ask(question, variables, |bound, probe, saved, frame, variables| {
            bound.explain(probe, saved, frame, variables)
        });
        let BoundNode { image, instance, .. } = self.node;
        Evidence {
            values: values.map(|(most, _)| most).unwrap_or_default(),
            thread: Some(self.frame.thread_label()),
            test: self.frame.test.as_deref().map(str::to_owned),
            function: Some(instance.name.clone()),
            location: Some(instance.location.to_string()),
            source_line: image
                .placer
                .source_line(&instance.location.path, instance.location.start.line),
            backtrace: if backtrace { self.backtrace() } else { Vec::new() },
            ..Evidence::default()
        }
    }

    fn time(&mut self) -> Option<Time> {
        self.frame.clock()
    }

    fn task(&mut self) -> Option<String> {
        self.frame.task()
    }

    fn process(&self) -> Process {
        self.frame.space().0
    }

    fn is_cut_off(&self) -> bool {
        is_cut_off()
    }

    fn serial(&self) -> u64 {
        self.serial
    }

    fn is_last(&self) -> bool {
        self.is_last
    }
}
