//! Gives the arena back to a process whose address space is limited after it got pads.
//!
//! Only the first page stays, and each thread is pointed at that closed area, so it stops at every
//! probe. What it has counted, logged and left open is still in our own mapping.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::libc;

use super::super::error::{Result, unless_gone};
use super::super::memory::PAGE;
use super::super::remote::has_own_filter;
use super::super::space::Purpose;
use super::super::sys::Tid;
use super::super::task::StopKind;
use super::super::{PtraceTarget, wake};

/// With less address space, an arena could take what the program needs itself.
pub const AMPLE: u64 = 8 << 30;
const PERIOD: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Processes {
    watched: BTreeSet<Tid>,
    limited: Vec<Tid>,
}

/// Looks out for limits that are set from outside, or past the C library.
#[derive(Default)]
pub struct LimitWatch(Option<Arc<Mutex<Processes>>>);

fn lock(processes: &Mutex<Processes>) -> MutexGuard<'_, Processes> {
    processes.lock().unwrap_or_else(PoisonError::into_inner)
}

fn limit_of(process: Tid) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call sets nothing, and writes only `limit`.
    let result = unsafe { libc::prlimit(process, libc::RLIMIT_AS, std::ptr::null(), &mut limit) };
    (result == 0).then_some(limit.rlim_cur)
}

impl LimitWatch {
    pub fn watch(&mut self, process: Tid) {
        lock(self.0.get_or_insert_with(Self::start)).watched.insert(process);
    }

    fn start() -> Arc<Mutex<Processes>> {
        let processes = Arc::<Mutex<Processes>>::default();
        let own = Arc::downgrade(&processes);
        // Without this thread, only the limits that the C library sets are noticed.
        let _ = std::thread::Builder::new().spawn(move || {
            while own.upgrade().inspect(|processes| Self::look(processes)).is_some() {
                std::thread::sleep(PERIOD);
            }
        });
        processes
    }

    fn look(processes: &Mutex<Processes>) {
        let Processes { watched, limited } = &mut *lock(processes);
        watched.retain(|&process| {
            let limit = limit_of(process);
            limited.extend(limit.filter(|&limit| limit < AMPLE).map(|_| process));
            limit >= Some(AMPLE)
        });
        if !limited.is_empty() {
            wake::start_brief_child();
        }
    }
}

impl PtraceTarget {
    pub(super) fn hook_limits(&mut self, tid: Tid) -> Result<()> {
        let space = self.space_of(tid)?;
        let names = ["setrlimit", "setrlimit64", "prlimit", "prlimit64"];
        let purposes = [Purpose::OwnLimit, Purpose::OwnLimit, Purpose::AnyLimit, Purpose::AnyLimit];
        for (address, purpose) in space.loader.runtime_symbols(names).into_iter().zip(purposes) {
            // Without a hook, the limit is noticed a moment later.
            let _ = address.map(|address| space.arm(address, purpose));
        }
        Ok(())
    }

    /// At the entry of `setrlimit(resource, new)`, or if it `names_process`, of `prlimit`.
    pub(in super::super) fn on_set_limit(&mut self, tid: Tid, names_process: bool) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        let [first, second, third] = task.registers.get().arguments();
        let [whose, resource, new] =
            if names_process { [first, second, third] } else { [0, first, second] };
        if u64::from(resource as u32) == libc::RLIMIT_AS as u64
            && space.memory.word(new).is_ok_and(|limit| limit < AMPLE)
        {
            unless_gone(self.shrink_arena(if whose as Tid == 0 { tid } else { whose as Tid }))?;
        }
        Ok(())
    }

    /// Acts on what the watch has found, and says whether there was anything.
    pub(super) fn heed_limits(&mut self) -> Result<bool> {
        let Some(processes) = &self.limits.0 else { return Ok(false) };
        let limited = std::mem::take(&mut lock(processes).limited);
        limited.iter().try_for_each(|&process| unless_gone(self.shrink_arena(process)))?;
        Ok(!limited.is_empty())
    }

    fn shrink_arena(&mut self, member: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(member)?;
        if space.patches.arena.is_none() || space.patches.closed || space.patches.is_shrunk {
            return Ok(());
        }
        let id = task.space;
        self.halt(Some(id))?;
        let Some(space) = self.spaces.get_mut(&id) else { return Ok(()) };
        space.patches.is_shrunk = true;
        let rest = space.patches.arena.as_ref().map(|it| (it.address + PAGE, it.size() - PAGE));
        self.give_areas(id)?;
        let usable = self.tasks_where(|task| {
            task.space == id && task.state.is_stopped() && task.stop != StopKind::Vfork
        });
        if let Some((&tid, (start, size))) = usable.first().zip(rest)
            && !has_own_filter(tid)?
        {
            self.remote_syscall(tid, libc::SYS_munmap, [start, size, 0, 0, 0, 0])?;
        }
        self.release_halted()
    }
}
