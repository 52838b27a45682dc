//! Builds a diagram from statements, following each `ref`.

use foldhash::HashMap;
use indexmap::IndexSet;

use super::Source;
use super::calls::{Calls, Ends};
use super::fragment::Fragment;
use super::message::{Message, Name};
use super::source::Line;
use super::statement::{Operator, Statement, Statements};
use super::text::plain;
use crate::Diagnostic;
use crate::interner::Interner;
use crate::scenario::diagram::{Actors, Arrow, Branch, Diagram, MAX_ACTORS, Part, Site};
use crate::scenario::sources::{Referred, Sources};

const MAX_NESTING: usize = 100;
const MAX_MESSAGES: usize = 100_000;
/// Each makes the diagram two levels deeper.
const MAX_BREAKS: usize = 200;
/// What comes before a `break` in a loop is copied, and again for each such loop around it.
const MAX_COPIES: usize = 1_000_000;
/// Of text, with a diagram counted each time that it is referred to.
const MAX_MEGABYTES: usize = 32;

pub(in crate::scenario) fn assemble(
    source: &Source,
    sources: &mut Sources,
) -> Result<Diagram, Diagnostic> {
    let mut whole = Whole::default();
    let root = whole.read(source, sources)?;
    Ok(Diagram {
        name: source.name().to_owned(),
        actors: whole.actors.into_iter().map(|actor| actor.shown).collect(),
        labels: whole.labels.into_vec(),
        arrows: whole.arrows.into_vec(),
        sites: whole.sites,
        branches: whole.branches,
        warnings: whole.warnings.into_iter().collect(),
        root,
    })
}

struct Actor {
    code: String,
    shown: String,
}

/// What a diagram shares with those that it refers to.
#[derive(Default)]
struct Whole {
    actors: Vec<Actor>,
    labels: Interner<String>,
    arrows: Interner<Arrow>,
    sites: Vec<Site>,
    branches: Vec<Branch>,
    warnings: IndexSet<Diagnostic>,
    /// The diagrams that are being read, outermost first.
    reading: Vec<Source>,
    /// The innermost branch at this point.
    branch: Option<usize>,
    /// How many `par`s are open, and how many fragments and references of any kind.
    pars: usize,
    nesting: usize,
    breaks: usize,
    copies: usize,
    bytes: usize,
}

/// What each diagram has to itself.
struct Page<'a> {
    actors: HashMap<String, usize>,
    calls: Calls,
    auto_activate: bool,
    top: Fragment,
    open: Vec<Open<'a>>,
}

struct Open<'a> {
    fragment: Fragment,
    line: &'a Line,
    /// The branch that holds it, and that of its first operand.
    outer_branch: Option<usize>,
    branch: usize,
    first_site: usize,
}

impl Page<'_> {
    fn innermost(&mut self) -> &mut Fragment {
        self.open.last_mut().map_or(&mut self.top, |open| &mut open.fragment)
    }
}

impl Whole {
    fn read(&mut self, source: &Source, sources: &mut Sources) -> Result<Part, Diagnostic> {
        let expanded = source.expanded.clone()?;
        self.bytes += expanded.lines.iter().map(|line| line.text.len() + 1).sum::<usize>();
        within(self.bytes, MAX_MEGABYTES << 20, "bytes, with the diagrams that it refers to")?;
        self.warnings.extend(expanded.skipped.iter().cloned());
        self.reading.push(source.clone());
        let mut page = Page {
            actors: HashMap::default(),
            calls: Calls::default(),
            auto_activate: false,
            top: Fragment::new(Operator::Group, None),
            open: Vec::new(),
        };
        for statement in Statements::new(&expanded) {
            let (statement, line) = statement?;
            let done = match statement {
                Statement::Ref(over, markup) => self
                    .declare(&over, &mut page)
                    .and_then(|()| self.refer(source, &link_or_text(&markup), line, sources))
                    .map(|part| page.innermost().push(part)),
                _ => self.add(statement, line, &mut page),
            };
            done.map_err(|error| error.or_at(&line.span))?;
        }
        self.reading.pop();
        // PlantUML draws no frame for a fragment that lacks its `end`. Only a plain group means the same without one.
        while let Some(open) = page.open.last() {
            if self.branches[open.branch].is_choice || open.fragment.operator != Operator::Group {
                return Err(Diagnostic::error("this fragment has no `end`").at(&open.line.span));
            }
            self.close(&mut page)?;
        }
        Ok(page.top.into_diagram())
    }

    fn add<'a>(
        &mut self,
        statement: Statement<'_>,
        line: &'a Line,
        page: &mut Page<'a>,
    ) -> Result<(), Diagnostic> {
        match statement {
            Statement::Open(operator) => self.open(operator, line, page)?,
            Statement::Else => self.next_operand(line, page)?,
            Statement::End => self.close(page)?,
            Statement::Message(message) => self.message(&message, line, page)?,
            Statement::Return(label) => {
                let ends = page.calls.reply().ok_or_else(|| {
                    Diagnostic::error("this `return` has no message to answer")
                        .help("write the reply as `SENDER --> RECEIVER : LABEL`")
                })?;
                self.site(ends, 0, label, line, page)?;
            }
            Statement::Participants(names) => self.declare(&names, page)?,
            Statement::Activation(activation, name) => {
                self.declare(name.as_slice(), page)?;
                page.calls.apply(activation);
            }
            Statement::AutoActivate(on) => page.auto_activate = on,
            Statement::Title(_) | Statement::Ref(..) => {}
        }
        Ok(())
    }

    fn open<'a>(
        &mut self,
        operator: Operator,
        line: &'a Line,
        page: &mut Page<'a>,
    ) -> Result<(), Diagnostic> {
        self.descend()?;
        self.pars += usize::from(operator == Operator::Par);
        self.breaks += usize::from(operator == Operator::Break);
        within(self.breaks, MAX_BREAKS, "`break`s")?;
        let (outer_branch, branch) = (self.branch, self.branches.len());
        self.begin_branch(
            line,
            outer_branch,
            !matches!(operator, Operator::Par | Operator::Group | Operator::Critical),
        );
        let fragment = Fragment::new(operator, Some(page.innermost()));
        page.open.push(Open { fragment, line, outer_branch, branch, first_site: self.sites.len() });
        Ok(())
    }

    fn begin_branch(&mut self, line: &Line, parent: Option<usize>, is_choice: bool) {
        self.branch = Some(self.branches.len());
        self.branches.push(Branch {
            parent,
            is_choice,
            text: line.text.clone(),
            span: line.span.clone(),
        });
    }

    fn next_operand(&mut self, line: &Line, page: &mut Page<'_>) -> Result<(), Diagnostic> {
        let open = page.open.last_mut().ok_or_else(|| {
            Diagnostic::error("this `else` is in no fragment")
                .help("look for an `end` too many above it")
        })?;
        // An `else` makes a choice of any fragment but `par`.
        let is_choice = open.fragment.operator != Operator::Par;
        self.branches[open.branch].is_choice = is_choice;
        self.begin_branch(line, open.outer_branch, is_choice);
        self.end_operand(&mut open.fragment)
    }

    fn end_operand(&mut self, fragment: &mut Fragment) -> Result<(), Diagnostic> {
        self.copies += fragment.end_operand();
        within(self.copies, MAX_COPIES, "parts once each loop's last turn is written out")
    }

    fn close(&mut self, page: &mut Page<'_>) -> Result<(), Diagnostic> {
        let mut open =
            page.open.pop().ok_or_else(|| Diagnostic::error("this `end` closes nothing"))?;
        self.end_operand(&mut open.fragment)?;
        self.pars -= usize::from(open.fragment.operator == Operator::Par);
        self.nesting -= 1;
        self.branch = open.outer_branch;
        page.calls.end_fragment();
        let actors =
            self.sites[open.first_site..].iter().map(|site| self.arrows[site.arrow].actors());
        let contended = (self.pars > 0).then(|| actors.fold(0, |all, some| all | some));
        page.innermost().push(open.fragment.close(open.branch, contended));
        Ok(())
    }

    fn descend(&mut self) -> Result<(), Diagnostic> {
        self.nesting += 1;
        within(self.nesting, MAX_NESTING, "levels of fragments and references")
    }

    fn refer(
        &mut self,
        from: &Source,
        name: &str,
        line: &Line,
        sources: &mut Sources,
    ) -> Result<Part, Diagnostic> {
        let target = match sources.referred(from, name)? {
            Referred::Diagram(target) => target,
            Referred::Nothing(warning) => {
                self.warnings.insert(warning.at(&line.span));
                return Ok(Part::NOTHING);
            }
        };
        if let Some(first) = self.reading.iter().position(|outer| outer.is(&target)) {
            let names: Vec<_> =
                self.reading[first..].iter().chain([&*target]).map(Source::name).collect();
            let message =
                format!("these diagrams refer to each other in a cycle: {}", names.join(" -> "));
            return Err(Diagnostic::error(message).help("write a repetition as a `loop`"));
        }
        self.descend()?;
        let part = self.read(&target, sources)?;
        self.nesting -= 1;
        Ok(part)
    }

    fn message(
        &mut self,
        message: &Message<'_>,
        line: &Line,
        page: &mut Page<'_>,
    ) -> Result<(), Diagnostic> {
        let from = message.from.map(|name| self.actor(name, page)).transpose()?;
        let to = message.to.map(|name| self.actor(name, page)).transpose()?;
        let also_to = message
            .also_to
            .iter()
            .try_fold(0, |all, &name| self.actor(name, page).map(|actor| all | 1 << actor))?;
        page.calls.sent([from, to]);
        let automatic =
            message.automatic.filter(|_| page.auto_activate && message.activations.is_empty());
        message.activations.iter().chain(&automatic).for_each(|&it| page.calls.apply(it));
        if message.hidden {
            Ok(())
        } else {
            self.site([from, to], also_to, message.label, line, page)
        }
    }

    fn site(
        &mut self,
        [from, to]: Ends,
        also_to: Actors,
        markup: &str,
        line: &Line,
        page: &mut Page<'_>,
    ) -> Result<(), Diagnostic> {
        let mut label = plain(markup);
        if label.is_empty() {
            let code =
                |end: Option<usize>| end.map_or("", |actor| self.actors[actor].code.as_str());
            label = format!("{}->{}", code(from), code(to));
        }
        let arrow =
            self.arrows.intern(Arrow { label: self.labels.intern(label), from, to, also_to });
        page.innermost().push(Part::Message(self.sites.len()));
        self.sites.push(Site { arrow, branch: self.branch, span: line.span.clone() });
        within(self.sites.len(), MAX_MESSAGES, "messages")
    }

    fn declare(&mut self, names: &[Name<'_>], page: &mut Page<'_>) -> Result<(), Diagnostic> {
        names.iter().try_for_each(|&name| self.actor(name, page).map(drop))
    }

    /// Within a diagram only the alias counts, as in PlantUML. An actor of another diagram is the same
    /// one if it shows the same name, or else if one of them has only the alias of the other.
    fn actor(&mut self, name: Name<'_>, page: &mut Page<'_>) -> Result<usize, Diagnostic> {
        if let Some(&known) = page.actors.get(name.code) {
            return Ok(known);
        }
        let shown = plain(name.shown.unwrap_or(name.code));
        let own: Actors = page.actors.values().fold(0, |all, actor| all | 1 << actor);
        let likeness = |&index: &usize| {
            let other = &self.actors[index];
            let is_bare = other.shown == plain(&other.code) || name.shown.is_none();
            (other.shown == shown, other.code == name.code && is_bare)
        };
        let others = (0..self.actors.len()).rev().filter(|index| own >> index & 1 == 0);
        let likest = others.max_by_key(likeness).filter(|index| likeness(index) != (false, false));
        let index = likest.unwrap_or(self.actors.len());
        if likest.is_none() {
            within(index + 1, MAX_ACTORS, "actors")?;
            self.actors.push(Actor { code: name.code.to_owned(), shown });
        }
        page.actors.insert(name.code.to_owned(), index);
        Ok(index)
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
