//! x86-64.

mod data;
mod flow;
mod indirect;
mod moves;
#[cfg(test)]
mod tests;
mod update;
mod usage;

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory};

use super::{DecodeError, Image, Instruction, Isa};
use crate::address::FileAddress;
use crate::architecture::{Abi, Architecture};
use crate::machine::{Machine, Register};

/// The x86-64 instruction set, as System V uses it.
#[derive(Clone, Copy, Debug)]
pub struct X86_64;

// DWARF register numbers.
const RCX: usize = 2;
const RDI: usize = 5;
const RBP: usize = 6;
const RSP: usize = 7;

impl Isa for X86_64 {
    fn abi(&self) -> &'static Abi {
        Architecture::X86_64.abi()
    }

    fn update(
        &self,
        image: &dyn Image,
        at: FileAddress,
        machine: &mut dyn Machine,
    ) -> Option<super::Update> {
        update::update(image, at, machine)
    }

    fn decode(
        &self,
        image: &dyn Image,
        ranges: &[Range<FileAddress>],
    ) -> Result<Vec<Instruction>, DecodeError> {
        let Some(entry) = ranges.first().map(|range| range.start) else { return Ok(Vec::new()) };
        let mut factory = InstructionInfoFactory::new();
        let mut sorted = ranges.to_vec();
        sorted.sort_by_key(|range| range.start);
        let (mut instructions, mut steps) = (Vec::new(), Vec::new());
        for range in &sorted {
            let size = range.end.0.saturating_sub(range.start.0) as usize;
            let bytes = image.bytes_from(range.start).and_then(|bytes| bytes.get(..size));
            let bytes = bytes.ok_or(DecodeError(range.start))?;
            for decoded in Decoder::with_ip(64, bytes, range.start.0, DecoderOptions::NONE) {
                if decoded.is_invalid() {
                    return Err(DecodeError(FileAddress(decoded.ip())));
                }
                let (instruction, step) = flow::describe(&decoded, factory.info(&decoded));
                instructions.push(instruction);
                steps.push(step);
            }
        }
        indirect::resolve(image, &mut instructions, &steps, entry);
        Ok(instructions)
    }

    fn moves(&self, image: &dyn Image, address: FileAddress) -> Option<Vec<super::Move>> {
        moves::decode(image.bytes_from(address)?)
    }

    fn direct_calls(
        &self,
        start: FileAddress,
        bytes: &[u8],
        target: FileAddress,
    ) -> Vec<FileAddress> {
        const CALL: u8 = 0xe8;
        let calls = memchr::memchr_iter(CALL, bytes).filter_map(|offset| {
            let distance = i32::from_le_bytes(*bytes.get(offset + 1..)?.first_chunk()?);
            let after = start.offset(offset as i64 + 5);
            (after.offset(distance.into()) == target).then_some(after)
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

    fn usage(
        &self,
        image: &dyn Image,
        at: FileAddress,
        register: Register,
    ) -> Option<super::Usage> {
        usage::usage(image, at, register)
    }

    fn is_branch(&self, image: &dyn Image, address: FileAddress) -> bool {
        data::is_branch(image, address)
    }

    fn slot_of_stub(&self, image: &dyn Image, stub: FileAddress) -> Option<FileAddress> {
        let whole = image.bytes_from(stub)?;
        let mut code = whole;
        loop {
            code = match code {
                // endbr64, mold's `mov r11d, index`, and the `bnd` prefix.
                [0xf3, 0x0f, 0x1e, 0xfa, rest @ ..]
                | [0x41, 0xbb, _, _, _, _, rest @ ..]
                | [0xf2, rest @ ..] => rest,
                // jmp [rip + distance]
                [0xff, 0x25, rest @ ..] => {
                    let (distance, rest) = rest.split_first_chunk()?;
                    let next = stub.offset(i64::try_from(whole.len() - rest.len()).ok()?);
                    return Some(next.offset(i32::from_le_bytes(*distance).into()));
                }
                _ => return None,
            };
        }
    }
}
