//! Hears commands and signals, whatever the tracer is busy with.

use std::io::{BufReader, PipeReader, PipeWriter};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use reqprobe_channel::signals::Signals;
use reqprobe_channel::{Command, Update};
use reqprobe_probes::plan::cut_off_after;
use reqprobe_probes::target::{End, Waker};
use reqprobe_requirements::report::Report;

use super::wire;
use crate::engine::record_end;

/// How long a launched target may take to end by itself after Ctrl-C.
pub(super) const GRACE: Duration = Duration::from_secs(2);

/// How long the reading of a program may go on once the run is to end. If it is done by then, the
/// report lists the requirements.
const LAST_READING: Duration = Duration::from_millis(500);

#[derive(Default)]
struct State {
    /// The way to the front end, for as long as the tracer only reads files and so may end at once.
    while_reading: Option<PipeWriter>,
    waker: Option<Waker>,
    has_heard: bool,
}

#[derive(Clone)]
pub(super) struct Listener {
    state: Arc<Mutex<State>>,
    commands: Sender<Command>,
}

impl Listener {
    /// The front end's death, and a signal to the tracer itself, end the run.
    pub fn start(
        mut incoming: BufReader<PipeReader>,
        signals: Signals,
        outgoing: PipeWriter,
    ) -> (Self, Receiver<Command>) {
        let (commands, received) = mpsc::channel();
        let state = Mutex::new(State { while_reading: Some(outgoing), ..State::default() });
        let listener = Self { state: state.into(), commands };
        let (for_commands, for_signals) = (listener.clone(), listener.clone());
        thread::spawn(move || {
            std::iter::from_fn(|| wire::receive(&mut incoming))
                .chain([Command::Finish])
                .for_each(|command| for_commands.pass_on(command))
        });
        thread::spawn(move || signals.for_each(|_| for_signals.pass_on(Command::Finish)));
        (listener, received)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// To be called before the target is touched, or anything is sent.
    pub fn stop_reading(&self) {
        self.state().while_reading = None;
    }

    /// From now on each command wakes the target, as those do that have come already.
    pub fn wake(&self, waker: Waker) {
        let mut state = self.state();
        state.waker = Some(waker.clone());
        if state.has_heard {
            waker();
        }
    }

    fn pass_on(&self, command: Command) {
        let end = match command {
            Command::Finish => Some(Instant::now()),
            Command::Interrupt => Some(Instant::now() + GRACE),
            _ => None,
        };
        end.into_iter().for_each(cut_off_after);
        if self.commands.send(command).is_err() {
            return;
        }
        let mut state = self.state();
        state.has_heard = true;
        let (waker, is_reading) = (state.waker.clone(), state.while_reading.is_some());
        drop(state);
        waker.into_iter().for_each(|waker| waker());
        if is_reading && end.is_some() {
            thread::sleep(LAST_READING);
            self.end_if_reading();
        }
    }

    fn end_if_reading(&self) {
        let state = self.state();
        let Some(outgoing) = &state.while_reading else { return };
        let unverified =
            vec!["the run was ended while the program was still being read".to_owned()];
        let mut report = Report { unverified, ..Report::default() };
        record_end(&mut report.target, End::Stopped);
        // A front end that is gone needs no report.
        let _ = wire::send(outgoing, &Update::Finished(report));
        std::process::exit(0);
    }
}
