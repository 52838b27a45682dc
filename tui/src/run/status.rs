//! The top line, with the target's state and the counts, and the bottom line, with the keys.

use ratatui::text::{Line, Span};
use reqprobe_channel::Until;
use reqprobe_requirements::report::{Report, Verdict};

use super::{App, Focus, Mode, State, TargetKind, timeline};
use crate::widgets::chrome::{Help, Hint, Popup};
use crate::widgets::text::{self, faint, line, plain, span};
use crate::widgets::theme;

pub(super) const HELP: Help = &[
    (
        "Run",
        &[
            ("c  p", "continue, pause"),
            ("n", "run to the next event of any step"),
            ("s", "run to the next event of the selection"),
            ("f", "run to the next failure"),
            ("R", "restart the program"),
            ("t", "type into its terminal; Ctrl-] leaves"),
        ],
    ),
    (
        "While paused",
        &[
            (":", "evaluate a condition"),
            ("]  [", "look at the calling frame, and back"),
            ("T", "look at the next thread"),
        ],
    ),
    (
        "The selected requirement",
        &[
            ("a", "add a step, by picking its code"),
            ("i", "remove its probes, or install them"),
            ("x", "reset its results"),
            ("y", "copy the step's text"),
            ("e  E", "edit the source, the requirement"),
        ],
    ),
    (
        "Move",
        &[
            ("↑↓  j k", "move or scroll; also the wheel"),
            ("←→  h l", "fold and unfold, or scroll sideways"),
            ("PgUp PgDn", "by a page; g and G to the ends"),
            ("-  +", "fold all, unfold all"),
            ("Tab", "next pane; also a click"),
            ("z", "zoom the pane"),
        ],
    ),
    (
        "Find",
        &[
            ("/", "search the requirements"),
            ("v", "show only one verdict, then the next"),
            ("Esc", "close, or show all again"),
        ],
    ),
    (
        "Other",
        &[
            ("m", "messages: errors, warnings and stubs"),
            ("L", "reload the files, as saving one does"),
            ("Ctrl-Z", "suspend"),
            ("q", "quit, and write the reports"),
        ],
    ),
];

/// How a run ended, to follow the program's name.
pub(super) fn ending(report: &Report) -> String {
    if report.error.is_some() { "was cut short".to_owned() } else { report.target.ending() }
}

impl App {
    pub(super) fn top_line(&self, width: usize) -> Line<'static> {
        let (badge, detail) = self.describe_state();
        let program = span(theme::BOLD, format!(" {} ", self.report.target.program));
        let least = badge.width() + program.width().min(12) + 1;
        let mut counts = [(true, true), (false, true), (false, false)]
            .into_iter()
            .map(|(symbols_and_words, words)| self.counts(symbols_and_words, words));
        let counts = counts.find(|counts| least + counts.width() <= width).unwrap_or_default();
        let mut left = line([badge, program]);
        if left.width() + 12 + counts.width() <= width {
            left.push_span(faint(detail));
        }
        text::spread(left, counts, width)
    }

    fn counts(&self, roomy: bool, words: bool) -> Line<'static> {
        let counts = self.report.tally().by_verdict();
        let shown = counts.into_iter().filter(|&(it, count)| count > 0 || it != Verdict::Unknown);
        line(shown.flat_map(|(verdict, count)| {
            let style = if count > 0 { theme::of(verdict) } else { theme::FAINT };
            let symbol =
                if roomy || !words { theme::symbol(verdict).style(style) } else { plain("") };
            let word = if words { format!(" {}", theme::name(verdict)) } else { String::new() };
            [plain("  "), symbol, span(style, format!("{count}{word}"))]
        }))
    }

    fn describe_state(&self) -> (Span<'static>, String) {
        let (word, style, detail) = match &self.state {
            State::Pausing => ("pausing", theme::DOUBT, String::new()),
            State::Running(until) => (
                "running",
                theme::GOOD,
                match until {
                    Until::Told => self.pid.map(|pid| format!("process {pid}")).unwrap_or_default(),
                    Until::Event => "to the next event".to_owned(),
                    Until::EventOf(part) => format!("to the next event of {}", part.id),
                    Until::Failure => "to the next failure".to_owned(),
                },
            ),
            State::Paused(pause) => (
                "paused",
                theme::DOUBT,
                match (&pause.event, self.frame()) {
                    (Some(event), _) => {
                        format!("{} {}", timeline::action(event.action), event.node)
                    }
                    (None, Some(frame)) => format!("in {}", frame.function),
                    (None, None) if pause.at_start => "before its start".to_owned(),
                    (None, None) => String::new(),
                },
            ),
            State::Ended if self.report.runs.len() > 1 => {
                ("saved", theme::ACCENT, format!("{} runs merged", self.report.runs.len()))
            }
            State::Ended => {
                let is_bad = self.report.error.is_some() || !self.report.target.ended_soundly();
                let word = if self.kind == TargetKind::Saved { "saved" } else { "ended" };
                (word, if is_bad { theme::BAD } else { theme::ACCENT }, ending(&self.report))
            }
        };
        (span(style.bold().reversed(), format!(" {word} ")), detail)
    }

    /// The keys that apply now, most useful first, and those that always stand at the end.
    pub(super) fn hints(&self) -> (Vec<Hint>, &'static [Hint]) {
        match &self.mode {
            _ if self.popup.is_some() => return (Popup::HINTS.to_vec(), &[]),
            Mode::Picker(picker) => return (picker.hints().to_vec(), &[("Esc", "back")]),
            Mode::Search => return (Vec::new(), &[("Enter", "keep"), ("Esc", "clear")]),
            Mode::Prompt => {
                return (Vec::new(), &[("Tab", "complete"), ("↑", "history"), ("Esc", "close")]);
            }
            Mode::Panes if self.is_typing() => {
                let leave = if self.pane.reads_lines { "Esc" } else { "Ctrl-] or F6" };
                let whither = match self.state {
                    State::Running(_) => "leave; other keys go to the program",
                    _ => "leave; the program is paused, and reads what you type later",
                };
                return (vec![(leave, whither)], &[]);
            }
            Mode::Panes => {}
        }
        let selection = self.tree.selection(&self.report);
        let is_removed = selection.is_some_and(|it| self.removed.contains(&it.requirement.id));
        let is_linked = selection.is_some_and(|it| it.verification.is_some());
        let (is_live, is_launched) =
            (self.kind != TargetKind::Saved, self.kind == TargetKind::Launched);
        let (is_paused, has_ended) = (self.pause().is_some(), matches!(self.state, State::Ended));
        let is_inspecting = self.focus == Focus::Variables;
        let hints = [
            (self.zoomed, ("z", "unzoom")),
            (self.tree.is_filtered() && !self.zoomed, ("Esc", "show all")),
            (is_paused, ("c", "continue")),
            (!is_paused && !has_ended, ("p", "pause")),
            (is_launched && !is_paused && !has_ended, ("t", "type")),
            (is_launched && has_ended, ("R", "restart")),
            (is_inspecting, ("] [", "frame")),
            (is_inspecting && self.pause().is_some_and(|it| it.threads.len() > 1), ("T", "thread")),
            (is_live && !is_linked, ("a", "link")),
            (!has_ended && is_removed, ("i", "install")),
            (!has_ended, ("n", "next event")),
            (!has_ended && is_linked, ("s", "this step")),
            (!has_ended, ("f", "failure")),
            (is_paused, (":", "evaluate")),
            (is_live && is_linked, ("a", "add step")),
            (true, ("/", "search")),
            (true, ("v", "filter")),
            (true, ("e", "edit")),
            (true, ("Tab", "pane")),
            (!self.zoomed, ("z", "zoom")),
        ];
        let hints = hints.into_iter().filter_map(|(applies, hint)| applies.then_some(hint));
        (hints.collect(), &[("?", "help"), ("q", "quit")])
    }
}
