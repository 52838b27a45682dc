//! Completes a blocking transfer that ends early only because the thread is traced.
//!
//! A `write` to a full pipe or socket that is woken returns what it has written so far. Alone, only
//! a handler or job control would wake it. So the thread is made to transfer the rest, and gets the sum.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::PtraceTarget;
use super::blocked::{Wait, copy_of_descriptor, terminal_limits};
use super::cpu::General;
use super::error::Result;
use super::memory::Memory;
use super::proc::Facts;
use super::registers::ERESTARTNOHAND;
use super::remote::has_own_filter;
use super::sys::{Tid, bit};
use super::task::Task;

/// Linux takes no more buffers in one call.
const MAX_BUFFERS: u64 = 1024;

/// The program's own call, with the count so far as its result.
#[derive(Clone, Copy)]
pub struct Transfer(General);

/// The call that goes on where `call` has ended: its number, buffer, length and flags.
fn rest(process: Tid, call: &General, memory: &Memory) -> Option<(i64, [u64; 3])> {
    let [first, second, third, fourth, ..] = call.call_arguments();
    let moved = u64::try_from(call.result()).ok().filter(|&moved| moved > 0)?;
    let word = |address: u64, offset: u64| memory.word(address.wrapping_add(offset)).ok();
    let in_buffers = |list: u64, count: u64| {
        let mut done = moved;
        for index in 0..count.min(MAX_BUFFERS) {
            let (start, length) = (word(list, 16 * index)?, word(list, 16 * index + 8)?);
            match done.checked_sub(length) {
                Some(beyond) => done = beyond,
                None => return Some((start.wrapping_add(done), length - done)),
            }
        }
        None
    };
    let plain = || Some((second.wrapping_add(moved), third.checked_sub(moved)?));
    let (number, (start, length), flags) = match call.call_number() {
        libc::SYS_write => (libc::SYS_write, plain()?, 0),
        libc::SYS_writev => (libc::SYS_write, in_buffers(second, third)?, 0),
        libc::SYS_sendto => (libc::SYS_sendto, plain()?, fourth),
        libc::SYS_sendmsg => {
            (libc::SYS_sendto, in_buffers(word(second, 16)?, word(second, 24)?)?, third)
        }
        libc::SYS_recvfrom if fourth as i32 & libc::MSG_WAITALL != 0 => {
            (libc::SYS_recvfrom, plain()?, fourth)
        }
        libc::SYS_read if moved < third.min(u8::MAX.into()) => {
            let (least, gap) = terminal_limits(&copy_of_descriptor(process, first as i32)?)?;
            // With a limit on the gap between two bytes, the read may have ended by itself.
            let length = least.min(third).checked_sub(moved).filter(|_| gap.is_zero())?;
            (libc::SYS_read, (second.wrapping_add(moved), length), 0)
        }
        _ => return None,
    };
    let may_end_early = flags as i32 & (libc::MSG_DONTWAIT | libc::MSG_PEEK | libc::MSG_OOB) != 0;
    (length > 0 && !may_end_early).then_some((number, [start, length, flags]))
}

/// For how long a transfer on this descriptor waits for all of its bytes, if it does.
fn patience(descriptor: OwnedFd, receives: bool) -> Option<Duration> {
    let is_blocking = fcntl(&descriptor, FcntlArg::F_GETFL).ok()? & libc::O_NONBLOCK == 0;
    let mut polled = [PollFd::new(descriptor.as_fd(), PollFlags::empty())];
    poll(&mut polled, PollTimeout::ZERO).ok()?;
    // What a peer has sent before it hung up can still be received.
    let harmless = if receives { PollFlags::POLLHUP } else { PollFlags::empty() };
    let is_broken = !harmless.contains(polled[0].revents()?);
    let file = File::from(descriptor);
    let kind = file.metadata().ok()?.file_type();
    let limit = if kind.is_socket() {
        let socket = Some(UnixStream::from(OwnedFd::from(file))).filter(is_stream)?;
        if receives { socket.read_timeout() } else { socket.write_timeout() }.ok()?
    } else {
        (kind.is_fifo() || std::io::IsTerminal::is_terminal(&file)).then_some(None)?
    };
    (is_blocking && !is_broken).then_some(limit.unwrap_or(Duration::MAX))
}

fn is_stream(socket: &UnixStream) -> bool {
    let (mut kind, mut size) = (0, size_of::<i32>() as libc::socklen_t);
    let place = (&raw mut kind).cast();
    // SAFETY: `place` points to as many bytes as `size` says, and both outlive the call.
    unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_TYPE, place, &mut size)
    };
    kind == libc::SOCK_STREAM
}

impl Task {
    /// Gives the thread the registers with which its own call would end now. Says whether more may follow.
    pub(super) fn sum_up_transfer(&mut self) -> bool {
        let Some(Transfer(mut call)) = self.transfer.take() else { return false };
        let has_run = self.registers.pc() == call.pc();
        let moved = self.registers.get().result().max(0) * i64::from(has_run);
        let was_woken =
            self.registers.may_restart() || self.registers.has_failed_with(libc::EINTR) || !has_run;
        call.set_result(call.result() + moved);
        *self.registers.edit() = call;
        moved > 0 || was_woken
    }
}

impl PtraceTarget {
    /// Of a thread that we have halted, or that has stopped for `signal`.
    pub(super) fn continue_transfer(&mut self, tid: Tid, signal: Option<i32>) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let call = *task.registers.get();
        let is_own_code =
            space.scratch.origin(call.pc()).is_none() && space.patches.stretch(call.pc()).is_none();
        let earlier = task.wait.take_if(|_| call.result() > 0).and_then(|wait| wait.deadline());
        let is_possible = is_own_code && task.registers.is_64_bit();
        let rest = is_possible.then(|| rest(task.process, &call, &space.memory)).flatten();
        let Some((number, [start, length, flags])) = rest else { return Ok(()) };
        let [descriptor, ..] = call.call_arguments();
        let limit = copy_of_descriptor(task.process, descriptor as i32)
            .and_then(|it| patience(it, number == libc::SYS_recvfrom));
        let Some(limit) = limit else { return Ok(()) };
        let deadline = earlier.or_else(|| self.timekeeper.asleep_since(tid).checked_add(limit));
        if signal.is_some_and(|signal| {
            Facts::of(tid).is_ok_and(|it| it.mask("SigCgt") & bit(signal) != 0)
        }) || deadline.is_some_and(|deadline| deadline <= Instant::now())
            || number != call.call_number() && has_own_filter(tid)?
        {
            return Ok(());
        }
        deadline.into_iter().for_each(|deadline| self.timekeeper.ring_by(deadline));
        let task = self.task(tid)?;
        task.wait = deadline.map(|deadline| Wait::of_transfer(&call, deadline));
        task.transfer = Some(Transfer(call));
        let next = task.registers.edit();
        next.set_call_number(number);
        next.set_result(-ERESTARTNOHAND);
        next.set_call_arguments([descriptor, start, length, flags, 0, 0]);
        Ok(())
    }
}
