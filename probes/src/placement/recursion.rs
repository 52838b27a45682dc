//! Recursion that an optimiser has turned into a loop.

use super::error::Refusal;
use super::markers::Written;
use super::sources::Annotated;
use super::{Placer, cached};
use crate::address::FileAddress;
use crate::binary::{Compiler, Die, Function};
use crate::source::{Kind, Node};

/// Whether the source has a call of the function to itself that has no call instruction.
fn lacks_own_call(source: &Annotated) -> bool {
    let (code, name) = (&source.host.code, source.host.name.as_bytes());
    let has_loop = code.has_loop();
    let names_itself = |call: Node<'_>| {
        let qualifier: Vec<&[u8]> = call.words().take_while(|word| *word != name).collect();
        matches!(&qualifier.concat()[..], b"" | b"self." | b"Self::" | b"this->")
    };
    let calls = source.syntax.root().same_frame().filter(|node| {
        node.kind() == Kind::Call && node.callee().is_some_and(|(callee, _)| callee == name)
    });
    let is_lost = |call: Node<'_>| {
        !(0..code.len()).any(|index| {
            code.callee_name(index) == Some(name) && source.is_in(index, call.outermost_call())
        })
    };
    let calls: Vec<Node<'_>> = calls.filter(|call| has_loop || names_itself(*call)).collect();
    let instructions =
        (0..code.len()).filter(|&index| code.callee_name(index) == Some(name)).count();
    instructions < calls.len() || calls.into_iter().any(is_lost)
}

impl Placer {
    /// Whether a call of the function to itself may have become a loop: its own, or that of a function that is inlined into it.
    pub(super) fn may_recur_in_loop(&self, source: &Annotated) -> bool {
        let (host, name) = (&source.host, source.host.name.as_bytes());
        let check = || {
            let die = self.binary.die(host.function.die).ok_or(Refusal::NoCode)?;
            let (project, mut copies) = (self.project(die), die.inlined_copies());
            let written = Written { name, spellings: &[name], by_pointer: true };
            let lacks_call = |copy: Die<'_>| {
                self.definition(&project, copy).is_some_and(|it| it.body().any(|word| word == name))
                    && self
                        .binary
                        .function(copy.id())
                        .and_then(|it| self.has_every_call(&it, &[], &written))
                        == Some(false)
            };
            Ok(lacks_own_call(source) || copies.any(lacks_call) && host.code.has_loop())
        };
        cached(&self.recursions, host.function.die, check).is_ok_and(|it| *it)
    }

    /// Whether gcc may have made a loop of a recursion around `address`. It then goes on describing the
    /// arguments of the outermost call.
    pub fn is_in_looped_recursion(&self, address: FileAddress) -> bool {
        let scopes = self.binary.scopes_at(address);
        let is_at_risk = scopes
            .first()
            .is_some_and(|it| it.is_optimised() && it.unit().compiler() == Compiler::Gcc);
        let recurs = |function: Function| match self.annotated(&function) {
            Ok(source) => self.may_recur_in_loop(&source),
            Err(
                Refusal::SourceMissing { .. }
                | Refusal::SourceNewer(_)
                | Refusal::SourceDiffers { .. },
            ) => self.host(&function).is_ok_and(|it| it.code.has_loop()),
            Err(_) => false,
        };
        let own = scopes.iter().filter(|it| !it.is_standard());
        is_at_risk
            && !self.trust_optimised
            && own.filter_map(|it| self.binary.function(it.id())).any(recurs)
    }
}
