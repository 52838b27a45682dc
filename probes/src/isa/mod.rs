//! The instruction-set seam: machine code as control flow, and the registers that every target has.

mod aarch64;
mod data;
mod guard;
mod moves;
mod propagate;
mod thumb;
mod update;
mod usage;
mod x86;

use std::collections::BTreeSet;
use std::ops::Range;

pub use aarch64::Aarch64;
pub(crate) use aarch64::{Frames, table_starts};
pub use data::{ShortCopy, Step, Terms, Width};
pub use guard::{Condition, Guard};
pub use moves::{Move, Sum};
pub use thumb::Thumb;
pub(crate) use thumb::WayOut;
pub use update::{Operation, Update};
pub use usage::{Given, Usage};
pub use x86::X86_64;

use crate::address::FileAddress;
use crate::architecture::{Abi, Architecture};
use crate::binary::Binary;
use crate::machine::{FrameRule, Machine, Register};

/// The instruction set of an architecture, if its code can be decoded.
pub fn of(architecture: Architecture) -> Option<&'static dyn Isa> {
    match architecture {
        Architecture::X86_64 => Some(&X86_64),
        Architecture::Aarch64 => Some(&Aarch64),
        Architecture::Arm => Some(&Thumb),
    }
}

/// What depends on the instruction set, calling conventions aside.
pub trait Isa {
    /// The table of its architecture.
    fn abi(&self) -> &'static Abi;

    /// Every instruction of the function that occupies `ranges`, in address order, with its jump
    /// tables read. The first range starts at the entry. Data between instructions is left out.
    fn decode(
        &self,
        image: &dyn Image,
        ranges: &[Range<FileAddress>],
    ) -> Result<Vec<Instruction>, DecodeError>;

    /// What the instruction at `address` does to addresses, if it takes effect.
    fn moves(&self, image: &dyn Image, address: FileAddress) -> Option<Vec<Move>>;

    /// The address after each run of `bytes`, which lie at `start`, that reads as a call of `target`.
    fn direct_calls(
        &self,
        start: FileAddress,
        bytes: &[u8],
        target: FileAddress,
    ) -> Vec<FileAddress>;

    /// What the instruction at `address` does to the general registers and to memory, a call aside.
    fn steps(&self, image: &dyn Image, address: FileAddress) -> Vec<Step>;

    /// What the instruction at `address` copies, where its steps do not follow so short a value.
    fn short_copy(&self, image: &dyn Image, address: FileAddress) -> Option<ShortCopy>;

    /// What the instruction at `address` has just done to memory, in the thread that `machine` shows.
    /// Only an instruction set whose threads can write at the same moment needs to tell.
    fn update(
        &self,
        _image: &dyn Image,
        _address: FileAddress,
        _machine: &mut dyn Machine,
    ) -> Option<Update> {
        None
    }

    /// What the instruction at `address` does to `register`, if this instruction set can tell.
    fn usage(
        &self,
        _image: &dyn Image,
        _address: FileAddress,
        _register: Register,
    ) -> Option<Usage> {
        None
    }

    /// Why a breakpoint at `address` would change what a process does, if it would.
    fn obstacle_to_breakpoint(&self, _code: &mut Code<'_>, _address: u64) -> Option<&'static str> {
        None
    }

    /// How a thread can make the store at `address`, before which a watchpoint has stopped it.
    fn way_past_store(&self, _code: &mut Code<'_>, _address: u64) -> Option<Passage> {
        Some(Passage::Step)
    }

    /// Where the store at `address` writes, if a watchpoint stops before it and that is plain to see.
    fn place_of_store(&self, _code: &mut Code<'_>, _address: u64) -> Option<StorePlace> {
        None
    }

    /// Each address outside `range` that an instruction in it may refer to, with that instruction's.
    fn references(
        &self,
        image: &dyn Image,
        range: Range<FileAddress>,
    ) -> Vec<(FileAddress, FileAddress)>;

    /// Whether the instruction at `address` calls or jumps.
    fn is_branch(&self, image: &dyn Image, address: FileAddress) -> bool;

    /// The general registers that a call passes its arguments in, in order.
    fn all_argument_registers(&self) -> &'static [Register] {
        self.abi().arguments
    }

    /// The stack pointer.
    fn stack_pointer(&self) -> Register {
        self.abi().stack_pointer
    }

    /// The frame's rule at a function's first instruction, and at a tail call.
    fn frame_at_entry(&self) -> FrameRule {
        self.abi().frame_at_entry()
    }

    /// The GOT slot that the PLT stub at `stub` jumps through.
    fn slot_of_stub(&self, image: &dyn Image, stub: FileAddress) -> Option<FileAddress>;

    /// The call that returns to `address`, in an instruction set that can be read backwards.
    fn call_before(&self, _image: &dyn Image, _address: FileAddress) -> Option<FileAddress> {
        None
    }

    /// The frame's rule at `function[index]`. An instruction set whose compilers leave the call
    /// frame information incomplete makes up for that here.
    fn frame_rule(
        &self,
        image: &dyn Image,
        function: &[Instruction],
        index: usize,
    ) -> Option<FrameRule> {
        image.frame_rule(function.get(index)?.address)
    }
}

/// Fills a buffer with the code at an address of a running process, and says whether it could.
pub type Code<'a> = dyn FnMut(u64, &mut [u8]) -> bool + 'a;

/// The bytes that a store writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorePlace {
    /// They start at the sum of these registers and `offset`.
    pub registers: Vec<Register>,
    /// In bytes.
    pub offset: i64,
    /// Their number.
    pub length: u64,
}

/// How a thread gets past a store while its watchpoints are lifted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Passage {
    /// By a single step.
    Step,
    /// By running an atomic update again, with no stop before its end.
    Repeat {
        /// Its first instruction.
        start: u64,
        /// Where control can leave it.
        exits: Vec<u64>,
        /// The register that is zero, right behind the store, if that has written.
        status: Register,
    },
}

/// The parts of a binary that decoding reads.
pub trait Image {
    /// The bytes from `address` to the end of its segment.
    fn bytes_from(&self, address: FileAddress) -> Option<&[u8]>;

    /// The pointer stored at `address`, with relocations applied.
    fn pointer_at(&self, address: FileAddress) -> Option<FileAddress>;

    /// The parts of `range` that the file marks as data.
    fn data_in_code(&self, range: Range<FileAddress>) -> Vec<Range<FileAddress>>;

    /// What the call frame information says at `address`.
    fn frame_rule(&self, address: FileAddress) -> Option<FrameRule>;

    /// Whether `address` lies in a function, rather than in code that the linker has added.
    fn is_in_function(&self, _address: FileAddress) -> bool {
        true
    }

    /// Where jump tables are known to start, in an instruction set whose tables show no end.
    fn table_starts(&self) -> &BTreeSet<u64> {
        const { &BTreeSet::new() }
    }
}

impl Image for Binary {
    fn bytes_from(&self, address: FileAddress) -> Option<&[u8]> {
        self.bytes_from(address)
    }

    fn pointer_at(&self, address: FileAddress) -> Option<FileAddress> {
        self.pointer_at(address)
    }

    fn data_in_code(&self, range: Range<FileAddress>) -> Vec<Range<FileAddress>> {
        self.data_in_code(range)
    }

    fn frame_rule(&self, address: FileAddress) -> Option<FrameRule> {
        self.frame_rule(address)
    }

    fn is_in_function(&self, address: FileAddress) -> bool {
        self.frame_range(address).is_some()
    }

    fn table_starts(&self) -> &BTreeSet<u64> {
        self.table_starts()
    }
}

/// Bytes of a function that are no instruction, or are missing from the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the instruction at {0} cannot be decoded")]
pub struct DecodeError(pub FileAddress);

/// One instruction, as far as placing probes needs it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Its first byte.
    pub address: FileAddress,
    /// Its size in bytes.
    pub length: u8,
    /// Where it passes control.
    pub flow: Flow,
    /// If this is set and does not hold, the instruction does nothing and the next one follows.
    pub guard: Option<Guard>,
    /// What it changes, its flow aside.
    pub effect: Effect,
}

impl Instruction {
    /// The address after it.
    pub fn end(&self) -> FileAddress {
        self.address.offset(self.length.into())
    }

    /// Where it is known to pass control, with a call taken to return.
    fn successors(&self) -> Vec<FileAddress> {
        let runs_on = self.guard.is_some() || matches!(self.flow, Flow::Next | Flow::Call(_));
        let targets = match &self.flow {
            Flow::Jump(Destination::Direct(target)) => std::slice::from_ref(target),
            Flow::Table(targets) => targets,
            _ => &[],
        };
        targets.iter().copied().chain(runs_on.then(|| self.end())).collect()
    }
}

/// Where an instruction passes control.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// To a place in this function or, as a tail call, in another.
    Jump(Destination),
    /// Through a jump table, to one of these places in this function. There may be too many, never too few.
    Table(Vec<FileAddress>),
    /// To a function that may return to the next instruction.
    Call(Destination),
    /// To the caller.
    Return,
    /// Nowhere: the instruction always faults.
    Trap,
}

/// The target of a jump or a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    /// This address.
    Direct(FileAddress),
    /// The address stored at this one.
    Slot(FileAddress),
    /// Known only at run time.
    Unknown,
}

/// What an instruction changes, from least to most visible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Nothing: padding, or a plain jump, call or return.
    Nothing,
    /// Takes the frame down: restores saved registers or raises the stack pointer.
    Teardown,
    /// Registers or flags.
    Registers,
    /// Memory addressed from the stack or frame pointer.
    Frame,
    /// Any other memory, or the state of the system.
    Memory,
}
