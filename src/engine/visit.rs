//! Answers a monitor's questions about one execution of a node.

use std::time::Duration;

use reqprobe_probes::placement::Instance;
use reqprobe_probes::plan::Context;
use reqprobe_requirements::monitor::{Datum, Execution, Moment, Outcome, Process, Ticket, Watch};
use reqprobe_requirements::report::{self, Evidence};

use super::frame::Frame;
use crate::bind::BoundNode;
use crate::bind::condition::{Bound, Saved};

pub(super) struct Visit<'a, 'target> {
    pub node: &'a BoundNode,
    pub frame: &'a mut Frame<'target>,
    pub probe: usize,
    /// By question; empty on entering.
    pub saved: &'a [Saved],
    pub serial: u64,
    pub is_last: bool,
    pub threw: bool,
}

impl Visit<'_, '_> {
    /// Keeps what the questions about the execution's end need to know of its beginning.
    pub fn save(&mut self, watch: &Watch, ticket: &Ticket) -> Vec<Saved> {
        let questions =
            watch.questions.iter().zip(&self.node.questions).filter(|_| ticket.is_judged());
        let saved = questions.map(|(question, bound)| match bound {
            Ok(bound) if question.moment != Moment::Enter => {
                bound.save(self.probe, self.frame, ticket.variables())
            }
            _ => Saved::default(),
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

    fn ask<Answer>(
        &mut self,
        question: usize,
        ask: impl FnOnce(&Bound, usize, &Saved, &mut dyn Context) -> Answer,
    ) -> Result<Answer, String> {
        let bound =
            self.node.questions.get(question).ok_or("there is no such condition")?.as_ref()?;
        Ok(ask(
            bound,
            self.probe,
            self.saved.get(question).unwrap_or(&Saved::default()),
            self.frame,
        ))
    }
}

impl Execution for Visit<'_, '_> {
    fn test(&mut self, question: usize, variables: &[Option<Datum>]) -> Outcome {
        self.ask(question, |bound, probe, saved, frame| bound.test(probe, saved, frame, variables))
            .unwrap_or_else(Outcome::Unknown)
    }

    fn value(&mut self, question: usize, variables: &[Option<Datum>]) -> Result<Datum, String> {
        self.ask(question, |bound, probe, saved, frame| {
            bound.value(probe, saved, frame, variables)
        })?
    }

    fn evidence(
        &mut self,
        question: usize,
        variables: &[Option<Datum>],
        backtrace: bool,
    ) -> Evidence {
        let values = self.ask(question, |bound, probe, saved, frame| {
            bound.explain(probe, saved, frame, variables)
        });
        let BoundNode { image, instance, .. } = self.node;
        Evidence {
            values: values.unwrap_or_default(),
            thread: Some(self.frame.thread_label()),
            function: Some(instance.name.clone()),
            location: Some(instance.location.to_string()),
            source_line: image
                .placer
                .source_line(&instance.location.path, instance.location.start.line),
            backtrace: if backtrace { self.backtrace() } else { Vec::new() },
            ..Evidence::default()
        }
    }

    fn time(&mut self) -> Option<Duration> {
        self.frame.time().ok()
    }

    fn process(&self) -> Process {
        self.frame.space().0
    }

    fn serial(&self) -> u64 {
        self.serial
    }

    fn is_last(&self) -> bool {
        self.is_last
    }
}
