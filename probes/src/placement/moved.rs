//! Calls without a lasting effect that an optimiser has moved into a branch, above one or out of a loop.

use super::code::{Code, members};
use super::sources::Annotated;
use super::{Placer, kept};
use crate::source::{Kind, Node, Part};

/// Whether the call at `index` has left its place in one of the functions that it is inlined by.
pub fn has_moved(placer: &Placer, code: &Code, index: usize) -> bool {
    let scopes = placer.binary.scopes_at(code.instructions[index].address).into_iter();
    let functions =
        scopes.filter(|it| !it.is_standard()).filter_map(|it| placer.binary.function(it.id()));
    let only_computes = || {
        let callee =
            code.callees[index].as_ref().and_then(|it| placer.binary.function_at(it.entry?));
        callee.and_then(|it| placer.code(&it).ok()).is_none_or(|it| !placer.code_has_effect(&it))
    };
    functions
        .filter_map(|it| placer.annotated(&it).ok())
        .any(|it| has_moved_in(&it, index) || may_be_shared(&it, index) && only_computes())
}

/// Whether the call at `index` may give its result to another call of the same function on some
/// ways. Each of them then keeps an instruction, which runs more or less often than the source says.
fn may_be_shared(source: &Annotated, index: usize) -> bool {
    let (code, Some(position)) = (&source.host.code, source.node(index)) else { return false };
    let line: Vec<_> =
        code.straight_on(code.straight_back(index).last().unwrap_or(index)).collect();
    let (own, rivals): (Vec<_>, Vec<_>) = (0..code.len())
        .filter(|&it| code.destination(it) == code.destination(index) && source.node(it).is_some())
        .partition(|&it| source.offsets[it] == source.offsets[index]);
    if rivals.iter().chain(&own).all(|it| line.contains(it)) || rivals.is_empty() {
        return false;
    }
    let call_at = |index| source.node(index)?.lineage().find(|it| it.kind() == Kind::Call);
    let Some(call) = call_at(index).filter(|it| it.contains(position)) else { return true };
    let is_alike = |&rival: &usize| call_at(rival).is_none_or(|it| it.words().eq(call.words()));
    rivals.iter().any(is_alike)
        || is_above_decision(source, call, index)
        || is_skipped(source, call, &own)
}

/// Whether the branch after the call at `index` belongs to a decision that leads to `call`.
fn is_above_decision(source: &Annotated, call: Node<'_>, index: usize) -> bool {
    let code = &source.host.code;
    let statement = call.lineage().find(|it| it.is_statement()).unwrap_or(call);
    let next = code.straight_on(index).last().filter(|&it| code.is_branch(it));
    let is_earlier = next.and_then(|it| source.node(it)).is_some_and(|branch| {
        let owner = branch.lineage().find(|it| it.is_statement()).unwrap_or(branch);
        owner.span().start < statement.span().start
            && (owner.kind() != Kind::Loop || !owner.contains(call))
    });
    let is_operand =
        call.lineage().take_while(|it| *it != statement).any(|it| it.part() == Part::Branch);
    let before = code.backward(code.predecessors[index].iter().copied(), |it| !code.is_branch(it));
    is_earlier
        || is_operand
            && !members(&before).any(|it| code.is_branch(it) && source.is_in(it, statement))
}

/// Whether a branch that the source always follows with `call` has a way around its `instructions`.
fn is_skipped(source: &Annotated, call: Node<'_>, instructions: &[usize]) -> bool {
    let (code, root) = (&source.host.code, source.syntax.root());
    let jumps = root.subtree().filter(|it| matches!(it.kind(), Kind::Jump(_) | Kind::Question));
    let start = kept::reach(call, &Vec::from_iter(jumps), &[]).start;
    let statement = call.lineage().find(|it| it.is_statement()).unwrap_or(call);
    let is_before = |&index: &usize| {
        code.is_branch(index)
            && source.offsets[index].is_some_and(|at| (start..statement.span().start).contains(&at))
    };
    let reached =
        code.forward((0..code.len()).filter(is_before), false, |it| !instructions.contains(&it));
    members(&reached).any(|it| code.final_role(it).is_some() && !instructions.contains(&it))
}

/// Whether the instruction calls a function without a lasting effect, and has moved.
pub fn is_stray_call(placer: &Placer, code: &Code, index: usize) -> bool {
    let callee = code.callees[index].as_ref().and_then(|it| placer.binary.function_at(it.entry?));
    let callee = callee.and_then(|it| placer.code(&it).ok());
    callee.is_some_and(|it| it.optimised && !placer.has_lasting_effect(&it))
        && has_moved(placer, code, index)
}

/// How often a loop can turn that counts from one literal up to another.
fn most_turns(repetition: Node<'_>) -> Option<usize> {
    let words: Vec<&[u8]> = repetition.words().collect();
    let (first, end) = match words[..] {
        [b"for", _, b"in", first, b".", b".", end, b"{", ..] => (first, end),
        [
            b"for",
            b"(",
            _,
            name,
            b"=",
            first,
            b";",
            tested,
            b"<",
            end,
            b";",
            a,
            b,
            b")",
            ref body @ ..,
        ] if tested == name
            && ([a, b] == [name, b"++"] || [a, b] == [b"++", name])
            && only_reads(body, name) =>
        {
            (first, end)
        }
        _ => return None,
    };
    let number = |word: &[u8]| {
        let is_decimal = word == b"0" || !word.starts_with(b"0");
        std::str::from_utf8(word).ok().filter(|_| is_decimal)?.parse::<usize>().ok()
    };
    number(end)?.checked_sub(number(first)?)
}

fn only_reads(words: &[&[u8]], name: &[u8]) -> bool {
    let changes = |it: &[&[u8]]| match it {
        [b"&" | b"--", own, ..] | [_, own, b"=" | b"--", _] => *own == name,
        [_, own, sign, b"=" | b">"] => *own == name && !matches!(*sign, b"]" | b")"),
        _ => false,
    };
    !words.windows(4).any(changes)
}

/// Whether the call at `index` has sunk below a later decision, or has left its loop.
fn has_moved_in(source: &Annotated, index: usize) -> bool {
    let (code, Some(call)) = (&source.host.code, source.node(index)) else { return false };
    let turns = |it: &Node<'_>| {
        let is_once =
            it.words().rev().take(4).any(|word| word == b"0") && it.words().next() == Some(b"do");
        let is_before =
            call.lineage().any(|up| up.part() == Part::Initialiser && up.parent() == Some(*it));
        it.kind() == Kind::Loop && !is_once && !is_before
    };
    let around = call.enclosing().find(turns);
    let statement = call.lineage().find(|it| it.is_statement()).unwrap_or(call);
    // A call in a condition comes before the arms of its own statement.
    let arms = statement.children().find(|it| it.part() == Part::Branch && !it.contains(call));
    let end = arms.map_or(statement.span().end, |it| it.span().start).max(call.span().end);
    let is_later = |branch: usize| source.offsets[branch].is_some_and(|at| at >= end);
    let before = code.backward(code.predecessors[index].iter().copied(), |it| !code.is_branch(it));
    let first = code.straight_back(index).last().unwrap_or(index);
    // Where ways meet in a loop, a later decision may be one of the turn before.
    let may_be_turn = |branch: usize| {
        around.is_some_and(|it| source.is_in(branch, it)) && code.predecessors[first].len() > 1
    };
    let stays_in = |around: Node<'_>| {
        code.is_in_cycle(index, |it| {
            !code.is_branch(it) || source.offsets[it].is_none() || source.is_in(it, around)
        })
    };
    let mut left = call.enclosing().filter(turns).take_while(|it| !stays_in(*it));
    let needed = left.try_fold(1_usize, |count, it| count.checked_mul(most_turns(it)?));
    // Calls in one straight line run equally often, so each stands for a turn of its own.
    let is_alike = |it: &usize| {
        source.offsets[*it] == source.offsets[index]
            && code.destination(*it) == code.destination(index)
            && code.instructions[*it].guard.is_none()
            && !source.host.is_inlined(*it)
    };
    let made = code.straight_on(first).filter(is_alike).count().max(1);
    members(&before).any(|it| code.is_branch(it) && is_later(it) && !may_be_turn(it))
        || needed.is_none_or(|needed| needed > made)
}
