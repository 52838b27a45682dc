//! Routes keys and the mouse to whatever takes them now.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseEvent};
use ratatui::layout::{Margin, Position};
use reqprobe_channel::Request;

use super::actions::Action;
use super::picker::Outcome;
use super::{App, Focus, Mode, Order};
use crate::runtime::TerminalRequest;
use crate::widgets::chrome::{common_key, is_bare};
use crate::widgets::list::{motion, wheel};

const SIDEWAYS_COLUMNS: isize = 8;

impl App {
    pub(super) fn take_event(&mut self, event: &Event) -> Option<TerminalRequest> {
        let is_typing =
            self.is_typing() && self.popup.is_none() && matches!(self.mode, Mode::Panes);
        if let Event::Key(key) = *event {
            self.notice = None;
            if let Some(request) = common_key(key).filter(|_| !is_typing) {
                // At a prompt, Ctrl-C gives up what is being typed and not the run.
                if request != TerminalRequest::Quit || matches!(self.mode, Mode::Panes) {
                    return Some(request);
                }
                return self.take_event(&Event::Key(KeyCode::Esc.into()));
            }
        }
        if let Some(popup) = &mut self.popup {
            let stays = popup.event(event);
            self.popup.take_if(|_| !stays);
            return None;
        }
        match (&mut self.mode, event) {
            (Mode::Picker(picker), _) => match picker.event(event, &mut self.orders)? {
                Outcome::Closed => self.mode = Mode::Panes,
                Outcome::Copy(step) => return self.copy(&step),
            },
            (_, Event::Mouse(mouse)) => self.mouse(*mouse),
            (Mode::Search, _) => self.search_event(event),
            (Mode::Prompt, _) => self.prompt_event(event),
            (_, Event::Paste(text)) if is_typing => self.type_in(self.pane.paste(text)),
            (_, Event::Key(key)) if is_typing => self.terminal_key(*key),
            (_, Event::Key(key)) => return self.key(*key),
            _ => {}
        }
        None
    }

    fn key(&mut self, key: KeyEvent) -> Option<TerminalRequest> {
        let height = self.areas.iter().find(|it| it.0 == self.focus).map_or(0, |it| it.1.height);
        if let Some(rows) = motion(key, height.saturating_sub(2)) {
            self.scroll(self.focus, rows);
            return None;
        }
        match key.code {
            _ if !is_bare(key) => {}
            KeyCode::Tab | KeyCode::F(6) => self.next_pane(1),
            KeyCode::BackTab => self.next_pane(-1),
            KeyCode::Left | KeyCode::Char('h') => self.sideways(-1),
            KeyCode::Right | KeyCode::Char('l') => self.sideways(1),
            KeyCode::Enter | KeyCode::Char(' ') if self.focus == Focus::Tree => {
                self.tree.fold(&self.report, None)
            }
            code => return self.act(Action::of(code)?),
        }
        None
    }

    fn terminal_key(&mut self, key: KeyEvent) {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            // Crossterm reports Ctrl-] as Ctrl-5.
            KeyCode::Char(']' | '5') if control => self.leave_terminal(),
            KeyCode::F(6) => self.leave_terminal(),
            KeyCode::Esc if self.pane.reads_lines => self.leave_terminal(),
            KeyCode::Tab if self.pane.reads_lines => self.next_pane(1),
            KeyCode::BackTab if self.pane.reads_lines => self.next_pane(-1),
            KeyCode::PageUp | KeyCode::PageDown if self.pane.reads_lines => {
                self.pane.scroll(motion(key, self.pane.size().height).unwrap_or(0))
            }
            _ => self.type_in(self.pane.key(key)),
        }
    }

    fn leave_terminal(&mut self) {
        (self.focus, self.zoomed) = (Focus::Tree, false);
    }

    fn type_in(&mut self, bytes: Vec<u8>) {
        self.pane.scroll(isize::MAX);
        self.orders.push(Order::Type(bytes));
    }

    fn search_event(&mut self, event: &Event) {
        match event.as_key_event().map(|key| key.code) {
            Some(KeyCode::Enter | KeyCode::Tab) => self.mode = Mode::Panes,
            Some(KeyCode::Esc) => {
                self.tree.search.set("");
                self.mode = Mode::Panes;
            }
            Some(KeyCode::Up) => self.scroll(Focus::Tree, -1),
            Some(KeyCode::Down) => self.scroll(Focus::Tree, 1),
            _ => _ = self.tree.search.event(event),
        }
        self.tree.refilter(&self.report);
        self.selection_moved();
    }

    fn prompt_event(&mut self, event: &Event) {
        match event.as_key_event().map(|key| key.code) {
            Some(KeyCode::Esc) => return self.mode = Mode::Panes,
            Some(KeyCode::Tab) => {
                self.inspector.prompt.complete();
                return;
            }
            Some(KeyCode::Up) => self.inspector.recall(1),
            Some(KeyCode::Down) => self.inspector.recall(-1),
            Some(KeyCode::Enter) => match self.inspector.submit() {
                Some(text) => self.ask(Request::Evaluate(text)),
                None => return self.mode = Mode::Panes,
            },
            _ => _ = self.inspector.prompt.event(event),
        }
        self.ask_for_names();
    }

    pub(super) fn ask_for_names(&mut self) {
        let text = self.inspector.prompt.before_cursor().to_owned();
        self.ask(Request::Complete { text, node: None });
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let Some(&(pane, area)) = self.areas.iter().find(|it| it.1.contains(position)) else {
            return;
        };
        let inner = area.inner(Margin::new(2, 1));
        if pane == Focus::Terminal
            && self.is_typing()
            && inner.contains(position)
            && let Some(bytes) = self.pane.mouse(mouse, inner)
        {
            return self.type_in(bytes);
        }
        if let Some(rows) = wheel(mouse.kind) {
            return self.scroll(pane, rows);
        }
        if !mouse.kind.is_down() {
            return;
        }
        (self.focus, self.mode) = (pane, Mode::Panes);
        match pane {
            Focus::Tree => match self.tree.cursor.row_at(position, self.tree.len()) {
                Some(row) if row == self.tree.cursor.selected || position.x == inner.x => {
                    self.tree.cursor.selected = row;
                    if self.tree.selection(&self.report).is_some_and(|it| it.is_requirement()) {
                        self.tree.fold(&self.report, None);
                    }
                    self.selection_moved();
                }
                Some(row) => self.scroll(pane, row as isize - self.tree.cursor.selected as isize),
                None => {}
            },
            Focus::Timeline => {
                if let Some(row) = self.timeline.cursor.row_at(position, self.timeline.len()) {
                    self.scroll(pane, row as isize - self.timeline.cursor.selected as isize);
                }
            }
            Focus::Variables => {
                let (frame, pause) = (self.inspector.frame_at(position.y), self.pause());
                if let Some(pause) = pause.filter(|it| frame.is_some_and(|at| at < it.frames.len()))
                {
                    self.ask(Request::Inspect { thread: pause.thread, frame });
                }
            }
            _ => {}
        }
    }

    fn scroll(&mut self, pane: Focus, rows: isize) {
        match pane {
            Focus::Tree => {
                self.tree.cursor.by(rows, self.tree.len());
                self.selection_moved();
            }
            Focus::Source => self.source.scroll.by(rows),
            Focus::Evidence => self.evidence.by(rows),
            Focus::Variables => self.inspector.scroll.by(rows),
            Focus::Timeline => {
                self.timeline.cursor.by(rows, self.timeline.len());
                if let Some(event) = self.timeline.selected() {
                    self.tree.reveal(&self.report, &event.part);
                    self.selection_moved();
                }
            }
            Focus::Terminal => self.pane.scroll(rows),
        }
    }

    fn sideways(&mut self, direction: isize) {
        match self.focus {
            Focus::Tree => {
                self.tree.fold(&self.report, Some(direction < 0));
                self.selection_moved();
            }
            Focus::Source => {
                self.source.shift =
                    self.source.shift.saturating_add_signed(direction * SIDEWAYS_COLUMNS)
            }
            _ => {}
        }
    }

    fn next_pane(&mut self, direction: isize) {
        let panes = self.panes();
        let current = panes.iter().position(|&pane| pane == self.focus).unwrap_or(0);
        self.focus = panes[(current + panes.len()).saturating_add_signed(direction) % panes.len()];
    }

    pub(super) fn selection_moved(&mut self) {
        (self.shows_frame, self.evidence.first) = (false, 0);
    }
}
