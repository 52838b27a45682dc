//! Carries the state in which a node was entered over to its end.
//!
//! Whatever can be computed on entering is, and takes a slot. What cannot, such as an old element
//! at an index that is only known later, reads a snapshot of the values that it may need.

use std::rc::Rc;

use super::snapshot::Snapshot;
use super::{Context, Evaluated, Expr, Interpreter, Local, Op, Scalar, When};

/// What to do on entering a node, for plans that run at its end.
#[derive(Clone, Debug, Default)]
pub struct EntryPlan {
    /// The value of each [`Op::Slot`]. One may use those before it.
    pub slots: Vec<Expr>,
    /// Evaluated for the snapshot, which keeps all that they read.
    pub copies: Vec<Expr>,
}

/// What an [`EntryPlan`] saved.
#[derive(Clone, Debug, Default)]
pub struct EntryState {
    pub(super) slots: Vec<Evaluated>,
    pub(super) snapshot: Option<Rc<Snapshot>>,
}

impl From<Vec<Evaluated>> for EntryState {
    fn from(slots: Vec<Evaluated>) -> Self {
        Self { slots, snapshot: None }
    }
}

impl EntryPlan {
    /// `plan`, with slots in place of the readings of the entry state that can be made on entering.
    ///
    /// If the result still reads [`When::Entry`], it needs `copies`.
    pub fn hoist(&mut self, plan: &Expr) -> Expr {
        rewrite(plan, &mut Vec::new(), &mut |reading| {
            let known = self.slots.iter().position(|slot| slot == reading);
            known.or_else(|| {
                self.slots.push(reading.clone());
                Some(self.slots.len() - 1)
            })
        })
    }

    /// Like [`hoist`](Self::hoist), but makes do with the slots that there are.
    pub fn reuse(&self, plan: &Expr) -> Expr {
        rewrite(plan, &mut Vec::new(), &mut |reading| {
            self.slots.iter().position(|slot| slot == reading)
        })
    }

    /// Runs on a thread that is entering the node.
    pub fn run(&self, context: &mut dyn Context, inputs: &[Option<Scalar>]) -> EntryState {
        Interpreter::enter(self, context, inputs)
    }
}

/// `aliases` are the variables whose values took a slot.
fn rewrite(
    plan: &Expr,
    aliases: &mut Vec<(Local, Expr)>,
    slot_for: &mut dyn FnMut(&Expr) -> Option<usize>,
) -> Expr {
    let can_take_slot = plan.op().reads().is_some() || matches!(plan.op(), Op::Search(_));
    if can_take_slot {
        let closed = substitute(plan, aliases);
        if closed.reads(When::Entry)
            && is_known_on_entry(&closed)
            && let Some(slot) = slot_for(&closed)
        {
            return Expr::new(Op::Slot(slot));
        }
    }
    match plan.op() {
        Op::Local(_) => substitute(plan, aliases),
        Op::Let { local, value, body } => {
            let closed = substitute(value, aliases);
            let slot = is_known_on_entry(&closed).then(|| slot_for(&closed)).flatten();
            let Some(slot) = slot else {
                let value = rewrite(value, aliases, slot_for);
                return rewrite(body, aliases, slot_for).given(*local, value);
            };
            aliases.push((*local, Expr::new(Op::Slot(slot))));
            let body = rewrite(body, aliases, slot_for);
            aliases.pop();
            body
        }
        _ => plan.map_operands(|operand| rewrite(operand, aliases, slot_for)),
    }
}

fn substitute(plan: &Expr, aliases: &[(Local, Expr)]) -> Expr {
    match plan.op() {
        _ if aliases.is_empty() => plan.clone(),
        Op::Local(local) => {
            aliases.iter().find(|(alias, _)| alias == local).map_or(plan, |(_, slot)| slot).clone()
        }
        _ => plan.map_operands(|operand| substitute(operand, aliases)),
    }
}

fn is_known_on_entry(plan: &Expr) -> bool {
    let (mut bound, mut known) = (Vec::new(), true);
    plan.for_each(&mut |op| {
        match op {
            Op::Let { local, .. } => bound.push(*local),
            Op::Search(search) => bound.extend(search.entry),
            Op::Local(local) => known &= bound.contains(local),
            _ => {}
        }
        known &= op.reads() != Some(When::Now);
    });
    known
}

impl Expr {
    /// The same step on what `map` makes of each operand.
    pub fn map_operands(&self, mut map: impl FnMut(&Self) -> Self) -> Self {
        let mut op = self.op().clone();
        for operand in op.operands_mut() {
            *operand = map(operand);
        }
        Self::new(op)
    }

    /// Whether some step reads that state.
    pub fn reads(&self, when: When) -> bool {
        self.contains(|op| op.reads() == Some(when))
    }
}
