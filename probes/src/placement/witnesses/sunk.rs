//! Plain stores that serve both arms of a decision.
//!
//! Before version 17, LLVM makes one store of two that the arms end with, and leaves it the position of one.

use crate::placement::code::members;
use crate::placement::sources::Annotated;
use crate::source::{Kind, Node, Part};

/// The decision of which `node` lies in an arm, and that arm.
fn decision_around(node: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    let mut own = node.lineage().take_while(|it| it.kind() != Kind::Callable);
    let arm = own.find(|it| it.part() == Part::Branch || it.kind() == Kind::Arm)?;
    Some((arm.enclosing().find(|it| it.kind() != Kind::Block)?, arm))
}

/// The last decision that may keep `node` from running, with whether its other way may store.
fn last_decision(node: Node<'_>) -> Option<(Node<'_>, bool)> {
    let stores = |it: Node<'_>| matches!(it.kind(), Kind::Effect | Kind::Call | Kind::Macro);
    let around = decision_around(node);
    let scope = around.map_or(node.callable(), |(_, arm)| arm);
    let is_earlier = |it: &Node<'_>| it.span().end <= node.span().start;
    let jumps = scope.same_frame().filter(|it| matches!(it.kind(), Kind::Jump(_)));
    if let Some((decision, arm)) = jumps.filter(is_earlier).last().and_then(decision_around) {
        return Some((decision, arm.same_frame().any(stores)));
    }
    let (decision, arm) = around?;
    let leaves = arm.same_frame().any(|it| matches!(it.kind(), Kind::Jump(_)));
    let mut others = decision.children().filter(|it| it.part() == Part::Branch && *it != arm);
    let is_open = leaves && decision.kind() == Kind::If || decision.kind() == Kind::Switch;
    Some((
        decision,
        is_open || decision.kind() != Kind::Loop && others.any(|it| it.same_frame().any(stores)),
    ))
}

/// Whether no way of the decision before the store at `index` avoids it, or one of its `copies`.
/// `None` if the function of `source` has no such decision.
pub fn is_sunk(source: &Annotated, index: usize, copies: &[usize]) -> Option<bool> {
    let (code, (decision, has_rival)) = (&source.host.code, last_decision(source.node(index)?)?);
    let is_in_arm =
        |at| decision.children().any(|it| it.part() == Part::Branch && source.is_in(at, it));
    let before = code.backward([index], |_| true);
    let is_test = |&at: &usize| {
        code.is_branch(at)
            && source.is_in(at, decision)
            && (decision.kind() == Kind::Switch || !is_in_arm(at))
    };
    let can_avoid = |test: usize| {
        let reached =
            code.forward(code.successors[test].clone(), false, |at| !copies.contains(&at));
        let ends = |at: usize| code.successors[at].is_empty() || code.final_role(at).is_some();
        members(&reached).any(|at| at == test || ends(at) && !copies.contains(&at))
    };
    Some(
        has_rival
            && code.instructions[index].guard.is_none()
            && !members(&before).filter(is_test).any(can_avoid),
    )
}
