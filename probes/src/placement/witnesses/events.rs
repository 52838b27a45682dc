//! The instructions of a function that do something which can be noticed, and where the source has each.

use crate::binary::{Die, DieId, SourceLocation};
use crate::isa::Effect;
use crate::placement::Placer;
use crate::placement::code::{Code, Phase, members};
use crate::placement::error::Refusal;

/// What an instruction does that can be noticed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// A call with an effect or a volatile store, which the compiler keeps in order.
    Ordered,
    /// Any other store of scalars to a known place outside the frame.
    Store,
    /// Any other store or call, or a branch of a loop that has neither, and so may wait for long.
    Other,
}

/// A position in a function, or in a copy that is inlined into it.
#[derive(Clone)]
pub struct Level {
    pub function: DieId,
    /// `None` if the compiler merged code of several lines. If it did so within one, the column is 0.
    pub at: Option<SourceLocation>,
}

/// An instruction that has an action.
pub struct Event {
    pub action: Action,
    /// The calls that it is inlined by, outermost first, and then its own position.
    pub levels: Vec<Level>,
    /// Whether its position is its own. An instruction without one continues the row before it.
    pub starts_row: bool,
}

/// By instruction.
pub struct Events(Vec<Option<Event>>);

/// The levels of a position `at` in the last of `scopes`.
pub fn levels(scopes: &[Die<'_>], at: Option<SourceLocation>) -> Vec<Level> {
    let functions = || scopes.iter().filter(|it| it.tag() != gimli::DW_TAG_lexical_block);
    let positions = functions().skip(1).map(|copy| copy.called_at()).chain([at]);
    let level = |(function, at): (&Die<'_>, Option<SourceLocation>)| Level {
        function: function.id(),
        at: at.filter(|at| at.line > 0),
    };
    functions().zip(positions).map(level).collect()
}

impl Events {
    pub fn new(placer: &Placer, code: &Code) -> Result<Self, Refusal> {
        if code.has_unknown_edges {
            return Err(Refusal::IndirectJump);
        }
        if code.callees.iter().flatten().any(|callee| callee.returns_twice()) {
            return Err(Refusal::RESUMED);
        }
        let mut actions = placer.actions_of(code).ok_or(Refusal::TOO_LARGE)?;
        for index in waiting_branches(code, &actions) {
            actions[index] = Some(Action::Other);
        }
        let head = code.binary.location(code.function.entry);
        let event = |(index, action): (usize, Option<Action>)| {
            let action = action.filter(|_| code.phases[index] == Phase::Normal)?;
            let address = code.instructions[index].address;
            // The first instruction after the prologue gets the function's own line if it has none.
            let at = code
                .binary
                .location(address)
                .filter(|at| at.column > 0 || Some(at) != head.as_ref());
            let mut levels = levels(&code.binary.scopes_at(address), at);
            if code.callees[index].as_ref().is_some_and(|it| it.is_outlined())
                || may_serve_both_arms(code, index)
                || code.is_conditional_tail_call(index)
            {
                levels = vec![Level { function: code.function.die, at: None }];
            }
            let starts_row = code.rows.binary_search_by_key(&address, |row| row.address).is_ok();
            Some(Event { action, levels, starts_row })
        };
        Ok(Self(actions.into_iter().enumerate().map(event).collect()))
    }

    pub fn get(&self, index: usize) -> Option<&Event> {
        self.0[index].as_ref()
    }

    /// Whether it is a call with an effect or a volatile store that has lost its position.
    pub fn is_merged(&self, index: usize) -> bool {
        let is_lost = |level: &Level| level.at.as_ref().is_none_or(|at| at.column == 0);
        self.get(index)
            .is_some_and(|it| it.action == Action::Ordered && it.levels.iter().any(is_lost))
    }

    pub fn action(&self, index: usize) -> Option<Action> {
        self.get(index).map(|event| event.action)
    }
}

/// The branches on cycles that have no action.
fn waiting_branches(code: &Code, actions: &[Option<Action>]) -> Vec<usize> {
    let is_idle = |index: usize| actions[index].is_none();
    let mut branches = Vec::new();
    for from in (0..code.len()).filter(|&index| is_idle(index)) {
        for &to in code.successors[from].iter().filter(|&&to| to <= from) {
            let ahead = code.forward([to], false, is_idle);
            if ahead[from] {
                let cycle = code.backward([from], |index| ahead[index] && is_idle(index));
                let cycle = members(&cycle).filter(|&index| ahead[index] && is_idle(index));
                branches.extend(cycle.filter(|&index| code.is_branch(index)));
            }
        }
    }
    branches
}

/// Where LLVM turns two arms into conditional instructions, it keeps one of those that both start or
/// end with, and leaves it the position in its own arm.
fn may_serve_both_arms(code: &Code, index: usize) -> bool {
    let is_conditional = |at: usize| code.instructions[at].guard.is_some() && !code.is_branch(at);
    code.effect(index) == Effect::Memory
        && code.instructions[index].guard.is_none()
        && code.straight_on(index).chain(code.straight_back(index)).any(is_conditional)
}
