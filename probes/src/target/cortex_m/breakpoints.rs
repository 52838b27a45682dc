//! Breakpoints: comparators for code in flash, `BKPT` instructions for code in RAM.

use std::collections::{BTreeMap, BTreeSet};

use super::core::Core;
use super::link::LinkError;
use super::system::{BKPT, CODE_END};
use super::{CortexM, semihosting};
use crate::address::Address;
use crate::target::TargetError;

pub const TRAP: [u8; 2] = [0, BKPT];

/// Why a breakpoint stands. One address can serve several.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// The engine wants it.
    Probe,
    /// It does the work of a vector catch.
    Catch,
    /// The start-up code has copied the code into RAM.
    Main,
    /// The core has woken. This stands in for the lifted breakpoint on the `WFI` before it.
    Wake,
    /// A query has returned. All other breakpoints are lifted meanwhile.
    Return,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Comparator,
    /// A `BKPT` in the place of these bytes.
    Instruction {
        original: [u8; 2],
        /// The other half of their word, if that is code too.
        neighbour: Option<[u8; 2]>,
    },
    /// For code that the start-up has yet to copy into RAM, which would wipe a `BKPT`.
    Deferred,
}

struct Breakpoint {
    kind: Kind,
    purposes: BTreeSet<Purpose>,
    /// How many times it has been lifted, and not put back.
    lifts: u32,
}

#[derive(Default)]
pub struct Breakpoints {
    sites: BTreeMap<u32, Breakpoint>,
    /// Whether the core has a cache, which would go on serving the instruction under a `BKPT`.
    pub has_cache: bool,
    /// Why breakpoints did not stand while they were wanted.
    pub lapses: Vec<String>,
}

impl CortexM {
    /// Whether code at this address is in RAM, as far as can be known without writing there.
    pub(super) fn is_in_ram(&self, address: u32) -> bool {
        self.map.is_ram(address) || !self.comparators_reach(address) && !self.map.is_flash(address)
    }

    pub(super) fn needs_comparator(&self, address: u32) -> bool {
        let may_patch = !self.breakpoints.has_cache || !self.comparators_reach(address);
        !(self.core.comparators().is_some() && self.is_in_ram(address) && may_patch)
    }

    pub(super) fn place(&mut self, address: u32, purpose: Purpose) -> Result<(), TargetError> {
        let refuse = |reason: &str| TargetError::Breakpoint {
            address: Address(address.into()),
            reason: reason.to_owned(),
        };
        // Such a server takes each halt there for a request, and goes on without telling.
        if self.core.serves_semihosting()
            && self.core.skips_breakpoints()
            && self.firmware.bytes(address) == Some(semihosting::INSTRUCTION)
        {
            return Err(refuse("the GDB server serves this semihosting request; turn that off"));
        }
        // A boot loader may yet copy the entry into RAM, so a catch takes a comparator if it can.
        let takes_comparator = self.needs_comparator(address)
            || purpose == Purpose::Catch && self.comparators_reach(address);
        let count = self.core.comparators().map_or(usize::MAX, |units| units.count);
        if takes_comparator && purpose < Purpose::Wake && self.breakpoints.in_use(address) >= count
        {
            return Err(TargetError::OutOfBreakpoints(count));
        }
        if let Some(site) = self.breakpoints.sites.get_mut(&address) {
            site.purposes.insert(purpose);
            return Ok(());
        }
        let kind = if takes_comparator {
            if !self.comparators_reach(address) {
                return Err(refuse("this core's comparators reach only its code region"));
            }
            if !self.core.set_comparator(address, true)? {
                return Err(refuse("the GDB server refused it"));
            }
            Kind::Comparator
        } else if self.is_at_reset() && self.firmware.is_copied(address) {
            let main = self.firmware.main.filter(|&main| !self.firmware.is_copied(main));
            let main = main.ok_or_else(|| refuse("no `main` marks when this code is in RAM"))?;
            self.place(main, Purpose::Main)?;
            Kind::Deferred
        } else {
            self.patch(address)?.ok_or_else(|| refuse("the RAM does not hold this code"))?
        };
        self.breakpoints
            .sites
            .insert(address, Breakpoint { kind, purposes: [purpose].into(), lifts: 0 });
        Ok(())
    }

    /// Sets the deferred breakpoints, if the core has come to where that can be done.
    pub(super) fn place_deferred(&mut self, pc: u32) -> Result<(), LinkError> {
        if !self.breakpoints.serves(pc, Purpose::Main) {
            return Ok(());
        }
        self.breakpoints.clear(&mut self.core, pc, Purpose::Main)?;
        if self.watchpoints.is_for_copying {
            self.clear_watchpoints()?;
        }
        self.patch_deferred()
    }

    pub(super) fn patch_deferred(&mut self) -> Result<(), LinkError> {
        for address in self.breakpoints.deferred() {
            match (self.patch(address)?, self.breakpoints.sites.get_mut(&address)) {
                (Some(kind), Some(site)) => site.kind = kind,
                _ => self.breakpoints.lapses.push(overwritten(address)),
            }
        }
        Ok(())
    }

    fn comparators_reach(&self, address: u32) -> bool {
        address < CODE_END || self.core.comparators().is_none_or(|units| units.reach_ram)
    }

    fn patch(&mut self, address: u32) -> Result<Option<Kind>, LinkError> {
        let found = self.core.array(address)?;
        let Some(original) = found.filter(|_| found == self.firmware.bytes(address)) else {
            return Ok(None);
        };
        let stands = self.core.write(address, &TRAP)? && self.core.array(address)? == Some(TRAP);
        let other = address ^ 2;
        let neighbour =
            self.firmware.bytes(other).filter(|_| self.firmware.is_in_function(other.into()));
        Ok(stands.then_some(Kind::Instruction { original, neighbour }))
    }
}

impl Breakpoints {
    pub fn serves(&self, address: u32, purpose: Purpose) -> bool {
        self.sites.get(&address).is_some_and(|site| site.purposes.contains(&purpose))
    }

    /// Those that wait for their code, in ascending order.
    pub fn deferred(&self) -> Vec<u32> {
        let sites = self.sites.iter().filter(|(_, site)| site.kind == Kind::Deferred);
        sites.map(|(&address, _)| address).collect()
    }

    /// Whether the core would halt here.
    pub fn stands_at(&self, address: u32) -> bool {
        self.sites.get(&address).is_some_and(|it| it.lifts == 0 && it.kind != Kind::Deferred)
    }

    /// How many comparators do the work of vector catches.
    pub fn catches(&self) -> usize {
        self.comparators().filter(|(_, site)| site.purposes.contains(&Purpose::Catch)).count()
    }

    pub fn clear(&mut self, core: &mut Core, at: u32, purpose: Purpose) -> Result<(), LinkError> {
        let Some(site) = self.sites.get_mut(&at) else { return Ok(()) };
        site.purposes.remove(&purpose);
        if site.purposes.is_empty() { self.remove(core, at) } else { Ok(()) }
    }

    pub fn clear_all(&mut self, core: &mut Core) -> Result<(), LinkError> {
        while let Some(&address) = self.sites.keys().next() {
            self.remove(core, address)?;
        }
        Ok(())
    }

    /// Notes each `BKPT` that the firmware has written over.
    pub fn inspect(&mut self, core: &mut Core) -> Result<(), LinkError> {
        for (&address, site) in &mut self.sites {
            if matches!(site.kind, Kind::Instruction { .. })
                && site.lifts == 0
                && !core.holds(address, TRAP)?
            {
                site.kind = Kind::Deferred;
                self.lapses.push(overwritten(address));
            }
        }
        Ok(())
    }

    /// Takes the breakpoint at `address` out of the core's way, or puts it back.
    pub fn lift(&mut self, core: &mut Core, address: u32, lifted: bool) -> Result<(), LinkError> {
        let other = self.sites.get(&(address ^ 2));
        let is_beside_trap =
            other.is_some_and(|it| it.lifts == 0 && matches!(it.kind, Kind::Instruction { .. }));
        let Some(site) = self.sites.get_mut(&address) else { return Ok(()) };
        site.lifts = if lifted { site.lifts + 1 } else { site.lifts.saturating_sub(1) };
        let done = match site.kind {
            _ if site.lifts != u32::from(lifted) => true,
            Kind::Instruction { original, neighbour } => {
                let own = if lifted { original } else { TRAP };
                match if is_beside_trap { Some(TRAP) } else { neighbour } {
                    // A whole word takes a third of the transfers.
                    Some(other) => {
                        let [[a, b], [c, d]] =
                            if address & 2 == 0 { [own, other] } else { [other, own] };
                        core.write_known_word(address & !3, u32::from_le_bytes([a, b, c, d]))?
                    }
                    None => core.write(address, &own)?,
                }
            }
            Kind::Comparator => core.set_comparator(address, !lifted)?,
            Kind::Deferred => true,
        };
        let disobeyed = || LinkError::Disobeyed(format!("the breakpoint at {address:#x} is stuck"));
        done.then_some(()).ok_or_else(disobeyed)
    }

    /// [`Breakpoints::lift`] for every breakpoint.
    pub fn lift_all(&mut self, core: &mut Core, lifted: bool) -> Result<(), LinkError> {
        let addresses: Vec<_> = self.sites.keys().copied().collect();
        addresses.into_iter().try_for_each(|address| self.lift(core, address, lifted))
    }

    /// Puts the firmware's own bytes in the place of ours, in what was read from `start`.
    pub fn conceal(&self, start: u32, buffer: &mut [u8]) {
        for (&address, site) in &self.sites {
            let Kind::Instruction { original, .. } = site.kind else { continue };
            for (address, byte) in (address..=u32::MAX).zip(original) {
                if let Some(slot) = buffer.get_mut(address.wrapping_sub(start) as usize) {
                    *slot = byte;
                }
            }
        }
    }

    /// The site is forgotten last, so that a new connection can finish what a lost one began.
    fn remove(&mut self, core: &mut Core, address: u32) -> Result<(), LinkError> {
        match self.sites.get(&address).map(|site| (site.kind, site.lifts)) {
            Some((Kind::Comparator, _)) => drop(core.set_comparator(address, false)?),
            Some((Kind::Instruction { original, .. }, lifts)) => match core.array(address)? {
                Some(TRAP) => drop(core.write(address, &original)?),
                _ if lifts == 0 => self.lapses.push(overwritten(address)),
                _ => {}
            },
            _ => {}
        }
        self.sites.remove(&address);
        Ok(())
    }

    fn comparators(&self) -> impl Iterator<Item = (&u32, &Breakpoint)> {
        self.sites.iter().filter(|(_, site)| site.kind == Kind::Comparator)
    }

    /// How many comparators are spoken for at other addresses than this.
    fn in_use(&self, address: u32) -> usize {
        let lasts =
            |site: &Breakpoint| site.purposes.first().is_some_and(|&first| first < Purpose::Wake);
        self.comparators().filter(|&(&other, site)| other != address && lasts(site)).count()
    }
}

fn overwritten(address: u32) -> String {
    format!("the firmware changed the code in RAM at {address:#010x}")
}
