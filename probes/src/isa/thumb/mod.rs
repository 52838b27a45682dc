//! Thumb, as ARMv6-M, ARMv7-M and ARMv8-M have it.
//!
//! Few instructions matter to control flow and to the frame, so they are decoded here. That also
//! follows `IT` blocks and steps around the data that lies among the code.

mod data;
mod frame;
mod moves;
mod narrow;
mod operation;
mod tables;
#[cfg(test)]
mod tests;
mod transfer;
mod values;
mod wide;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{DecodeError, Destination, Effect, Flow, Image, Instruction, Isa};
use crate::address::FileAddress;
use crate::architecture::{Abi, Architecture};
use crate::machine::{FrameRule, Register};
use operation::{Control, FP, LR, Operation, SP, Source};
use tables::{Entries, Table};
use values::{Value, Values, array};

/// The Thumb instruction set, as the AAPCS uses it.
#[derive(Clone, Copy, Debug)]
pub struct Thumb;

impl Isa for Thumb {
    fn abi(&self) -> &'static Abi {
        Architecture::Arm.abi()
    }

    fn decode(
        &self,
        image: &dyn Image,
        ranges: &[Range<FileAddress>],
    ) -> Result<Vec<Instruction>, DecodeError> {
        let mut sweep = Sweep::new(image, ranges);
        let mut sorted = ranges.to_vec();
        sorted.sort_by_key(|range| range.start);
        sorted.into_iter().try_for_each(|range| sweep.range(range))?;
        Ok(sweep.finish())
    }

    fn call_before(&self, image: &dyn Image, address: FileAddress) -> Option<FileAddress> {
        let start = |length: u64| address.0.checked_sub(length).map(FileAddress);
        let half = |back| Some(u16::from_le_bytes(*image.bytes_from(start(back)?)?.first_chunk()?));
        match half(2)? {
            blx if blx & 0xff87 == 0x4780 => start(2),
            bl if bl & 0xd000 == 0xd000 && half(4)? & 0xf800 == 0xf000 => start(4),
            _ => None,
        }
    }

    fn moves(&self, image: &dyn Image, address: FileAddress) -> Option<Vec<super::Move>> {
        moves::decode(image, address.0 as u32)
    }

    fn direct_calls(
        &self,
        start: FileAddress,
        bytes: &[u8],
        target: FileAddress,
    ) -> Vec<FileAddress> {
        let calls = (4..).zip(bytes.windows(4)).step_by(2).filter_map(|(end, call)| {
            let [first, second] = [0, 2].map(|at| u16::from_le_bytes([call[at], call[at + 1]]));
            let after = start.offset(end);
            let operation =
                wide::begins(first).then(|| wide::decode(first, second, after.0 as u32))??;
            (operation.control == Control::Call(target.0 as u32)).then_some(after)
        });
        calls.collect()
    }

    fn steps(&self, image: &dyn Image, address: FileAddress) -> Vec<super::Step> {
        data::steps(image, address)
    }

    fn short_copy(&self, image: &dyn Image, address: FileAddress) -> Option<super::ShortCopy> {
        data::short_copy(image, address)
    }

    fn references(
        &self,
        image: &dyn Image,
        range: Range<FileAddress>,
    ) -> Vec<(FileAddress, FileAddress)> {
        data::references(image, range)
    }

    fn is_branch(&self, image: &dyn Image, address: FileAddress) -> bool {
        data::is_branch(image, address)
    }

    fn slot_of_stub(&self, _: &dyn Image, _: FileAddress) -> Option<FileAddress> {
        None
    }

    fn frame_rule(
        &self,
        image: &dyn Image,
        function: &[Instruction],
        index: usize,
    ) -> Option<FrameRule> {
        let decode =
            |instruction: &Instruction| Some(decode(image, instruction.address.0 as u32)?.0);
        frame::rule(
            image,
            function,
            &function.iter().map(decode).collect::<Option<Vec<_>>>()?,
            index,
        )
    }
}

/// Where the last instruction of a frame finds the return address.
pub(crate) enum WayOut {
    /// On the stack, after the other registers of this list.
    Pops(u16),
    /// In this register. The frame is down already.
    Through(Register),
}

impl Thumb {
    /// `None` unless the instruction at `pc` returns from `function`, or is a tail call.
    pub(crate) fn way_out(
        self,
        image: &dyn Image,
        function: Range<FileAddress>,
        pc: FileAddress,
    ) -> Option<WayOut> {
        let (operation, _) = decode(image, pc.0 as u32)?;
        let register = match operation.control {
            Control::Pop => return Some(WayOut::Pops(operation.clobbers)),
            Control::Jump(target) if !function.contains(&address(target)) => LR,
            Control::JumpTo(Source::Offset(register, 0)) => register,
            Control::JumpTo(_) => LR,
            _ => return None,
        };
        let function = self.decode(image, &[function]).ok()?;
        let index = function.iter().position(|instruction| instruction.address == pc)?;
        let link = if function[index].flow == Flow::Return { register } else { LR };
        let is_down = self.frame_rule(image, &function, index)? == self.frame_at_entry();
        is_down.then_some(WayOut::Through(Register(link.into())))
    }
}

/// The operation at `address`, and its length.
fn decode(image: &dyn Image, address: u32) -> Option<(Operation, u8)> {
    let halfword = |address| array(image, address).map(u16::from_le_bytes);
    let (first, pc) = (halfword(address)?, address.checked_add(4)?);
    if wide::begins(first) {
        Some((wide::decode(first, halfword(address + 2)?, pc)?, 4))
    } else {
        Some((narrow::decode(first, pc), 2))
    }
}

/// One pass over a function, in the order of its addresses.
struct Sweep<'a> {
    image: &'a dyn Image,
    ranges: &'a [Range<FileAddress>],
    instructions: Vec<Instruction>,
    /// Each table, with the index of the instruction that jumps through it.
    tables: Vec<(usize, Table)>,
    /// The end of each stretch of data, by its start. What the code is seen to load is added to
    /// what the file marks, since those marks can be stripped.
    data: BTreeMap<u32, u32>,
    jump_targets: BTreeSet<u32>,
    /// What is known since the last place that a jump can lead to.
    values: Values,
    /// The condition and the mask of the `IT` block, as the core keeps them.
    if_then: u8,
}

impl<'a> Sweep<'a> {
    fn new(image: &'a dyn Image, ranges: &'a [Range<FileAddress>]) -> Self {
        let marked = ranges.iter().flat_map(|range| image.data_in_code(range.clone()));
        let data = marked.map(|data| (data.start.0 as u32, data.end.0 as u32)).collect();
        let (instructions, tables, jump_targets, values) = Default::default();
        Self { image, ranges, instructions, tables, data, jump_targets, values, if_then: 0 }
    }

    fn range(&mut self, range: Range<FileAddress>) -> Result<(), DecodeError> {
        let mut at = u32::try_from(range.start.0 & !1).map_err(|_| DecodeError(range.start))?;
        while u64::from(at) < range.end.0 & !1 {
            if let Some(&end) = self.data.get(&at).filter(|&&end| end > at) {
                at = end.saturating_add(end % 2);
                continue;
            }
            let (operation, length) = decode(self.image, at).ok_or(DecodeError(address(at)))?;
            self.add(at, &operation, length);
            at += u32::from(length);
        }
        Ok(())
    }

    fn add(&mut self, at: u32, operation: &Operation, length: u8) {
        if self.jump_targets.contains(&at) {
            self.values = Values::default();
        }
        let in_block = self.if_then & 0xf != 0;
        let guard =
            if in_block { super::Guard::of_arm(self.if_then >> 4) } else { operation.guard };
        self.if_then = match operation.control {
            Control::IfThen(block) => block,
            _ if self.if_then & 7 == 0 => 0,
            _ => self.if_then & 0xe0 | self.if_then << 1 & 0x1f,
        };
        if let Some((start, size)) = operation.literal {
            self.mark_data(start, start.saturating_add(size));
        }
        // GCC takes the frame down in two steps, the first of which looks like any addition.
        if operation.result == Some((SP, Source::Offset(FP, 0)))
            && let Some(last) = self.instructions.last_mut()
            && let Some((before, _)) = decode(self.image, last.address.0 as u32)
            && matches!(before.result, Some((FP, Source::Offset(FP, _))))
        {
            last.effect = Effect::Teardown;
        }
        let flow = self.flow(at + u32::from(length), operation.control);
        let after = self.values.after(self.image, operation);
        self.values = match (&flow, guard) {
            (Flow::Next | Flow::Call(_), None) => after,
            (_, None) => Values::default(),
            (_, Some(_)) => self.values.common(&after),
        };
        let effect = if flow == Flow::Next { effect(operation) } else { Effect::Nothing };
        self.instructions.push(Instruction { address: address(at), length, flow, guard, effect });
    }

    /// `next` is the address after the instruction.
    fn flow(&mut self, next: u32, control: Control) -> Flow {
        let distances = |size, origin| Entries::Distances { size, signed: false, origin };
        let table = match control {
            Control::Next | Control::Padding | Control::System | Control::IfThen(_) => {
                return Flow::Next;
            }
            Control::Trap => return Flow::Trap,
            Control::Pop | Control::JumpTo(Source::Offset(LR, 0)) => return Flow::Return,
            Control::Jump(target) => return self.jump(target),
            // ARMv6-M has no other jump that spans a long function.
            Control::Call(target) if self.is_inside(target) => return self.jump(target),
            Control::Call(target) => match Table::after_helper(self.image, target, next) {
                Some(table) => table,
                None => return Flow::Call(Destination::Direct(address(target))),
            },
            Control::CallTo(register) => {
                return Flow::Call(match self.values.get(register) {
                    Value::Constant(target) => Destination::Direct(address(target & !1)),
                    _ => Destination::Unknown,
                });
            }
            Control::TableBranch(size) => Table { start: next, entries: distances(size, next) },
            Control::JumpBy(register) => match self.values.get(register) {
                // LLVM puts the table right after the jump, unless constants have to come first.
                Value::Distance(size, table) => Table {
                    start: table.unwrap_or(next.saturating_add(next % 4)),
                    entries: distances(size, next.saturating_add(2)),
                },
                _ => return Flow::Jump(Destination::Unknown),
            },
            Control::JumpTo(source) => match self.values.evaluate(self.image, source) {
                Value::Popped => return Flow::Return,
                Value::Constant(target) => return self.jump(target & !1),
                Value::Entry(start) => Table { start, entries: Entries::Addresses },
                Value::Within(start) => Table { start: start & !1, entries: Entries::Branches },
                _ => return Flow::Jump(Destination::Unknown),
            },
        };
        if !matches!(table.entries, Entries::Branches) {
            let entries = table.read(self.image).take_while(|&(_, target)| self.is_inside(target));
            let entries: Vec<_> = entries.collect();
            self.jump_targets.extend(entries.iter().map(|&(_, target)| target));
            if let Some((last, _)) = entries.last() {
                self.mark_data(table.start, last.saturating_add(table.entry_size()));
            }
        }
        self.tables.push((self.instructions.len(), table));
        Flow::Jump(Destination::Unknown)
    }

    fn jump(&mut self, target: u32) -> Flow {
        self.jump_targets.insert(target);
        Flow::Jump(Destination::Direct(address(target)))
    }

    /// Whether it is in the function, and not its entry.
    fn is_inside(&self, target: u32) -> bool {
        self.ranges.iter().any(|range| range.contains(&address(target)))
            && self.ranges.first().is_some_and(|range| range.start != address(target))
    }

    fn mark_data(&mut self, start: u32, end: u32) {
        self.data.entry(start).or_insert(end);
    }

    fn finish(mut self) -> Vec<Instruction> {
        let starts = self.tables.iter().map(|(_, table)| table.start).collect();
        for (index, table) in &self.tables {
            let length_at = |at| {
                let found = self.instructions.binary_search_by_key(&address(at), |i| i.address);
                Some(self.instructions.get(found.ok()?)?.length)
            };
            let targets = table.targets(self.image, &starts, length_at);
            if let Some(jump) = self.instructions.get_mut(*index).filter(|_| !targets.is_empty()) {
                jump.flow = Flow::Table(targets);
            }
        }
        self.instructions
    }
}

fn effect(operation: &Operation) -> Effect {
    match (operation.control, operation.store, operation.result) {
        (Control::Padding, ..) => Effect::Nothing,
        (Control::System, ..) => Effect::Memory,
        (_, Some(SP | FP), _) => Effect::Frame,
        (_, Some(_), _) => Effect::Memory,
        (_, _, Some((SP, Source::Offset(SP, ..0)))) => Effect::Registers,
        (_, _, Some((SP, Source::Offset(..) | Source::Shifted(..) | Source::Sum(..)))) => {
            Effect::Teardown
        }
        _ if operation.pops() => Effect::Teardown,
        _ => Effect::Registers,
    }
}

fn address(address: u32) -> FileAddress {
    FileAddress(address.into())
}
