//! The tracer's main loop.

use std::collections::VecDeque;
use std::io::{self, BufReader, PipeWriter};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use reqprobe_channel::signals::{Signal, Signals};
use reqprobe_channel::{Command, Request, Update};
use reqprobe_probes::plan::cut_off_after;
use reqprobe_probes::target::{End, Stop, Target, TargetError};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::{ExpectedStatus, Provenance, Report};

use super::alarm::Alarm;
use super::job::Opened;
use super::listener::{GRACE, Listener};
use super::process::Channel;
use super::steer::Steering;
use super::{Cancellation, Job, Launch, TargetSpec, local, wire};
use crate::bind::ProgramFile;
use crate::engine::{Engine, Live, Options};
use crate::provenance::{self, PendingSum};
use crate::suite::Suite;

const LEAST_WAIT: Duration = Duration::from_millis(1);

/// How long the front end may take to say that it got the signal that killed the target too.
const SIGNAL_SKEW: Duration = Duration::from_millis(250);

/// Does the job that arrives from the front end.
pub(super) fn serve(Channel { incoming, outgoing: channel }: Channel) -> io::Result<()> {
    let mut incoming = BufReader::new(incoming);
    let job: Job = wire::receive(&mut incoming).ok_or(io::ErrorKind::UnexpectedEof)?;
    let cancellation = Cancellation::watch(&job.target)?;
    let signals = Signals::catch(&[&Signal::ENDING[..], &[Signal::BrokenPipe]].concat())?;
    local::prepare_signals()?;
    let provenance = provenance::begin(job.target.command());
    let (listener, commands) = Listener::start(incoming, signals, channel.try_clone()?);
    let setting = Setting { job: &job, listener: &listener, commands, cancellation, provenance };
    if let TargetSpec::Launch(Launch { suite: Some(ignored), .. }) = &job.target {
        return match prepare_suite(&job, ignored, &channel, &listener) {
            Ok((suite, opened)) => run(setting, channel, suite, opened, Run::complete_suite),
            Err(diagnostics) => wire::send(&channel, &Update::Refused(diagnostics)),
        };
    }
    let program = job.target.program();
    let sums = Vec::from_iter(program.as_ref().ok().and_then(ProgramFile::start_sum));
    let (mut engine, live, opened) = match prepare(&job, program, &channel, &listener) {
        Ok(prepared) => prepared,
        Err(diagnostics) => return wire::send(&channel, &Update::Refused(diagnostics)),
    };
    if opened.target.joined_late() {
        engine.join_late();
    }
    if job.until_passed {
        engine.end_at_passing();
    }
    if job.interactive {
        engine.expect_additions();
    }
    let steering = live.map(|live| Steering::new(live, job.target.starts_afresh()));
    run(setting, channel, engine, opened, |run| run.complete(steering, sums))
}

/// What a run needs, whatever it verifies.
struct Setting<'a> {
    job: &'a Job,
    listener: &'a Listener,
    commands: Receiver<Command>,
    cancellation: Cancellation,
    provenance: Provenance,
}

fn run<V>(
    Setting { job, listener, commands, cancellation, provenance }: Setting<'_>,
    channel: PipeWriter,
    engine: V,
    opened: Opened,
    complete: impl FnOnce(Run<V>),
) -> io::Result<()> {
    // A front end that is slow or suspended must never hold up the target.
    let (updates, outgoing) = mpsc::channel();
    let writer =
        thread::spawn(move || outgoing.iter().try_for_each(|update| wire::send(&channel, &update)));
    let waker = opened.target.waker();
    listener.wake(waker.clone());
    let ends_at = job.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    // A pause puts the end off.
    ends_at.into_iter().filter(|_| !job.interactive).for_each(cut_off_after);
    let is_foreign = opened.target.joined_late();
    let run = Run {
        engine,
        cancellation,
        provenance,
        expected_status: job.expected_status.clone().or(is_foreign.then_some(ExpectedStatus::Any)),
        target: opened.target,
        pid: opened.pid,
        commands,
        updates,
        alarm: Alarm::new(waker),
        alarm_for: None,
        ends_at,
        until_passed: job.until_passed,
        unrestored: None,
        started: false,
        interrupted: false,
        finished: false,
        requests: VecDeque::new(),
    };
    complete(run);
    writer.join().unwrap_or(Ok(()))
}

fn prepare_suite(
    job: &Job,
    ignored: &[String],
    channel: &PipeWriter,
    listener: &Listener,
) -> Result<(Suite, Opened), Vec<Diagnostic>> {
    let read = Suite::new(job.target.options(&job.options), ignored.to_vec());
    listener.stop_reading();
    let (suite, warnings) = read?;
    let _ = wire::send(channel, &Update::Warnings(warnings));
    Ok((suite, job.target.open(false).map_err(|diagnostic| vec![diagnostic])?))
}

/// Finds every fault in the requirements before the target is touched.
fn prepare(
    job: &Job,
    program: Result<ProgramFile, Diagnostic>,
    channel: &PipeWriter,
    listener: &Listener,
) -> Result<(Engine, Option<Live>, Opened), Vec<Diagnostic>> {
    let options = job.target.options(&job.options);
    let read = if job.interactive {
        Live::new(&options, program).map(|(engine, live, said)| (engine, Some(live), said))
    } else {
        Engine::new(&options, program).map(|(engine, said)| (engine, None, said))
    };
    listener.stop_reading();
    let (mut engine, live, warnings) = read?;
    if !warnings.is_empty() {
        let _ = wire::send(channel, &Update::Warnings(warnings));
    }
    if matches!(job.target, TargetSpec::Remote(_)) {
        engine.refuse_samples().map_err(|diagnostic| vec![diagnostic])?;
    }
    let only_samples = !job.interactive && engine.has_only_samples();
    let opened = job.target.open(only_samples).map_err(|diagnostic| vec![diagnostic])?;
    if let Some(passes) = engine.passes(&*opened.target).filter(|_| job.options.may_divide) {
        let only = passes.first().cloned().unwrap_or_default();
        let _ = wire::send(channel, &Update::Divided { passes, report: engine.report() });
        let options = Options { only, ..job.target.options(&job.options) };
        (engine, _) = Engine::new(&options, job.target.program())?;
    }
    engine.check_budget(&*opened.target).map_err(|diagnostic| vec![diagnostic])?;
    Ok((engine, live, opened))
}

/// What the tracer's loop asks alike of one engine and of a suite of them.
pub(super) trait Verifier {
    fn next_deadline(&self) -> Option<Duration>;
    fn snapshot(&mut self, target: &mut dyn Target) -> Report;
    fn tick(&mut self, target: &mut dyn Target);
    fn next_sample(&self) -> Option<Instant>;
    fn last_look(&mut self, target: &mut dyn Target) -> Result<(), TargetError>;
}

impl Verifier for Engine {
    fn next_deadline(&self) -> Option<Duration> {
        self.next_deadline()
    }

    fn snapshot(&mut self, target: &mut dyn Target) -> Report {
        self.catch_up(target);
        self.report()
    }

    fn tick(&mut self, target: &mut dyn Target) {
        self.tick(target);
    }

    fn next_sample(&self) -> Option<Instant> {
        self.next_sample()
    }

    fn last_look(&mut self, target: &mut dyn Target) -> Result<(), TargetError> {
        self.last_look(target)
    }
}

pub(super) struct Run<V = Engine> {
    pub engine: V,
    pub provenance: Provenance,
    cancellation: Cancellation,
    expected_status: Option<ExpectedStatus>,
    pub target: Box<dyn Target>,
    pid: Option<u32>,
    pub commands: Receiver<Command>,
    updates: Sender<Update>,
    pub alarm: Alarm,
    /// The deadline that the alarm is set for. Reading the clock costs too much to do at each stop.
    alarm_for: Option<Duration>,
    pub ends_at: Option<Instant>,
    until_passed: bool,
    /// Why the target could not be left as we found it.
    unrestored: Option<String>,
    started: bool,
    pub interrupted: bool,
    /// Whether the front end has said to finish.
    pub finished: bool,
    /// Those that have arrived, and wait for [`Steering`].
    pub requests: VecDeque<Request>,
}

impl Run {
    fn complete(mut self, mut steering: Option<Steering>, mut sums: Vec<PendingSum>) {
        self.engine.sum_files(&mut sums);
        let watched = self.watch(&mut steering);
        let has_failed = watched.is_err();
        let (end, error) = self.settle(watched);
        if has_failed || self.unrestored.is_some() {
            self.engine.doubt_all("the run ended in an error, so executions may have been missed");
        }
        let mut report = self.engine.finish(&mut *self.target, end);
        self.engine.sum_files(&mut sums);
        self.provenance.programs = sums.into_iter().map(PendingSum::finish).collect();
        self.annotate(&mut report, error);
        self.announce_start();
        if let Some(steering) = &mut steering {
            report = steering.linger(&mut self, report);
        }
        // The terminal UI may have read the files anew until now.
        if let Some(run) = &mut report.run {
            run.requirement_files = std::mem::take(&mut self.engine.requirement_files);
        }
        self.close(Update::Finished(report));
    }

    fn watch(&mut self, steering: &mut Option<Steering>) -> Result<End, TargetError> {
        loop {
            let stop = self.next_stop()?;
            if let (Stop::Modules { modules, .. }, Some(steering)) = (&stop, &mut *steering) {
                steering.live.note_modules(modules);
            }
            let held = match stop {
                Stop::Ended(end) => return Ok(self.attribute(end)),
                Stop::Woken if !self.obey() => return self.end_early(),
                stop => self.engine.handle(&mut *self.target, stop)?,
            };
            self.announce_start();
            // A reload, too, can leave only what has passed.
            let may_be_done = self.engine.has_new_verdicts() || steering.is_some();
            let changes = self.engine.changed_verdicts();
            for (id, verdict) in changes.into_iter().filter(|_| steering.is_none()) {
                self.send(Update::Verdict { id, verdict });
            }
            if self.until_passed && may_be_done && self.engine.steps_have_passed() {
                return self.end_early();
            }
            if let Some(steering) = steering
                && !steering.attend(self, held)?
            {
                return self.end_early();
            }
            if let Some(thread) = held {
                self.target.resume(thread.id)?;
            }
        }
    }

    fn announce_start(&mut self) {
        if !std::mem::replace(&mut self.started, true) {
            self.send(Update::Started { pid: self.pid, report: self.engine.report() });
        }
    }
}

impl<V: Verifier> Run<V> {
    pub fn next_stop(&mut self) -> Result<Stop, TargetError> {
        self.set_alarm();
        let stop = self.target.next_stop()?;
        self.alarm_for.take_if(|_| stop == Stop::Woken);
        Ok(stop)
    }

    /// How the run has ended, and what cut it short. After an error the target is let go.
    pub fn settle(&mut self, watched: Result<End, TargetError>) -> (End, Option<String>) {
        match watched {
            Ok(end) => (end, local::fatal_signal()),
            Err(error) => (self.let_go(), Some(error.to_string())),
        }
    }

    /// Adds to the final report what only the tracer knows.
    pub fn annotate(&mut self, report: &mut Report, error: Option<String>) {
        report.target.unrestored = self.unrestored.is_some();
        let mut errors: Vec<_> = error.into_iter().chain(self.unrestored.take()).collect();
        errors.dedup();
        report.error = (!errors.is_empty()).then(|| errors.join("\n"));
        report.target.expected_status = self.expected_status.take();
        report.run = Some(self.provenance.clone());
        self.cancellation.record(&mut report.target);
    }

    /// Restores the target, and then sends the `last` update.
    pub fn close(self, last: Update) {
        drop(self.target);
        let _ = self.updates.send(last);
    }

    pub fn end_early(&mut self) -> Result<End, TargetError> {
        self.engine.tick(&mut *self.target);
        self.engine.last_look(&mut *self.target)?;
        Ok(self.let_go())
    }

    fn let_go(&mut self) -> End {
        self.target.finish().unwrap_or_else(|error| {
            self.unrestored = Some(error.to_string());
            End::Detached
        })
    }

    fn set_alarm(&mut self) {
        let due = self.engine.next_deadline();
        let is_new = std::mem::replace(&mut self.alarm_for, due) != due;
        let deadline = due.filter(|_| is_new).and_then(|due| {
            // The clock may run far slower than the wall's, and is not to be polled meanwhile.
            let left = due.saturating_sub(self.target.clock()?.least).max(LEAST_WAIT);
            Instant::now().checked_add(left)
        });
        if let Some(time) =
            deadline.into_iter().chain(self.ends_at).chain(self.engine.next_sample()).min()
        {
            self.alarm.ring_by(time);
        }
    }

    /// Carries out the commands that have arrived, and returns whether the run goes on.
    pub fn obey(&mut self) -> bool {
        while let Ok(command) = self.commands.try_recv() {
            match command {
                Command::Snapshot => {
                    let report = self.engine.snapshot(&mut *self.target);
                    self.send(Update::Snapshot(report));
                }
                Command::Interrupt => {
                    self.interrupted = true;
                    self.ends_at = self.ends_at.into_iter().chain([Instant::now() + GRACE]).min();
                }
                Command::Finish => self.finished = true,
                Command::Steer(request) => self.requests.push_back(request),
            }
        }
        !self.finished && self.ends_at.is_none_or(|time| Instant::now() < time)
    }

    /// A signal that ended us and the target alike is not of the target's own making.
    pub fn attribute(&mut self, end: End) -> End {
        let End::Signalled(signal) = &end else { return end };
        let shared = matches!(signal.as_str(), "SIGINT" | "SIGTERM" | "SIGHUP" | "SIGQUIT")
            && (self.interrupted || self.hears_of_signal());
        if shared { End::Stopped } else { end }
    }

    fn hears_of_signal(&mut self) -> bool {
        let deadline = Instant::now() + SIGNAL_SKEW;
        loop {
            match self.commands.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Err(_) => return false,
                Ok(Command::Interrupt | Command::Steer(Request::Signalled)) => return true,
                Ok(Command::Finish) => {
                    self.finished = true;
                    return true;
                }
                Ok(Command::Steer(request)) => self.requests.push_back(request),
                Ok(Command::Snapshot) => {}
            }
        }
    }

    pub fn send(&self, update: Update) {
        // Without a front end the run is about to end anyway.
        let _ = self.updates.send(update);
    }
}
