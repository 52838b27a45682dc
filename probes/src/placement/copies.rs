//! Places a node in each copy of its function, by the first method that proves it there.

use std::rc::Rc;

use super::error::Refusal;
use super::host::Host;
use super::node::{self, Subject};
use super::probe::Placed;
use super::sources::Annotated;
use super::{
    Instance, PlaceError, Placement, Placer, declaration, function, future, select, witnesses,
};
use crate::binary::{CloneKind, Compiler, Function};
use crate::source::{Node, Position, SourceSpan};

impl Placer {
    /// Whether the executions of `host` are those of its source function, and no others.
    pub(super) fn check_copy(&self, host: &Host) -> Result<(), Refusal> {
        if host.code.optimised
            && (host.function.inlined || host.function.clone == Some(CloneKind::Part))
        {
            return Err(Refusal::Inlined(host.function.path.clone()));
        }
        self.check_twins(host)
    }

    fn check_twins(&self, host: &Host) -> Result<(), Refusal> {
        if let Some(other) = self.binary.folded_with(&host.code.function).into_iter().next() {
            return Err(Refusal::Folded(other));
        }
        let twin = host.code.optimised.then(|| self.lost_twin(&host.code.function)).flatten();
        twin.map_or(Ok(()), |twin| Err(Refusal::Merged(twin)))
    }

    /// Whether statements and inlined functions can be placed in the optimised `host`.
    pub(super) fn shows_statements(&self, host: &Host) -> bool {
        self.uses_markers(host) || witnesses::apply_to(host)
    }

    pub(super) fn place_statement(
        &self,
        source: &Annotated,
        node: Node<'_>,
    ) -> Result<Placed, Refusal> {
        match witnesses::apply_to(&source.host) {
            true => self.witness_statement(source, node),
            false => self.mark_statement(source, node),
        }
    }

    /// Adds the exact instance, else the one that markers or witnesses give or, where optimisation is in the way
    /// and the user allows it, the approximate one. A copy that has neither leaves a gap at `location`.
    pub(super) fn add(
        &self,
        placement: &mut Placement,
        host: &Host,
        location: &SourceSpan,
        exact: impl FnOnce() -> Result<Instance, Refusal>,
        marked: impl FnOnce() -> Result<Placed, Refusal>,
        approximate: impl FnOnce() -> Result<Instance, Refusal>,
    ) {
        let optimised = host.code.optimised;
        let exact = || exact().and_then(|instance| self.follow_future(host, instance));
        let mut placed = self.check_copy(host).and_then(|()| exact()).map(|it| (it, None));
        let is_proven = placed.is_ok();
        if !is_proven && self.shows_statements(host) {
            placed = match (self.check_twins(host).and_then(|()| marked()), placed) {
                // Why a call is refused says more than that it is no statement.
                (
                    Err(Refusal::NoStatement),
                    first @ Err(Refusal::Unproven(_) | Refusal::Inlined(_)),
                ) => first,
                (marked, _) => marked,
            };
        }
        if matches!(placed, Err(Refusal::Optimised)) && self.is_at_measured_level(host) {
            placed = Err(Refusal::Unproven(
                "gcc's statement markers cannot be told from its other rows",
            ));
        }
        if optimised && self.trust_optimised && !is_proven {
            placement.approximate = true;
            placed = match placed {
                Ok((instance, None)) if instance.exits_unobservable.is_none() => {
                    Ok((instance, None))
                }
                _ => match approximate() {
                    Err(Refusal::NoCode) => return,
                    instance => instance.map(|it| (it, None)),
                },
            };
        }
        match placed {
            Ok((instance, gap)) => {
                placement.instances.push(instance);
                gap.into_iter()
                    .for_each(|it| placement.refuse(&host.function, it, location.clone()));
            }
            Err(refusal) => return placement.refuse(&host.function, refusal, location.clone()),
        }
        if self.is_run_by_loader(&host.code.function) {
            placement.refuse(&host.function, Refusal::RunsWhileLoading, location.clone());
        }
        placement.optimised |= optimised;
        if self.trust_optimised {
            return;
        }
        let may_vanish = || optimised || self.is_pure_to_optimiser(host);
        let removed = || may_vanish().then(|| self.removed_call(host, location)).flatten();
        if let Some(refusal) = self.known_by_name(host).or_else(removed) {
            placement.refuse(&host.function, refusal, location.clone());
        }
    }

    pub(super) fn place_functions(&self, functions: &[Function]) -> Placement {
        let mut placement =
            Placement::empty(functions.first().map(declaration).unwrap_or_default());
        // A part that gcc split off and then inlined back is no further copy.
        let is_rejoined = |part: &Function| {
            let host = self.binary.function_at(part.entry).filter(|_| part.inlined);
            part.clone == Some(CloneKind::Part)
                && host.is_some_and(|host| functions.iter().any(|it| it.die == host.die))
        };
        // A part that is called from marked copies alone is the rest of their executions.
        let is_continued = |part: &Function| {
            let is_marked =
                |it: &Function| self.host(it).is_ok_and(|host| self.uses_markers(&host));
            part.clone == Some(CloneKind::Part)
                && functions.iter().any(|it| it.inlined && it.clone.is_none())
                && functions.iter().all(is_marked)
        };
        for function in functions.iter().filter(|it| !is_rejoined(it) && !is_continued(it)) {
            if let Err(refusal) = self.add_function(&mut placement, function) {
                placement.refuse(function, refusal, declaration(function));
            }
        }
        placement
    }

    fn add_function(&self, placement: &mut Placement, function: &Function) -> Result<(), Refusal> {
        let host = self.host(function)?;
        if function::is_coroutine(&host) {
            return Err(Refusal::Coroutine);
        }
        let mut location = declaration(function);
        let lines = (0..host.code.len())
            .filter_map(|index| host.location(index))
            .filter(|at| at.file.path == location.path);
        location.end = Position {
            line: lines.map(|at| at.line).fold(location.start.line, u32::max),
            column: u32::MAX,
        };
        if let Some(polls) = self.poll_functions(function)? {
            let location = self.written_at(function);
            if placement.instances.is_empty() {
                placement.location = location.clone();
            }
            for poll in polls {
                let host = self.host(&poll)?;
                self.add_async_body(placement, &host, &location);
            }
            return Ok(());
        }
        let needs_source = host.code.optimised || host.code.compiler == Compiler::Rustc;
        let source = needs_source.then(|| self.annotated(function).ok()).flatten();
        let place = || match function.clone {
            Some(CloneKind::Part) => Err(Refusal::NoCode),
            _ if function.inlined => function::inlined(&host, location.clone()),
            _ => function::out_of_line(&host, source.as_deref(), location.clone()),
        };
        let known = placement.instances.len();
        let marked = || match function.inlined {
            true if witnesses::apply_to(&host) => self.witness_copy(&host, location.clone()),
            true => self.mark_copy(&host, location.clone()),
            false => self.check_copy(&host).and_then(|()| place()).map(|it| (it, None)),
        };
        self.add(placement, &host, &declaration(function), place, marked, place);
        // The outermost call is still seen, and is what it seems.
        let doubt = match source.as_deref() {
            _ if !host.code.optimised || placement.instances.len() == known => None,
            _ if placement.instances[known].marked.is_some() => None,
            Some(source) => self.may_recur_in_loop(source).then_some(Refusal::RecursionAsLoop),
            None => host.code.has_loop().then_some(Refusal::LoopWithoutSource),
        };
        placement.approximate |= doubt.is_some() && self.trust_optimised;
        doubt.filter(|_| !self.trust_optimised).map_or(Ok(()), Err)
    }

    pub(super) fn place_nodes(
        &self,
        functions: &[Function],
        at: &str,
        nth: Option<usize>,
    ) -> Result<Placement, PlaceError> {
        let mut placement = Placement::empty(SourceSpan::default());
        let groups = self.by_source(functions, &mut placement)?;
        let chosen = match (select::choose(&groups, at, nth), placement.gaps.first()) {
            // The text may stand in a function whose source cannot be read.
            (Err(PlaceError::Mistake { not_here: true, .. }), Some(gap)) => {
                return Err(gap.error.clone());
            }
            (chosen, _) => chosen?,
        };
        placement.location =
            chosen.first().map(|(copies, node)| copies[0].span(*node)).unwrap_or_default();
        for (copies, node) in chosen {
            if let Err(refusal) = self.add_node(&mut placement, copies, node) {
                placement.refuse(&copies[0].host.function, refusal, copies[0].span(node));
            }
        }
        Ok(placement)
    }

    fn add_node(
        &self,
        placement: &mut Placement,
        copies: &[Rc<Annotated>],
        node: Node<'_>,
    ) -> Result<(), Refusal> {
        if let Some(body) = node.children().last().filter(|_| future::is_async_block(node)) {
            for source in self.hosts_of(body, copies)? {
                self.add_async_body(placement, &source.host, &source.span(node));
            }
            return Ok(());
        }
        for source in
            self.hosts_of(node, copies)?.iter().filter(|source| !node::is_discarded(source, node))
        {
            let subject = Subject::new(source, node);
            let exact = || {
                if source.host.code.optimised {
                    subject.in_optimised_code(self)
                } else {
                    subject.in_unoptimised_code()
                }
            };
            let (marked, location) = (|| self.place_statement(source, node), source.span(node));
            self.add(placement, &source.host, &location, exact, marked, || subject.approximately());
            if source.file.is_unproven {
                let path = source.file.path.display();
                placement.note(format!("{path} is newer than the program; its layout fits, but no checksum shows that it is the same"));
            }
        }
        Ok(())
    }
}
