//! Builds the [`Graph`] of a machine function from the syntax of everything that was compiled into it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use super::graph::{Body, Graph, Vertex};
use super::text::{Reader, Text};
use crate::binary::{CloneKind, Die, DieId, SourceLocation};
use crate::placement::code::Code;
use crate::placement::error::Refusal;
use crate::placement::host::{Host, plain_name};
use crate::placement::project::Project;
use crate::placement::sources::Annotated;
use crate::placement::{Placer, closure};
use crate::source::{Jump, Kind, Node, Part, Position};

/// Statements and inlined calls that nest deeper are not followed.
const MAX_DEPTH: usize = 160;

/// The vertices that lead to whatever comes next.
type Open = Vec<usize>;

struct Builder<'a> {
    placer: &'a Placer,
    code: &'a Code,
    project: Rc<Project>,
    reader: Reader<'a>,
    graph: Graph,
    /// By origin, the source of each inlined function that can be followed.
    sources: HashMap<DieId, Option<Rc<Annotated>>>,
    depth: usize,
}

/// One body while it is built.
#[derive(Default)]
struct Scope<'a, 's> {
    body: usize,
    /// The copies that are inlined into it and not yet expanded, by the position of their calls.
    copies: Vec<(usize, Die<'a>)>,
    /// The branches of `#if` that have left no row, and so were probably not compiled.
    absent: Vec<Range<usize>>,
    /// For each loop or `switch` around the statement at hand.
    breaks: Vec<Open>,
    continues: Vec<Open>,
    /// Each `switch` around it, and whether that has a `default`.
    switches: Vec<(Open, bool)>,
    returns: Open,
    labels: HashMap<&'s [u8], usize>,
    gotos: Vec<(&'s [u8], usize)>,
}

pub fn graph(placer: &Placer, host: &Host) -> Result<Graph, Refusal> {
    let (code, source) = (&*host.code, placer.annotated(&host.function)?);
    let die = placer.binary.die(host.function.die).ok_or(Refusal::NoCode)?;
    if !can_follow(die, &source) {
        return Err(Refusal::Unproven(
            "its source has a handler, a lambda or text that is not parsed",
        ));
    }
    let reader = Reader::new(code, &host.inlined_names);
    let graph = Graph { holders: vec![(0, None); code.len()], ..Graph::default() };
    let (project, sources) = (placer.project(die), HashMap::new());
    let mut builder = Builder { placer, code, project, reader, graph, sources, depth: 0 };
    builder.body(die, source, Vec::new())?;
    builder.suspect_unexpanded(die);
    Ok(builder.graph)
}

fn can_follow(function: Die<'_>, source: &Annotated) -> bool {
    let is_obscure = |node: Node<'_>| match node.kind() {
        Kind::Error => node.hides_control(),
        Kind::Other if node.parent().is_some_and(|parent| parent.kind() == Kind::Block) => {
            node.same_frame().any(|inner| inner.kind() == Kind::Block)
        }
        kind => matches!(kind, Kind::Try | Kind::Await),
    };
    closure::nesting(function).0 == 0 && !source.syntax.root().same_frame().any(is_obscure)
}

fn is_rejoined(copy: Die<'_>) -> bool {
    copy.binary().function(copy.id()).is_some_and(|it| it.clone == Some(CloneKind::Part))
}

/// The copies that are inlined straight into `function`, or into a part of it that was inlined back.
pub fn direct_copies(function: Die<'_>) -> Vec<Die<'_>> {
    let (mut copies, mut pending) = (Vec::new(), Vec::from_iter(function.children()));
    while let Some(die) = pending.pop() {
        match die.tag() {
            gimli::DW_TAG_inlined_subroutine if !is_rejoined(die) => copies.push(die),
            gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_lexical_block => {
                pending.extend(die.children());
            }
            _ => {}
        }
    }
    copies
}

impl<'a> Builder<'a> {
    fn add(&mut self, body: usize, open: Open, vertex: Vertex) -> usize {
        let new = self.graph.vertices.len();
        self.graph.vertices.push(Vertex { body, first: new, ..vertex });
        self.link(&open, new);
        new
    }

    fn add_inert(&mut self, body: usize, open: Open) -> usize {
        self.add(body, open, Vertex { is_inert: true, ..Vertex::default() })
    }

    fn link(&mut self, open: &[usize], to: usize) {
        for &from in open {
            let next = &mut self.graph.vertices[from].next;
            next.extend((!next.contains(&to)).then_some(to));
        }
    }

    fn own(&mut self, body: usize, node: Node<'_>, vertices: &[usize]) {
        self.graph.bodies[body].owners.entry(node.index()).or_default().extend(vertices);
    }

    fn hold(&mut self, die: Die<'_>, holder: &(usize, Option<SourceLocation>)) {
        for range in die.ranges() {
            self.graph.holders[self.code.indices(&range)].fill(holder.clone());
        }
    }

    /// Adds a whole function, and gives the vertex at which it ends.
    fn body(&mut self, die: Die<'a>, source: Rc<Annotated>, open: Open) -> Result<usize, Refusal> {
        let (body, syntax) = (self.graph.bodies.len(), Rc::clone(&source.syntax));
        self.graph.bodies.push(Body {
            die: die.id(),
            source,
            entry: die.address(gimli::DW_AT_entry_pc),
            vertices: 0..0,
            statements: HashMap::new(),
            owners: HashMap::new(),
        });
        self.hold(die, &(body, None));
        let mut scope = Scope { body, ..Scope::default() };
        for copy in direct_copies(die) {
            let Some(call) = copy.called_at() else { continue };
            let node = self.graph.bodies[body].node_at(&call);
            scope.copies.extend(node.map(|node| (node.span().start, copy)));
            self.hold(copy, &(body, Some(call)));
        }
        scope.absent = self.absent_parts(&scope);
        let entry = self.add(body, open, Vertex::default());
        self.own(body, syntax.root(), &[entry]);
        let mut open = vec![entry];
        for block in syntax.root().children().filter(|it| it.kind() == Kind::Block) {
            open = self.statement(&mut scope, block, open)?;
        }
        for (label, from) in scope.gotos {
            let unknown = Refusal::Unproven("it has a `goto` whose label is not known");
            self.link(&[from], *scope.labels.get(label).ok_or(unknown)?);
        }
        let end = self.add_inert(body, [open, scope.returns].concat());
        self.graph.bodies[body].vertices = entry..end + 1;
        Ok(end)
    }

    fn absent_parts(&self, scope: &Scope<'a, '_>) -> Vec<Range<usize>> {
        let source = &self.graph.bodies[scope.body].source;
        let mut parts = source.syntax.conditional_parts();
        if parts.is_empty() {
            return parts;
        }
        let rows = self.code.rows.iter();
        let rows = rows
            .filter(|row| row.file.as_ref().is_some_and(|it| it.path == source.file.compiled.path));
        let offsets = rows.filter_map(|row| {
            source.file.text.offset(Position { line: row.line, column: row.column.max(1) })
        });
        let offsets: BTreeSet<_> = offsets.chain(scope.copies.iter().map(|it| it.0)).collect();
        parts.retain(|part| offsets.range(part.clone()).next().is_none());
        parts
    }

    /// One vertex that needs no marker stands for such a statement. If it was compiled after all and
    /// merged with other code, the markers of that do not follow from the source, and are suspect.
    fn absent_statement(&mut self, body: usize, node: Node<'_>, open: Open) -> Open {
        let text = self.reader.read(&self.project, node, &[]);
        let text = Text { always_calls: false, chooses: false, may_jump: false, ..text };
        vec![self.add(
            body,
            open,
            Vertex { is_inert: true, is_hidden: true, text, ..Vertex::default() },
        )]
    }

    fn statement<'s>(
        &mut self,
        scope: &mut Scope<'a, 's>,
        node: Node<'s>,
        open: Open,
    ) -> Result<Open, Refusal> {
        let is_absent =
            |it: &Range<usize>| it.start < node.span().start && node.span().end <= it.end;
        if scope.absent.iter().any(is_absent) && !node.has_side_entry() {
            return Ok(self.absent_statement(scope.body, node, open));
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Refusal::Unproven("its statements nest too deeply"));
        }
        let head = self.graph.vertices.len();
        let open = match node.kind() {
            Kind::Block | Kind::Labelled => self.sequence(scope, node, open)?,
            Kind::If | Kind::Switch => self.decision(scope, node, open)?,
            Kind::Loop => self.repetition(scope, node, open)?,
            Kind::Jump(jump) => {
                let last = self.text(scope, node, &[node], open)?;
                match (jump, scope.breaks.last_mut(), scope.continues.last_mut()) {
                    (Jump::Return, ..) => scope.returns.push(last),
                    (Jump::Goto, ..) => {
                        scope.gotos.push((node.words().nth(1).unwrap_or(b""), last))
                    }
                    (Jump::Break, Some(open), _) | (Jump::Continue, _, Some(open)) => {
                        open.push(last)
                    }
                    _ => return Err(Refusal::Unproven("it jumps within a macro's loop")),
                }
                let is_bare = jump != Jump::Return || node.children().next().is_none();
                self.graph.vertices[head].is_inert = is_bare;
                Vec::new()
            }
            _ => vec![self.text(scope, node, &[node], open)?],
        };
        let vertices = head..self.graph.vertices.len();
        self.graph.bodies[scope.body].statements.insert(node.index(), vertices);
        self.depth -= 1;
        Ok(open)
    }

    fn sequence<'s>(
        &mut self,
        scope: &mut Scope<'a, 's>,
        node: Node<'s>,
        open: Open,
    ) -> Result<Open, Refusal> {
        let head = self.add_inert(scope.body, open);
        self.own(scope.body, node, &[head]);
        match (
            node.words().next().filter(|_| node.kind() == Kind::Labelled),
            scope.switches.last_mut(),
        ) {
            (Some(word @ (b"case" | b"default")), Some((switch, has_default))) => {
                *has_default |= word == b"default";
                self.link(switch, head);
            }
            (label, _) => scope.labels.extend(label.map(|label| (label, head))),
        }
        let mut statements = node.children().filter(|it| it.is_statement());
        statements.try_fold(vec![head], |open, it| self.statement(scope, it, open))
    }

    fn decision<'s>(
        &mut self,
        scope: &mut Scope<'a, 's>,
        node: Node<'s>,
        open: Open,
    ) -> Result<Open, Refusal> {
        let (arms, tests): (Vec<_>, Vec<_>) =
            node.children().partition(|it| it.part() == Part::Branch);
        let test = self.text(scope, node, &tests, open)?;
        if node.kind() == Kind::Switch {
            self.graph.vertices[test].text.chooses = true;
            scope.switches.push((vec![test], false));
            scope.breaks.push(Vec::new());
            let mut open = Vec::new();
            for &body in &arms {
                open = self.statement(scope, body, open)?;
            }
            open.extend(scope.breaks.pop().into_iter().flatten());
            open.extend(scope.switches.pop().filter(|(_, has_default)| !has_default).map(|_| test));
            return Ok(open);
        }
        let mut open = Vec::from_iter((arms.len() < 2).then_some(test));
        for arm in arms {
            // An `else` is a node around its statement.
            let arm = arm.children().last().filter(|_| !arm.is_statement()).unwrap_or(arm);
            open.extend(self.statement(scope, arm, vec![test])?);
        }
        Ok(open)
    }

    fn repetition<'s>(
        &mut self,
        scope: &mut Scope<'a, 's>,
        node: Node<'s>,
        open: Open,
    ) -> Result<Open, Refusal> {
        let keyword = node.words().next().unwrap_or_default();
        let is_do = keyword == b"do";
        let body = if is_do { node.children().next() } else { node.children().last() };
        let body = body.ok_or(Refusal::NotParsed)?;
        let clause = |part| node.children().find(|it| it.part() == part && *it != body);
        // The clauses of a macro's loop and of a range's are not in the text.
        let is_plain = is_do
            || keyword == b"while"
            || keyword == b"for" && node.words().take_while(|it| *it != b"{").any(|it| it == b";");
        let clause = |part| clause(part).filter(|_| is_plain);
        let is_literal =
            |words: &[&[u8]], it: Node<'_>| it.core().words().all(|it| words.contains(&it));
        let never = clause(Part::Condition).is_some_and(|it| is_literal(&[b"0", b"false"], it));
        let test =
            clause(Part::Condition).filter(|it| !never && !is_literal(&[b"1", b"true"], *it));

        let head = self.add_inert(scope.body, open);
        let mut open = vec![head];
        if let Some(first) = clause(Part::Initialiser) {
            open = vec![self.text(scope, first, &[first], open)?];
        }
        let top = self.add_inert(scope.body, open);
        // gcc gives some clauses the position of the keyword.
        let (mut open, mut exits, mut at_keyword) = (vec![top], Vec::new(), vec![head]);
        if !is_plain {
            let text = Text {
                chooses: true,
                hides_calls: true,
                is_opaque: true,
                assigns: true,
                ..Text::default()
            };
            open = vec![self.add(scope.body, open, Vertex { text, ..Vertex::default() })];
            exits.clone_from(&open);
            at_keyword.extend(&open);
        } else if let Some(test) = test.filter(|_| !is_do) {
            at_keyword.push(self.graph.vertices.len());
            open = vec![self.text(scope, test, &[test], open)?];
            exits.clone_from(&open);
        } else if never && !is_do {
            exits = std::mem::take(&mut open);
        } else if !is_do {
            at_keyword.push(top);
        }
        scope.breaks.push(exits);
        scope.continues.push(Vec::new());
        open = self.statement(scope, body, open)?;
        open.extend(scope.continues.pop().into_iter().flatten());
        let mut exits = scope.breaks.pop().unwrap_or_default();
        at_keyword.push(self.graph.vertices.len());
        let turn = match if is_do { test } else { clause(Part::Branch) } {
            Some(last) => self.text(scope, last, &[last], open)?,
            None => self.add_inert(scope.body, open),
        };
        exits.extend((is_do && (never || test.is_some())).then_some(turn));
        if !never {
            self.link(&[turn], top);
        }
        self.own(scope.body, node, &at_keyword);
        Ok(exits)
    }

    /// Adds the vertices of `parts`, the text that `node` runs itself, and gives the last.
    fn text<'s>(
        &mut self,
        scope: &mut Scope<'a, 's>,
        node: Node<'s>,
        parts: &[Node<'s>],
        open: Open,
    ) -> Result<usize, Refusal> {
        let (project, body) = (Rc::clone(&self.project), scope.body);
        let own = node.span().start..parts.last().map_or(0, |last| last.span().end);
        let copies = scope.copies.extract_if(.., |(at, _)| own.contains(at));
        let mut copies: Vec<_> =
            copies.filter_map(|(_, it)| Some((it, self.source(it)?))).collect();
        copies.sort_by_key(|(copy, _)| copy.address(gimli::DW_AT_entry_pc));
        let names: Vec<_> = copies.iter().map(|(copy, _)| plain_name(*copy)).collect();
        let mut text = Text::default();
        for &part in parts {
            text.add(&self.reader.read(&project, part, &names));
        }
        // gcc sends the calls of a function that it merged with another to that one.
        let is_lost =
            |name: &[u8]| self.placer.binary.has_lost_function(&String::from_utf8_lossy(name));
        text.is_opaque |= text.hides_calls && text.calls.iter().any(|it| is_lost(it));
        let is_inert = match node.kind() {
            Kind::Statement => node.children().next().is_none(),
            Kind::Declaration => node.words().all(|it| !matches!(it, b"=" | b"(" | b"{")),
            _ => false,
        };
        let vertex =
            || Vertex { node: Some(node.index()), text: text.clone(), ..Vertex::default() };
        let first = self.add(body, open, Vertex { is_inert, ..vertex() });
        self.graph.vertices[first].text.always_calls &= copies.is_empty();
        let mut owners = vec![first];
        let mut last = first;
        for (copy, source) in copies {
            let name = plain_name(copy);
            let nodes =
                || parts.iter().flat_map(|part| part.same_frame().map(move |it| (it, *part)));
            let calls: Vec<_> = nodes()
                .filter(|(it, _)| it.callee().is_some_and(|it| it.0 == name.as_bytes()))
                .collect();
            let namesakes = names.iter().filter(|other| **other == name).count();
            let is_certain = calls.len() == namesakes
                && calls
                    .iter()
                    .all(|&(call, part)| self.reader.is_unconditional(&project, call, part));
            let mut open = Vec::new();
            if !is_certain {
                let text = Text { chooses: true, ..Text::default() };
                let fork = Vertex { is_inert: true, is_hidden: true, text, ..Vertex::default() };
                last = self.add(body, vec![last], fork);
                open.push(last);
            }
            let start = self.graph.vertices.len();
            open.push(self.body(copy, source, vec![last])?);
            // gcc may have inlined it for a call of an identical function.
            if calls.len() < namesakes {
                self.graph.vertices[start..].iter_mut().for_each(|it| it.is_suspect = true);
            }
            last = self.add(body, open, Vertex { is_hidden: true, ..vertex() });
            let rest = &mut self.graph.vertices[last];
            (rest.first, rest.text.always_calls, rest.text.chooses) = (first, false, true);
            owners.push(last);
        }
        if text.may_jump {
            self.graph.vertices[last].text.chooses = true;
            scope.returns.push(last);
        }
        self.own(body, node, &owners);
        Ok(last)
    }

    /// A destructor is left out, since the text does not show where it runs.
    fn source(&mut self, copy: Die<'_>) -> Option<Rc<Annotated>> {
        let origin = copy.origin().id();
        if let Some(known) = self.sources.get(&origin) {
            return known.clone();
        }
        let is_wanted = !copy.is_standard() && !plain_name(copy).starts_with('~');
        let function = self.placer.binary.function(copy.id()).filter(|_| is_wanted)?;
        let source = self.placer.annotated(&function).ok().filter(|it| can_follow(copy, it));
        self.sources.entry(origin).or_insert(source).clone()
    }

    /// The markers of a copy that is not expanded could be taken for those of one that is.
    fn suspect_unexpanded(&mut self, function: Die<'_>) {
        let expanded: HashSet<_> = self.graph.bodies.iter().map(|body| body.die).collect();
        let mut unexpanded = HashSet::new();
        for copy in function.inlined_copies().filter(|copy| !expanded.contains(&copy.id())) {
            if is_rejoined(copy) {
                self.graph
                    .rejoined
                    .extend(copy.address(gimli::DW_AT_entry_pc).zip(copy.declared_at()));
            } else {
                unexpanded.extend(copy.declared_at());
            }
        }
        for vertex in &mut self.graph.vertices {
            let declared = &self.graph.bodies[vertex.body].source.host.function.declared_at;
            vertex.is_suspect |= declared.as_ref().is_some_and(|it| unexpanded.contains(it));
        }
    }
}
