//! Answers a monitor's questions about one write, sample or reset.

use std::rc::Rc;
use std::time::Instant;

use reqprobe_probes::address::Address;
use reqprobe_probes::plan::Context;
use reqprobe_probes::target::Extent;
use reqprobe_probes::watch::{Change, Loaded, Lost};
use reqprobe_requirements::monitor::{Datum, Execution, Exit, Outcome, Process, Time};
use reqprobe_requirements::report::{Evidence, Plot};

use super::DataWatch;
use super::writer::Writer;
use crate::bind::condition::{Bound, Saved};
use crate::engine::check::Check;
use crate::engine::frame::{Frame, described};
use crate::engine::visit::{by_both_readings, kept_value, one_outcome};

#[derive(Clone, Copy)]
pub(super) enum Occasion<'a> {
    Write {
        change: &'a Change,
        instruction: Option<Address>,
    },
    /// The place holds a value that no write was seen to give it.
    Found {
        place: Extent,
        value: &'a [u8],
        remark: &'a str,
    },
    Sample,
    Reset,
}

pub(super) struct DataVisit<'a> {
    pub watch: &'a DataWatch,
    pub frame: Frame<'a>,
    pub occasion: Occasion<'a>,
    pub serial: u64,
    pub is_last: bool,
    /// `$writer`, if any question reads it.
    pub writer: Option<Result<String, String>>,
    /// The questions whose answer was no, and whether the evidence of a failure was asked for.
    pub denied: Vec<usize>,
    pub was_blamed: bool,
}

impl<'a> DataVisit<'a> {
    pub fn new(watch: &'a DataWatch, frame: Frame<'a>, occasion: Occasion<'a>) -> Self {
        let (serial, writer, denied, was_blamed) = Default::default();
        Self { watch, frame, occasion, serial, is_last: true, writer, denied, was_blamed }
    }

    /// Lets the monitor judge, and notes the values for the plots of a run that `began` then.
    pub fn tell(mut self, check: &mut Check, began: Instant) {
        let (watch, monitor) = (self.watch.watch, &mut check.monitor);
        if let Occasion::Write { instruction, .. } = self.occasion
            && monitor.watches()[watch].reads("writer")
        {
            let Writer { stack, own, name } = Writer::find(&mut self.frame, instruction, false);
            let image = &self.watch.data.image;
            let twin = stack.get(own).and_then(|frame| {
                let module = Loaded::holding(self.frame.modules(), frame.address)?;
                let is_here = Rc::ptr_eq(&module.binary, &image.binary);
                is_here.then(|| image.placer.twin_at(module.bias.in_file(frame.address)))?
            });
            let shared = |twin| Err(format!("the code that wrote may also be that of `{twin}`"));
            self.writer = Some(twin.map_or(name, shared));
        }
        self.denied.clear();
        if matches!(self.occasion, Occasion::Found { .. }) {
            monitor.found(watch, &mut self);
        } else if let Some(ticket) = monitor.entered(watch, &mut self).follow {
            monitor.exited(watch, ticket, Exit::Left, &mut self);
        }
        let questions = &monitor.watches()[watch].questions;
        let is_turned_away = self.denied.iter().any(|&it| questions[it].label == "when");
        if matches!(self.occasion, Occasion::Write { .. }) && !is_turned_away {
            check.tests.insert(self.frame.test.clone());
        }
        let has_failed =
            self.was_blamed || self.denied.iter().any(|&it| questions[it].label != "when");
        let (plots, plotted) =
            (&mut check.readings.entry(watch).or_default().plots, &self.watch.data.plotted);
        let named = |(name, _): &(String, _)| Plot { name: name.clone(), ..Plot::default() };
        plots.extend(plotted.iter().skip(plots.len()).map(named));
        for (plot, (_, bound)) in plots.iter_mut().zip(plotted) {
            let value = match self.ask(bound, &[], Bound::value).0 {
                Ok(Datum::Integer(value)) => value as f64,
                Ok(Datum::Float(bits)) => f64::from_bits(bits),
                Ok(Datum::Bool(value)) => value.into(),
                _ => continue,
            };
            plot.add(began.elapsed(), value, has_failed);
        }
    }

    /// The place, with its bytes before and after.
    fn values(&self) -> Option<(Extent, &'a [u8], &'a [u8])> {
        match self.occasion {
            Occasion::Write { change, .. } => Some((change.place, &change.before, &change.after)),
            Occasion::Found { place, value, .. } => Some((place, value, value)),
            Occasion::Sample | Occasion::Reset => None,
        }
    }

    fn ask<Answer>(
        &mut self,
        bound: &Bound,
        variables: &[Option<Datum>],
        ask: impl Fn(&Bound, usize, &Saved, &mut dyn Context, &[Option<Datum>]) -> Answer,
    ) -> (Answer, Option<Answer>) {
        let values = self.values();
        let own = values.map(|(place, ..)| {
            [
                Some(Datum::Address(place.start.0)),
                self.writer.clone().and_then(Result::ok).map(Datum::Text),
            ]
        });
        let variables: Vec<_> =
            own.into_iter().flatten().chain(variables.iter().cloned()).collect();
        if let Occasion::Write { change, .. } = self.occasion {
            self.frame.overlay.lost.clone_from(&change.lost);
        }
        let answers =
            by_both_readings(&mut self.frame, &variables, false, |frame, _, variables| {
                let mut saved = Saved::default();
                if let Some((place, before, after)) = values {
                    frame.overlay.known = vec![(place, before.to_vec())];
                    saved = bound.save(0, frame, variables);
                    frame.overlay.known[0].1.copy_from_slice(after);
                }
                ask(bound, 0, &saved, frame, variables)
            });
        self.frame.overlay.lost = Lost::default();
        answers
    }

    /// The reason why `$writer` is not known says more than that it is not.
    fn explained(&self, reason: String) -> String {
        self.writer.clone().and_then(Result::err).unwrap_or(reason)
    }

    fn describe_write(
        &mut self,
        instruction: Option<Address>,
        backtrace: bool,
        evidence: &mut Evidence,
    ) {
        let Writer { stack, own, name } = Writer::find(&mut self.frame, instruction, backtrace);
        if let Some(frame) = stack.get(own).filter(|_| instruction.is_some()) {
            evidence.function.clone_from(&frame.function);
            evidence.location = frame.location.as_ref().map(ToString::to_string);
            let placer = &self.watch.data.image.placer;
            evidence.source_line =
                frame.location.as_ref().and_then(|it| placer.source_line(&it.file.path, it.line));
        }
        evidence.details.extend(name.err());
        evidence.test = self.frame.test.as_deref().map(str::to_owned);
        evidence.thread = Some(self.frame.thread_label());
        evidence.backtrace = if backtrace { described(stack) } else { Vec::new() };
    }
}

impl Execution for DataVisit<'_> {
    fn test(&mut self, question: usize, variables: &[Option<Datum>]) -> Outcome {
        let watch = self.watch;
        match one_outcome(self.ask(&watch.data.questions[question], variables, Bound::test)) {
            Outcome::Unknown(reason) => Outcome::Unknown(self.explained(reason)),
            outcome => {
                self.denied.extend((outcome == Outcome::False).then_some(question));
                outcome
            }
        }
    }

    fn value(&mut self, question: usize, variables: &[Option<Datum>]) -> Result<Datum, String> {
        let watch = self.watch;
        let value = kept_value(self.ask(&watch.data.questions[question], variables, Bound::value));
        value.map_err(|reason| self.explained(reason))
    }

    fn evidence(
        &mut self,
        question: usize,
        variables: &[Option<Datum>],
        backtrace: bool,
    ) -> Evidence {
        let (data, mut evidence) = (&self.watch.data, Evidence::default());
        self.was_blamed |= backtrace;
        if let Some(bound) = data.questions.get(question) {
            evidence.values = self.ask(bound, variables, Bound::explain).0;
        }
        if let Some(((_, shown), (place, before, _))) = data.place.as_ref().zip(self.values()) {
            let mut values = vec![("$value", self.ask(shown, &[], Bound::show).0)];
            if let occasion @ Occasion::Write { .. } = self.occasion {
                self.occasion = Occasion::Found { place, value: before, remark: "" };
                values.insert(0, ("old($value)", self.ask(shown, &[], Bound::show).0));
                self.occasion = occasion;
            }
            evidence.values.retain(|(name, _)| values.iter().all(|(own, _)| own != name));
            evidence.values.splice(..0, values.into_iter().map(|(name, it)| (name.to_owned(), it)));
        }
        match self.occasion {
            Occasion::Write { instruction, .. } => {
                self.describe_write(instruction, backtrace, &mut evidence)
            }
            Occasion::Found { remark, .. } => evidence.details.push(remark.to_owned()),
            Occasion::Sample | Occasion::Reset => {}
        }
        evidence
    }

    fn time(&mut self) -> Option<Time> {
        self.frame.clock()
    }

    fn task(&mut self) -> Option<String> {
        matches!(self.occasion, Occasion::Write { .. }).then(|| self.frame.task())?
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
