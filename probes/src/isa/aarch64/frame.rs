//! Follows the stack and frame pointers through a function whose call frame information leaves out
//! its epilogues, as that of clang before version 15 does, and LLVM's when it optimises for size.

use std::collections::BTreeSet;
use std::ops::Range;

use super::function;
use super::operation::{FP, Operation, SP};
use crate::address::FileAddress;
use crate::architecture::Architecture;
use crate::isa::propagate::propagate;
use crate::isa::{Flow, Image};
use crate::machine::{FrameRule, Register};

const AT_ENTRY: FrameRule = Architecture::Aarch64.abi().frame_at_entry();

/// How far below the frame's address each of the two pointers is, where that is known.
#[derive(Clone, Copy, Default, PartialEq)]
struct Depths {
    sp: Option<i64>,
    fp: Option<i64>,
    /// Whether the frame pointer may have been given a value that is not known, such as the caller's.
    is_fp_lost: bool,
}

/// What is known of the frame before each instruction of a function.
pub struct Frames(Vec<(FileAddress, Depths)>);

impl Frames {
    /// `None` if the rules that are `described` need no correction, or the code cannot be read.
    pub fn follow(
        image: &dyn Image,
        range: Range<FileAddress>,
        described: impl Fn(FileAddress) -> Option<FrameRule>,
    ) -> Option<Self> {
        let (instructions, operations) = function(image, std::slice::from_ref(&range)).ok()?;
        let mut raising =
            instructions.iter().zip(&operations).filter(|(_, it)| it.raises_stack()).peekable();
        if raising.peek().is_none() || raising.any(|(it, _)| described(it.end()) == Some(AT_ENTRY))
        {
            return None;
        }
        let is_call = |index: usize| matches!(instructions[index].flow, Flow::Call(_));
        let jumps =
            instructions.iter().filter(|it| matches!(it.flow, Flow::Jump(_) | Flow::Table(_)));
        let joins: BTreeSet<_> = jumps.flat_map(|it| it.successors()).collect();
        let step = |index: usize, depths: &mut Depths| {
            *depths = depths.after(&operations[index]);
            // A call may never return, and what follows it may then have another frame.
            let mut successors = instructions[index].successors();
            successors.retain(|next| !(is_call(index) && joins.contains(next)));
            successors
        };
        let seed = |index: usize, known: &[Option<Depths>]| {
            let at_call =
                index.checked_sub(1).filter(|&before| is_call(before)).and_then(|it| known[it]);
            at_call.unwrap_or_else(|| {
                // A landing pad has the frame that the function's calls have.
                let own = Depths::of(described(instructions[index].address));
                let mut at_calls =
                    (0..known.len()).filter(|&it| is_call(it)).filter_map(|it| known[it]);
                at_calls.find(|it| own.fp.is_some() && it.fp == own.fp).unwrap_or(own)
            })
        };
        let states = propagate(&instructions, range.start, seed, Depths::meet, step);
        let known = instructions.iter().zip(states).filter_map(|(instruction, depths)| {
            let is_down = instruction.flow == Flow::Return;
            Some((instruction.address, if is_down { Depths::of(Some(AT_ENTRY)) } else { depths? }))
        });
        Some(Self(known.collect()))
    }

    /// The rule at `address`, which is the `described` one unless the code contradicts that.
    pub fn rule(&self, address: FileAddress, described: FrameRule) -> Option<FrameRule> {
        let found = self.0.binary_search_by_key(&(address.0 & !3), |(at, _)| at.0);
        let Ok(Depths { sp, fp, is_fp_lost }) = found.map(|index| self.0[index].1) else {
            return Some(described);
        };
        let rules = [(SP, sp), (FP, fp)].map(|(register, depth)| {
            Some(FrameRule { register: Register(register.into()), offset: depth?, load: None })
        });
        match rules {
            _ if rules.contains(&Some(described)) => Some(described),
            [None, None] => {
                Some(described).filter(|it| !(is_fp_lost && it.register.0 == FP.into()))
            }
            [by_stack, by_frame] => by_stack.or(by_frame),
        }
    }
}

impl Depths {
    fn of(rule: Option<FrameRule>) -> Self {
        let depth = |register: u8| {
            rule.filter(|it| it.register.0 == register.into() && it.load.is_none())
                .map(|it| it.offset)
        };
        Self { sp: depth(SP), fp: depth(FP), is_fp_lost: false }
    }

    fn after(self, operation: &Operation) -> Self {
        let depth = |register, before| match operation.offset_of(register) {
            _ if !operation.changes(register) => before,
            Some((SP, by)) => self.sp?.checked_sub(by),
            Some((FP, by)) => self.fp?.checked_sub(by),
            _ => None,
        };
        let is_fp_lost = match operation.changes(FP) {
            true => operation.offset_of(FP).is_none(),
            false => self.is_fp_lost,
        };
        Self { sp: depth(SP, self.sp), fp: depth(FP, self.fp), is_fp_lost }
    }

    fn meet(self, other: Self) -> Self {
        let common = |own: Option<i64>, theirs| own.filter(|_| own == theirs);
        Self {
            sp: common(self.sp, other.sp),
            fp: common(self.fp, other.fp),
            is_fp_lost: self.is_fp_lost || other.is_fp_lost,
        }
    }
}
