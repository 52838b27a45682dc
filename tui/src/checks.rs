//! The table of protocol checks. Each row shows its place in the requirement file.

use crossterm::event::{Event, KeyCode};
use ratatui::Frame;
use ratatui::layout::{Margin, Position};
use ratatui::text::{Line, Span};
use reqprobe_requirements::protocol::{Finding, ProtocolCheck};
use reqprobe_requirements::report::Verdict;
use reqprobe_requirements::terminal::counted;
use reqprobe_requirements::{Diagnostic, Place};

use crate::runtime::{self, Screen, TerminalRequest};
use crate::widgets::chrome::{self, Help, Hint, Popup, split_across, split_down};
use crate::widgets::list::{Cursor, Scroll, background, motion, wheel};
use crate::widgets::source::{SourceView, Subject};
use crate::widgets::text::{self, Page, faint, line, one_line, padded, plain, span};
use crate::widgets::theme;

const KEYS: &[Hint] = &[("↑↓", "move"), ("n", "next failure"), ("Enter", "edit there")];
const HELP: Help = &[(
    "Checks",
    &[
        ("↑↓  j k", "move; also the mouse and the wheel"),
        ("PgUp PgDn", "by a page; g and G to the ends"),
        ("n", "go to the next check that has not passed"),
        ("Enter  e", "open the row's place in $EDITOR"),
        ("q", "quit"),
    ],
)];

/// Shows the checks of protocols, each with its requirement's id, until the user quits.
pub fn browse_checks(protocols: &[(String, ProtocolCheck)]) -> Result<(), Diagnostic> {
    runtime::show(&mut Checks::new(protocols))
}

struct Row {
    spans: Vec<Span<'static>>,
    place: Place,
    /// Of a check.
    verdict: Option<Verdict>,
}

#[derive(Default)]
pub(crate) struct Checks {
    rows: Vec<Row>,
    cursor: Cursor,
    source: SourceView,
    popup: Option<Popup>,
}

impl Checks {
    pub fn new(protocols: &[(String, ProtocolCheck)]) -> Self {
        let mut checks = Self::default();
        for (id, protocol) in protocols {
            let states = counted(protocol.states as u64, "state");
            let limit = protocol
                .unfinished
                .as_ref()
                .map(|limit| format!("; it could not finish, as {limit}"));
            checks.add(
                &protocol.written,
                None,
                [
                    theme::symbol(protocol.verdict()),
                    span(theme::BOLD, format!("{id} {}", one_line(&protocol.name)).trim_end()),
                    faint(format!("  {states}{}", limit.unwrap_or_default())),
                ],
            );
            for row in &protocol.rows {
                let note = row.note.as_ref().map(|note| format!("  {note}")).unwrap_or_default();
                let name = span(theme::of(row.verdict), one_line(&row.check));
                let spans = [plain("  "), theme::symbol(row.verdict), name, faint(note)];
                checks.add(&row.written, Some(row.verdict), spans);
                row.findings.iter().for_each(|finding| checks.add_finding(finding));
                if row.omitted > 0 {
                    checks.add(
                        &row.written,
                        None,
                        [faint(format!("    and {} more", row.omitted))],
                    );
                }
            }
        }
        checks.next_failure();
        checks
    }

    fn add(
        &mut self,
        place: &Place,
        verdict: Option<Verdict>,
        spans: impl Into<Vec<Span<'static>>>,
    ) {
        self.rows.push(Row { spans: spans.into(), place: place.clone(), verdict });
    }

    fn add_finding(&mut self, finding: &Finding) {
        self.add(
            &finding.written,
            None,
            [plain("    "), span(theme::BOLD, one_line(&finding.message))],
        );
        let call =
            |call: &Option<String>| call.as_deref().map_or("at the start".to_owned(), one_line);
        let call_width = text::column(finding.trace.iter().map(|step| call(&step.call)), 28);
        let state_width = text::column(finding.trace.iter().map(|step| &step.state), 16);
        for step in &finding.trace {
            let values: Vec<_> =
                step.values.iter().map(|(name, it)| format!("{name} = {it}")).collect();
            self.add(
                &step.written,
                None,
                [
                    faint(format!("{:7} ", step.number)),
                    plain(padded(&call(&step.call), call_width)),
                    faint(" → "),
                    plain(padded(&step.state, state_width)),
                    span(theme::ACCENT, format!("  {}", values.join(", "))),
                ],
            );
        }
    }

    fn next_failure(&mut self) {
        let mut onward = (self.cursor.selected + 1..self.rows.len()).chain(0..self.cursor.selected);
        let next = onward.find(|&index| self.rows[index].verdict > Some(Verdict::Passed));
        self.cursor.selected = next.unwrap_or(self.cursor.selected);
    }

    fn top_line(&self, width: usize) -> Line<'static> {
        let counts =
            [Verdict::Passed, Verdict::Failed, Verdict::Unknown].into_iter().flat_map(|it| {
                let count = self.rows.iter().filter(|row| row.verdict == Some(it)).count();
                let style = if count > 0 { theme::of(it) } else { theme::FAINT };
                [plain("  "), theme::symbol(it).style(style), span(style, format!("{count} {it}"))]
            });
        text::spread(line([span(theme::KEY.reversed(), " check ")]), line(counts), width)
    }
}

impl Screen for Checks {
    type Message = ();

    fn draw(&mut self, frame: &mut Frame) {
        let Some([top, middle, bottom]) = chrome::divide(frame) else { return };
        let buffer = frame.buffer_mut();
        chrome::put(self.top_line(top.width.into()), top, buffer);
        let [table, source] = match middle.width {
            170.. => split_across(middle, middle.width / 2),
            _ => split_down(middle, middle.height / 5 * 3),
        };
        // A row that is cut is spelt out below the table.
        let mut whole = Page::new(table.width.saturating_sub(4));
        if let Some(Row { spans, place, .. }) = self.rows.get(self.cursor.selected)
            && line(spans.clone()).width() + text::short(place).len() >= whole.width
        {
            whole.paragraph(0, theme::PLAIN, line(spans.clone()).to_string().trim_start());
        }
        let [strip, source] = split_down(source, whole.lines.len().min(3) as u16);
        Scroll::default().draw(&whole.lines, strip.inner(Margin::new(2, 0)), buffer);
        let table = chrome::pane("Protocols", "", self.popup.is_none(), table, buffer);
        let row = |index: usize| {
            let Row { spans, place, .. } = &self.rows[index];
            text::spread(line(spans.clone()), line([faint(text::short(place))]), table.width.into())
        };
        self.cursor.draw(self.rows.len(), background(true), table, buffer, row);
        match self.rows.get(self.cursor.selected) {
            Some(Row { place, .. }) => self.source.draw(
                &Subject::line(&place.file, place.line),
                None,
                false,
                source,
                buffer,
            ),
            None => {
                let mut page = Page::new(table.width);
                page.paragraph(
                    0,
                    theme::FAINT,
                    "The files have no errors, and no protocol to check.",
                );
                self.cursor.scroll.draw(&page.lines, table, buffer);
            }
        }
        self.popup.iter_mut().for_each(|popup| popup.draw(middle, buffer));
        match self.popup {
            Some(_) => chrome::keys(Popup::HINTS, &[], bottom, buffer),
            None => chrome::keys(KEYS, &[("?", "help"), ("q", "quit")], bottom, buffer),
        }
    }

    fn event(&mut self, event: Event) -> Option<TerminalRequest> {
        if let Some(request) = event.as_key_event().and_then(chrome::common_key) {
            return Some(request);
        }
        if let Some(popup) = &mut self.popup {
            let stays = popup.event(&event);
            self.popup.take_if(|_| !stays);
            return None;
        }
        let count = self.rows.len();
        match event {
            Event::Key(key) => match (motion(key, self.cursor.scroll.area.height), key.code) {
                (Some(rows), _) => self.cursor.by(rows, count),
                (_, KeyCode::Char('n')) => self.next_failure(),
                (_, KeyCode::Enter | KeyCode::Char('e')) => {
                    return Some(TerminalRequest::Edit(
                        self.rows.get(self.cursor.selected)?.place.clone(),
                    ));
                }
                (_, KeyCode::Char('?')) => self.popup = Some(Popup::help(HELP)),
                (_, KeyCode::Char('q')) => return Some(TerminalRequest::Quit),
                _ => {}
            },
            Event::Mouse(mouse) => {
                let position = Position::new(mouse.column, mouse.row);
                match wheel(mouse.kind) {
                    Some(rows) if self.source.scroll.area.contains(position) => {
                        self.source.scroll.by(rows)
                    }
                    Some(rows) => self.cursor.by(rows, count),
                    None => self.cursor.selected = self.cursor.row_at(position, count)?,
                }
            }
            _ => {}
        }
        None
    }

    fn complain(&mut self, fault: Diagnostic) {
        self.popup = Some(Popup::messages(vec![fault], Vec::new()));
    }
}

#[cfg(test)]
mod tests {
    use reqprobe_requirements::{load_text, protocol};

    use super::*;
    use crate::testing::{press, text};

    #[test]
    fn a_failure_with_the_way_to_it() {
        let file = "[[requirement]]\nid = 'P'\n[[requirement.protocol]]\n\
            vars = { depth = { range = '0..=1', start = 0 } }\ntransition = [\n\
            { in = 'push', from = 'init', set = { depth = '$depth + 1' } },\n]";
        let files = load_text("stack.req.toml", file).into_result().unwrap();
        let protocol = &files[0].requirements[0].protocols[0];
        let check = protocol::check(protocol, protocol::Limits::default(), &mut |_| {});
        let mut checks = Checks::new(&[("P".into(), check)]);
        press(&mut checks, "j");
        insta::assert_snapshot!(text(&mut checks, (80, 24)));
        assert!(
            matches!(press(&mut checks, "jj\n"), Some(TerminalRequest::Edit(place)) if place.line == 6)
        );
    }
}
