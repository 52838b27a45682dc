//! Makes a step without an editor: find a function or a static, pick one of its nodes, and type the conditions.

mod draw;
mod fuzzy;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseEvent};
use ratatui::layout::Position;
use reqprobe_channel::{Draft, Function, News, Node, Request};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::edit::NewStep;
use reqprobe_requirements::report::{ConditionText, Kind, RequirementReport};

use super::Order;
use crate::widgets::field::Field;
use crate::widgets::list::{Cursor, motion, wheel};
use crate::widgets::source::SourceView;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Function,
    Node,
    /// An index into [`Picker::labels`].
    Condition(usize),
    /// The choice of a list of steps.
    List,
    /// The tracer is writing the step.
    Adding,
}

#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub(super) enum Outcome {
    Closed,
    Copy(NewStep),
}

pub(super) struct Picker {
    id: String,
    title: String,
    stage: Stage,
    source: SourceView,

    query: Field,
    /// `None` until they have arrived.
    functions: Option<Vec<Function>>,
    /// Indices into `functions`, the best first.
    matches: Vec<usize>,
    function_cursor: Cursor,

    nodes: Vec<Node>,
    node_cursor: Cursor,

    conditions: [Field; 2],
    /// The names of the requirement's lists of steps.
    lists: Vec<String>,
    list: Option<usize>,
    /// Each with the label of its condition, or an empty one.
    faults: Vec<(String, Diagnostic)>,
    /// The step that has those faults, which typing may have overtaken.
    vetted: Option<Draft>,
}

impl Picker {
    /// If `selected` is one of the requirement's lists of steps, the step is to go on that.
    pub fn new(requirement: &RequirementReport, selected: Option<usize>) -> Self {
        let lists = requirement.verifications.iter().take_while(|each| each.kind == Kind::Steps);
        let lists: Vec<_> = lists.map(|list| list.name.clone()).collect();
        Self {
            id: requirement.id.clone(),
            title: requirement.title.clone(),
            stage: Stage::Function,
            source: SourceView::default(),
            query: Field::default(),
            functions: None,
            matches: Vec::new(),
            function_cursor: Cursor::default(),
            nodes: Vec::new(),
            node_cursor: Cursor::default(),
            conditions: Default::default(),
            list: selected.filter(|&index| index < lists.len()),
            lists,
            faults: Vec::new(),
            vetted: None,
        }
    }

    fn function(&self) -> Option<&Function> {
        self.functions.as_ref()?.get(*self.matches.get(self.function_cursor.selected)?)
    }

    fn node(&self) -> Option<&Node> {
        self.nodes.get(self.node_cursor.selected)
    }

    /// The keys of the two conditions. A write has no `pre`.
    fn labels(&self) -> [&'static str; 2] {
        [if self.is_on_data() { "when" } else { "pre" }, "post"]
    }

    fn is_on_data(&self) -> bool {
        self.function().is_some_and(|function| function.is_variable)
    }

    fn draft(&self) -> Option<Draft> {
        let condition = |(label, field): (&str, &Field)| ConditionText {
            label: label.to_owned(),
            text: field.text().to_owned(),
        };
        let conditions = self.labels().into_iter().zip(&self.conditions).map(condition).collect();
        let step = NewStep { node: self.node()?.text.clone(), conditions };
        Some(Draft { id: self.id.clone(), list: self.list, step })
    }

    /// Whether `news` answers a request of the picker's.
    pub fn expects(&self, news: &News) -> bool {
        self.stage == Stage::Adding || !matches!(news, News::Rejected(_))
    }

    pub fn news(&mut self, news: News, orders: &mut Vec<Order>) {
        let before = self.draft();
        match (news, self.stage) {
            (News::Functions(functions), _) => {
                self.functions = Some(functions);
                self.search();
            }
            (News::Nodes(function, nodes), Stage::Node) if Some(&function) == self.function() => {
                match nodes {
                    Ok(nodes) => self.nodes = nodes,
                    Err(fault) => self.faults = vec![(String::new(), fault)],
                }
            }
            (News::Vetted(draft, faults), _) if Some(&draft) == before.as_ref() => {
                (self.faults, self.vetted) = (faults, Some(draft));
            }
            (News::Completions { text, names }, Stage::Condition(index)) => {
                self.conditions[index].offer(text, names);
            }
            (News::Rejected(faults), _) => {
                self.stage = Stage::Condition(1);
                // The faults of the conditions are shown already.
                let is_new = |fault: &Diagnostic| self.faults.iter().all(|(_, it)| it != fault);
                let new: Vec<_> = faults.into_iter().filter(is_new).collect();
                self.faults.extend(
                    new.into_iter().map(|it| (String::new(), Diagnostic::error(it.to_string()))),
                );
            }
            _ => {}
        }
        self.vet_if_changed(before, orders);
    }

    pub fn event(&mut self, event: &Event, orders: &mut Vec<Order>) -> Option<Outcome> {
        let (before, key) = (self.draft(), event.as_key_event());
        let is_control = key.is_some_and(|key| key.modifiers.contains(KeyModifiers::CONTROL));
        match (self.stage, key.map(|key| key.code), event) {
            (Stage::Function | Stage::Adding, Some(KeyCode::Esc), _) => {
                return Some(Outcome::Closed);
            }
            (Stage::Adding, ..) => {}
            (stage, Some(KeyCode::Char('y')), _) if is_control || stage == Stage::Node => {
                return Some(Outcome::Copy(before?.step));
            }
            (_, _, Event::Mouse(mouse)) => self.mouse(*mouse, orders),
            (Stage::Function, ..) => self.function_event(event, orders),
            (Stage::Node, _, Event::Key(key)) => self.node_key(*key),
            (Stage::Condition(_) | Stage::List, ..) => self.form_event(event, orders),
            _ => {}
        }
        self.vet_if_changed(before, orders);
        if let (Stage::Condition(index), Some(node)) = (self.stage, self.node()) {
            let text = self.conditions[index].before_cursor().to_owned();
            orders.push(Order::Ask(Request::Complete { text, node: Some(node.text.clone()) }));
        }
        None
    }

    fn vet_if_changed(&self, before: Option<Draft>, orders: &mut Vec<Order>) {
        let draft = self.draft().filter(|draft| Some(draft) != before.as_ref());
        orders.extend(draft.map(|draft| Order::Ask(Request::Vet(draft))));
    }

    /// The first condition that is known to have an error.
    fn faulty_condition(&self) -> Option<usize> {
        let is_faulty = |label| self.faults.iter().any(|(of, it)| of == label && it.is_error());
        self.labels().into_iter().position(is_faulty).filter(|_| self.vetted == self.draft())
    }

    fn search(&mut self) {
        let names = self.functions.iter().flatten().map(|function| function.name.as_str());
        self.matches = fuzzy::rank(self.query.text(), names);
        let functions = self.functions.as_deref().unwrap_or_default();
        self.matches.sort_by_key(|&index| functions[index].is_installed);
        self.function_cursor.selected = 0;
    }

    fn function_event(&mut self, event: &Event, orders: &mut Vec<Order>) {
        let (query, key) = (self.query.text().to_owned(), event.as_key_event());
        if key.is_some_and(|key| matches!(key.code, KeyCode::Enter | KeyCode::Tab)) {
            self.open_function(orders);
        } else if !self.query.event(event) {
            let rows = key.and_then(|key| motion(key, self.function_cursor.scroll.area.height));
            self.function_cursor.by(rows.unwrap_or(0), self.matches.len());
        } else if self.query.text() != query {
            self.search();
        }
    }

    fn open_function(&mut self, orders: &mut Vec<Order>) {
        if let Some(function) = self.function().cloned() {
            orders.push(Order::Ask(Request::Nodes(function)));
            (self.stage, self.node_cursor) = (Stage::Node, Cursor::default());
        }
    }

    fn node_key(&mut self, key: KeyEvent) {
        let (at, depth) = (self.node_cursor.selected, self.node().map_or(0, |node| node.depth));
        let depth_of = |index: &usize| self.nodes[*index].depth;
        let (mut earlier, mut later) = ((0..at).rev(), at + 1..self.nodes.len());
        let target = match key.code {
            KeyCode::Esc => {
                (self.stage, self.nodes, self.faults) = (Stage::Function, Vec::new(), Vec::new());
                return;
            }
            KeyCode::Enter | KeyCode::Tab if self.node().is_some() => {
                return self.stage = Stage::Condition(0);
            }
            KeyCode::Left | KeyCode::Char('h') => earlier.find(|it| depth_of(it) < depth),
            KeyCode::Right | KeyCode::Char('l') => later.next().filter(|it| depth_of(it) > depth),
            KeyCode::Char('J') => later.find(|it| depth_of(it) <= depth),
            KeyCode::Char('K') => earlier.find(|it| depth_of(it) <= depth),
            _ => motion(key, self.node_cursor.scroll.area.height)
                .map(|it| at.saturating_add_signed(it)),
        };
        self.node_cursor.selected = target.unwrap_or(at).min(self.nodes.len().saturating_sub(1));
    }

    fn form_event(&mut self, event: &Event, orders: &mut Vec<Order>) {
        let fields = [Stage::Node, Stage::Condition(0), Stage::Condition(1), Stage::List];
        let fields = &fields[..if self.lists.is_empty() { 3 } else { 4 }];
        let at = fields.iter().position(|&field| field == self.stage).unwrap_or(1);
        let (previous, next) =
            (fields[at.saturating_sub(1)], *fields.get(at + 1).unwrap_or(&fields[1]));
        let is_in_word = |field: &Field| field.before_cursor().ends_with(|it: char| it != ' ');
        match (self.stage, event.as_key_event().map(|key| key.code)) {
            (_, Some(KeyCode::Esc)) => self.stage = Stage::Node,
            (Stage::Condition(index), Some(KeyCode::Tab))
                if is_in_word(&self.conditions[index]) =>
            {
                self.conditions[index].complete();
            }
            (Stage::Condition(0), Some(KeyCode::Enter))
            | (_, Some(KeyCode::Down | KeyCode::Tab)) => self.stage = next,
            (_, Some(KeyCode::Up | KeyCode::BackTab)) => self.stage = previous,
            (_, Some(KeyCode::Enter)) if let Some(index) = self.faulty_condition() => {
                self.stage = Stage::Condition(index);
            }
            (_, Some(KeyCode::Enter)) => {
                orders.extend(self.draft().map(|draft| Order::Ask(Request::Add(draft))));
                self.stage = Stage::Adding;
            }
            (Stage::Condition(index), _) => _ = self.conditions[index].event(event),
            (_, Some(KeyCode::Right | KeyCode::Char('l' | ' '))) => {
                self.list =
                    Some(self.list.map_or(0, |it| it + 1)).filter(|&it| it < self.lists.len())
            }
            (_, Some(KeyCode::Left | KeyCode::Char('h'))) => {
                self.list = self.list.unwrap_or(self.lists.len()).checked_sub(1)
            }
            _ => {}
        }
    }

    fn mouse(&mut self, mouse: MouseEvent, orders: &mut Vec<Order>) {
        let position = Position::new(mouse.column, mouse.row);
        let in_source = self.source.scroll.area.contains(position);
        let (cursor, count) = match self.stage {
            Stage::Function => (&mut self.function_cursor, self.matches.len()),
            _ => (&mut self.node_cursor, self.nodes.len()),
        };
        match (wheel(mouse.kind), cursor.row_at(position, count)) {
            (Some(rows), _) if in_source => self.source.scroll.by(rows),
            (Some(rows), _) => cursor.by(rows, count),
            _ if !mouse.kind.is_down() => {}
            (_, Some(row)) => {
                cursor.selected = row;
                if self.stage == Stage::Function {
                    self.open_function(orders);
                }
            }
            _ if in_source => {
                let line = self.source.line_at(position.y);
                let on_line = self.nodes.iter().position(|node| Some(node.code.line) == line);
                self.node_cursor.selected = on_line.unwrap_or(self.node_cursor.selected);
            }
            _ => {}
        }
    }
}
