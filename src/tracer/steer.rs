//! The part of the tracer's loop that serves a person: pausing, updates, and answers to requests.

use std::time::{Duration, Instant};

use reqprobe_channel::{Command, Event, News, Pause, Request, Until, Update};
use reqprobe_probes::target::{TargetError, Thread};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::Report;

use super::serve::Run;
use crate::engine::{Live, View};

/// The least time between two updates of a running target.
const UPDATE_INTERVAL: Duration = Duration::from_millis(40);

/// How many requirements such an update holds at most.
const UPDATE_SIZE: usize = 200;

pub(super) struct Steering {
    pub live: Live,
    /// Whether the target is to pause at its first stop.
    starts_paused: bool,
    started: bool,
    wants_changes: bool,
    next_update: Instant,
}

/// What is known while the target stands still.
struct Standstill {
    threads: Vec<Thread>,
    view: Option<View>,
    /// Why it paused.
    cause: Pause,
}

impl Steering {
    pub fn new(live: Live, starts_paused: bool) -> Self {
        Self {
            live,
            starts_paused,
            started: false,
            wants_changes: true,
            next_update: Instant::now(),
        }
    }

    /// To be called after each stop, while `held` has yet to be resumed. Returns once the target
    /// may go on, or with `false` if the run is to end.
    pub fn attend(&mut self, run: &mut Run, held: Option<Thread>) -> Result<bool, TargetError> {
        let is_first = !std::mem::replace(&mut self.started, true);
        if is_first {
            tell(run, self.live.loaded(&run.engine, false));
            if !self.starts_paused {
                self.resume(run, Until::Told)?;
            }
        }
        let (at_start, event) = (is_first && self.starts_paused, self.live.take_reached());
        if (at_start || event.is_some()) && !self.stand_still(run, held, at_start, event)? {
            return Ok(false);
        }
        while let Some(request) = run.requests.pop_front() {
            match request {
                Request::Pause if !self.stand_still(run, held, false, None)? => return Ok(false),
                Request::Resume(until) => self.resume(run, until)?,
                request => {
                    run.engine.catch_up(&mut *run.target);
                    self.answer(run, request, None);
                    run.engine.rearm(&mut *run.target)?;
                }
            }
        }
        // Pads count without a stop, so they are looked at again and again.
        let is_due = self.wants_changes && self.next_update <= Instant::now();
        if is_due && run.engine.has_pads() {
            run.engine.catch_up(&mut *run.target);
            self.next_update = Instant::now() + UPDATE_INTERVAL;
        }
        let has_changes = self.live.has_changes(&run.engine);
        if is_due && has_changes {
            self.update(run, UPDATE_SIZE);
        } else if self.wants_changes && (has_changes || run.engine.has_pads()) {
            run.alarm.ring_by(self.next_update);
        }
        Ok(true)
    }

    /// Serves the front end after the run's end until that says to finish, and gives the last report.
    pub fn linger(&mut self, run: &mut Run, mut report: Report) -> Report {
        self.update(run, 0);
        tell(run, News::Ended(report.clone()));
        while let Some(request) = Self::next_request(run) {
            self.answer(run, request, None);
        }
        report.requirements = run.engine.report().requirements;
        report
    }

    fn stand_still(
        &mut self,
        run: &mut Run,
        held: Option<Thread>,
        at_start: bool,
        event: Option<Event>,
    ) -> Result<bool, TargetError> {
        let (since, threads) = (Instant::now(), run.target.pause()?);
        let thread = threads.iter().position(|&thread| Some(thread) == held).unwrap_or(0);
        let cause = Pause { at_start, event, ..Pause::default() };
        let mut standstill = Standstill { threads, view: None, cause };
        run.engine.catch_up(&mut *run.target);
        self.update(run, usize::MAX);
        standstill.look(run, thread, None);
        let until = loop {
            match Self::next_request(run) {
                None => return Ok(false),
                Some(Request::Resume(until)) => break until,
                Some(Request::Inspect { thread, frame }) => standstill.look(run, thread, frame),
                Some(request) => {
                    self.answer(run, request, standstill.view.as_ref());
                    run.engine.rearm(&mut *run.target)?;
                    if self.live.has_changes(&run.engine) {
                        self.update(run, usize::MAX);
                    }
                }
            }
        };
        // A time-out counts only the time in which the target may run.
        run.ends_at = run.ends_at.and_then(|time| time.checked_add(since.elapsed()));
        self.resume(run, until)?;
        run.target.unpause().map(|()| true)
    }

    fn resume(&mut self, run: &mut Run, until: Until) -> Result<(), TargetError> {
        self.live.run_until(until.clone());
        run.engine.review_pads();
        run.engine.rearm(&mut *run.target)?;
        tell(run, News::Running(until));
        Ok(())
    }

    /// Waits for the next request. There is none once the front end has said to finish.
    fn next_request(run: &mut Run) -> Option<Request> {
        while run.requests.is_empty() && !run.finished {
            match run.commands.recv().unwrap_or(Command::Finish) {
                Command::Steer(request) => run.requests.push_back(request),
                Command::Snapshot => run.send(Update::Snapshot(run.engine.report())),
                Command::Interrupt | Command::Finish => run.finished = true,
            }
        }
        run.requests.pop_front()
    }

    fn update(&mut self, run: &Run, limit: usize) {
        tell(run, News::Changes(self.live.take_changes(&run.engine, limit)));
        (self.wants_changes, self.next_update) = (false, Instant::now() + UPDATE_INTERVAL);
    }

    /// Carries out a request that neither stops nor starts the target.
    fn answer(&mut self, run: &mut Run, request: Request, view: Option<&View>) {
        let (live, engine) = (&mut self.live, &mut run.engine);
        let news = match request {
            Request::Pause | Request::Resume(_) | Request::Inspect { .. } => return,
            Request::Changes => return self.wants_changes = true,
            Request::Signalled => return run.interrupted = true,
            Request::Evaluate(text) => {
                let view = view.ok_or_else(|| Diagnostic::error("the target is not paused"));
                let value = view.and_then(|it| it.evaluate(&text, live, engine, &mut *run.target));
                Ok(News::Value { text, value })
            }
            Request::Complete { text, node } => {
                let names = match (node, view) {
                    (Some(node), _) => engine.complete_at(&node, &text),
                    (None, view) => view.map(|view| view.complete(&text)).unwrap_or_default(),
                };
                Ok(News::Completions { text, names })
            }
            Request::Remove(id) => {
                live.remove(engine, &id);
                Ok(live.loaded(engine, false))
            }
            Request::Install(id) => live.install(engine, &id).map(|()| live.loaded(engine, false)),
            Request::Reset(id) => live.reset(engine, &id).map(|()| live.loaded(engine, false)),
            Request::Reload => live.reload(engine).map(|reloaded| {
                if reloaded.changed && !reloaded.warnings.is_empty() {
                    run.send(Update::Warnings(reloaded.warnings));
                }
                live.loaded(&run.engine, reloaded.changed)
            }),
            Request::Functions => Ok(News::Functions(engine.functions())),
            Request::Nodes(function) => {
                let nodes = engine.nodes(&function);
                Ok(News::Nodes(function, nodes))
            }
            Request::Vet(draft) => {
                let faults = live.vet(engine, &draft);
                Ok(News::Vetted(draft, faults))
            }
            Request::Add(draft) => {
                let added = live.add(engine, &draft);
                tell(run, live.loaded(&run.engine, false));
                added.map(News::Added)
            }
        };
        tell(run, news.unwrap_or_else(News::Rejected));
    }
}

impl Standstill {
    fn look(&mut self, run: &mut Run, thread: usize, frame: Option<usize>) {
        let (view, seen) =
            View::open(&run.engine, &mut *run.target, &self.threads, thread, frame).unzip();
        let (at_start, event) = (self.cause.at_start, self.cause.event.clone());
        tell(run, News::Paused(Box::new(Pause { at_start, event, ..seen.unwrap_or_default() })));
        self.view = view;
    }
}

fn tell(run: &Run, news: News) {
    run.send(Update::News(news));
}
