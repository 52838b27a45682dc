//! Calls a function of the target in a stopped thread, which is afterwards as it was before.

use std::time::{Duration, Instant};

use nix::libc;

use super::PtraceTarget;
use super::cpu::{ABI, SYS_FORK, SYS_VFORK, SavedVectors};
use super::error::{PtraceError, Result};
use super::loader::Loader;
use super::proc::Facts;
use super::registers::Position;
use super::remote::has_own_filter;
use super::space::Purpose;
use super::sys::{self, FAULTS, Resume, Status, Tid};
use super::task::StopKind;
use super::unwinding::Unwinding;
use crate::machine::{ReadError, Register};
use crate::target::{CallError, Stop, TargetError};

/// Returning here faults, and an unwinder takes it for the end of the stack.
const RETURN_ADDRESS: u64 = 0;
/// Finding `errno` is no part of the time that the caller grants.
const LOOKUP_LIMIT: Duration = Duration::from_secs(5);
const STACK_SIZE: u64 = 8 << 20;
const STACK_GUARD: u64 = 64 << 10;
/// How much longer a function may wait for a lock once the other threads get their turns, and how often they do.
const GRACE: Duration = Duration::from_secs(5);
const TURN: Duration = Duration::from_millis(2);
const HELD_UP: &str = "a query waited for a lock, so other threads had to pass their probes unseen; read the data without the query";

/// Where Rust's standard library starts to count a thread as panicking.
const RUST_PANICS: [&str; 3] = ["rust_begin_unwind", "panic_with_hook", "resume_unwind"];

/// A way of not returning. Each is caught at its start, before it prints or changes anything.
#[derive(Clone, Copy)]
enum Escape {
    Throw,
    Panic,
    Abort,
    Exit,
    Jump,
}

impl Escape {
    fn starting_at(symbol: &[u8]) -> Option<Self> {
        match symbol {
            b"_Unwind_RaiseException" => Some(Self::Throw),
            b"abort" | b"__assert_fail" | b"__stack_chk_fail" => Some(Self::Abort),
            b"exit" | b"quick_exit" | b"pthread_exit" => Some(Self::Exit),
            b"longjmp" | b"siglongjmp" | b"__longjmp_chk" => Some(Self::Jump),
            _ => {
                let mangled = str::from_utf8(symbol).ok()?;
                RUST_PANICS.iter().any(|name| mangled.contains(name)).then_some(Self::Panic)
            }
        }
    }

    fn error(self) -> CallError {
        match self {
            Self::Throw | Self::Panic => CallError::Threw,
            Self::Abort => CallError::Crashed(sys::signal_name(libc::SIGABRT)),
            Self::Exit => CallError::Forbidden("exit"),
            Self::Jump => CallError::Forbidden("leave by longjmp"),
        }
    }
}

/// The functions of the target's libraries that calls must know of.
#[derive(Clone, Default)]
pub struct Support {
    errno_location: Option<u64>,
    forced_unwind: Option<u64>,
    /// `__cxa_begin_catch` and `__cxa_end_catch`.
    catching: [Option<u64>; 2],
    escapes: Vec<(u64, Escape)>,
    /// AddressSanitizer must be told of any other stack than the thread's.
    is_sanitized: bool,
}

impl Support {
    fn of(loader: &Loader) -> Self {
        let mut support = Self::default();
        for image in &loader.modules {
            image.visit_symbols(|name, address| {
                let slot = match name {
                    b"__errno_location" => &mut support.errno_location,
                    b"_Unwind_ForcedUnwind" => &mut support.forced_unwind,
                    b"__cxa_begin_catch" => &mut support.catching[0],
                    b"__cxa_end_catch" => &mut support.catching[1],
                    _ => &mut None,
                };
                slot.get_or_insert(address);
                support.is_sanitized |= name == b"__asan_init";
                support.escapes.extend(Escape::starting_at(name).map(|escape| (address, escape)));
            });
        }
        support
    }
}

fn forbidden(system_call: i64) -> Option<&'static str> {
    match system_call {
        libc::SYS_exit | libc::SYS_exit_group => Some("exit"),
        libc::SYS_execve | libc::SYS_execveat => Some("start another program"),
        SYS_FORK | SYS_VFORK | libc::SYS_clone | libc::SYS_clone3 => {
            Some("start a thread or process")
        }
        libc::SYS_kill | libc::SYS_tkill | libc::SYS_tgkill => Some("send a signal"),
        _ => None,
    }
}

impl From<PtraceError> for CallError {
    fn from(error: PtraceError) -> Self {
        Self::Target(error.into())
    }
}

impl From<ReadError> for CallError {
    fn from(error: ReadError) -> Self {
        Self::Target(error.into())
    }
}

pub struct Call<'a> {
    pub function: u64,
    pub arguments: &'a [(Register, u128)],
    pub results: &'a [Register],
    pub limit: Duration,
}

impl PtraceTarget {
    pub(super) fn call_function(&mut self, tid: Tid, call: &Call) -> Result<Vec<u128>, CallError> {
        if self.timed_out.get(&call.function).is_some_and(|&limit| limit >= call.limit) {
            return Err(CallError::TimedOut(call.limit));
        }
        let (task, space) = self.task_and_space(tid)?;
        if !task.state.is_stopped() || !matches!(task.stop, StopKind::Signal | StopKind::Halt) {
            return Err(TargetError::Unsupported("call a function in a thread that runs").into());
        }
        let id = task.space;
        let support =
            space.loader.call_support.take().unwrap_or_else(|| Support::of(&space.loader));
        space.loader.call_support = Some(support.clone());
        for &(address, _) in &support.escapes {
            // What cannot be cut off here still is when it faults or exits.
            let _ = space.arm(address, Purpose::CutOff);
        }
        // With its area closed, the thread's checks give up and count nothing.
        self.prepare_for_pads(tid)?;
        if !support.is_sanitized {
            self.map_call_stack(tid)?;
        }
        self.area(tid).inspect(|area| area.set_muted(true));
        let outcome = self.with_thread_saved(tid, |this| {
            let errno = this.save_errno(tid, &support)?;
            let outcome = this.run_call(tid, call, &support);
            if let Some((address, value)) = errno {
                this.space_of(tid)?.memory.write(address, &value)?;
            }
            outcome
        });
        self.area(tid).inspect(|area| area.set_muted(false));
        if let Some(space) = self.spaces.get_mut(&id) {
            space.disarm_every(Purpose::CutOff)?;
        }
        if let Ok(Err(CallError::TimedOut(limit))) = outcome {
            self.timed_out.insert(call.function, limit);
        }
        outcome?
    }

    /// A fibre's stack may be too small for a function that the program never calls there.
    fn map_call_stack(&mut self, tid: Tid) -> Result<()> {
        if self.space_of(tid)?.call_stack.is_some() || has_own_filter(tid)? {
            return Ok(());
        }
        let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE) as u64;
        let access = (libc::PROT_READ | libc::PROT_WRITE) as u64;
        let start =
            self.succeed(tid, libc::SYS_mmap, [0, STACK_SIZE, access, flags, u64::MAX, 0])?;
        if let Some(start) = start {
            self.succeed(tid, libc::SYS_mprotect, [start, STACK_GUARD, 0, 0, 0, 0])?;
        }
        self.space_of(tid)?.call_stack = start;
        Ok(())
    }

    pub(super) fn unmap_call_stack(&mut self, tid: Tid) -> Result<()> {
        if let Some(start) = self.space_of(tid)?.call_stack.take()
            && !has_own_filter(tid)?
        {
            self.remote_syscall(tid, libc::SYS_munmap, [start, STACK_SIZE, 0, 0, 0, 0])?;
        }
        Ok(())
    }

    /// Lets the other threads pass their probes unseen. Says whether any was waiting for us.
    fn wave_others_through(&mut self) -> Result<bool> {
        let waiting = std::mem::take(&mut self.queue);
        waiting.iter().try_for_each(|&tid| self.dispatch(tid))?;
        let mut has_missed = false;
        for stop in std::mem::take(&mut self.reports) {
            match stop {
                Stop::Breakpoint { thread, .. } => {
                    has_missed = true;
                    self.release(thread.id.0 as Tid)?;
                }
                other => self.reports.push_back(other),
            }
        }
        let missed = Stop::Missed(HELD_UP.to_owned());
        if has_missed && !self.reports.contains(&missed) {
            self.reports.push_back(missed);
        }
        Ok(has_missed || !waiting.is_empty())
    }

    /// Runs `work` with all signals kept waiting, and then restores the thread.
    fn with_thread_saved<T>(&mut self, tid: Tid, work: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let vectors = SavedVectors::fetch(tid)?;
        let task = self.task(tid)?;
        let (general, passing, mask) = (*task.registers.get(), task.passing, task.mask);
        let mut signals = std::mem::take(&mut task.signals);
        let written = task.watching.written.take();
        task.mask = !FAULTS;
        let guarded = |this: &mut Self| {
            let outcome = work(this);
            // Before the kernel can act on what the function left in the registers.
            vectors.restore(tid)?;
            *this.task(tid)?.registers.edit() = general;
            this.settle(tid, 0)?;
            let task = this.task(tid)?;
            // On AArch64, a stop for a system call takes no new value for one of the registers.
            *task.registers.edit() = general;
            signals.extend(task.signals.drain(..).filter(|info| !info.is_fault()));
            (task.signals, task.passing, task.mask) = (signals, passing, mask);
            task.watching.written = written;
            Ok(outcome)
        };
        self.with_mask(tid, |_| !FAULTS, guarded)
    }

    fn save_errno(
        &mut self,
        tid: Tid,
        support: &Support,
    ) -> Result<Option<(u64, [u8; 4])>, CallError> {
        let Some(function) = support.errno_location else { return Ok(None) };
        let task = self.task(tid)?;
        let before = *task.registers.get();
        let thread_pointer = task.registers.thread_pointer(tid)?;
        let known = task.errno_address.filter(|&(pointer, _)| pointer == thread_pointer);
        let address = match known {
            Some((_, address)) => address,
            None => {
                let call = Call { function, arguments: &[], results: &[], limit: LOOKUP_LIMIT };
                self.run_call(tid, &call, support)?;
                let task = self.task(tid)?;
                let address = std::mem::replace(task.registers.edit(), before).result() as u64;
                task.errno_address = Some((thread_pointer, address));
                address
            }
        };
        let mut value = [0; 4];
        self.space_of(tid)?.memory.read(address, &mut value)?;
        Ok(Some((address, value)))
    }

    fn run_call(
        &mut self,
        tid: Tid,
        call: &Call,
        support: &Support,
    ) -> Result<Vec<u128>, CallError> {
        let (task, space) = self.task_and_space(tid)?;
        let before = *task.registers.get();
        let stack = space.call_stack.map_or(before.sp(), |start| start + STACK_SIZE);
        let frame = stack.wrapping_sub(ABI.red_zone + Unwinding::SPARE_EXCEPTION) & !15;
        let it = task.registers.edit();
        it.set_call_number(-1);
        it.set_sp(frame);
        it.enter(call.function, RETURN_ADDRESS, &space.memory)?;
        for &(register, value) in call.arguments {
            task.registers.write(tid, register, value)?;
        }
        let mut unwinding = Unwinding::new(support.forced_unwind, frame);
        let end = Position { pc: RETURN_ADDRESS, sp: frame };
        let outcome = self.run_to_return(tid, end, call.limit, support, &mut unwinding);
        if let (Some(exception), [Some(begin), Some(end)]) =
            (unwinding.uncaught(), support.catching)
        {
            // This is `catch (...) {}`, which frees the exception and counts it as caught.
            for function in [begin, end] {
                *self.task(tid)?.registers.edit() = before;
                let arguments = &[(ABI.arguments[0], exception.into())];
                self.run_call(tid, &Call { function, arguments, results: &[], ..*call }, support)?;
            }
        }
        outcome?;
        if unwinding.has_begun() {
            return Err(CallError::Threw);
        }
        let registers = &mut self.task(tid)?.registers;
        call.results.iter().map(|&register| Ok(registers.read(tid, register)?)).collect()
    }

    fn run_to_return(
        &mut self,
        tid: Tid,
        end: Position,
        limit: Duration,
        support: &Support,
        unwinding: &mut Unwinding,
    ) -> Result<(), CallError> {
        let mut deadline = Instant::now().checked_add(limit);
        let (mut signal, mut grace_ends) = (0, None);
        loop {
            match self.advance(tid, Resume::ToSyscall, std::mem::take(&mut signal), deadline)? {
                Status::Signal(libc::SIGSTOP) => signal = libc::SIGSTOP,
                Status::Signal(_) if self.task(tid)?.registers.position() == end => return Ok(()),
                Status::Signal(_) => self.on_signal_in_call(tid, support, unwinding)?,
                _ => {}
            }
            let task = self.task(tid)?;
            let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            let call = task.registers.get();
            let is_entering = task.stop == StopKind::Syscall && call.is_entering();
            let refusal = forbidden(call.call_number()).filter(|_| is_entering);
            if refusal.is_none() && (!is_late || signal != 0) {
                continue;
            }
            // A wait for a lock cannot be cut off without harm, and its holder may stand at a probe.
            let may_wait = grace_ends
                .map_or(call.call_number() == libc::SYS_futex, |end| Instant::now() < end);
            if refusal.is_none()
                && may_wait
                && (self.wave_others_through()? || grace_ends.is_some())
            {
                grace_ends.get_or_insert(Instant::now() + GRACE);
                deadline = Some(Instant::now() + TURN);
                continue;
            }
            if is_entering {
                self.task(tid)?.registers.edit().set_call_number(libc::SYS_getpid);
                self.advance_past_halts(tid, Resume::ToSyscall)?;
            }
            self.drop_waiting_fault(tid)?;
            return Err(refusal.map_or(CallError::TimedOut(limit), CallError::Forbidden));
        }
    }

    /// The interruption of a function can overtake a fault or breakpoint that it has just met.
    fn drop_waiting_fault(&mut self, tid: Tid) -> Result<()> {
        if Facts::of(tid)?.deliverable() & FAULTS != 0 {
            self.advance_past_halts(tid, Resume::Continue)?;
            self.keep_signal(tid, sys::signal_info(tid)?)?;
        }
        Ok(())
    }

    fn on_signal_in_call(
        &mut self,
        tid: Tid,
        support: &Support,
        unwinding: &mut Unwinding,
    ) -> Result<(), CallError> {
        let (task, space) = self.task_and_space(tid)?;
        if unwinding.answer_stop_function(task.registers.edit(), space)? {
            return Ok(());
        }
        let info = sys::signal_info(tid)?;
        let is_write = self.claim_write(tid, &info)?;
        self.make_coming_write(tid)?;
        if self.claim_trap(tid, &info)? {
            let (task, space) = self.task_and_space(tid)?;
            let registers = task.registers.edit();
            let escape = support.escapes.iter().find(|(address, _)| *address == registers.pc());
            match escape.map(|&(_, escape)| escape) {
                Some(Escape::Throw) => unwinding.on_throw(registers, space)?,
                Some(Escape::Panic) => return unwinding.on_panic(registers, space),
                Some(escape) => return Err(escape.error()),
                None if unwinding.on_failed_throw(registers, space)? => return Ok(()),
                None => {}
            }
            task.passing = true;
            self.pass(tid)?;
        } else if !is_write {
            self.keep_signal(tid, info)?;
        }
        match self.task(tid)?.signals.iter().find(|info| info.is_fault()) {
            Some(fault) => Err(CallError::Crashed(sys::signal_name(fault.signal))),
            None => Ok(()),
        }
    }
}
