//! The control flow of the source that one machine function was compiled from, with inlined calls expanded.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use super::text::Text;
use crate::address::FileAddress;
use crate::binary::{DieId, SourceLocation};
use crate::placement::code::Code;
use crate::placement::host::plain_name;
use crate::placement::sources::Annotated;
use crate::source::{Kind, Node, Position};

/// Where the function is entered.
pub const START: usize = 0;

/// One stretch of the source that runs as a whole: a simple statement, a condition or a loop's clause.
#[derive(Default)]
pub struct Vertex {
    pub body: usize,
    /// The node whose text it runs, if it runs any.
    pub node: Option<usize>,
    /// The first vertex of the same text. An inlined call splits a statement into several.
    pub first: usize,
    pub next: Vec<usize>,
    /// Whether it does nothing, as a block's start or a `break`, so that its marker may well be missing.
    pub is_inert: bool,
    /// Whether it decides with no marker of its own, as after an inlined call in a condition.
    pub is_hidden: bool,
    /// Whether its markers cannot be trusted, whatever their order.
    pub is_suspect: bool,
    pub text: Text,
}

/// The function itself, or a copy that is inlined into it.
pub struct Body {
    pub die: DieId,
    pub source: Rc<Annotated>,
    pub entry: Option<FileAddress>,
    pub vertices: Range<usize>,
    /// By node, the vertices of each statement. The first is its head.
    pub statements: HashMap<usize, Range<usize>>,
    /// By node, the vertices that a position in it may stand for.
    pub owners: HashMap<usize, Vec<usize>>,
}

#[derive(Default)]
pub struct Graph {
    pub vertices: Vec<Vertex>,
    pub bodies: Vec<Body>,
    /// For each instruction, its body, and the position of the call if it is in a copy that is not expanded.
    pub holders: Vec<(usize, Option<SourceLocation>)>,
    /// Where a part of a function that was split off and inlined back repeats its entry's marker.
    pub rejoined: Vec<(FileAddress, SourceLocation)>,
}

impl Body {
    /// The innermost node at a position, unless that is in a lambda or in another function.
    pub fn node_at(&self, at: &SourceLocation) -> Option<Node<'_>> {
        let (file, syntax) = (&self.source.file, &self.source.syntax);
        let offset = file.text.offset(Position { line: at.line, column: at.column })?;
        let is_here = syntax.span.contains(&offset) && file.compiled.path == at.file.path;
        let node = is_here.then(|| syntax.node_at(offset))??;
        (node.callable() == syntax.root()).then_some(node)
    }

    /// The vertices that a position may stand for.
    pub fn owners_at(&self, at: &SourceLocation) -> &[usize] {
        let owners = |node: Node<'_>| node.lineage().find_map(|it| self.owners.get(&it.index()));
        self.node_at(at).and_then(owners).map_or(&[], Vec::as_slice)
    }

    /// The vertices that a position on the function's own braces stands for.
    pub fn outermost_block(&self) -> Option<&[usize]> {
        let block = self.source.syntax.root().children().find(|it| it.kind() == Kind::Block)?;
        self.owners.get(&block.index()).map(Vec::as_slice)
    }

    fn path(&self) -> &Path {
        &self.source.file.compiled.path
    }

    /// Whether the marker at a position says that something starts. gcc also marks the semicolon
    /// after a macro that is a statement already.
    fn is_marked_at(&self, at: &SourceLocation) -> bool {
        let offset = self.source.file.text.offset(Position { line: at.line, column: at.column });
        let ends_statement = |node: Node<'_>| {
            node.kind() == Kind::Statement
                && node.span().len() > 1
                && offset == Some(node.span().end - 1)
        };
        self.node_at(at).is_some_and(|node| node.kind() != Kind::Block && !ends_statement(node))
    }
}

impl Graph {
    /// Where the function returns.
    pub fn end(&self) -> usize {
        self.vertices.len() - 1
    }

    /// gcc positions a destructor or a `cleanup` function on the declaration of its variable, or on a jump. If that
    /// is `owners` and nothing in its block is sure to follow it, this gives the block's vertices.
    pub fn scope_ended_by(&self, code: &Code, index: usize, owners: &[usize]) -> Option<&[usize]> {
        let vertex = &self.vertices[*owners.first()?];
        let body = &self.bodies[vertex.body];
        let node = Some(body.source.syntax.node(vertex.node?))
            .filter(|it| matches!(it.kind(), Kind::Declaration | Kind::Jump(_)))?;
        let next = self.vertices.get(owners.last()? + 1);
        let mut blocks = node.enclosing().filter(|it| it.kind() == Kind::Block);
        let block = if node.kind() == Kind::Declaration { blocks.next() } else { blocks.last() }?;
        let is_followed = node.kind() == Kind::Declaration
            && next.is_some_and(|next| {
                let is_in_block = |it| block.contains(body.source.syntax.node(it));
                next.body == vertex.body && !next.is_inert && next.node.is_some_and(is_in_block)
            });
        let is_inlined_destructor = || {
            let scopes = code.binary.scopes_at(code.instructions[index].address).into_iter();
            scopes
                .skip_while(|it| it.id() != body.die)
                .skip(1)
                .any(|it| plain_name(it).starts_with('~'))
        };
        let is_named = vertex.text.calls.iter().any(|it| Some(&**it) == code.callee_name(index));
        let may_clean_up = vertex.text.has_macro && node.kind() == Kind::Declaration
            || node.words().any(|it| it.ends_with(b"cleanup") || it == b"__cleanup__");
        let ends = !is_followed
            && (code.calls_destructor(index)
                || may_clean_up && !is_named
                || is_inlined_destructor());
        body.owners.get(&block.index()).filter(|_| ends).map(Vec::as_slice)
    }

    /// Gives the vertices that a marker may stand for, in any body.
    pub fn marker_lookup(&self) -> impl Fn(&SourceLocation) -> Vec<usize> {
        let mut by_file = HashMap::<&Path, Vec<_>>::new();
        for body in &self.bodies {
            let span = body.source.span(body.source.syntax.root());
            by_file.entry(body.path()).or_default().push((span.start.line..=span.end.line, body));
        }
        move |at| {
            let bodies = by_file.get(at.file.path.as_path()).into_iter().flatten();
            let bodies =
                bodies.filter(|(lines, it)| lines.contains(&at.line) && it.is_marked_at(at));
            bodies.flat_map(|(_, body)| body.owners_at(at)).copied().collect()
        }
    }

    pub fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut before = vec![Vec::new(); self.vertices.len()];
        for (from, vertex) in self.vertices.iter().enumerate() {
            vertex.next.iter().for_each(|&to| before[to].push(from));
        }
        before
    }

    /// For each vertex, a number that it shares with those that run just as often, in a straight line.
    pub fn blocks(&self, before: &[Vec<usize>]) -> Vec<usize> {
        let mut blocks = Vec::new();
        for (vertex, before) in before.iter().enumerate() {
            blocks.push(match before[..] {
                [from] if from < vertex && self.vertices[from].next.len() == 1 => blocks[from],
                _ => vertex,
            });
        }
        blocks
    }
}

/// For each vertex, the nearest one that every way from it to the end passes.
pub struct PostDominators {
    parents: Vec<usize>,
    /// A vertex has a lower rank than its parent.
    ranks: Vec<usize>,
}

impl PostDominators {
    /// By the iteration of Cooper, Harvey and Kennedy. An endless loop is taken to end after a turn.
    pub fn new(graph: &Graph, before: &[Vec<usize>]) -> Self {
        let (count, end) = (graph.vertices.len(), graph.end());
        let (mut order, mut seen, mut endless) = (Vec::new(), vec![false; count], Vec::new());
        seen[end] = true;
        let closes_loop = |&it: &usize| graph.vertices[it].next.iter().any(|&to| to <= it);
        let turns = (0..count).rev().filter(closes_loop).map(|turn| (turn, true));
        for (root, is_turn) in before[end].iter().map(|&last| (last, false)).chain(turns) {
            if std::mem::replace(&mut seen[root], true) {
                continue;
            }
            endless.extend(is_turn.then_some(root));
            let mut path = vec![(root, 0)];
            while let Some((vertex, tried)) = path.pop() {
                let Some(&from) = before[vertex].get(tried) else {
                    order.push(vertex);
                    continue;
                };
                path.push((vertex, tried + 1));
                path.extend((!std::mem::replace(&mut seen[from], true)).then_some((from, 0)));
            }
        }
        let mut tree = Self { parents: vec![end; count], ranks: vec![0; count] };
        order.iter().chain([&end]).zip(1..).for_each(|(&vertex, rank)| tree.ranks[vertex] = rank);
        let mut is_known = vec![false; count];
        is_known[end] = true;
        let mut is_stable = false;
        while !std::mem::replace(&mut is_stable, true) {
            for &vertex in order.iter().rev() {
                let next = graph.vertices[vertex].next.iter().copied().filter(|&to| is_known[to]);
                let next = next.chain(endless.contains(&vertex).then_some(end));
                let parent = next.reduce(|one, other| tree.common(one, other)).unwrap_or(end);
                is_stable &= is_known[vertex] && tree.parents[vertex] == parent;
                (tree.parents[vertex], is_known[vertex]) = (parent, true);
            }
        }
        tree
    }

    /// Where the ways from `vertex` meet again.
    pub fn after(&self, vertex: usize) -> usize {
        self.parents[vertex]
    }

    /// The nearest vertex that both lead to for certain, which may be one of them.
    pub fn common(&self, mut one: usize, mut other: usize) -> usize {
        while one != other {
            match self.ranks[one] < self.ranks[other] {
                true => one = self.parents[one],
                false => other = self.parents[other],
            }
        }
        one
    }
}
