//! Keeps blocked system calls going that end only because the thread is traced.
//!
//! Our halts wake a thread, and so does a signal that it ignores. The kernel restarts most calls
//! after that, but fails some with `EINTR`.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::termios::{LocalFlags, SpecialCharacterIndices, tcgetattr};

use super::PtraceTarget;
use super::cpu::{General, SYS_EPOLL_WAIT};
use super::error::{PtraceError, Result, unless_gone};
use super::memory::Memory;
use super::registers::{ERESTARTNOHAND, ERESTARTSYS};
use super::sys::{self, Resume, Tid};
use super::task::Task;

/// Calls that have done nothing when they fail with `EINTR`, as they do after any stop (signal(7)).
const NEVER_RESTARTED: [i64; 9] = [
    SYS_EPOLL_WAIT,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_rt_sigtimedwait,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_io_getevents,
    libc::SYS_io_uring_enter,
    libc::SYS_connect,
];
/// So do these, on sockets with a time-out.
const RECEIVING: [i64; 7] = [
    libc::SYS_accept,
    libc::SYS_accept4,
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_recvmmsg,
];
const SENDING: [i64; 6] = [
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
    libc::SYS_sendfile,
];

/// The flags of `io_uring_enter` that say how its time-out is given, and those of a relative one.
const RING_TIME_FLAGS: u64 = 0b110_1000;
const RING_EXTENDED_ARGUMENT: u64 = 0b1000;

const SECOND_TRY: Duration = Duration::from_millis(5);

/// A restarted call, which we follow to its end. Each restart begins its time-out afresh, so we end
/// it ourselves; and the signal that next wakes it may be taken by another thread, with no stop of this one.
#[derive(Clone, Copy)]
pub struct Wait {
    number: i64,
    sp: u64,
    /// When its time is up, and what it returns then.
    expiry: Option<(Instant, i64)>,
}

impl Wait {
    /// A transfer that ends at `deadline` with its count so far.
    pub fn of_transfer(call: &General, deadline: Instant) -> Self {
        Self { number: call.call_number(), sp: call.sp(), expiry: Some((deadline, 0)) }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.expiry.map(|(deadline, _)| deadline)
    }

    pub fn is_in(&self, call: &General) -> bool {
        (self.number, self.sp) == (call.call_number(), call.sp())
    }
}

/// The time-out of a call, and what it returns when that is up.
fn time_out(process: Tid, call: &General, memory: &Memory) -> Option<(Duration, i32)> {
    let timespec = |at: u64| {
        let [seconds, nanoseconds] = [0, 8].map(|it| memory.word(at.wrapping_add(it)).ok());
        Duration::from_secs(seconds?).checked_add(Duration::from_nanos(nanoseconds?))
    };
    let [first, second, third, fourth, fifth, _] = call.call_arguments();
    let of_socket = |option| socket_time_out(process, first as i32, option);
    Some(match call.call_number() {
        SYS_EPOLL_WAIT | libc::SYS_epoll_pwait => {
            (Duration::from_millis(u64::try_from(fourth as i32).ok()?), 0)
        }
        libc::SYS_epoll_pwait2 => (timespec(fourth)?, 0),
        libc::SYS_io_getevents => (timespec(fifth)?, 0),
        libc::SYS_rt_sigtimedwait => (timespec(third)?, -libc::EAGAIN),
        libc::SYS_semtimedop => (timespec(fourth)?, -libc::EAGAIN),
        libc::SYS_io_uring_enter if fourth & RING_TIME_FLAGS == RING_EXTENDED_ARGUMENT => {
            (timespec(memory.word(fifth.wrapping_add(16)).ok()?)?, -libc::ETIME)
        }
        libc::SYS_read | libc::SYS_readv
            if let Some(limit) = terminal_time_out(process, first as i32) =>
        {
            (limit, 0)
        }
        libc::SYS_connect => {
            let is_local = memory.word(second).ok()? as u16 == libc::AF_UNIX as u16;
            (
                of_socket(libc::SO_SNDTIMEO)?,
                if is_local { -libc::EAGAIN } else { -libc::EINPROGRESS },
            )
        }
        number if RECEIVING.contains(&number) => (of_socket(libc::SO_RCVTIMEO)?, -libc::EAGAIN),
        number if SENDING.contains(&number) => (of_socket(libc::SO_SNDTIMEO)?, -libc::EAGAIN),
        _ => return None,
    })
}

pub fn copy_of_descriptor(process: Tid, descriptor: i32) -> Option<OwnedFd> {
    // SAFETY: each call gives a new descriptor or fails.
    let own = |result: i64| (result >= 0).then(|| unsafe { OwnedFd::from_raw_fd(result as i32) });
    // SAFETY: no argument is a pointer.
    let process = own(unsafe { libc::syscall(libc::SYS_pidfd_open, process, 0) })?;
    // SAFETY: no argument is a pointer.
    own(unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), descriptor, 0) })
}

fn socket_time_out(process: Tid, descriptor: i32, option: i32) -> Option<Duration> {
    let socket = UnixStream::from(copy_of_descriptor(process, descriptor)?);
    // The option is the same for every kind of socket.
    if option == libc::SO_RCVTIMEO { socket.read_timeout() } else { socket.write_timeout() }.ok()?
}

/// `VMIN` and `VTIME`, of a terminal or a serial port that is not read by lines.
pub fn terminal_limits(descriptor: &OwnedFd) -> Option<(u64, Duration)> {
    let settings = tcgetattr(descriptor).ok()?;
    let [least, tenths] = [SpecialCharacterIndices::VMIN, SpecialCharacterIndices::VTIME]
        .map(|index| u64::from(settings.control_chars[index as usize]));
    let is_raw = !settings.local_flags.contains(LocalFlags::ICANON);
    is_raw.then(|| (least, Duration::from_millis(100 * tenths)))
}

fn terminal_time_out(process: Tid, descriptor: i32) -> Option<Duration> {
    let (least, limit) = terminal_limits(&copy_of_descriptor(process, descriptor)?)?;
    (least == 0).then_some(limit)
}

/// The kernel restarts such a read by itself, but also begins its time-out afresh.
fn has_left_a_timed_read(task: &Task) -> bool {
    let call = task.registers.get();
    let has_limit = || terminal_time_out(task.process, call.call_arguments()[0] as i32).is_some();
    call.result() == -ERESTARTSYS
        && [libc::SYS_read, libc::SYS_readv].contains(&call.call_number())
        && (task.wait.is_some() || has_limit())
}

fn has_left_such_a_call(task: &Task) -> bool {
    let calls = [&NEVER_RESTARTED[..], &RECEIVING, &SENDING];
    let number = task.registers.get().call_number();
    task.registers.is_64_bit() && calls.iter().any(|calls| calls.contains(&number))
}

impl PtraceTarget {
    /// Makes the call go on that the thread has just left with `EINTR`. If a handler is about to run,
    /// the kernel turns the result back.
    pub(super) fn restart_call(&mut self, tid: Tid) -> Result<()> {
        let task = self.tasks.get_mut(&tid).ok_or(PtraceError::Gone)?;
        let restart = match task.registers.has_failed_with(libc::EINTR) {
            _ if !has_left_such_a_call(task) => return Ok(()),
            true => ERESTARTNOHAND,
            false if has_left_a_timed_read(task) => ERESTARTSYS,
            false => return Ok(()),
        };
        let (call, space) = (task.registers.get(), self.spaces.get(&task.space));
        let start = || {
            let limit = space.and_then(|space| time_out(task.process, call, &space.memory));
            let expiry = limit.and_then(|(limit, result)| {
                Some((self.timekeeper.asleep_since(tid).checked_add(limit)?, result.into()))
            });
            Wait { number: call.call_number(), sp: call.sp(), expiry }
        };
        let result = match task.wait.get_or_insert_with(start).expiry {
            Some((deadline, result)) if Instant::now() >= deadline => {
                task.wait = None;
                result
            }
            expiry => {
                expiry.into_iter().for_each(|(deadline, _)| self.timekeeper.ring_by(deadline));
                -restart
            }
        };
        task.registers.edit().set_result(result);
        Ok(())
    }

    /// Interrupts the restarted calls whose time is up, so that they get their result.
    pub(super) fn end_overdue_calls(&mut self) -> Result<()> {
        if !self.timekeeper.has_rung() {
            return Ok(());
        }
        for (&tid, task) in &self.tasks {
            match task.wait.and_then(|wait| wait.deadline()) {
                Some(deadline) if deadline > Instant::now() => self.timekeeper.ring_by(deadline),
                Some(_) => {
                    unless_gone(sys::interrupt(tid))?;
                    // The interruption can come before the call has begun again.
                    self.timekeeper.ring_by(Instant::now() + SECOND_TRY);
                }
                None => {}
            }
        }
        Ok(())
    }
}

/// Job control makes these calls fail in a process that is not traced, too.
pub fn let_fail(task: &mut Task) {
    task.wait = None;
    let results = [libc::EINTR, ERESTARTNOHAND as i32];
    if has_left_such_a_call(task) && results.iter().any(|&it| task.registers.has_failed_with(it)) {
        let call = task.registers.edit();
        call.set_result(-i64::from(libc::EINTR));
        call.set_call_number(-1);
    }
}

/// At a system call's entry or exit. Says whether the thread was sent on, still inside the kernel.
pub fn follow(tid: Tid, task: &mut Task) -> Result<bool> {
    if task.registers.get().is_entering() {
        sys::resume(tid, task.way_on(), 0)?;
    } else if task.registers.has_failed_with(libc::EINTR)
        || task.wait.is_some() && has_left_a_timed_read(task)
    {
        sys::interrupt(tid)?;
        sys::resume(tid, Resume::Continue, 0)?;
    } else {
        // To the kernel, a `connect` that we have restarted is the program's second one.
        let was_connecting = task.wait.take().is_some_and(|it| it.number == libc::SYS_connect);
        if was_connecting && task.registers.has_failed_with(libc::EALREADY) {
            task.registers.edit().set_result(-i64::from(libc::EINPROGRESS));
            task.registers.flush(tid)?;
        }
        return Ok(false);
    }
    Ok(true)
}
