//! The tracer's main loop.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigHandler, Signal, signal};
use reqprobe_probes::target::{End, Stop, Target, TargetError, Waker};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::channel::{Command, Request, Update};
use reqprobe_requirements::report::ExpectedStatus;
use signal_hook::consts::{SIGHUP, SIGINT, SIGPIPE, SIGTERM};
use signal_hook::iterator::Signals;

use super::alarm::Alarm;
use super::job::Opened;
use super::steer::Steering;
use super::{Cancellation, Inherited, Job, fatal, wire};
use crate::engine::{Engine, Live, Options, Probes};

/// How long a launched target may take to end by itself after Ctrl-C.
const GRACE: Duration = Duration::from_secs(2);

const LEAST_WAIT: Duration = Duration::from_millis(1);

/// How long the front end may take to say that it got the signal that killed the target too.
const SIGNAL_SKEW: Duration = Duration::from_millis(250);

/// Does the job that arrives on `channel`.
pub(super) fn serve(channel: UnixStream) -> io::Result<()> {
    let mut incoming = BufReader::new(channel.try_clone()?);
    let job: Job = wire::receive(&mut incoming).ok_or(io::ErrorKind::UnexpectedEof)?;
    let inherited = Inherited::now();
    let cancellation = Cancellation::watch(&job.target, &inherited)?;
    let signals =
        Signals::new(inherited.ending(&[SIGINT, SIGTERM, SIGHUP]).into_iter().chain([SIGPIPE]))?;
    fatal::catch()?;
    // SAFETY: the default action is no handler. An ignored SIGCHLD would hide the target's end.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
    let (mut engine, live, opened) = match prepare(&job, inherited, &channel) {
        Ok(prepared) => prepared,
        Err(diagnostics) => return wire::send(&channel, &Update::Refused(diagnostics)),
    };
    // What is no process of this machine prints through us.
    if opened.pid.is_some() {
        let_go_of_standard_streams()?;
    }

    // A front end that is slow or suspended must never hold up the target.
    let (updates, outgoing) = mpsc::channel();
    let writer =
        thread::spawn(move || outgoing.iter().try_for_each(|update| wire::send(&channel, &update)));
    let waker = opened.target.waker();
    let commands = listen(incoming, signals, &waker);
    let is_foreign = opened.target.joined_late();
    if is_foreign {
        engine.join_late();
    }
    let run = Run {
        engine,
        cancellation,
        expected_status: job.expected_status.or(is_foreign.then_some(ExpectedStatus::Any)),
        target: opened.target,
        pid: opened.pid,
        commands,
        updates,
        alarm: Alarm::new(waker),
        alarm_for: None,
        ends_at: job.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        until_passed: job.until_passed,
        unrestored: None,
        started: false,
        interrupted: false,
        finished: false,
        requests: VecDeque::new(),
    };
    run.complete(live.map(|live| Steering::new(live, job.target.starts_afresh())));
    writer.join().unwrap_or(Ok(()))
}

/// Finds every fault in the requirements before the target is touched.
fn prepare(
    job: &Job,
    inherited: Inherited,
    channel: &UnixStream,
) -> Result<(Engine, Option<Live>, Opened), Vec<Diagnostic>> {
    let (options, program) = (job.target.options(&job.options), job.target.program());
    let (mut engine, live, warnings) = if job.interactive {
        // Stepping and edits need every probe to stop.
        let options = Options { probes: Probes::Breakpoints, ..options };
        Live::new(&options, program).map(|(engine, live, said)| (engine, Some(live), said))?
    } else {
        Engine::new(&options, program).map(|(engine, said)| (engine, None, said))?
    };
    if !warnings.is_empty() {
        let _ = wire::send(channel, &Update::Warnings(warnings));
    }
    let opened = job.target.open(inherited).map_err(|diagnostic| vec![diagnostic])?;
    if let Some(passes) = engine.passes(&*opened.target).filter(|_| job.options.may_divide) {
        let only = passes.first().cloned().unwrap_or_default();
        let _ = wire::send(channel, &Update::Divided { passes, report: engine.report() });
        let options = Options { only, ..job.target.options(&job.options) };
        (engine, _) = Engine::new(&options, job.target.program())?;
    }
    engine.check_budget(&*opened.target).map_err(|diagnostic| vec![diagnostic])?;
    Ok((engine, live, opened))
}

/// Whoever reads or feeds the target must see it close its streams.
fn let_go_of_standard_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    nix::unistd::dup2_stdin(&null)?;
    Ok(nix::unistd::dup2_stdout(&null)?)
}

/// Passes commands on. The front end's death, and a signal to the tracer itself, end the run.
fn listen(
    mut incoming: BufReader<UnixStream>,
    mut signals: Signals,
    waker: &Waker,
) -> Receiver<Command> {
    let (sender, commands) = mpsc::channel();
    let waker = waker.clone();
    let pass_on = move |command| {
        if sender.send(command).is_ok() {
            waker();
        }
    };
    let pass_on_too = pass_on.clone();
    thread::spawn(move || {
        std::iter::from_fn(|| wire::receive(&mut incoming))
            .chain([Command::Finish])
            .for_each(pass_on)
    });
    thread::spawn(move || signals.forever().for_each(|_| pass_on_too(Command::Finish)));
    commands
}

pub(super) struct Run {
    pub engine: Engine,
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
    fn complete(mut self, mut steering: Option<Steering>) {
        let (end, error) = match self.watch(&mut steering) {
            Ok(end) => (end, fatal::caught()),
            Err(error) => (self.let_go(), Some(error.to_string())),
        };
        let mut report = self.engine.finish(&mut *self.target, end);
        report.target.unrestored = self.unrestored.is_some();
        let mut errors: Vec<_> = error.into_iter().chain(self.unrestored.take()).collect();
        errors.dedup();
        report.error = (!errors.is_empty()).then(|| errors.join("\n"));
        report.target.expected_status = self.expected_status.take();
        self.cancellation.record(&mut report.target);
        self.announce_start();
        if let Some(steering) = &mut steering {
            report = steering.linger(&mut self, report);
        }
        drop(self.target);
        let _ = self.updates.send(Update::Finished(report));
    }

    fn watch(&mut self, steering: &mut Option<Steering>) -> Result<End, TargetError> {
        loop {
            self.set_alarm();
            let stop = self.target.next_stop()?;
            if let (Stop::Modules { modules, .. }, Some(steering)) = (&stop, &mut *steering) {
                steering.live.note_modules(modules);
            }
            self.alarm_for.take_if(|_| stop == Stop::Woken);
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

    fn end_early(&mut self) -> Result<End, TargetError> {
        self.engine.tick(&mut *self.target);
        Ok(self.let_go())
    }

    fn let_go(&mut self) -> End {
        self.target.finish().unwrap_or_else(|error| {
            self.unrestored = Some(error.to_string());
            End::Detached
        })
    }

    fn announce_start(&mut self) {
        if !std::mem::replace(&mut self.started, true) {
            self.send(Update::Started { pid: self.pid, report: self.engine.report() });
        }
    }

    fn set_alarm(&mut self) {
        let due = self.engine.next_deadline();
        let is_new = std::mem::replace(&mut self.alarm_for, due) != due;
        let deadline = due.filter(|_| is_new).and_then(|due| {
            // The clock may run far slower than the wall's, and is not to be polled meanwhile.
            let left = due.saturating_sub(self.target.clock()?.least).max(LEAST_WAIT);
            Instant::now().checked_add(left)
        });
        if let Some(time) = deadline.into_iter().chain(self.ends_at).min() {
            self.alarm.ring_by(time);
        }
    }

    /// Carries out the commands that have arrived, and returns whether the run goes on.
    fn obey(&mut self) -> bool {
        while let Ok(command) = self.commands.try_recv() {
            match command {
                Command::Snapshot => {
                    self.engine.collect_counts(&mut *self.target, None);
                    self.send(Update::Snapshot(self.engine.report()));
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
    fn attribute(&mut self, end: End) -> End {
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
