//! Builds a property of a sequence diagram by questions, shows its verdict, and saves it.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::thread;

use crossterm::event::{Event, KeyCode};
use ratatui::Frame;
use ratatui::layout::Position;
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::property::{Pattern, Property};
use reqprobe_requirements::report::Verdict;
use reqprobe_requirements::scenario::wizard::{self, Step, Wizard};
use reqprobe_requirements::scenario::{Bounds, Check, Checker, Diagram, Outcome};
use reqprobe_requirements::terminal::counted;

use crate::runtime::{Runtime, Screen, TerminalRequest};
use crate::widgets::chrome::{self, Hint, Popup, split_down};
use crate::widgets::list::{Cursor, Scroll, background, motion, wheel};
use crate::widgets::text::{self, Page, faint, line, plain, span};
use crate::widgets::theme;

/// Asks for properties of `diagram`, which was read from `address`, until the user quits. Gives
/// whether each one that was checked holds.
pub fn run_wizard(
    diagram: Diagram,
    address: &Path,
    bounds: Bounds,
) -> Result<Vec<bool>, Diagnostic> {
    let mut runtime = Runtime::new()?;
    let (post, (checks, patterns)) = (runtime.post(), mpsc::channel());
    let mut interview = Interview::new(&diagram, address, checks);
    // A check may take seconds, in which keys are still answered.
    thread::spawn(move || {
        let mut checker = Checker::new(&diagram, bounds);
        for pattern in patterns {
            let property = Property::from(Pattern::clone(&pattern));
            let mut progress = |states| _ = post.send(Progress::States(states));
            let outcome = checker.check(Check::Holds(&property), &mut progress);
            post.send(Progress::Checked(pattern, Box::new(outcome)));
        }
    });
    runtime.run(&mut interview).map(|()| interview.verdicts)
}

enum Progress {
    States(usize),
    Checked(Pattern, Box<Outcome>),
}

struct Interview {
    name: String,
    address: PathBuf,
    wizard: Wizard,
    /// Each question so far, with the index and the text of its answer.
    answered: Vec<(&'static str, usize, String)>,
    cursor: Cursor,
    checks: Sender<Pattern>,
    states: usize,
    outcome: Option<Outcome>,
    scroll: Scroll,
    is_saved: bool,
    verdicts: Vec<bool>,
    popup: Option<Popup>,
}

impl Interview {
    fn new(diagram: &Diagram, address: &Path, checks: Sender<Pattern>) -> Self {
        Self {
            name: diagram.name().to_owned(),
            address: address.to_owned(),
            wizard: Wizard::new(diagram.messages()),
            answered: Vec::new(),
            cursor: Cursor::default(),
            checks,
            states: 0,
            outcome: None,
            scroll: Scroll::default(),
            is_saved: false,
            verdicts: Vec::new(),
            popup: None,
        }
    }

    fn file(&self) -> PathBuf {
        self.address.with_extension("req.toml")
    }

    fn answer(&mut self, choice: usize) {
        let Step::Ask(question) = self.wizard.step() else { return };
        let Some(text) = question.choices.get(choice) else { return };
        self.wizard.answer(choice);
        self.answered.push((question.prompt, choice, text.clone()));
        self.cursor = Cursor::default();
        if let Step::Done(pattern) = self.wizard.step() {
            // The checker lives for as long as this sender.
            let _ = self.checks.send(pattern);
        }
    }

    fn back(&mut self) -> bool {
        (self.outcome, self.is_saved, self.states) = (None, false, 0);
        self.cursor.selected = self.answered.pop().map_or(0, |(_, choice, _)| choice);
        self.wizard.back()
    }

    fn result(&self, pattern: &Pattern, page: &mut Page) {
        page.paragraph(0, theme::BOLD, &pattern.sentence());
        page.paragraph(0, theme::FAINT, &format!("holds = {:?}", pattern.to_string()));
        page.gap();
        let Some(outcome) = &self.outcome else {
            return page
                .fixed([faint(format!("Checking: {} so far", counted(self.states, "state")))]);
        };
        let verdict = outcome.holds.map_or(Verdict::Unknown, |holds| match holds {
            true => Verdict::Passed,
            false => Verdict::Failed,
        });
        let bound =
            outcome.loop_bound.map(|turns| format!(", up to {turns} turns of each unbounded loop"));
        let reason = outcome.unfinished.as_ref().map(|reason| format!(": {reason}"));
        page.hanging(
            2,
            [
                theme::symbol(verdict),
                span(theme::of(verdict).bold(), format!("It {}", outcome.verdict())),
                plain(reason.or(bound).unwrap_or_default()),
            ],
        );
        if self.is_saved {
            page.paragraph(2, theme::GOOD, &format!("Saved in {}", self.file().display()));
        }
        if outcome.sequence.is_some() {
            page.gap();
            let rendered = outcome.render(false);
            let drawing = rendered.lines().skip(1);
            let indent = drawing.clone().next().map_or(0, |it| it.len() - it.trim_start().len());
            drawing.for_each(|it| page.fixed([plain(it.get(indent..).unwrap_or_default())]));
        }
    }
}

impl Screen for Interview {
    type Message = Progress;

    fn draw(&mut self, frame: &mut Frame) {
        let Some([top, middle, bottom]) = chrome::divide(frame) else { return };
        let buffer = frame.buffer_mut();
        let heading =
            [span(theme::KEY.reversed(), " wizard "), span(theme::BOLD, format!(" {}", self.name))];
        chrome::put(line(heading), top, buffer);
        let rows = self.answered.len().min(usize::from(middle.height / 3));
        let [earlier, current] = split_down(middle, if rows > 0 { rows as u16 + 2 } else { 0 });
        let width = text::column(self.answered.iter().map(|(prompt, ..)| prompt), 40);
        let lines: Vec<_> = self.answered[self.answered.len() - rows..]
            .iter()
            .map(|(prompt, _, answer)| {
                line([faint(text::padded(prompt, width + 2)), plain(answer)])
            })
            .collect();
        Scroll::default().draw(
            &lines,
            chrome::pane("Your answers", "", false, earlier, buffer),
            buffer,
        );
        let hints: &[Hint] = match self.wizard.step() {
            Step::Ask(question) => {
                let area = chrome::pane(question.prompt, "", true, current, buffer);
                let row = |index: usize| {
                    line([faint(format!("{:2} ", index + 1)), plain(&question.choices[index])])
                };
                self.cursor.draw(question.choices.len(), background(true), area, buffer, row);
                &[("↑↓", "move"), ("Enter", "choose"), ("1-9", "choose that"), ("Esc", "back")]
            }
            Step::Done(pattern) => {
                let area = chrome::pane("The property", "", true, current, buffer);
                let mut page = Page::new(area.width);
                self.result(&pattern, &mut page);
                self.scroll.draw(&page.lines, area, buffer);
                &[("s", "save"), ("n", "new property"), ("Esc", "back"), ("↑↓", "scroll")]
            }
        };
        self.popup.iter_mut().for_each(|popup| popup.draw(middle, buffer));
        match self.popup {
            Some(_) => chrome::keys(Popup::HINTS, &[], bottom, buffer),
            None => chrome::keys(hints, &[("q", "quit")], bottom, buffer),
        }
    }

    fn event(&mut self, event: Event) -> Option<TerminalRequest> {
        let (key, mouse) = (event.as_key_event(), event.as_mouse_event());
        if let Some(request) = key.and_then(chrome::common_key) {
            return Some(request);
        }
        if let Some(popup) = &mut self.popup {
            let stays = popup.event(&event);
            self.popup.take_if(|_| !stays);
            return None;
        }
        let rows = key.and_then(|key| motion(key, self.cursor.scroll.area.height));
        let rows = rows.or(mouse.and_then(|mouse| wheel(mouse.kind)));
        match (self.wizard.step(), rows, key.map(|key| key.code)) {
            (Step::Ask(question), Some(rows), _) => self.cursor.by(rows, question.choices.len()),
            (Step::Done(_), Some(rows), _) => self.scroll.by(rows),
            (.., Some(KeyCode::Char('q'))) => return Some(TerminalRequest::Quit),
            (.., Some(KeyCode::Esc | KeyCode::Left | KeyCode::Backspace | KeyCode::Char('h'))) => {
                self.back();
            }
            (Step::Ask(_), _, Some(KeyCode::Enter | KeyCode::Right | KeyCode::Char('l'))) => {
                self.answer(self.cursor.selected)
            }
            (Step::Ask(_), _, Some(KeyCode::Char(digit @ '1'..='9'))) => {
                self.answer(digit as usize - '1' as usize)
            }
            (Step::Ask(question), _, None) => {
                let click = mouse.filter(|mouse| mouse.kind.is_down())?;
                let position = Position::new(click.column, click.row);
                self.answer(self.cursor.row_at(position, question.choices.len())?);
            }
            (Step::Done(_), _, Some(KeyCode::Char('n'))) => while self.back() {},
            (Step::Done(pattern), _, Some(KeyCode::Char('s'))) => {
                match wizard::save(&self.file(), &self.address, &pattern) {
                    Ok(()) => self.is_saved = true,
                    Err(fault) => self.complain(fault),
                }
            }
            _ => {}
        }
        None
    }

    fn message(&mut self, progress: Progress) -> Option<TerminalRequest> {
        match progress {
            Progress::States(states) => self.states = states,
            Progress::Checked(pattern, outcome) => {
                if self.outcome.is_none() && self.wizard.step() == Step::Done(pattern) {
                    self.verdicts.push(outcome.holds == Some(true));
                    self.outcome = Some(*outcome);
                }
            }
        }
        None
    }

    fn complain(&mut self, fault: Diagnostic) {
        self.popup = Some(Popup::messages(vec![fault], Vec::new()));
    }
}
