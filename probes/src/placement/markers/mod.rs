//! Places statements and inlined functions in code that gcc optimised, by its statement markers.
//!
//! A marker is an `is_stmt` row of the line table, which gcc writes where a statement, a loop's clause
//! or an inlined function starts. [`expand`] builds the source's control flow, [`walk`] follows it along
//! the machine code, and [`proof`] and [`order`] decide which markers can be trusted. A node is entered
//! at its own marker, and left at that of whatever follows it.

mod between;
mod callers;
mod expand;
mod graph;
mod inliners;
mod lost;
mod order;
mod probes;
mod proof;
mod text;
mod walk;

use std::rc::Rc;

pub(super) use self::callers::Written;
pub(super) use self::expand::direct_copies;
pub(super) use self::inliners::Inliners;
pub(super) use self::proof::{Proof, Step};
pub(super) use self::text::{Reader, constants, may_be_made_up};
use super::callee::Callee;
use super::code::Code;
use super::error::Refusal;
use super::host::Host;
use super::probe::{Evidence, Placed};
use super::sources::Annotated;
use super::{Instance, Marked, Placer, SourceSpan, cached};
use crate::binary::{CloneKind, Compiler, Die, Function};
use crate::source::{Kind, Node, Syntax};

/// The levels at which the proof has been measured to make no mistake.
const LEVELS: [&str; 2] = ["-Og", "-Os"];

/// Without markers, gcc calls each row a statement unless it repeats the position of the one before.
fn has_markers(code: &Code) -> bool {
    let mut pairs = code.rows.iter().zip(code.rows.iter().skip(1));
    pairs
        .any(|(before, row)| !row.is_stmt && (row.line, row.column) != (before.line, before.column))
}

/// gcc's `-O` option. With link-time optimisation a function keeps that of the unit that defines it.
pub fn level(function: Die<'_>) -> Option<&str> {
    function.definition_unit().producer().split(' ').rfind(|it| it.starts_with("-O"))
}

impl Placer {
    /// Whether nodes of `host` are placed by their markers.
    pub(super) fn uses_markers(&self, host: &Host) -> bool {
        host.code.optimised
            && host.code.compiler == Compiler::Gcc
            && (self.trust_optimised || self.is_at_measured_level(host))
            && has_markers(&host.code)
    }

    pub(super) fn is_at_measured_level(&self, host: &Host) -> bool {
        let level = self.binary.die(host.code.function.die).and_then(level);
        level.is_some_and(|level| LEVELS.contains(&level))
    }

    /// That of an out-of-line function.
    pub(super) fn proof(&self, function: &Function) -> Result<Rc<Proof>, Refusal> {
        cached(&self.proofs, function.die, || {
            let (host, unproven) = (self.host(function)?, |why| Err(Refusal::Unproven(why)));
            let code = &host.code;
            if function.clone == Some(CloneKind::Part) {
                return unproven("a part of it was split off");
            }
            if code.has_unknown_edges {
                return Err(Refusal::IndirectJump);
            }
            let resumes = |it: &Rc<Callee>| it.returns_twice() || it.symbol == "__cxa_begin_catch";
            if code.callees.iter().flatten().any(resumes) {
                return Err(Refusal::RESUMED);
            }
            let graph = expand::graph(self, &host)?;
            let calls_itself = |vertex: &&graph::Vertex| {
                vertex.text.calls.iter().any(|name| **name == *host.name.as_bytes())
            };
            let is_recursion =
                |&index: &usize| code.callee_name(index) == Some(host.name.as_bytes());
            let written = graph
                .vertices
                .iter()
                .enumerate()
                .filter(|(at, it)| it.first == *at && calls_itself(it));
            if written.count() > (0..code.len()).filter(is_recursion).count()
                || self.may_recur_in_loop(&*self.annotated(function)?)
            {
                return Err(Refusal::RecursionAsLoop);
            }
            let (stores, is_volatile) = self.stores_of(code).ok_or(Refusal::TOO_LARGE)?;
            let die = self.binary.die(function.die).ok_or(Refusal::NoCode)?;
            Proof::new(code, graph, &stores, &is_volatile, &|callee| self.inliners_of(die, callee))
        })
    }

    /// An inlined copy as a whole.
    pub(super) fn mark_copy(&self, host: &Host, location: SourceSpan) -> Result<Placed, Refusal> {
        let (instance, gap) = self.mark(host, None, location)?;
        Ok((Instance { is_function: true, ..instance }, gap))
    }

    pub(super) fn mark_statement(
        &self,
        source: &Annotated,
        node: Node<'_>,
    ) -> Result<Placed, Refusal> {
        let (instance, gap) = self.mark(&source.host, Some(node.whole()), source.span(node))?;
        Ok((Instance { locals: node.locals(), ..instance }, gap))
    }

    fn mark(
        &self,
        host: &Host,
        node: Option<Node<'_>>,
        location: SourceSpan,
    ) -> Result<Placed, Refusal> {
        let proof = self.proof(&host.code.function)?;
        let body = proof.graph.bodies.iter().find(|body| body.die == host.function.die);
        let body = body.ok_or_else(|| Refusal::Inlined(host.function.path.clone()))?;
        let vertices = match node {
            Some(node) => body.statements.get(&node.index()).ok_or(match node.is_statement() {
                true => Refusal::NoCode,
                false => Refusal::NoStatement,
            })?,
            None => &body.vertices,
        };
        let declares = node.is_some_and(|node| node.kind() == Kind::Declaration);
        let found = probes::find(&host.code, &proof, vertices, declares)?;
        let die = self.binary.die(body.die).ok_or(Refusal::NoCode)?;
        let constants = self.constants(die, &body.source.syntax);
        let instance = Instance {
            exits_unobservable: found.lacks_exits.map(|refusal| refusal.to_string()),
            marked: Some(Marked { evidence: Evidence::Markers(vertices.clone()), constants }),
            ..host.instance(location, found.probes, &found.code)
        };
        Ok((instance, found.gap.or_else(|| self.untraced_call(host))))
    }

    /// The names in a function that nothing can assign to after their declaration.
    pub(super) fn constants(&self, function: Die<'_>, syntax: &Syntax) -> Rc<[String]> {
        let find = || Ok(constants(&self.project(function), syntax, |_| false).into());
        let found = cached(&self.constants, function.origin().id(), find);
        found.map_or_else(|_| Rc::default(), |it| Rc::clone(&*it))
    }
}
