//! The screen of a run, live or saved.

mod actions;
mod draw;
mod evidence;
mod input;
mod inspector;
mod layout;
mod news;
mod picker;
mod plot;
mod status;
#[cfg(test)]
mod tests;
mod timeline;
mod tree;

use std::collections::HashSet;

use crossterm::event::Event;
use ratatui::Frame;
use ratatui::layout::{Rect, Size};
use ratatui::text::Span;
use reqprobe_channel::{Pause, Request, Until};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::{self, Report};

use crate::pane::Pane;
use crate::runtime::{self, Screen, TerminalRequest};
use crate::widgets::chrome::Popup;
use crate::widgets::list::Scroll;
use crate::widgets::source::{SourceView, Subject};
use crate::widgets::text::{plain, span};
use crate::widgets::theme;
use inspector::Inspector;
use picker::Picker;
use timeline::Timeline;
use tree::Tree;

/// How the run came by its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    /// It was started in the target's pane, and can be started again.
    Launched,
    /// It is a process with a terminal of its own.
    Attached,
    /// It is behind a debug probe or a GDB server, and may print through that.
    Remote,
    /// There is only a report.
    Saved,
}

/// Shows a saved run until the user quits.
pub fn browse(report: Report) -> Result<(), Diagnostic> {
    runtime::show(&mut App::new(report, TargetKind::Saved))
}

/// What the screen wants of the tracer or the target.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a key makes only a few")]
pub(crate) enum Order {
    Ask(Request),
    Type(Vec<u8>),
    Restart,
}

enum State {
    Running(Until),
    /// It has been asked to pause.
    Pausing,
    Paused(Box<Pause>),
    Ended,
}

/// The panes, in the order of Tab.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Focus {
    Tree,
    Source,
    Evidence,
    Variables,
    Timeline,
    Terminal,
}

/// What takes the keys.
enum Mode {
    Panes,
    Search,
    Prompt,
    Picker(Box<Picker>),
}

pub(crate) struct App {
    report: Report,
    kind: TargetKind,
    pid: Option<u32>,
    state: State,
    /// The ids of the requirements whose probes are out.
    removed: HashSet<String>,

    tree: Tree,
    source: SourceView,
    /// Whether the source is that of the paused frame, and not of the selection.
    shows_frame: bool,
    evidence: Scroll,
    inspector: Inspector,
    timeline: Timeline,
    pub pane: Pane,

    focus: Focus,
    zoomed: bool,
    /// Where each pane was drawn.
    areas: Vec<(Focus, Rect)>,
    mode: Mode,
    popup: Option<Popup>,
    /// It stays until the next key.
    notice: Option<Span<'static>>,
    /// Why the files on disk are not the ones in use.
    problems: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    orders: Vec<Order>,
}

impl App {
    pub fn new(report: Report, kind: TargetKind) -> Self {
        Self {
            tree: Tree::new(&report),
            report,
            kind,
            pid: None,
            state: if kind == TargetKind::Saved { State::Ended } else { State::Pausing },
            removed: HashSet::new(),
            source: SourceView::default(),
            shows_frame: false,
            evidence: Scroll::default(),
            inspector: Inspector::default(),
            timeline: Timeline::default(),
            pane: Pane::new(Size::new(80, 24)),
            focus: Focus::Tree,
            zoomed: false,
            areas: Vec::new(),
            mode: Mode::Panes,
            popup: None,
            notice: None,
            problems: Vec::new(),
            warnings: Vec::new(),
            orders: Vec::new(),
        }
    }

    pub fn report(&self) -> &Report {
        &self.report
    }

    pub fn ask(&mut self, request: Request) {
        self.orders.push(Order::Ask(request));
    }

    pub fn take_orders(&mut self) -> Vec<Order> {
        std::mem::take(&mut self.orders)
    }

    /// Takes what the target has written.
    pub fn output(&mut self, bytes: &[u8]) {
        let answers = self.pane.feed(bytes);
        self.orders.extend((!answers.is_empty()).then_some(Order::Type(answers)));
    }

    fn say(&mut self, notice: impl AsRef<str>) {
        self.notice = Some(plain(notice));
    }

    fn pause(&self) -> Option<&Pause> {
        match &self.state {
            State::Paused(pause) => Some(pause),
            _ => None,
        }
    }

    /// The frame that is looked at, once the target has run.
    fn frame(&self) -> Option<&report::Frame> {
        self.pause().filter(|pause| !pause.at_start).and_then(|it| it.frames.get(it.frame))
    }

    /// What the source pane shows: the paused frame, the selected node, or else where that is written.
    fn subject(&self) -> Option<Subject> {
        let of_frame =
            |frame: &report::Frame| Some(Subject::line(frame.file.as_ref()?, frame.line?));
        self.frame().filter(|_| self.shows_frame).and_then(of_frame).or_else(|| {
            let selection = self.tree.selection(&self.report)?;
            let in_code = selection.step.and_then(|step| {
                Some(Subject { code: step.code.clone()?, excerpt: step.excerpt.clone() })
            });
            in_code.or_else(|| selection.written().map(|at| Subject::line(&at.file, at.line)))
        })
    }

    /// Whether keys go to the target.
    fn is_typing(&self) -> bool {
        self.focus == Focus::Terminal
            && self.kind == TargetKind::Launched
            && !matches!(self.state, State::Ended)
    }
}

impl Screen for App {
    type Message = ();

    fn draw(&mut self, frame: &mut Frame) {
        self.draw_all(frame);
    }

    fn event(&mut self, event: Event) -> Option<TerminalRequest> {
        self.take_event(&event)
    }

    fn complain(&mut self, fault: Diagnostic) {
        self.notice = Some(span(theme::BAD, fault.to_string()));
    }
}
