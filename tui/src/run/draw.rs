//! Draws the screen of a run.

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Clear, Widget};

use super::{App, Focus, Mode, State, TargetKind, evidence};
use crate::widgets::chrome::{self, split_across, split_down};
use crate::widgets::list::Scroll;
use crate::widgets::text::{Page, faint, line, plain, span};
use crate::widgets::theme;
use reqprobe_requirements::terminal::counted;

impl App {
    pub(super) fn draw_all(&mut self, frame: &mut Frame) {
        let Some([top, middle, bottom]) = chrome::divide(frame) else { return };
        if !self.panes().contains(&self.focus) {
            (self.focus, self.zoomed) = (Focus::Tree, false);
        }
        chrome::put(self.top_line(top.width.into()), top, frame.buffer_mut());
        let (areas, for_picker) = self.layout(middle);
        let is_covered = self.popup.is_some() || matches!(self.mode, Mode::Picker(_));
        for &(pane, area) in &areas {
            self.draw_pane(pane, pane == self.focus && !is_covered, area, frame);
        }
        let roomy = areas.iter().find(|(pane, _)| *pane == Focus::Source).map_or(middle, |it| it.1);
        self.draw_problems(roomy, frame.buffer_mut());
        self.areas = areas;
        if let Mode::Picker(picker) = &mut self.mode {
            Clear.render(for_picker, frame.buffer_mut());
            picker.draw(for_picker, frame);
        }
        if let Some(popup) = &mut self.popup {
            popup.draw(middle, frame.buffer_mut());
        }
        self.draw_bottom(bottom, frame);
    }

    fn draw_pane(&mut self, pane: Focus, has_focus: bool, area: Rect, frame: &mut Frame) {
        let buffer = frame.buffer_mut();
        match (pane, &self.state) {
            (Focus::Tree, _) => {
                self.tree.draw(&self.report, &self.removed, has_focus, area, buffer)
            }
            (Focus::Source, _) => match self.subject() {
                Some(subject) => {
                    let is_here = |file: &Option<String>| file.as_ref() == Some(&subject.code.path);
                    let arrow = self.frame().filter(|it| is_here(&it.file)).and_then(|it| it.line);
                    self.source.draw(&subject, arrow, has_focus, area, buffer);
                }
                None => _ = chrome::pane("Source", "", has_focus, area, buffer),
            },
            (Focus::Evidence, _) => self.draw_evidence(has_focus, area, buffer),
            (Focus::Variables, State::Paused(pause)) => {
                self.inspector.draw(pause, has_focus, area, buffer)
            }
            (Focus::Variables, _) => {}
            (Focus::Timeline, _) => self.timeline.draw(has_focus, area, buffer),
            (Focus::Terminal, _) => self.draw_terminal(has_focus, area, frame),
        }
    }

    fn draw_evidence(&mut self, has_focus: bool, area: Rect, buffer: &mut Buffer) {
        let selection = self.tree.selection(&self.report);
        let id = selection.map_or("", |selection| &selection.requirement.id);
        let area = chrome::pane("Evidence", id, has_focus, area, buffer);
        let event = match self.focus {
            Focus::Timeline => self.timeline.selected(),
            _ => self.pause().and_then(|pause| pause.event.as_ref()),
        };
        let event =
            event.filter(|event| Some(&event.part) == self.tree.part(&self.report).as_ref());
        let mut page = Page::new(area.width);
        if let Some(selection) = selection {
            evidence::render(&mut page, selection, event, self.kind != TargetKind::Saved);
        }
        self.evidence.draw(&page.lines, area, buffer);
    }

    fn draw_terminal(&mut self, has_focus: bool, area: Rect, frame: &mut Frame) {
        let remark = match self.pane.scrolled() {
            0 => self.report.target.program.clone(),
            lines => format!("{} above the end", counted(lines as u64, "line")),
        };
        let area = chrome::pane("Terminal", &remark, has_focus, area, frame.buffer_mut());
        let cursor = self.pane.draw(area, frame.buffer_mut());
        if has_focus && self.is_typing() {
            cursor.into_iter().for_each(|cursor| frame.set_cursor_position(cursor));
        } else if self.pane.is_blank {
            let advice = match &self.state {
                State::Paused(pause) if pause.at_start => "Press c to run the program.",
                _ => "The program has printed nothing.",
            };
            chrome::put(line([faint(advice)]), area, frame.buffer_mut());
        }
    }

    /// It takes no keys, since it may appear while the user types into the target.
    fn draw_problems(&self, over: Rect, buffer: &mut Buffer) {
        let Some(first) = self.problems.first() else { return };
        let mut page = Page::new(over.width.saturating_sub(4));
        page.diagnostic(first);
        let [area, _] = split_down(over, u16::try_from(page.lines.len() + 2).unwrap_or(u16::MAX));
        Clear.render(area, buffer);
        let title =
            counted(self.problems.iter().filter(|it| it.is_error()).count() as u64, "error");
        let advice = match first.place {
            Some(_) => "nothing has changed; E edits, m lists, Esc hides",
            None => "Esc hides",
        };
        let inner = chrome::pane(&title, advice, false, area, buffer);
        for position in area.positions().filter(|at| !area.inner(Margin::new(1, 1)).contains(*at)) {
            buffer[position].set_style(theme::BAD);
        }
        Scroll::default().draw(&page.lines, inner, buffer);
    }

    fn draw_bottom(&self, area: Rect, frame: &mut Frame) {
        let (hints, always) = self.hints();
        chrome::keys(&hints, always, area, frame.buffer_mut());
        let taken: usize = always.iter().map(|(key, action)| key.len() + action.len() + 3).sum();
        let [typed, _] = split_across(area, area.width.saturating_sub(taken as u16));
        let mut above = self.notice.clone().map(|notice| line([notice, plain(" ")]));
        match self.mode {
            Mode::Search => self.tree.search.draw(span(theme::KEY, "/"), None, true, typed, frame),
            Mode::Prompt => {
                self.inspector.prompt.draw(span(theme::KEY, "› "), None, true, typed, frame);
                above = Some(self.inspector.prompt.offers_line()).filter(|line| line.width() > 0);
            }
            _ => {}
        }
        // It lies on the lowest border, so that the keys stay in view.
        if let Some(above) = above {
            let border = Rect { y: area.y - 1, ..area }.inner(Margin::new(1, 0));
            let padded = Line::from_iter([plain(" ")].into_iter().chain(above.spans));
            let [used, _] = split_across(border, u16::try_from(padded.width()).unwrap_or(u16::MAX));
            Clear.render(used, frame.buffer_mut());
            chrome::put(padded, used, frame.buffer_mut());
        }
    }
}
