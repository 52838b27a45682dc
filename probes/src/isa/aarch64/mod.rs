//! AArch64, as the AAPCS64 uses it.
//!
//! Its encodings are regular, and little of each instruction matters here, so they are decoded by
//! their groups. An instruction of a later extension thus counts like the others of its group.

mod data;
mod decode;
mod exclusive;
mod frame;
mod indirect;
mod memory;
mod operation;
mod references;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use frame::Frames;
pub(crate) use indirect::table_starts;
use operation::{Control, FIRST_VECTOR, FP, Operation, SP, Source, Word, members};

use super::{
    Code, DecodeError, Destination, Effect, Flow, Image, Instruction, Isa, Move, Passage, Step,
    Update, Usage,
};
use crate::address::FileAddress;
use crate::architecture::{Abi, Architecture};
use crate::machine::{Machine, Register};

/// The A64 instruction set.
#[derive(Clone, Copy, Debug)]
pub struct Aarch64;

const LENGTH: u8 = 4;

impl Isa for Aarch64 {
    fn abi(&self) -> &'static Abi {
        Architecture::Aarch64.abi()
    }

    fn decode(
        &self,
        image: &dyn Image,
        ranges: &[Range<FileAddress>],
    ) -> Result<Vec<Instruction>, DecodeError> {
        Ok(function(image, ranges)?.0)
    }

    fn moves(&self, image: &dyn Image, address: FileAddress) -> Option<Vec<Move>> {
        operation_at(image, address).map(|operation| data::moves(&operation))
    }

    fn steps(&self, image: &dyn Image, address: FileAddress) -> Vec<Step> {
        operation_at(image, address).map(|operation| data::steps(&operation)).unwrap_or_default()
    }

    fn short_copy(&self, image: &dyn Image, address: FileAddress) -> Option<super::ShortCopy> {
        data::short_copy(&operation_at(image, address)?)
    }

    fn usage(&self, image: &dyn Image, address: FileAddress, register: Register) -> Option<Usage> {
        data::usage(image, address, register)
    }

    fn update(
        &self,
        image: &dyn Image,
        at: FileAddress,
        machine: &mut dyn Machine,
    ) -> Option<Update> {
        data::failed_swap(word_at(image, at)?, machine)
    }

    fn direct_calls(
        &self,
        start: FileAddress,
        bytes: &[u8],
        target: FileAddress,
    ) -> Vec<FileAddress> {
        let is_call = |&(pc, word): &(u64, Word)| {
            word.bits(26, 6) == 0b10_0101 && word.relative(pc, 0, 26) == target.0
        };
        words(start, bytes).filter(is_call).map(|(pc, _)| next(FileAddress(pc))).collect()
    }

    fn references(
        &self,
        image: &dyn Image,
        range: Range<FileAddress>,
    ) -> Vec<(FileAddress, FileAddress)> {
        references::find(image, range)
    }

    fn is_branch(&self, image: &dyn Image, address: FileAddress) -> bool {
        operation_at(image, address).is_some_and(|operation| flow(&operation) != Flow::Next)
    }

    fn slot_of_stub(&self, image: &dyn Image, stub: FileAddress) -> Option<FileAddress> {
        const BTI_C: Word = Word(0xd503_245f);
        let start = if word_at(image, stub)? == BTI_C { next(stub) } else { stub };
        let (16, Source::Page(page)) = operation_at(image, start)?.result? else { return None };
        let load = operation_at(image, next(start))?.access?;
        (load.loads && load.base == Some(16)).then(|| FileAddress(page).offset(load.offset))
    }

    fn obstacle_to_breakpoint(&self, code: &mut Code<'_>, address: u64) -> Option<&'static str> {
        exclusive::obstacle_to_breakpoint(code, address)
    }

    fn way_past_store(&self, code: &mut Code<'_>, address: u64) -> Option<Passage> {
        exclusive::way_past_store(code, address)
    }

    fn place_of_store(&self, code: &mut Code<'_>, address: u64) -> Option<super::StorePlace> {
        let mut bytes = [0; 4];
        let word = code(address, &mut bytes).then(|| operation::Word(u32::from_le_bytes(bytes)))?;
        let access = decode::decode(word, address).access?;
        let is_plain = access.stores && access.index.is_none_or(|(_, is_scaled)| !is_scaled);
        let numbers = [access.base, access.index.map(|(index, _)| index)].into_iter().flatten();
        is_plain.then(|| super::StorePlace {
            registers: numbers.map(|number| Register(number.into())).collect(),
            offset: access.offset,
            length: u64::from(access.size) << u8::from(access.is_pair),
        })
    }
}

#[cfg(all(target_os = "linux", target_arch = "aarch64"))]
impl Aarch64 {
    /// Where the instruction `word` passes control at `pc`, and when.
    pub(crate) fn flow(word: u32, pc: u64) -> (Flow, Option<super::Guard>) {
        let operation = decode::decode(Word(word), pc);
        (flow(&operation), operation.guard)
    }
}

fn next(address: FileAddress) -> FileAddress {
    address.offset(LENGTH.into())
}

/// The instructions in `bytes`, which lie at `start`, each with its address.
fn words(start: FileAddress, bytes: &[u8]) -> impl Iterator<Item = (u64, Word)> {
    let words = bytes.as_chunks().0.iter().map(|bytes| Word(u32::from_le_bytes(*bytes)));
    (0..).zip(words).map(move |(index, word)| (start.offset(4 * index).0, word))
}

fn word_at(image: &dyn Image, address: FileAddress) -> Option<Word> {
    Some(Word(u32::from_le_bytes(*image.bytes_from(address)?.first_chunk()?)))
}

fn operation_at(image: &dyn Image, address: FileAddress) -> Option<Operation> {
    let decoded = |at| Some(decode::decode(word_at(image, at)?, at.0));
    let operation = decoded(address)?;
    // Against errata of the Cortex-A53, linkers move single loads, stores and multiplications into
    // veneers, which jump straight back. Such a jump must not be taken for a tail call.
    let in_veneer = || {
        let Control::Jump(veneer) = operation.control else { return None };
        let (veneer, is_always) = (FileAddress(veneer), |it: &Operation| it.guard.is_none());
        let back = decoded(next(veneer)).filter(|it| is_always(it) && is_always(&operation))?;
        let is_outside = || !image.is_in_function(veneer);
        decoded(veneer).filter(|moved| {
            back.control == Control::Jump(next(address).0)
                && moved.control == Control::Next
                && is_outside()
        })
    };
    Some(in_veneer().unwrap_or(operation))
}

/// The operations in `range` with their addresses. Data between them is left out.
fn sweep(
    image: &dyn Image,
    range: Range<FileAddress>,
) -> impl Iterator<Item = Result<(FileAddress, Operation), DecodeError>> {
    let data = image.data_in_code(range.clone());
    let addresses = (range.start.0..range.end.0).step_by(LENGTH.into()).map(FileAddress);
    let code = addresses.filter(move |at| !data.iter().any(|data| data.contains(at)));
    code.map(|at| Ok((at, operation_at(image, at).ok_or(DecodeError(at))?)))
}

/// The instructions of a function, and the operation of each.
fn function(
    image: &dyn Image,
    ranges: &[Range<FileAddress>],
) -> Result<(Vec<Instruction>, Vec<Operation>), DecodeError> {
    let Some(entry) = ranges.first().map(|range| range.start) else {
        return Ok(Default::default());
    };
    let mut sorted = ranges.to_vec();
    sorted.sort_by_key(|range| range.start);
    let swept = sorted.into_iter().flat_map(|range| sweep(image, range));
    let (addresses, operations): (Vec<_>, Vec<_>) = swept.collect::<Result<_, _>>()?;
    let describe = |(index, address): (usize, FileAddress)| {
        let (operation, effect) = (&operations[index], effect(&operations[index..]));
        Instruction {
            address,
            length: LENGTH,
            flow: flow(operation),
            guard: operation.guard,
            effect,
        }
    };
    let mut instructions: Vec<_> = addresses.into_iter().enumerate().map(describe).collect();
    indirect::resolve(image, &mut instructions, &operations, entry);
    Ok((instructions, operations))
}

fn flow(operation: &Operation) -> Flow {
    match operation.control {
        Control::Next | Control::Padding | Control::System => Flow::Next,
        Control::Trap => Flow::Trap,
        Control::Jump(target) => Flow::Jump(Destination::Direct(FileAddress(target))),
        Control::Call(target) => Flow::Call(Destination::Direct(FileAddress(target))),
        Control::JumpTo(_) => Flow::Jump(Destination::Unknown),
        Control::CallTo(_) => Flow::Call(Destination::Unknown),
        Control::Return => Flow::Return,
    }
}

/// That of the first of these operations.
fn effect(operations: &[Operation]) -> Effect {
    /// An epilogue restores at most ten pairs of registers.
    const LONGEST_EPILOGUE: usize = 12;
    let operation = &operations[0];
    let is_preserved =
        |number| matches!(number, 19..SP) || matches!(number.wrapping_sub(FIRST_VECTOR), 8..=15);
    // Only what follows tells the load of a saved register from that of a variable.
    let restores = |operation: &Operation| {
        operation.access.is_some_and(|it| it.loads && it.base == Some(SP) && it.size == 8)
            && members(operation.writes).all(is_preserved)
    };
    let is_in_epilogue = || {
        let straight = operations.iter().take_while(|it| it.control == Control::Next);
        let unused = straight.take_while(|it| it.reads & operation.writes & !(1 << SP) == 0);
        unused.take(LONGEST_EPILOGUE).any(Operation::raises_stack)
    };
    match (operation.control, operation.access) {
        (Control::System, _) => Effect::Memory,
        (Control::Next, Some(access)) if access.stores => match access.base {
            Some(SP | FP) => Effect::Frame,
            _ => Effect::Memory,
        },
        _ if operation.raises_stack() || restores(operation) && is_in_epilogue() => {
            Effect::Teardown
        }
        (Control::Next, _) => Effect::Registers,
        _ => Effect::Nothing,
    }
}
