//! Lets a process that we attached to survive our sudden death.
//!
//! A thread that meets a breakpoint without a tracer gets a SIGTRAP, which is fatal. So the process
//! has a handler of ours for it, which never runs while we live. It restores the code and moves the
//! thread back. Two more things keep every moment safe:
//!
//! - A trap is left with the kernel until the thread's registers are right without it (`news`).
//! - A system call of ours runs in code that also undoes it (`remote`).
//!
//! A thread that blocks SIGTRAP is beyond help: Linux drops the handler when it meets a breakpoint.

pub mod code;

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use nix::libc;

use self::code::{CHUNKS, HANDLER, MAGIC, OWN_ACTION, PAGES, RESTORER, SIZE};
use super::PtraceTarget;
use super::error::Result;
use super::memory::{Memory, page_size};
use super::proc::{self, Facts};
use super::remote::has_own_filter;
use super::sigtrap::{self, DEFAULT, KernelAction, TRAP, TrapAction};
use super::sys::{self, SignalInfo, Tid};
use super::task::{Awaited, State, StopKind, Task};

const SA_RESTORER: u64 = 0x0400_0000;
/// In the list of pages, one that was unmapped. It is no page's address, so the kernel refuses it.
const FORGOTTEN: u64 = 1;
const MOST_JOINED: usize = 16;
/// How often we look whether Linux has dropped the handler, and the most often that we put it back.
const INSPECTION: Duration = Duration::from_millis(50);

/// The handler and its lists in one address space.
#[derive(Clone)]
pub struct Rescue {
    pub address: u64,
    pages: Vec<u64>,
    /// The pages that were considered for that list.
    seen: BTreeSet<u64>,
    chunks: Vec<u64>,
}

impl Rescue {
    /// Whether this is the first time that the page is about to be changed.
    pub fn is_new(&mut self, page: u64) -> bool {
        self.seen.insert(page)
    }

    pub fn add_page(&mut self, page: u64, memory: &Memory) {
        append(&mut self.pages, page, self.address + PAGES..self.address + SIZE, memory);
    }

    pub fn add_chunk(&mut self, chunk: u64, memory: &Memory) {
        append(
            &mut self.chunks,
            chunk,
            self.address + CHUNKS.start..self.address + CHUNKS.end,
            memory,
        );
    }

    /// Leaves alone what was unmapped.
    pub fn forget(&mut self, range: &Range<u64>, memory: &Memory) {
        self.seen.retain(|page| !range.contains(page));
        self.pages.iter_mut().filter(|it| range.contains(it)).for_each(|it| *it = FORGOTTEN);
        self.write_lists(memory);
    }

    pub fn write_lists(&self, memory: &Memory) {
        write(memory, self.address + PAGES, &self.pages);
        write(memory, self.address + CHUNKS.start, &self.chunks);
    }
}

fn append(list: &mut Vec<u64>, word: u64, room: Range<u64>, memory: &Memory) {
    let place = room.start + 8 * list.len() as u64;
    // The last word stays zero.
    if place + 8 < room.end {
        write(memory, place, &[word]);
        list.push(word);
    }
}

fn write(memory: &Memory, address: u64, words: &[u64]) {
    let bytes: Vec<_> = words.iter().copied().flat_map(u64::to_le_bytes).collect();
    // This memory is ours, so only the end of the process can make that fail.
    let _ = memory.patch(address, &bytes);
}

/// Where the handler stands in one process.
#[derive(Clone, Copy, Default)]
pub struct Installation {
    /// The action of the program's that it has displaced, if it has.
    displaced: Option<KernelAction>,
    /// When it was last known to be in force.
    confirmed: Option<Instant>,
    installed: Option<Instant>,
}

impl Installation {
    pub fn displaces(self) -> bool {
        self.displaced.is_some()
    }

    /// That of a child, which was copied at a moment that we do not know.
    pub fn inherited(self) -> Self {
        Self { confirmed: None, ..self }
    }
}

impl PtraceTarget {
    /// Maps the handler and installs it. To be called before a space gets its first breakpoint.
    pub(super) fn prepare_rescue(&mut self, tid: Tid) -> Result<()> {
        if self.launched || has_own_filter(tid)? {
            return Ok(());
        }
        self.finish_earlier_rescue(tid)?;
        let protection = (libc::PROT_READ | libc::PROT_EXEC) as u64;
        let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u64;
        let mapped =
            self.succeed(tid, libc::SYS_mmap, [0, SIZE, protection, flags, u64::MAX, 0])?;
        let Some(address) = mapped else { return Ok(()) };
        let space = self.space_of(tid)?;
        let (pages, seen, chunks) = Default::default();
        space.rescue = Some(Rescue { address, pages, seen, chunks });
        if space.memory.patch(address, &code::handler()).is_err() {
            return self.unmap_rescue(tid);
        }
        write(&space.memory, address + code::PAGE_SIZE, &[page_size()]);
        self.install_rescue(tid)
    }

    /// A tracer that was killed may have left pads, and breakpoints that nothing has run into yet.
    fn finish_earlier_rescue(&mut self, tid: Tid) -> Result<()> {
        let mappings = proc::visible_mappings(tid)?.unwrap_or_default().into_iter();
        let anonymous = mappings.filter(|it| it.executable && it.name.as_os_str().is_empty());
        // Linux joins neighbouring mappings of ours, which all have the same size.
        let starts = anonymous.flat_map(|it| it.range.step_by(SIZE as usize).take(MOST_JOINED));
        for start in starts {
            let (memory, mut magic) = (&self.space_of(tid)?.memory, [0; MAGIC.len()]);
            if memory.read(start, &mut magic).is_err() || magic != MAGIC {
                continue;
            }
            let word = |offset| memory.word(start + offset).unwrap_or(0);
            let own = [0, 8, 16, 24].map(|offset| word(OWN_ACTION + offset));
            let pages = (PAGES..SIZE).step_by(8).map(word).take_while(|&it| it != 0);
            for page in pages.collect::<Vec<_>>() {
                self.discard(tid, page..page + page_size())?;
            }
            self.discard(tid, start + PAGES..start + SIZE)?;
            let now = self.exchange_action(tid, libc::SIGTRAP, None)?;
            if now.is_some_and(|[handler, ..]| handler == start + HANDLER) {
                self.exchange_action(tid, libc::SIGTRAP, Some(own))?;
                self.process_of(tid)?.trap_action = TrapAction::new(own[0], own[1]);
            }
        }
        Ok(())
    }

    fn discard(&mut self, tid: Tid, pages: Range<u64>) -> Result<()> {
        let arguments = [pages.start, pages.end - pages.start, libc::MADV_DONTNEED as u64, 0, 0, 0];
        self.succeed(tid, libc::SYS_madvise, arguments).map(drop)
    }

    fn install_rescue(&mut self, tid: Tid) -> Result<()> {
        let (installation, now) = (&mut self.process_of(tid)?.rescue, Some(Instant::now()));
        (installation.confirmed, installation.installed) = (now, now);
        let Some(address) = self.space_of(tid)?.rescue.as_ref().map(|it| it.address) else {
            return Ok(());
        };
        if has_own_filter(tid)? {
            return Ok(());
        }
        let Some(own) = self.own_action(tid)? else { return Ok(()) };
        write(&self.space_of(tid)?.memory, address + OWN_ACTION, &own);
        self.process_of(tid)?.rescue.displaced = Some(own);
        // The program's handler is run in our frame, so that is made as it would like.
        let [handler, flags, _, mask] = own;
        let kept = if handler == DEFAULT { u64::MAX } else { flags };
        let kept = kept & (libc::SA_ONSTACK | libc::SA_RESTART) as u64;
        let flags = kept | (libc::SA_SIGINFO | libc::SA_NODEFER) as u64 | SA_RESTORER;
        let ours = [address + HANDLER, flags, address + RESTORER, mask & !TRAP];
        self.exchange_action(tid, libc::SIGTRAP, Some(ours)).map(drop)
    }

    /// The action for SIGTRAP that the process would have without us.
    fn own_action(&mut self, tid: Tid) -> Result<Option<KernelAction>> {
        let Some(now) = self.exchange_action(tid, libc::SIGTRAP, None)? else { return Ok(None) };
        let ours = self.space_of(tid)?.rescue.as_ref().map(|it| it.address + HANDLER);
        let process = self.process_of(tid)?;
        if now[0] != DEFAULT && Some(now[0]) != ours {
            process.trap_action = TrapAction::new(now[0], now[1]);
            return Ok(Some(now));
        }
        let [_, flags, restorer, mask] = process.rescue.displaced.unwrap_or(now);
        Ok(Some([process.trap_action.handler, flags, restorer, mask]))
    }

    /// Gives the program its own action back, until a thread next goes on. Says whether it lacked it.
    pub(super) fn withdraw_rescue(&mut self, tid: Tid) -> Result<bool> {
        if !self.process_of(tid)?.rescue.displaces() {
            return Ok(false);
        }
        if let Some(own) = self.own_action(tid)? {
            self.exchange_action(tid, libc::SIGTRAP, Some(own))?;
            self.process_of(tid)?.rescue = Installation::default();
        }
        Ok(true)
    }

    pub(super) fn unmap_rescue(&mut self, tid: Tid) -> Result<()> {
        let id = self.task(tid)?.space;
        let sharers = self.tasks.values().filter(|it| it.space == id && it.state != State::Exiting);
        let mut processes = sharers.filter_map(|task| self.processes.get(&task.process));
        // Where the handler could not be withdrawn its code must stay, but it has nothing to restore.
        if processes.any(|process| process.rescue.displaces()) || has_own_filter(tid)? {
            let space = self.space_of(tid)?;
            space.rescue.iter_mut().for_each(|it| it.forget(&(0..u64::MAX), &space.memory));
            return Ok(());
        }
        let Some(rescue) = self.space_of(tid)?.rescue.take() else { return Ok(()) };
        self.succeed(tid, libc::SYS_munmap, [rescue.address, SIZE, 0, 0, 0, 0]).map(drop)
    }

    /// Readies a thread that is about to run on for the case that we die meanwhile.
    pub(super) fn prepare_for_rescue(&mut self, tid: Tid) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        // A signal on its way must find the program's own action.
        let is_busy = !task.signals.is_empty() || task.stop == StopKind::Vfork;
        if space.rescue.is_none() || space.ignored || is_busy {
            return Ok(());
        }
        let process = task.process;
        let is_lost = match self.process_of(tid)?.rescue.confirmed {
            Some(time) if time.elapsed() < INSPECTION => return Ok(()),
            Some(_) => Facts::of(tid)?.mask("SigCgt") & TRAP == 0,
            None => true,
        };
        let sets_action =
            |it: &Task| it.process == process && it.awaited == Some(Awaited::Sigaction);
        if !is_lost {
            self.process_of(tid)?.rescue.confirmed = Some(Instant::now());
        } else if !self.tasks.values().any(sets_action) {
            self.install_rescue(tid)?;
        }
        Ok(())
    }

    /// Deals with what a trap of ours has done to a thread, which it left at `pc`.
    pub(super) fn mend_after_trap(&mut self, tid: Tid, info: &SignalInfo, pc: u64) -> Result<()> {
        let (task, space) = self.task_and_space(tid)?;
        if space.rescue.is_some() {
            sys::set_signal_info(tid, &info.marked(code::MARK, pc))?;
        }
        if sigtrap::mend_mask(tid, task.mask, libc::SIGTRAP)? {
            let installation = &mut self.process_of(tid)?.rescue;
            let may_install = installation.installed.is_none_or(|it| it.elapsed() >= INSPECTION);
            installation.confirmed.take_if(|_| may_install);
        }
        Ok(())
    }
}
