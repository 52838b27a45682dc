//! Chooses which instructions of a function move into its pad.
//!
//! Wherever control comes to a moved instruction from one that stays, there is a *door*: a jump to
//! the pad, which needs five bytes. The control-flow graph only makes this fast. What makes it safe
//! is that every other moved instruction starts with a breakpoint, also within a door.

use std::collections::BTreeSet;

use iced_x86::{Decoder, DecoderOptions, Mnemonic};

use super::Obstacle;
use crate::address::{Address, FileAddress, LoadBias};
use crate::binary::Binary;
use crate::isa::{Destination, Flow, Isa, X86_64};

pub const JUMP_LENGTH: u64 = 5;
const FUNCTION_ALIGNMENT: u64 = 16;
const MOST_MOVED: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub address: u64,
    pub length: u64,
    /// How many bytes behind it only align the next function, so that a door may take them.
    pub padding: u64,
    /// The instructions that go on to this one, or jump to it directly.
    sources: Vec<usize>,
    /// Whether control also comes here by a call, a return, a table or the unwinder.
    anchored: bool,
}

/// The instructions of an out-of-line function, as loaded.
#[derive(Clone, Debug)]
pub struct Function {
    pub(crate) instructions: Vec<Instruction>,
}

impl Function {
    /// The function that has code at `address`.
    pub fn at(binary: &Binary, bias: LoadBias, address: FileAddress) -> Result<Self, Obstacle> {
        const UNDECODED: Obstacle = "the function's code cannot be decoded";
        let function = binary.function_at(address).ok_or(UNDECODED)?;
        let decoded = X86_64.decode(binary, &function.ranges).map_err(|_| UNDECODED)?;
        let index = |address| decoded.binary_search_by_key(&address, |it| it.address).ok();
        let loaded = decoded.iter().map(|it| Instruction {
            address: bias.loaded(it.address).0,
            length: it.length.into(),
            padding: 0,
            sources: Vec::new(),
            anchored: false,
        });
        let mut instructions: Vec<_> = loaded.collect();
        let calls = function.ranges.iter().flat_map(|range| binary.call_sites(range.start));
        let mut anchors: Vec<_> = calls.filter_map(|site| site.landing_pad).collect();
        anchors.push(function.entry);
        for (from, instruction) in decoded.iter().enumerate() {
            let goes_on = instruction.flow == Flow::Next || instruction.guard.is_some();
            if !goes_on && !matches!(instruction.flow, Flow::Call(_)) {
                instructions[from].padding = padding_at(binary, instruction.end());
            }
            let mut targets = Vec::from_iter(goes_on.then(|| instruction.end()));
            match &instruction.flow {
                Flow::Jump(Destination::Direct(target)) => targets.push(*target),
                Flow::Table(entries) => anchors.extend(entries),
                Flow::Call(_) => anchors.push(instruction.end()),
                _ => {}
            }
            targets
                .into_iter()
                .filter_map(index)
                .for_each(|to| instructions[to].sources.push(from));
        }
        anchors.into_iter().filter_map(index).for_each(|at| instructions[at].anchored = true);
        Ok(Self { instructions })
    }

    /// Where its code starts, which tells it from other functions.
    pub fn start(&self) -> Address {
        Address(self.instructions.first().map_or(0, |first| first.address))
    }

    /// Whether one of its instructions starts at `address`.
    pub fn holds(&self, address: Address) -> bool {
        self.index(address.0).is_some()
    }

    pub(crate) fn index(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |it| it.address).ok()
    }

    /// The instruction that lies right behind this one.
    pub(crate) fn next(&self, index: usize) -> Option<usize> {
        let (this, next) = (&self.instructions[index], self.instructions.get(index + 1)?);
        (this.address + this.length == next.address).then_some(index + 1)
    }
}

/// How many bytes from `start` to the next aligned address are no-operations outside any function.
fn padding_at(binary: &Binary, start: FileAddress) -> u64 {
    let length = (start.0.next_multiple_of(FUNCTION_ALIGNMENT) - start.0) as usize;
    let code = binary.bytes_from(start).and_then(|bytes| bytes.get(..length));
    let Some(code) = code.filter(|_| binary.function_at(start).is_none()) else { return 0 };
    let mut instructions = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
    let is_idle = instructions.all(|it| matches!(it.mnemonic(), Mnemonic::Nop | Mnemonic::Int3));
    if is_idle { code.len() as u64 } else { 0 }
}

/// The instructions that move, by index.
pub struct Layout<'a> {
    function: &'a Function,
    pub moved: BTreeSet<usize>,
}

impl<'a> Layout<'a> {
    /// Moves `probed`, and as much else as gives its doors room. With `pulls_jumps`, that includes
    /// the jumps to an instruction which is in a door's way, or which has too little room itself.
    pub fn new(
        function: &'a Function,
        probed: BTreeSet<usize>,
        can_move: &dyn Fn(usize) -> bool,
        pulls_jumps: bool,
    ) -> Result<Self, Obstacle> {
        let mut layout = Self { function, moved: probed };
        let can_close = |index: usize| {
            let Instruction { sources, anchored, .. } = &function.instructions[index];
            let is_free = |&from: &usize| can_move(from) && (pulls_jumps || from + 1 == index);
            !anchored && sources.iter().all(is_free)
        };
        loop {
            let before = layout.moved.len();
            for door in layout.doors() {
                if !layout.is_door(door) {
                    continue;
                }
                let (mut room, mut last) = (function.instructions[door].length, door);
                while room < JUMP_LENGTH
                    && let Some(next) =
                        function.next(last).filter(|&it| can_move(it) && can_close(it))
                {
                    room += function.instructions[next].length;
                    last = next;
                }
                let closes = room < JUMP_LENGTH && pulls_jumps && can_close(door);
                for index in if closes { door..=door } else { door + 1..=last } {
                    layout.moved.insert(index);
                    layout.moved.extend(&function.instructions[index].sources);
                }
            }
            if layout.moved.len() > MOST_MOVED {
                return Err("too much of the function would have to move");
            }
            if layout.moved.len() == before {
                return Ok(layout);
            }
        }
    }

    fn is_door(&self, index: usize) -> bool {
        let Instruction { sources, anchored, .. } = &self.function.instructions[index];
        *anchored || sources.iter().any(|from| !self.moved.contains(from))
    }

    pub fn doors(&self) -> Vec<usize> {
        self.moved.iter().copied().filter(|&index| self.is_door(index)).collect()
    }

    /// The instructions whose bytes a door may take: its own, and those that follow up to the next door.
    pub fn room(&self, door: usize) -> impl Iterator<Item = &'a Instruction> {
        let is_behind = |next: &usize| self.moved.contains(next) && !self.is_door(*next);
        std::iter::successors(Some(door), move |&last| self.function.next(last).filter(is_behind))
            .map(|index| &self.function.instructions[index])
    }
}
