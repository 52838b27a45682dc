//! The event loop that every screen runs in. It sleeps until something arrives.

mod editor;
mod terminal;

use std::io;
use std::process::ExitStatus;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyEvent, KeyEventKind, KeyModifiers, MouseEventKind};
use ratatui::Frame;
use reqprobe_channel::signals::{Signal, Signals};
use reqprobe_requirements::{Diagnostic, Place};

use crate::widgets::theme;
use terminal::Terminal;
pub use terminal::require_terminal;

/// The least time between two frames, and the same after a key.
const FRAME_INTERVAL: Duration = Duration::from_millis(33);
const KEY_INTERVAL: Duration = Duration::from_millis(4);

/// Where frames are slow, the pause after one is this many times as long, so that few keys meet one.
const REST_PER_FRAME: u32 = 10;

/// Senders wait once this many inputs are queued, so that no flood can keep a key waiting.
const QUEUE_LENGTH: usize = 4;

const ALT_GR: KeyModifiers = KeyModifiers::CONTROL.union(KeyModifiers::ALT);

/// What a screen wants of the real terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TerminalRequest {
    Quit,
    Suspend,
    Repaint,
    Edit(Place),
    Copy(String),
}

pub(crate) trait Screen {
    /// What reaches it from other threads.
    type Message: Send + 'static;

    fn draw(&mut self, frame: &mut Frame);

    fn event(&mut self, event: Event) -> Option<TerminalRequest>;

    fn message(&mut self, _message: Self::Message) -> Option<TerminalRequest> {
        None
    }

    /// A request could not be granted.
    fn complain(&mut self, fault: Diagnostic);

    /// Until then the terminal is left as it is.
    fn is_ready(&self) -> bool {
        true
    }
}

enum Input<Message> {
    Terminal(io::Result<Event>),
    Signal(Signal),
    EditorClosed(io::Result<ExitStatus>),
    Message(Message),
}

/// Sends a screen messages, from any thread.
pub(crate) struct Post<Message>(SyncSender<Input<Message>>);

impl<Message> Post<Message> {
    /// Returns whether the screen is still there.
    pub fn send(&self, message: Message) -> bool {
        self.0.send(Input::Message(message)).is_ok()
    }
}

pub(crate) struct Runtime<Message> {
    sender: SyncSender<Input<Message>>,
    inputs: Receiver<Input<Message>>,
    /// Lets the reader of keys read one more. It is held back while another program has the terminal.
    next_key: Sender<()>,
    /// `None` until the screen is ready, and while an editor runs.
    terminal: Option<Terminal>,
    editing: bool,
}

impl<Message: Send + 'static> Runtime<Message> {
    pub fn new() -> Result<Self, Diagnostic> {
        require_terminal()?;
        let (sender, inputs) = mpsc::sync_channel(QUEUE_LENGTH);
        let signals = Signals::catch(&Signal::ENDING).map_err(broken)?;
        let (of_signals, of_keys) = (sender.clone(), sender.clone());
        thread::spawn(move || {
            signals.for_each(|it| drop(of_signals.send(Input::Signal(it.signal))))
        });
        let (next_key, wanted) = mpsc::channel();
        thread::spawn(move || {
            wanted.iter().try_for_each(|()| of_keys.send(Input::Terminal(event::read())).ok())
        });
        Ok(Self { sender, inputs, next_key, terminal: None, editing: false })
    }

    pub fn post(&self) -> Post<Message> {
        Post(self.sender.clone())
    }

    /// Runs `screen` until it asks to quit or a signal says so, and gives the terminal back.
    pub fn run(&mut self, screen: &mut impl Screen<Message = Message>) -> Result<(), Diagnostic> {
        let outcome = self.serve(screen);
        self.terminal = None;
        outcome.map_err(broken)
    }

    /// Waits for the next message, with the terminal given back.
    pub fn next_message(&self) -> Option<Message> {
        self.inputs.iter().find_map(|input| match input {
            Input::Message(message) => Some(message),
            _ => None,
        })
    }

    fn serve(&mut self, screen: &mut impl Screen<Message = Message>) -> io::Result<()> {
        let (colour, mut drawn) = (theme::wants_colour(), Instant::now());
        let (mut due, mut rest) = (Some(drawn), FRAME_INTERVAL);
        loop {
            if self.terminal.is_none() && !self.editing && screen.is_ready() {
                self.terminal = Some(Terminal::take()?);
                let _ = self.next_key.send(());
            }
            if due.take_if(|due| *due <= Instant::now()).is_some()
                && let Some(terminal) = &mut self.terminal
            {
                let began = Instant::now();
                terminal.draw(|frame| {
                    screen.draw(frame);
                    theme::finish(frame.buffer_mut(), colour);
                })?;
                drawn = Instant::now();
                rest = ((drawn - began) * REST_PER_FRAME).clamp(FRAME_INTERVAL, FRAME_INTERVAL * 8);
            }
            let input = match due {
                Some(due) => {
                    self.inputs.recv_timeout(due.saturating_duration_since(Instant::now()))
                }
                None => self.inputs.recv().map_err(RecvTimeoutError::from),
            };
            let Ok(input) = input else { continue };
            let is_key = matches!(input, Input::Terminal(_));
            let next_frame = drawn + if is_key { KEY_INTERVAL } else { rest };
            due = due.into_iter().chain([next_frame]).min();
            match self.take(input, screen)? {
                Some(TerminalRequest::Quit) => return Ok(()),
                Some(request) => self.grant(request, screen)?,
                None => {}
            }
            if is_key && self.terminal.is_some() {
                let _ = self.next_key.send(());
            }
        }
    }

    fn take(
        &mut self,
        input: Input<Message>,
        screen: &mut impl Screen<Message = Message>,
    ) -> io::Result<Option<TerminalRequest>> {
        Ok(match input {
            Input::Terminal(event) => match event? {
                Event::Key(key) if key.kind == KeyEventKind::Release => None,
                // Windows reports AltGr, which types `[` on many keyboards, as these two.
                Event::Key(key) if cfg!(windows) && key.modifiers.contains(ALT_GR) => {
                    screen.event(Event::Key(KeyEvent { modifiers: key.modifiers - ALT_GR, ..key }))
                }
                // Only Windows reports mere motion.
                Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved => None,
                event => screen.event(event),
            },
            // These come from keys that were meant for the editor.
            Input::Signal(Signal::Interrupt | Signal::Quit) if self.editing => None,
            Input::Signal(_) => Some(TerminalRequest::Quit),
            Input::EditorClosed(status) => {
                self.editing = false;
                editor::fault(status).into_iter().for_each(|fault| screen.complain(fault));
                None
            }
            Input::Message(message) => screen.message(message),
        })
    }

    fn grant(&mut self, request: TerminalRequest, screen: &mut impl Screen) -> io::Result<()> {
        match (request, &mut self.terminal) {
            (TerminalRequest::Copy(text), Some(terminal)) => terminal.copy(&text)?,
            (TerminalRequest::Repaint, Some(terminal)) => terminal.repaint()?,
            #[cfg(windows)]
            (TerminalRequest::Suspend, _) => {
                screen.complain(Diagnostic::error("Windows cannot suspend a job"))
            }
            #[cfg(unix)]
            (TerminalRequest::Suspend, _) => {
                self.terminal = None;
                nix::sys::signal::killpg(nix::unistd::getpgrp(), nix::sys::signal::SIGTSTP)?;
            }
            (TerminalRequest::Edit(place), _) => match editor::command(&place) {
                Err(fault) => screen.complain(fault),
                // The loop goes on meanwhile, so that the target never waits for us.
                Ok(mut command) => {
                    (self.terminal, self.editing) = (None, true);
                    let sender = self.sender.clone();
                    thread::spawn(move || drop(sender.send(Input::EditorClosed(command.status()))));
                }
            },
            _ => {}
        }
        Ok(())
    }
}

/// Runs a screen that takes no messages.
pub(crate) fn show(screen: &mut impl Screen<Message = ()>) -> Result<(), Diagnostic> {
    Runtime::new()?.run(screen)
}

fn broken(error: io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot use the terminal: {error}"))
}
