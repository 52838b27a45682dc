//! Keeps blocked system calls going that end only because the thread is traced.
//!
//! Our halts wake a thread, and so does a signal that it ignores. The kernel restarts most calls
//! after that, but fails some with `EINTR`.

use std::time::{Duration, Instant};

use nix::libc::{self, user_regs_struct};

use super::error::Result;
use super::memory::Memory;
use super::registers::ERESTARTNOHAND;
use super::sys::{self, Resume, Tid};
use super::task::Task;

/// Calls that have done nothing when they fail with `EINTR`, as they do after any stop (signal(7)).
const NEVER_RESTARTED: [i64; 22] = [
    libc::SYS_epoll_wait,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_rt_sigtimedwait,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_io_getevents,
    libc::SYS_io_uring_enter,
    // The rest, on sockets with a time-out.
    libc::SYS_accept,
    libc::SYS_accept4,
    libc::SYS_connect,
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_recvmmsg,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
    libc::SYS_sendfile,
];

/// A restarted call, which we follow to its end: each restart begins its time-out afresh, and the
/// signal that next wakes it may be taken by another thread, with no stop of this one.
#[derive(Clone, Copy)]
pub struct Wait {
    number: u64,
    sp: u64,
    /// When its time is up, and what it returns then.
    expiry: Option<(Instant, i64)>,
}

impl Wait {
    pub fn is_in(&self, call: &user_regs_struct) -> bool {
        (self.number, self.sp) == (call.orig_rax, call.rsp)
    }
}

fn expiry(call: &user_regs_struct, memory: &Memory) -> Option<(Instant, i64)> {
    let timespec = |at: u64| {
        let [seconds, nanoseconds] = [0, 8].map(|it| memory.word(at.wrapping_add(it)).ok());
        Duration::from_secs(seconds?).checked_add(Duration::from_nanos(nanoseconds?))
    };
    let (limit, result) = match call.orig_rax as i64 {
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => {
            (Duration::from_millis(u64::try_from(call.r10 as i32).ok()?), 0)
        }
        libc::SYS_epoll_pwait2 => (timespec(call.r10)?, 0),
        libc::SYS_io_getevents => (timespec(call.r8)?, 0),
        libc::SYS_rt_sigtimedwait => (timespec(call.rdx)?, -libc::EAGAIN),
        libc::SYS_semtimedop => (timespec(call.r10)?, -libc::EAGAIN),
        _ => return None,
    };
    Some((Instant::now().checked_add(limit)?, result.into()))
}

fn has_left_such_a_call(task: &Task) -> bool {
    task.registers.is_64_bit() && NEVER_RESTARTED.contains(&(task.registers.get().orig_rax as i64))
}

/// Makes the call go on that the thread has just left with `EINTR`. If a handler is about to run,
/// the kernel turns the result back.
pub fn restart(task: &mut Task, memory: &Memory) {
    if !task.registers.has_failed_with(libc::EINTR) || !has_left_such_a_call(task) {
        return;
    }
    let call = task.registers.get();
    let start = || Wait { number: call.orig_rax, sp: call.rsp, expiry: expiry(call, memory) };
    let result = match task.wait.get_or_insert_with(start).expiry {
        Some((deadline, result)) if Instant::now() >= deadline => {
            task.wait = None;
            result
        }
        _ => -ERESTARTNOHAND,
    };
    task.registers.edit().rax = result as u64;
}

/// Job control makes these calls fail in a process that is not traced, too.
pub fn let_fail(task: &mut Task) {
    task.wait = None;
    let results = [libc::EINTR, ERESTARTNOHAND as i32];
    if has_left_such_a_call(task) && results.iter().any(|&it| task.registers.has_failed_with(it)) {
        let call = task.registers.edit();
        (call.rax, call.orig_rax) = (-i64::from(libc::EINTR) as u64, u64::MAX);
    }
}

/// At a system call's entry or exit. Says whether the thread was sent on, still inside the kernel.
pub fn follow(tid: Tid, task: &mut Task) -> Result<bool> {
    if task.registers.has_failed_with(libc::ENOSYS) {
        let how = if task.wait.is_some() { Resume::ToSyscall } else { Resume::Continue };
        sys::resume(tid, how, 0)?;
    } else if task.registers.has_failed_with(libc::EINTR) {
        sys::interrupt(tid)?;
        sys::resume(tid, Resume::Continue, 0)?;
    } else {
        task.wait = None;
        return Ok(false);
    }
    Ok(true)
}
