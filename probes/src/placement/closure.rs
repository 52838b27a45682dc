//! Finds the functions that closures, lambdas and async bodies are compiled to.

use std::rc::Rc;

use super::Placer;
use super::error::Refusal;
use super::future::is_async_block;
use super::host::plain_name;
use super::sources::Annotated;
use crate::binary::{Binary, Die, Function};
use crate::source::{Kind, Language, Node};

/// The most async blocks that attributes put around a body.
const MAX_WRAPPERS: usize = 3;

/// How many closures deep a function lies in a named one, and that one's name where rustc records it.
pub fn nesting(die: Die<'_>) -> (usize, Option<&str>) {
    let is_closure = |die: &Die<'_>| {
        ["{closure#", "{async_", "{synthetic#", "{coroutine#", "{gen_"]
            .iter()
            .any(|start| plain_name(*die).starts_with(start))
    };
    let is_lambda = plain_name(die).starts_with("operator()")
        && die
            .origin()
            .parent()
            .and_then(Die::name)
            .is_none_or(|class| class.starts_with("<lambda"));
    let mut lineage = std::iter::successors(Some(die.origin()), |die| die.parent()).peekable();
    let depth = std::iter::from_fn(|| lineage.next_if(is_closure)).count();
    (depth.max(is_lambda.into()), lineage.next().map(plain_name))
}

/// Whether calling the function only creates a future.
pub fn is_async(binary: &Binary, function: &Function) -> bool {
    let result = binary.die(function.die).and_then(Die::type_of);
    result.is_some_and(|result| {
        plain_name(result).starts_with("{async_fn_env#")
            && result.parent().map(plain_name) == binary.die(function.die).map(plain_name)
    })
}

impl Placer {
    /// The copies of the closure, or of the named function, whose frame runs `node`. `outer` are those of the named function.
    pub(super) fn hosts_of(
        &self,
        node: Node<'_>,
        outer: &[Rc<Annotated>],
    ) -> Result<Vec<Rc<Annotated>>, Refusal> {
        let Some(first) = outer.first() else { return Err(Refusal::NoCode) };
        let callable = node.callable();
        // An async closure is a closure that returns an async block.
        let levels = |node: Node<'_>| match node.kind() {
            Kind::Callable if node.words().next() == Some(b"async") && !is_async_block(node) => 2,
            kind => usize::from(kind == Kind::Callable),
        };
        let closures = callable.lineage().map(levels).sum::<usize>() - 1;
        let depth = closures
            + usize::from(is_async(&self.binary, &first.host.function) || first.syntax.is_async());
        if depth == 0 {
            return Ok(outer.to_vec());
        }
        // An attribute such as `instrument` wraps the body of an `async fn` in further blocks.
        let wrappers = if first.syntax.is_async() { MAX_WRAPPERS } else { 0 };
        let mut nearest = Vec::new();
        for depth in depth..=depth + wrappers {
            let hosts = self.hosts_at(depth, callable, outer)?;
            if hosts.iter().any(|source| has_statement_of(source, callable)) {
                return Ok(hosts);
            }
            if nearest.is_empty() && closures > 0 {
                nearest = hosts;
            }
        }
        if nearest.is_empty() { Err(Refusal::NoCode) } else { Ok(nearest) }
    }

    /// The functions so many closures deep in `outer` that have no code outside `callable`.
    fn hosts_at(
        &self,
        depth: usize,
        callable: Node<'_>,
        outer: &[Rc<Annotated>],
    ) -> Result<Vec<Rc<Annotated>>, Refusal> {
        let first = outer.first().ok_or(Refusal::NoCode)?;
        let lines = first.span(callable);
        let mut hosts = Vec::new();
        for function in self
            .binary
            .functions_in_lines(&lines.path.to_string_lossy(), lines.start.line..=lines.end.line)
        {
            let Some(die) = self.binary.die(function.die) else { continue };
            let fits = match first.syntax.language {
                Language::Rust => nesting(die) == (depth, Some(first.host.name.as_str())),
                _ => nesting(die).0 > 0 && !is_in_another_instance(die, outer),
            };
            if !fits {
                continue;
            }
            let annotated = Annotated::new(&self.host(&function)?, &first.syntax, &first.file);
            if is_compiled_from(&annotated, callable) {
                annotated.verify(die)?;
                self.check_text(&annotated)?;
                hosts.push(Rc::new(annotated));
            }
        }
        Ok(hosts)
    }
}

/// Whether `source` has code for something that stands directly in `callable`, as a mere wrapper has not.
fn has_statement_of(source: &Annotated, callable: Node<'_>) -> bool {
    let is_own = |node: Node<'_>| {
        !matches!(node.kind(), Kind::Block | Kind::Callable) && node.callable() == callable
    };
    (0..source.offsets.len()).any(|index| source.node(index).is_some_and(is_own))
}

/// Whether a lambda belongs to an instance of a template that `in` did not select.
fn is_in_another_instance(lambda: Die<'_>, outer: &[Rc<Annotated>]) -> bool {
    let ancestors = std::iter::successors(lambda.origin().parent(), |die| die.parent());
    let owner =
        ancestors.filter(|die| die.tag() == gimli::DW_TAG_subprogram).last().and_then(Die::name);
    let selected = |source: &Rc<Annotated>| {
        lambda.binary().die(source.host.function.die).and_then(Die::name) == owner
    };
    owner.is_some_and(|name| name.contains('<') && !name.starts_with("operator"))
        && !outer.iter().any(selected)
}

fn is_compiled_from(annotated: &Annotated, callable: Node<'_>) -> bool {
    let is_macro_code = |index: usize| annotated.node(index).is_some_and(Node::is_macro_definition);
    let positions: Vec<usize> = (0..annotated.offsets.len())
        .filter(|&index| !is_macro_code(index))
        .filter_map(|index| annotated.offsets[index])
        .collect();
    // rustc positions a closure's return just past its end, or that of its parentheses.
    let covers = |node: Node<'_>| {
        let span = node.whole().span();
        positions.iter().all(|at| (span.start..=span.end).contains(at))
    };
    let mut nested = callable.subtree().skip(1).filter(|node| node.kind() == Kind::Callable);
    !positions.is_empty()
        && covers(callable)
        && (annotated.syntax.language == Language::Rust || !nested.any(covers))
}
