//! One address space, and the breakpoints in it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::error::{PtraceError, Result};
use super::instruction::{self, Displaced, INT3};
use super::loader::Loader;
use super::memory::Memory;
use super::proc;
use super::scratch::Scratch;
use super::signals::HandlerFrame;
use super::sigtrap::MaskWatch;
use super::sys::Tid;
use crate::address::Address;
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
    /// A signal handler returns.
    HandlerReturn,
    /// A function that we called must not get past here.
    CutOff,
}

/// A place that has or had a breakpoint. It is remembered, since a thread may have run into the
/// breakpoint just before it was cleared.
#[derive(Clone)]
pub struct Site {
    pub instruction: Displaced,
    /// Where its copy is.
    pub slot: Option<u64>,
    purposes: u8,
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

    fn byte(&self) -> u8 {
        if self.is_armed() { INT3 } else { self.instruction.first_byte() }
    }
}

pub struct Space {
    pub memory: Memory,
    pub sites: BTreeMap<u64, Site>,
    pub scratch: Scratch,
    pub loader: Loader,
    pub handler_frames: Vec<HandlerFrame>,
    pub mask_watch: MaskWatch,
    /// Counts our changes to the code.
    pub version: u64,
    /// How many threads run in it.
    pub population: usize,
    /// Whether a stop has named it.
    pub announced: bool,
    pub ignored: bool,
    /// Whether calls also push to a shadow stack, once that was looked up.
    pub shadow_stack: Option<bool>,
}

impl Space {
    pub fn new(tid: Tid) -> Self {
        Self {
            memory: Memory::open(tid),
            sites: BTreeMap::new(),
            scratch: Scratch::default(),
            loader: Loader::default(),
            handler_frames: Vec::new(),
            mask_watch: MaskWatch::default(),
            version: 0,
            population: 0,
            announced: false,
            ignored: false,
            shadow_stack: None,
        }
    }

    /// The space of `child`, which the kernel copied from this one at some time after `version`.
    pub fn fork(&self, child: Tid, version: u64) -> Self {
        let mut copy = Self {
            sites: self.sites.clone(),
            scratch: self.scratch.clone(),
            loader: self.loader.clone(),
            handler_frames: self.handler_frames.clone(),
            mask_watch: self.mask_watch.clone(),
            version: self.version,
            ..Self::new(child)
        };
        if version != self.version {
            copy.scratch.keep_mapped(&copy.memory);
            for (&address, site) in copy.sites.iter_mut().filter(|(_, it)| it.version > version) {
                site.slot = None;
                // The child lacks a library that another thread has loaded since.
                let _ = rewrite(&copy.memory, address, site);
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

    fn hide_breakpoints(&self, start: u64, buffer: &mut [u8]) {
        let end = start.saturating_add(buffer.len() as u64);
        for (address, site) in self.sites.range(start..end).filter(|(_, site)| site.is_armed()) {
            if let Some(byte) = buffer.get_mut((address - start) as usize) {
                *byte = site.instruction.first_byte();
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
            let length = self.memory.peek(address, &mut code);
            if length == 0 {
                return Err(ReadError::Gone.into());
            }
            self.hide_breakpoints(address, &mut code);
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
        for address in addresses {
            outcome = outcome.and(self.change(address, |_| 0).or_else(unrestored));
        }
        outcome
    }

    fn change(&mut self, address: u64, to: impl Fn(u8) -> u8) -> Result<(), ReadError> {
        let Some(site) = self.sites.get_mut(&address) else { return Ok(()) };
        let (before, was_armed) = (site.purposes, site.is_armed());
        site.purposes = to(before);
        if site.is_armed() == was_armed {
            return Ok(());
        }
        self.version += 1;
        site.version = self.version;
        rewrite(&self.memory, address, site).inspect_err(|_| site.purposes = before)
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
    match memory.byte(address) {
        Some(byte) if byte == site.byte() => Ok(()),
        Some(byte) if byte == INT3 || byte == site.instruction.first_byte() => {
            memory.patch(address, &[site.byte()])
        }
        _ => Ok(()),
    }
}

fn unrestored(error: ReadError) -> Result<()> {
    match error {
        ReadError::Gone => Ok(()),
        _ => Err(PtraceError::system("restoring the code")(std::io::Error::other(error))),
    }
}
