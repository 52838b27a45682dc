//! Places all the code of one line, which needs no source file.

use std::rc::Rc;

use super::code::members;
use super::error::Refusal;
use super::host::{Attribution, Host};
use super::probe::Placed;
use super::region::{self, Class, Growth, Region};
use super::sources::Annotated;
use super::{Instance, PlaceError, Placement, Placer, closure, declaration};
use crate::binary::{Binary, Compiler, Die};
use crate::isa::{Effect, Flow};
use crate::source::{Kind, Position, SourceSpan};

impl Placer {
    pub(super) fn place_line(&self, span: SourceSpan) -> Result<Placement, PlaceError> {
        let mut placement = Placement::empty(span.clone());
        let mut hosts = self.hosts_on_line(&span).map_err(|refusal| refusal.at(span.clone()))?;
        // An optimised copy may run the line without having an instruction on it.
        if let Some(first) = hosts.iter().find(|host| self.shows_statements(host)).cloned() {
            let mut copies = self.binary.functions_called(&first.name);
            copies.retain(|it| !it.delegates && it.declared_at == first.function.declared_at);
            for copy in &copies {
                if hosts.iter().all(|host| host.function.die != copy.die) {
                    hosts.push(self.host(copy).map_err(|refusal| refusal.at(span.clone()))?);
                }
            }
            self.add_lost(&mut placement, &first.name, span.path.to_str(), &copies);
        }
        for host in hosts {
            let exact = || {
                if host.code.optimised {
                    return Err(Refusal::Optimised);
                }
                check_awaits(&self.binary, &host, &span)?;
                in_unoptimised_code(&host, self.annotated(&host.function).ok().as_deref(), &span)
            };
            let marked = || self.place_lone_statement(&host, &span);
            self.add(&mut placement, &host, &span, exact, marked, || approximately(&host, &span));
        }
        Ok(placement)
    }

    /// A line that has one simple statement and nothing else.
    fn place_lone_statement(&self, host: &Host, line: &SourceSpan) -> Result<Placed, Refusal> {
        if self.binary.die(host.function.die).is_some_and(|die| closure::nesting(die).0 > 0) {
            return Err(Refusal::Unproven(
                "the line is in a closure, whose statements only `at` names",
            ));
        }
        let source = self.annotated(&host.function)?;
        let on_line = |at: Position| at.line == line.start.line;
        let mut statements = source.syntax.root().subtree().filter(|node| {
            node.is_statement()
                && node.whole() == *node
                && node.kind() != Kind::Block
                && on_line(source.span(*node).start)
        });
        match (statements.next(), statements.next()) {
            (Some(node), None)
                if matches!(node.kind(), Kind::Statement | Kind::Declaration | Kind::Jump(_)) =>
            {
                let (instance, gap) = self.place_statement(&source, node)?;
                Ok((Instance { location: line.clone(), ..instance }, gap))
            }
            _ => Err(Refusal::NoStatement),
        }
    }

    /// The copies of the function whose text has the line. A closure within the line runs as part of it.
    fn hosts_on_line(&self, span: &SourceSpan) -> Result<Vec<Rc<Host>>, Refusal> {
        let mut hosts = Vec::new();
        for function in self
            .binary
            .functions_in_lines(&span.path.to_string_lossy(), span.start.line..=span.start.line)
        {
            let host = self.host(&function)?;
            // The code that drops a future has rows on the lines at which the future may wait.
            if !function.delegates
                && !function.path.starts_with("core::ptr::drop_in_place")
                && (0..host.code.len()).any(|index| is_on_line(&host, index, span))
            {
                hosts.push(host);
            }
        }
        let depth = |host: &Rc<Host>| {
            self.binary.die(host.function.die).map_or(0, |die| closure::nesting(die).0)
        };
        let outermost = hosts.iter().map(depth).min();
        hosts.retain(|host| Some(depth(host)) == outermost);
        let source = |host: &Rc<Host>| (host.name.clone(), declaration(&host.function).start.line);
        if hosts.iter().any(|host| source(host) != source(&hosts[0])) {
            Err(Refusal::SeveralFunctions)
        } else {
            Ok(hosts)
        }
    }
}

pub fn is_on_line(host: &Host, index: usize, line: &SourceSpan) -> bool {
    host.location(index)
        .is_some_and(|location| location.line == line.start.line && location.file.path == line.path)
}

fn classify(host: &Host, source: Option<&Annotated>, line: &SourceSpan) -> Vec<Class> {
    let code = &host.code;
    let is_positioned = |index: usize| is_on_line(host, index, line);
    let class = |index: usize| match host.attributions[index] {
        _ if code.is_loosely_positioned(index)
            || source.is_some_and(|source| source.only_binds(index)) =>
        {
            Class::Neutral
        }
        Attribution::Nowhere => Class::Neutral,
        _ if is_positioned(index) => Class::Own,
        _ => Class::Foreign,
    };
    let mut classes: Vec<Class> = (0..code.len()).map(class).collect();

    // Only clang keeps a `break` a jump of its own.
    if code.compiler == Compiler::Clang && !classes.contains(&Class::Own) {
        let jumps = (0..code.len()).filter(|&index| {
            is_positioned(index) && matches!(code.instructions[index].flow, Flow::Jump(_))
        });
        jumps.for_each(|index| classes[index] = Class::Own);
    }
    classes
}

/// Refuses a line of a C++ coroutine, and one with an `await` in a body whose polls could not be joined.
pub fn check_awaits(binary: &Binary, host: &Host, line: &SourceSpan) -> Result<(), Refusal> {
    let code = &host.code;
    if super::function::is_coroutine(host) || super::function::resumes_coroutine(binary, host) {
        return Err(Refusal::Coroutine);
    }
    // An `.await` calls `into_future` where it stands, and declares a variable where its operand starts.
    let is_await = |index: usize| {
        is_on_line(host, index, line) && matches!(code.callee_name(index), Some(b"into_future"))
    };
    let mut scopes = Vec::from_iter(binary.die(host.function.die));
    let mut declares_awaitee = false;
    while let Some(scope) = scopes.pop() {
        scopes.extend(scope.children().filter(|it| it.tag() == gimli::DW_TAG_lexical_block));
        declares_awaitee |= scope.children().any(|variable| {
            variable.name() == Some("__awaitee")
                && variable.declared_at().is_some_and(|at| at.line == line.start.line)
        });
    }
    let is_async = binary.die(host.function.die).is_some_and(Die::is_async_body)
        && (code.awaits.is_none() || host.function.inlined);
    if is_async && (declares_awaitee || (0..code.len()).any(is_await)) {
        return Err(Refusal::Awaits);
    }
    Ok(())
}

pub fn approximately(host: &Host, line: &SourceSpan) -> Result<Instance, Refusal> {
    let region = Region::span(&host.code, classify(host, None, line), Growth::default())?;
    Ok(host.instance(line.clone(), region.probes(|_| false, |_| false)?, &region.inside))
}

pub fn in_unoptimised_code(
    host: &Host,
    source: Option<&Annotated>,
    line: &SourceSpan,
) -> Result<Instance, Refusal> {
    let code = &host.code;
    let classes = classify(host, source, line);
    let head = region::only_head(code, &classes)?;
    if code.compiler == Compiler::Rustc && source.is_none() && may_be_hoisted(host, &classes, head)
    {
        return Err(Refusal::Stray);
    }
    let loops = code.is_in_cycle(head, |index| classes[index] != Class::Foreign)
        && holds_its_loop(source, &classes, head)?;
    let growth = Growth { loops, catches: true, completes: true };
    let mut region = Region::grow(code, classes.clone(), vec![head], growth);
    if region.detached().iter().any(|&index| code.effect(index) > Effect::Registers) {
        // A statement of several lines comes back to its first. The header of a `for` does too, but in a cycle.
        region = Region::span(code, classes, Growth { loops: false, ..growth })?;
        let is_between = |index: usize| region.inside[index] && index != head;
        let is_other =
            |index: &usize| !is_on_line(host, *index, line) && host.location(*index).is_some();
        let is_shared =
            |index: usize| code.predecessors[index].iter().any(|&from| !region.inside[from]);
        if loops
            || members(&region.inside).filter(|&index| index != head).any(|index| {
                is_shared(index) || is_other(&index) && code.is_in_cycle(index, is_between)
            })
        {
            return Err(Refusal::Pieces);
        }
    }
    // A call that never returns, such as that of a panic, has a trap after it.
    let traps = |exit: usize| {
        code.predecessors[exit].iter().all(|&from| code.is_call(from))
            && code
                .straight_from(exit)
                .last()
                .is_some_and(|it| code.instructions[it].flow == Flow::Trap)
    };
    let several = region.exits().into_iter().filter(|&exit| !traps(exit)).count() > 1;
    let is_early = |exit: usize| {
        let is_next = |index: &usize| {
            host.location(*index).is_some_and(|at| at.line > line.start.line)
                && code.effect(*index) < Effect::Memory
        };
        let after = region.foreign_after(exit);
        several && (after.is_empty() || !after.iter().all(is_next))
    };
    Ok(host.instance(line.clone(), region.probes(|_| false, is_early)?, &region.inside))
}

/// Whether the cycle through the head is a loop on this line, not a loop around it with no code elsewhere.
fn holds_its_loop(
    source: Option<&Annotated>,
    classes: &[Class],
    head: usize,
) -> Result<bool, Refusal> {
    let (source, first) =
        source.zip(source.and_then(|source| source.node(head))).ok_or(Refusal::SharedLoopHeader)?;
    let line = source.span(first).start.line;
    let on_line = first
        .lineage()
        .take_while(|node| node.kind() != Kind::Callable && source.span(*node).start.line == line);
    let Some(statement) = on_line.filter(|node| node.is_statement()).last() else {
        return Err(Refusal::SharedLoopHeader);
    };
    if !super::context::may_start_with_loop(source, statement, head) {
        return Ok(false);
    }
    let region = Region::grow(
        &source.host.code,
        classes.to_vec(),
        vec![head],
        Growth { loops: true, ..Growth::default() },
    );
    super::context::check_loop_header(source, statement, &region).map(|()| true)
}

/// rustc stores the constants of `let` at the start of the function, positioned on their lines.
fn may_be_hoisted(host: &Host, classes: &[Class], head: usize) -> bool {
    let code = &host.code;
    let is_plain = |index: usize| {
        code.effect(index) <= Effect::Frame && code.instructions[index].flow == Flow::Next
    };
    let start = code.forward([code.entry], false, is_plain);
    let piece =
        code.forward([head], false, |index| is_plain(index) && classes[index] != Class::Foreign);
    start[head] && !members(&piece).any(|index| classes[index] == Class::Own && !is_plain(index))
}
