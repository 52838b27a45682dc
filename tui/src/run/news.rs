//! What the tracer's news does to the screen.

use reqprobe_channel::{Changes, News, Pause};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::report::{Report, RequirementReport};
use reqprobe_requirements::terminal::counted;

use super::timeline::Timeline;
use super::tree::Tree;
use super::{App, Focus, Mode, State, status};
use crate::pane::Pane;
use crate::widgets::text::span;
use crate::widgets::theme;

impl App {
    /// A run has started, perhaps in place of another.
    pub fn begin(&mut self, report: Report, pid: Option<u32>) {
        if self.report.requirements.is_empty() {
            self.tree = Tree::new(&report);
        }
        self.replace_report(report);
        (self.pid, self.state) = (pid, State::Pausing);
        (self.timeline, self.pane) = (Timeline::default(), Pane::new(self.pane.size()));
        self.warnings.clear();
        self.inspector.forget();
    }

    pub fn warn(&mut self, warnings: Vec<Diagnostic>) {
        if !warnings.is_empty() {
            let count = counted(warnings.len() as u64, "warning");
            self.notice = Some(span(theme::DOUBT, format!("{count}: press m to read")));
            self.warnings = warnings;
        }
    }

    pub fn news(&mut self, news: News) {
        match news {
            News::Loaded { report, removed, changed, .. } => {
                // A reload after the end knows nothing of how the run ended.
                let (target, error) = (self.report.target.clone(), self.report.error.take());
                self.replace_report(Report { target, error, ..report });
                self.removed = removed.into_iter().collect();
                if changed || !self.problems.is_empty() {
                    self.timeline.remark("the requirements were reloaded");
                }
                self.problems.clear();
            }
            News::Changes(changes) => self.apply(changes),
            News::Running(until) => {
                (self.state, self.shows_frame) = (State::Running(until), false);
                self.inspector.forget();
            }
            News::Paused(pause) => self.paused(pause),
            News::Ended(report) => self.ended(report),
            News::Value { text, value } => self.inspector.answered(text, value),
            News::Added(part) => {
                (self.mode, self.focus) = (Mode::Panes, Focus::Tree);
                self.tree.reveal(&self.report, &part);
                self.selection_moved();
                self.say(match self.state {
                    State::Ended => "The step is in its file. R runs the program again.",
                    _ => "The step is in its file, and armed.",
                });
            }
            news => match (&mut self.mode, news) {
                (Mode::Picker(picker), news) if picker.expects(&news) => {
                    picker.news(news, &mut self.orders)
                }
                (_, News::Rejected(problems)) => self.problems = problems,
                (_, News::Completions { text, names }) => {
                    self.inspector.prompt.offer(text, names);
                }
                _ => {}
            },
        }
    }

    fn replace_report(&mut self, report: Report) {
        let selected = self.tree.part(&self.report);
        self.report = report;
        self.tree.reload(&self.report, selected);
    }

    fn apply(&mut self, Changes { requirements, events, notes }: Changes) {
        let mut verdicts_changed = false;
        for (index, new) in requirements {
            if let Some(old) = self.report.requirements.get_mut(index) {
                // The tracer tells a requirement's own results, without those of its parts.
                verdicts_changed |= old.own_verdict() != new.verdict;
                let verdict = if old.children.is_empty() { new.verdict } else { old.verdict };
                *old = RequirementReport {
                    verdict,
                    children: std::mem::take(&mut old.children),
                    ..new
                };
            }
        }
        if verdicts_changed {
            self.report.roll_up();
        }
        if verdicts_changed && self.tree.verdict.is_some() {
            self.tree.refilter(&self.report);
        }
        events.into_iter().for_each(|event| self.timeline.push(event));
        for note in notes {
            self.timeline.remark(note.lines().next().unwrap_or_default());
            if !self.report.notes.contains(&note) {
                self.report.notes.push(note);
            }
        }
    }

    fn paused(&mut self, pause: Box<Pause>) {
        let is_new = self.pause().is_none();
        self.shows_frame = true;
        if let Some(event) = pause.event.as_ref().filter(|_| is_new) {
            self.tree.reveal(&self.report, &event.part);
            self.timeline.follow();
            self.evidence.first = 0;
            // The node says more than the line, unless it is a whole function or a stub.
            let selection = self.tree.selection(&self.report);
            let step =
                selection.filter(|it| it.requirement.id == event.part.id).and_then(|it| it.step);
            self.shows_frame = step.is_none_or(|step| step.node.at.is_none());
        }
        if is_new {
            self.inspector.forget();
        }
        self.state = State::Paused(pause);
    }

    fn ended(&mut self, report: Report) {
        if !matches!(self.state, State::Ended) {
            self.timeline.remark(&format!("{} {}", report.target.program, status::ending(&report)));
        }
        self.replace_report(report);
        self.state = State::Ended;
        if matches!(self.mode, Mode::Prompt) {
            self.mode = Mode::Panes;
        }
        if let Some(error) = &self.report.error {
            self.problems = vec![Diagnostic::error(error)];
        }
    }
}
