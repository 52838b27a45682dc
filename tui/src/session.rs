//! Connects the screen of a run to its tracer, its target's terminal and its files.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use crossterm::event::Event;
use ratatui::Frame;
use reqprobe_channel::{Command, News, Request, Update};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::Report;
use reqprobe_requirements::terminal::safe_line;

use crate::pane::Pty;
use crate::run::{App, Order, TargetKind};
use crate::runtime::{Post, Runtime, Screen, TerminalRequest};
use crate::watch::Watcher;

/// Takes a tracer's updates, and `None` after the last.
pub type UpdateSink = Box<dyn Fn(Option<Update>) + Send>;

/// Takes commands for a tracer.
pub type CommandSink = Box<dyn Fn(&Command)>;

/// Starts tracers for an interactive job: one at first, and another for each restart.
pub trait Launcher {
    /// Starts a tracer that has `terminal` as its standard streams.
    fn start(&mut self, terminal: File, updates: UpdateSink) -> Result<CommandSink, Diagnostic>;
}

/// Shows a run until the user quits, and gives its report. If nothing could be verified, gives the reasons.
pub fn steer(launcher: &mut dyn Launcher, kind: TargetKind) -> Result<Report, Vec<Diagnostic>> {
    let mut runtime = Runtime::new().map_err(|fault| vec![fault])?;
    let post = Arc::new(runtime.post());
    let of_files = post.clone();
    let mut session = Session {
        app: App::new(Report::default(), kind),
        launcher,
        watcher: Watcher::new(move || of_files.send(Message::Saved)).ok(),
        post,
        started: 0,
        current: None,
        starting: None,
        refusal: Vec::new(),
        has_changes: false,
        report: None,
    };
    session.start().map_err(|fault| vec![fault])?;
    let shown = runtime.run(&mut session);
    for connection in session.current.iter().chain(&session.starting) {
        (connection.commands)(&Command::Finish);
    }
    while session.report.is_none() && (session.current.is_some() || session.starting.is_some()) {
        let Some(message) = runtime.next_message() else { break };
        session.message(message);
    }
    // Results are worth more than the news that the terminal has gone.
    session.report.take().ok_or_else(|| session.refusal.drain(..).chain(shown.err()).collect())
}

enum Message {
    /// From the connection of this number.
    Update(u32, Option<Box<Update>>),
    Output(u32, Vec<u8>),
    Saved,
}

/// One tracer. Dropping this ends its run.
struct Connection {
    number: u32,
    commands: CommandSink,
    pty: Pty,
    /// What came before its run had started.
    output: Vec<u8>,
    warnings: Vec<Diagnostic>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        (self.commands)(&Command::Finish);
    }
}

struct Session<'a> {
    app: App,
    launcher: &'a mut dyn Launcher,
    watcher: Option<Watcher>,
    post: Arc<Post<Message>>,
    started: u32,
    current: Option<Connection>,
    /// It takes over once its probes are in place, so a restart that is refused loses nothing.
    starting: Option<Connection>,
    refusal: Vec<Diagnostic>,
    /// Whether changes have come since the last frame. The next are asked for once these are drawn.
    has_changes: bool,
    /// Set once the current tracer has gone.
    report: Option<Report>,
}

impl Session<'_> {
    fn start(&mut self) -> Result<(), Diagnostic> {
        self.started += 1;
        let (number, of_output, of_updates) = (self.started, self.post.clone(), self.post.clone());
        let output = move |bytes| {
            of_output.send(Message::Output(number, bytes));
        };
        let (pty, terminal) = Pty::open(self.app.pane.size(), output)
            .map_err(|error| Diagnostic::error(format!("cannot open a terminal: {error}")))?;
        let updates = move |update: Option<Update>| {
            of_updates.send(Message::Update(number, update.map(Box::new)));
        };
        let commands = self.launcher.start(terminal, Box::new(updates))?;
        self.starting =
            Some(Connection { number, commands, pty, output: Vec::new(), warnings: Vec::new() });
        Ok(())
    }

    /// Until there is a screen, the line that the tracer is writing stands for it: a flash takes long.
    fn show_progress(&mut self, bytes: &[u8]) {
        self.app.pane.feed(bytes);
        let _ = write!(io::stdout(), "\r{}\x1b[K", safe_line(&self.app.pane.current_line()));
        let _ = io::stdout().flush();
    }

    fn before_start(&mut self, update: Option<Update>) -> Option<TerminalRequest> {
        let faults = match update {
            Some(Update::Started { pid, report }) => {
                let mut connection = self.starting.take()?;
                self.app.begin(report, pid);
                self.app.pane.feed(&std::mem::take(&mut connection.output));
                self.app.warn(std::mem::take(&mut connection.warnings));
                (self.current, self.report) = (Some(connection), None);
                return None;
            }
            Some(Update::Warnings(warnings)) => {
                self.starting.as_mut()?.warnings.extend(warnings);
                return None;
            }
            Some(Update::Refused(faults)) => faults,
            Some(_) => return None,
            None => vec![Diagnostic::error("the tracer process ended before the run began")],
        };
        self.starting = None;
        if self.current.is_none() {
            self.refusal = faults;
            return Some(TerminalRequest::Quit);
        }
        self.app.news(News::Rejected(faults));
        None
    }

    fn update(&mut self, update: Option<Update>) {
        match update {
            Some(Update::News(news)) => {
                if let (News::Loaded { watched, .. }, Some(watcher)) = (&news, &mut self.watcher) {
                    watcher.watch(watched);
                }
                self.has_changes |= matches!(news, News::Changes(_));
                self.app.news(news);
            }
            Some(Update::Warnings(warnings)) => self.app.warn(warnings),
            Some(Update::Finished(report)) => self.conclude(report),
            None if self.report.is_none() => {
                let error = Some("the tracer process ended without a report".to_owned());
                self.conclude(Report { error, ..self.app.report().clone() });
            }
            _ => {}
        }
    }

    fn conclude(&mut self, report: Report) {
        self.app.news(News::Ended(report.clone()));
        self.report = Some(report);
    }

    fn carry_out_orders(&mut self) {
        for order in self.app.take_orders() {
            match (order, &self.current) {
                (Order::Restart, _) if self.starting.is_none() => {
                    self.start().unwrap_or_else(|fault| self.complain(fault))
                }
                (Order::Ask(request), Some(to)) => (to.commands)(&Command::Steer(request)),
                (Order::Type(bytes), Some(to)) => {
                    if to.pty.signals(&bytes) {
                        (to.commands)(&Command::Steer(Request::Signalled));
                    }
                    to.pty.write(bytes);
                }
                _ => {}
            }
        }
    }

    /// Programs change the terminal's mode without a word, so it is asked for each time.
    fn look_at_terminal(&mut self) {
        self.app.pane.reads_lines = self.current.as_ref().is_none_or(|it| it.pty.reads_lines());
    }
}

impl Screen for Session<'_> {
    type Message = Message;

    fn draw(&mut self, frame: &mut Frame) {
        self.look_at_terminal();
        self.app.draw(frame);
        if let Some(current) = &mut self.current {
            current.pty.resize(self.app.pane.size());
            if std::mem::take(&mut self.has_changes) {
                (current.commands)(&Command::Steer(Request::Changes));
            }
        }
    }

    fn event(&mut self, event: Event) -> Option<TerminalRequest> {
        self.look_at_terminal();
        let request = self.app.event(event);
        self.carry_out_orders();
        request
    }

    fn message(&mut self, message: Message) -> Option<TerminalRequest> {
        let is = |connection: &Option<Connection>, number| {
            connection.as_ref().is_some_and(|it| it.number == number)
        };
        match message {
            Message::Update(number, update) if is(&self.starting, number) => {
                return self.before_start(update.map(|update| *update));
            }
            Message::Update(number, update) if is(&self.current, number) => {
                self.update(update.map(|update| *update))
            }
            Message::Output(number, bytes) if is(&self.current, number) => self.app.output(&bytes),
            Message::Output(number, bytes) if is(&self.starting, number) => {
                if self.current.is_none() {
                    self.show_progress(&bytes);
                }
                self.starting.as_mut()?.output.extend(bytes)
            }
            Message::Saved => self.app.ask(Request::Reload),
            // From a run that was restarted.
            Message::Update(..) | Message::Output(..) => {}
        }
        self.carry_out_orders();
        None
    }

    fn complain(&mut self, fault: Diagnostic) {
        self.app.complain(fault);
    }

    fn is_ready(&self) -> bool {
        self.current.is_some()
    }
}
