//! Lays out a pad: for each moved instruction a gate, its check if it is probed, and its copy.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::super::instruction::{Displaced, Jump, Kind};
use super::patches::{GATE, Moved, Stage, Stretch};
use crate::pad::check::Check;

const JUMP: u8 = 0xe9;
/// `push [rip + 5]`: the word behind the jump that follows.
const PUSH_RETURN_ADDRESS: [u8; 6] = [0xff, 0x35, 5, 0, 0, 0];

/// An instruction that moves, with its check.
pub type Moving = (Displaced, Option<Rc<Check>>);

/// Whether the instruction can have a copy in a pad. A call's copy upsets the processor's
/// prediction of returns, so it is made only for a call that is probed.
pub fn can_copy(instruction: &Displaced, with_calls: bool) -> bool {
    match instruction.jump() {
        Some((Jump::Call, _)) => with_calls,
        Some(_) => true,
        None => instruction.kind == Kind::Plain,
    }
}

/// The 32 bits that lead from the end of a jump to `target`.
pub fn displacement(end: u64, target: u64) -> Option<[u8; 4]> {
    i32::try_from(target.wrapping_sub(end).cast_signed()).ok().map(i32::to_le_bytes)
}

/// The code of a jump at `start`.
pub fn jump(start: u64, target: u64) -> Option<Vec<u8>> {
    Some([&[JUMP][..], &displacement(start + 5, target)?].concat())
}

#[derive(Default)]
pub struct Assembled {
    start: u64,
    pub code: Vec<u8>,
    pub moved: BTreeMap<u64, Moved>,
    pub stretches: Vec<(u64, Stretch)>,
}

impl Assembled {
    /// The pad as it runs at `start`, unless something is out of its reach from there.
    pub fn new(start: u64, instructions: &BTreeMap<u64, Moving>) -> Option<Self> {
        // Lengths do not depend on targets, so a first pass finds where everything is.
        let draft = Self::pass(start, instructions, &BTreeMap::new())?;
        Self::pass(start, instructions, &draft.moved)
    }

    fn pass(
        start: u64,
        instructions: &BTreeMap<u64, Moving>,
        known: &BTreeMap<u64, Moved>,
    ) -> Option<Self> {
        let mut pad = Self { start, ..Self::default() };
        let way_to = |address| known.get(&address).map_or(address, |moved| moved.gate);
        for (&address, (instruction, check)) in instructions {
            let (gate, next) = (pad.here(), address + instruction.length());
            pad.push(address, Stage::Before, &GATE);
            if let Some(check) = check {
                pad.push(address, Stage::Check(check.clone()), &check.code);
            }
            let copy = pad.here();
            pad.moved.insert(address, Moved { gate, copy });
            match instruction.jump() {
                Some((Jump::Always, target)) => {
                    pad.push(address, Stage::Copy, &jump(copy, way_to(target))?);
                }
                Some((Jump::If(condition), target)) => {
                    let distance = displacement(copy + 6, way_to(target))?;
                    let code = [&[0x0f, 0x80 | condition][..], &distance].concat();
                    pad.push(address, Stage::Copy, &code);
                }
                Some((Jump::Call, target)) => {
                    pad.push(address, Stage::Copy, &PUSH_RETURN_ADDRESS);
                    pad.push(address, Stage::Call, &jump(pad.here(), target)?);
                    pad.code.extend(next.to_le_bytes());
                }
                None => {
                    let code = instruction.copy_for(copy)?;
                    pad.push(address, Stage::Copy, code.get(..instruction.bytes().len())?);
                }
            }
            if !instructions.contains_key(&next) {
                pad.push(next, Stage::Before, &jump(pad.here(), next)?);
            }
        }
        Some(pad)
    }

    fn here(&self) -> u64 {
        self.start + self.code.len() as u64
    }

    fn push(&mut self, instruction: u64, stage: Stage, code: &[u8]) {
        let stretch = Stretch { length: code.len() as u64, instruction, stage };
        self.stretches.push((self.here(), stretch));
        self.code.extend(code);
    }
}
