//! One address space, and the breakpoints in it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::cpu::{ARCHITECTURE, LINUX};
use super::error::{PtraceError, Result};
use super::instruction::{self, Displaced};
use super::loader::Loader;
use super::memory::{Memory, page_size};
use super::pads::Patches;
use super::proc;
use super::rescue::Rescue;
use super::scratch::Scratch;
use super::signals::HandlerFrame;
use super::sigtrap::MaskWatch;
use super::sys::Tid;
use super::watchpoints::Watched;
use crate::address::Address;
use crate::isa::{self, Code, Isa};
use crate::machine::ReadError;
use crate::target::TargetError;

/// What a breakpoint is for. One can serve several purposes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Our caller asked for it.
    Probe,
    /// The loader tells of a change.
    Loader,
    /// The program sets a signal's action.
    SignalAction,
    /// The program sets its signal mask.
    SignalMask,
    /// A program with pads calls `setrlimit`.
    OwnLimit,
    /// It calls `prlimit`.
    AnyLimit,
    /// The program forks.
    Fork,
    /// A program that checks itself for leaks calls `exit`.
    Exit,
    /// It asks for such a check.
    LeakCheck,
    /// A signal handler returns.
    HandlerReturn,
    /// A function that we called must not get past here.
    CutOff,
    /// The instruction has moved into a pad.
    Moved,
    /// It has moved into a pad that checks a probe before it.
    Checked,
    /// A thread will come back to a moved instruction whose probe has been dealt with.
    Revisit,
}

const OF_PADS: u16 = 1 << Purpose::Moved as u8 | 1 << Purpose::Checked as u8;

/// A place that has or had a breakpoint. It is remembered, since a thread may have run into the
/// breakpoint just before it was cleared.
#[derive(Clone)]
pub struct Site {
    pub instruction: Displaced,
    /// Where its copy is.
    pub slot: Option<u64>,
    purposes: u16,
    /// The space's version when the site was last written to.
    version: u64,
}

impl Site {
    pub fn is_armed(&self) -> bool {
        self.purposes != 0
    }

    pub fn serves(&self, purpose: Purpose) -> bool {
        self.purposes & 1 << purpose as u8 != 0
    }

    pub fn is_only_moved(&self) -> bool {
        self.purposes & !OF_PADS == 0
    }

    /// The program's bytes that a breakpoint replaces.
    fn original(&self) -> &[u8] {
        &self.instruction.bytes()[..LINUX.breakpoint.len()]
    }
}

pub struct Space {
    pub memory: Memory,
    pub sites: BTreeMap<u64, Site>,
    pub scratch: Scratch,
    /// Where the stack begins on which we call functions.
    pub call_stack: Option<u64>,
    pub patches: Patches,
    pub rescue: Option<Rescue>,
    pub loader: Loader,
    pub watched: Watched,
    pub handler_frames: Vec<HandlerFrame>,
    pub mask_watch: MaskWatch,
    /// Counts our changes to the code.
    pub version: u64,
    /// How many threads run in it.
    pub population: usize,
    /// Whether a stop has named it.
    pub announced: bool,
    pub ignored: bool,
    /// Whether it was ignored before, and so has not had its signals followed.
    pub was_ignored: bool,
    /// Whether calls also push to a shadow stack, once that was looked up.
    pub shadow_stack: Option<bool>,
}

impl Space {
    pub fn new(tid: Tid) -> Self {
        Self {
            memory: Memory::open(tid),
            sites: BTreeMap::new(),
            scratch: Scratch::default(),
            call_stack: None,
            patches: Patches::default(),
            rescue: None,
            loader: Loader::default(),
            watched: Watched::default(),
            handler_frames: Vec::new(),
            mask_watch: MaskWatch::default(),
            version: 0,
            population: 0,
            announced: false,
            ignored: false,
            was_ignored: false,
            shadow_stack: None,
        }
    }

    /// The space of `child`, which the kernel copied from this one at some time after `version`.
    pub fn fork(&self, child: Tid, version: u64) -> Self {
        let mut copy = Self {
            sites: self.sites.clone(),
            scratch: self.scratch.clone(),
            patches: self.patches.clone(),
            rescue: self.rescue.clone(),
            loader: self.loader.clone(),
            handler_frames: self.handler_frames.clone(),
            mask_watch: self.mask_watch.clone(),
            version: self.version,
            was_ignored: self.was_ignored,
            ..Self::new(child)
        };
        copy.call_stack = self.call_stack.filter(|&start| copy.memory.byte(start).is_some());
        if version != self.version {
            copy.scratch.keep_mapped(&copy.memory);
            copy.rescue.iter().for_each(|rescue| rescue.write_lists(&copy.memory));
            for (&address, site) in copy.sites.iter_mut().filter(|(_, it)| it.version > version) {
                site.slot = None;
                // The child lacks a library that another thread has loaded since.
                let _ = rewrite(&copy.memory, address, site);
            }
            for (&address, _) in copy.sites.iter().filter(|(_, it)| it.version > version) {
                let _ = copy.patches.follow(address, &copy.sites, &copy.memory);
            }
        }
        copy
    }

    /// Reads the memory as it would be without breakpoints.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.memory.read(address, buffer)?;
        self.hide_breakpoints(address, buffer);
        Ok(())
    }

    /// Reads as much code as is mapped, as it would be without breakpoints, and says how much that was.
    pub fn peek(&self, address: u64, buffer: &mut [u8]) -> usize {
        let length = self.memory.peek(address, buffer);
        self.hide_breakpoints(address, buffer);
        length
    }

    /// Asks the instruction set about the code.
    pub fn ask_isa<T>(&self, ask: impl FnOnce(&dyn Isa, &mut Code<'_>) -> Option<T>) -> Option<T> {
        ask(isa::of(ARCHITECTURE)?, &mut |at, bytes| self.peek(at, bytes) == bytes.len())
    }

    /// Has a page restored if we die, unless its file could not do that: the program may have changed it.
    fn prepare_rescue_of(&mut self, page: u64) {
        if !self.rescue.as_mut().is_some_and(|rescue| rescue.is_new(page)) {
            return;
        }
        let in_file = self.loader.modules.iter().find_map(|image| image.code_in_file(page));
        let is_as_in_file = in_file.is_some_and(|(start, bytes)| {
            let mut now = vec![0; bytes.len()];
            self.peek(start, &mut now) == now.len() && now == bytes
        });
        // On AArch64, signal handlers return through the kernel's own code, which no program changes.
        let is_of_kernel = |tid| {
            let mappings = proc::mappings(tid).unwrap_or_default();
            proc::mapping_at(&mappings, page).is_some_and(|it| it.name.as_os_str() == "[vdso]")
        };
        if let Some(rescue) = self
            .rescue
            .as_mut()
            .filter(|_| is_as_in_file || self.memory.member.is_some_and(is_of_kernel))
        {
            rescue.add_page(page, &self.memory);
        }
    }

    fn hide_breakpoints(&self, start: u64, buffer: &mut [u8]) {
        let end = start.saturating_add(buffer.len() as u64);
        self.patches.hide_doors(start, buffer);
        let first = start.saturating_sub(LINUX.breakpoint.len() as u64 - 1);
        for (&address, site) in self.sites.range(first..end).filter(|(_, site)| site.is_armed()) {
            for (at, &original) in (address..).zip(site.original()) {
                if let Some(byte) = buffer.get_mut(at.wrapping_sub(start) as usize) {
                    *byte = original;
                }
            }
        }
    }

    pub fn armed_site(&self, address: u64) -> Option<&Site> {
        self.sites.get(&address).filter(|site| site.is_armed())
    }

    pub fn arm(&mut self, address: u64, purpose: Purpose) -> Result<(), TargetError> {
        let refusal = |reason: &str| TargetError::Breakpoint {
            address: Address(address),
            reason: reason.to_owned(),
        };
        if !self.sites.contains_key(&address) {
            if !self.is_code(address) {
                return Err(refusal("no code is mapped there"));
            }
            let mut code = [0; instruction::LONGEST];
            let length = self.peek(address, &mut code);
            if length == 0 {
                return Err(ReadError::Gone.into());
            }
            if let Some(obstacle) =
                self.ask_isa(|isa, code| isa.obstacle_to_breakpoint(code, address))
            {
                return Err(refusal(obstacle));
            }
            self.prepare_rescue_of(address - address % page_size());
            let instruction = Displaced::decode(address, &code[..length])
                .ok_or_else(|| refusal("no known instruction starts there"))?;
            self.sites.insert(address, Site { instruction, slot: None, purposes: 0, version: 0 });
        }
        self.change(address, |purposes| purposes | 1 << purpose as u8).map_err(
            |error| match error {
                ReadError::Gone => error.into(),
                _ => refusal("the system does not let the code be changed"),
            },
        )
    }

    pub fn disarm(&mut self, address: u64, purpose: Purpose) -> Result<()> {
        self.change(address, |purposes| purposes & !(1 << purpose as u8)).or_else(unrestored)
    }

    /// Clears every breakpoint that serves `purpose`, as far as that purpose goes.
    pub fn disarm_every(&mut self, purpose: Purpose) -> Result<()> {
        let serving = self.sites.iter().filter(|(_, site)| site.serves(purpose));
        let addresses: Vec<_> = serving.map(|(&address, _)| address).collect();
        addresses.into_iter().try_for_each(|address| self.disarm(address, purpose))
    }

    pub fn disarm_all(&mut self) -> Result<()> {
        let addresses: Vec<_> = self.sites.keys().copied().collect();
        let mut outcome = Ok(());
        while let Some(&function) = self.patches.pads.keys().next() {
            outcome = outcome.and(self.remove_pad(function));
        }
        for address in addresses {
            outcome = outcome.and(self.change(address, |_| 0).or_else(unrestored));
        }
        outcome
    }

    /// Puts back the instructions that a function's pad has moved. No thread may be running.
    pub fn remove_pad(&mut self, function: u64) -> Result<()> {
        let Some(pad) = self.patches.pads.remove(&function) else { return Ok(()) };
        let mut outcome = Ok(());
        for &address in &pad.moved {
            outcome = outcome.and(self.patches.remove_door(address, &self.memory));
        }
        for address in pad.moved {
            self.patches.moved.remove(&address);
            outcome = outcome.and(self.change(address, |purposes| purposes & !OF_PADS));
        }
        outcome.or_else(unrestored)
    }

    fn change(&mut self, address: u64, to: impl Fn(u16) -> u16) -> Result<(), ReadError> {
        let Some(site) = self.sites.get_mut(&address) else { return Ok(()) };
        let (before, was_armed) = (site.purposes, site.is_armed());
        site.purposes = to(before);
        let is_armed = site.is_armed();
        if site.purposes == before || is_armed == was_armed && self.patches.pads.is_empty() {
            return Ok(());
        }
        self.version += 1;
        site.version = self.version;
        // A door must be shut for as long as a byte that it borrows is changed.
        let follow = || self.patches.follow(address, &self.sites, &self.memory);
        let write = || rewrite(&self.memory, address, &self.sites[&address]);
        let outcome = match (was_armed, is_armed) {
            (true, true) => follow(),
            (false, _) => follow().and_then(|()| write()),
            (true, false) => write().and_then(|()| follow()),
        };
        if let (Err(_), Some(site)) = (&outcome, self.sites.get_mut(&address)) {
            site.purposes = before;
        }
        outcome
    }

    /// Records that the instruction at `address` has a copy at `slot`.
    pub fn note_slot(&mut self, address: u64, slot: u64) {
        self.version += 1;
        if let Some(site) = self.sites.get_mut(&address) {
            site.slot = Some(slot);
            site.version = self.version;
            self.scratch.note_origin(slot, address, site.instruction.length());
        }
    }

    /// Forgets the breakpoints in code that was unmapped.
    pub fn forget(&mut self, range: &Range<u64>) {
        self.sites.retain(|address, _| !range.contains(address));
        self.patches.forget(range);
        self.rescue.iter_mut().for_each(|rescue| rescue.forget(range, &self.memory));
    }

    fn is_code(&self, address: u64) -> bool {
        let mapped = |tid| {
            let mappings = proc::mappings(tid).unwrap_or_default();
            proc::mapping_at(&mappings, address).is_some_and(|mapping| mapping.executable)
        };
        self.loader.modules.iter().any(|module| module.has_code_at(address))
            || self.memory.member.is_some_and(mapped)
    }
}

/// Makes the memory agree with `site`, unless something else is mapped there by now.
fn rewrite(memory: &Memory, address: u64, site: &Site) -> Result<(), ReadError> {
    let (own, ours) = (site.original(), LINUX.breakpoint);
    let (wanted, other) = if site.is_armed() { (ours, own) } else { (own, ours) };
    if memory.holds(address, other) {
        memory.patch(address, wanted)
    } else if memory.is_accessible() {
        Ok(())
    } else {
        Err(ReadError::Memory(Address(address)))
    }
}

fn unrestored(error: ReadError) -> Result<()> {
    match error {
        ReadError::Gone => Ok(()),
        _ => Err(PtraceError::system("restoring the code")(std::io::Error::other(error))),
    }
}
