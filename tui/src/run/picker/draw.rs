//! Draws the picker.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::{Picker, Stage};
use crate::run::tree;
use crate::widgets::chrome::{self, Hint, split_across, split_down};
use crate::widgets::list::{Scroll, background};
use crate::widgets::source::Subject;
use crate::widgets::text::{self, Page, faint, file_name, line, one_line, plain, span};
use crate::widgets::theme;

/// The columns that the form's labels take.
const LABEL_WIDTH: usize = 6;

const PURPOSES: [&str; 2] = [
    "optional: what must hold on entering, such as `count > 0`",
    "optional: what must hold on leaving, such as `count == old(count) - 1`",
];

const PURPOSES_OF_WRITES: [&str; 2] = [
    "optional: which writes count, such as `$value != old($value)`",
    "optional: what must hold after the write, such as `$value <= 80`",
];

impl Picker {
    pub fn hints(&self) -> &'static [Hint] {
        match self.stage {
            Stage::Function => &[("Type", "to search"), ("↑↓", "move"), ("Enter", "open")],
            Stage::Node => &[
                ("↓↑", "next, previous"),
                ("←", "wider"),
                ("→", "narrower"),
                ("Enter", "choose"),
                ("y", "copy"),
                ("J K", "skip over"),
            ],
            Stage::Condition(0) => &[("Enter", "next"), ("Tab", "complete"), ("Ctrl-Y", "copy")],
            Stage::Condition(_) => &[
                ("Enter", "add the step"),
                ("Tab", "complete"),
                ("↑↓", "field"),
                ("Ctrl-Y", "copy"),
            ],
            Stage::List => &[("Enter", "add the step"), ("←→", "choose"), ("↑↓", "field")],
            Stage::Adding => &[],
        }
    }

    pub fn draw(&mut self, area: Rect, frame: &mut Frame) {
        let form_height = if self.stage == Stage::Function { 3 } else { (area.height / 2).min(10) };
        let [top, form] = split_down(area, area.height.saturating_sub(form_height));
        let [list, source] = split_across(top, (area.width / 5 * 2).min(72));
        let subject = if self.stage == Stage::Function {
            self.draw_functions(list, frame);
            self.function().map(|function| Subject::line(&function.file, function.line))
        } else {
            self.draw_nodes(list, frame);
            self.node().map(|node| Subject { code: node.code.clone(), excerpt: None })
        };
        match subject {
            Some(subject) => self.source.draw(&subject, None, false, source, frame.buffer_mut()),
            None => _ = chrome::pane("Source", "", false, source, frame.buffer_mut()),
        }
        self.draw_form(form, frame);
    }

    fn draw_functions(&mut self, area: Rect, frame: &mut Frame) {
        let all = self.functions.as_deref().unwrap_or_default();
        let count = format!("{} of {}", self.matches.len(), all.len());
        let area = chrome::pane("Functions and statics", &count, true, area, frame.buffer_mut());
        let [query, list] = split_down(area, 1);
        self.query.draw(span(theme::KEY, "› "), None, true, query, frame);
        if self.matches.is_empty() {
            let why =
                if self.functions.is_some() { "None fits." } else { "Reading the program…" };
            return chrome::put(line([faint(why)]), list, frame.buffer_mut());
        }
        let row = |index: usize| {
            let function = &all[self.matches[index]];
            let place = format!("{}:{}", file_name(&function.file), function.line);
            let fits = function.name.len() + place.len() < usize::from(list.width);
            let place = line(fits.then(|| faint(place)));
            let kind = faint(if function.is_variable { "  static" } else { "" });
            text::spread(line([plain(&function.name), kind]), place, list.width.into())
        };
        self.function_cursor.draw(
            self.matches.len(),
            background(true),
            list,
            frame.buffer_mut(),
            row,
        );
    }

    fn draw_nodes(&mut self, area: Rect, frame: &mut Frame) {
        let has_focus = self.stage == Stage::Node;
        let name = self.function().map_or("", |function| &function.name);
        let area = chrome::pane("Nodes", name, has_focus, area, frame.buffer_mut());
        let row = |index: usize| {
            let node = &self.nodes[index];
            let indent = plain("  ".repeat(node.depth.min(usize::from(area.width) / 6)));
            let name = match node.text.at.as_ref().or(node.text.writes.as_ref()) {
                Some(at) => line([indent, plain(one_line(at))]),
                None => line([span(theme::BOLD, "the whole function")]),
            };
            text::spread(name, line([span(theme::DOUBT, &node.limit)]), area.width.into())
        };
        self.node_cursor.draw(
            self.nodes.len(),
            background(has_focus),
            area,
            frame.buffer_mut(),
            row,
        );
    }

    fn draw_form(&self, area: Rect, frame: &mut Frame) {
        let has_focus = !matches!(self.stage, Stage::Function | Stage::Node);
        let title = format!("New step of {}", self.id);
        let area =
            chrome::pane(&title, &one_line(&self.title), has_focus, area, frame.buffer_mut());
        let label = |name: &str, stage| {
            let style = if self.stage == stage { theme::KEY } else { theme::FAINT };
            span(style, text::padded(name, LABEL_WIDTH))
        };
        let mut page = Page::new(area.width);
        let mut fields = Vec::new();
        match self.node() {
            Some(node) => {
                let kind = if self.is_on_data() { "data" } else { "code" };
                page.fixed([label(kind, Stage::Node)].into_iter().chain(tree::node(&node.text)))
            }
            None if self.stage == Stage::Function => page.fixed([faint(
                "First find the function in which it happens, or the static that it writes.",
            )]),
            None => {}
        }
        self.faults_of("").for_each(|fault| page.brief(LABEL_WIDTH, fault));
        for (index, name) in self.labels().into_iter().enumerate().filter(|_| self.node().is_some())
        {
            fields.push(page.lines.len());
            page.fixed([]);
            let offers = self.conditions[index].offers_line();
            let is_typing = self.stage == Stage::Condition(index);
            // A word that is still being typed is no fault yet.
            let is_unfinished = is_typing && self.conditions[index].is_in_unfinished_word();
            if is_typing && offers.width() > 0 {
                page.fixed([plain(" ".repeat(LABEL_WIDTH))].into_iter().chain(offers.spans));
            }
            self.faults_of(name)
                .filter(|_| !is_unfinished)
                .for_each(|it| page.brief(LABEL_WIDTH, it));
        }
        if !self.lists.is_empty() && self.node().is_some() {
            let place = match self.list.and_then(|list| Some((list, self.lists.get(list)?))) {
                None => "as a verification of its own".to_owned(),
                Some((list, name)) if name.is_empty() => {
                    format!("after the steps of list {}", list + 1)
                }
                Some((_, name)) => format!("after the steps of “{}”", one_line(name)),
            };
            page.fixed([label("goes", Stage::List), plain(format!("‹ {place} ›"))]);
        }
        let mut scroll = Scroll::default();
        if let Stage::Condition(index) = self.stage {
            let row = fields.get(index).copied().unwrap_or(0);
            scroll.first = (row + 3).saturating_sub(area.height.into()).min(row);
        }
        scroll.draw(&page.lines, area, frame.buffer_mut());
        for (index, row) in fields.into_iter().enumerate() {
            let Some(row) = row.checked_sub(scroll.first).and_then(|it| area.rows().nth(it)) else {
                continue;
            };
            let (field, stage) = (&self.conditions[index], Stage::Condition(index));
            let is_typing = self.stage == stage;
            let fault = self.faults_of(self.labels()[index]).find_map(|fault| fault.place.as_ref());
            let fault = fault.filter(|_| !(is_typing && field.is_in_unfinished_word()));
            field.draw(
                label(self.labels()[index], stage),
                fault.map(|it| it.column),
                is_typing,
                row,
                frame,
            );
            if field.text().is_empty() {
                let purposes = if self.is_on_data() { PURPOSES_OF_WRITES } else { PURPOSES };
                let [_, rest] = split_across(row, LABEL_WIDTH as u16);
                chrome::put(
                    line([span(theme::BORDER.italic(), purposes[index])]),
                    rest,
                    frame.buffer_mut(),
                );
            }
        }
    }

    fn faults_of(&self, label: &str) -> impl Iterator<Item = &reqprobe_requirements::Diagnostic> {
        self.faults.iter().filter(move |(own, _)| own == label).map(|(_, fault)| fault)
    }
}
