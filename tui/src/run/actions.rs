//! What the command keys do.

use crossterm::event::KeyCode;
use reqprobe_channel::{Request, Until};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::edit::{self, NewStep};
use reqprobe_requirements::report::{StubReport, Verdict};
use reqprobe_requirements::terminal::counted;

use super::picker::Picker;
use super::{App, Focus, Mode, Order, State, TargetKind, status};
use crate::runtime::TerminalRequest;
use crate::widgets::chrome::Popup;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Steer(Steer),
    AddStep,
    Restart,
    Reload,
    Search,
    Filter,
    FoldAll(bool),
    Zoom,
    Back,
    EditSource,
    EditRequirement,
    Copy,
    Messages,
    Help,
    Quit,
}

/// These need a target that has not ended.
#[derive(Clone, Copy)]
pub(super) enum Steer {
    Continue,
    Pause,
    ToEvent,
    ToEventOfSelection,
    ToFailure,
    Evaluate,
    Frame(isize),
    NextThread,
    Type,
    ToggleProbes,
    Reset,
}

impl Action {
    pub fn of(key: KeyCode) -> Option<Self> {
        let KeyCode::Char(character) = key else {
            return [(KeyCode::Esc, Self::Back), (KeyCode::F(1), Self::Help)]
                .into_iter()
                .find_map(|(own, action)| (own == key).then_some(action));
        };
        Some(match character {
            'c' => Self::Steer(Steer::Continue),
            'p' => Self::Steer(Steer::Pause),
            'n' => Self::Steer(Steer::ToEvent),
            's' => Self::Steer(Steer::ToEventOfSelection),
            'f' => Self::Steer(Steer::ToFailure),
            ':' => Self::Steer(Steer::Evaluate),
            ']' => Self::Steer(Steer::Frame(1)),
            '[' => Self::Steer(Steer::Frame(-1)),
            'T' => Self::Steer(Steer::NextThread),
            't' => Self::Steer(Steer::Type),
            'i' => Self::Steer(Steer::ToggleProbes),
            'x' => Self::Steer(Steer::Reset),
            'a' => Self::AddStep,
            'R' => Self::Restart,
            'L' => Self::Reload,
            '/' => Self::Search,
            'v' => Self::Filter,
            '-' => Self::FoldAll(true),
            '+' | '=' => Self::FoldAll(false),
            'z' => Self::Zoom,
            'e' => Self::EditSource,
            'E' => Self::EditRequirement,
            'y' => Self::Copy,
            'm' => Self::Messages,
            '?' => Self::Help,
            'q' => Self::Quit,
            _ => return None,
        })
    }
}

impl App {
    pub(super) fn act(&mut self, action: Action) -> Option<TerminalRequest> {
        let (is_saved, is_launched) =
            (self.kind == TargetKind::Saved, self.kind == TargetKind::Launched);
        match action {
            Action::Steer(_) | Action::AddStep | Action::Restart | Action::Reload if is_saved => {
                self.say("This is a saved run: there is no program to steer.")
            }
            Action::Steer(Steer::Type) if is_launched => self.focus = Focus::Terminal,
            Action::Steer(_) if matches!(self.state, State::Ended) => self.say(if is_launched {
                "The run is over. R starts another."
            } else {
                "The run is over."
            }),
            Action::Steer(steer) => self.steer(steer),
            Action::AddStep => {
                let part = self.tree.part(&self.report)?;
                let requirement = self.tree.selection(&self.report)?.requirement;
                self.mode = Mode::Picker(Box::new(Picker::new(requirement, part.verification)));
                self.ask(Request::Functions);
            }
            Action::Restart if is_launched => self.orders.push(Order::Restart),
            Action::Restart => {
                self.say("Only a program that reqprobe has launched can be restarted.")
            }
            Action::Reload => self.ask(Request::Reload),
            Action::Search => (self.mode, self.focus) = (Mode::Search, Focus::Tree),
            Action::Filter => self.next_filter(),
            Action::FoldAll(folded) => self.tree.fold_all(&self.report, folded),
            Action::Zoom => self.zoomed = !self.zoomed,
            Action::Back if !self.problems.is_empty() => self.warnings.append(&mut self.problems),
            Action::Back if self.zoomed => self.zoomed = false,
            Action::Back if self.focus != Focus::Tree => self.focus = Focus::Tree,
            Action::Back => self.tree.clear_filters(&self.report),
            Action::EditSource => return Some(TerminalRequest::Edit(self.subject()?.place())),
            Action::EditRequirement => {
                let problem = self.problems.iter().find_map(|it| it.place.as_deref().cloned());
                let selected = || self.tree.selection(&self.report)?.written().cloned();
                return problem.or_else(selected).map(TerminalRequest::Edit);
            }
            Action::Copy => {
                let step = self.tree.selection(&self.report)?.step?;
                let is_key =
                    |label: &str| matches!(label, "when" | "pre" | "post" | "throws" | "per");
                let conditions = step.conditions.iter().filter(|it| is_key(&it.label)).cloned();
                return self
                    .copy(&NewStep { node: step.node.clone(), conditions: conditions.collect() });
            }
            Action::Messages => self.show_messages(),
            Action::Help => self.popup = Some(Popup::help(status::HELP)),
            Action::Quit => return Some(TerminalRequest::Quit),
        }
        None
    }

    fn steer(&mut self, steer: Steer) {
        let part = self.tree.part(&self.report);
        let is_linked =
            self.tree.selection(&self.report).is_some_and(|it| it.verification.is_some());
        let is_running = matches!(self.state, State::Running(_));
        let looked_at =
            self.pause().map(|it| (it.thread, it.threads.len(), it.frame, it.frames.len()));
        match (steer, part.filter(|_| is_linked), looked_at) {
            (Steer::Continue, ..) => self.ask(Request::Resume(Until::Told)),
            (Steer::ToEvent, ..) => self.ask(Request::Resume(Until::Event)),
            (Steer::ToFailure, ..) => self.ask(Request::Resume(Until::Failure)),
            (Steer::Pause, ..) => {
                if is_running {
                    self.state = State::Pausing;
                }
                self.ask(Request::Pause);
            }
            (Steer::Type, ..) => self.say("The program does not run in this terminal."),
            // Were it refused, the condition's letters would be taken for commands.
            (Steer::Evaluate, ..) => {
                self.steer(Steer::Pause);
                self.mode = Mode::Prompt;
                self.zoomed &= self.focus == Focus::Variables;
                if self.focus == Focus::Timeline {
                    self.focus = Focus::Variables;
                }
                self.ask_for_names();
            }
            (Steer::Frame(by), _, Some((thread, _, frame, frames))) => {
                let frame = frame.saturating_add_signed(by).min(frames.saturating_sub(1));
                self.ask(Request::Inspect { thread, frame: Some(frame) });
            }
            (Steer::NextThread, _, Some((thread, threads, ..))) => {
                self.ask(Request::Inspect { thread: (thread + 1) % threads.max(1), frame: None })
            }
            (Steer::Frame(_) | Steer::NextThread, ..) => {
                self.say("Pause the program first, with p.")
            }
            (_, None, _) => self.say("Select a requirement that is linked to code."),
            (Steer::ToEventOfSelection, Some(part), _) => {
                self.ask(Request::Resume(Until::EventOf(part)))
            }
            (Steer::ToggleProbes, Some(part), _) if self.removed.remove(&part.id) => {
                self.timeline.remark(&format!("the probes of {} were installed", part.id));
                self.ask(Request::Install(part.id));
            }
            (Steer::ToggleProbes, Some(part), _) => {
                self.timeline.remark(&format!("the probes of {} were removed", part.id));
                self.removed.insert(part.id.clone());
                self.ask(Request::Remove(part.id));
            }
            (Steer::Reset, Some(part), _) => {
                self.timeline.remark(&format!("{} was reset", part.id));
                self.ask(Request::Reset(part.id));
            }
        }
    }

    /// Passes over the verdicts that no requirement has.
    fn next_filter(&mut self) {
        use Verdict::{Failed, Passed, Pending, Unknown, Unlinked};
        let all = [None, Some(Failed), Some(Unknown), Some(Pending), Some(Passed), Some(Unlinked)];
        let mut later = all.into_iter().skip_while(|&it| it != self.tree.verdict).skip(1).flatten();
        self.tree.verdict =
            later.find(|&verdict| self.report.requirements.iter().any(|it| it.verdict == verdict));
        self.tree.refilter(&self.report);
        self.selection_moved();
    }

    fn show_messages(&mut self) {
        let error =
            self.report.error.iter().filter(|_| self.problems.is_empty()).map(Diagnostic::error);
        let faults = self.problems.iter().chain(&self.warnings).cloned().chain(error).collect();
        let stubbed = |stub: &StubReport| {
            format!(
                "{} was stubbed in {} of {}",
                stub.node,
                stub.stubbed,
                counted(stub.calls, "call")
            )
        };
        let notes = self.report.notes.iter().cloned().chain(self.report.stubs.iter().map(stubbed));
        self.popup = Some(Popup::messages(faults, notes.collect()));
    }

    pub(super) fn copy(&mut self, step: &NewStep) -> Option<TerminalRequest> {
        self.say("The step's text is on the clipboard, if the terminal allows that.");
        Some(TerminalRequest::Copy(edit::step_text(step)))
    }
}
