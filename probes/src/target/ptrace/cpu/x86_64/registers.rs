//! The registers of x86-64.

use std::ops::{Deref, DerefMut, RangeInclusive};

use nix::libc::{self, user_fpregs_struct, user_regs_struct};

use crate::machine::{ReadError, Register};
use crate::target::ptrace::error::Result;
use crate::target::ptrace::memory::Memory;
use crate::target::ptrace::registers::{Registers, unreadable};
use crate::target::ptrace::sys::{self, Status, Tid};

const USER_CODE_SEGMENT_64: u64 = 0x33;
const DIRECTION_FLAG: u64 = 1 << 10;
const XMM: RangeInclusive<u16> = 17..=32;
const X87: RangeInclusive<u16> = 33..=40;

/// The general registers, with the system call that the thread is in or has just left.
#[derive(Clone, Copy)]
pub struct General(user_regs_struct);

impl Default for General {
    fn default() -> Self {
        // SAFETY: the structure holds only integers.
        Self(unsafe { std::mem::zeroed() })
    }
}

/// Pads, which exist only here, name the registers themselves.
impl Deref for General {
    type Target = user_regs_struct;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for General {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl General {
    /// Those of a thread that had these, and has now stopped with `status`.
    pub fn fetch(&self, tid: Tid, _status: Status) -> Result<Self> {
        // SAFETY: that is the request's type.
        unsafe { sys::fetch(libc::PTRACE_GETREGS, tid, 0) }.map(Self)
    }

    pub fn store(&self, tid: Tid) -> Result<()> {
        // SAFETY: that is the request's type.
        unsafe { sys::store(libc::PTRACE_SETREGS, tid, 0, &self.0) }
    }

    /// The kernel keeps all that there is to know of a call, so no stop is needed for that.
    pub fn must_be_followed(&self) -> bool {
        false
    }

    /// The kernel moves a thread back onto a call only as it lets it go on.
    pub fn may_be_rewound(&self, _: Tid) -> bool {
        false
    }

    pub fn is_64_bit(&self) -> bool {
        self.cs == USER_CODE_SEGMENT_64
    }

    pub fn pc(&self) -> u64 {
        self.rip
    }

    pub fn set_pc(&mut self, pc: u64) {
        self.rip = pc;
    }

    pub fn sp(&self) -> u64 {
        self.rsp
    }

    /// The number of the system call, or -1.
    pub fn call_number(&self) -> i64 {
        self.orig_rax as i64
    }

    /// Changes the call that is about to be made or restarted. With -1, there is none.
    pub fn set_call_number(&mut self, number: i64) {
        self.orig_rax = number as u64;
    }

    pub fn call_arguments(&self) -> [u64; 6] {
        [self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9]
    }

    pub fn set_call_arguments(&mut self, arguments: [u64; 6]) {
        [self.0.rdi, self.0.rsi, self.0.rdx, self.0.r10, self.0.r8, self.0.r9] = arguments;
    }

    /// At a stop for a system call: whether that is its start, rather than its end.
    pub fn is_entering(&self) -> bool {
        self.result() == -i64::from(libc::ENOSYS)
    }

    /// At a function's first instruction: where it returns to, and with which stack pointer.
    pub fn way_back(&self, memory: &Memory) -> Result<(u64, u64), ReadError> {
        Ok((memory.word(self.rsp)?, self.rsp.wrapping_add(8)))
    }

    /// Makes it look as if `function` had just been called from before `back`.
    pub fn enter(&mut self, function: u64, back: u64, memory: &Memory) -> Result<(), ReadError> {
        let top = self.rsp.wrapping_sub(8);
        memory.write(top, &back.to_le_bytes())?;
        (self.0.rip, self.0.rsp) = (function, top);
        self.eflags &= !DIRECTION_FLAG;
        // A variadic function is told how many vector registers to look at.
        self.rax = 8;
        Ok(())
    }

    /// By the DWARF numbers of the System V ABI.
    pub fn named(&mut self, register: Register) -> Option<&mut u64> {
        let all = &mut self.0;
        Some(match register {
            Register(0) => &mut all.rax,
            Register(1) => &mut all.rdx,
            Register(2) => &mut all.rcx,
            Register(3) => &mut all.rbx,
            Register(4) => &mut all.rsi,
            Register(5) => &mut all.rdi,
            Register(6) => &mut all.rbp,
            Register(7) => &mut all.rsp,
            Register(8) => &mut all.r8,
            Register(9) => &mut all.r9,
            Register(10) => &mut all.r10,
            Register(11) => &mut all.r11,
            Register(12) => &mut all.r12,
            Register(13) => &mut all.r13,
            Register(14) => &mut all.r14,
            Register(15) => &mut all.r15,
            Register(16) | Register::PC => &mut all.rip,
            Register(49) | Register::FLAGS => &mut all.eflags,
            Register(58) => &mut all.fs_base,
            Register(59) => &mut all.gs_base,
            _ => return None,
        })
    }
}

/// The other registers, which are fetched when the first of them is used.
#[derive(Default)]
pub struct Vectors(Option<Box<user_fpregs_struct>>);

impl Vectors {
    pub fn read(&mut self, tid: Tid, register: Register) -> Result<u128, ReadError> {
        let words = self.words(tid, register)?;
        let value = words.iter().rev().fold(0, |value, &word| value << 32 | u128::from(word));
        Ok(if X87.contains(&register.0) { value & ((1 << 80) - 1) } else { value })
    }

    pub fn write(&mut self, tid: Tid, register: Register, value: u128) -> Result<(), ReadError> {
        for (index, word) in self.words(tid, register)?.iter_mut().enumerate() {
            *word = (value >> (32 * index)) as u32;
        }
        self.store(tid).map_err(|error| unreadable(&error, register))
    }

    fn store(&self, tid: Tid) -> Result<()> {
        // SAFETY: that is the request's type.
        let store = |all| unsafe { sys::store(libc::PTRACE_SETFPREGS, tid, 0, all) };
        self.0.as_deref().map_or(Ok(()), store)
    }

    fn words(&mut self, tid: Tid, register: Register) -> Result<&mut [u32], ReadError> {
        let float = match self.0.take() {
            Some(float) => float,
            // SAFETY: that is the request's type.
            None => unsafe { sys::fetch::<user_fpregs_struct>(libc::PTRACE_GETFPREGS, tid, 0) }
                .map_err(|it| unreadable(&it, register))?
                .into(),
        };
        let float = self.0.insert(float);
        let (bank, index) = match register.0 {
            number if XMM.contains(&number) => (&mut float.xmm_space[..], number - XMM.start()),
            number if X87.contains(&number) => (&mut float.st_space[..], number - X87.start()),
            _ => return Err(ReadError::Register(register)),
        };
        bank.chunks_mut(4).nth(index.into()).ok_or(ReadError::Register(register))
    }
}

impl Registers {
    /// The kernel itself sees to what a signal does to a call.
    pub fn note_signal(&mut self, _: Tid, _signal: i32) -> Result<()> {
        Ok(())
    }

    /// Follows a write to a vector register, which has fetched the rest.
    pub fn set_mxcsr(&mut self, tid: Tid, value: u32) -> Result<(), ReadError> {
        self.vectors.0.as_mut().ok_or(ReadError::Gone)?.mxcsr = value;
        self.vectors.store(tid).map_err(|_| ReadError::Gone)
    }
}
