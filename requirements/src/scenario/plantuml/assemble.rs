//! Builds a diagram from statements, following `ref` and `!include`.

use foldhash::HashMap;

use super::Source;
use super::message::{Message, Name};
use super::statement::{Operator, Statement, Statements};
use super::text::plain;
use crate::interner::Interner;
use crate::scenario::diagram::{Arrow, Branch, Diagram, MAX_ACTORS, Part, Site};
use crate::scenario::library::Shelf;
use crate::{Diagnostic, Span};

const MAX_NESTING: usize = 100;
const MAX_MESSAGES: usize = 100_000;
/// Of text, with a diagram counted each time that it is referred to.
const MAX_MEGABYTES: usize = 16;

pub(in crate::scenario) fn assemble(
    source: &Source,
    shelf: &mut Shelf,
) -> Result<Diagram, Diagnostic> {
    let mut whole = Whole {
        shelf,
        actors: Vec::new(),
        labels: Interner::default(),
        arrows: Interner::default(),
        sites: Vec::new(),
        branches: Vec::new(),
        reading: Vec::new(),
        nesting: 0,
        bytes: 0,
    };
    let root = whole.read(source, &mut Page::default())?;
    Ok(Diagram {
        name: source.name().to_owned(),
        actors: whole.actors.into_iter().map(|actor| actor.shown).collect(),
        labels: whole.labels.into_vec(),
        arrows: whole.arrows.into_vec(),
        sites: whole.sites,
        branches: whole.branches,
        root,
    })
}

struct Actor {
    code: String,
    shown: String,
}

/// What a diagram shares with those that it refers to.
struct Whole<'a> {
    shelf: &'a mut Shelf,
    actors: Vec<Actor>,
    labels: Interner<String>,
    arrows: Interner<Arrow>,
    sites: Vec<Site>,
    branches: Vec<Branch>,
    /// The diagrams that are being read, outermost first.
    reading: Vec<Source>,
    nesting: usize,
    bytes: usize,
}

/// The sender and the receiver.
type Ends = [Option<usize>; 2];

/// What each diagram has to itself.
#[derive(Default)]
struct Page {
    actors: HashMap<String, usize>,
    /// The innermost branch at this point.
    branch: Option<usize>,
    /// The messages that a `return` can answer, the latest last.
    calls: Vec<Ends>,
    /// The last message, unless it is among `calls`.
    last: Option<Ends>,
    auto_activate: bool,
}

/// A fragment whose `end` has not come yet.
struct Open {
    operator: Operator,
    span: Span,
    /// What came before it, and the branch that holds it.
    outer: Vec<Part>,
    outer_branch: Option<usize>,
    /// Each operand begins with the same calls unanswered.
    calls: Vec<Ends>,
    operands: Vec<Part>,
}

impl Whole<'_> {
    fn read(&mut self, source: &Source, page: &mut Page) -> Result<Part, Diagnostic> {
        self.reading.push(source.clone());
        let (mut open, mut parts) = (Vec::new(), Vec::new());
        for line in Statements::new(&source.body) {
            let (statement, span) = line?;
            let done = match statement {
                Statement::Open(operator) => {
                    self.open(operator, &span, page, &mut open, &mut parts)
                }
                Statement::Else => self.next_operand(&span, page, &mut open, &mut parts),
                Statement::End => self.close(page, &mut open, &mut parts),
                _ => self.simple(statement, &span, source, page).map(|part| parts.extend(part)),
            };
            done.map_err(|error| if error.place.is_some() { error } else { error.at(&span) })?;
        }
        self.reading.pop();
        match open.last() {
            Some(Open { span, .. }) => {
                Err(Diagnostic::error("this fragment has no `end`").at(span))
            }
            None => Ok(Part::Sequence(parts)),
        }
    }

    fn open(
        &mut self,
        operator: Operator,
        span: &Span,
        page: &mut Page,
        open: &mut Vec<Open>,
        parts: &mut Vec<Part>,
    ) -> Result<(), Diagnostic> {
        self.descend()?;
        let fragment = Open {
            operator,
            span: span.clone(),
            outer: std::mem::take(parts),
            outer_branch: page.branch,
            calls: page.calls[page.calls.len().saturating_sub(MAX_NESTING)..].to_vec(),
            operands: Vec::new(),
        };
        self.begin_operand(&fragment, span, page);
        open.push(fragment);
        Ok(())
    }

    fn begin_operand(&mut self, fragment: &Open, span: &Span, page: &mut Page) {
        if !matches!(fragment.operator, Operator::Par | Operator::Group) {
            page.branch = Some(self.branches.len());
            self.branches.push(Branch { parent: fragment.outer_branch, span: span.clone() });
        }
    }

    fn next_operand(
        &mut self,
        span: &Span,
        page: &mut Page,
        open: &mut [Open],
        parts: &mut Vec<Part>,
    ) -> Result<(), Diagnostic> {
        let divisible = |open: &&mut Open| matches!(open.operator, Operator::Alt | Operator::Par);
        let Some(fragment) = open.last_mut().filter(divisible) else {
            return Err(Diagnostic::error(
                "this `else` is not directly inside an `alt` or a `par`",
            )
            .help("write `alt` for a choice, or add the `end` that is missing above"));
        };
        fragment.operands.push(Part::Sequence(std::mem::take(parts)));
        page.calls.clone_from(&fragment.calls);
        self.begin_operand(fragment, span, page);
        Ok(())
    }

    fn close(
        &mut self,
        page: &mut Page,
        open: &mut Vec<Open>,
        parts: &mut Vec<Part>,
    ) -> Result<(), Diagnostic> {
        let mut fragment =
            open.pop().ok_or_else(|| Diagnostic::error("this `end` closes nothing"))?;
        let last = Part::Sequence(std::mem::replace(parts, fragment.outer));
        parts.push(match (fragment.operator, page.branch) {
            (Operator::Loop, Some(branch)) => Part::Loop { branch, body: last.into() },
            (Operator::Opt, _) => Part::Alt(vec![last, Part::Sequence(Vec::new())]),
            (Operator::Alt | Operator::Par, _) => {
                fragment.operands.push(last);
                let join = if fragment.operator == Operator::Alt { Part::Alt } else { Part::Par };
                join(fragment.operands)
            }
            _ => last,
        });
        page.branch = fragment.outer_branch;
        self.nesting -= 1;
        Ok(())
    }

    fn descend(&mut self) -> Result<(), Diagnostic> {
        self.nesting += 1;
        within(self.nesting, MAX_NESTING, "levels of fragments and references")
    }

    /// A statement that neither opens nor closes a fragment.
    fn simple(
        &mut self,
        statement: Statement<'_>,
        span: &Span,
        source: &Source,
        page: &mut Page,
    ) -> Result<Option<Part>, Diagnostic> {
        match statement {
            Statement::Message(message) => return self.message(&message, span, page).map(Some),
            Statement::Return(label) => {
                let [from, to] = page.calls.pop().or(page.last.take()).ok_or_else(|| {
                    Diagnostic::error("this `return` has no message to answer")
                        .help("write the reply as `SENDER --> RECEIVER : LABEL`")
                })?;
                return self.site([to, from], label, span, page).map(Some);
            }
            Statement::Ref(markup) => {
                let target = self.shelf.referred(source, &link_or_text(&markup))?;
                let mut own = Page { branch: page.branch, ..Page::default() };
                return self.enter(&target, &mut own).map(Some);
            }
            Statement::Include(path) => {
                let target = self.shelf.included(source, path)?;
                return target.map(|target| self.enter(&target, page)).transpose();
            }
            Statement::Participant(name) => drop(self.actor(name, page)?),
            Statement::Activate(name) => {
                let actor = Some(self.actor(name, page)?);
                page.calls.extend(page.last.take_if(|[_, to]| *to == actor));
            }
            Statement::Deactivate(name) => {
                let actor = name.map(|name| self.actor(name, page)).transpose()?;
                page.deactivate(actor);
            }
            Statement::AutoActivate(on) => page.auto_activate = on,
            Statement::Title(_) | Statement::Open(_) | Statement::Else | Statement::End => {}
        }
        Ok(None)
    }

    fn enter(&mut self, target: &Source, page: &mut Page) -> Result<Part, Diagnostic> {
        if let Some(first) = self.reading.iter().position(|outer| outer.is(target)) {
            let names: Vec<_> =
                self.reading[first..].iter().chain([target]).map(Source::name).collect();
            let message =
                format!("these diagrams refer to each other in a cycle: {}", names.join(" -> "));
            return Err(Diagnostic::error(message).help("write a repetition as a `loop`"));
        }
        self.bytes += target.body.range().len();
        within(self.bytes, MAX_MEGABYTES << 20, "bytes in the diagrams that it refers to")?;
        self.descend()?;
        let part = self.read(target, page)?;
        self.nesting -= 1;
        Ok(part)
    }

    fn message(
        &mut self,
        message: &Message<'_>,
        span: &Span,
        page: &mut Page,
    ) -> Result<Part, Diagnostic> {
        let from = message.from.map(|name| self.actor(name, page)).transpose()?;
        let to = message.to.map(|name| self.actor(name, page)).transpose()?;
        if message.deactivates || (page.auto_activate && message.dotted) {
            page.deactivate(from);
        }
        page.last = Some([from, to]);
        if message.activates || (page.auto_activate && !message.dotted) {
            page.calls.extend(page.last.take());
        }
        self.site([from, to], message.label, span, page)
    }

    fn site(
        &mut self,
        [from, to]: Ends,
        markup: &str,
        span: &Span,
        page: &Page,
    ) -> Result<Part, Diagnostic> {
        let mut label = plain(markup);
        if label.is_empty() {
            let code =
                |end: Option<usize>| end.map_or("", |actor| self.actors[actor].code.as_str());
            label = format!("{}->{}", code(from), code(to));
        }
        let arrow = self.arrows.intern(Arrow { label: self.labels.intern(label), from, to });
        self.sites.push(Site { arrow, branch: page.branch, span: span.clone() });
        within(self.sites.len(), MAX_MESSAGES, "messages")?;
        Ok(Part::Message(self.sites.len() - 1))
    }

    /// An actor of another diagram is the same one if it shows the same name, or else has the same alias.
    fn actor(&mut self, name: Name<'_>, page: &mut Page) -> Result<usize, Diagnostic> {
        if let Some(&known) = page.actors.get(name.code) {
            return Ok(known);
        }
        let shown = plain(name.shown.unwrap_or(name.code));
        let likeness = |index: usize| {
            let actor = &self.actors[index];
            let has_other_alias =
                name.shown.is_some() && page.actors.values().any(|&own| own == index);
            let same_code =
                actor.code == name.code && !page.actors.values().any(|&own| own == index);
            (actor.shown == shown && !has_other_alias, same_code)
        };
        let likest = (0..self.actors.len()).rev().max_by_key(|&index| likeness(index));
        let index =
            likest.filter(|&index| likeness(index) != (false, false)).unwrap_or(self.actors.len());
        if index == self.actors.len() {
            within(index + 1, MAX_ACTORS, "actors")?;
            self.actors.push(Actor { code: name.code.to_owned(), shown });
        }
        page.actors.insert(name.code.to_owned(), index);
        Ok(index)
    }
}

impl Page {
    /// Ends the latest activation of `actor`, or of anyone.
    fn deactivate(&mut self, actor: Option<usize>) {
        if let Some(at) = self.calls.iter().rposition(|[_, to]| actor.is_none() || *to == actor) {
            self.calls.remove(at);
        }
    }
}

/// What a `ref` names: the target of its `[[link]]`, or its text.
fn link_or_text(markup: &str) -> String {
    let link = markup.split_once("[[").and_then(|(_, link)| link.split_once("]]"));
    plain(link.and_then(|(link, _)| link.split_whitespace().next()).unwrap_or(markup))
}

fn within(count: usize, limit: usize, what: &str) -> Result<(), Diagnostic> {
    if count <= limit {
        return Ok(());
    }
    let message = format!("the diagram has more than {limit} {what}");
    Err(Diagnostic::error(message).help("check it in parts"))
}
