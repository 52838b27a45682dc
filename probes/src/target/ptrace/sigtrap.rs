//! Hides what a breakpoint does to the program's own use of SIGTRAP.
//!
//! If a thread blocks SIGTRAP or the process ignores it, the kernel unblocks it and resets its
//! action before it tells us of a breakpoint, and keeps no record. So we follow both through the C
//! library. The mask is put back at each hit, and the action before anything can depend on it.

use nix::libc;

use super::PtraceTarget;
use super::cpu::ABI;
use super::error::Result;
use super::proc::Facts;
use super::remote::has_own_filter;
use super::space::Purpose;
use super::sys::{self, SignalInfo, Tid, bit};
use super::task::Awaited;

pub const TRAP: u64 = bit(libc::SIGTRAP);
const MEMORY_FAULTS: [i32; 2] = [libc::SIGSEGV, libc::SIGBUS];
pub const DEFAULT: u64 = 0;
const IGNORE: u64 = 1;
/// The kernel or the C library takes these out of any mask.
const UNBLOCKABLE: u64 = bit(libc::SIGKILL) | bit(libc::SIGSTOP) | bit(32) | bit(33) | bit(34);
/// Where `sa_flags` is in the C library's `struct sigaction`.
const FLAGS_OFFSET: u64 = 136;
/// How many changes of mask we stop for in a program that gives SIGTRAP no special treatment.
const PATIENCE: u32 = 500;

/// The kernel's `struct sigaction`: handler, flags, restorer and mask.
pub type KernelAction = [u64; 4];

/// What the program wants done on SIGTRAP, or on a memory fault.
#[derive(Clone, Copy, Default)]
pub struct TrapAction {
    pub handler: u64,
    only_once: bool,
}

impl TrapAction {
    pub fn after_exec(self) -> Self {
        Self { handler: if self.handler == IGNORE { IGNORE } else { DEFAULT }, only_once: false }
    }

    pub fn new(handler: u64, flags: u64) -> Self {
        Self { handler, only_once: flags & u64::from(libc::SA_RESETHAND as u32) != 0 }
    }
}

/// How we follow the signal masks of a space.
#[derive(Clone, Default)]
pub struct MaskWatch {
    /// Whether the loaded modules have been searched for the C library's functions.
    pub searched: bool,
    changes: u32,
    /// Whether a mask was seen in which SIGTRAP does not go with the majority.
    singles_out_trap: bool,
}

impl MaskWatch {
    pub fn note(&mut self, mask: u64) {
        self.singles_out_trap |= (mask & TRAP != 0) != is_broad(mask);
    }
}

fn is_broad(mask: u64) -> bool {
    mask.count_ones() >= 24
}

/// Whether `signal` was blocked, given the rest of the mask `now` and the one that we last knew.
/// The mask also grows, unseen, while a handler runs or the C library blocks everything.
fn was_blocked(known: u64, now: u64, signal: u64) -> bool {
    let still_holds =
        known & !now & !(signal | UNBLOCKABLE) == 0 && is_broad(known) == is_broad(now);
    if still_holds { known & signal != 0 } else { is_broad(now) }
}

/// Blocks a signal again that an instruction of ours has raised, if it was blocked before. Says whether it was.
pub fn mend_mask(tid: Tid, known: u64, signal: i32) -> Result<bool> {
    let now = sys::signal_mask(tid)?;
    let blocked = was_blocked(known, now, bit(signal));
    if blocked {
        sys::set_signal_mask(tid, now | bit(signal))?;
    }
    Ok(blocked)
}

impl PtraceTarget {
    /// Starts to follow the program's forks and its changes to SIGTRAP, as soon as it has a C library.
    pub(super) fn hook_c_library(&mut self, tid: Tid) -> Result<()> {
        let space = self.space_of(tid)?;
        if space.ignored || std::mem::replace(&mut space.mask_watch.searched, true) {
            return Ok(());
        }
        if std::mem::take(&mut space.was_ignored) {
            self.learn_trap_action(tid)?;
        }
        let space = self.space_of(tid)?;
        let [inner_fork, fork, inner_action, action, thread_mask, process_mask] =
            space.loader.runtime_symbols([
                "_Fork",
                "fork",
                "__libc_sigaction",
                "sigaction",
                "pthread_sigmask",
                "sigprocmask",
            ]);
        let hooks = [
            (inner_fork.or(fork), Purpose::Fork),
            (inner_action.or(action), Purpose::SignalAction),
            (thread_mask, Purpose::SignalMask),
            (process_mask, Purpose::SignalMask),
        ];
        for (address, purpose) in hooks {
            // Without a hook we fall back on the look of a mask.
            let _ = address.map(|address| space.arm(address, purpose));
        }
        self.hook_leak_checks(tid).map(drop)
    }

    pub(super) fn note_signal_masks(&mut self, process: Tid) -> Result<()> {
        for tid in self.tasks_where(|task| task.process == process && task.state.is_stopped()) {
            let (task, space) = self.task_and_space(tid)?;
            task.mask = sys::signal_mask(tid).unwrap_or_default();
            space.mask_watch.note(task.mask);
        }
        Ok(())
    }

    /// At the entry of `sigprocmask(how, set, old)`.
    pub(super) fn on_sigmask(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let [how, set] = task.registers.get().arguments();
        let now = sys::signal_mask(tid)?;
        task.mask = match (how as i32, space.memory.word(set)) {
            (libc::SIG_BLOCK, Ok(set)) => now | set,
            (libc::SIG_UNBLOCK, Ok(set)) => now & !set,
            (libc::SIG_SETMASK, Ok(set)) => set,
            _ => now,
        };
        let watch = &mut space.mask_watch;
        watch.note(task.mask);
        watch.changes = watch.changes.saturating_add(1);
        if watch.changes > PATIENCE && !watch.singles_out_trap {
            space.disarm_every(Purpose::SignalMask)?;
        }
        Ok(())
    }

    /// At the entry of `sigaction(signal, new, old)`.
    pub(super) fn on_sigaction(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let [signal, new] = task.registers.get().arguments();
        let handler = space.memory.word(new);
        let flags = space.memory.word(new.wrapping_add(FLAGS_OFFSET));
        let action = match signal as i32 {
            libc::SIGTRAP => {
                if space.rescue.is_some() {
                    task.awaited = Some(Awaited::Sigaction);
                }
                self.restore_trap_action(tid)?;
                Some(&mut self.process_of(tid)?.trap_action)
            }
            signal => self.fault_action(tid, signal)?,
        };
        if let (Some(action), Ok(handler), Ok(flags)) = (action, handler, flags) {
            *action = TrapAction::new(handler, flags);
        }
        Ok(())
    }

    fn fault_action(&mut self, tid: Tid, signal: i32) -> Result<Option<&mut TrapAction>> {
        let mut actions = self.process_of(tid)?.fault_actions.iter_mut().zip(MEMORY_FAULTS);
        Ok(actions.find(|(_, own)| *own == signal).map(|(action, _)| action))
    }

    /// The program's handler of `signal` is about to run.
    pub(super) fn note_delivery(&mut self, tid: Tid, signal: i32) -> Result<()> {
        if let Some(action) = self.fault_action(tid, signal)?.filter(|action| action.only_once) {
            *action = TrapAction::default();
        }
        Ok(())
    }

    /// Whether a fault in a pad would take away a handler that another thread may need at once.
    pub(super) fn must_not_fault(&mut self, tid: Tid) -> Result<bool> {
        let (mask, actions) = (self.task(tid)?.mask, self.process_of(tid)?.fault_actions);
        let mut actions = actions.iter().zip(MEMORY_FAULTS);
        Ok(actions.any(|(action, signal)| action.handler > IGNORE && mask & bit(signal) != 0))
    }

    /// Takes the action that the kernel has as the program's wish, unless it is the default.
    pub(super) fn learn_trap_action(&mut self, tid: Tid) -> Result<()> {
        let facts = Facts::of(tid)?;
        if facts.mask("SigIgn") & TRAP != 0 {
            self.process_of(tid)?.trap_action = TrapAction::new(IGNORE, 0);
        } else if facts.mask("SigCgt") & TRAP != 0
            && !has_own_filter(tid)?
            && let Some([handler, flags, ..]) = self.exchange_action(tid, libc::SIGTRAP, None)?
        {
            self.process_of(tid)?.trap_action = TrapAction::new(handler, flags);
        }
        Ok(())
    }

    /// Puts the program's action back, if a breakpoint has reset it and no sandbox may object.
    pub(super) fn mend_trap_action(&mut self, tid: Tid) -> Result<()> {
        let process = self.process_of(tid)?;
        let is_default = process.trap_action.handler == DEFAULT && !process.rescue.displaces();
        if is_default || has_own_filter(tid)? { Ok(()) } else { self.restore_trap_action(tid) }
    }

    /// Heeds no sandbox: for when the program is about to make the same call, or would die without.
    fn restore_trap_action(&mut self, tid: Tid) -> Result<()> {
        let wanted = self.process_of(tid)?.trap_action.handler;
        if self.withdraw_rescue(tid)? {
            Ok(())
        } else {
            self.restore_handler(tid, libc::SIGTRAP, wanted)
        }
    }

    /// Looks up the handlers that a fault in a pad may reset, just as a breakpoint does SIGTRAP's.
    pub(super) fn learn_fault_handlers(&mut self, tid: Tid) -> Result<()> {
        for (index, signal) in MEMORY_FAULTS.into_iter().enumerate() {
            if let Some([handler, flags, ..]) = self.exchange_action(tid, signal, None)? {
                self.process_of(tid)?.fault_actions[index] = TrapAction::new(handler, flags);
            }
        }
        Ok(())
    }

    /// Undoes what a fault in a pad has done to the action of `signal`.
    pub(super) fn mend_fault_handler(
        &mut self,
        tid: Tid,
        signal: i32,
        blocked: bool,
    ) -> Result<()> {
        let wanted = self.fault_action(tid, signal)?.map_or(DEFAULT, |action| action.handler);
        // Only the lost handler shows that the signal was blocked for the time of some handler.
        if !blocked && wanted > IGNORE && Facts::of(tid)?.mask("SigCgt") & bit(signal) == 0 {
            sys::set_signal_mask(tid, sys::signal_mask(tid)? | bit(signal))?;
        }
        self.restore_handler(tid, signal, wanted)
    }

    fn restore_handler(&mut self, tid: Tid, signal: i32, wanted: u64) -> Result<()> {
        if wanted == DEFAULT {
            return Ok(());
        }
        let facts = Facts::of(tid)?;
        if (facts.mask("SigIgn") | facts.mask("SigCgt")) & bit(signal) == 0
            && let Some([_, flags, restorer, mask]) = self.exchange_action(tid, signal, None)?
        {
            self.exchange_action(tid, signal, Some([wanted, flags, restorer, mask]))?;
        }
        Ok(())
    }

    /// Readies the process for a SIGTRAP of its own, and says whether that is to be delivered.
    /// Other threads may be left halted, so that none resets the handler before it has started.
    pub(super) fn admit_trap(&mut self, tid: Tid, info: &SignalInfo) -> Result<bool> {
        let action = self.process_of(tid)?.trap_action;
        let task = self.task(tid)?;
        let (space, known) = (task.space, task.mask);
        // The program's own breakpoint is fatal where SIGTRAP is blocked or ignored.
        if info.is_fault() && was_blocked(known, sys::signal_mask(tid)?, TRAP) {
            return Ok(true);
        }
        match action.handler {
            DEFAULT => return self.withdraw_rescue(tid).map(|_| true),
            IGNORE => return Ok(info.is_fault()),
            _ => {}
        }
        self.halt(Some(space))?;
        self.restore_trap_action(tid)?;
        if action.only_once {
            self.process_of(tid)?.trap_action = TrapAction::default();
        }
        Ok(true)
    }

    /// Calls `rt_sigaction` in the target, and gives the old action.
    pub(super) fn exchange_action(
        &mut self,
        tid: Tid,
        signal: i32,
        new: Option<KernelAction>,
    ) -> Result<Option<KernelAction>> {
        let (task, space) = self.task_and_space(tid)?;
        // Below a fibre's small stack there may be anything, so the bytes are only borrowed.
        let place = task.registers.get().sp().wrapping_sub(ABI.red_zone + 32);
        let (mut borrowed, bytes) = ([0; 32], new.unwrap_or_default().map(u64::to_le_bytes));
        let memory = &space.memory;
        if memory.read(place, &mut borrowed).and(memory.write(place, bytes.as_flattened())).is_err()
        {
            return Ok(None);
        }
        let arguments = [signal as u64, new.map_or(0, |_| place), place, 8, 0, 0];
        let result = self.remote_syscall(tid, libc::SYS_rt_sigaction, arguments)?;
        let (mut old, memory) = ([[0; 8]; 4], &self.space_of(tid)?.memory);
        let read = memory.read(place, old.as_flattened_mut()).and(memory.write(place, &borrowed));
        Ok((result == Some(0) && read.is_ok()).then(|| old.map(u64::from_le_bytes)))
    }
}
