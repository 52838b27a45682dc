//! One table for each architecture: its registers, its calling convention, and what Linux does on it.
//!
//! Registers go by their DWARF numbers. Code that needs more than a fact from here matches on
//! [`Architecture`] with no wildcard, so that the compiler lists what a new one must supply.

use std::ops::Range;

use crate::machine::{FrameRule, Machine, Register};
use crate::target::WatchLimits;

/// The instruction set of a binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    /// 64-bit x86.
    X86_64,
    /// 64-bit little-endian ARM.
    Aarch64,
    /// 32-bit little-endian ARM, as a Cortex-M has it.
    Arm,
}

/// What an architecture and its application binary interface lay down.
#[derive(Debug)]
pub struct Abi {
    /// What users call it.
    pub name: &'static str,
    /// The size of a pointer, in bytes.
    pub word: u8,
    /// The general registers have the numbers below this.
    pub general_registers: u16,
    /// The stack pointer.
    pub stack_pointer: Register,
    /// The program counter, which is also [`Register::PC`].
    pub program_counter: Register,
    /// Where a call leaves its return address, unless it pushes it.
    pub link_register: Option<Register>,
    /// The general registers that a call leaves as they were, the stack pointer aside.
    pub preserved: &'static [u16],
    /// The floating-point registers whose lower halves it leaves too, where a stub restores them.
    pub preserved_floats: Range<u16>,
    /// The registers that pass integers and pointers, in order.
    pub arguments: &'static [Register],
    /// The registers that pass floating-point numbers.
    pub float_arguments: Range<u16>,
    /// The registers that return floating-point numbers. Integers come back in registers 0 and 1.
    pub float_results: Range<u16>,
    /// Where a function is told the address for a result in memory.
    pub result_pointer: Register,
    /// Where it gives that address back, if it must.
    pub returned_pointer: Option<Register>,
    /// How many bytes below the stack pointer a function may use without saying so.
    pub red_zone: u64,
    /// What a pointer to a function adds to its address: Thumb's lowest bit.
    pub code_pointer_bit: u64,
    /// The lengths of the calls whose destination shows in the instruction.
    pub call_lengths: &'static [i64],
    /// Whether a plain `char` is signed.
    pub is_char_signed: bool,
    /// Whether `long double` is the x87's format of 80 bits.
    pub has_x87: bool,
    /// Whether symbols such as `$d` mark the data that lies among the code.
    pub has_mapping_symbols: bool,
    /// Whether compilers reach several statics from one address, so that code may use a static
    /// without naming it.
    pub has_section_anchors: bool,
    /// Whether LLVM may describe the variables of an unoptimised function by the stack pointer.
    pub has_slots_by_stack_pointer: bool,
    /// Whether conditions can be compiled for it, as [pads](crate::pad).
    pub has_pads: bool,
    /// The watchpoints that most of its processors have.
    pub watchpoints: WatchLimits,
    /// What Linux does on it. Without this, its programs are firmware.
    pub linux: Option<&'static Linux>,
}

/// What Linux does on one architecture.
#[derive(Debug)]
pub struct Linux {
    /// Debian's name for its folders of libraries.
    pub multiarch: &'static str,
    /// The instruction of a breakpoint.
    pub breakpoint: &'static [u8],
    /// How far behind a breakpoint a thread stands when it has run into it.
    pub after_breakpoint: u64,
    /// The instruction of a system call.
    pub system_call: &'static [u8],
    /// Every instruction starts at a multiple of this.
    pub code_alignment: usize,
    /// Where a system call takes its number. Its result comes back in register 0.
    pub call_number: Register,
    /// Where it takes its arguments.
    pub call_arguments: [Register; 6],
    /// The number of the system call `rt_sigaction`.
    pub rt_sigaction: u64,
    /// That of `rt_sigprocmask`.
    pub rt_sigprocmask: u64,
    /// The register that leads to a thread's thread-locals.
    pub thread_pointer: Register,
    /// How they lie around it.
    pub thread_locals: ThreadLocals,
    /// Where a signal's frame has the interrupted stack pointer. This and the next two count from
    /// the stack pointer that the handler returns with.
    pub saved_sp: u64,
    /// Where it has the program counter.
    pub saved_pc: u64,
    /// Where it has the mask of signals.
    pub saved_mask: u64,
    /// Whether a watchpoint stops a thread before its store, rather than after it.
    pub stops_before_write: bool,
}

/// The layouts of thread-local storage that ELF knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadLocals {
    /// The blocks lie below the thread pointer, and the program's ends at it.
    Below,
    /// They lie above it, and the program's follows a control block of two words.
    Above,
}

const fn registers<const N: usize>(numbers: [u16; N]) -> [Register; N] {
    let (mut all, mut index) = ([Register(0); N], 0);
    while index < N {
        all[index] = Register(numbers[index]);
        index += 1;
    }
    all
}

const X86_64: Abi = Abi {
    name: "x86-64",
    word: 8,
    general_registers: 16,
    stack_pointer: Register(7),
    program_counter: Register(16),
    link_register: None,
    preserved: &[3, 6, 12, 13, 14, 15],
    preserved_floats: 0..0,
    arguments: &registers([5, 4, 1, 2, 8, 9]),
    float_arguments: 17..25,
    float_results: 17..19,
    result_pointer: Register(5),
    returned_pointer: Some(Register(0)),
    red_zone: 128,
    code_pointer_bit: 0,
    call_lengths: &[5, 6],
    is_char_signed: true,
    has_x87: true,
    has_mapping_symbols: false,
    has_section_anchors: false,
    has_slots_by_stack_pointer: false,
    has_pads: true,
    watchpoints: WatchLimits::X86_64,
    linux: Some(&Linux::X86_64),
};

const AARCH64: Abi = Abi {
    name: "AArch64",
    word: 8,
    general_registers: 32,
    stack_pointer: Register(31),
    program_counter: Register(32),
    link_register: Some(Register(30)),
    preserved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29],
    preserved_floats: 72..80,
    arguments: &registers([0, 1, 2, 3, 4, 5, 6, 7]),
    float_arguments: 64..72,
    float_results: 64..68,
    result_pointer: Register(8),
    returned_pointer: None,
    red_zone: 0,
    code_pointer_bit: 0,
    call_lengths: &[4],
    is_char_signed: false,
    has_x87: false,
    has_mapping_symbols: true,
    has_section_anchors: true,
    has_slots_by_stack_pointer: true,
    has_pads: false,
    watchpoints: WatchLimits::AARCH64,
    linux: Some(&Linux::AARCH64),
};

const ARM: Abi = Abi {
    name: "Cortex-M",
    word: 4,
    general_registers: 16,
    stack_pointer: Register(13),
    program_counter: Register(15),
    link_register: Some(Register(14)),
    preserved: &[4, 5, 6, 7, 8, 9, 10, 11],
    preserved_floats: 0..0,
    arguments: &registers([0, 1, 2, 3]),
    float_arguments: 64..80,
    float_results: 64..72,
    result_pointer: Register(0),
    returned_pointer: None,
    red_zone: 0,
    code_pointer_bit: 1,
    call_lengths: &[4],
    is_char_signed: false,
    has_x87: false,
    has_mapping_symbols: true,
    has_section_anchors: true,
    has_slots_by_stack_pointer: true,
    has_pads: false,
    watchpoints: WatchLimits::ARMV7_M,
    linux: None,
};

impl Linux {
    /// On x86-64.
    pub const X86_64: Self = Self {
        multiarch: "x86_64-linux-gnu",
        breakpoint: &[0xcc],
        after_breakpoint: 1,
        system_call: &[0x0f, 0x05],
        code_alignment: 1,
        call_number: Register(0),
        call_arguments: registers([5, 4, 1, 10, 8, 9]),
        rt_sigaction: 13,
        rt_sigprocmask: 14,
        thread_pointer: Register(58),
        thread_locals: ThreadLocals::Below,
        saved_sp: 160,
        saved_pc: 168,
        saved_mask: 296,
        stops_before_write: false,
    };

    /// On AArch64.
    pub const AARCH64: Self = Self {
        multiarch: "aarch64-linux-gnu",
        breakpoint: &0xd420_0000_u32.to_le_bytes(),
        after_breakpoint: 0,
        system_call: &0xd400_0001_u32.to_le_bytes(),
        code_alignment: 4,
        call_number: Register(8),
        call_arguments: registers([0, 1, 2, 3, 4, 5]),
        rt_sigaction: 134,
        rt_sigprocmask: 135,
        thread_pointer: Register(36),
        thread_locals: ThreadLocals::Above,
        saved_sp: 560,
        saved_pc: 568,
        saved_mask: 168,
        stops_before_write: true,
    };

    /// Where `code`, which starts at an instruction, first reads as a system call.
    pub fn find_system_call(&self, code: &[u8]) -> Option<usize> {
        memchr::memmem::find_iter(code, self.system_call)
            .find(|offset| offset.is_multiple_of(self.code_alignment))
    }
}

impl Architecture {
    /// Its table.
    pub const fn abi(self) -> &'static Abi {
        match self {
            Self::X86_64 => &X86_64,
            Self::Aarch64 => &AARCH64,
            Self::Arm => &ARM,
        }
    }

    /// Whether its programs run on a chip, rather than as processes.
    pub fn is_firmware(self) -> bool {
        self.abi().linux.is_none()
    }

    /// A pointer to code without the signature that pointer authentication may have put into it.
    pub fn without_signature(self, pointer: u64, machine: &mut dyn Machine) -> u64 {
        match self {
            Self::Aarch64 => {
                pointer & !(machine.register(Register::SIGNATURE_BITS).unwrap_or(0) as u64)
            }
            Self::X86_64 | Self::Arm => pointer,
        }
    }

    /// Whether a call leaves the general register of that number as it was.
    pub(crate) fn preserves(self, register: u16) -> bool {
        self.abi().preserved.contains(&register)
    }
}

impl Abi {
    /// The general registers in which a caller can pass an address: its arguments, and where the result goes.
    pub fn passing_registers(&self) -> impl Iterator<Item = Register> {
        let own = Some(self.result_pointer).filter(|register| !self.arguments.contains(register));
        self.arguments.iter().copied().chain(own)
    }

    /// The frame's rule at a function's first instruction, and at a tail call.
    pub const fn frame_at_entry(&self) -> FrameRule {
        let offset = if self.link_register.is_some() { 0 } else { self.word as i64 };
        FrameRule { register: self.stack_pointer, offset, load: None }
    }
}

impl ThreadLocals {
    /// How far from the thread pointer the program's own block starts, given its segment.
    pub fn program_block(self, address: u64, size: u64, alignment: u64) -> i64 {
        let padding = |end: u64| end.wrapping_neg() & alignment.saturating_sub(1);
        match self {
            Self::Above => padding(16).wrapping_add(16),
            Self::Below => size.wrapping_add(padding(address.wrapping_add(size))).wrapping_neg(),
        }
        .cast_signed()
    }
}
