//! The registers of a stopped thread: fetched once, and written back only if changed.

use nix::libc;

use super::cpu::{ABI, General, LINUX, SYSTEM_CALL_LENGTH, Vectors};
use super::error::{PtraceError, Result};
use super::sys::{Status, Tid};
use crate::machine::{ReadError, Register};

/// The kernel's own result for "start the call again, unless a handler runs".
pub const ERESTARTNOHAND: i64 = 514;
/// The same, which a handler with `SA_RESTART` does not prevent.
pub const ERESTARTSYS: i64 = 512;
const ERESTART_RESTARTBLOCK: i64 = 516;
const RESTART_RESULTS: [i64; 4] = [-ERESTARTSYS, -513, -ERESTARTNOHAND, -ERESTART_RESTARTBLOCK];
/// Where functions and system calls leave an integer.
const RESULT: Register = Register(0);

/// A point in a thread's run: an instruction, in one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub pc: u64,
    pub sp: u64,
}

/// The default is for a thread that has not stopped yet.
#[derive(Default)]
pub struct Registers {
    general: General,
    changed: bool,
    pub(super) vectors: Vectors,
}

impl Registers {
    /// Takes in that the thread has stopped with `status`.
    pub fn refresh(&mut self, tid: Tid, status: Status) -> Result<()> {
        *self = Self { general: self.general.fetch(tid, status)?, ..Self::default() };
        Ok(())
    }

    pub fn flush(&mut self, tid: Tid) -> Result<()> {
        if std::mem::take(&mut self.changed) {
            self.general.store(tid)?;
        }
        Ok(())
    }

    pub fn get(&self) -> &General {
        &self.general
    }

    pub fn edit(&mut self) -> &mut General {
        self.changed = true;
        &mut self.general
    }

    pub fn pc(&self) -> u64 {
        self.general.pc()
    }

    pub fn position(&self) -> Position {
        self.general.position()
    }

    pub fn is_64_bit(&self) -> bool {
        self.general.is_64_bit()
    }

    pub fn may_restart(&self) -> bool {
        self.general.may_restart()
    }

    pub fn has_failed_with(&self, errno: i32) -> bool {
        self.general.result() == -i64::from(errno)
    }

    pub fn read(&mut self, tid: Tid, register: Register) -> Result<u128, ReadError> {
        match self.general.named(register) {
            Some(value) => Ok((*value).into()),
            None => self.vectors.read(tid, register),
        }
    }

    pub fn write(&mut self, tid: Tid, register: Register, value: u128) -> Result<(), ReadError> {
        let Some(place) = self.general.named(register) else {
            return self.vectors.write(tid, register, value);
        };
        *place = value as u64;
        self.changed = true;
        Ok(())
    }

    pub fn thread_pointer(&mut self, tid: Tid) -> Result<u64, ReadError> {
        Ok(self.read(tid, LINUX.thread_pointer)? as u64)
    }
}

impl General {
    fn value(mut self, register: Register) -> u64 {
        self.named(register).map_or(0, |value| *value)
    }

    fn set(&mut self, register: Register, value: u64) {
        self.named(register).into_iter().for_each(|place| *place = value);
    }

    pub fn position(&self) -> Position {
        Position { pc: self.pc(), sp: self.sp() }
    }

    pub fn set_sp(&mut self, sp: u64) {
        self.set(ABI.stack_pointer, sp);
    }

    /// Sends the thread elsewhere, from where the kernel will not move it back to restart a call.
    pub fn jump(&mut self, pc: u64) {
        self.set_call_number(-1);
        self.set_pc(pc);
    }

    /// At a function's first instruction: its first integer arguments.
    pub fn arguments<const N: usize>(&self) -> [u64; N] {
        std::array::from_fn(|index| self.value(ABI.arguments[index]))
    }

    pub fn set_arguments(&mut self, values: &[u64]) {
        ABI.arguments.iter().zip(values).for_each(|(&register, &value)| self.set(register, value));
    }

    /// What a function or a system call has returned.
    pub fn result(&self) -> i64 {
        self.value(RESULT).cast_signed()
    }

    pub fn set_result(&mut self, result: i64) {
        self.set(RESULT, result.cast_unsigned());
    }

    /// Whether the thread may be moved back onto the system call that it has just left.
    pub fn may_restart(&self) -> bool {
        self.call_number() >= 0 && RESTART_RESULTS.contains(&self.result())
    }

    /// Puts the thread before a system call, which the `instruction` at that address will make.
    pub fn prepare_call(&mut self, instruction: u64, number: i64, arguments: [u64; 6]) {
        self.jump(instruction);
        self.set(LINUX.call_number, number.cast_unsigned());
        LINUX.call_arguments.into_iter().zip(arguments).for_each(|(at, it)| self.set(at, it));
    }

    /// Puts the thread back before the system call that it is in or has just left.
    pub fn repeat_call(&mut self) {
        let continues = self.may_restart() && self.result() == -ERESTART_RESTARTBLOCK;
        let number = if continues { libc::SYS_restart_syscall } else { self.call_number() };
        self.prepare_call(
            self.pc().wrapping_sub(SYSTEM_CALL_LENGTH),
            number,
            self.call_arguments(),
        );
    }

    /// As they are when the thread next runs, if no handler comes first.
    pub fn resumed(mut self) -> Self {
        if self.may_restart() {
            self.repeat_call();
        }
        self
    }
}

pub fn unreadable(error: &PtraceError, register: Register) -> ReadError {
    match error {
        PtraceError::Gone => ReadError::Gone,
        _ => ReadError::Register(register),
    }
}
