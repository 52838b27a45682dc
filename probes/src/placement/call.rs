//! Ties a call in the source to its call instructions.

use super::error::Refusal;
use super::markers::Reader;
use super::sources::Annotated;
use super::{Placer, Probe, Role, moved};
use crate::binary::Compiler;
use crate::isa::Destination;
use crate::source::{Kind, Language, Node, Part};

/// The innermost call at the instruction's position.
fn call_at(source: &Annotated, index: usize) -> Option<Node<'_>> {
    source.node(index)?.lineage().find(|node| node.kind() == Kind::Call)
}

fn is_named(call: Node<'_>, name: &[u8]) -> bool {
    call.kind() == Kind::Call && call.callee().is_some_and(|(callee, _)| callee == name)
}

/// The call in the source that a call instruction carries out, by position and name.
pub fn owner(source: &Annotated, index: usize) -> Option<Node<'_>> {
    let (call, name) = (call_at(source, index)?, source.host.code.callee_name(index)?);
    if source.host.is_inlined(index) {
        return None;
    }
    if source.host.code.compiler != Compiler::Gcc {
        return is_named(call, name).then_some(call);
    }
    // gcc gives a call that is an argument the position of the call around it.
    let mut candidates = call.same_frame().filter(|node| is_named(*node, name));
    candidates.next().filter(|_| candidates.next().is_none())
}

/// The instructions that carry out `call`, as far as their callee is known.
pub fn instructions_of(source: &Annotated, call: Node<'_>) -> Vec<usize> {
    let name = call.callee().map(|(name, _)| name);
    let is_candidate =
        |index: &usize| name.is_some() && source.host.code.callee_name(*index) == name;
    (0..source.offsets.len())
        .filter(is_candidate)
        .filter(|&index| owner(source, index) == Some(call))
        .collect()
}

/// In unoptimised code, the one instruction that carries out `call`.
pub fn instruction_of(source: &Annotated, call: Node<'_>) -> Option<usize> {
    let code = &source.host.code;
    let mut found = instructions_of(source, call);
    if found.is_empty() {
        // A pointer, a virtual method or a closure is not called by its name.
        let is_nameless = |index: usize| match code.callee_name(index) {
            Some(name) => name.starts_with(b"{") || name.starts_with(b"operator()"),
            None => code.is_call(index),
        };
        let here = |index: &usize| {
            is_nameless(*index)
                && !source.host.is_inlined(*index)
                && call_at(source, *index) == Some(call)
        };
        found = (0..code.len()).filter(here).collect();
    }
    found.first().copied().filter(|_| found.len() == 1)
}

/// Whether evaluating the node may change anything or leave early.
pub fn has_side_effects(node: Node<'_>) -> bool {
    node.same_frame().any(is_side_effect)
}

fn is_side_effect(node: Node<'_>) -> bool {
    let constructs = || {
        node.syntax.language == Language::Rust
            && node.callee().is_some_and(|(name, _)| name[0].is_ascii_uppercase())
    };
    match node.kind() {
        Kind::Call => !constructs(),
        kind => matches!(
            kind,
            Kind::Macro | Kind::Effect | Kind::Question | Kind::Await | Kind::Jump(_) | Kind::Error
        ),
    }
}

pub fn has_plain_arguments(call: Node<'_>) -> bool {
    !call.same_frame().skip(1).any(is_side_effect)
}

/// Probes on call instructions and on their returns.
pub fn anchor(source: &Annotated, calls: &[usize]) -> Result<Vec<Probe>, Refusal> {
    let code = &source.host.code;
    let mut probes = Vec::new();
    for &call in calls {
        probes.push(code.guarded_probe(call, Role::Enter)?);
        if code.is_tail_call(call) {
            probes.push(code.guarded_probe(call, Role::TailCall)?);
        } else if let Some(&next) = code.successors[call].first() {
            probes.push(code.probe(next, Role::Leave { early: false })?);
        }
    }
    Ok(probes)
}

/// In optimised code, the instructions that run exactly when `call` does.
pub fn prove(placer: &Placer, source: &Annotated, call: Node<'_>) -> Result<Vec<usize>, Refusal> {
    let code = &source.host.code;
    let unproven = |why| Err(Refusal::Unproven(why));
    let Some((name, _)) = call.callee() else { return unproven("the call is not made by name") };
    if !has_plain_arguments(call) {
        return unproven("the call's arguments may have side effects");
    }
    if source.host.inlined_names.iter().any(|inlined| inlined.as_bytes() == name) {
        return unproven("the callee was inlined into it");
    }
    let own = instructions_of(source, call);
    let Some(callee) = own.first().and_then(|&index| code.callees[index].as_ref()) else {
        return unproven("no call instruction is attributed to this call");
    };
    let rivals: Vec<Node<'_>> = call
        .callable()
        .same_frame()
        .filter(|node| is_named(*node, name) && *node != call)
        .collect();
    let all: Vec<usize> = (0..code.len())
        .filter(|&index| code.callee_name(index) == Some(name) && !source.host.is_inlined(index))
        .collect();
    let owners: Vec<_> = all.iter().map(|&index| owner(source, index)).collect();
    let is_nameless =
        |index: usize| code.is_call(index) && code.destination(index) == Some(Destination::Unknown);
    let may_be_ours =
        |index: usize| source.is_in(index, call) || source.host.is_unpositioned(index);
    if owners.contains(&None)
        || rivals.iter().any(|rival| !owners.contains(&Some(*rival)))
        || (0..code.len()).any(|index| is_nameless(index) && may_be_ours(index))
        || code.compiler == Compiler::Gcc && may_be_merged(placer, source, call, name)
    {
        return unproven("the call may have been merged with another");
    }
    // Such a jump may have the position of the branch, also where that was inlined.
    if (0..code.len())
        .any(|it| code.is_conditional_tail_call(it) && code.callee_name(it) == Some(name))
    {
        return unproven("the call was merged with the branch that leads to it");
    }
    if own.iter().any(|&index| {
        code.callees[index].as_ref().is_some_and(|callee| callee.symbol.contains(".part."))
    }) {
        return unproven("the callee was inlined into it");
    }
    if callee.may_be_pure && !call.is_statement()
        || own.iter().any(|&index| moved::is_stray_call(placer, code, index))
    {
        return unproven("a call with no visible effect may have been moved or merged");
    }
    Ok(own)
}

/// gcc leaves a merged call the position of one of its sources. The other can be a copy of a call
/// that keeps an instruction elsewhere, or lie hidden in a macro or an inlined function.
fn may_be_merged(placer: &Placer, source: &Annotated, call: Node<'_>, name: &[u8]) -> bool {
    let is_rival = |other: Node<'_>| {
        is_named(other, name)
            || instructions_of(source, other).is_empty() && !calls_indirectly(source, other)
    };
    let Some(function) = placer.binary.die(source.host.function.die) else { return true };
    let project = placer.project(function);
    let mut reader = Reader::new(&source.host.code, &source.host.inlined_names);
    let mut others = call.callable().same_frame().filter(|other| *other != call);
    others.any(|other| match other.kind() {
        Kind::Call => may_exclude(call, other) && is_rival(other),
        // A macro without arguments can be a call too.
        Kind::Atom if other.parent().is_none_or(|it| it.kind() != Kind::Call) => {
            !reader.read(&project, other, &[]).calls.is_empty() && may_exclude(call, other)
        }
        _ => false,
    })
}

fn calls_indirectly(source: &Annotated, call: Node<'_>) -> bool {
    instruction_of(source, call).is_some()
}

/// Whether the later of two nodes can be reached without the earlier one, or both stand in a loop.
fn may_exclude(a: Node<'_>, b: Node<'_>) -> bool {
    let (first, second) = if a.span().start < b.span().start { (a, b) } else { (b, a) };
    let is_skipped = first
        .lineage()
        .take_while(|node| !node.contains(second))
        .any(|node| matches!(node.part(), Part::Branch) || node.kind() == Kind::Labelled);
    let loops =
        |node: Node<'_>| node.enclosing().filter(|outer| outer.kind() == Kind::Loop).count();
    is_skipped || loops(first) != loops(second)
}
