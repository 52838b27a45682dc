//! Traces a register or a slot of the frame back through its copies, to what made its value.
//!
//! The debug information may name a place that has long been given to another value, or that does
//! not have the variable's yet. The instructions show that.

use std::collections::{BTreeSet, HashSet};

use gimli::Operation;

use super::Memory;
use super::flow::Flow;
use super::pointer::Root;
use crate::binary::Die;
use crate::isa::{ShortCopy, Step, Terms};
use crate::machine::Register;

/// What holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    Register(u16),
    /// The frame, at this offset from its canonical address.
    Slot(i64),
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// It was there when the function was entered.
    Entry(Holder),
    /// A call returned it.
    Result,
    Constant(i64),
    /// The instruction of this index loaded it from outside the frame, or worked it out.
    Made(usize),
    /// An instruction that has a condition may have replaced it.
    Choice,
}

/// What one instruction does to a holder.
enum Change {
    None,
    Copy(Holder),
    New(Origin),
}

impl Memory<'_> {
    /// The general register or the slot that holds all of `variable` before the instruction `index`.
    pub(super) fn holder(&self, flow: &Flow, index: usize, variable: Die<'_>) -> Option<Holder> {
        let address = flow.code.instructions[index].address;
        let location = variable.expression(gimli::DW_AT_location, address)?;
        let operations: Vec<_> = location.operations().collect::<Result<_, _>>().ok()?;
        match operations[..] {
            [Operation::Register { register }]
            | [Operation::RegisterOffset { register, offset: 0, .. }, Operation::StackValue] => {
                let is_general = register.0 <= self.isa.abi().general_registers;
                is_general.then_some(Holder::Register(register.0))
            }
            [_] | [_, Operation::Deref { .. }, ..] => {
                Some(Holder::Slot(flow.in_frame(self.binary, index, variable)?.bytes.start))
            }
            _ => None,
        }
    }

    /// What can have made the value that `holder` has before the instruction `index`.
    pub(super) fn origins(&self, flow: &Flow, index: usize, holder: Holder) -> BTreeSet<Origin> {
        let (code, mut origins) = (&flow.code, BTreeSet::new());
        let (mut pending, mut seen) = (vec![(index, holder)], HashSet::new());
        while let Some((index, holder)) = pending.pop() {
            if !seen.insert((index, holder)) {
                continue;
            }
            origins.extend((index == code.entry).then_some(Origin::Entry(holder)));
            for &from in &code.predecessors[index] {
                match self.change(flow, from, holder) {
                    Change::None => pending.push((from, holder)),
                    _ if code.instructions[from].guard.is_some() => {
                        origins.insert(Origin::Choice);
                    }
                    Change::Copy(source) => pending.push((from, source)),
                    Change::New(origin) => origins.extend([origin]),
                }
            }
        }
        origins
    }

    /// Whether `holder` is a slot that the function's first instructions have yet to fill at `index`.
    pub(super) fn is_filled_later(&self, flow: &Flow, index: usize, holder: Holder) -> bool {
        let first = flow.code.straight_on(flow.code.entry).take_while(|&it| !flow.code.is_call(it));
        let mut later = first.skip_while(|&it| it != index);
        matches!(holder, Holder::Slot(_))
            && later.any(|it| !matches!(self.change(flow, it, holder), Change::None))
    }

    fn change(&self, flow: &Flow, index: usize, holder: Holder) -> Change {
        // Code uses another register after a call only if the callee left it alone.
        if flow.code.is_call(index) && matches!(holder, Holder::Register(0 | 1)) {
            return Change::New(Origin::Result);
        }
        let address = flow.code.instructions[index].address;
        let steps = self.isa.steps(self.binary, address);
        let in_frame = |sum: Terms| {
            let base = flow.state(index)?.get(sum.base.filter(|_| sum.index.is_none())?);
            base.exactly_from(&Root::Frame)?.checked_add(sum.offset)
        };
        let in_register = |it: Register| Holder::Register(it.0);
        let short = || match self.isa.short_copy(self.binary, address)? {
            ShortCopy::Register(from) => Some(in_register(from)),
            ShortCopy::Memory => steps.iter().find_map(|step| match *step {
                Step::Load { from, .. } => in_frame(from).map(Holder::Slot),
                _ => None,
            }),
        };
        let copy_of =
            |it: Option<Holder>| it.map_or(Change::New(Origin::Made(index)), Change::Copy);
        let change = steps.iter().find_map(|&step| match (step, holder) {
            (Step::Set { to, from }, _) if in_register(to) == holder => Some(match from.base {
                Some(base) if from == Terms::of(base, 0) => Change::Copy(in_register(base)),
                None if from == Terms::constant(from.offset) => {
                    Change::New(Origin::Constant(from.offset))
                }
                _ => copy_of(None),
            }),
            (Step::Load { to: Some(to), from, .. }, _) if in_register(to) == holder => {
                Some(copy_of(in_frame(from).map(Holder::Slot)))
            }
            (Step::Clobber(to), _) if in_register(to) == holder => Some(copy_of(short())),
            (Step::Store { from, to, width }, Holder::Slot(offset)) => {
                let distance = u32::try_from(offset.checked_sub(in_frame(to)?)?).ok()?;
                let source = from.map(in_register).or_else(short).filter(|_| distance == 0);
                (distance < width.bytes).then(|| copy_of(source))
            }
            _ => None,
        });
        change.unwrap_or(Change::None)
    }
}
