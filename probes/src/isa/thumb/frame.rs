//! Where the frame is at each instruction.
//!
//! Compilers for Thumb describe prologues, but often no epilogue, and LLVM not the paths that avoid
//! the prologue. So the stack and frame pointers are followed through the code instead.

use std::collections::VecDeque;

use super::operation::{FP, Operation, SP};
use super::values::{Value, Values};
use crate::address::FileAddress;
use crate::isa::{Destination, Flow, Image, Instruction};
use crate::machine::{FrameRule, Register};

pub fn rule(
    image: &dyn Image,
    function: &[Instruction],
    operations: &[Operation],
    index: usize,
) -> Option<FrameRule> {
    let (instruction, operation) = (function.get(index)?, operations.get(index)?);
    let from = |register: u8, offset: i64| FrameRule {
        register: Register(register.into()),
        offset,
        load: None,
    };
    if instruction.flow == Flow::Return {
        return Some(from(SP, operation.write_back.map_or(0, |(_, popped)| popped.into())));
    }
    let stated = image.frame_rule(instruction.address);
    let Some(values) = follow(image, function, operations).get(index).copied().flatten() else {
        // Only an exception, or a jump that could not be followed, leads here.
        return stated;
    };
    // Variables are found from the stated register, so that one costs no further read.
    let preferred = stated.and_then(|rule| u8::try_from(rule.register.0).ok());
    let followed = preferred.into_iter().chain([SP, FP]).chain(0..SP).find_map(|register| {
        let Value::Frame(offset) = values.get(register) else { return None };
        Some(from(register, -i64::from(offset)))
    });
    followed.or(stated)
}

/// The values before each instruction that can be reached from the first.
fn follow(
    image: &dyn Image,
    function: &[Instruction],
    operations: &[Operation],
) -> Vec<Option<Values>> {
    let index_of =
        |address: FileAddress| function.binary_search_by_key(&address, |at| at.address).ok();
    let mut known: Vec<Option<Values>> = vec![None; function.len()];
    let mut work = VecDeque::from([(0, Values::at_entry(), false)]);
    while let Some((index, arriving, after_call)) = work.pop_front() {
        let (Some(slot), Some(instruction), Some(operation)) =
            (known.get_mut(index), function.get(index), operations.get(index))
        else {
            continue;
        };
        let values = match *slot {
            // What follows a call that never returns is another path's code.
            Some(old) if after_call && disagree(&old, &arriving) => continue,
            Some(old) => old.common(&arriving),
            None => arriving,
        };
        if slot.replace(values) == Some(values) {
            continue;
        }
        let (after, next) = (values.after(image, operation), index_of(instruction.end()));
        let targets = match &instruction.flow {
            Flow::Next => vec![instruction.end()],
            Flow::Jump(Destination::Direct(target)) => vec![*target],
            Flow::Table(targets) => targets.clone(),
            Flow::Call(_) => {
                work.extend(next.map(|next| (next, after, true)));
                Vec::new()
            }
            Flow::Jump(_) | Flow::Return | Flow::Trap => Vec::new(),
        };
        for target in targets.into_iter().filter_map(index_of) {
            work.push_front((target, after, false));
        }
        // Neighbours in an `IT` block run all or none, and may take the frame down on the way out.
        let leads_on = |at: &&Instruction| at.flow == Flow::Next && at.guard == instruction.guard;
        let previous = index.checked_sub(1).and_then(|previous| function.get(previous));
        if instruction.guard.is_some() && previous.filter(leads_on).is_none() {
            let past = index + function.iter().skip(index).take_while(leads_on).count();
            let ends_block = function.get(past).is_some_and(|at| at.guard == instruction.guard);
            work.push_front((past + usize::from(ends_block), values, false));
        }
    }
    known
}

fn disagree(a: &Values, b: &Values) -> bool {
    matches!((a.get(SP), b.get(SP)), (Value::Frame(a), Value::Frame(b)) if a != b)
}
