//! The registers of AArch64, and the system call that a thread is in or has just left.
//!
//! Linux keeps less of that call here than on x86-64. The result overwrites the first argument.
//! Before a thread stops for a signal or a halt, the kernel forgets the call's number, and moves the
//! thread back onto a call that it means to restart. So the call is pieced together here, and a
//! restart that we ask for at such a stop is carried out here too.

use nix::libc;

use super::{
    LINUX, NT_ARM_PAC_MASK, NT_ARM_SYSTEM_CALL, NT_ARM_TLS, NT_PRFPREG, NT_PRSTATUS, VECTORS, words,
};
use crate::machine::{ReadError, Register};
use crate::target::ptrace::error::Result;
use crate::target::ptrace::memory::Memory;
use crate::target::ptrace::proc::Facts;
use crate::target::ptrace::registers::{ERESTARTSYS, Position, Registers, unreadable};
use crate::target::ptrace::sys::{self, SignalInfo, Status, Tid, bit};

// Indices in `struct user_pt_regs`, which are DWARF's numbers too.
const LR: usize = 30;
const SP: usize = 31;
const PC: usize = 32;
const PSTATE: usize = 33;
/// At a stop for a system call, this register says whether it is the end.
const IS_LEAVING: usize = 7;
const NUMBER: usize = 8;
/// `BTYPE`, which makes any instruction but a function's first fault after a call through a register.
const BRANCH_TYPE: u64 = 0b11 << 10;
/// How many system calls we follow a signal's handler for. One that jumps out never returns.
const HANDLER_CALLS: u8 = 64;

const READS: [i64; 2] = [libc::SYS_read, libc::SYS_readv];
/// The other calls that sleep, and that Linux restarts by itself. Making one early does no harm.
const RESTARTED: [i64; 13] = [
    libc::SYS_restart_syscall,
    libc::SYS_nanosleep,
    libc::SYS_clock_nanosleep,
    libc::SYS_futex,
    libc::SYS_ppoll,
    libc::SYS_pselect6,
    libc::SYS_rt_sigsuspend,
    libc::SYS_wait4,
    libc::SYS_waitid,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_accept,
    libc::SYS_accept4,
];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Outside,
    Entering,
    /// At an event within the call, or at its end, where the kernel still knows of it.
    Inside,
    /// On the way back from it.
    Left,
}

#[derive(Clone, Copy)]
struct Call {
    number: i64,
    first_argument: u64,
}

/// The general registers, with the system call that the thread is in or has just left.
#[derive(Clone, Copy)]
pub struct General {
    all: [u64; 34],
    is_64_bit: bool,
    stage: Stage,
    call: Option<Call>,
    /// A place behind a system call whose result stands for good, since a handler has run or job
    /// control has ended it; and for how many more calls that is remembered.
    settled: Option<(Position, u8)>,
}

impl Default for General {
    fn default() -> Self {
        Self { all: [0; 34], is_64_bit: false, stage: Stage::Outside, call: None, settled: None }
    }
}

impl General {
    /// Those of a thread that had these, and has now stopped with `status`.
    pub fn fetch(&self, tid: Tid, status: Status) -> Result<Self> {
        let mut now =
            Self { all: words(tid, NT_PRSTATUS)?, settled: self.settled, ..Self::default() };
        // The set of a 32-bit program is too short to reach the program counter and the flags.
        now.is_64_bit = now.all[SP..].iter().any(|&word| word != 0);
        if !now.is_64_bit {
            return Ok(now);
        }
        let (number, here) = (kernel_number(tid)?, now.position());
        if status == Status::Syscall && now.all[IS_LEAVING] == 0 {
            now.stage = Stage::Entering;
            now.call = Some(Call { number, first_argument: now.all[0] });
            let elsewhere = self.settled.filter(|(position, _)| *position != here);
            now.settled = elsewhere.and_then(|(at, calls)| Some((at, calls.checked_sub(1)?)));
        } else if status == Status::Syscall && number < 0 {
            // This is the end of `rt_sigreturn`.
            now.settled = Some((here, 0));
            now.stage = Stage::Inside;
        } else if number >= 0 {
            let entered =
                self.call.filter(|_| self.stage == Stage::Entering && status == Status::Syscall);
            let first_argument =
                entered.map_or_else(|| first_argument(tid), |it| Ok(it.first_argument))?;
            now.stage = Stage::Inside;
            now.call = Some(Call { number, first_argument });
        } else if self.is_moved_back() && self.resumed().all[..=PC] == now.all[..=PC] {
            return Ok(*self);
        } else if is_system_call(tid, here.pc.wrapping_sub(4))
            && self.settled.is_none_or(|(position, _)| position != here)
        {
            let number = now.all[NUMBER].cast_signed();
            now.call = Some(Call { number, first_argument: first_argument(tid)? });
            now.stage = Stage::Left;
        } else if READS.contains(&now.all[NUMBER].cast_signed()) && is_system_call(tid, here.pc) {
            // A read may have a time-out that we must keep, so it is shown as it was when it ended.
            now.stage = Stage::Left;
            now.call =
                Some(Call { number: now.all[NUMBER].cast_signed(), first_argument: now.all[0] });
            (now.all[0], now.all[PC]) = (-ERESTARTSYS as u64, here.pc.wrapping_add(4));
        }
        Ok(now)
    }

    pub fn store(&self, tid: Tid) -> Result<()> {
        if !self.is_64_bit {
            return Ok(());
        }
        let all = if self.is_moved_back() { self.resumed().all } else { self.all };
        sys::set_register_set(tid, NT_PRSTATUS, all.map(u64::to_le_bytes).as_flattened())?;
        let number = match (self.stage, self.call) {
            (Stage::Inside, Some(_)) => return Ok(()),
            (Stage::Entering, Some(call)) => call.number as i32,
            _ => -1,
        };
        sys::set_register_set(tid, NT_ARM_SYSTEM_CALL, &number.to_le_bytes())
    }

    fn is_moved_back(&self) -> bool {
        self.stage == Stage::Left && self.may_restart()
    }

    fn is_rewound_read(&self) -> bool {
        self.stage == Stage::Left && self.call.is_some() && self.result() == -ERESTARTSYS
    }

    /// Whether the thread must stop at its system calls, since what is kept here holds only until then.
    pub fn must_be_followed(&self) -> bool {
        self.settled.is_some() || self.is_moved_back()
    }

    /// Whether it may stand on a call that the kernel has moved it back to. What the kernel needs to
    /// go on with that call is lost once the thread leaves this stop.
    pub fn may_be_rewound(&self, tid: Tid) -> bool {
        self.is_rewound_read()
            || self.stage == Stage::Outside
                && RESTARTED.contains(&self.all[NUMBER].cast_signed())
                && is_system_call(tid, self.pc())
    }

    pub fn is_64_bit(&self) -> bool {
        self.is_64_bit
    }

    pub fn pc(&self) -> u64 {
        self.all[PC]
    }

    pub fn set_pc(&mut self, pc: u64) {
        self.all[PC] = pc;
        self.all[PSTATE] &= !BRANCH_TYPE;
    }

    pub fn sp(&self) -> u64 {
        self.all[SP]
    }

    /// The number of the system call, or -1.
    pub fn call_number(&self) -> i64 {
        self.call.map_or(-1, |call| call.number)
    }

    /// Changes the call that is about to be made or restarted. With -1, there is none.
    pub fn set_call_number(&mut self, number: i64) {
        if number < 0 && self.stage == Stage::Left && self.call.is_some() {
            self.settled = Some((self.position(), 0));
        }
        self.call = self.call.filter(|_| number >= 0).map(|call| Call { number, ..call });
    }

    pub fn call_arguments(&self) -> [u64; 6] {
        let mut arguments = std::array::from_fn(|index| self.all[index]);
        arguments[0] = self.call.map_or(self.all[0], |call| call.first_argument);
        arguments
    }

    pub fn set_call_arguments(&mut self, arguments: [u64; 6]) {
        self.call.iter_mut().for_each(|call| call.first_argument = arguments[0]);
        let first = usize::from(self.stage != Stage::Entering);
        self.all[first..6].copy_from_slice(&arguments[first..]);
    }

    /// At a stop for a system call: whether that is its start, rather than its end.
    pub fn is_entering(&self) -> bool {
        self.stage == Stage::Entering
    }

    /// At a function's first instruction: where it returns to, and with which stack pointer.
    pub fn way_back(&self, _: &Memory) -> Result<(u64, u64), ReadError> {
        Ok((self.all[LR], self.sp()))
    }

    /// Makes it look as if `function` had just been called from before `back`.
    pub fn enter(&mut self, function: u64, back: u64, _: &Memory) -> Result<(), ReadError> {
        self.all[LR] = back;
        self.set_pc(function);
        Ok(())
    }

    pub fn named(&mut self, register: Register) -> Option<&mut u64> {
        match register {
            Register::PC => Some(&mut self.all[PC]),
            Register::FLAGS => Some(&mut self.all[PSTATE]),
            Register(number) => self.all[..=PC].get_mut(usize::from(number)),
        }
    }
}

impl Registers {
    /// The thread is about to get `signal`, whose handler would end the call that it stands at.
    pub fn note_signal(&mut self, tid: Tid, signal: i32) -> Result<()> {
        let Position { pc, sp } = self.position();
        let call = [pc.wrapping_sub(4), pc].into_iter().find(|&at| is_system_call(tid, at));
        let Some(call) = call else { return Ok(()) };
        if Facts::of(tid)?.mask("SigCgt") & bit(signal) != 0 {
            let general = self.edit();
            if general.is_rewound_read() {
                *general = general.resumed();
            } else if general.is_moved_back() {
                general.set_result(-i64::from(libc::EINTR));
            }
            general.call = None;
            general.settled = Some((Position { pc: call.wrapping_add(4), sp }, HANDLER_CALLS));
        }
        Ok(())
    }
}

fn kernel_number(tid: Tid) -> Result<i64> {
    let bytes = sys::register_set(tid, NT_ARM_SYSTEM_CALL, 4)?;
    Ok(bytes.first_chunk().map_or(-1, |it| i32::from_le_bytes(*it)).into())
}

/// As it was when the latest call began. Only `PTRACE_GET_SYSCALL_INFO` shows that, and only at a stop
/// that it knows by its `siginfo_t`. So the stop is described as seccomp's for the time of the request.
fn first_argument(tid: Tid) -> Result<u64> {
    const GET_SYSCALL_INFO: u32 = 0x420e;
    let own = sys::signal_info(tid)?;
    let mut described = SignalInfo::default();
    (described.signal, described.code) =
        (own.signal, libc::SIGTRAP | libc::PTRACE_EVENT_SECCOMP << 8);
    sys::set_signal_info(tid, &described)?;
    // SAFETY: at such a stop, the kernel has these five words and more, and fills as many bytes as we name.
    let facts = unsafe { sys::fetch::<[u64; 5]>(GET_SYSCALL_INFO, tid, 40) };
    sys::set_signal_info(tid, &own)?;
    facts.map(|[_kind, _pc, _sp, _number, first]| first)
}

fn is_system_call(tid: Tid, address: u64) -> bool {
    // An aligned word never reaches into the next page.
    let word = sys::peek(libc::PTRACE_PEEKTEXT, tid, address as usize & !7);
    word.is_ok_and(|word| word.to_le_bytes()[address as usize & 4..].starts_with(LINUX.system_call))
}

/// The other registers, which are fetched when they are used.
#[derive(Default)]
pub struct Vectors(Option<Vec<u8>>);

impl Vectors {
    pub fn read(&mut self, tid: Tid, register: Register) -> Result<u128, ReadError> {
        let word = match register {
            Register::SIGNATURE_BITS => {
                words(tid, NT_ARM_PAC_MASK).map(|[_of_data, of_code]| of_code)
            }
            Register::THREAD_ID => Facts::of(tid).map(|facts| {
                let innermost = facts.text("NSpid").split_whitespace().last();
                innermost.and_then(|id| id.parse().ok()).unwrap_or(tid as u64)
            }),
            _ if register == LINUX.thread_pointer => words(tid, NT_ARM_TLS).map(|[it]| it),
            _ => return Ok(u128::from_le_bytes(*self.bytes(tid, register)?)),
        };
        word.map(u128::from).map_err(|error| unreadable(&error, register))
    }

    pub fn write(&mut self, tid: Tid, register: Register, value: u128) -> Result<(), ReadError> {
        *self.bytes(tid, register)? = value.to_le_bytes();
        sys::set_register_set(tid, NT_PRFPREG, self.0.as_deref().unwrap_or_default())
            .map_err(|error| unreadable(&error, register))
    }

    fn bytes(&mut self, tid: Tid, register: Register) -> Result<&mut [u8; 16], ReadError> {
        let Register(number @ 64..=95) = register else {
            return Err(ReadError::Register(register));
        };
        let all = self.0.take().map_or_else(|| sys::register_set(tid, NT_PRFPREG, VECTORS), Ok);
        let all = self.0.insert(all.map_err(|error| unreadable(&error, register))?);
        all.as_chunks_mut().0.get_mut(usize::from(number - 64)).ok_or(ReadError::Register(register))
    }
}
