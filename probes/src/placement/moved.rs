//! Calls without a lasting effect that an optimiser has moved into a branch or out of a loop.

use super::Placer;
use super::code::{Code, members};
use super::sources::Annotated;
use crate::source::{Kind, Node, Part};

/// Whether the call at `index` has left its place in one of the functions that it is inlined by.
pub fn has_moved(placer: &Placer, code: &Code, index: usize) -> bool {
    let scopes = placer.binary.scopes_at(code.instructions[index].address).into_iter();
    let functions =
        scopes.filter(|it| !it.is_standard()).filter_map(|it| placer.binary.function(it.id()));
    functions.filter_map(|it| placer.annotated(&it).ok()).any(|it| has_moved_in(&it, index))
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
