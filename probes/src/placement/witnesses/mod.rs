//! Places statements and inlined functions in code that LLVM optimised, by their calls and stores.
//!
//! LLVM moves and shares other instructions freely, so that their positions prove nothing. But it keeps
//! calls with effects and volatile stores in the order of the source, and takes the position from one
//! that it merges with another. Such an instruction is a *witness* of the node that it is positioned
//! in: if the witness before it is another node's, this one was entered in between.
//!
//! [`events`] lists what a function does, [`zone`] says whose each event is and what the source has
//! around it, and [`probes`] finds the borders.

mod events;
mod probes;
mod sunk;
mod zone;

use std::rc::Rc;

pub(super) use self::events::{Action, Events};
use self::zone::Zone;
use super::code::Code;
use super::error::Refusal;
use super::host::Host;
use super::probe::{Evidence, Placed};
use super::sources::Annotated;
use super::{Instance, Marked, Placer, SourceSpan, cached, function, moved};
use crate::binary::{Compiler, Die};
use crate::isa::{self, Destination};
use crate::source::{Kind, Language, Node};

/// Whether nodes of `host` are placed by their witnesses.
pub fn apply_to(host: &Host) -> bool {
    host.code.optimised && matches!(host.code.compiler, Compiler::Clang | Compiler::Rustc)
}

/// Whether all that is positioned in `node` is its own. LLVM gives an operator the position of its
/// first operand, except in C.
fn has_own_positions(node: Node<'_>) -> bool {
    node.is_statement()
        || node.parent().is_some_and(|parent| {
            matches!(parent.kind(), Kind::Block | Kind::Arm | Kind::Callable)
                || node.core().kind() == Kind::Call
                    && (node.syntax.language == Language::C
                        || parent.span().start != node.span().start)
        })
}

impl Placer {
    pub(super) fn events(&self, code: &Code) -> Result<Rc<Events>, Refusal> {
        cached(&self.events, code.function.die, || Events::new(self, code))
    }

    /// An inlined copy as a whole.
    pub(super) fn witness_copy(
        &self,
        host: &Host,
        location: SourceSpan,
    ) -> Result<Placed, Refusal> {
        let source = self.annotated(&host.function)?;
        let (instance, gap) = self.witness(&source, source.syntax.root(), location)?;
        Ok((Instance { is_function: true, ..instance }, gap))
    }

    pub(super) fn witness_statement(
        &self,
        source: &Annotated,
        node: Node<'_>,
    ) -> Result<Placed, Refusal> {
        // An arm runs when its value does, not when its pattern is tried.
        let own = node.children().last().filter(|_| node.kind() == Kind::Arm).unwrap_or(node);
        if !has_own_positions(own.whole()) || own.kind() == Kind::Callable {
            return Err(Refusal::NoStatement);
        }
        if own.has_side_entry() {
            return Err(Refusal::SeveralEntries);
        }
        let (instance, gap) = self.witness(source, own.whole(), source.span(node))?;
        Ok((Instance { locals: node.locals(), ..instance }, gap))
    }

    fn witness(
        &self,
        source: &Annotated,
        node: Node<'_>,
        location: SourceSpan,
    ) -> Result<Placed, Refusal> {
        let (host, code) = (&source.host, &source.host.code);
        let die = self.binary.die(host.function.die).ok_or(Refusal::NoCode)?;
        if function::resumes_coroutine(&self.binary, host) || function::is_coroutine(host) {
            return Err(Refusal::Coroutine);
        }
        if die.is_async_body() {
            return Err(Refusal::OptimisedFuture);
        }
        if node.same_frame().any(Node::hides_control) {
            return Err(Refusal::NotParsed);
        }
        let events = self.events(code)?;
        let zone = Zone::new(self, source, node, &events)?;
        let (certain, found) = (zone.certain_event(), probes::find(&zone)?);
        let gap = match certain {
            _ if found.misses => Some(probes::MISSED),
            None => Some(Refusal::Unproven(
                "some of its executions may have no call or volatile store to show them",
            )),
            Some(event) if moved::is_stray_call(self, code, event) => Some(Refusal::Unproven(
                "the call that shows it does nothing that lasts, and may have been moved",
            )),
            Some(_) if self.may_recur_in_loop(source) => Some(Refusal::RecursionAsLoop),
            Some(event) => {
                (!self.has_no_lost_copy(host, event)).then_some(Refusal::InlinedWithoutTrace)
            }
        };
        let marked = Marked {
            evidence: Evidence::Witnesses(Rc::new(found.witnesses)),
            constants: self.constants(die, &source.syntax),
        };
        let lacks_exits = found.lacks_exits.or_else(|| {
            self.may_end_in_looped_call(source, node).then_some(Refusal::RecursionAsLoop)
        });
        let instance = Instance {
            exits_unobservable: lacks_exits.map(|refusal| refusal.to_string()),
            marked: Some(marked),
            ..host.instance(location, found.probes, &found.code)
        };
        Ok((instance, gap))
    }

    /// Whether `node` may hold a recursive call that became a jump, and so seem to end before that call runs.
    fn may_end_in_looped_call(&self, source: &Annotated, node: Node<'_>) -> bool {
        let (host, outer) = (&source.host, self.annotated(&source.host.code.function).ok());
        let own = host.inlined_names.iter().chain([&host.name]);
        let names: Vec<_> = own.chain(outer.as_ref().map(|it| &it.host.name)).collect();
        let mut called = node.subtree().filter_map(|it| Some(it.callee()?.0));
        called.any(|name| names.iter().any(|it| it.as_bytes() == name))
            && outer.as_deref().into_iter().chain([source]).any(|it| self.may_recur_in_loop(it))
    }

    /// Whether no other copy of `host` can have vanished. Each would have an event like the one at `index`.
    fn has_no_lost_copy(&self, host: &Host, index: usize) -> bool {
        let code = &host.code;
        if !host.function.inlined || code.compiler != Compiler::Rustc {
            return self.untraced_call(host).is_none();
        }
        // Rust's source does not show most calls of a trait's methods or of a closure. So the
        // program is searched for a call that was merged, and has lost its position.
        let (Some(callee), Some(Destination::Direct(to) | Destination::Slot(to))) =
            (&code.callees[index], code.destination(index))
        else {
            return false;
        };
        let is_conditional = |at| {
            let code = self.binary.function_at(at).and_then(|it| self.code(&it).ok());
            code.is_none_or(|it| it.index(at).is_none_or(|at| it.is_conditional_tail_call(at)))
        };
        let is_placed = |at| {
            let scopes = self.binary.scopes_at(at);
            let calls = scopes.iter().filter(|it| it.tag() == gimli::DW_TAG_inlined_subroutine);
            let mut positions = calls.map(|it| it.called_at()).chain([self.binary.location(at)]);
            !scopes.first().copied().is_some_and(Die::is_optimised)
                || isa::of(self.binary.architecture())
                    .is_some_and(|it| it.is_branch(&*self.binary, at))
                    && positions.all(|it| it.is_some_and(|it| it.column > 0))
                    && !is_conditional(at)
        };
        let target = callee.entry.unwrap_or(to);
        let check = || {
            self.binary.functions_called(&callee.name).iter().all(|it| !it.inlined)
                && self.uses_of(target).into_iter().all(is_placed)
        };
        *self.placed_calls.borrow_mut().entry(target).or_insert_with(check)
    }
}
