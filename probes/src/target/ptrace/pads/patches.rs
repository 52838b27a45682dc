//! The pads of one address space, and what they have changed in its code.
//!
//! Every moved instruction is an armed [`Site`], so whatever arrives there unforeseen, such as the
//! return of a signal handler, is a breakpoint hit. Its copy in the pad lies behind a *gate*: a
//! `nop` that becomes a breakpoint while the site has another purpose too.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use super::super::instruction::INT3;
use super::super::memory::Memory;
use super::super::space::Site;
use super::arena::Arena;
use crate::machine::ReadError;
use crate::pad::Lane;
use crate::pad::check::Check;

pub const GATE: [u8; 2] = [0x66, 0x90];
/// A jump with its prefixes.
pub const LONGEST_DOOR: u64 = 7;

/// A jump to a pad, in place of the program's instructions.
#[derive(Clone)]
pub struct Door {
    pub first_byte: u8,
    /// The program's bytes, as far as the door has replaced them.
    pub original: Vec<u8>,
    /// Bytes of the jump that belong to instructions which stay. A breakpoint there shuts the door.
    pub borrowed: Range<u64>,
}

/// Where a moved instruction is in its pad.
#[derive(Clone, Copy)]
pub struct Moved {
    pub gate: u64,
    /// Behind the gate and the check.
    pub copy: u64,
}

/// What a stretch of our code does for the program's instruction.
#[derive(Clone)]
pub enum Stage {
    /// Leads to it.
    Before,
    Check(Rc<Check>),
    /// Is its copy.
    Copy,
    /// Is the jump of a call, whose return address has been pushed.
    Call,
}

#[derive(Clone)]
pub struct Stretch {
    pub length: u64,
    pub instruction: u64,
    pub stage: Stage,
}

#[derive(Clone)]
pub struct Pad {
    pub lanes: Vec<Rc<Lane>>,
    pub moved: Vec<u64>,
}

#[derive(Clone, Default)]
pub struct Patches {
    pub arena: Option<Rc<Arena>>,
    /// Whether the arena has been taken away, so that threads must lose their areas.
    pub closed: bool,
    /// Whether only its first page is left, so that every check gives up.
    pub is_shrunk: bool,
    /// By the start of their function.
    pub pads: BTreeMap<u64, Pad>,
    pub moved: BTreeMap<u64, Moved>,
    pub doors: BTreeMap<u64, Door>,
    /// All code that we have written, which is never used twice.
    pub stretches: BTreeMap<u64, Stretch>,
    pub relay_pages: BTreeSet<u64>,
}

impl Patches {
    /// The stretch that holds `pc`, and how far into it that is.
    pub fn stretch(&self, pc: u64) -> Option<(&Stretch, u64)> {
        let (start, stretch) = self.stretches.range(..=pc).next_back()?;
        (pc - start < stretch.length).then_some((stretch, pc - start))
    }

    pub fn hide_doors(&self, start: u64, buffer: &mut [u8]) {
        let reach = start.saturating_sub(LONGEST_DOOR)..start.saturating_add(buffer.len() as u64);
        for (&address, door) in self.doors.range(reach) {
            for (at, &original) in (address..).zip(&door.original) {
                if let Some(byte) = buffer.get_mut(at.wrapping_sub(start) as usize) {
                    *byte = original;
                }
            }
        }
    }

    /// Makes the gate of the site at `address`, and the doors that borrow its first byte, agree
    /// with its purposes. Threads may be running.
    pub fn follow(
        &self,
        address: u64,
        sites: &BTreeMap<u64, Site>,
        memory: &Memory,
    ) -> Result<(), ReadError> {
        let mut changes = Vec::new();
        if let (Some(moved), Some(site)) = (self.moved.get(&address), sites.get(&address)) {
            changes.push((moved.gate, if site.is_only_moved() { GATE[0] } else { INT3 }));
        }
        let near = self.doors.range(address.saturating_sub(LONGEST_DOOR)..address);
        for (&at, door) in near.filter(|(_, door)| door.borrowed.contains(&address)) {
            let is_shut = sites.range(door.borrowed.clone()).any(|(_, site)| site.is_armed());
            changes.push((at, if is_shut { INT3 } else { door.first_byte }));
        }
        changes.iter().try_for_each(|&(at, byte)| memory.patch(at, &[byte]))
    }

    /// Leaves a breakpoint where the door at `address` was, if there is one. No thread may be running.
    pub fn remove_door(&mut self, address: u64, memory: &Memory) -> Result<(), ReadError> {
        let Some(mut door) = self.doors.remove(&address) else { return Ok(()) };
        for (at, byte) in (address..).zip(&mut door.original) {
            if self.moved.contains_key(&at) {
                *byte = INT3;
            }
        }
        memory.patch(address, &door.original)
    }

    /// Forgets the pads of code that was unmapped.
    pub fn forget(&mut self, range: &Range<u64>) {
        self.arena.iter().for_each(|arena| arena.forget_callers());
        self.pads.retain(|address, _| !range.contains(address));
        self.moved.retain(|address, _| !range.contains(address));
        self.doors.retain(|address, _| !range.contains(address));
    }
}
