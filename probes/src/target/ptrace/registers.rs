//! The registers of a stopped thread: fetched once, and written back only if changed.

use nix::libc::{user_fpregs_struct, user_regs_struct};

use super::error::{PtraceError, Result};
use super::sys::{self, Tid};
use crate::machine::{ReadError, Register};

const USER_CODE_SEGMENT_64: u64 = 0x33;
const XMM: std::ops::RangeInclusive<u16> = 17..=32;
const X87: std::ops::RangeInclusive<u16> = 33..=40;

/// The kernel's own result for "start the call again, unless a handler runs".
pub const ERESTARTNOHAND: i64 = 514;
const ERESTART_RESTARTBLOCK: i64 = 516;
const RESTART_RESULTS: [i64; 4] = [-512, -513, -ERESTARTNOHAND, -ERESTART_RESTARTBLOCK];

/// A point in a thread's run: an instruction, in one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub pc: u64,
    pub sp: u64,
}

pub struct Registers {
    general: user_regs_struct,
    changed: bool,
    float: Option<Box<user_fpregs_struct>>,
}

impl Registers {
    /// For a thread that has not stopped yet.
    pub fn unknown() -> Self {
        // SAFETY: the structure holds only integers.
        Self { general: unsafe { std::mem::zeroed() }, changed: false, float: None }
    }

    pub fn fetch(tid: Tid) -> Result<Self> {
        Ok(Self { general: sys::registers(tid)?, changed: false, float: None })
    }

    pub fn flush(&mut self, tid: Tid) -> Result<()> {
        if std::mem::take(&mut self.changed) {
            sys::set_registers(tid, &self.general)?;
        }
        Ok(())
    }

    pub fn get(&self) -> &user_regs_struct {
        &self.general
    }

    pub fn edit(&mut self) -> &mut user_regs_struct {
        self.changed = true;
        &mut self.general
    }

    pub fn position(&self) -> Position {
        Position { pc: self.general.rip, sp: self.general.rsp }
    }

    pub fn is_64_bit(&self) -> bool {
        self.general.cs == USER_CODE_SEGMENT_64
    }

    /// Whether the kernel may move the thread back onto the system call that it has just left.
    pub fn may_restart(&self) -> bool {
        self.general.orig_rax as i64 >= 0 && RESTART_RESULTS.contains(&(self.general.rax as i64))
    }

    /// As they are when the thread next runs, if no handler comes first: an interrupted system call is made again.
    pub fn as_resumed(&self) -> user_regs_struct {
        let mut resumed = self.general;
        if self.may_restart() {
            let continues = self.general.rax as i64 == -ERESTART_RESTARTBLOCK;
            resumed.rax =
                if continues { nix::libc::SYS_restart_syscall as u64 } else { resumed.orig_rax };
            resumed.rip -= 2;
        }
        resumed
    }

    pub fn has_failed_with(&self, errno: i32) -> bool {
        self.general.rax as i64 == -i64::from(errno)
    }

    pub fn read(&mut self, tid: Tid, register: Register) -> Result<u128, ReadError> {
        if let Some(value) = general(&mut self.general, register) {
            return Ok((*value).into());
        }
        let words = self.float_words(tid, register)?;
        let value = words.iter().rev().fold(0, |value, &word| value << 32 | u128::from(word));
        Ok(if X87.contains(&register.0) { value & ((1 << 80) - 1) } else { value })
    }

    pub fn write(&mut self, tid: Tid, register: Register, value: u128) -> Result<(), ReadError> {
        if let Some(place) = general(&mut self.general, register) {
            *place = value as u64;
            self.changed = true;
            return Ok(());
        }
        for (index, word) in self.float_words(tid, register)?.iter_mut().enumerate() {
            *word = (value >> (32 * index)) as u32;
        }
        let written = self.float.as_ref().map(|float| sys::set_float_registers(tid, float));
        written.transpose().map(drop).map_err(|error| unreadable(&error, register))
    }

    /// Follows a write to a vector register, which has fetched the rest.
    pub fn set_mxcsr(&mut self, tid: Tid, value: u32) -> Result<(), ReadError> {
        let float = self.float.as_mut().ok_or(ReadError::Gone)?;
        float.mxcsr = value;
        sys::set_float_registers(tid, float).map_err(|_| ReadError::Gone)
    }

    fn float_words(&mut self, tid: Tid, register: Register) -> Result<&mut [u32], ReadError> {
        let float = match self.float.take() {
            Some(float) => float,
            None => sys::float_registers(tid).map_err(|it| unreadable(&it, register))?.into(),
        };
        let float = self.float.insert(float);
        let (bank, index) = match register.0 {
            number if XMM.contains(&number) => (&mut float.xmm_space[..], number - XMM.start()),
            number if X87.contains(&number) => (&mut float.st_space[..], number - X87.start()),
            _ => return Err(ReadError::Register(register)),
        };
        bank.chunks_mut(4).nth(index.into()).ok_or(ReadError::Register(register))
    }
}

fn unreadable(error: &PtraceError, register: Register) -> ReadError {
    match error {
        PtraceError::Gone => ReadError::Gone,
        _ => ReadError::Register(register),
    }
}

/// By the DWARF numbers of the System V ABI.
fn general(all: &mut user_regs_struct, register: Register) -> Option<&mut u64> {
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
